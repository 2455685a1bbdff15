//! Which GPUs a step holds.

use log::warn;

use super::{GPU_COUNT, JOB_GPUS, MPS, STEP_GPUS, Slurm, gres};
use crate::job::visible;
use crate::node::{Gpu, Node, Vendor};
use crate::variables::{CUDA, DEVICE_LISTS, NO_GPU, ROCR, Variables};
use crate::{GpuIndex, IdSet, Result, bail, join};

impl Slurm<'_> {
    /// How many GPUs the step has on this node.
    pub fn gpu_count(&self) -> Option<usize> {
        self.number(GPU_COUNT)
    }

    /// The step's GPUs. Slurm names none for a step that has none, and also where it does not
    /// schedule GPUs. There they go with the node, which a step that `is_whole` has for certain.
    pub fn gpus(&self, node: &Node, is_whole: bool, job_cores: Option<usize>) -> Result<Vec<Gpu>> {
        if let Some(gpus) = self.stated_gpus(node)? {
            return Ok(gpus);
        }
        let (open, conf) = (visible::open(node), self.conf());
        if open.is_empty() || self.get(JOB_GPUS).is_some() {
            return Ok(Vec::new());
        }
        match conf.schedules_gpus() {
            Some(false) => {}
            None if is_whole => {}
            _ => return Ok(Vec::new()),
        }
        let cores = node.cores.len();
        let threads = conf.cpus().unwrap_or(node.cpus().len()).div_ceil(cores.max(1)).max(1);
        let usable = cores.saturating_sub(conf.specialised_cores(threads));
        let held = job_cores.or_else(|| self.job_cores(threads)).unwrap_or(0);
        if is_whole || self.is_exclusive() || held >= usable {
            return Ok(open);
        }
        // A job's own --core-spec, or its limit on threads, makes a whole node look like a part.
        if conf.lets_jobs_specialise() && 2 * held > usable
            || job_cores.is_none() && self.threads_per_core().is_some() && held * threads >= usable
        {
            warn!(
                "GPUs are no GRES here, and Slurm does not show that this job holds the node, so it \
                 has none; drop --core-spec and --threads-per-core, or use exec --gpus"
            );
        }
        Ok(Vec::new())
    }

    /// The same for a Flux broker, whose `node` is cut down to any step around it. `None` for all.
    pub fn gpus_of_broker(variables: &Variables, node: &Node) -> Result<Option<Vec<Gpu>>> {
        let Some(slurm) = Slurm::around(variables) else { return Ok(None) };
        Ok(slurm.stated_gpus(node)?.or_else(|| slurm.is_gres().then(Vec::new)))
    }

    /// The step's `gpus` in the order in which Slurm deals them out, if that can be told.
    pub(super) fn in_gres_order(&self, node: &Node, gpus: &[Gpu]) -> Option<Vec<Gpu>> {
        if gpus.iter().any(|gpu| gpu.pci.is_none() || gpu.is_mig()) || !self.may_be_contained() {
            return Some(gpus.to_vec());
        }
        let order = gres::order(self.conf(), node)?.into_iter().flatten();
        let own = order.filter_map(|listed| gpus.iter().find(|gpu| gpu.is_same(listed)).cloned());
        Some(Vec::from_iter(own)).filter(|own| own.len() == gpus.len())
    }

    /// Whether a device cgroup may hold the step. Its lists then count from 0 among its own
    /// devices, while Slurm's own variable still counts over the node.
    pub fn may_be_contained(&self) -> bool {
        let Some(numbers) = self.gres_numbers() else { return false };
        let from_zero = join(0..numbers.len(), ",");
        DEVICE_LISTS.iter().any(|&name| self.get(name) == Some(&from_zero))
            && self.conf().may_contain_steps()
    }

    fn gres_numbers(&self) -> Option<IdSet<GpuIndex>> {
        let of_script = if self.is_step() { None } else { self.get(JOB_GPUS) };
        self.get(STEP_GPUS).or(of_script)?.parse().ok()
    }

    fn is_gres(&self) -> bool {
        self.get(JOB_GPUS).is_some() || self.conf().schedules_gpus() == Some(true)
    }

    /// `None` if no variable speaks of GPUs.
    fn stated_gpus(&self, node: &Node) -> Result<Option<Vec<Gpu>>> {
        let open = visible::open(node);
        let has_share = self.get(STEP_GPUS).or(self.get(MPS)).is_some();
        let gpus = match (self.gpu_count(), self.named_gpus(&open)) {
            (None, None) => return Ok(None),
            (Some(0), _) => Vec::new(),
            (None, _) if !has_share && self.is_gres() => Vec::new(),
            (count, _) if self.has_one_list_for_two_vendors(&open) => match count {
                Some(count) if count >= open.len() => open,
                _ => bail!(
                    "Slurm does not say which vendor's GPUs it gave; ask for all, or use exec --gpus"
                ),
            },
            (count, Some(mut named)) => {
                let count = count.unwrap_or(usize::MAX);
                if named.len() > count {
                    named.retain(|gpu| gpu.pci.is_some());
                }
                if named.len() > count {
                    bail!("the variables name more GPUs than Slurm's {count}; unset your own");
                }
                self.identify(node, &open, named)?
            }
            // Under --gpu-bind=none, some releases give only the count.
            (Some(count), None) if count >= open.len() => open,
            (Some(_), None) => bail!("no variable names this step's GPUs; drop --gpu-bind=none"),
        };
        Ok(Some(gpus))
    }

    /// The devices that the step's tasks will find, given those that the lists name here.
    fn identify(&self, node: &Node, open: &[Gpu], named: Vec<Gpu>) -> Result<Vec<Gpu>> {
        let has_mig = named.iter().any(Gpu::is_mig) || node.all_gpus().any(|gpu| gpu.has_instances);
        // Slurm's numbers then count instances too, and an MPS server numbers devices its own way.
        if has_mig || self.get(MPS).is_some() {
            return Ok(self.by_number_alone(named));
        }
        let Some(numbers) = self.gres_numbers() else { return Ok(named) };
        // A process that is contained already has no other devices.
        if open.len() <= self.gpu_count().unwrap_or(0).max(numbers.len()) {
            return Ok(named);
        }
        if self.may_be_contained() {
            return Ok(self.contained(node, &numbers).unwrap_or_else(|| {
                warn!("gres.conf does not tell which GPUs these are, so they keep Slurm's numbers");
                self.by_number_alone(named)
            }));
        }
        // Slurm counts tiles, and the GPUs of several vendors, in other ways than their lists do.
        let is_plain = |gpu: &Gpu| gpu.vendor == open[0].vendor && gpu.vendor != Vendor::Intel;
        let is_foreign = named.iter().any(|gpu| !numbers.contains(gpu.index));
        if is_foreign && !self.has_uuids() && open.iter().all(is_plain) {
            bail!("the variables name GPUs that Slurm did not give; unset your own");
        }
        Ok(named)
    }

    fn has_uuids(&self) -> bool {
        [ROCR, CUDA].iter().any(|&name| self.get(name).is_some_and(|list| list.contains("GPU-")))
    }

    fn by_number_alone(&self, named: Vec<Gpu>) -> Vec<Gpu> {
        let bare = |gpu: Gpu| match gpu.runtime_index {
            Some(number) if !gpu.is_mig() && !self.has_uuids() => Gpu::bare(gpu.vendor, number),
            _ => gpu,
        };
        named.into_iter().map(bare).collect()
    }

    /// The GPUs with these GRES numbers, as a runtime counts them once no others are open.
    fn contained(&self, node: &Node, numbers: &IdSet<GpuIndex>) -> Option<Vec<Gpu>> {
        let order = gres::order(self.conf(), node)?;
        let own = numbers.iter().map(|number| order.get(number.0 as usize)?.cloned());
        let mut own: Vec<Gpu> = own.collect::<Option<_>>()?;
        visible::sort_as_runtime(&mut own);
        for (gpu, index) in own.iter_mut().zip(0..) {
            gpu.runtime_index = Some(GpuIndex(index));
        }
        Some(own)
    }

    /// Slurm numbers all of a node's GPUs in one row, and writes one list into every variable.
    fn has_one_list_for_two_vendors(&self, open: &[Gpu]) -> bool {
        let has = |vendor| open.iter().any(|gpu| gpu.vendor == vendor);
        let is_one_list =
            self.get(CUDA).is_some_and(|list| Some(list) == self.get(ROCR) && list != NO_GPU);
        is_one_list && has(Vendor::Amd) && has(Vendor::Nvidia)
    }

    /// Slurm lists every GPU that it gives, so a vendor without a list has none in the step.
    fn named_gpus(&self, open: &[Gpu]) -> Option<Vec<Gpu>> {
        let has_nvidia = open.iter().any(|gpu| gpu.vendor == Vendor::Nvidia);
        let of_vendor = |vendor| {
            let mut variables = crate::variables::inherited_from(self.variables);
            if vendor == Vendor::Amd && has_nvidia {
                variables.remove(CUDA);
            }
            visible::named(open, vendor, &variables)
        };
        visible::RUNTIMES.into_iter().filter_map(of_vendor).reduce(|a, b| [a, b].concat())
    }
}
