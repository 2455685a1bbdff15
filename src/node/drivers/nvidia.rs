//! NVIDIA GPUs as the driver lists them in procfs.

use std::io::ErrorKind;
use std::path::Path;

use super::{Device, Listing, sorted_entries};
use crate::node::{PciAddress, Uuid, Vendor};
use crate::{limits, sys};

pub fn read(root: &Path) -> Listing {
    let mut devices = Vec::new();
    let mut all_missing = true;
    for (pci, folder) in sorted_entries::<PciAddress>(&root.join("proc/driver/nvidia/gpus"), "") {
        let information = std::fs::read_to_string(folder.join("information")).unwrap_or_default();
        let value = |name: &str| {
            let mut rests = information.lines().filter_map(|line| line.strip_prefix(name));
            rests.find_map(|rest| rest.strip_prefix(':')).map(str::trim)
        };
        if value("GPU Excluded") == Some("Yes") || devices.len() == limits::GPUS as usize {
            continue;
        }
        let minor = value("Device Minor").and_then(|minor| minor.parse::<u32>().ok());
        let file = minor.map(|minor| root.join(format!("dev/nvidia{minor}")));
        let refusal = file.and_then(|file| sys::device_access(&file).err());
        all_missing &= refusal.as_ref().is_some_and(|error| error.kind() == ErrorKind::NotFound);
        let instances = |minor| {
            let folder = root.join(format!("proc/driver/nvidia/capabilities/gpu{minor}/mig"));
            sorted_entries::<u32>(&folder, "gi")
        };
        devices.push(Device {
            pci,
            slot: pci.function.into(),
            index: devices.len() as u32,
            uuid: value("GPU UUID").map_or(Uuid::Absent, Uuid::nvidia),
            is_open: refusal.is_none(),
            minor,
            has_instances: minor.is_some_and(|minor| !instances(minor).is_empty()),
            is_unknown: value("Model") == Some("Unknown"),
        });
    }
    // The driver makes its device files on first use, so a missing one is closed only where
    // others exist, as in a container.
    for device in &mut devices {
        device.is_open |= all_missing;
    }
    Listing { vendor: Vendor::Nvidia, devices, denied: 0 }
}
