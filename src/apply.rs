//! Gives a placement's masks and memory policies to the kernel.

use std::io;

use log::warn;

use crate::options::Mem;
use crate::plan::{Placement, TaskPlan};
use crate::sys::{self, CpuMask, MemoryPolicy};
use crate::{Context, Cpu, Error, IdSet, NumaId, Result, bail};

/// A task's mask and memory policy, prepared so that a forked child can apply them.
pub struct Bond {
    mask: Option<CpuMask>,
    memory: Option<MemoryPolicy>,
}

impl Bond {
    /// Binds the calling thread, with system calls alone.
    // A forked child pays a page fault for each place where it runs.
    #[inline(always)]
    pub fn apply(&self) -> io::Result<()> {
        self.mask.as_ref().map_or(Ok(()), CpuMask::apply)?;
        self.memory.as_ref().map_or(Ok(()), MemoryPolicy::apply)
    }
}

/// For a parent of all the tasks: binds it to the job's CPUs, and prepares each task's bond.
pub fn bind_parent(placement: &Placement) -> Result<Vec<Bond>> {
    bind(placement, &placement.plan.tasks, placement.plan.cpus.as_ref())
}

/// Binds the calling thread as one of the tasks.
pub fn bind_task(placement: &Placement, local_id: usize) -> Result<()> {
    let task = &placement.plan.tasks[local_id];
    let bonds = bind(placement, std::slice::from_ref(task), task.cpus.as_ref())?;
    bonds[0].apply().map_err(|cause| refused(local_id, task, &cause))
}

/// The error for a [`Bond`] that the kernel refused.
pub fn refused(local_id: usize, task: &TaskPlan, cause: &io::Error) -> Error {
    let cpus = task.cpus.clone().unwrap_or_default();
    let memory = task.memory.as_ref().map(|(_, numa)| format!(" and the memory of NUMA {numa}"));
    Error::new(format_args!(
        "cannot bind local task {local_id} to CPUs {cpus}{}: {cause}; check the job's cgroup",
        memory.unwrap_or_default()
    ))
}

/// Binds the calling thread to `own`, and prepares the bonds of `tasks`, which inherit that mask.
fn bind(placement: &Placement, tasks: &[TaskPlan], own: Option<&IdSet<Cpu>>) -> Result<Vec<Bond>> {
    if let Some(own) = own {
        let masks: Vec<&IdSet<Cpu>> = tasks.iter().filter_map(|task| task.cpus.as_ref()).collect();
        let wanted: IdSet<Cpu> = masks.iter().fold(own.clone(), |all, mask| all.with(mask));
        try_masks(placement, &wanted, &masks)?;
        if wanted != *own {
            CpuMask::new(own).apply().context(format_args!("cannot bind to CPUs {own}"))?;
        }
    }
    // The kernel refuses to prefer memory that a cgroup withholds, which should not fail a job.
    let is_preferred = matches!(placement.job.options.mem, Mem::Prefer | Mem::Hbm);
    let allowed = if is_preferred { sys::allowed_memory() } else { None };
    let mut withheld = IdSet::default();
    let mut policy = |(kind, domains): &(Mem, IdSet<NumaId>)| {
        if allowed.as_ref().is_some_and(|allowed| !domains.intersects(allowed)) {
            withheld.add(domains);
            return None;
        }
        let mode = match kind {
            Mem::None => libc::MPOL_DEFAULT,
            Mem::Prefer | Mem::Hbm => libc::MPOL_PREFERRED,
            Mem::Bind => libc::MPOL_BIND,
            Mem::Interleave => libc::MPOL_INTERLEAVE,
        };
        Some(MemoryPolicy::new(mode, domains))
    };
    let bond = |task: &TaskPlan| Bond {
        mask: task.cpus.as_ref().filter(|&cpus| Some(cpus) != own).map(CpuMask::new),
        memory: task.memory.as_ref().and_then(&mut policy),
    };
    let bonds = tasks.iter().map(bond).collect();
    if !withheld.is_empty() {
        warn!(
            "mem={}: the kernel withholds the memory of NUMA {withheld}",
            placement.job.options.mem
        );
    }
    Ok(bonds)
}

/// Binds the calling thread to `wanted`, and so finds out whether the kernel honours each of the
/// `masks` within it.
fn try_masks(placement: &Placement, wanted: &IdSet<Cpu>, masks: &[&IdSet<Cpu>]) -> Result<()> {
    const REMEDY: &str = "check the job's cgroup, or use cpu-affinity=off";
    CpuMask::new(wanted)
        .apply()
        .context(format_args!("cannot bind to CPUs {wanted} ({REMEDY})"))?;
    let allowed = sys::current_cpus()?;
    let withheld = wanted.without(&allowed);
    if withheld.intersects(&placement.plan.slots) {
        bail!(
            "{}: gpu-slots gives this job CPUs {}, which its cgroup withholds; remove gpu-slots \
             where CPUs are contained",
            placement.job.options.origin("gpu-slots"),
            placement.plan.slots
        );
    }
    if let Some(cpus) = masks.iter().find(|cpus| !cpus.intersects(&allowed)) {
        bail!("cannot bind a task to CPUs {cpus}: the kernel allows only {allowed}; {REMEDY}");
    }
    if !withheld.is_empty() {
        warn!("the kernel withholds CPUs {withheld}, so tasks run without them");
    }
    Ok(())
}
