//! Judges the tasks of one node by what was seen of them, for `verify` and for `job`.

mod activity;
mod contention;
mod placement;
mod render;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::activity::{Activity, Threads};
pub use self::render::verdict;
use super::check::{Finding, Severity};
use super::output::{Status, listed};
use super::runtime::Proof;
use crate::job::{Slots, tiles};
use crate::machine::Machine;
use crate::node::Gpu;
use crate::plan::{Nearness, Verdict};
use crate::variables::{Variables, has_device_list};
use crate::{CoreId, Cpu, GpuIndex, IdSet, NumaId, Rank, Result, sys};

/// What was seen of one task.
#[derive(Default, Serialize, Deserialize)]
pub struct Observation {
    pub local_id: usize,
    /// Its number in the whole job, if its launcher tells.
    pub rank: Option<Rank>,
    pub cpus: IdSet<Cpu>,
    pub memory: Option<String>,
    pub variables: Variables,
    /// Those that its variables and its cgroup leave it, in its own order.
    pub visible: Vec<Gpu>,
    /// Those that it has really opened, if that is known.
    pub opened: Option<Vec<Gpu>>,
    pub proof: Proof,
    /// Of a task that is running its program.
    pub activity: Option<Activity>,
}

#[derive(Serialize, Deserialize)]
pub struct NodeReport {
    pub host: String,
    pub status: Status,
    pub tasks: Vec<Task>,
    pub findings: Vec<Finding>,
    /// For how many tasks each runtime showed those GPUs.
    pub runtimes: BTreeMap<String, usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub local_id: usize,
    /// In the whole job. Where ranks are unknown, or several launches repeat them, its place on the node.
    pub rank: Rank,
    pub cores: IdSet<CoreId>,
    pub cpus: IdSet<Cpu>,
    pub numa: IdSet<NumaId>,
    pub memory: Option<String>,
    /// Those that it sees, in its own order.
    pub gpus: Vec<GpuIndex>,
    /// Those of them that are meant for it.
    pub own_gpus: Vec<GpuIndex>,
    pub opened_gpus: Option<Vec<GpuIndex>>,
    pub locality: Nearness,
    pub env: Variables,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    #[serde(skip)]
    devices: Devices,
}

#[derive(Default)]
struct Devices {
    visible: Vec<Gpu>,
    own: Vec<Gpu>,
    opened: Option<Vec<Gpu>>,
}

impl Devices {
    /// What its locality is judged by.
    fn in_use(&self) -> &[Gpu] {
        self.opened.as_ref().filter(|opened| !opened.is_empty()).unwrap_or(&self.own)
    }
}

impl Task {
    pub fn gpus_in_use(&self) -> &[Gpu] {
        self.devices.in_use()
    }
}

/// Names the tasks that meet a condition, if any do.
fn which(tasks: &[Task], condition: impl Fn(&Task) -> bool) -> Option<String> {
    listed("task", tasks.iter().filter(|task| condition(task)).map(|task| task.rank))
}

/// `job_cpus` are all that a running job may use here. Without them, the tasks run no program.
pub fn judge(
    machine: &Machine,
    seen: Vec<Observation>,
    job_cpus: Option<&IdSet<Cpu>>,
) -> Result<NodeReport> {
    let node = &machine.node;
    // Tasks that share a GPU share its slots, which are on none of their own cores.
    let slots = Slots::of(node, &machine.site)?.all;
    let has_ranks =
        seen.iter().filter_map(|task| task.rank).collect::<IdSet<_>>().len() == seen.len();
    // A task that was told of no GPU, and runs no program yet, may be meant to use none.
    let listing = Vec::from_iter(seen.iter().filter(|task| !task.visible.is_empty()));
    let is_alike = |task: &&Observation| {
        task.visible == listing[0].visible
            && (task.activity.is_some() || has_device_list(&task.variables))
    };
    let has_common_list = listing.len() > 1 && listing.iter().all(is_alike);
    let has_common_mask = seen.len() > 1 && seen.iter().all(|task| task.cpus == seen[0].cpus);
    let (mut tasks, mut proof) = (Vec::new(), Proof::default());
    for (place, seen) in seen.into_iter().enumerate() {
        let own = if has_common_list { entry_of(&seen) } else { seen.visible.clone() };
        let Observation {
            local_id,
            rank,
            cpus,
            memory,
            variables,
            visible,
            opened,
            activity,
            proof: shown,
        } = seen;
        proof.add(shown);
        let devices = Devices { visible, own, opened };
        let cores = node.cores_of(&Slots::aside(&slots, &cpus));
        let numa = node.numa_of(cores.iter());
        let mut locality = Nearness::of(node, &cores, &Vec::from_iter(devices.in_use()));
        let floats = cores.len() == node.cores.len() || has_common_mask && numa.len() > 1;
        if floats && matches!(locality.verdict, Verdict::Near | Verdict::Partial) {
            locality.verdict = Verdict::Unbound;
        }
        let indexes = |gpus: &Vec<Gpu>| Vec::from_iter(gpus.iter().map(|gpu| gpu.index));
        tasks.push(Task {
            local_id,
            rank: match rank {
                Some(rank) if has_ranks => rank,
                _ => Rank(place as u32),
            },
            cores,
            cpus,
            numa,
            memory,
            gpus: indexes(&devices.visible),
            own_gpus: indexes(&devices.own),
            opened_gpus: devices.opened.as_ref().map(indexes),
            locality,
            env: variables,
            activity,
            devices,
        });
    }
    let mut findings = placement::gpu_findings(machine, &tasks);
    match job_cpus {
        // A program's tasks may well share a mask, so long as their threads do not compete.
        Some(job_cpus) => findings.extend(activity::findings(node, &tasks, job_cpus)),
        None => findings.extend(placement::mask_findings(node, &tasks, &slots)),
    }
    findings.extend(proof.findings);
    findings.sort();
    let has_failed = findings.iter().any(|finding| finding.severity == Severity::Fail);
    let status = if has_failed { Status::Fail } else { Status::Pass };
    Ok(NodeReport { host: sys::hostname(), status, tasks, findings, runtimes: proof.confirmed })
}

/// Of a list that all tasks have, a program takes the entry with its local rank.
fn entry_of(task: &Observation) -> Vec<Gpu> {
    let entries = |gpu: &Gpu| {
        let is_flat = tiles::is_flat(&task.variables).unwrap_or(gpu.flat);
        vec![gpu.clone(); if is_flat { tiles::tiles_of(gpu).len() } else { 1 }]
    };
    Vec::from_iter(task.visible.iter().flat_map(entries).cycle().nth(task.local_id))
}
