//! What slurmstepd reads as root: only files that the administrator names.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::flags::{Flags, INHERITED_OPTIONS};
use super::spank::{Number, Spank};
use crate::error::quote;
use crate::node::live;
use crate::request::{Options, Origin};
use crate::{Context, Node, Result, bail, record};

/// The ids of batch scripts, salloc's shell and the container for other processes start here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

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
        let flags = Flags::receive(spank)?;
        if spank.number(Number::S_JOB_STEPID)? >= FIRST_SPECIAL_STEP {
            return Ok(None);
        }
        let (mut config, mut topology, mut sysroot) = (None, None, None);
        for word in words {
            match word.split_once('=') {
                Some(("config", path)) => config = Some(PathBuf::from(path)),
                Some(("topology", path)) => topology = Some(PathBuf::from(path)),
                Some(("sysroot", path)) => sysroot = Some(PathBuf::from(path)),
                _ => bail!(
                    "plugstack.conf: {} is none of config=, topology= and sysroot=",
                    quote(&word)
                ),
            }
        }
        let mut options = Options::of_site(config.as_deref())?;
        if let Some(list) = spank.variable(INHERITED_OPTIONS) {
            options.apply_from(&Origin::Enclosing, &list).context(INHERITED_OPTIONS)?;
        }
        given.map_or(Ok(()), |list| options.apply(&list))?;
        if options.given().all(|(name, ..)| name == "numbering") && !options.is_logged() {
            return Ok(None);
        }
        Ok(Some(Self {
            options,
            flags,
            node: live::load(topology.or_else(live::xml_file).as_deref())?,
            sysroot: sysroot.unwrap_or_else(|| Path::new("/").into()),
            began_at,
            spent: began.elapsed(),
        }))
    }
}
