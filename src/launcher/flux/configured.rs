//! What a broker's configuration says that R lists for its node, which saves asking rank 0.

use serde::Deserialize;
use serde_json::Value;

use super::{Broker, RankResources, Resources};
use crate::{Context, CoreId, GpuId, IdSet, Result, hostlist, text};

/// One of `[[resource.config]]`.
#[derive(Deserialize)]
struct Entry {
    hosts: String,
    #[serde(default)]
    cores: IdSet<CoreId>,
    #[serde(default)]
    gpus: IdSet<GpuId>,
}

/// `None` if R is not configured.
pub fn resources(broker: &Broker, config: &Value) -> Result<Option<RankResources>> {
    let (table, rank) = (&config["resource"], broker.rank()?);
    let host = broker.host(rank);
    if let Some(path) = table["path"].as_str() {
        let all = Resources::parse(&text::read(path.as_ref())?)?;
        // A system instance gives R's hosts the ranks that they have among its brokers.
        let named = if config["bootstrap"].is_null() { Vec::new() } else { all.hosts()? };
        let listed =
            named.into_iter().find(|(_, name)| *name == host).map_or(rank, |(rank, _)| rank);
        return all.of_rank(listed).cloned().map(Some);
    }
    let entries = Option::<Vec<Entry>>::deserialize(&table["config"]).context("resource.config")?;
    let Some(entries) = entries else { return Ok(None) };
    let mut own = RankResources::default();
    for entry in entries.iter().filter(|entry| hostlist::contains(&entry.hosts, &host)) {
        own.cores.add(&entry.cores);
        own.gpus.add(&entry.gpus);
    }
    Ok(Some(own))
}
