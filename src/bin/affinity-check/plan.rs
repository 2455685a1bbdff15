//! `affinity-check plan`: the placement of a job, without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anstyle::Style;
use job_affinity::error::join;
use job_affinity::ids::{CoreId, Cpu, GpuId, GpuIndex, IdSet, NumaId, Rank};
use job_affinity::node::PciAddress;
use job_affinity::plan::{Nearness, TaskPlan, Verdict, far_gpus};
use job_affinity::request::{GpuTable, HeldGpu, KEYS, Mode, Numbering, Options, RankResources};
use job_affinity::{Context, Node, Request, Result, bail, plan};
use serde::Serialize;

use crate::fleet::read_resources;
use crate::output::{PictureFormat, Status, counted, print, to_json};
use crate::picture;
use crate::show::headline;
use crate::spread::{Part, spread};
use crate::table::{BAD, DOUBTFUL, GOOD, Table};
use crate::topology::Source;

#[derive(clap::Args)]
#[command(after_help = options_help())]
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
    /// An option of the job; see below
    #[arg(short = 'o', long = "setopt", value_name = "KEY=VALUE")]
    options: Vec<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PictureFormat,
}

fn options_help() -> String {
    let line = |key: &job_affinity::request::Key| {
        format!("  {:<14}{}\n  {:<14}{}", key.name, key.effect, "", key.values).replace('`', "")
    };
    format!(
        "Options of a job (gpu-affinity is per-task unless given):\n{}",
        join(KEYS.iter().map(line), "\n")
    )
}

#[derive(Serialize)]
struct JobReport<'a> {
    /// Those of the lowest rank.
    tasks: &'a [TaskReport<'a>],
    shapes: &'a [Report<'a>],
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<&'a IdSet<Rank>>,
    tasks: Vec<TaskReport<'a>>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct TaskReport<'a> {
    local_id: usize,
    cores: &'a IdSet<CoreId>,
    cpus: &'a Option<IdSet<Cpu>>,
    numa: IdSet<NumaId>,
    gpus: Vec<GpuReport<'a>>,
    locality: Nearness,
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
    let mut options = Options::default();
    arguments.options.iter().try_for_each(|list| options.apply(list))?;
    options.gpu.mode.get_or_insert(Mode::PerTask);
    let node = arguments.source.load()?;
    let table = GpuTable::of_node(&node, Numbering::Topology);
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
            .enumerate()
            .map(|(id, task)| describe(&node, request, id, task))
            .collect(),
        notes: far_gpus(&node, request, plan),
    });
    let reports: Vec<Report> = reports.collect();
    print(&match arguments.format {
        PictureFormat::Text => join(reports.iter().map(render), "\n"),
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
    let mut table =
        Table::new(&["TASK", "CORES", "CPUS", "NUMA", "GPUS", "IDS", "LOCALITY", "VARIABLES"]);
    for task in &report.tasks {
        table
            .row()
            .cell(task.local_id)
            .cell(task.cores)
            .optional(task.cpus.as_ref())
            .cell(&task.numa)
            .cell(join(task.gpus.iter().map(|gpu| gpu.index), ","))
            .cell(join(task.gpus.iter().map(|gpu| gpu.id), ","))
            .styled(task.locality, style_of(task.locality.verdict))
            .cell(join(task.env.iter().map(|(name, value)| format!("{name}={value}")), " "));
    }
    report.heading().map(|heading| heading + "\n").unwrap_or_default()
        + &table.render()
        + &join(report.notes.iter().map(|note| format!("{note}\n")), "")
}
