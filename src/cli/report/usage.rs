//! Sums one record into what was allocated, held and used, over time too.

use std::ops::AddAssign;

use serde::Serialize;

use crate::Id;
use crate::record::{Record, Task};

/// Of cores or of GPUs, in seconds of one.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Seconds {
    pub allocated: f64,
    /// By a running task.
    pub held: f64,
    /// CPU time, or the time that GPUs were measured to be busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<f64>,
}

impl AddAssign for Seconds {
    fn add_assign(&mut self, other: Self) {
        self.allocated += other.allocated;
        self.held += other.held;
        self.used = [self.used, other.used].into_iter().flatten().reduce(|a, b| a + b);
    }
}

/// Some cores or GPUs for some time.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub start: f64,
    pub end: f64,
    pub amount: f64,
}

/// When a node's cores, or its GPUs, were in each state.
#[derive(Default)]
pub struct Course {
    pub allocated: Vec<Stretch>,
    pub held: Vec<Stretch>,
    pub used: Vec<Stretch>,
}

impl Course {
    pub fn seconds(&self) -> Seconds {
        let area = |&Stretch { start, end, amount }: &Stretch| (end - start) * amount;
        let sum = |stretches: &[Stretch]| stretches.iter().fold(0.0, |sum, one| sum + area(one));
        let used = (!self.used.is_empty()).then(|| sum(&self.used));
        Seconds { allocated: sum(&self.allocated), held: sum(&self.held), used }
    }
}

pub fn lifetime(task: &Task) -> Option<(f64, f64)> {
    task.start.zip(task.end).map(|(start, end)| (start, end.max(start)))
}

/// From the first task's start to the last one's end.
pub fn busy_time<'a>(tasks: impl Iterator<Item = &'a Task>) -> Option<(f64, f64)> {
    tasks.filter_map(lifetime).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Of the cores and of the GPUs. Both are empty if the record has no end.
pub fn courses(record: &Record) -> [Course; 2] {
    let Some(end) = record.end.map(|end| end.max(record.start)) else { return Default::default() };
    let whole = |amount: usize| vec![Stretch { start: record.start, end, amount: amount as f64 }];
    let sampled = record.samples.iter().map(|sample| (sample.time, sample.cpu_seconds));
    let used = rates(record, sampled, record.cpu_seconds.unwrap_or(0.0));
    let busy = (0..record.allocation.gpus.len()).flat_map(|gpu| busy(record, gpu)).collect();
    // A task that was not bound here may use all that the job has.
    let all = &record.allocation;
    let cores = held(&record.tasks, |task| {
        task.cores.as_ref().unwrap_or(&all.cores).iter().map(Id::position)
    });
    let all = Vec::from_iter(0..all.gpus.len());
    let gpus = held(&record.tasks, |task| task.gpus.as_ref().unwrap_or(&all).iter().copied());
    [
        Course { allocated: whole(record.allocation.cores.len()), held: cores, used },
        Course { allocated: whole(record.allocation.gpus.len()), held: gpus, used: busy },
    ]
}

/// How busy the GPU at a position in the allocation was, if that was measured.
pub fn busy(record: &Record, gpu: usize) -> Vec<Stretch> {
    let sampled = record
        .samples
        .iter()
        .filter_map(|sample| Some((sample.time, (*sample.gpu_busy_seconds.get(gpu)?)?)));
    record.allocation.gpus[gpu]
        .busy_seconds
        .map(|whole| rates(record, sampled, whole))
        .unwrap_or_default()
}

/// How fast a sum grew between its samples, from the first task's start to the last one's end.
fn rates(record: &Record, samples: impl Iterator<Item = (f64, f64)>, whole: f64) -> Vec<Stretch> {
    let run = busy_time(record.tasks.iter()).filter(|(first, last)| last > first);
    let (mut start, last) = run.unwrap_or((record.start, record.start + 1e-3));
    let (mut before, mut stretches) = (0.0, Vec::new());
    for (end, sum) in samples.filter(|&(time, _)| time < last).chain([(last, whole)]) {
        if end > start {
            let sum = sum.min(whole).max(before);
            stretches.push(Stretch { start, end, amount: (sum - before) / (end - start) });
            (start, before) = (end, sum);
        }
    }
    stretches
}

/// A core or a GPU that several tasks have at once counts once.
fn held<'a, I: Iterator<Item = usize>>(
    tasks: &'a [Task],
    units: impl Fn(&'a Task) -> I,
) -> Vec<Stretch> {
    let mut tasks: Vec<_> = tasks.iter().filter_map(|task| Some((lifetime(task)?, task))).collect();
    tasks.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
    let (mut held_until, mut stretches) = (Vec::<f64>::new(), Vec::<Stretch>::new());
    for ((start, end), task) in tasks {
        for unit in units(task) {
            held_until.resize(held_until.len().max(unit + 1), 0.0);
            let start = start.max(held_until[unit]);
            held_until[unit] = held_until[unit].max(end);
            match stretches.last_mut() {
                Some(last) if (last.start, last.end) == (start, end) => last.amount += 1.0,
                _ if end > start => stretches.push(Stretch { start, end, amount: 1.0 }),
                _ => {}
            }
        }
    }
    stretches
}
