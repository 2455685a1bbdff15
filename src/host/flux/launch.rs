//! One job's start on this node: plans once, and applies the plan to each task.

use super::editor::{self, Editor, Edits};
use super::job::{RankFacts, jobspec};
use super::mpibind::{self, Contest};
use super::shell::{Shell, Task};
use super::{nesting, options, recording};
use crate::apply::{self, Bond};
use crate::job::{Allocation, Job};
use crate::launcher::flux::handoff::{Conf, Handoff, Scope, VARIABLE};
use crate::launcher::flux::{Instance, Share, asked_per_task, slot_ids};
use crate::machine::{DriverFiles, Machine, Source, Topology};
use crate::node::Node;
use crate::options::{NoGpuCores, Numbering::Vendor, Options};
use crate::plan::{self, Plan};
use crate::record::Recorder;
use crate::sys::{self, SharedErrno};
use crate::variables::{self, CUDA, NO_GPU};
use crate::{Context, Result, bail};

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
    pub fn prepare(shell: &Shell, conf: &Conf, contest: &Contest, loaded_at: f64) -> Result<Self> {
        let instance = Instance::of_shell(shell.broker()?)?;
        let RankFacts { tasks, task_ranks, resources, open_gpus } =
            RankFacts::read(shell, &instance.broker)?;
        let defaults = instance.defaults(Options::of_site(conf.config.as_deref())?)?;
        let slots = defaults.gpu_slots;
        let (mut options, passed_on) = options::read(shell, defaults)?;
        let expects_rocr = options::expects_rocr(shell, &mut options)?;
        if slot_ids::are(&resources.cores, &Node::default()) {
            // Even a broker needs them then, and so does a job that the site file has since overtaken.
            options.gpu_slots =
                slots.max(resources.cores.len().div_ceil(resources.gpus.len().max(1)));
        }
        // Beside a load for one job, the node's other jobs may run under Flux's binder.
        let numbering = if conf.scope == Scope::Job { Vendor } else { options.numbering };
        let share = Share { resources, open_gpus, numbering };
        let (machine, allocation) = allocate(shell, conf, &instance, &share, &options)?;
        contest.warn(shell, &allocation);
        let mut inherited = variables::inherited(|name| shell.variable(name));
        if !options.is_off() && instance.handoff.as_ref().is_some_and(|told| told.is_mpibinds) {
            mpibind::drop_brokers_tuning(&mut inherited);
        }
        // The job's environment is a copy of its submitter's.
        let submitter = shell.variable(VARIABLE).and_then(|value| Handoff::decode(&value).ok());
        let jobspec =
            (options.no_gpu_cores == NoGpuCores::Rest).then(|| jobspec(shell)).transpose()?;
        let job = Job {
            cores_per_task: jobspec
                .and_then(|jobspec| asked_per_task(&jobspec, "core"))
                .map(|count| count as usize),
            ranks: task_ranks.iter().map(|rank| rank.0).collect(),
            inherited,
            expects_rocr,
            ..Job::new(allocation, tasks, options)
        };
        let placement = plan::place(&machine, &job)?;
        placement.log();
        // Flux's binder binds the shell too, and a subinstance's broker relies on that.
        let bonds = apply::bind_parent(&placement)?;

        let outermost =
            if instance.is_flux_job { instance.outermost_entry() } else { machine.entry.as_ref() };
        let editor = Editor {
            shell,
            node: &machine.node,
            job: &placement.job,
            localized: editor::localized(shell, &job, &instance, submitter.as_ref()),
            handoff: Handoff {
                job: shell.variable("FLUX_JOB_ID_PATH").unwrap_or_default(),
                host: sys::hostname(),
                options: passed_on,
                is_mpibinds: job.options.is_off() && mpibind::is_on(shell)?,
                outermost: outermost.cloned(),
                conf: nesting::pass_on_plugin(shell, conf, submitter.as_ref())?,
                ..Handoff::default()
            },
        };
        let (plan, first) = (&placement.plan, &placement.plan.tasks[0]);
        let is_uniform =
            plan.tasks.iter().all(|task| task.gpus == first.gpus && task.env == first.env);
        let mut tasks = Vec::with_capacity(job.tasks);
        for (local_id, (task, bond)) in plan.tasks.iter().zip(bonds).enumerate() {
            let edits = if is_uniform { Edits::new() } else { editor.edits(local_id, task)? };
            tasks.push((bond, edits));
        }
        // Other plugins copy the job's own variables into helper processes. When tasks differ,
        // those see no GPU, as under Flux's binder.
        let without_gpus = || vec![(CUDA, Some(NO_GPU.to_owned())), (VARIABLE, None)];
        let for_job = if is_uniform { editor.edits(0, first)? } else { without_gpus() };
        for (name, value) in for_job {
            shell.set_variable(name, value.as_deref())?;
        }
        let mut recorder = None;
        if job.options.record.is_some() {
            match recording::heading(shell, loaded_at) {
                Ok(heading) => recorder = Some(Recorder::new(heading, &machine, &placement)),
                Err(error) => log::warn!("no record: {error}"),
            }
        }
        let child_error = SharedErrno::new().context("mmap")?;
        Ok(Self { plan: placement.plan, tasks, current: 0, child_error, recorder })
    }

    pub fn start_task(&mut self, task: &Task) -> Result<()> {
        let local_id = task.number(c"localid")? as usize;
        let Some((_, edits)) = self.tasks.get(local_id) else {
            bail!("the shell starts more tasks than it announced");
        };
        self.current = local_id;
        if let Some(recorder) = &mut self.recorder {
            recorder.task_starts(local_id);
        }
        task.edit(edits)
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
        self.child_error.check().map_err(|cause| apply::refused(self.current, task, &cause))
    }
}

fn allocate(
    shell: &Shell,
    conf: &Conf,
    instance: &Instance,
    share: &Share,
    options: &Options,
) -> Result<(Machine, Allocation)> {
    let nothing =
        || Ok((Machine::load(Source::of(Topology::Read(Node::default())))?, Allocation::default()));
    let has_gpus = !share.resources.gpus.is_empty();
    // A job that is left alone still needs its GPUs found, for a subinstance that it may start.
    if options.is_off() && !has_gpus && options.record.is_none() {
        return nothing();
    }
    let sysroot = conf.sysroot.as_deref().unwrap_or("/".as_ref());
    let drivers = DriverFiles::for_job(Some(sysroot), options, has_gpus);
    match shell.hwloc_xml().and_then(|xml| instance.machine(&xml, drivers, options)) {
        Ok(mut machine) => {
            share.allocation(instance, &mut machine, options).map(|found| (machine, found))
        }
        Err(_) if options.is_off() => nothing(),
        Err(error) => Err(error),
    }
}
