//! Placement: a pure function from a node and a request to each task's CPUs, GPUs and variables.
//!
//! docs/placement.md states the rules, and docs/architecture.md how the steps meet them.

mod carve;
mod cores;
mod layout;
mod masks;
mod neighbours;
mod placer;
mod polish;
mod search;
mod teams;
mod transport;
mod verdict;

use std::collections::BTreeMap;

pub use verdict::{Nearness, Verdict, far_gpus};

use crate::environment::{self, Changes, Share, visible};
use crate::error::{join, quote};
use crate::ids::{CoreId, Cpu, IdSet};
use crate::node::Gpu;
use crate::request::{GpuChoice, Mode};
use crate::{Node, Request, Result, bail, limits};

/// The placement of a job's tasks on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The CPUs of the job as a whole, unless it is left unbound.
    pub cpus: Option<IdSet<Cpu>>,
    /// Its tasks, in local order.
    pub tasks: Vec<TaskPlan>,
}

/// The placement of one task.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskPlan {
    /// The cores that it runs on.
    pub cores: IdSet<CoreId>,
    /// Its CPU mask, unless it is left unbound.
    pub cpus: Option<IdSet<Cpu>>,
    /// Its GPUs, as positions in the allocation's list, in the order that it sees them.
    pub gpus: Vec<usize>,
    /// Its variables.
    pub env: Changes,
}

impl TaskPlan {
    /// Its GPUs.
    pub fn devices<'a>(&self, request: &'a Request) -> Vec<&'a Gpu> {
        self.gpus.iter().map(|&position| &request.allocation.gpus[position].gpu).collect()
    }
}

/// Places a job's tasks.
pub fn plan(node: &Node, request: &Request) -> Result<Plan> {
    let Request { allocation, options, tasks: count, .. } = request;
    if !(1..=limits::TASKS).contains(count) {
        bail!("cannot place {count} tasks on a node; ask for 1 to {}", limits::TASKS);
    }
    let is_bound = *options.cpu_mode() != Mode::Off && !allocation.cores.is_empty();
    if !allocation.cores.is_empty() {
        node.check_cores(&allocation.cores)?;
    }
    let job_cpus = is_bound.then(|| node.cpus_of(allocation.cores.iter()));

    let masks = match options.cpu_mode() {
        Mode::Map(masks) if is_bound => Some(checked_masks(node, masks, *count)?),
        _ => None,
    };
    let mut tasks = place(node, request, masks)?;
    for (position, task) in tasks.iter_mut().enumerate() {
        match (options.cpu_mode(), masks) {
            (_, Some(masks)) => {
                let mask = &masks[position % masks.len()];
                (task.cores, task.cpus) = (node.cores_of(mask), Some(mask.clone()));
            }
            (Mode::PerTask, _) if is_bound => task.cpus = Some(node.cpus_of(task.cores.iter())),
            _ => (task.cores, task.cpus) = (allocation.cores.clone(), job_cpus.clone()),
        }
    }
    add_variables(node, request, &mut tasks)?;
    Ok(Plan { cpus: job_cpus, tasks })
}

/// Gives each task its GPUs and, unless masks fix them, its cores.
fn place(node: &Node, request: &Request, masks: Option<&[IdSet<Cpu>]>) -> Result<Vec<TaskPlan>> {
    let (cores, count) = (&request.allocation.cores, request.tasks);
    let gpus: Vec<&Gpu> = request.allocation.gpus.iter().map(|held| &held.gpu).collect();
    let given = match (request.options.gpu_mode(), masks) {
        (Mode::PerTask, Some(masks)) => {
            return Ok(placer::gpus_for_masks(node, &gpus, masks, count));
        }
        (Mode::PerTask, None) => return Ok(placer::cores_and_gpus(node, cores, &gpus, count)),
        (Mode::Map(entries), _) => entries
            .iter()
            .take(count)
            .map(|entry| mapped_gpus(&gpus, entry))
            .collect::<Result<_>>()?,
        (Mode::On | Mode::Off, _) => {
            let mut all: Vec<usize> = (0..gpus.len()).collect();
            all.sort_by_key(|&position| gpus[position].vendor_order());
            vec![all]
        }
    };
    if *request.options.cpu_mode() == Mode::PerTask {
        return Ok(placer::cores_for_gpus(node, cores, &gpus, &given, count));
    }
    let with_gpus = |gpus: &Vec<usize>| TaskPlan { gpus: gpus.clone(), ..TaskPlan::default() };
    Ok(given.iter().cycle().take(count).map(with_gpus).collect())
}

fn checked_masks<'a>(
    node: &Node,
    masks: &'a [IdSet<Cpu>],
    tasks: usize,
) -> Result<&'a [IdSet<Cpu>]> {
    let masks = &masks[..masks.len().min(tasks)];
    let known = node.cpus_of(node.core_ids().iter());
    if let Some(mask) = masks.iter().find(|mask| !mask.intersects(&known)) {
        bail!("cpu-affinity=map: CPUs {mask} are not on this node; choose among {known}");
    }
    Ok(masks)
}

fn mapped_gpus(gpus: &[&Gpu], entry: &GpuChoice) -> Result<Vec<usize>> {
    let named: Vec<(String, Option<usize>)> = match entry {
        GpuChoice::Indexes(indexes) => {
            let find = |index| {
                let mut found = (0..gpus.len()).filter(|&position| gpus[position].index == index);
                found.next().filter(|_| found.next().is_none())
            };
            indexes.iter().map(|index| (index.to_string(), find(index))).collect()
        }
        GpuChoice::Uuids(uuids) => {
            let find = |uuid| visible::find_by_uuid(gpus.iter().copied(), uuid);
            uuids.iter().map(|uuid| (quote(uuid), find(uuid))).collect()
        }
    };
    let mut positions = Vec::new();
    for (name, position) in named {
        let Some(position) = position else {
            let describe = |gpu: &&Gpu| match gpu.uuid.usable() {
                Some(uuid) => format!("{} ({uuid})", gpu.index),
                None => gpu.index.to_string(),
            };
            let own = if gpus.is_empty() {
                "none".to_owned()
            } else {
                join(gpus.iter().map(describe), ", ")
            };
            bail!(
                "gpu-affinity=map: GPU {name} does not name one GPU of this job, which has {own}"
            );
        };
        if !positions.contains(&position) {
            positions.push(position);
        }
    }
    Ok(positions)
}

fn add_variables(node: &Node, request: &Request, tasks: &mut [TaskPlan]) -> Result<()> {
    let is_per_task = *request.options.gpu_mode() == Mode::PerTask;
    let mut shares: BTreeMap<usize, Share> = BTreeMap::new();
    for task in tasks.iter().filter(|task| is_per_task && task.gpus.len() == 1) {
        shares.entry(task.gpus[0]).or_insert(Share { position: 0, among: 0 }).among += 1;
    }
    let mut previous: Option<(&[usize], &Changes)> = None;
    for task in tasks {
        if is_per_task && task.gpus.len() > 1 {
            // Programs that use one device take the first, so a near one leads.
            let numa = node.numa_of(task.cores.iter());
            task.gpus.sort_by_key(|&position| {
                let gpu = &request.allocation.gpus[position].gpu;
                (!gpu.locality.numa.intersects(&numa), gpu.vendor_order())
            });
        }
        let gpus = task.devices(request);
        let share = task.gpus.first().and_then(|gpu| shares.get_mut(gpu));
        task.env = match (share.filter(|_| gpus[0].tiles > 1), previous) {
            (Some(share), _) => {
                let own = *share;
                share.position += 1;
                environment::for_gpus(request, &gpus, own)?
            }
            (None, Some((same, changes))) if same == task.gpus => changes.clone(),
            (None, _) => environment::for_gpus(request, &gpus, Share::WHOLE)?,
        };
        previous = Some((&task.gpus, &task.env));
    }
    Ok(())
}
