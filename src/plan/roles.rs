//! `no-gpu`: tasks that get no GPU, and whose cores are taken where they cost the others least.

use super::TaskPlan;
use super::solver::Aside;
use crate::job::Job;
use crate::options::{NoGpu, NoGpuCores};
use crate::{Rank, Result, bail};

/// For each local task, whether `no-gpu` names it. A job without GPUs has no roles.
pub fn of(job: &Job) -> Vec<bool> {
    let is_named = |local_id: usize| match &job.options.no_gpu {
        NoGpu::Ranks(ranks) => ranks.contains(Rank(job.rank(local_id))),
        NoGpu::FirstPerNode => local_id == 0,
        NoGpu::LastPerNode => local_id + 1 == job.tasks,
    };
    (0..job.tasks).map(|id| !job.allocation.gpus.is_empty() && is_named(id)).collect()
}

/// The cores of so many `tasks` without a GPU, out of `cores`. `None` if all tasks can only share alike.
pub fn aside(
    job: &Job,
    cores: usize,
    tasks: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<Aside>> {
    let others = job.tasks - tasks;
    if tasks == 0 || others == 0 || cores < job.tasks {
        return Ok(None);
    }
    let wanted = match (job.options.no_gpu_cores, job.cores_per_task) {
        (NoGpuCores::Each(count), _) => count * tasks,
        (NoGpuCores::Rest, Some(each)) => cores.saturating_sub(each * others).max(tasks),
        (NoGpuCores::Rest, None) => bail!(
            "no-gpu-cores=rest: the launcher does not say how many cores a task asked for; give a number"
        ),
    };
    let given = wanted.min(cores - others);
    if given < wanted {
        warnings.push(format!("no-gpu-cores: the job has {cores} cores here, so the tasks without a GPU get {given} in all"));
    }
    Ok(Some(Aside { tasks, cores: given }))
}

/// Puts the tasks of each role in the places that it has, in their order.
pub fn interleave(
    lacks_gpu: &[bool],
    with: Vec<TaskPlan>,
    without: Vec<TaskPlan>,
) -> Vec<TaskPlan> {
    let mut queues = [with.into_iter(), without.into_iter()];
    lacks_gpu.iter().map(|&lacks| queues[usize::from(lacks)].next().unwrap_or_default()).collect()
}

/// The entries of a list that repeats, for the tasks that have GPUs.
pub fn of_gpu_tasks<T: Clone>(lacks_gpu: &[bool], list: &[T]) -> Vec<T> {
    if !lacks_gpu.contains(&true) {
        return list.to_vec();
    }
    let entries = list.iter().cycle().zip(lacks_gpu);
    entries.filter(|&(_, &lacks)| !lacks).map(|(entry, _)| entry.clone()).collect()
}
