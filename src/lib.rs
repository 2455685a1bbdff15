//! Binds each task of a job to the cores beside its GPUs.
//!
//! Load a [`Machine`], place a [`Job`] on it, and read or apply each [`Task`] of the [`Placement`].
//!
//! ```
//! use job_affinity::{ErrorKind, Job, Machine};
//!
//! let tioga = Machine::from_file("topologies/tioga.xml")?;
//! let placement = tioga.place(&Job { tasks: 4, options: "threads=first", ..Job::default() })?;
//! let first = &placement.tasks[0];
//! assert_eq!(first.cpus, Vec::from_iter(0..16));
//! assert_eq!(Vec::from_iter(first.gpus.iter().map(|gpu| gpu.index)), [4, 5]);
//!
//! let mistyped = tioga.place(&Job { tasks: 4, options: "thread=first", ..Job::default() });
//! assert_eq!(mistyped.unwrap_err().kind(), ErrorKind::Options);
//! # Ok::<(), job_affinity::Error>(())
//! ```
//!
//! Warnings, and at the debug level the reasons for a placement, go to the [`log`] crate.

// Without the command or Slurm, some of what only they use is left over.
#![cfg_attr(not(all(feature = "cli", slurm)), allow(dead_code, unused_imports))]

mod api;
mod apply;
#[cfg(feature = "cli")]
mod cli;
mod error;
mod host;
mod hostlist;
mod ids;
mod job;
mod launcher;
mod limits;
mod machine;
mod node;
mod observe;
mod options;
mod own_task;
mod plan;
mod record;
mod schedule;
mod sys;
mod text;
mod variables;

pub use api::{Gpu, Job, Machine, Placement, Task};
#[cfg(feature = "cli")]
pub use cli::affinity_check;
use error::{Context, bail, join, labelled, printable, quote};
pub use error::{Error, ErrorKind, Result};
use ids::{CoreId, Cpu, GpuId, GpuIndex, Id, IdSet, NumaId, Rank};
