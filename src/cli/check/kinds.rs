//! Tells a fleet's kinds of node from its damaged nodes. docs/check.md states the rule.

use std::collections::{BTreeMap, BTreeSet};

use super::shape::{Readings, Shape, evidence};

/// The nodes that have one shape.
#[derive(Default)]
pub struct Group {
    /// Each node's position in the fleet, with its readings.
    pub nodes: Vec<(usize, Readings)>,
    /// Their hosts' names without the digits, each with the node's properties in R.
    pub families: BTreeSet<String>,
}

/// The odd nodes, each with what is wrong. `groups` come largest first, and the second result says
/// which of them are kinds of node.
pub fn odd_nodes(groups: &[(&Shape, &Group)]) -> (Vec<(usize, String)>, Vec<bool>) {
    let (mut odd, mut is_kind) = (Vec::new(), Vec::new());
    for &(shape, group) in groups {
        let kinds = groups.iter().zip(&is_kind).filter(|(_, is_kind)| **is_kind);
        let kinds = kinds.map(|(&kind, _)| kind).filter(|&kind| is_damaged((shape, group), kind));
        let intact = kinds.min_by_key(|(usual, _)| shape.differences(usual).len());
        is_kind.push(intact.is_none());
        let (usual, its_nodes) = intact.unwrap_or((shape, group));
        let (damage, usual) = (evidence(shape.differences(usual)), usual_readings(its_nodes));
        for (node, readings) in &group.nodes {
            let short = || {
                evidence(
                    shape.shortfalls(readings, &usual).into_iter().map(|(_, what)| what).collect(),
                )
            };
            odd.extend(damage.clone().or_else(short).map(|what| (*node, what)));
        }
    }
    (odd, is_kind)
}

fn is_damaged((own, few): (&Shape, &Group), (usual, many): (&Shape, &Group)) -> bool {
    let parts = |shape: &Shape| [shape.boards, shape.cores, shape.cpus, shape.nics, shape.memory];
    let is_same_hardware = own.cpu_model == usual.cpu_model
        && (own.boards == 0 || own.seen.models == usual.seen.models || own.seen.order.is_empty())
        && parts(own).into_iter().zip(parts(usual)).all(|(own, usual)| own <= usual);
    let is_half = |own: usize, usual: usize| 2 * own <= usual && usual > 0;
    let is_smaller_model = is_half(own.boards, usual.boards)
        || is_half(own.nics, usual.nics)
        || is_half(own.memory, usual.memory)
        || 4 * own.cores <= 3 * usual.cores
        || own.boards == usual.boards && own.seen.gpus != usual.seen.gpus;
    let count = few.nodes.len();
    // A name does not make a kind of one node that lacks only a GPU or two.
    let is_named_apart = many.families.len() < many.nodes.len()
        && many.families.is_disjoint(&few.families)
        && (count > 1 || is_smaller_model || own.boards == usual.boards);
    let is_common = count >= 4 && 20 * count >= many.nodes.len();
    let is_meant = is_named_apart || is_common || count > 1 && is_smaller_model;
    is_same_hardware && !is_meant
}

/// Each gauge's median, and of two the higher.
fn usual_readings(group: &Group) -> Readings {
    let mut by_gauge: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
    for (_, readings) in &group.nodes {
        for (gauge, reading) in readings.iter().enumerate() {
            by_gauge.entry(gauge).or_default().extend(reading);
        }
    }
    let median = |mut all: Vec<u32>| {
        all.sort_unstable();
        all.get(all.len() / 2).copied()
    };
    by_gauge.into_values().map(median).collect()
}
