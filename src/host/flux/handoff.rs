//! What a task is told in case it starts a Flux instance: its GPUs, and how to load the plugin.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::conf::{Conf, Scope};
use super::shell::Shell;
use crate::environment::Variables;
use crate::request::numbering::Grant;
use crate::{Context, Error, Result};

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
    /// The lists of devices that the plugin gave the task.
    pub wrote: Variables,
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

    pub fn encode(&self, shell: &Shell, task: usize) -> Result<String> {
        let json = serde_json::to_string(self).context(VARIABLE)?;
        if json.len() <= LONGEST_VALUE {
            return Ok(json);
        }
        let file = write(shell, &format!("handoff-{task}.json"), &json)?;
        Ok(file.to_string_lossy().into_owned())
    }
}

/// Makes an instance that the job starts load the plugin, and returns that instance's conf.
pub fn pass_on_plugin(shell: &Shell, conf: &Conf, inherited: Option<&Handoff>) -> Result<Conf> {
    let hooks = match &conf.hooks {
        Some(folder) => folder.clone(),
        None => write(shell, HOOK_FILE, HOOK)?
            .ancestors()
            .nth(2)
            .map(Path::to_owned)
            .unwrap_or_default(),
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

/// Writes a file in the job's private folder, which the shell removes.
fn write(shell: &Shell, name: &str, text: &str) -> Result<PathBuf> {
    let folder = shell
        .variable("FLUX_JOB_TMPDIR")
        .ok_or_else(|| Error::new("the job has no FLUX_JOB_TMPDIR"))?;
    let file = Path::new(&folder).join("job-affinity").join(name);
    file.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(&file, text))
        .context(format_args!("cannot write {}; check the job's TMPDIR", file.display()))?;
    Ok(file)
}
