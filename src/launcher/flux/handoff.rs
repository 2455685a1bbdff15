//! What a task is told in case it starts a Flux instance: its GPUs, and how to load the plugin.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::job::Grant;
use crate::node::cache::Entry;
use crate::variables::Variables;
use crate::{Context, Cpu, Result, sys};

/// Holds a [`Handoff`] as JSON, or the path of a file that does.
pub const VARIABLE: &str = "JOB_AFFINITY_HANDOFF";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Handoff {
    /// The task's job, as the `jobid-path` of an instance that it starts.
    pub job: String,
    pub host: String,
    pub grant: Grant,
    /// The lists of devices that the plugin gave the task.
    pub wrote: Variables,
    /// The keys that the jobs of that instance inherit.
    pub options: BTreeMap<String, String>,
    /// Whether mpibind has bound the task.
    #[serde(default)]
    pub is_mpibinds: bool,
    /// Where this node's uncut topology is cached, which saves asking the outermost broker.
    pub outermost: Option<Entry>,
    /// The mask that the broker must take, if a key has changed the task's.
    pub cpus: Option<Vec<Cpu>>,
    /// How that instance loads the plugin.
    pub conf: Conf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Every job of the instance runs under the plugin.
    #[default]
    Instance,
    /// Other jobs may run under Flux's binder.
    Job,
}

/// How the plugin is loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conf {
    pub scope: Scope,
    /// The library's own path.
    pub library: PathBuf,
    /// A folder that holds `rc1.d/job-affinity.py`.
    pub hooks: Option<PathBuf>,
    /// The site file, if it is not at the usual place.
    pub config: Option<PathBuf>,
    /// Where `sys`, `proc` and `dev` are, if not under `/`.
    pub sysroot: Option<PathBuf>,
}

impl Handoff {
    pub fn decode(value: &str) -> Result<Self> {
        let is_file = value.starts_with('/');
        let json = if is_file { &std::fs::read_to_string(value).context(value)? } else { value };
        serde_json::from_str(json)
            .context(format_args!("{VARIABLE} is damaged; submit the enclosing job again"))
    }
}

/// Why Flux must bind jobs itself, if its subinstances would not run the hook that reads a handoff.
/// Their binder would read our ids as other jobs' GPUs.
pub fn why_too_old() -> Result<Option<String>> {
    const OLDEST: (i32, i32) = (0, 79);
    let (own, name) = (sys::flux::release()?, |(major, minor)| format!("{major}.{minor}"));
    // Inside a job of ours, it is Flux's binder that would misread the ids.
    let must_stand_aside = own < OLDEST && std::env::var_os(VARIABLE).is_none();
    Ok(must_stand_aside.then(|| format!("Flux {} is older than {}", name(own), name(OLDEST))))
}
