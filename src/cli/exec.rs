//! `affinity-check exec`: binds this task under any launcher, and becomes the command.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use super::flags::JobOptions;
use super::output::Status;
use super::source::{Here, Source};
use crate::job::Slots;
use crate::launcher::flux::{Broker, EnclosingJob};
use crate::launcher::{Caller, Family, Seat, Stated, Told};
use crate::options::Origin;
use crate::plan::place;
use crate::variables::Variables;
use crate::{Result, apply, bail, sys};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: JobOptions,
    #[command(flatten)]
    seat: Told,
    /// The job's core ids on this node [default: from the launcher]
    #[arg(long, value_name = "IDSET")]
    cores: Option<String>,
    /// The job's GPUs by the vendor's index, or "" for none [default: from the launcher]
    #[arg(long, value_name = "IDSET")]
    gpus: Option<String>,
    #[command(flatten)]
    pub source: Source,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// The broker of the Flux job that the task runs in, if that has anything to tell.
pub fn broker(arguments: &Arguments, variables: &Variables) -> Result<Option<Broker>> {
    let is_told = arguments.cores.is_some() && arguments.gpus.is_some();
    let launcher = arguments.seat.launcher(variables);
    if is_told || launcher.is_some_and(|launcher| launcher.family == Family::Slurm) {
        return Ok(None);
    }
    EnclosingJob::broker(variables)
}

/// Binds this process, and returns the program with the task's variables.
pub fn bind(arguments: &Arguments, here: &Here) -> Result<Command> {
    let (source, variables) = (&arguments.source, &here.variables);
    let seat = &Seat::find(arguments.seat, variables)?;
    let mut flux = EnclosingJob::ask(here.broker.clone(), variables)?;
    let (machine, options) = match &mut flux {
        Some(flux) => {
            let options = arguments.options.over(flux.defaults(source.site(here)?)?)?;
            (flux.load(&options, source.sysroot()?.unwrap_or(Path::new("/")))?, options)
        }
        None => {
            let machine = source.load_in_task(here)?;
            let options = arguments.options.over(machine.site.clone())?;
            (machine, options)
        }
    };
    if *options.origin("record") == Origin::Job {
        bail!("exec leaves no process to keep a record; give record to the Flux or Slurm plugin");
    }
    let (node, slots) = (&machine.node, Slots::of(machine.whole(), &options)?.all);
    let stated = Stated::parse(node, arguments.cores.as_deref(), arguments.gpus.as_deref(), "--")?;
    let mut job = Caller { node, seat, flux: flux.as_ref(), slots }.job(stated, options)?;
    job.caller = Some(seat.rank);

    let placement = place(&machine, &job)?;
    placement.log();
    let local_id = placement.job.caller.unwrap_or_default();
    apply::bind_task(&placement, local_id)?;
    let mut program = Command::new(&arguments.command[0]);
    program.args(&arguments.command[1..]);
    for (name, value) in placement.plan.tasks[local_id].env.iter() {
        match value {
            Some(value) => program.env(name, value),
            None => program.env_remove(name),
        };
    }
    Ok(program)
}

/// Returns only if the program cannot be started.
pub fn start(program: Command) -> Status {
    let name = program.get_program().to_owned();
    let error = sys::exec::replace_with(program);
    log::error!("{}: {error}", name.display());
    if error.kind() == ErrorKind::NotFound { Status::NoProgram } else { Status::BadProgram }
}
