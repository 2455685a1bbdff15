//! The variables of OpenMP and of the network libraries. A user's own value always stays.

use super::{Changes, Variables};
use crate::error::join;
use crate::node::{Fabric, Nic};

const THREADS: &str = "OMP_NUM_THREADS";
const PLACES: &str = "OMP_PLACES";
const BIND: &str = "OMP_PROC_BIND";
const CXI: &str = "FI_CXI_DEVICE_NAME";
const UCX: &str = "UCX_NET_DEVICES";
const NCCL: &str = "NCCL_IB_HCA";

/// What the plugin may write.
pub const WRITTEN: [&str; 6] = [THREADS, PLACES, BIND, CXI, UCX, NCCL];
/// Other ways for a user to place OpenMP threads.
pub const OTHER_PINNING: [&str; 2] = ["KMP_AFFINITY", "GOMP_CPU_AFFINITY"];
/// Other ways for a user to choose Slingshot NICs.
pub const OTHER_NIC_CHOICE: [&str; 2] = ["MPICH_OFI_NIC_POLICY", "MPICH_OFI_NIC_MAPPING"];

fn offer(inherited: &Variables, changes: &mut Changes, name: &'static str, value: String) {
    if !inherited.contains_key(name) {
        changes.set(name, value);
    }
}

/// For a task that has `cpus` CPUs, which `sharers` tasks have in all.
pub fn openmp(inherited: &Variables, cpus: usize, sharers: usize, changes: &mut Changes) {
    offer(inherited, changes, THREADS, (cpus / sharers).max(1).to_string());
    // Tasks with one mask would all pin their threads to the same CPUs.
    if sharers == 1 && !OTHER_PINNING.iter().any(|&name| inherited.contains_key(name)) {
        offer(inherited, changes, PLACES, "threads".into());
        offer(inherited, changes, BIND, "spread".into());
    }
}

/// For a task with these NICs, which are of one fabric. Returns a warning, if there is one.
pub fn nics(inherited: &Variables, nics: &[&Nic], changes: &mut Changes) -> Option<String> {
    match nics.first().map_or(Fabric::Ethernet, |nic| nic.fabric) {
        Fabric::Slingshot => {
            if OTHER_NIC_CHOICE.iter().chain([&CXI]).any(|&name| inherited.contains_key(name)) {
                return None;
            }
            let number =
                |nic: &Nic| nic.name.trim_start_matches(|c: char| !c.is_ascii_digit()).to_owned();
            changes.set(CXI, join(nics.iter().map(|nic| format!("cxi{}", number(nic))), ","));
            nics.iter().any(|nic| !nic.name.starts_with("cxi")).then(|| {
                "nic=on: no driver names the CXI devices, so each is taken to have its interface's \
                 number"
                    .to_owned()
            })
        }
        Fabric::InfiniBand | Fabric::Roce => {
            let ports = nics.iter().filter_map(|nic| Some(format!("{}:{}", nic.name, nic.port?)));
            let ports = join(ports, ",");
            // Without the equals sign, mlx5_1 would match mlx5_10 too.
            offer(inherited, changes, NCCL, format!("={ports}"));
            offer(inherited, changes, UCX, ports);
            None
        }
        Fabric::Ethernet => None,
    }
}
