//! What the user is told of a placement: under `verbose`, and in the debug trace.

use log::{Level, debug, log, log_enabled};

use super::{Nearness, Placement, Plan, TaskPlan, far_gpus};
use crate::job::Job;
use crate::join;
use crate::node::Node;
use crate::options::{CPU, GPU, Mode};

#[derive(Clone, Debug)]
pub struct Message {
    /// For the lines of `verbose`, the option that they are about, as in Flux's own.
    target: &'static str,
    pub level: Level,
    pub text: String,
}

impl Message {
    pub fn warning(text: String) -> Self {
        Self { target: module_path!(), level: Level::Warn, text }
    }
}

impl Placement {
    pub fn log(&self) {
        for Message { target, level, text } in &self.messages {
            log!(target: target, *level, "{text}");
        }
    }
}

/// What `verbose` and `dry-run` ask to be said.
pub fn verbose(node: &Node, job: &Job, plan: &Plan) -> Vec<Message> {
    let options = &job.options;
    let mut lines = Vec::new();
    if !options.is_logged() {
        return lines;
    }
    let mut say = |target, text| lines.push(Message { target, level: Level::Info, text });
    say(if options.cpu.is_logged() { CPU } else { GPU }, options.provenance());
    let tasks = || plan.tasks.iter().enumerate().map(|(local_id, task)| (job.rank(local_id), task));
    if let Some(cpus) = &plan.cpus
        && options.cpu.is_logged()
    {
        say(CPU, format!("cpus: {cpus}"));
        for (rank, task) in tasks() {
            let own = task.cpus.as_ref().unwrap_or(cpus);
            if *options.cpu_mode() != Mode::On || own != cpus {
                say(CPU, format!("task {rank}: cpus: {own}"));
            }
            if let Some((policy, domains)) = &task.memory {
                say(CPU, format!("task {rank}: memory: {policy} {domains}"));
            }
        }
    }
    if *options.gpu_mode() != Mode::Off {
        if options.gpu.is_logged() {
            for (rank, task) in tasks() {
                say(GPU, describe(node, job, rank, task));
            }
        }
        for line in far_gpus(node, job, plan) {
            say(GPU, line);
        }
    }
    lines
}

fn describe(node: &Node, job: &Job, rank: u32, task: &TaskPlan) -> String {
    let gpus = task.devices(job);
    let indexes = join(gpus.iter().map(|gpu| gpu.index), ",");
    let indexes = if gpus.is_empty() { "none" } else { &indexes };
    let (cores, nearness) = (&task.cores, Nearness::of(node, &task.cores, &gpus));
    format!("task {rank}: gpus: {indexes} (cores {cores}, {nearness}) {}", task.env)
}

/// All that the placement is made from.
pub fn trace_job(job: &Job) {
    debug!("{} tasks have cores {:?}", job.tasks, job.allocation.cores);
    debug!("{}", job.options.provenance());
    for held in &job.allocation.gpus {
        let (gpu, numa) = (&held.gpu, &held.gpu.locality.numa);
        debug!("they have {} GPU {} (id {}) in NUMA {numa:?}", gpu.vendor, gpu.index, held.id);
    }
    debug!("they inherit {:?}", job.inherited);
    debug!("the launcher binds CPUs: {:?}; GPUs: {:?}", job.prebound.cpus, job.prebound.gpus);
}

pub fn trace_plan(node: &Node, job: &Job, plan: &Plan) {
    if log_enabled!(Level::Debug) {
        debug!("planned for CPUs {:?}, GPUs {:?}", job.options.cpu_mode(), job.options.gpu_mode());
        for (local_id, task) in plan.tasks.iter().enumerate() {
            debug!("{}", describe(node, job, job.rank(local_id), task));
        }
        debug!("far: {:?}", far_gpus(node, job, plan));
    }
}
