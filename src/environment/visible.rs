//! The other direction: which GPUs a process's variables leave visible.

use super::level_zero::{Share, counts_tiles, tiles_of};
use super::{CUDA, HIP, ROCR, Variables, ZE_HIERARCHY, ZE_MASK};
use crate::ids::{GpuIndex, Id, IdSet};
use crate::node::{Gpu, Uuid, Vendor};
use crate::{Node, Result, bail};

const RUNTIMES: [Vendor; 3] = [Vendor::Amd, Vendor::Nvidia, Vendor::Intel];

/// The node's GPUs that HIP, CUDA and Level Zero would show, each in its own order.
pub fn gpus(node: &Node, variables: &Variables) -> Vec<Gpu> {
    let of_vendor = |vendor| filter(vendor, open_gpus(node, vendor), variables);
    RUNTIMES.into_iter().flat_map(of_vendor).collect()
}

/// The GPUs that another resource manager has granted through the variables, even those that the
/// node's topology lacks. `None` if no variable says.
pub fn granted(node: &Node, variables: &Variables) -> Option<Vec<Gpu>> {
    let mut granted = Vec::new();
    let mut is_stated = false;
    for vendor in
        RUNTIMES.into_iter().filter(|&vendor| node.all_gpus().any(|gpu| gpu.vendor == vendor))
    {
        let mut variables = variables.clone();
        // Slurm writes one list into every variable, which is not meant as layers.
        if let Some(list) = variables.get(ROCR).cloned().filter(|_| vendor == Vendor::Amd) {
            variables.retain(|name, value| name == ROCR || *value != list);
        }
        let mut open = open_gpus(node, vendor);
        if let Some(list) = layers(vendor, &variables).next() {
            is_stated = true;
            let unknown = list.split(',').filter_map(index).filter(|_| vendor != Vendor::Intel);
            for index in unknown {
                if !open.iter().any(|gpu| gpu.runtime_index == Some(index)) {
                    open.push(Gpu::bare(vendor, index));
                }
            }
        }
        granted.extend(filter(vendor, open, &variables));
    }
    is_stated.then_some(granted)
}

/// The GPUs of a process that no resource manager speaks for: those that its variables name, or all.
pub fn granted_or_all(node: &Node, variables: &Variables) -> Vec<Gpu> {
    granted(node, variables).unwrap_or_else(|| gpus(node, &Variables::new()))
}

/// The open GPUs with these vendor's indexes.
pub fn by_index(node: &Node, wanted: &IdSet<GpuIndex>) -> Result<Vec<Gpu>> {
    let mut open = gpus(node, &Variables::new());
    let known: IdSet<GpuIndex> = open.iter().map(|gpu| gpu.index).collect();
    open.retain(|gpu| wanted.contains(gpu.index));
    if !wanted.is_subset(&known) || open.len() != wanted.len() {
        bail!("GPUs {wanted} do not each name one device of this node, which has {known:?}");
    }
    Ok(open)
}

/// The MIG instances that `CUDA_VISIBLE_DEVICES` names, with any whole GPUs beside them.
pub fn with_mig_instances(node: &Node, variables: &Variables) -> Option<Vec<Gpu>> {
    let names_mig = variables.get(CUDA)?.split(',').any(|name| name.trim().starts_with("MIG-"));
    names_mig.then(|| filter(Vendor::Nvidia, open_gpus(node, Vendor::Nvidia), variables))
}

fn open_gpus(node: &Node, vendor: Vendor) -> Vec<Gpu> {
    let open = node.all_gpus().filter(|gpu| gpu.vendor == vendor && gpu.is_open());
    let mut open: Vec<Gpu> = open.cloned().collect();
    open.sort_by_key(|gpu| gpu.runtime_index);
    open.dedup_by(|a, b| a.is_same(b));
    open
}

/// The lists that a vendor's runtime applies, one after the other.
fn layers(vendor: Vendor, variables: &Variables) -> impl Iterator<Item = &String> {
    let lists = match vendor {
        Vendor::Amd => [variables.get(ROCR), variables.get(HIP).or(variables.get(CUDA))],
        Vendor::Nvidia => [variables.get(CUDA), None],
        _ => [variables.get(ZE_MASK).filter(|mask| !matches!(mask.as_str(), "" | "default")), None],
    };
    lists.into_iter().flatten()
}

fn index(token: &str) -> Option<GpuIndex> {
    GpuIndex::checked(token.trim().parse().ok()?).ok()
}

fn filter(vendor: Vendor, mut gpus: Vec<Gpu>, variables: &Variables) -> Vec<Gpu> {
    for (depth, list) in layers(vendor, variables).enumerate() {
        if vendor == Vendor::Intel {
            let is_flat = counts_tiles(variables.get(ZE_HIERARCHY).map(String::as_str));
            gpus.retain(|gpu| is_in_mask(gpu, list, is_flat.unwrap_or(gpu.flat)));
            continue;
        }
        let mut chosen: Vec<Gpu> = Vec::new();
        for token in list.split(',').map(str::trim).take(GpuIndex::LIMIT as usize) {
            let gpu = match index(token) {
                Some(index) if depth > 0 => gpus.get(index.position()).cloned(),
                Some(index) => gpus.iter().find(|gpu| gpu.runtime_index == Some(index)).cloned(),
                None if vendor == Vendor::Nvidia && token.starts_with("MIG-") => {
                    Some(mig(token, &gpus))
                }
                None => find_by_uuid(gpus.iter(), token).map(|position| gpus[position].clone()),
            };
            // A list ends at its first invalid or repeated entry.
            match gpu.filter(|gpu| !chosen.iter().any(|other| other.is_same(gpu))) {
                Some(gpu) => chosen.push(gpu),
                None => break,
            }
        }
        gpus = chosen;
    }
    gpus
}

/// The position of the one GPU whose UUID starts with `token`.
pub fn find_by_uuid<'a>(gpus: impl Iterator<Item = &'a Gpu>, token: &str) -> Option<usize> {
    let starts =
        |uuid: &str| uuid.get(..token.len()).is_some_and(|start| start.eq_ignore_ascii_case(token));
    let mut found = gpus.enumerate().filter(|(_, gpu)| gpu.uuid.usable().is_some_and(starts));
    found
        .next()
        .filter(|_| token.len() > "GPU-".len() && found.next().is_none())
        .map(|(position, _)| position)
}

/// A MIG instance. Only the older form of name, or a lone GPU, tells which GPU it is part of.
fn mig(name: &str, gpus: &[Gpu]) -> Gpu {
    let is_parent =
        |gpu: &&Gpu| gpus.len() == 1 || gpu.uuid.usable().is_some_and(|uuid| name.contains(uuid));
    let parent = gpus.iter().find(is_parent).cloned();
    Gpu {
        uuid: Uuid::Usable(name.to_owned()),
        ..parent.unwrap_or(Gpu::bare(Vendor::Nvidia, GpuIndex(0)))
    }
}

fn is_in_mask(gpu: &Gpu, mask: &str, is_flat: bool) -> bool {
    let (card, own, tiles) = tiles_of(gpu, Share::WHOLE);
    mask.split(',').any(|entry| {
        let mut numbers = entry.trim().split('.').map(|number| number.parse::<u32>().ok());
        match (numbers.next().flatten(), numbers.next(), is_flat) {
            (Some(tile), None, true) => tile / tiles == card && own.contains(&(tile % tiles)),
            (Some(named), None, false) => named == card,
            (Some(named), Some(Some(tile)), false) => named == card && own.contains(&tile),
            _ => false,
        }
    })
}
