//! `ZE_AFFINITY_MASK`, which names Intel cards and tiles by number only.

use std::ops::Range;

use super::{Changes, ZE_HIERARCHY, ZE_MASK, ZE_ORDER};
use crate::error::join;
use crate::node::Gpu;

/// An empty mask means all devices, but an entry beyond the last one is skipped.
pub(super) const NO_DEVICE: &str = "9999";

/// A task's place among the tasks that have the same one GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share {
    /// How many of them come before it.
    pub position: u32,
    /// How many there are.
    pub among: u32,
}

impl Share {
    /// The task has its GPUs whole.
    pub const WHOLE: Self = Self { position: 0, among: 1 };
}

/// Whether indexes count tiles across cards, under a value of the hierarchy variable.
pub(super) fn counts_tiles(hierarchy: Option<&str>) -> Option<bool> {
    match hierarchy? {
        "FLAT" | "COMBINED" => Some(true),
        "COMPOSITE" => Some(false),
        _ => None,
    }
}

/// A GPU's card, the tiles of it that a task has, and how many tiles the card has.
pub(super) fn tiles_of(gpu: &Gpu, share: Share) -> (u32, Range<u32>, u32) {
    let (partitions, tiles) = (gpu.partitions.max(1), gpu.tiles.max(1));
    let card = gpu.runtime_index.unwrap_or(gpu.index).0 / partitions;
    if partitions > 1 {
        return (card, gpu.partition..gpu.partition + 1, tiles);
    }
    let first = share.position * tiles / share.among;
    (card, first..((share.position + 1) * tiles / share.among).max(first + 1), tiles)
}

pub(super) fn write(gpus: &[&Gpu], share: Share, hierarchy: Option<&str>, changes: &mut Changes) {
    if gpus.is_empty() {
        return changes.set(ZE_MASK, NO_DEVICE);
    }
    // Drivers differ in their default, so a job that chose no hierarchy gets the recorded one.
    let is_flat = counts_tiles(hierarchy).unwrap_or_else(|| {
        changes.set(ZE_HIERARCHY, if gpus[0].flat { "FLAT" } else { "COMPOSITE" });
        gpus[0].flat
    });
    let mut entries: Vec<(u32, Option<u32>)> = Vec::new();
    for gpu in gpus {
        match tiles_of(gpu, share) {
            (card, own, tiles) if is_flat => {
                entries.extend(own.map(|tile| (card * tiles + tile, None)))
            }
            (card, own, tiles) if own == (0..tiles) => entries.push((card, None)),
            (card, own, _) => entries.extend(own.map(|tile| (card, Some(tile)))),
        }
    }
    entries.sort_unstable();
    let spell = |(device, tile): (u32, Option<u32>)| match tile {
        Some(tile) => format!("{device}.{tile}"),
        None => device.to_string(),
    };
    changes.set(ZE_MASK, join(entries.into_iter().map(spell), ","));
    changes.set(ZE_ORDER, "1");
}
