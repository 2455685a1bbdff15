//! The C API. include/job_affinity.h documents it, and is the callers' side of every promise here.
#![allow(non_camel_case_types)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use super::guard::guarded;
use super::logging;
use crate::api::{Job, Machine, Placement, Task};
use crate::sys::symbols::{borrowed, to_c};
use crate::{Error, Result, labelled, sys, variables};

type job_affinity_node = Machine;

pub struct job_affinity_plan {
    placement: Placement,
    /// Each of the placement's texts, as C reads it.
    strings: BTreeMap<String, CString>,
}

/// Runs a call that can fail, and hands any error to the caller.
///
/// # Safety
/// `error` is null or points to a place for a string.
unsafe fn reporting<T>(error: *mut *mut c_char, body: impl FnOnce() -> Result<T>) -> Option<T> {
    let report = |cause: Error| {
        // SAFETY: by the caller's promise.
        if let Some(place) = unsafe { error.as_mut() } {
            *place = to_c(&cause.to_string()).unwrap_or_default().into_raw();
        }
    };
    logging::start(write_log, std::env::var(variables::LOG).ok().as_deref());
    guarded(body).map_err(report).ok()
}

/// A C program has no log but its standard error, which may be full or closed.
fn write_log(level: log::Level, _: &str, line: &str) {
    let line = format!("job-affinity: {}\n", labelled(level, line));
    let _ = std::io::stderr().write_all(line.as_bytes());
}

fn into_handle<T>(value: Option<T>) -> *mut T {
    value.map_or(null_mut(), |value| Box::into_raw(Box::new(value)))
}

/// The caller's plan, which may be null.
type Plan<'a> = Option<&'a job_affinity_plan>;

fn task_of(plan: Plan<'_>, task: usize) -> Option<&Task> {
    plan?.placement.tasks.get(task)
}

/// One of a plan's texts, or null. `pick` cannot panic.
fn string<'a>(plan: Plan<'a>, pick: impl Fn(&'a Placement) -> Option<&'a str>) -> *const c_char {
    let string = plan.and_then(|plan| plan.strings.get(pick(&plan.placement)?));
    string.map_or(null(), |string| string.as_ptr())
}

fn missing(what: &str) -> Error {
    Error::new(format_args!("the {what} is NULL"))
}

/// Exports functions whose bodies rely on the header's rules for their pointers.
macro_rules! exported {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller keeps the header's rules: each pointer is null or what it is declared as.
            unsafe { $body }
        }
    )*};
}

exported! {
    fn job_affinity_node_load(path: *const c_char, error: *mut *mut c_char) -> *mut job_affinity_node {
        let path = path.as_ref().map(|path| OsStr::from_bytes(CStr::from_ptr(path).to_bytes()));
        into_handle(reporting(error, || path.map_or_else(Machine::here, Machine::from_file)))
    }

    fn job_affinity_node_from_xml(xml: *const c_char, error: *mut *mut c_char) -> *mut job_affinity_node {
        let load = || Machine::from_xml(&borrowed(xml).ok_or_else(|| missing("XML"))?);
        into_handle(reporting(error, load))
    }

    fn job_affinity_node_free(node: *mut job_affinity_node) {
        if !node.is_null() {
            drop(Box::from_raw(node));
        }
    }

    fn job_affinity_plan_new(
        node: *const job_affinity_node,
        cores: *const c_char,
        gpus: *const c_char,
        tasks: usize,
        options: *const c_char,
        error: *mut *mut c_char
    ) -> *mut job_affinity_plan {
        into_handle(reporting(error, || {
            let [cores, gpus, options] = [cores, gpus, options].map(|text| borrowed(text));
            let options = options.as_deref().unwrap_or_default();
            let job = Job { cores: cores.as_deref(), gpus: gpus.as_deref(), tasks, options };
            Ok(for_c(node.as_ref().ok_or_else(|| missing("node"))?.place(&job)?))
        }))
    }

    fn job_affinity_plan_free(plan: *mut job_affinity_plan) {
        if !plan.is_null() {
            drop(Box::from_raw(plan));
        }
    }

    fn job_affinity_message(plan: *const job_affinity_plan, number: usize) -> *const c_char {
        string(plan.as_ref(), |placement| Some(placement.messages.get(number)?))
    }

    fn job_affinity_cpu_count(plan: *const job_affinity_plan, task: usize) -> usize {
        task_of(plan.as_ref(), task).map_or(0, |task| task.cpus.len())
    }

    fn job_affinity_cpus(plan: *const job_affinity_plan, task: usize) -> *const c_uint {
        let cpus = task_of(plan.as_ref(), task).map(|task| &task.cpus);
        cpus.filter(|cpus| !cpus.is_empty()).map_or(null(), |cpus| cpus.as_ptr())
    }

    fn job_affinity_gpu_count(plan: *const job_affinity_plan, task: usize) -> usize {
        task_of(plan.as_ref(), task).map_or(0, |task| task.gpus.len())
    }

    fn job_affinity_gpu_index(plan: *const job_affinity_plan, task: usize, gpu: usize) -> c_int {
        task_of(plan.as_ref(), task).and_then(|task| task.gpus.get(gpu)).map_or(-1, |gpu| gpu.index as c_int)
    }

    fn job_affinity_gpu_uuid(plan: *const job_affinity_plan, task: usize, gpu: usize) -> *const c_char {
        string(plan.as_ref(), |placement| placement.tasks.get(task)?.gpus.get(gpu)?.uuid.as_deref())
    }

    fn job_affinity_gpu_pci(plan: *const job_affinity_plan, task: usize, gpu: usize) -> *const c_char {
        string(plan.as_ref(), |placement| placement.tasks.get(task)?.gpus.get(gpu)?.pci.as_deref())
    }

    fn job_affinity_variable_name(plan: *const job_affinity_plan, task: usize, number: usize) -> *const c_char {
        string(plan.as_ref(), |placement| Some(placement.tasks.get(task)?.variables.get(number)?.0))
    }

    fn job_affinity_variable_value(plan: *const job_affinity_plan, task: usize, number: usize) -> *const c_char {
        string(plan.as_ref(), |placement| placement.tasks.get(task)?.variables.get(number)?.1.as_deref())
    }

    fn job_affinity_apply(plan: *const job_affinity_plan, task: usize, error: *mut *mut c_char) -> c_int {
        let apply = || {
            let placement = &plan.as_ref().ok_or_else(|| missing("plan"))?.placement;
            placement.bind(task)?;
            for (name, value) in &placement.tasks[task].variables {
                sys::put_variable(name, value.as_deref().map(OsStr::new));
            }
            Ok(0)
        };
        reporting(error, apply).unwrap_or(-1)
    }

    fn job_affinity_error_free(error: *mut c_char) {
        if !error.is_null() {
            drop(CString::from_raw(error));
        }
    }
}

fn for_c(placement: Placement) -> job_affinity_plan {
    let mut strings = BTreeMap::new();
    let mut add = |text: &str| {
        if !strings.contains_key(text)
            && let Ok(string) = to_c(text)
        {
            strings.insert(text.to_owned(), string);
        }
    };
    for message in &placement.messages {
        add(message);
    }
    for task in &placement.tasks {
        let gpus = task.gpus.iter().flat_map(|gpu| [gpu.uuid.as_deref(), gpu.pci.as_deref()]);
        let variables =
            task.variables.iter().flat_map(|(name, value)| [Some(*name), value.as_deref()]);
        for text in gpus.chain(variables).flatten() {
            add(text);
        }
    }
    job_affinity_plan { placement, strings }
}
