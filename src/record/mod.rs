//! The record of one job on one node. docs/jobs.md describes the format.

mod ledger;
mod recorder;
mod sampler;

use std::collections::BTreeSet;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub use self::recorder::{Heading, Recorder};
use crate::node::PciAddress;
use crate::plan::Verdict;
use crate::{Context, CoreId, Cpu, GpuIndex, IdSet, Result, bail};

/// The format that this release writes, and the newest that it reads.
pub const VERSION: u32 = 2;

/// Times are seconds since 1970. What was not known when the record was written is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub job: WholeJob,
    pub node: String,
    pub node_index: u32,
    pub allocation: Allocated,
    pub start: f64,
    pub end: Option<f64>,
    pub cpu_seconds: Option<f64>,
    pub plugin_seconds: f64,
    pub tasks: Vec<Task>,
    #[serde(default)]
    pub samples: Vec<Sample>,
}

/// The job on the node at one moment. Seconds are summed from its start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub time: f64,
    pub cpu_seconds: f64,
    pub memory_bytes: u64,
    /// For each of the allocation's GPUs.
    pub gpu_busy_seconds: Vec<Option<f64>>,
}

/// What is the same in the records of all of a job's nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WholeJob {
    pub launcher: String,
    pub id: String,
    /// Tells apart jobs of one id: in different instances or clusters, or restarted.
    pub run: String,
    pub name: String,
    pub nodes: u32,
    pub tasks: u32,
    pub cores_per_task: Option<u32>,
    pub gpus_per_task: Option<u32>,
}

/// The job's resources on the node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocated {
    pub cores: IdSet<CoreId>,
    pub cpus: IdSet<Cpu>,
    pub gpus: Vec<Device>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub index: GpuIndex,
    pub uuid: Option<String>,
    pub pci: Option<PciAddress>,
    pub busy_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub rank: u32,
    /// `None`, like the next two, if we have left them to another binder or to none.
    pub cores: Option<IdSet<CoreId>>,
    pub cpus: Option<IdSet<Cpu>>,
    /// Positions in the allocation's list, as an index can repeat between vendors.
    pub gpus: Option<Vec<usize>>,
    pub locality: Verdict,
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub exit_status: Option<i32>,
    pub cpu_seconds: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    /// The most that a sample saw, and the masks that they had in the last such sample.
    pub threads: Option<usize>,
    pub masks: Option<BTreeSet<IdSet<Cpu>>>,
    /// Of the sample with the median count of such threads.
    pub busy: Option<Busy>,
}

/// The threads that were running or ready to at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Busy {
    pub threads: usize,
    /// Their masks together.
    pub cpus: IdSet<Cpu>,
}

impl Record {
    /// Those that ended badly, or that the launcher gave up on.
    pub fn failed_tasks(&self) -> impl Iterator<Item = &Task> {
        self.tasks
            .iter()
            .filter(|task| task.exit_status.map_or(self.end.is_some(), |status| status != 0))
    }

    /// Reads a record of this or an earlier release.
    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let record = serde_json::from_str::<Self>(json);
        let version = match &record {
            Ok(record) => record.version,
            Err(_) => serde_json::from_str(json).map_or(VERSION, |other: Versioned| other.version),
        };
        if version > VERSION {
            bail!(
                "a record of version {version}; upgrade job-affinity, which reads up to {VERSION}"
            );
        }
        let record = record.context("not a whole record")?;
        let own = [Some(record.start), record.end, record.cpu_seconds, Some(record.plugin_seconds)];
        let of_tasks =
            record.tasks.iter().flat_map(|task| [task.start, task.end, task.cpu_seconds]);
        let of_gpus = record.allocation.gpus.iter().map(|gpu| gpu.busy_seconds);
        let sampled = record.samples.iter().flat_map(|sample| {
            sample
                .gpu_busy_seconds
                .iter()
                .copied()
                .chain([Some(sample.time), Some(sample.cpu_seconds)])
        });
        let times = of_tasks.chain(of_gpus).chain(sampled).chain(own);
        let gpus = record.tasks.iter().flat_map(|task| task.gpus.iter().flatten());
        if record.node_index >= record.job.nodes
            || record.job.nodes as usize > crate::limits::NODES
            || gpus.max().is_some_and(|&last| last >= record.allocation.gpus.len())
            || !times.flatten().all(|seconds| (0.0..1e12).contains(&seconds))
        {
            bail!("a damaged record: a node, a GPU or a time in it is out of range");
        }
        Ok(record)
    }
}

/// The time of day, to a microsecond.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as f64 / 1e6
}

/// How the names of a job's files start.
pub fn file_prefix(id: &str) -> String {
    let own = id.rsplit('/').next().unwrap_or_default();
    own.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "f")
}
