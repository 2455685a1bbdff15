//! What a job holds and asks for on one node: all that a front end tells the planner.

mod allocation;
mod numbering;
mod prebound;
mod reserve;
pub mod tiles;
pub mod visible;

pub use self::allocation::{Allocation, Grant, HeldGpu, Surroundings};
pub use self::numbering::{GpuTable, IdOrigin};
pub use self::prebound::{Firmness, Fixed, Prebound, Shares};
pub use self::reserve::{Slots, reserved_cpus};
use crate::node::Node;
use crate::options::Options;
use crate::variables::Variables;
use crate::{Result, bail, limits};

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub allocation: Allocation,
    pub prebound: Prebound,
    /// How many tasks it runs on this node.
    pub tasks: usize,
    /// Their numbers in the whole job, if the launcher tells.
    pub ranks: Vec<u32>,
    /// What it asked for, if the launcher tells and an option needs that.
    pub cores_per_task: Option<usize>,
    /// The local id of this process, where each task plans by itself.
    pub caller: Option<usize>,
    pub options: Options,
    /// From [`crate::variables::inherited`].
    pub inherited: Variables,
    /// Whether the launcher's own binder would name AMD GPUs to ROCr, and not in CUDA's variable.
    pub expects_rocr: bool,
}

impl Job {
    /// A job that no launcher has bound, and that inherits no variables.
    pub fn new(allocation: Allocation, tasks: usize, options: Options) -> Self {
        Self { allocation, tasks, options, ..Self::default() }
    }

    pub fn check(&self, node: &Node) -> Result<()> {
        if !(1..=limits::TASKS).contains(&self.tasks) {
            bail!("cannot place {} tasks on a node; ask for 1 to {}", self.tasks, limits::TASKS);
        }
        let cores = &self.allocation.cores;
        if cores.is_empty() { Ok(()) } else { node.check_cores(cores) }
    }

    /// What messages and records call a task.
    pub fn rank(&self, local_id: usize) -> u32 {
        self.ranks.get(local_id).copied().unwrap_or(local_id as u32)
    }
}
