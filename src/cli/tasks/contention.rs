//! Finds sets of CPUs that hold more busy threads than they can run.
//!
//! A thread's demand is the time that it ran or was ready to, which is the same however busy the
//! node is with other work.

use std::collections::{BTreeMap, BTreeSet};

use super::{Task, Threads};
use crate::cli::check::{Finding, Kind};
use crate::cli::output::{counted, listed};
use crate::{Cpu, IdSet, Rank};

/// The busy threads that can run only on some CPUs.
struct Crowd<'a> {
    cpus: &'a IdSet<Cpu>,
    tasks: IdSet<Rank>,
    threads: usize,
    /// Their demand for each of the CPUs.
    pressure: f64,
    /// How many of the job's other CPUs its other threads leave idle.
    spare: f64,
}

impl<'a> Crowd<'a> {
    fn on(cpus: &'a IdSet<Cpu>, busy: &[(Rank, &Threads)], job_cpus: &IdSet<Cpu>) -> Option<Self> {
        let inside = busy.iter().filter(|(_, threads)| threads.reach.is_subset(cpus));
        let (demand, size) =
            (inside.clone().map(|(_, threads)| threads.demand).sum::<f64>(), cpus.len() as f64);
        if demand < (1.25 * size).max(size + 0.4) {
            return None;
        }
        let outside = busy.iter().filter(|(_, threads)| !threads.reach.is_subset(cpus));
        let taken: f64 =
            outside.map(|(_, it)| it.demand.min(it.reach.without(cpus).len() as f64)).sum();
        Some(Self {
            cpus,
            tasks: inside.clone().map(|&(rank, _)| rank).collect(),
            threads: inside.map(|(_, threads)| threads.busy).sum(),
            pressure: demand / size,
            spare: job_cpus.without(cpus).len() as f64 - taken,
        })
    }

    fn has_room_elsewhere(&self) -> bool {
        self.spare >= 0.75
    }

    fn kind(&self) -> Kind {
        match (self.tasks.len(), self.has_room_elsewhere()) {
            (1, true) => Kind::Collapsed,
            (tasks, false) if self.threads > tasks => Kind::Oversubscribed,
            _ => Kind::Competing,
        }
    }
}

pub fn findings(tasks: &[Task], job_cpus: &IdSet<Cpu>) -> Vec<Finding> {
    let (mut busy, mut candidates) = (Vec::new(), BTreeSet::new());
    for task in tasks {
        let own = task.activity.iter().flat_map(|activity| &activity.threads);
        let own = own.filter(|threads| threads.busy > 0);
        candidates.extend(own.clone().map(|threads| threads.reach.clone()));
        candidates.insert(own.clone().flat_map(|threads| threads.reach.iter()).collect());
        busy.extend(own.map(|threads| (task.rank, threads)));
    }
    candidates.insert(candidates.iter().flat_map(IdSet::iter).collect());
    let mut candidates = Vec::from_iter(candidates.iter().filter(|cpus| !cpus.is_empty()));
    candidates.sort_by_key(|cpus| cpus.len());

    // A task is reported once, for the fewest CPUs that it crowds.
    let (mut reported, mut kinds) = (IdSet::default(), BTreeMap::<Kind, Vec<Crowd>>::new());
    for crowd in candidates.into_iter().filter_map(|cpus| Crowd::on(cpus, &busy, job_cpus)) {
        if !crowd.tasks.is_subset(&reported) {
            reported.add(&crowd.tasks);
            kinds.entry(crowd.kind()).or_default().push(crowd);
        }
    }
    kinds.into_iter().filter_map(|(kind, crowds)| describe(kind, &crowds)).collect()
}

fn describe(kind: Kind, crowds: &[Crowd]) -> Option<Finding> {
    let worst = crowds.iter().min_by(|a, b| b.pressure.total_cmp(&a.pressure))?;
    let (threads, tasks) =
        (counted(worst.threads, "busy thread"), listed("task", worst.tasks.iter())?);
    let mut evidence =
        format!("{threads} of {tasks} compete for {}", listed("CPU", worst.cpus.iter())?);
    if worst.has_room_elsewhere() {
        evidence += &format!(
            ", while the job leaves {} idle",
            counted(worst.spare.round() as usize, "other CPU")
        );
    }
    let all: IdSet<Rank> = crowds.iter().flat_map(|crowd| crowd.tasks.iter()).collect();
    evidence.extend(
        listed("task", all.without(&worst.tasks).iter())
            .map(|others| format!("; likewise {others}")),
    );
    let is_grave = crowds.iter().any(Crowd::has_room_elsewhere)
        || kind == Kind::Oversubscribed && worst.pressure >= 1.45;
    let finding = kind.found(evidence);
    Some(if is_grave { finding } else { finding.into_warning() })
}
