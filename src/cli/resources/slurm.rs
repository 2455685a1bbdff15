//! The lines of slurm.conf and gres.conf that give Slurm a node's locality. Slurm keeps a GPU's jobs
//! within its socket, so each group of a level is declared a socket.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::tree::{Level, groups};
use crate::cli::output::Format;
use crate::node::{Gpu, Node, Vendor};
use crate::{CoreId, IdSet, Result, bail, hostlist};

/// One kind of node, each line without its `NodeName`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Lines {
    /// What makes slurmd count those sockets, unless they are the packages.
    parameter: Option<&'static str>,
    node: String,
    gres: Vec<String>,
}

impl Lines {
    pub fn of(node: &Node, level: Level) -> Result<Self> {
        node.check_cores(&node.core_ids())?;
        let sockets = groups(node, level);
        let (width, threads) = (sockets[0].len(), node.cores[0].cpus.len());
        let is_regular = |(number, cores): (usize, &IdSet<CoreId>)| {
            *cores == IdSet::below((number + 1) * width).without(&IdSet::below(number * width))
        };
        if node.cores.iter().any(|core| core.cpus.len() != threads) {
            bail!("its cores have different numbers of threads, which Slurm cannot describe");
        } else if !sockets.iter().enumerate().all(is_regular) {
            bail!(
                "Slurm needs sockets of one size; choose a coarser --level, or record the whole node"
            );
        }
        let parameter = match level {
            _ if sockets == groups(node, Level::Socket) => None,
            Level::L3 => Some("l3cache_as_socket"),
            _ => Some("numa_node_as_socket"),
        };
        // A GRES number is a position in gres.conf, and Slurm gives it to the runtime as an index.
        let mut gpus = Vec::from_iter(node.all_gpus());
        gpus.sort_by_key(|gpu| (gpu.vendor_order(), gpu.pci));
        gpus.dedup_by(|a, b| a.is_same(b));
        let line = |gpu: &&Gpu| {
            let beside = node.cores_of(&gpu.locality.cpus);
            let own = sockets.iter().filter(|cores| cores.intersects(&beside));
            let cores = own.fold(IdSet::default(), IdSet::with);
            let cores = if cores.is_empty() { node.core_ids() } else { cores };
            // Slurm would set every vendor's variable, and HIP applies CUDA's on top of ROCr's.
            let flags = match gpu.vendor {
                Vendor::Amd => " Flags=amd_gpu_env",
                Vendor::Nvidia => " Flags=nvidia_gpu_env",
                Vendor::Intel => " Flags=intel_gpu_env",
                Vendor::Unknown => "",
            };
            Ok(format!("Name=gpu File={} Cores={cores}{flags}", device_file(gpu)?))
        };
        // Only NVIDIA's driver knows its files, and Slurm then asks it for the cores too.
        let gres = if !gpus.is_empty()
            && gpus.iter().all(|gpu| (gpu.vendor, gpu.minor) == (Vendor::Nvidia, None))
        {
            vec!["AutoDetect=nvml".to_owned()]
        } else {
            gpus.iter().map(line).collect::<Result<_>>()?
        };
        let mut node =
            format!("Sockets={} CoresPerSocket={width} ThreadsPerCore={threads}", sockets.len());
        if !gpus.is_empty() {
            node += &format!(" Gres=gpu:{}", gpus.len());
        }
        Ok(Self { parameter, node, gres })
    }
}

fn device_file(gpu: &Gpu) -> Result<String> {
    Ok(match (gpu.vendor, gpu.minor, gpu.pci) {
        (Vendor::Nvidia, Some(minor), _) => format!("/dev/nvidia{minor}"),
        (_, Some(minor), _) => format!("/dev/dri/renderD{minor}"),
        (Vendor::Amd | Vendor::Intel, _, Some(pci)) if gpu.partitions == 1 => {
            format!("/dev/dri/by-path/pci-{pci}-render")
        }
        _ => bail!(
            "only its driver knows the file of GPU {}; run this on the node itself",
            gpu.index
        ),
    })
}

pub fn write(kinds: &BTreeMap<Lines, Vec<String>>, format: Format) -> String {
    let parameters = BTreeSet::from_iter(kinds.keys().filter_map(|lines| lines.parameter));
    let mut main = Vec::from_iter(parameters.iter().map(|word| format!("SlurmdParameters={word}")));
    if kinds.keys().any(|lines| !lines.gres.is_empty()) {
        main.push("GresTypes=gpu".to_owned());
    }
    let mut gres = Vec::new();
    for (lines, hosts) in kinds {
        let hosts = hostlist::compress(hosts);
        main.push(format!("NodeName={hosts} {}", lines.node));
        gres.extend(lines.gres.iter().map(|line| format!("NodeName={hosts} {line}")));
    }
    let [main, gres] =
        [main, gres].map(|lines| String::from_iter(lines.into_iter().map(|line| line + "\n")));
    match format {
        Format::Text => format!("# slurm.conf\n{main}\n# gres.conf\n{gres}"),
        Format::Json => format!("{}\n", json!({ "slurm.conf": main, "gres.conf": gres })),
    }
}

/// A host's name as Slurm takes it. It comes from a file, and must not end its line or its word.
pub fn node_name(host: &str) -> Result<String> {
    let short = hostlist::short_name(host);
    if short.is_empty() || !short.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        bail!(
            "{} is no name for a Slurm node; name each XML file after its host",
            crate::quote(host)
        );
    }
    Ok(short.to_owned())
}
