//! `affinity-check exec`: binds this task under any launcher, and becomes the command.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use super::flags::JobOptions;
use super::output::Status;
use super::source::{Here, Source};
use crate::launcher::Told;
use crate::own_task::Request;
use crate::plan::place;
use crate::variables::Variables;
use crate::{Result, apply, sys};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: JobOptions,
    #[command(flatten)]
    told: Told,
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

impl Arguments {
    pub fn request<'a>(&'a self, variables: &'a Variables) -> Request<'a> {
        Request {
            told: self.told,
            cores: self.cores.as_deref(),
            gpus: self.gpus.as_deref(),
            variables,
        }
    }
}

/// Binds this process, and returns the program with the task's variables.
pub fn bind(arguments: &Arguments, here: &Here) -> Result<Command> {
    let source = &arguments.source;
    let site = source.site(here)?;
    let (machine, job) = arguments.request(&here.variables).job(
        here.broker.clone(),
        site.clone(),
        source.sysroot()?.unwrap_or(Path::new("/")),
        |defaults| arguments.options.over(defaults),
        || source.load_from(source.topology_in_task(here)?, site),
    )?;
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
