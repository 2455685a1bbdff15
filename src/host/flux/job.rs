//! What the shell says that the job holds on this node.

use serde::Deserialize;
use serde_json::Value;

use super::shell::Shell;
use crate::launcher::flux::{Broker, RankResources, Resources};
use crate::{Context, GpuId, IdSet, Rank, Result};

#[derive(Default)]
pub struct RankFacts {
    pub tasks: usize,
    pub task_ranks: IdSet<Rank>,
    pub resources: RankResources,
    /// Under device containment, the GPUs that the cgroup leaves open.
    pub open_gpus: Option<IdSet<GpuId>>,
}

#[derive(Deserialize)]
struct RankInfo {
    ntasks: usize,
    taskids: String,
    resources: RankLists,
}

#[derive(Deserialize)]
struct RankLists {
    cores: String,
    gpus: Option<String>,
}

#[derive(Deserialize)]
pub struct ShellInfo {
    ntasks: usize,
    #[serde(rename = "R")]
    pub resources: Resources,
    #[serde(default)]
    constrained_resources: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobspecInfo {
    version: u32,
    nslots: usize,
    nnodes: i64,
    cores_per_slot: usize,
    gpus_per_slot: i64,
    node_exclusive: bool,
}

impl RankFacts {
    pub fn read(shell: &Shell, broker: &Broker) -> Result<Self> {
        let mut job = Self::default();
        let mut is_listed = false;
        // Flux cuts a long list short and ends it with a plus sign. It leaves that string without
        // an end, so the call can also fail.
        if let Ok(RankInfo { ntasks, taskids, resources }) = shell.rank_info() {
            let (cores, gpus) = (resources.cores, resources.gpus.unwrap_or_default());
            is_listed = !cores.contains('+') && !gpus.contains('+');
            if is_listed {
                job.resources.cores = cores.parse().context("the job's cores in R")?;
                job.resources.gpus = gpus.parse().context("the job's GPUs in R")?;
            }
            job.task_ranks = taskids.parse().context("the job's task ranks")?;
            job.tasks = ntasks;
        } else {
            job.task_ranks = shell.task_ranks()?;
            job.tasks = job.task_ranks.len();
        }
        if !is_listed || shell.info_has(c"constrained_resources")? {
            let info: ShellInfo = shell.info()?;
            let whole = info.resources.of_rank(broker.rank()?)?;
            if info.constrained_resources == true || info.constrained_resources == 1 {
                job.open_gpus = Some(whole.gpus.clone());
            }
            if !is_listed {
                job.resources = job.trim(shell, whole, info.ntasks)?;
            }
        }
        Ok(job)
    }

    /// A job such as `-N2 -n7` is allocated eight slots, and the shell leaves the spare one unused.
    fn trim(&self, shell: &Shell, whole: &RankResources, ntasks: usize) -> Result<RankResources> {
        let slots: JobspecInfo = shell.jobspec_info()?;
        let has_spare = slots.version == 1 && slots.nnodes > 1 && slots.nslots > ntasks;
        if !has_spare || slots.node_exclusive || shell.option(c"per-resource")?.is_some() {
            return Ok(whole.clone());
        }
        let used = |per_slot| self.tasks.saturating_mul(per_slot);
        Ok(RankResources {
            cores: whole.cores.iter().take(used(slots.cores_per_slot)).collect(),
            gpus: whole.gpus.iter().take(used(slots.gpus_per_slot.max(0) as usize)).collect(),
        })
    }
}

pub fn jobspec(shell: &Shell) -> Result<Value> {
    #[derive(Deserialize)]
    struct Info {
        jobspec: Value,
    }
    shell.info().map(|Info { jobspec }| jobspec)
}

/// Whether the job's tasks are Flux brokers, as under `flux batch`, `flux alloc` or `flux start`.
pub fn starts_instance(shell: &Shell) -> Result<bool> {
    let jobspec = jobspec(shell)?;
    let word = |index: usize| jobspec["tasks"][0]["command"][index].as_str().unwrap_or_default();
    let is_broker = match word(0).rsplit('/').next() {
        Some("flux") => matches!(word(1), "broker" | "start"),
        program => matches!(program, Some("flux-broker" | "flux-start")),
    };
    Ok(is_broker || !jobspec["attributes"]["system"]["batch"].is_null())
}
