//! What an instance tells of one of its jobs.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Broker;
use crate::Result;
use crate::options::Options;
use crate::sys::flux;

pub enum JobState {
    Waiting,
    Running,
    Ended,
}

pub struct ListedJob {
    number: u64,
    pub name: String,
    pub nodes: usize,
    pub state: JobState,
}

impl Broker {
    /// `None` if the instance has no job of that id.
    pub fn job(&self, id: &str) -> Option<ListedJob> {
        const RUN: u32 = 16;
        #[derive(Deserialize)]
        struct Listed {
            state: u32,
            name: Option<String>,
            nnodes: Option<usize>,
        }
        let number = flux::job_number(id).ok()?;
        let query = json!({ "id": number, "attrs": ["state", "name", "nnodes"] });
        let reply: Value =
            serde_json::from_str(&self.request(c"job-list.list-id", &query, 0).ok()?).ok()?;
        let Listed { state, name, nnodes } = Listed::deserialize(&reply["job"]).ok()?;
        let state = match state {
            ..RUN => JobState::Waiting,
            RUN => JobState::Running,
            _ => JobState::Ended,
        };
        Some(ListedJob {
            number,
            name: name.unwrap_or_default(),
            nodes: nnodes.unwrap_or(1),
            state,
        })
    }
}

impl ListedJob {
    /// Adds its own `affinity` option, with a `record` as its shells found it.
    pub fn add_options(&self, broker: &Broker, options: &mut Options) -> Result<()> {
        let jobspec = broker.jobspec(&self.number.into())?;
        let system = &jobspec["attributes"]["system"];
        if let Some(value) = system["shell"]["options"].get("affinity") {
            options.set_json("affinity", value)?;
        }
        if let Some(folder) =
            options.record.as_mut().filter(|it| !it.to_string_lossy().starts_with('~'))
        {
            *folder = Path::new(system["cwd"].as_str().unwrap_or_default()).join(&folder);
        }
        Ok(())
    }
}

/// How many of a resource a jobspec asks for each task. `None` if its slots are no tasks.
///
/// The shell's own count for the slot of an exclusive node is that node's.
pub fn asked_per_task(jobspec: &Value, kind: &str) -> Option<u32> {
    if !jobspec["attributes"]["system"]["shell"]["options"]["per-resource"].is_null() {
        return None;
    }
    let slot = find(&jobspec["resources"], "slot")?;
    find(&slot["with"], kind).map_or(Some(0), |asked| asked["count"].as_u64()?.try_into().ok())
}

/// The first entry of a type in a jobspec's tree of resources.
fn find<'a>(entries: &'a Value, kind: &str) -> Option<&'a Value> {
    let within = |entry: &'a Value| {
        if entry["type"] == kind { Some(entry) } else { find(&entry["with"], kind) }
    };
    entries.as_array()?.iter().find_map(within)
}
