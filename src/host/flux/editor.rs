//! Turns a task's plan into edits of its environment.

use super::nesting;
use super::shell::Shell;
use crate::Result;
use crate::job::{Allocation, Job};
use crate::launcher::flux::Instance;
use crate::launcher::flux::handoff::{Handoff, VARIABLE};
use crate::node::Node;
use crate::options::{Mode, Visible};
use crate::plan::TaskPlan;
use crate::variables::{DEVICE_LISTS, TUNING};

/// Variables to set, or with no value to remove.
pub type Edits = Vec<(&'static str, Option<String>)>;

pub struct Editor<'a> {
    pub shell: &'a Shell,
    pub node: &'a Node,
    pub job: &'a Job,
    /// From [`localized`].
    pub localized: Edits,
    /// Without the task's own part.
    pub handoff: Handoff,
}

/// Replaces the values that we wrote for another job, perhaps on another node.
pub fn localized(
    shell: &Shell,
    job: &Job,
    instance: &Instance,
    submitter: Option<&Handoff>,
) -> Edits {
    let ours = |name: &str| submitter?.wrote.get(name);
    let is_dropped =
        |name: &&str| shell.variable(name).is_some() && !job.inherited.contains_key(*name);
    let mut edits: Edits = TUNING.into_iter().filter(is_dropped).map(|name| (name, None)).collect();
    if *job.options.gpu_mode() == Mode::Off {
        // The shell's own environment is a copy of that of rank 0's broker.
        let broker = std::env::var(VARIABLE).ok().and_then(|value| Handoff::decode(&value).ok());
        let is_ours = |name: &&str| {
            let brokers = broker.as_ref().and_then(|broker| broker.wrote.get(*name));
            job.inherited.get(*name).is_some_and(|own| [ours(name), brokers].contains(&Some(own)))
        };
        let here = |name| instance.handoff.as_ref()?.wrote.get(name).cloned();
        edits.extend(DEVICE_LISTS.into_iter().filter(is_ours).map(|name| (name, here(name))));
    }
    edits
}

impl Editor<'_> {
    pub fn edits(&self, local_id: usize, task: &TaskPlan) -> Result<Edits> {
        let mut edits = self.localized.clone();
        edits.extend(task.env.iter().map(|(name, value)| (name, value.map(str::to_owned))));

        let all = (self.job.options.visible == Visible::All)
            .then(|| self.job.allocation.in_vendors_order());
        let grant = self.job.allocation.part(all.as_ref().unwrap_or(&task.gpus));
        let mut handoff = Handoff { grant, ..self.handoff.clone() };
        // A script that starts a broker cannot be told from an application beforehand.
        if self.job.tasks == 1 && !matches!(self.job.options.cpu_mode(), Mode::Map(_)) {
            let Allocation { cores, cpus, .. } = &self.job.allocation;
            let whole = cpus.clone().unwrap_or_else(|| self.node.cpus_of(cores.iter()));
            let is_reshaped = task.cpus.as_ref().is_some_and(|cpus| *cpus != whole);
            handoff.cpus = is_reshaped.then(|| whole.iter().collect());
        }
        let lists = edits.iter().filter(|(name, _)| DEVICE_LISTS.contains(name));
        handoff.wrote =
            lists.filter_map(|(name, value)| Some((name.to_string(), value.clone()?))).collect();
        edits.push((VARIABLE, Some(nesting::encode(&handoff, self.shell, local_id)?)));
        Ok(edits)
    }
}
