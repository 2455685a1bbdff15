//! Leaves what a Flux instance that the job starts needs in order to load the plugin.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::job::starts_instance;
use super::shell::Shell;
use crate::launcher::flux::handoff::{Conf, Handoff, Scope, VARIABLE};
use crate::launcher::flux::private_rundir;
use crate::{Context, Error, Result, text};

/// A broker runs `rc1.d/*.py` from the folders in this variable as it starts.
const HOOK_PATH: &str = "FLUX_MODPROBE_PATH_APPEND";
const HOOK_FILE: &str = "rc1.d/job-affinity.py";
const HOOK: &str = include_str!("../../../flux/rc1.d/job-affinity.py");
/// Linux refuses to exec with a variable of 128 KiB.
const LONGEST_VALUE: usize = 32 << 10;

/// The value of the handoff's variable.
pub fn encode(handoff: &Handoff, shell: &Shell, task: usize) -> Result<String> {
    let json = serde_json::to_string(handoff).context(VARIABLE)?;
    if json.len() <= LONGEST_VALUE {
        return Ok(json);
    }
    let file = job_folder(shell)?.join(format!("job-affinity-handoff-{task}.json"));
    write(&file, &json)?;
    Ok(file.to_string_lossy().into_owned())
}

/// Makes an instance that the job starts load the plugin, and returns that instance's conf.
pub fn pass_on_plugin(shell: &Shell, conf: &Conf, inherited: Option<&Handoff>) -> Result<Conf> {
    let hooks = match &conf.hooks {
        Some(folder) if has_hook(folder) => folder.clone(),
        _ => write_hook(shell)?,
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

/// Under a damaged hook, Flux's binder would read the instance's ids as other jobs' GPUs.
fn has_hook(folder: &Path) -> bool {
    std::fs::read(folder.join(HOOK_FILE)).is_ok_and(|found| found == HOOK.as_bytes())
}

/// The job's private folder, which the shell removes.
fn job_folder(shell: &Shell) -> Result<PathBuf> {
    let folder = shell.variable("FLUX_JOB_TMPDIR");
    folder.map(PathBuf::from).ok_or_else(|| Error::new("the job has no FLUX_JOB_TMPDIR"))
}

fn write(file: &Path, text: &str) -> Result<()> {
    let create = |folder| std::fs::DirBuilder::new().recursive(true).mode(0o755).create(folder);
    let written = file.parent().map_or(Ok(()), create).and_then(|()| text::write_whole(file, text));
    written.context(format_args!("cannot write {}; check the space there", file.display()))
}

/// Leaves a copy of the hook where the plugin was loaded without a folder that has it.
fn write_hook(shell: &Shell) -> Result<PathBuf> {
    let folder = private_rundir().map_or_else(|| job_folder(shell), Ok)?.join("job-affinity");
    if !has_hook(&folder)
        && let Err(error) = write(&folder.join(HOOK_FILE), HOOK)
    {
        // A full disk need not fail a job that is not known to start an instance.
        if starts_instance(shell)? {
            return Err(error);
        }
        log::warn!("subinstances will not load the plugin: {error}");
    }
    Ok(folder)
}
