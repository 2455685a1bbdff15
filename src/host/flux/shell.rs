//! Safe wrappers around the job shell's API.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use log::Level;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, api, call, flux_plugin_t, flux_shell_t, flux_shell_task_t};
use crate::launcher::flux::Broker;
use crate::sys::flux::{Connection, flux_t};
use crate::sys::symbols::{borrowed, check, non_null, to_c};
use crate::{Context, Error, Id, IdSet, Rank, Result, bail, labelled};

/// The format that takes one string.
const TEXT: *const c_char = c"%s".as_ptr();

/// Like `call!`, with a last argument that the function leaves null or sets to JSON from malloc.
macro_rules! call_for_json {
    ($shell:ident.$name:ident($($argument:expr),*)) => {{
        let mut text = null_mut();
        call!($shell.$name($($argument,)* &raw mut text))?;
        let json = borrowed(text);
        libc::free(text.cast());
        serde_json::from_str(json.as_deref().unwrap_or("null")).context(stringify!($name))
    }};
}

/// The running job shell, which outlives the plugin.
pub struct Shell {
    api: &'static Api,
    raw: *mut flux_shell_t,
}

impl Shell {
    /// # Safety
    /// `plugin` is the shell's handle for this plugin.
    pub unsafe fn of(api: &'static Api, plugin: *mut flux_plugin_t) -> Result<Self> {
        // SAFETY: by the caller's promise.
        let raw = unsafe { (api.flux_plugin_get_shell)(plugin) };
        Ok(Self { api, raw: non_null("flux_plugin_get_shell", raw)? })
    }

    pub fn option(&self, name: &CStr) -> Result<Option<Value>> {
        // SAFETY: the shell and the name are valid, and the call hands over its string.
        unsafe { call_for_json!(self.flux_shell_getopt(name.as_ptr())) }
    }

    /// Sets an option, or removes it.
    pub fn set_option(&self, name: &CStr, value: Option<&Value>) -> Result<()> {
        let json = value.map(|value| to_c(&value.to_string())).transpose()?;
        let json = json.as_deref().map_or(null(), CStr::as_ptr);
        // SAFETY: the shell and the name are valid, and the value may be null.
        unsafe { call!(self.flux_shell_setopt(name.as_ptr(), json)) }
    }

    /// The address of the object that holds an option's value; null if it is not set.
    pub fn option_address(&self, name: &CStr) -> Result<*mut c_void> {
        let (name, mut object) = (name.as_ptr(), null_mut::<c_void>());
        // SAFETY: the format "o" stores one borrowed pointer.
        unsafe { call!(self.flux_shell_getopt_unpack(name, c"o".as_ptr(), &raw mut object)) }?;
        Ok(object)
    }

    /// Makes a second option hold the very object that another holds.
    pub fn alias_option(&self, name: &CStr, alias: &CStr) -> Result<()> {
        let object = non_null("flux_shell_getopt_unpack", self.option_address(name)?)?;
        // SAFETY: the format "O" takes a live JSON object and adds a reference to it.
        unsafe { call!(self.flux_shell_setopt_pack(alias.as_ptr(), c"O".as_ptr(), object)) }
    }

    /// Text that an earlier load of the plugin, perhaps of another copy, left with the shell.
    pub fn note(&self, name: &CStr) -> Option<String> {
        // SAFETY: `leave_note` is the only writer under our names, and stores a C string.
        unsafe { borrowed((self.api.flux_shell_aux_get)(self.raw, name.as_ptr()).cast()) }
    }

    pub fn leave_note(&self, name: &CStr, text: &str) -> Result<()> {
        // SAFETY: the string is valid.
        let copy = non_null("strdup", unsafe { libc::strdup(to_c(text)?.as_ptr()) })?;
        // SAFETY: the shell takes over a string from malloc, with the function that frees it.
        unsafe { call!(self.flux_shell_aux_set(name.as_ptr(), copy.cast(), libc::free)) }
    }

    /// A variable of the job.
    pub fn variable(&self, name: &str) -> Option<String> {
        let name = to_c(name).ok()?;
        // SAFETY: the shell and the name are valid, and the result is null or a string.
        unsafe { borrowed((self.api.flux_shell_getenv)(self.raw, name.as_ptr())) }
    }

    /// Sets or removes a variable of the job and all of its tasks.
    pub fn set_variable(&self, name: &str, value: Option<&str>) -> Result<()> {
        let key = to_c(name)?;
        match value.map(to_c).transpose()? {
            // SAFETY: the shell and the name are valid, and the format takes one string.
            Some(value) => unsafe {
                call!(self.flux_shell_setenvf(1, key.as_ptr(), TEXT, value.as_ptr()))
            },
            None if self.variable(name).is_none() => Ok(()),
            // SAFETY: the shell and the name are valid.
            None => unsafe { call!(self.flux_shell_unsetenv(key.as_ptr())) },
        }
    }

    pub fn hwloc_xml(&self) -> Result<Cow<'_, str>> {
        let mut xml = null();
        // SAFETY: the shell and the output are valid.
        unsafe { call!(self.flux_shell_get_hwloc_xml(&raw mut xml)) }?;
        if xml.is_null() {
            bail!("the shell has no hwloc XML; check that the broker's resource module is loaded");
        }
        // SAFETY: the shell keeps this string until it exits.
        let xml = unsafe { CStr::from_ptr(xml) };
        // Validating is much faster than the lossy conversion, which is rarely needed.
        Ok(xml.to_str().map_or_else(|_| xml.to_string_lossy(), Cow::Borrowed))
    }

    /// The shell's info, which holds the whole jobspec and R.
    pub fn info<T: DeserializeOwned>(&self) -> Result<T> {
        // SAFETY: the shell is valid, and the call hands over its string.
        unsafe { call_for_json!(self.flux_shell_get_info()) }
    }

    /// Whether the shell's info has a key, without the cost of reading it all.
    pub fn info_has(&self, key: &CStr) -> Result<bool> {
        let (format, mut object) = (c"{s?o}".as_ptr(), null_mut::<c_void>());
        // SAFETY: the format takes a key and stores one borrowed pointer.
        unsafe { call!(self.flux_shell_info_unpack(format, key.as_ptr(), &raw mut object)) }?;
        Ok(!object.is_null())
    }

    /// This node's share of the job. The shell caches it, so it must not be read before shell.init.
    pub fn rank_info<T: DeserializeOwned>(&self) -> Result<T> {
        // SAFETY: the shell is valid, and the call hands over its string; -1 means this shell's rank.
        unsafe { call_for_json!(self.flux_shell_get_rank_info(-1)) }
    }

    pub fn jobspec_info<T: DeserializeOwned>(&self) -> Result<T> {
        // SAFETY: the shell is valid, and the call hands over its string.
        unsafe { call_for_json!(self.flux_shell_get_jobspec_info()) }
    }

    pub fn handle(&self) -> Result<*mut flux_t> {
        // SAFETY: the shell is valid.
        non_null("flux_shell_get_flux", unsafe { (self.api.flux_shell_get_flux)(self.raw) })
    }

    pub fn broker(&self) -> Result<Broker> {
        // SAFETY: the shell keeps its connection until it exits.
        unsafe { Connection::borrow(self.handle()?) }.map(Broker::over)
    }

    /// The job-wide ranks of this node's tasks.
    pub fn task_ranks(&self) -> Result<IdSet<Rank>> {
        let (api, mut ranks) = (self.api, IdSet::default());
        // SAFETY: the shell is valid.
        let mut raw = unsafe { (api.flux_shell_task_first)(self.raw) };
        while !raw.is_null() {
            ranks.insert(Rank::checked(Task { api, raw }.number(c"rank")?.into())?);
            // SAFETY: the shell is valid.
            raw = unsafe { (api.flux_shell_task_next)(self.raw) };
        }
        Ok(ranks)
    }

    /// The task that a `task.*` hook is about.
    pub fn current_task(&self) -> Result<Task> {
        // SAFETY: the shell is valid.
        let raw = unsafe { (self.api.flux_shell_current_task)(self.raw) };
        Ok(Task { api: self.api, raw: non_null("flux_shell_current_task", raw)? })
    }
}

/// Writes a line to the shell's log. Those of `verbose` go by the names of Flux's own binders.
pub fn write_log(level: Level, target: &str, line: &str) {
    const WARNING: c_int = 4;
    const NOTICE: c_int = 5;
    let component = if target.ends_with("-affinity") { target } else { "job-affinity" };
    let (level, line) = match level {
        Level::Error | Level::Warn => (WARNING, to_c(line)),
        _ => (NOTICE, to_c(&labelled(level, line))),
    };
    if let (Ok(api), Ok(component), Ok(line)) = (api(), to_c(component), line) {
        // SAFETY: the file may be null, and the format takes one string.
        unsafe { (api.flux_shell_log)(component.as_ptr(), level, null(), 0, TEXT, line.as_ptr()) }
    }
}

/// Fails the job with one line. The real shell does not return from this.
pub fn fail_job(api: &Api, error: &Error) {
    let (component, line) = (c"job-affinity", to_c(&error.to_string()).unwrap_or_default());
    // SAFETY: the file may be null, and the format takes one string.
    unsafe { (api.flux_shell_fatal)(component.as_ptr(), null(), 0, 0, 1, TEXT, line.as_ptr()) }
}

pub struct Task {
    api: &'static Api,
    raw: *mut flux_shell_task_t,
}

impl Task {
    /// Its `rank`, its `localid`, once it has started its `pid`, or once it has ended its `exitcode`.
    pub fn number(&self, key: &CStr) -> Result<u32> {
        let (format, mut number) = (c"{s:i}".as_ptr(), -1 as c_int);
        // SAFETY: the task is valid, and the format takes a key and stores an int.
        unsafe { call!(self.flux_shell_task_info_unpack(format, key.as_ptr(), &raw mut number)) }?;
        number.try_into().context(key.to_string_lossy())
    }

    /// Sets or removes variables of a task that has not started yet.
    pub fn edit(&self, edits: &[(&str, Option<String>)]) -> Result<()> {
        let Self { api, raw } = *self;
        // SAFETY: the task is valid.
        let command = non_null("flux_shell_task_cmd", unsafe { (api.flux_shell_task_cmd)(raw) })?;
        for (name, value) in edits {
            let name = to_c(name)?;
            match value.as_deref().map(to_c).transpose()? {
                // SAFETY: the command and the name are valid, and the format takes one string.
                Some(value) => check("flux_cmd_setenvf", unsafe {
                    (api.flux_cmd_setenvf)(command, 1, name.as_ptr(), TEXT, value.as_ptr())
                })?,
                // SAFETY: the command and the name are valid.
                None => unsafe { (api.flux_cmd_unsetenv)(command, name.as_ptr()) },
            }
        }
        Ok(())
    }
}
