//! Binds each task of a job to the cores beside its GPUs.
//!
//! A front end builds a [`Node`] and a [`Request`], calls [`plan()`] and applies the [`Plan`].
//!
//! ```
//! use job_affinity::request::{Allocation, Options, Request};
//! use job_affinity::{Node, plan};
//!
//! let node = Node::from_xml(include_str!("../topologies/tioga.xml"))?;
//! let mut request = Request::new(Allocation::whole(&node)?, 4, Options::default());
//! request.options.apply("gpu-affinity=per-task")?;
//! let first = &plan(&node, &request)?.tasks[0];
//! assert_eq!(first.cores.to_string(), "0-15");
//! assert_eq!(request.allocation.gpus[first.gpus[0]].gpu.index.0, 4);
//! # Ok::<(), job_affinity::Error>(())
//! ```

pub mod environment;
pub mod error;
mod host;
pub mod ids;
pub mod launch;
pub mod limits;
pub mod node;
pub mod plan;
pub mod request;
pub mod sys;
pub mod text;

pub use error::{Context, Error, Result};
pub use host::flux::{Broker, Survey};
pub use node::Node;
pub use plan::{Plan, plan};
pub use request::Request;
