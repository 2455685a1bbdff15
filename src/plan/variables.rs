//! Works out each placed task's variables.

use std::collections::BTreeMap;

use super::{TaskPlan, nearest_nics, order};
use crate::environment::{self, Changes, Share, tuning};
use crate::ids::{Cpu, IdSet};
use crate::request::{Mode, Visible};
use crate::{Node, Request, Result};

pub fn for_gpus(request: &Request, tasks: &mut [TaskPlan]) -> Result<()> {
    if request.options.visible == Visible::All {
        let list = order::common_list(request.allocation.gpus.len(), tasks);
        let gpus = TaskPlan { gpus: list, ..TaskPlan::default() }.devices(request);
        let changes = environment::for_gpus(request, &gpus, Share::WHOLE)?;
        tasks.iter_mut().for_each(|task| task.env = changes.clone());
        return Ok(());
    }
    let is_per_task = *request.options.gpu_mode() == Mode::PerTask;
    let mut shares: BTreeMap<usize, Share> = BTreeMap::new();
    for task in tasks.iter().filter(|task| is_per_task && task.gpus.len() == 1) {
        shares.entry(task.gpus[0]).or_insert(Share { position: 0, among: 0 }).among += 1;
    }
    let mut previous: Option<(&[usize], &Changes)> = None;
    for task in tasks {
        let gpus = task.devices(request);
        let share = task.gpus.first().and_then(|gpu| shares.get_mut(gpu));
        task.env = match (share.filter(|_| gpus[0].tiles > 1), previous) {
            (Some(share), _) => {
                let own = *share;
                share.position += 1;
                environment::for_gpus(request, &gpus, own)?
            }
            (None, Some((same, changes))) if same == task.gpus => changes.clone(),
            (None, _) => environment::for_gpus(request, &gpus, Share::WHOLE)?,
        };
        previous = Some((&task.gpus, &task.env));
    }
    Ok(())
}

/// A slot is for the thread that drives the GPU, so it gets no OpenMP thread.
pub fn for_openmp(request: &Request, slots: &IdSet<Cpu>, tasks: &mut [TaskPlan]) {
    let working = |task: &TaskPlan| task.cpus.as_ref().map(|cpus| cpus.without(slots));
    let mut sharers: BTreeMap<_, usize> = BTreeMap::new();
    tasks.iter().for_each(|task| *sharers.entry(working(task)).or_default() += 1);
    for task in tasks {
        let own = working(task);
        if let Some(cpus) = &own {
            tuning::openmp(&request.inherited, cpus.len(), sharers[&own], &mut task.env);
        }
    }
}

/// Returns a warning, if there is one.
pub fn for_nics(node: &Node, request: &Request, tasks: &mut [TaskPlan]) -> Option<String> {
    let mut warning = None;
    for (nics, task) in nearest_nics(node, request, tasks).into_iter().zip(tasks) {
        warning = tuning::nics(&request.inherited, &nics, &mut task.env).or(warning);
    }
    warning
}
