//! `affinity-check verify`: what each task of a job really got, under any binder.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::check::{Finding, Kind, Severity};
use super::output::{Format, Status, counted, listed, print};
use super::runtime::{self, Proof};
use super::source::{Here, Source};
use super::table::{BAD, GOOD, Table, or_empty};
use crate::job::{Allocation, Job, Slots, visible};
use crate::launcher::{Seat, Told};
use crate::machine::Machine;
use crate::node::{Gpu, Node};
use crate::options::Options;
use crate::plan::{Nearness, Verdict, place};
use crate::variables::{self, DEVICE_LISTS, NO_GPU, NO_ZE_DEVICE, Variables};
use crate::{Context, CoreId, Cpu, GpuIndex, IdSet, NumaId, Rank, Result, join, printable, sys};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    seat: Told,
    /// Also ask CUDA, ROCr, HIP or Level Zero which GPUs each task has
    #[arg(long)]
    runtime: bool,
    /// How long to wait for the node's other tasks, and for a runtime
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The form of the report; JSON is one line for each node
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What a task finds by itself. Its cgroup may hide GPUs from it alone.
#[derive(Serialize, Deserialize)]
struct Observation {
    cpus: IdSet<Cpu>,
    memory: Option<String>,
    variables: Variables,
    gpus: Vec<Gpu>,
    proof: Proof,
}

#[derive(Serialize)]
struct Report {
    host: String,
    status: Status,
    tasks: Vec<TaskReport>,
    findings: Vec<Finding>,
    /// For how many tasks each runtime showed those GPUs.
    runtimes: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct TaskReport {
    local_id: usize,
    cores: IdSet<CoreId>,
    cpus: IdSet<Cpu>,
    numa: IdSet<NumaId>,
    memory: Option<String>,
    gpus: Vec<GpuIndex>,
    locality: Nearness,
    env: Variables,
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let seat = Seat::find(arguments.seat, &here.variables)?;
    let (cpus, memory) = (sys::current_cpus()?, sys::current_memory_policy());
    let machine = arguments.source.load_in_task(here)?;
    let slots = Slots::of(&machine.node, &machine.site)?.all;
    let variables = variables::inherited_from(&here.variables);
    let gpus = visible::gpus(&machine.node, &variables);
    let mut patience = Duration::from_secs(arguments.timeout.into());
    let mut proof = Proof::default();
    if arguments.runtime {
        proof = runtime::check_task(
            &machine.node,
            &here.variables,
            &gpus,
            &format!("task {}", seat.rank),
            patience,
        );
        // Another task may have waited for each of its runtimes.
        patience *= 5;
    }
    let own = Observation { cpus, memory, variables, gpus, proof };
    let report = |observations| {
        let report = judge(&machine, &slots, observations);
        print(&match arguments.format {
            Format::Text => report.render(),
            Format::Json => serde_json::to_string(&report).context("JSON")? + "\n",
        })?;
        Ok(report.status)
    };
    if seat.size == 1 {
        return report(vec![own]);
    }

    let observations = seat.meet("verify", &own, patience).context("meeting the job's tasks")?;
    // The report comes first: a launcher may end the job as soon as one task has failed.
    let status = (seat.rank == 0).then(|| report(observations));
    let verdicts = seat.meet("verdict", &status.clone().and_then(Result::ok), patience);
    let told = || verdicts.context("no verdict").map(|all| all[0].unwrap_or(Status::Unreadable));
    status.unwrap_or_else(told)
}

/// Tasks that share a GPU share its `slots`, which are on none of their own cores.
fn judge(machine: &Machine, slots: &IdSet<Cpu>, observations: Vec<Observation>) -> Report {
    let node = &machine.node;
    let all_gpus = visible::union(observations.iter().flat_map(|seen| &seen.gpus));
    let (mut tasks, mut proof) = (Vec::new(), Proof::default());
    for (local_id, seen) in observations.into_iter().enumerate() {
        let Observation { cpus, memory, variables: env, gpus: own, proof: shown } = seen;
        proof.add(shown);
        let cores = node.cores_of(&Slots::aside(slots, &cpus));
        let numa = node.numa_of(cores.iter());
        let locality = Nearness::of(node, &cores, &Vec::from_iter(&own));
        let gpus = own.iter().map(|gpu| gpu.index).collect();
        tasks.push(TaskReport { local_id, cores, cpus, numa, memory, gpus, locality, env });
    }
    let mut findings = gpu_findings(machine, &tasks, all_gpus);
    findings.extend(overlap(&tasks, slots).into_iter().chain(memory(node, &tasks)));
    findings.extend(proof.findings);
    findings.sort();
    let has_failed = findings.iter().any(|finding| finding.severity == Severity::Fail);
    let status = if has_failed { Status::Fail } else { Status::Pass };
    Report { host: sys::hostname(), status, tasks, findings, runtimes: proof.confirmed }
}

/// Names the tasks that meet a condition, if any do.
fn which(tasks: &[TaskReport], condition: impl Fn(&TaskReport) -> bool) -> Option<String> {
    let found = tasks.iter().filter(|task| condition(task));
    listed("task", found.map(|task| Rank(task.local_id as u32)))
}

fn overlap(tasks: &[TaskReport], slots: &IdSet<Cpu>) -> Option<Finding> {
    let (mut used, mut shared, mut cores) = (IdSet::default(), IdSet::default(), IdSet::default());
    for task in tasks {
        shared.extend(task.cpus.iter().filter(|&cpu| used.contains(cpu) && !slots.contains(cpu)));
        used.add(&task.cpus);
        cores.add(&task.cores);
    }
    let sharers = which(tasks, |task| task.cpus.intersects(&shared))?;
    Some(if tasks.len() > cores.len() {
        let (tasks, cores) = (counted(tasks.len(), "task"), counted(cores.len(), "core"));
        Kind::Crowded.found(format!("{tasks} have {cores} between them"))
    } else {
        Kind::Overlap.found(format!("{sharers} share CPUs {shared}"))
    })
}

fn memory(node: &Node, tasks: &[TaskReport]) -> Option<Finding> {
    let is_far = |task: &TaskReport| {
        let policy = task.memory.as_ref().and_then(|policy| policy.rsplit_once(':'));
        let named = policy.and_then(|(_, domains)| domains.parse::<IdSet<NumaId>>().ok());
        let mut beside = node.domains.iter().filter(|domain| domain.cpus.intersects(&task.cpus));
        named.is_some_and(|named| !beside.any(|domain| named.contains(domain.id)))
    };
    let far = which(tasks, is_far)?;
    Some(Kind::FarMemory.found(format!("the memory policy of {far} names no domain of its CPUs")))
}

fn gpu_findings(machine: &Machine, tasks: &[TaskReport], gpus: Vec<Gpu>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let having = |verdict| which(tasks, |task| task.locality.verdict == verdict);
    // A list that names devices and still leaves none has cancelled against another, or is wrong.
    let names_gpus = |task: &TaskReport| {
        let mut lists = DEVICE_LISTS.iter().filter_map(|&name| task.env.get(name)).peekable();
        lists.peek().is_some()
            && lists.all(|list| ![NO_GPU, NO_ZE_DEVICE, "NoDevFiles"].contains(&list.as_str()))
    };
    let has_gpus = machine.node.all_gpus().next().is_some();
    let is_due_one = |task: &TaskReport| has_gpus && (!gpus.is_empty() || names_gpus(task));
    if let Some(without) = which(tasks, |task| task.gpus.is_empty() && is_due_one(task)) {
        let evidence = format!("the variables of {without} leave no GPU visible");
        findings.push(Kind::WithoutGpu.found(evidence));
    }
    if let Some(unknown) = having(Verdict::Unknown) {
        let evidence = format!("the topology does not say where the GPUs of {unknown} are");
        findings.push(Kind::UnknownLocality.found(evidence));
    }
    let given: usize = tasks.iter().map(|task| task.gpus.len()).sum();
    if given > gpus.len() {
        let (tasks, gpus) = (counted(tasks.len(), "task"), counted(gpus.len(), "GPU"));
        findings.push(Kind::SharedGpu.found(format!("{tasks} see {gpus} between them")));
    }

    let is_divided = given == gpus.len().max(tasks.len());
    let near: usize = tasks.iter().map(|task| task.locality.near_cores).sum();
    let can_be_nearer = best_near_cores(machine, tasks, gpus).is_some_and(|best| best > near);
    if let Some(far) = having(Verdict::Far) {
        let kind = if can_be_nearer { Kind::Far } else { Kind::FarByAllocation };
        findings.push(kind.found(format!("no core of {far} is in a NUMA domain of its GPUs")));
    } else if is_divided && let Some(some) = having(Verdict::Partial) {
        let kind = if can_be_nearer { Kind::Far } else { Kind::PartlyFar };
        findings.push(kind.found(format!("some cores or GPUs of {some} are far from the others")));
    }
    findings
}

/// What the planner would make of the cores and GPUs that the tasks have between them.
fn best_near_cores(machine: &Machine, tasks: &[TaskReport], gpus: Vec<Gpu>) -> Option<usize> {
    let node = &machine.node;
    let cores = tasks.iter().flat_map(|task| task.cores.iter()).collect();
    let allocation = Allocation::of_devices(node, cores, gpus);
    let mut job = Job::new(allocation, tasks.len(), Options::default());
    job.options.default_to_per_task();
    let best = place(machine, &job).ok()?.plan.tasks;
    Some(best.iter().map(|task| task.nearness(node, &job).near_cores).sum())
}

impl Report {
    fn render(&self) -> String {
        let headings = ["TASK", "CORES", "CPUS", "NUMA", "MEMORY", "GPUS", "LOCALITY"];
        let mut table = Table::new(&headings);
        for TaskReport { local_id, cores, cpus, numa, memory, gpus, locality, .. } in &self.tasks {
            table.row(&[local_id, cores, cpus, numa, &or_empty(memory.as_ref()), &join(gpus, ",")]);
            table.locality(*locality);
        }
        let (word, style) =
            if self.status == Status::Pass { ("PASS", GOOD) } else { ("FAIL", BAD) };
        let findings = join(self.findings.iter().map(|finding| finding.render(None)), "");
        let (table, runtimes) = (table.render(), runtime::summary(&self.runtimes));
        format!("{table}{runtimes}{findings}{style}{word}{style:#}: {}\n", printable(&self.host))
    }
}
