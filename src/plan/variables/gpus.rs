//! The variables that give a task its GPUs and hide the others. docs/placement.md has the table.

use super::Changes;
use super::level_zero::{self, Share};
use crate::job::Job;
use crate::node::{Gpu, Vendor};
use crate::options::GpuVariable::{Cuda, Hip, Rocr};
use crate::options::{GpuIds, Mode};
use crate::variables::{CUDA, CUDA_ORDER, HIP, NO_GPU, ORDINAL, ROCR, ZE_MASK};
use crate::{Result, bail, join};

/// The variables for a task that has `gpus`, of which it may have only a `share`.
pub fn write(job: &Job, gpus: &[&Gpu], share: Share) -> Result<Changes> {
    let options = &job.options;
    let names_none = options.gpu_ids.is_none() && options.gpu_env.is_none();
    let is_plain = *options.gpu_mode() == Mode::On && names_none;
    let mut writer = Writer { job, gpus, is_plain, changes: Changes::default() };
    if *options.gpu_mode() != Mode::Off {
        writer.cuda_and_rocm()?;
        writer.level_zero(share)?;
    }
    Ok(writer.changes)
}

struct Writer<'a> {
    job: &'a Job,
    gpus: &'a [&'a Gpu],
    /// The job asked for nothing, so it gets the variables that Flux's binder sets.
    is_plain: bool,
    changes: Changes,
}

impl<'a> Writer<'a> {
    fn of(&self, vendor: Vendor) -> Vec<&'a Gpu> {
        let mut gpus = Vec::from_iter(self.gpus.iter().copied().filter(|gpu| gpu.vendor == vendor));
        if self.is_plain {
            gpus.sort_by_key(|gpu| gpu.runtime_index);
        }
        gpus
    }

    fn is_on_node(&self, vendor: Vendor) -> bool {
        self.job.allocation.surroundings.vendors.contains(&vendor)
    }

    fn is_inherited(&self, name: &str) -> bool {
        self.job.inherited.contains_key(name)
    }

    /// A list of UUIDs if every GPU has a usable one, else of indexes.
    fn list(&self, gpus: &[&Gpu], prefers_uuids: bool) -> Result<String> {
        let uuids: Option<Vec<&str>> = gpus.iter().map(|gpu| gpu.uuid.usable()).collect();
        let has_mig = gpus.iter().any(|gpu| gpu.is_mig());
        Ok(match (self.job.options.gpu_ids.unwrap_or_default(), uuids) {
            _ if gpus.is_empty() => NO_GPU.to_owned(),
            (ids, Some(uuids)) if has_mig || ids == GpuIds::Uuid => join(uuids, ","),
            (_, None) if has_mig => {
                let number = |gpu: &Gpu| gpu.runtime_index.unwrap_or(gpu.index).to_string();
                join(
                    gpus.iter().map(|gpu| gpu.uuid.usable().map_or(number(gpu), str::to_owned)),
                    ",",
                )
            }
            (GpuIds::Auto, Some(uuids)) if prefers_uuids && !self.is_plain => join(uuids, ","),
            (GpuIds::Uuid, None) => {
                let unusable = gpus.iter().filter(|gpu| gpu.uuid.usable().is_none());
                let cause = |gpu: &&Gpu| match gpu.pci {
                    Some(_) => format!("GPU {}: {}", gpu.index, gpu.uuid.describe()),
                    None => format!("GPU {}: only its number is known", gpu.index),
                };
                let causes = join(unusable.map(cause), ", ");
                bail!("gpu-ids=uuid, but a UUID is unusable ({causes}); use gpu-ids=auto")
            }
            _ => join(gpus.iter().filter_map(|gpu| gpu.runtime_index), ","),
        })
    }

    /// Whether one of AMD's variables carries the task's GPUs.
    fn uses(&self, name: &str) -> bool {
        // HIP would read NVIDIA's list as its own, so a node with both needs its variable.
        let is_mixed = self.is_on_node(Vendor::Amd) && self.is_on_node(Vendor::Nvidia);
        let asks = |variable| self.job.options.gpu_env.iter().flatten().any(|&own| own == variable);
        let is_for_rocr = self.job.expects_rocr && self.is_on_node(Vendor::Amd);
        match (name, self.is_plain) {
            (ROCR, true) if is_for_rocr => true,
            (CUDA, true) if is_for_rocr => false,
            (ROCR | HIP, true) => is_mixed || self.is_inherited(name),
            (_, true) => name == CUDA || self.is_inherited(name),
            (ROCR, false) => asks(Rocr) || !(asks(Hip) || asks(Cuda)),
            (HIP, false) => is_mixed || asks(Hip),
            (_, false) => name == CUDA && asks(Cuda),
        }
    }

    fn cuda_and_rocm(&mut self) -> Result<()> {
        let (amd, mut cuda) = (self.of(Vendor::Amd), self.of(Vendor::Nvidia));
        // Under another order the indexes could name another job's GPUs.
        let needs_order = !cuda.is_empty();
        if !self.is_on_node(Vendor::Nvidia) && !self.is_on_node(Vendor::Amd) {
            cuda.extend(self.of(Vendor::Unknown));
            if self.is_plain {
                cuda.extend(self.of(Vendor::Intel));
            }
        }
        if needs_order || (self.is_plain || !cuda.is_empty()) && !self.is_inherited(CUDA_ORDER) {
            self.changes.set(CUDA_ORDER, "PCI_BUS_ID");
        }
        let cuda = self.list(&cuda, true)?;
        if !(self.is_on_node(Vendor::Amd) || self.is_plain && self.gpus.is_empty()) {
            self.changes.set(CUDA, cuda);
            return Ok(());
        }
        // ROCr filters first, and the others count within what it leaves. HIP reads UUIDs only
        // from ROCm 6.2 on.
        let is_within_rocr = self.uses(ROCR) && !amd.is_empty();
        let upper = if is_within_rocr { join(0..amd.len(), ",") } else { self.list(&amd, false)? };
        let is_cuda_amds = !self.is_on_node(Vendor::Nvidia) && !amd.is_empty();
        for (name, is_set, list) in [
            (ROCR, self.uses(ROCR), &self.list(&amd, true)?),
            // PyTorch counts ROCr's -1 as one device.
            (HIP, self.uses(HIP) || self.uses(ROCR) && amd.is_empty(), &upper),
            (ORDINAL, self.uses(ORDINAL), &upper),
            if is_cuda_amds { (CUDA, self.uses(CUDA), &upper) } else { (CUDA, true, &cuda) },
        ] {
            if is_set {
                self.changes.set(name, list);
            } else if !self.is_plain || name == CUDA {
                self.changes.unset.insert(name);
            }
        }
        Ok(())
    }

    fn level_zero(&mut self, share: Share) -> Result<()> {
        // A mask turns off Intel MPI's own pinning, so a plain job with nothing to hide gets none.
        let has_others = self.job.allocation.surroundings.has_others;
        let needs_mask = !self.is_plain || has_others || self.is_inherited(ZE_MASK);
        if self.is_on_node(Vendor::Intel) && needs_mask {
            let gpus = self.of(Vendor::Intel);
            level_zero::write(&gpus, share, &self.job.inherited, &mut self.changes)?;
        }
        Ok(())
    }
}
