//! The findings that need only the tasks' masks, memory policies and GPUs.

use std::collections::BTreeSet;

use super::{Task, which};
use crate::cli::check::{Finding, Kind};
use crate::cli::output::counted;
use crate::job::{Allocation, Job, visible};
use crate::machine::Machine;
use crate::node::Node;
use crate::options::Options;
use crate::plan::{Verdict, is_far_at_best, nearer_request, place};
use crate::variables::{DEVICE_LISTS, NO_GPU, NO_ZE_DEVICE};
use crate::{Cpu, IdSet, NumaId};

pub fn mask_findings(
    node: &Node,
    tasks: &[Task],
    slots: &IdSet<Cpu>,
) -> impl Iterator<Item = Finding> {
    overlap(tasks, slots).into_iter().chain(memory(node, tasks))
}

fn overlap(tasks: &[Task], slots: &IdSet<Cpu>) -> Option<Finding> {
    let (mut used, mut shared, mut cores) = (IdSet::default(), IdSet::default(), IdSet::default());
    for task in tasks {
        shared.extend(task.cpus.iter().filter(|&cpu| used.contains(cpu) && !slots.contains(cpu)));
        used.add(&task.cpus);
        cores.add(&task.cores);
    }
    let sharers = which(tasks, |task| task.cpus.intersects(&shared))?;
    Some(if tasks.len() > cores.len() {
        let (tasks, cores) = (counted(tasks.len(), "task"), counted(cores.len(), "core"));
        Kind::Crowded.found(format!("{tasks} have {cores} between them"))
    } else {
        Kind::Overlap.found(format!("{sharers} share CPUs {shared}"))
    })
}

fn memory(node: &Node, tasks: &[Task]) -> Option<Finding> {
    let is_far = |task: &Task| {
        let policy = task.memory.as_ref().and_then(|policy| policy.rsplit_once(':'));
        let named = policy.and_then(|(_, domains)| domains.parse::<IdSet<NumaId>>().ok());
        let mut beside = node.domains.iter().filter(|domain| domain.cpus.intersects(&task.cpus));
        named.is_some_and(|named| !beside.any(|domain| named.contains(domain.id)))
    };
    let far = which(tasks, is_far)?;
    Some(Kind::FarMemory.found(format!("the memory policy of {far} names no domain of its CPUs")))
}

pub fn gpu_findings(machine: &Machine, tasks: &[Task]) -> Vec<Finding> {
    let gpus = visible::union(tasks.iter().flat_map(Task::gpus_in_use));
    let mut findings = Vec::new();
    let having = |verdict| which(tasks, |task| task.locality.verdict == verdict);
    let has_gpus = machine.node.all_gpus().next().is_some();
    // A list that names devices and still leaves none has cancelled against another, or is wrong.
    let is_due_one = |task: &Task| {
        let lists = Vec::from_iter(DEVICE_LISTS.iter().filter_map(|&name| task.env.get(name)));
        let is_refusal =
            |list: &&String| [NO_GPU, NO_ZE_DEVICE, "NoDevFiles"].contains(&list.as_str());
        has_gpus && !lists.is_empty() && !lists.iter().any(is_refusal)
    };
    if let Some(without) = which(tasks, |task| task.gpus.is_empty() && is_due_one(task)) {
        let evidence = format!("the variables of {without} leave no GPU visible");
        findings.push(Kind::WithoutGpu.found(evidence));
    }
    if let Some(unknown) = having(Verdict::Unknown) {
        let evidence = format!("the topology does not say where the GPUs of {unknown} are");
        findings.push(Kind::UnknownLocality.found(evidence));
    }
    let given: usize = tasks.iter().map(|task| task.gpus_in_use().len()).sum();
    if given > gpus.len() {
        let (tasks, gpus) = (counted(tasks.len(), "task"), counted(gpus.len(), "GPU"));
        findings.push(Kind::SharedGpu.found(format!("{tasks} have {gpus} between them")));
    }

    let with_gpus = tasks.iter().filter(|task| !task.gpus_in_use().is_empty());
    // Only a job that is divided as the planner would divide it can be held against the planner.
    let sizes = BTreeSet::from_iter(with_gpus.clone().map(|task| task.cores.len()));
    let is_divided = given == gpus.len().max(with_gpus.clone().count()) && sizes.len() <= 2;
    let near: usize = tasks.iter().map(|task| task.locality.near_cores).sum();
    let (allocation, count) = held_by(&machine.node, tasks);
    let worst = with_gpus.map(|task| task.locality.near_cores).min();
    let can_be_nearer =
        best_near_cores(machine, &allocation, count).is_some_and(|best| best > (near, worst));
    let found = |otherwise: Kind, evidence: String| {
        if can_be_nearer {
            return Kind::Far.found(evidence);
        }
        let mut finding = otherwise.found(evidence);
        if is_far_at_best(&machine.node, &allocation.cores, &allocation, count)
            && let Some(advice) = nearer_request(&machine.node, &allocation, count, tasks.len())
        {
            // The masks do not tell whether they came from a map.
            finding.remedy = format!("{advice}; drop any map").into();
        }
        finding
    };
    if let Some(far) = having(Verdict::Far) {
        findings.push(found(
            Kind::FarByAllocation,
            format!("no core of {far} is in a NUMA domain of its GPUs"),
        ));
    } else if is_divided && let Some(some) = having(Verdict::Partial) {
        findings.push(found(
            Kind::PartlyFar,
            format!("some cores or GPUs of {some} are far from the others"),
        ));
    }
    findings
}

/// What the tasks that have GPUs have between them, and how many those are.
fn held_by(node: &Node, tasks: &[Task]) -> (Allocation, usize) {
    let tasks = tasks.iter().filter(|task| !task.gpus_in_use().is_empty());
    let gpus = visible::union(
        tasks.clone().flat_map(|task| task.gpus_in_use().iter().chain(&task.devices.own)),
    );
    let cores = tasks.clone().flat_map(|task| task.cores.iter()).collect();
    (Allocation::of_devices(node, cores, gpus), tasks.count())
}

/// How many near cores the planner would give them in all, and the worst one.
fn best_near_cores(
    machine: &Machine,
    allocation: &Allocation,
    tasks: usize,
) -> Option<(usize, Option<usize>)> {
    let mut job = Job::new(allocation.clone(), tasks, Options::default());
    job.options.default_to_per_task();
    let best = place(machine, &job).ok()?.plan.tasks;
    let near = best.iter().map(|task| task.nearness(&machine.node, &job).near_cores);
    Some((near.clone().sum(), near.min()))
}
