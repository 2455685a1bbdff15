//! A connection to a Flux broker, through libflux-core.

use std::env::split_paths;
use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::ptr::null;
use std::time::Duration;

use super::symbols::{borrowed, check, host_functions, non_null, opaque, to_c};
use crate::{Result, bail};

opaque!(flux_t flux_future_t);

// The library must be loaded before any of these is needed.
host_functions!("this Flux lacks {}; upgrade it", {
    flux_open: unsafe extern "C" fn(*const c_char, c_int) -> *mut flux_t,
    flux_close: unsafe extern "C" fn(*mut flux_t),
    flux_attr_get: unsafe extern "C" fn(*mut flux_t, *const c_char) -> *const c_char,
    flux_rpc: unsafe extern "C" fn(*mut flux_t, *const c_char, *const c_char, u32, c_int) -> *mut flux_future_t,
    flux_rpc_get: unsafe extern "C" fn(*mut flux_future_t, *mut *const c_char) -> c_int,
    flux_future_wait_for: unsafe extern "C" fn(*mut flux_future_t, f64) -> c_int,
    flux_get_hostbyrank: unsafe extern "C" fn(*mut flux_t, u32) -> *const c_char,
    flux_future_destroy: unsafe extern "C" fn(*mut flux_future_t),
    flux_core_version: unsafe extern "C" fn(*mut c_int, *mut c_int, *mut c_int) -> c_int,
    flux_job_id_parse: unsafe extern "C" fn(*const c_char, *mut u64) -> c_int,
    flux_job_id_encode: unsafe extern "C" fn(u64, *const c_char, *mut c_char, usize) -> c_int,
});

/// Outside a job shell: loads the library that belongs to the `flux` on PATH, or else the system's.
pub fn load_library() -> Result<()> {
    const LIBRARY: &str = "libflux-core.so.2";
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let flux = split_paths(&folders).find_map(|folder| folder.join("flux").canonicalize().ok());
    let prefix = flux.as_deref().and_then(|flux| flux.ancestors().nth(2));
    let beside = prefix.map(|prefix| ["lib", "lib64"].map(|lib| prefix.join(lib).join(LIBRARY)));
    for path in beside.into_iter().flatten().chain([LIBRARY.into()]) {
        let path = to_c(&path.to_string_lossy())?;
        // SAFETY: the path is a valid string. The library stays loaded.
        if !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) }.is_null() {
            return Ok(());
        }
    }
    bail!("cannot load {LIBRARY}; put flux on PATH")
}

/// Of the library that is loaded, as in `(0, 92)`.
pub fn release() -> Result<(c_int, c_int)> {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the outputs are valid.
    unsafe { (api()?.flux_core_version)(&raw mut major, &raw mut minor, &raw mut patch) };
    Ok((major, minor))
}

/// The number of a job, from any spelling of its id.
pub fn job_number(id: &str) -> Result<u64> {
    let (api, text, mut number) = (api()?, to_c(id)?, 0);
    // SAFETY: the string and the output are valid.
    let status = unsafe { (api.flux_job_id_parse)(text.as_ptr(), &raw mut number) };
    check("flux_job_id_parse", status).map(|()| number)
}

/// The id of a job as Flux's commands print it.
pub fn job_name(number: u64) -> Result<String> {
    let (api, mut text) = (api()?, [0; 64]);
    // SAFETY: the call writes a string within the given size.
    unsafe {
        check(
            "flux_job_id_encode",
            (api.flux_job_id_encode)(number, c"f58".as_ptr(), text.as_mut_ptr(), text.len()),
        )?;
        Ok(borrowed(text.as_ptr()).unwrap_or_default())
    }
}

pub struct Connection {
    api: &'static Api,
    raw: *mut flux_t,
    is_ours_to_close: bool,
}

impl Connection {
    /// # Safety
    /// `raw` is an open handle that outlives the value.
    pub unsafe fn borrow(raw: *mut flux_t) -> Result<Self> {
        Ok(Self { api: api()?, raw, is_ours_to_close: false })
    }

    /// With no URI, to the broker that Flux's commands would use.
    pub fn open(uri: Option<&str>) -> Result<Self> {
        let (api, uri) = (api()?, uri.map(to_c).transpose()?);
        // SAFETY: the URI is null or a valid string.
        let raw = unsafe { (api.flux_open)(uri.as_deref().map_or(null(), CStr::as_ptr), 0) };
        Ok(Self { api, raw: non_null("connecting to Flux", raw)?, is_ours_to_close: true })
    }

    pub fn attribute(&self, name: &CStr) -> io::Result<String> {
        // SAFETY: the handle and the name are valid, and the result is null or a string.
        let value = unsafe { borrowed((self.api.flux_attr_get)(self.raw, name.as_ptr())) };
        value.ok_or_else(io::Error::last_os_error)
    }

    pub fn host(&self, rank: u32) -> String {
        // SAFETY: the handle is valid, and the result is null or a string.
        unsafe { borrowed((self.api.flux_get_hostbyrank)(self.raw, rank)) }.unwrap_or_default()
    }

    pub fn send(&self, topic: &CStr, json: &str, rank: u32) -> io::Result<Pending<'_>> {
        let (api, json) = (self.api, CString::new(json)?);
        // SAFETY: the handle and both strings are valid.
        let future = unsafe { (api.flux_rpc)(self.raw, topic.as_ptr(), json.as_ptr(), rank, 0) };
        if future.is_null() { Err(io::Error::last_os_error()) } else { Ok(Pending { api, future }) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.is_ours_to_close {
            // SAFETY: `open` opened this handle, and nothing else refers to it.
            unsafe { (self.api.flux_close)(self.raw) }
        }
    }
}

/// A request that has been sent. It borrows its connection, which must stay open.
pub struct Pending<'a> {
    api: &'a Api,
    future: *mut flux_future_t,
}

impl Pending<'_> {
    pub fn wait(&self, limit: Duration) -> io::Result<()> {
        // SAFETY: the future is valid.
        super::check(unsafe { (self.api.flux_future_wait_for)(self.future, limit.as_secs_f64()) })
    }

    pub fn response(&self) -> io::Result<String> {
        let mut response = null();
        // SAFETY: the future and the output are valid.
        super::check(unsafe { (self.api.flux_rpc_get)(self.future, &raw mut response) })?;
        // SAFETY: the response is null or a string.
        Ok(unsafe { borrowed(response) }.unwrap_or_default())
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // SAFETY: `send` made this future, and nothing else refers to it.
        unsafe { (self.api.flux_future_destroy)(self.future) }
    }
}
