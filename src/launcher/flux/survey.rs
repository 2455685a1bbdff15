//! Questions about all the nodes of an instance.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Broker, Resources};
use crate::{Context, IdSet, Rank, Result};

#[derive(Deserialize)]
pub struct Survey {
    #[serde(rename = "R")]
    pub resources: Resources,
    /// The ranks whose brokers are running, drained or not.
    pub online: IdSet<Rank>,
    #[serde(default)]
    pub exclude: IdSet<Rank>,
}

/// What an instance schedules with.
pub struct Scheduling {
    pub module: Option<String>,
    /// Of flux-core, as in `(0, 88)`.
    pub release: (u32, u32),
    /// Whether Fluxion is configured to put a job's part of the graph in its R.
    pub passes_graphs_on: bool,
}

impl Broker {
    /// Asks what guests may ask too.
    pub fn survey(&self) -> Result<Survey> {
        self.ask_rank_0(c"resource.status")
    }

    fn ask_rank_0<T: DeserializeOwned>(&self, topic: &CStr) -> Result<T> {
        let text = self.request(topic, &json!({}), 0);
        text.and_then(|text| Ok(serde_json::from_str(&text)?)).context(topic.to_string_lossy())
    }

    pub fn scheduling(&self) -> Result<Scheduling> {
        let (modules, config): (Value, Value) =
            (self.ask_rank_0(c"module.list")?, self.ask_rank_0(c"config.get")?);
        let schedules = |module: &&Value| {
            module["services"].as_array().is_some_and(|own| own.contains(&json!("sched")))
        };
        let module = modules["mods"].as_array().into_iter().flatten().find(schedules);
        let version = self.attribute(c"version")?;
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        let format = config["sched-fluxion-resource"]["match-format"].as_str();
        Ok(Scheduling {
            module: module.and_then(|module| module["name"].as_str()).map(str::to_owned),
            release: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
            passes_graphs_on: matches!(format, Some("rv1" | "rv1_shorthand")),
        })
    }

    /// Each rank's cached topology, in order. A few requests are under way at a time.
    pub fn topologies(&self, ranks: &IdSet<Rank>) -> impl Iterator<Item = (Rank, Result<String>)> {
        const WINDOW: usize = 64;
        const PATIENCE: Duration = Duration::from_secs(30);
        let mut ranks = ranks.iter();
        let mut sent = VecDeque::new();
        std::iter::from_fn(move || {
            for rank in ranks.by_ref().take(WINDOW - sent.len()) {
                let pending = self.connection.send(c"resource.topo-get", "{}", rank.0);
                sent.push_back((rank, Instant::now(), pending));
            }
            let (rank, since, pending) = sent.pop_front()?;
            let left = PATIENCE.saturating_sub(since.elapsed()).max(Duration::from_millis(100));
            let xml =
                pending.and_then(|pending| pending.wait(left).and_then(|()| pending.response()));
            Some((rank, xml.context("resource.topo-get")))
        })
    }
}
