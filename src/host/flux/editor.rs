//! Turns a task's plan into edits of its environment.

use super::conf::Conf;
use super::enclosure::Instance;
use super::handoff::{self, Handoff};
use super::shell::Shell;
use crate::environment::{self, DEVICE_LISTS, Variables, tuning};
use crate::node::cache::Entry;
use crate::plan::TaskPlan;
use crate::request::numbering::Grant;
use crate::request::{Allocation, Mode};
use crate::{Node, Request, Result, sys};

/// Variables to set, or with no value to remove.
pub type Edits = Vec<(&'static str, Option<String>)>;

pub struct Editor<'a> {
    shell: &'a Shell,
    node: &'a Node,
    request: &'a Request,
    /// Replaces values that we wrote for another job, perhaps on another node.
    localized: Edits,
    /// Without the task's own part.
    handoff: Handoff,
}

/// The job's variables, without the tuning variables that we wrote for its submitter.
pub fn inherited(shell: &Shell, submitter: Option<&Handoff>) -> Variables {
    let mut variables = environment::inherited(|name| shell.variable(name));
    variables.retain(|name, value| {
        !tuning::WRITTEN.contains(&name.as_str())
            || submitter.is_none_or(|submitter| submitter.wrote.get(name) != Some(value))
    });
    variables
}

impl<'a> Editor<'a> {
    pub fn new(
        shell: &'a Shell,
        conf: &Conf,
        instance: &Instance,
        submitter: Option<&Handoff>,
        (node, entry): (&'a Node, Option<Entry>),
        request: &'a Request,
    ) -> Result<Self> {
        let is_dropped = |name: &&str| {
            submitter.is_some_and(|submitter| submitter.wrote.contains_key(*name))
                && !request.inherited.contains_key(*name)
        };
        let mut localized: Edits =
            tuning::WRITTEN.into_iter().filter(is_dropped).map(|name| (name, None)).collect();
        if *request.options.gpu_mode() == Mode::Off {
            // The shell's own environment is a copy of that of rank 0's broker.
            let broker = std::env::var(handoff::VARIABLE)
                .ok()
                .and_then(|value| Handoff::decode(&value).ok());
            let is_ours = |name: &&str| {
                let value = request.inherited.get(*name);
                value.is_some()
                    && submitter
                        .into_iter()
                        .chain(&broker)
                        .any(|copy| copy.wrote.get(*name) == value)
            };
            let here = |name| {
                (name, instance.handoff.as_ref().and_then(|outer| outer.wrote.get(name).cloned()))
            };
            localized.extend(DEVICE_LISTS.into_iter().filter(is_ours).map(here));
        }
        let handoff = Handoff {
            job: shell.variable("FLUX_JOB_ID_PATH").unwrap_or_default(),
            host: sys::hostname(),
            grant: Grant::default(),
            wrote: Variables::new(),
            options: request.options.for_subinstance(),
            outermost: if instance.is_flux_job {
                instance.outermost_entry().cloned()
            } else {
                entry
            },
            cpus: None,
            conf: handoff::pass_on_plugin(shell, conf, submitter)?,
        };
        Ok(Self { shell, node, request, localized, handoff })
    }

    pub fn edits(&self, local_id: usize, task: &TaskPlan) -> Result<Edits> {
        let mut edits = self.localized.clone();
        edits.extend(task.env.iter().map(|(name, value)| (name, value.map(str::to_owned))));

        let Allocation { cores, gpus, surroundings } = &self.request.allocation;
        let mut handoff = self.handoff.clone();
        let mut own = task.gpus.clone();
        own.sort_unstable();
        handoff.grant.gpus = own.iter().map(|&position| gpus[position].clone()).collect();
        handoff.grant.surroundings = surroundings.clone();
        handoff.grant.surroundings.has_others |= own.len() < gpus.len();
        // A script that starts a broker cannot be told from an application beforehand.
        if self.request.tasks == 1 && !matches!(self.request.options.cpu_mode(), Mode::Map(_)) {
            let whole = self.node.cpus_of(cores.iter());
            let is_reshaped = task.cpus.as_ref().is_some_and(|cpus| *cpus != whole);
            handoff.cpus = is_reshaped.then(|| whole.iter().collect());
        }
        let lists = edits
            .iter()
            .filter(|(name, _)| DEVICE_LISTS.contains(name) || tuning::WRITTEN.contains(name));
        handoff.wrote =
            lists.filter_map(|(name, value)| Some((name.to_string(), value.clone()?))).collect();
        edits.push((handoff::VARIABLE, Some(handoff.encode(self.shell, local_id)?)));
        Ok(edits)
    }

    /// What Flux's binder leaves in the job's environment when tasks differ.
    pub fn edits_without_gpus(&self) -> Edits {
        vec![(environment::CUDA, Some("-1".to_owned())), (handoff::VARIABLE, None)]
    }
}
