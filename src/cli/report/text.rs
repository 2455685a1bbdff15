//! The report as a summary: totals, what is worth changing, and like jobs together.

use std::collections::BTreeMap;

use super::Report;
use super::findings::{FAILED, Finding, percent};
use super::jobs::{Figures, Job};
use super::usage::{Seconds, lifetime};
use crate::cli::output::{counted, first_of, left_out, size};
use crate::cli::table::{BAD, DOUBTFUL, Table, or_empty};
use crate::{join, printable};

/// How many kinds of finding, groups of jobs and tasks are shown.
const FINDINGS: usize = 4;
const GROUPS: usize = 12;
const TASKS: usize = 24;

fn seconds(amount: f64) -> String {
    format!("{amount:.*}", if amount < 100.0 { 2 } else { 0 })
}

fn share_used(Seconds { allocated, used, .. }: Seconds) -> String {
    match used {
        Some(used) if allocated > 0.0 => percent(used, allocated),
        _ => String::new(),
    }
}

/// A name without the numbers that tell an ensemble's members apart.
fn family(name: &str) -> String {
    let parts = Vec::from_iter(name.split(|c: char| c.is_ascii_digit()));
    let inner = parts
        .iter()
        .enumerate()
        .filter(|&(at, part)| !part.is_empty() || at == 0 || at == parts.len() - 1);
    join(inner.map(|(_, part)| part), "#")
}

/// The name of like jobs.
fn name_of(jobs: &[&Job]) -> String {
    let name = jobs[0].name;
    format!(
        "{:.32}",
        if jobs.iter().all(|job| job.name == name) { name.to_owned() } else { family(name) }
    )
}

fn core_seconds(jobs: &[&Job]) -> f64 {
    jobs.iter().map(|job| job.figures.core_seconds.allocated).sum()
}

/// Those with the most core time first.
fn grouped<'a, K: Ord>(jobs: impl Iterator<Item = (K, &'a Job<'a>)>) -> Vec<(K, Vec<&'a Job<'a>>)> {
    let mut groups: BTreeMap<K, Vec<&Job>> = BTreeMap::new();
    for (key, job) in jobs {
        groups.entry(key).or_default().push(job);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(_, jobs)| std::cmp::Reverse((core_seconds(jobs) * 1e3) as u64));
    groups
}

impl Report<'_> {
    pub fn render(&self, in_detail: bool) -> String {
        let mut parts = vec![self.totals(), self.advice(in_detail)];
        if in_detail {
            parts.push(self.each_job());
            if let [job] = &self.jobs[..] {
                parts.push(each_task(job));
            }
        } else {
            parts.push(self.like_jobs());
        }
        join(parts.iter().filter(|part| !part.is_empty()), "\n")
    }

    fn totals(&self) -> String {
        let Figures { nodes, run_time, core_seconds, gpu_seconds, .. } = self.total;
        let mut out = format!("{} on {}", counted(self.jobs.len(), "job"), counted(nodes, "node"));
        out.extend(run_time.map(|time| format!(" in {} s", seconds(time))));
        let failed = self.jobs.iter().filter(|job| job.has_failed).count();
        if failed > 0 {
            out += &format!("; {BAD}{failed} failed{BAD:#}");
        }
        for (noun, verb, Seconds { allocated, held, used }) in
            [("core", "used", core_seconds), ("GPU", "busy", gpu_seconds)]
        {
            if allocated > 0.0 {
                out += &format!(
                    "\n{} {noun}-seconds: {} held by tasks",
                    seconds(allocated),
                    percent(held, allocated)
                );
                out.extend(used.map(|used| format!(", {} {verb}", percent(used, allocated))));
            }
        }
        out + "\n"
    }

    /// Failures first, and then what concerns the most core time.
    fn advice(&self, in_detail: bool) -> String {
        let found = self
            .jobs
            .iter()
            .flat_map(|job| job.findings.iter().map(move |it| ((it.name, it.remedy), job)));
        let mut kinds = grouped(found);
        kinds.sort_by_key(|((name, _), _)| *name != FAILED);
        let (shown, others) =
            kinds.split_at(if in_detail { kinds.len() } else { kinds.len().min(FINDINGS) });
        let mut out = String::new();
        for ((name, remedy), jobs) in shown {
            let families = grouped(jobs.iter().map(|&job| (family(job.name), job)));
            let label = |(_, jobs): &(_, Vec<&Job>)| {
                format!("{} {}", jobs.len(), printable(&name_of(jobs)))
            };
            let more = (families.len() > 4).then(|| "...".to_owned());
            let labels = join(families.iter().take(4).map(label).chain(more), ", ");
            out += &format!(
                "{DOUBTFUL}{name}{DOUBTFUL:#}: {} ({labels})\n",
                counted(jobs.len(), "job")
            );
            let line = |job: &&Job| {
                let own = job.findings.iter().find(|finding| finding.name == *name);
                let evidence = or_empty(own.map(|Finding { evidence, .. }| evidence));
                format!("  {}\n", printable(&format!("{} {:.32}: {evidence}", job.id, job.name)))
            };
            out += &if in_detail {
                first_of(jobs, "other job", line)
            } else {
                line(&families[0].1[0])
            };
            out += &format!("  remedy: {remedy}\n");
        }
        if !others.is_empty() {
            out += &format!(
                "Also {}; see --details\n",
                join(others.iter().map(|((name, _), _)| name), ", ")
            );
        }
        out
    }

    fn like_jobs(&self) -> String {
        let headings = [
            "NAME",
            "JOBS",
            "FAILED",
            "NODES",
            "TASKS",
            "CORES",
            "GPUS",
            "RUN TIME",
            "CORES USED",
            "GPUS BUSY",
            "TASK MEMORY",
        ];
        let mut table = Table::new(&headings);
        let shape = |job: &Job| [job.figures.nodes, job.figures.tasks, job.cores(), job.gpus()];
        let groups = grouped(
            self.jobs.iter().map(|job| ((family(job.name), job.is_instance, shape(job)), job)),
        );
        for ((_, is_instance, [nodes, tasks, cores, gpus]), jobs) in groups.iter().take(GROUPS) {
            let mut times = Vec::from_iter(jobs.iter().filter_map(|job| job.figures.run_time));
            times.sort_by(f64::total_cmp);
            let times = match times[..] {
                [shortest, .., longest] => format!("{}-{}", seconds(shortest), seconds(longest)),
                _ => or_empty(times.first().copied().map(seconds)),
            };
            let (mut core_seconds, mut gpu_seconds) = (Seconds::default(), Seconds::default());
            for job in jobs {
                core_seconds += job.figures.core_seconds;
                gpu_seconds += job.figures.gpu_seconds;
            }
            let name = name_of(jobs) + if *is_instance { " (allocation)" } else { "" };
            let failed = jobs.iter().filter(|job| job.has_failed).count();
            table.row(&[
                &name,
                &jobs.len(),
                &or_empty((failed > 0).then_some(failed)),
                nodes,
                tasks,
                cores,
                gpus,
                &times,
            ]);
            let memory = jobs.iter().filter_map(|job| job.peak_memory()).max();
            table.cells(&[
                &share_used(core_seconds),
                &share_used(gpu_seconds),
                &or_empty(memory.map(size)),
            ]);
        }
        let rest: usize = groups.iter().skip(GROUPS).map(|(_, jobs)| jobs.len()).sum();
        table.render() + &left_out(rest, "other job", "--details")
    }

    fn each_job(&self) -> String {
        let mut table = Table::new(&[
            "JOB",
            "NAME",
            "EXIT",
            "NODES",
            "TASKS",
            "RUN TIME",
            "BEFORE TASKS",
            "AFTER TASKS",
            "CORE-SECONDS",
            "HELD",
            "USED",
            "GPU-SECONDS",
            "HELD",
            "BUSY",
        ]);
        for job @ Job { id, name, figures, .. } in &self.jobs {
            let status = or_empty(job.tasks().filter_map(|task| task.exit_status).max());
            table.row(&[id, &format!("{name:.32}"), &status, &figures.nodes, &figures.tasks]);
            for time in [figures.run_time, figures.before_first_task, figures.after_last_task] {
                table.cells(&[&or_empty(time.map(seconds))]);
            }
            for sums @ Seconds { allocated, held, .. } in
                [figures.core_seconds, figures.gpu_seconds]
            {
                let cells =
                    (allocated > 0.0).then(|| [seconds(allocated), percent(held, allocated)]);
                let [allocated, held] = cells.unwrap_or_default();
                table.cells(&[&allocated, &held, &share_used(sums)]);
            }
        }
        table.render()
    }
}

fn each_task(job: &Job) -> String {
    let mut table = Table::new(&[
        "TASK",
        "NODE",
        "EXIT",
        "RUN TIME",
        "CPU TIME",
        "MEMORY",
        "THREADS",
        "GIVEN CPUS",
        "MASKS IN USE",
        "GPUS",
    ]);
    let tasks =
        job.records.iter().flat_map(|record| record.tasks.iter().map(move |task| (record, task)));
    for (record, task) in tasks.take(TASKS) {
        let length = lifetime(task).map(|(start, end)| seconds(end - start));
        table.row(&[&task.rank, &record.node, &or_empty(task.exit_status), &or_empty(length)]);
        table.cells(&[
            &or_empty(task.cpu_seconds.map(seconds)),
            &or_empty(task.peak_memory_bytes.map(size)),
        ]);
        let masks = format!("{:.40}", join(task.masks.iter().flatten(), " "));
        let gpus =
            join(task.gpus.iter().flatten().map(|&gpu| record.allocation.gpus[gpu].index), ",");
        table.cells(&[&or_empty(task.threads), &or_empty(task.cpus.as_ref()), &masks, &gpus]);
    }
    let rest = job.figures.tasks.saturating_sub(TASKS);
    table.render() + &left_out(rest, "other task", "--format csv")
}
