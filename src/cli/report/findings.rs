//! What a job's records show to be wasteful or wrong, with the likely fix.

use serde::Serialize;

use super::jobs::Job;
use super::usage::{Seconds, lifetime};
use crate::cli::output::{abridged, counted, listed};
use crate::plan::Verdict;
use crate::record::{Busy, Record, Task};
use crate::{IdSet, Rank};

/// Below this many seconds, a job's launch outweighs its work.
const SHORTEST: f64 = 1.0;
pub const FAILED: &str = "failed";
const COLLAPSED: &str = "threads-collapsed";
const FAR: &str = "gpu-far";
/// Those that fail a running job too, unlike mere waste.
pub const FAULTS: [&str; 3] = [FAILED, COLLAPSED, FAR];

#[derive(Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub evidence: String,
    pub remedy: &'static str,
}

pub fn of(job: &Job) -> Vec<Finding> {
    let findings = if job.is_instance {
        vec![empty_instance(job)]
    } else {
        let cores = narrowed_masks(job).or_else(|| surplus_cores(job)).or_else(|| idle_cores(job));
        vec![cores, idle_gpus(job), far_gpus(job), straggler(job)]
    };
    findings
        .into_iter()
        .chain([failure(job), missing_nodes(job), unfinished(job)])
        .flatten()
        .collect()
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole)
}

/// The job was allocated far more cores than its tasks asked for, and did not use them either.
fn surplus_cores(job: &Job) -> Option<Finding> {
    let (asked, seconds) = (&job.records[0].job, job.figures.core_seconds);
    let (each, tasks) = (asked.cores_per_task? as usize, job.figures.tasks);
    let (cores, gpus) = (job.cores(), job.gpus());
    if cores <= 2 * each * tasks || seconds.used? > seconds.allocated / 2.0 {
        return None;
    }
    let spelled = |count: usize| if count == 1 { "one".to_owned() } else { count.to_string() };
    let (gpus_each, nodes) = (asked.gpus_per_task.unwrap_or(0) as usize, job.records.len());
    let wanted = gpus_each * tasks;
    // The tasks' GPUs would not have fitted on one node fewer.
    let (cause, remedy) = if wanted > gpus - gpus / nodes && 2 * wanted > gpus {
        let plural = if gpus_each > 1 { "s" } else { "" };
        (
            format!("the request of {} GPU{plural} a task set the node count", spelled(gpus_each)),
            "none, if the GPUs do the work; otherwise give each task more cores, or let tasks share GPUs",
        )
    } else {
        let remedy = "ask for fewer nodes, for shared ones, or for more tasks or cores a task";
        ("the job was given whole nodes".to_owned(), remedy)
    };
    let (cores, nodes) = (counted(cores, "core"), counted(nodes, "node"));
    let tasks = counted(tasks, &format!("{}-core task", spelled(each)));
    let evidence = format!("{cores} on {nodes} for {tasks}: {cause}");
    Some(Finding { name: "cores-surplus", evidence, remedy })
}

/// A GPU job's cores may rightly wait for its GPUs, so it is judged by CPU time only if it asked for
/// nodes, and its tasks did not even keep a thread each busy.
fn idle_cores(job: &Job) -> Option<Finding> {
    let (used, allocated) = (job.figures.core_seconds.used?, job.figures.core_seconds.allocated);
    let time = job.figures.run_time?;
    let is_asleep =
        job.records[0].job.cores_per_task.is_none() && used < time * job.figures.tasks as f64 / 4.0;
    let is_judged = (job.figures.gpu_seconds.allocated == 0.0 || is_asleep) && time >= SHORTEST;
    (is_judged && used < allocated / 4.0).then(|| Finding {
        name: "cores-idle",
        evidence: format!("the tasks used {} of the allocated core time", percent(used, allocated)),
        remedy: "ask for fewer cores, or find what the tasks wait for; check their thread counts",
    })
}

/// A task's busy threads have filled a small part of its share of the job, and could not leave it.
fn narrowed_masks(job: &Job) -> Option<Finding> {
    let narrowed = |record: &Record, task: &Task| {
        let (Busy { threads, cpus }, (start, end)) = (task.busy.as_ref()?, lifetime(task)?);
        let even = record.allocation.cores.len().div_ceil(record.tasks.len());
        let share = task.cores.as_ref().map_or(even, |cores| cores.len().min(even));
        let is_full = task.cpu_seconds? >= 0.4 * (end - start) * cpus.len() as f64;
        (is_full && *threads > cpus.len() && 2 * cpus.len() <= share).then(|| {
            let (given, kept) = (
                task.cpus.as_ref().unwrap_or(&record.allocation.cpus),
                listed("CPU", cpus.iter()).unwrap_or_default(),
            );
            format!(
                "task {} was given CPUs {given}, and kept its {threads} busy threads on {kept}",
                task.rank
            )
        })
    };
    Some(Finding {
        name: COLLAPSED,
        evidence: job
            .records
            .iter()
            .find_map(|record| record.tasks.iter().find_map(|task| narrowed(record, task)))?,
        remedy: "find the library or the variable that narrows the mask, such as OMP_PROC_BIND or KMP_AFFINITY",
    })
}

fn idle_gpus(job: &Job) -> Option<Finding> {
    /// A shorter job has too few samples.
    const SHORTEST: f64 = 10.0;
    let time = job.figures.run_time.filter(|&time| time >= SHORTEST)?;
    let gpus = job.records.iter().flat_map(|record| &record.allocation.gpus);
    let idle = gpus.filter(|gpu| gpu.busy_seconds.is_some_and(|busy| busy < time / 10.0)).count();
    (idle > 0).then(|| Finding {
        name: "gpus-idle",
        evidence: format!("{idle} of {} worked for under a tenth of the time", counted(job.gpus(), "GPU")),
        remedy: "ask for fewer GPUs, or let tasks share one; `affinity-check job` shows which a running job has opened",
    })
}

fn failure(job: &Job) -> Option<Finding> {
    let failed =
        job.records.iter().flat_map(|record| record.failed_tasks().map(move |task| (record, task)));
    // The first to fail is the likely cause of the others.
    let (record, task) = failed
        .min_by(|a, b| a.1.end.unwrap_or(f64::MAX).total_cmp(&b.1.end.unwrap_or(f64::MAX)))?;
    let how =
        task.exit_status.map_or("could not start, or its launcher gave up".into(), |status| {
            format!("ended with status {status}")
        });
    Some(Finding {
        name: FAILED,
        evidence: format!("task {} on {} {how}", task.rank, record.node),
        remedy: "see the job's output; a status above 128 is 128 and a signal, as 137 is a kill",
    })
}

fn empty_instance(job: &Job) -> Option<Finding> {
    let (cores, gpus) = (job.figures.core_seconds, job.figures.gpu_seconds);
    let (noun, Seconds { allocated, held, .. }) =
        if gpus.allocated > 0.0 { ("GPU", gpus) } else { ("core", cores) };
    (job.figures.run_time? >= SHORTEST && held < allocated / 2.0).then(|| Finding {
        name: "instance-idle",
        evidence: format!(
            "the jobs inside it held {} of its {noun} time",
            percent(held, allocated)
        ),
        remedy: "submit more jobs at once, or ask for a smaller allocation",
    })
}

fn far_gpus(job: &Job) -> Option<Finding> {
    let far = job.tasks().filter(|task| task.locality == Verdict::Far).count();
    (far > 0).then(|| Finding {
        name: FAR,
        evidence: format!("{far} of {} had no core in a NUMA domain of their GPUs", counted(job.figures.tasks, "task")),
        remedy: "use gpu-affinity=per-task; if that is on, ask for whole nodes or give the scheduler locality",
    })
}

/// A few tasks kept the job's resources long after the others were done.
fn straggler(job: &Job) -> Option<Finding> {
    let mut times = Vec::new();
    for Record { node, tasks, .. } in job.records {
        let timed = tasks.iter().filter_map(|task| Some((lifetime(task)?, task.rank)));
        times.extend(timed.map(|((start, end), rank)| (end - start, rank, node)));
    }
    let middle = times.len().checked_sub(1)? / 2;
    let median = times.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0;
    let (longest, rank, node) = times.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    (longest > 1.5 * median && longest > median + SHORTEST).then(|| Finding {
        name: "straggler",
        evidence: format!(
            "task {rank} on {node} ran {longest:.1} s, and the median task {median:.1} s"
        ),
        remedy: "balance the work; if it is always that node, run affinity-check there",
    })
}

fn missing_nodes(job: &Job) -> Option<Finding> {
    let present: IdSet<Rank> = job.records.iter().map(|record| Rank(record.node_index)).collect();
    let missing = IdSet::below(job.figures.nodes).without(&present);
    (!missing.is_empty()).then(|| Finding {
        name: "node-without-record",
        evidence: format!(
            "{} of {} left no record (number {} in the job), so the sums lack them",
            missing.len(),
            counted(job.figures.nodes, "node"),
            abridged(&missing.to_string())
        ),
        remedy: "use a folder that every node can write to, and look for a warning in the job's output",
    })
}

fn unfinished(job: &Job) -> Option<Finding> {
    let open = job.records.iter().filter(|record| record.end.is_none()).count();
    let nodes = counted(open, "node");
    (open > 0).then(|| Finding {
        name: "unfinished",
        evidence: format!("the job has no end on {nodes}, so the sums lack that time"),
        remedy: "none, if it is still running; otherwise it was killed, or its node failed",
    })
}
