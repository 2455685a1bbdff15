//! Samples a job's tasks and GPUs from a process of its own, which the host never waits for.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Busy;
use crate::node::Gpu;
use crate::observe::{self, Descendants, GpuWatch, Load, Stat};
use crate::sys::{self, children};
use crate::{Cpu, IdSet};

const FIRST_PAUSE: f64 = 0.5;
const LEAST_PAUSE: f64 = 1.0;
/// A pause is at least this many times the CPU time of the reading before it.
const THRIFT: f64 = 500.0;
/// And at least the time so far over this, so that a long job's record stays small.
const RESOLUTION: f64 = 50.0;
/// Only so many of a process's threads are asked whether they run, which costs a file each.
const ASKED: usize = 128;

#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub time: f64,
    pub tasks: Vec<TaskReading>,
    pub gpus: Vec<Load>,
}

#[derive(Serialize, Deserialize)]
pub struct TaskReading {
    pub cpu_seconds: f64,
    pub memory: u64,
    /// The most that any one of its processes has had.
    pub peak_memory: u64,
    pub threads: usize,
    pub masks: BTreeSet<IdSet<Cpu>>,
    pub busy: Busy,
}

pub struct Sampler {
    /// One reading a line.
    log: File,
    /// The child ends when this is closed. A signal could reach another process that has its id by then.
    _leash: UnixStream,
}

impl Sampler {
    /// `prepare` runs first in the child.
    pub fn start(
        pids: &[u32],
        gpus: &[Gpu],
        root: &Path,
        prepare: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Self> {
        let (log, (ours, theirs)) = (children::memory_file()?, UnixStream::pair()?);
        children::detach(&[log.as_raw_fd(), theirs.as_raw_fd()], || {
            _ = prepare().and_then(|()| sample(&log, &theirs, Descendants::new(pids), gpus, root));
        })?;
        Ok(Self { log, _leash: ours })
    }

    /// Ends it.
    pub fn readings(self) -> Vec<Reading> {
        // The child shares the descriptor's position, and may be writing.
        let own = File::open(format!("/proc/self/fd/{}", self.log.as_raw_fd()));
        let lines = own.into_iter().flat_map(|file| BufReader::new(file).lines());
        lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()).collect()
    }
}

fn sample(
    mut log: &File,
    mut leash: &UnixStream,
    mut descendants: Descendants,
    gpus: &[Gpu],
    root: &Path,
) -> io::Result<()> {
    let (began, mut pause, mut watch) = (Instant::now(), FIRST_PAUSE, None);
    loop {
        leash.set_read_timeout(Some(Duration::from_secs_f64(pause)))?;
        match leash.read(&mut [0]) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => return Ok(()),
        }
        let watch = watch.get_or_insert_with(|| {
            // Only this first look reads every process of the node.
            descendants.members();
            GpuWatch::new(root, gpus)
        });
        let (before, members) = (children::used_by_self().cpu_seconds, descendants.members());
        let pids = Vec::from_iter(members.iter().flatten().map(|&(pid, _)| pid));
        let (time, tasks) = (super::now(), members.iter().map(|own| read_task(own)).collect());
        let reading = Reading { time, tasks, gpus: watch.look(&pids) };
        log.write_all((serde_json::to_string(&reading)? + "\n").as_bytes())?;
        let cost = children::used_by_self().cpu_seconds - before;
        pause = LEAST_PAUSE.max(THRIFT * cost).max(began.elapsed().as_secs_f64() / RESOLUTION);
    }
}

fn read_task(members: &[(u32, Stat)]) -> TaskReading {
    let (mut threads, mut masks, mut busy) = (0, BTreeSet::new(), Busy::default());
    for &(pid, _) in members {
        for (position, id) in observe::threads(pid).into_iter().enumerate() {
            let Ok(mask) = sys::cpus_of_process(id) else { continue };
            if position < ASKED && Stat::of_thread(pid, id).is_some_and(|stat| stat.is_runnable) {
                busy.threads += 1;
                busy.cpus.add(&mask);
            }
            threads += 1;
            masks.insert(mask);
        }
    }
    TaskReading {
        cpu_seconds: members.iter().fold(0.0, |sum, (_, stat)| sum + stat.cpu_seconds()),
        memory: members.iter().map(|(_, stat)| stat.resident_bytes).sum(),
        peak_memory: members.iter().filter_map(|it| observe::peak_memory(it.0)).max().unwrap_or(0),
        threads,
        masks,
        busy,
    }
}
