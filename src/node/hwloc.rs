//! The one module that knows hwloc: turns a topology into a [`Node`].

use std::ffi::CStr;
use std::fs::File;
use std::io::Write;
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hwlocality::Topology;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::{
    DownstreamAttributes, ObjectAttributes, PCIDeviceAttributes, UpstreamAttributes,
};
use hwlocality::object::types::{OSDeviceType, ObjectType};
use hwlocality::topology::builder::{BuildFlags, TopologyBuilder, TypeFilter};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::inventory::{Backend, Inventory, Links, OsDevice, PciDevice};
use super::pci::PciKind;
use super::{Core, Domain, Fabric, Locality, Nic, Node, PciAddress};
use crate::sys::symbols::library_of;
use crate::{Context, Error, Id, IdSet, NumaId, Result, bail, join, limits, sys};

/// Variables under which hwloc reads XML without loading its plugins and libxml2, which takes
/// longer than the reading, and without writing to stderr.
pub const LEAN_LOAD_VARIABLES: [(&str, Option<&str>); 3] = [
    ("HWLOC_PLUGINS_PATH", Some("")),
    ("HWLOC_LIBXML", Some("0")),
    ("HWLOC_HIDE_ERRORS", Some("2")),
];

/// Tells one build of hwloc from another. Its API's own version often outlasts a release.
pub fn build_id() -> String {
    let file = library_of(c"hwloc_get_api_version").and_then(|file| std::fs::metadata(file).ok());
    format!("{:?}", file.map(|file| (file.ino(), file.size(), file.mtime())))
}

pub fn load(xml: &str) -> Result<Node> {
    let refused = || {
        let version = xml.split("<topology version=\"").nth(1).and_then(|rest| rest.get(..1));
        Error::new(match version {
            Some("3") => "this hwloc cannot read XML version 3; install hwloc 2.10 or later",
            _ => "hwloc finds the XML inconsistent; record it again with lstopo",
        })
    };
    if xml.len() > limits::FILE_BYTES || xml.contains('\0') {
        return Err(refused());
    }
    let builder = match in_file(xml) {
        Some((_file, path)) => builder()?.from_xml_file(path).ok(),
        None => builder()?.from_xml(xml).ok(),
    };
    read(&builder.and_then(|builder| builder.build().ok()).ok_or_else(refused)?)
}

/// hwloc 2.4 passes a string's final NUL on to libxml2, whose 2.13 refuses it aloud.
/// A string is for a process that can make no file, or has no /proc.
fn in_file(xml: &str) -> Option<(File, PathBuf)> {
    sys::check_file_size(xml.len() as u64).ok()?;
    let mut file = File::from(memfd_create(c"topology", MFdFlags::MFD_CLOEXEC).ok()?);
    file.write_all(xml.as_bytes()).ok()?;
    let path = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    File::open(&path).is_ok().then_some((file, path))
}

/// How much discovery asks.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// What Flux would find here, through every vendor's library.
    AsFlux,
    /// The same, whatever this process's cpuset.
    Whole,
    /// The whole machine from the kernel's files, which wakes no GPU.
    Buses,
}

pub fn discover(depth: Depth) -> Result<Node> {
    // The GL back end contacts an X server, and the x86 one moves the thread over every CPU.
    // The PCI one leaks, and only adds names to what Linux lists.
    let unwanted: &[&str] = match depth {
        Depth::AsFlux | Depth::Whole => &["gl"],
        Depth::Buses => &["gl", "x86", "pci", "cuda", "nvml", "opencl", "rsmi", "levelzero"],
    };
    // hwloc refuses to leave out a component that it was built without.
    let exists = |name: &&&str| Topology::builder().without_component(name).is_ok();
    let mut builder = builder()?;
    for name in unwanted.iter().filter(exists) {
        builder = builder.without_component(name).context("hwloc")?;
    }
    if depth != Depth::AsFlux {
        builder = builder.with_flags(BuildFlags::INCLUDE_DISALLOWED).context("hwloc")?;
    }
    read(&builder.build().context("hwloc cannot discover this machine")?)
}

/// Keeps the I/O devices that Flux keeps, so that both walk the same ones.
fn builder() -> Result<TopologyBuilder> {
    let mut builder = Topology::builder();
    for unused in [ObjectType::L1Cache, ObjectType::L2Cache] {
        builder = builder.with_type_filter(unused, TypeFilter::KeepNone).context("hwloc")?;
    }
    builder.with_io_type_filter(TypeFilter::KeepImportant).context("hwloc")
}

fn read(topology: &Topology) -> Result<Node> {
    let mut node = Node {
        hostname: info(topology.root_object(), "HostName"),
        cpu_model: topology
            .objects_with_type(ObjectType::Package)
            .find_map(|it| info(it, "CPUModel")),
        cores: cores(topology)?,
        domains: domains(topology)?,
        nics: nics(topology)?,
        ..Node::default()
    };
    inventory(topology)?.fill(&mut node)?;
    Ok(node)
}

fn text(text: &CStr) -> String {
    text.to_string_lossy().trim().to_owned()
}

fn info(object: &TopologyObject, name: &str) -> Option<String> {
    let found = object.infos().iter().find(|info| info.name().to_bytes() == name.as_bytes());
    found.map(|info| text(info.value()))
}

/// Collects a bitmap. The limit also ends an infinite one.
fn ids<T: Id, C: FromIterator<T>>(bits: impl Iterator<Item = impl Into<usize>>) -> Result<C> {
    bits.map(|bit| T::checked(bit.into() as u64)).collect()
}

fn numa_id(domain: &TopologyObject) -> Result<NumaId> {
    NumaId::checked(domain.os_index().map_or(u64::MAX, |index| index as u64))
}

fn position_above(object: &TopologyObject, kind: ObjectType) -> Option<u32> {
    object.first_ancestor_with_type(kind).map(|found| found.logical_index() as u32)
}

fn cores(topology: &Topology) -> Result<Vec<Core>> {
    let has_cores = topology.objects_with_type(ObjectType::Core).next().is_some();
    let level = if has_cores { ObjectType::Core } else { ObjectType::PU };
    let read_core = |core: &TopologyObject| {
        let cpus: Vec<_> = core.cpuset().map_or(Ok(Vec::new()), |set| ids(set.iter_set()))?;
        // Ordinary memory comes before high-bandwidth memory among an object's children.
        let mut above = std::iter::once(core).chain(core.ancestors());
        let numa = match above.find_map(|object| object.memory_children().next()) {
            Some(memory) => numa_id(memory)?,
            None => numa_of(core)?.first().unwrap_or_default(),
        };
        if cpus.is_empty() {
            bail!("core {} has no CPUs; record the XML again with lstopo", core.logical_index());
        }
        Ok(Core { cpus, numa, l3: position_above(core, ObjectType::L3Cache) })
    };
    let cores = topology.objects_with_type(level).map(read_core).collect::<Result<Vec<_>>>()?;
    let threads = cores.iter().flat_map(|core| &core.cpus);
    if threads.clone().count() != threads.copied().collect::<IdSet<_>>().len() {
        bail!("two cores share a CPU in the XML; record it again with lstopo");
    }
    Ok(cores)
}

fn domains(topology: &Topology) -> Result<Vec<Domain>> {
    let mut domains = Vec::new();
    for domain in topology.objects_with_type(ObjectType::NUMANode) {
        domains.push(Domain {
            id: numa_id(domain)?,
            cpus: locality_of(domain)?.cpus,
            package: position_above(domain, ObjectType::Package),
            memory: domain.total_memory(),
            kind: domain.subtype().map(|kind| kind.to_string_lossy().into_owned()),
            distances: Vec::new(),
        });
    }
    domains.sort_by_key(|domain| domain.id);

    let matrices = topology.distances_with_type(None, ObjectType::NUMANode).context("hwloc")?;
    let is_latency = |name: &CStr| name.to_bytes().ends_with(b"Latency");
    let Some(matrix) = matrices.iter().find(|matrix| matrix.name().is_none_or(is_latency)) else {
        return Ok(domains);
    };
    let listed: Vec<_> = matrix.objects().map(|object| numa_id(object?).ok()).collect();
    let row_of = |domain: &Domain| listed.iter().position(|&id| id == Some(domain.id));
    if let Some(rows) = domains.iter().map(row_of).collect::<Option<Vec<usize>>>() {
        for (domain, from) in domains.iter_mut().zip(&rows) {
            let latencies = &matrix.distances()[from * listed.len()..];
            domain.distances = rows.iter().map(|&to| latencies[to].min(0xffff) as u32).collect();
        }
    }
    Ok(domains)
}

/// The complete set also has domains that hwloc leaves out because they have no usable memory.
fn numa_of(object: &TopologyObject) -> Result<IdSet<NumaId>> {
    let set = object.complete_nodeset().filter(|set| set.weight().is_some()).or(object.nodeset());
    set.map_or(Ok(IdSet::default()), |set| ids(set.iter_set()))
}

fn locality_of(object: &TopologyObject) -> Result<Locality> {
    let mut above = std::iter::once(object).chain(object.ancestors());
    let Some((object, cpus)) = above.find_map(|object| Some((object, object.cpuset()?))) else {
        return Ok(Locality::default());
    };
    Ok(Locality { cpus: ids(cpus.iter_set())?, numa: numa_of(object)? })
}

fn pci_attributes(object: &TopologyObject) -> Option<&PCIDeviceAttributes> {
    match object.attributes()? {
        ObjectAttributes::PCIDevice(pci) => Some(pci),
        ObjectAttributes::Bridge(bridge) => match bridge.upstream_attributes()? {
            UpstreamAttributes::PCI(pci) => Some(pci),
        },
        _ => None,
    }
}

fn buses_below(object: &TopologyObject) -> Option<RangeInclusive<u8>> {
    let ObjectAttributes::Bridge(bridge) = object.attributes()? else { return None };
    let DownstreamAttributes::PCI(pci) = bridge.downstream_attributes()?;
    Some(pci.secondary_bus()..=pci.subordinate_bus())
}

fn pci_address(object: &TopologyObject) -> Option<PciAddress> {
    let pci = pci_attributes(object)?;
    let (bus, device, function) = (pci.bus_id(), pci.bus_device(), pci.function());
    Some(PciAddress { domain: pci.domain().into(), bus, device, function })
}

fn pci_kind(object: &TopologyObject) -> Option<PciKind> {
    let pci = pci_attributes(object)?;
    Some(PciKind { class: pci.class_id(), vendor: pci.vendor_id(), device: pci.device_id() })
}

fn pci_device(object: &TopologyObject) -> Result<Option<PciDevice>> {
    let (Some(address), Some(kind)) = (pci_address(object), pci_kind(object)) else {
        return Ok(None);
    };
    Ok(Some(PciDevice {
        address,
        kind,
        locality: locality_of(object)?,
        // A device hangs on a switch's downstream port, which hangs on its upstream port.
        switch: object.ancestors().nth(1).and_then(pci_address),
        model: info(object, "PCIDevice"),
        link_speed: pci_attributes(object).map_or(0, |pci| (pci.link_speed() * 1000.0) as u32),
    }))
}

fn is_gpu(object: &TopologyObject) -> bool {
    pci_kind(object).is_some_and(PciKind::is_gpu)
}

fn inventory(topology: &Topology) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    for object in topology.objects_with_type(ObjectType::PCIDevice) {
        inventory.has_pci_devices = true;
        if is_gpu(object) {
            inventory.pci_gpus.extend(pci_device(object)?);
        }
    }
    for object in topology.objects_with_type(ObjectType::OSDevice) {
        // hwloc 3 tells the back end only by the subtype.
        let stated = info(object, "Backend");
        let has_backend_info = stated.is_some();
        let name = stated.or_else(|| object.subtype().map(text));
        let Some(backend) = name.as_deref().and_then(Backend::from_name) else { continue };
        let parent = object.first_ancestor_with_type(ObjectType::PCIDevice);
        // hwloc before 2.12 hangs a GPU's further partitions on the bridge above it.
        let sibling = || {
            let bridge = object.parent().filter(|up| up.object_type() == ObjectType::Bridge)?;
            let mut gpus = bridge.io_children().filter(|child| is_gpu(child));
            let first = gpus.next()?;
            (backend == Backend::Rsmi && gpus.next().is_none()).then_some(first)
        };
        inventory.devices.push(OsDevice {
            backend,
            has_backend_info,
            name: object.name().map(text).unwrap_or_default(),
            pci: parent.or_else(sibling).map_or(Ok(None), pci_device)?,
            is_under_pci: parent.is_some(),
            locality: locality_of(object)?,
            uuid: info(object, "AMDUUID").or_else(|| info(object, "NVIDIAUUID")),
            serial: info(object, "AMDSerial").or_else(|| info(object, "NVIDIASerial")),
            maker: info(object, "GPUVendor"),
            model: info(object, "GPUModel").or_else(|| info(object, "LevelZeroModel")),
        });
    }
    inventory.links = links(topology)?;
    Ok(inventory)
}

fn links(topology: &Topology) -> Result<Links> {
    let mut links = Links::new();
    for matrix in topology.distances(None).context("hwloc")? {
        if !matrix.name().is_some_and(|name| name.to_bytes().ends_with(b"Bandwidth")) {
            continue;
        }
        let address = |object: Option<&TopologyObject>| {
            pci_address(object?.first_ancestor_with_type(ObjectType::PCIDevice)?)
        };
        let ends: Vec<_> = matrix.objects().map(address).collect();
        for (from, row) in ends.iter().zip(matrix.distances().chunks(ends.len().max(1))) {
            let others = ends.iter().zip(row).filter(|&(to, _)| to != from);
            let row = others.filter_map(|(&to, &bandwidth)| Some((to?, bandwidth))).collect();
            if let Some(from) = *from {
                links.entry(from).or_insert(row);
            }
        }
    }
    Ok(links)
}

fn nics(topology: &Topology) -> Result<Vec<Nic>> {
    let mut nics = Vec::new();
    for object in topology.objects_with_type(ObjectType::PCIDevice) {
        let named = |kind: OSDeviceType, prefix: &str| {
            let devices = object.io_children().filter(|child| match child.attributes() {
                Some(ObjectAttributes::OSDevice(device)) => device.device_type() == kind,
                _ => false,
            });
            let mut devices = devices.filter_map(|child| Some((text(child.name()?), child)));
            devices.find(|(name, _)| name.starts_with(prefix))
        };
        let rdma = named(OSDeviceType::OpenFabrics, "");
        let is_rdma = rdma.is_some();
        let name = named(OSDeviceType::Network, "cxi").or(rdma);
        let Some((name, device)) = name.or_else(|| named(OSDeviceType::Network, "")) else {
            continue;
        };
        let Some(pci) = pci_device(object)? else { continue };
        let state = |port: u32| info(device, &format!("Port{port}State"));
        let mut ports = (1..).map_while(|port| Some((port, state(port)?)));
        let active = ports.find(|(_, state)| Nic::is_active(state)).map(|(port, _)| port);
        let gid = info(device, &format!("Port{}GID0", active.unwrap_or(1)));
        nics.push(Nic {
            name,
            interface: named(OSDeviceType::Network, "").map(|(name, _)| name),
            model: (pci.kind.vendor, pci.kind.device),
            network: gid.map(|gid| join(gid.split(':').take(4), ":")),
            bridges: object.ancestors().filter_map(buses_below).collect(),
            port: if state(1).is_some() { active } else { Some(1) },
            fabric: match (pci.kind.is_slingshot(), is_rdma) {
                (true, _) => Fabric::Slingshot,
                (_, true) if pci.kind.is_ethernet() => Fabric::Roce,
                (_, true) => Fabric::InfiniBand,
                _ => Fabric::Ethernet,
            },
            pci: pci.address,
            locality: pci.locality,
            switch: pci.switch,
            link_speed: pci.link_speed,
        });
    }
    Ok(nics)
}
