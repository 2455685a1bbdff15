//! The cores that are left to the system, and the hardware threads that are kept for GPUs.

use std::collections::BTreeSet;

use crate::node::{Gpu, Node};
use crate::options::{Options, Reserve};
use crate::{CoreId, Cpu, Error, ErrorKind, IdSet, Result};

/// Every thread of the reserved cores.
pub fn reserved_cpus(node: &Node, reserve: &Reserve) -> IdSet<Cpu> {
    let mut cores = node.cores_of(&reserve.cpus);
    let (mut caches, mut domains) = (BTreeSet::new(), BTreeSet::new());
    for (id, core) in (0..).map(CoreId).zip(&node.cores) {
        let leads_cache = reserve.per_l3 && core.l3.is_some_and(|l3| caches.insert(l3));
        let leads_domain = reserve.per_numa && domains.insert(core.numa);
        if leads_cache || leads_domain {
            cores.insert(id);
        }
    }
    node.cpus_of(cores.iter())
}

/// The threads of `gpu-slots`. They depend only on the node and the site file, so all jobs agree.
#[derive(Default)]
pub struct Slots<'a> {
    owners: Vec<(&'a Gpu, IdSet<Cpu>)>,
    /// Those of every GPU.
    pub all: IdSet<Cpu>,
}

impl<'a> Slots<'a> {
    /// Fails if the node has too few cores with a thread to spare.
    pub fn of(node: &'a Node, options: &Options) -> Result<Self> {
        let (mut slots, wanted) = (Self::default(), options.gpu_slots);
        if wanted == 0 {
            return Ok(slots);
        }
        let reserved = reserved_cpus(node, &options.site_reserve);
        // Partitions that were made after the topology was read have no id, but can be given out.
        let is_scheduled = |gpu: &&Gpu| {
            node.numbered_gpus().iter().any(|own| own.is_same(gpu) || own.shares_device_with(gpu))
        };
        let mut gpus: Vec<&Gpu> = node.all_gpus().filter(is_scheduled).collect();
        let reach = |gpu: &Gpu| Some(gpu.locality.cpus.len()).filter(|&cpus| cpus > 0);
        gpus.sort_by_key(|gpu| {
            (reach(gpu).unwrap_or(usize::MAX), gpu.pci, gpu.partition, gpu.index)
        });
        gpus.dedup_by(|a, b| a.is_same(b));
        for gpu in gpus {
            let spare = node.cores.iter().rev().filter_map(|core| core.cpus[1..].last().copied());
            let is_free = |&cpu: &Cpu| {
                (reach(gpu).is_none() || gpu.locality.cpus.contains(cpu))
                    && !reserved.contains(cpu)
                    && !slots.all.contains(cpu)
            };
            let own: IdSet<Cpu> = spare.filter(is_free).take(wanted).collect();
            if own.len() < wanted {
                let (origin, index, found) = (options.origin("gpu-slots"), gpu.index, own.len());
                return ErrorKind::SiteFile.of(Err(Error::new(format_args!(
                    "{origin}: gpu-slots = {wanted}, but GPU {index} has {found} cores beside it \
                     with a hardware thread to spare; turn SMT on, or lower gpu-slots"
                ))));
            }
            slots.all.add(&own);
            slots.owners.push((gpu, own));
        }
        Ok(slots)
    }

    /// A mask without some slots, unless it has nothing else.
    pub fn aside(slots: &IdSet<Cpu>, mask: &IdSet<Cpu>) -> IdSet<Cpu> {
        if mask.is_subset(slots) { mask.clone() } else { mask.without(slots) }
    }

    /// Those of some GPUs.
    pub fn of_gpus(&self, gpus: &[&Gpu]) -> IdSet<Cpu> {
        let held = self.owners.iter().filter(|(own, _)| gpus.iter().any(|gpu| gpu.is_same(own)));
        held.flat_map(|(_, cpus)| cpus.iter()).collect()
    }
}
