//! The Flux job that this process runs in. Flux's variables do not say what it holds, so its
//! broker is asked.

use std::path::Path;

use super::handoff::{self, Handoff};
use super::{Broker, Instance, RankResources, Share, asked_per_task, slot_ids};
use crate::job::{GpuTable, visible};
use crate::machine::{DriverFiles, Machine};
use crate::node::Gpu;
use crate::options::{CPU, GPU, Numbering, Options, Origin};
use crate::variables::{Variables, has_device_list};
use crate::{Cpu, IdSet, Result, bail, sys};

const JOB: &str = "FLUX_JOB_ID";

pub struct EnclosingJob {
    id: String,
    instance: Instance,
    /// What the plugin told this task, if it runs.
    told: Option<Handoff>,
    resources: RankResources,
    /// All hardware threads of its cores, from [`Self::load`]. A job on slots has no cores.
    pub cpus: Option<IdSet<Cpu>>,
    /// Its GPUs or, if the plugin has divided them, this task's, from [`Self::load`].
    pub gpus: Vec<Gpu>,
}

impl EnclosingJob {
    /// The broker of the job, or of the batch script, that the variables are from, if any.
    pub fn broker(variables: &Variables) -> Result<Option<Broker>> {
        if !variables.contains_key("FLUX_URI") {
            return Ok(None);
        } else if !variables.contains_key(JOB) {
            return Ok(Broker::local().filter(|broker| matches!(broker.job_path(), Ok(Some(_)))));
        }
        match Broker::connect() {
            // As in a container. A list of GPUs shows that a binder has set the job up.
            Err(_) if has_device_list(variables) => Ok(None),
            Err(why) => bail!("cannot ask Flux what the job holds; give --cores and --gpus: {why}"),
            broker => broker.map(Some),
        }
    }

    pub fn ask(broker: Option<Broker>, variables: &Variables) -> Result<Option<Self>> {
        let Some(broker) = broker else { return Ok(None) };
        let (job, path, broker) = match variables.get(JOB) {
            Some(job) => (job.clone(), variables.get("FLUX_JOB_ID_PATH").cloned(), broker),
            // A script belongs to the job that runs its instance.
            None => (broker.attribute(c"jobid")?, broker.job_path()?, broker.parent()?),
        };
        let told = variables.get(handoff::VARIABLE).and_then(|value| Handoff::decode(value).ok());
        Ok(Some(Self {
            told: told.filter(|told| Some(&told.job) == path.as_ref()),
            resources: broker.resources_of(&job)?,
            id: job,
            instance: Instance::ask(broker, true)?,
            cpus: None,
            gpus: Vec::new(),
        }))
    }

    pub fn cores_per_task(&self) -> Result<Option<usize>> {
        let jobspec = self.instance.broker.jobspec(&sys::flux::job_number(&self.id)?.into())?;
        Ok(asked_per_task(&jobspec, "core").map(|count| count as usize))
    }

    /// The site's options, and over them the job's keys. Its modes have done their work on the task.
    pub fn defaults(&self, mut defaults: Options, is_its_task: bool) -> Result<Options> {
        let given = self.told.iter().flat_map(|told| &told.options);
        // So have its roles, unless a task must find its own GPU in the list of all.
        let has_roles = is_its_task
            && given
                .clone()
                .any(|(name, value)| name == "visible" && value.eq_ignore_ascii_case("all"));
        for (name, value) in given {
            if ![CPU, GPU].contains(&name.as_str()) && (has_roles || !name.starts_with("no-gpu")) {
                defaults.set_from(Origin::Enclosing, name, value)?;
            }
        }
        Ok(defaults)
    }

    /// Loads the instance's own view of this node, and finds the job's CPUs and GPUs in it.
    pub fn load(&mut self, options: &Options, sysroot: &Path) -> Result<Machine> {
        let xml = self.instance.broker.hwloc_xml()?;
        let drivers = DriverFiles::for_job(Some(sysroot), options, true);
        let mut machine = self.instance.machine(&xml, drivers, options)?;
        let grant = match &self.told {
            Some(told) => told.grant.clone(),
            None => self.share(&machine).grant(&self.instance, &machine)?,
        };
        self.gpus = grant.gpus.into_iter().map(|held| held.gpu).collect();
        if slot_ids::are(&self.resources.cores, &machine.node) {
            machine.widen();
        } else {
            machine.node.check_cores(&self.resources.cores)?;
            self.cpus = Some(machine.node.cpus_of(self.resources.cores.iter()));
        }
        Ok(machine)
    }

    /// Without the plugin, the node's other jobs read ids as Flux's binder does. Only device
    /// containment reads them as positions, and then leaves exactly those GPUs open.
    fn share(&self, machine: &Machine) -> Share {
        let ids = &self.resources.gpus;
        let is_contained = !self.instance.is_flux_job
            && machine.drivers.as_ref().is_some_and(|drivers| drivers.withhold_any())
            && GpuTable::of_node(&machine.node, Numbering::Topology).open_ids() == *ids;
        let open_gpus = is_contained.then(|| ids.clone());
        Share { resources: self.resources.clone(), open_gpus, numbering: Numbering::Vendor }
    }

    /// How many GPUs its tasks have together, if they have so many of its cores. In a job such as
    /// `-N2 -n7`, the shell leaves the spare slot's cores and GPUs unused.
    pub fn gpus_of_tasks(&self, cores: usize) -> usize {
        let RankResources { cores: held, gpus } = &self.resources;
        gpus.len() * cores.min(held.len()) / held.len().max(1)
    }

    /// Those of its GPUs, or the parts of them, that the variables name. A list that names none
    /// of them was inherited from elsewhere.
    pub fn gpus_left_by(&self, variables: &Variables) -> Vec<Gpu> {
        let mut named = visible::named_or_all(&self.gpus, variables);
        let is_held =
            |gpu: &Gpu| self.gpus.iter().any(|own| own.is_same(gpu) && own.pci == gpu.pci);
        named.retain(|gpu| gpu.is_mig() || is_held(gpu));
        if named.is_empty() { self.gpus.clone() } else { named }
    }
}
