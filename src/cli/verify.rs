//! `affinity-check verify`: what each task of a job really got, under any binder.

use std::time::Duration;

use super::output::{Format, Status, print};
use super::runtime::{self, Proof};
use super::source::{Here, Source};
use super::tasks::{Observation, judge};
use crate::job::visible;
use crate::launcher::{Seat, Told};
use crate::{Context, Id, Result, sys, variables};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub source: Source,
    #[command(flatten)]
    told: Told,
    /// Also ask CUDA, ROCr, HIP or Level Zero which GPUs each task has
    #[arg(long)]
    runtime: bool,
    /// How long to wait for the node's other tasks, and for a runtime
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The form of the report; JSON is one line for each node
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let seat = Seat::find(arguments.told, &here.variables)?;
    let (cpus, memory) = (sys::current_cpus()?, sys::memory_policy_of(std::process::id()));
    let machine = arguments.source.load_in_task(here)?;
    let variables = variables::inherited_from(&here.variables);
    let gpus = visible::gpus(&machine.node, &variables);
    let mut patience = Duration::from_secs(arguments.timeout.into());
    let mut proof = Proof::default();
    if arguments.runtime {
        proof = runtime::check_task(
            &machine.node,
            &here.variables,
            &gpus,
            &format!("task {}", seat.job_rank().map_or(seat.rank, Id::position)),
            patience,
        );
        // Another task may have waited for each of its runtimes.
        patience *= 5;
    }
    let own = Observation {
        local_id: seat.rank,
        rank: seat.job_rank(),
        cpus,
        memory,
        variables,
        visible: gpus,
        proof,
        ..Observation::default()
    };
    let report = |observations| {
        let report = judge(&machine, observations, None)?;
        print(&match arguments.format {
            Format::Text => report.render(),
            Format::Json => serde_json::to_string(&report).context("JSON")? + "\n",
        })?;
        Ok(report.status)
    };
    if seat.size == 1 {
        return report(vec![own]);
    }

    let observations = seat.meet("verify", &own, patience).context("meeting the job's tasks")?;
    if seat.rank == 0 {
        // The report comes first: a launcher may end the job as soon as one task has failed.
        let status: Result<Status> = report(observations);
        let _ = seat.meet("verdict", &status.clone().ok(), patience);
        return status;
    }
    let verdicts = seat.meet("verdict", &None, patience).context("no verdict")?;
    Ok(verdicts[0].unwrap_or(Status::Unreadable))
}
