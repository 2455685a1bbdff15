//! How Slurm is going to bind a step's tasks, from srun's flags and the job's variables.

use super::{HINT, Slurm};
use crate::job::{Allocation, Firmness, Fixed, Prebound, Shares};
use crate::node::{Gpu, Node};

/// One of srun's flags.
struct Flag {
    name: &'static str,
    /// The length of its shortest abbreviation.
    shortest: usize,
    /// What srun reads in its place.
    variable: &'static str,
}

const fn flag(name: &'static str, shortest: usize, variable: &'static str) -> Flag {
    Flag { name, shortest, variable }
}

const CPU_BIND: Flag = flag("--cpu-bind", 7, "");
const GPU_BIND: Flag = flag("--gpu-bind", 7, "SLURM_GPU_BIND");
const TRES_BIND: Flag = flag("--tres-bind", 8, "SLURM_TRES_BIND");
const GPUS_PER_TASK: Flag = flag("--gpus-per-task", 12, "SLURM_GPUS_PER_TASK");
const TRES_PER_TASK: Flag = flag("--tres-per-task", 8, "SLURM_TRES_PER_TASK");
const TASKS_PER_GPU: Flag = flag("--ntasks-per-gpu", 14, "SLURM_NTASKS_PER_GPU");
const FLAGS: [Flag; 6] =
    [CPU_BIND, GPU_BIND, TRES_BIND, GPUS_PER_TASK, TRES_PER_TASK, TASKS_PER_GPU];

/// How Slurm will bind GPUs.
pub(super) struct GpuBind {
    /// As in `per_task:2`.
    pub rule: String,
    /// The user said so, and it does not just follow from other flags.
    is_explicit: bool,
}

/// The binding flags of the srun that started a step, which SPANK does not pass on.
#[derive(Default)]
pub struct Flags(pub String);

impl Flags {
    /// Carries them to slurmstepd. `--export=NONE` keeps the names that start like this one.
    pub const VARIABLE: &str = "SLURM_AFFINITY_FLAGS";

    /// Picks them out of srun's own arguments.
    pub fn among(words: &[String]) -> Self {
        let mut found = String::new();
        for (position, word) in words.iter().enumerate() {
            let next = words.get(position + 1).map_or("", String::as_str);
            let (name, value) = word.split_once('=').unwrap_or((word, next));
            let is_meant = |flag: &&Flag| {
                name.len() >= flag.shortest && flag.name.starts_with(&name.replace('_', "-"))
            };
            if let Some(flag) = FLAGS.iter().find(is_meant) {
                found += &format!("{}={value} ", flag.name);
            }
        }
        Self(found)
    }

    /// The value of one of srun's own flags.
    fn given(&self, flag: Flag) -> Option<&str> {
        self.0.rsplit(' ').find_map(|word| word.strip_prefix(flag.name)?.strip_prefix('='))
    }

    /// That of the job's, or of a variable that the user set in its place.
    fn inherited<'a>(slurm: &Slurm<'a>, flag: Flag) -> Option<&'a str> {
        slurm.get(flag.variable).filter(|value| !value.is_empty())
    }

    pub(super) fn gpus_per_task(&self, slurm: &Slurm) -> Option<u32> {
        let count = |plain: Option<&str>, tres: Option<&str>| {
            let entries = tres.unwrap_or_default().split(',');
            let entries = entries
                .map(|entry| entry.trim_start_matches("gres").trim_start_matches([':', '/']));
            let own =
                entries.filter_map(|entry| entry.strip_prefix("gpu")?.strip_prefix([':', '=']));
            // A count can follow a type, as in `a100:2` or `a100=2`.
            let count = |entry: &str| entry.rsplit([':', '=']).next()?.parse::<u32>().ok();
            let sum = plain.into_iter().flat_map(|list| list.split(',')).filter_map(count);
            sum.reduce(u32::saturating_add).or(own.filter_map(count).reduce(u32::saturating_add))
        };
        let [plain, tres] = [GPUS_PER_TASK, TRES_PER_TASK].map(|flag| Self::inherited(slurm, flag));
        count(self.given(GPUS_PER_TASK), self.given(TRES_PER_TASK)).or_else(|| count(plain, tres))
    }

    pub(super) fn gpu_bind(&self, slurm: &Slurm) -> Option<GpuBind> {
        let stated = |plain: Option<&str>, tres: Option<&str>| {
            plain.map(without_verbose).or(tres.and_then(of_gpus)).map(str::to_owned)
        };
        if let Some(own) = stated(self.given(GPU_BIND), self.given(TRES_BIND)) {
            return Some(GpuBind { rule: own, is_explicit: true });
        }
        let per_task = self.gpus_per_task(slurm).map(|gpus| format!("per_task:{gpus}"));
        let [plain, tres] = [GPU_BIND, TRES_BIND].map(|flag| Self::inherited(slurm, flag));
        if let Some(inherited) = stated(plain, tres) {
            // From 23.11 on, Slurm also exports the binding that --gpus-per-task implies.
            let is_implied = plain.is_none() && Some(&inherited) == per_task.as_ref();
            return Some(GpuBind { rule: inherited, is_explicit: !is_implied });
        }
        let sharers = self.given(TASKS_PER_GPU).or(Self::inherited(slurm, TASKS_PER_GPU));
        let sharers = sharers.or(slurm.get("SLURM_NTASKS_PER_TRES"));
        // In 23.02, --tres-per-task implies no binding. Later releases export the one that it does.
        let has_flag =
            self.given(GPUS_PER_TASK).or(Self::inherited(slurm, GPUS_PER_TASK)).is_some();
        let rule = match sharers {
            Some(tasks) => format!("single:{tasks}"),
            None if has_flag => per_task?,
            None => return None,
        };
        Some(GpuBind { rule, is_explicit: false })
    }

    pub(super) fn prebound(
        &self,
        slurm: &Slurm,
        node: &Node,
        gpus: &[Gpu],
        allocation: &Allocation,
        tasks: usize,
    ) -> Prebound {
        // srun turns a hint or a limit on threads into --cpu-bind=threads.
        let is_hinted = slurm.threads_per_core().is_some() || slurm.get(HINT).is_some();
        let firmness = match slurm.get("SLURM_CPU_BIND_TYPE").unwrap_or_default() {
            "" => Firmness::Default,
            "threads" if is_hinted && self.given(CPU_BIND).is_none() => Firmness::Default,
            _ => Firmness::Firm,
        };
        let has_choice = tasks > 1 && allocation.gpus.len() > 1;
        let unbound = GpuBind { rule: "none".into(), is_explicit: false };
        let GpuBind { rule, is_explicit } = self.gpu_bind(slurm).unwrap_or(unbound);
        let divides = has_choice && rule != "none";
        let gpu_firmness = match (is_explicit, rule.as_str()) {
            // Users give it to keep Slurm's cgroups from breaking IPC, and then bind by variables.
            (true, "none") => Firmness::Waivable,
            (true, _) => Firmness::Firm,
            // Only a cgroup makes a binding that other flags imply stick.
            _ if divides && slurm.conf().may_constrain_devices() => Firmness::Firm,
            _ => Firmness::Default,
        };
        let positions = || Some(allocation.positions_of(&slurm.in_gres_order(node, gpus)?));
        Prebound {
            cpus: Some(Fixed { shares: Shares::Unknown, firmness, remedy: "drop --cpu-bind" }),
            gpus: Some(Fixed {
                shares: if divides {
                    shares(&rule, &positions().unwrap_or_default(), tasks)
                } else {
                    Shares::Common
                },
                firmness: gpu_firmness,
                remedy: "ask for --gpus-per-node, or give --gpu-bind=none",
            }),
            has_memory_policy: slurm.get("SLURM_MEM_BIND").is_some(),
            threads_per_core: slurm.threads_per_core(),
        }
    }
}

/// The GPUs' entry in a list such as `gres/gpu:per_task:2+gres/nic:none`.
pub fn of_gpus(tres_bind: &str) -> Option<&str> {
    let mut entries = tres_bind.split(['+', ';']).map(|entry| entry.trim_start_matches("gres/"));
    entries.find_map(|entry| entry.strip_prefix("gpu:")).map(without_verbose)
}

fn without_verbose(bind: &str) -> &str {
    bind.trim_start_matches("verbose,")
}

/// Under `per_task:N`, Slurm gives each task the next N of the step's GPUs. It chooses any others
/// by its own masks, or by a list that was written for those.
fn shares(bind: &str, positions: &[usize], tasks: usize) -> Shares<Vec<usize>> {
    match bind.strip_prefix("per_task:").and_then(|count| count.parse::<usize>().ok()) {
        Some(each) if (1..=positions.len()).contains(&each.saturating_mul(tasks)) => {
            Shares::Listed(positions.chunks(each).map(<[usize]>::to_vec).collect())
        }
        _ => Shares::Unknown,
    }
}
