//! `affinity-check plan`: the placement of a job, without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anstyle::Style;
use job_affinity::error::join;
use job_affinity::ids::{CoreId, Cpu, GpuId, GpuIndex, IdSet, NumaId, Rank};
use job_affinity::node::PciAddress;
use job_affinity::plan::{Nearness, TaskPlan, Verdict, far_gpus};
use job_affinity::request::{
    GpuTable, HeldGpu, KEYS, Mode, Numbering, Options, RankResources, Resources,
};
use job_affinity::{Context, Node, Request, Result, bail, plan, text};
use serde::Serialize;

use crate::table::{BAD, DOUBTFUL, GOOD, Table};
use crate::topology::Source;
use crate::{Format, to_json};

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
    /// The broker rank to take from the resource set
    #[arg(long, requires = "resources")]
    rank: Option<u32>,
    /// Tasks on the node
    #[arg(short = 'n', long = "ntasks", value_name = "TASKS")]
    tasks: usize,
    /// An option of the job; see below
    #[arg(short = 'o', long = "setopt", value_name = "KEY=VALUE")]
    options: Vec<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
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
struct Report<'a> {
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

pub fn run(arguments: &Arguments) -> Result<String> {
    let mut options = Options::default();
    arguments.options.iter().try_for_each(|list| options.apply(list))?;
    options.gpu.mode.get_or_insert(Mode::PerTask);
    let node = arguments.source.load()?;
    let RankResources { cores, gpus } = resources(arguments, &node)?;
    node.check_cores(&cores)?;
    if cores.is_empty() {
        bail!("the job has no cores; give it at least one");
    }
    let allocation = GpuTable::of_node(&node, Numbering::Topology).allocate(&node, cores, &gpus)?;
    let request = Request::new(allocation, arguments.tasks, options);
    let plan = plan(&node, &request)?;

    let tasks = plan.tasks.iter().enumerate().map(|(id, task)| describe(&node, &request, id, task));
    let report = Report { tasks: tasks.collect(), notes: far_gpus(&node, &request, &plan) };
    match arguments.format {
        Format::Text => Ok(render(&report)),
        Format::Json => to_json(&report),
    }
}

fn resources(arguments: &Arguments, node: &Node) -> Result<RankResources> {
    let Some(path) = &arguments.resources else {
        let cores = arguments.cores.as_deref().map_or(Ok(node.core_ids()), str::parse);
        let gpus = arguments.gpus.as_deref().map_or(Ok(IdSet::below(node.gpus.len())), str::parse);
        return Ok(RankResources {
            cores: cores.context("--cores")?,
            gpus: gpus.context("--gpus")?,
        });
    };
    let resources = Resources::parse(&text::read(path)?).context(path.display())?;
    let ranks = resources.ranks();
    let rank = match (arguments.rank, ranks.first()) {
        (Some(rank), _) => Rank(rank),
        (None, Some(only)) if ranks.len() == 1 => only,
        _ => bail!("{} has ranks {ranks:?}; choose one with --rank", path.display()),
    };
    resources.of_rank(rank).cloned()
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
    table.render() + &join(report.notes.iter().map(|note| format!("{note}\n")), "")
}
