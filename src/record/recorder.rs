//! Keeps a job's record as it runs.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::ledger::Ledger;
use super::sampler::{Reading, Sampler};
use super::{Allocated, Device, Record, Sample, Task, VERSION, WholeJob, file_prefix, now};
use crate::job::{HeldGpu, Shares};
use crate::machine::Machine;
use crate::node::Gpu;
use crate::options::Mode;
use crate::plan::{Placement, TaskPlan, Verdict};
use crate::{Error, sys, text};

/// What a launcher tells of a job for its record.
pub struct Heading {
    pub job: WholeJob,
    pub node_index: u32,
    /// When the launcher began to set the job up.
    pub start: f64,
}

pub struct Recorder {
    file: PathBuf,
    record: Record,
    ledger: Ledger,
    gpus: Vec<Gpu>,
    /// Stands for `/` when the drivers' files are read.
    root: PathBuf,
    sampler: Option<Sampler>,
}

impl Recorder {
    pub fn new(heading: Heading, machine: &Machine, placement: &Placement) -> Self {
        let node = &machine.node;
        let (Heading { job, node_index, start }, placed) = (heading, &placement.job);
        let device = |held: &HeldGpu| Device {
            index: held.gpu.index,
            uuid: held.gpu.uuid.usable().map(str::to_owned),
            pci: held.gpu.pci,
            busy_seconds: None,
            peak_memory_bytes: None,
        };
        let has_all_gpus =
            placed.prebound.gpus.as_ref().is_some_and(|it| it.shares == Shares::Common);
        let knows_gpus = *placed.options.gpu_mode() != Mode::Off
            || has_all_gpus
            || placed.allocation.gpus.is_empty();
        let task = |(local_id, task): (usize, &TaskPlan)| Task {
            rank: placed.rank(local_id),
            cores: task.cpus.is_some().then(|| task.cores.clone()),
            cpus: task.cpus.clone(),
            gpus: knows_gpus.then(|| task.gpus.clone()),
            locality: match task.nearness(node, placed).verdict {
                verdict if verdict == Verdict::NoGpu || knows_gpus && task.cpus.is_some() => {
                    verdict
                }
                _ => Verdict::Unknown,
            },
            start: None,
            end: None,
            exit_status: None,
            cpu_seconds: None,
            peak_memory_bytes: None,
            threads: None,
            masks: None,
            busy: None,
        };
        let allocation = Allocated {
            cores: placed.allocation.cores.clone(),
            cpus: node.cpus_of(placed.allocation.cores.iter()),
            gpus: placed.allocation.gpus.iter().map(device).collect(),
        };
        let hash = xxh3_64(format!("{} {}", job.id, job.run).as_bytes());
        let name = format!("{}-{hash:016x}-{node_index}.json", file_prefix(&job.id));
        let file = placed.options.record.clone().unwrap_or_default().join(name);
        let record = Record {
            version: VERSION,
            job,
            node: sys::hostname(),
            node_index,
            allocation,
            start,
            tasks: placement.plan.tasks.iter().enumerate().map(task).collect(),
            ..Record::default()
        };
        // What an enclosing job hands down does not name the device file.
        let as_listed = |HeldGpu { gpu, .. }: &HeldGpu| {
            node.all_gpus().find(|own| own.is_same(gpu)).unwrap_or(gpu).clone()
        };
        let gpus = placed.allocation.gpus.iter().map(as_listed).collect();
        let root = machine.drivers.as_ref().map_or("/".into(), |drivers| drivers.root().to_owned());
        Self { file, record, ledger: Ledger::default(), gpus, root, sampler: None }
    }

    /// Counts time that the plugin has taken.
    pub fn charge(&mut self, time: Duration) {
        self.record.plugin_seconds += time.as_secs_f64();
    }

    pub fn task_starts(&mut self, local_id: usize) {
        if local_id == 0 {
            self.ledger.start();
        }
        if let Some(task) = self.record.tasks.get_mut(local_id) {
            task.start = Some(now());
        }
    }

    /// Takes the tasks in local order. After the last, a child calls `prepare` and samples them.
    pub fn task_forked(&mut self, pid: u32, prepare: impl FnOnce() -> io::Result<()>) {
        self.ledger.open(pid);
        if self.ledger.accounts.len() == self.record.tasks.len() {
            let pids = Vec::from_iter(self.ledger.accounts.iter().map(|account| account.pid));
            match Sampler::start(&pids, &self.gpus, &self.root, prepare) {
                Ok(sampler) => self.sampler = Some(sampler),
                Err(why) => log::warn!("the record gets no samples: {why}"),
            }
        }
    }

    pub fn look_before_reaping(&mut self) {
        self.ledger.look_before_reaping();
    }

    /// Notes that a task has ended, with its status as a shell reports it.
    pub fn task_ended(&mut self, local_id: usize, status: i32) {
        if let Some(task) = self.record.tasks.get_mut(local_id) {
            (task.end, task.exit_status) = (Some(now()), Some(status));
        }
        if self.ledger.accounts.get(local_id).is_some_and(|account| !account.is_closed) {
            self.ledger.close_reaped();
        }
    }

    pub fn finish(&mut self) {
        let record = &mut self.record;
        record.end = Some(now());
        for (task, account) in record.tasks.iter_mut().zip(&self.ledger.accounts) {
            task.cpu_seconds = account.is_closed.then_some(rounded(account.used.cpu_seconds));
            task.peak_memory_bytes = Some(account.used.peak_memory).filter(|&bytes| bytes > 0);
        }
        let used = record.tasks.iter().filter_map(|task| task.cpu_seconds);
        record.cpu_seconds = Some(rounded(used.fold(0.0, |sum, one| sum + one)));
        add_readings(record, self.sampler.take().map(Sampler::readings).unwrap_or_default());
    }

    /// Writes the record as it stands, over any earlier one.
    pub fn save(&self) -> io::Result<()> {
        self.file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        text::write_whole(&self.file, &(serde_json::to_string(&self.record)? + "\n"))
    }

    pub fn failure(&self, cause: &dyn std::fmt::Display) -> Error {
        Error::new(format_args!("cannot write the record {}: {cause}", self.file.display()))
    }
}

fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

fn add_readings(record: &mut Record, readings: Vec<Reading>) {
    let end = record.tasks.iter().filter_map(|task| task.end).fold(record.start, f64::max);
    let (mut since, mut so_far) = (record.start, vec![0.0; record.tasks.len()]);
    for (local_id, task) in record.tasks.iter_mut().enumerate() {
        let own = readings.iter().filter_map(|reading| reading.tasks.get(local_id));
        let mut seen = Vec::from_iter(own.filter(|read| read.threads > 0).map(|read| &read.busy));
        seen.sort_by_key(|busy| busy.threads);
        task.busy = seen.get(seen.len().saturating_sub(1) / 2).map(|&busy| busy.clone());
    }
    let mut readings = readings.into_iter().take_while(|reading| reading.time < end).peekable();
    while let Some(Reading { time, tasks, gpus }) = readings.next() {
        let memory_bytes = tasks.iter().map(|task| task.memory).sum();
        for ((task, read), so_far) in record.tasks.iter_mut().zip(tasks).zip(&mut so_far) {
            let whole = task.cpu_seconds.unwrap_or(f64::MAX);
            let has_ended = task.end.is_some_and(|end| end <= time);
            *so_far = if has_ended {
                task.cpu_seconds.unwrap_or(*so_far)
            } else {
                read.cpu_seconds.max(*so_far).min(whole)
            };
            if read.threads > 0 {
                task.peak_memory_bytes =
                    task.peak_memory_bytes.max(Some(read.memory.max(read.peak_memory)));
            }
            if read.threads >= task.threads.unwrap_or(1) {
                (task.threads, task.masks) = (Some(read.threads), Some(read.masks));
            }
        }
        // The last reading also stands for the time after it.
        let rest = if readings.peek().is_none() { end - time } else { 0.0 };
        let mut gpu_busy_seconds = Vec::new();
        for (gpu, load) in record.allocation.gpus.iter_mut().zip(gpus) {
            let before = gpu.busy_seconds;
            let after = |length: f64| {
                load.busy.map(|busy| rounded(before.unwrap_or(0.0) + busy * length)).or(before)
            };
            gpu_busy_seconds.push(after((time - since).max(0.0)));
            gpu.busy_seconds = after((time - since).max(0.0) + rest);
            gpu.peak_memory_bytes = gpu.peak_memory_bytes.max(load.memory);
        }
        let cpu_seconds = rounded(so_far.iter().sum());
        record.samples.push(Sample { time, cpu_seconds, memory_bytes, gpu_busy_seconds });
        since = time;
    }
}
