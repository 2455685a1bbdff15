//! What a scheduler must know of one node, in its instance's ids. Nodes of one kind have equal ones.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::{HeldGpu, Slots, reserved_cpus};
use crate::launcher::flux::slot_ids;
use crate::machine::Machine;
use crate::node::{Locality, Node};
use crate::options::{Mode, Options, Schedule};
use crate::{CoreId, GpuId, IdSet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The cells of each NUMA domain.
    pub(super) domains: Vec<Vec<IdSet<CoreId>>>,
    pub(super) bays: Vec<Bay>,
    pub(super) reserved: IdSet<CoreId>,
    /// The cores that only a job gets which could otherwise never run.
    withheld: Vec<CoreId>,
    /// How many cores each GPU's slots can stand in for.
    pub(super) slots: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bay {
    pub gpus: IdSet<GpuId>,
    /// Ever more cores: the closest ones, the near ones, and then one step further each.
    pub rings: Vec<IdSet<CoreId>>,
}

impl Bay {
    pub const CLOSEST: usize = 0;
    pub const NEAR: usize = 1;

    /// The first ring that has a core.
    pub fn distance(&self, core: CoreId) -> usize {
        self.rings.iter().take_while(|ring| !ring.contains(core)).count()
    }
}

impl Layout {
    pub fn of(machine: &Machine, gpus: &[HeldGpu], options: &Options) -> Self {
        let node = &machine.node;
        let mut places: BTreeMap<&Locality, IdSet<GpuId>> = BTreeMap::new();
        for held in gpus {
            places.entry(&held.gpu.locality).or_default().insert(held.id);
        }
        let bay = |(locality, gpus)| Bay { gpus, rings: rings(machine, locality) };
        let mut bays = Vec::from_iter(places.into_iter().map(bay));
        bays.sort_by_key(|bay| bay.gpus.first());

        let reserved = node.cores_of(&reserved_cpus(machine.whole(), &options.reserve));
        let is_withheld = options.schedule == Schedule::Near && reserved != node.core_ids();
        let withheld = if is_withheld { reserved.iter().collect() } else { Vec::new() };
        let has_slots = Slots::of(machine.whole(), options).is_ok_and(|slots| {
            gpus.iter().all(|held| slots.of_gpus(&[&held.gpu]).len() == options.gpu_slots)
        });
        let ids = gpus.iter().map(|held| held.id).collect();
        let has_ids = slot_ids::suffice(node, &ids, options.gpu_slots);
        let slots = if has_slots && has_ids && *options.cpu_mode() != Mode::Off {
            options.gpu_slots
        } else {
            0
        };
        Self { domains: cells(node, &bays, &reserved), bays, reserved, withheld, slots }
    }
}

fn rings(machine: &Machine, locality: &Locality) -> Vec<IdSet<CoreId>> {
    let node = &machine.node;
    if locality.numa.is_empty() {
        return vec![node.core_ids(); 2];
    }
    let mut steps = BTreeMap::from([(0, IdSet::default())]);
    for id in node.core_ids().iter() {
        let distance = machine.whole().distance(node.core(id).numa, &locality.numa);
        steps.entry(distance).or_default().insert(id);
    }
    let mut rings = vec![node.cores_of(&locality.cpus).within(&steps[&0])];
    for step in steps.into_values() {
        rings.push(step.with(&rings[rings.len() - 1]));
    }
    rings
}

fn cells(node: &Node, bays: &[Bay], reserved: &IdSet<CoreId>) -> Vec<Vec<IdSet<CoreId>>> {
    let mut domains: BTreeMap<_, BTreeMap<_, IdSet<CoreId>>> = BTreeMap::new();
    for id in node.core_ids().iter() {
        let core = node.core(id);
        let beside = Vec::from_iter(bays.iter().map(|bay| bay.distance(id) == Bay::CLOSEST));
        let cell = (core.l3, beside, reserved.contains(id));
        domains.entry(core.numa).or_default().entry(cell).or_default().insert(id);
    }
    let mut domains: Vec<Vec<_>> =
        domains.into_values().map(|cells| cells.into_values().collect()).collect();
    for cells in &mut domains {
        cells.sort_by_key(IdSet::first);
    }
    domains.sort_by_key(|cells| cells[0].first());
    domains
}
