//! `--runtime`: holds what the vendors' runtimes show a task against what we say that they show.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::check::{Finding, Kind};
use super::child;
use super::output::{Status, counted, print};
use crate::job::{Allocation, Job, visible};
use crate::machine::Machine;
use crate::node::{Gpu, Node, PciAddress, Vendor};
use crate::options::{GPU, Options};
use crate::plan::place;
use crate::sys::runtimes::{Device, Runtime};
use crate::variables::{self, CUDA, DEVICE_LISTS, HIP, Variables};
use crate::{Context, Result, join};

/// Of the hidden command that is the child.
#[derive(clap::Args)]
pub struct Arguments {
    runtime: Runtime,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "runtime", content = "said")]
enum Answer {
    Shows(Vec<Device>),
    Failed(String),
    Absent,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let answer = match arguments.runtime.devices() {
        Some(Ok(devices)) => Answer::Shows(devices),
        Some(Err(error)) => Answer::Failed(error.to_string()),
        None => Answer::Absent,
    };
    // A runtime may have left a line of its own unfinished.
    print(&format!("\n{}\n", serde_json::to_string(&answer).context("JSON")?))
}

/// What the runtimes have said.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    pub findings: Vec<Finding>,
    /// For how many tasks each showed what was planned.
    pub confirmed: BTreeMap<String, usize>,
}

impl Proof {
    pub fn add(&mut self, other: Self) {
        self.findings.extend(other.findings);
        for (runtime, tasks) in other.confirmed {
            *self.confirmed.entry(runtime).or_default() += tasks;
        }
        self.findings.sort();
        self.findings.dedup();
    }
}

/// A report's line about [`Proof::confirmed`], if there is anything to say.
pub fn summary(confirmed: &BTreeMap<String, usize>) -> String {
    let each = confirmed
        .iter()
        .map(|(runtime, &tasks)| format!("{runtime} for {}", counted(tasks, "task")));
    let each = join(each, ", and by ");
    if confirmed.is_empty() { each } else { format!("The planned GPUs were shown by {each}.\n") }
}

/// Asks for a task with each of the node's GPUs, and for one with none.
pub fn check_node(machine: &Machine, site: &Options, own: &Variables, patience: Duration) -> Proof {
    let gpus = visible::open(&machine.node);
    let mut base = own.clone();
    base.retain(|name, _| !DEVICE_LISTS.contains(&name.as_str()));
    let ask = |held: Vec<Gpu>| {
        let task = held
            .first()
            .map_or("a task with no GPU".into(), |gpu| format!("a task with GPU {}", gpu.index));
        match variables_of_task(machine, site, &base, held.clone()) {
            Ok(variables) => check_task(&machine.node, &variables, &held, &task, patience),
            Err(error) => {
                let findings =
                    vec![Kind::RuntimeFailed.found(format!("{task} cannot start: {error}"))];
                Proof { findings, ..Proof::default() }
            }
        }
    };
    let mut proof = Proof::default();
    if gpus.is_empty() {
        proof.findings.push(Kind::RuntimeNotAsked.found("this process has no GPU to ask about"));
        return proof;
    }
    std::thread::scope(|scope| {
        let tasks = gpus.iter().map(|gpu| vec![gpu.clone()]).chain([Vec::new()]);
        for task in Vec::from_iter(tasks.map(|held| scope.spawn(|| ask(held)))) {
            proof.add(task.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    proof
}

fn variables_of_task(
    machine: &Machine,
    site: &Options,
    base: &Variables,
    gpus: Vec<Gpu>,
) -> Result<Variables> {
    let (node, mut options) = (&machine.node, site.clone());
    options.set(GPU, "per-task")?;
    let job = Job::new(Allocation::of_devices(node, node.core_ids(), gpus), 1, options);
    let placement = place(machine, &Job { inherited: variables::inherited_from(base), ..job })?;
    let mut variables = base.clone();
    for (name, value) in placement.plan.tasks[0].env.iter() {
        match value {
            Some(value) => variables.insert(name.to_owned(), value.to_owned()),
            None => variables.remove(name),
        };
    }
    Ok(variables)
}

/// Asks each of the node's runtimes under a task's variables, which should leave it `planned`.
pub fn check_task(
    node: &Node,
    variables: &Variables,
    planned: &[Gpu],
    task: &str,
    patience: Duration,
) -> Proof {
    let mut proof = Proof::default();
    for (runtime, vendor) in [
        (Runtime::Cuda, Vendor::Nvidia),
        (Runtime::Rocr, Vendor::Amd),
        (Runtime::Hip, Vendor::Amd),
        (Runtime::LevelZero, Vendor::Intel),
    ] {
        if !node.all_gpus().any(|gpu| gpu.vendor == vendor) {
            continue;
        }
        let mut wanted = planned.to_vec();
        if runtime == Runtime::Rocr {
            // Only HIP, above it, reads the other lists, so ROCr may rightly show more.
            let mut own = variables.clone();
            own.retain(|name, _| name != HIP && name != CUDA);
            let below = visible::gpus(node, &own);
            if visible::gpus(node, variables) != below {
                wanted = below;
            }
        }
        wanted.retain(|gpu| gpu.vendor == vendor);
        match ask(runtime, variables, patience) {
            Answer::Shows(shown) if agree(runtime, &wanted, &shown) => {
                _ = proof.confirmed.insert(runtime.to_string(), 1)
            }
            Answer::Shows(shown) => {
                let shown =
                    listing(shown.iter().map(|device| (Some(&device.pci), device.uuid.as_deref())));
                let wanted = listing(wanted.iter().map(|gpu| (gpu.pci, gpu.uuid.usable())));
                let evidence = format!("{runtime} shows {task} {shown}, not {wanted}");
                proof.findings.push(Kind::RuntimeDiffers.found(evidence));
            }
            Answer::Failed(why) => proof
                .findings
                .push(Kind::RuntimeFailed.found(format!("{runtime}, for {task}: {why}"))),
            // ROCr serves OpenMP and OpenCL without it.
            Answer::Absent if runtime == Runtime::Hip => {}
            Answer::Absent => {
                proof.findings.push(
                    Kind::RuntimeAbsent.found(format!("cannot load {}", runtime.libraries()[0])),
                );
            }
        }
    }
    proof
}

fn ask(runtime: Runtime, variables: &Variables, patience: Duration) -> Answer {
    let mut command = Command::new("/proc/self/exe");
    let name = runtime.to_possible_value().map(|value| value.get_name().to_owned());
    command.env_clear().envs(variables).arg("ask-runtime").args(name);
    let mut answers = child::ask(&mut command, patience);
    answers.values.pop().unwrap_or(Answer::Failed(answers.trouble))
}

fn agree(runtime: Runtime, wanted: &[Gpu], shown: &[Device]) -> bool {
    let is_it = |gpu: &Gpu, device: &Device| {
        // A partition's number can stand in the place of the function.
        let chip = |pci: PciAddress| {
            (pci.domain, pci.bus, pci.device, if gpu.partitions > 1 { 0 } else { pci.function })
        };
        let uuids = gpu.uuid.usable().zip(device.uuid.as_deref());
        gpu.pci.is_none_or(|pci| device.pci.parse().is_ok_and(|own| chip(own) == chip(pci)))
            && uuids.is_none_or(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
    };
    if runtime == Runtime::LevelZero {
        // It keeps its own order, and may show each tile of a card.
        return wanted.iter().all(|gpu| shown.iter().any(|device| is_it(gpu, device)))
            && shown.iter().all(|device| wanted.iter().any(|gpu| is_it(gpu, device)));
    }
    wanted.len() == shown.len() && wanted.iter().zip(shown).all(|(gpu, device)| is_it(gpu, device))
}

fn listing<'a>(devices: impl Iterator<Item = (Option<impl ToString>, Option<&'a str>)>) -> String {
    let name = |(pci, uuid): (Option<_>, Option<&str>)| {
        join(pci.as_ref().map(ToString::to_string).into_iter().chain(uuid.map(str::to_owned)), " ")
    };
    let list = join(devices.map(name), ", ");
    if list.is_empty() { "no GPU".into() } else { list }
}
