//! The request that would be near, for a job whose allocation keeps it from being so.

use super::{Nearness, Verdict, solver};
use crate::job::{Allocation, reserved_cpus};
use crate::node::{Gpu, Node};
use crate::options::Reserve;
use crate::{CoreId, IdSet};

/// For so many `tasks` with GPUs, of `all_tasks`. `None` if their allocation is not the cause, or nothing would mend it.
pub fn nearer_request(
    node: &Node,
    allocation: &Allocation,
    tasks: usize,
    all_tasks: usize,
) -> Option<String> {
    let gpus = Vec::from_iter(allocation.gpus.iter().map(|held| &held.gpu));
    let is_far_on = |cores: &IdSet<CoreId>| {
        solver::cores_and_gpus(node, cores, &gpus, tasks, None).0.iter().any(|task| {
            let own: Vec<&Gpu> = task.gpus.iter().map(|&gpu| gpus[gpu]).collect();
            matches!(Nearness::of(node, &task.cores, &own).verdict, Verdict::Far | Verdict::Partial)
        })
    };
    let (held, all) = (&allocation.cores, node.core_ids());
    if tasks == 0 || gpus.is_empty() || !is_far_on(held) {
        return None;
    } else if *held == all {
        let has_near = |gpu: &&Gpu| !Nearness::is_far(node, held, gpu);
        return gpus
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
