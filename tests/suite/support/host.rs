//! Runs jobs under tests/tools/test-host.c, and keeps the state that brokers would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use crate::ids::{CoreId, Cpu, GpuId, IdSet};
use crate::node::Node;
use serde_json::{Value, json};

use super::instance::{Instance, Job, Nesting, Run, Setup, resource_set};
use super::runtimes::Env;
use super::{ids, library, probe, repository, scratch, succeed, text, tool};

pub fn test_host() -> PathBuf {
    tool("test-host", &["-rdynamic", "-ljansson", "-lhwloc", "-ldl"])
}

/// The variables under which a process's masks are pretended to be on a node. See pretend-cpus.c.
pub fn pretend(node: &Node, folder: &Path) -> Env {
    std::fs::write(folder.join("all"), node.cpus_of(node.core_ids().iter()).to_string()).unwrap();
    let shim = tool("pretend-cpus", &["-shared", "-fPIC", "-Wno-format-truncation"]);
    let pairs = [("LD_PRELOAD", shim.as_path()), ("PRETEND_CPUS_DIR", folder)];
    pairs.map(|(name, path)| (name.to_owned(), path.to_str().unwrap().to_owned())).into()
}

/// A command that runs `words` with these variables, whatever environment the job has.
pub fn with_variables(variables: &Env, words: &[&str]) -> Vec<String> {
    let settings = variables.iter().map(|(name, value)| format!("{name}={value}"));
    ["/usr/bin/env".to_owned()]
        .into_iter()
        .chain(settings)
        .chain(words.iter().map(|&word| word.to_owned()))
        .collect()
}

#[derive(Clone)]
struct Broker {
    xml: PathBuf,
    env: Env,
    mask: Option<IdSet<Cpu>>,
    /// This broker under "", and those that enclose it under their URIs.
    answers: Value,
}

#[derive(Clone)]
pub struct TestHost {
    brokers: Vec<Broker>,
    /// The plugin's conf, if the instance loads it.
    conf: Option<Value>,
    job_path: String,
    pub pretend: Env,
    folders: Vec<Rc<tempfile::TempDir>>,
}

fn restrict(xml: &Path, cpus: &IdSet<Cpu>, to: PathBuf) -> PathBuf {
    let mask = super::model::bitmap(cpus.iter().map(|cpu| cpu.0 as usize));
    succeed(
        Command::new("lstopo-no-graphics")
            .arg("-i")
            .arg(xml)
            .args(["--restrict", &mask, "--of", "xml"])
            .arg(&to),
    );
    to
}

fn discovered(xml: &Path) -> (String, String) {
    let node = super::node(xml);
    (node.core_ids().to_string(), IdSet::<GpuId>::below(node.gpus.len()).to_string())
}

fn answers(rank: usize, broker: &Broker, job_path: &str, resources: Value, method: &str) -> Value {
    json!({
        "attrs": { "rank": rank.to_string(), "jobid-path": job_path, "jobid": "7", "parent-uri": format!("{job_path}/..") },
        "rpc": {
            "broker.getenv": json!({ "env": broker.env }).to_string(),
            "config.get": "{}",
            "resource.get": json!({ "R": resources, "method": method }).to_string(),
            "resource.topo-get": std::fs::read_to_string(&broker.xml).unwrap(),
        },
    })
}

impl TestHost {
    pub fn start(setup: &Setup) -> Self {
        let folder = Rc::new(scratch());
        let broker = |(rank, xml): (usize, &PathBuf)| {
            let mask: Option<IdSet<Cpu>> = setup.mask.as_deref().map(ids);
            let xml = mask.as_ref().map_or(xml.clone(), |cpus| {
                restrict(xml, cpus, folder.path().join(format!("{rank}.xml")))
            });
            let mut broker = Broker { xml, env: setup.env.clone(), mask, answers: Value::Null };
            let (cores, gpus) = setup.resources.clone().unwrap_or_else(|| discovered(&broker.xml));
            let method =
                if setup.resources.is_some() { "configuration" } else { "dynamic-discovery" };
            broker.answers = json!({ "": answers(rank, &broker, "/", resource_set(setup.nodes.len(), &cores, &gpus), method) });
            broker
        };
        Self {
            brokers: setup.nodes.iter().enumerate().map(broker).collect(),
            conf: (!setup.is_stock).then(|| json!(setup.conf)),
            job_path: String::new(),
            pretend: pretend(&super::node(&setup.nodes[0]), folder.path()),
            folders: vec![folder],
        }
    }

    /// The instance's rundir.
    pub fn folder(&self) -> &Path {
        self.folders.last().unwrap().path()
    }

    pub fn scenario(&self, job: &Job, rank: usize) -> Value {
        let mut load =
            Vec::from_iter(self.conf.iter().map(|conf| json!({ "path": library(), "conf": conf })));
        if job.loads_plugin {
            load.push(json!({ "path": library(), "conf": { "scope": "job", "hooks": repository().join("flux") } }));
        }
        let mut env = if job.inherits_nothing { Env::new() } else { self.brokers[0].env.clone() };
        env.extend(job.env.clone());
        env.insert("FLUX_JOB_ID".into(), "7".into());
        env.insert("FLUX_JOB_ID_PATH".into(), format!("{}/7", self.job_path));
        env.insert("FLUX_JOB_TMPDIR".into(), self.folder().to_str().unwrap().into());
        if load.is_empty() && job.options.get("gpu-affinity") != Some(&json!("off")) {
            // What Flux's own binder does for a job of one task.
            let list: Vec<String> =
                ids::<IdSet<GpuId>>(&job.gpus).iter().map(|id| id.to_string()).collect();
            env.insert(
                "CUDA_VISIBLE_DEVICES".into(),
                if list.is_empty() { "-1".into() } else { list.join(",") },
            );
        }
        let cut = |list: &str| {
            if list.len() < 128 { list.to_owned() } else { format!("{}+", &list[..126]) }
        };
        let first = rank * job.tasks;
        json!({
            "load": load,
            "options": job.options,
            "env": env,
            "xml": self.brokers[rank].xml,
            "brokers": self.brokers[rank].answers,
            "command": with_variables(&self.pretend, &[probe().to_str().unwrap()]),
            "rank_info": {
                "broker_rank": rank, "id": rank, "name": format!("node{rank}"), "ntasks": job.tasks,
                "taskids": format!("{first}-{}", (first + job.tasks).max(1) - 1),
                "resources": { "cores": cut(&job.cores), "gpus": cut(&job.gpus) },
            },
            "jobspec_info": { "version": 1, "nnodes": -1, "nslots": job.tasks },
            "info": {
                "ntasks": job.tasks * self.brokers.len(), "size": self.brokers.len(), "rank": rank,
                "R": resource_set(self.brokers.len(), &job.cores, &job.gpus),
                "jobspec": { "tasks": [{ "command": ["probe"] }], "attributes": { "system": {} } },
            },
        })
    }

    /// The command that runs a scenario on a rank, behind a `prefix` such as valgrind.
    pub fn command(&self, scenario: &Value, rank: usize, prefix: &[&str]) -> Command {
        let file = self.folder().join("scenario.json");
        std::fs::write(&file, scenario.to_string()).unwrap();
        let mut command = Command::new("/usr/bin/env");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(&self.brokers[0].env).envs(&self.pretend);
        command.env("FLUX_URI", format!("local://{}/local", self.folder().display()));
        if let Some(mask) = &self.brokers[rank].mask {
            command.args(["taskset", "-c", &mask.to_string()]);
        }
        command.args(prefix).arg(test_host()).arg(file);
        command
    }

    pub fn execute(&self, scenario: &Value, rank: usize) -> Run {
        let output = self.command(scenario, rank, &[]).output().unwrap();
        let stdout = text(&output.stdout);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}: {stdout}", output.status);
        assert_eq!(text(&output.stderr), "", "the plugin writes nothing to stderr");
        let mut run = Run { has_failed: !output.status.success(), ..Run::default() };
        for line in stdout.lines() {
            match line.split_once(' ') {
                Some(("LOG", message)) => run.log.extend([message, "\n"]),
                Some(("RPC", topic)) => run.requests.push(topic.into()),
                Some(("CALLS", _)) => {}
                _ => run
                    .tasks
                    .push(serde_json::from_str(line).expect("the plugin writes nothing to stdout")),
            }
        }
        run
    }

    /// Runs a job of one node, with a change to what the shell tells the plugin.
    pub fn run_edited(&self, job: &Job, edit: impl FnOnce(&mut Value)) -> Run {
        let mut scenario = self.scenario(job, 0);
        edit(&mut scenario);
        self.execute(&scenario, 0)
    }

    /// Starts a subinstance. Under containment, as Flux after 0.88 does it, GPU ids start from 0.
    pub fn subinstance(&self, job: &Job, nesting: &Nesting, is_contained: bool) -> Self {
        let mut inner = self.clone();
        inner.folders.push(Rc::new(scratch()));
        inner.job_path += "/7";
        for (rank, outer) in self.brokers.iter().enumerate() {
            let mut scenario = self.scenario(job, rank);
            scenario["info"]["constrained_resources"] = json!(is_contained);
            let task = self.execute(&scenario, rank).only_task().clone();
            let cores: IdSet<CoreId> = ids(&job.cores);
            let has_plugin = self.conf.is_some() || job.loads_plugin;
            let mask = if has_plugin {
                task.mask()
            } else {
                super::node(&outer.xml).cpus_of(cores.iter())
            };
            let source = nesting.rediscover.as_ref().unwrap_or(&outer.xml);
            let xml = restrict(source, &mask, inner.folder().join(format!("{rank}.xml")));
            let mut broker =
                Broker { xml, env: task.env, mask: Some(mask), answers: outer.answers.clone() };

            let renumbered =
                IdSet::<GpuId>::below(ids::<IdSet<GpuId>>(&job.gpus).len()).to_string();
            let inherited = (
                IdSet::<CoreId>::below(cores.len()).to_string(),
                if is_contained { renumbered } else { job.gpus.clone() },
            );
            let ((cores, gpus), method) = match nesting.rediscover {
                Some(_) => (discovered(&broker.xml), "dynamic-discovery"),
                None => (inherited, "job-info"),
            };
            let mut own = answers(
                rank,
                &broker,
                &inner.job_path,
                resource_set(self.brokers.len(), &cores, &gpus),
                method,
            );
            if is_contained {
                own["attrs"]["constrained-resources"] = json!("1");
            }
            let mut parent = std::mem::replace(&mut broker.answers[""], own);
            parent["rpc"]["job-info.lookup"] =
                json!(json!({ "R": scenario["info"]["R"].to_string() }).to_string());
            broker.answers[format!("{}/..", inner.job_path)] = parent;
            inner.brokers[rank] = broker;
        }
        // What flux/rc1.d/job-affinity.py does in a real broker.
        let env = &inner.brokers[0].env;
        let has_hook = |folders: &String| {
            folders
                .split(':')
                .any(|folder| Path::new(folder).join("rc1.d/job-affinity.py").exists())
        };
        let handoff = env
            .get("JOB_AFFINITY_HANDOFF")
            .filter(|_| env.get("FLUX_MODPROBE_PATH_APPEND").is_some_and(has_hook));
        let conf = |value: &String| {
            let json = std::fs::read_to_string(value).unwrap_or(value.clone());
            serde_json::from_str::<Value>(&json).unwrap()["conf"].take()
        };
        inner.conf = handoff.map(conf).or(nesting.loads_plugin.then(|| json!({})));
        inner
    }
}

impl Instance for TestHost {
    fn run(&self, job: &Job) -> Run {
        let mut whole = Run::default();
        for rank in 0..self.brokers.len() {
            let run = self.execute(&self.scenario(job, rank), rank);
            whole.has_failed |= run.has_failed;
            whole.tasks.extend(run.tasks);
            whole.requests.extend(run.requests);
            whole.log += &run.log;
        }
        whole
    }

    fn nest_with(&self, job: &Job, nesting: &Nesting) -> Box<dyn Instance> {
        Box::new(self.subinstance(job, nesting, false))
    }
}
