//! One job's start on this node: plans once, and applies the plan to each task.

use super::allocate::allocate;
use super::conf::Conf;
use super::editor::{Editor, Edits};
use super::enclosure::Instance;
use super::job::Job;
use super::shell::{Shell, Task};
use super::verbose::log;
use crate::ids::{Cpu, IdSet};
use crate::request::Options;
use crate::sys::{self, CpuMask, SharedErrno, TemporaryVariables};
use crate::{Context, Error, Plan, Request, Result, bail, environment, plan};

/// What is left to do as each task starts.
pub struct Launch {
    tasks: Vec<TaskStart>,
    /// The task between `task.init` and `task.fork`.
    current: usize,
    child_error: SharedErrno,
}

struct TaskStart {
    /// `None` if the shell's own mask is right for it.
    mask: Option<(IdSet<Cpu>, CpuMask)>,
    edits: Edits,
}

impl Launch {
    pub fn prepare(shell: &Shell, conf: &Conf, options: Options) -> Result<Self> {
        // SAFETY: the job shell has one thread.
        let _lean = unsafe { TemporaryVariables::lean_hwloc() };
        let job = Job::read(shell)?;
        let instance = Instance::of_shell(shell.broker()?)?;
        let (node, allocation) = allocate(shell, conf, &job, &instance, &options)?;
        let inherited = environment::inherited(|name| shell.variable(name));
        let mut request = Request { allocation, tasks: job.tasks, options, inherited };

        let mut placement = plan(&node, &request)?;
        log(shell, &job, &node, &request, &placement)?;
        if let Some(applied) = request.options.for_dry_run() {
            request.options = applied;
            placement = plan(&node, &request)?;
        }
        bind_shell(shell, &placement)?;

        let mut tasks: Vec<TaskStart> = Vec::with_capacity(job.tasks);
        let editor = Editor::new(shell, conf, &instance, &request)?;
        let first = &placement.tasks[0];
        let is_uniform =
            placement.tasks.iter().all(|task| task.gpus == first.gpus && task.env == first.env);
        for (local_id, task) in placement.tasks.iter().enumerate() {
            let own = task.cpus.clone().filter(|_| task.cpus != placement.cpus);
            let edits = if is_uniform { Edits::new() } else { editor.edits(local_id, task)? };
            tasks.push(TaskStart {
                mask: own.map(|cpus| (cpus.clone(), CpuMask::new(&cpus))),
                edits,
            });
        }
        // Other plugins copy the job's own variables into helper processes.
        let for_job =
            if is_uniform { editor.edits(0, first)? } else { editor.edits_without_gpus() };
        for (name, value) in for_job {
            shell.set_variable(name, value.as_deref())?;
        }
        Ok(Self { tasks, current: 0, child_error: SharedErrno::new().context("mmap")? })
    }

    pub fn start_task(&mut self, task: &Task) -> Result<()> {
        let start = self
            .tasks
            .get(task.local_id)
            .ok_or_else(|| Error::new("the shell starts more tasks than it announced"))?;
        self.current = task.local_id;
        start.edits.iter().try_for_each(|(name, value)| task.set_variable(name, value.as_deref()))
    }

    /// In the forked child. It does not return if the kernel refuses the mask.
    pub fn bind_child(&self) {
        if let Some(TaskStart { mask: Some((_, mask)), .. }) = self.tasks.get(self.current)
            && let Err(error) = mask.apply()
        {
            self.child_error.exit_with(&error);
        }
    }

    /// The shell has waited for the child's exec, so any error is there by now.
    pub fn check_child(&self) -> Result<()> {
        let Some((cpus, _)) = &self.tasks[self.current].mask else { return Ok(()) };
        self.child_error
            .check()
            .context(format_args!("cannot bind local task {} to CPUs {cpus}", self.current))
    }
}

/// Binds the shell to the job's cores as Flux's binder does, and finds out on the way whether the
/// kernel honours every task's mask.
fn bind_shell(shell: &Shell, plan: &Plan) -> Result<()> {
    let Some(own) = &plan.cpus else { return Ok(()) };
    let bind = |cpus: &IdSet<Cpu>| {
        let remedy = "check the job's cgroup, or use -o cpu-affinity=off";
        CpuMask::new(cpus).apply().context(format_args!("cannot bind to CPUs {cpus} ({remedy})"))
    };
    let masks = || plan.tasks.iter().filter_map(|task| task.cpus.as_ref());
    let mut wanted = own.clone();
    masks().for_each(|cpus| wanted.add(cpus));
    bind(&wanted)?;
    let allowed = sys::current_cpus().context("sched_getaffinity")?;
    if let Some(cpus) = masks().find(|cpus| !cpus.intersects(&allowed)) {
        bail!(
            "cannot bind a task to CPUs {cpus}: the kernel allows only {allowed}; check the job's cgroup, or use -o cpu-affinity=off"
        );
    }
    if !wanted.is_subset(&allowed) {
        shell.warn(&format!(
            "the kernel withholds CPUs {}, so tasks run without them",
            wanted.without(&allowed)
        ));
    }
    if wanted != *own { bind(own) } else { Ok(()) }
}
