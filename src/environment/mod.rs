//! The variables that give a task its GPUs and hide the others.

mod level_zero;
pub mod tuning;
pub mod visible;

use std::collections::{BTreeMap, BTreeSet};

pub use level_zero::Share;

use crate::error::join;
use crate::node::{Gpu, Vendor};
use crate::request::{GpuIds, GpuVariable, Mode};
use crate::{Request, Result, bail};

/// Selects devices for ROCr, and so for everything that runs on AMD GPUs.
pub const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// Selects among what ROCr leaves, for HIP.
pub const HIP: &str = "HIP_VISIBLE_DEVICES";
/// Selects devices for CUDA, and for HIP where [`HIP`] is unset.
pub const CUDA: &str = "CUDA_VISIBLE_DEVICES";
/// Selects among what ROCr leaves, for OpenCL.
pub const ORDINAL: &str = "GPU_DEVICE_ORDINAL";
/// The order that CUDA's indexes count in.
pub const CUDA_ORDER: &str = "CUDA_DEVICE_ORDER";
/// Selects devices for Level Zero.
pub const ZE_MASK: &str = "ZE_AFFINITY_MASK";
/// Whether Level Zero's indexes count cards or tiles.
pub const ZE_HIERARCHY: &str = "ZE_FLAT_DEVICE_HIERARCHY";
/// Makes Level Zero's indexes count in PCI order.
pub const ZE_ORDER: &str = "ZE_ENABLE_PCI_ID_DEVICE_ORDER";

/// The variables that list devices, and so mean nothing on another node.
pub const DEVICE_LISTS: [&str; 5] = [ROCR, HIP, CUDA, ORDINAL, ZE_MASK];
/// The variables that decide which GPUs a process sees.
pub const GPU_VARIABLES: &[&str] = &[ROCR, HIP, CUDA, ORDINAL, ZE_MASK, CUDA_ORDER, ZE_HIERARCHY];

const NONE: &str = "-1";

/// Variables by name.
pub type Variables = BTreeMap<String, String>;

/// Reads the variables that a plan depends on from a job's environment.
pub fn inherited(get: impl Fn(&str) -> Option<String>) -> Variables {
    let others = [&tuning::WRITTEN[..], &tuning::OTHER_PINNING, &tuning::OTHER_NIC_CHOICE];
    let names = GPU_VARIABLES.iter().chain(others.into_iter().flatten());
    names.filter_map(|&name| Some((name.to_owned(), get(name)?))).collect()
}

/// Whether the job's programs see an Intel card's tiles as devices of their own.
pub fn counts_tiles(request: &Request, gpu: &Gpu) -> bool {
    let hierarchy = request.inherited.get(ZE_HIERARCHY).map(String::as_str);
    level_zero::counts_tiles(hierarchy).unwrap_or(gpu.flat) && gpu.tiles > gpu.partitions
}

/// Whether a list is one that is written to hide every device.
pub fn hides_all(list: &str) -> bool {
    [NONE, level_zero::NO_DEVICE, "NoDevFiles"].contains(&list)
}

/// What to do to a task's environment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// Variables to set.
    pub set: BTreeMap<&'static str, String>,
    /// Variables to remove.
    pub unset: BTreeSet<&'static str>,
}

impl Changes {
    /// Sets a variable, in place of any earlier change to it.
    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.unset.remove(name);
        self.set.insert(name, value.into());
    }

    /// Each variable with its new value, or with none if it is removed.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        let removed = self.unset.iter().map(|&name| (name, None));
        removed.chain(self.set.iter().map(|(&name, value)| (name, Some(value.as_str()))))
    }

    /// Removes a variable, unless it is being set.
    pub fn unset(&mut self, name: &'static str) {
        if !self.set.contains_key(name) {
            self.unset.insert(name);
        }
    }
}

impl std::fmt::Display for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&join(self.set.iter().map(|(name, value)| format!("{name}={value}")), " "))
    }
}

/// The variables for a task that has `gpus`, of which it may have only a `share`.
pub fn for_gpus(request: &Request, gpus: &[&Gpu], share: Share) -> Result<Changes> {
    let options = &request.options;
    let mut writer = Writer {
        request,
        gpus,
        is_plain: *options.gpu_mode() == Mode::On
            && options.gpu_ids.is_none()
            && options.gpu_env.is_none(),
        changes: Changes::default(),
    };
    if *options.gpu_mode() != Mode::Off {
        writer.cuda()?;
        writer.rocm()?;
        writer.level_zero(share);
    }
    Ok(writer.changes)
}

struct Writer<'a> {
    request: &'a Request,
    gpus: &'a [&'a Gpu],
    /// The job asked for nothing, so it gets the variables that Flux's binder sets.
    is_plain: bool,
    changes: Changes,
}

impl<'a> Writer<'a> {
    fn of(&self, vendor: Vendor) -> Vec<&'a Gpu> {
        let mut gpus: Vec<&Gpu> =
            self.gpus.iter().copied().filter(|gpu| gpu.vendor == vendor).collect();
        if self.is_plain {
            gpus.sort_by_key(|gpu| gpu.runtime_index);
        }
        gpus
    }

    fn is_on_node(&self, vendor: Vendor) -> bool {
        self.request.allocation.surroundings.vendors.contains(&vendor)
    }

    fn is_inherited(&self, name: &str) -> bool {
        self.request.inherited.contains_key(name)
    }

    fn is_asked(&self, variable: GpuVariable) -> bool {
        self.request.options.gpu_env.as_ref().is_some_and(|list| list.contains(&variable))
    }

    /// A list of UUIDs if every GPU has a usable one, else of indexes.
    fn list(&self, gpus: &[&Gpu], prefers_uuids: bool) -> Result<String> {
        let uuids: Option<Vec<&str>> = gpus.iter().map(|gpu| gpu.uuid.usable()).collect();
        let has_mig = gpus.iter().any(|gpu| gpu.is_mig());
        Ok(match (self.request.options.gpu_ids.unwrap_or_default(), uuids) {
            _ if gpus.is_empty() => NONE.to_owned(),
            (_, Some(uuids)) if has_mig => join(uuids, ","),
            (GpuIds::Uuid, Some(uuids)) => join(uuids, ","),
            (GpuIds::Auto, Some(uuids)) if prefers_uuids && !self.is_plain => join(uuids, ","),
            (GpuIds::Uuid, None) => {
                let unusable = gpus.iter().filter(|gpu| gpu.uuid.usable().is_none());
                let causes =
                    unusable.map(|gpu| format!("GPU {}: {}", gpu.index, gpu.uuid.describe()));
                bail!(
                    "gpu-ids=uuid, but a UUID is unusable ({}); use gpu-ids=auto",
                    join(causes, ", ")
                )
            }
            _ => join(gpus.iter().filter_map(|gpu| gpu.runtime_index), ","),
        })
    }

    /// `CUDA_VISIBLE_DEVICES` as CUDA reads it. On a node with only AMD GPUs, `rocm` replaces it.
    fn cuda(&mut self) -> Result<()> {
        let has_runtime = self.is_on_node(Vendor::Nvidia) || self.is_on_node(Vendor::Amd);
        let mut gpus = self.of(Vendor::Nvidia);
        if !has_runtime {
            gpus.extend(self.of(Vendor::Unknown));
            gpus.extend(self.of(Vendor::Intel).into_iter().filter(|_| self.is_plain));
        }
        self.changes.set(CUDA, self.list(&gpus, true)?);
        // Under another order the indexes could name another job's GPUs.
        let needs_order = gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia);
        if needs_order || (self.is_plain || !gpus.is_empty()) && !self.is_inherited(CUDA_ORDER) {
            self.changes.set(CUDA_ORDER, "PCI_BUS_ID");
        }
        Ok(())
    }

    /// ROCr filters first, and the other three variables count within what it leaves.
    fn rocm(&mut self) -> Result<()> {
        let gpus = self.of(Vendor::Amd);
        let asks =
            [GpuVariable::Rocr, GpuVariable::Hip, GpuVariable::Cuda].map(|v| self.is_asked(v));
        let [asks_rocr, asks_hip, asks_cuda] = asks;
        let is_cuda_taken = self.is_on_node(Vendor::Nvidia);
        if !self.is_on_node(Vendor::Amd) && (!self.gpus.is_empty() || !self.is_plain) {
            return Ok(());
        }
        let uses_rocr = match self.is_plain {
            true => self.is_inherited(ROCR) || is_cuda_taken && self.is_on_node(Vendor::Amd),
            false => asks_rocr || !(asks_hip || asks_cuda),
        };
        let upper_list = match uses_rocr && !gpus.is_empty() {
            true => join(0..gpus.len(), ","),
            // HIP reads UUIDs only from ROCm 6.2 on.
            false => self.list(&gpus, false)?,
        };
        if uses_rocr {
            self.changes.set(ROCR, self.list(&gpus, true)?);
        }
        if !is_cuda_taken && !gpus.is_empty() {
            self.changes.set.remove(CUDA);
            if self.is_plain || asks_cuda {
                self.changes.set(CUDA, &upper_list);
            }
        }
        // HIP would read NVIDIA's list as its own, and PyTorch counts ROCr's -1 as one device.
        let needs_hip =
            is_cuda_taken && self.is_on_node(Vendor::Amd) || uses_rocr && gpus.is_empty();
        if asks_hip || needs_hip || self.is_plain && self.is_inherited(HIP) {
            self.changes.set(HIP, &upper_list);
        }
        if self.is_plain && self.is_inherited(ORDINAL) {
            self.changes.set(ORDINAL, upper_list);
        }
        if !self.is_plain {
            [ROCR, HIP, CUDA, ORDINAL].into_iter().for_each(|name| self.changes.unset(name));
        }
        Ok(())
    }

    fn level_zero(&mut self, share: Share) {
        // A mask turns off Intel MPI's own pinning, so a plain job with nothing to hide gets none.
        let has_others = self.request.allocation.surroundings.has_others;
        if self.is_on_node(Vendor::Intel)
            && (!self.is_plain || has_others || self.is_inherited(ZE_MASK))
        {
            let hierarchy = self.request.inherited.get(ZE_HIERARCHY).map(String::as_str);
            level_zero::write(&self.of(Vendor::Intel), share, hierarchy, &mut self.changes);
        }
    }
}
