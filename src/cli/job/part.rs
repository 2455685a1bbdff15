//! One node's part of the answer, and how it travels.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Arguments;
use super::census::{self, Member, Scope};
use super::measure::{self, Measured};
use crate::cli::output::{PictureFormat, Status, print};
use crate::cli::picture::Holder;
use crate::cli::source::Here;
use crate::cli::tasks::{self, NodeReport, Observation};
use crate::job::visible;
use crate::launcher::Process;
use crate::launcher::slurm::Slurm;
use crate::node::{Gpu, Node};
use crate::observe::{GpuWatch, Load, Stat};
use crate::variables;
use crate::{Context, Cpu, IdSet, Result, join, sys};

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub report: NodeReport,
    /// Only if a picture is wanted.
    pub picture: Option<(Node, Vec<Holder>)>,
}

/// Who sent it, and some of its JSON. srun mixes up the long lines of different nodes.
pub type Piece = (String, String);

pub fn tell(arguments: &Arguments, scope: Scope, here: &Here) -> Result<Status> {
    let part =
        observe(arguments, scope, here).map_err(|error| format!("{}: {error}", sys::hostname()));
    let json = Vec::from_iter(serde_json::to_string(&part).context("JSON")?.chars());
    let sender = format!("{} {}", sys::hostname(), std::process::id());
    let line =
        |piece: &[char]| serde_json::json!([sender, String::from_iter(piece)]).to_string() + "\n";
    print(&join(json.chunks(220).map(line), ""))
}

/// The parts that have arrived whole, or what each failed with.
pub fn assemble(pieces: Vec<Piece>) -> Vec<std::result::Result<Part, String>> {
    let mut texts: BTreeMap<String, String> = BTreeMap::new();
    for (sender, piece) in pieces {
        *texts.entry(sender).or_default() += &piece;
    }
    texts.values().filter_map(|json| serde_json::from_str(json).ok()).collect()
}

fn observe(arguments: &Arguments, scope: Scope, here: &Here) -> Result<Part> {
    let job = arguments.job.as_deref().unwrap_or_default().trim().trim_matches('/');
    let members = census::take(scope, job, arguments.pid, &here.variables);
    let roots = Vec::from_iter(members.iter().map(|member| member.pid));
    let measured = measure::watch(&roots, Duration::from_secs_f64(arguments.interval));
    let running = members.iter().zip(measured).filter_map(|(member, seen)| Some((member, seen?)));
    let mut running = Vec::from_iter(running.filter(|(member, _)| !member.is_ours));
    if scope != Scope::Process {
        running.retain(|(member, seen)| !is_only_flux(member, seen));
    }
    if running.iter().any(|(member, _)| !member.is_launcher) {
        running.retain(|(member, seen)| !member.is_launcher || seen.activity.cpu_use >= 0.5);
    }

    let machine = arguments.source.load_in_task(here)?;
    let (node, root) = (&machine.node, arguments.source.sysroot()?.unwrap_or(Path::new("/")));
    let pids = Vec::from_iter(running.iter().flat_map(|(_, seen)| seen.pids.iter().copied()));
    let gpus = visible::open(node);
    let loads = GpuWatch::new(root, &gpus).look(&pids);
    let seen = Vec::from_iter(
        running.into_iter().map(|(member, seen)| observation(node, member, seen, &gpus, &loads)),
    );
    // A launcher starts this process on all of the job's CPUs, and a process could have its parent's.
    let starter = arguments.pid.map_or(0, |pid| Process::read(pid).parent);
    let mut job_cpus: IdSet<Cpu> = sys::cpus_of_process(starter).unwrap_or_default();
    job_cpus.extend(seen.iter().flat_map(|task| task.cpus.iter()));
    let report = tasks::judge(&machine, seen, Some(&job_cpus))?;
    let holder = |task: &tasks::Task| Holder {
        rank: task.rank,
        cores: task
            .activity
            .as_ref()
            .map(|it| node.cores_of(&it.working_cpus()))
            .unwrap_or_default(),
        gpus: task.gpus_in_use().to_vec(),
    };
    let picture = (arguments.format == PictureFormat::Svg)
        .then(|| (node.clone(), report.tasks.iter().map(holder).collect()));
    Ok(Part { report, picture })
}

/// A broker, below which nothing but Flux's own programs stands out.
fn is_only_flux(member: &Member, seen: &Measured) -> bool {
    let command =
        || std::fs::read(format!("/proc/{}/cmdline", seen.activity.pid)).unwrap_or_default();
    Stat::of_process(member.pid).is_some_and(|stat| stat.name.starts_with("flux-broker"))
        && String::from_utf8_lossy(&command()).contains("libexec/flux/")
}

fn observation(
    node: &Node,
    member: &Member,
    seen: Measured,
    gpus: &[Gpu],
    loads: &[Load],
) -> Observation {
    let Measured { activity, pids } = seen;
    let all = Process::read(activity.pid).variables;
    let variables = variables::inherited_from(&all);
    let is_used =
        |(_, load): &(&Gpu, &Load)| load.users.iter().flatten().any(|pid| pids.contains(pid));
    let used = Vec::from_iter(gpus.iter().zip(loads).filter(is_used).map(|(gpu, _)| gpu.clone()));
    let visible = match Slurm::around(&all) {
        // Its indexes count within a cgroup that this process is not in.
        Some(slurm) if slurm.divides_gpus() && slurm.may_be_contained() => used.clone(),
        // A program that was told of no GPU and has opened none may well want none.
        _ if !variables::has_device_list(&variables) && used.is_empty() => Vec::new(),
        _ => visible::gpus(node, &variables),
    };
    let is_told = gpus.is_empty() || loads.iter().any(|load| load.users.is_some());
    Observation {
        local_id: member.local_id,
        rank: member.rank,
        cpus: activity.threads.iter().flat_map(|threads| threads.mask.iter()).collect(),
        memory: sys::memory_policy_of(activity.pid),
        variables,
        visible,
        opened: is_told.then_some(used),
        activity: Some(activity),
        ..Observation::default()
    }
}
