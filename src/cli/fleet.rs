//! Reads many nodes, from files or from a running Flux instance, a few at a time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::source::{self, Source};
use crate::launcher::flux::{Broker, Resources, Survey};
use crate::machine::{self, Machine, Topology};
use crate::{Context, IdSet, Rank, Result, bail, hostlist, text};

#[derive(clap::Args)]
pub struct Sources {
    /// hwloc XML files, or folders of them, each named after its host or rank
    #[arg(value_name = "XML or FOLDER")]
    paths: Vec<PathBuf>,
    /// Take the XML from every rank of the running Flux instance
    #[arg(long, conflicts_with = "paths")]
    pub flux: bool,
    /// The nodes' resource set [default: under Flux, the instance's]
    #[arg(long, value_name = "R.json")]
    resources: Option<PathBuf>,
    #[command(flatten)]
    pub source: Source,
}

impl Sources {
    pub fn are_this_node(&self) -> bool {
        self.paths.is_empty() && !self.flux && self.source.topology.is_none()
    }

    /// This node or one file, or `None` for a fleet.
    pub fn single(&self) -> Result<Option<Source>> {
        let topology = match (&self.paths[..], &self.source.topology) {
            ([], topology) if !self.flux => topology.clone(),
            (_, Some(_)) => bail!("give the XML either as --topology or as arguments"),
            ([file], None) if !file.is_dir() => Some(file.clone()),
            _ if self.source.sysroot.is_some() && !self.flux => {
                bail!("--sysroot needs a single node")
            }
            _ => return Ok(None),
        };
        Ok(Some(Source { topology, ..self.source.clone() }))
    }

    /// Whether what Flux counts matters, even if no broker runs here.
    pub fn are_for_flux(&self) -> bool {
        self.flux || self.resources.is_some()
    }

    pub fn given_resources(&self) -> Result<Option<Resources>> {
        self.resources.as_deref().map(read_resources).transpose()
    }
}

/// Which node a topology is of.
pub struct Member {
    pub name: String,
    pub rank: Option<Rank>,
}

#[derive(Default)]
pub struct Fleet {
    files: Vec<PathBuf>,
    /// The instance to ask instead, with the ranks that are wanted and up.
    flux: Option<(Broker, IdSet<Rank>)>,
    /// Whether the topologies are a subinstance's, which are cut down to its cores.
    pub is_subinstance: bool,
    pub resources: Option<Resources>,
    /// The hosts of ranks that are down.
    pub down: Vec<String>,
    /// The ranks that the instance keeps from its scheduler.
    pub excluded: IdSet<Rank>,
}

pub fn read_resources(path: &Path) -> Result<Resources> {
    Resources::parse(&text::read(path)?).context(path.display())
}

/// The files in the folders among `paths` that have an extension, and the other paths as they are.
pub fn files_in(paths: &[PathBuf], extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in path.read_dir().context(path.display())? {
            let entry = entry.context(path.display())?;
            let file = entry.path();
            // macOS leaves ._ files beside the real ones in archives.
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_wanted = file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
            if is_wanted && !is_hidden {
                files.push(file);
            }
        }
        if files.len() == before {
            bail!("{}: the folder has no .{extension} files", path.display());
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// A bar that is drawn only on a terminal.
pub fn progress(total: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left");
    ProgressBar::new(total as u64).with_style(style.unwrap_or(ProgressStyle::default_bar()))
}

impl Fleet {
    pub fn open(sources: &Sources, only: Option<&IdSet<Rank>>) -> Result<Self> {
        let given = sources.given_resources()?;
        if !sources.flux {
            let files = files_in(&sources.paths, "xml")?;
            return Ok(Self { files, resources: given, ..Self::default() });
        }
        let broker = Broker::connect()?;
        let Survey { resources, online, exclude } = broker.survey()?;
        let all = resources.ranks();
        let wanted = all.within(only.unwrap_or(&all));
        if wanted.is_empty() {
            bail!("the instance has none of those ranks; its ranks are {all}");
        }
        let down = wanted.without(&online).iter().map(|rank| broker.host(rank)).collect();
        let is_subinstance = broker.job_path()?.is_some();
        let (flux, resources) = (Some((broker, wanted.within(&online))), given.or(Some(resources)));
        Ok(Self { files: Vec::new(), flux, is_subinstance, resources, down, excluded: exclude })
    }

    /// The ranks that are wanted and up, of an instance.
    pub fn ranks(&self) -> Option<&IdSet<Rank>> {
        self.flux.as_ref().map(|(_, ranks)| ranks)
    }

    pub fn broker(&self) -> Option<&Broker> {
        self.flux.as_ref().map(|(broker, _)| broker)
    }

    /// Passes each node through `digest`, in parallel, and each digest to `collect`, in order.
    pub fn each<T: Send>(
        &self,
        digest: impl Fn(&Member, &Machine) -> T + Sync,
        mut collect: impl FnMut(Member, Result<T>),
    ) -> Result<()> {
        const BATCH: usize = 128;
        enum Input<'a> {
            File(&'a Path),
            Fetched(Result<String>),
        }
        let hosts = self.resources.as_ref().map(Resources::hosts).transpose()?.unwrap_or_default();
        let short = |host: &str| hostlist::short_name(host).to_owned();
        let rank_of: HashMap<_, _> = hosts.iter().map(|(id, host)| (short(host), *id)).collect();
        // The brokers of a test instance share a host, and then go by their ranks.
        let has_names = rank_of.len() == hosts.len();
        let mut inputs: Box<dyn Iterator<Item = (Member, Input)>> = match &self.flux {
            None => Box::new(self.files.iter().map(|file| {
                let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let rank = rank_of.get(&short(&name)).copied().or(name.parse().ok().map(Rank));
                (Member { name, rank }, Input::File(file))
            })),
            Some((broker, ranks)) => Box::new(broker.topologies(ranks).map(|(rank, xml)| {
                let name = if has_names { broker.host(rank) } else { rank.to_string() };
                (Member { name, rank: Some(rank) }, Input::Fetched(xml))
            })),
        };
        let load = |topology: Topology| Machine::load(machine::Source::of(topology));
        let load_xml = |xml: String| load(Topology::Exported(xml.into(), None));
        let work = |(member, input): (Member, Input)| {
            let machine = match input {
                Input::File(file) => source::named(file).and_then(load),
                Input::Fetched(xml) => xml.and_then(load_xml).context(&member.name),
            };
            let digest = machine.map(|machine| digest(&member, &machine));
            (member, digest)
        };
        let bar = progress(self.flux.as_ref().map_or(self.files.len(), |(_, ranks)| ranks.len()));
        loop {
            let batch: Vec<_> = inputs.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                break;
            }
            bar.inc(batch.len() as u64);
            for (member, digest) in batch.into_par_iter().map(work).collect::<Vec<_>>() {
                collect(member, digest);
            }
        }
        bar.finish_and_clear();
        Ok(())
    }
}
