//! `helper-cores`: the last cores of each task, for threads that make progress for a library.

use super::{Plan, TaskPlan};
use crate::job::Job;
use crate::node::Node;
use crate::variables::{HELPER_CPUS, NODE_HELPER_CPUS};
use crate::{Cpu, IdSet, join};

/// The CPUs of each of a task's helper cores. One core is always left for the work itself.
fn cores_of(node: &Node, job: &Job, task: &TaskPlan) -> Vec<IdSet<Cpu>> {
    let Some(mask) = task.cpus.as_ref().filter(|_| job.options.helper_cores > 0) else {
        return Vec::new();
    };
    let working = task.cores.len().saturating_sub(job.options.helper_cores).max(1);
    task.cores.iter().skip(working).map(|core| node.cpus_of([core]).within(mask)).collect()
}

pub fn cpus_of(node: &Node, job: &Job, task: &TaskPlan) -> IdSet<Cpu> {
    cores_of(node, job, task).iter().flat_map(IdSet::iter).collect()
}

pub fn name(node: &Node, job: &Job, plan: &mut Plan) {
    let (wanted, bound) =
        (job.options.helper_cores, plan.tasks.iter().filter(|task| task.cpus.is_some()));
    let has_too_few = bound.clone().any(|task| task.cores.len() <= wanted);
    if has_too_few {
        let warning = format!(
            "helper-cores={wanted}, but a task has too few cores and so gets fewer helpers"
        );
        plan.warnings.push(warning + "; ask for more cores a task");
    }
    // Libraries take such a list by local rank, so one with a gap would give tasks each other's cores.
    let firsts = bound.flat_map(|task| cores_of(node, job, task)).filter_map(|cpus| cpus.first());
    let of_node = (!has_too_few).then(|| join(firsts, ","));
    for task in &mut plan.tasks {
        let own = join(cpus_of(node, job, task).iter(), ",");
        if !own.is_empty() {
            task.env.tune(HELPER_CPUS, own);
            if let Some(list) = &of_node {
                task.env.tune(NODE_HELPER_CPUS, list.clone());
            }
        }
    }
}
