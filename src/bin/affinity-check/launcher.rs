//! Finds out which launcher started this process, and its place among the node's tasks.

use std::process::Command;

use job_affinity::ids::{IdSet, Rank};
use job_affinity::{Context, Error, Result, bail, limits};

#[derive(clap::Args)]
pub struct Flags {
    /// This task's number on its node [default: from the launcher]
    #[arg(long, value_name = "N", requires = "local_size")]
    local_rank: Option<usize>,
    /// The number of tasks on this node [default: from the launcher]
    #[arg(long, value_name = "N")]
    local_size: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    Torchrun,
    OpenMpi,
    Mpich,
    Pals,
    Flux,
    Slurm,
}

/// Each with the variable that holds the local rank. A launcher usually runs inside a later one.
const LAUNCHERS: [(Launcher, &str); 6] = [
    (Launcher::Torchrun, "LOCAL_RANK"),
    (Launcher::OpenMpi, "OMPI_COMM_WORLD_LOCAL_RANK"),
    (Launcher::Mpich, "MPI_LOCALRANKID"),
    (Launcher::Pals, "PALS_LOCAL_RANKID"),
    (Launcher::Flux, "FLUX_TASK_LOCAL_ID"),
    (Launcher::Slurm, "SLURM_LOCALID"),
];

/// A task's place on its node.
pub struct Seat {
    pub launcher: Option<Launcher>,
    pub rank: usize,
    pub size: usize,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn number(name: &str) -> Result<usize> {
    let text = variable(name)
        .ok_or_else(|| Error::new(format_args!("{name} is not set; give --local-size")))?;
    text.trim().parse().context(name)
}

impl Seat {
    /// Of a process that no launcher started.
    pub const ALONE: Self = Self { launcher: None, rank: 0, size: 1 };

    /// `None` outside any launcher.
    pub fn find(flags: &Flags) -> Result<Option<Self>> {
        let found = innermost();
        let rank = match (flags.local_rank, found) {
            (Some(rank), _) => rank,
            (None, Some((_, name))) => number(name)?,
            (None, None) if flags.local_size.is_some() => {
                bail!("no launcher gave this task a local rank; give --local-rank")
            }
            (None, None) => return Ok(None),
        };
        let launcher = found.map(|(launcher, _)| launcher);
        let size =
            flags.local_size.map_or_else(|| launcher.map_or(Ok(1), Launcher::local_size), Ok)?;
        if rank >= size || size > limits::TASKS {
            bail!(
                "local rank {rank} of {size} tasks cannot be; ranks count from 0, and a node has at most {} tasks",
                limits::TASKS
            );
        }
        Ok(Some(Self { launcher, rank, size }))
    }

    /// The process that started the node's tasks: the nearest ancestor without this task's rank.
    pub fn launcher_process(&self) -> u32 {
        let name = LAUNCHERS
            .iter()
            .find(|(launcher, _)| Some(*launcher) == self.launcher)
            .map(|(_, name)| *name);
        let mut chain = ancestors().peekable();
        let parent = chain.peek().map_or(0, |(pid, _)| *pid);
        name.and_then(|name| chain.find(|(_, environment)| !has_same(environment, name)))
            .map_or(parent, |(pid, _)| pid)
    }
}

/// Each ancestor's pid and environment, which is empty if it is another user's.
fn ancestors() -> impl Iterator<Item = (u32, Vec<u8>)> {
    let parent_of = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        status.rsplit(") ").next()?.split(' ').nth(1)?.parse().ok().filter(|&parent| parent > 0)
    };
    let pids = std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of);
    pids.map(|pid| (pid, std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default()))
}

fn has_same(environment: &[u8], name: &str) -> bool {
    let setting = format!("{name}={}", variable(name).unwrap_or_default());
    environment.split(|&byte| byte == 0).any(|entry| entry == setting.as_bytes())
}

/// Variables are inherited, so of several launchers the innermost is the one whose variable the
/// nearest ancestor lacks.
fn innermost() -> Option<(Launcher, &'static str)> {
    // Job scripts often set LOCAL_RANK by hand, and a batch script is no task.
    let is_task = |launcher| match launcher {
        Launcher::Torchrun => variable("LOCAL_WORLD_SIZE").is_some(),
        Launcher::Slurm => variable("SLURM_STEP_TASKS_PER_NODE").is_some(),
        _ => true,
    };
    let present = LAUNCHERS
        .into_iter()
        .filter(|&(launcher, name)| variable(name).is_some() && is_task(launcher));
    let present: Vec<_> = present.collect();
    let newest = |(_, environment): (u32, Vec<u8>)| {
        present.iter().find(|(_, name)| !has_same(&environment, name))
    };
    (present.len() > 1).then(|| ancestors().find_map(newest)).flatten().or(present.first()).copied()
}

impl Launcher {
    /// What to change so that it leaves CPUs unbound.
    pub fn cpu_remedy(self) -> &'static str {
        match self {
            Self::OpenMpi => "give mpirun --bind-to none",
            Self::Mpich => "give mpiexec -bind-to none",
            Self::Pals => "give mpiexec --cpu-bind none",
            Self::Flux => "give flux -o cpu-affinity=on",
            Self::Slurm => "give srun --cpu-bind=none",
            Self::Torchrun => "drop torchrun's --numa-binding",
        }
    }

    fn local_size(self) -> Result<usize> {
        match self {
            Self::Torchrun => number("LOCAL_WORLD_SIZE"),
            Self::OpenMpi => number("OMPI_COMM_WORLD_LOCAL_SIZE"),
            Self::Mpich => number("MPI_LOCALNRANKS"),
            Self::Pals => number("PALS_LOCAL_SIZE"),
            Self::Flux if number("FLUX_JOB_NNODES")? == 1 => number("FLUX_JOB_SIZE"),
            Self::Flux => flux_local_size(),
            Self::Slurm => {
                let counts = variable("SLURM_STEP_TASKS_PER_NODE").unwrap_or_default();
                slurm_count(&counts, number("SLURM_NODEID")?).ok_or_else(|| {
                    Error::new(
                        "SLURM_STEP_TASKS_PER_NODE has no entry for this node; give --local-size",
                    )
                })
            }
        }
    }
}

/// Flux has no variable for it, but the job's task map has one set of ranks for each node.
fn flux_local_size() -> Result<usize> {
    let job = variable("FLUX_JOB_ID").unwrap_or_default();
    // The map is posted once every shell of the job has started, which one may never do.
    let output =
        Command::new("timeout").args(["120", "flux", "job", "taskmap", "--to=raw", &job]).output();
    let map = output.context("cannot run `flux job taskmap`; give --local-size")?.stdout;
    let own = Rank(number("FLUX_TASK_RANK")? as u32);
    let map = String::from_utf8_lossy(&map);
    let mut nodes = map.split(';').filter_map(|ranks| ranks.parse::<IdSet<Rank>>().ok());
    let node = nodes.find(|ranks| ranks.contains(own));
    node.map(|ranks| ranks.len())
        .ok_or_else(|| Error::new("`flux job taskmap` does not list this task; give --local-size"))
}

/// One entry of a list such as `4(x2),3`.
fn slurm_count(list: &str, mut node: usize) -> Option<usize> {
    for entry in list.split(',') {
        let (count, nodes) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return count.parse().ok(),
        }
    }
    None
}
