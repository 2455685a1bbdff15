//! The one loader: a topology, as the drivers correct it, with the site's defaults.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::node::cache::Entry;
use crate::node::drivers::{Drivers, nics};
use crate::node::{Node, live};
use crate::options::Options;
use crate::{Context, ErrorKind, Result, text};

/// Where hwloc's view of a node comes from.
pub enum Topology<'a> {
    /// All of this machine, from the kernel's files or else from the XML that stands for it.
    Here(Option<PathBuf>),
    /// This machine as a Flux broker would find it, through every vendor's library.
    AsFlux,
    /// The same, whatever this process's cpuset.
    Whole,
    /// A user's XML file.
    File(&'a Path),
    /// A user's XML.
    Text(&'a str),
    /// XML as hwloc wrote it, and a private folder in which to cache its model.
    Exported(Cow<'a, str>, Option<PathBuf>),
    /// One that has been read before.
    Read(Node),
}

impl Topology<'_> {
    /// The node as hwloc has it, and where later jobs can find that.
    pub fn read(self) -> Result<(Node, Option<Entry>)> {
        let mut entry = None;
        let node = match self {
            Self::Here(xml) => live::read(xml.as_deref(), |work| work()),
            Self::AsFlux => Node::discover(),
            Self::Whole => Node::discover_whole(),
            Self::File(path) => {
                text::read(path).and_then(|xml| Node::from_xml(&xml).context(path.display()))
            }
            Self::Text(xml) => Node::from_xml(xml.trim_start_matches('\u{feff}')),
            Self::Exported(xml, folder) => {
                entry = folder.map(|folder| Entry::new(folder, None, xml.as_bytes()));
                let parse = || Node::from_exported_xml(&xml);
                let node = entry.as_ref().map_or_else(parse, |entry| entry.read_or(parse));
                node.context("the node's cached topology")
            }
            Self::Read(node) => Ok(node),
        };
        Ok((ErrorKind::Topology.of(node)?, entry))
    }
}

/// Where to read what the drivers know. A launch skips what its job cannot use.
#[derive(Clone, Copy, Default)]
pub struct DriverFiles<'a> {
    pub gpus: Option<&'a Path>,
    pub nics: Option<&'a Path>,
}

impl<'a> DriverFiles<'a> {
    /// All of them, under a folder that stands for `/`. With no folder, none.
    pub fn under(root: Option<&'a Path>) -> Self {
        Self { gpus: root, nics: root }
    }

    /// Those that can change the placement of a job with these options.
    pub fn for_job(root: Option<&'a Path>, options: &Options, may_have_gpus: bool) -> Self {
        let gpus = if may_have_gpus || options.gpu_slots > 0 { root } else { None };
        Self { gpus, nics: if options.nic { root } else { None } }
    }
}

/// All that a [`Machine`] is made from.
pub struct Source<'a> {
    pub topology: Topology<'a>,
    /// That of the whole node, if the other is cut down to part of it.
    pub uncut: Option<Topology<'a>>,
    pub drivers: DriverFiles<'a>,
    /// The options of a job that asks for nothing.
    pub site: Options,
}

impl<'a> Source<'a> {
    /// A topology that is taken as it is.
    pub fn of(topology: Topology<'a>) -> Self {
        Self { topology, uncut: None, drivers: DriverFiles::default(), site: Options::default() }
    }

    /// This machine, as its drivers correct it.
    pub fn here() -> Self {
        let drivers = DriverFiles::under(Some(Path::new("/")));
        Self { drivers, ..Self::of(Topology::Here(live::xml_file())) }
    }
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub node: Node,
    uncut: Option<Node>,
    pub site: Options,
    /// `None` if the GPUs are as the topology has them.
    pub drivers: Option<Drivers>,
    /// Where the topology of `node` is cached.
    pub entry: Option<Entry>,
}

impl Machine {
    pub fn load(source: Source) -> Result<Self> {
        let drivers = source.drivers.gpus.map(Drivers::read);
        let correct = |topology: Topology| {
            let (mut node, entry) = topology.read()?;
            if let Some(drivers) = &drivers {
                drivers.repair(&mut node);
            }
            if let Some(root) = source.drivers.nics {
                nics::repair(root, &mut node);
            }
            Ok((node, entry))
        };
        let (node, entry) = correct(source.topology)?;
        let uncut = source.uncut.map(correct).transpose()?.map(|(node, _)| node);
        let open = || node.all_gpus().filter(|gpu| gpu.is_open()).count();
        log::debug!("the node has {} cores, and {} GPUs that are open", node.cores.len(), open());
        Ok(Self { node, uncut, site: source.site, drivers, entry })
    }

    /// Takes the whole node for its own, as slots may be on cores that an instance lacks.
    pub fn widen(&mut self) {
        if let Some(uncut) = self.uncut.take() {
            self.node = uncut;
        }
    }

    /// The whole node, also where the job's own topology lacks cores or threads of it.
    pub fn whole(&self) -> &Node {
        self.uncut.as_ref().unwrap_or(&self.node)
    }
}
