//! The names of the variables that a placement depends on, or sets.

use std::collections::BTreeMap;

use log::LevelFilter;

/// Selects devices for ROCr, and so for everything that runs on AMD GPUs.
pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// Selects among what ROCr leaves, for HIP.
pub const HIP: &str = "HIP_VISIBLE_DEVICES";
/// Selects devices for CUDA, and for HIP where [`HIP`] is unset.
pub const CUDA: &str = "CUDA_VISIBLE_DEVICES";
/// Selects among what ROCr leaves, for OpenCL.
pub const ORDINAL: &str = "GPU_DEVICE_ORDINAL";
pub const CUDA_ORDER: &str = "CUDA_DEVICE_ORDER";
pub const ZE_MASK: &str = "ZE_AFFINITY_MASK";
/// Whether Level Zero's indexes count cards or tiles.
pub const ZE_HIERARCHY: &str = "ZE_FLAT_DEVICE_HIERARCHY";
/// Makes Level Zero's indexes count in PCI order.
pub const ZE_ORDER: &str = "ZE_ENABLE_PCI_ID_DEVICE_ORDER";

/// The variables that list devices, and so mean nothing on another node.
pub const DEVICE_LISTS: [&str; 5] = [ROCR, HIP, CUDA, ORDINAL, ZE_MASK];
/// The variables that decide which GPUs a process sees.
pub const GPU_VARIABLES: &[&str] = &[ROCR, HIP, CUDA, ORDINAL, ZE_MASK, CUDA_ORDER, ZE_HIERARCHY];

/// The list that hides every GPU from CUDA, HIP and ROCr.
pub const NO_GPU: &str = "-1";
/// The same for Level Zero. An empty mask means all devices, but an entry beyond the last is skipped.
pub const NO_ZE_DEVICE: &str = "9999";

pub const OMP_THREADS: &str = "OMP_NUM_THREADS";
pub const OMP_PLACES: &str = "OMP_PLACES";
pub const OMP_BIND: &str = "OMP_PROC_BIND";
pub const CXI: &str = "FI_CXI_DEVICE_NAME";
pub const UCX: &str = "UCX_NET_DEVICES";
pub const NCCL: &str = "NCCL_IB_HCA";

/// The CPUs of a task's helper cores.
pub const HELPER_CPUS: &str = "JOB_AFFINITY_HELPER_CPUS";
/// One CPU of each helper core of the node's tasks, in local order.
pub const NODE_HELPER_CPUS: &str = "JOB_AFFINITY_NODE_HELPER_CPUS";

/// What `omp`, `nic` and `helper-cores` may write.
pub const TUNING: [&str; 8] =
    [OMP_THREADS, OMP_PLACES, OMP_BIND, CXI, UCX, NCCL, HELPER_CPUS, NODE_HELPER_CPUS];
/// Lists what they wrote as `NAME=value`, so that a later placement does not take it for the user's.
pub const TUNED: &str = "JOB_AFFINITY_TUNED";
/// Other ways for a user to place OpenMP threads.
pub const OTHER_PINNING: [&str; 2] = ["KMP_AFFINITY", "GOMP_CPU_AFFINITY"];
/// Other ways for a user to choose Slingshot NICs.
pub const OTHER_NIC_CHOICE: [&str; 2] = ["MPICH_OFI_NIC_POLICY", "MPICH_OFI_NIC_MAPPING"];

/// With the value `debug`, every front end says why a job gets its placement.
pub const LOG: &str = "JOB_AFFINITY_LOG";
/// The `schedule` key of a Flux instance that no Flux job starts.
pub const SCHEDULE_VARIABLE: &str = "JOB_AFFINITY_SCHEDULE";

/// No value of [`LOG`] silences an error, a warning or `verbose`.
pub fn log_level(value: Option<&str>) -> LevelFilter {
    let asked = value.and_then(|value| value.parse().ok());
    asked.unwrap_or(LevelFilter::Info).max(LevelFilter::Info)
}

pub type Variables = BTreeMap<String, String>;

pub fn has_device_list(variables: &Variables) -> bool {
    DEVICE_LISTS.iter().any(|&name| variables.contains_key(name))
}

pub fn current() -> Variables {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

/// Reads entries such as `NAME=value`.
pub fn parse<'a>(entries: impl Iterator<Item = &'a [u8]>) -> Variables {
    let pair = |entry| {
        let entry = String::from_utf8_lossy(entry);
        entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    entries.filter_map(pair).collect()
}

/// Those of a job's variables that a placement depends on.
pub fn inherited(get: impl Fn(&str) -> Option<String>) -> Variables {
    let names = [GPU_VARIABLES, &TUNING, &OTHER_PINNING, &OTHER_NIC_CHOICE].into_iter().flatten();
    let ours = parse(get(TUNED).unwrap_or_default().split(' ').map(str::as_bytes));
    let users = |name| get(name).filter(|value| ours.get(name) != Some(value));
    names.filter_map(|&name| Some((name.to_owned(), users(name)?))).collect()
}

pub fn inherited_from(all: &Variables) -> Variables {
    inherited(|name| all.get(name).cloned())
}
