//! What Slurm's variables say that a job step holds on this node. No other module reads them.

mod binding;
mod conf;
mod gpus;
mod gres;
mod step;

use std::cell::OnceCell;

pub use self::binding::Flags;
use self::conf::Conf;
pub use self::conf::Plugin;
pub use self::step::{INHERITED_OPTIONS, MASK_VARIABLES, Step, options};
use crate::node::Node;
use crate::options::MapEntry;
use crate::variables::Variables;
use crate::{Cpu, IdSet, hostlist, sys};

pub const JOB: &str = "SLURM_JOB_ID";
pub const STEP: &str = "SLURM_STEP_ID";
const JOB_GPUS: &str = "SLURM_JOB_GPUS";
const STEP_GPUS: &str = "SLURM_STEP_GPUS";
const GPU_COUNT: &str = "SLURM_GPUS_ON_NODE";
const CPU_COUNT: &str = "SLURM_CPUS_ON_NODE";
const JOB_CPUS: &str = "SLURM_JOB_CPUS_PER_NODE";
const EXCLUSIVE: &str = "SLURM_JOB_EXCLUSIVE";
const NODE: &str = "SLURMD_NODENAME";
const THREADS: &str = "SLURM_THREADS_PER_CORE";
const HINT: &str = "SLURM_HINT";
const MPS: &str = "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE";
const CONF: &str = "SLURM_CONF";

/// With the lists of devices, these tell which GPUs a step holds.
pub const GRANT_VARIABLES: &[&str] = &[JOB, STEP, JOB_GPUS, STEP_GPUS, GPU_COUNT, MPS, NODE, CONF];

/// The variables of a step, or of one of its tasks.
pub struct Slurm<'a> {
    variables: &'a Variables,
    conf: OnceCell<Conf>,
}

impl<'a> Slurm<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        Self { variables, conf: OnceCell::new() }
    }

    /// `None` outside any of its jobs.
    pub fn around(variables: &'a Variables) -> Option<Self> {
        variables.contains_key(JOB).then(|| Self::new(variables))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.variables.get(name).map(String::as_str)
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    /// Slurm counts hardware threads, unless it is told to use fewer of each core.
    pub fn cores_for(&self, node: &Node, cpus: u32) -> u32 {
        let most = node.cores.iter().map(|core| core.cpus.len()).max();
        cpus.div_ceil(self.threads_per_core().or(most).unwrap_or(1) as u32)
    }

    /// In a task: the cores that its step asked for each.
    pub fn cores_per_task(&self, node: &Node) -> usize {
        self.cores_for(node, self.number("SLURM_CPUS_PER_TASK").unwrap_or(1) as u32) as usize
    }

    /// The step's entry for this node in a list such as `4(x2),3`.
    pub fn local_tasks(&self) -> Option<usize> {
        let mut node = self.number("SLURM_NODEID")?;
        for entry in self.get("SLURM_STEP_TASKS_PER_NODE")?.split(',') {
            let (count, nodes) =
                entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
            match node.checked_sub(nodes.parse().ok()?) {
                Some(later) => node = later,
                None => return count.parse().ok(),
            }
        }
        None
    }

    /// How many threads of each core the step uses, if it is told not to use all.
    pub fn threads_per_core(&self) -> Option<usize> {
        let stated = self.number(THREADS).filter(|&count| count > 0);
        stated.or((self.get(HINT) == Some("nomultithread")).then_some(1))
    }

    pub fn cpu_count(&self) -> Option<usize> {
        self.number(CPU_COUNT)
    }

    /// A step's count has every thread of its cores. A batch script's has only those that it uses,
    /// and slurm.conf can give each core one CPU.
    pub fn has_every_core(&self, node: &Node) -> bool {
        let most = if self.is_step() { None } else { self.threads_per_core() };
        let counts = node.cores.iter().map(|core| core.cpus.len().min(most.unwrap_or(usize::MAX)));
        let count = self.cpu_count().unwrap_or(0);
        count >= counts.sum::<usize>()
            || count == node.cores.len() && self.conf().cpus() == Some(count)
    }

    /// Whether `cpus` are the whole node, of which the job has only a part.
    pub fn gave_less_than(&self, node: &Node, cpus: &IdSet<Cpu>) -> bool {
        let is_part = self.cpu_count().is_some() && !self.has_every_core(node);
        is_part && node.cores_of(cpus) == node.core_ids()
    }

    /// The masks that Slurm has given the node's tasks, in local order, if the list is still true
    /// of the task with `local_id` and the mask `own`.
    pub fn masks(&self, local_id: usize, own: &IdSet<Cpu>) -> Option<Vec<IdSet<Cpu>>> {
        let (kind, list) = (self.get("SLURM_CPU_BIND_TYPE")?, self.get("SLURM_CPU_BIND_LIST")?);
        let entry = |text: &str| match kind.rsplit(',').next()? {
            "mask_cpu:" => IdSet::parse(&format!("0x{}", text.trim_start_matches("0x"))).ok(),
            "map_cpu:" => IdSet::parse(text).ok(),
            _ => None,
        };
        let masks: Vec<IdSet<Cpu>> = list.split(',').map(entry).collect::<Option<_>>()?;
        (masks[local_id % masks.len()] == *own).then_some(masks)
    }

    /// In a task: how Slurm has bound its GPUs, as in `per_task:2`.
    fn gpu_bind(&self) -> Option<&'a str> {
        binding::of_gpus(self.get("SLURMD_TRES_BIND")?)
    }

    /// In a task: whether its lists are its own, and not the step's.
    pub fn divides_gpus(&self) -> bool {
        self.gpu_bind().is_some_and(|bind| bind != "none")
    }

    /// The fewest cores of so many `threads` that the job has on any node. Its list cannot be read
    /// by the step's nodes.
    fn job_cores(&self, threads: usize) -> Option<usize> {
        let counts =
            self.get(JOB_CPUS)?.split(',').map(|entry| entry.split('(').next()?.parse().ok());
        // A job's limit changes how its CPUs are counted, and a step's does not. srun exports no hint.
        let threads = match self.threads_per_core() {
            Some(most) if self.get(HINT).is_some() || !self.is_step() => most.min(threads),
            _ => threads,
        };
        counts.min().flatten().map(|cpus: usize| cpus / threads)
    }

    /// Otherwise they are the variables of a batch script, or of salloc's shell.
    fn is_step(&self) -> bool {
        self.get(STEP).is_some()
    }

    fn is_exclusive(&self) -> bool {
        self.get(EXCLUSIVE) == Some("NODE")
    }

    /// The SPANK plugins whose path holds `name`.
    pub fn plugins(&self, name: &str) -> impl Iterator<Item = Plugin> {
        self.conf()
            .plugins()
            .into_iter()
            .filter(move |plugin| plugin.file.to_string_lossy().contains(name))
    }

    fn conf(&self) -> &Conf {
        let short = || hostlist::short_name(&sys::hostname()).to_owned();
        self.conf.get_or_init(|| {
            Conf::new(self.get(CONF), self.get(NODE).map_or_else(short, str::to_owned))
        })
    }
}
