//! Finds on the node the cores and GPUs whose ids R gives a job.

use super::{Instance, RankResources, slot_ids};
use crate::job::{Allocation, GpuTable, Grant, Slots};
use crate::machine::Machine;
use crate::options::{Mode, Numbering, Options};
use crate::{GpuId, IdSet, Result, join};

/// A job's part of one node, in its instance's ids.
pub struct Share {
    pub resources: RankResources,
    /// Under device containment, the GPUs that the cgroup leaves open.
    pub open_gpus: Option<IdSet<GpuId>>,
    /// How the node's other jobs read ids, if there is no containment.
    pub numbering: Numbering,
}

impl Share {
    /// What a job leaves unbound need not be found.
    pub fn allocation(
        &self,
        instance: &Instance,
        machine: &mut Machine,
        options: &Options,
    ) -> Result<Allocation> {
        let binds_cpus = *options.cpu_mode() != Mode::Off;
        let binds_gpus = *options.gpu_mode() != Mode::Off;
        let grant = match self.grant(instance, machine) {
            // The job itself can run. A subinstance in it has no GPUs to give.
            Err(_) if !binds_gpus => Grant::default(),
            grant => grant?,
        };
        if slot_ids::are(&self.resources.cores, &machine.node) {
            machine.widen();
            let gpus = Vec::from_iter(grant.gpus.iter().map(|held| &held.gpu));
            let cpus = Slots::of(&machine.node, options)?.of_gpus(&gpus);
            let cores = machine.node.cores_of(&cpus);
            return Ok(Allocation { cpus: Some(cpus), ..Allocation::new(cores, grant) });
        }
        let (mut cores, mut unknown) = (self.resources.cores.clone(), Vec::new());
        if let Err(error) = machine.node.check_cores(&cores) {
            if binds_cpus && !instance.has_fake_resources(&machine.node)? {
                return Err(error);
            }
            if binds_cpus {
                unknown.push(format!(
                    "cores {cores} are not all in its topology, so CPUs are not bound"
                ));
            }
            cores = IdSet::default();
        }
        let assumed: IdSet<_> =
            grant.gpus.iter().filter(|held| held.gpu.is_assumed()).map(|held| held.id).collect();
        if binds_gpus && !assumed.is_empty() {
            unknown.push(format!(
                "neither hwloc nor a driver shows GPUs {assumed}, so their ids are used as indexes"
            ));
        }
        if !unknown.is_empty() {
            log::warn!("the instance's R does not describe this node: {}", join(unknown, "; "));
        }
        Ok(Allocation::new(cores, grant))
    }

    pub(super) fn grant(&self, instance: &Instance, machine: &Machine) -> Result<Grant> {
        let (node, ids) = (&machine.node, &self.resources.gpus);
        // Containment always reads ids as positions.
        let numbering = if self.open_gpus.is_some() { Numbering::Topology } else { self.numbering };
        if ids.is_empty() {
            let mut grant = GpuTable::of_node(node, numbering).grant(node, ids)?;
            let outer =
                instance.handoff.iter().flat_map(|handoff| &handoff.grant.surroundings.vendors);
            grant.surroundings.vendors.extend(outer);
            grant.surroundings.has_others = true;
            return Ok(grant);
        }
        let mut table = instance.gpu_table(machine, numbering)?;
        let shows_none = node.numbered_gpus().is_empty() && table.ids().is_empty();
        if !ids.is_subset(&table.ids())
            && (shows_none || !table.is_enclosed && instance.has_fake_resources(node)?)
        {
            table.assume(self.open_gpus.as_ref().unwrap_or(ids));
        }
        if let Some(open) = &self.open_gpus {
            table.contain(node, open)?;
        }
        log::debug!("ids are read by {numbering}; the instance's ids are {}", table.ids());
        table.grant(node, ids)
    }
}
