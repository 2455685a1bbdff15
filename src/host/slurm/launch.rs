//! One job step's start on this node: plans, and applies the plan to each task.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use super::recording::Recording;
use super::settings::Settings;
use super::spank::{Cores, Number, Spank};
use crate::job::Job;
use crate::launcher::slurm::{MASK_VARIABLES, Slurm, Step};
use crate::machine::{DriverFiles, Machine, Source, Topology};
use crate::node::Gpu;
use crate::node::drivers::Drivers;
use crate::plan::{Placement, place};
use crate::variables::DEVICE_LISTS;
use crate::{Cpu, IdSet, Result, apply, sys};

pub struct Launch {
    pub machine: Machine,
    pub step: Step,
    pub job: Job,
    /// Whether a device cgroup may leave its tasks fewer GPUs than we see.
    is_contained: bool,
    /// If it keeps Slurm's masks, it is made again once Slurm has made those, as it forks the tasks.
    pub placement: Placement,
    pub recording: Option<Recording>,
    pub began_at: f64,
    pub spent: Duration,
}

impl Launch {
    pub fn prepare(spank: &Spank, settings: Settings) -> Result<Self> {
        let began = Instant::now();
        let Settings { mut options, flags, node, sysroot, began_at, spent } = settings;
        let variables = Step::localized(spank.variables()?);
        options.resolve_record(variables.get("HOME").map(String::as_str))?;
        let drivers = DriverFiles::for_job(Some(&sysroot), &options, true);
        let machine = Machine::load(Source { drivers, ..Source::of(Topology::Read(node)) })?;
        let tasks = spank.number(Number::S_JOB_LOCAL_TASK_COUNT)?;
        let step = Step {
            cores: spank.cores(Cores::S_STEP_ALLOC_CORES)?,
            job_cores: spank.cores(Cores::S_JOB_ALLOC_CORES)?.len(),
            ranks: (0..tasks).map(|id| spank.rank_of(id)).collect::<Result<_>>()?,
            flags,
            variables,
        };
        let recording = options.record.is_some().then(Recording::default);
        let slurm = Slurm::new(&step.variables);
        let cores = slurm.cores_for(&machine.node, spank.number(Number::S_STEP_CPUS_PER_TASK)?);
        let job = Job {
            cores_per_task: Some(cores as usize),
            ..step.job(&slurm, &machine.node, options)?
        };
        let placement = place(&machine, &job)?;
        let is_contained = job.allocation.surroundings.has_others && slurm.may_be_contained();
        let spent = spent + began.elapsed();
        Ok(Self { machine, step, job, is_contained, placement, recording, began_at, spent })
    }

    /// The placement, now that Slurm has bound the tasks to `masks`, if those are known.
    pub fn revised(
        &self,
        mut job: Job,
        masks: Option<Vec<IdSet<Cpu>>>,
    ) -> Result<Cow<'_, Placement>> {
        if !self.placement.keeps_masks && job.prebound == self.job.prebound {
            return Ok(Cow::Borrowed(&self.placement));
        }
        self.step.add_masks(&self.machine.node, &mut job, masks);
        place(&self.machine, &job).map(Cow::Owned)
    }

    /// In the forked child, after Slurm's own binding.
    pub fn start_task(&self, spank: &Spank, local_id: usize) -> Result<()> {
        let (variables, mut job) = (spank.variables()?, self.job.clone());
        if self.step.add_hidden_gpu_bind(&mut job, &variables) && local_id == 0 {
            log::warn!("Slurm binds this step's GPUs itself, so its tasks are left as they are");
        }
        let masks = Slurm::new(&variables).masks(local_id, &sys::current_cpus()?);
        let placement = &self.revised(job, masks)?;
        if local_id == 0 {
            placement.log();
        }
        apply::bind_task(placement, local_id)?;
        if !placement.keeps_masks {
            MASK_VARIABLES.iter().try_for_each(|name| spank.set_variable(name, None))?;
        }
        let task = &placement.plan.tasks[local_id];
        let has_lists = task.env.iter().any(|(name, _)| DEVICE_LISTS.contains(&name));
        let is_misled =
            has_lists && self.is_contained && !self.are_open(&task.devices(&placement.job));
        if is_misled {
            log::warn!(
                "Slurm opened other GPUs than gres.conf tells, so a task keeps Slurm's list"
            );
        }
        let mut changes =
            task.env.iter().filter(|(name, _)| !(is_misled && DEVICE_LISTS.contains(name)));
        changes.try_for_each(|(name, value)| spank.set_variable(name, value))
    }

    /// Only a task is inside the step's device cgroup, and so can tell for certain.
    fn are_open(&self, gpus: &[&Gpu]) -> bool {
        let Some(before) = &self.machine.drivers else { return true };
        let mut node = self.machine.node.clone();
        Drivers::read(before.root()).repair(&mut node);
        let is_open = |gpu: &Gpu| node.all_gpus().any(|own| own.is_open() && own.is_same(gpu));
        gpus.iter().all(|gpu| gpu.pci.is_none() || gpu.is_mig() || is_open(gpu))
    }
}
