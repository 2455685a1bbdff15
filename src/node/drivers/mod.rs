//! What the kernel's drivers say about GPUs, read from procfs and sysfs without a vendor library.

pub mod health;
mod intel;
mod kfd;
pub mod nics;
mod nvidia;
mod sysfs;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Gpu, Node, PciAddress, Uuid, Vendor, uuid};
use crate::{GpuIndex, limits};

/// The drivers' listings under one root, which is `/` on a live node.
#[derive(Clone, Debug)]
pub struct Drivers {
    root: PathBuf,
    listings: [Listing; 2],
}

/// One driver's GPUs, in the runtime's order.
#[derive(Clone, Debug)]
struct Listing {
    vendor: Vendor,
    devices: Vec<Device>,
    /// How many entries a device cgroup keeps from being read.
    denied: usize,
}

#[derive(Clone, Debug)]
struct Device {
    pci: PciAddress,
    /// The PCI function with the partition number added, as KFD gives them in one field.
    slot: u32,
    /// Its place in the listing, unreadable entries included.
    index: u32,
    uuid: Uuid,
    is_open: bool,
    minor: Option<u32>,
    has_instances: bool,
    /// The driver could not identify it.
    is_unknown: bool,
}

impl Drivers {
    /// Reads the listings. A driver that is not loaded lists nothing.
    pub fn read(root: &Path) -> Self {
        Self { root: root.to_owned(), listings: [kfd::read(root), nvidia::read(root)] }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a driver has a GPU that this process may not use, as under a device cgroup. A GPU
    /// that has died is not listed at all.
    pub fn withhold_any(&self) -> bool {
        let mut devices = self.listings.iter().flat_map(|listing| &listing.devices);
        self.listings.iter().any(|listing| listing.denied > 0) || devices.any(|gpu| !gpu.is_open)
    }

    /// Whether a GPU's driver no longer lists it as the topology has it.
    pub fn has_lost(&self, node: &Node, gpu: &Gpu) -> bool {
        self.lacks(node, gpu, is_current)
    }

    /// Whether a GPU's driver lists nothing like it, and a cgroup hides too few to explain that.
    fn lacks(&self, node: &Node, gpu: &Gpu, is_like: fn(&Gpu, &Gpu) -> bool) -> bool {
        let Some(listing) = self.listings.iter().find(|own| own.vendor == gpu.vendor) else {
            return false;
        };
        let listed = listing.gpus(node);
        let is_missing = |gpu: &Gpu| !listed.iter().any(|other| is_like(gpu, other));
        is_missing(gpu)
            && listing.known(node).into_iter().filter(|gpu| is_missing(gpu)).count()
                > listing.denied
    }

    /// Corrects a node's GPUs with what the drivers know. Flux's ids stay as they are.
    pub fn repair(&self, node: &mut Node) {
        for listing in &self.listings {
            listing.repair(node);
        }
        intel::repair(&self.root, node);
        let mut gpus = std::mem::take(&mut node.gpus);
        let mut uncounted = std::mem::take(&mut node.uncounted_gpus);
        for gpu in gpus.iter_mut().chain(&mut uncounted) {
            sysfs::repair_locality(&self.root, node, gpu);
        }
        (node.gpus, node.uncounted_gpus) = (gpus, uncounted);
    }
}

impl Listing {
    /// The topology's GPUs of this driver's vendor.
    fn known<'a>(&self, node: &'a Node) -> Vec<&'a Gpu> {
        node.all_gpus().filter(|gpu| gpu.vendor == self.vendor).collect()
    }

    fn repair(&self, node: &mut Node) {
        let (known, listed) = (self.known(node), self.gpus(node));
        // A topology that names none of the driver's devices is of another machine.
        let is_live = |gpu: &&Gpu| listed.iter().any(|other| other.shares_device_with(gpu));
        let is_unplaced = |gpu: &&Gpu| gpu.pci.is_none();
        let is_of_node = known.iter().any(is_live) || known.iter().all(is_unplaced);
        // A cgroup that denies every device leaves nothing to compare.
        let applies = if listed.is_empty() { self.denied > 0 } else { is_of_node };
        if !applies {
            return;
        }
        let is_recorded = |other: &Gpu| known.iter().any(|gpu| is_current(gpu, other));
        let unrecorded: Vec<Gpu> = listed.iter().filter(|gpu| !is_recorded(gpu)).cloned().collect();

        let all = node.gpus.iter_mut().chain(&mut node.uncounted_gpus);
        for gpu in all.filter(|gpu| gpu.vendor == self.vendor) {
            match listed.iter().find(|other| is_current(gpu, other)) {
                Some(current) => *gpu = current.clone(),
                None => gpu.runtime_index = None,
            }
        }
        // Where Flux counts GPUs, a board that was repartitioned since keeps its old ids.
        let is_replaced = |gpu: &Gpu| unrecorded.iter().any(|new| new.shares_device_with(gpu));
        node.uncounted_gpus.retain(|gpu| !is_replaced(gpu));
        node.uncounted_gpus.extend(unrecorded);
        node.uncounted_gpus.sort_by_key(Gpu::vendor_order);
    }

    /// The listed devices, each with what the topology knows of it or of its board.
    fn gpus(&self, node: &Node) -> Vec<Gpu> {
        let known = self.known(node);
        let mut open = (0..).map(GpuIndex);
        let mut gpus: Vec<Gpu> = Vec::new();
        for device in &self.devices {
            // The slot is a partition of the highest function that the topology has at or below it.
            let chip = |pci: PciAddress| (pci.domain, pci.bus, pci.device);
            let functions = known.iter().filter_map(|gpu| gpu.pci);
            let functions = functions.filter(|&pci| chip(pci) == chip(device.pci));
            let pci = functions.filter(|pci| u32::from(pci.function) <= device.slot).max();
            let pci = pci.unwrap_or(device.pci);
            let mut gpu = Gpu::bare(self.vendor, GpuIndex(device.index));
            gpu.pci = Some(pci);
            gpu.partition = device.slot.saturating_sub(pci.function.into());
            gpu.runtime_index = if device.is_open { open.next() } else { None };
            gpu.uuid = device.uuid.clone();
            let board = || known.iter().find(|other| other.shares_device_with(&gpu));
            if let Some(&recorded) = known.iter().find(|old| is_match(old, &gpu)).or_else(board) {
                // KFD's id is the only one that ROCr accepts; NVIDIA's can be blank until first use.
                let keeps_uuid = self.vendor == Vendor::Nvidia && gpu.uuid.usable().is_none();
                gpu = Gpu {
                    uuid: if keeps_uuid { recorded.uuid.clone() } else { gpu.uuid },
                    pci: gpu.pci,
                    partition: gpu.partition,
                    partitions: if self.denied > 0 { recorded.partitions } else { 1 },
                    index: gpu.index,
                    runtime_index: gpu.runtime_index,
                    ..recorded.clone()
                };
            }
            gpus.push(Gpu { minor: device.minor, has_instances: device.has_instances, ..gpu });
        }
        for position in 0..gpus.len() {
            let siblings = gpus.iter().filter(|other| other.shares_device_with(&gpus[position]));
            let listed = siblings.map(|other| other.partition + 1).max().unwrap_or(1);
            gpus[position].partitions = gpus[position].partitions.max(listed);
        }
        uuid::withdraw_ambiguous(&mut gpus);
        gpus
    }
}

/// Whether a recorded GPU is a listed one. hwloc drops PCI addresses in very high domains.
fn is_match(recorded: &Gpu, listed: &Gpu) -> bool {
    match (recorded.pci, recorded.uuid.usable(), listed.uuid.usable()) {
        (None, Some(a), Some(b)) => a == b,
        _ => recorded.is_same(listed),
    }
}

fn is_current(recorded: &Gpu, listed: &Gpu) -> bool {
    is_match(recorded, listed) && recorded.partitions == listed.partitions
}

/// The entries of a driver's folder whose names have a `prefix`, by the parsed form of the rest.
fn entries<T: FromStr>(folder: &Path, prefix: &str) -> Vec<(T, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let parsed = entries.filter_map(|entry| {
        Some((entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, entry.path()))
    });
    parsed.take((limits::GPUS + limits::NUMA_DOMAINS) as usize).collect()
}

fn sorted_entries<T: FromStr + Ord>(folder: &Path, prefix: &str) -> Vec<(T, PathBuf)> {
    let mut entries = entries(folder, prefix);
    entries.sort();
    entries
}
