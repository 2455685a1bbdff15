//! `affinity-check`: validates nodes, and shows and verifies the placement of jobs on them.

mod check;
mod exec;
mod fleet;
mod hostlist;
mod job_options;
mod launcher;
mod manual;
mod output;
mod picture;
mod plan;
mod rendezvous;
mod report;
mod resources;
mod show;
mod spread;
mod svg;
mod table;
mod topology;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Validates nodes, and shows and verifies the placement of jobs on them
///
/// With no command, checks this node. Exits with 0 if all is well (warnings allowed), 1 if a check
/// failed, and 2 for bad usage or unreadable input.
#[derive(Parser)]
#[command(name = "affinity-check", version, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Validate this node, recordings, or a fleet
    Check(check::Arguments),
    /// Show the placement of a job, without running it
    Plan(plan::Arguments),
    /// Show a node's cores, NUMA domains, GPUs and NICs
    Show(show::Arguments),
    /// Bind this task under any launcher, then become the command
    Exec(exec::Arguments),
    /// Run as a job's tasks: report what each really got, with a verdict
    Verify(verify::Arguments),
    /// Write the `scheduling` key of R that gives the scheduler locality
    Resources(resources::Arguments),
    /// Report what jobs were given and what they used, from their records
    Report(report::Arguments),
    #[command(hide = true)]
    WriteManual(manual::Arguments),
}

fn main() -> ExitCode {
    let arguments = CommandLine::parse();
    let outcome = match arguments.command.unwrap_or(Command::Check(arguments.check)) {
        Command::Check(arguments) => check::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Show(arguments) => show::run(&arguments),
        Command::Exec(arguments) => exec::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::WriteManual(arguments) => manual::run(CommandLine::command(), &arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Resources(arguments) => resources::run(&arguments),
    };
    let status = outcome.unwrap_or_else(|error| {
        // One write, so that the lines of several tasks stay whole.
        let line = format!("affinity-check: {error}\n");
        eprint!("{line}");
        output::Status::Unreadable
    });
    ExitCode::from(status as u8)
}
