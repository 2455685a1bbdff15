//! Questions to this node's broker, and to the brokers that enclose it.

use std::ffi::CStr;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{RankResources, Resources, configured};
use crate::node::cache;
use crate::sys::flux::{self, Connection};
use crate::variables::Variables;
use crate::{Context, Rank, Result, bail, sys};

/// FLUX_NODEID_ANY: the local broker answers if it can.
const NEAREST: u32 = u32::MAX;
/// Long enough for a busy broker.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Broker {
    pub(super) connection: Rc<Connection>,
    /// `None` for the one that this process is connected to.
    pub remote: Option<Rank>,
}

/// What an instance's own R lists for this node.
pub struct Inventory {
    pub resources: RankResources,
    /// Whether the instance wrote that R from its own topology.
    pub is_discovered: bool,
}

#[derive(Deserialize)]
struct WholeInventory {
    #[serde(rename = "R")]
    resources: Resources,
    method: String,
}

impl Broker {
    pub fn over(connection: Connection) -> Self {
        Self { connection: Rc::new(connection), remote: None }
    }

    /// Connects to the instance that Flux's commands would use.
    pub fn connect() -> Result<Self> {
        flux::load_library()?;
        Connection::open(None).map(Self::over)
    }

    /// The same, if Flux runs on this machine rather than behind a proxy.
    pub fn local() -> Option<Self> {
        if std::env::var_os("FLUX_URI").is_none() && !Path::new("/run/flux/local").exists() {
            return None;
        }
        let broker = Self::connect().ok()?;
        let host = broker.attribute(c"hostname").ok();
        host.is_none_or(|name| name == sys::hostname()).then_some(broker)
    }

    /// The one of the same instance that this process is connected to.
    pub(super) fn here(&self) -> Self {
        Self { remote: None, ..self.clone() }
    }

    /// The one of the same instance that has this rank.
    pub fn at(&self, rank: Rank) -> Result<Self> {
        let is_here = self.here().rank()? == rank;
        Ok(Self { remote: (!is_here).then_some(rank), ..self.clone() })
    }

    pub fn attribute(&self, name: &CStr) -> Result<String> {
        let value = self.connection.attribute(name);
        value.context(format_args!("broker attribute {}", name.to_string_lossy()))
    }

    /// The ids of the jobs that this instance runs inside, as `/name/id/id`; `None` for the outermost.
    pub fn job_path(&self) -> Result<Option<String>> {
        let path = self.attribute(c"jobid-path")?;
        let is_job = match ids_in(&path) {
            "" => false,
            _ if path.matches('/').count() > 1 => true,
            // A lone word may be a name that only looks like an id.
            _ => match self.connection.attribute(c"parent-uri") {
                Err(error) if error.kind() == io::ErrorKind::NotFound => false,
                uri => uri.context("broker attribute parent-uri").map(|_| true)?,
            },
        };
        Ok(is_job.then_some(path))
    }

    /// Whether its scheduler has locality from us.
    pub fn has_layouts(&self) -> bool {
        let query = json!({ "key": "job-affinity.layouts", "namespace": "primary", "flags": 0 });
        self.request(c"kvs.lookup", &query, 0).is_ok()
    }

    pub fn rank(&self) -> Result<Rank> {
        let own = || self.attribute(c"rank")?.parse().map(Rank).context("broker attribute rank");
        self.remote.map_or_else(own, Ok)
    }

    /// The enclosing instance's broker on this node.
    pub fn parent(&self) -> Result<Self> {
        if let Some(rank) = self.remote {
            bail!("only rank {rank} can ask the instance around it; run this there");
        }
        Connection::open(Some(&self.attribute(c"parent-uri")?)).map(Self::over)
    }

    pub fn host(&self, rank: Rank) -> String {
        self.connection.host(rank.0)
    }

    /// Where the requests go that each broker answers for itself.
    fn address(&self) -> u32 {
        self.remote.map_or(NEAREST, |rank| rank.0)
    }

    pub(super) fn request(&self, topic: &CStr, payload: &Value, rank: u32) -> io::Result<String> {
        let pending = self.connection.send(topic, &payload.to_string(), rank)?;
        pending.wait(PATIENCE)?;
        pending.response()
    }

    /// `None` if the service is for the instance's owner only.
    fn ask<T: DeserializeOwned>(&self, topic: &CStr, query: Value, rank: u32) -> Result<Option<T>> {
        Self::decode(topic, self.request(topic, &query, rank))
    }

    fn decode<T: DeserializeOwned>(topic: &CStr, reply: io::Result<String>) -> Result<Option<T>> {
        match reply {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(None),
            text => text
                .and_then(|text| Ok(serde_json::from_str(&text)?))
                .context(topic.to_string_lossy()),
        }
    }

    pub fn hwloc_xml(&self) -> Result<String> {
        self.request(c"resource.topo-get", &json!({}), self.address()).context("resource.topo-get")
    }

    /// The topology of the outermost instance on this node, which subinstances have cut down.
    pub fn outermost_xml(&self) -> Result<String> {
        match self.job_path()? {
            Some(_) => self.parent()?.outermost_xml(),
            None => self.hwloc_xml(),
        }
    }

    /// This broker's own variables. A shell inherits those of rank 0, which may be on another node.
    pub fn variables(&self, names: &[&str]) -> Result<Option<Variables>> {
        #[derive(Deserialize)]
        struct Response {
            env: Variables,
        }
        let response = self.ask(c"broker.getenv", json!({ "names": names }), self.address())?;
        Ok(response.map(|response: Response| response.env))
    }

    /// `None` for a guest. Only rank 0 knows of an R that was replaced while the instance ran.
    pub(super) fn inventory(&self) -> Result<Option<Inventory>> {
        self.own_part(self.ask(c"resource.get", json!({}), 0)?)
    }

    /// The same as this broker learnt it when it started. `None` also if R was yet to be discovered.
    pub fn own_inventory(&self) -> Result<Option<Inventory>> {
        let config: Option<Value> = self.ask(c"config.get", json!({}), self.address())?;
        // A broker whose R is configured cannot answer for it, and no broker answers a guest.
        if let Some(config) = config {
            match configured::resources(self, &config) {
                Ok(Some(resources)) => {
                    return Ok(Some(Inventory { resources, is_discovered: false }));
                }
                Ok(None) => {}
                Err(_) => return self.inventory(),
            }
        }
        match self.request(c"resource.get", &json!({}), self.address()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            reply => self.own_part(Self::decode(c"resource.get", reply)?),
        }
    }

    fn own_part(&self, whole: Option<WholeInventory>) -> Result<Option<Inventory>> {
        let Some(WholeInventory { resources, method }) = whole else { return Ok(None) };
        let resources = resources.of_rank(self.rank()?)?.clone();
        Ok(Some(Inventory { resources, is_discovered: method == "dynamic-discovery" }))
    }

    /// What this instance gave a job.
    pub fn all_resources_of(&self, job: &str) -> Result<Resources> {
        Resources::parse(&self.look_up(&flux::job_number(job)?.into(), "R")?)
    }

    /// Its part of that on this node.
    pub(super) fn resources_of(&self, job: &str) -> Result<RankResources> {
        Ok(self.all_resources_of(job)?.of_rank(self.rank()?)?.clone())
    }

    pub fn jobspec(&self, job: &Value) -> Result<Value> {
        serde_json::from_str(&self.look_up(job, "jobspec")?).context("the jobspec")
    }

    fn look_up(&self, job: &Value, key: &str) -> Result<String> {
        let payload = json!({ "id": job, "keys": [key], "flags": 0 });
        let response: Value = self.ask(c"job-info.lookup", payload, NEAREST)?.unwrap_or_default();
        let Some(text) = response[key].as_str() else { bail!("job-info.lookup gave no {key}") };
        Ok(text.to_owned())
    }
}

/// Flux writes an id's first letter by the locale, which can differ between instances.
pub fn in_ascii(ids: &str) -> String {
    ids.replace('\u{192}', "f")
}

/// A path of job ids without the outermost instance's name, which newer releases put first.
pub fn ids_in(path: &str) -> &str {
    let path = path.trim_start_matches('/');
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let is_id = match first.strip_prefix(['\u{192}', 'f']) {
        Some(digits) => digits.chars().all(|c| c.is_ascii_alphanumeric()),
        None => first.parse::<u64>().is_ok() && !first.starts_with('+'),
    };
    if is_id { path } else { rest }
}

/// The folder of the broker's socket, if nobody else can write to it. It goes with the instance.
pub fn private_rundir() -> Option<PathBuf> {
    let uri = std::env::var("FLUX_URI").ok()?;
    let folder = Path::new(uri.strip_prefix("local://")?).parent()?;
    cache::is_private(folder).then(|| folder.to_owned())
}
