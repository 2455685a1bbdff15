//! Who uses some GPUs, and how much, where the driver tells. It may load NVML, so no host may use it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::drm::{self, Client, Engine};
use crate::node::{Gpu, Vendor};
use crate::sys::{self, nvml::Nvml};

const KFD: &str = "sys/class/kfd/kfd";

pub struct GpuWatch<'a> {
    root: &'a Path,
    gpus: &'a [Gpu],
    nvml: Option<Nvml>,
    /// KFD's name for the GPU of each render device.
    kfd_ids: HashMap<u32, u64>,
    began: Instant,
    /// Each Intel client's engines at the last look.
    engines: HashMap<(u64, String), Engine>,
}

/// A GPU at one moment. What its driver does not tell is `None`.
#[derive(Default, Serialize, Deserialize)]
pub struct Load {
    /// From 0 to 1.
    pub busy: Option<f64>,
    /// In bytes.
    pub memory: Option<u64>,
    /// The processes that have memory or queues on it. Every runtime opens more files than it uses.
    #[serde(skip)]
    pub users: Option<Vec<u32>>,
}

fn number_in(file: PathBuf) -> Option<u64> {
    std::fs::read_to_string(file).ok()?.trim().parse().ok()
}

impl<'a> GpuWatch<'a> {
    /// `root` stands for `/` when the drivers' files are read.
    pub fn new(root: &'a Path, gpus: &'a [Gpu]) -> Self {
        let has_nvidia = gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia);
        let nodes = root.join(KFD).join("topology/nodes");
        let named = |number: u32| {
            let folder = nodes.join(number.to_string());
            let properties = std::fs::read_to_string(folder.join("properties")).ok()?;
            let minor =
                properties.lines().find_map(|line| line.strip_prefix("drm_render_minor "))?;
            minor.parse().ok().zip(number_in(folder.join("gpu_id")))
        };
        Self {
            root,
            gpus,
            nvml: if has_nvidia { Nvml::load().ok() } else { None },
            kfd_ids: sys::numbers_in(&nodes).into_iter().filter_map(named).collect(),
            began: Instant::now(),
            engines: HashMap::new(),
        }
    }

    /// The load of each GPU. `pids` are the job's processes.
    pub fn look(&mut self, pids: &[u32]) -> Vec<Load> {
        let (now, mut clients) = (self.began.elapsed().as_secs_f64(), Vec::new());
        if self.gpus.iter().any(|gpu| gpu.vendor == Vendor::Intel) {
            for &pid in pids {
                clients.extend(drm::clients(pid, now).into_iter().map(|client| (pid, client)));
            }
        }
        let load = |gpu: &Gpu| match gpu.vendor {
            Vendor::Amd => self.amd(gpu, pids),
            Vendor::Nvidia => self.nvidia(gpu),
            Vendor::Intel => self.intel(gpu, &clients),
            Vendor::Unknown => None,
        };
        let loads = self.gpus.iter().map(load).map(Option::unwrap_or_default).collect();
        self.engines.clear();
        for (_, Client { id, engines, .. }) in clients {
            self.engines.extend(engines.into_iter().map(|(class, engine)| ((id, class), engine)));
        }
        loads
    }

    fn amd(&self, gpu: &Gpu, pids: &[u32]) -> Option<Load> {
        let (id, processes) = (*self.kfd_ids.get(&gpu.minor?)?, self.root.join(KFD).join("proc"));
        let (mut users, mut memory) = (Vec::new(), 0);
        for &pid in pids {
            let own = processes.join(pid.to_string());
            let bytes = number_in(own.join(format!("vram_{id}"))).unwrap_or(0);
            let is_here = |queue| number_in(own.join(format!("queues/{queue}/gpuid"))) == Some(id);
            // ROCr takes a few pages on every GPU that it shows.
            if bytes > 64 << 20 || sys::numbers_in(own.join("queues")).into_iter().any(is_here) {
                users.push(pid);
            }
            memory += bytes;
        }
        let percent =
            number_in(self.root.join(format!("sys/bus/pci/devices/{}/gpu_busy_percent", gpu.pci?)));
        // That figure is for all partitions together.
        let busy = if gpu.partitions == 1 { percent.map(|it| it as f64 / 100.0) } else { None };
        let is_told = processes.exists();
        Some(Load { busy, memory: is_told.then_some(memory), users: is_told.then_some(users) })
    }

    fn nvidia(&self, gpu: &Gpu) -> Option<Load> {
        if gpu.is_mig() {
            return None;
        }
        let (nvml, pci) = (self.nvml.as_ref()?, gpu.pci?.to_string());
        let users = nvml.users(&pci).ok();
        let known = |bytes: u64| (bytes != u64::MAX).then_some(bytes);
        Some(Load {
            busy: nvml.busy_percent(&pci).ok().map(|percent| f64::from(percent) / 100.0),
            memory: users.as_ref().and_then(|all| all.iter().map(|user| known(user.memory)).sum()),
            users: users.map(|all| all.iter().map(|user| user.pid).collect()),
        })
    }

    /// Its busiest class of engines counts.
    fn intel(&self, gpu: &Gpu, all: &[(u32, Client)]) -> Option<Load> {
        // Without any client, it may be the driver that does not tell.
        if all.is_empty() {
            return None;
        }
        let own = all.iter().filter(|(_, client)| Some(client.pci) == gpu.pci);
        let users =
            own.clone().filter(|(_, client)| client.memory > 0).map(|&(pid, _)| pid).collect();
        let mut clients = BTreeMap::new();
        clients.extend(own.map(|(_, client)| (client.id, client)));
        let mut shares: BTreeMap<&str, f64> = BTreeMap::new();
        for (&id, client) in &clients {
            for (class, now) in &client.engines {
                if let Some(before) = self.engines.get(&(id, class.clone())) {
                    let possible = (now.possible - before.possible).max(1.0);
                    *shares.entry(class).or_default() += (now.busy - before.busy) / possible;
                }
            }
        }
        Some(Load {
            busy: Some(shares.into_values().fold(0.0, f64::max).min(1.0)),
            memory: Some(clients.values().map(|client| client.memory).sum()),
            users: Some(users),
        })
    }
}
