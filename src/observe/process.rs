//! A process's and a thread's files in /proc.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use crate::{Cpu, NumaId, sys};

/// The unit of times in /proc.
const TICK: f64 = 0.01;

/// With one call, as there can be many thousands of these files.
fn read_short(path: &str) -> Option<String> {
    let mut bytes = [0; 1024];
    let length = File::open(path).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

#[derive(Default)]
pub struct Stat {
    pub name: String,
    pub is_runnable: bool,
    pub parent: u32,
    pub group: u32,
    pub own_seconds: f64,
    /// Of the children that it has waited for.
    reaped_seconds: f64,
    /// In clock ticks since the boot.
    pub started: u64,
    pub resident_bytes: u64,
    pub last_cpu: Cpu,
}

impl Stat {
    pub fn of_process(pid: u32) -> Option<Self> {
        Self::parse(&read_short(&format!("/proc/{pid}/stat"))?)
    }

    pub fn of_thread(pid: u32, thread: u32) -> Option<Self> {
        Self::parse(&read_short(&format!("/proc/{pid}/task/{thread}/stat"))?)
    }

    fn parse(text: &str) -> Option<Self> {
        // The fields are counted from the end of the program's name, which can hold anything.
        let (name, rest) = text.split_once(" (")?.1.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' '));
        let number = |at: usize| fields.get(at).and_then(|it| it.parse().ok()).unwrap_or(0u64);
        Some(Self {
            name: name.to_owned(),
            is_runnable: fields[0] == "R",
            parent: number(1) as u32,
            group: number(2) as u32,
            own_seconds: (number(11) + number(12)) as f64 * TICK,
            reaped_seconds: (number(13) + number(14)) as f64 * TICK,
            started: number(19),
            resident_bytes: number(21) * sys::page_size(),
            last_cpu: Cpu(number(36) as u32),
        })
    }

    /// In seconds, at most, at a moment of [`uptime`].
    pub fn age(&self, uptime: f64) -> f64 {
        uptime + TICK - self.started as f64 * TICK
    }

    /// As `time` counts it.
    pub fn cpu_seconds(&self) -> f64 {
        self.own_seconds + self.reaped_seconds
    }
}

pub fn uptime() -> Option<f64> {
    read_short("/proc/uptime")?.split(' ').next()?.parse().ok()
}

pub fn threads(pid: u32) -> Vec<u32> {
    sys::numbers_in(format!("/proc/{pid}/task"))
}

/// A thread's seconds on a CPU, and in the queue for one.
#[derive(Clone, Copy)]
pub struct ThreadTimes {
    pub ran: f64,
    pub waited: f64,
}

/// Not every kernel counts them.
pub fn thread_times(pid: u32, thread: u32) -> Option<ThreadTimes> {
    let text = read_short(&format!("/proc/{pid}/task/{thread}/schedstat"))?;
    let mut seconds = text.split(' ').map_while(|word| word.parse().ok()).map(|it: f64| it / 1e9);
    let (ran, waited) = (seconds.next()?, seconds.next()?);
    (ran > 0.0).then_some(ThreadTimes { ran, waited })
}

/// The most that a process has had resident, in bytes.
pub fn peak_memory(pid: u32) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let kilobytes = status.split_once("\nVmHWM:")?.1.split_whitespace().next()?;
    kilobytes.parse().ok().map(|size: u64| size * 1024)
}

/// The bytes in each domain. Files' pages lie wherever their first reader was, so they are left out.
pub fn anonymous_memory(pid: u32) -> BTreeMap<NumaId, u64> {
    let mut sizes = BTreeMap::new();
    let Ok(file) = File::open(format!("/proc/{pid}/numa_maps")) else { return sizes };
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let pairs = line.split(' ').filter_map(|word| word.split_once('='));
        let pairs = pairs.filter_map(|(key, value)| Some((key, value.parse::<u64>().ok()?)));
        let find = |wanted| pairs.clone().find(|&(key, _)| key == wanted).map(|(_, value)| value);
        let Some((_, page)) = find("anon").zip(find("kernelpagesize_kB")) else { continue };
        for (key, pages) in pairs.clone() {
            if let Some(domain) = key.strip_prefix('N').and_then(|number| number.parse().ok()) {
                *sizes.entry(NumaId(domain)).or_default() += pages * page * 1024;
            }
        }
    }
    sizes
}

/// How long each CPU has had nothing to run.
pub fn idle_seconds() -> BTreeMap<Cpu, f64> {
    let text = std::fs::read_to_string("/proc/stat").unwrap_or_default();
    let parse = |line: &str| {
        let mut words = line.strip_prefix("cpu")?.split(' ');
        let cpu = Cpu(words.next()?.parse().ok()?);
        let idle_and_waiting = words.skip(3).take(2).filter_map(|word| word.parse::<f64>().ok());
        Some((cpu, idle_and_waiting.sum::<f64>() * TICK))
    };
    text.lines().filter_map(parse).collect()
}
