//! Numbers the tasks, and orders the lists of GPUs that they see.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::TaskPlan;
use crate::job::{Job, tiles};
use crate::node::{Gpu, Node, Vendor};
use crate::options::{Order, Visible};

/// Programs that use one device take the first, so a near one leads.
pub fn near_gpus_first(node: &Node, gpus: &[&Gpu], task: &mut TaskPlan) {
    if task.gpus.len() > 1 {
        let numa = node.numa_of(task.cores.iter());
        let key = |gpu: &Gpu| (!gpu.locality.numa.intersects(&numa), gpu.vendor_order());
        task.gpus.sort_by_key(|&position| key(gpus[position]));
    }
}

/// Reorders tasks so that the groups take turns, the larger groups first if `by_size`.
fn take_turns<K: Ord>(tasks: &mut Vec<TaskPlan>, by_size: bool, group: impl Fn(&TaskPlan) -> K) {
    // For each group, where it first appears and how many tasks it has.
    let mut groups: BTreeMap<K, (usize, usize)> = BTreeMap::new();
    let mut turns = Vec::with_capacity(tasks.len());
    for (position, task) in std::mem::take(tasks).into_iter().enumerate() {
        let (_, size) = groups.entry(group(&task)).or_insert((position, 0));
        turns.push((*size, task));
        *size += 1;
    }
    turns.sort_by_cached_key(|(turn, task)| {
        let (first, size) = groups[&group(task)];
        (*turn, Reverse(if by_size { size } else { 0 }), first)
    });
    tasks.extend(turns.into_iter().map(|(_, task)| task));
}

/// Puts tasks, which come by their lowest core, in the order that the job asks for.
pub fn renumber(node: &Node, job: &Job, gpus: &[&Gpu], tasks: &mut Vec<TaskPlan>) {
    let lists_all = job.options.visible == Visible::All && !gpus.is_empty();
    // Level Zero keeps its own order, whatever the list says.
    let intel = gpus.iter().find(|gpu| gpu.vendor == Vendor::Intel).filter(|_| lists_all);
    let order = if intel.is_some() { Order::Gpu } else { job.options.order };
    let first_core = |task: &TaskPlan| task.cores.first().map(|id| node.core(id));
    match order {
        Order::Core => {}
        Order::Gpu => tasks.sort_by_cached_key(|task| {
            task.gpus.iter().map(|&position| gpus[position].vendor_order()).min()
        }),
        Order::Spread => {
            take_turns(tasks, false, |task| first_core(task).map(|core| core.l3));
            take_turns(tasks, false, |task| first_core(task).map(|core| core.numa));
        }
    }
    let counts_tiles = intel.is_some_and(|gpu| entries_of(job, gpu) > 1);
    if (lists_all || order == Order::Gpu) && !gpus.is_empty() && !counts_tiles {
        // A program takes entry i modulo the length, so the GPUs with a task more must lead.
        take_turns(tasks, lists_all, |task| task.gpus.first().copied());
    }
}

/// How many devices a program sees for a GPU.
fn entries_of(job: &Job, gpu: &Gpu) -> usize {
    let is_flat = gpu.vendor == Vendor::Intel && tiles::is_flat(&job.inherited).unwrap_or(gpu.flat);
    if is_flat { tiles::tiles_of(gpu).len().max(1) } else { 1 }
}

/// Under `visible=all`, tasks without a GPU shift the others' numbers. This moves each of those
/// `tasks` to a number whose entry is its GPU, and returns a number for which there is none.
pub fn around_roles(
    job: &Job,
    gpus: &[&Gpu],
    lacks_gpu: &[bool],
    tasks: &mut Vec<TaskPlan>,
) -> Option<usize> {
    let ids = Vec::from_iter((0..lacks_gpu.len()).filter(|&id| !lacks_gpu[id]));
    let length: usize = gpus.iter().map(|gpu| entries_of(job, gpu)).sum();
    let is_fixed = gpus.iter().any(|gpu| gpu.vendor == Vendor::Intel);
    if !is_fixed && ids.len() <= length {
        // The list can follow the tasks, unless two need one entry.
        let mut entries = BTreeSet::new();
        return ids.into_iter().find(|id| !entries.insert(id % length));
    }
    let shift = if is_fixed { 0 } else { ids[0] };
    let mut by_entry = vec![VecDeque::new(); length];
    for (id, task) in std::mem::take(tasks).into_iter().enumerate() {
        by_entry[id % length].push_back(task);
    }
    let matched = Vec::from_iter(ids.iter().map(|id| by_entry[(id - shift) % length].pop_front()));
    let unmatched = matched.iter().position(Option::is_none).map(|at| ids[at]);
    let mut others = by_entry.into_iter().flatten();
    tasks.extend(matched.into_iter().filter_map(|task| task.or_else(|| others.next())));
    unmatched
}

/// The list of `visible=all`: each task's first GPU at its own entry where that is free, and the
/// others in the gaps.
pub fn common_list(gpus: usize, tasks: &[TaskPlan]) -> Vec<usize> {
    let (mut is_listed, mut entries) = (vec![false; gpus], vec![None; gpus]);
    let firsts = tasks.iter().enumerate().filter_map(|(id, task)| Some((id, *task.gpus.first()?)));
    for (local_id, gpu) in firsts.clone() {
        if entries[local_id % gpus].is_none() && !std::mem::replace(&mut is_listed[gpu], true) {
            entries[local_id % gpus] = Some(gpu);
        }
    }
    let others = firsts.map(|(_, gpu)| gpu).chain(0..gpus);
    let mut others = others.filter(|&gpu| !std::mem::replace(&mut is_listed[gpu], true));
    entries.into_iter().filter_map(|entry| entry.or_else(|| others.next())).collect()
}
