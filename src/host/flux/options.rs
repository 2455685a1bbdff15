//! A job's options: the site file's, then the enclosing job's, then its own.

use std::collections::BTreeMap;

use super::job::starts_instance;
use super::shell::Shell;
use crate::options::{Mode, Options};
use crate::{Result, bail, sys};

/// Also returns the keys that the jobs inherit of an instance that this job starts.
pub fn read(shell: &Shell, mut options: Options) -> Result<(Options, BTreeMap<String, String>)> {
    if let Some(value) = shell.option(c"affinity")? {
        options.set_json("affinity", &value)?;
    }
    // The shell is in the job's folder, which the jobs of a subinstance need not be.
    options.resolve_record(shell.variable("HOME").as_deref())?;
    // Flux's own two options keep Flux's meaning, and so concern this job alone.
    let passed_on = options.for_subinstance();
    if let Some(plain) = options.for_broker()
        && starts_instance(shell)?
    {
        options = plain;
    }
    for name in [c"cpu-affinity", c"gpu-affinity"] {
        if let Some(value) = shell.option(name)? {
            options.set_json(&name.to_string_lossy(), &value)?;
        }
    }
    Ok((options, passed_on))
}

/// Heeds Flux's own `gpu-env`, and says whether its binder would name AMD GPUs to ROCr.
pub fn expects_rocr(shell: &Shell, options: &mut Options) -> Result<bool> {
    let value = shell.option(c"gpu-env")?.unwrap_or("auto".into());
    match value.as_str() {
        _ if *options.gpu_mode() == Mode::Off => Ok(false),
        Some("auto") => Ok(sys::flux::release()? >= (0, 92)),
        Some("amd") => Ok(true),
        Some("nvidia") if *options.gpu_mode() == Mode::On || options.gpu_env.is_some() => Ok(false),
        Some("nvidia") => options.set("gpu-env", "cuda").map(|()| false),
        _ => bail!(
            "-o gpu-env is auto, nvidia or amd, not {value}; job-affinity's lists go in -o affinity.gpu-env"
        ),
    }
}
