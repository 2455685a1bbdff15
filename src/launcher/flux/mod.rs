//! What Flux gives a job on this node, in an instance at any depth.

mod broker;
mod configured;
mod enclosing;
pub mod handoff;
mod instance;
mod jobs;
mod resources;
mod share;
pub mod slot_ids;
mod survey;

pub use self::broker::{Broker, ids_in, in_ascii, private_rundir};
pub use self::enclosing::EnclosingJob;
pub use self::instance::Instance;
pub use self::jobs::{JobState, asked_per_task};
pub use self::resources::{RankResources, Resources};
pub use self::share::Share;
pub use self::survey::{Scheduling, Survey};
