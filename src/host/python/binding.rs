//! Binds a process that is already running, and that may have been bound before.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use log::Level;

use crate::host::logging;
use crate::job::{Allocation, Job, visible};
use crate::launcher::Told;
use crate::machine::{Machine, Source};
use crate::options::{CPU, GPU, Options};
use crate::own_task::Request;
use crate::plan::{Placement, place};
use crate::sys::{self, CpuMask, MemoryPolicy};
use crate::variables::{self, GPU_VARIABLES, Variables};
use crate::{Context, Cpu, IdSet, Result, api, apply, bail, join};

/// Each variable with its new value, or with none if it is removed.
type Edits = BTreeMap<&'static str, Option<String>>;

pub struct Bound {
    pub task: api::Task,
    /// Left to Python, so that `os.environ` has them too.
    pub edits: Edits,
}

/// What a process had before it was first bound. A forked child starts from what it inherits.
#[derive(Clone)]
struct Before {
    process: u32,
    cpus: IdSet<Cpu>,
    changed: BTreeMap<&'static str, Change>,
    had_our_policy: bool,
}

/// Of one variable, which is unset where it has no value.
#[derive(Clone)]
struct Change {
    old: Option<String>,
    ours: Option<String>,
}

static BEFORE: Mutex<Option<Before>> = Mutex::new(None);
static MESSAGES: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

fn keep_message(level: Level, _: &str, text: &str) {
    MESSAGES.lock().unwrap_or_else(PoisonError::into_inner).push((level, text.to_owned()));
}

pub fn take_messages() -> Vec<(Level, String)> {
    std::mem::take(&mut MESSAGES.lock().unwrap_or_else(PoisonError::into_inner))
}

/// What a bind is to do about the variables that choose GPUs.
#[derive(Clone, Copy, PartialEq)]
pub enum GpuVariables {
    Set,
    /// A runtime that the parent started works in no forked child, so it cannot open a wrong GPU.
    SetAfterFork,
    Keep,
}

pub fn as_task(told: Told, list: &str, gpus: GpuVariables) -> Result<Bound> {
    bind(gpus, |variables| plan_task(told, list, variables))
}

/// Plans as a child of this process would.
pub fn check(told: Told, list: &str) -> Result<()> {
    let outcome = plan_task(told, list, &variables::current());
    take_messages();
    outcome.map(drop)
}

fn plan_task(told: Told, list: &str, variables: &Variables) -> Result<Placement> {
    if told.rank.is_some() && told.size.is_none() {
        bail!("give size as well as rank");
    }
    let request = Request { told, cores: None, gpus: None, variables };
    let options = |mut options: Options| {
        options.apply_if_any(list)?;
        options.default_to_per_task();
        Ok(options)
    };
    let (machine, job) =
        request.job(request.broker()?, Options::of_site(None)?, Path::new("/"), options, || {
            Machine::load(Source::here())
        })?;
    place(&machine, &job)
}

pub fn beside_gpu(device: usize, list: &str) -> Result<Bound> {
    bind(GpuVariables::Keep, |variables| {
        let (machine, mask) = (Machine::load(Source::here())?, sys::current_cpus()?);
        let (node, shown) = (&machine.node, visible::gpus(&machine.node, variables));
        let Some(gpu) = shown.get(device) else {
            bail!(
                "there is no device {device}: this process's variables leave {} GPUs visible",
                shown.len()
            )
        };
        let own = node.cores_of(&mask);
        let near =
            own.iter().filter(|&core| gpu.locality.numa.contains(node.core(core).numa)).collect();
        let closest = node.cores_of(&gpu.locality.cpus).within(&near);
        let cores =
            [closest, near].into_iter().find(|cores| !cores.is_empty()).unwrap_or_else(|| {
                log::warn!(
                    "none of this process's cores is beside GPU {}, so it keeps them all",
                    gpu.index
                );
                own
            });
        let mut options = Options::of_site(None)?;
        options.set(CPU, "per-task")?;
        options.apply_if_any(list)?;
        options.set(GPU, "off")?;
        let cpus = Some(node.cpus_of(cores.iter()).within(&mask));
        let allocation =
            Allocation { cpus, ..Allocation::of_devices(node, cores, vec![gpu.clone()]) };
        place(
            &machine,
            &Job {
                inherited: variables::inherited_from(variables),
                ..Job::new(allocation, 1, options)
            },
        )
    })
}

/// Plans from what the process first had. If that fails, it stays as it is.
fn bind(gpus: GpuVariables, plan: impl FnOnce(&Variables) -> Result<Placement>) -> Result<Bound> {
    let (now, mask, process) = (variables::current(), sys::current_cpus()?, std::process::id());
    logging::start(keep_message, now.get(variables::LOG).map(String::as_str));
    let earlier = BEFORE.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let fresh =
        Before { process, cpus: mask.clone(), changed: BTreeMap::new(), had_our_policy: false };
    let mut before = earlier.filter(|earlier| earlier.process == process).unwrap_or(fresh);
    // What the program has set since is its own.
    before.changed.retain(|&name, change| now.get(name) == change.ours.as_ref());
    let is_kept = |name: &&str| {
        gpus == GpuVariables::Keep && (GPU_VARIABLES.contains(name) || *name == variables::ZE_ORDER)
    };
    let mut kept = BTreeMap::from_iter(before.changed.extract_if(.., |name, _| is_kept(name)));
    let mut original = now.clone();
    for (&name, Change { old, .. }) in &before.changed {
        original.remove(name);
        original.extend(old.clone().map(|value| (name.to_owned(), value)));
    }
    CpuMask::new(&before.cpus).apply().context("restoring the mask")?;
    let bound = plan(&original)
        .and_then(|placement| apply_to_process(&placement, gpus, &mut before, &now, &original));
    before.changed.append(&mut kept);
    match &bound {
        Ok(_) => *BEFORE.lock().unwrap_or_else(PoisonError::into_inner) = Some(before),
        Err(_) => _ = CpuMask::new(&mask).apply(),
    }
    bound
}

fn apply_to_process(
    placement: &Placement,
    gpus: GpuVariables,
    before: &mut Before,
    now: &Variables,
    original: &Variables,
) -> Result<Bound> {
    let local_id = placement.job.caller.unwrap_or_default();
    let own = &placement.plan.tasks[local_id];
    let task = api::Task::new(own, &placement.job);
    let restored = before.changed.iter().map(|(&name, change)| (name, change.old.clone()));
    let mut edits: Edits = restored.chain(task.variables.clone()).collect();
    before.changed.clear();
    for (name, ours) in task.variables.clone() {
        let old = original.get(name).cloned();
        before.changed.insert(name, Change { old, ours });
    }
    edits.retain(|&name, value| now.get(name) != value.as_ref());
    let too_late = Vec::from_iter(edits.keys().filter(|name| GPU_VARIABLES.contains(name)));
    if !too_late.is_empty()
        && let Some(runtime) = sys::started::runtime()
    {
        if gpus == GpuVariables::SetAfterFork {
            log::warn!(
                "{runtime} had started before this worker was forked, so it can use no GPU; use the start method spawn"
            );
        } else {
            bail!(
                "{runtime} has started in this process, and would not see a new {}; call bind before anything uses a GPU, \
             or bind_to_gpu for the cores alone",
                join(too_late, ", ")
            );
        }
    }
    placement.log();
    if std::mem::replace(&mut before.had_our_policy, own.memory.is_some()) {
        MemoryPolicy::new(libc::MPOL_DEFAULT, &IdSet::default())
            .apply()
            .context("restoring the memory policy")?;
    }
    apply::bind_task(placement, local_id)?;
    CpuMask::new(&sys::current_cpus()?).apply_to_all_threads();
    Ok(Bound { task, edits })
}
