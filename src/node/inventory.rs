//! Works out a node's GPUs from the devices in its topology: Flux's count, and each one's identity.

use std::collections::{BTreeMap, BTreeSet};

use super::pci::PciKind;
use super::{Gpu, Locality, Node, PciAddress, Uuid, Vendor, uuid};
use crate::{GpuIndex, Id, Result, bail, limits};

/// The library that told hwloc of a device, the best source of a vendor's index first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backend {
    Rsmi,
    Nvml,
    Cuda,
    LevelZero,
    OpenCl,
}

impl Backend {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "RSMI" => Some(Self::Rsmi),
            "NVML" => Some(Self::Nvml),
            "CUDA" => Some(Self::Cuda),
            "LevelZero" => Some(Self::LevelZero),
            "OpenCL" => Some(Self::OpenCl),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct PciDevice {
    pub address: PciAddress,
    pub kind: PciKind,
    pub locality: Locality,
    pub switch: Option<PciAddress>,
    pub model: Option<String>,
    pub link_speed: u32,
}

/// One back end's view of a GPU.
pub struct OsDevice {
    pub backend: Backend,
    /// Whether it has hwloc's `Backend` info, which is all that Flux knows a GPU by.
    pub has_backend_info: bool,
    pub name: String,
    pub pci: Option<PciDevice>,
    /// Whether hwloc put it under its PCI device; only then does Flux merge back ends.
    pub is_under_pci: bool,
    pub locality: Locality,
    pub uuid: Option<String>,
    pub serial: Option<String>,
    pub maker: Option<String>,
    pub model: Option<String>,
}

impl OsDevice {
    fn address(&self) -> Option<PciAddress> {
        self.pci.as_ref().map(|pci| pci.address)
    }

    /// The number that ends its name, as in `rsmi4` or `opencl0d4`.
    fn number(&self) -> Option<u32> {
        self.name.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    fn is_nested_tile(&self) -> bool {
        self.backend == Backend::LevelZero && self.name.contains('.')
    }

    fn vendor(&self) -> Vendor {
        let made_by = |name| self.maker.as_ref().is_some_and(|maker| maker.contains(name));
        match (self.backend, &self.pci) {
            (Backend::Rsmi, _) => Vendor::Amd,
            (Backend::Nvml | Backend::Cuda, _) => Vendor::Nvidia,
            (Backend::LevelZero, _) => Vendor::Intel,
            (Backend::OpenCl, Some(pci)) => Vendor::from_pci(pci.kind.vendor),
            _ if made_by("NVIDIA") => Vendor::Nvidia,
            _ if made_by("AMD") || made_by("Advanced Micro") => Vendor::Amd,
            _ if made_by("Intel") => Vendor::Intel,
            _ => Vendor::Unknown,
        }
    }
}

/// For each GPU, the bandwidth of its NVLink or xGMI links to the others.
pub type Links = BTreeMap<PciAddress, Vec<(PciAddress, u64)>>;

/// What a topology says about GPUs.
#[derive(Default)]
pub struct Inventory {
    /// In the order of hwloc's walk.
    pub devices: Vec<OsDevice>,
    pub pci_gpus: Vec<PciDevice>,
    pub has_pci_devices: bool,
    pub links: Links,
}

/// What the back ends' views of one GPU have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Partition(PciAddress, u32),
    Numbered(Vendor, Option<u32>),
}

impl Inventory {
    pub fn fill(mut self, node: &mut Node) -> Result<()> {
        const BACKENDS: usize = 4;
        check_gpu_count(self.devices.len().div_ceil(BACKENDS).max(self.pci_gpus.len()))?;
        self.place_strays();
        let mut views: BTreeMap<Key, Vec<&OsDevice>> = BTreeMap::new();
        for device in self.devices.iter().filter(|device| !device.is_nested_tile()) {
            views.entry(self.key(device)).or_default().push(device);
        }
        let mut gpus = BTreeMap::new();
        for pci in &self.pci_gpus {
            gpus.insert(Key::Partition(pci.address, 0), (describe_pci(pci), None));
        }
        for (key, mut views) in views {
            views.sort_by_key(|view| view.backend);
            gpus.insert(key, self.describe(key, &views));
        }
        let keys: Vec<Key> = gpus.keys().copied().collect();
        let mut gpus = number(gpus.into_values().collect())?;
        uuid::withdraw_ambiguous(&mut gpus);

        let counted: Vec<Key> = self.count_as_flux().map(|device| self.key(device)).collect();
        let gpu_at = |key| keys.binary_search(key).ok().map(|position| gpus[position].clone());
        node.gpus = counted.iter().filter_map(gpu_at).collect();
        let uncounted = keys.iter().filter(|key| !counted.contains(key));
        node.uncounted_gpus = uncounted.filter_map(gpu_at).collect();
        node.uncounted_gpus.sort_by_key(Gpu::vendor_order);
        node.gpu_backend_count = self.countable().count();
        check_gpu_count(node.all_gpus().count())
    }

    /// Where a back end gave hwloc no usable PCI address, its devices hang beside the PCI devices
    /// instead of under them. If they are as many, both are in the same order.
    fn place_strays(&mut self) {
        for vendor in [Vendor::Amd, Vendor::Nvidia] {
            let is_stray = |device: &OsDevice| device.pci.is_none() && device.vendor() == vendor;
            let strays = self.devices.iter().filter(|device| is_stray(device));
            let numbers: BTreeSet<Option<u32>> = strays.map(OsDevice::number).collect();
            let own =
                self.pci_gpus.iter().filter(|pci| Vendor::from_pci(pci.kind.vendor) == vendor);
            let own: BTreeMap<PciAddress, &PciDevice> = own.map(|pci| (pci.address, pci)).collect();
            if numbers.len() != own.len() {
                continue;
            }
            let pairs: BTreeMap<_, _> = numbers.into_iter().zip(own.into_values()).collect();
            for device in self.devices.iter_mut().filter(|device| is_stray(device)) {
                let pci = pairs[&device.number()];
                (device.locality, device.pci) = (pci.locality.clone(), Some(pci.clone()));
            }
        }
    }

    /// Flux ignores Level Zero, and finds no GPU in a topology without PCI devices.
    fn countable(&self) -> impl Iterator<Item = &OsDevice> {
        let devices = if self.has_pci_devices { &self.devices[..] } else { &[] };
        devices
            .iter()
            .filter(|device| device.has_backend_info && device.backend != Backend::LevelZero)
    }

    /// The devices that get an id: of each PCI device, those of the back end that comes first.
    fn count_as_flux(&self) -> impl Iterator<Item = &OsDevice> {
        let mut first_backend = BTreeMap::new();
        self.countable().filter(move |device| match device.address() {
            Some(address) if device.is_under_pci => {
                *first_backend.entry(address).or_insert(device.backend) == device.backend
            }
            _ => true,
        })
    }

    fn on_device(&self, address: PciAddress, backend: Backend) -> impl Iterator<Item = &OsDevice> {
        let own = self.devices.iter().filter(move |device| device.backend == backend);
        own.filter(move |device| device.address() == Some(address))
    }

    /// How many devices a PCI device is scheduled as. An Intel card counts once unless OpenCL,
    /// the back end that Flux sees, lists its tiles.
    fn partitions(&self, address: PciAddress) -> u32 {
        let scheduled = [Backend::Rsmi, Backend::Nvml, Backend::Cuda, Backend::OpenCl];
        let counts = scheduled.map(|backend| self.on_device(address, backend).count() as u32);
        counts.into_iter().fold(1, u32::max)
    }

    fn key(&self, device: &OsDevice) -> Key {
        let Some(address) = device.address() else {
            return Key::Numbered(device.vendor(), device.number());
        };
        let siblings = self.on_device(address, device.backend);
        let earlier =
            siblings.filter(|other| !other.is_nested_tile() && other.number() < device.number());
        Key::Partition(address, (earlier.count() as u32).min(self.partitions(address) - 1))
    }

    /// Merges the views of a GPU, and says what number its vendor's library gave it.
    fn describe(&self, key: Key, views: &[&OsDevice]) -> (Gpu, Option<u32>) {
        let best = views[0];
        let mut gpu = best.pci.as_ref().map(describe_pci).unwrap_or_default();
        gpu.vendor = best.vendor();
        gpu.locality = best.locality.clone();
        gpu.board = views.iter().find_map(|view| view.serial.clone());
        gpu.model = views.iter().find_map(|view| view.model.clone()).or(gpu.model);
        gpu.uuid = match (gpu.vendor, views.iter().find_map(|view| view.uuid.as_deref())) {
            (Vendor::Amd, Some(text)) => Uuid::amd_from_hwloc(text),
            (Vendor::Nvidia, Some(text)) => Uuid::nvidia(text),
            _ => Uuid::Absent,
        };
        let Key::Partition(address, partition) = key else {
            gpu.partitions = 1;
            return (gpu, best.number());
        };
        gpu.partition = partition;
        gpu.partitions = self.partitions(address);
        gpu.peers = self.fastest_peers(address);
        if gpu.vendor == Vendor::Intel {
            let level_zero = self.on_device(address, Backend::LevelZero);
            let (nested, roots): (Vec<_>, Vec<_>) = level_zero.partition(|ze| ze.is_nested_tile());
            gpu.flat = roots.len() > 1 || gpu.partitions > 1;
            // OpenCL's one device may be a card of any number of tiles.
            let shown = if gpu.partitions > 1 { gpu.partitions } else { 0 };
            gpu.tiles = (nested.len().max(roots.len()) as u32).max(shown);
            let card = roots.iter().filter_map(|ze| Some(ze.number()? / roots.len() as u32)).min();
            let first = card.and_then(|card| card.checked_mul(gpu.partitions));
            return (gpu, first.and_then(|first| first.checked_add(partition)));
        }
        // OpenCL's numbers can count CPUs too.
        (gpu, if best.backend <= Backend::Cuda { best.number() } else { None })
    }

    fn fastest_peers(&self, address: PciAddress) -> Vec<PciAddress> {
        let links = self.links.get(&address).map_or(&[][..], Vec::as_slice);
        let fastest = links.iter().map(|&(_, bandwidth)| bandwidth).max();
        let peers = links.iter().filter(|&&(_, bandwidth)| Some(bandwidth) == fastest);
        let mut peers: Vec<_> = peers.map(|&(peer, _)| peer).collect();
        if peers.len() == links.len() {
            peers.clear();
        }
        peers.dedup();
        peers
    }
}

fn check_gpu_count(count: usize) -> Result<()> {
    if count > limits::GPUS as usize {
        bail!("the topology has more GPUs than the limit of {}", limits::GPUS);
    }
    Ok(())
}

fn describe_pci(pci: &PciDevice) -> Gpu {
    Gpu {
        vendor: Vendor::from_pci(pci.kind.vendor),
        pci: Some(pci.address),
        partitions: 1,
        locality: pci.locality.clone(),
        switch: pci.switch,
        model: pci.model.clone(),
        link_speed: pci.link_speed,
        ..Gpu::default()
    }
}

/// Gives GPUs, which come in PCI order, their vendor's index.
///
/// Numbers in names survive when a topology is cut down to part of a node, so they are preferred.
fn number(mut gpus: Vec<(Gpu, Option<u32>)>) -> Result<Vec<Gpu>> {
    for vendor in [Vendor::Amd, Vendor::Nvidia, Vendor::Intel, Vendor::Unknown] {
        let mut own: Vec<_> = gpus.iter_mut().filter(|(gpu, _)| gpu.vendor == vendor).collect();
        let mut numbers: Vec<u32> = own.iter().filter_map(|(_, number)| *number).collect();
        let taken = BTreeSet::from_iter(numbers.iter().copied());
        if taken.len() < numbers.len() {
            bail!("two {vendor} GPUs have the same name in the XML; record it again with lstopo");
        }
        if vendor != Vendor::Amd {
            // Tasks are told to count in PCI order, whatever order the recording process had.
            numbers.sort_unstable();
        }
        let mut named = numbers.into_iter();
        let mut unnamed = (0..).filter(|number| !taken.contains(number));
        for (gpu, number) in &mut own {
            let index = if number.is_some() { named.next() } else { unnamed.next() };
            gpu.index = GpuIndex::checked(index.map_or(u64::MAX, u64::from))?;
            gpu.runtime_index = Some(gpu.index);
        }
    }
    Ok(gpus.into_iter().map(|(gpu, _)| gpu).collect())
}
