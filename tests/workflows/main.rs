//! The workflows, led in this process through the library, on scripted turns.

mod escalation;
mod gates;
mod inputs;
mod retries;
mod team;
