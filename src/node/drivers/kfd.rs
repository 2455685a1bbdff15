//! AMD GPUs as the kernel's compute driver lists them, which is what ROCr reads.

use std::path::Path;

use super::{Device, Listing, sorted_entries};
use crate::node::{PciAddress, Uuid, Vendor};
use crate::{limits, sys};

pub fn read(root: &Path) -> Listing {
    let mut listing = Listing { vendor: Vendor::Amd, devices: Vec::new(), denied: 0 };
    let mut index = 0;
    for (_, folder) in sorted_entries::<u32>(&root.join("sys/class/kfd/kfd/topology/nodes"), "") {
        match std::fs::read_to_string(folder.join("properties")) {
            Ok(properties) => match parse(root, &properties, index, &listing.devices) {
                Some(device) if index < limits::GPUS => listing.devices.push(device),
                _ => continue,
            },
            // A device cgroup denies reading the GPUs that it hides. CPU nodes are never denied.
            Err(_) => listing.denied += 1,
        }
        index += 1;
    }
    listing
}

fn parse(root: &Path, properties: &str, index: u32, earlier: &[Device]) -> Option<Device> {
    let value = |name: &str| {
        let mut rests = properties.lines().filter_map(|line| line.strip_prefix(name));
        rests.find_map(|rest| rest.strip_prefix(' ')?.trim().parse().ok())
    };
    value("simd_count").filter(|&count: &u64| count > 0)?;
    let location = value("location_id")?;
    let pci = PciAddress {
        domain: value("domain").unwrap_or(0).try_into().ok()?,
        bus: (location >> 8) as u8,
        device: (location >> 3 & 0x1f) as u8,
        function: 0,
    };
    // The partition number is in the function bits, in the top four bits, or nowhere.
    let stated = (location & 7 | location >> 28 & 0xf) as u32;
    let taken = earlier.iter().filter(|other| other.pci == pci).map(|other| other.slot + 1);
    let minor = value("drm_render_minor").and_then(|minor| u32::try_from(minor).ok());
    let render = minor.map(|minor| root.join(format!("dev/dri/renderD{minor}")));
    Some(Device {
        pci,
        slot: taken.fold(stated, u32::max),
        index,
        uuid: value("unique_id").map_or(Uuid::Absent, Uuid::amd),
        is_open: render.is_none_or(|path| sys::device_access(&path).is_ok()),
        minor,
        has_instances: false,
        is_unknown: false,
    })
}
