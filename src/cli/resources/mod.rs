//! `affinity-check resources`: what gives a machine's own scheduler locality.

mod jgf;
mod slurm;
mod target;
mod tree;

use std::collections::BTreeMap;

use serde_json::json;

use self::target::{Scheduler, check_treepool_ranks};
use self::tree::{Level, Tree};
use super::fleet::{Fleet, Member, Sources};
use super::output::{Format, Status, counted, print, print_plain};
use super::source::Here;
use crate::launcher::flux::{Broker, RankResources, Resources};
use crate::machine::Machine;
use crate::options::Numbering;
use crate::{Context, IdSet, Rank, Result, bail, hostlist, limits};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    pub sources: Sources,
    /// The ranks that a single XML stands for [default: those of R, or 0]
    #[arg(long, value_name = "IDSET", conflicts_with_all = ["resources", "flux"])]
    ranks: Option<String>,
    /// The ranks of resource.exclude [default: with --flux, the instance's]
    #[arg(long, value_name = "IDSET")]
    exclude: Option<String>,
    /// The scheduler to write for [default: with --flux, the one that runs; otherwise treepool]
    #[arg(long, value_enum)]
    scheduler: Option<Scheduler>,
    /// The finest level. JGF needs it, as no slot can then be wider [default: the GPUs' own; for Slurm, numa]
    #[arg(long, value_enum, required_if_eq("scheduler", "jgf"))]
    level: Option<Level>,
    /// A key is JSON either way; text indents it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// Every rank's tree, with equal ones stored once.
#[derive(Default)]
struct Forest {
    trees: BTreeMap<Tree, IdSet<Rank>>,
    hosts: BTreeMap<Rank, String>,
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    let fleet = Fleet::open(&arguments.sources, None)?;
    if fleet.is_subinstance {
        bail!(
            "a subinstance needs no key, and sees only part of its nodes; run this in the outermost instance"
        );
    }
    let running = fleet.broker().map(Broker::scheduling).transpose()?;
    let scheduler = Scheduler::of(arguments.scheduler, running.as_ref())?;
    if scheduler == Scheduler::Slurm {
        return print(&slurm::write(&for_slurm(arguments, &fleet, here)?, arguments.format));
    } else if scheduler == Scheduler::Jgf && arguments.level.is_none() {
        bail!(
            "the instance runs Fluxion, which then refuses slots wider than a group of the key; \
             accept that with --level numa, or give batch jobs schedule=near instead"
        );
    }
    let mut forest = match arguments.sources.single()? {
        Some(source) => of_one(arguments, &fleet, source.load(here)?)?,
        None if arguments.ranks.is_some() => bail!(
            "--ranks goes with one XML file; name several after their ranks, or give --resources"
        ),
        None => of_many(arguments, &fleet, arguments.sources.source.site(here)?.numbering)?,
    };
    let excluded = arguments.exclude.as_deref().map(str::parse).transpose().context("--exclude")?;
    if let Some(resources) = &fleet.resources {
        forest.hosts.extend(resources.hosts()?);
    }
    match (scheduler, arguments.level) {
        (Scheduler::Jgf, Some(level)) => {
            let graph = jgf::Graph::of(&forest, level, fleet.resources.as_ref())?;
            let leaves = || forest.trees.keys().flat_map(Tree::leaves);
            let cores = counted(leaves().map(|leaf| leaf.cores.len()).fold(0, usize::max), "core");
            let gpus = counted(leaves().map(|leaf| leaf.gpus.len()).fold(0, usize::max), "GPU");
            log::info!(
                "the widest slot will be {cores} and {gpus}; Fluxion refuses jobs with wider ones"
            );
            print_plain(graph)
        }
        _ => {
            let excluded = excluded.unwrap_or(fleet.excluded);
            let trees = forest.trees.iter().map(|(tree, ranks)| (tree, ranks.without(&excluded)));
            let mut trees = Vec::from_iter(trees.filter(|(_, ranks)| !ranks.is_empty()));
            let scheduled = IdSet::union(trees.iter().map(|(_, ranks)| ranks));
            check_treepool_ranks(&scheduled, &excluded)?;
            trees.sort_by_key(|(_, ranks)| ranks.first());
            let child = |(tree, ranks)| json!({ "ranks": ranks, "topo": Tree::to_treepool(tree) });
            let children = Vec::from_iter(trees.into_iter().map(child));
            let key = json!({ "writer": "TreePool", "children": children });
            print(&if arguments.format == Format::Text {
                format!("{key:#}\n")
            } else {
                format!("{key}\n")
            })
        }
    }
}

/// Each kind of node, with its hosts.
fn for_slurm(
    arguments: &Arguments,
    fleet: &Fleet,
    here: &Here,
) -> Result<BTreeMap<slurm::Lines, Vec<String>>> {
    let lines =
        |machine: &Machine| slurm::Lines::of(&machine.node, arguments.level.unwrap_or(Level::Numa));
    if arguments.ranks.is_some() || arguments.exclude.is_some() {
        bail!("Slurm knows hosts and no ranks; drop --ranks and --exclude");
    }
    if let Some(source) = arguments.sources.single()? {
        let machine = source.load_from(source.whole_topology(here)?, source.site(here)?)?;
        let hosts = match &fleet.resources {
            Some(resources) => resources.hosts()?.into_iter().map(|(_, host)| host).collect(),
            None => vec![machine.node.hostname.clone().unwrap_or("NODES".to_owned())],
        };
        let hosts = hosts.iter().map(|host| slurm::node_name(host)).collect::<Result<_>>()?;
        return Ok(BTreeMap::from([(lines(&machine)?, hosts)]));
    }
    let (mut kinds, mut problem) = (BTreeMap::<_, Vec<String>>::new(), None);
    let digest = |member: &Member, machine: &Machine| {
        let host = match &machine.node.hostname {
            Some(host) if member.name.parse::<u32>().is_ok() => host,
            _ => &member.name,
        };
        Ok((lines(machine).context(&member.name)?, slurm::node_name(host)?))
    };
    fleet.each(digest, |_, digest| match digest.and_then(|digest: Result<_>| digest) {
        Ok((lines, host)) => kinds.entry(lines).or_default().push(host),
        Err(error) => _ = problem.get_or_insert(error),
    })?;
    problem.map_or(Ok(kinds), Err)
}

fn of_one(arguments: &Arguments, fleet: &Fleet, machine: Machine) -> Result<Forest> {
    let (mut forest, node, numbering) = (Forest::default(), machine.node, machine.site.numbering);
    let Some(resources) = &fleet.resources else {
        let ranks = arguments.ranks.as_deref().unwrap_or("0");
        let ranks: IdSet<Rank> = ranks.parse().context("--ranks")?;
        if !(1..=limits::NODES).contains(&ranks.len()) {
            bail!("--ranks must name 1 to {} ranks", limits::NODES);
        }
        if ranks.len() == 1 {
            forest.hosts.extend(ranks.first().zip(node.hostname.clone()));
        }
        forest.trees.insert(Tree::of(&node, numbering, None, arguments.level)?, ranks);
        return Ok(forest);
    };
    let mut kinds: BTreeMap<&RankResources, IdSet<Rank>> = BTreeMap::new();
    for (rank, listed) in resources.by_rank()? {
        kinds.entry(listed).or_default().insert(rank);
    }
    for (listed, ranks) in kinds {
        let tree = Tree::of(&node, numbering, Some(listed), arguments.level)
            .context(format_args!("ranks {ranks}"))?;
        forest.trees.entry(tree).or_default().add(&ranks);
    }
    Ok(forest)
}

fn of_many(arguments: &Arguments, fleet: &Fleet, numbering: Numbering) -> Result<Forest> {
    let listed = fleet.resources.as_ref().map(Resources::by_rank).transpose()?;
    let listed_for = |rank| listed.as_ref()?.get(&rank).copied();
    let is_known = |&rank: &Rank| {
        (rank.0 as usize) < limits::NODES && listed_for(rank).is_some() == listed.is_some()
    };
    let digest = |member: &Member, Machine { node, .. }: &Machine| {
        let Some(rank) = member.rank.filter(is_known) else {
            bail!("its rank is unknown; name files after ranks, or after hosts in --resources");
        };
        let tree = Tree::of(node, numbering, listed_for(rank), arguments.level)?;
        Ok((rank, node.hostname.clone(), tree))
    };
    let (mut forest, mut seen, mut problems) = (Forest::default(), IdSet::default(), Vec::new());
    let mut add = |(rank, host, tree): (Rank, Option<String>, Tree)| {
        if seen.contains(rank) {
            bail!("two files are of rank {rank}; remove one");
        }
        seen.insert(rank);
        forest.hosts.extend(host.map(|host| (rank, host)));
        forest.trees.entry(tree).or_default().insert(rank);
        Ok(())
    };
    fleet.each(digest, |Member { name, rank }, digest| {
        let added = digest.and_then(|digest: Result<_>| digest.context(name)).and_then(&mut add);
        problems.extend(added.err().map(|error| (rank, error)));
    })?;

    // A scheduler needs an entry for every rank of R, also for those that are down or broken.
    let is_fillable = |rank| !seen.contains(rank) && listed_for(rank).is_some();
    let is_fatal = |rank: &Option<Rank>| !rank.is_some_and(is_fillable) || forest.trees.is_empty();
    if let Some((_, error)) = problems.iter().find(|(rank, _)| is_fatal(rank)) {
        return Err(error.clone());
    }
    for (_, error) in problems.iter().take(5) {
        log::error!("{error}");
    }
    let mut usual = Vec::from_iter(&forest.trees);
    usual.sort_by_key(|(_, ranks)| std::cmp::Reverse(ranks.len()));
    let usual = Vec::from_iter(usual.into_iter().map(|(tree, _)| (tree.contents(), tree.clone())));
    let mut missing = Vec::new();
    for (rank, own) in listed.iter().flatten().filter(|(rank, _)| !seen.contains(**rank)) {
        let like = usual.iter().find(|(contents, _)| contents == *own);
        let tree = like.map_or_else(|| Tree::flat(own), |(_, tree)| tree.clone());
        forest.trees.entry(tree).or_default().insert(*rank);
        missing.push(rank.to_string());
    }
    if !missing.is_empty() {
        let ranks = hostlist::compress(&missing);
        log::info!(
            "no topology for ranks {ranks}; each gets the usual one of the nodes with the same resources, or none"
        );
    }
    Ok(forest)
}
