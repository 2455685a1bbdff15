//! Watches some tasks' threads for an interval.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::cli::tasks::{Activity, Threads};
use crate::observe::{self, Descendants, Stat};
use crate::{Cpu, IdSet, NumaId, sys};

/// The share of the interval for which a busy thread runs or is ready to.
const BUSY: f64 = 0.25;

pub struct Measured {
    pub activity: Activity,
    pub pids: Vec<u32>,
}

/// A thread at one moment.
struct Look {
    time: Instant,
    age: f64,
    ran: f64,
    waited: Option<f64>,
    is_runnable: bool,
    cpu: Cpu,
}

/// A task at one moment.
struct Snapshot {
    time: Instant,
    processes: Vec<(u32, Stat)>,
    /// By process and thread.
    threads: HashMap<(u32, u32), Look>,
}

impl Snapshot {
    fn of(processes: Vec<(u32, Stat)>) -> Self {
        let ids = processes
            .iter()
            .flat_map(|&(pid, _)| observe::threads(pid).into_iter().map(move |id| (pid, id)));
        let (time, uptime) = (Instant::now(), observe::uptime().unwrap_or(f64::MAX));
        let look = |(pid, id)| {
            let (stat, times) = (Stat::of_thread(pid, id)?, observe::thread_times(pid, id));
            let look = Look {
                time: Instant::now(),
                age: stat.age(uptime + time.elapsed().as_secs_f64()),
                ran: times.map_or(stat.own_seconds, |times| times.ran),
                waited: times.map(|times| times.waited),
                is_runnable: stat.is_runnable,
                cpu: stat.last_cpu,
            };
            Some(((pid, id), look))
        };
        let threads = Vec::from_iter(ids).into_par_iter().filter_map(look).collect();
        Self { time, processes, threads }
    }

    fn cpu_seconds(&self) -> f64 {
        self.processes.iter().map(|(_, stat)| stat.cpu_seconds()).sum()
    }
}

/// One for each of `roots`, or `None` if it has ended.
pub fn watch(roots: &[u32], interval: Duration) -> Vec<Option<Measured>> {
    let mut descendants = Descendants::new(roots);
    let mut snapshots =
        || -> Vec<Snapshot> { descendants.members().into_par_iter().map(Snapshot::of).collect() };
    let (began, idle_before, before) = (Instant::now(), observe::idle_seconds(), snapshots());
    // The kernel walks every page for this, so it is done while the interval passes.
    let memory: Vec<_> = before.par_iter().map(memory_of).collect();
    std::thread::sleep(interval.saturating_sub(began.elapsed()));
    let (length, idle_after, after) =
        (began.elapsed().as_secs_f64(), observe::idle_seconds(), snapshots());
    let has_idled = |&(cpu, seconds): &(Cpu, f64)| {
        idle_before.get(&cpu).is_some_and(|before| seconds - before >= 0.85 * length)
    };
    let idle: IdSet<Cpu> = idle_after.into_iter().filter(has_idled).map(|(cpu, _)| cpu).collect();
    let measure = |((before, after), memory_bytes): ((&Snapshot, &Snapshot), _)| {
        let activity = Activity { memory_bytes, ..compare(before, after, &idle)? };
        Some(Measured { activity, pids: after.processes.iter().map(|&(pid, _)| pid).collect() })
    };
    before.iter().zip(&after).zip(memory).map(measure).collect()
}

fn memory_of(task: &Snapshot) -> BTreeMap<NumaId, u64> {
    let mut sizes = BTreeMap::new();
    for (domain, bytes) in
        task.processes.iter().flat_map(|&(pid, _)| observe::anonymous_memory(pid))
    {
        *sizes.entry(domain).or_default() += bytes;
    }
    sizes
}

/// Threads that were born between two looks stand for those that came and went, as far as those used
/// the CPUs. This is the share of the interval for which such threads were there.
fn turnover(before: &Snapshot, after: &Snapshot) -> f64 {
    let (mut by_lasting, mut rate) = (0.0, 0.0);
    for (key, now) in &after.threads {
        match before.threads.get(key) {
            Some(then) => by_lasting += now.ran - then.ran,
            None => rate += now.ran / now.age,
        }
    }
    let by_others = after.cpu_seconds() - before.cpu_seconds() - by_lasting;
    (by_others / (rate * (after.time - before.time).as_secs_f64()).max(1e-9)).clamp(0.0, 1.0)
}

/// `idle` are the CPUs that had nothing to do meanwhile.
fn compare(before: &Snapshot, after: &Snapshot, idle: &IdSet<Cpu>) -> Option<Activity> {
    let (mut activity, mut groups) = (Activity::default(), BTreeMap::<IdSet<Cpu>, Threads>::new());
    let (mut by_process, turnover) = (HashMap::<u32, f64>::new(), turnover(before, after));
    for (key @ &(pid, id), now) in &after.threads {
        let Ok(mask) = sys::cpus_of_process(id) else { continue };
        let then = before.threads.get(key);
        let length = (now.time - then.map_or(before.time, |it| it.time)).as_secs_f64();
        let length = if then.is_none() { length.min(now.age / turnover) } else { length };
        let share =
            |now: f64, then: Option<f64>| ((now - then.unwrap_or(0.0)) / length).clamp(0.0, 1.0);
        let ran = share(now.ran, then.map(|it| it.ran));
        let waited = now.waited.map(|waited| share(waited, then.and_then(|it| it.waited)));
        let was_runnable = then.filter(|it| it.is_runnable);
        // Where the kernel does not count waiting, a thread that was ready at both looks always was.
        let guess = if now.is_runnable && was_runnable.is_some() { 1.0 } else { ran };
        let demand = waited.map_or(guess, |waited| (ran + waited).min(1.0));
        let mut seen_on = IdSet::from_iter(was_runnable.map(|it| it.cpu));
        if ran > 0.0 {
            seen_on.insert(now.cpu);
        }
        activity.ran_on.add(&seen_on);
        activity.cpu_use += ran;
        activity.waiting = [activity.waiting, waited].into_iter().flatten().reduce(|a, b| a + b);
        *by_process.entry(pid).or_default() += ran;
        let group = groups.entry(mask.clone()).or_default();
        group.count += 1;
        if demand >= BUSY {
            let reach = if demand - ran >= BUSY {
                mask.without(&idle.without(&seen_on))
            } else {
                mask.clone()
            };
            group.reach.add(if reach.is_empty() { &mask } else { &reach });
            (group.busy, group.demand) = (group.busy + 1, group.demand + demand);
        }
    }
    if groups.is_empty() {
        return None;
    }
    // Of idle processes, the one with the most memory is the program, and the others wrap it.
    let weight = |(pid, stat): &&(u32, Stat)| {
        ((by_process.get(pid).unwrap_or(&0.0) * 20.0) as u64, stat.resident_bytes)
    };
    let (pid, stat) = after.processes.iter().max_by_key(weight)?;
    // This also has the processes that came and went between the looks.
    let counted =
        (after.cpu_seconds() - before.cpu_seconds()) / (after.time - before.time).as_secs_f64();
    Some(Activity {
        pid: *pid,
        program: stat.name.clone(),
        threads: groups.into_iter().map(|(mask, threads)| Threads { mask, ..threads }).collect(),
        cpu_use: if counted > activity.cpu_use + 0.05 { counted } else { activity.cpu_use },
        ..activity
    })
}
