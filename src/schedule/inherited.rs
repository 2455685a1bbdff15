//! A TreePool key (RFC 49) reaches a subinstance unchanged, while Flux renumbers its cores.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::launcher::flux::{Broker, RankResources, Resources};
use crate::{Context, CoreId, GpuId, Id, IdSet, Rank, Result};

#[derive(Deserialize)]
struct Child {
    ranks: IdSet<Rank>,
    topo: Value,
}

/// The key of the starting instance, whose R is `inner`, in that instance's ids.
pub fn own_key(key: &Value, inner: &Resources) -> Result<Option<Value>> {
    let broker = Broker::connect()?;
    renumber_key(key, &broker.parent()?.all_resources_of(&broker.attribute(c"jobid")?)?, inner)
}

/// `None` if the key does not describe the job's R, `outer`.
pub fn renumber_key(key: &Value, outer: &Resources, inner: &Resources) -> Result<Option<Value>> {
    let children = Vec::<Child>::deserialize(&key["children"]).context("the scheduling key")?;
    let mut child_of = HashMap::new();
    for (position, child) in children.iter().enumerate() {
        child_of.extend(child.ranks.iter().map(|rank| (rank, position)));
    }
    let mut kinds: BTreeMap<_, IdSet<Rank>> = BTreeMap::new();
    for ((rank, from), (own, to)) in outer.by_rank()?.into_iter().zip(inner.by_rank()?) {
        let Some(&child) = child_of.get(&rank) else { return Ok(None) };
        kinds.entry((child, from, to)).or_default().insert(own);
    }
    let mut renumbered = Vec::new();
    for ((child, from, to), ranks) in kinds {
        let mut found = RankResources::default();
        let topo = renumber(&children[child].topo, from, to, &mut found)?;
        if found != *to {
            return Ok(None);
        }
        renumbered.push(json!({ "ranks": ranks, "topo": topo }));
    }
    let mut key = key.clone();
    key["children"] = renumbered.into();
    Ok(Some(key))
}

/// One group of a tree, or `None` if the job has nothing of it. Its new ids are added to `found`.
fn renumber(
    group: &Value,
    from: &RankResources,
    to: &RankResources,
    found: &mut RankResources,
) -> Result<Option<Value>> {
    let (mut kept, before) = (Map::new(), found.cores.len() + found.gpus.len());
    for (name, value) in group.as_object().into_iter().flatten() {
        let value = match (name.as_str(), value) {
            ("cores", _) => translate::<CoreId>(value, &from.cores, &to.cores, &mut found.cores)?,
            ("gpus", _) => translate::<GpuId>(value, &from.gpus, &to.gpus, &mut found.gpus)?,
            (_, Value::Array(parts)) => {
                let parts = parts.iter().map(|part| renumber(part, from, to, found).transpose());
                parts.flatten().collect::<Result<_>>()?
            }
            _ => value.clone(),
        };
        kept.insert(name.clone(), value);
    }
    Ok((found.cores.len() + found.gpus.len() > before).then_some(kept.into()))
}

/// Flux keeps the order of the ids that it renumbers.
fn translate<T: Id>(
    ids: &Value,
    from: &IdSet<T>,
    to: &IdSet<T>,
    found: &mut IdSet<T>,
) -> Result<Value> {
    let ids = IdSet::<T>::deserialize(ids).context("the scheduling key")?;
    let pairs = from.iter().zip(to.iter());
    let own: IdSet<T> =
        pairs.filter_map(|(outer, inner)| ids.contains(outer).then_some(inner)).collect();
    found.add(&own);
    Ok(json!(own))
}
