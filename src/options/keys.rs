//! The one table of options, from which come the parser, the help text and the reference page.

use super::Options;
use super::values::{parse_cores, parse_switch, parse_variables};
use crate::{Context, Result, bail, join, quote};

pub struct Key {
    /// Its name, without the prefix `affinity.`.
    pub name: &'static str,
    /// Its values, the default first.
    pub values: &'static str,
    pub effect: &'static str,
    pub(super) set: fn(&mut Options, &str) -> Result<()>,
}

/// The options of a job. The site file can give each a default.
pub static KEYS: &[Key] = &[
    Key {
        name: "cpu-affinity",
        values: "`on`, `off`, `per-task`, `map:LIST`",
        effect: "how tasks get CPUs",
        set: |options, value| value.parse().map(|value| options.cpu.replace(value)),
    },
    Key {
        name: "gpu-affinity",
        values: "`on`, `off`, `per-task`, `map:LIST`",
        effect: "how tasks get GPUs",
        set: |options, value| value.parse().map(|value| options.gpu.replace(value)),
    },
    Key {
        name: "gpu-ids",
        values: "`auto`, `uuid`, `index`",
        effect: "how variables name GPUs",
        set: |options, value| value.parse().map(|value| options.gpu_ids = Some(value)),
    },
    Key {
        name: "gpu-env",
        values: "`auto`, or a list of `rocr`, `hip`, `cuda`, `ze`",
        effect: "which variables are set, consistently with each other",
        set: |options, value| parse_variables(value).map(|value| options.gpu_env = Some(value)),
    },
    Key {
        name: "visible",
        values: "`own`, `all`",
        effect: "`all`: every task gets one list of the job's GPUs, entry i beside local task i",
        set: |options, value| value.parse().map(|value| options.visible = value),
    },
    Key {
        name: "order",
        values: "`core`, `gpu`, `spread`",
        effect: "`gpu`: task i has the i-th GPU by index; `spread`: round robin over NUMA domains",
        set: |options, value| value.parse().map(|value| options.order = value),
    },
    Key {
        name: "cores",
        values: "`all`, `near`",
        effect: "`near`: leave far cores idle, and split the near ones evenly",
        set: |options, value| value.parse().map(|value| options.cores = value),
    },
    Key {
        name: "no-gpu",
        values: "`none`, a list of the job's ranks, `first-per-node`, `last-per-node`",
        effect: "tasks that get no GPU; the others divide them all",
        set: |options, value| value.parse().map(|value| options.no_gpu = value),
    },
    Key {
        name: "no-gpu-cores",
        values: "`1`, N, `rest`",
        effect: "each such task's cores; `rest`: they divide what the others did not ask for",
        set: |options, value| value.parse().map(|value| options.no_gpu_cores = value),
    },
    Key {
        name: "helper-cores",
        values: "`0`, N",
        effect: "the last N cores of each task are named for helper threads, and kept from OpenMP",
        set: |options, value| parse_cores(value).map(|count| options.helper_cores = count),
    },
    Key {
        name: "threads",
        values: "`all`, `first`, `last`, N",
        effect: "the hardware threads used of each core",
        set: |options, value| value.parse().map(|value| options.threads = value),
    },
    Key {
        name: "reserve",
        values: "`none`, or a list of CPUs, `first-per-l3`, `first-per-numa`",
        effect: "cores left to the system",
        set: |options, value| value.parse().map(|value| options.reserve = value),
    },
    Key {
        name: "mem",
        values: "`none`, `prefer`, `bind`, `interleave`, `hbm`",
        effect: "the memory policy over the task's NUMA domains; `hbm` prefers the high-bandwidth memory beside them",
        set: |options, value| value.parse().map(|value| options.mem = value),
    },
    Key {
        name: "omp",
        values: "`off`, `on`",
        effect: "set `OMP_NUM_THREADS`, `OMP_PLACES` and `OMP_PROC_BIND`",
        set: |options, value| parse_switch(value).map(|value| options.omp = value),
    },
    Key {
        name: "nic",
        values: "`off`, `on`",
        effect: "name the nearest NICs, evenly shared, in the variable of the node's fabric",
        set: |options, value| parse_switch(value).map(|value| options.nic = value),
    },
    Key {
        name: "record",
        values: "`off`, a folder",
        effect: "write the job's placement and usage there",
        set: |options, value| {
            options.record = match (value, parse_switch(value)) {
                ("", _) | (_, Ok(true)) => bail!("give a folder, as in record=./records"),
                (_, Ok(false)) => None,
                (folder, Err(_)) => Some(folder.into()),
            };
            Ok(())
        },
    },
    Key {
        name: "schedule",
        values: "`auto`, `near`, `off`",
        effect: "locality for the scheduler of a Flux instance that the job starts",
        set: |options, value| value.parse().map(|value| options.schedule = value),
    },
];

/// What only the site file can set, as every job on a node must agree on it.
pub static SITE_KEYS: &[Key] = &[
    Key {
        name: "numbering",
        values: "`topology`, `vendor`",
        effect: "`vendor`: the site's R lists GPUs by the vendor's index",
        set: |options, value| value.parse().map(|value| options.numbering = value),
    },
    Key {
        name: "gpu-slots",
        values: "`0`, N",
        effect: "the last hardware thread of N cores beside each GPU belongs to that GPU",
        set: |options, value| parse_cores(value).map(|count| options.gpu_slots = count),
    },
    Key {
        name: "nics",
        values: "unset, or a list of names or patterns",
        effect: "the only adapters that `nic=on` may name",
        set: |options, value| {
            let pattern = |word: &str| match word.trim() {
                "" => bail!("a name is empty; list some, as in mlx5_0,mlx5_[2-5]"),
                word => word.parse().context(quote(word)),
            };
            value.split(',').map(pattern).collect::<Result<_>>().map(|all| options.nics = all)
        },
    },
];

/// A job's options, for a terminal.
pub fn help() -> String {
    let line = |key: &Key| format!("  {:<14}{}\n  {:<14}{}", key.name, key.effect, "", key.values);
    join(KEYS.iter().map(line), "\n").replace('`', "")
}
