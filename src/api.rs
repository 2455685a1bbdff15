//! The library's documented surface. `include/job_affinity.h` is the same for C.

use std::path::Path;

use crate::environment::{self, visible};
use crate::ids::{Id, IdSet};
use crate::node::drivers::{Drivers, repair_nics};
use crate::node::live;
use crate::request::{Allocation, Options};
use crate::{Context, Node, Plan, Request, Result, bail, launch, sys, text};

/// A node's cores, NUMA domains, GPUs and NICs.
#[derive(Clone, Debug)]
pub struct Machine {
    node: Node,
    is_here: bool,
}

/// What a job holds and asks for on one node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job<'a> {
    /// Its cores by hwloc's logical index, as in `0-15,32`. By default those that the calling
    /// thread may run on, or all of a machine that was read from XML.
    pub cores: Option<&'a str>,
    /// Its GPUs by the vendor's index, or `""` for none. By default those that this process's
    /// variables leave visible, or all of a machine that was read from XML.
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
    request: Request,
    plan: Plan,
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
        let (mut node, root) = (live::load(live::xml_file().as_deref())?, Path::new("/"));
        Drivers::read(root).repair(&mut node);
        repair_nics(root, &mut node);
        Ok(Self { node, is_here: true })
    }

    /// A machine from the text of hwloc XML.
    pub fn from_xml(xml: &str) -> Result<Self> {
        Ok(Self { node: Node::from_xml(xml.trim_start_matches('\u{feff}'))?, is_here: false })
    }

    /// A machine from a file of hwloc XML.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_xml(&text::read(path.as_ref())?).context(path.as_ref().display())
    }

    /// Places a job's tasks. The same machine, job and environment always give the same placement.
    pub fn place(&self, job: &Job) -> Result<Placement> {
        let mut options = Options::of_site(None)?;
        if !job.options.trim().is_empty() {
            options.apply(job.options)?;
        }
        options.default_to_per_task();
        let inherited = environment::inherited(|name| std::env::var(name).ok());
        let (node, cores) = match job.cores {
            Some(list) => (self.node.clone(), list.parse().context("cores")?),
            None if self.is_here => {
                let cpus = sys::current_cpus().context("sched_getaffinity")?;
                (self.node.confined_to(&cpus), self.node.cores_of(&cpus))
            }
            None => (self.node.clone(), self.node.core_ids()),
        };
        if cores.is_empty() {
            bail!("the job has no cores; give it at least one");
        }
        let gpus = match job.gpus {
            Some(list) => visible::by_index(&node, &list.parse().context("gpus")?)?,
            None if self.is_here => visible::granted_or_all(&node, &inherited),
            None => visible::gpus(&node, &Default::default()),
        };
        let allocation = Allocation::of_devices(&node, cores, gpus);
        let whole_node = options.needs_whole_node().then(|| self.node.clone());
        let mut request = Request { allocation, tasks: job.tasks, options, inherited, whole_node };
        let mut messages = Vec::new();
        let plan =
            launch::decide(&node, &mut request, 0.., |line| messages.push(line.to_string()))?;
        let gpu = |gpu: &crate::node::Gpu| Gpu {
            index: gpu.index.0,
            uuid: gpu.uuid.usable().map(str::to_owned),
            pci: gpu.pci.map(|pci| pci.to_string()),
        };
        let tasks = plan.tasks.iter().map(|task| Task {
            cpus: task.cpus.iter().flat_map(IdSet::iter).map(Id::number).collect(),
            gpus: task.devices(&request).into_iter().map(gpu).collect(),
            variables: task
                .env
                .iter()
                .map(|(name, value)| (name, value.map(str::to_owned)))
                .collect(),
        });
        Ok(Placement { tasks: tasks.collect(), messages, request, plan })
    }
}

impl Placement {
    /// Gives the calling thread a task's CPU mask and memory policy, which its later threads and
    /// children inherit. The caller sets the task's [`variables`](Task::variables).
    pub fn bind(&self, task: usize) -> Result<()> {
        if task >= self.plan.tasks.len() {
            bail!("there is no task {task} among {}; tasks count from 0", self.plan.tasks.len());
        }
        launch::bind_self(&self.request, &self.plan, task).map(drop)
    }
}
