//! What only a health check asks the kernel: whether GPUs work, and the memory and links as they are now.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Device, Drivers, Listing, nics, sorted_entries};
use crate::node::{Fabric, Gpu, Node, PciAddress, Vendor};
use crate::sys;

/// Why no job can use a GPU.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The file, and what is wrong with it.
    Closed(String),
    /// The driver lists it, but could not identify it.
    Unknown,
    /// The topology has it on the bus, and no driver has it.
    Unlisted,
}

/// One PCIe link, as the slower and narrower of its two ends allows.
pub struct Link {
    pub width: u32,
    pub most_width: u32,
    /// In GT/s. An idle GPU lowers the first.
    pub speed: f64,
    pub most_speed: f64,
}

impl Link {
    /// In MB/s, as hwloc reckons it.
    fn rate(&self, speed: f64) -> u32 {
        let payload = if speed <= 5.0 { 8.0 / 10.0 } else { 128.0 / 130.0 };
        (speed * payload * 125.0 * f64::from(self.width)) as u32
    }
}

/// A device cgroup refuses with EPERM, and a file's own mode with EACCES.
fn is_withheld(file: &Path) -> bool {
    sys::device_access(file).is_err_and(|error| error.raw_os_error() == Some(libc::EPERM))
}

impl Drivers {
    /// Whether a device cgroup keeps this process from some GPUs.
    pub fn is_contained(&self) -> bool {
        self.listings.iter().any(|listing| {
            let mut files = listing.devices.iter().filter_map(|device| self.file(listing, device));
            listing.denied > 0 || files.any(|file| is_withheld(&file))
        })
    }

    fn file(&self, listing: &Listing, device: &Device) -> Option<PathBuf> {
        let name = if listing.vendor == Vendor::Amd { "dev/dri/renderD" } else { "dev/nvidia" };
        Some(self.root.join(format!("{name}{}", device.minor?)))
    }

    /// What keeps users from a device file. Root could open it whatever its mode.
    fn fault_of_file(&self, file: &Path) -> Option<Fault> {
        let is_for_users = |status: Metadata| {
            status.mode() & 0o006 == 0o006 || status.gid() != 0 && status.mode() & 0o060 == 0o060
        };
        let cause = match sys::device_access(file) {
            _ if is_withheld(file) => return None,
            Err(error) if error.kind() == ErrorKind::NotFound => "is missing".to_owned(),
            Err(error) => format!("is refused: {error}"),
            Ok(()) if is_for_users(file.metadata().ok()?) => return None,
            Ok(()) => "is not for users to read and write".to_owned(),
        };
        Some(Fault::Closed(format!("/{} {cause}", file.strip_prefix(&self.root).ok()?.display())))
    }

    fn fault(&self, listing: &Listing, device: &Device) -> Option<Fault> {
        let common = if listing.vendor == Vendor::Amd { "dev/kfd" } else { "dev/nvidiactl" };
        // NVIDIA's driver makes its files on first use, so a device without one can count as open.
        let own = self.file(listing, device).filter(|file| !device.is_open || file.exists());
        let common = Some(self.root.join(common))
            .filter(|file| listing.vendor == Vendor::Amd || file.exists());
        let closed = own.iter().chain(&common).find_map(|file| self.fault_of_file(file));
        if device.is_unknown { Some(Fault::Unknown) } else { closed }
    }

    fn fault_of_intel(&self, pci: PciAddress) -> Option<Fault> {
        if self.has_vanished(pci) {
            return Some(Fault::Unlisted);
        }
        let card = Some(self.pci_folder(pci)).filter(|card| card.exists())?;
        let minors = sorted_entries::<u32>(&card.join("drm"), "renderD");
        let file = |(minor, _): &(u32, _)| self.root.join(format!("dev/dri/renderD{minor}"));
        let has_driver = card.join("drm").exists() || card.join("tile0").exists();
        if has_driver {
            minors.iter().find_map(|it| self.fault_of_file(&file(it)))
        } else {
            Some(Fault::Unlisted)
        }
    }

    /// The faults of the node's GPUs, whatever this process's share of them. `recorded` is as hwloc has it.
    pub fn faults(&self, recorded: &Node) -> Vec<(PciAddress, Fault)> {
        let mut faults = Vec::new();
        for listing in &self.listings {
            let own = |device: &Device| Some((device.pci, self.fault(listing, device)?));
            faults.extend(listing.devices.iter().filter_map(own));
        }
        for gpu in recorded.all_gpus().filter(|gpu| gpu.vendor == Vendor::Intel) {
            faults.extend(gpu.pci.and_then(|pci| Some((pci, self.fault_of_intel(pci)?))));
        }
        let is_unlisted = |gpu: &&Gpu| self.lacks(recorded, gpu, Gpu::shares_device_with);
        let unlisted = recorded.uncounted_gpus.iter().filter(is_unlisted);
        faults.extend(unlisted.filter_map(|gpu| Some((gpu.pci?, Fault::Unlisted))));
        faults.dedup();
        faults
    }

    /// How many GPUs work, of the vendors whose GPUs a scheduler hands out.
    pub fn working_gpus(&self, recorded: &Node) -> usize {
        let scheduled = recorded.numbered_gpus();
        let is_scheduled =
            |listing: &&Listing| scheduled.iter().any(|gpu| gpu.vendor == listing.vendor);
        let working = |listing: &Listing| {
            let sound =
                listing.devices.iter().filter(|device| self.fault(listing, device).is_none());
            listing.denied + sound.count()
        };
        let others = scheduled.iter().filter(|gpu| match (gpu.vendor, gpu.pci) {
            (Vendor::Intel, Some(pci)) => self.fault_of_intel(pci).is_none(),
            (vendor, _) => !vendor.takes_uuids(),
        });
        self.listings.iter().filter(is_scheduled).map(working).sum::<usize>() + others.count()
    }

    /// A sandbox may show no bus at all.
    fn shows_bus(&self) -> bool {
        self.root.join("sys/bus/pci/devices").read_dir().is_ok_and(|mut all| all.next().is_some())
    }

    fn has_vanished(&self, pci: PciAddress) -> bool {
        self.shows_bus() && !self.pci_folder(pci).exists()
    }

    /// Whether most of a topology's GPUs are on this machine's bus, whatever host it names.
    pub fn confirm(&self, node: &Node) -> bool {
        let addresses = node.all_gpus().filter_map(|gpu| gpu.pci);
        2 * addresses.clone().filter(|&pci| self.pci_folder(pci).exists()).count()
            > addresses.count()
    }

    fn pci_folder(&self, pci: PciAddress) -> PathBuf {
        self.root.join(format!("sys/bus/pci/devices/{pci}"))
    }

    /// The links from a device up to the CPU. Some GPUs have a switch on the card, so their own
    /// link is always whole.
    pub fn links(&self, pci: PciAddress) -> Vec<Link> {
        let number = |folder: &Path, name: &str| {
            let text = std::fs::read_to_string(folder.join(name)).ok()?;
            // A width that is unknown reads as 255, and that of a virtual function as 0.
            text.split_whitespace()
                .next()?
                .parse::<f64>()
                .ok()
                .filter(|&it| it != 255.0 && it != 0.0)
        };
        let link = |ends: &[&Path]| {
            let most = |name| ends.iter().filter_map(|end| number(end, name)).reduce(f64::min);
            let most_speed = most("max_link_speed")?;
            Some(Link {
                width: number(ends[0], "current_link_width")? as u32,
                most_width: most("max_link_width")? as u32,
                speed: number(ends[0], "current_link_speed").unwrap_or(most_speed),
                most_speed,
            })
        };
        let folder = self.pci_folder(pci).canonicalize().unwrap_or_default();
        Vec::from_iter(folder.ancestors()).chunks(2).map_while(link).collect()
    }

    /// Gives a node its memory, ports and links as they are now. A GPU's link counts at the speed
    /// that it has under load.
    pub fn refresh(&self, node: &mut Node) {
        nics::repair(&self.root, node);
        for nic in &mut node.nics {
            let link = self.links(nic.pci).into_iter().next();
            nic.link_speed = link.map_or(nic.link_speed, |link| link.rate(link.speed));
            let listed = match (nic.fabric, &nic.interface) {
                (Fabric::Slingshot, Some(name)) => format!("sys/class/net/{name}"),
                (Fabric::InfiniBand | Fabric::Roce, _) => {
                    format!("sys/class/infiniband/{}", nic.name)
                }
                _ => continue,
            };
            if self.has_vanished(nic.pci) || self.shows_bus() && !self.root.join(listed).exists() {
                nic.port = None;
            }
        }
        for gpu in node.gpus.iter_mut().chain(&mut node.uncounted_gpus) {
            let link = gpu.pci.and_then(|pci| self.links(pci).into_iter().next());
            gpu.link_speed =
                link.map_or(gpu.link_speed, |link| link.rate(link.most_speed.max(link.speed)));
        }
        for domain in &mut node.domains {
            let file = self.root.join(format!("sys/devices/system/node/node{}/meminfo", domain.id));
            let text = std::fs::read_to_string(file).unwrap_or_default();
            let total =
                text.split("MemTotal:").nth(1).and_then(|rest| rest.split_whitespace().next());
            let kilobytes = total.and_then(|number| number.parse::<u64>().ok());
            domain.memory = kilobytes.map_or(domain.memory, |size| size.saturating_mul(1024));
        }
    }
}
