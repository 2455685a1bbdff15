//! `affinity-check`: shows nodes and the placement of jobs on them.

mod plan;
mod show;
mod table;
mod topology;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use job_affinity::{Context, Result};

/// Shows nodes and the placement of jobs on them
#[derive(Parser)]
#[command(name = "affinity-check", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the placement of a job, without running it
    Plan(plan::Arguments),
    /// Show a node's cores, NUMA domains, GPUs and NICs
    Show(show::Arguments),
}

/// The form of a report.
#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

fn to_json(report: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report).context("JSON")? + "\n")
}

fn print(report: &str) -> Result<()> {
    match anstream::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("standard output"),
    }
}

fn main() -> ExitCode {
    let report = match Arguments::parse().command {
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
    };
    match report.and_then(|report| print(&report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("affinity-check: {error}");
            ExitCode::from(2)
        }
    }
}
