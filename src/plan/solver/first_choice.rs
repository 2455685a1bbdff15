//! The choice of teams that the search starts from.

use std::cmp::Reverse;

use super::layout::{BayId, Table};
use super::score::Fit;
use super::teams::{Catalog, Team};

/// A team for each task if there are fewer tasks than GPUs, otherwise for each bay. `counts` has each bay's GPUs.
pub fn first_choice(catalog: &mut Catalog, counts: &[usize], tasks: usize) -> Vec<Team> {
    if tasks < counts.iter().sum::<usize>() {
        bundles_in_order(catalog, counts, tasks)
    } else {
        sharing_by_room(catalog, counts, tasks)
    }
}

/// Each task takes the next GPUs.
fn bundles_in_order(catalog: &mut Catalog, counts: &[usize], tasks: usize) -> Vec<Team> {
    let bays = catalog.layout.bays.ids().zip(counts);
    let all: Vec<BayId> = bays.flat_map(|(bay, &count)| vec![bay; count]).collect();
    let start = |task: usize| (task * all.len()).div_ceil(tasks);
    let team = |task| Team { kind: catalog.kind(&all[start(task)..start(task + 1)]), tasks: 1 };
    (0..tasks).map(team).collect()
}

/// The cores that no task claims yet, as one more task would find them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Room {
    for_one_task: Fit,
    near: usize,
}

/// One team a bay. Each task left over goes where there is the most room.
fn sharing_by_room(catalog: &mut Catalog, counts: &[usize], tasks: usize) -> Vec<Team> {
    let gpus: usize = counts.iter().sum();
    let least = tasks / gpus;
    let mut teams = Vec::with_capacity(counts.len());
    let mut rivals = Table::new(vec![0; catalog.kinds.len() + counts.len()]);
    for (bay, count) in catalog.layout.bays.ids().zip(counts) {
        let kind = catalog.kind(&[bay]);
        teams.push(Team { kind, tasks: count * least });
        rivals[catalog.kinds[kind].first_rival] += count * least;
    }
    // Cores are counted `tasks` times over, so that a task's claim is a whole number.
    let claim: usize = catalog.layout.domain_cores.iter().sum();
    let unclaimed = |cores: usize, claims: usize| (cores * tasks).saturating_sub(claims * claim);
    for _ in 0..tasks % gpus {
        let room = |team: &Team| {
            let kind = &catalog.kinds[team.kind];
            let near = unclaimed(kind.available.near, rivals[kind.first_rival]);
            let close = unclaimed(kind.available.close, team.tasks);
            Room {
                for_one_task: Fit { near: near.min(claim), worst: 0, close: close.min(claim) },
                near,
            }
        };
        let open = (0..teams.len()).filter(|&team| teams[team].tasks < counts[team] * (least + 1));
        if let Some(roomiest) = open.min_by_key(|&team| Reverse(room(&teams[team]))) {
            teams[roomiest].tasks += 1;
            rivals[catalog.kinds[teams[roomiest].kind].first_rival] += 1;
        }
    }
    teams
}
