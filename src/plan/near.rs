//! `cores=near`: leaves far cores idle, but never makes tasks share a core for it.

use super::{TaskPlan, solver};
use crate::node::{Gpu, Node};
use crate::{CoreId, IdSet, NumaId};

fn domains_of(task: &TaskPlan, gpus: &[&Gpu]) -> IdSet<NumaId> {
    task.gpus.iter().flat_map(|&gpu| gpus[gpu].locality.numa.iter()).collect()
}

fn within(node: &Node, cores: &IdSet<CoreId>, domains: &IdSet<NumaId>) -> IdSet<CoreId> {
    cores.iter().filter(|&id| domains.contains(node.core(id).numa)).collect()
}

/// Splits each domain's cores evenly among the tasks whose GPUs are there. Tasks that find no core
/// there split the cores that are near no GPU; if those are too few, nothing changes.
pub fn deal_again(node: &Node, cores: &IdSet<CoreId>, gpus: &[&Gpu], tasks: &mut [TaskPlan]) {
    // Tasks whose GPUs have a domain in common compete for the same cores.
    let mut groups: Vec<(IdSet<NumaId>, Vec<usize>)> = Vec::new();
    let mut homeless: Vec<usize> = Vec::new();
    for (position, task) in tasks.iter().enumerate() {
        let (mut domains, mut members) = (domains_of(task, gpus), Vec::new());
        if domains.is_empty() {
            homeless.push(position);
            continue;
        }
        while let Some(rival) = groups.iter().position(|group| group.0.intersects(&domains)) {
            let (theirs, mut others) = groups.swap_remove(rival);
            domains.add(&theirs);
            others.append(&mut members);
            members = others;
        }
        members.push(position);
        groups.push((domains, members));
    }
    let mut far = cores.clone();
    let mut pools = Vec::new();
    for (domains, mut members) in groups {
        let pool = within(node, cores, &domains);
        far = far.without(&pool);
        members.sort_unstable();
        homeless.extend(members.drain(pool.len().min(members.len())..));
        pools.push((pool, members));
    }
    if homeless.len() > far.len() {
        return;
    }
    pools.push((far, homeless));
    for (pool, members) in pools.into_iter().filter(|(_, members)| !members.is_empty()) {
        let given: Vec<Vec<usize>> = members.iter().map(|&task| tasks[task].gpus.clone()).collect();
        let (dealt, _) = solver::cores_for_gpus(node, &pool, gpus, &given, members.len(), None);
        for (task, own) in members.into_iter().zip(dealt) {
            tasks[task] = own;
        }
    }
}

/// Takes a task's far cores away. Says whether it had to keep them for want of a near one.
pub fn drop_far(node: &Node, gpus: &[&Gpu], task: &mut TaskPlan) -> bool {
    let domains = domains_of(task, gpus);
    let near = within(node, &task.cores, &domains);
    if near.is_empty() {
        return !domains.is_empty();
    }
    task.cores = near;
    false
}
