//! `affinity-check exec`: binds this task under any launcher, and becomes the command.

mod holding;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use job_affinity::environment;
use job_affinity::error::printable;
use job_affinity::ids::{CoreId, Cpu, IdSet};
use job_affinity::launch::{self, Line};
use job_affinity::node::Gpu;
use job_affinity::plan::{Nearness, Verdict};
use job_affinity::request::{Allocation, Mode, Order, Origin, Visible};
use job_affinity::{Node, Plan, Request, Result, bail, plan};

use self::holding::{Cpus, Holding};
use crate::job_options::JobOptions;
use crate::launcher::{Flags, Launcher, Seat, variable};
use crate::output::Status;
use crate::topology::Source;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: JobOptions,
    #[command(flatten)]
    flags: Flags,
    /// The job's core ids on this node [default: from the launcher]
    #[arg(long, value_name = "IDSET")]
    cores: Option<String>,
    /// The job's GPUs by the vendor's index, or "" for none [default: from the launcher]
    #[arg(long, value_name = "IDSET")]
    gpus: Option<String>,
    #[command(flatten)]
    source: Source,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A plan, and which of its tasks this process is.
struct Choice {
    request: Request,
    plan: Plan,
    task: usize,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let seat = Seat::find(&arguments.flags)?.unwrap_or(Seat::ALONE);
    let holding = Holding::find(arguments, &seat)?;
    if *holding.options.origin("record") == Origin::Job {
        bail!(
            "exec leaves no process behind to keep a record; give record to the Flux or Slurm plugin"
        );
    }
    let Choice { request, plan, task } = Task { seat: &seat, holding: &holding }.choose()?;
    launch::bind_self(&request, &plan, task)?.into_iter().for_each(say);

    let mut command = Command::new(&arguments.command[0]);
    for (name, value) in plan.tasks[task].env.iter() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let error = command.args(&arguments.command[1..]).exec();
    eprintln!("affinity-check: {}: {error}", printable(&arguments.command[0].to_string_lossy()));
    std::process::exit(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

fn say(line: Line) {
    // One write, so that the lines of several tasks stay whole.
    let line = format!("affinity-check: {}\n", printable(&line.to_string()));
    eprint!("{line}");
}

struct Task<'a> {
    seat: &'a Seat,
    holding: &'a Holding,
}

impl Task<'_> {
    fn choose(&self) -> Result<Choice> {
        let Holding { options, mask, cpus, gpus, gpu_remedy, .. } = self.holding;
        let has_own_map = matches!(options.cpu_mode(), Mode::Map(_));
        let (node, mut request) = match (cpus, gpu_remedy) {
            (Cpus::Listed(_) | Cpus::Own(_), Some(remedy)) => return self.keep_both(remedy),
            (_, Some(remedy)) => {
                bail!(
                    "the launcher has given each task its GPUs, so no task knows the others'; {remedy}"
                )
            }
            (Cpus::Shared(job), _) => self.request(job, gpus, self.seat.size),
            (Cpus::Own(job), _) if has_own_map => {
                self.request(job.as_ref().unwrap_or(mask), gpus, self.seat.size)
            }
            (Cpus::Own(job), _) => return self.keep_mask(job.as_ref()),
            (Cpus::Listed(masks), _) => {
                let job = masks.iter().take(self.seat.size).flat_map(IdSet::iter).collect();
                let (node, mut request) = self.request(&job, gpus, self.seat.size);
                if !has_own_map {
                    request.options.cpu.mode = Some(Mode::Map(masks.clone()));
                }
                (node, request)
            }
            (Cpus::Unnamed, _) if has_own_map => self.request(mask, gpus, self.seat.size),
            (Cpus::Unnamed, _) => {
                if self.seat.rank == 0 && *options.cpu_mode() != Mode::Off {
                    let warning = "Slurm does not say which cores are this job's, so CPUs are not bound; use --exclusive, or give --cores";
                    say(Line::Warning(warning.into()));
                }
                self.request(&IdSet::default(), gpus, self.seat.size)
            }
        };
        let speaks = |line| {
            if self.seat.rank == 0 {
                say(line)
            }
        };
        let plan = launch::decide(&node, &mut request, 0.., speaks)?;
        Ok(Choice { request, plan, task: self.seat.rank })
    }

    fn request(&self, cpus: &IdSet<Cpu>, gpus: &[Gpu], tasks: usize) -> (Node, Request) {
        let Holding { node, whole_node, options, .. } = self.holding;
        let request = Request {
            allocation: Allocation::of_devices(node, node.cores_of(cpus), gpus.to_vec()),
            tasks,
            options: options.clone(),
            inherited: environment::inherited(variable),
            whole_node: whole_node.clone(),
        };
        (node.confined_to(cpus), request)
    }

    /// As a job of one task that holds this task's mask and these GPUs.
    fn alone(&self, gpus: &[Gpu], change: impl FnOnce(&mut Request)) -> Result<Choice> {
        let (node, mut request) = self.request(&self.holding.mask, gpus, 1);
        change(&mut request);
        let plan = launch::decide(&node, &mut request, self.seat.rank as u32.., say)?;
        Ok(Choice { request, plan, task: 0 })
    }

    fn keep_both(&self, remedy: &str) -> Result<Choice> {
        let Holding { node, mask, gpus, .. } = self.holding;
        if Nearness::of(node, &node.cores_of(mask), &Vec::from_iter(gpus)).verdict == Verdict::Far {
            say(Line::Warning(format!(
                "the launcher has bound local task {} far from its GPUs; {remedy}",
                self.seat.rank
            )));
        }
        self.alone(gpus, |_| {})
    }

    /// The other tasks' masks are unknown. Disjoint masks cannot both hold most of one share of the
    /// ideal plan, so a mask that holds most of exactly one may take that share's GPUs.
    fn keep_mask(&self, job: Option<&IdSet<Cpu>>) -> Result<Choice> {
        let Holding { options, mask, gpus, .. } = self.holding;
        let (rank, size) = (self.seat.rank, self.seat.size);
        let (node, mut request) = self.request(job.unwrap_or(mask), gpus, size);
        (request.options.cpu.mode, request.options.omp) = (Some(Mode::PerTask), false);
        let ideal = plan(&node, &request)?;
        let own: IdSet<CoreId> = node.cores_of(mask);
        let is_held = |&task: &usize| {
            2 * ideal.tasks[task].cores.within(&own).len() > ideal.tasks[task].cores.len()
        };
        let held: Vec<usize> = (0..size).filter(is_held).collect();
        let is_numbered = options.visible == Visible::All || options.order != Order::Core;
        let has_choice = *options.gpu_mode() == Mode::PerTask
            && size > 1
            && gpus.len() > 1
            && !options.gpu.dry_run;
        let share = match held[..] {
            _ if !has_choice => rank,
            [only] if job.is_some() && (only == rank || !is_numbered) => only,
            _ => bail!(
                "the launcher has bound local task {rank} to CPUs {mask}, which does not tell which GPUs are its own; {}",
                self.seat.launcher.map_or("start it unbound", Launcher::cpu_remedy)
            ),
        };
        let share = &ideal.tasks[share];
        let devices: Vec<Gpu> = share.devices(&request).into_iter().cloned().collect();
        let mut choice = self.alone(&devices, |request| request.options.nic &= !has_choice)?;
        let env = &mut choice.plan.tasks[0].env;
        share.env.set.iter().filter(|_| has_choice).for_each(|(name, value)| env.set(name, value));
        Ok(choice)
    }
}
