//! A job that starts on its GPUs' slots has these in its R in place of core ids. Flux needs a core
//! for each task, and refuses to count one core for two jobs.

use crate::node::Node;
use crate::{CoreId, GpuId, Id, IdSet};

const FIRST: u32 = 10_000;

/// Those of some GPUs, each of which has `slots`.
pub fn of(gpus: &[GpuId], slots: usize) -> impl Iterator<Item = CoreId> {
    let slots = slots as u32;
    gpus.iter()
        .flat_map(move |gpu| (0..slots).map(move |slot| CoreId(FIRST + gpu.0 * slots + slot)))
}

/// Whether there are enough for these GPUs, and none is a core of the node.
pub fn suffice(node: &Node, gpus: &IdSet<GpuId>, slots: usize) -> bool {
    let last = of(gpus.iter().last().as_slice(), slots).last();
    node.cores.len() <= FIRST as usize && last.is_some_and(|id| id.0 < CoreId::LIMIT)
}

/// Whether a job's core ids are such ids.
pub fn are(cores: &IdSet<CoreId>, node: &Node) -> bool {
    cores.first().is_some_and(|id| id.0 >= FIRST) && node.cores.len() <= FIRST as usize
}
