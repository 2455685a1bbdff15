//! Writes hwloc XML for a short description of a node. See topologies/README.md.

use std::fmt::Write;
use std::ops::Range;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    pub name: String,
    pub packages: usize,
    pub numa_per_package: usize,
    pub l3_per_numa: usize,
    pub cores_per_l3: usize,
    pub threads: usize,
    pub gib_per_numa: u64,
    /// Each domain has high-bandwidth memory of an eighth of its size beside it.
    pub hbm: bool,
    /// To another domain of the package, and to one of another package.
    pub latency: [u32; 2],
    pub gpus: Vec<ModelGpu>,
    pub nics: Vec<ModelNic>,
    /// Varies the made-up UUIDs, as between two nodes of one kind.
    pub serial: u32,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelGpu {
    /// `amd`, `nvidia` or `intel`.
    pub vendor: String,
    /// The vendor's index, of the first partition.
    pub index: usize,
    pub pci: String,
    /// `machine`, or `package N`, `numa N` or `l3 N`, counted over the node.
    pub at: String,
    pub partitions: Option<usize>,
    pub board: Option<usize>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelNic {
    pub name: String,
    pub pci: String,
    pub at: String,
}

pub fn bitmap(bits: impl IntoIterator<Item = usize>) -> String {
    let mut words = vec![0u32];
    for bit in bits {
        words.resize(words.len().max(bit / 32 + 1), 0);
        words[bit / 32] |= 1 << (bit % 32);
    }
    let word = |(position, &word): (usize, &u32)| match (word, position) {
        (0, 0) => "0x0".to_owned(),
        (0, _) => String::new(),
        _ => format!("{word:#010x}"),
    };
    words.iter().enumerate().rev().map(word).collect::<Vec<_>>().join(",")
}

impl Model {
    pub fn named(name: &str) -> Self {
        let path = format!("{}/topologies/{name}.toml", env!("CARGO_MANIFEST_DIR"));
        toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }

    /// Packages, domains a package, caches a domain, cores a cache, threads a core.
    pub fn shaped(
        [packages, numa_per_package, l3_per_numa, cores_per_l3, threads]: [usize; 5],
    ) -> Self {
        let name = "generated".to_owned();
        Self {
            name,
            packages,
            numa_per_package,
            l3_per_numa,
            cores_per_l3,
            threads,
            gib_per_numa: 16,
            latency: [12, 32],
            ..Self::default()
        }
    }

    /// Adds a GPU whose PCI address ascends with its index.
    pub fn with_gpu(mut self, vendor: &str, index: usize, at: &str) -> Self {
        let pci = format!("{:04x}:{:02x}:00.0", index / 200, 0x10 + index % 200);
        self.gpus.push(ModelGpu {
            vendor: vendor.into(),
            index,
            pci,
            at: at.into(),
            ..ModelGpu::default()
        });
        self
    }

    pub fn domains(&self) -> usize {
        self.packages * self.numa_per_package
    }

    pub fn cores(&self) -> usize {
        self.domains() * self.l3_per_numa * self.cores_per_l3
    }

    /// The `unique_id` of the GPU with a vendor index.
    pub fn unique_id(&self, index: usize) -> u64 {
        0x0de1 << 48 | u64::from(self.serial) << 16 | index as u64
    }

    pub fn nvidia_uuid(&self, index: usize) -> String {
        format!("GPU-0de10000-0000-0000-{:04x}-{index:012x}", self.serial)
    }

    pub fn xml(&self) -> String {
        let mut xml = Xml { model: self, out: String::new(), depth: 1, objects: 0 };
        xml.out += "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n";
        xml.out += "<topology version=\"2.0\">\n";
        xml.machine();
        xml.distances();
        xml.out + "</topology>\n"
    }
}

struct Xml<'a> {
    model: &'a Model,
    out: String,
    depth: usize,
    objects: usize,
}

impl Xml<'_> {
    fn line(&mut self, text: &str) {
        writeln!(self.out, "{}{text}", " ".repeat(self.depth)).unwrap();
    }

    fn info(&mut self, name: &str, value: &str) {
        self.line(&format!("<info name=\"{name}\" value=\"{value}\"/>"));
    }

    fn object(&mut self, kind: &str, attributes: &str, children: impl FnOnce(&mut Self)) {
        self.objects += 1;
        self.line(&format!("<object type=\"{kind}\" {attributes} gp_index=\"{}\">", self.objects));
        let end_of_tag = self.out.len();
        self.depth += 1;
        children(self);
        self.depth -= 1;
        match self.out.len() == end_of_tag {
            true => self.out.insert(end_of_tag - 2, '/'),
            false => self.line("</object>"),
        }
    }

    fn cpus(&self, cores: Range<usize>) -> Vec<usize> {
        let total = self.model.cores();
        (0..self.model.threads)
            .flat_map(|thread| cores.clone().map(move |core| thread * total + core))
            .collect()
    }

    fn memory(&self, cores: &Range<usize>) -> Vec<usize> {
        let per_numa = self.model.l3_per_numa * self.model.cores_per_l3;
        let own = cores.start / per_numa..cores.end.div_ceil(per_numa);
        let hbm = own.clone().map(|numa| numa + self.model.domains()).filter(|_| self.model.hbm);
        own.chain(hbm).collect()
    }

    fn sets(cpus: &[usize], memory: &[usize]) -> String {
        let (cpus, memory) = (bitmap(cpus.iter().copied()), bitmap(memory.iter().copied()));
        format!(
            "cpuset=\"{cpus}\" complete_cpuset=\"{cpus}\" nodeset=\"{memory}\" complete_nodeset=\"{memory}\""
        )
    }

    /// The `number`th object of a level whose objects have `width` cores.
    fn place(&self, number: usize, width: usize) -> String {
        let cores = number * width..(number + 1) * width;
        format!(
            "os_index=\"{number}\" {}",
            Self::sets(&self.cpus(cores.clone()), &self.memory(&cores))
        )
    }

    fn machine(&mut self) {
        let model = self.model;
        self.object("Machine", &self.place(0, model.cores()), |xml| {
            xml.info("HostName", &format!("{}-model", model.name));
            xml.info("Description", "A generated model, not a recording. Its UUIDs are made up.");
            for package in 0..model.packages {
                xml.object("Package", &xml.place(package, model.cores() / model.packages), |xml| {
                    let first = package * model.numa_per_package;
                    (first..first + model.numa_per_package).for_each(|numa| xml.domain(numa));
                    xml.devices(&format!("package {package}"));
                });
            }
            xml.devices("machine");
        });
    }

    fn domain(&mut self, numa: usize) {
        let model = self.model;
        let width = model.l3_per_numa * model.cores_per_l3;
        let contents = |xml: &mut Self| {
            let cores = numa * width..(numa + 1) * width;
            for memory in xml.memory(&cores) {
                let sets = Self::sets(&xml.cpus(cores.clone()), &[memory]);
                let size =
                    (model.gib_per_numa << 30) / if memory < model.domains() { 1 } else { 8 };
                xml.object(
                    "NUMANode",
                    &format!("os_index=\"{memory}\" {sets} local_memory=\"{size}\""),
                    |_| {},
                );
            }
            (numa * model.l3_per_numa..(numa + 1) * model.l3_per_numa).for_each(|l3| xml.cache(l3));
            xml.devices(&format!("numa {numa}"));
        };
        match model.numa_per_package {
            1 => contents(self),
            _ => self.object(
                "Group",
                &format!("{} kind=\"1001\" subkind=\"0\"", self.place(numa, width)),
                contents,
            ),
        }
    }

    fn cache(&mut self, l3: usize) {
        let width = self.model.cores_per_l3;
        let details = "cache_size=\"33554432\" depth=\"3\" cache_linesize=\"64\" cache_associativity=\"16\" cache_type=\"0\"";
        self.object("L3Cache", &format!("{} {details}", self.place(l3, width)), |xml| {
            for core in l3 * width..(l3 + 1) * width {
                xml.object("Core", &xml.place(core, 1), |xml| {
                    for cpu in xml.cpus(core..core + 1) {
                        let sets = Self::sets(&[cpu], &xml.memory(&(core..core + 1)));
                        xml.object("PU", &format!("os_index=\"{cpu}\" {sets}"), |_| {});
                    }
                });
            }
            xml.devices(&format!("l3 {l3}"));
        });
    }

    fn pci(&mut self, address: &str, kind: &str, children: impl FnOnce(&mut Self)) {
        let (domain, bus) = (&address[..4], &address[5..7]);
        let bridge =
            format!("bridge_type=\"0-1\" depth=\"0\" bridge_pci=\"{domain}:[{bus}-{bus}]\"");
        let device = format!(
            "pci_busid=\"{address}\" pci_type=\"{kind} [0000:0000] 00\" pci_link_speed=\"31.507692\""
        );
        self.object("Bridge", &bridge, |xml| xml.object("PCIDev", &device, children));
    }

    fn os_device(&mut self, name: &str, backend: &str, children: impl FnOnce(&mut Self)) {
        self.object(
            "OSDev",
            &format!("name=\"{name}\" subtype=\"{backend}\" osdev_type=\"1\""),
            |xml| {
                xml.info("Backend", backend);
                children(xml);
            },
        );
    }

    fn devices(&mut self, at: &str) {
        let model = self.model;
        for nic in model.nics.iter().filter(|nic| nic.at == at) {
            let is_rdma = nic.name.starts_with("mlx");
            let (kind, device) =
                if is_rdma { ("0207 [15b3:101b]", 3) } else { ("0200 [17db:0501]", 2) };
            let attributes = format!("name=\"{}\" osdev_type=\"{device}\"", nic.name);
            self.pci(&nic.pci, kind, |xml| xml.object("OSDev", &attributes, |_| {}));
        }
        for gpu in model.gpus.iter().filter(|gpu| gpu.at == at) {
            self.gpu(gpu);
        }
    }

    fn gpu(&mut self, gpu: &ModelGpu) {
        let (model, index) = (self.model, gpu.index);
        match gpu.vendor.as_str() {
            "amd" => self.pci(&gpu.pci, "0380 [1002:7408]", |xml| {
                for index in index..index + gpu.partitions.unwrap_or(1) {
                    xml.os_device(&format!("rsmi{index}"), "RSMI", |xml| {
                        xml.info("AMDUUID", &format!("{:x}", model.unique_id(index)));
                        gpu.board.inspect(|board| xml.info("AMDSerial", &format!("board{board}")));
                    });
                }
            }),
            "nvidia" => self.pci(&gpu.pci, "0302 [10de:20b0]", |xml| {
                xml.os_device(&format!("cuda{index}"), "CUDA", |_| {});
                xml.os_device(&format!("nvml{index}"), "NVML", |xml| {
                    xml.info("NVIDIAUUID", &model.nvidia_uuid(index));
                });
            }),
            _ => self.pci(&gpu.pci, "0380 [8086:0bd6]", |xml| {
                xml.os_device(&format!("opencl0d{index}"), "OpenCL", |_| {});
                xml.os_device(&format!("ze{index}"), "LevelZero", |xml| {
                    (0..2).for_each(|tile| {
                        xml.os_device(&format!("ze{index}.{tile}"), "LevelZero", |_| {})
                    });
                });
            }),
        }
    }

    fn distances(&mut self) {
        let model = self.model;
        let count = model.domains() * (1 + usize::from(model.hbm));
        if count < 2 {
            return;
        }
        let latency = |from: usize, to: usize| {
            let [a, b] = [from, to].map(|numa| numa % model.domains() / model.numa_per_package);
            if from == to { 10 } else { model.latency[usize::from(a != b)] }
        };
        let list = |tag: &str, numbers: Vec<u32>| {
            let text: String = numbers.iter().map(|number| format!("{number} ")).collect();
            format!(" <{tag} length=\"{}\">{text}</{tag}>", text.len())
        };
        self.line(&format!("<distances2 type=\"NUMANode\" nbobjs=\"{count}\" kind=\"5\" name=\"NUMALatency\" indexing=\"os\">"));
        self.line(&list("indexes", (0..count as u32).collect()));
        for from in 0..count {
            self.line(&list("u64values", (0..count).map(|to| latency(from, to)).collect()));
        }
        self.line("</distances2>");
    }
}
