//! The request that would be near, for a job whose allocation keeps it from being so.

use super::{Nearness, TaskPlan, solver};
use crate::job::{Allocation, HeldGpu, reserved_cpus};
use crate::node::Node;
use crate::options::Reserve;
use crate::{CoreId, IdSet};

/// Whether even the best placement of so many tasks on some cores leaves one far, or partly so.
pub fn is_far_at_best(
    node: &Node,
    cores: &IdSet<CoreId>,
    allocation: &Allocation,
    tasks: usize,
) -> bool {
    let gpus = Vec::from_iter(allocation.gpus.iter().map(|held| &held.gpu));
    let is_far = |task: &TaskPlan| {
        let own = Vec::from_iter(task.gpus.iter().map(|&gpu| gpus[gpu]));
        Nearness::of(node, &task.cores, &own).verdict.is_far()
    };
    tasks > 0
        && !gpus.is_empty()
        && solver::cores_and_gpus(node, cores, &gpus, tasks, None).0.iter().any(is_far)
}

/// For so many `tasks` with GPUs, of `all_tasks`, that are far at best. `None` if nothing would mend that.
pub fn nearer_request(
    node: &Node,
    allocation: &Allocation,
    tasks: usize,
    all_tasks: usize,
) -> Option<String> {
    let is_far_on = |cores: &IdSet<CoreId>| is_far_at_best(node, cores, allocation, tasks);
    let (held, all) = (&allocation.cores, node.core_ids());
    if *held == all {
        let has_near = |own: &HeldGpu| !Nearness::is_far(node, held, &own.gpu);
        return allocation
            .gpus
            .iter()
            .all(has_near)
            .then(|| "to be near, give cores=near, which leaves the far cores idle".to_owned());
    } else if is_far_on(&all) {
        return Some(
            "to be near, ask for the whole node with -N and -x, and give cores=near".to_owned(),
        );
    }
    let mut advice = "to be near, ask for the whole node with -N and -x".to_owned();
    if tasks < all_tasks {
        return Some(advice);
    }
    if all.len().is_multiple_of(tasks) {
        advice += &format!(", or with -c{}", all.len() / tasks);
    }
    let left = all.without(
        &node.cores_of(&reserved_cpus(node, &Reserve { per_l3: true, ..Reserve::default() })),
    );
    if left.len() == held.len() && !is_far_on(&left) {
        advice += &format!(
            "; reserve=first-per-l3 then leaves each task its {} cores",
            held.len() / tasks
        );
    }
    Some(advice)
}
