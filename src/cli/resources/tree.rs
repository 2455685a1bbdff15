//! One node's cores and GPU ids, grouped by package, NUMA domain and L3 cache.

use std::collections::BTreeMap;

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::job::GpuTable;
use crate::launcher::flux::RankResources;
use crate::node::Node;
use crate::options::Numbering;
use crate::{CoreId, IdSet, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Level {
    #[value(alias = "package")]
    Socket,
    Numa,
    L3,
}

const LEVEL_NAMES: [&str; 3] = ["socket", "numa", "l3"];

/// A group's place at each level. A GPU that spans a level has `None` from there on.
type Path = Vec<Option<u32>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tree {
    /// Groups of the finest level. Their paths are equally long.
    leaves: BTreeMap<Path, RankResources>,
}

fn path_of(node: &Node, core: CoreId) -> [Option<u32>; 3] {
    let core = node.core(core);
    let domain = node.domains.iter().find(|domain| domain.id == core.numa);
    let package = domain.and_then(|domain| domain.package).unwrap_or(0);
    [package, core.numa.0, core.l3.unwrap_or(0)].map(Some)
}

/// The node's cores in the groups of a level, by their lowest core.
pub fn groups(node: &Node, level: Level) -> Vec<IdSet<CoreId>> {
    let mut groups: BTreeMap<Path, IdSet<CoreId>> = BTreeMap::new();
    for core in node.core_ids().iter() {
        groups.entry(path_of(node, core)[..=level as usize].to_vec()).or_default().insert(core);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(IdSet::first);
    groups
}

impl Tree {
    /// Of what R lists, or else of the whole node.
    pub fn of(
        node: &Node,
        numbering: Numbering,
        listed: Option<&RankResources>,
        finest: Option<Level>,
    ) -> Result<Self> {
        let RankResources { cores, gpus: ids } =
            listed.cloned().unwrap_or_else(|| RankResources::discovered(node));
        node.check_cores(&cores)?;
        let gpus = GpuTable::of_node(node, numbering).grant(node, &ids)?.gpus;

        let mut own_level = Level::Numa;
        let mut places = Vec::new();
        for held in &gpus {
            let beside = node.cores_of(&held.gpu.locality.cpus);
            let shared = |a: [Option<u32>; 3], b: [Option<u32>; 3]| {
                let depth = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
                std::array::from_fn(|level| if level < depth { a[level] } else { None })
            };
            let paths = beside.iter().map(|core| path_of(node, core));
            let path = paths.reduce(shared).unwrap_or_default();
            let in_domain = node.cores.iter().filter(|core| Some(core.numa.0) == path[1]).count();
            if path[2].is_some() && beside.len() < in_domain {
                own_level = Level::L3;
            }
            places.push((held.id, path));
        }
        let depth = finest.unwrap_or(own_level) as usize + 1;
        let mut leaves: BTreeMap<Path, RankResources> = BTreeMap::new();
        for core in cores.iter() {
            leaves.entry(path_of(node, core)[..depth].to_vec()).or_default().cores.insert(core);
        }
        for (id, path) in places {
            leaves.entry(path[..depth].to_vec()).or_default().gpus.insert(id);
        }
        Ok(Self { leaves })
    }

    /// Of a node whose topology is unknown.
    pub fn flat(listed: &RankResources) -> Self {
        Self { leaves: BTreeMap::from([(Path::new(), listed.clone())]) }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &RankResources> {
        self.leaves.values()
    }

    pub fn contents(&self) -> RankResources {
        let mut all = RankResources::default();
        for leaf in self.leaves() {
            all.cores.add(&leaf.cores);
            all.gpus.add(&leaf.gpus);
        }
        all
    }

    /// The `topo` object of RFC 49. TreePool reads GPUs only in leaves, so a GPU of a coarser
    /// level has a leaf without cores.
    pub fn to_treepool(&self) -> Value {
        nest(&Vec::from_iter(&self.leaves), 0)
    }
}

fn nest(leaves: &[(&Path, &RankResources)], depth: usize) -> Value {
    match leaves {
        [(path, leaf)] if path.len() == depth && leaf.gpus.is_empty() => {
            json!({ "cores": leaf.cores })
        }
        [(path, leaf)] if path.len() == depth => json!({ "cores": leaf.cores, "gpus": leaf.gpus }),
        _ => {
            let groups = leaves.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            json!({ LEVEL_NAMES[depth]: Vec::from_iter(groups.map(|group| nest(group, depth + 1))) })
        }
    }
}
