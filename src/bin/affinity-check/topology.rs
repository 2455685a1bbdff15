//! Where a command gets its node from.

use std::path::{Path, PathBuf};

use job_affinity::error::join;
use job_affinity::node::drivers::Drivers;
use job_affinity::sys::LeanHwloc;
use job_affinity::{Context, Node, Result, bail, text};

const BUILT_IN: [(&str, &str); 5] = [
    ("tioga", include_str!("../../../topologies/tioga.xml")),
    ("tuolumne", include_str!("../../../topologies/tuolumne-spx.xml")),
    ("tuolumne-spx", include_str!("../../../topologies/tuolumne-spx.xml")),
    ("tuolumne-tpx", include_str!("../../../topologies/tuolumne-tpx.xml")),
    ("tuolumne-cpx", include_str!("../../../topologies/tuolumne-cpx.xml")),
];

#[derive(clap::Args)]
pub struct Source {
    /// An hwloc XML file, - for standard input, or a built-in model: tioga, tuolumne,
    /// tuolumne-tpx, tuolumne-cpx [default: this node]
    #[arg(long, value_name = "XML")]
    topology: Option<PathBuf>,
    /// Read the GPU drivers' files under this folder [default: / for this node, none for a file]
    #[arg(long, value_name = "FOLDER")]
    sysroot: Option<PathBuf>,
}

impl Source {
    pub fn load(&self) -> Result<Node> {
        let mut node = match &self.topology {
            Some(path) => read(path)?,
            None => Node::discover()?,
        };
        let live = self.topology.is_none().then_some(Path::new("/"));
        if let Some(root) = self.sysroot.as_deref().or(live) {
            root.read_dir().context(root.display())?;
            Drivers::read(root).repair(&mut node);
        }
        Ok(node)
    }
}

#[allow(unsafe_code)]
fn read(path: &Path) -> Result<Node> {
    // SAFETY: no other thread is running.
    let _lean = unsafe { LeanHwloc::enable() };
    if let Some((_, xml)) = BUILT_IN.iter().find(|(name, _)| path == Path::new(name)) {
        return Node::from_exported_xml(xml);
    }
    if path != Path::new("-") && !path.exists() {
        let names = join(BUILT_IN.map(|(name, _)| name), ", ");
        bail!("{}: no such file; give an hwloc XML file or one of {names}", path.display());
    }
    Node::from_xml(&text::read(path)?).context(path.display())
}
