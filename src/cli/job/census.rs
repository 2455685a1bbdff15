//! Finds a job's tasks among this node's processes.
//!
//! A task is a process to which a launcher has given a rank that its parent does not have.

use std::collections::HashMap;

use crate::launcher::slurm::{JOB, STEP};
use crate::launcher::{Process, TaskNumbers};
use crate::observe::Descendants;
use crate::variables::Variables;
use crate::{Rank, sys};

/// In the variables of our own processes, which the launcher runs as if they were the job's.
pub const MARK: &str = "JOB_AFFINITY_WATCHER";

/// How this process was started, and so where the job is.
#[derive(Clone, Copy, PartialEq, derive_more::Display, clap::ValueEnum)]
pub enum Scope {
    /// By the job's shell.
    #[display("flux")]
    Flux,
    /// As a step of the job.
    #[display("slurm")]
    Slurm,
    #[display("process")]
    Process,
}

pub struct Member {
    pub pid: u32,
    pub local_id: usize,
    pub rank: Option<Rank>,
    /// It only starts other tasks, as a batch script, a broker or torchrun does, unless it is busy.
    pub is_launcher: bool,
    /// It is only listed so that its processes count for no other.
    pub is_ours: bool,
}

/// `job` is the id that the user gave, and `own` are this process's variables.
pub fn take(scope: Scope, job: &str, pid: Option<u32>, own: &Variables) -> Vec<Member> {
    let below = |root| {
        Vec::from_iter(Descendants::new(&[root]).members().remove(0).into_iter().map(|it| it.0))
    };
    let pids = match scope {
        Scope::Flux => below(std::os::unix::process::parent_id()),
        Scope::Slurm => sys::numbers_in("/proc"),
        Scope::Process => pid.map(below).unwrap_or_default(),
    };
    let all: HashMap<u32, Process> = pids.iter().map(|&pid| (pid, Process::read(pid))).collect();
    let is_wanted = |Process { variables, .. }: &Process| match (scope, job.rsplit_once(['/', '.']))
    {
        (Scope::Flux, Some((_, inner))) if job.contains('/') => {
            let number = |id: &str| sys::flux::job_number(id).ok();
            variables
                .get("FLUX_JOB_ID")
                .and_then(|id| number(id))
                .is_some_and(|own| Some(own) == number(inner))
        }
        (Scope::Slurm, step) => {
            let is_step = |step| variables.get(STEP).map_or("batch", String::as_str) == step;
            variables.get(JOB) == own.get(JOB) && step.is_none_or(|(_, step)| is_step(step))
        }
        _ => true,
    };
    let mut members = Vec::new();
    for process in pids.iter().map(|pid| &all[pid]) {
        let (parent, is_ours) = (all.get(&process.parent), process.variables.contains_key(MARK));
        let is_shell = scope == Scope::Flux && parent.is_none();
        let numbers =
            if !is_shell && is_wanted(process) { TaskNumbers::of(process, parent) } else { None };
        if is_ours || numbers.is_some() || Some(process.id) == pid {
            let TaskNumbers { local_id, rank } = numbers.unwrap_or_default();
            let is_launcher = scope == Scope::Slurm && !process.variables.contains_key(STEP);
            members.push(Member { pid: process.id, local_id, rank, is_launcher, is_ours });
        }
    }
    let places: HashMap<u32, usize> = members.iter().map(|member| member.pid).zip(0..).collect();
    for pid in Vec::from_iter(members.iter().filter(|it| !it.is_ours).map(|member| member.pid)) {
        let ancestors = std::iter::successors(all.get(&pid), |process| all.get(&process.parent));
        if let Some(&outer) =
            ancestors.skip(1).take(all.len()).find_map(|above| places.get(&above.id))
        {
            members[outer].is_launcher = true;
        }
    }
    members.sort_by_key(|member| (member.rank, member.local_id, member.pid));
    members
}
