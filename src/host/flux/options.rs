//! A job's options: the site file's, then the enclosing job's, then its own.

use super::conf::Conf;
use super::enclosure::Instance;
use super::job::starts_instance;
use super::shell::Shell;
use crate::Result;
use crate::request::Options;

pub fn read(shell: &Shell, conf: &Conf, instance: &Instance) -> Result<Options> {
    let mut options = Options::of_site(conf.config.as_deref())?;
    instance.handoff.iter().try_for_each(|outer| outer.pass_options(&mut options))?;
    for name in [c"affinity", c"cpu-affinity", c"gpu-affinity"] {
        if let Some(value) = shell.option(name)? {
            options.set_json(&name.to_string_lossy(), &value)?;
        }
    }
    // The shell is in the job's folder, which the jobs of a subinstance need not be.
    options.resolve_record()?;
    match options.for_broker() {
        Some(plain) if starts_instance(shell)? => Ok(plain),
        _ => Ok(options),
    }
}
