//! What every front end does between gathering facts and starting a task.

use std::fmt::{self, Display};

use crate::error::join;
use crate::ids::{Cpu, IdSet};
use crate::plan::{Nearness, TaskPlan, far_gpus};
use crate::request::{Mem, Mode};
use crate::sys::{self, CpuMask, MemoryPolicy};
use crate::{Context, Node, Plan, Request, Result, bail, plan};

/// A line for the user.
#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// About CPUs, under `verbose`. It reads as Flux's does.
    Cpus(String),
    /// About GPUs, under `verbose`.
    Gpus(String),
    /// A warning.
    Warning(String),
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpus(text) | Self::Gpus(text) => f.write_str(text),
            Self::Warning(text) => write!(f, "warning: {text}"),
        }
    }
}

/// Plans a job and says what its options ask to be said. `ranks` are the tasks' job-wide numbers.
///
/// Returns the plan to apply, and leaves the options of that plan in the request.
pub fn decide(
    node: &Node,
    request: &mut Request,
    ranks: impl Iterator<Item = u32> + Clone,
    mut say: impl FnMut(Line),
) -> Result<Plan> {
    let mut placement = plan(node, request)?;
    if request.options.mem == Mem::Prefer {
        drop_hopeless_preferences(&mut placement);
    }
    placement.warnings.iter().cloned().map(Line::Warning).for_each(&mut say);
    explain(node, request, &placement, ranks, say);
    match request.options.for_dry_run() {
        Some(applied) => {
            request.options = applied;
            plan(node, request)
        }
        None => Ok(placement),
    }
}

/// The kernel refuses to prefer memory that a cgroup withholds, which should not fail a job.
fn drop_hopeless_preferences(plan: &mut Plan) {
    let Some(allowed) = sys::allowed_memory() else { return };
    let mut withheld = IdSet::default();
    for task in &mut plan.tasks {
        if let Some((_, domains)) =
            task.memory.take_if(|(_, domains)| !domains.intersects(&allowed))
        {
            withheld.add(&domains);
        }
    }
    if !withheld.is_empty() {
        plan.warnings
            .push(format!("mem=prefer: the kernel withholds the memory of NUMA {withheld}"));
    }
}

fn explain(
    node: &Node,
    request: &Request,
    plan: &Plan,
    ranks: impl Iterator<Item = u32> + Clone,
    mut say: impl FnMut(Line),
) {
    let options = &request.options;
    match (options.cpu.is_logged(), options.gpu.is_logged()) {
        (false, false) => return,
        (true, _) => say(Line::Cpus(options.provenance())),
        (false, true) => say(Line::Gpus(options.provenance())),
    }
    let tasks = || ranks.clone().zip(&plan.tasks);
    if let Some(cpus) = plan.cpus.as_ref().filter(|_| options.cpu.is_logged()) {
        say(Line::Cpus(format!("cpus: {cpus}")));
        for (rank, task) in tasks() {
            let own = task.cpus.as_ref().unwrap_or(cpus);
            if *options.cpu_mode() != Mode::On || own != cpus {
                say(Line::Cpus(format!("task {rank}: cpus: {own}")));
            }
            if let Some((policy, domains)) = &task.memory {
                say(Line::Cpus(format!("task {rank}: memory: {policy} {domains}")));
            }
        }
    }
    if *options.gpu_mode() == Mode::Off {
        return;
    }
    for (rank, task) in tasks().filter(|_| options.gpu.is_logged()) {
        let gpus = task.devices(request);
        let indexes = match gpus.is_empty() {
            true => "none".to_owned(),
            false => join(gpus.iter().map(|gpu| gpu.index), ","),
        };
        let (cores, nearness) = (&task.cores, Nearness::of(node, &task.cores, &gpus));
        say(Line::Gpus(format!(
            "task {rank}: gpus: {indexes} (cores {cores}, {nearness}) {}",
            task.env
        )));
    }
    far_gpus(node, request, plan).into_iter().map(Line::Gpus).for_each(say);
}

/// Binds the calling thread to `wanted`, and so finds out whether the kernel honours each of the
/// `masks` within it. Returns a warning if it withholds some of their CPUs.
pub fn bind_checked<'a>(
    request: &Request,
    plan: &Plan,
    wanted: &IdSet<Cpu>,
    mut masks: impl Iterator<Item = &'a IdSet<Cpu>>,
) -> Result<Option<Line>> {
    const REMEDY: &str = "check the job's cgroup, or use cpu-affinity=off";
    CpuMask::new(wanted)
        .apply()
        .context(format_args!("cannot bind to CPUs {wanted} ({REMEDY})"))?;
    let allowed = sys::current_cpus().context("sched_getaffinity")?;
    let withheld = wanted.without(&allowed);
    if withheld.intersects(&plan.slots) {
        bail!(
            "{}: gpu-slots gives this job CPUs {}, which its cgroup withholds; remove gpu-slots \
             where CPUs are contained",
            request.options.origin("gpu-slots"),
            plan.slots
        );
    }
    if let Some(cpus) = masks.find(|cpus| !cpus.intersects(&allowed)) {
        bail!("cannot bind a task to CPUs {cpus}: the kernel allows only {allowed}; {REMEDY}");
    }
    let warning = format!("the kernel withholds CPUs {withheld}, so tasks run without them");
    Ok((!withheld.is_empty()).then_some(Line::Warning(warning)))
}

/// A task's mask and memory policy, prepared so that a forked child can apply them.
pub struct Bond {
    mask: Option<CpuMask>,
    memory: Option<MemoryPolicy>,
}

impl Bond {
    /// For a task that starts with the mask `inherited`.
    pub fn new(task: &TaskPlan, inherited: Option<&IdSet<Cpu>>) -> Self {
        Self {
            mask: task.cpus.as_ref().filter(|&cpus| Some(cpus) != inherited).map(CpuMask::new),
            memory: task.memory.as_ref().map(|(kind, domains)| MemoryPolicy::new(*kind, domains)),
        }
    }

    /// Binds the calling thread, with system calls alone.
    pub fn apply(&self) -> std::io::Result<()> {
        self.mask.as_ref().map_or(Ok(()), CpuMask::apply)?;
        self.memory.as_ref().map_or(Ok(()), MemoryPolicy::apply)
    }
}

/// The error for a [`Bond`] that the kernel refused.
pub fn refused(local_id: usize, task: &TaskPlan, cause: &std::io::Error) -> crate::Error {
    let cpus = task.cpus.clone().unwrap_or_default();
    let memory = task.memory.as_ref().map(|(_, numa)| format!(" and the memory of NUMA {numa}"));
    crate::Error::new(format_args!(
        "cannot bind local task {local_id} to CPUs {cpus}{}: {cause}; check the job's cgroup",
        memory.unwrap_or_default()
    ))
}

/// Binds the calling thread as one of a plan's tasks. Returns a warning, if there is one.
pub fn bind_self(request: &Request, plan: &Plan, local_id: usize) -> Result<Option<Line>> {
    let task = &plan.tasks[local_id];
    let bind = |cpus| bind_checked(request, plan, cpus, [cpus].into_iter());
    let warning = task.cpus.as_ref().map_or(Ok(None), bind)?;
    Bond::new(task, task.cpus.as_ref()).apply().map_err(|cause| refused(local_id, task, &cause))?;
    Ok(warning)
}
