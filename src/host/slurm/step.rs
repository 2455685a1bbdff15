//! One job step on this node: plans, and applies the plan to each task.

use std::time::{Duration, Instant};

use super::flags::Flags;
use super::precedence::{self, Yielded};
use super::recording::Recording;
use super::settings::Settings;
use super::spank::{Number, Spank, say};
use crate::environment::{self, GPU_VARIABLES};
use crate::ids::{CoreId, Cpu, IdSet};
use crate::launch::{self, Line};
use crate::node::drivers::{Drivers, repair_nics};
use crate::request::{Allocation, Mode, slurm};
use crate::{Context, Node, Plan, Request, Result, sys};

/// Slurm's account of its own masks, which a nested srun would take for an explicit `--cpu-bind`.
const MASK_VARIABLES: [&str; 4] =
    ["SLURM_CPU_BIND", "SLURM_CPU_BIND_LIST", "SLURM_CPU_BIND_TYPE", "SLURM_CPU_BIND_VERBOSE"];

pub struct Step {
    pub node: Node,
    pub ranks: Vec<u32>,
    pub flags: Flags,
    pub yielded: Yielded,
    request: Request,
    /// `None` while it depends on masks that Slurm makes only as it forks the tasks.
    decision: Option<Decision>,
    pub recording: Option<Recording>,
    pub spent: Duration,
}

#[derive(Clone)]
pub struct Decision {
    pub request: Request,
    pub plan: Plan,
    lines: Vec<Line>,
}

impl Step {
    pub fn plan(spank: &Spank, settings: Settings) -> Result<Self> {
        let began = Instant::now();
        let Settings { mut options, flags, mut node, sysroot, began_at, spent } = settings;
        let get = |name: &str| spank.variable(name);
        options.resolve_record()?;
        Drivers::read(&sysroot).repair(&mut node);
        if options.nic {
            repair_nics(&sysroot, &mut node);
        }
        let cores: IdSet<CoreId> = spank.step_cores()?.parse().context("the step's cores")?;
        node.check_cores(&cores)
            .context("slurm.conf must describe the node as `slurmd -C` does")?;
        let gpus = slurm::gpus(&node, cores == node.core_ids(), &get)?;
        let tasks = spank.number(Number::S_JOB_LOCAL_TASK_COUNT)?;
        let recording = options.record.as_ref().map(|_| Recording::new(began_at));
        let mut request =
            Request::new(Allocation::of_devices(&node, cores, gpus), tasks as usize, options);
        request.inherited = environment::inherited(get);
        let yielded = precedence::settle(spank, &flags, &mut request);
        let ranks = (0..tasks).map(|id| spank.rank_of(id)).collect::<Result<_>>()?;
        let mut step =
            Self { node, ranks, flags, yielded, request, decision: None, recording, spent };
        step.decision = Some(step.decide(None)?).filter(|_| !step.yielded.cpus);
        step.spent += began.elapsed();
        Ok(step)
    }

    /// The plan. Where Slurm binds CPUs it follows Slurm's `masks`, if they are known.
    pub fn decide(&self, masks: Option<Vec<IdSet<Cpu>>>) -> Result<Decision> {
        if let Some(decision) = &self.decision {
            return Ok(decision.clone());
        }
        let (mut request, mut lines) = (self.request.clone(), Vec::new());
        if self.yielded.cpus {
            // An unbound task's mask is the whole node's, and says nothing of its place.
            let own = self.node.cpus_of(request.allocation.cores.iter());
            let masks = masks.filter(|masks| masks.iter().all(|mask| mask.is_subset(&own)));
            request.options.cpu.mode = Some(masks.map_or(Mode::Off, Mode::Map));
            request.options.gpu_slots = 0;
        }
        let mut plan =
            launch::decide(&self.node, &mut request, self.ranks.iter().copied(), |line| {
                lines.push(line)
            })?;
        for task in plan.tasks.iter_mut().filter(|_| self.yielded.gpus) {
            task.env.set.retain(|name, _| !GPU_VARIABLES.contains(name));
            task.env.unset.clear();
        }
        Ok(Decision { request, plan, lines })
    }

    /// In the forked child, after Slurm's own binding.
    pub fn start_task(&self, spank: &Spank) -> Result<()> {
        let local_id = spank.number(Number::S_TASK_ID)? as usize;
        if self.yielded.is_surprised(spank) {
            if local_id == 0 {
                say(
                    false,
                    "warning: Slurm binds this step's GPUs itself, so its tasks are left as they are",
                );
            }
            return Ok(());
        }
        let late;
        let Decision { request, plan, lines } = match &self.decision {
            Some(decision) => decision,
            None => {
                let own = sys::current_cpus().context("sched_getaffinity")?;
                late = self.decide(slurm::masks(local_id, &own, &|name| spank.variable(name)))?;
                &late
            }
        };
        lines.iter().filter(|_| local_id == 0).for_each(|line| say(false, line));
        let task = &plan.tasks[local_id];
        if let Some(warning) = launch::bind_self(request, plan, local_id)? {
            say(false, warning);
        }
        if task.cpus.is_some() && !self.yielded.cpus {
            MASK_VARIABLES.iter().try_for_each(|name| spank.set_variable(name, None))?;
        }
        task.env.iter().try_for_each(|(name, value)| spank.set_variable(name, value))
    }
}
