//! Finds what the job holds on this node, and what its launcher has already bound.

use std::path::Path;

use job_affinity::environment::{self, visible};
use job_affinity::ids::{Cpu, IdSet};
use job_affinity::node::drivers::{Drivers, repair_nics};
use job_affinity::node::{Gpu, live};
use job_affinity::plan::Slots;
use job_affinity::request::{Options, slurm};
use job_affinity::{Broker, Context, Node, Result, TaskContext, sys};

use super::Arguments;
use crate::launcher::{Launcher, Seat, variable};
use crate::topology::{self, with_lean_hwloc};

/// What is known of the job's CPUs.
pub enum Cpus {
    /// Every task may run on all of these, which are the job's.
    Shared(IdSet<Cpu>),
    /// The launcher has bound the tasks to these masks, which repeat.
    Listed(Vec<IdSet<Cpu>>),
    /// It has bound this task to a part of the job's CPUs, which may be known.
    Own(Option<IdSet<Cpu>>),
    /// Tasks run on the whole node, of which the job holds a part that nothing names.
    Unnamed,
}

pub struct Holding {
    pub node: Node,
    pub whole_node: Option<Node>,
    pub options: Options,
    /// This task's mask, without the threads of `gpu-slots`.
    pub mask: IdSet<Cpu>,
    pub cpus: Cpus,
    pub gpus: Vec<Gpu>,
    /// If `gpus` are only this task's: what to change so that it is shown all of the job's.
    pub gpu_remedy: Option<&'static str>,
}

impl Holding {
    pub fn find(arguments: &Arguments, seat: &Seat) -> Result<Self> {
        let source = &arguments.source;
        let drivers = source.drivers()?;
        let (node, defaults, flux) = match ask_flux(arguments, seat, drivers.as_ref())? {
            Some(context) => (context.node.clone(), context.defaults.clone(), Some(context)),
            None => {
                (read_node(source.topology.as_deref(), drivers.as_ref())?, source.site()?, None)
            }
        };
        let options = arguments.options.over(defaults)?;
        let mut whole = match options.needs_whole_node() {
            true if flux.is_some() => Some(source.load()?),
            true => Some(node.clone()),
            false => None,
        };
        if let Some((whole, drivers)) = whole.as_mut().zip(drivers).filter(|_| options.nic) {
            repair_nics(drivers.root(), whole);
        }
        let slots = Slots::of(whole.as_ref().unwrap_or(&node), &options)?.all;
        let raw = sys::current_cpus().context("sched_getaffinity")?;
        let mask = Some(raw.without(&slots)).filter(|mask| !mask.is_empty()).unwrap_or(raw.clone());
        let mut holding = Self {
            node,
            whole_node: whole,
            options,
            mask,
            cpus: Cpus::Unnamed,
            gpus: Vec::new(),
            gpu_remedy: None,
        };

        holding.cpus = match (&arguments.cores, seat.launcher) {
            (Some(list), _) => {
                let cores = list.parse().context("--cores")?;
                holding.node.check_cores(&cores)?;
                Cpus::Shared(holding.node.cpus_of(cores.iter()))
            }
            (None, Some(Launcher::Slurm)) => holding.slurm_cpus(seat, &raw),
            (None, launcher) => {
                // A launcher keeps the mask that it was started with, which is the job's.
                let outer =
                    launcher.and_then(|_| sys::cpus_of_process(seat.launcher_process()).ok());
                let mut job = outer.unwrap_or(raw).without(&slots);
                if let Some(flux) = &flux {
                    holding.node.check_cores(&flux.resources.cores)?;
                    let listed = holding.node.cpus_of(flux.resources.cores.iter());
                    job = Some(job.within(&listed)).filter(|job| !job.is_empty()).unwrap_or(listed);
                }
                match flux.is_none() && holding.is_more_than_slurm_gave(&job) {
                    true if holding.mask == job => Cpus::Unnamed,
                    true => Cpus::Own(None),
                    false => holding.compare_with(job),
                }
            }
        };
        match (&arguments.gpus, flux) {
            (Some(list), _) => {
                holding.gpus = visible::by_index(&holding.node, &list.parse().context("--gpus")?)?
            }
            (None, Some(flux)) => holding.flux_gpus(seat, flux),
            (None, None) => holding.named_gpus(seat)?,
        }
        Ok(holding)
    }

    fn compare_with(&self, job: IdSet<Cpu>) -> Cpus {
        match self.node.cores_of(&job).is_subset(&self.node.cores_of(&self.mask)) {
            true => Cpus::Shared(job.within(&self.mask)),
            false => Cpus::Own(Some(job)),
        }
    }

    /// Slurm counts a core's threads, unless the job uses fewer of them.
    fn counted_by_slurm(&self, cpus: &IdSet<Cpu>) -> usize {
        let most = slurm::threads_per_core(&variable);
        let cores = self.node.cores_of(cpus);
        cores.iter().map(|id| self.node.core(id).cpus.len().min(most.unwrap_or(usize::MAX))).sum()
    }

    fn is_more_than_slurm_gave(&self, cpus: &IdSet<Cpu>) -> bool {
        self.node.cores_of(cpus) == self.node.core_ids()
            && slurm_cpu_count().is_some_and(|count| count < self.counted_by_slurm(cpus))
    }

    fn slurm_cpus(&self, seat: &Seat, raw: &IdSet<Cpu>) -> Cpus {
        let threads = self.node.cpus_of(self.node.cores_of(raw).iter()).len();
        match slurm::masks(seat.rank, raw, &variable) {
            Some(masks) if masks.iter().take(seat.size).any(|mask| mask != raw) => {
                Cpus::Listed(masks)
            }
            Some(_) => Cpus::Shared(self.mask.clone()),
            None if self.is_more_than_slurm_gave(raw) => Cpus::Unnamed,
            None if seat.size > 1 && slurm_cpu_count().is_some_and(|count| count > threads) => {
                Cpus::Own(None)
            }
            None => Cpus::Shared(self.mask.clone()),
        }
    }

    fn flux_gpus(&mut self, seat: &Seat, flux: TaskContext) {
        // In a job such as -N2 -n7, the shell leaves the spare slot's cores and GPUs unused.
        let (listed, used) = match &self.cpus {
            Cpus::Shared(job) | Cpus::Own(Some(job)) => {
                (flux.resources.cores.len(), self.node.cores_of(job).len())
            }
            _ => (1, 1),
        };
        let expected = flux.resources.gpus.len() * used / listed.max(1);
        let mut held = flux.gpus;
        let named =
            visible::granted(&self.node, &environment::inherited(variable)).unwrap_or_default();
        let is_named = |gpu: &Gpu| {
            named.iter().any(|other| {
                other.is_same(gpu)
                    || other.pci.is_none() && other.vendor_order() == gpu.vendor_order()
            })
        };
        if held.iter().any(|held| is_named(&held.gpu)) {
            held.retain(|held| is_named(&held.gpu));
        }
        let ids: IdSet<_> = held.iter().map(|held| held.id).collect();
        let is_divided =
            seat.launcher == Some(Launcher::Flux) && seat.size > 1 && ids.len() < expected;
        self.gpu_remedy = is_divided.then_some("give flux -o gpu-affinity=on");
        self.gpus = held.into_iter().map(|held| held.gpu).collect();
    }

    fn named_gpus(&mut self, seat: &Seat) -> Result<()> {
        if variable("SLURM_JOB_ID").is_none() {
            self.gpus = visible::granted_or_all(&self.node, &environment::inherited(variable));
            return Ok(());
        }
        let all = self.node.cpus_of(self.node.core_ids().iter());
        let has_every_core =
            slurm_cpu_count().is_some_and(|count| count >= self.counted_by_slurm(&all));
        self.gpus = slurm::gpus(&self.node, has_every_core, &variable)?;
        let on_node = slurm::gpu_count(&variable);
        let is_bound = variable("SLURMD_TRES_BIND")
            .is_some_and(|bind| bind.contains("gpu") && !bind.ends_with("none"));
        let is_divided = is_bound || on_node.is_some_and(|count| count > self.gpus.len());
        self.gpu_remedy = (is_divided && seat.launcher == Some(Launcher::Slurm) && seat.size > 1)
            .then_some("give srun --gpus-per-node in place of --gpus-per-task and --gpu-bind");
        Ok(())
    }
}

fn slurm_cpu_count() -> Option<usize> {
    variable("SLURM_CPUS_ON_NODE")?.parse().ok()
}

fn read_node(file: Option<&Path>, drivers: Option<&Drivers>) -> Result<Node> {
    let mut node = match file.map(Path::to_owned).or_else(live::xml_file) {
        Some(file) if file.is_file() => with_lean_hwloc(|| live::load(Some(&file))),
        Some(name) => with_lean_hwloc(|| topology::read(&name)),
        None => topology::seeing_all_gpus(|| live::load(None)),
    }?;
    drivers.inspect(|drivers| drivers.repair(&mut node));
    Ok(node)
}

/// Flux's variables do not say what a job holds, so inside one its broker is asked.
fn ask_flux(
    arguments: &Arguments,
    seat: &Seat,
    drivers: Option<&Drivers>,
) -> Result<Option<TaskContext>> {
    let is_told = arguments.cores.is_some() && arguments.gpus.is_some();
    let job = variable("FLUX_JOB_ID").filter(|_| variable("FLUX_URI").is_some());
    let Some(job) = job.filter(|_| !is_told && seat.launcher != Some(Launcher::Slurm)) else {
        return Ok(None);
    };
    let broker = match Broker::connect() {
        // As in a container. A list of GPUs shows that a binder has set the job up.
        Err(_) if environment::DEVICE_LISTS.into_iter().any(|name| variable(name).is_some()) => {
            return Ok(None);
        }
        broker => broker.context("cannot ask Flux what the job holds; give --cores and --gpus")?,
    };
    let drivers = drivers.cloned().unwrap_or_else(|| Drivers::read(Path::new("/")));
    with_lean_hwloc(|| broker.task_context(&job, &drivers, arguments.source.config.as_deref()))
        .map(Some)
}
