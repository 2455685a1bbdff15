//! Where a command gets its machine from.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::launcher::flux::Broker;
use crate::launcher::flux::handoff::{self, Handoff};
use crate::machine::{self, DriverFiles, Machine, Topology};
use crate::node::{LEAN_LOAD_VARIABLES, live, models};
use crate::options::Options;
use crate::variables::{DEVICE_LISTS, Variables};
use crate::{Context, Result, bail, join};

/// What a command finds around it as it starts.
pub struct Here {
    /// The process's own may since have been changed for hwloc.
    pub variables: Variables,
    /// The Flux broker to ask about this node.
    pub broker: Option<Broker>,
}

impl Here {
    /// What to change in the environment while a command runs, which may read `this_node`.
    pub fn hwloc_variables(&self, this_node: bool) -> Vec<(&'static str, Option<&'static str>)> {
        if this_node && self.broker.is_none() && live::xml_file().is_none() {
            // hwloc's GPU back ends would obey them.
            return DEVICE_LISTS.map(|name| (name, None)).into();
        }
        // It would cut a recording down to this process's cpuset.
        LEAN_LOAD_VARIABLES
            .into_iter()
            .chain([("HWLOC_THISSYSTEM_ALLOWED_RESOURCES", None)])
            .collect()
    }
}

#[derive(Clone, clap::Args)]
pub struct Source {
    /// An hwloc XML file, - for standard input, or a built-in model: tioga, frontier, lumi, tuolumne,
    /// tuolumne-tpx, tuolumne-cpx, elcapitan, perlmutter, polaris, aurora [default: this node, as Flux has cached it if Flux is running]
    #[arg(long, value_name = "XML")]
    pub topology: Option<PathBuf>,
    /// Read the GPU drivers' files under this folder [default: / for this node, none for a file]
    #[arg(long, value_name = "FOLDER")]
    pub sysroot: Option<PathBuf>,
    /// The site file [default: the plugin's, or /etc/job-affinity.toml if it is there]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Source {
    /// The same for this program on another node, or in another folder.
    pub fn as_flags(&self) -> Result<Vec<OsString>> {
        let mut flags = Vec::new();
        for (flag, path) in [
            ("--topology", &self.topology),
            ("--sysroot", &self.sysroot),
            ("--config", &self.config),
        ] {
            if let Some(path) = path {
                // A built-in model is no file.
                let whole = if path.exists() {
                    std::path::absolute(path).context(flag)?
                } else {
                    path.clone()
                };
                flags.extend([flag.into(), whole.into()]);
            }
        }
        Ok(flags)
    }

    /// The options of a job that asks for nothing.
    pub fn site(&self, here: &Here) -> Result<Options> {
        Options::of_site(self.site_file(here).as_deref())
    }

    /// `None` for the usual one.
    pub fn site_file(&self, here: &Here) -> Option<PathBuf> {
        let told = here.broker.as_ref().and(here.variables.get(handoff::VARIABLE));
        self.config.clone().or_else(|| Handoff::decode(told?).ok()?.conf.config)
    }

    /// The folder that stands for `/` when the drivers' files are read, if they are.
    pub fn sysroot(&self) -> Result<Option<&Path>> {
        match &self.sysroot {
            Some(root) => root.read_dir().context(root.display()).map(|_| Some(root.as_path())),
            None => Ok(self.topology.is_none().then_some(Path::new("/"))),
        }
    }

    /// The whole node as Flux finds it.
    pub fn topology(&self, here: &Here) -> Result<Topology<'_>> {
        match (&self.topology, &here.broker) {
            (Some(path), _) => named(path),
            (None, Some(broker)) => Ok(Topology::Exported(broker.outermost_xml()?.into(), None)),
            (None, None) => Ok(Topology::AsFlux),
        }
    }

    /// The same, whatever this process's cpuset.
    pub fn whole_topology(&self, here: &Here) -> Result<Topology<'_>> {
        Ok(match self.topology(here)? {
            Topology::AsFlux => Topology::Whole,
            other => other,
        })
    }

    pub fn load(&self, here: &Here) -> Result<Machine> {
        self.load_from(self.topology(here)?, self.site(here)?)
    }

    /// For each task of a job, which must neither wake the GPUs nor be misled by its cpuset.
    pub fn load_in_task(&self, here: &Here) -> Result<Machine> {
        self.load_from(self.topology_in_task(here)?, self.site(here)?)
    }

    pub fn topology_in_task<'a>(&'a self, here: &Here) -> Result<Topology<'a>> {
        Ok(match &self.topology {
            Some(file) if file.is_file() => Topology::Here(Some(file.clone())),
            None if here.broker.is_none() => Topology::Here(live::xml_file()),
            _ => self.topology(here)?,
        })
    }

    pub fn load_from(&self, topology: Topology, site: Options) -> Result<Machine> {
        let drivers = DriverFiles::under(self.sysroot()?);
        Machine::load(machine::Source { drivers, site, ..machine::Source::of(topology) })
    }
}

/// A file or a built-in model.
pub fn named(path: &Path) -> Result<Topology<'_>> {
    if let Some(xml) = models::named(path) {
        return Ok(Topology::Exported(xml.into(), None));
    }
    if path != Path::new("-") && !path.exists() {
        let names = join(models::MODELS.map(|(name, _)| name), ", ");
        bail!("{}: no such file; give an hwloc XML file or one of {names}", path.display());
    }
    Ok(Topology::File(path))
}
