//! What the job around this process holds on this node, and what its launcher has already bound.

use std::str::FromStr;
use std::time::Duration;

use log::{debug, warn};

use super::flux::EnclosingJob;
use super::known::Family;
use super::seat::Seat;
use super::slurm::Slurm;
use crate::job::{Allocation, Firmness, Fixed, Job, Prebound, Shares, Slots, visible};
use crate::node::{Gpu, Node};
use crate::options::Options;
use crate::variables::{self, DEVICE_LISTS};
use crate::{Context, CoreId, Cpu, IdSet, Result, bail, sys};

/// How long tasks wait to compare their lists of GPUs. A launcher starts them all within moments.
const PATIENCE: Duration = Duration::from_secs(3);

/// A process that plans for itself, as `exec` and the C API do.
pub struct Caller<'a> {
    pub node: &'a Node,
    pub seat: &'a Seat<'a>,
    pub flux: Option<&'a EnclosingJob>,
    /// The threads of `gpu-slots`, which are in its mask but on no core of its job.
    pub slots: IdSet<Cpu>,
}

/// What the user says that the job holds, in place of what would be found.
pub struct Stated {
    pub cores: Option<IdSet<CoreId>>,
    pub gpus: Option<Vec<Gpu>>,
}

impl Stated {
    /// From core ids and vendor's indexes. `dash` starts their names in errors.
    pub fn parse(node: &Node, cores: Option<&str>, gpus: Option<&str>, dash: &str) -> Result<Self> {
        let cores = cores.map(IdSet::from_str).transpose().context(format_args!("{dash}cores"))?;
        if let Some(cores) = &cores {
            node.check_cores(cores)?;
            if cores.is_empty() {
                bail!("the job has no cores; give it at least one");
            }
        }
        let indexes = gpus.map(IdSet::from_str).transpose().context(format_args!("{dash}gpus"))?;
        let gpus = indexes.map(|indexes| visible::by_index(node, &indexes)).transpose()?;
        Ok(Self { cores, gpus })
    }

    pub fn is_complete(&self) -> bool {
        self.cores.is_some() && self.gpus.is_some()
    }
}

/// All that the tasks have of a resource, and their shares if the launcher has divided it.
type Found<All, Share> = (All, Option<Shares<Share>>);

impl Caller<'_> {
    pub fn job(&self, stated: Stated, options: Options) -> Result<Job> {
        // One for both questions, so that slurm.conf is read once.
        let slurm = &Slurm::new(self.seat.variables);
        let (cpus, masks) = match stated.cores {
            Some(cores) => (self.node.cpus_of(cores.iter()), None),
            None => self.cpus(slurm)?,
        };
        let (gpus, lists) = match stated.gpus {
            Some(gpus) => (gpus, None),
            None => self.gpus(slurm, &cpus, masks.is_some())?,
        };
        let mut allocation = Allocation::of_devices(self.node, self.node.cores_of(&cpus), gpus);
        allocation.cpus = Some(cpus);
        let launcher = self.seat.launcher;
        let cpus = masks.map(|shares| {
            let remedy = match shares {
                Shares::Unknown => "give Slurm --exclusive, or name the job's cores with --cores",
                _ => launcher.map_or("start it unbound", |launcher| launcher.cpu_remedy),
            };
            Fixed { shares, firmness: Firmness::Found, remedy }
        });
        let positions = |list: &Vec<Gpu>| allocation.positions_of(list);
        let gpus = lists.zip(launcher).map(|(lists, launcher)| Fixed {
            shares: match lists {
                Shares::Listed(all) => Shares::Listed(all.iter().map(positions).collect()),
                _ => Shares::Own((0..allocation.gpus.len()).collect()),
            },
            firmness: Firmness::Found,
            remedy: launcher.gpu_remedy,
        });
        Ok(Job {
            prebound: Prebound { cpus, gpus, ..Prebound::default() },
            inherited: variables::inherited_from(self.seat.variables),
            ..Job::new(allocation, self.seat.size, options)
        })
    }

    /// What the job asked for, if its own launcher has started this task.
    pub fn cores_per_task(&self) -> Result<Option<usize>> {
        match self.flux {
            Some(flux) if self.seat.is_under(Family::Flux) => flux.cores_per_task(),
            _ if self.seat.is_under(Family::Slurm) => {
                Ok(Some(Slurm::new(self.seat.variables).cores_per_task(self.node)))
            }
            _ => Ok(None),
        }
    }

    /// Whether the innermost job around this process is Slurm's.
    fn is_in_slurm(&self) -> bool {
        self.flux.is_none() && Slurm::around(self.seat.variables).is_some()
    }

    fn cpus(&self, slurm: &Slurm) -> Result<Found<IdSet<Cpu>, IdSet<Cpu>>> {
        let (node, raw) = (self.node, sys::current_cpus()?);
        let mask = Slots::aside(&self.slots, &raw);
        if self.seat.is_under(Family::Slurm) {
            return Ok(self.cpus_of_step(slurm, &raw, mask));
        }
        // A launcher keeps the mask that it was started with, which is the job's.
        let starter = self.seat.launcher.map(|_| self.seat.starter().id);
        let outer = starter.and_then(|id| sys::cpus_of_process(id).ok());
        let mut job = outer.map_or(mask.clone(), |outer| Slots::aside(&self.slots, &outer));
        if let Some(held) = self.flux.and_then(|flux| flux.cpus.as_ref()) {
            let within = job.within(held);
            job = if within.is_empty() { held.clone() } else { within };
        }
        debug!("this process has CPUs {mask}, and its job {job}");
        Ok(if self.is_in_slurm() && slurm.gave_less_than(node, &job) {
            let shares = if mask == job { Shares::Unknown } else { Shares::Own(mask.clone()) };
            (mask, Some(shares))
        } else if node.cores_of(&job).is_subset(&node.cores_of(&mask)) {
            (job.within(&mask), None)
        } else {
            (job, self.seat.launcher.map(|_| Shares::Own(mask)))
        })
    }

    fn cpus_of_step(
        &self,
        slurm: &Slurm,
        raw: &IdSet<Cpu>,
        mask: IdSet<Cpu>,
    ) -> Found<IdSet<Cpu>, IdSet<Cpu>> {
        let (node, seat) = (self.node, self.seat);
        let threads = node.cpus_of(node.cores_of(raw).iter()).len();
        match slurm.masks(seat.rank, raw) {
            Some(mut masks) => {
                masks.truncate(seat.size);
                if masks.iter().all(|other| other == raw) {
                    return (mask, None);
                }
                (masks.iter().flat_map(IdSet::iter).collect(), Some(Shares::Listed(masks)))
            }
            None if slurm.gave_less_than(node, raw) => (mask, Some(Shares::Unknown)),
            None if seat.size > 1 && slurm.cpu_count() > Some(threads) => {
                (mask.clone(), Some(Shares::Own(mask)))
            }
            None => (mask, None),
        }
    }

    fn gpus(
        &self,
        slurm: &Slurm,
        job_cpus: &IdSet<Cpu>,
        has_own_mask: bool,
    ) -> Result<Found<Vec<Gpu>, Vec<Gpu>>> {
        let (node, seat) = (self.node, self.seat);
        // How many the node's tasks have together, and whether the launcher says that it divides them.
        let (own, expected, is_divided) = match self.flux {
            Some(flux) => {
                let expected = flux.gpus_of_tasks(node.cores_of(job_cpus).len());
                let is_divided = seat.is_under(Family::Flux) && flux.gpus.len() < expected;
                (flux.gpus_left_by(self.seat.variables), expected, is_divided)
            }
            None if self.is_in_slurm() => {
                let own = slurm.gpus(node, slurm.has_every_core(node), None)?;
                let expected = slurm.gpu_count().unwrap_or(own.len());
                (own, expected, seat.is_under(Family::Slurm) && slurm.divides_gpus())
            }
            None => {
                let open = visible::open(node);
                (visible::named_or_all(&open, seat.variables), open.len(), false)
            }
        };
        let has_all = own.len() >= expected && own.iter().all(|gpu| gpu.only_tiles.is_empty());
        let is_shared = || !is_divided && (has_all || self.has_starters_lists());
        if seat.launcher.is_none() || seat.size == 1 || is_shared() {
            return Ok((own, None));
        }
        // A pool's workers run their tasks at any time, so they cannot meet. A task that has its
        // own mask as well as its own list need not.
        if seat.is_under(Family::Parsl) || is_divided && has_own_mask {
            return Ok((own.clone(), Some(Shares::Own(own))));
        }
        // Only the other tasks can tell whether a list is this task's or that of them all.
        match seat.meet("gpus", &own, PATIENCE) {
            Ok(lists) => Ok(merge(own, lists)),
            Err(_) if is_divided => Ok((own.clone(), Some(Shares::Own(own)))),
            Err(why) => {
                warn!("comparing GPUs: {why}, so this task's count as the job's; give --gpus");
                Ok((own, None))
            }
        }
    }

    /// A list that the launcher had before it started any task is the same in all of them.
    fn has_starters_lists(&self) -> bool {
        let starter = self.seat.starter().variables;
        DEVICE_LISTS.iter().all(|&name| starter.get(name) == self.seat.variables.get(name))
    }
}

fn merge(own: Vec<Gpu>, lists: Vec<Vec<Gpu>>) -> Found<Vec<Gpu>, Vec<Gpu>> {
    let all = visible::union(own.iter().chain(lists.iter().flatten()));
    let is_common = lists.iter().all(|list| list.len() == all.len());
    debug!("the tasks have {} GPUs; all have the same ones: {is_common}", all.len());
    if is_common { (own, None) } else { (all, Some(Shares::Listed(lists))) }
}
