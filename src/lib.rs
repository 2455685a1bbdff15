//! Binds each task of a job to the cores beside its GPUs.
//!
//! Load a [`Machine`], place a [`Job`] on it, and read or apply each [`Task`] of the [`Placement`].
//!
//! ```
//! use job_affinity::{Job, Machine};
//!
//! let tioga = Machine::from_file("topologies/tioga.xml")?;
//! let placement = tioga.place(&Job { tasks: 4, options: "threads=first", ..Job::default() })?;
//! let first = &placement.tasks[0];
//! assert_eq!(first.cpus, Vec::from_iter(0..16));
//! assert_eq!(Vec::from_iter(first.gpus.iter().map(|gpu| gpu.index)), [4, 5]);
//! # Ok::<(), job_affinity::Error>(())
//! ```

mod api;
mod host;

pub use api::{Gpu, Job, Machine, Placement, Task};
pub use error::{Error, Result};

// The rest is for affinity-check and the tests, and changes between releases.
#[doc(hidden)]
pub mod environment;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod ids;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod node;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod request;
#[doc(hidden)]
pub mod sys;
#[doc(hidden)]
pub mod text;

#[doc(hidden)]
pub use self::{
    error::Context,
    host::flux::{Broker, Survey, TaskContext},
    node::Node,
    plan::{Plan, plan},
    request::Request,
};
