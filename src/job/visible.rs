//! Which GPUs a process's variables leave visible.

use super::tiles;
use crate::node::{Gpu, Node, Uuid, Vendor};
use crate::variables::{CUDA, HIP, ROCR, Variables, ZE_MASK};
use crate::{GpuIndex, Id, IdSet, Result, bail};

pub const RUNTIMES: [Vendor; 3] = [Vendor::Amd, Vendor::Nvidia, Vendor::Intel];

/// The node's GPUs that HIP, CUDA and Level Zero would show, each in its own order.
pub fn gpus(node: &Node, variables: &Variables) -> Vec<Gpu> {
    let of_vendor = |vendor| filter(vendor, open_gpus(node.all_gpus(), vendor), variables);
    RUNTIMES.into_iter().flat_map(of_vendor).collect()
}

/// The GPUs that a process with no variables would see.
pub fn open(node: &Node) -> Vec<Gpu> {
    gpus(node, &Variables::new())
}

/// A vendor's GPUs that a launcher or a user has named in the variables, even those that `known`
/// lacks. `None` if no variable says.
pub fn named(known: &[Gpu], vendor: Vendor, variables: &Variables) -> Option<Vec<Gpu>> {
    if !known.iter().any(|gpu| gpu.vendor == vendor) {
        return None;
    }
    let mut variables = crate::variables::inherited_from(variables);
    // Slurm writes one list into every variable, which is not meant as layers.
    if vendor == Vendor::Amd && variables.get(ROCR) == variables.get(HIP).or(variables.get(CUDA)) {
        variables.retain(|name, _| name != HIP && name != CUDA);
    }
    let mut open = open_gpus(known.iter(), vendor);
    for index in layers(vendor, &variables).next()?.split(',').filter_map(index) {
        if vendor != Vendor::Intel && !open.iter().any(|gpu| gpu.runtime_index == Some(index)) {
            open.push(Gpu::bare(vendor, index));
        }
    }
    Some(filter(vendor, open, &variables))
}

/// Those that the variables name, and all of a vendor of which they say nothing.
pub fn named_or_all(known: &[Gpu], variables: &Variables) -> Vec<Gpu> {
    let of_vendor =
        |own| named(known, own, variables).unwrap_or_else(|| open_gpus(known.iter(), own));
    RUNTIMES.into_iter().flat_map(of_vendor).collect()
}

/// Each GPU, or part of one, once.
pub fn union<'a>(gpus: impl Iterator<Item = &'a Gpu>) -> Vec<Gpu> {
    let mut all: Vec<Gpu> = Vec::new();
    for gpu in gpus {
        if !all.iter().any(|other| other.is_same_part(gpu)) {
            all.push(gpu.clone());
        }
    }
    all
}

/// The open GPUs with these vendor's indexes.
pub fn by_index(node: &Node, wanted: &IdSet<GpuIndex>) -> Result<Vec<Gpu>> {
    let mut open = open(node);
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
    names_mig.then(|| filter(Vendor::Nvidia, open_gpus(node.all_gpus(), Vendor::Nvidia), variables))
}

/// Puts one vendor's GPUs in the order in which their runtime counts them.
pub fn sort_as_runtime(gpus: &mut [Gpu]) {
    gpus.sort_by_key(|gpu| gpu.runtime_index);
}

fn open_gpus<'a>(known: impl Iterator<Item = &'a Gpu>, vendor: Vendor) -> Vec<Gpu> {
    let open = known.filter(|gpu| gpu.vendor == vendor && gpu.is_open());
    let mut open: Vec<Gpu> = open.cloned().collect();
    sort_as_runtime(&mut open);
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
            let is_flat = |gpu: &Gpu| tiles::is_flat(variables).unwrap_or(gpu.flat);
            gpus =
                gpus.iter().filter_map(|gpu| tiles::within_mask(gpu, list, is_flat(gpu))).collect();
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
    let (position, _) = found.next()?;
    (token.len() > "GPU-".len() && found.next().is_none()).then_some(position)
}

/// A MIG instance. Only the older form of name, or a lone GPU, tells which GPU it is part of.
fn mig(name: &str, gpus: &[Gpu]) -> Gpu {
    let is_parent =
        |gpu: &&Gpu| gpus.len() == 1 || gpu.uuid.usable().is_some_and(|uuid| name.contains(uuid));
    let unknown = Gpu::bare(Vendor::Nvidia, GpuIndex(0));
    let parent = gpus.iter().find(is_parent).unwrap_or(&unknown);
    Gpu { uuid: Uuid::Usable(name.to_owned()), ..parent.clone() }
}
