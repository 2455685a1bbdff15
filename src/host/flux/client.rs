//! Talks to Flux from outside a job shell, for affinity-check.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::allocate::read_node;
use super::broker::Broker;
use super::enclosure::Instance;
use super::handoff::{self, Handoff};
use crate::host::symbols::to_c;
use crate::ids::{IdSet, Rank};
use crate::node::drivers::Drivers;
use crate::request::{GpuTable, HeldGpu, Numbering, Options, RankResources, Resources};
use crate::{Context, Node, Result, bail, sys};

const LIBRARY: &str = "libflux-core.so.2";

/// An instance's resources, and which of its ranks are up.
pub struct Survey {
    /// The instance's R.
    pub resources: Resources,
    /// The ranks whose brokers are running, drained or not.
    pub online: IdSet<Rank>,
}

/// What the Flux job that this process runs in holds on this node.
pub struct TaskContext {
    /// The instance's topology.
    pub node: Node,
    /// The options of a job that asks for nothing.
    pub defaults: Options,
    /// The job's cores and GPU ids in R.
    pub resources: RankResources,
    /// The job's GPUs or, if the plugin has divided them, this task's.
    pub gpus: Vec<HeldGpu>,
}

/// Loads the library that belongs to the `flux` on PATH, or else the system's.
fn load_library() -> Result<()> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let flux =
        std::env::split_paths(&folders).find_map(|folder| folder.join("flux").canonicalize().ok());
    let prefix = flux.as_deref().and_then(|flux| flux.ancestors().nth(2));
    let beside = prefix
        .into_iter()
        .flat_map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib).join(LIBRARY)));
    for path in beside.chain([PathBuf::from(LIBRARY)]) {
        let path = to_c(&path.to_string_lossy())?;
        // SAFETY: the path is a valid string. The library stays loaded.
        if !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.is_null() {
            return Ok(());
        }
    }
    bail!("cannot load {LIBRARY}; put flux on PATH")
}

impl Broker {
    /// Connects to the instance that Flux's commands would use.
    pub fn connect() -> Result<Self> {
        load_library()?;
        Self::open(None)
    }

    /// Whether the broker runs on this machine, rather than behind a proxy.
    pub fn is_local(&self) -> bool {
        self.optional_attribute(c"hostname").is_none_or(|name| name == sys::hostname())
    }

    /// The topology of the outermost instance on this node, which subinstances have cut down.
    pub fn outermost_xml(&self) -> Result<String> {
        match self.job_path()? {
            Some(_) => self.parent()?.outermost_xml(),
            None => self.hwloc_xml(),
        }
    }

    /// The instance's own topology, and the GPUs that the plugin would find for its ids here.
    pub fn gpu_table(self, drivers: &Drivers, numbering: Numbering) -> Result<(Node, GpuTable)> {
        let mut node = read_node(&self.hwloc_xml()?)?;
        drivers.repair(&mut node);
        let table = Instance::ask(self, true)?.gpu_table(&node, drivers, numbering)?;
        Ok((node, table))
    }

    /// For a task of the job with this id. By default the site file is the plugin's.
    pub fn task_context(
        self,
        job: &str,
        drivers: &Drivers,
        site_file: Option<&Path>,
    ) -> Result<TaskContext> {
        let variable = |name| std::env::var(name).ok();
        let told = variable(handoff::VARIABLE).and_then(|value| Handoff::decode(&value).ok());
        let told = told.filter(|told| Some(&told.job) == variable("FLUX_JOB_ID_PATH").as_ref());
        let (resources, mut node) = (self.resources_of(job)?, read_node(&self.hwloc_xml()?)?);
        drivers.repair(&mut node);
        let site_file = site_file.or(told.as_ref().and_then(|told| told.conf.config.as_deref()));
        let mut defaults = Options::of_site(site_file)?;
        let gpus = match told {
            Some(told) => {
                told.pass_options(&mut defaults)?;
                told.grant.gpus
            }
            None if resources.gpus.is_empty() => Vec::new(),
            // Under device containment the job has exactly the GPUs that are open.
            None if node.gpus.iter().any(|gpu| !gpu.is_open()) => {
                let open = node.gpus.iter().filter(|gpu| gpu.is_open()).cloned();
                resources.gpus.iter().zip(open).map(|(id, gpu)| HeldGpu { id, gpu }).collect()
            }
            // Without the plugin, the node's other jobs read ids as Flux's binder does.
            None => {
                let table =
                    Instance::ask(self, true)?.gpu_table(&node, drivers, Numbering::Vendor)?;
                table.grant(&node, &resources.gpus)?.gpus
            }
        };
        Ok(TaskContext { node, defaults, resources, gpus })
    }

    /// Asks what guests may ask too.
    pub fn survey(&self) -> Result<Survey> {
        #[derive(Deserialize)]
        struct Status {
            #[serde(rename = "R")]
            resources: Resources,
            online: IdSet<Rank>,
        }
        let text = self.request(c"resource.status", &json!({}), 0).context("resource.status")?;
        let Status { resources, online } =
            serde_json::from_str(&text).context("resource.status")?;
        Ok(Survey { resources, online })
    }

    /// Each rank's cached topology, in order. A few requests are under way at a time.
    pub fn topologies(&self, ranks: &IdSet<Rank>) -> impl Iterator<Item = (Rank, Result<String>)> {
        const WINDOW: usize = 64;
        const PATIENCE: Duration = Duration::from_secs(30);
        let mut ranks = ranks.iter();
        let mut sent = VecDeque::new();
        std::iter::from_fn(move || {
            for rank in ranks.by_ref().take(WINDOW - sent.len()) {
                sent.push_back((
                    rank,
                    Instant::now(),
                    self.send(c"resource.topo-get", &json!({}), rank.0),
                ));
            }
            let (rank, since, pending) = sent.pop_front()?;
            let left = PATIENCE.saturating_sub(since.elapsed()).max(Duration::from_millis(100));
            let xml =
                pending.and_then(|pending| pending.wait(left).and_then(|()| pending.response()));
            Some((rank, xml.context("resource.topo-get")))
        })
    }
}
