//! Who binds what: which of a job's CPUs and GPUs stay as its launcher binds them.
//!
//! What stays is described to the planner as a map, so that the other side follows by locality.

use log::debug;

use super::{Changes, Plan, Verdict, plan, roles};
use crate::job::{Allocation, Firmness, Fixed, Job, Shares};
use crate::machine::Machine;
use crate::node::Node;
use crate::options::{CPU, GPU, GpuChoice, Mem, Mode, NoGpu, Order, Origin, Threads, Visible};
use crate::variables::{GPU_VARIABLES, NODE_HELPER_CPUS, ZE_ORDER};
use crate::{Cpu, IdSet, Result, bail};

/// A job whose options describe what its launcher does, wherever that stays.
pub struct Settled {
    pub job: Job,
    pub keeps_masks: bool,
    keeps_gpu_variables: bool,
    /// Whether the caller is planned alone, though there are other tasks.
    is_one_of_several: bool,
    /// For a caller that is planned alone: its variables as one of all the tasks.
    variables_among_all: Changes,
    /// What the user can change if the caller is far from its GPUs.
    remedy: &'static str,
    warnings: Vec<String>,
}

impl Settled {
    pub fn of(machine: &Machine, job: &Job) -> Result<Self> {
        let (options, prebound) = (&job.options, &job.prebound);
        let keeps_cpus = |fixed: &&Fixed<_>| match (fixed.firmness, options.cpu_mode()) {
            (Firmness::Firm, _) | (_, Mode::Off) => true,
            (Firmness::Found, mode) => !matches!(mode, Mode::Map(_)),
            (Firmness::Default | Firmness::Waivable, _) => !options.asks_for_cpus(),
        };
        let keeps_gpus = |fixed: &&Fixed<_>| match (fixed.firmness, options.gpu_mode()) {
            (Firmness::Firm | Firmness::Found, _) | (_, Mode::Off) => true,
            (Firmness::Waivable, _) => !options.user_asks_for_gpus(),
            (Firmness::Default, _) => !options.asks_for_gpus(),
        };
        let gpus = prebound.gpus.as_ref().filter(keeps_gpus);
        let cpus = match gpus.map(|gpus| &gpus.shares) {
            // Cores can follow only known GPUs, and a launcher chooses those to suit its own masks.
            Some(Shares::Unknown | Shares::Own(_)) => prebound.cpus.as_ref(),
            _ => prebound.cpus.as_ref().filter(keeps_cpus),
        };
        debug!("the launcher's CPUs stay: {}; its GPUs stay: {}", cpus.is_some(), gpus.is_some());

        let mut settled = Self {
            job: job.clone(),
            keeps_masks: cpus.is_some(),
            keeps_gpu_variables: false,
            is_one_of_several: false,
            variables_among_all: Changes::default(),
            remedy: gpus.map(|gpus| gpus.remedy).or(cpus.map(|cpus| cpus.remedy)).unwrap_or(
                "ask for whole nodes or more GPUs, or give cores=near to leave the far cores idle",
            ),
            warnings: Vec::new(),
        };
        settled.take_launchers_defaults();
        (settled.job.prebound.cpus, settled.job.prebound.gpus) = (cpus.cloned(), gpus.cloned());
        let caller = job.caller.unwrap_or_default();
        let own_mask = cpus.and_then(|cpus| cpus.shares.of(caller));
        match (cpus.map(|cpus| &cpus.shares), gpus.map(|gpus| &gpus.shares), own_mask) {
            (Some(Shares::Own(mask)), None, _) => settled.keep_own_mask(machine, mask)?,
            (Some(Shares::Own(mask)), Some(shares), _)
            | (_, Some(shares @ Shares::Own(_)), Some(mask)) => {
                settled.warn_of_lost(&[CPU, GPU, "visible", "order"], "binds it", settled.remedy);
                let own = shares.of(caller).cloned().unwrap_or_default();
                settled.plan_alone(&machine.node, mask, &own);
            }
            (_, Some(Shares::Own(_)), None) => bail!(
                "the launcher has given each task its GPUs, so no task knows the others'; {}",
                settled.remedy
            ),
            _ => {
                if let Some(cpus) = cpus {
                    settled.keep_cpus(cpus);
                }
                if let Some(gpus) = gpus {
                    settled.keep_gpus(gpus);
                }
            }
        }
        Ok(settled)
    }

    fn take_launchers_defaults(&mut self) {
        let (options, prebound) = (&mut self.job.options, &self.job.prebound);
        if let Some(count) = prebound.threads_per_core
            && !options.is_users("threads")
        {
            options.threads = Threads::First(count);
        }
        // Its default is a mask for each task, which a key that only reshapes masks must not undo.
        if prebound.cpus.as_ref().is_some_and(|cpus| cpus.firmness == Firmness::Default) {
            options.cpu.mode.get_or_insert(Mode::PerTask);
        }
        if prebound.has_memory_policy {
            options.mem = Mem::None;
            self.warn_of_lost(&["mem"], "sets the memory policy", "drop its flag for that");
        }
    }

    fn keep_cpus(&mut self, fixed: &Fixed<IdSet<Cpu>>) {
        if *self.job.options.cpu_mode() != Mode::Off {
            match (fixed.firmness, &fixed.shares) {
                (Firmness::Found, Shares::Unknown) => self.warnings.push(format!(
                    "the launcher does not say which cores are this job's, so CPUs are not bound; {}",
                    fixed.remedy
                )),
                _ => self.warn_of_lost(&[CPU], "binds the CPUs", fixed.remedy),
            }
        }
        let options = &mut self.job.options;
        options.gpu_slots = 0;
        options.cpu.mode = Some(match &fixed.shares {
            Shares::Listed(masks) => Mode::Map(masks.clone()),
            _ => Mode::Off,
        });
    }

    fn keep_gpus(&mut self, fixed: &Fixed<Vec<usize>>) {
        let mode = match &fixed.shares {
            Shares::Listed(lists) => {
                Mode::Map(lists.iter().cloned().map(GpuChoice::Positions).collect())
            }
            _ => Mode::Off,
        };
        match (self.job.options.gpu_mode(), &mode) {
            // The cores follow the launcher's GPUs, which is as near as `per-task` can get.
            (Mode::Off, _) | (Mode::PerTask, Mode::Map(_)) => {}
            _ => self.warn_of_lost(&[GPU], "gives out the GPUs", fixed.remedy),
        }
        // Only a task can tell how its runtime counts the devices that a cgroup leaves it.
        self.keeps_gpu_variables = fixed.firmness != Firmness::Found;
        let keys = ["visible", "gpu-ids", "gpu-env", "no-gpu"];
        let lost = if self.keeps_gpu_variables { &keys[..] } else { &keys[..1] };
        self.warn_of_lost(lost, "gives out the GPUs", fixed.remedy);
        // Per-task GPUs bring per-task CPUs, whoever gives them out.
        let options = &mut self.job.options;
        options.cpu.mode = Some(options.cpu_mode().clone());
        (options.gpu.mode, options.visible) = (Some(mode), Visible::Own);
        if self.keeps_gpu_variables {
            (options.gpu_ids, options.no_gpu) = (None, NoGpu::default());
        }
    }

    fn warn_of_lost(&mut self, keys: &[&str], cause: &str, remedy: &str) {
        for key in keys.iter().filter(|key| *self.job.options.origin(key) == Origin::Job) {
            self.warnings.push(format!("{key} has no effect, as the launcher {cause}; {remedy}"));
        }
    }

    /// Makes the caller a job of one task, which holds a mask and some of the GPUs.
    fn plan_alone(&mut self, node: &Node, mask: &IdSet<Cpu>, gpus: &[usize]) {
        let job = &mut self.job;
        self.is_one_of_several = job.tasks > 1;
        let lacks_gpu = roles::of(job)[job.caller.unwrap_or_default()];
        job.options.no_gpu = if lacks_gpu { NoGpu::FirstPerNode } else { NoGpu::default() };
        // A map's entries are by task, and this one has its own already.
        job.options.cpu.mode.take_if(|mode| matches!(mode, Mode::Map(_)));
        if let Some(mode @ Mode::Map(_)) = &mut job.options.gpu.mode {
            *mode = Mode::PerTask;
        }
        let own = Allocation::new(node.cores_of(mask), job.allocation.part(gpus));
        job.allocation = Allocation { cpus: Some(mask.clone()), ..own };
        job.ranks = vec![job.rank(job.caller.unwrap_or_default())];
        (job.tasks, job.caller) = (1, Some(0));
    }

    /// The other tasks' masks are unknown. Disjoint masks cannot both hold most of one share of the
    /// ideal plan, so a mask that holds most of exactly one may take that share's GPUs.
    fn keep_own_mask(&mut self, machine: &Machine, mask: &IdSet<Cpu>) -> Result<()> {
        let (job, caller) = (&self.job, self.job.caller.unwrap_or_default());
        let mut unbound = job.clone();
        (unbound.options.cpu.mode, unbound.options.omp) = (Some(Mode::PerTask), false);
        unbound.options.helper_cores = 0;
        let mut ideal = plan(machine, &unbound)?.tasks;
        let own = machine.node.cores_of(mask);
        let is_held =
            |&task: &usize| 2 * ideal[task].cores.within(&own).len() > ideal[task].cores.len();
        let lacks_gpu = roles::of(job);
        let held: Vec<usize> =
            (0..job.tasks).filter(|&task| !lacks_gpu[task]).filter(is_held).collect();
        let knows_the_rest = job.allocation.cores != own;
        let divides = *job.options.gpu_mode() == Mode::PerTask && !job.options.gpu.dry_run;
        let has_choice = divides && job.tasks > 1 && job.allocation.gpus.len() > 1;
        let is_numbered = job.options.visible == Visible::All || job.options.order != Order::Core;
        let share = match held[..] {
            _ if !has_choice || lacks_gpu[caller] => caller,
            [only] if knows_the_rest && (only == caller || !is_numbered) => only,
            _ => bail!(
                "the launcher has bound local task {caller} to CPUs {mask}, which does not tell \
                 which GPUs are its own; {}",
                self.remedy
            ),
        };
        debug!("CPUs {mask} are taken for share {share} of the plan for unbound tasks");
        let share = ideal.swap_remove(share);
        self.plan_alone(&machine.node, mask, &share.gpus);
        if has_choice {
            self.job.options.nic = false;
            self.variables_among_all = share.env;
        }
        Ok(())
    }

    pub fn plan(&self, machine: &Machine) -> Result<Plan> {
        let mut plan = plan(machine, &self.job)?;
        plan.warnings.splice(0..0, self.warnings.iter().cloned());
        for task in &mut plan.tasks {
            if self.keeps_gpu_variables {
                task.env.set.retain(|name, _| !GPU_VARIABLES.contains(name) && *name != ZE_ORDER);
                task.env.unset.clear();
            }
            for (name, value) in &self.variables_among_all.set {
                task.env.set(name, value);
            }
            if self.is_one_of_several {
                task.env.set.remove(NODE_HELPER_CPUS);
            }
        }
        Ok(plan)
    }

    /// A task that plans by itself may know less than a plugin, so it is never far in silence.
    pub fn far_caller(&self, node: &Node, plan: &Plan) -> Option<String> {
        let caller = self.job.caller?;
        let task = &plan.tasks[caller];
        let is_far = task.nearness(node, &self.job).verdict == Verdict::Far;
        let rank = self.job.rank(caller);
        is_far.then(|| format!("this leaves local task {rank} far from its GPUs; {}", self.remedy))
    }
}
