//! The file given to `--expect`.

use std::path::Path;

use serde::Deserialize;

use super::live::Live;
use super::severity::{Rules, Severities};
use super::shape::{Gauge, Readings, Shape, evidence, readings};
use super::{Finding, Kind};
use crate::job::visible;
use crate::node::Node;
use crate::{Context, Result, bail, join, text};

pub enum Expectation {
    Like(Shape, Readings),
    Counts(Counts),
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Counts {
    cores: Option<usize>,
    cpus: Option<usize>,
    numa: Option<usize>,
    gpus: Option<usize>,
    nics: Option<usize>,
    /// The domain of each GPU, by index.
    gpu_numa: Option<Vec<u32>>,
    /// The slowest PCIe link that a GPU may have, in GB/s.
    gpu_link: Option<f64>,
    /// The least memory that a domain with cores may have, in GiB.
    memory: Option<f64>,
    severity: Option<Severities>,
}

impl Expectation {
    /// Also adds the file's rules.
    pub fn read(path: &Path, rules: &mut Rules) -> Result<Self> {
        let text = text::read(path)?;
        let expectation = if text.trim_start().starts_with('<') {
            Node::from_xml(&text).map(|node| Self::Like(Shape::of(&node), readings(&node)))
        } else {
            Counts::parse(&text, rules).map(Self::Counts)
        };
        expectation.context(path.display())
    }

    /// `recorded` is as hwloc has it, and `node` as the drivers correct that.
    pub fn check(&self, recorded: &Node, node: &Node, live: &Live) -> Option<Finding> {
        let mut shape = Shape::of(recorded);
        let faults = match self {
            Self::Like(good, usual) => {
                // hwloc's back ends tell of no GPU that they cannot open, and one hwloc may have none.
                let is_blind = shape.seen.order.is_empty() != good.seen.order.is_empty();
                if (live.is_contained || is_blind) && shape.boards == good.boards {
                    shape.seen = good.seen.clone();
                }
                let short = || {
                    good.shortfalls(&live.readings, usual)
                        .into_iter()
                        .map(|(_, what)| what)
                        .collect()
                };
                Some(shape.differences(good))
                    .filter(|found| !found.is_empty())
                    .unwrap_or_else(short)
            }
            Self::Counts(counts) => counts.unmet(node, &shape, live),
        };
        evidence(faults).map(|evidence| Kind::Unexpected.found(evidence))
    }
}

impl Counts {
    fn parse(toml: &str, rules: &mut Rules) -> Result<Self> {
        let mut counts: Self = text::parse_toml(toml)?;
        rules.add(&counts.severity.take().unwrap_or_default())?;
        for (key, least) in [("gpu-link", counts.gpu_link), ("memory", counts.memory)] {
            if let Some(least) = least.filter(|least| !(least.is_finite() && *least > 0.0)) {
                bail!("{key} = {least} would hold for any node or for none; give a number above 0");
            }
        }
        if counts == Self::default() && rules.is_empty() {
            bail!("it expects nothing; give a good node's XML, or counts such as gpus = 8");
        }
        Ok(counts)
    }

    fn unmet(&self, node: &Node, shape: &Shape, live: &Live) -> Vec<String> {
        let read = |gauge| shape.read(gauge, &live.readings);
        let mut gpus = visible::union(node.numbered_gpus().iter());
        let mut unmet = Vec::new();
        for (key, wanted, own) in [
            ("cores", self.cores, node.cores.len()),
            ("cpus", self.cpus, node.cpus().len()),
            ("numa", self.numa, node.domains.len()),
            ("gpus", self.gpus, live.working_gpus.unwrap_or(gpus.len())),
            ("nics", self.nics, read(Gauge::Port).filter(|&(_, up)| up > 0).count()),
        ] {
            if let Some(wanted) = wanted.filter(|&wanted| wanted != own) {
                unmet.push(format!("{key} is {own}, not {wanted}"));
            }
        }

        // Without back ends for all of them, the indexes are not known.
        if !live.is_contained || Some(gpus.len()) == live.working_gpus {
            gpus.sort_by_key(|gpu| gpu.vendor_order());
            let domains =
                gpus.iter().map(|gpu| node.numa_of(node.cores_of(&gpu.locality.cpus).iter()));
            let (own, wanted) =
                (join(domains, ", "), self.gpu_numa.as_ref().map(|list| join(list, ", ")));
            if let Some(wanted) = wanted.filter(|wanted| *wanted != own) {
                unmet.push(format!("gpu-numa is [{own}], not [{wanted}]"));
            }
        }
        let below = |gauge, unit: f64, least: Option<f64>, counts: &dyn Fn(&str) -> bool| {
            let own = read(gauge).filter(|(place, _)| counts(place));
            let mut own = own.map(|(place, reading)| (place, f64::from(reading) / unit));
            own.find(|&(_, own)| Some(own) < least).zip(least)
        };
        if let Some(((place, speed), least)) =
            below(Gauge::GpuLink, 1000.0, self.gpu_link, &|_| true)
        {
            unmet.push(format!("the link of a GPU at {place} is {speed:.1} GB/s, below {least}"));
        }
        let with_cores = node.numa_of(node.core_ids().iter());
        let has_cores = |place: &str| with_cores.iter().any(|id| place == format!("NUMA {id}"));
        if let Some(((place, size), least)) = below(Gauge::Memory, 1024.0, self.memory, &has_cores)
        {
            unmet.push(format!("{place} has {size:.1} GiB of memory, below {least}"));
        }
        unmet
    }
}
