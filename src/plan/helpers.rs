//! `helper-cores`: the last cores of each task, for threads that make progress for a library.

use super::{Plan, TaskPlan};
use crate::job::Job;
use crate::node::Node;
use crate::variables::{HELPER_CPUS, NODE_HELPER_CPUS};
use crate::{Cpu, IdSet, join};

/// The CPUs of each of a task's helper cores. One core is always left for the work itself.
fn cores_of(node: &Node, job: &Job, task: &TaskPlan) -> Vec<IdSet<Cpu>> {
    let Some(mask) = &task.cpus else { return Vec::new() };
    let working = task.cores.len().saturating_sub(job.options.helper_cores).max(1);
    task.cores.iter().skip(working).map(|core| node.cpus_of([core]).within(mask)).collect()
}

pub fn cpus_of(node: &Node, job: &Job, task: &TaskPlan) -> IdSet<Cpu> {
    cores_of(node, job, task).iter().flat_map(IdSet::iter).collect()
}

pub fn name(node: &Node, job: &Job, plan: &mut Plan) {
    let (wanted, bound) =
        (job.options.helper_cores, plan.tasks.iter().filter(|task| task.cpus.is_some()));
    let mut short = bound.clone().filter(|task| task.cores.len() <= wanted).peekable();
    if short.peek().is_some() {
        let is_by_role = !job.allocation.gpus.is_empty() && short.all(|task| task.gpus.is_empty());
        let remedy = if is_by_role { "raise no-gpu-cores" } else { "ask for more cores a task" };
        plan.warnings.push(format!("helper-cores={wanted}, but a task has too few cores, so its helpers share them; {remedy}"));
    }
    // Libraries take this list by local rank, so every task has as many entries.
    let entries = |task: &TaskPlan| {
        let firsts = cores_of(node, job, task).into_iter().filter_map(|cpus| cpus.first());
        let shared = task.cpus.as_ref().and_then(IdSet::first).into_iter().cycle();
        firsts.chain(shared).take(wanted)
    };
    let of_node = join(bound.flat_map(entries), ",");
    for task in &mut plan.tasks {
        let own = join(cpus_of(node, job, task).iter(), ",");
        if !own.is_empty() {
            task.env.tune(HELPER_CPUS, own);
        }
        if task.cpus.is_some() {
            task.env.tune(NODE_HELPER_CPUS, of_node.clone());
        }
    }
}
