//! Runs jobs in a real Flux instance, on a recorded or modelled node.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use serde_json::{Value, json};

use super::host::with_variables;
use super::instance::{Instance, Job, Nesting, Run, Setup, Task, resource_set};
use super::runtimes::Env;
use super::{is_installed, library, probe, repository, scratch, skip, succeed};

pub struct RealFlux {
    /// Ends when its input is closed.
    process: Child,
    /// The environment of the initial program, which is what a batch script has.
    pub env: Env,
    ranks: usize,
    files: Rc<tempfile::TempDir>,
}

/// Lays out the plugin as in a checkout, and in a folder for the search path.
pub fn install(folder: &Path, setup: &Setup) {
    succeed(Command::new("cp").arg("-r").arg(repository().join("flux")).arg(folder));
    // A broker that believes it runs under Slurm calls squeue, which must not look for a cluster.
    std::fs::create_dir(folder.join("bin")).unwrap();
    symlink("/bin/false", folder.join("bin/squeue")).unwrap();
    for place in ["target/release", "plugins"] {
        std::fs::create_dir_all(folder.join(place)).unwrap();
        symlink(library(), folder.join(place).join("libjob_affinity.so")).unwrap();
    }
    std::fs::write(folder.join("plugins/job-affinity.json"), json!(setup.conf).to_string())
        .unwrap();
}

/// The same instance where Fluxion is installed. The other tests expect sched-simple's choices, so
/// it has a folder of its own.
pub fn fluxion(setup: Setup) -> Option<Setup> {
    let Ok(prefix) = std::env::var("FLUXION_PREFIX") else {
        skip("fluxion", "FLUXION_PREFIX does not name an installed Fluxion");
        return None;
    };
    let setup = setup.env("FLUX_MODULE_PATH_PREPEND", &format!("{prefix}/lib/flux/modules"));
    Some(setup.env("FLUX_MODPROBE_PATH", &format!("{prefix}/etc/flux/modprobe")))
}

/// The installed Flux's minor version.
pub fn release() -> u32 {
    succeed(Command::new("flux").arg("version")).split('.').nth(1).unwrap().parse().unwrap()
}

/// Whether Flux is installed, and no older than the release that brought a feature.
pub fn has_feature(minor: u32, feature: &str) -> bool {
    if !is_installed("flux") {
        return false;
    }
    let own = release();
    if own < minor {
        skip("newest-flux", &format!("{feature} came in Flux 0.{minor}, and this is 0.{own}"));
    }
    own >= minor
}

/// Whether Flux's schedulers can be given locality.
pub fn has_pools() -> bool {
    has_feature(87, "the scheduler's pools")
}

/// The broker's option for this `[resource]` table. Older brokers have no `--conf`.
fn configure(folder: &Path, resource: Value) -> String {
    let file = tempfile::Builder::new().suffix(".json").tempfile_in(folder).unwrap();
    let (mut file, path) = file.keep().unwrap();
    write!(file, "{}", json!({ "resource": resource })).unwrap();
    format!("--config-path={}", path.display())
}

fn initial_program() -> [String; 3] {
    let script = format!("flux jobtap load alloc-bypass.so && {} && exec cat", probe().display());
    ["sh".into(), "-c".into(), script]
}

impl RealFlux {
    pub fn start(setup: &Setup) -> Option<Self> {
        Self::start_with(setup, &[])
    }

    pub fn start_with(setup: &Setup, broker_options: &[&str]) -> Option<Self> {
        let has_fluxion = setup.env.contains_key("FLUX_MODULE_PATH_PREPEND");
        if !has_fluxion && !has_feature(84, "sched-simple's scheduling of GPUs") {
            return None;
        }
        Self::start_any_release(setup, broker_options)
    }

    /// For jobs that need no GPU from the scheduler, such as those that [`Job`] describes.
    pub fn start_any_release(setup: &Setup, broker_options: &[&str]) -> Option<Self> {
        if !is_installed("flux") {
            return None;
        }
        let files = Rc::new(scratch());
        install(files.path(), setup);
        let wrapper = files.path().join("broker");
        let cases = setup
            .nodes
            .iter()
            .enumerate()
            .map(|(rank, xml)| format!("{rank}) xml={} ;;\n", xml.display()));
        let script = format!(
            "#!/bin/sh\ncase $PMI_RANK in\n{}esac\nFLUX_HWLOC_XMLFILE=$xml exec \"$@\"\n",
            String::from_iter(cases)
        );
        // Written by another process, so that no fork of this one holds it open when it runs.
        succeed(
            Command::new("sh").args(["-c", "printf %s \"$1\" >\"$0\""]).arg(&wrapper).arg(script),
        );
        std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755)).unwrap();

        let mut command = Command::new(repository().join("tests/tools/as-node"));
        command
            .env_clear()
            .env(
                "PATH",
                format!("{}/bin:{}", files.path().display(), std::env::var("PATH").unwrap()),
            )
            .env("HOME", files.path());
        command.envs(&setup.env).arg(&setup.nodes[0]);
        if let Some(mask) = &setup.mask {
            command.args(["taskset", "-c", mask]);
        }
        command.args([
            "flux",
            "start",
            &format!("-s{}", setup.nodes.len()),
            &format!("--wrap={}", wrapper.display()),
        ]);
        if !setup.is_stock {
            command.arg(Self::plugin_option(files.path()));
        }
        if let Some((cores, gpus)) = &setup.resources {
            let file = files.path().join("R");
            std::fs::write(&file, resource_set(setup.nodes.len(), cores, gpus).to_string())
                .unwrap();
            command.arg(configure(files.path(), json!({ "path": file, "noverify": true })));
        }
        Some(Self::attach(
            command.args(broker_options).args(initial_program()),
            setup.nodes.len(),
            files,
        ))
    }

    fn plugin_option(files: &Path) -> String {
        format!("-Sconf.shell_pluginpath={}/plugins", files.display())
    }

    fn attach(command: &mut Command, ranks: usize, files: Rc<tempfile::TempDir>) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let task: Task = serde_json::from_str(&line).expect("the instance starts");
        Self { process, env: task.env, ranks, files }
    }

    /// What an installation has as its `$SHARE`.
    pub fn share(&self) -> PathBuf {
        self.files.path().join("flux")
    }

    pub fn job_lua(&self) -> PathBuf {
        self.share().join("job.lua")
    }

    /// A command as the instance's initial program would run it.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.files.path());
        command
    }

    /// Runs a shell script in which `$PROBE` reports a task and `$CHECK` is affinity-check.
    pub fn script(&self, script: &str) -> Run {
        let mut command = self.command("timeout");
        command.args(["90", "sh", "-ec", script]).env("PROBE", self.probe_command().join(" "));
        finish(command.env("CHECK", env!("CARGO_BIN_EXE_affinity-check")))
    }

    /// Runs such a script as each task of a job.
    pub fn run_script(&self, job: &Job, script: &str) -> Run {
        let job = job
            .clone()
            .env("PROBE", &self.probe_command().join(" "))
            .env("CHECK", env!("CARGO_BIN_EXE_affinity-check"));
        let id = self.submit(&job, ["sh", "-ec", script].map(String::from).into());
        finish(self.command("flux").args(["job", "attach", "--read-only", &id]))
    }

    /// As `flux alloc` would, for exactly that job's resources.
    pub fn allocate(&self, job: &Job) -> Self {
        self.subinstance(job, &Nesting::default())
    }

    fn subinstance(&self, job: &Job, nesting: &Nesting) -> Self {
        // A broker needs these to start on the pretended node, even as a job that inherits nothing.
        let mut needed = self.env.clone();
        needed.retain(|name, _| {
            ["PATH", "LD_PRELOAD", "PRETEND_CPUS_DIR", "FLUX_LOAD_WITH_DEEPBIND"]
                .contains(&name.as_str())
        });
        let mut words = vec!["flux".to_owned(), "broker".to_owned()];
        if let Some(xml) = &nesting.rediscover {
            needed.insert("FLUX_HWLOC_XMLFILE".into(), xml.to_str().unwrap().into());
            words.push(configure(self.files.path(), json!({ "rediscover": true })));
        }
        words.extend(nesting.loads_plugin.then(|| Self::plugin_option(self.files.path())));
        words.extend(initial_program());
        let mut job = job.clone();
        job.env.extend(needed);
        let id = self.submit(&job, words);
        Self::attach(
            self.command("flux").args(["job", "attach", &id]),
            self.ranks,
            self.files.clone(),
        )
    }

    fn probe_command(&self) -> Vec<String> {
        let mut pretend = self.env.clone();
        pretend.retain(|name, _| name == "LD_PRELOAD" || name == "PRETEND_CPUS_DIR");
        with_variables(&pretend, &[probe().to_str().unwrap()])
    }

    fn submit(&self, job: &Job, command: Vec<String>) -> String {
        let mut env = if job.inherits_nothing { Env::new() } else { self.env.clone() };
        env.extend(job.env.clone());
        let mut options = Value::Object(job.options.clone());
        options["per-resource"] = json!({ "type": "node", "count": job.tasks });
        if job.loads_plugin {
            options["userrc"] = json!(self.job_lua());
        }
        let mut resources = resource_set(self.ranks, &job.cores, &job.gpus);
        if let Some((cores, gpus)) = &job.other_rank {
            resources["execution"]["R_lite"] = json!([
                { "rank": "0", "children": { "core": job.cores, "gpu": job.gpus } },
                { "rank": "1", "children": { "core": cores, "gpu": gpus } },
            ]);
        }
        let jobspec = json!({
            "version": 1,
            "resources": [{ "type": "slot", "count": 1, "label": "task", "with": [{ "type": "core", "count": 1 }] }],
            "tasks": [{ "command": command, "slot": "task", "count": { "per_slot": 1 } }],
            "attributes": { "system": {
                "duration": 0, "environment": env, "shell": { "options": options },
                "alloc-bypass": { "R": resources },
            } },
        });
        let mut file = tempfile::NamedTempFile::new_in(self.files.path()).unwrap();
        write!(file, "{jobspec}").unwrap();
        succeed(self.command("flux").args(["job", "submit"]).arg(file.path())).trim().to_owned()
    }
}

fn finish(command: &mut Command) -> Run {
    Run::of(command, "FLUX_TASK_RANK")
}

impl Instance for RealFlux {
    fn run(&self, job: &Job) -> Run {
        self.run_all(std::slice::from_ref(job)).remove(0)
    }

    fn run_all(&self, jobs: &[Job]) -> Vec<Run> {
        let ids: Vec<String> =
            jobs.iter().map(|job| self.submit(job, self.probe_command())).collect();
        ids.iter()
            .map(|id| finish(self.command("flux").args(["job", "attach", "--read-only", id])))
            .collect()
    }

    fn nest_with(&self, job: &Job, nesting: &Nesting) -> Box<dyn Instance> {
        Box::new(self.subinstance(job, nesting))
    }
}

impl Drop for RealFlux {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
