//! `affinity-check plan`: the placement of a job, without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anstyle::Style;
use job_affinity::error::{join, printable};
use job_affinity::ids::{CoreId, Cpu, GpuId, GpuIndex, IdSet, NumaId, Rank};
use job_affinity::node::{Nic, PciAddress};
use job_affinity::plan::{Nearness, TaskPlan, Verdict, far_gpus, nearest_nics};
use job_affinity::request::{GpuTable, HeldGpu, RankResources};
use job_affinity::{Context, Node, Request, Result, bail, plan};
use serde::Serialize;

use crate::fleet::read_resources;
use crate::job_options::JobOptions;
use crate::output::{PictureFormat, Status, counted, print, to_json};
use crate::picture;
use crate::show::headline;
use crate::spread::{Part, spread};
use crate::table::{BAD, DOUBTFUL, GOOD, Table};
use crate::topology::Source;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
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
    /// Tasks on the node, or in the whole job
    #[arg(short = 'n', long = "ntasks", value_name = "TASKS")]
    tasks: usize,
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

pub fn run(arguments: &Arguments) -> Result<Status> {
    let options = arguments.options.over(arguments.source.site()?)?;
    let node = arguments.source.load()?;
    let table = GpuTable::of_node(&node, options.numbering);
    let place = |Part { ranks, resources: RankResources { cores, gpus }, tasks }| {
        node.check_cores(&cores)?;
        if cores.is_empty() {
            bail!("the job has no cores; give it at least one");
        }
        let request = Request::new(table.allocate(&node, cores, &gpus)?, tasks, options.clone());
        Ok((ranks, plan(&node, &request)?, request))
    };
    let placed: Vec<_> = parts(arguments, &node)?.into_iter().map(place).collect::<Result<_>>()?;

    let reports = placed.iter().map(|(ranks, plan, request)| Report {
        ranks: ranks.as_ref(),
        tasks: plan
            .tasks
            .iter()
            .zip(nearest_nics(&node, request, &plan.tasks))
            .enumerate()
            .map(|(id, (task, nics))| describe(&node, request, id, task, &nics))
            .collect(),
        notes: [far_gpus(&node, request, plan), plan.warnings.clone()].concat(),
        options: options
            .given()
            .map(|(name, value, origin)| (name, OptionReport { value, origin: origin.to_string() }))
            .collect(),
    });
    let reports: Vec<Report> = reports.collect();
    print(&match arguments.format {
        PictureFormat::Text => {
            let provenance =
                options.given().next().map(|_| printable(&options.provenance()) + "\n");
            join(reports.iter().map(render), "\n") + &provenance.unwrap_or_default()
        }
        PictureFormat::Json if reports[0].ranks.is_none() => to_json(&reports[0])?,
        PictureFormat::Json => to_json(&JobReport { tasks: &reports[0].tasks, shapes: &reports })?,
        PictureFormat::Svg => {
            let title = |report: &Report| {
                report.heading().unwrap_or(format!(
                    "{} on {}",
                    counted(report.tasks.len(), "task"),
                    headline(&node)
                ))
            };
            let jobs = placed
                .iter()
                .zip(&reports)
                .map(|((_, plan, request), report)| (title(report), Some((request, plan))));
            picture::draw(&node, &Vec::from_iter(jobs))
        }
    })
}

fn parts(arguments: &Arguments, node: &Node) -> Result<Vec<Part>> {
    let resources = match (&arguments.resources, arguments.rank) {
        (Some(path), Some(rank)) => read_resources(path)?.of_rank(Rank(rank))?.clone(),
        (Some(path), None) => return spread(&read_resources(path)?, arguments.tasks),
        (None, _) => {
            let cores = arguments.cores.as_deref().map_or(Ok(node.core_ids()), str::parse);
            let gpus =
                arguments.gpus.as_deref().map_or(Ok(IdSet::below(node.gpus.len())), str::parse);
            RankResources { cores: cores.context("--cores")?, gpus: gpus.context("--gpus")? }
        }
    };
    Ok(vec![Part { ranks: None, resources, tasks: arguments.tasks }])
}

impl Report<'_> {
    fn heading(&self) -> Option<String> {
        self.ranks.map(|ranks| {
            format!(
                "{} on each of {} (ranks {ranks})",
                counted(self.tasks.len(), "task"),
                counted(ranks.len(), "node")
            )
        })
    }
}

fn describe<'a>(
    node: &Node,
    request: &'a Request,
    local_id: usize,
    task: &'a TaskPlan,
    nics: &[&'a Nic],
) -> TaskReport<'a> {
    let gpu = |&position: &usize| {
        let HeldGpu { id, gpu } = &request.allocation.gpus[position];
        GpuReport {
            id: *id,
            index: gpu.index,
            uuid: gpu.uuid.usable(),
            pci: gpu.pci,
            numa: &gpu.locality.numa,
        }
    };
    TaskReport {
        local_id,
        cores: &task.cores,
        cpus: &task.cpus,
        numa: node.numa_of(task.cores.iter()),
        gpus: task.gpus.iter().map(gpu).collect(),
        locality: Nearness::of(node, &task.cores, &task.devices(request)),
        nics: nics.iter().map(|nic| nic.name.as_str()).collect(),
        memory: task
            .memory
            .as_ref()
            .map(|(policy, numa)| MemoryReport { policy: policy.to_string(), numa }),
        env: &task.env.set,
        unset: &task.env.unset,
    }
}

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Near => GOOD,
        Verdict::Partial | Verdict::Unknown => DOUBTFUL,
        Verdict::Far => BAD,
        Verdict::NoGpu => Style::new(),
    }
}

fn render(report: &Report) -> String {
    let mut table = Table::new(&[
        "TASK",
        "CORES",
        "CPUS",
        "NUMA",
        "GPUS",
        "IDS",
        "LOCALITY",
        "NIC",
        "VARIABLES",
    ]);
    for task in &report.tasks {
        table
            .row()
            .cell(task.local_id)
            .cell(task.cores)
            .optional(task.cpus.as_ref())
            .cell(match &task.memory {
                Some(MemoryReport { policy, numa }) => {
                    format!("{} (mem: {policy} {numa})", task.numa)
                }
                None => task.numa.to_string(),
            })
            .cell(join(task.gpus.iter().map(|gpu| gpu.index), ","))
            .cell(join(task.gpus.iter().map(|gpu| gpu.id), ","))
            .styled(task.locality, style_of(task.locality.verdict))
            .cell(task.nics.join(","))
            .cell(join(task.env.iter().map(|(name, value)| format!("{name}={value}")), " "));
    }
    report.heading().map(|heading| heading + "\n").unwrap_or_default()
        + &table.render()
        + &join(report.notes.iter().map(|note| format!("{note}\n")), "")
}
