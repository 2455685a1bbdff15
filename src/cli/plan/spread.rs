//! Spreads a job's tasks over its nodes, as Flux does.

use std::collections::BTreeMap;

use crate::launcher::flux::{RankResources, Resources};
use crate::{IdSet, Rank, Result, bail, limits};

/// Ranks that hold the same resources and run the same number of tasks.
pub struct Part {
    pub ranks: Option<IdSet<Rank>>,
    pub resources: RankResources,
    pub tasks: usize,
    /// The number in the job of the first task of its lowest rank.
    pub first_task: usize,
}

/// Deals tasks to the nodes in turn, the largest first, skipping nodes whose cores are used up.
pub fn spread(resources: &Resources, tasks: usize) -> Result<Vec<Part>> {
    let mut nodes: Vec<(Rank, &RankResources)> = resources.by_rank()?.into_iter().collect();
    let (count, most) = (nodes.len(), limits::TASKS);
    if count == 0 || tasks < count || tasks / count > most {
        bail!(
            "R has {count} nodes; give -n as the whole job's tasks, 1 to {most} for each, or choose a node with --rank"
        );
    }
    nodes.sort_by_key(|(_, own)| std::cmp::Reverse(own.cores.len()));
    let cores: Vec<usize> = nodes.iter().map(|(_, own)| own.cores.len().max(1)).collect();
    let per_task = (cores.iter().sum::<usize>() / tasks).clamp(1, cores[cores.len() - 1]);
    let slots: Vec<usize> = cores.iter().map(|cores| cores / per_task).collect();
    let all_slots: usize = slots.iter().sum();
    let (refills, mut left) = (tasks / all_slots, tasks % all_slots);
    let mut counts: Vec<usize> = slots.iter().map(|slots| slots * refills).collect();
    for round in 0..slots[0] {
        let with_room = slots.partition_point(|&slots| slots > round);
        for count in &mut counts[..with_room.min(left)] {
            *count += 1;
            left -= 1;
        }
    }
    let mut parts = BTreeMap::new();
    for ((rank, own), tasks) in nodes.into_iter().zip(counts) {
        let part = || Part { ranks: None, resources: own.clone(), tasks, first_task: 0 };
        parts.entry((own, tasks)).or_insert_with(part).ranks.get_or_insert_default().insert(rank);
    }
    let mut parts = Vec::from_iter(parts.into_values());
    parts.sort_by_key(|part| part.ranks.as_ref().and_then(IdSet::first));
    Ok(parts)
}

/// Numbers the job's tasks in blocks, and parts the ranks that have some of the `named` ones in other places.
pub fn by_roles(parts: Vec<Part>, named: &IdSet<Rank>) -> Vec<Part> {
    let nodes = parts
        .iter()
        .enumerate()
        .flat_map(|(at, part)| part.ranks.iter().flat_map(IdSet::iter).map(move |rank| (rank, at)));
    let (mut first_task, mut finer) = (0, BTreeMap::new());
    for (rank, at) in BTreeMap::from_iter(nodes) {
        let Part { resources, tasks, .. } = &parts[at];
        let own =
            Vec::from_iter((0..*tasks).filter(|id| named.contains(Rank((first_task + id) as u32))));
        let part = || Part { ranks: None, resources: resources.clone(), tasks: *tasks, first_task };
        finer.entry((at, own)).or_insert_with(part).ranks.get_or_insert_default().insert(rank);
        first_task += tasks;
    }
    if finer.is_empty() { parts } else { finer.into_values().collect() }
}
