//! What a job holds and asks for on one node.

mod binding;
mod keys;
mod keyword;
pub mod numbering;
mod options;
mod resources;
mod site;
pub mod slurm;
mod values;

use serde::{Deserialize, Serialize};

pub use binding::{Binding, GpuChoice, Mode};
pub use keys::{KEYS, Key, SITE_KEYS, help};
pub use numbering::{GpuTable, Numbering, Surroundings};
pub use options::{Options, Origin};
pub use resources::{RankResources, Resources};
pub use site::SITE_FILE;
pub use values::{Cores, GpuIds, GpuVariable, Mem, Order, Reserve, Threads, Visible};

use crate::environment::Variables;
use crate::ids::{CoreId, GpuId, IdSet};
use crate::node::Gpu;
use crate::{Node, Result};

/// A device, with the id that R gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldGpu {
    /// Its id. The partitions of a GPU that was divided after R was written share one.
    pub id: GpuId,
    /// The device.
    #[serde(flatten)]
    pub gpu: Gpu,
}

/// A job's cores and GPUs on one node.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// Its cores. With none, tasks are not bound to CPUs.
    pub cores: IdSet<CoreId>,
    /// Its GPUs, by ascending id.
    pub gpus: Vec<HeldGpu>,
    /// The GPUs around them.
    pub surroundings: Surroundings,
}

impl Allocation {
    /// Of a launcher that has no GPU ids of Flux's kind.
    pub fn of_devices(node: &Node, cores: IdSet<CoreId>, mut gpus: Vec<Gpu>) -> Self {
        // In the order of their ids under Flux, so that ties fall the same way.
        gpus.sort_by_key(|gpu| node.all_gpus().position(|other| other.is_same(gpu)));
        let has_others = gpus.len() < node.all_gpus().count();
        let numbering::Grant { gpus, surroundings } = numbering::Grant::of_devices(node, gpus);
        Self { cores, gpus, surroundings: Surroundings { has_others, ..surroundings } }
    }

    /// All cores, and all GPUs that Flux counts.
    pub fn whole(node: &Node) -> Result<Self> {
        let table = GpuTable::of_node(node, Numbering::Topology);
        table.allocate(node, node.core_ids(), &IdSet::below(node.gpus.len()))
    }
}

/// Everything that the planner needs besides the node.
#[derive(Clone, Debug)]
pub struct Request {
    /// What the job holds.
    pub allocation: Allocation,
    /// How many tasks it runs on this node.
    pub tasks: usize,
    /// What it asks for.
    pub options: Options,
    /// The job's variables, from [`crate::environment::inherited`].
    pub inherited: Variables,
    /// The uncut node, if the job's own topology lacks cores or threads of it.
    pub whole_node: Option<Node>,
}

impl Request {
    /// A request of a job that inherits no variables.
    pub fn new(allocation: Allocation, tasks: usize, options: Options) -> Self {
        Self { allocation, tasks, options, inherited: Variables::new(), whole_node: None }
    }
}
