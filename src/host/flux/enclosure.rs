//! Finds out what, if anything, encloses an instance on this node, and so which GPUs are its own.

use super::allocate::read_node;
use super::broker::Broker;
use super::handoff::{self, Handoff};
use crate::environment::{self, Variables, visible};
use crate::ids::IdSet;
use crate::node::cache::Entry;
use crate::node::drivers::Drivers;
use crate::request::numbering::{Grant, IdOrigin};
use crate::request::{GpuTable, HeldGpu, Numbering};
use crate::{Context, Node, Result, bail, sys};

const SLURM_JOB: &str = "SLURM_JOB_ID";

/// One Flux instance, as seen from this node.
pub struct Instance {
    pub broker: Broker,
    pub is_flux_job: bool,
    /// The variables that the broker was started with.
    variables: Variables,
    /// What the plugin in the enclosing job told this broker.
    pub handoff: Option<Handoff>,
}

impl Instance {
    /// The instance that runs this shell.
    pub fn of_shell(broker: Broker) -> Result<Self> {
        // The shell has rank 0's variables. They only tell whether asking is worth the time.
        let has = |name| std::env::var_os(name).is_some();
        let names_mig = std::env::var(environment::CUDA).is_ok_and(|list| list.contains("MIG-"));
        Self::ask(broker, has(handoff::VARIABLE) || has(SLURM_JOB) || names_mig)
    }

    pub fn ask(broker: Broker, may_be_enclosed: bool) -> Result<Self> {
        let job = broker.job_path()?;
        let mut variables = Variables::new();
        if job.is_some() || may_be_enclosed {
            let names = [environment::GPU_VARIABLES, &[handoff::VARIABLE, SLURM_JOB]].concat();
            match broker.variables(&names)? {
                Some(found) => variables = found,
                None if job.is_some() => bail!(
                    "only a subinstance's owner can learn which GPUs it has; run the job as the owner"
                ),
                None => {}
            }
        }
        let handoff =
            variables.get(handoff::VARIABLE).map(|value| Handoff::decode(value)).transpose()?;
        // The variable also travels, in copied environments, to brokers that it is not meant for.
        let handoff = handoff.filter(|handoff| match &job {
            Some(job) => handoff.job == *job,
            None => handoff.host == sys::hostname(),
        });
        Ok(Self { broker, is_flux_job: job.is_some(), variables, handoff })
    }

    /// For a subinstance: where the enclosing job said that the outermost topology is cached.
    pub fn outermost_entry(&self) -> Option<&Entry> {
        self.handoff.as_ref().filter(|_| self.is_flux_job)?.outermost.as_ref()
    }

    /// Which device each GPU id of this instance names. `node` is the instance's own topology.
    pub fn gpu_table(
        &self,
        node: &Node,
        drivers: &Drivers,
        numbering: Numbering,
    ) -> Result<GpuTable> {
        let mig = visible::with_mig_instances(node, &self.variables);
        let is_own_walk = |grant: &Grant| {
            grant.is_walk_of(node) && !grant.gpus.iter().any(|held| held.gpu.is_mig())
        };
        let (grant, origin) = match (&self.handoff, mig) {
            (_, Some(instances)) => (Grant::of_devices(node, instances), self.origin()?),
            (Some(Handoff { grant, .. }), _) if is_own_walk(grant) => {
                (grant.clone(), IdOrigin::Inherited(IdSet::below(grant.gpus.len())))
            }
            (Some(Handoff { grant, .. }), _) => (grant.clone(), self.origin()?),
            (None, _) if self.is_flux_job => {
                let origin = self.origin()?;
                if self.holds_whole_node(node, &origin) {
                    return Ok(GpuTable::of_node(node, numbering));
                }
                (
                    self.ask_parent(node, drivers, &origin).context("the enclosing job's GPUs")?,
                    origin,
                )
            }
            (None, _) => {
                let by_slurm = self
                    .variables
                    .get(SLURM_JOB)
                    .and_then(|_| visible::granted(node, &self.variables));
                let Some(gpus) = by_slurm else { return Ok(GpuTable::of_node(node, numbering)) };
                (Grant::of_devices(node, gpus), self.origin()?)
            }
        };
        GpuTable::of_grant(node, grant, &origin, numbering)
    }

    fn origin(&self) -> Result<IdOrigin> {
        Ok(match self.broker.inventory()? {
            Some(inventory) if !inventory.is_discovered => {
                IdOrigin::Inherited(inventory.resources.gpus)
            }
            _ => IdOrigin::Discovered,
        })
    }

    /// Whether the instance has ids 0 to n and its topology the GPUs with those indexes. However
    /// its parent reads the ids, they then name these GPUs.
    fn holds_whole_node(&self, node: &Node, origin: &IdOrigin) -> bool {
        let IdOrigin::Inherited(ids) = origin else { return false };
        let count = node.gpus.len();
        *ids == IdSet::below(count)
            && count > 0
            && node.gpus.iter().map(|gpu| gpu.index).collect::<IdSet<_>>() == IdSet::below(count)
            && node.gpus.iter().all(|gpu| gpu.is_open() && !gpu.locality.cpus.is_empty())
            && !self.variables.contains_key(SLURM_JOB)
            && !self.is_contained()
    }

    fn is_contained(&self) -> bool {
        self.broker.optional_attribute(c"constrained-resources").is_some_and(|value| value != "0")
    }

    /// The enclosing job ran without the plugin, so its ids were read as Flux's binder reads them.
    fn ask_parent(&self, node: &Node, drivers: &Drivers, origin: &IdOrigin) -> Result<Grant> {
        let parent = Self::ask(self.broker.parent()?, true)?;
        let ids = parent.broker.resources_of(&self.broker.job_id()?)?.gpus;
        let mut outer = read_node(&parent.broker.hwloc_xml()?)?;
        drivers.repair(&mut outer);
        let is_contained = self.is_contained();
        let numbering = if is_contained { Numbering::Topology } else { Numbering::Vendor };
        let mut table = parent.gpu_table(&outer, drivers, numbering)?;
        if outer.numbered_gpus().is_empty() {
            table.assume(&ids);
        }
        if is_contained {
            table.contain(&outer, &ids)?;
        }
        let mut grant = table.grant(&outer, &ids)?;
        if matches!(origin, IdOrigin::Discovered) && !is_contained && !node.gpus.is_empty() {
            // Several brokers of one job may share the node, each bound to some of its GPUs.
            let shown = visible::gpus(&outer, &self.variables);
            let is_shown = |held: &HeldGpu| shown.iter().any(|gpu| gpu.is_same(&held.gpu));
            if !shown.is_empty()
                && grant.gpus.iter().filter(|held| is_shown(held)).count() == shown.len()
            {
                grant.gpus.retain(is_shown);
            }
        }
        Ok(grant)
    }
}
