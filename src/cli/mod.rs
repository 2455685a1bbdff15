//! `affinity-check`: validates nodes, and shows and verifies the placement of jobs on them.

mod check;
mod child;
mod examples;
mod exec;
mod flags;
mod fleet;
mod job;
mod manual;
mod output;
mod picture;
mod plan;
mod report;
mod resources;
mod runtime;
mod show;
mod source;
mod svg;
mod table;
mod tasks;
mod verify;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::Status;
use self::source::Here;
use crate::launcher::flux::Broker;
use crate::node::models::MODELS;
use crate::options::unknown;
use crate::sys::TemporaryVariables;
use crate::{Error, Result, variables};

/// Validates nodes, and shows and verifies the placement of jobs on them
///
/// With no command, checks this node. Exits with 0 if all is well (warnings allowed), 1 if a check
/// failed, and 2 for bad usage or unreadable input.
#[derive(Parser)]
#[command(name = "affinity-check", version, args_conflicts_with_subcommands = true)]
#[command(after_help = examples::MAIN)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Arguments,
}

#[derive(Subcommand)]
enum Command {
    /// Validate this node, recordings, or a fleet
    #[command(after_help = examples::CHECK)]
    Check(check::Arguments),
    /// Show the placement of a job, without running it
    #[command(after_help = flags::help(examples::PLAN))]
    Plan(plan::Arguments),
    /// Show a node's cores, NUMA domains, GPUs and NICs
    #[command(after_help = examples::SHOW)]
    Show(show::Arguments),
    /// Bind this task under any launcher, then become the command
    #[command(after_help = flags::help(examples::EXEC))]
    Exec(exec::Arguments),
    /// Run as a job's tasks: report what each really got, with a verdict
    #[command(after_help = examples::VERIFY)]
    Verify(verify::Arguments),
    /// Watch a running job: its tasks' threads, memory and GPUs, with a verdict
    #[command(after_help = examples::JOB)]
    Job(job::Arguments),
    /// Write the `scheduling` key of R that gives the scheduler locality
    #[command(after_help = examples::RESOURCES)]
    Resources(resources::Arguments),
    /// Report what jobs were given and what they used, from their records
    #[command(after_help = examples::REPORT)]
    Report(report::Arguments),
    #[command(hide = true)]
    WriteManual(manual::Arguments),
    #[command(hide = true)]
    AskRuntime(runtime::Arguments),
}

impl Command {
    /// Whether it is about the node that it runs on.
    fn reads_this_node(&self) -> bool {
        match self {
            Self::Check(arguments) => arguments.sources.are_this_node(),
            Self::Resources(arguments) => arguments.sources.are_this_node(),
            Self::Plan(arguments) => arguments.source.topology.is_none(),
            Self::Show(arguments) => arguments.source.topology.is_none(),
            Self::Exec(arguments) => arguments.source.topology.is_none(),
            Self::Verify(arguments) => arguments.source.topology.is_none(),
            Self::Job(arguments) => arguments.source.topology.is_none(),
            Self::Report(_) | Self::WriteManual(_) | Self::AskRuntime(_) => false,
        }
    }
}

/// Runs the command `affinity-check` with this process's arguments.
///
/// # Safety
/// It changes the environment, which hwloc takes its settings from, so no other thread may use that.
#[allow(unsafe_code)]
pub unsafe fn affinity_check() -> ExitCode {
    let variables = variables::current();
    output::start_log(variables.get(variables::LOG).map(String::as_str));
    if let Some(error) = mistyped_command() {
        log::error!("{error}");
        return ExitCode::from(Status::Unreadable as u8);
    }
    let arguments = CommandLine::parse();
    let command = arguments.command.unwrap_or(Command::Check(arguments.check));
    let this_node = command.reads_this_node();
    let broker = match &command {
        Command::Exec(arguments) => arguments.request(&variables).broker(),
        _ => Ok(this_node.then(Broker::local).flatten()),
    };
    let outcome = broker.and_then(|broker| {
        let here = Here { variables, broker };
        // SAFETY: by the caller's promise. The commands' own workers are idle once they return.
        let for_hwloc = unsafe { TemporaryVariables::set(here.hwloc_variables(this_node)) };
        run(&command, &here, for_hwloc)
    });
    let status = outcome.inspect_err(|error| log::error!("{error}")).unwrap_or(Status::Unreadable);
    ExitCode::from(status as u8)
}

/// With no command, the first word names a topology. A plain word that names none was meant as one.
fn mistyped_command() -> Option<Error> {
    let word = std::env::args_os().nth(1)?.into_string().ok()?;
    let is_path = word.starts_with('-') || word.contains(['/', '.']) || Path::new(&word).exists();
    if is_path || Command::has_subcommand(&word) || word == "help" {
        return None;
    }
    let line = CommandLine::command();
    let commands = line.get_subcommands().filter(|command| !command.is_hide_set());
    let mut valid = Vec::from_iter(commands.map(clap::Command::get_name));
    valid.extend(MODELS.map(|(name, _)| name));
    (!valid.contains(&word.as_str())).then(|| unknown("command or topology", &word, &valid))
}

fn run(command: &Command, here: &Here, for_hwloc: TemporaryVariables) -> Result<Status> {
    match command {
        Command::Check(arguments) => check::run(arguments, here),
        Command::Plan(arguments) => plan::run(arguments, here),
        Command::Show(arguments) => show::run(arguments, here),
        Command::Verify(arguments) => verify::run(arguments, here),
        Command::Job(arguments) => job::run(arguments, here),
        Command::Resources(arguments) => resources::run(arguments, here),
        Command::Report(arguments) => report::run(arguments),
        Command::WriteManual(arguments) => manual::run(CommandLine::command(), arguments),
        Command::AskRuntime(arguments) => runtime::run(arguments),
        Command::Exec(arguments) => {
            let program = exec::bind(arguments, here)?;
            drop(for_hwloc);
            Ok(exec::start(program))
        }
    }
}
