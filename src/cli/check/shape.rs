//! What nodes of one kind have in common, and how one differs from another.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::output::counted;
use crate::job::visible;
use crate::node::{Fabric, Gpu, Locality, Node};
use crate::{GpuIndex, join};

/// Leaves out names, UUIDs and PCI addresses, which differ between healthy nodes, and the [`Readings`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// Each GPU's card once, however it is partitioned.
    pub(super) boards: usize,
    pub(super) cores: usize,
    pub(super) cpus: usize,
    pub(super) nics: usize,
    domains: usize,
    /// What the largest domain was built with, in GiB.
    pub(super) memory: usize,
    pub(super) cpu_model: Option<String>,
    /// What has a reading, and where it is, such as "NUMA 0, cores 0-7".
    gauges: Vec<(Gauge, String)>,
    pub(super) seen: Seen,
}

/// What depends on hwloc's back ends, and on the GPUs that those could open.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seen {
    pub gpus: usize,
    /// Of the GPUs that Flux counts.
    pub order: Vec<GpuIndex>,
    pub models: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    /// In MB/s.
    GpuLink,
    NicLink,
    /// 1 if an adapter has a port that is up.
    Port,
    /// In MiB.
    Memory,
}

/// One for each of a shape's gauges. `None` for a GPU's link that has slowed down to rest.
pub type Readings = Vec<Option<u32>>;

/// `is_at_best` says whose link is given at the speed that it can reach.
fn gauges(node: &Node, is_at_best: &dyn Fn(&Gpu) -> bool) -> Vec<((Gauge, String), Option<u32>)> {
    let place =
        |Locality { numa, cpus }: &Locality| format!("NUMA {numa}, cores {}", node.cores_of(cpus));
    // Sixteen lanes at the first or second generation's speed. Fewer lanes give less.
    let is_resting = |speed: &u32| [4000, 8000].contains(speed);
    let mut boards = visible::union(node.all_gpus());
    boards.sort_by_key(|gpu| gpu.pci);
    boards.dedup_by(|a, b| a.shares_device_with(b));
    let link = |gpu: &Gpu| {
        (
            (Gauge::GpuLink, place(&gpu.locality)),
            Some(gpu.link_speed).filter(|it| !is_resting(it) || is_at_best(gpu)),
        )
    };
    let mut all = Vec::from_iter(boards.iter().map(link));
    for nic in node.nics.iter().filter(|nic| nic.fabric != Fabric::Ethernet) {
        all.push(((Gauge::NicLink, place(&nic.locality)), Some(nic.link_speed)));
        all.push(((Gauge::Port, place(&nic.locality)), Some(nic.port.is_some().into())));
    }
    for domain in &node.domains {
        all.push((
            (Gauge::Memory, format!("NUMA {}", domain.id)),
            Some((domain.memory >> 20) as u32),
        ));
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

/// Bytes in GiB, rounded up to a size that modules add up to: a power of two, or three quarters of one.
fn as_built(bytes: u64) -> usize {
    let size = bytes.div_ceil(1 << 30) as usize;
    let power = size.next_power_of_two();
    if size <= power / 4 * 3 { power / 4 * 3 } else { power }
}

pub fn readings(node: &Node) -> Readings {
    live_readings(node, &|_| false)
}

pub fn live_readings(node: &Node, is_at_best: &dyn Fn(&Gpu) -> bool) -> Readings {
    gauges(node, is_at_best).into_iter().map(|(_, reading)| reading).collect()
}

impl Shape {
    pub fn of(node: &Node) -> Self {
        let gauges = Vec::from_iter(gauges(node, &|_| false).into_iter().map(|(gauge, _)| gauge));
        let count = |wanted| gauges.iter().filter(|(gauge, _)| *gauge == wanted).count();
        let model = |gpu: &Gpu| gpu.model.clone().unwrap_or(gpu.vendor.to_string());
        Self {
            boards: count(Gauge::GpuLink),
            cores: node.cores.len(),
            cpus: node.cpus().len(),
            nics: count(Gauge::NicLink),
            domains: node.domains.len(),
            memory: node.domains.iter().map(|domain| as_built(domain.memory)).max().unwrap_or(0),
            cpu_model: node.cpu_model.clone(),
            seen: Seen {
                gpus: visible::union(node.all_gpus()).len(),
                order: node.gpus.iter().map(|gpu| gpu.index).collect(),
                models: join(BTreeSet::from_iter(node.numbered_gpus().iter().map(model)), " and "),
            },
            gauges,
        }
    }

    fn counts(&self) -> [(usize, &'static str); 4] {
        let Self { cores, cpus, domains, .. } = *self;
        [(cores, "core"), (cpus, "CPU"), (domains, "NUMA domain"), (self.seen.gpus, "GPU")]
    }

    pub fn summary(&self) -> String {
        join(self.counts().map(|(count, noun)| counted(count, noun)), ", ")
    }

    /// The readings of one sort, each with its place.
    pub fn read<'a>(
        &'a self,
        wanted: Gauge,
        readings: &'a Readings,
    ) -> impl Iterator<Item = (&'a str, u32)> {
        let own = self.gauges.iter().zip(readings).filter(move |((gauge, _), _)| *gauge == wanted);
        own.filter_map(|((_, place), reading)| Some((place.as_str(), (*reading)?)))
    }

    /// Where a node of this shape has less than a good one. Healthy nodes' memory differs a little.
    pub fn shortfalls(&self, own: &Readings, good: &Readings) -> Vec<(Gauge, String)> {
        let short = |(at, (gauge, place)): (usize, &(Gauge, String))| {
            let (own, good) = ((*own.get(at)?)?, (*good.get(at)?)?);
            if f64::from(own) >= 0.93 * f64::from(good) {
                return None;
            }
            let scaled = |unit: f64| [own, good].map(|reading| f64::from(reading) / unit);
            let link = |noun| {
                let [own, good] = scaled(1000.0);
                format!("a {noun} link of {own:.1} GB/s at {place}, not {good:.1}")
            };
            let [memory, usual] = scaled(1024.0);
            let evidence = match gauge {
                Gauge::GpuLink => link("GPU"),
                Gauge::NicLink => link("NIC"),
                Gauge::Port => format!("a NIC with no port up at {place}"),
                Gauge::Memory => format!("{memory:.1} GiB of memory in {place}, not {usual:.1}"),
            };
            Some((*gauge, evidence))
        };
        self.gauges.iter().enumerate().filter_map(short).collect()
    }

    /// The ways in which this differs from the usual shape.
    pub fn differences(&self, usual: &Self) -> Vec<String> {
        let mut found = Vec::new();
        for ((own, noun), (usual, _)) in self.counts().into_iter().zip(usual.counts()) {
            if own != usual {
                found.push(format!("{}, not {usual}", counted(own, noun)));
            }
        }
        // With other cores every place has another name, which would say nothing new.
        if self.cores == usual.cores {
            let mut places: BTreeMap<_, [usize; 2]> = BTreeMap::new();
            for (side, shape) in [self, usual].into_iter().enumerate() {
                for gauge in &shape.gauges {
                    places.entry(gauge).or_default()[side] += 1;
                }
            }
            for ((gauge, place), [own, usual]) in
                places.into_iter().filter(|(_, [own, usual])| own != usual)
            {
                let noun = match gauge {
                    Gauge::GpuLink => "GPU",
                    Gauge::NicLink => "NIC",
                    Gauge::Port | Gauge::Memory => continue,
                };
                found.push(format!("{} at {place}, not {usual}", counted(own, noun)));
            }
        }
        let (own, wanted) = (&self.seen, &usual.seen);
        if own.gpus == wanted.gpus && own.models != wanted.models {
            found.push(format!("GPUs of model {}, not {}", own.models, wanted.models));
        }
        if found.is_empty() && own.order != wanted.order {
            let [own, wanted] = [own, wanted].map(|seen| join(&seen.order, ","));
            found.push(format!("Flux counts GPUs [{own}], not [{wanted}]"));
        }
        if found.is_empty() && self.gauges != usual.gauges {
            found.push("NUMA domains with other numbers".to_owned());
        }
        found
    }
}

/// The first few of some faults, as one finding's evidence.
pub fn evidence(faults: Vec<String>) -> Option<String> {
    const MOST: usize = 4;
    let more = faults.len().checked_sub(MOST + 1).map(|rest| format!("and {} more", rest + 1));
    (!faults.is_empty()).then(|| join(faults.into_iter().take(MOST).chain(more), "; "))
}
