//! Turns a task's plan into edits of its environment.

use super::conf::Conf;
use super::enclosure::Instance;
use super::handoff::{self, Handoff};
use super::shell::Shell;
use crate::environment::{self, DEVICE_LISTS, Variables};
use crate::plan::TaskPlan;
use crate::request::numbering::Grant;
use crate::request::{Allocation, Mode};
use crate::{Request, Result, sys};

/// Variables to set, or with no value to remove.
pub type Edits = Vec<(&'static str, Option<String>)>;

pub struct Editor<'a> {
    shell: &'a Shell,
    request: &'a Request,
    /// Under `gpu-affinity=off`: replaces lists that we wrote for another job, perhaps on another node.
    localized: Edits,
    /// Without the task's own part.
    handoff: Handoff,
}

impl<'a> Editor<'a> {
    pub fn new(
        shell: &'a Shell,
        conf: &Conf,
        instance: &Instance,
        request: &'a Request,
    ) -> Result<Self> {
        // A job's environment is a copy of its submitter's, as is the shell's of rank 0's broker.
        let copies = [shell.variable(handoff::VARIABLE), std::env::var(handoff::VARIABLE).ok()];
        let is_off = *request.options.gpu_mode() == Mode::Off;
        let needed = if is_off { copies.len() } else { 1 };
        let copies: Vec<Handoff> = copies[..needed]
            .iter()
            .flatten()
            .filter_map(|value| Handoff::decode(value).ok())
            .collect();
        let is_ours = |name: &&str| {
            let value = request.inherited.get(*name);
            is_off && value.is_some() && copies.iter().any(|copy| copy.wrote.get(*name) == value)
        };
        let here = |name| {
            (name, instance.handoff.as_ref().and_then(|outer| outer.wrote.get(name).cloned()))
        };
        let handoff = Handoff {
            job: shell.variable("FLUX_JOB_ID_PATH").unwrap_or_default(),
            host: sys::hostname(),
            grant: Grant::default(),
            wrote: Variables::new(),
            conf: handoff::pass_on_plugin(shell, conf, copies.first())?,
        };
        Ok(Self {
            shell,
            request,
            localized: DEVICE_LISTS.into_iter().filter(is_ours).map(here).collect(),
            handoff,
        })
    }

    pub fn edits(&self, local_id: usize, task: &TaskPlan) -> Result<Edits> {
        let mut edits = self.localized.clone();
        edits.extend(task.env.unset.iter().map(|&name| (name, None)));
        edits.extend(task.env.set.iter().map(|(&name, value)| (name, Some(value.clone()))));

        let Allocation { gpus, surroundings, .. } = &self.request.allocation;
        let mut handoff = self.handoff.clone();
        let mut own = task.gpus.clone();
        own.sort_unstable();
        handoff.grant.gpus = own.iter().map(|&position| gpus[position].clone()).collect();
        handoff.grant.surroundings = surroundings.clone();
        handoff.grant.surroundings.has_others |= own.len() < gpus.len();
        let lists = edits.iter().filter(|(name, _)| DEVICE_LISTS.contains(name));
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
