//! What a running task was seen to do, and the findings that follow from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Task, contention, which};
use crate::cli::check::{Finding, Kind};
use crate::cli::output::listed;
use crate::job::visible;
use crate::node::{Gpu, Node};
use crate::plan::Verdict;
use crate::{Cpu, IdSet, NumaId};

#[derive(Default, Serialize, Deserialize)]
pub struct Activity {
    /// Of its busiest process.
    pub pid: u32,
    pub program: String,
    /// Its threads, by their mask.
    pub threads: Vec<Threads>,
    /// The CPUs that its threads were seen on.
    pub ran_on: IdSet<Cpu>,
    /// In CPUs: 2 is two threads that ran all the time.
    pub cpu_use: f64,
    /// Likewise, of threads that were ready to run and had no CPU.
    pub waiting: Option<f64>,
    pub memory_bytes: BTreeMap<NumaId, u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Threads {
    pub mask: IdSet<Cpu>,
    pub count: usize,
    /// Those that ran or were ready to for a quarter of the time.
    pub busy: usize,
    /// How many CPUs those could have used.
    pub demand: f64,
    /// Their mask, without the CPUs that idled while they waited, as isolated ones do.
    pub reach: IdSet<Cpu>,
}

impl Activity {
    /// Where its work can run: in the masks of its busy threads or, if it is idle, in any.
    pub fn working_cpus(&self) -> IdSet<Cpu> {
        let is_idle = self.threads.iter().all(|threads| threads.busy == 0);
        let working = self.threads.iter().filter(|threads| is_idle || threads.busy > 0);
        working.flat_map(|threads| threads.mask.iter()).collect()
    }
}

pub fn findings(node: &Node, tasks: &[Task], job_cpus: &IdSet<Cpu>) -> Vec<Finding> {
    let mut findings = contention::findings(tasks, job_cpus);
    findings.extend(far_memory(node, tasks));
    findings.extend(unplanned_gpus(tasks));
    findings.extend(unopened_gpus(tasks));
    if tasks.len() > 1 && node.numa_of(node.core_ids().iter()).len() > 1 {
        let unbound = which(tasks, |task| task.locality.verdict == Verdict::Unbound);
        findings.extend(unbound.map(|tasks| {
            Kind::Unbound.found(format!("{tasks} may run in any of several NUMA domains"))
        }));
    }
    findings
}

fn far_memory(node: &Node, tasks: &[Task]) -> Option<Finding> {
    /// Less is a program's start, before it was bound, and fits in the caches.
    const LEAST: u64 = 32 << 20;
    let far_share = |task: &Task| {
        let (sizes, home) = (&task.activity.as_ref()?.memory_bytes, node.memory_of(&task.cores));
        // A domain without CPUs is a GPU's memory, which nothing gets by accident.
        let far = node.domains.iter().filter(|domain| {
            !(home.contains(domain.id)
                || domain.cpus.is_empty()
                || domain.cpus.intersects(&task.cpus))
        });
        let far: u64 = far.filter_map(|domain| sizes.get(&domain.id)).sum();
        Some(far as f64 / sizes.values().sum::<u64>() as f64)
            .filter(|&share| far >= LEAST && share > 0.5)
    };
    let most = tasks.iter().filter_map(far_share).reduce(f64::max)?;
    let far = which(tasks, |task| far_share(task).is_some())?;
    let evidence = format!(
        "up to {:.0}% of the memory of {far} is in other NUMA domains than its CPUs",
        100.0 * most
    );
    Some(Kind::FarMemory.found(evidence))
}

fn opened(task: &Task) -> impl Iterator<Item = &Gpu> {
    task.devices.opened.iter().flatten()
}

fn unplanned_gpus(tasks: &[Task]) -> Option<Finding> {
    let strays = |task: &Task| {
        let is_given = |gpu: &&Gpu| {
            task.devices
                .visible
                .iter()
                .any(|own| own.shares_device_with(gpu) && own.partition == gpu.partition)
        };
        Vec::from_iter(opened(task).filter(|gpu| !is_given(gpu)).map(|gpu| gpu.index))
    };
    let (gpus, tasks) = (
        listed("GPU", tasks.iter().flat_map(strays))?,
        which(tasks, |task| !strays(task).is_empty())?,
    );
    Some(
        Kind::Unplanned
            .found(format!("{tasks} opened {gpus}, which the variables that it started with hide")),
    )
}

/// A program may be yet to open its GPUs, so this fails only if tasks crowd onto others meanwhile.
fn unopened_gpus(tasks: &[Task]) -> Option<Finding> {
    let known = tasks.iter().filter(|task| task.devices.opened.is_some());
    let users =
        |gpu: &Gpu| tasks.iter().filter(|task| opened(task).any(|own| own.is_same(gpu))).count();
    let given = visible::union(known.flat_map(|task| &task.devices.visible));
    let idle = listed("GPU", given.iter().filter(|gpu| users(gpu) == 0).map(|gpu| gpu.index))?;
    let is_crowding = |task: &Task| {
        let is_its_own = |gpu: &Gpu| task.devices.own.iter().any(|own| own.is_same(gpu));
        opened(task).any(|gpu| users(gpu) > 1) && !opened(task).any(is_its_own)
    };
    let crowding = tasks.iter().filter(|task| is_crowding(task));
    let crowded = listed("GPU", crowding.flat_map(opened).map(|gpu| gpu.index));
    let evidence = format!("no task has opened {idle}");
    Some(match which(tasks, is_crowding).zip(crowded) {
        Some((tasks, gpus)) => {
            Kind::Unopened.found(format!("{evidence}, while {tasks} joined another on {gpus}"))
        }
        None => Kind::Unopened.found(evidence).into_warning(),
    })
}
