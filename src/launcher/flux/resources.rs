//! R, Flux's resource set (RFC 20).

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::node::Node;
use crate::{Context, CoreId, GpuId, IdSet, Rank, Result, bail, hostlist, limits};

/// A resource set, as far as placement needs it.
#[derive(Clone, Debug, Deserialize)]
pub struct Resources {
    version: u32,
    execution: Execution,
}

#[derive(Clone, Debug, Deserialize)]
struct Execution {
    #[serde(rename = "R_lite")]
    entries: Vec<Entry>,
    #[serde(default)]
    nodelist: Vec<String>,
    #[serde(default)]
    properties: BTreeMap<String, IdSet<Rank>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    rank: IdSet<Rank>,
    children: RankResources,
}

/// What R lists for one rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct RankResources {
    #[serde(rename = "core")]
    pub cores: IdSet<CoreId>,
    #[serde(rename = "gpu", default)]
    pub gpus: IdSet<GpuId>,
}

impl RankResources {
    /// What Flux lists for a node if it writes R itself.
    pub fn discovered(node: &Node) -> Self {
        Self { cores: node.core_ids(), gpus: IdSet::below(node.gpus.len()) }
    }
}

impl Resources {
    pub fn parse(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}');
        let resources: Self = serde_json::from_str(json)
            .context("not a resource set as `flux job info JOBID R` prints it")?;
        if resources.version != 1 {
            bail!("R has version {}; only version 1 is known", resources.version);
        }
        Ok(resources)
    }

    pub fn ranks(&self) -> IdSet<Rank> {
        IdSet::union(self.execution.entries.iter().map(|entry| &entry.rank))
    }

    /// Its ranks, each with its host.
    pub fn hosts(&self) -> Result<Vec<(Rank, String)>> {
        let (ranks, hosts) =
            (self.by_rank()?, hostlist::expand(&self.execution.nodelist.join(","))?);
        if !hosts.is_empty() && hosts.len() != ranks.len() {
            bail!("R has {} ranks but {} hosts; correct its nodelist", ranks.len(), hosts.len());
        }
        Ok(ranks.into_keys().zip(hosts).collect())
    }

    /// The properties of a rank, which queues and constraints select by.
    pub fn properties(&self, rank: Rank) -> impl Iterator<Item = &str> {
        let own = self.execution.properties.iter().filter(move |(_, ranks)| ranks.contains(rank));
        own.map(|(name, _)| name.as_str())
    }

    pub fn by_rank(&self) -> Result<BTreeMap<Rank, &RankResources>> {
        let count: usize = self.execution.entries.iter().map(|entry| entry.rank.len()).sum();
        if count > limits::NODES {
            bail!("R has more ranks than the limit of {}", limits::NODES);
        }
        let mut all = BTreeMap::new();
        for entry in &self.execution.entries {
            for rank in entry.rank.iter() {
                if all.insert(rank, &entry.children).is_some() {
                    // This fails, and names the rank that is listed twice.
                    self.of_rank(rank)?;
                }
            }
        }
        Ok(all)
    }

    pub fn of_rank(&self, rank: Rank) -> Result<&RankResources> {
        let mut found = self.execution.entries.iter().filter(|entry| entry.rank.contains(rank));
        match (found.next(), found.next()) {
            (Some(entry), None) => Ok(&entry.children),
            (Some(_), Some(_)) => bail!("R lists rank {rank} twice; merge its entries"),
            (None, _) => bail!("R has no rank {rank}; its ranks are {:?}", self.ranks()),
        }
    }
}
