//! `affinity-check plan`: the placement of a job, without running it.

mod request;
mod shapes;
mod spread;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::shapes::Shape;
use super::flags::JobOptions;
use super::output::{PictureFormat, Status, counted, print, to_json};
use super::picture;
use super::show::headline;
use super::source::{Here, Source};
use super::table::{Table, or_empty};
use crate::job::HeldGpu;
use crate::node::{PciAddress, models};
use crate::options::Origin;
use crate::plan::{Nearness, Placement, far_gpus, nearest_nics};
use crate::{CoreId, Cpu, GpuId, GpuIndex, IdSet, NumaId, Rank, Result, join, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub source: Source,
    /// The job's core ids, such as 0-15,32 [default: all]
    #[arg(long, value_name = "IDSET")]
    cores: Option<String>,
    /// The job's GPU ids as in R, or "" for none [default: all]
    #[arg(long, value_name = "IDSET")]
    gpus: Option<String>,
    /// Take cores and GPUs from a resource set, as `flux job info JOBID R` prints it
    #[arg(long, value_name = "R.json", conflicts_with_all = ["cores", "gpus"])]
    resources: Option<PathBuf>,
    /// The broker rank to take from the resource set [default: the whole job]
    #[arg(long, requires = "resources")]
    rank: Option<u32>,
    /// Tasks on the node, or in the whole job. With none of the next four flags, they have the whole node
    #[arg(short = 'n', long = "ntasks", value_name = "TASKS", required_unless_present = "request")]
    tasks: Option<usize>,
    #[command(flatten)]
    request: request::Request,
    #[command(flatten)]
    options: JobOptions,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PictureFormat,
}

#[derive(Serialize)]
struct JobReport<'a> {
    /// Those of the lowest rank.
    tasks: &'a [TaskReport<'a>],
    shapes: &'a [Report<'a>],
}

#[derive(Serialize)]
struct OptionReport<'a> {
    value: &'a str,
    origin: String,
}

#[derive(Serialize)]
struct MemoryReport<'a> {
    policy: String,
    numa: &'a IdSet<NumaId>,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<&'a IdSet<Rank>>,
    tasks: Vec<TaskReport<'a>>,
    notes: Vec<String>,
    /// Those that are not at their default.
    options: BTreeMap<&'static str, OptionReport<'a>>,
}

#[derive(Serialize)]
struct TaskReport<'a> {
    local_id: usize,
    cores: &'a IdSet<CoreId>,
    cpus: &'a Option<IdSet<Cpu>>,
    numa: IdSet<NumaId>,
    gpus: Vec<GpuReport<'a>>,
    locality: Nearness,
    nics: Vec<&'a str>,
    memory: Option<MemoryReport<'a>>,
    env: &'a BTreeMap<&'static str, String>,
    unset: &'a BTreeSet<&'static str>,
}

#[derive(Serialize)]
struct GpuReport<'a> {
    id: GpuId,
    index: GpuIndex,
    uuid: Option<&'a str>,
    pci: Option<PciAddress>,
    numa: &'a IdSet<NumaId>,
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let shapes = shapes::of_job(arguments, here)?;
    let mut reports: Vec<Report> = shapes.iter().map(Report::new).collect();
    let model = arguments
        .source
        .topology
        .as_deref()
        .filter(|name| models::named(name).is_some())
        .map(about_model);
    if arguments.format == PictureFormat::Json {
        reports[0].notes.extend(model.clone());
    }
    let options = &shapes[0].placement.job.options;
    print(&match arguments.format {
        PictureFormat::Text => {
            let provenance = options.given().next().map(|_| printable(&options.provenance()));
            let lines = provenance.into_iter().chain(model).map(|line| line + "\n");
            join(reports.iter().map(render), "\n") + &join(lines, "")
        }
        PictureFormat::Json if reports[0].ranks.is_none() => to_json(&reports[0])?,
        PictureFormat::Json => to_json(&JobReport { tasks: &reports[0].tasks, shapes: &reports })?,
        PictureFormat::Svg => {
            let pictures = shapes.iter().zip(&reports).map(|(shape, report)| {
                let (node, tasks) = (&shape.machine.node, counted(report.tasks.len(), "task"));
                let title = report.heading().unwrap_or(format!("{tasks} on {}", headline(node)));
                (title, node, picture::Holder::all_of(&shape.placement))
            });
            picture::draw(&Vec::from_iter(pictures))
        }
    })
}

fn about_model(name: &Path) -> String {
    let name = name.to_string_lossy().to_lowercase();
    let keeps_cores = ["frontier", "lumi"].contains(&name.as_str());
    let remark = if keeps_cores {
        "; the site keeps a core of each cache, as -o reserve=first-per-l3 does"
    } else {
        ""
    };
    format!("{name} is a model from its site's guide, and no recording{remark}")
}

impl<'a> Report<'a> {
    fn new(Shape { ranks, machine, placement }: &'a Shape) -> Self {
        let (node, Placement { job, plan, .. }) = (&machine.node, placement);
        let gpu = |&position: &usize| {
            let HeldGpu { id, gpu } = &job.allocation.gpus[position];
            let (uuid, numa) = (gpu.uuid.usable(), &gpu.locality.numa);
            GpuReport { id: *id, index: gpu.index, uuid, pci: gpu.pci, numa }
        };
        let memory =
            |(policy, numa): &'a (_, _)| MemoryReport { policy: format!("{policy}"), numa };
        let tasks = plan.tasks.iter().zip(nearest_nics(machine, job, &plan.tasks)).enumerate();
        let tasks = tasks.map(|(local_id, (task, nics))| TaskReport {
            local_id,
            cores: &task.cores,
            cpus: &task.cpus,
            numa: node.numa_of(task.cores.iter()),
            gpus: task.gpus.iter().map(gpu).collect(),
            locality: Nearness::of(node, &task.cores, &task.devices(job)),
            nics: nics.iter().map(|nic| nic.name.as_str()).collect(),
            memory: task.memory.as_ref().map(memory),
            env: &task.env.set,
            unset: &task.env.unset,
        });
        let option = |(name, value, origin): (_, _, &Origin)| {
            (name, OptionReport { value, origin: origin.to_string() })
        };
        Self {
            ranks: ranks.as_ref(),
            tasks: tasks.collect(),
            notes: [far_gpus(node, job, plan), plan.warnings.clone()].concat(),
            options: job.options.given().map(option).collect(),
        }
    }

    fn heading(&self) -> Option<String> {
        let ranks = self.ranks?;
        let (tasks, nodes) = (counted(self.tasks.len(), "task"), counted(ranks.len(), "node"));
        Some(format!("{tasks} on each of {nodes} (ranks {ranks})"))
    }
}

fn render(report: &Report) -> String {
    let headings = ["TASK", "CORES", "CPUS", "NUMA", "GPUS", "IDS", "LOCALITY", "NIC", "VARIABLES"];
    let mut table = Table::new(&headings);
    for task in &report.tasks {
        let numa = match &task.memory {
            Some(MemoryReport { policy, numa }) => format!("{} (mem: {policy} {numa})", task.numa),
            None => task.numa.to_string(),
        };
        table.row(&[&task.local_id, task.cores, &or_empty(task.cpus.as_ref()), &numa]);
        let indexes = join(task.gpus.iter().map(|gpu| gpu.index), ",");
        table.cells(&[&indexes, &join(task.gpus.iter().map(|gpu| gpu.id), ",")]);
        table.locality(task.locality);
        let variables = task.env.iter().map(|(name, value)| format!("{name}={value}"));
        table.cells(&[&task.nics.join(","), &join(variables, " ")]);
    }
    let notes = join(report.notes.iter().map(|note| format!("{note}\n")), "");
    or_empty(report.heading().map(|heading| heading + "\n")) + &table.render() + &notes
}
