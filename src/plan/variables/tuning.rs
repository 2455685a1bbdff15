//! The variables of OpenMP and of the network libraries. A user's own value always stays.

use super::Changes;
use crate::node::{Fabric, Nic};
use crate::variables::{
    CXI, NCCL, OMP_BIND, OMP_PLACES, OMP_THREADS, OTHER_NIC_CHOICE, OTHER_PINNING, UCX, Variables,
};
use crate::{Cpu, IdSet, join};

fn offer(inherited: &Variables, changes: &mut Changes, name: &'static str, value: String) {
    if !inherited.contains_key(name) {
        changes.tune(name, value);
    }
}

/// For a task that works on `cpus`, which `sharers` tasks have in all. Its mask may have helper cores too.
pub fn openmp(
    inherited: &Variables,
    cpus: &IdSet<Cpu>,
    has_helpers: bool,
    sharers: usize,
    changes: &mut Changes,
) {
    offer(inherited, changes, OMP_THREADS, (cpus.len() / sharers).max(1).to_string());
    // Tasks with one mask would all pin their threads to the same CPUs.
    if sharers == 1 && !OTHER_PINNING.iter().any(|&name| inherited.contains_key(name)) {
        let each = || join(cpus.iter().map(|cpu| format!("{{{cpu}}}")), ",");
        offer(inherited, changes, OMP_PLACES, if has_helpers { each() } else { "threads".into() });
        offer(inherited, changes, OMP_BIND, "spread".into());
    }
}

fn ports(nics: &[&Nic]) -> String {
    join(nics.iter().filter_map(|nic| Some(format!("{}:{}", nic.name, nic.port?))), ",")
}

/// NCCL pairs GPUs with adapters by itself, and fails if its tasks have different lists. So it is
/// only told which adapters the site allows.
pub fn nccl(inherited: &Variables, allowed: &[&Nic], changes: &mut Changes) {
    if let Some(Fabric::InfiniBand | Fabric::Roce) = allowed.first().map(|nic| nic.fabric) {
        // Without the equals sign, mlx5_1 would match mlx5_10 too.
        offer(inherited, changes, NCCL, format!("={}", ports(allowed)));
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
            let names = nics.iter().map(|nic| format!("cxi{}", number(nic)));
            offer(inherited, changes, CXI, join(names, ","));
            nics.iter().any(|nic| !nic.name.starts_with("cxi")).then(|| {
                "nic=on: no driver names the CXI devices, so each is taken to have its interface's \
                 number"
                    .to_owned()
            })
        }
        Fabric::InfiniBand | Fabric::Roce => {
            offer(inherited, changes, UCX, ports(nics));
            None
        }
        Fabric::Ethernet => None,
    }
}
