//! `affinity-check check`: a verdict on this node, on recordings, or on a fleet.

mod binders;
mod expect;
mod finding;
mod kinds;
mod live;
mod recorded;
mod remote;
mod report;
mod setup;
mod severity;
mod shape;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use self::expect::Expectation;
pub use self::finding::{Finding, Kind, Severity};
use self::live::Live;
use self::report::{Digest, Tally, Unreadable};
use self::severity::{Rules, Severities};
pub use self::shape::Shape;
use super::fleet::{Fleet, Member, Sources};
use super::output::{Format, Status, print, to_json};
use super::runtime;
use super::source::{Here, Source};
use crate::job::GpuTable;
use crate::launcher::flux::{Broker, Instance, RankResources, Resources};
use crate::machine::{DriverFiles, Machine, Topology};
use crate::node::Node;
use crate::options::{Numbering, Options, SITE_FILE};
use crate::{Context, IdSet, Rank, Result, bail, join, sys};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub sources: Sources,
    /// With --flux, check only these ranks
    #[arg(long, value_name = "IDSET", requires = "flux")]
    ranks: Option<String>,
    /// The node's rank in the resource set [default: by its host name]
    #[arg(long)]
    rank: Option<u32>,
    /// What each node must have: a TOML file of counts, or the XML of a good node
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Also ask CUDA, ROCr, HIP or Level Zero what a task with each GPU, and with none, would see
    #[arg(long)]
    runtime: bool,
    /// How long a runtime, or with --flux a node, may take to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    severities: Severities,
    /// The JSON's `drain` is empty if more than this share of the nodes, and more than one, have failed
    #[arg(long, value_name = "PERCENT", default_value_t = 5, value_parser = clap::value_parser!(u8).range(0..=100))]
    drain_limit: u8,
    /// Tell the check that runs --flux of this node
    #[arg(long, hide = true)]
    as_part: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What every node must meet.
struct Demands {
    expectation: Option<Expectation>,
    site: Result<Options>,
    /// Whether what Flux counts matters.
    is_for_flux: bool,
}

impl Demands {
    fn numbering(&self) -> Numbering {
        self.site.as_ref().map_or(Numbering::Topology, |site| site.numbering)
    }

    /// `recorded` is the machine's node as hwloc has it.
    fn check(&self, recorded: &Node, machine: &Machine, live: &Live) -> Vec<Finding> {
        let mut findings = recorded::check(recorded, &machine.node, self.is_for_flux);
        findings.extend(
            self.expectation.as_ref().and_then(|it| it.check(recorded, &machine.node, live)),
        );
        findings.extend(setup::site_file(&self.site, machine));
        findings
    }
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let Arguments { sources, expect, ranks, rank, .. } = arguments;
    let mut rules = Rules::default();
    let expectation =
        expect.as_deref().map(|file| Expectation::read(file, &mut rules)).transpose()?;
    rules.add(&arguments.severities)?;
    let is_recorded = !sources.are_this_node() && !sources.flux;
    if is_recorded && arguments.runtime && sources.source.sysroot.is_none() {
        bail!("a recording has no runtime to ask; run --runtime on the node, or with --flux");
    }
    let site = match (sources.source.site(here), &sources.source.config) {
        (Err(error), Some(file)) if !file.exists() => return Err(error),
        // This machine's site file need not be that of the recorded one.
        (_, None) if is_recorded => Ok(Options::default()),
        (site, _) => site,
    };
    let demands =
        Demands { expectation, site, is_for_flux: sources.are_for_flux() || here.broker.is_some() };
    if arguments.as_part {
        return tell_of_this_node(arguments, here, &demands);
    }
    let only = ranks.as_deref().map(str::parse).transpose().context("--ranks")?;
    let tally = match sources.single()? {
        Some(source) => check_one(arguments, here, &source, &demands)?,
        None if rank.is_some() => bail!("--rank needs a single node"),
        None => check_fleet(arguments, Fleet::open(sources, only.as_ref())?, &demands)?,
    };
    let report = tally.finish(&rules, arguments.drain_limit.into());
    print(&if arguments.format == Format::Json { to_json(&report)? } else { report.render() })?;
    Ok(report.status)
}

/// A topology as hwloc has it, the machine as the drivers correct it, and what the node is like now.
fn observe(
    arguments: &Arguments,
    here: &Here,
    one: &Source,
    topology: Topology,
    demands: &Demands,
) -> Result<(Node, Machine, Live)> {
    let (recorded, _) = topology.read()?;
    let machine = one.load_from(Topology::Read(recorded.clone()), Options::default())?;
    // Flux can be given another machine's XML for testing, which no driver here would confirm.
    let short = |host: &str| host.split('.').next().unwrap_or_default().to_owned();
    let is_own_xml =
        recorded.hostname.as_deref().is_none_or(|host| short(host) == short(&sys::hostname()));
    let mut live = match &machine.drivers {
        Some(drivers) if is_own_xml || one.sysroot.is_some() || drivers.confirm(&recorded) => {
            Live::ask(&recorded, &machine.node, drivers)
        }
        drivers => {
            let mut live = Live::as_recorded(&recorded);
            let host = recorded.hostname.as_deref().unwrap_or_default();
            let evidence = format!(
                "its topology is that of {host}, with other devices, so the kernel was not asked"
            );
            live.findings.extend(drivers.as_ref().map(|_| Kind::NodeNotAsked.found(evidence)));
            live
        }
    };
    let (file, site) = (one.site_file(here), demands.site.clone().unwrap_or_default());
    if one.topology.is_none() {
        // The plugins may be told of other site files than this command is.
        let others =
            if one.config.is_none() { setup::site_files_of_plugins(here) } else { BTreeSet::new() };
        for other in others.iter().filter(|&other| Some(other) != file.as_ref()) {
            let site = Options::of_site(Some(other));
            live.findings.extend(setup::site_file(&site, &machine));
            live.findings.extend(setup::files(other, &site.unwrap_or_default(), true));
        }
        let in_force = file.as_deref().unwrap_or(Path::new(SITE_FILE));
        live.findings.extend(live::binding(&machine.node)?);
        live.findings.extend(setup::files(in_force, &site, one.config.is_none()));
        live.findings.extend(setup::slurm_plugin(&here.variables));
        live.findings.extend(setup::flux_release(here)?);
    } else {
        live.findings.extend(file.and_then(|file| setup::rights_to_site_file(&file, false)));
    }
    if arguments.runtime {
        let patience = Duration::from_secs(arguments.timeout.into());
        live.proof = runtime::check_node(&machine, &site, &here.variables, patience);
    }
    Ok((recorded, machine, live))
}

fn tell_of_this_node(arguments: &Arguments, here: &Here, demands: &Demands) -> Result<Status> {
    let broker = here.broker.clone().map_or_else(Broker::connect, Ok)?;
    let topology = Topology::Exported(broker.hwloc_xml()?.into(), None);
    let (_, machine, mut live) =
        observe(arguments, here, &arguments.sources.source, topology, demands)?;
    live.findings.extend(setup::site_file(&demands.site, &machine));
    print(&(serde_json::to_string(&(broker.rank()?, live)).context("JSON")? + "\n"))
}

fn check_one(arguments: &Arguments, here: &Here, one: &Source, demands: &Demands) -> Result<Tally> {
    let (recorded, machine, live) =
        observe(arguments, here, one, one.whole_topology(here)?, demands)?;
    let name = match &one.topology {
        Some(file) => file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        None => sys::hostname(),
    };
    let mut findings = demands.check(&recorded, &machine, &live);
    if one.topology.is_none() {
        findings.extend(live::inherited_variables(&machine.node, &here.variables));
    }
    let is_own = |host: &String| *host == name || recorded.hostname.as_ref() == Some(host);
    let listed = listed_for_one(arguments, here, is_own)?;
    if !listed.is_empty() {
        let (own, table) = match &here.broker {
            Some(broker) => {
                let instance = Instance::ask(broker.clone(), true)?;
                let drivers = DriverFiles::under(one.sysroot()?);
                let own = instance.machine(&broker.hwloc_xml()?, drivers, &Options::default())?;
                let table = instance.gpu_table(&own, demands.numbering())?;
                (own.node, table)
            }
            None => (machine.node.clone(), GpuTable::of_node(&machine.node, demands.numbering())),
        };
        findings.extend(listed.iter().flat_map(|listed| recorded::resources(&own, &table, listed)));
    }
    let mut tally = Tally::default();
    tally.add(name, "", Digest::new(&recorded, &machine, live, findings));
    Ok(tally)
}

/// What R lists for the ranks that a single node stands for. A prolog must not ask rank 0 for that.
fn listed_for_one(
    arguments: &Arguments,
    here: &Here,
    is_own: impl Fn(&String) -> bool,
) -> Result<BTreeSet<RankResources>> {
    let resources = match (arguments.sources.given_resources()?, &here.broker) {
        (Some(given), _) => given,
        (None, Some(broker)) if arguments.rank.is_some() => broker.survey()?.resources,
        (None, Some(broker)) => {
            let own = match broker.own_inventory()? {
                // A subinstance that discovers its resources lists all that its topology has.
                None if broker.job_path()?.is_some() => {
                    Some(RankResources::discovered(&Node::from_exported_xml(&broker.hwloc_xml()?)?))
                }
                own => own.map(|own| own.resources),
            };
            return Ok(own.into_iter().collect());
        }
        (None, None) => return Ok(BTreeSet::new()),
    };
    let own_rank = here.broker.as_ref().map(Broker::rank).transpose()?;
    let own_rank = own_rank.filter(|&rank| resources.ranks().contains(rank));
    let ranks = match arguments.rank.map(Rank).or(own_rank) {
        Some(rank) => resources.of_rank(rank).map(|_| IdSet::from_iter([rank]))?,
        None => ranks_of(&resources, is_own)?,
    };
    let by_rank = resources.by_rank()?;
    Ok(BTreeSet::from_iter(ranks.iter().filter_map(|rank| by_rank.get(&rank).copied()))
        .into_iter()
        .cloned()
        .collect())
}

/// The ranks that a single node stands for: its own, or all of them if R does not name it.
fn ranks_of(resources: &Resources, is_own: impl Fn(&String) -> bool) -> Result<IdSet<Rank>> {
    let named = resources.hosts()?.into_iter().filter(|(_, host)| is_own(host));
    let own: IdSet<Rank> = named.map(|(rank, _)| rank).collect();
    Ok(if own.is_empty() { resources.ranks() } else { own })
}

fn check_fleet(arguments: &Arguments, fleet: Fleet, demands: &Demands) -> Result<Tally> {
    let listed = fleet.resources.as_ref().map(Resources::by_rank).transpose()?;
    let remote = fleet.ranks().map(|ranks| remote::ask(arguments, ranks)).transpose()?;
    let digest = |member: &Member, machine: &Machine| {
        let (node, mut live) = (&machine.node, Live::as_recorded(&machine.node));
        if let Some(remote) = &remote {
            match member.rank.and_then(|rank| remote.answers.get(&rank)) {
                Some(answer) => live = answer.clone(),
                None => {
                    let finding = Kind::NodeNotAsked
                        .found(format!("only its cached topology was checked: {}", remote.trouble));
                    live.findings.push(if arguments.runtime {
                        Kind::RuntimeFailed.found(finding.evidence)
                    } else {
                        finding
                    });
                }
            }
        }
        let mut findings = demands.check(node, machine, &live);
        // A subinstance's ids do not name positions in its own topology.
        if !fleet.is_subinstance
            && let Some(listed) = &listed
        {
            let table = GpuTable::of_node(node, demands.numbering());
            findings.extend(match member.rank.and_then(|rank| listed.get(&rank)) {
                Some(own) => recorded::resources(node, &table, own),
                None => vec![Kind::NotInResources.found("R has no host or rank of this name")],
            });
        }
        Digest::new(node, machine, live, findings)
    };
    let mut tally = Tally::default();
    fleet.each(digest, |Member { name, rank }, digest| match digest {
        Ok(digest) => {
            let listed = fleet.resources.as_ref().zip(rank);
            tally.add(
                name,
                &join(listed.into_iter().flat_map(|(all, rank)| all.properties(rank)), ","),
                digest,
            );
        }
        Err(error) => tally.unreadable.push(Unreadable { node: name, error: error.to_string() }),
    })?;
    tally.down = fleet.down;
    Ok(tally)
}
