//! The checks that need only a topology.

use super::{Finding, Kind};
use crate::cli::output::{counted, listed};
use crate::job::GpuTable;
use crate::join;
use crate::launcher::flux::RankResources;
use crate::node::{Domain, Fabric, Gpu, Nic, Node, Uuid};

pub fn name_gpus<'a>(gpus: impl Iterator<Item = &'a Gpu>) -> Option<String> {
    listed("GPU", gpus.map(|gpu| gpu.index))
}

/// `recorded` is what hwloc says, and so what the scheduler knows; `node` is that as the drivers correct it.
pub fn check(recorded: &Node, node: &Node, is_for_flux: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let of_flux = |finding: Finding| if is_for_flux { finding } else { finding.into_warning() };
    if recorded.cores.is_empty() {
        findings.push(Kind::NoCores.found("the topology lists no cores"));
    }
    let unplaced = recorded.all_gpus().filter(|gpu| recorded.lacks_locality(&gpu.locality));
    if let Some(gpus) = name_gpus(unplaced) {
        let is_repaired = !node.all_gpus().any(|gpu| node.lacks_locality(&gpu.locality));
        let sysfs = if is_repaired { "; sysfs knows better, and jobs use that" } else { "" };
        let domains = counted(recorded.numa_of(recorded.core_ids().iter()).len(), "NUMA domain");
        let evidence = format!("the topology attaches {gpus} to all {domains} alike{sysfs}");
        let finding = Kind::NoLocality.found(evidence);
        findings.push(if is_repaired { of_flux(finding) } else { finding });
    }
    if !recorded.uncounted_gpus.is_empty() {
        let addresses = join(recorded.uncounted_gpus.iter().filter_map(|gpu| gpu.pci), ", ");
        let (known, total) = (recorded.gpus.len(), counted(recorded.all_gpus().count(), "GPU"));
        let evidence = format!("Flux counts {known} of {total}, and misses {addresses}");
        findings.push(of_flux(Kind::Uncounted.found(evidence)));
    }
    let gpus = &recorded.gpus;
    let is_repeat = |&id: &usize| gpus[..id].iter().any(|other| other.is_same(&gpus[id]));
    if let Some(gpus) = name_gpus((0..gpus.len()).filter(is_repeat).map(|id| &gpus[id])) {
        let evidence = format!("Flux gives {gpus} one id for each back end");
        findings.push(of_flux(Kind::CountedTwice.found(evidence)));
    }
    let divided = name_gpus(node.all_gpus().filter(|gpu| gpu.has_instances));
    findings.extend(divided.map(|gpus| Kind::Mig.found(format!("MIG has divided {gpus}"))));
    for (kind, uuid) in [
        (Kind::UuidAbsent, Uuid::Absent),
        (Kind::UuidPlaceholder, Uuid::Placeholder),
        (Kind::UuidRepeated, Uuid::Repeated),
    ] {
        let lacking = node.all_gpus().filter(|gpu| gpu.uuid == uuid && gpu.vendor.takes_uuids());
        let evidence = name_gpus(lacking).map(|gpus| gpus + " cannot be chosen by UUID");
        findings.extend(evidence.map(|evidence| kind.found(evidence)));
    }
    findings
}

/// What is seldom meant. Only a good node can tell, so these warn.
pub fn oddities(node: &Node) -> impl Iterator<Item = Finding> {
    let is_down = |nic: &&Nic| {
        nic.port.is_none() && matches!(nic.fabric, Fabric::InfiniBand | Fabric::Slingshot)
    };
    let down = join(node.nics.iter().filter(is_down).map(|nic| &nic.name), ", ");
    let down = (!down.is_empty()).then(|| Kind::PortDown.found(format!("no port of {down} is up")));

    let cores = |id| node.cores.iter().filter(|core| core.numa == id).count() as u64;
    let per_core =
        |domain: &Domain| Some((domain.id, domain.memory.checked_div(cores(domain.id))?));
    let sizes = Vec::from_iter(node.domains.iter().filter_map(per_core));
    let most = sizes.iter().map(|&(_, size)| size).max().unwrap_or(0);
    let small =
        listed("domain", sizes.iter().filter(|&&(_, size)| size < most / 5 * 3).map(|&(id, _)| id));
    let small = small.map(|ids| {
        Kind::MemoryLost.found(format!("the cores of NUMA {ids} have much less memory than others"))
    });
    down.into_iter().chain(small).map(Finding::into_warning)
}

/// Whether R lists only what the node has, and what a subinstance was granted.
pub fn resources(node: &Node, table: &GpuTable, listed: &RankResources) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (cores, gpus) = (listed.cores.without(&node.core_ids()), listed.gpus.without(&table.ids()));
    if !cores.is_empty() {
        let has = counted(node.cores.len(), "core");
        let evidence = format!("R lists cores {cores}, but the node has {has}");
        findings.push(Kind::BeyondNode.found(evidence));
    }
    if !gpus.is_empty() {
        let (kind, has) = if table.is_enclosed {
            (Kind::NotGranted, "the enclosing job was granted")
        } else {
            (Kind::BeyondNode, "the node has")
        };
        let count = counted(table.ids().len(), "GPU");
        findings.push(kind.found(format!("R lists GPU ids {gpus}, but {has} {count}")));
    }
    findings
}
