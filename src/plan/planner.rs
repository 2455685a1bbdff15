//! Applies a job's options to its allocation, one step after the other.

use std::borrow::Cow;
use std::mem::take;

use super::{Changes, Nearness, helpers, maps, near, order, roles, solver, variables};
use crate::job::{Job, Slots, reserved_cpus};
use crate::machine::Machine;
use crate::node::{Gpu, Node};
use crate::options::{Cores, Mem, Mode, NoGpu, Origin, SCHEDULE, Threads, Visible};
use crate::variables::SCHEDULE_VARIABLE;
use crate::{CoreId, Cpu, IdSet, NumaId, Result, bail, limits};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The CPUs of the job as a whole, unless it is left unbound.
    pub cpus: Option<IdSet<Cpu>>,
    /// The threads among them that `gpu-slots` keeps for its GPUs.
    pub slots: IdSet<Cpu>,
    pub tasks: Vec<TaskPlan>,
    /// Where the job does not get what an option asks for.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskPlan {
    pub cores: IdSet<CoreId>,
    /// Its CPU mask, unless it is left unbound.
    pub cpus: Option<IdSet<Cpu>>,
    /// Its memory policy, unless that is left alone.
    pub memory: Option<(Mem, IdSet<NumaId>)>,
    /// Its own GPUs, as positions in the allocation's list.
    pub gpus: Vec<usize>,
    pub env: Changes,
}

impl TaskPlan {
    pub fn devices<'a>(&self, job: &'a Job) -> Vec<&'a Gpu> {
        self.gpus.iter().map(|&position| &job.allocation.gpus[position].gpu).collect()
    }

    pub fn nearness(&self, node: &Node, job: &Job) -> Nearness {
        Nearness::of(node, &self.cores, &self.devices(job))
    }
}

pub fn plan(machine: &Machine, job: &Job) -> Result<Plan> {
    let Job { allocation, options, tasks: count, .. } = job;
    let node = &match &allocation.cpus {
        Some(cpus) if *cpus != machine.node.cpus_of(allocation.cores.iter()) => {
            Cow::Owned(machine.node.confined_to(cpus))
        }
        _ => Cow::Borrowed(&machine.node),
    };
    let is_bound = *options.cpu_mode() != Mode::Off && !allocation.cores.is_empty();
    let masks = match options.cpu_mode() {
        Mode::Map(masks) if is_bound => Some(maps::checked_masks(node, masks, *count)?),
        _ => None,
    };
    let gpus = allocation.gpus.iter().map(|held| &held.gpu).collect();
    let (whole, cores, plan) = (machine.whole(), allocation.cores.clone(), Plan::default());
    let (lacks_gpu, aside) = (roles::of(job), Vec::new());
    let mut planner =
        Planner { node, whole, job, gpus, cores, masks, is_bound, lacks_gpu, aside, plan };
    planner.check_size()?;
    planner.warn_of_idle_keys();
    planner.check_mig()?;
    if is_bound && planner.masks.is_none() {
        planner.leave_reserved_cores();
    }
    planner.place()?;
    planner.arrange();
    if is_bound {
        planner.make_masks()?;
    }

    let mut plan = planner.plan;
    variables::for_gpus(job, &mut plan.tasks)?;
    if *options.origin(SCHEDULE) == Origin::Job {
        // For an instance that a task starts where no job shell can tell it.
        for task in &mut plan.tasks {
            task.env.set(SCHEDULE_VARIABLE, options.schedule.to_string());
        }
    }
    if options.helper_cores > 0 {
        helpers::name(node, job, &mut plan);
    }
    if options.omp {
        variables::for_openmp(node, job, &plan.slots, &mut plan.tasks);
    }
    if options.nic && !options.is_off() {
        plan.warnings.extend(variables::for_nics(machine, job, &mut plan.tasks));
    }
    Ok(plan)
}

struct Planner<'a> {
    node: &'a Node,
    whole: &'a Node,
    job: &'a Job,
    gpus: Vec<&'a Gpu>,
    /// The cores that tasks may use.
    cores: IdSet<CoreId>,
    /// The entries of a CPU map.
    masks: Option<&'a [IdSet<Cpu>]>,
    is_bound: bool,
    /// For each local task.
    lacks_gpu: Vec<bool>,
    /// Those tasks, until they take their places among the plan's.
    aside: Vec<TaskPlan>,
    plan: Plan,
}

impl Planner<'_> {
    fn has_gpu_map(&self) -> bool {
        matches!(self.job.options.gpu_mode(), Mode::Map(_))
    }

    /// Every task has lists of its own, so a plan grows with what they all see. Under a map each is
    /// weighed against every GPU, which costs as much.
    fn check_size(&self) -> Result<()> {
        let Job { options, tasks, .. } = self.job;
        let has_own_gpus = *options.gpu_mode() == Mode::PerTask && options.visible != Visible::All;
        let gpus = if has_own_gpus && self.masks.is_none() { 1 } else { self.gpus.len() };
        let cores = if *options.cpu_mode() == Mode::PerTask { 1 } else { self.cores.len() };
        let helpers = tasks.saturating_mul(options.helper_cores);
        for (each, noun, limit, remedy) in [
            (gpus, "GPUs", limits::SEEN_GPUS, "give per-task, with neither a map nor visible=all"),
            (cores, "cores", limits::SEEN_CORES, "give cpu-affinity=per-task"),
            (helpers, "helper cores", limits::SEEN_CORES, "drop helper-cores"),
        ] {
            if tasks.saturating_mul(each) > limit {
                bail!(
                    "{tasks} tasks that may each see {each} {noun} are beyond the limit of {limit} in all; run fewer, or {remedy}"
                );
            }
        }
        Ok(())
    }

    /// Given a divided GPU, CUDA takes its first instance, whoever else has that.
    fn check_mig(&mut self) -> Result<()> {
        let divided = self.gpus.iter().filter(|gpu| gpu.has_instances && !gpu.is_mig());
        let divided: IdSet<_> = divided.map(|gpu| gpu.index).collect();
        if divided.is_empty() || *self.job.options.gpu_mode() == Mode::Off {
            return Ok(());
        }
        let message = format!(
            "MIG has divided GPUs {divided}, and this job holds no instance of them by name; list \
             instances from `nvidia-smi -L` in the CUDA_VISIBLE_DEVICES of the launcher or of Flux's broker"
        );
        if *self.job.options.gpu_mode() != Mode::On {
            bail!("{message}");
        }
        self.plan.warnings.push(message);
        Ok(())
    }

    fn warn_of_idle_keys(&mut self) {
        let options = &self.job.options;
        let has_roles = options.no_gpu != NoGpu::default() || self.has_gpu_map();
        let is_idle = !has_roles || *options.cpu_mode() == Mode::On;
        if is_idle && *options.origin("no-gpu-cores") == Origin::Job {
            self.plan
                .warnings
                .push("no-gpu-cores has no effect without no-gpu and cpu-affinity=per-task".into());
        }
        if *options.gpu_mode() == Mode::Off
            && self.job.prebound.gpus.is_none()
            && *options.origin("no-gpu") == Origin::Job
        {
            self.plan.warnings.push("no-gpu cannot hide GPUs with gpu-affinity=off".into());
        }
        let (keys, mode): (&[&str], _) = match options.cpu_mode() {
            _ if options.is_off() && self.job.prebound.cpus.is_none() => return,
            Mode::Off => (
                &["cores", "threads", "reserve", "mem", "omp", "helper-cores", "no-gpu-cores"],
                "cpu-affinity=off",
            ),
            Mode::Map(_) => {
                (&["order", "cores", "threads", "reserve", "no-gpu-cores"], "a CPU map")
            }
            _ if self.has_gpu_map() => (&["order"], "a GPU map"),
            _ => return,
        };
        // The mode may only describe what the launcher does.
        let is_launchers = self.job.prebound.cpus.is_some() || self.job.prebound.gpus.is_some();
        let cause = if is_launchers { "the launcher's own binding" } else { mode };
        let idle = keys.iter().filter(|key| *options.origin(key) == Origin::Job);
        self.plan.warnings.extend(idle.map(|key| format!("{key} has no effect with {cause}")));
    }

    fn leave_reserved_cores(&mut self) {
        let reserve = &self.job.options.reserve;
        if *reserve == Default::default() {
            return;
        }
        let reserved = self.node.cores_of(&reserved_cpus(self.whole, reserve));
        let (left, tasks) = (self.cores.without(&reserved), self.job.tasks);
        let (taken, count) = (self.cores.within(&reserved), left.len());
        if left.is_empty() {
            let warning = format!("the job has only reserved cores ({taken}), and keeps them");
            return self.plan.warnings.push(warning);
        }
        if (count + 1..=self.cores.len()).contains(&tasks) {
            let warning = format!("cores {taken} are reserved, so {tasks} tasks share {count}");
            self.plan.warnings.push(warning + "; ask for more cores");
        }
        self.cores = left;
    }

    /// Gives each task its GPUs and, under per-task CPUs, its cores.
    fn place(&mut self) -> Result<()> {
        let Self { node, gpus, cores, job, lacks_gpu, .. } = self;
        let (options, has_shares) = (&job.options, *job.options.cpu_mode() == Mode::PerTask);
        let given: Option<Vec<Vec<usize>>> = match options.gpu_mode() {
            Mode::PerTask => None,
            Mode::Map(entries) => {
                let used = entries.iter().take(job.tasks);
                Some(used.map(|entry| maps::mapped_gpus(gpus, entry)).collect::<Result<_>>()?)
            }
            Mode::On | Mode::Off => Some(vec![job.allocation.in_vendors_order()]),
        };
        // A map's `none` has a share like any other, unless the job says otherwise.
        if *options.origin("no-gpu-cores") != Origin::Default && !gpus.is_empty() {
            for (lacks, own) in lacks_gpu.iter_mut().zip(given.iter().flatten().cycle()) {
                *lacks |= own.is_empty();
            }
        }
        let count = lacks_gpu.iter().filter(|&&lacks| !lacks).count();
        let without = job.tasks - count;
        let aside = if has_shares {
            roles::aside(job, cores.len(), without, &mut self.plan.warnings)?
        } else {
            None
        };
        let with_gpus = |gpus: &Vec<usize>| TaskPlan { gpus: gpus.clone(), ..TaskPlan::default() };
        let given = given.map(|given| roles::of_gpu_tasks(lacks_gpu, &given));
        (self.plan.tasks, self.aside) = match (given, self.masks) {
            _ if count == 0 => Default::default(),
            (None, Some(masks)) => (
                solver::gpus_for_masks(node, gpus, &roles::of_gpu_tasks(lacks_gpu, masks), count),
                Vec::new(),
            ),
            (None, None) => solver::cores_and_gpus(node, cores, gpus, count, aside),
            (Some(given), _) if has_shares => {
                solver::cores_for_gpus(node, cores, gpus, &given, count, aside)
            }
            (Some(given), _) => {
                (given.iter().cycle().take(count).map(with_gpus).collect(), Vec::new())
            }
        };
        if has_shares && without > 0 && aside.is_none() {
            let own = self.plan.tasks.iter().map(|task| task.gpus.clone());
            let given = Vec::from_iter(own.chain(vec![Vec::new(); without]));
            self.plan.tasks = solver::cores_for_gpus(node, cores, gpus, &given, job.tasks, None).0;
            self.aside = self.plan.tasks.split_off(count);
        }
        Ok(())
    }

    /// Settles each task's cores and its place in the order.
    fn arrange(&mut self) {
        let (node, options) = (self.node, &self.job.options);
        let is_mapped = self.masks.is_some() || self.has_gpu_map();
        let has_shares = self.is_bound && *options.cpu_mode() == Mode::PerTask;
        let has_own_gpus = *options.gpu_mode() == Mode::PerTask;
        let keeps_near = options.cores == Cores::Near && self.is_bound && self.masks.is_none();
        let tasks = &mut self.plan.tasks;
        if keeps_near && has_shares {
            let cores = tasks.iter().flat_map(|task| task.cores.iter()).collect();
            near::deal_again(node, &cores, &self.gpus, tasks);
            if !is_mapped {
                tasks.sort_by_cached_key(|task| task.cores.first());
            }
        }
        if has_own_gpus && has_shares {
            for task in tasks.iter_mut() {
                order::near_gpus_first(node, &self.gpus, task);
            }
        }
        if !is_mapped && (has_shares || has_own_gpus) {
            order::renumber(node, self.job, &self.gpus, tasks);
        }
        if options.visible == Visible::All
            && has_own_gpus
            && !is_mapped
            && self.lacks_gpu.contains(&true)
            && let Some(id) = order::around_roles(self.job, &self.gpus, &self.lacks_gpu, tasks)
        {
            self.plan.warnings.push(format!(
                "visible=all: no-gpu leaves local task {id} a device of that number which is not its own; \
                 name the node's last tasks, or drop visible=all"
            ));
        }
        *tasks = roles::interleave(&self.lacks_gpu, take(tasks), take(&mut self.aside));
        let mut has_far_task = false;
        for (position, task) in tasks.iter_mut().enumerate() {
            match self.masks {
                Some(masks) => task.cores = node.cores_of(&masks[position % masks.len()]),
                None if !has_shares => task.cores = self.cores.clone(),
                None => {}
            }
            if has_own_gpus && !has_shares {
                order::near_gpus_first(node, &self.gpus, task);
            }
            has_far_task |= keeps_near && near::drop_far(node, &self.gpus, task);
        }
        if has_far_task {
            let warning =
                "cores=near: too few cores are beside the GPUs, so some tasks have far ones";
            self.plan.warnings.push(warning.into());
        }
    }

    /// Turns cores into CPU masks and memory policies.
    fn make_masks(&mut self) -> Result<()> {
        let (node, options) = (self.node, &self.job.options);
        let slots = Slots::of(self.whole, options)?;
        let threads_of = |cores: &IdSet<CoreId>, threads: Threads| {
            let (mut mask, mut free) = (IdSet::default(), Vec::new());
            for id in cores.iter() {
                free.clear();
                free.extend(node.core(id).cpus.iter().filter(|&&cpu| !slots.all.contains(cpu)));
                mask.extend(threads.of(&free).iter().copied());
            }
            mask
        };
        let mut lacks_hbm = false;
        let mut previous: (IdSet<CoreId>, IdSet<Cpu>) = Default::default();
        for (position, task) in self.plan.tasks.iter_mut().enumerate() {
            if self.masks.is_none() && task.cores != previous.0 {
                previous = (task.cores.clone(), threads_of(&task.cores, options.threads));
            }
            let mut mask = match self.masks {
                Some(masks) => masks[position % masks.len()].without(&slots.all),
                None => previous.1.clone(),
            };
            mask.add(&slots.of_gpus(&task.devices(self.job)));
            if mask.is_empty() && self.masks.is_none() {
                // The instance itself was started on slots.
                mask = node.cpus_of(task.cores.iter());
            } else if mask.is_empty() {
                let kept = format!("CPUs that gpu-slots keeps for GPUs ({})", slots.all);
                bail!("local task {position} has only {kept}; give it others");
            }
            task.cpus = Some(mask);
            if options.mem != Mem::None {
                let fast = (options.mem == Mem::Hbm).then(|| node.fast_memory_of(&task.cores));
                lacks_hbm |= fast.as_ref().is_some_and(IdSet::is_empty);
                let domains = fast
                    .filter(|fast| !fast.is_empty())
                    .unwrap_or_else(|| node.memory_of(&task.cores));
                task.memory = Some((options.mem, domains));
            }
        }
        if lacks_hbm {
            self.plan.warnings.push("mem=hbm: no separate high-bandwidth memory is beside a task's cores, so it prefers their own".into());
        }
        self.plan.slots = slots.of_gpus(&self.gpus);
        let own = threads_of(&self.cores, Threads::All).with(&self.plan.slots);
        self.plan.cpus = Some(own).filter(|own| !own.is_empty());
        Ok(())
    }
}
