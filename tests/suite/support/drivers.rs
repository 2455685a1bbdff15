//! Builds the trees of driver files that stand in for /sys, /proc and /dev.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::model::Model;
use super::runtimes::Device;

pub struct Tree {
    root: tempfile::TempDir,
    kfd_nodes: usize,
}

impl Tree {
    pub fn new() -> Self {
        let mut tree = Self { root: super::scratch(), kfd_nodes: 0 };
        // Enough CPU nodes that the GPUs' folders sort differently as text and as numbers.
        for _ in 0..8 {
            tree.kfd_node("cpu_cores_count 24\nsimd_count 0\nlocation_id 0\ndomain 0\n");
        }
        tree
    }

    /// The files of a modelled node on which everything works.
    pub fn healthy(model: &Model) -> Self {
        let mut tree = Self::new();
        let mut gpus = Vec::from_iter(&model.gpus);
        gpus.sort_by_key(|gpu| gpu.index);
        for gpu in gpus {
            tree.plug_in(&gpu.pci);
            match gpu.vendor.as_str() {
                "nvidia" => {
                    tree.nvidia(&gpu.pci, gpu.index as u32, &model.nvidia_uuid(gpu.index), true)
                }
                "amd" => {
                    for slot in 0..gpu.partitions.unwrap_or(1) {
                        let name =
                            format!("sys/class/kfd/kfd/topology/nodes/{}/gpu_id", tree.kfd_nodes);
                        tree.write(&name, (1000 + gpu.index + slot).to_string());
                        tree.amd(&gpu.pci, slot as u32, model.unique_id(gpu.index + slot));
                    }
                }
                _ => {
                    let file = format!("renderD{}", 128 + gpu.index);
                    tree.write(&format!("sys/bus/pci/devices/{}/drm/{file}", gpu.pci), "");
                    tree.write(&format!("dev/dri/{file}"), "");
                }
            }
        }
        for nic in &model.nics {
            tree.plug_in(&nic.pci);
            tree.port(&nic.name, "4: ACTIVE");
            tree.write(&format!("sys/class/net/{}/operstate", nic.name), "up\n");
        }
        (0..model.domains()).for_each(|domain| tree.memory(domain, model.gib_per_numa));
        tree
    }

    /// A device below a port of its own, with sixteen lanes of the fourth generation.
    fn plug_in(&self, pci: &str) {
        let port = format!("sys/devices/pci0000:00/port-of-{pci}");
        for end in [port.clone(), format!("{port}/{pci}")] {
            for state in ["current", "max"] {
                self.write(&format!("{end}/{state}_link_width"), "16\n");
                self.write(&format!("{end}/{state}_link_speed"), "16.0 GT/s PCIe\n");
            }
        }
        let bus = self.path().join("sys/bus/pci/devices");
        std::fs::create_dir_all(&bus).unwrap();
        symlink(self.path().join(port).join(pci), bus.join(pci)).unwrap();
    }

    /// A process has queues on these GPUs of a healthy tree, and like any a few pages on another.
    pub fn use_amd(&self, pid: &str, indexes: &[usize]) {
        self.write(&format!("sys/class/kfd/kfd/proc/{pid}/vram_1007"), "8192\n");
        for (queue, index) in indexes.iter().enumerate() {
            self.write(
                &format!("sys/class/kfd/kfd/proc/{pid}/queues/{queue}/gpuid"),
                (1000 + index).to_string(),
            );
        }
    }

    pub fn link(&self, pci: &str, file: &str, value: &str) {
        self.write(&format!("sys/bus/pci/devices/{pci}/{file}"), format!("{value}\n"));
    }

    pub fn port(&self, nic: &str, state: &str) {
        self.write(&format!("sys/class/infiniband/{nic}/ports/1/state"), format!("{state}\n"));
    }

    pub fn memory(&self, domain: usize, gib: u64) {
        let text = format!("Node {domain} MemTotal:       {} kB\n", gib << 20);
        self.write(&format!("sys/devices/system/node/node{domain}/meminfo"), text);
    }

    pub fn remove(&self, name: &str) {
        super::succeed(std::process::Command::new("rm").arg("-r").arg(self.path().join(name)));
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o666)).unwrap();
    }

    pub fn kfd_node(&mut self, properties: &str) {
        self.write(
            &format!("sys/class/kfd/kfd/topology/nodes/{}/properties", self.kfd_nodes),
            properties,
        );
        self.kfd_nodes += 1;
    }

    /// Adds the next AMD GPU in KFD's order. `slot` goes into the low bits of its location.
    pub fn amd(&mut self, pci: &str, slot: u32, unique_id: u64) -> Device {
        let [domain, bus] =
            [&pci[..4], &pci[5..7]].map(|hex| u32::from_str_radix(hex, 16).unwrap());
        let (location, minor) = (bus << 8 | slot, 128 + self.kfd_nodes);
        self.write(&format!("dev/dri/renderD{minor}"), "");
        self.write("dev/kfd", "");
        self.kfd_node(&format!(
            "cpu_cores_count 0\nsimd_count 912\nvendor_id 4098\nlocation_id {location}\ndomain {domain}\n\
             drm_render_minor {minor}\nunique_id {unique_id}\n"
        ));
        Device::amd(unique_id)
    }

    /// Adds an AMD GPU that a device cgroup hides: its folder is there, but cannot be read.
    pub fn denied_amd(&mut self) {
        self.write(&format!("sys/class/kfd/kfd/topology/nodes/{}/gpu_id", self.kfd_nodes), "");
        self.kfd_nodes += 1;
    }

    pub fn nvidia(&self, pci: &str, minor: u32, uuid: &str, is_open: bool) {
        let information = format!(
            "Model: \t\t NVIDIA H200\nIRQ:   \t\t 18\nGPU UUID: \t {uuid}\nBus Location: \t {pci}\n\
             Device Minor: \t {minor}\nGPU Excluded:\t No\n"
        );
        self.write(&format!("proc/driver/nvidia/gpus/{pci}/information"), information);
        if is_open {
            self.write(&format!("dev/nvidia{minor}"), "");
        }
    }

    pub fn locality(&self, pci: &str, vendor: &str, numa: i32, cpus: &str) {
        for (name, value) in
            [("vendor", vendor), ("numa_node", &numa.to_string()), ("local_cpulist", cpus)]
        {
            self.write(&format!("sys/bus/pci/devices/{pci}/{name}"), format!("{value}\n"));
        }
    }
}
