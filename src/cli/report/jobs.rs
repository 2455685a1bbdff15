//! Gathers records into jobs, and jobs into a total that counts nothing twice.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::findings::{self, Finding};
use super::usage::{self, Seconds};
use crate::record::{Record, Task};

/// The figures of a job, or of all. Times are seconds.
#[derive(Default, Serialize)]
pub struct Figures {
    pub nodes: usize,
    pub tasks: usize,
    pub start: f64,
    /// `None` if no record has an end.
    pub run_time: Option<f64>,
    pub before_first_task: Option<f64>,
    pub after_last_task: Option<f64>,
    pub core_seconds: Seconds,
    pub gpu_seconds: Seconds,
    pub plugin_seconds: f64,
}

#[derive(Serialize)]
pub struct Job<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// The nearest recorded job whose Flux instance ran this one.
    pub inside: Option<&'a str>,
    /// Whether recorded jobs ran inside it, whose tasks then count as its own.
    pub is_instance: bool,
    /// Whether a task ended with another status than 0, or was given up on.
    pub has_failed: bool,
    #[serde(flatten)]
    pub figures: Figures,
    pub findings: Vec<Finding>,
    pub records: &'a [Record],
}

impl Figures {
    fn of<'a>(
        records: impl Iterator<Item = &'a Record> + Clone,
        tasks: impl Iterator<Item = &'a Task> + Clone,
    ) -> Self {
        let start = records.clone().map(|record| record.start).reduce(f64::min).unwrap_or_default();
        let end = records.clone().filter_map(|record| record.end).reduce(f64::max);
        let busy = usage::busy_time(tasks.clone());
        Self {
            tasks: tasks.count(),
            start,
            run_time: end.map(|end| (end - start).max(0.0)),
            before_first_task: busy.map(|(first, _)| (first - start).max(0.0)),
            after_last_task: busy.zip(end).map(|((_, last), end)| (end - last).max(0.0)),
            plugin_seconds: records.fold(0.0, |sum, record| sum + record.plugin_seconds),
            ..Self::default()
        }
    }
}

impl<'a> Job<'a> {
    fn new(records: &'a [Record]) -> Self {
        let job = &records[0].job;
        let tasks = records.iter().flat_map(|record| &record.tasks);
        let has_failed = records.iter().any(|record| record.failed_tasks().next().is_some());
        let mut figures = Figures::of(records.iter(), tasks);
        figures.nodes = job.nodes as usize;
        for [cores, gpus] in records.iter().map(usage::courses) {
            figures.core_seconds += cores.seconds();
            figures.gpu_seconds += gpus.seconds();
        }
        let (id, name) = (&job.id, &job.name);
        Self {
            id,
            name,
            inside: None,
            is_instance: false,
            has_failed,
            figures,
            findings: Vec::new(),
            records,
        }
    }

    pub fn cores(&self) -> usize {
        self.records.iter().map(|record| record.allocation.cores.len()).sum()
    }

    pub fn gpus(&self) -> usize {
        self.records.iter().map(|record| record.allocation.gpus.len()).sum()
    }

    /// Of its largest task, in bytes.
    pub fn peak_memory(&self) -> Option<u64> {
        self.tasks().filter_map(|task| task.peak_memory_bytes).max()
    }

    pub fn tasks(&self) -> impl Iterator<Item = &'a Task> + Clone + use<'a> {
        self.records.iter().flat_map(|record| &record.tasks)
    }
}

fn job_of(record: &Record) -> (&str, &str, &str) {
    (&record.job.id, &record.job.run, &record.job.launcher)
}

/// Puts a job's records together, and drops copies in favour of one that has an end.
pub fn sort(records: &mut Vec<Record>) {
    records.sort_unstable_by(|a, b| {
        (job_of(a), a.node_index, a.end.is_none()).cmp(&(job_of(b), b.node_index, b.end.is_none()))
    });
    records.dedup_by(|a, b| (job_of(a), a.node_index) == (job_of(b), b.node_index));
}

/// The jobs of sorted records, by their start.
pub fn gather(records: &[Record]) -> Vec<Job<'_>> {
    let mut jobs = Vec::from_iter(records.chunk_by(|a, b| job_of(a) == job_of(b)).map(Job::new));
    jobs.sort_by(|a, b| a.figures.start.total_cmp(&b.figures.start));
    // An id is a path through the instances. Of jobs with one id, the latest to start is meant.
    let mut latest: HashMap<&str, usize> = HashMap::with_capacity(jobs.len());
    let mut parents = Vec::with_capacity(jobs.len());
    for (position, job) in jobs.iter().enumerate() {
        let is_running = |outer: &&usize| {
            let outer = &jobs[**outer].figures;
            outer.run_time.is_none_or(|time| outer.start + time >= job.figures.start)
        };
        let mut paths = job.id.rmatch_indices('/').map(|(end, _)| &job.id[..end]);
        parents.push(paths.find_map(|path| latest.get(path).filter(is_running)).copied());
        latest.insert(job.id, position);
    }
    // A broker holds everything all the time, so what an instance held is what its jobs did.
    for (inner, parent) in parents.into_iter().enumerate().rev() {
        let Some(parent) = parent else { continue };
        let Figures { core_seconds, gpu_seconds, .. } = jobs[inner].figures;
        jobs[inner].inside = Some(jobs[parent].id);
        let outer = &mut jobs[parent];
        if !std::mem::replace(&mut outer.is_instance, true) {
            (outer.figures.core_seconds.held, outer.figures.gpu_seconds.held) = (0.0, 0.0);
        }
        outer.figures.core_seconds.held += core_seconds.held;
        outer.figures.gpu_seconds.held += gpu_seconds.held;
        if outer.figures.run_time.is_none() {
            outer.figures.core_seconds += Seconds { held: 0.0, ..core_seconds };
            outer.figures.gpu_seconds += Seconds { held: 0.0, ..gpu_seconds };
        }
    }
    for job in &mut jobs {
        job.findings = findings::of(job);
    }
    jobs
}

pub fn total(jobs: &[Job]) -> Figures {
    let records = jobs.iter().flat_map(|job| job.records);
    let tasks = jobs.iter().filter(|job| !job.is_instance).flat_map(Job::tasks);
    let mut total = Figures::of(records.clone(), tasks);
    let hosts = records.map(|record| &record.node).collect::<BTreeSet<_>>().len();
    total.nodes = jobs.iter().map(|job| job.figures.nodes).fold(hosts, usize::max);
    for job in jobs.iter().filter(|job| job.inside.is_none()) {
        total.core_seconds += job.figures.core_seconds;
        total.gpu_seconds += job.figures.gpu_seconds;
    }
    total
}
