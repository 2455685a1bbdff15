//! The graph that Fluxion reads: cluster, node, one level of groups, then cores and GPUs.

use std::collections::BTreeMap;
use std::fmt::{self, Arguments, Display};

use serde_json::{Value, json};

use super::{Forest, Level, Tree};
use crate::launcher::flux::Resources;
use crate::{Rank, Result, bail};

/// Written as it is walked, since a large machine has millions of vertices.
pub struct Graph<'a> {
    /// Each rank's host and tree.
    nodes: BTreeMap<Rank, (&'a str, &'a Tree)>,
    group_kind: &'static str,
    resources: Option<&'a Resources>,
}

struct Vertex<'a> {
    id: usize,
    parent: Option<usize>,
    kind: &'a str,
    /// Escaped for JSON.
    path: Arguments<'a>,
    /// Further members of its metadata.
    details: Arguments<'a>,
}

impl<'a> Graph<'a> {
    pub fn of(forest: &'a Forest, level: Level, resources: Option<&'a Resources>) -> Result<Self> {
        let (mut nodes, group_kind) =
            (BTreeMap::new(), ["socket", "numanode", "l3cache"][level as usize]);
        for (tree, ranks) in &forest.trees {
            for rank in ranks.iter() {
                let Some(host) = forest.hosts.get(&rank) else {
                    bail!(
                        "JGF needs the host name of rank {rank}; give the instance's R with --resources"
                    );
                };
                if let Some(leaf) = tree.leaves().find(|leaf| leaf.cores.is_empty()) {
                    bail!(
                        "on rank {rank}, GPU ids {} have no cores in their {group_kind}, so no job could get them; choose a coarser --level",
                        leaf.gpus
                    );
                }
                nodes.insert(rank, (host.as_str(), tree));
            }
        }
        Ok(Self { nodes, group_kind, resources })
    }

    fn each_vertex(&self, mut visit: impl FnMut(Vertex) -> fmt::Result) -> fmt::Result {
        let mut count = 0;
        let mut add = |parent, kind: &str, path: Arguments, details: Arguments| {
            count += 1;
            visit(Vertex { id: count - 1, parent, kind, path, details }).map(|()| Some(count - 1))
        };
        let cluster = add(None, "cluster", format_args!("/cluster0"), format_args!(r#""id":0"#))?;
        for (&rank, &(host, tree)) in &self.nodes {
            let name = Value::from(host).to_string();
            let path = format!("/cluster0/{}", &name[1..name.len() - 1]);
            let properties = self.resources.iter().flat_map(|resources| resources.properties(rank));
            let properties: Value = properties.map(|name| (name, json!(""))).collect();
            let details = format_args!(r#""name":{name},"rank":{rank},"properties":{properties}"#);
            let node = add(cluster, "node", format_args!("{path}"), details)?;
            let mut add_part = |parent, above: &str, kind: &str, id: u32| {
                add(
                    parent,
                    kind,
                    format_args!("{above}/{kind}{id}"),
                    format_args!(r#""id":{id},"rank":{rank}"#),
                )
            };
            for (number, leaf) in (0..).zip(tree.leaves()) {
                let group = add_part(node, &path, self.group_kind, number)?;
                let path = format!("{path}/{}{number}", self.group_kind);
                let cores = leaf.cores.iter().map(|id| ("core", id.0));
                for (kind, id) in cores.chain(leaf.gpus.iter().map(|id| ("gpu", id.0))) {
                    add_part(group, &path, kind, id)?;
                }
            }
        }
        Ok(())
    }
}

impl Display for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{\"graph\":{\"nodes\":[\n")?;
        self.each_vertex(|Vertex { id, kind, path, details, .. }| {
            let comma = if id == 0 { "" } else { ",\n" };
            write!(f, r#"{comma}{{"id":"{id}","metadata":{{"type":"{kind}",{details},"paths":{{"containment":"{path}"}}}}}}"#)
        })?;
        f.write_str("\n],\"edges\":[\n")?;
        self.each_vertex(|Vertex { id, parent, .. }| {
            let comma = if id == 1 { "" } else { ",\n" };
            parent.map_or(Ok(()), |parent| {
                write!(f, r#"{comma}{{"source":"{parent}","target":"{id}"}}"#)
            })
        })?;
        f.write_str("\n]}}\n")
    }
}
