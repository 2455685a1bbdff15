//! Reads the node, and finds the job's core and GPU ids on it.

use super::broker::private_rundir;
use super::conf::Conf;
use super::enclosure::Instance;
use super::job::Job;
use super::shell::Shell;
use crate::error::join;
use crate::ids::IdSet;
use crate::node::cache::Entry;
use crate::node::drivers::{Drivers, repair_nics};
use crate::node::live;
use crate::request::{Allocation, GpuTable, Mode, Numbering, Options};
use crate::{Context, Node, Result};

/// The node, its place in the cache, and what the job holds of it.
pub fn allocate(
    shell: &Shell,
    conf: &Conf,
    job: &Job,
    instance: &Instance,
    options: &Options,
) -> Result<(Node, Option<Entry>, Allocation)> {
    let binds_cpus = *options.cpu_mode() != Mode::Off;
    let binds_gpus = *options.gpu_mode() != Mode::Off;
    // A job that is left alone still needs its GPUs found, for a subinstance that it may start.
    if options.is_off() && job.resources.gpus.is_empty() && options.record.is_none() {
        return Ok(Default::default());
    }
    let node = shell.hwloc_xml().and_then(|xml| read_cached(&xml));
    let (mut node, entry) = match node.context("the node's cached topology") {
        Err(_) if !binds_cpus && !binds_gpus => return Ok(Default::default()),
        node => node?,
    };
    let numbering = conf.numbering(options.numbering, job.open_gpus.is_some());
    let mut allocation = match find_gpus(&mut node, conf, job, instance, numbering) {
        // The job itself can run. A subinstance in it has no GPUs to give.
        Err(_) if !binds_gpus => Allocation::default(),
        allocation => allocation?,
    };

    let mut unknown: Vec<String> = Vec::new();
    let cores = &job.resources.cores;
    match node.check_cores(cores) {
        Ok(()) => allocation.cores = cores.clone(),
        Err(_) if !binds_cpus => {}
        Err(error) if !has_fake_resources(instance, &node)? => return Err(error),
        Err(_) => unknown
            .push(format!("cores {cores} are not all in its topology, so CPUs are not bound")),
    }
    let assumed: IdSet<_> =
        allocation.gpus.iter().filter(|held| held.gpu.is_assumed()).map(|held| held.id).collect();
    if binds_gpus && !assumed.is_empty() {
        unknown.push(format!(
            "neither hwloc nor a driver shows GPUs {assumed}, so their ids are used as indexes"
        ));
    }
    if !unknown.is_empty() {
        shell.warn(&format!(
            "the instance's R does not describe this node: {}",
            join(unknown, "; ")
        ));
    }
    Ok((node, entry, allocation))
}

/// The uncut node as the drivers correct it, if the options need more of it than `node` has.
pub fn whole_node(
    conf: &Conf,
    job: &Job,
    instance: &Instance,
    options: &Options,
    node: &Node,
) -> Result<Option<Node>> {
    if !options.needs_whole_node() || options.is_off() {
        return Ok(None);
    }
    let (mut whole, is_repaired) = match instance.outermost_entry().and_then(Entry::read) {
        _ if !instance.is_flux_job => (node.clone(), !job.resources.gpus.is_empty()),
        Some(cached) => (cached, false),
        None => {
            let xml = instance.broker.outermost_xml();
            (xml.and_then(|xml| read_node(&xml)).context("the outermost topology")?, false)
        }
    };
    if options.gpu_slots > 0 && !is_repaired {
        Drivers::read(conf.sysroot()).repair(&mut whole);
    }
    if options.nic {
        repair_nics(conf.sysroot(), &mut whole);
    }
    Ok(Some(whole))
}

pub fn read_node(xml: &str) -> Result<Node> {
    read_cached(xml).map(|(node, _)| node)
}

fn read_cached(xml: &str) -> Result<(Node, Option<Entry>)> {
    // A guest of a system instance cannot write to its rundir.
    let entry = private_rundir()
        .or_else(live::folder)
        .map(|folder| Entry::new(folder, None, xml.as_bytes()));
    let parse = || Node::from_exported_xml(xml);
    Ok((entry.as_ref().map_or_else(parse, |entry| entry.read_or(parse))?, entry))
}

/// An allocation that has the job's GPUs and no cores yet.
fn find_gpus(
    node: &mut Node,
    conf: &Conf,
    job: &Job,
    instance: &Instance,
    numbering: Numbering,
) -> Result<Allocation> {
    let ids = &job.resources.gpus;
    if ids.is_empty() {
        let mut allocation =
            GpuTable::of_node(node, numbering).allocate(node, IdSet::default(), ids)?;
        let outer = instance.handoff.iter().flat_map(|handoff| &handoff.grant.surroundings.vendors);
        allocation.surroundings.vendors.extend(outer);
        allocation.surroundings.has_others = true;
        return Ok(allocation);
    }
    let drivers = Drivers::read(conf.sysroot());
    drivers.repair(node);
    let mut table = instance.gpu_table(node, &drivers, numbering)?;
    let shows_none = node.numbered_gpus().is_empty() && table.ids().is_empty();
    if !ids.is_subset(&table.ids())
        && (shows_none || !table.is_enclosed() && has_fake_resources(instance, node)?)
    {
        table.assume(job.open_gpus.as_ref().unwrap_or(ids));
    }
    if let Some(open) = &job.open_gpus {
        table.contain(node, open)?;
    }
    table.allocate(node, IdSet::default(), ids)
}

/// Whether the instance's own R, and not just this job's, lists cores that the node lacks.
fn has_fake_resources(instance: &Instance, node: &Node) -> Result<bool> {
    let inventory = instance.broker.inventory()?;
    Ok(inventory.is_some_and(|inventory| node.check_cores(&inventory.resources.cores).is_err()))
}
