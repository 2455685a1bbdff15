//! The Flux job-shell plugin: its entry point and hooks.
//!
//! | Hook | Process | Does |
//! |---|---|---|
//! | load | shell | keeps Flux's two binders, and perhaps mpibind, from running |
//! | `shell.init` | shell | plans, binds the shell, sets the job's variables |
//! | `task.init` | shell | sets one task's variables |
//! | `task.exec` | forked child | binds the task |
//! | `task.fork` | shell | fails the job if that bind failed; after the last task, forks the sampler of a record |
//! | `task.exit`, `shell.exit` | shell | complete the record, if there is one |
//! | `exit` | shell | completes it if the shell gives up, as when the program cannot start |

mod api;
mod conf;
mod editor;
mod job;
mod launch;
mod mpibind;
mod nesting;
mod options;
mod reaping;
mod recording;
mod shell;
mod takeover;

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use self::api::{Api, api, call, flux_plugin_arg_t, flux_plugin_t};
use self::launch::Launch;
use self::mpibind::Contest;
use self::reaping::{Watcher, flux_reactor_t, flux_watcher_t};
use self::shell::{Shell, fail_job, write_log};
use self::takeover::Takeover;
use super::guard::guarded;
use super::logging;
use crate::launcher::flux::handoff::{Conf, why_too_old};
use crate::node::LEAN_LOAD_VARIABLES;
use crate::options::{Options, off_switch};
use crate::record::{self, Recorder};
use crate::sys::TemporaryVariables;
use crate::sys::symbols::borrowed;
use crate::{Result, bail, variables};

struct Plugin {
    api: &'static Api,
    raw: *mut flux_plugin_t,
    loaded_at: f64,
    shell: Shell,
    conf: Conf,
    contest: Contest,
    takeover: Takeover,
    /// Set by `shell.init`.
    launch: RefCell<Option<Launch>>,
    /// While there is a record to keep.
    watcher: Cell<Option<Watcher>>,
}

/// The plugin whose record has no end yet, and the shell's process id.
static UNFINISHED: AtomicPtr<Plugin> = AtomicPtr::new(null_mut());
static SHELL: AtomicU32 = AtomicU32::new(0);

/// Called by the job shell when it loads the library.
///
/// # Safety
/// `handle` is the shell's handle for this plugin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flux_plugin_init(handle: *mut flux_plugin_t) -> c_int {
    // Not a job shell, or one too old to log through. The host reports that loading failed.
    let Ok(api) = api() else { return -1 };
    // SAFETY: by the caller's promise.
    enter(api, || unsafe { load(api, handle) })
}

fn enter(api: &Api, body: impl FnOnce() -> Result<()>) -> c_int {
    guarded(body).map_err(|error| fail_job(api, &error)).map_or(-1, |()| 0)
}

/// # Safety
/// `raw` is the shell's handle for this plugin.
unsafe fn load(api: &'static Api, raw: *mut flux_plugin_t) -> Result<()> {
    // SAFETY: by the caller's promise.
    let shell = unsafe { Shell::of(api, raw) }?;
    let getters = [api.flux_plugin_get_path, api.flux_plugin_get_conf];
    // SAFETY: the handle is valid, and its path and conf are null or strings.
    let [path, conf] = getters.map(|get| unsafe { borrowed(get(raw)) });
    let conf = Conf::read(&path.unwrap_or_default(), conf.as_deref())?;
    if !conf.register(&shell)? {
        return Ok(());
    }
    let in_force = conf.in_force(&shell)?;
    if let Some(file) = off_switch(in_force.config.as_deref()) {
        if shell.option(c"affinity")?.is_some() {
            logging::start(write_log, None);
            log::warn!("affinity has no effect, as {} turns the plugin off", file.display());
        }
        return Ok(());
    }
    if let Some(why) = why_too_old()? {
        let site = Options::of_site(in_force.config.as_deref());
        let is_sites_wish = site.is_ok_and(|site| site.given().next().is_some());
        if is_sites_wish
            || shell.option(c"affinity")?.is_some()
            || shell.option(c"gpu-affinity")?.is_some()
        {
            logging::start(write_log, None);
            log::warn!("{why}, so it binds this job itself; upgrade it");
        }
        return Ok(());
    }
    let (loaded_at, contest) = (record::now(), Contest::settle(&shell, &in_force)?);
    let takeover = Takeover::begin(&shell, contest.replaces.then_some(mpibind::NAME))?;
    let (launch, watcher) = Default::default();
    let plugin = Plugin { api, raw, loaded_at, shell, conf, contest, takeover, launch, watcher };
    let boxed = Box::into_raw(Box::new(plugin));
    // SAFETY: the handle owns the box from here on, and frees it only after its last hook.
    unsafe {
        let plugin = &*boxed;
        call!(plugin.flux_plugin_aux_set(c"job-affinity".as_ptr(), boxed.cast(), unload))?;
        call!(plugin.flux_plugin_set_name(plugin.takeover.name.as_ptr()))?;
        plugin.add_hooks(&[c"shell.init", c"task.init", c"task.fork", c"task.exec"])
    }
}

unsafe extern "C" fn unload(plugin: *mut c_void) {
    let _ = UNFINISHED.compare_exchange(plugin.cast(), null_mut(), Relaxed, Relaxed);
    // SAFETY: this is the box that `load` gave to the handle.
    drop(unsafe { Box::from_raw(plugin.cast::<Plugin>()) });
}

unsafe extern "C" fn hook(
    _: *mut flux_plugin_t,
    topic: *const c_char,
    _: *mut flux_plugin_arg_t,
    plugin: *mut c_void,
) -> c_int {
    // SAFETY: the shell passes the topic, and the pointer that `add_hooks` registered.
    let (topic, plugin) = unsafe { (CStr::from_ptr(topic), &*plugin.cast::<Plugin>()) };
    if topic == c"task.exec" {
        // Between fork and exec, so it only makes system calls. Nothing here can panic.
        if let Ok(Some(launch)) = plugin.launch.try_borrow().as_deref() {
            launch.bind_child();
        }
        return 0;
    }
    // SAFETY: the job shell has one thread.
    let _lean =
        (topic == c"shell.init").then(|| unsafe { TemporaryVariables::set(LEAN_LOAD_VARIABLES) });
    enter(plugin.api, || plugin.on(topic))
}

unsafe extern "C" fn before_reaping(
    _: *mut flux_reactor_t,
    _: *mut flux_watcher_t,
    _: c_int,
    plugin: *mut c_void,
) {
    // SAFETY: the watcher was given this pointer, and goes with what it points to.
    let plugin = unsafe { &*plugin.cast::<Plugin>() };
    if let Ok(Some(Launch { recorder: Some(recorder), .. })) =
        plugin.launch.try_borrow_mut().as_deref_mut()
    {
        let _ = guarded(|| {
            recorder.look_before_reaping();
            Ok(())
        });
    }
}

extern "C" fn at_exit() {
    // SAFETY: `unload` clears the pointer before it frees the plugin.
    if let Some(plugin) = unsafe { UNFINISHED.load(Relaxed).as_ref() }
        && SHELL.load(Relaxed) == std::process::id()
        && let Ok(Some(Launch { recorder: Some(recorder), .. })) =
            plugin.launch.try_borrow_mut().as_deref_mut()
    {
        let _ = guarded(|| {
            recorder.finish();
            recorder.save().map_err(|cause| recorder.failure(&cause))
        });
    }
}

impl Plugin {
    fn on(&self, topic: &CStr) -> Result<()> {
        let began = Instant::now();
        if topic == c"shell.init" {
            logging::start(write_log, self.shell.variable(variables::LOG).as_deref());
            self.takeover.finish(&self.shell)?;
            let conf = self.conf.in_force(&self.shell)?;
            let launch = Launch::prepare(&self.shell, &conf, &self.contest, self.loaded_at)?;
            self.launch.replace(Some(launch));
        }
        let mut launch = self.launch.borrow_mut();
        let Some(launch) = launch.as_mut() else { bail!("a task is starting without a plan") };
        match topic.to_bytes() {
            b"task.init" => launch.start_task(&self.shell.current_task()?)?,
            b"task.fork" => launch.check_child()?,
            _ => {}
        }
        if let Some(recorder) = &mut launch.recorder {
            // Nothing about a record may fail the job.
            if let Err(error) = guarded(|| self.record(topic, recorder)) {
                log::warn!("{error}");
                launch.recorder = None;
                return Ok(());
            }
            recorder.charge(began.elapsed());
        }
        Ok(())
    }

    fn record(&self, topic: &CStr, recorder: &mut Recorder) -> Result<()> {
        match topic.to_bytes() {
            b"shell.init" => {
                self.add_hooks(&[c"task.exit", c"shell.exit"])?;
                // SAFETY: the watcher is dropped with this value, at the latest.
                let watcher =
                    unsafe { Watcher::start(&self.shell, before_reaping, self.address()) };
                // Without it, tasks that end at the same moment share their CPU time evenly.
                self.watcher.set(watcher.ok());
                UNFINISHED.store(self.address().cast(), Relaxed);
                SHELL.store(std::process::id(), Relaxed);
                // SAFETY: the C library forgets the handler when this library is unloaded.
                unsafe { libc::atexit(at_exit) };
            }
            b"shell.exit" => {
                self.watcher.take();
                UNFINISHED.store(null_mut(), Relaxed);
                recorder.finish();
            }
            b"task.fork" => {
                recorder.task_forked(self.shell.current_task()?.number(c"pid")?, || Ok(()));
                return Ok(());
            }
            b"task.exit" => {
                let task = self.shell.current_task()?;
                let (local_id, status) = (task.number(c"localid")?, task.number(c"exitcode")?);
                recorder.task_ended(local_id as usize, status as i32);
                return Ok(());
            }
            _ => return Ok(()),
        }
        recorder.save().map_err(|cause| recorder.failure(&cause))
    }

    fn address(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    fn add_hooks(&self, topics: &[&CStr]) -> Result<()> {
        let plugin = self.address();
        for topic in topics {
            // SAFETY: the handle owns this value, and frees it only after its last hook.
            unsafe { call!(self.flux_plugin_add_handler(topic.as_ptr(), hook, plugin)) }?;
        }
        Ok(())
    }
}
