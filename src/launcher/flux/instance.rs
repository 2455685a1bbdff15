//! Finds out what, if anything, encloses an instance on this node, and so which GPUs are its own.

use std::borrow::Cow;

use super::handoff::{self, Handoff};
use super::{Broker, Share, private_rundir};
use crate::job::{GpuTable, Grant, HeldGpu, IdOrigin, visible};
use crate::launcher::slurm::{self, Slurm};
use crate::machine::{DriverFiles, Machine, Source, Topology};
use crate::node::cache::Entry;
use crate::node::{Node, live};
use crate::options::{Numbering, Options, Origin};
use crate::variables::{CUDA, GPU_VARIABLES, Variables};
use crate::{Context, IdSet, Result, bail};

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
    pub fn of_shell(broker: Broker) -> Result<Self> {
        // The shell has rank 0's variables. They only tell whether asking is worth the time.
        let has = |name| std::env::var_os(name).is_some();
        let names_mig = std::env::var(CUDA).is_ok_and(|list| list.contains("MIG-"));
        Self::ask(broker, has(handoff::VARIABLE) || has(slurm::JOB) || names_mig)
    }

    pub fn ask(broker: Broker, may_be_enclosed: bool) -> Result<Self> {
        let job = broker.job_path()?;
        let mut variables = Variables::new();
        if job.is_some() || may_be_enclosed {
            let names = [GPU_VARIABLES, slurm::GRANT_VARIABLES, &[handoff::VARIABLE]].concat();
            let found = broker.variables(&names)?;
            if found.is_none() && job.is_some() {
                bail!("only a subinstance's owner can learn its GPUs; run the job as the owner");
            }
            variables = found.unwrap_or_default();
        }
        let handoff =
            variables.get(handoff::VARIABLE).map(|value| Handoff::decode(value)).transpose()?;
        // The variable also travels, in copied environments, to brokers that it is not meant for.
        let handoff = handoff.filter(|handoff| match &job {
            Some(job) => handoff.job == *job,
            None => handoff.host == crate::sys::hostname(),
        });
        Ok(Self { broker, is_flux_job: job.is_some(), variables, handoff })
    }

    /// For a subinstance: where the enclosing job said that the outermost topology is cached.
    pub fn outermost_entry(&self) -> Option<&Entry> {
        if self.is_flux_job { self.handoff.as_ref()?.outermost.as_ref() } else { None }
    }

    /// The options of a job that asks for nothing: the site's, and over them the enclosing job's.
    pub fn defaults(&self, mut options: Options) -> Result<Options> {
        for (name, value) in self.handoff.iter().flat_map(|handoff| &handoff.options) {
            options.set_from(Origin::Enclosing, name, value)?;
        }
        Ok(options)
    }

    /// This node for a job with these options. `xml` is the instance's own topology.
    pub fn machine(&self, xml: &str, drivers: DriverFiles, options: &Options) -> Result<Machine> {
        let needs_uncut = self.is_flux_job && options.needs_whole_node() && !options.is_off();
        let uncut = if needs_uncut { Some(self.outermost()?) } else { None };
        Machine::load(Source { uncut, drivers, ..Source::of(self.cached(xml)) })
    }

    fn cached<'a>(&self, xml: impl Into<Cow<'a, str>>) -> Topology<'a> {
        // A guest of a system instance cannot write to its rundir.
        let folder = if self.broker.remote.is_some() {
            None
        } else {
            private_rundir().or_else(live::folder)
        };
        Topology::Exported(xml.into(), folder)
    }

    fn outermost(&self) -> Result<Topology<'static>> {
        if let Some(node) = self.outermost_entry().and_then(Entry::read) {
            return Ok(Topology::Read(node));
        }
        // Its caches, domains and NICs are those of the other nodes of its kind.
        let xml = self.broker.here().outermost_xml().context("the outermost topology")?;
        Ok(self.cached(xml))
    }

    /// Whether the instance's own R, and not just one job's, lists cores that the node lacks.
    pub(super) fn has_fake_resources(&self, node: &Node) -> Result<bool> {
        let inventory = self.broker.inventory()?;
        Ok(inventory.is_some_and(|inventory| node.check_cores(&inventory.resources.cores).is_err()))
    }

    /// Which device each GPU id of this instance names.
    pub fn gpu_table(&self, machine: &Machine, numbering: Numbering) -> Result<GpuTable> {
        let node = &machine.node;
        let mig = visible::with_mig_instances(node, &self.variables);
        let grant = match (&self.handoff, mig) {
            (_, Some(instances)) => Grant::of_devices(node, instances),
            (Some(handoff), _) => handoff.grant.clone(),
            (None, _) if self.is_flux_job => return self.table_without_handoff(machine, numbering),
            (None, _) => match Slurm::gpus_of_broker(&self.variables, node)? {
                Some(gpus) => Grant::of_devices(node, gpus),
                None => return Ok(GpuTable::of_node(node, numbering)),
            },
        };
        let has_mig = grant.gpus.iter().any(|held| held.gpu.is_mig());
        let origin = if self.handoff.is_some() && grant.is_walk_of(node) && !has_mig {
            IdOrigin::Inherited(IdSet::below(grant.gpus.len()))
        } else {
            self.origin()?
        };
        GpuTable::of_grant(node, grant, &origin, numbering)
    }

    fn table_without_handoff(&self, machine: &Machine, numbering: Numbering) -> Result<GpuTable> {
        let (node, origin) = (&machine.node, self.origin()?);
        if self.holds_whole_node(node, &origin) {
            return Ok(GpuTable::of_node(node, numbering));
        }
        let grant = self.ask_parent(machine, &origin).context("the enclosing job's GPUs")?;
        GpuTable::of_grant(node, grant, &origin, numbering)
    }

    fn origin(&self) -> Result<IdOrigin> {
        let inherited = self.broker.own_inventory()?.filter(|inventory| !inventory.is_discovered);
        Ok(inherited.map_or(IdOrigin::Discovered, |own| IdOrigin::Inherited(own.resources.gpus)))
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
            && Slurm::around(&self.variables).is_none()
            && !self.is_contained()
    }

    fn is_contained(&self) -> bool {
        self.broker.attribute(c"constrained-resources").is_ok_and(|value| value != "0")
    }

    /// The enclosing job ran without the plugin, so its ids were read as Flux's binder reads them.
    fn ask_parent(&self, machine: &Machine, origin: &IdOrigin) -> Result<Grant> {
        let parent = Self::ask(self.broker.parent()?, true)?;
        let resources = parent.broker.resources_of(&self.broker.attribute(c"jobid")?)?;
        let drivers = DriverFiles::under(machine.drivers.as_ref().map(|drivers| drivers.root()));
        let outer = parent.machine(&parent.broker.hwloc_xml()?, drivers, &Options::default())?;
        let is_contained = self.is_contained();
        let open_gpus = is_contained.then(|| resources.gpus.clone());
        let mut grant =
            Share { resources, open_gpus, numbering: Numbering::Vendor }.grant(&parent, &outer)?;
        let has_own_ids = matches!(origin, IdOrigin::Discovered) && !machine.node.gpus.is_empty();
        // Several brokers of one job may share the node, each bound to some of its GPUs.
        let shown = visible::gpus(&outer.node, &self.variables);
        let is_shown = |held: &HeldGpu| shown.iter().any(|gpu| gpu.is_same(&held.gpu));
        let are_granted = grant.gpus.iter().filter(|held| is_shown(held)).count() == shown.len();
        if has_own_ids && !is_contained && !shown.is_empty() && are_granted {
            grant.gpus.retain(is_shown);
        }
        Ok(grant)
    }
}
