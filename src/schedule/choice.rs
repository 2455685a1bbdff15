//! Chooses which of a node's free cores and GPUs a job gets.

use serde::{Deserialize, Serialize};

use super::layout::{Bay, Layout};
use super::stock::{Cell, Harm, Stock, Worth};
use crate::launcher::flux::slot_ids;
use crate::{CoreId, GpuId, IdSet};

/// What a job is to get on one node, and from what.
#[derive(Clone, Debug, Deserialize)]
pub struct Demand {
    pub tasks: usize,
    pub cores_per_task: usize,
    pub gpus_per_task: usize,
    pub free_cores: Vec<CoreId>,
    pub free_gpus: Vec<GpuId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Choice {
    /// They may be the ids of slots, and are too few if neither cores nor slots suffice.
    pub cores: Vec<CoreId>,
    pub gpus: Vec<GpuId>,
    /// Whether every task can be near its GPUs.
    pub is_near: bool,
}

/// What one task has so far.
#[derive(Default)]
struct Task {
    bays: Vec<usize>,
    cells: Vec<usize>,
    domains: Vec<usize>,
    missing_cores: usize,
}

/// Why not to take a core of some cell. The fields are in order of weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CoreCost {
    /// The ring of the task's GPUs that it is in, unless it is near.
    far_ring: usize,
    /// A task with reserved cores alone would run on them.
    is_unusable: bool,
    is_not_closest: bool,
    is_reserved: bool,
    domain: GroupCost,
    cache: GroupCost,
}

/// The part of that which comes from the cell's domain, or from its cache.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupCost {
    harm: Harm,
    is_another: bool,
    is_too_small: bool,
    scarcity: usize,
}

impl GroupCost {
    fn new(Worth { harm, scarcity }: Worth, is_used: bool, is_too_small: bool) -> Self {
        Self { harm, is_another: !is_used, is_too_small, scarcity }
    }
}

/// Why not to take a GPU of some bay, likewise.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GpuCost {
    missing_near_cores: usize,
    is_in_another_domain: bool,
    splits_the_task: bool,
    missing_closest_cores: usize,
    /// For the GPUs that are left there. It is 0 for the last, so jobs fill one domain after another.
    scarcity: usize,
    free_gpus: usize,
}

struct Chooser<'a> {
    stock: Stock<'a>,
    choice: Choice,
}

pub fn choose(layout: &Layout, demand: &Demand) -> Choice {
    let Demand { tasks, cores_per_task, gpus_per_task, .. } = *demand;
    let free_cores: IdSet<CoreId> = demand.free_cores.iter().copied().collect();
    let free_gpus: IdSet<GpuId> = demand.free_gpus.iter().copied().collect();
    let stock = Stock::new(layout, &free_cores, &free_gpus);
    let mut chooser = Chooser { stock, choice: Choice::default() };
    let new_task = |_| Task { missing_cores: cores_per_task, ..Task::default() };
    let mut all = Vec::from_iter((0..tasks).map(new_task));
    // No task takes a far core before every task has had its near ones.
    for task in &mut all {
        for missing_gpus in (1..=gpus_per_task).rev() {
            chooser.add_gpu(task, missing_gpus);
        }
    }
    for task in &mut all {
        while task.missing_cores > 0 && chooser.add_core(task, &task.bays.clone(), usize::MAX) {}
    }
    let is_near = all.iter().all(|task| chooser.is_near(task));
    let mut choice = Choice { is_near, ..chooser.choice };

    let (cores, gpus) = (tasks * cores_per_task, tasks * gpus_per_task);
    if !is_near && choice.gpus.len() == gpus && cores <= gpus * layout.slots {
        choice.cores = slot_ids::of(&choice.gpus, layout.slots).take(cores).collect();
        choice.is_near = true;
    }
    // A GPU that the layout lacks fails its job, so it is given out last.
    let unknown = free_gpus.without(&choice.gpus.iter().copied().collect());
    choice.is_near &= choice.gpus.len() == gpus;
    choice.gpus.extend(unknown.iter().take(gpus - choice.gpus.len()));
    choice
}

impl Chooser<'_> {
    /// Gives a task one of the GPUs that it lacks, and as much of that GPU's share of cores as is near.
    fn add_gpu(&mut self, task: &mut Task, missing_gpus: usize) {
        let (stock, share) = (&self.stock, task.missing_cores.div_ceil(missing_gpus));
        let near_claim = |bay: usize| stock.bays[bay].claims[Bay::NEAR];
        let cost = |&bay: &usize| {
            let [closest, near] = stock.bays[bay].claims.map(|claim| &stock.claims[claim]);
            GpuCost {
                missing_near_cores: share.saturating_sub(near.free_cores),
                is_in_another_domain: task
                    .bays
                    .iter()
                    .all(|&own| near_claim(own) != near_claim(bay)),
                splits_the_task: near.free_gpus < missing_gpus
                    || near.free_cores < task.missing_cores,
                missing_closest_cores: share.saturating_sub(closest.free_cores),
                scarcity: near.scarcity(share, 1),
                free_gpus: near.free_gpus,
            }
        };
        let open = (0..stock.bays.len()).filter(|&bay| !stock.bays[bay].free.is_empty());
        let Some(bay) = open.min_by_key(cost) else { return };
        self.choice.gpus.extend(self.stock.take_gpu(bay));
        task.bays.push(bay);
        for _ in 0..share {
            self.add_core(task, &[bay], Bay::NEAR);
        }
    }

    /// Gives a task the cheapest core within a ring of some bays, and says whether there was one.
    fn add_core(&mut self, task: &mut Task, bays: &[usize], last_ring: usize) -> bool {
        let stock = &self.stock;
        let cost = |(position, cell): (usize, &Cell)| {
            let ring = self.distance(cell, bays);
            let is_reserved = stock.layout.reserved.contains(cell.sample);
            let cost = CoreCost {
                far_ring: ring.saturating_sub(Bay::NEAR),
                is_unusable: is_reserved && task.cells.is_empty(),
                is_not_closest: ring > Bay::CLOSEST,
                is_reserved,
                domain: GroupCost::new(
                    stock.worth(cell, Bay::NEAR),
                    task.domains.contains(&cell.domain),
                    stock.domains[cell.domain] < task.missing_cores,
                ),
                cache: GroupCost::new(
                    stock.worth(cell, Bay::CLOSEST),
                    task.cells.contains(&position),
                    cell.free.len() < task.missing_cores,
                ),
            };
            (ring <= last_ring).then_some((cost, position))
        };
        let open = stock.cells.iter().enumerate().filter(|(_, cell)| !cell.free.is_empty());
        let Some((_, cell)) = open.filter_map(cost).min() else { return false };
        if !task.cells.contains(&cell) {
            task.cells.push(cell);
            task.domains.push(stock.cells[cell].domain);
        }
        task.missing_cores -= 1;
        self.choice.cores.extend(self.stock.take_core(cell));
        true
    }

    /// The ring of the nearest of some bays that a cell is in. Without a GPU, every core is closest.
    fn distance(&self, cell: &Cell, bays: &[usize]) -> usize {
        let distance = |&bay: &usize| self.stock.layout.bays[bay].distance(cell.sample);
        bays.iter().map(distance).min().unwrap_or(Bay::CLOSEST)
    }

    fn is_near(&self, task: &Task) -> bool {
        let cells = || task.cells.iter().map(|&cell| &self.stock.cells[cell]);
        task.missing_cores == 0
            && cells().all(|cell| self.distance(cell, &task.bays) <= Bay::NEAR)
            && task
                .bays
                .iter()
                .all(|&bay| cells().any(|cell| self.distance(cell, &[bay]) <= Bay::NEAR))
    }
}
