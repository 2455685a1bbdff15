//! R, Flux's resource set (RFC 20).

use serde::Deserialize;

use crate::ids::{CoreId, GpuId, IdSet, Rank};
use crate::{Context, Result, bail};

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
}

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    rank: IdSet<Rank>,
    children: RankResources,
}

/// What R lists for one rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct RankResources {
    /// Its cores.
    #[serde(rename = "core")]
    pub cores: IdSet<CoreId>,
    /// Its GPUs.
    #[serde(rename = "gpu", default)]
    pub gpus: IdSet<GpuId>,
}

impl Resources {
    /// Reads R's JSON.
    pub fn parse(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{feff}');
        let resources: Self = serde_json::from_str(json)
            .context("not a resource set as `flux job info JOBID R` prints it")?;
        if resources.version != 1 {
            bail!("R has version {}; only version 1 is known", resources.version);
        }
        Ok(resources)
    }

    /// All ranks.
    pub fn ranks(&self) -> IdSet<Rank> {
        let mut ranks = IdSet::default();
        self.execution.entries.iter().for_each(|entry| ranks.add(&entry.rank));
        ranks
    }

    /// What one rank holds.
    pub fn of_rank(&self, rank: Rank) -> Result<&RankResources> {
        let mut found = self.execution.entries.iter().filter(|entry| entry.rank.contains(rank));
        match (found.next(), found.next()) {
            (Some(entry), None) => Ok(&entry.children),
            (Some(_), Some(_)) => bail!("R lists rank {rank} twice; merge its entries"),
            (None, _) => bail!("R has no rank {rank}; its ranks are {:?}", self.ranks()),
        }
    }
}
