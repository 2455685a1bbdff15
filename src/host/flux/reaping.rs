//! Calls back just before the shell reaps tasks, which it does for several at once.
#![allow(non_camel_case_types)]

use std::ffi::{c_int, c_void};

use super::shell::Shell;
use crate::Result;
use crate::sys::flux::flux_t;
use crate::sys::symbols::{host_functions, non_null, opaque};

opaque!(flux_reactor_t flux_watcher_t);

pub type flux_watcher_f =
    unsafe extern "C" fn(*mut flux_reactor_t, *mut flux_watcher_t, c_int, *mut c_void);

host_functions!("this Flux lacks {}", {
    flux_get_reactor: unsafe extern "C" fn(*mut flux_t) -> *mut flux_reactor_t,
    flux_check_watcher_create: unsafe extern "C" fn(*mut flux_reactor_t, flux_watcher_f, *mut c_void) -> *mut flux_watcher_t,
    flux_watcher_set_priority: unsafe extern "C" fn(*mut flux_watcher_t, c_int),
    flux_watcher_start: unsafe extern "C" fn(*mut flux_watcher_t),
    flux_watcher_destroy: unsafe extern "C" fn(*mut flux_watcher_t),
});

/// It runs at each turn of the shell's event loop, ahead of the handler of SIGCHLD.
pub struct Watcher {
    api: &'static Api,
    raw: *mut flux_watcher_t,
}

impl Watcher {
    /// # Safety
    /// `argument` is what `callback` expects, and outlives the value.
    pub unsafe fn start(
        shell: &Shell,
        callback: flux_watcher_f,
        argument: *mut c_void,
    ) -> Result<Self> {
        let api = api()?;
        // SAFETY: the shell's handle is open, and the rest is the caller's promise.
        unsafe {
            let reactor = non_null("flux_get_reactor", (api.flux_get_reactor)(shell.handle()?))?;
            let raw = (api.flux_check_watcher_create)(reactor, callback, argument);
            let raw = non_null("flux_check_watcher_create", raw)?;
            (api.flux_watcher_set_priority)(raw, 1);
            (api.flux_watcher_start)(raw);
            Ok(Self { api, raw })
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // SAFETY: `start` made this watcher, which holds a reference to its reactor.
        unsafe { (self.api.flux_watcher_destroy)(self.raw) }
    }
}
