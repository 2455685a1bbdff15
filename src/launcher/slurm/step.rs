//! A job step, as slurmstepd describes it to the plugin.

use super::{Flags, Slurm};
use crate::job::{Allocation, Firmness, Job, Shares};
use crate::node::Node;
use crate::options::{Options, Origin};
use crate::variables::{self, Variables};
use crate::{Context, CoreId, Cpu, IdSet, Result};

/// A list of options for every step.
pub const INHERITED_OPTIONS: &str = "SLURM_AFFINITY";

/// Slurm's account of its own masks, which a nested srun would take for an explicit `--cpu-bind`.
pub const MASK_VARIABLES: [&str; 4] =
    ["SLURM_CPU_BIND", "SLURM_CPU_BIND_LIST", "SLURM_CPU_BIND_TYPE", "SLURM_CPU_BIND_VERBOSE"];

/// A step's options: the site file's, then its job's, then its own. `None` if none concerns it.
pub fn options(mut site: Options, job: &Variables, own: Option<&str>) -> Result<Option<Options>> {
    if let Some(list) = job.get(INHERITED_OPTIONS) {
        site.apply_from(&Origin::Enclosing, list).context(INHERITED_OPTIONS)?;
    }
    own.map_or(Ok(()), |list| site.apply(list))?;
    let asks =
        site.is_logged() || site.given().any(|(name, ..)| !["numbering", "nics"].contains(&name));
    Ok(asks.then_some(site))
}

pub struct Step {
    pub cores: IdSet<CoreId>,
    /// How many the whole job has on this node.
    pub job_cores: usize,
    /// Those of its tasks on this node.
    pub ranks: Vec<u32>,
    pub flags: Flags,
    /// Before Slurm narrows them for each task.
    pub variables: Variables,
}

impl Step {
    /// A step's variables, with slurmstepd's own word on where its files are. The job's is that of
    /// the host that it was submitted on, and names a file of the user's choice.
    pub fn localized(mut variables: Variables) -> Variables {
        for name in [super::CONF, super::NODE] {
            variables.remove(name);
            variables.extend(std::env::var(name).map(|value| (name.to_owned(), value)));
        }
        variables
    }

    /// `slurm` is that of its variables, and keeps the files that it has read for the caller.
    pub fn job(&self, slurm: &Slurm, node: &Node, options: Options) -> Result<Job> {
        let tasks = self.ranks.len();
        node.check_cores(&self.cores)
            .context("slurm.conf must describe the node as `slurmd -C` does")?;
        let gpus = slurm.gpus(node, self.cores == node.core_ids(), Some(self.job_cores))?;
        let allocation = Allocation::of_devices(node, self.cores.clone(), gpus.clone());
        Ok(Job {
            prebound: self.flags.prebound(slurm, node, &gpus, &allocation, tasks),
            ranks: self.ranks.clone(),
            inherited: variables::inherited_from(&self.variables),
            ..Job::new(allocation, tasks, options)
        })
    }

    /// Adds the masks that Slurm has made as it forked the tasks.
    pub fn add_masks(&self, node: &Node, job: &mut Job, masks: Option<Vec<IdSet<Cpu>>>) {
        // An unbound task's mask is the whole node's, and says nothing of its place.
        let own = node.cpus_of(self.cores.iter());
        if let (Some(cpus), Some(masks)) = (&mut job.prebound.cpus, masks)
            && masks.iter().all(|mask| mask.is_subset(&own))
        {
            cpus.shares = Shares::Listed(masks);
        }
    }

    /// In a task: adds a binding of its GPUs that srun's flags did not show, as those of a
    /// heterogeneous job or a site's filter may not. Says whether there is one.
    pub fn add_hidden_gpu_bind(&self, job: &mut Job, task: &Variables) -> bool {
        let foreseen = self.flags.gpu_bind(&Slurm::new(&self.variables)).map(|bind| bind.rule);
        let is_hidden =
            Slurm::new(task).gpu_bind().is_some_and(|bind| Some(bind) != foreseen.as_deref());
        if is_hidden && let Some(gpus) = &mut job.prebound.gpus {
            (gpus.shares, gpus.firmness) = (Shares::Unknown, Firmness::Firm);
        }
        is_hidden
    }

    /// What a record calls the job, and what tells it from others of the same id.
    pub fn name_and_run(&self) -> (String, String) {
        let text = |name| Slurm::new(&self.variables).get(name).unwrap_or_default();
        let run = format!("{} {}", text("SLURM_CLUSTER_NAME"), text("SLURM_RESTART_COUNT"));
        (text("SLURM_JOB_NAME").to_owned(), run.trim().to_owned())
    }

    pub fn gpus_per_task(&self) -> Option<u32> {
        self.flags.gpus_per_task(&Slurm::new(&self.variables))
    }
}
