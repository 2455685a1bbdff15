//! Where a command gets its node from.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};

use job_affinity::environment::DEVICE_LISTS;
use job_affinity::error::join;
use job_affinity::node::drivers::{Drivers, repair_nics};
use job_affinity::request::Options;
use job_affinity::sys::TemporaryVariables;
use job_affinity::{Broker, Context, Node, Result, bail, text};

const BUILT_IN: [(&str, &str); 5] = [
    ("tioga", include_str!("../../../topologies/tioga.xml")),
    ("tuolumne", include_str!("../../../topologies/tuolumne-spx.xml")),
    ("tuolumne-spx", include_str!("../../../topologies/tuolumne-spx.xml")),
    ("tuolumne-tpx", include_str!("../../../topologies/tuolumne-tpx.xml")),
    ("tuolumne-cpx", include_str!("../../../topologies/tuolumne-cpx.xml")),
];

#[derive(Clone, clap::Args)]
pub struct Source {
    /// An hwloc XML file, - for standard input, or a built-in model: tioga, tuolumne,
    /// tuolumne-tpx, tuolumne-cpx [default: this node, as Flux has cached it if Flux is running]
    #[arg(long, value_name = "XML")]
    pub topology: Option<PathBuf>,
    /// Read the GPU drivers' files under this folder [default: / for this node, none for a file]
    #[arg(long, value_name = "FOLDER")]
    pub sysroot: Option<PathBuf>,
    /// The site file [default: /etc/job-affinity.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Source {
    /// The same, of another topology.
    pub fn with_topology(&self, file: &Path) -> Self {
        Self { topology: Some(file.to_owned()), ..self.clone() }
    }

    /// The options of a job that asks for nothing.
    pub fn site(&self) -> Result<Options> {
        Options::of_site(self.config.as_deref())
    }

    /// The node, corrected by the drivers, with its GPUs at the ids that the site gives them.
    pub fn load(&self) -> Result<Node> {
        let mut node =
            self.recorded(self.topology.is_none().then(local_broker).flatten().as_ref())?;
        if let Some(drivers) = self.drivers()? {
            drivers.repair(&mut node);
            repair_nics(drivers.root(), &mut node);
        }
        self.site()?.numbering.order(&mut node.gpus);
        Ok(node)
    }

    /// The node as hwloc has it.
    pub fn recorded(&self, broker: Option<&Broker>) -> Result<Node> {
        match (&self.topology, broker) {
            (Some(path), _) => with_lean_hwloc(|| read(path)),
            (None, Some(broker)) => {
                let xml = broker.outermost_xml()?;
                with_lean_hwloc(|| Node::from_exported_xml(&xml)).context("Flux's cached topology")
            }
            (None, None) => seeing_all_gpus(Node::discover),
        }
    }

    pub fn drivers(&self) -> Result<Option<Drivers>> {
        let root = self.sysroot.as_deref().or(self.topology.is_none().then_some(Path::new("/")));
        root.map(|root| root.read_dir().map(|_| Drivers::read(root)).context(root.display()))
            .transpose()
    }
}

/// This node's broker, if Flux runs here.
pub fn local_broker() -> Option<Broker> {
    let may_run = std::env::var_os("FLUX_URI").is_some() || Path::new("/run/flux/local").exists();
    may_run.then(Broker::connect)?.ok().filter(Broker::is_local)
}

/// Runs work that reads XML. No other thread may be at work when it starts or ends.
pub fn with_lean_hwloc<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: commands are single-threaded, except for workers that `work` itself waits for.
    let _lean = unsafe { TemporaryVariables::lean_hwloc() };
    work()
}

/// Runs discovery without the lists of devices, which hwloc's GPU back ends would obey.
pub fn seeing_all_gpus<T>(discover: impl FnOnce() -> T) -> T {
    // SAFETY: no other thread is running.
    let _all = unsafe { TemporaryVariables::set(DEVICE_LISTS.map(|name| (name, None))) };
    discover()
}

/// Reads a file or a built-in model.
pub fn read(path: &Path) -> Result<Node> {
    if let Some((_, xml)) = BUILT_IN.iter().find(|(name, _)| path == Path::new(name)) {
        return Node::from_exported_xml(xml);
    }
    if path != Path::new("-") && !path.exists() {
        let names = join(BUILT_IN.map(|(name, _)| name), ", ");
        bail!("{}: no such file; give an hwloc XML file or one of {names}", path.display());
    }
    Node::from_xml(&text::read(path)?).context(path.display())
}
