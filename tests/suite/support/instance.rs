//! One way to describe a job, which runs under both the test host and real Flux.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::ids::{Cpu, IdSet};
use serde_json::{Value, json};

use super::flux::RealFlux;
use super::host::TestHost;
use super::runtimes::{self, Env};

/// An outermost instance.
#[derive(Clone, Default)]
pub struct Setup {
    /// A topology for each rank.
    pub nodes: Vec<PathBuf>,
    /// The instance does not load the plugin.
    pub is_stock: bool,
    /// Added to the plugin's conf.
    pub conf: serde_json::Map<String, Value>,
    /// The brokers' variables.
    pub env: Env,
    /// The CPUs that the brokers start on.
    pub mask: Option<String>,
    /// Cores and GPUs for the instance's R, in place of those discovered.
    pub resources: Option<(String, String)>,
}

impl Setup {
    pub fn on(topology: &Path) -> Self {
        Self { nodes: vec![topology.to_owned()], ..Self::default() }
    }

    pub fn stock(self) -> Self {
        Self { is_stock: true, ..self }
    }

    pub fn conf(mut self, key: &str, path: &Path) -> Self {
        self.conf.insert(key.into(), json!(path));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn resources(self, cores: &str, gpus: &str) -> Self {
        Self { resources: Some((cores.into(), gpus.into())), ..self }
    }

    /// Runs a scenario under the test host, and under real Flux if it is installed.
    pub fn each(&self, scenario: impl Fn(&dyn Instance)) {
        println!("under the test host");
        scenario(&TestHost::start(self));
        if let Some(flux) = RealFlux::start_any_release(self, &[]) {
            println!("under real Flux");
            scenario(&flux);
        }
    }
}

/// A job that is given exactly these resources on every node.
#[derive(Clone, Default)]
pub struct Job {
    pub cores: String,
    pub gpus: String,
    /// Those of rank 1, if they differ. Only real Flux takes them.
    pub other_rank: Option<(String, String)>,
    /// On each node.
    pub tasks: usize,
    pub options: serde_json::Map<String, Value>,
    pub env: Env,
    /// As with `--env=-*`.
    pub inherits_nothing: bool,
    /// As with `-o userrc=job.lua`.
    pub loads_plugin: bool,
}

impl Job {
    /// `options` are `-o` arguments with spaces between.
    pub fn new(cores: &str, gpus: &str, tasks: usize, options: &str) -> Self {
        let mut job = Self { cores: cores.into(), gpus: gpus.into(), tasks, ..Self::default() };
        for (name, text) in
            options.split_whitespace().map(|option| option.split_once('=').unwrap_or((option, "1")))
        {
            let value = serde_json::from_str(text).unwrap_or(json!(text));
            match name.split_once('.') {
                Some((table, key)) => job.options.entry(table).or_insert(json!({}))[key] = value,
                None => _ = job.options.insert(name.into(), value),
            }
        }
        job
    }

    pub fn per_task(cores: &str, gpus: &str, tasks: usize) -> Self {
        Self::new(cores, gpus, tasks, "gpu-affinity=per-task")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn inheriting_nothing(self) -> Self {
        Self { inherits_nothing: true, ..self }
    }

    pub fn loading_plugin(self) -> Self {
        Self { loads_plugin: true, ..self }
    }
}

pub fn resource_set(ranks: usize, cores: &str, gpus: &str) -> Value {
    let mut children = json!({ "core": cores });
    if !gpus.is_empty() {
        children["gpu"] = json!(gpus);
    }
    let rank = IdSet::<Cpu>::below(ranks).to_string();
    let nodelist = vec![crate::sys::hostname(); ranks];
    json!({ "version": 1, "execution": { "R_lite": [{ "rank": rank, "children": children }], "nodelist": nodelist } })
}

/// How a subinstance starts.
#[derive(Clone, Default)]
pub struct Nesting {
    /// `resource.rediscover`, finding this topology.
    pub rediscover: Option<PathBuf>,
    /// It loads the plugin by its own configuration.
    pub loads_plugin: bool,
}

pub trait Instance {
    fn run(&self, job: &Job) -> Run;
    /// Runs jobs at the same time, where the instance can.
    fn run_all(&self, jobs: &[Job]) -> Vec<Run> {
        jobs.iter().map(|job| self.run(job)).collect()
    }
    /// Starts a subinstance as that job.
    fn nest_with(&self, job: &Job, nesting: &Nesting) -> Box<dyn Instance>;

    fn nest(&self, job: &Job) -> Box<dyn Instance> {
        self.nest_with(job, &Nesting::default())
    }
}

/// What a task found when it started.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Task {
    pub cpus: Vec<Cpu>,
    pub memory: String,
    pub env: Env,
}

impl Task {
    pub fn mask(&self) -> IdSet<Cpu> {
        self.cpus.iter().copied().collect()
    }

    /// Its GPU variables as `NAME=value`, with spaces between.
    pub fn variables(&self) -> String {
        let is_gpu = |name: &str| {
            ["CUDA_", "ROCR_", "HIP_", "GPU_DEVICE", "ZE_"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let pairs = self
            .env
            .iter()
            .filter(|(name, _)| is_gpu(name))
            .map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join(" ")
    }
}

#[derive(Debug, Default)]
pub struct Run {
    pub has_failed: bool,
    /// By rank.
    pub tasks: Vec<Task>,
    pub log: String,
    /// Under the test host: the topics of the plugin's requests.
    pub requests: Vec<String>,
}

impl Run {
    /// Runs a command whose tasks are probes, and have their rank in a variable.
    pub fn of(command: &mut Command, rank: &str) -> Self {
        let output = command.stdin(Stdio::null()).output().unwrap();
        let mut run = Self {
            has_failed: !output.status.success(),
            log: super::text(&output.stderr),
            ..Self::default()
        };
        for line in super::text(&output.stdout).lines() {
            match serde_json::from_str(line) {
                Ok(task) => run.tasks.push(task),
                Err(_) => run.log.extend([line, "\n"]),
            }
        }
        run.tasks.sort_by_key(|task| task.env.get(rank).map(|rank| rank.parse::<u32>().unwrap()));
        run
    }

    /// Each task as "cores:the GPU indexes that the runtime would show it".
    #[track_caller]
    pub fn placement(&self, topology: &Path) -> String {
        assert!(!self.has_failed, "{}", self.log);
        let node = super::node(topology);
        let tasks = self.tasks.iter().map(|task| {
            let cores = node.cores_of(&task.mask());
            assert_eq!(
                node.cpus_of(cores.iter()),
                task.mask(),
                "a task has all threads of its cores"
            );
            let gpus =
                runtimes::seen(&node, &task.env).iter().map(usize::to_string).collect::<Vec<_>>();
            format!("{cores}:{}", gpus.join(","))
        });
        tasks.collect::<Vec<_>>().join(" ")
    }

    /// Each task's mask.
    #[track_caller]
    pub fn masks(&self) -> Vec<String> {
        assert!(!self.has_failed, "{}", self.log);
        self.tasks.iter().map(|task| task.mask().to_string()).collect()
    }

    #[track_caller]
    pub fn only_task(&self) -> &Task {
        assert!(!self.has_failed && self.tasks.len() == 1, "{}", self.log);
        &self.tasks[0]
    }

    /// The job failed before any task started, with one line that has these parts.
    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert!(self.has_failed && self.tasks.is_empty(), "{self:?}");
        let lines: Vec<&str> = self.log.lines().filter(|line| line.contains("FATAL")).collect();
        assert_eq!(lines.len(), 1, "{}", self.log);
        assert!(!lines[0].contains("internal error"), "{}", self.log);
        super::assert_mentions(lines[0], parts);
    }

    pub fn warnings(&self) -> usize {
        self.log.matches("WARN").count()
    }
}
