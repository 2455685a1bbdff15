//! Finds a job, and the command that starts a program on each of its nodes.

use std::path::PathBuf;
use std::process::Command;

use super::Arguments;
use super::census::Scope;
use crate::cli::source::Here;
use crate::launcher::flux::{Broker, Instance, JobState, ids_in, in_ascii};
use crate::launcher::slurm::INHERITED_OPTIONS;
use crate::observe::Stat;
use crate::options::Options;
use crate::{Result, bail, join, quote, sys};

pub struct Found {
    /// `None` if it has ended. For a job inside an allocation or a step, this is about the outer job.
    pub running: Option<Running>,
    /// Its id as records have it, and their folder; or why there is none.
    pub record: Result<(String, PathBuf)>,
}

pub struct Running {
    pub title: String,
    /// The program and its arguments are yet to be added.
    pub command: Command,
    pub scope: Scope,
    pub nodes: usize,
}

pub fn find(arguments: &Arguments, here: &Here) -> Result<Found> {
    let Some(id) = arguments.job.as_deref().map(|id| id.trim().trim_matches('/')) else {
        let pid = arguments.pid.unwrap_or_default();
        let Some(Stat { name, .. }) = Stat::of_process(pid) else {
            bail!("there is no process {pid}")
        };
        let (title, command) = (format!("process {pid} ({name})"), Command::new("env"));
        let running = Some(Running { title, command, scope: Scope::Process, nodes: 1 });
        return Ok(Found {
            running,
            record: Err(crate::Error::new(format_args!("process {pid} has ended"))),
        });
    };
    let mut options = arguments.source.site(here).unwrap_or_default();
    let found = match in_flux(id, &mut options)? {
        None => in_slurm(id, here, &mut options)?,
        found => found,
    };
    let is_known = found.is_some();
    let Place { running, id } = found.unwrap_or_else(|| Place { running: None, id: in_ascii(id) });
    Ok(Found { running, record: record_of(id, is_known, arguments, here, options) })
}

fn record_of(
    id: String,
    is_known: bool,
    arguments: &Arguments,
    here: &Here,
    mut options: Options,
) -> Result<(String, PathBuf)> {
    options.resolve_record(here.variables.get("HOME").map(String::as_str))?;
    match arguments.records.clone().or(options.record) {
        Some(folder) => Ok((id, folder)),
        None if is_known => bail!(
            "job {id} is not running; give the folder of its record as --records. A job keeps one with \
             -o affinity.record=FOLDER, or under Slurm --affinity=record=FOLDER"
        ),
        None => bail!(
            "neither Flux nor Slurm knows a job {} here; name one inside an allocation as OUTER/INNER, \
             and for one that has ended give --records",
            quote(&id)
        ),
    }
}

struct Place {
    running: Option<Running>,
    /// As records have it.
    id: String,
}

/// Asks this instance, and then those around it. The job and its instance add their `options`.
fn in_flux(id: &str, options: &mut Options) -> Result<Option<Place>> {
    let (outer, inner) =
        id.split_once('/').map_or((id, None), |(outer, inner)| (outer, Some(inner)));
    let mut brokers = std::iter::successors(Broker::connect().ok(), |broker| broker.parent().ok());
    let Some((broker, job)) = brokers.find_map(|broker| broker.job(outer).map(|job| (broker, job)))
    else {
        return Ok(None);
    };
    let around = broker.job_path()?.unwrap_or_default();
    let instance = Instance::ask(broker, false)?;
    *options = instance.defaults(options.clone())?;
    // A job that runs can be watched whatever its options are.
    let added = job.add_options(&instance.broker, options);
    let running = match job.state {
        JobState::Waiting => bail!("job {outer} has not started yet"),
        JobState::Ended => added.map(|()| None)?,
        JobState::Running => {
            // The job's own shells run it, as the user and in the job's cgroup.
            let mut command = Command::new("flux");
            command.args(["exec", "--noinput", "--dir=/", "--jobid", outer]);
            command.env("FLUX_URI", instance.broker.attribute(c"local-uri")?);
            let name = if inner.is_some() { String::new() } else { format!(" ({})", job.name) };
            Some(Running {
                title: format!("job {id}{name}"),
                command,
                scope: Scope::Flux,
                nodes: job.nodes,
            })
        }
    };
    let as_printed =
        |id: &str| sys::flux::job_number(id).and_then(sys::flux::job_name).unwrap_or(id.to_owned());
    let path = ids_in(&around).split('/').chain(id.split('/')).filter(|id| !id.is_empty());
    Ok(Some(Place { running, id: in_ascii(&join(path.map(as_printed), "/")) }))
}

fn in_slurm(id: &str, here: &Here, options: &mut Options) -> Result<Option<Place>> {
    let job = id.split('.').next().filter(|job| job.starts_with(|c: char| c.is_ascii_digit()));
    let ask = |job| {
        Command::new("squeue").args(["-h", "-tall", "-o%A %D %T %j", "-j", job]).output().ok()
    };
    let Some(listing) = job.and_then(ask) else { return Ok(None) };
    if let Some(list) = here.variables.get(INHERITED_OPTIONS) {
        options.apply(list)?;
    }
    let listing = String::from_utf8_lossy(&listing.stdout);
    // An array's id also lists its other members, whose own ids differ.
    let mut lines = listing.lines().map(|line| Vec::from_iter(line.splitn(4, ' ')));
    let own = lines.clone().find(|words| Some(words[0]) == job).or_else(|| lines.next());
    let Some(&[number, nodes, state, name]) = own.as_deref() else { return Ok(None) };
    match state {
        "RUNNING" => {}
        "PENDING" | "CONFIGURING" | "SUSPENDED" => bail!("job {id} is {}", state.to_lowercase()),
        _ => return Ok(Some(Place { running: None, id: id.to_owned() })),
    }
    let mut command = Command::new("srun");
    // Inside an allocation, these would shape our step as they do the user's.
    let is_request = |name: &&String| {
        (name.starts_with("SLURM_") || name.starts_with("SRUN_")) && !name.starts_with("SLURM_CONF")
    };
    for name in here.variables.keys().filter(is_request) {
        command.env_remove(name);
    }
    command.args([
        "--jobid",
        number,
        "-N",
        nodes,
        "-n",
        nodes,
        "--ntasks-per-node=1",
        "--overlap",
        "--whole",
    ]);
    command.args([
        "--cpu-bind=none",
        "--mpi=none",
        "--input=none",
        "--chdir=/",
        "--quiet",
        "--kill-on-bad-exit=0",
    ]);
    let (title, nodes) = (format!("job {id} ({name})"), nodes.parse().unwrap_or(1));
    let running = Some(Running { title, command, scope: Scope::Slurm, nodes });
    Ok(Some(Place { running, id: id.to_owned() }))
}
