//! Which binder a job gets where the site loads mpibind for all.
//!
//! mpibind reads its option and turns Flux's two `off` while it loads, so this is settled then too.

use std::collections::BTreeMap;
use std::ffi::CStr;

use log::warn;
use serde_json::Value;

use super::job::ShellInfo;
use super::shell::Shell;
use crate::Result;
use crate::job::Allocation;
use crate::launcher::flux::handoff::{self, Conf, Handoff};
use crate::launcher::flux::{Instance, slot_ids};
use crate::node::Node;
use crate::options::{Options, SCHEDULE};
use crate::sys::symbols::has_library;
use crate::variables::Variables;

/// Of the plugin, and of its option.
pub const NAME: &CStr = c"mpibind";

#[derive(Default)]
pub struct Contest {
    /// mpibind is loaded already, and we must take its place.
    pub replaces: bool,
    /// The job has left mpibind by itself, so the instance's other jobs may not have.
    is_exception: bool,
    /// It was off already, which makes the job an exception too, unless that is the site's doing.
    was_off: bool,
    /// Who won, if the job asked for both.
    verdict: Option<&'static str>,
}

impl Contest {
    /// Keeps mpibind from a job that asks for us by name.
    pub fn settle(shell: &Shell, conf: &Conf) -> Result<Self> {
        let own = shell.option(c"affinity")?;
        let theirs = shell.option(NAME)?;
        let is_own = own.as_ref().is_some_and(asks_for_placement) || is_on_slots(shell, conf)?;
        let is_inherited = is_inherited(shell)?;
        if theirs.as_ref().is_some_and(is_off) {
            return Ok(Self { was_off: !is_inherited, ..Self::default() });
        } else if !is_own && !is_inherited {
            return Ok(Self::default());
        }
        let replaces = shell.option(c"gpu-affinity")?.as_ref().is_some_and(is_off) && is_loaded();
        // The shell's options no longer tell the user's from those of the site and of mpibind.
        let submitted = if replaces || theirs.is_some() { submitted(shell)? } else { Value::Null };
        let names_both = !submitted["mpibind"].is_null();
        if names_both && !is_own {
            let verdict = "this job asks for mpibind, which outranks the enclosing job's affinity";
            return Ok(Self { verdict: Some(verdict), ..Self::default() });
        }
        shell.set_option(NAME, Some(&"off".into()))?;
        if replaces {
            for name in [c"cpu-affinity", c"gpu-affinity"] {
                shell.set_option(name, submitted.get(&*name.to_string_lossy()))?;
            }
        }
        let verdict = "this job asks for mpibind and for affinity; affinity wins, so drop one";
        let verdict = names_both.then_some(verdict);
        Ok(Self { replaces, is_exception: !is_inherited, was_off: false, verdict })
    }

    /// Once the shell has loaded all its plugins.
    pub fn warn(&self, shell: &Shell, allocation: &Allocation) {
        let is_off_by_job =
            || is_loaded() && submitted(shell).is_ok_and(|own| is_off(&own["mpibind"]));
        let shares_node = !allocation.gpus.is_empty()
            && allocation.surroundings.has_others
            && (self.is_exception || self.was_off && is_off_by_job());
        if self.verdict.is_none() && !shares_node || !self.replaces && !is_loaded() {
            return;
        }
        if let Some(verdict) = self.verdict {
            warn!("{verdict}");
        }
        if shares_node {
            warn!(
                "mpibind picks GPUs by a job's cores, so its jobs on this node may use this one's; \
                 ask for whole nodes, or give affinity to the enclosing job"
            );
        }
    }
}

/// `record` and `schedule` serve any binder's job. A mistake counts, so that it is reported.
fn asks_for_placement(affinity: &Value) -> bool {
    let mut options = Options::default();
    options.set_json("affinity", affinity).is_err() || places(&options.for_subinstance())
}

/// mpibind would look for cores with the ids of slots. The rank info cannot be read this early.
fn is_on_slots(shell: &Shell, conf: &Conf) -> Result<bool> {
    if !Options::of_site(conf.config.as_deref()).is_ok_and(|site| site.gpu_slots > 0) {
        return Ok(false);
    }
    let ShellInfo { resources, .. } = shell.info()?;
    Ok(slot_ids::are(&resources.of_rank(shell.broker()?.rank()?)?.cores, &Node::default()))
}

fn places(options: &BTreeMap<String, String>) -> bool {
    options.keys().any(|name| name != "record" && name != SCHEDULE)
}

/// Whether the job that started this instance asked for us.
fn is_inherited(shell: &Shell) -> Result<bool> {
    // The shell has the variables of rank 0's broker, which saves nearly all jobs the question.
    let options = match std::env::var(handoff::VARIABLE).map(|value| Handoff::decode(&value)) {
        Err(_) => return Ok(false),
        Ok(Ok(told))
            if told.options.is_empty()
                || shell.broker()?.job_path()?.as_ref() == Some(&told.job) =>
        {
            told.options
        }
        Ok(_) => Instance::of_shell(shell.broker()?)?.handoff.unwrap_or_default().options,
    };
    Ok(places(&options))
}

fn is_off(value: &Value) -> bool {
    value.as_str().is_some_and(|list| list.split(',').any(|word| word == "off"))
}

/// Whether it is loaded, and not turned off for this job.
pub fn is_on(shell: &Shell) -> Result<bool> {
    Ok(is_loaded() && !shell.option(NAME)?.as_ref().is_some_and(is_off))
}

/// The shell cannot list its plugins.
fn is_loaded() -> bool {
    has_library("/mpibind_flux")
}

/// Drops the OpenMP variables that mpibind set for the broker, and so for a whole node.
pub fn drop_brokers_tuning(inherited: &mut Variables) {
    // The shell has the variables of rank 0's broker.
    let is_brokers = |name: &str, value: &str| std::env::var(name).is_ok_and(|own| own == value);
    inherited.retain(|name, value| !(name.starts_with("OMP_") && is_brokers(name, value)));
}

/// The job's shell options as it was submitted.
fn submitted(shell: &Shell) -> Result<Value> {
    let info: Value = shell.info()?;
    let mut jobspec = shell.broker()?.jobspec(&info["jobid"])?;
    Ok(jobspec.pointer_mut("/attributes/system/shell/options").map(Value::take).unwrap_or_default())
}
