//! Questions to this node's broker, and to the brokers that enclose it.

use std::ffi::CStr;
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::null;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{CoreApi, core_api, flux_future_t, flux_t};
use super::shell::{check, non_null};
use crate::environment::Variables;
use crate::host::symbols::{borrowed, to_c};
use crate::ids::Rank;
use crate::node::cache;
use crate::request::{RankResources, Resources};
use crate::{Context, Result, bail};

/// FLUX_NODEID_ANY: the local broker answers if it can.
const NEAREST: u32 = u32::MAX;

/// A connection to a broker on this node.
pub struct Broker {
    api: &'static CoreApi,
    raw: *mut flux_t,
    is_ours_to_close: bool,
}

/// What an instance's own R lists for this node.
pub(super) struct Inventory {
    pub resources: RankResources,
    /// Whether the instance wrote that R from its own topology.
    pub is_discovered: bool,
}

impl Broker {
    /// # Safety
    /// `raw` is an open handle that outlives the value.
    pub(super) unsafe fn borrow(raw: *mut flux_t) -> Result<Self> {
        Ok(Self { api: core_api()?, raw, is_ours_to_close: false })
    }

    pub(super) fn optional_attribute(&self, name: &CStr) -> Option<String> {
        // SAFETY: the handle and the name are valid, and the result is null or a string.
        unsafe { borrowed((self.api.flux_attr_get)(self.raw, name.as_ptr())) }
    }

    fn attribute(&self, name: &CStr) -> Result<String> {
        let value = self.optional_attribute(name).ok_or_else(io::Error::last_os_error);
        value.context(format_args!("broker attribute {}", name.to_string_lossy()))
    }

    /// The ids of the jobs that this instance runs inside, as `/id/id`; `None` for the outermost.
    pub fn job_path(&self) -> Result<Option<String>> {
        Ok(Some(self.attribute(c"jobid-path")?).filter(|path| path != "/"))
    }

    /// The broker's rank.
    pub fn rank(&self) -> Result<Rank> {
        self.attribute(c"rank")?.parse().map(Rank).context("broker attribute rank")
    }

    /// Connects to a broker; with no URI, to the one that Flux's commands would use.
    pub(super) fn open(uri: Option<&str>) -> Result<Self> {
        let (api, uri) = (core_api()?, uri.map(to_c).transpose()?);
        // SAFETY: the URI is null or a valid string.
        let raw = unsafe { (api.flux_open)(uri.as_deref().map_or(null(), CStr::as_ptr), 0) };
        Ok(Self { api, raw: non_null("connecting to Flux", raw)?, is_ours_to_close: true })
    }

    /// The enclosing instance's broker on this node.
    pub fn parent(&self) -> Result<Self> {
        Self::open(Some(&self.attribute(c"parent-uri")?))
    }

    /// The name of a rank's host.
    pub fn host(&self, rank: Rank) -> String {
        // SAFETY: the handle is valid, and the result is null or a string.
        unsafe { borrowed((self.api.flux_get_hostbyrank)(self.raw, rank.0)) }.unwrap_or_default()
    }

    pub(super) fn send(&self, topic: &CStr, payload: &Value, rank: u32) -> io::Result<Pending<'_>> {
        let payload = std::ffi::CString::new(payload.to_string())?;
        // SAFETY: the handle and both strings are valid.
        let future =
            unsafe { (self.api.flux_rpc)(self.raw, topic.as_ptr(), payload.as_ptr(), rank, 0) };
        if future.is_null() {
            Err(io::Error::last_os_error())
        } else {
            Ok(Pending { broker: self, future })
        }
    }

    pub(super) fn request(&self, topic: &CStr, payload: &Value, rank: u32) -> io::Result<String> {
        self.send(topic, payload, rank)?.response()
    }

    /// Like `request`, but `None` if the service is for the instance's owner only.
    fn request_as_owner(&self, topic: &CStr, payload: &Value, rank: u32) -> Result<Option<String>> {
        match self.request(topic, payload, rank) {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(None),
            outcome => outcome.map(Some).context(topic.to_string_lossy()),
        }
    }

    /// The topology that the broker has cached.
    pub fn hwloc_xml(&self) -> Result<String> {
        self.request(c"resource.topo-get", &json!({}), NEAREST).context("resource.topo-get")
    }

    /// This broker's own variables. A shell inherits those of rank 0, which may be on another node.
    pub fn variables(&self, names: &[&str]) -> Result<Option<Variables>> {
        #[derive(Deserialize)]
        struct Response {
            env: Variables,
        }
        let response =
            self.request_as_owner(c"broker.getenv", &json!({ "names": names }), NEAREST)?;
        let parse =
            |text: String| serde_json::from_str(&text).map(|response: Response| response.env);
        response.map(parse).transpose().context("broker.getenv")
    }

    /// `None` for a guest.
    pub(super) fn inventory(&self) -> Result<Option<Inventory>> {
        #[derive(Deserialize)]
        struct Response {
            #[serde(rename = "R")]
            resources: Resources,
            method: String,
        }
        // Only rank 0 always knows both.
        let Some(text) = self.request_as_owner(c"resource.get", &json!({}), 0)? else {
            return Ok(None);
        };
        let response: Response = serde_json::from_str(&text).context("resource.get")?;
        Ok(Some(Inventory {
            resources: response.resources.of_rank(self.rank()?)?.clone(),
            is_discovered: response.method == "dynamic-discovery",
        }))
    }

    /// The job that this instance runs as.
    pub(super) fn job_id(&self) -> Result<String> {
        self.attribute(c"jobid")
    }

    /// What this instance gave a job on this node.
    pub(super) fn resources_of(&self, job: &str) -> Result<RankResources> {
        let (text, mut id) = (to_c(job)?, 0);
        // SAFETY: the string and the output are valid.
        check("flux_job_id_parse", unsafe {
            (self.api.flux_job_id_parse)(text.as_ptr(), &raw mut id)
        })?;
        let payload = json!({ "id": id, "keys": ["R"], "flags": 0 });
        let response =
            self.request(c"job-info.lookup", &payload, NEAREST).context("job-info.lookup")?;
        let response: Value = serde_json::from_str(&response).context("job-info.lookup")?;
        let Some(resources) = response["R"].as_str() else { bail!("job-info.lookup gave no R") };
        Ok(Resources::parse(resources)?.of_rank(self.rank()?)?.clone())
    }
}

/// The folder of the broker's socket, if nobody else can write to it. It goes with the instance.
pub fn private_rundir() -> Option<PathBuf> {
    let uri = std::env::var("FLUX_URI").ok()?;
    let folder = Path::new(uri.strip_prefix("local://")?).parent()?;
    cache::is_private(folder).then(|| folder.to_owned())
}

impl Drop for Broker {
    fn drop(&mut self) {
        if self.is_ours_to_close {
            // SAFETY: `open` opened this handle, and nothing else refers to it.
            unsafe { (self.api.flux_close)(self.raw) }
        }
    }
}

/// A request that has been sent.
pub(super) struct Pending<'a> {
    broker: &'a Broker,
    future: *mut flux_future_t,
}

impl Pending<'_> {
    pub fn wait(&self, limit: Duration) -> io::Result<()> {
        // SAFETY: the future is valid.
        let status =
            unsafe { (self.broker.api.flux_future_wait_for)(self.future, limit.as_secs_f64()) };
        if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    pub fn response(&self) -> io::Result<String> {
        let mut response = null();
        // SAFETY: the future is valid, and its response is null or a string.
        unsafe {
            match (self.broker.api.flux_rpc_get)(self.future, &raw mut response) {
                ..0 => Err(io::Error::last_os_error()),
                _ => Ok(borrowed(response).unwrap_or_default()),
            }
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // SAFETY: `send` made this future, and nothing else refers to it.
        unsafe { (self.broker.api.flux_future_destroy)(self.future) }
    }
}
