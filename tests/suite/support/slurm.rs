//! Runs job steps in a real Slurm, on a modelled node.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::host::pretend;
use super::instance::Run;
use super::runtimes::Env;
use super::{is_installed, library, model_file, node, probe, repository, scratch, skip};
use crate::node::Vendor;

/// What differs between clusters.
#[derive(Default)]
pub struct Cluster<'a> {
    /// Slurm binds tasks itself, through task/affinity.
    pub binds: bool,
    /// In place of Tioga's.
    pub topology: Option<&'a Path>,
    pub site_file: &'a str,
    pub cgroup_conf: Option<&'a str>,
    /// In place of this build's plugin.
    pub plugstack: Option<&'a str>,
    /// GPUs are no GRES.
    pub lacks_gres: bool,
    /// Words of the node's line, in place of one socket with all cores.
    pub shape: Option<&'a str>,
    /// In place of `config_overrides`.
    pub slurmd_parameters: Option<&'a str>,
    /// What `affinity-check resources` wrote, in place of the node's line and of gres.conf.
    pub written: Option<&'a str>,
}

pub struct RealSlurm {
    /// Ends when its input is closed.
    process: Child,
    env: Env,
    folder: tempfile::TempDir,
}

impl Cluster<'_> {
    pub fn start(&self) -> Option<RealSlurm> {
        if !cfg!(slurm) || crate::sys::user_id() != 0 {
            skip("slurm", "Slurm's tests need root, and a build that found Slurm's headers");
            return None;
        }
        if !is_installed("srun") {
            return None;
        }
        let (folder, topology) =
            (scratch(), self.topology.map_or(model_file("tioga"), Path::to_owned));
        let node = node(&topology);
        let path = |name: &str| folder.path().join(name);
        let write = |name: &str, text: &str| std::fs::write(path(name), text).unwrap();
        let mut env = pretend(&node, folder.path());
        // Another user can read these copies, wherever the checkout is.
        for (from, to) in [
            (library(), "plugin.so"),
            (topology, "node.xml"),
            (env["LD_PRELOAD"].clone().into(), "pretend.so"),
        ] {
            std::fs::copy(from, path(to)).unwrap();
        }
        env.extend(
            [("LD_PRELOAD", "pretend.so"), ("HWLOC_XMLFILE", "node.xml")]
                .map(|(name, file)| (name.to_owned(), path(file).to_str().unwrap().to_owned())),
        );
        env.insert("PATH".into(), std::env::var("PATH").unwrap());
        env.extend(std::env::var("SLURM_PREFIX").map(|prefix| ("SLURM_PREFIX".into(), prefix)));
        let (cores, threads, gpus) =
            (node.cores.len(), node.cores[0].cpus.len(), node.all_gpus().count());
        for gpu in 0..gpus {
            std::os::unix::fs::symlink("/dev/null", path(&format!("gpu{gpu}"))).unwrap();
        }
        let has_amd = node.all_gpus().any(|gpu| gpu.vendor == Vendor::Amd);
        let flags =
            if has_amd { "amd_gpu_env,nvidia_gpu_env,opencl_env" } else { "nvidia_gpu_env" };
        write(
            "gres.conf",
            &format!("Name=gpu File={}[0-{}] Flags={flags}\n", path("gpu").display(), gpus - 1),
        );
        if self.lacks_gres {
            write("gres.conf", "");
        }
        write("site.toml", self.site_file);
        self.cgroup_conf.inspect(|text| write("cgroup.conf", text));
        let own = format!(
            "required {} config={}\n",
            path("plugin.so").display(),
            path("site.toml").display()
        );
        write("plugstack.conf", self.plugstack.unwrap_or(&own));
        let one_socket = format!("Sockets=1 CoresPerSocket={cores}");
        let mut lines = format!(
            "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/{}\nSlurmdParameters={}\n\
             NodeName=here {} ThreadsPerCore={threads}",
            if self.binds { "affinity" } else { "none" },
            self.slurmd_parameters.unwrap_or("config_overrides"),
            self.shape.unwrap_or(&one_socket)
        );
        if !self.lacks_gres {
            lines += &format!(" Gres=gpu:{gpus}\nGresTypes=gpu");
        }
        if let Some((main, gres)) = self.written.and_then(|text| text.split_once("# gres.conf")) {
            lines = format!("ProctrackType=proctrack/linuxproc\nTaskPlugin=task/affinity\n{main}");
            let mut files =
                (0..).map(|gpu| format!("File={}", path(&format!("gpu{gpu}")).display()));
            let stand_in = |word: &str| {
                if word.starts_with("File=") { files.next().unwrap() } else { word.into() }
            };
            write("gres.conf", &crate::join(gres.split(' ').map(stand_in), " "));
        }
        write("node.conf", &(lines + "\n"));
        let mut command = Command::new(repository().join("tests/tools/with-slurm"));
        command.env_clear().envs(&env).arg(folder.path()).args([
            "sh",
            "-c",
            "echo ready; exec cat",
        ]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "the cluster starts");
        env.insert("SLURM_CONF".into(), path("slurm.conf").to_str().unwrap().into());
        Some(RealSlurm { process, env, folder })
    }
}

impl RealSlurm {
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Whether it is a release such as 23.11, or a later one.
    pub fn is_at_least(&self, release: &str) -> bool {
        self.script("srun -V").log.split(' ').nth(1).unwrap() >= release
    }

    pub fn topology(&self) -> PathBuf {
        self.folder().join("node.xml")
    }

    /// Runs a shell script in which `$PROBE` reports a task and `$CHECK` is affinity-check.
    pub fn script(&self, script: &str) -> Run {
        let mut command = Command::new("nsenter");
        command.env_clear().envs(&self.env).current_dir(self.folder());
        command.env("PROBE", probe()).env("CHECK", env!("CARGO_BIN_EXE_affinity-check"));
        command.args([
            "--net",
            "--mount",
            &format!("--wd={}", self.folder().display()),
            "--target",
            &self.process.id().to_string(),
            "timeout",
            "30",
            "sh",
            "-ec",
            script,
        ]);
        Run::of(&mut command, "SLURM_PROCID")
    }

    pub fn placement(&self, script: &str) -> String {
        self.script(script).placement(&self.topology())
    }
}

impl Drop for RealSlurm {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
