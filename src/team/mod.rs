//! A run's actors: supervising them, and having them take turns.

mod context;
pub mod guard;
mod pool;
mod proxy;
mod source;
mod supervisor;
mod taken;
mod turns;

pub use context::{Attachment, TurnContext, WriteScope};
pub use pool::{Permit, Pool};
pub use source::{Script, ScriptedTurn, TurnSource};
pub use supervisor::{Member, Team};
pub use taken::Taken;
pub use turns::{Parts, Turns};
