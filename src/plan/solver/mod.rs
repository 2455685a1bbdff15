//! The three placement problems: choose both cores and GPUs, or fit one side to the other.
//!
//! | Term | Meaning |
//! |---|---|
//! | near, close | of a core: in a NUMA domain of its task's GPUs; in one GPU's own locality too |
//! | bay | the GPUs that have one locality |
//! | region | the cores of a NUMA domain that are close to the same bays |
//! | cell | the cores of a region that are in one L3 cache |
//! | bundle | the bay of each of a task's GPUs, in ascending order |
//! | spread | the sum of the separations between a task's GPUs |
//! | kind | a bundle, with all that follows from it; rival kinds have the same near cores |
//! | team | some tasks of one kind; a choice is a list of teams that has every task and GPU |
//! | bottleneck | a set of bays whose cores are too few for the tasks that it could confine |
//! | floor | the near cores that every task with GPUs is to have |
//! | piece | an amount of one cell's cores, without saying which |
//! | pool, share | the pieces of a team; those of a task |
//! | draft | a task's kind and share, before it is dealt particular cores and GPUs |
//! | work | table entries touched, roughly; limits count it, not time, so that plans repeat |

mod bottlenecks;
mod bundles;
mod carve;
mod cores;
mod first_choice;
mod layout;
mod masks;
mod neighbours;
mod polish;
mod score;
mod search;
mod teams;
mod transport;

use std::collections::VecDeque;

pub use self::cores::Aside;
use self::cores::EqualShares;
use self::layout::{BayId, Layout, Table};
use self::masks::FixedMasks;
use self::search::best_teams;
use self::teams::{Catalog, KindId, Team};
use super::TaskPlan;
use crate::node::{Gpu, Node};
use crate::{CoreId, Cpu, IdSet};

/// The tasks that were asked for, and those that were set aside.
pub type Placed = (Vec<TaskPlan>, Vec<TaskPlan>);

fn without_gpus(shares: Vec<IdSet<CoreId>>) -> Vec<TaskPlan> {
    shares.into_iter().map(|cores| TaskPlan { cores, ..TaskPlan::default() }).collect()
}

pub fn cores_and_gpus(
    node: &Node,
    cores: &IdSet<CoreId>,
    gpus: &[&Gpu],
    tasks: usize,
    aside: Option<Aside>,
) -> Placed {
    let mut catalog = Catalog::new(Layout::new(node, cores, gpus));
    let shares = EqualShares::new(cores.len(), tasks, aside);
    let teams = best_teams(&mut catalog, &shares, tasks);
    let (dealt, aside) = shares.deal(&catalog, &teams);
    let (kinds, cores): (Vec<_>, Vec<_>) = dealt.into_iter().unzip();
    let with_cores = |(gpus, cores)| TaskPlan { cores, gpus, ..TaskPlan::default() };
    (
        catalog.deal_gpus(&kinds).into_iter().zip(cores).map(with_cores).collect(),
        without_gpus(aside),
    )
}

/// Task i has the GPUs of `given[i]`; the list repeats.
pub fn cores_for_gpus(
    node: &Node,
    cores: &IdSet<CoreId>,
    gpus: &[&Gpu],
    given: &[Vec<usize>],
    tasks: usize,
    aside: Option<Aside>,
) -> Placed {
    let mut catalog = Catalog::new(Layout::new(node, cores, gpus));
    let kind_of = |own: &Vec<usize>| {
        // Only proximity matters here, and a second GPU in a bay does not change it.
        let bays = &catalog.layout.bays;
        let is_used = |&bay: &BayId| bays[bay].gpus.iter().any(|gpu| own.contains(gpu));
        catalog.kind(&Vec::from_iter(bays.ids().filter(is_used)))
    };
    let kinds: Vec<KindId> = given.iter().map(kind_of).collect();
    let alone = kinds.iter().cycle().take(tasks).map(|&kind| Team { kind, tasks: 1 });
    let teams = catalog.merge(&Vec::from_iter(alone));

    let mut shares = Table::new(vec![VecDeque::new(); catalog.kinds.len()]);
    let (dealt, aside) = EqualShares::new(cores.len(), tasks, aside).deal(&catalog, &teams);
    for (kind, cores) in dealt {
        shares[kind].push_back(cores);
    }
    let with_cores = |(&kind, gpus): (&KindId, &Vec<usize>)| {
        let cores = shares[kind].pop_front().expect("every task was dealt a share");
        TaskPlan { cores, gpus: gpus.clone(), ..TaskPlan::default() }
    };
    (kinds.iter().zip(given).cycle().take(tasks).map(with_cores).collect(), without_gpus(aside))
}

/// Task i has the CPUs of `masks[i]`; the list repeats.
pub fn gpus_for_masks(
    node: &Node,
    gpus: &[&Gpu],
    masks: &[IdSet<Cpu>],
    tasks: usize,
) -> Vec<TaskPlan> {
    let masks: Vec<IdSet<CoreId>> = masks.iter().map(|mask| node.cores_of(mask)).collect();
    let cores = masks.iter().flat_map(IdSet::iter).collect();
    let mut catalog = Catalog::new(Layout::new(node, &cores, gpus));
    let fixed = FixedMasks::new(&catalog.layout, &masks, tasks);
    let teams = best_teams(&mut catalog, &fixed, tasks);
    let dealt = catalog.deal_gpus(&fixed.deal(&catalog, &teams));
    dealt.into_iter().map(|gpus| TaskPlan { gpus, ..TaskPlan::default() }).collect()
}
