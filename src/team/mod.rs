//! A run's actors: supervising them, and having them take turns.

mod brief;
mod context;
mod openspec;
pub mod permission;
mod proxy;
mod quota;
pub mod remark;
pub mod request;
mod sandbox;
mod source;
mod supervisor;
mod taken;
mod turns;

pub use context::{Attachment, OnRemark, Runnable, TurnContext, WriteScope};
pub use quota::{Permit, Quota};
pub use sandbox::{can_run_code, require_sandbox};
pub use source::{Script, ScriptedTurn, TurnSource};
pub use supervisor::{Member, Team};
pub use taken::{Edits, Taken};
pub use turns::{Parts, Turns};
