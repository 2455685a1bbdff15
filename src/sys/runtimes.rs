//! Asks a vendor's runtime which GPUs this process has. A runtime reads its variables once, starts
//! threads and can hang, so only a child that does nothing else may call these.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use serde::{Deserialize, Serialize};

use super::library::{Library, call};
use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display, clap::ValueEnum)]
pub enum Runtime {
    #[display("CUDA")]
    Cuda,
    #[display("ROCr")]
    Rocr,
    #[display("HIP")]
    Hip,
    #[display("Level Zero")]
    LevelZero,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    /// As in `0000:d1:00.0`.
    pub pci: String,
    /// Only ROCr is asked for it, as AMD's partitions share an address.
    pub uuid: Option<String>,
}

impl Runtime {
    pub fn libraries(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &["libcuda.so.1"],
            Self::Rocr => &["libhsa-runtime64.so.1"],
            Self::Hip => {
                &["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"]
            }
            Self::LevelZero => &["libze_loader.so.1"],
        }
    }

    /// `None` if it is not installed.
    pub fn devices(self) -> Option<Result<Vec<Device>>> {
        let rocm = PathBuf::from(std::env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
        let names = || self.libraries().iter().map(PathBuf::from);
        let library = names()
            .chain(names().map(|name| rocm.join("lib").join(name)))
            .find_map(Library::open)?;
        Some(match self {
            Self::Cuda => cuda(&library),
            Self::Rocr => rocr(&library),
            Self::Hip => hip(&library),
            Self::LevelZero => level_zero(&library),
        })
    }
}

const NO_DEVICE: c_uint = 100;
const TEXT_BYTES: usize = 64;
type Text = [u8; TEXT_BYTES];

fn text(bytes: &Text) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

fn cuda(library: &Library) -> Result<Vec<Device>> {
    let (mut count, mut devices) = (0, Vec::new());
    call!(library.cuInit(0 => c_uint) or NO_DEVICE);
    call!(library.cuDeviceGetCount(&raw mut count => *mut c_int));
    for ordinal in 0..count {
        let (mut device, mut pci): (_, Text) = (0, [0; TEXT_BYTES]);
        call!(library.cuDeviceGet(&raw mut device => *mut c_int, ordinal => c_int));
        call!(library.cuDeviceGetPCIBusId(pci.as_mut_ptr() => *mut u8, TEXT_BYTES as c_int => c_int, device => c_int));
        devices.push(Device { pci: text(&pci), uuid: None });
    }
    Ok(devices)
}

fn hip(library: &Library) -> Result<Vec<Device>> {
    let (mut count, mut devices) = (0, Vec::new());
    call!(library.hipGetDeviceCount(&raw mut count => *mut c_int) or NO_DEVICE);
    for device in 0..count {
        let mut pci: Text = [0; TEXT_BYTES];
        call!(library.hipDeviceGetPCIBusId(pci.as_mut_ptr() => *mut u8, TEXT_BYTES as c_int => c_int, device => c_int));
        devices.push(Device { pci: text(&pci), uuid: None });
    }
    Ok(devices)
}

fn rocr(library: &Library) -> Result<Vec<Device>> {
    /// ROCr's status where it cannot open the kernel's driver.
    const OUT_OF_RESOURCES: c_uint = 0x1008;
    const TYPE: c_uint = 17;
    const TYPE_GPU: u32 = 1;
    const LOCATION: c_uint = 0xa006;
    const DOMAIN: c_uint = 0xa00f;
    const UUID: c_uint = 0xa011;
    type Visit = unsafe extern "C" fn(u64, *mut Vec<u64>) -> c_uint;
    unsafe extern "C" fn keep(agent: u64, agents: *mut Vec<u64>) -> c_uint {
        // SAFETY: this is the pointer that the call below was given.
        unsafe { (*agents).push(agent) };
        0
    }
    let (mut agents, mut devices) = (Vec::new(), Vec::new());
    call!(library.hsa_init() or OUT_OF_RESOURCES);
    call!(library.hsa_iterate_agents(keep => Visit, &raw mut agents => *mut Vec<u64>));
    for agent in agents {
        let number = |attribute| {
            let mut value = 0;
            call!(library.hsa_agent_get_info(agent => u64, attribute => c_uint, &raw mut value => *mut u32));
            Ok(value)
        };
        if number(TYPE)? == TYPE_GPU {
            let (location, mut uuid): (_, Text) = (number(LOCATION)?, [0; TEXT_BYTES]);
            call!(library.hsa_agent_get_info(agent => u64, UUID => c_uint, uuid.as_mut_ptr() => *mut u8));
            let pci = address([
                number(DOMAIN)?,
                location >> 8 & 0xff,
                location >> 3 & 0x1f,
                location & 7,
            ]);
            devices.push(Device { pci, uuid: Some(text(&uuid)) });
        }
    }
    Ok(devices)
}

fn level_zero(library: &Library) -> Result<Vec<Device>> {
    const GPUS_ONLY: c_uint = 1;
    const UNINITIALIZED: c_uint = 0x7800_0001;
    const MOST: usize = crate::limits::GPUS as usize;
    type Handle = *mut c_void;
    #[repr(C)]
    struct PciProperties {
        structure_type: c_uint,
        next: *mut c_void,
        address: [u32; 4],
        speed: [i64; 2],
    }
    let (mut drivers, mut count, mut devices) = ([null_mut(); MOST], MOST as u32, Vec::new());
    call!(library.zeInit(GPUS_ONLY => c_uint) or UNINITIALIZED);
    call!(library.zeDriverGet(&raw mut count => *mut u32, drivers.as_mut_ptr() => *mut Handle));
    for driver in drivers.into_iter().take(count as usize) {
        let (mut own, mut count) = ([null_mut(); MOST], MOST as u32);
        call!(library.zeDeviceGet(driver => Handle, &raw mut count => *mut u32, own.as_mut_ptr() => *mut Handle));
        for device in own.into_iter().take(count as usize) {
            let mut pci = PciProperties {
                structure_type: 0x10008,
                next: null_mut(),
                address: [0; 4],
                speed: [0; 2],
            };
            call!(library.zeDevicePciGetPropertiesExt(device => Handle, &raw mut pci => *mut PciProperties));
            devices.push(Device { pci: address(pci.address), uuid: None });
        }
    }
    Ok(devices)
}

fn address([domain, bus, device, function]: [u32; 4]) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}
