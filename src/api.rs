//! The library's documented surface. `include/job_affinity.h` is the same for C.

use std::path::Path;

use crate::job::{self, Allocation, Slots, visible};
use crate::launcher::flux::EnclosingJob;
use crate::launcher::{Caller, Seat, Stated};
use crate::machine::{self, Source, Topology};
use crate::options::Options;
use crate::plan::{self, Message, TaskPlan};
use crate::{ErrorKind, Id, IdSet, Result, apply, bail, labelled, variables};

/// A node's cores, NUMA domains, GPUs and NICs, and the defaults of its site file.
#[derive(Clone, Debug)]
pub struct Machine {
    loaded: machine::Machine,
    is_here: bool,
}

/// What a job holds and asks for on one node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    /// Its cores by hwloc's logical index, as in `0-15,32`. By default those that the calling
    /// thread may run on, within any Flux or Slurm job, or all of a machine from XML.
    pub cores: Option<&'a str>,
    /// Its GPUs by the vendor's index, or `""` for none. By default those that this process's
    /// variables leave visible, within any such job, or all of a machine that was read from XML.
    pub gpus: Option<&'a str>,
    /// How many tasks it runs on the node.
    pub tasks: usize,
    /// A list such as `threads=first,mem=bind`, over the site file's defaults. `gpu-affinity` is
    /// `per-task` unless given.
    pub options: &'a str,
}

/// Where a job's tasks go.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The tasks, in local order.
    pub tasks: Vec<Task>,
    /// Warnings, and the lines of `verbose`.
    pub messages: Vec<String>,
    whole: plan::Placement,
}

/// Where one task goes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// The kernel's numbers of its CPUs, ascending. Empty if it is left unbound.
    pub cpus: Vec<u32>,
    /// Its own GPUs.
    pub gpus: Vec<Gpu>,
    /// Each variable with its value, or with none if it must be removed.
    pub variables: Vec<(&'static str, Option<String>)>,
}

/// One GPU.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gpu {
    /// The vendor's index.
    pub index: u32,
    /// Its UUID, if it has one that can select it.
    pub uuid: Option<String>,
    /// Its PCI address, as in `0000:d1:00.0`.
    pub pci: Option<String>,
}

impl Machine {
    /// The machine that this process runs on.
    pub fn here() -> Result<Self> {
        Self::load(Source::here())
    }

    /// A machine from the text of hwloc XML.
    pub fn from_xml(xml: &str) -> Result<Self> {
        Self::load(Source::of(Topology::Text(xml)))
    }

    /// A machine from a file of hwloc XML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::load(Source::of(Topology::File(path.as_ref())))
    }

    fn load(source: Source) -> Result<Self> {
        let is_here = matches!(source.topology, Topology::Here(_));
        let loaded = machine::Machine::load(Source { site: Options::of_site(None)?, ..source })?;
        Ok(Self { loaded, is_here })
    }

    /// Places a job's tasks. The same machine, job and environment always give the same placement.
    pub fn place(&self, job: &Job) -> Result<Placement> {
        let mut options = self.loaded.site.clone();
        ErrorKind::Options.of(options.apply_if_any(job.options))?;
        options.default_to_per_task();
        let job = ErrorKind::Allocation.of(self.find(job, options))?;
        let whole = plan::place(&self.loaded, &job)?;
        let text = |message: &Message| labelled(message.level, &message.text);
        Ok(Placement {
            tasks: whole.plan.tasks.iter().map(|task| Task::new(task, &whole.job)).collect(),
            messages: whole.messages.iter().map(text).collect(),
            whole,
        })
    }

    fn find(&self, asked: &Job, options: Options) -> Result<job::Job> {
        let (node, variables) = (&self.loaded.node, &variables::current());
        let stated = Stated::parse(node, asked.cores, asked.gpus, "")?;
        if !self.is_here {
            let cores = stated.cores.unwrap_or_else(|| node.core_ids());
            let gpus = stated.gpus.unwrap_or_else(|| visible::open(node));
            let (allocation, tasks) = (Allocation::of_devices(node, cores, gpus), asked.tasks);
            let inherited = variables::inherited_from(variables);
            return Ok(job::Job { inherited, ..job::Job::new(allocation, tasks, options) });
        }
        let broker = if stated.is_complete() { None } else { EnclosingJob::broker(variables)? };
        let mut flux = EnclosingJob::ask(broker, variables)?;
        if let Some(flux) = &mut flux {
            flux.load(&Options::default(), Path::new("/"))?;
        }
        let seat = &Seat { launcher: None, rank: 0, size: asked.tasks, variables };
        let slots = Slots::of(node, &options)?.all;
        Caller { node, seat, flux: flux.as_ref(), slots }.job(stated, options)
    }
}

impl Task {
    pub(crate) fn new(task: &TaskPlan, job: &job::Job) -> Self {
        let gpu = |gpu: &crate::node::Gpu| Gpu {
            index: gpu.index.0,
            uuid: gpu.uuid.usable().map(str::to_owned),
            pci: gpu.pci.map(|pci| pci.to_string()),
        };
        let owned = |(name, value): (_, Option<&str>)| (name, value.map(str::to_owned));
        Self {
            cpus: task.cpus.iter().flat_map(IdSet::iter).map(Id::number).collect(),
            gpus: task.devices(job).into_iter().map(gpu).collect(),
            variables: task.env.iter().map(owned).collect(),
        }
    }
}

impl Placement {
    /// Gives the calling thread a task's CPU mask and memory policy, which its later threads and
    /// children inherit. The caller sets the task's [`variables`](Task::variables). If the kernel
    /// withholds some of the CPUs, a warning goes to [`log`].
    pub fn bind(&self, task: usize) -> Result<()> {
        let count = self.whole.plan.tasks.len();
        if task >= count {
            bail!("there is no task {task} among {count}; tasks count from 0");
        }
        ErrorKind::Binding.of(apply::bind_task(&self.whole, task))
    }
}
