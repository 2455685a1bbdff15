//! Placement: a pure function from a machine and a job to each task's CPUs, GPUs and variables.
//!
//! docs/placement.md states the rules. `solver` has a glossary of its own.
//!
//! | Word | Is |
//! |---|---|
//! | share | the cores, mask or GPUs of one task |
//! | near | in a NUMA domain of the task's GPUs |
//! | slot | a hardware thread that `gpu-slots` keeps for a GPU |
//! | caller | the task that this process is, where each task plans by itself |
//! | plan | what the options make of an allocation |
//! | placement | the plan that applies once the launcher has had its say, and what to tell the user |

mod advice;
mod explain;
mod helpers;
mod maps;
mod near;
mod nics;
mod order;
mod planner;
mod precedence;
mod roles;
mod solver;
mod variables;
mod verdict;

pub use self::advice::{is_far_at_best, nearer_request};
pub use self::explain::Message;
pub use self::nics::nearest_nics;
use self::planner::plan;
pub use self::planner::{Plan, TaskPlan};
use self::precedence::Settled;
pub use self::variables::Changes;
pub use self::verdict::{Nearness, Verdict, far_gpus};
use crate::job::Job;
use crate::machine::Machine;
use crate::{ErrorKind, Result};

#[derive(Clone, Debug)]
pub struct Placement {
    /// The job as it was planned. If the caller knows only its own share, it is the only task.
    pub job: Job,
    pub plan: Plan,
    /// Of tasks that plan by themselves, only the first gets those that are about the whole job.
    pub messages: Vec<Message>,
    /// Whether the tasks' masks stay as the launcher sets them.
    pub keeps_masks: bool,
}

/// Places a job's tasks. Every front end decides through this alone.
pub fn place(machine: &Machine, job: &Job) -> Result<Placement> {
    ErrorKind::Allocation.of(job.check(&machine.node))?;
    explain::trace_job(job);
    ErrorKind::Options.of(decide(machine, job))
}

fn decide(machine: &Machine, job: &Job) -> Result<Placement> {
    let mut settled = Settled::of(machine, job)?;
    let mut plan = settled.plan(machine)?;
    let mut messages = Vec::new();
    if settled.job.caller.is_none_or(|caller| caller == 0) {
        messages.extend(plan.warnings.iter().cloned().map(Message::warning));
        messages.extend(explain::verbose(&machine.node, &settled.job, &plan));
    }
    if let Some(applied) = settled.job.options.for_dry_run() {
        settled.job.options = applied;
        plan = settled.plan(machine)?;
    }
    messages.extend(settled.far_caller(&machine.node, &plan).map(Message::warning));
    explain::trace_plan(&machine.node, &settled.job, &plan);
    Ok(Placement { keeps_masks: settled.keeps_masks, job: settled.job, plan, messages })
}
