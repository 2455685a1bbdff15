//! A node as plain owned data: cores, NUMA domains, GPUs and NICs.

pub mod cache;
pub mod drivers;
mod gpu;
mod hwloc;
mod inventory;
pub mod live;
pub mod models;
mod pci;
mod uuid;
mod xml;

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub use gpu::{Gpu, Vendor};
pub use hwloc::LEAN_LOAD_VARIABLES;
pub use pci::PciAddress;
pub use uuid::Uuid;

use crate::{CoreId, Cpu, Id, IdSet, NumaId, Result, bail};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The host that the XML was recorded on.
    pub hostname: Option<String>,
    pub cpu_model: Option<String>,
    /// Cores, at the position of their id.
    pub cores: Vec<Core>,
    /// NUMA domains in ascending order, with those that have no CPUs.
    pub domains: Vec<Domain>,
    /// The GPUs that Flux counts, at the position of their id.
    pub gpus: Vec<Gpu>,
    /// GPUs that only the PCI bus, Level Zero or a driver shows, in the vendors' order.
    pub uncounted_gpus: Vec<Gpu>,
    /// How many GPUs Flux counts if it does not merge the back ends of one device.
    pub gpu_backend_count: usize,
    pub nics: Vec<Nic>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Core {
    /// Its usable hardware threads, in ascending order. Never empty.
    pub cpus: Vec<Cpu>,
    /// The domain of its ordinary memory.
    pub numa: NumaId,
    /// Its L3 cache, counted over the node.
    pub l3: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    pub id: NumaId,
    pub cpus: IdSet<Cpu>,
    /// Its package, counted over the node.
    pub package: Option<u32>,
    /// Its size in bytes.
    pub memory: u64,
    /// What hwloc takes it for, such as `HBM` or `GPUMemory`.
    pub kind: Option<String>,
    /// Its relative latency to each domain, in the order of [`Node::domains`]; empty if unknown.
    pub distances: Vec<u32>,
}

/// The part of a node that a device is attached to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Locality {
    pub numa: IdSet<NumaId>,
    /// The closest CPUs, which can be fewer than the domains hold.
    pub cpus: IdSet<Cpu>,
}

/// The kind of network that an adapter belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fabric {
    Slingshot,
    InfiniBand,
    /// RDMA over Ethernet.
    Roce,
    /// Anything else.
    Ethernet,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Nic {
    /// The name of its RDMA or CXI device, or else of its interface.
    pub name: String,
    /// The name of its network interface.
    pub interface: Option<String>,
    pub fabric: Fabric,
    /// Its PCI vendor and device ids.
    pub model: (u16, u16),
    /// The subnet prefix of its port, as in `fe80:0000:0000:0000`.
    pub network: Option<String>,
    /// Its first port that is not known to be down.
    pub port: Option<u32>,
    pub pci: PciAddress,
    pub locality: Locality,
    /// The nearest PCIe switch above it.
    pub switch: Option<PciAddress>,
    /// The buses below each bridge above it, up to the host's.
    pub bridges: Vec<RangeInclusive<u8>>,
    /// Its PCIe link in MB/s; 0 if unknown.
    pub link_speed: u32,
}

impl Nic {
    /// How many PCI bridges are above both it and a GPU. The first is the host's.
    pub fn depth_with(&self, gpu: &Gpu) -> usize {
        let Some(pci) = gpu.pci.filter(|pci| pci.domain == self.pci.domain) else { return 0 };
        self.bridges.iter().filter(|buses| buses.contains(&pci.bus)).count()
    }

    /// Whether a port's state, as hwloc or sysfs writes it, is "active".
    fn is_active(state: &str) -> bool {
        state.starts_with('4')
    }
}

impl Node {
    /// Reads hwloc XML, however it was saved or edited.
    pub fn from_xml(text: &str) -> Result<Self> {
        hwloc::load(&xml::normalize(text)?)
    }

    /// Reads XML that hwloc has just exported, which needs no second look.
    pub fn from_exported_xml(text: &str) -> Result<Self> {
        if xml::is_hwloc_export(text)
            && let Ok(node) = hwloc::load(text)
        {
            return Ok(node);
        }
        Self::from_xml(text)
    }

    /// Discovers the machine that this process runs on, as Flux would.
    pub fn discover() -> Result<Self> {
        hwloc::discover(hwloc::Depth::AsFlux)
    }

    /// The same, with the CPUs and the memory that this process's cpuset lacks.
    pub fn discover_whole() -> Result<Self> {
        hwloc::discover(hwloc::Depth::Whole)
    }

    /// The same node, where the cores that have threads among `cpus` have no others.
    pub fn confined_to(&self, cpus: &IdSet<Cpu>) -> Self {
        let mut node = self.clone();
        for id in self.cores_of(cpus).iter() {
            node.cores[id.position()].cpus.retain(|&cpu| cpus.contains(cpu));
        }
        node
    }

    pub fn core_ids(&self) -> IdSet<CoreId> {
        IdSet::below(self.cores.len())
    }

    /// The core with an id that [`Node::check_cores`] has passed.
    pub fn core(&self, id: CoreId) -> &Core {
        &self.cores[id.position()]
    }

    pub fn check_cores(&self, cores: &IdSet<CoreId>) -> Result<()> {
        let (known, beyond) = (self.core_ids(), cores.without(&self.core_ids()));
        if known.is_empty() {
            bail!("the topology lists no cores; record the whole node with lstopo");
        }
        if !beyond.is_empty() {
            bail!("cores {beyond} are not on this node, which has {known}; correct the ids in R");
        }
        Ok(())
    }

    pub fn cpus_of(&self, cores: impl IntoIterator<Item = CoreId>) -> IdSet<Cpu> {
        cores.into_iter().flat_map(|id| &self.core(id).cpus).copied().collect()
    }

    pub fn cpus(&self) -> IdSet<Cpu> {
        self.cpus_of(self.core_ids().iter())
    }

    /// The cores that have a thread among `cpus`.
    pub fn cores_of(&self, cpus: &IdSet<Cpu>) -> IdSet<CoreId> {
        let has_thread = |&id: &CoreId| self.core(id).cpus.iter().any(|&cpu| cpus.contains(cpu));
        (0..self.cores.len() as u32).map(CoreId).filter(has_thread).collect()
    }

    pub fn numa_of(&self, cores: impl IntoIterator<Item = CoreId>) -> IdSet<NumaId> {
        cores.into_iter().map(|id| self.core(id).numa).collect()
    }

    /// The domains that hold the ordinary memory of some cores. For a domain without memory, the
    /// nearest that has some.
    pub fn memory_of(&self, cores: &IdSet<CoreId>) -> IdSet<NumaId> {
        let filled = self.domains.iter().filter(|domain| domain.memory > 0).map(|domain| domain.id);
        let nearest = |own: NumaId| {
            if filled.clone().any(|id| id == own) {
                return own;
            }
            let target = IdSet::from_iter([own]);
            let ordinary = self.numa_of(self.core_ids().iter());
            let remoteness = |&id: &NumaId| (!ordinary.contains(id), self.distance(id, &target));
            filled.clone().min_by_key(remoteness).unwrap_or(own)
        };
        self.numa_of(cores.iter()).iter().map(nearest).collect()
    }

    /// The high-bandwidth memory beside some cores. Where hwloc names no kind, it is the second,
    /// smaller memory of those cores: slow tiers are larger.
    pub fn fast_memory_of(&self, cores: &IdSet<CoreId>) -> IdSet<NumaId> {
        let (cpus, own, ordinary) = (
            self.cpus_of(cores.iter()),
            self.numa_of(cores.iter()),
            self.numa_of(self.core_ids().iter()),
        );
        let usual = self
            .domains
            .iter()
            .filter(|domain| own.contains(domain.id))
            .map(|domain| domain.memory)
            .max();
        let is_fast = |domain: &&Domain| match domain.kind.as_deref() {
            Some(kind) => ["HBM", "MCDRAM", "SPM"].contains(&kind),
            None => !ordinary.contains(domain.id) && Some(domain.memory) < usual,
        };
        let beside =
            self.domains.iter().filter(|domain| domain.memory > 0 && domain.cpus.intersects(&cpus));
        beside.filter(is_fast).map(|domain| domain.id).collect()
    }

    pub fn all_gpus(&self) -> impl Iterator<Item = &Gpu> + Clone {
        self.gpus.iter().chain(&self.uncounted_gpus)
    }

    /// The GPUs that ids in R name. Where Flux counts none, R was written by hand for the others.
    pub fn numbered_gpus(&self) -> &[Gpu] {
        if self.gpus.is_empty() { &self.uncounted_gpus } else { &self.gpus }
    }

    /// Whether a device's locality says nothing: it covers all of several domains, or none.
    pub fn lacks_locality(&self, Locality { numa, .. }: &Locality) -> bool {
        // Both ends come first, so that a narrow locality is ruled out at once.
        let mut cores = self.cores.first().into_iter().chain(self.cores.iter().rev());
        let has_several = || self.cores.iter().any(|core| core.numa != self.cores[0].numa);
        numa.is_empty() || cores.all(|core| numa.contains(core.numa)) && has_several()
    }

    /// How far a domain is from the nearest of `targets`: 0 if it is one of them, otherwise
    /// ordered by NUMA latency and then by package.
    pub fn distance(&self, from: NumaId, targets: &IdSet<NumaId>) -> u32 {
        const UNKNOWN_LATENCY: u32 = 20;
        if targets.contains(from) {
            return 0;
        }
        let find = |id| self.domains.binary_search_by_key(&id, |domain| domain.id).ok();
        let between = |target| {
            let (from, to) = (&self.domains[find(from)?], find(target)?);
            let latency = from.distances.get(to).copied().unwrap_or(UNKNOWN_LATENCY);
            Some(2 * latency + 1 + u32::from(from.package != self.domains[to].package))
        };
        targets.iter().filter_map(between).min().unwrap_or(2 * UNKNOWN_LATENCY + 2)
    }
}
