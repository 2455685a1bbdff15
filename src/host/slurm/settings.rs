//! What slurmstepd reads as root: only files that the administrator names.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::child;
use super::spank::{Number, Spank};
use crate::host::logging;
use crate::launcher::slurm::{self, Flags, INHERITED_OPTIONS};
use crate::node::{LEAN_LOAD_VARIABLES, Node, live};
use crate::options::{Options, off_switch};
use crate::sys::TemporaryVariables;
use crate::{Result, bail, quote, record, variables};

/// The ids of batch scripts, salloc's shell and the container for other processes start here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
const KEYS: &str = "config=, topology= and sysroot=";

pub struct Settings {
    pub options: Options,
    pub flags: Flags,
    /// As hwloc has it.
    pub node: Node,
    pub sysroot: PathBuf,
    pub began_at: f64,
    pub spent: Duration,
}

impl Settings {
    /// `None` for a step that is left alone. `words` follow the plugin's path in plugstack.conf.
    pub fn read(
        spank: &Spank,
        words: impl Iterator<Item = String>,
        given: Option<String>,
    ) -> Result<Option<Self>> {
        let (began, began_at) = (Instant::now(), record::now());
        let mut variables = spank.variables()?;
        // The tasks must not inherit them.
        let flags = Flags(variables.remove(Flags::VARIABLE).unwrap_or_default());
        if !flags.0.is_empty() {
            spank.set_variable(Flags::VARIABLE, None)?;
        }
        if spank.number(Number::S_JOB_STEPID)? >= FIRST_SPECIAL_STEP {
            return Ok(None);
        }
        logging::start(super::hold, variables.get(variables::LOG).map(String::as_str));
        let (mut config, mut topology, mut sysroot) = (None, None, PathBuf::from("/"));
        for word in words {
            match word.split_once('=') {
                Some(("config", path)) => config = Some(PathBuf::from(path)),
                Some(("topology", path)) => topology = Some(PathBuf::from(path)),
                Some(("sysroot", path)) => sysroot = PathBuf::from(path),
                _ => bail!("plugstack.conf: {} is none of {KEYS}", quote(&word)),
            }
        }
        if let Some(file) = off_switch(config.as_deref()) {
            if given.is_some() || variables.contains_key(INHERITED_OPTIONS) {
                log::warn!("--affinity has no effect, as {} turns the plugin off", file.display());
            }
            return Ok(None);
        }
        let site = Options::of_site(config.as_deref())?;
        let Some(options) = slurm::options(site, &variables, given.as_deref())? else {
            log::debug!("no option concerns this step, so it is left to Slurm");
            return Ok(None);
        };
        let node = live::read(topology.or_else(live::xml_file).as_deref(), without_plugins)?;
        Ok(Some(Self { options, flags, node, sysroot, began_at, spent: began.elapsed() }))
    }
}

/// hwloc's plugins bring the vendors' libraries, and only a variable keeps it from loading them.
fn without_plugins(read: &dyn Fn() -> Result<Node>) -> Result<Node> {
    child::run(Duration::from_secs(60), || {
        // SAFETY: a forked child has one thread.
        let _lean = unsafe { TemporaryVariables::set(LEAN_LOAD_VARIABLES) };
        read()
    })
}
