//! Whether a GPU runtime has started in this process, and so has read its variables. Asking starts none.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use super::library::{Library, call};
use crate::Result;

pub fn runtime() -> Option<&'static str> {
    type Ask = fn(&Library) -> Result<()>;
    // Each call fails until its runtime is initialised.
    let runtimes: [(_, _, Ask); 3] = [
        ("CUDA", "libcuda.so.1", |library| {
            let mut count = 0;
            call!(library.cuDeviceGetCount(&raw mut count => *mut c_uint));
            Ok(())
        }),
        ("ROCr", "libhsa-runtime64.so.1", |library| {
            const VERSION_MAJOR: c_uint = 0;
            let mut version = 0;
            call!(library.hsa_system_get_info(VERSION_MAJOR => c_uint, &raw mut version => *mut u16));
            Ok(())
        }),
        ("Level Zero", "libze_loader.so.1", |library| {
            let mut count = 0;
            call!(library.zeDriverGet(&raw mut count => *mut u32, null_mut() => *mut c_void));
            Ok(())
        }),
    ];
    let has_started =
        |(_, file, ask): &(_, &str, Ask)| Library::loaded(file).is_some_and(|it| ask(&it).is_ok());
    runtimes.into_iter().find(has_started).map(|(name, ..)| name)
}
