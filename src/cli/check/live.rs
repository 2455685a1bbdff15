//! The checks that ask the machine itself: its drivers, its kernel and the environment.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::recorded::{self, name_gpus};
use super::shape::{self, Gauge, Readings, Shape};
use super::{Finding, Kind};
use crate::cli::output::counted;
use crate::cli::runtime::Proof;
use crate::job::visible;
use crate::node::drivers::Drivers;
use crate::node::drivers::health::{Fault, Link};
use crate::node::{Fabric, Gpu, Node, Vendor};
use crate::sys::{self, CpuMask};
use crate::variables::{DEVICE_LISTS, Variables};
use crate::{Cpu, IdSet, Result, join};

/// What a node is like now, which its topology may not tell.
#[derive(Clone, Serialize, Deserialize)]
pub struct Live {
    pub findings: Vec<Finding>,
    pub readings: Readings,
    /// `None` if no driver was asked.
    pub working_gpus: Option<usize>,
    /// Whether a device cgroup hid GPUs from the check.
    pub is_contained: bool,
    pub proof: Proof,
}

impl Live {
    /// Of a node that can only be taken to be as it was recorded.
    pub fn as_recorded(node: &Node) -> Self {
        let (findings, readings) = (recorded::oddities(node).collect(), shape::readings(node));
        Self {
            findings,
            readings,
            working_gpus: None,
            is_contained: false,
            proof: Proof::default(),
        }
    }

    /// `node` is `recorded` as the drivers correct it.
    pub fn ask(recorded: &Node, node: &Node, drivers: &Drivers) -> Self {
        let mut now = recorded.clone();
        drivers.refresh(&mut now);
        let has_link = |gpu: &Gpu| gpu.pci.is_some_and(|pci| !drivers.links(pci).is_empty());
        let mut live =
            Self { readings: shape::live_readings(&now, &has_link), ..Self::as_recorded(&now) };
        let mut findings = narrow_links(&now, drivers);
        for (gauge, what) in
            Shape::of(recorded).shortfalls(&live.readings, &shape::readings(recorded))
        {
            let kind = match gauge {
                Gauge::GpuLink | Gauge::NicLink => Kind::LinkDegraded,
                Gauge::Port => Kind::PortDown,
                Gauge::Memory => Kind::MemoryLost,
            };
            if kind != Kind::LinkDegraded || findings.iter().all(|other| other.kind != kind) {
                live.findings.retain(|warning| warning.kind != kind);
                findings
                    .push(kind.found(format!("since its topology was read, the node has {what}")));
            }
        }
        findings.extend(drivers.faults(recorded).into_iter().map(|(pci, fault)| match fault {
            Fault::Closed(cause) => {
                Kind::GpuClosed.found(format!("the GPU at {pci} cannot be opened: {cause}"))
            }
            Fault::Unknown => {
                Kind::GpuUnknown.found(format!("the driver lists the GPU at {pci} as unknown"))
            }
            Fault::Unlisted => Kind::GpuUnlisted.found(format!("no driver lists the GPU at {pci}")),
        }));
        live.findings.extend(findings.into_iter().chain(stale_topology(recorded, node, drivers)));
        Self {
            working_gpus: Some(drivers.working_gpus(recorded)),
            is_contained: drivers.is_contained(),
            ..live
        }
    }
}

/// Links that have fewer lanes than both of their ends. Resting changes only the speed.
fn narrow_links(node: &Node, drivers: &Drivers) -> Vec<Finding> {
    let nics =
        node.nics.iter().filter(|nic| nic.fabric != Fabric::Ethernet).map(|nic| ("NIC", nic.pci));
    let devices = node.all_gpus().filter_map(|gpu| Some(("GPU", gpu.pci?))).chain(nics);
    let narrow = |(noun, pci)| {
        let Link { width, most_width, .. } =
            drivers.links(pci).into_iter().find(|link| link.width < link.most_width)?;
        Some(
            Kind::LinkDegraded
                .found(format!("the {noun} at {pci} has {width} of {most_width} lanes")),
        )
    };
    BTreeSet::from_iter(devices).into_iter().filter_map(narrow).collect()
}

pub fn inherited_variables(node: &Node, variables: &Variables) -> Option<Finding> {
    let shown = visible::gpus(node, variables);
    let is_shown = |gpu: &Gpu| shown.iter().any(|other| other.is_same(gpu));
    let usable = node.all_gpus().filter(|gpu| gpu.is_open() && gpu.vendor != Vendor::Unknown);
    let hidden = name_gpus(usable.filter(|gpu| !is_shown(gpu)))?;
    let lists = variables.iter().filter(|(name, _)| DEVICE_LISTS.contains(&name.as_str()));
    let settings = join(lists.map(|(name, value)| format!("{name}={value}")), " ");
    Some(Kind::Hidden.found(format!("{settings} would hide {hidden}")))
}

fn stale_topology(recorded: &Node, node: &Node, drivers: &Drivers) -> Vec<Finding> {
    let is_gone = |gpu: &&Gpu| drivers.has_lost(recorded, gpu);
    // A broker that runs on part of a node has only the GPUs beside its CPUs in its topology.
    let cpus = recorded.cpus();
    let is_new = |gpu: &&Gpu| {
        !recorded.all_gpus().any(|other| other.is_same(gpu) && other.partitions == gpu.partitions)
            && !recorded.uncounted_gpus.iter().any(|board| board.shares_device_with(gpu))
            && (gpu.locality.cpus.is_empty() || gpu.locality.cpus.intersects(&cpus))
    };
    let new = node.uncounted_gpus.iter().filter(is_new).count();
    let mut differences = Vec::new();
    if let Some(gpus) = name_gpus(recorded.gpus.iter().filter(is_gone)) {
        differences.push(format!("the driver no longer lists {gpus} as the topology has them"));
    }
    if new > 0 {
        let devices = counted(new, "device");
        differences.push(format!("the driver lists {devices} that the topology lacks"));
    }
    let stale = (!differences.is_empty()).then(|| Kind::Stale.found(differences.join(", and ")));
    let pairs = recorded.gpus.iter().zip(&node.gpus);
    let renamed =
        pairs.filter_map(|(old, new)| (old.uuid.usable()? != new.uuid.usable()?).then_some(new));
    let renamed = name_gpus(renamed).map(|gpus| {
        Kind::UuidDiffers.found(format!("the driver and the topology give {gpus} different UUIDs"))
    });
    stale.into_iter().chain(renamed).collect()
}

/// Binds this process to the whole node and to a CPU in each domain, and reads the masks back.
pub fn binding(node: &Node) -> Result<Option<Finding>> {
    let before = sys::current_cpus()?;
    let bind = |cpus: &IdSet<Cpu>| {
        CpuMask::new(cpus).apply().ok().and_then(|()| sys::current_cpus().ok()).unwrap_or_default()
    };
    let all = node.cpus();
    let allowed = bind(&all);
    // CPUs that are online and still withheld are only outside this process's cgroup.
    let lost = all.without(&allowed).without(&sys::online_cpus().unwrap_or(all.clone()));
    let mut evidence = (!lost.is_empty())
        .then(|| format!("the topology has CPUs {lost}, which are offline or absent"));
    for domain in &node.domains {
        let wanted = IdSet::from_iter(domain.cpus.within(&allowed).first());
        if !wanted.is_empty() && bind(&wanted) != wanted {
            let left = bind(&wanted);
            evidence.get_or_insert(format!("a bind to CPU {wanted} left the mask {left:?}"));
        }
    }
    bind(&before);
    Ok(evidence.map(|evidence| Kind::BindIgnored.found(evidence)))
}
