//! Which of a step's CPUs and GPUs stay as Slurm binds them.

use std::path::{Path, PathBuf};

use super::flags::Flags;
use super::spank::Spank;
use crate::Request;
use crate::ids::IdSet;
use crate::request::{Allocation, GpuChoice, Mem, Mode, Options, Threads, slurm};

/// What the plugin leaves to Slurm.
pub struct Yielded {
    pub cpus: bool,
    pub gpus: bool,
    /// How Slurm was taken to bind GPUs, as in `per_task:2`.
    gpu_bind: Option<String>,
}

impl Yielded {
    /// In a task: whether Slurm binds its GPUs in a way that srun's flags did not show, as those of
    /// a heterogeneous job or a site's filter may not.
    pub fn is_surprised(&self, spank: &Spank) -> bool {
        let actual = spank.variable("SLURMD_TRES_BIND").filter(|bind| bind.contains("gpu:"));
        actual
            .is_some_and(|actual| self.gpu_bind.as_ref().is_none_or(|bind| !actual.contains(bind)))
    }
}

/// Decides, and makes the request's modes describe what Slurm does where it binds.
pub fn settle(spank: &Spank, flags: &Flags, request: &mut Request) -> Yielded {
    let binds_cpus = yields_cpus(spank, flags, &mut request.options);
    if spank.variable("SLURM_MEM_BIND").is_some() {
        request.options.mem = Mem::None;
    }
    let Request { options, allocation, tasks, .. } = request;
    let flag = |name| flags.get(spank, name);
    let explicit = flag("--gpu-bind").or(flag("--tres-bind").filter(|bind| bind.contains("gpu:")));
    // Only a cgroup makes the --gpu-bind that these two imply binding.
    let implied = flag("--ntasks-per-gpu").map(|tasks| format!("single:{tasks}"));
    let implied = implied.or(flag("--gpus-per-task").map(|gpus| format!("per_task:{gpus}")));
    let has_choice = *tasks > 1 && allocation.gpus.len() > 1;
    let asks = options.gpu.mode.is_some()
        || *options.gpu_mode() != Mode::On
        || options.gpu_ids.is_some()
        || options.gpu_env.is_some();
    let gpus = explicit.is_some()
        || !asks
        || *options.gpu_mode() == Mode::Off
        || implied.is_some() && has_choice && may_constrain_devices();
    let mut yielded = Yielded { cpus: binds_cpus, gpus, gpu_bind: explicit.or(implied) };
    if !yielded.cpus {
        options.cpu.mode.get_or_insert(Mode::PerTask);
    }
    if gpus {
        let bind = yielded.gpu_bind.as_deref().filter(|bind| has_choice && !bind.ends_with("none"));
        let shares = bind.and_then(|bind| shares_in_order(bind, allocation, *tasks));
        // Slurm chooses any other GPUs by its own masks, or by a list that was written for those.
        yielded.cpus |= bind.is_some() && shares.is_none();
        options.gpu.mode = Some(shares.map_or(Mode::Off, Mode::Map));
    }
    yielded
}

/// Also makes srun's limit on threads the default of `threads`.
fn yields_cpus(spank: &Spank, flags: &Flags, options: &mut Options) -> bool {
    let asks =
        options.cpu.mode.is_some() || *options.cpu_mode() != Mode::On || options.reshapes_masks();
    let threads = slurm::threads_per_core(&|name| spank.variable(name));
    if let Some(count) = threads.filter(|_| !options.is_users("threads")) {
        options.threads = Threads::First(count);
    }
    // srun turns a hint or a limit on threads into --cpu-bind=threads.
    let is_hinted = threads.is_some() || spank.variable("SLURM_HINT").is_some();
    let is_implied = is_hinted && flags.get(spank, "--cpu-bind").is_none();
    let kind = spank.variable("SLURM_CPU_BIND_TYPE").unwrap_or_default();
    let is_explicit = !(kind.is_empty() || kind == "threads" && is_implied);
    is_explicit || !asks || *options.cpu_mode() == Mode::Off
}

/// Under `per_task:N`, Slurm gives each task the next N of the step's GPUs.
fn shares_in_order(bind: &str, allocation: &Allocation, tasks: usize) -> Option<Vec<GpuChoice>> {
    let each: usize = bind.split_once("per_task:")?.1.rsplit(':').next()?.parse().ok()?;
    let indexes: IdSet<_> = allocation.gpus.iter().map(|held| held.gpu.index).collect();
    let share = |task| GpuChoice::Indexes(indexes.iter().skip(task * each).take(each).collect());
    (1..=indexes.len()).contains(&each.checked_mul(tasks)?).then(|| (0..tasks).map(share).collect())
}

/// SPANK does not say whether tasks get device cgroups, so only Slurm's files can rule that out.
fn may_constrain_devices() -> bool {
    let named = std::env::var_os("SLURM_CONF").map(PathBuf::from);
    let usual = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"].map(PathBuf::from);
    let Some(main) = named.or(usual.into_iter().find(|file| file.exists())) else { return true };
    let constrains = |file: &Path| match std::fs::read_to_string(file) {
        Ok(text) => text.to_lowercase().lines().any(|line| {
            let setting =
                line.split('#').next().unwrap_or_default().replace(char::is_whitespace, "");
            setting.starts_with("include")
                || setting.contains("constraindevices=") && !setting.contains("constraindevices=no")
        }),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    };
    constrains(&main.with_file_name("cgroup.conf"))
}
