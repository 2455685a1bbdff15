//! One job's start on this node: plans once, and applies the plan to each task.

use super::allocate::{allocate, whole_node};
use super::conf::Conf;
use super::editor::{self, Editor, Edits};
use super::enclosure::Instance;
use super::handoff::Handoff;
use super::job::Job;
use super::shell::{Level, Shell, Task};
use super::{options, recording};
use crate::launch::{self, Bond, Line};
use crate::record::Recorder;
use crate::sys::{CpuMask, SharedErrno, TemporaryVariables};
use crate::{Context, Error, Plan, Request, Result};

/// What is left to do as each task starts.
pub struct Launch {
    plan: Plan,
    tasks: Vec<(Bond, Edits)>,
    /// The task between `task.init` and `task.fork`.
    current: usize,
    child_error: SharedErrno,
    pub recorder: Option<Recorder>,
}

impl Launch {
    pub fn prepare(shell: &Shell, conf: &Conf, loaded_at: f64) -> Result<Self> {
        // SAFETY: the job shell has one thread.
        let _lean = unsafe { TemporaryVariables::lean_hwloc() };
        let instance = Instance::of_shell(shell.broker()?)?;
        let job = Job::read(shell, &instance.broker)?;
        let options = options::read(shell, conf, &instance)?;
        let (node, entry, allocation) = allocate(shell, conf, &job, &instance, &options)?;
        let submitter = Handoff::of_submitter(shell);
        let mut request = Request {
            allocation,
            tasks: job.tasks,
            inherited: editor::inherited(shell, submitter.as_ref()),
            whole_node: whole_node(conf, &job, &instance, &options, &node)?,
            options,
        };
        let ranks = job.task_ranks.iter().map(|rank| rank.0);
        let plan = launch::decide(&node, &mut request, ranks.clone(), |line| log(shell, &line))?;
        bind_shell(shell, &request, &plan)?;

        let editor =
            Editor::new(shell, conf, &instance, submitter.as_ref(), (&node, entry), &request)?;
        let first = &plan.tasks[0];
        let is_uniform =
            plan.tasks.iter().all(|task| task.gpus == first.gpus && task.env == first.env);
        let mut tasks = Vec::with_capacity(job.tasks);
        for (local_id, task) in plan.tasks.iter().enumerate() {
            let edits = if is_uniform { Edits::new() } else { editor.edits(local_id, task)? };
            tasks.push((Bond::new(task, plan.cpus.as_ref()), edits));
        }
        // Other plugins copy the job's own variables into helper processes.
        let for_job =
            if is_uniform { editor.edits(0, first)? } else { editor.edits_without_gpus() };
        for (name, value) in for_job {
            shell.set_variable(name, value.as_deref())?;
        }
        let described = request.options.record.as_ref().map(|_| recording::describe(shell));
        let described = described.and_then(|job| {
            job.inspect_err(|error| shell.warn(&format!("no record: {error}"))).ok()
        });
        let recorder =
            described.map(|job| Recorder::new(job, loaded_at, (&node, &request, &plan), ranks));
        Ok(Self {
            plan,
            tasks,
            current: 0,
            child_error: SharedErrno::new().context("mmap")?,
            recorder,
        })
    }

    pub fn start_task(&mut self, task: &Task) -> Result<()> {
        let (_, edits) = self
            .tasks
            .get(task.local_id)
            .ok_or_else(|| Error::new("the shell starts more tasks than it announced"))?;
        self.current = task.local_id;
        if let Some(recorder) = &mut self.recorder {
            recorder.task_starts(task.local_id);
        }
        edits.iter().try_for_each(|(name, value)| task.set_variable(name, value.as_deref()))
    }

    /// In the forked child. It does not return if the kernel refuses the bind.
    pub fn bind_child(&self) {
        if let Some((bond, _)) = self.tasks.get(self.current)
            && let Err(error) = bond.apply()
        {
            self.child_error.exit_with(&error);
        }
    }

    /// The shell has waited for the child's exec, so any error is there by now.
    pub fn check_child(&self) -> Result<()> {
        let task = &self.plan.tasks[self.current];
        self.child_error.check().map_err(|cause| launch::refused(self.current, task, &cause))
    }
}

fn log(shell: &Shell, line: &Line) {
    match line {
        Line::Cpus(text) => shell.log(c"cpu-affinity", Level::Notice, text),
        Line::Gpus(text) => shell.log(c"gpu-affinity", Level::Notice, text),
        Line::Warning(text) => shell.warn(text),
    }
}

/// Binds the shell to the job's cores as Flux's binder does, and checks every task's mask on the way.
fn bind_shell(shell: &Shell, request: &Request, plan: &Plan) -> Result<()> {
    let Some(own) = &plan.cpus else { return Ok(()) };
    let masks = || plan.tasks.iter().filter_map(|task| task.cpus.as_ref());
    let mut wanted = own.clone();
    masks().for_each(|cpus| wanted.add(cpus));
    if let Some(warning) = launch::bind_checked(request, plan, &wanted, masks())? {
        log(shell, &warning);
    }
    match wanted == *own {
        true => Ok(()),
        false => CpuMask::new(own).apply().context(format_args!("cannot bind to CPUs {own}")),
    }
}
