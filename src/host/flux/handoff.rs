//! What a task is told in case it starts a Flux instance: its GPUs, and how to load the plugin.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::broker::private_rundir;
use super::conf::{Conf, Scope};
use super::job::starts_instance;
use super::shell::Shell;
use crate::environment::Variables;
use crate::ids::Cpu;
use crate::node::cache::Entry;
use crate::request::numbering::Grant;
use crate::request::{Options, Origin};
use crate::{Context, Error, Result, text};

/// Holds a [`Handoff`] as JSON, or the path of a file that does.
pub const VARIABLE: &str = "JOB_AFFINITY_HANDOFF";
/// A broker runs `rc1.d/*.py` from the folders in this variable as it starts.
const HOOK_PATH: &str = "FLUX_MODPROBE_PATH_APPEND";
const HOOK_FILE: &str = "rc1.d/job-affinity.py";
const HOOK: &str = include_str!("../../../flux/rc1.d/job-affinity.py");
/// Linux refuses to exec with a variable of 128 KiB.
const LONGEST_VALUE: usize = 32 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handoff {
    /// The task's job, as the `jobid-path` of an instance that it starts.
    pub job: String,
    pub host: String,
    pub grant: Grant,
    /// The lists of devices, and the tuning variables, that the plugin gave the task.
    pub wrote: Variables,
    /// The keys that the jobs of that instance inherit.
    pub options: BTreeMap<String, String>,
    /// Where this node's uncut topology is cached, which saves asking the outermost broker.
    pub outermost: Option<Entry>,
    /// The mask that the broker must take, if a key has changed the task's.
    pub cpus: Option<Vec<Cpu>>,
    /// How that instance loads the plugin.
    pub conf: Conf,
}

impl Handoff {
    pub fn decode(value: &str) -> Result<Self> {
        let json = match value.starts_with('/') {
            true => std::fs::read_to_string(value).context(value)?,
            false => value.to_owned(),
        };
        serde_json::from_str(&json)
            .context(format_args!("{VARIABLE} is damaged; submit the enclosing job again"))
    }

    /// The one in the job's environment, which is a copy of its submitter's.
    pub fn of_submitter(shell: &Shell) -> Option<Self> {
        Self::decode(&shell.variable(VARIABLE)?).ok()
    }

    /// Sets the keys of the job that wrote this, for what runs inside that job.
    pub fn pass_options(&self, options: &mut Options) -> Result<()> {
        self.options
            .iter()
            .try_for_each(|(name, value)| options.set_from(Origin::Enclosing, name, value))
    }

    pub fn encode(&self, shell: &Shell, task: usize) -> Result<String> {
        let json = serde_json::to_string(self).context(VARIABLE)?;
        if json.len() <= LONGEST_VALUE {
            return Ok(json);
        }
        let file = job_folder(shell)?.join(format!("job-affinity-handoff-{task}.json"));
        write(&file, &json)?;
        Ok(file.to_string_lossy().into_owned())
    }
}

/// Makes an instance that the job starts load the plugin, and returns that instance's conf.
pub fn pass_on_plugin(shell: &Shell, conf: &Conf, inherited: Option<&Handoff>) -> Result<Conf> {
    let hooks = match &conf.hooks {
        Some(folder) => folder.clone(),
        None => write_hook(shell)?,
    };
    let before = shell.variable(HOOK_PATH).unwrap_or_default();
    let stale = inherited.and_then(|handoff| handoff.conf.hooks.as_deref());
    let others = std::env::split_paths(&before).filter(|folder| {
        !folder.as_os_str().is_empty() && *folder != hooks && Some(&**folder) != stale
    });
    let folders = std::env::join_paths(others.chain([hooks.clone()])).context(HOOK_PATH)?;
    shell.set_variable(HOOK_PATH, Some(&folders.to_string_lossy()))?;
    Ok(Conf { scope: Scope::Instance, hooks: Some(hooks), ..conf.clone() })
}

/// The job's private folder, which the shell removes.
fn job_folder(shell: &Shell) -> Result<PathBuf> {
    shell
        .variable("FLUX_JOB_TMPDIR")
        .map(PathBuf::from)
        .ok_or_else(|| Error::new("the job has no FLUX_JOB_TMPDIR"))
}

fn write(file: &Path, text: &str) -> Result<()> {
    let mut folders = std::fs::DirBuilder::new();
    folders.recursive(true).mode(0o755);
    let written = file
        .parent()
        .map_or(Ok(()), |folder| folders.create(folder))
        .and_then(|()| text::write_whole(file, text));
    written.context(format_args!("cannot write {}; check the space there", file.display()))
}

/// Leaves a copy of the hook where the plugin was loaded without the folder that ships with it.
fn write_hook(shell: &Shell) -> Result<PathBuf> {
    let folder = private_rundir().map_or_else(|| job_folder(shell), Ok)?.join("job-affinity");
    let file = folder.join(HOOK_FILE);
    match if file.exists() { Ok(()) } else { write(&file, HOOK) } {
        // A full disk need not fail a job that is not known to start an instance.
        Err(error) if !starts_instance(shell)? => {
            shell.warn(&format!("subinstances will not load the plugin: {error}"))
        }
        outcome => outcome?,
    }
    Ok(folder)
}
