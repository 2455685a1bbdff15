//! Checks the entries of `map:` lists against the node and the allocation.

use crate::job::{tiles, visible};
use crate::node::{Gpu, Node, Vendor};
use crate::options::GpuChoice;
use crate::{Cpu, GpuIndex, IdSet, Result, bail, join, quote};

pub fn checked_masks<'a>(
    node: &Node,
    masks: &'a [IdSet<Cpu>],
    tasks: usize,
) -> Result<&'a [IdSet<Cpu>]> {
    let masks = &masks[..masks.len().min(tasks)];
    let known = node.cpus();
    if let Some(mask) = masks.iter().find(|mask| !mask.intersects(&known)) {
        bail!("cpu-affinity=map: CPUs {mask} are not on this node; choose among {known}");
    }
    Ok(masks)
}

/// The positions of the GPUs that an entry names.
pub fn mapped_gpus(gpus: &[&Gpu], entry: &GpuChoice) -> Result<Vec<usize>> {
    let by_index = |index: GpuIndex| {
        let mut found = (0..gpus.len()).filter(|&position| gpus[position].index == index);
        (index.to_string(), found.next().filter(|_| found.next().is_none()))
    };
    let named: Vec<(String, Option<usize>)> = match entry {
        GpuChoice::Positions(positions) => return Ok(positions.clone()),
        GpuChoice::Indexes(indexes) => indexes.iter().map(by_index).collect(),
        GpuChoice::Tiles(parts) => parts.iter().map(|&(index, _)| by_index(index)).collect(),
        GpuChoice::Uuids(uuids) => {
            let find = |uuid| visible::find_by_uuid(gpus.iter().copied(), uuid);
            uuids.iter().map(|uuid| (quote(uuid), find(uuid))).collect()
        }
    };
    let mut positions = Vec::new();
    for (name, position) in named {
        let Some(position) = position else {
            let describe = |gpu: &&Gpu| match gpu.uuid.usable() {
                Some(uuid) => format!("{} ({uuid})", gpu.index),
                None => gpu.index.to_string(),
            };
            let own = join(gpus.iter().map(describe), ", ");
            let own = if own.is_empty() { "none" } else { &own };
            bail!(
                "gpu-affinity=map: GPU {name} does not name one GPU of this job, which has {own}"
            );
        };
        if !positions.contains(&position) {
            positions.push(position);
        }
    }
    Ok(positions)
}

/// The part of a GPU that an entry names, if that is less than all of it.
pub fn mapped_tiles(gpu: &Gpu, entry: &GpuChoice) -> Result<Option<Gpu>> {
    let GpuChoice::Tiles(parts) = entry else { return Ok(None) };
    let named = parts.iter().filter(|(index, _)| *index == gpu.index).map(|&(_, tile)| tile);
    let Some(mut only_tiles) = named.collect::<Option<Vec<u32>>>() else { return Ok(None) };
    only_tiles.sort_unstable();
    only_tiles.dedup();
    let own = if gpu.vendor == Vendor::Intel && gpu.partitions == 1 {
        tiles::tiles_of(gpu)
    } else {
        Vec::new()
    };
    if let Some(tile) = only_tiles.iter().find(|tile| !own.contains(tile)) {
        let own = if own.is_empty() { "none".to_owned() } else { join(own, ",") };
        bail!(
            "gpu-affinity=map: the job has no tile {tile} of GPU {}, whose tiles are {own}",
            gpu.index
        );
    }
    Ok(Some(Gpu { only_tiles, ..gpu.clone() }))
}
