//! The log lines of `verbose` and `dry-run`. Those about CPUs read as Flux's do.

use super::job::Job;
use super::shell::{Level, Shell};
use crate::error::join;
use crate::ids::{IdSet, Rank};
use crate::plan::{Nearness, far_gpus};
use crate::request::Mode;
use crate::{Node, Plan, Request, Result};

pub fn log(shell: &Shell, job: &Job, node: &Node, request: &Request, plan: &Plan) -> Result<()> {
    let options = &request.options;
    if !options.cpu.is_logged() && !options.gpu.is_logged() {
        return Ok(());
    }
    let ranks: IdSet<Rank> = job.task_ranks.parse()?;
    let tasks = || ranks.iter().zip(&plan.tasks);
    if let Some(cpus) = plan.cpus.as_ref().filter(|_| options.cpu.is_logged()) {
        let say = |line: String| shell.log(c"cpu-affinity", Level::Notice, &line);
        say(format!("cpus: {cpus}"));
        for (rank, task) in tasks().filter(|_| *options.cpu_mode() != Mode::On) {
            say(format!("task {rank}: cpus: {}", task.cpus.as_ref().unwrap_or(cpus)));
        }
    }
    if *options.gpu_mode() == Mode::Off {
        return Ok(());
    }
    let say = |line: String| shell.log(c"gpu-affinity", Level::Notice, &line);
    for (rank, task) in tasks().filter(|_| options.gpu.is_logged()) {
        let gpus = task.devices(request);
        let indexes = if gpus.is_empty() {
            "none".to_owned()
        } else {
            join(gpus.iter().map(|gpu| gpu.index), ",")
        };
        let variables =
            join(task.env.set.iter().map(|(name, value)| format!("{name}={value}")), " ");
        let nearness = Nearness::of(node, &task.cores, &gpus);
        say(format!("task {rank}: gpus: {indexes} (cores {}, {nearness}) {variables}", task.cores));
    }
    far_gpus(node, request, plan).into_iter().for_each(say);
    Ok(())
}
