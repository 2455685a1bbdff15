//! `affinity-check show`: a node's cores, NUMA domains, GPUs and NICs.

use serde::Serialize;

use super::check::Shape;
use super::output::{PictureFormat, Status, print, to_json};
use super::picture;
use super::source::{Here, Source};
use super::table::{Table, or_empty};
use crate::machine::Machine;
use crate::node::{Core, Domain, Gpu, Locality, Nic, Node, PciAddress, Vendor};
use crate::{CoreId, Cpu, GpuId, GpuIndex, IdSet, NumaId, Result, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub source: Source,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PictureFormat,
}

#[derive(Serialize)]
struct Report<'a> {
    hostname: &'a Option<String>,
    cores: Vec<CoreReport>,
    numa: &'a [Domain],
    gpus: Vec<GpuReport<'a>>,
    uncounted_gpus: Vec<GpuReport<'a>>,
    nics: &'a [Nic],
}

#[derive(Serialize)]
struct CoreReport {
    id: CoreId,
    cpus: IdSet<Cpu>,
    numa: NumaId,
    l3: Option<u32>,
}

#[derive(Serialize)]
struct GpuReport<'a> {
    id: Option<GpuId>,
    index: GpuIndex,
    vendor: Vendor,
    model: Option<&'a str>,
    uuid: Option<&'a str>,
    pci: Option<PciAddress>,
    partition: u32,
    #[serde(flatten)]
    locality: &'a Locality,
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let Machine { mut node, site, .. } = arguments.source.load(here)?;
    site.numbering.order(&mut node.gpus);
    print(&match arguments.format {
        PictureFormat::Text => render(&node),
        PictureFormat::Json => to_json(&describe(&node))?,
        PictureFormat::Svg => picture::draw(&[(headline(&node), &node, Vec::new())]),
    })
}

pub fn headline(node: &Node) -> String {
    let host = printable(node.hostname.as_deref().unwrap_or("node"));
    format!("{host}: {}", Shape::of(node).summary())
}

fn with_ids(node: &Node) -> impl Iterator<Item = (Option<GpuId>, &Gpu)> {
    let ids = (0..node.gpus.len() as u32).map(|id| Some(GpuId(id)));
    ids.chain(std::iter::repeat(None)).zip(node.all_gpus())
}

fn describe(node: &Node) -> Report<'_> {
    let core = |(id, &Core { numa, l3, .. })| CoreReport { id, cpus: node.cpus_of([id]), numa, l3 };
    let gpus = with_ids(node).map(|(id, gpu)| GpuReport {
        id,
        index: gpu.index,
        vendor: gpu.vendor,
        model: gpu.model.as_deref(),
        uuid: gpu.uuid.usable(),
        pci: gpu.pci,
        partition: gpu.partition,
        locality: &gpu.locality,
    });
    let (gpus, uncounted_gpus) = gpus.partition(|gpu| gpu.id.is_some());
    let cores = (0..).map(CoreId).zip(&node.cores).map(core).collect();
    let Node { hostname, domains, nics, .. } = node;
    Report { hostname, cores, numa: domains, gpus, uncounted_gpus, nics }
}

fn render(node: &Node) -> String {
    let mut domains = Table::new(&["NUMA", "PACKAGE", "CORES", "CPUS", "L3", "MEMORY"]);
    for domain in &node.domains {
        let cores: IdSet<CoreId> =
            node.core_ids().iter().filter(|&id| node.core(id).numa == domain.id).collect();
        let mut caches: Vec<u32> = cores.iter().filter_map(|id| node.core(id).l3).collect();
        caches.dedup();
        let memory = format!("{:.0} GiB", domain.memory as f64 / f64::from(1 << 30));
        let (package, cpus) = (or_empty(domain.package), node.cpus_of(cores.iter()));
        domains.row(&[&domain.id, &package, &cores, &cpus, &caches.len(), &memory]);
    }
    let mut out = format!("{}\n\n{}", headline(node), domains.render());

    let mut gpus = Table::new(&["GPU ID", "INDEX", "VENDOR", "PCI", "NUMA", "CORES", "UUID"]);
    for (id, gpu) in with_ids(node) {
        let (id, pci, cores) = (or_empty(id), or_empty(gpu.pci), node.cores_of(&gpu.locality.cpus));
        let (numa, uuid) = (&gpu.locality.numa, gpu.uuid.describe());
        gpus.row(&[&id, &gpu.index, &gpu.vendor, &pci, numa, &cores, &uuid]);
    }
    if node.all_gpus().next().is_some() {
        out.extend(["\n", &gpus.render()]);
    }
    if !node.uncounted_gpus.is_empty() {
        out += "Flux does not count the GPUs without an id.\n";
    }

    let mut nics = Table::new(&["NIC", "FABRIC", "PCI", "NUMA", "CORES"]);
    for Nic { name, fabric, pci, locality, .. } in &node.nics {
        let cores = node.cores_of(&locality.cpus);
        nics.row(&[name, &format!("{fabric:?}"), pci, &locality.numa, &cores]);
    }
    if !node.nics.is_empty() {
        out.extend(["\n", &nics.render()]);
    }
    out
}
