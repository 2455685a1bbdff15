//! Which physical GPU an id in R names. docs/placement.md explains the rules.

use std::collections::BTreeSet;

use super::{Allocation, Grant, HeldGpu, Surroundings};
use crate::node::{Gpu, Node, Vendor};
use crate::options::Numbering;
use crate::{Error, GpuId, GpuIndex, IdSet, Result, bail};

/// Where a subinstance's R got its GPU ids.
#[derive(Clone, Debug)]
pub enum IdOrigin {
    /// From the enclosing job's R, perhaps renumbered; these are its ids on this node.
    Inherited(IdSet<GpuId>),
    /// From the subinstance's own topology.
    Discovered,
}

/// Every GPU that an instance may give to jobs on one node.
#[derive(Clone, Debug)]
pub struct GpuTable {
    entries: Vec<HeldGpu>,
    surroundings: Surroundings,
    /// Whether the instance may use only what an enclosing job was granted.
    pub is_enclosed: bool,
}

impl GpuTable {
    /// The table of an outermost instance.
    pub fn of_node(node: &Node, numbering: Numbering) -> Self {
        let mut gpus = node.numbered_gpus().to_vec();
        let vendors: BTreeSet<Vendor> = gpus.iter().map(|gpu| gpu.vendor).collect();
        numbering.order(&mut gpus);
        if let (Numbering::Vendor, Some(&vendor), 1) = (numbering, vendors.first(), vendors.len()) {
            // A topology of part of the node can lack the GPU that such an id names.
            let last = gpus.iter().map(|gpu| gpu.index.0).max().unwrap_or(0);
            let with_index = |index| {
                let known = node.all_gpus().find(|gpu| gpu.vendor_order() == (vendor, index));
                known.cloned().unwrap_or_else(|| Gpu::bare(vendor, index))
            };
            gpus = (0..=last).map(GpuIndex).map(with_index).collect();
        }
        // Flux seldom counts Intel GPUs, so a job that holds none may well be meant to use them.
        let uncounted = node.uncounted_gpus.iter().filter(|gpu| gpu.vendor != Vendor::Intel);
        let surroundings = Surroundings {
            vendors: node.gpus.iter().chain(uncounted).map(|gpu| gpu.vendor).collect(),
            has_others: !node.gpus.is_empty() && !node.uncounted_gpus.is_empty(),
        };
        Self { entries: HeldGpu::number(gpus), surroundings, is_enclosed: false }
    }

    /// The table of an instance that runs inside a job.
    pub fn of_grant(node: &Node, grant: Grant, origin: &IdOrigin, by: Numbering) -> Result<Self> {
        log::debug!("the enclosing job has {} GPUs; ids here are {origin:?}", grant.gpus.len());
        let granted: IdSet<GpuId> = grant.gpus.iter().map(|held| held.id).collect();
        let mut entries = grant.gpus;
        match origin {
            IdOrigin::Inherited(ids) => {
                let renumbered: Vec<(GpuId, GpuId)> = granted.iter().zip(ids.iter()).collect();
                entries.retain_mut(|held| {
                    let Some(&(_, inner)) = renumbered.iter().find(|(outer, _)| *outer == held.id)
                    else {
                        return false;
                    };
                    held.id = inner;
                    true
                });
            }
            IdOrigin::Discovered => {
                let mut gpus: Vec<Gpu> =
                    follow_partitioning(node, entries)?.into_iter().map(|held| held.gpu).collect();
                let position = |gpu: &Gpu| node.gpus.iter().position(|other| other.is_same(gpu));
                gpus.sort_by_cached_key(|gpu| position(gpu).unwrap_or(usize::MAX));
                by.order(&mut gpus);
                entries = HeldGpu::number(gpus);
            }
        }
        Ok(Self { entries, surroundings: grant.surroundings, is_enclosed: true })
    }

    pub fn ids(&self) -> IdSet<GpuId> {
        self.entries.iter().map(|held| held.id).collect()
    }

    /// Those whose GPU this process could open.
    pub fn open_ids(&self) -> IdSet<GpuId> {
        self.entries.iter().filter(|held| held.gpu.is_open()).map(|held| held.id).collect()
    }

    /// Reads ids that name nothing as Flux's binder would: as indexes of GPUs that may exist.
    pub fn assume(&mut self, ids: &IdSet<GpuId>) {
        for id in ids.without(&self.ids()).iter() {
            self.entries.push(HeldGpu { id, gpu: Gpu::bare(Vendor::Unknown, GpuIndex(id.0)) });
        }
        self.entries.sort_by_key(|held| held.id);
    }

    /// Keeps the GPUs that a device cgroup leaves open, which the runtimes then count from 0.
    pub fn contain(&mut self, node: &Node, open: &IdSet<GpuId>) -> Result<()> {
        self.entries = self.select(node, open)?;
        let order = |gpu: &Gpu| (gpu.vendor, gpu.runtime_index);
        let before: Vec<_> = self.entries.iter().map(|held| order(&held.gpu)).collect();
        for HeldGpu { gpu, .. } in &mut self.entries {
            let lower = before.iter().filter(|&&other| other.0 == gpu.vendor && other < order(gpu));
            gpu.runtime_index = Some(GpuIndex(lower.count() as u32));
        }
        self.surroundings.has_others = false;
        Ok(())
    }

    pub fn allocate_all(&self, node: &Node) -> Result<Allocation> {
        Ok(Allocation::new(node.core_ids(), self.grant(node, &self.ids())?))
    }

    /// What a job with these ids can hand to a subinstance.
    pub fn grant(&self, node: &Node, ids: &IdSet<GpuId>) -> Result<Grant> {
        let gpus = self.select(node, ids)?;
        let mut surroundings = self.surroundings.clone();
        surroundings.vendors.extend(gpus.iter().map(|held| held.gpu.vendor));
        surroundings.has_others |= *ids != self.ids();
        Ok(Grant { gpus, surroundings })
    }

    fn select(&self, node: &Node, ids: &IdSet<GpuId>) -> Result<Vec<HeldGpu>> {
        let unknown = ids.without(&self.ids());
        if !unknown.is_empty() {
            return Err(self.refuse(node, &unknown));
        }
        let mut held = Vec::new();
        for entry in self.entries.iter().filter(|entry| ids.contains(entry.id)) {
            // Without PCI information Flux gives a GPU one id for each back end; the first owns it.
            let owner = self.entries.iter().find(|other| other.gpu.is_same(&entry.gpu));
            match owner.map_or(entry.id, |owner| owner.id) {
                owner if owner == entry.id => held.push(entry.clone()),
                owner if ids.contains(owner) => {}
                owner => bail!(
                    "GPU ids {owner} and {} are one device that Flux counted twice; \
                     list each GPU once in the instance's R",
                    entry.id
                ),
            }
        }
        let held = follow_partitioning(node, held)?;
        if let Some(HeldGpu { id, gpu }) = held.iter().find(|held| !held.gpu.is_open()) {
            let Gpu { vendor, index, .. } = gpu;
            bail!(
                "GPU id {id} ({vendor} GPU {index}) is not open to this job: its driver does not \
                 list it, or a device cgroup hides it; run affinity-check on this node"
            );
        }
        Ok(held)
    }

    fn refuse(&self, node: &Node, unknown: &IdSet<GpuId>) -> Error {
        let ids = self.ids();
        let known = if ids.is_empty() { "none".to_owned() } else { format!("ids {ids}") };
        let is_repeat = unknown.is_subset(&IdSet::below(node.gpu_backend_count));
        let is_not = format!("are not on this node, which has {known}");
        let cause = if self.is_enclosed {
            format!(
                "are in this instance's R, but the enclosing job was granted only {known} on this \
                 node; give that job more GPUs or whole nodes, or start the instance without \
                 resource.rediscover"
            )
        } else if is_repeat {
            is_not
                + ": R counts a GPU once for each hwloc back end; unset FLUX_HWLOC_GPU_NO_DEDUP \
                      and write R with Flux 0.86 or later"
        } else {
            is_not + "; correct the ids in R"
        };
        Error::new(format_args!("GPU ids {unknown} {cause}"))
    }
}

/// Replaces GPUs whose partition mode has changed with the devices that they are now.
fn follow_partitioning(node: &Node, held: Vec<HeldGpu>) -> Result<Vec<HeldGpu>> {
    let mut current: Vec<HeldGpu> = Vec::with_capacity(held.len());
    for entry in &held {
        let (id, gpu) = (entry.id, &entry.gpu);
        let is_successor = |other: &&Gpu| {
            other.is_open() && other.shares_device_with(gpu) && other.partitions != gpu.partitions
        };
        let mut successors = node.all_gpus().filter(is_successor).peekable();
        if gpu.is_mig() || successors.peek().is_none() {
            current.push(entry.clone());
            continue;
        }
        let parts = held.iter().filter(|other| other.gpu.shares_device_with(gpu)).count();
        if parts < gpu.partitions as usize {
            bail!(
                "GPU id {id} is a partition of a GPU whose partition mode has changed; ask for \
                 whole GPUs, or restart the instance so that it finds the new devices"
            );
        }
        if gpu.partition == 0 {
            current.extend(successors.map(|gpu| HeldGpu { id, gpu: gpu.clone() }));
        }
    }
    Ok(current)
}
