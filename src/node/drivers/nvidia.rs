//! NVIDIA GPUs as the driver lists them in procfs.

use std::io::ErrorKind;
use std::path::Path;

use super::{Device, Listing, sorted_entries};
use crate::node::{PciAddress, Uuid};
use crate::{limits, sys};

pub fn read(root: &Path) -> Listing {
    let mut devices = Vec::new();
    let mut access = Vec::new();
    for (pci, folder) in sorted_entries::<PciAddress>(&root.join("proc/driver/nvidia/gpus")) {
        let information = std::fs::read_to_string(folder.join("information")).unwrap_or_default();
        let value = |name: &str| {
            let pairs = information.lines().filter_map(|line| line.split_once(':'));
            pairs
                .map(|(key, value)| (key, value.trim()))
                .find(|&(key, _)| key == name)
                .map(|(_, value)| value)
        };
        if value("GPU Excluded") == Some("Yes") || devices.len() == limits::GPUS as usize {
            continue;
        }
        let minor = value("Device Minor").and_then(|minor| minor.parse::<u32>().ok());
        access.push(
            minor.map_or(Ok(()), |minor| {
                sys::device_access(&root.join(format!("dev/nvidia{minor}")))
            }),
        );
        devices.push(Device {
            pci,
            slot: pci.function.into(),
            index: devices.len() as u32,
            uuid: value("GPU UUID").map_or(Uuid::Absent, Uuid::nvidia),
            is_open: true,
        });
    }
    // The driver makes its device files on first use, so a missing one is closed only where
    // others exist, as in a container.
    let is_missing = |access: &std::io::Result<()>| {
        access.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    if !access.iter().all(is_missing) {
        for (device, access) in devices.iter_mut().zip(&access) {
            device.is_open = access.is_ok();
        }
    }
    Listing { devices, is_partial: false }
}
