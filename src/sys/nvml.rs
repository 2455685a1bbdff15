//! NVIDIA's management library. It starts threads and can hang, so no host may call it.

use std::ffi::{c_char, c_uint, c_void};
use std::ptr::null_mut;

use super::library::{Library, call};
use super::symbols::to_c;
use crate::{Result, bail};

pub struct Nvml(Library);

/// `nvmlProcessInfo_v2_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct User {
    pub pid: c_uint,
    /// In bytes, or all ones if it is not known.
    pub memory: u64,
    instances: [c_uint; 2],
}

impl Nvml {
    pub fn load() -> Result<Self> {
        let Some(library) = Library::open("libnvidia-ml.so.1".into()) else { bail!("no NVML") };
        call!(library.nvmlInit_v2());
        Ok(Self(library))
    }

    fn device(&self, pci: &str) -> Result<*mut c_void> {
        let (library, pci, mut device) = (&self.0, to_c(pci)?, null_mut());
        call!(library.nvmlDeviceGetHandleByPciBusId_v2(pci.as_ptr() => *const c_char, &raw mut device => *mut *mut c_void));
        Ok(device)
    }

    /// The share of the last moments in which a kernel ran.
    pub fn busy_percent(&self, pci: &str) -> Result<u32> {
        let (library, device, mut rates) = (&self.0, self.device(pci)?, [0; 2]);
        call!(library.nvmlDeviceGetUtilizationRates(device => *mut c_void, rates.as_mut_ptr() => *mut c_uint));
        Ok(rates[0])
    }

    /// The processes that have a context on a GPU.
    pub fn users(&self, pci: &str) -> Result<Vec<User>> {
        let (library, device, mut users) =
            (&self.0, self.device(pci)?, vec![User::default(); 1024]);
        let mut count = users.len() as c_uint;
        call!(library.nvmlDeviceGetComputeRunningProcesses_v2(device => *mut c_void, &raw mut count => *mut c_uint, users.as_mut_ptr() => *mut User));
        users.truncate(count as usize);
        Ok(users)
    }
}
