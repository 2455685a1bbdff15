//! Shares the node's network adapters among the tasks that are nearest to them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::TaskPlan;
use crate::job::Job;
use crate::machine::Machine;
use crate::node::{Fabric, Gpu, Nic, Node};
use crate::options::{Mode, Options};
use crate::{IdSet, NumaId};

/// The adapters that jobs communicate through: the working ones of one model and one network, as
/// tasks on different networks cannot reach each other. A site's list may mix models.
pub fn fabric_nics<'a>(node: &'a Node, options: &Options) -> Vec<&'a Nic> {
    let is_listed = |nic: &Nic| {
        let mut names = [&nic.name].into_iter().chain(&nic.interface);
        names.any(|name| options.nics.iter().any(|pattern| pattern.matches(name)))
    };
    let mut kinds: BTreeMap<_, Vec<&Nic>> = BTreeMap::new();
    for nic in node.nics.iter().filter(|nic| nic.port.is_some()) {
        if options.nics.is_empty() || is_listed(nic) {
            let model = options.nics.is_empty().then_some(nic.model);
            kinds.entry((nic.fabric, model, &nic.network)).or_default().push(nic);
        }
    }
    // Any port may share a host bridge with a GPU. Only a switch says that it is meant for it.
    let merit = |nics: &Vec<&Nic>| {
        let switches = |gpu| nics.iter().map(|nic| nic.depth_with(gpu).saturating_sub(1)).max();
        let speed: u64 = nics.iter().map(|nic| u64::from(nic.link_speed)).sum();
        let depth: usize = node.all_gpus().filter_map(switches).sum();
        Reverse((nics[0].fabric != Fabric::Ethernet, depth, speed, nics.len()))
    };
    kinds.into_values().min_by_key(merit).unwrap_or_default()
}

/// Each task's NICs: the nearest of [`fabric_nics`], evenly shared.
pub fn nearest_nics<'a>(machine: &'a Machine, job: &Job, tasks: &[TaskPlan]) -> Vec<Vec<&'a Nic>> {
    let (node, whole) = (&machine.node, machine.whole());
    let nics = fabric_nics(whole, &job.options);

    // A task that merely sees all of the job's GPUs is where its cores are.
    let has_own_gpus = matches!(job.options.gpu_mode(), Mode::PerTask | Mode::Map(_));
    let mut known: BTreeMap<(&[usize], IdSet<NumaId>), Vec<usize>> = BTreeMap::new();
    let mut choices: Vec<Vec<usize>> = Vec::with_capacity(tasks.len());
    for task in tasks {
        let mut gpus = task.devices(job);
        gpus.retain(|gpu| has_own_gpus && !gpu.locality.numa.is_empty());
        let numa = node.numa_of(task.cores.iter());
        let entry = known.entry((&task.gpus, numa.clone()));
        choices.push(entry.or_insert_with(|| candidates(whole, &nics, &gpus, &numa)).clone());
    }

    let (mut own, mut load) = (vec![Vec::new(); tasks.len()], vec![0; nics.len()]);
    let mut queue: Vec<usize> = (0..tasks.len()).collect();
    queue.sort_by_key(|&task| choices[task].len());
    for task in queue {
        if let Some(&nic) = choices[task].iter().min_by_key(|&&nic| load[nic]) {
            load[nic] += 1;
            own[task].push(nic);
        }
    }
    for idle in (0..nics.len()).filter(|&nic| load[nic] == 0) {
        let takers = (0..tasks.len()).filter(|&task| choices[task].contains(&idle));
        if let Some(task) = takers.min_by_key(|&task| own[task].len()) {
            own[task].push(idle);
        }
    }
    own.into_iter().map(|own| own.into_iter().map(|nic| nics[nic]).collect()).collect()
}

/// The fastest NICs of those that are nearest to one of the GPUs, or else to one of the domains.
fn candidates(node: &Node, nics: &[&Nic], gpus: &[&Gpu], numa: &IdSet<NumaId>) -> Vec<usize> {
    let distance = |from: &IdSet<NumaId>, nic: &Nic| {
        from.iter().map(|domain| node.distance(domain, &nic.locality.numa)).min()
    };
    let mut found = vec![gpus.is_empty() && numa.is_empty(); nics.len()];
    let mut mark_nearest = |gpu: Option<&Gpu>, from: &IdSet<NumaId>| {
        let remoteness = |nic: &Nic| {
            let depth = gpu.map(|gpu| nic.depth_with(gpu));
            (Reverse(depth), distance(from, nic), Reverse(nic.link_speed))
        };
        let least = nics.iter().map(|nic| remoteness(nic)).min();
        for (is_found, nic) in found.iter_mut().zip(nics) {
            *is_found |= Some(remoteness(nic)) == least;
        }
    };
    for gpu in gpus {
        mark_nearest(Some(gpu), &gpu.locality.numa);
    }
    if gpus.is_empty() {
        for domain in numa.iter() {
            mark_nearest(None, &IdSet::from_iter([domain]));
        }
    }
    (0..nics.len()).filter(|&nic| found[nic]).collect()
}
