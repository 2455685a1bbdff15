//! Places the job that `plan` is asked about, once for each kind of share that it has of a node.

use std::rc::Rc;

use super::Arguments;
use super::spread::{Part, by_roles, spread};
use crate::cli::fleet::read_resources;
use crate::cli::source::Here;
use crate::job::{Allocation, GpuTable, Job};
use crate::launcher::flux::{Broker, Instance, RankResources};
use crate::machine::{DriverFiles, Machine};
use crate::options::Options;
use crate::plan::{Placement, TaskPlan, place};
use crate::schedule::Layout;
use crate::{Context, IdSet, Rank, Result, bail, limits, variables};

pub struct Shape {
    /// The ranks that get this placement, if the job is on several.
    pub ranks: Option<IdSet<Rank>>,
    pub machine: Rc<Machine>,
    pub placement: Placement,
}

/// A node, with the meaning of ids and the options that the plugin would find on it.
struct Target {
    machine: Rc<Machine>,
    table: GpuTable,
    options: Options,
}

pub fn of_job(arguments: &Arguments, here: &Here) -> Result<Vec<Shape>> {
    let local = Target::find(arguments, here, here.broker.clone())?;
    // In a subinstance each node's ids count within its own part of the enclosing job.
    let subinstance = match &here.broker {
        Some(broker) if !arguments.request.is_given() && broker.job_path()?.is_some() => {
            Some(broker)
        }
        _ => None,
    };
    let mut shapes: Vec<Shape> = Vec::new();
    let mut parts = parts(arguments, here, &local)?;
    if let Some(named) = local.options.no_gpu.ranks() {
        parts = by_roles(parts, named);
    }
    for part in parts {
        let chosen = arguments.rank.map(|rank| IdSet::from_iter([Rank(rank)]));
        let (Some(broker), Some(ranks)) = (subinstance, part.ranks.clone().or(chosen)) else {
            shapes.push(local.place(&part, arguments, here)?);
            continue;
        };
        for rank in ranks.iter() {
            let target = Target::find(arguments, here, Some(broker.at(rank)?));
            let shape = target.and_then(|target| target.place(&part, arguments, here));
            let mut shape = shape.context(format_args!("rank {rank}"))?;
            shape.ranks = shape.ranks.map(|_| IdSet::from_iter([rank]));
            match shapes.iter_mut().find(|other| outline(other) == outline(&shape)) {
                Some(other) => other.ranks.get_or_insert_default().insert(rank),
                None => shapes.push(shape),
            }
        }
    }
    shapes.sort_by_key(|shape| shape.ranks.as_ref().and_then(IdSet::first));
    Ok(shapes)
}

fn parts(arguments: &Arguments, here: &Here, local: &Target) -> Result<Vec<Part>> {
    if arguments.request.is_given() {
        let whole = RankResources { cores: local.machine.node.core_ids(), gpus: local.table.ids() };
        let layout = if here.broker.as_ref().is_some_and(Broker::has_layouts) {
            let held = local.table.grant(&local.machine.node, &whole.gpus)?.gpus;
            Some(Layout::of(&local.machine, &held, &local.options))
        } else {
            None
        };
        return arguments.request.parts(arguments.tasks, &whole, layout.as_ref());
    }
    let tasks = arguments.tasks.unwrap_or(1);
    let resources = match (&arguments.resources, arguments.rank) {
        (Some(path), Some(rank)) => read_resources(path)?.of_rank(Rank(rank))?.clone(),
        (Some(path), None) => return spread(&read_resources(path)?, tasks),
        (None, _) => {
            let all_cores = local.machine.node.core_ids();
            let cores = arguments.cores.as_deref().map_or(Ok(all_cores), str::parse);
            let gpus = arguments.gpus.as_deref().map_or(Ok(local.table.ids()), str::parse);
            RankResources { cores: cores.context("--cores")?, gpus: gpus.context("--gpus")? }
        }
    };
    Ok(vec![Part { ranks: None, resources, tasks, first_task: 0 }])
}

impl Target {
    fn find(arguments: &Arguments, here: &Here, broker: Option<Broker>) -> Result<Self> {
        let source = &arguments.source;
        let Some(broker) = broker else {
            let machine = source.load(here)?;
            let options = arguments.options.over(machine.site.clone())?;
            let table = GpuTable::of_node(&machine.node, options.numbering);
            return Ok(Self { machine: machine.into(), table, options });
        };
        let instance = Instance::ask(broker.clone(), true)?;
        let options = arguments.options.over(instance.defaults(source.site(here)?)?)?;
        let drivers =
            DriverFiles::under(if broker.remote.is_some() { None } else { source.sysroot()? });
        // The report always shows the NICs, of which a subinstance's topology may lack some.
        let mut with_nics = options.clone();
        with_nics.nic = true;
        let machine = instance.machine(&broker.hwloc_xml()?, drivers, &with_nics)?;
        let table = instance.gpu_table(&machine, options.numbering)?;
        Ok(Self { machine: machine.into(), table, options })
    }

    fn place(&self, part: &Part, arguments: &Arguments, here: &Here) -> Result<Shape> {
        let (node, RankResources { cores, gpus }) = (&self.machine.node, &part.resources);
        node.check_cores(cores)?;
        if cores.is_empty() {
            bail!("the job has no cores; give it at least one");
        }
        let allocation = Allocation::new(cores.clone(), self.table.grant(node, gpus)?);
        let mut job = Job::new(allocation, part.tasks, self.options.clone());
        job.ranks = (part.first_task as u32..).take(part.tasks.min(limits::TASKS)).collect();
        let request = &arguments.request;
        job.cores_per_task =
            request.is_given().then(|| request.cores_per_task.unwrap_or(1) as usize);
        job.inherited = variables::inherited_from(&here.variables);
        // It shows what a dry run would log.
        (job.options.cpu.dry_run, job.options.gpu.dry_run) = (false, false);
        let mut placement = place(&self.machine, &job)?;
        let left_out = node.uncounted_gpus.len();
        let has_all = *gpus == self.table.ids() && !self.table.is_enclosed;
        if has_all && !node.gpus.is_empty() && left_out > 0 {
            let note = format!("the node has {left_out} more GPUs, which Flux does not count");
            placement.plan.warnings.push(note);
        }
        Ok(Shape { ranks: part.ranks.clone(), machine: self.machine.clone(), placement })
    }
}

/// What tells placements apart. UUIDs do not, as they differ from node to node.
fn outline(shape: &Shape) -> impl PartialEq {
    let Placement { job, plan, .. } = &shape.placement;
    let indexes = |task: &TaskPlan| Vec::from_iter(task.devices(job).iter().map(|gpu| gpu.index));
    Vec::from_iter(plan.tasks.iter().map(|task| (&task.cores, &task.cpus, indexes(task))))
}
