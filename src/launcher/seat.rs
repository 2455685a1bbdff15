//! Finds out which launcher started this process, and its place among the node's tasks.

use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use log::debug;

use super::known::{Family, LAUNCHERS, Launcher, OTHER_RANKS};
use super::process::Process;
use super::slurm::Slurm;
use crate::limits::TASKS;
use crate::variables::Variables;
use crate::{Context, Id, IdSet, Rank, Result, bail};

const GIVE_BOTH: &str = "give --local-rank and --local-size";

/// A task's place on its node.
pub struct Seat<'a> {
    /// `None` for a process that was told its place, or is alone.
    pub launcher: Option<&'static Launcher>,
    pub rank: usize,
    pub size: usize,
    pub variables: &'a Variables,
}

#[derive(Clone, Copy)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Told {
    /// This task's number on its node [default: from the launcher]
    #[cfg_attr(feature = "cli", arg(long = "local-rank", value_name = "N", requires = "size"))]
    pub rank: Option<usize>,
    /// The number of tasks on this node [default: from the launcher]
    #[cfg_attr(feature = "cli", arg(long = "local-size", value_name = "N"))]
    pub size: Option<usize>,
    /// It is known to be a worker, whatever its launcher's variables say.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub is_worker: bool,
}

impl Told {
    /// A worker that is told its rank divides what it has, so no launcher above it is its own.
    /// A launcher's very task that is told its own place is no worker.
    pub fn launcher(self, variables: &Variables) -> Option<&'static Launcher> {
        let is_task = |launcher: &&Launcher| {
            !self.is_worker
                && !launcher.has_in_same_task(&Process::parent(), variables)
                && launcher.seat(variables) == self.rank.zip(self.size)
        };
        innermost(variables).filter(|launcher| self.rank.is_none() || is_task(launcher))
    }
}

impl<'a> Seat<'a> {
    pub fn find(told: Told, variables: &'a Variables) -> Result<Self> {
        let launcher = told.launcher(variables);
        let (rank, size) = match (launcher, told.rank, told.size) {
            (Some(launcher), None, size) => {
                let size = size.map_or_else(|| launcher.local_size(variables), Ok)?;
                (launcher.local_rank(size, variables)?, size)
            }
            (_, Some(rank), size) => (rank, size.unwrap_or(1)),
            (None, None, Some(_)) => bail!("no launcher gave a local rank; give --local-rank"),
            (None, None, None) => match stranger(variables) {
                Some(name) => bail!("{name} shows an unknown launcher; {GIVE_BOTH}"),
                None => (0, 1),
            },
        };
        if rank >= size || size > TASKS {
            bail!("local rank {rank} of {size} cannot be; ranks count from 0, up to {TASKS} tasks");
        }
        debug!("this is local task {rank} of {size}, under {:?}", launcher.map(|own| own.family));
        Ok(Self { launcher, rank, size, variables })
    }

    /// Its number in the whole job.
    pub fn job_rank(&self) -> Option<Rank> {
        self.launcher?.rank_in_job(self.variables)
    }

    /// Those of all the node's tasks, which some launchers tell only each of them. Without a
    /// launcher that has ranks of its own, none.
    pub fn job_ranks(&self) -> Result<Vec<u32>> {
        const PATIENCE: Duration = Duration::from_secs(120);
        let Some(launcher) = self.launcher.filter(|it| it.job_rank != it.rank) else {
            return Ok(Vec::new());
        };
        let Some(Rank(own)) = self.job_rank() else {
            bail!(
                "no-gpu: {} is not set, so ranks are unknown; give first-per-node or last-per-node",
                launcher.job_rank
            )
        };
        let listed = match launcher.family {
            _ if self.size == 1 => Some(vec![own]),
            Family::Flux if number(self.variables, "FLUX_JOB_NNODES")? == 1 => {
                Some((0..self.size as u32).collect())
            }
            Family::Flux => {
                flux_local_ranks(self.variables).map(|all| all.iter().map(|rank| rank.0).collect())
            }
            Family::Slurm => self
                .variables
                .get("SLURM_GTIDS")
                .and_then(|list| list.split(',').map(|rank| rank.parse().ok()).collect()),
            _ => None,
        };
        let listed = listed.filter(|ranks| ranks.len() == self.size && ranks[self.rank] == own);
        listed.map_or_else(|| self.meet("ranks", &own, PATIENCE).context("no-gpu"), Ok)
    }

    pub fn is_under(&self, family: Family) -> bool {
        self.launcher.is_some_and(|launcher| launcher.family == family)
    }

    /// The process that started the node's tasks, above any wrapper that told one its place.
    pub fn starter(&self) -> Process {
        let (own, launcher) = (self.variables, self.launcher.or_else(|| innermost(self.variables)));
        let is_ours = self.launcher.is_some()
            || launcher.is_some_and(|outer| outer.local_size(own) == Ok(self.size));
        let mut group = nix::unistd::getpgrp().as_raw() as u32;
        for above in Process::ancestors() {
            // A container's runtime hides its variables, but launchers give tasks groups of their own.
            let is_runtime = above.variables.is_empty() && above.group == group;
            let is_in_task = match launcher {
                Some(launcher) => is_ours && (is_runtime || launcher.has_in_same_task(&above, own)),
                None => {
                    stranger(own).is_some_and(|name| above.variables.get(name) == own.get(name))
                }
            };
            if !is_in_task {
                return above;
            }
            group = above.group;
        }
        Process::parent()
    }
}

/// What its launcher has told another process.
#[derive(Default)]
pub struct TaskNumbers {
    pub local_id: usize,
    pub rank: Option<Rank>,
}

impl TaskNumbers {
    /// `None` if it is no task's first process.
    pub fn of(process: &Process, parent: Option<&Process>) -> Option<Self> {
        // A broker's helpers have its rank, and the address of its own instance.
        if parent.is_some_and(|parent| parent.name.starts_with("flux-broker")) {
            return None;
        }
        let own = &process.variables;
        let present = LAUNCHERS.iter().filter(|launcher| own.contains_key(launcher.rank));
        let mut new = present
            .filter(|launcher| parent.is_none_or(|parent| !launcher.has_in_same_task(parent, own)));
        let rank = new.clone().find_map(|launcher| launcher.rank_in_job(own));
        Some(Self { local_id: number(own, new.next()?.rank).ok().filter(|&id| id < TASKS)?, rank })
    }
}

/// Variables are inherited, so of several launchers the innermost is the one whose task the
/// nearest ancestor is not part of.
fn innermost(variables: &Variables) -> Option<&'static Launcher> {
    let present = || LAUNCHERS.iter().filter(|launcher| variables.contains_key(launcher.rank));
    let is_whole = |launcher: &&Launcher| variables.contains_key(launcher.size);
    // A batch script is no task, and scripts copy one launcher's variables into another's.
    let is_no_launcher = |one: &&Launcher| {
        let rank = &variables[one.rank];
        let mut alike = present().filter(|other| is_whole(other) && variables[other.rank] == *rank);
        if !is_whole(one) {
            return one.family == Family::Slurm && rank == "0" || alike.next().is_some();
        }
        let is_real = |any: &Launcher| any.launch.iter().any(|&name| variables.contains_key(name));
        !is_real(one)
            && alike.any(|real| is_real(real) && real.seat(variables) == one.seat(variables))
    };
    let candidates = Vec::from_iter(present().filter(|one| !is_no_launcher(one)));
    let newest = |process: Process| {
        candidates.iter().find(|launcher| !launcher.has_in_same_task(&process, variables))
    };
    let found = if candidates.len() > 1 { Process::ancestors().find_map(newest) } else { None };
    found.or(candidates.first()).copied()
}

fn stranger(variables: &Variables) -> Option<&'static str> {
    OTHER_RANKS.into_iter().find(|&name| variables.contains_key(name))
}

fn number(variables: &Variables, name: &str) -> Result<usize> {
    let Some(text) = variables.get(name) else { bail!("{name} is not set; give --local-size") };
    text.trim().parse().context(name)
}

impl Launcher {
    /// The rank alone does not tell: an inner instance's shells inherit that of their broker.
    fn has_in_same_task(&self, process: &Process, own: &Variables) -> bool {
        let mut marks = [&self.rank, &self.size].into_iter().chain(self.launch);
        marks.all(|&name| process.variables.get(name) == own.get(name))
    }

    fn rank_in_job(&self, variables: &Variables) -> Option<Rank> {
        Rank::checked(number(variables, self.job_rank).ok()? as u64).ok()
    }

    fn seat(&self, variables: &Variables) -> Option<(usize, usize)> {
        number(variables, self.rank).ok().zip(self.local_size(variables).ok())
    }

    fn local_rank(&self, size: usize, variables: &Variables) -> Result<usize> {
        let [rank, tasks, nodes] =
            ["RANK", "WORLD_SIZE", "GROUP_WORLD_SIZE"].map(|name| number(variables, name).ok());
        // Under --virtual-local-rank every worker's LOCAL_RANK is 0.
        let is_even = tasks.is_some() && tasks == nodes.and_then(|nodes| nodes.checked_mul(size));
        match (number(variables, self.rank)?, rank.and_then(|rank| rank.checked_rem(size))) {
            (0, Some(real)) if self.family == Family::Torchrun && is_even => Ok(real),
            (stated, _) => Ok(stated),
        }
    }

    fn local_size(&self, variables: &Variables) -> Result<usize> {
        let size = match self.family {
            _ if !variables.contains_key(self.size) => None,
            Family::Flux if number(variables, "FLUX_JOB_NNODES")? > 1 => {
                flux_local_ranks(variables).map(|ranks| ranks.len())
            }
            Family::Slurm => Slurm::new(variables).local_tasks(),
            _ => Some(number(variables, self.size)?),
        };
        let Some(size) = size else {
            bail!(
                "{} is set, but the number of tasks here is unknown; give --local-size",
                self.rank
            )
        };
        Ok(size)
    }
}

/// Flux has no variable for them, but the job's task map has one set of ranks for each node.
fn flux_local_ranks(variables: &Variables) -> Option<&'static IdSet<Rank>> {
    // A process stays in its task, and asking starts two programs.
    static KNOWN: OnceLock<IdSet<Rank>> = OnceLock::new();
    if let Some(known) = KNOWN.get() {
        return Some(known);
    }
    // The map is posted once every shell of the job has started, which one may never do.
    let words = ["120", "flux", "job", "taskmap", "--to=raw", variables.get("FLUX_JOB_ID")?];
    let map = String::from_utf8(Command::new("timeout").args(words).output().ok()?.stdout).ok()?;
    let own = Rank(number(variables, "FLUX_TASK_RANK").ok()? as u32);
    let mut nodes = map.split(';').filter_map(|ranks| ranks.parse::<IdSet<Rank>>().ok());
    let ranks = nodes.find(|ranks| ranks.contains(own))?;
    Some(KNOWN.get_or_init(|| ranks))
}
