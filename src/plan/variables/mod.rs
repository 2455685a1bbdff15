//! Works out each placed task's variables.

mod gpus;
mod level_zero;
mod tuning;

use std::collections::{BTreeMap, BTreeSet};

use self::level_zero::Share;
use super::nics::{fabric_nics, nearest_nics};
use super::{TaskPlan, helpers, maps, order};
use crate::job::{Job, Slots, tiles};
use crate::machine::Machine;
use crate::node::Node;
use crate::options::{Mode, Visible};
use crate::variables::TUNED;
use crate::{Cpu, IdSet, Result, join};

/// What to do to a task's environment.
#[derive(Clone, Debug, Default, PartialEq, derive_more::Display)]
#[display("{}", join(set.iter().filter(|set| *set.0 != TUNED).map(|(name, value)| format!("{name}={value}")), " "))]
pub struct Changes {
    pub set: BTreeMap<&'static str, String>,
    pub unset: BTreeSet<&'static str>,
}

impl Changes {
    /// Sets a variable, in place of any earlier change to it.
    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.unset.remove(name);
        self.set.insert(name, value.into());
    }

    /// Sets a variable that a later placement is not to take for the user's.
    pub fn tune(&mut self, name: &'static str, value: String) {
        let earlier = self.set.get(TUNED).map_or(String::new(), |list| format!("{list} "));
        self.set(TUNED, format!("{earlier}{name}={value}"));
        self.set(name, value);
    }

    /// Each variable with its new value, or with none if it is removed.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        let removed = self.unset.iter().map(|&name| (name, None));
        removed.chain(self.set.iter().map(|(&name, value)| (name, Some(value.as_str()))))
    }
}

pub fn for_gpus(job: &Job, tasks: &mut [TaskPlan]) -> Result<()> {
    if job.options.visible == Visible::All {
        let list = order::common_list(job.allocation.gpus.len(), tasks);
        let gpus = TaskPlan { gpus: list, ..TaskPlan::default() }.devices(job);
        let changes = gpus::write(job, &gpus, Share::WHOLE)?;
        for task in tasks {
            task.env = if task.gpus.is_empty() {
                gpus::write(job, &[], Share::WHOLE)?
            } else {
                changes.clone()
            };
        }
        return Ok(());
    }
    if let Mode::Map(entries) = job.options.gpu_mode() {
        for (task, entry) in tasks.iter_mut().zip(entries.iter().cycle()) {
            let gpus = task.devices(job);
            let parts = gpus
                .iter()
                .map(|gpu| maps::mapped_tiles(gpu, entry))
                .collect::<Result<Vec<_>>>()?;
            let gpus = Vec::from_iter(
                parts.iter().zip(gpus).map(|(part, whole)| part.as_ref().unwrap_or(whole)),
            );
            task.env = gpus::write(job, &gpus, Share::WHOLE)?;
        }
        return Ok(());
    }
    let is_per_task = *job.options.gpu_mode() == Mode::PerTask;
    let mut shares: BTreeMap<usize, Share> = BTreeMap::new();
    let has_tiles = |gpu: usize| tiles::tiles_of(&job.allocation.gpus[gpu].gpu).len() > 1;
    let divides = |task: &&TaskPlan| is_per_task && task.gpus.len() == 1 && has_tiles(task.gpus[0]);
    for task in tasks.iter().filter(divides) {
        shares.entry(task.gpus[0]).or_insert(Share { position: 0, among: 0 }).among += 1;
    }
    let mut previous: Option<(&[usize], &Changes)> = None;
    for task in tasks {
        let gpus = task.devices(job);
        let share = task.gpus.first().and_then(|gpu| shares.get_mut(gpu));
        task.env = match (share, previous) {
            (Some(share), _) => {
                let own = *share;
                share.position += 1;
                gpus::write(job, &gpus, own)?
            }
            (None, Some((same, changes))) if same == task.gpus => changes.clone(),
            (None, _) => gpus::write(job, &gpus, Share::WHOLE)?,
        };
        previous = Some((&task.gpus, &task.env));
    }
    Ok(())
}

/// A slot is for the thread that drives the GPU, so like a helper core it gets no OpenMP thread.
pub fn for_openmp(node: &Node, job: &Job, slots: &IdSet<Cpu>, tasks: &mut [TaskPlan]) {
    let working = |task: &TaskPlan| {
        task.cpus
            .as_ref()
            .map(|cpus| Slots::aside(slots, cpus).without(&helpers::cpus_of(node, job, task)))
    };
    let mut sharers: BTreeMap<_, usize> = BTreeMap::new();
    for task in tasks.iter() {
        *sharers.entry(working(task)).or_default() += 1;
    }
    for task in tasks {
        let own = working(task);
        if let Some(cpus) = &own {
            let has_helpers = job.options.helper_cores > 0;
            tuning::openmp(&job.inherited, cpus, has_helpers, sharers[&own], &mut task.env);
        }
    }
}

/// Returns a warning, if there is one.
pub fn for_nics(machine: &Machine, job: &Job, tasks: &mut [TaskPlan]) -> Option<String> {
    let is_listed = !job.options.nics.is_empty();
    let allowed = if is_listed { fabric_nics(machine.whole(), &job.options) } else { Vec::new() };
    let mut warning = (is_listed && allowed.is_empty()).then(|| {
        format!("nic=on: no working adapter matches nics ({})", job.options.origin("nics"))
    });
    for (nics, task) in nearest_nics(machine, job, tasks).into_iter().zip(tasks) {
        warning = tuning::nics(&job.inherited, &nics, &mut task.env).or(warning);
        tuning::nccl(&job.inherited, &allowed, &mut task.env);
    }
    warning
}
