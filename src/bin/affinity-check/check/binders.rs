//! How Flux's own binder and ours fare on a whole node with one task a GPU.

use job_affinity::ids::{CoreId, IdSet};
use job_affinity::node::Gpu;
use job_affinity::plan::Nearness;
use job_affinity::request::{Allocation, Options};
use job_affinity::{Node, Request, plan};
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Comparison {
    pub tasks: usize,
    /// Tasks with a core in their GPU's NUMA domain.
    pub near_under_flux: usize,
    pub near_under_job_affinity: usize,
}

pub fn compare(node: &Node) -> Option<Comparison> {
    if node.cores.is_empty() || node.gpus.iter().any(|gpu| node.lacks_locality(&gpu.locality)) {
        return None;
    }
    let (cores, tasks) = (node.cores.len(), node.gpus.len());
    let mut options = Options::default();
    options.default_to_per_task();
    let request = Request::new(Allocation::whole(node).ok()?, tasks, options);
    let ours = plan(node, &request).ok()?.tasks;
    let is_near = |cores: &IdSet<CoreId>, gpu: &Gpu| !Nearness::is_far(node, cores, gpu);

    // Flux gives task i the i-th run of cores, and the GPU whose index is i.
    let is_near_under_flux = |&task: &usize| {
        let (first, end) =
            (task * cores / tasks, ((task + 1) * cores / tasks).max(task * cores / tasks + 1));
        let own = (first..end).map(|id| CoreId(id as u32)).collect();
        node.gpus.iter().any(|gpu| gpu.index.0 as usize == task && is_near(&own, gpu))
    };
    Some(Comparison {
        tasks,
        near_under_flux: (0..tasks).filter(is_near_under_flux).count(),
        near_under_job_affinity: ours
            .iter()
            .filter(|task| is_near(&task.cores, task.devices(&request)[0]))
            .count(),
    })
}
