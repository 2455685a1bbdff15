//! Gathers the nodes' findings, finds the odd nodes, and writes one short report.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use super::binders::{self, Comparison};
use super::kinds::{self, Group};
use super::live::Live;
use super::severity::Rules;
use super::shape::Readings;
use super::{Finding, Kind, Severity, Shape};
use crate::cli::output::{Status, abridged, first_of};
use crate::cli::runtime::{self, Proof};
use crate::cli::table::{BAD, GOOD};
use crate::machine::Machine;
use crate::node::Node;
use crate::{hostlist, printable};

/// All that is kept of a node.
pub struct Digest {
    shape: Shape,
    readings: Readings,
    findings: Vec<Finding>,
    proof: Proof,
    uuids: Vec<u128>,
    binders: Option<Comparison>,
}

impl Digest {
    pub fn new(recorded: &Node, machine: &Machine, live: Live, mut findings: Vec<Finding>) -> Self {
        let uuids = machine.node.all_gpus().filter_map(|gpu| gpu.uuid.usable());
        let uuids = uuids.map(|uuid| xxh3_128(uuid.as_bytes())).collect();
        let Live { readings, mut proof, findings: own, .. } = live;
        findings.extend(own.into_iter().chain(std::mem::take(&mut proof.findings)));
        Self {
            shape: Shape::of(recorded),
            readings,
            findings,
            proof,
            uuids,
            binders: binders::compare(machine),
        }
    }
}

#[derive(Default)]
pub struct Tally {
    /// Nodes are known by their position here. A list of them may repeat some.
    names: Vec<String>,
    shapes: BTreeMap<Shape, (Group, Option<Comparison>)>,
    proof: Proof,
    findings: BTreeMap<Finding, Vec<usize>>,
    first_with_uuid: HashMap<u128, usize>,
    pub unreadable: Vec<Unreadable>,
    pub down: Vec<String>,
}

#[derive(Serialize)]
pub struct Unreadable {
    pub node: String,
    pub error: String,
}

#[derive(Serialize)]
pub struct Report {
    pub status: Status,
    nodes: usize,
    /// Hostlists.
    failed: String,
    /// The failed nodes, unless they are too many to drain without a second look.
    drain: String,
    down: String,
    /// The usual one first.
    shapes: Vec<ShapeReport>,
    findings: Vec<Placed>,
    unreadable: Vec<Unreadable>,
    /// How often each runtime showed what was planned.
    runtimes: BTreeMap<String, usize>,
}

#[derive(Serialize)]
struct ShapeReport {
    nodes: String,
    count: usize,
    summary: String,
    /// Whether it is a kind of node, and not a damaged form of another.
    is_kind: bool,
    binders: Option<Comparison>,
}

#[derive(Serialize)]
struct Placed {
    #[serde(flatten)]
    finding: Finding,
    nodes: String,
}

impl Tally {
    /// `properties` are the node's in R.
    pub fn add(&mut self, name: String, properties: &str, digest: Digest) {
        let node = self.names.len();
        let (group, _) =
            self.shapes.entry(digest.shape).or_insert((Group::default(), digest.binders));
        group.nodes.push((node, digest.readings));
        group
            .families
            .insert(format!("{} {properties}", name.replace(|c: char| c.is_ascii_digit(), "")));
        self.names.push(name);
        self.proof.add(digest.proof);
        for finding in digest.findings {
            self.findings.entry(finding).or_default().push(node);
        }
        let first_with = |uuid| *self.first_with_uuid.entry(uuid).or_insert(node);
        let mut sharers: BTreeSet<usize> = digest.uuids.into_iter().map(first_with).collect();
        sharers.insert(node);
        if sharers.len() > 1 {
            let found = Kind::SharedUuid.found("each has a GPU whose UUID another of them has too");
            self.findings.entry(found).or_default().extend(sharers);
        }
    }

    /// `drain_limit` is a share of the nodes, in percent.
    pub fn finish(mut self, rules: &Rules, drain_limit: usize) -> Report {
        // Of equally common shapes, the one with the most GPUs comes first.
        let mut shapes: Vec<_> = self.shapes.into_iter().rev().collect();
        shapes.sort_by_key(|(_, (group, _))| std::cmp::Reverse(group.nodes.len()));
        let (odd, are_kinds) = kinds::odd_nodes(&Vec::from_iter(
            shapes.iter().map(|(shape, (group, _))| (shape, group)),
        ));
        for (node, evidence) in odd {
            self.findings.entry(Kind::Odd.found(evidence)).or_default().push(node);
        }
        let mut findings: BTreeMap<Finding, Vec<usize>> = BTreeMap::new();
        for (finding, nodes) in self.findings {
            if let Some(finding) = rules.apply(finding) {
                findings.entry(finding).or_default().extend(nodes);
            }
        }
        let list = |nodes: &[usize]| hostlist::compress(nodes.iter().map(|&at| &self.names[at]));
        let failures = findings.iter().filter(|(found, _)| found.severity == Severity::Fail);
        let failed = Vec::from_iter(BTreeSet::from_iter(
            failures.flat_map(|(_, nodes)| nodes.iter().copied()),
        ));
        let may_drain = failed.len() <= (self.names.len() * drain_limit / 100).max(1);
        let shapes =
            shapes.into_iter().zip(are_kinds).map(|((shape, (group, binders)), is_kind)| {
                let nodes = Vec::from_iter(group.nodes.iter().map(|&(node, _)| node));
                ShapeReport {
                    nodes: list(&nodes),
                    count: nodes.len(),
                    summary: shape.summary(),
                    is_kind,
                    binders,
                }
            });
        let placed = |(finding, nodes): (_, Vec<usize>)| Placed { finding, nodes: list(&nodes) };
        let verdict = if failed.is_empty() { Status::Pass } else { Status::Fail };
        let is_complete = self.unreadable.is_empty() && !self.names.is_empty();
        Report {
            status: if is_complete { verdict } else { Status::Unreadable },
            nodes: self.names.len(),
            failed: list(&failed),
            drain: if may_drain { list(&failed) } else { String::new() },
            down: hostlist::compress(&self.down),
            shapes: shapes.collect(),
            findings: findings.into_iter().map(placed).collect(),
            unreadable: self.unreadable,
            runtimes: self.proof.confirmed,
        }
    }
}

impl Report {
    pub fn render(&self) -> String {
        let is_fleet = self.nodes != 1 || !self.unreadable.is_empty() || !self.down.is_empty();
        let mut out = String::new();
        let kinds = Vec::from_iter(self.shapes.iter().filter(|shape| shape.is_kind));
        out +=
            &first_of(&kinds, "other kind", |ShapeReport { nodes, count, summary, .. }| {
                match (is_fleet, kinds.len()) {
                    (false, _) => format!("{}: {summary}\n", printable(nodes)),
                    (true, 1) => format!("{count} of {} nodes have {summary}\n", self.nodes),
                    (true, _) => format!(
                        "{count} of {} nodes have {summary}: {}\n",
                        self.nodes,
                        abridged(nodes)
                    ),
                }
            });
        if let Some(Comparison { tasks, near_under_flux, near_under_job_affinity }) =
            self.shapes.first().and_then(|shape| shape.binders.as_ref())
        {
            out += &format!(
                "With one task a GPU, Flux's binder puts {near_under_flux} of {tasks} tasks in their GPU's NUMA domain; \
                 job-affinity puts {near_under_job_affinity}.\n"
            );
        }
        out += &runtime::summary(&self.runtimes);
        let group = |Placed { finding, nodes }: &Placed| {
            finding.render(is_fleet.then_some(&abridged(nodes)))
        };
        for same in self.findings.chunk_by(|a, b| a.finding.kind == b.finding.kind) {
            out += &first_of(same, "other group", group);
        }
        let unreadable = |file: &Unreadable| format!("{BAD}UNREADABLE{BAD:#} {}\n", file.error);
        out += &first_of(&self.unreadable, "other", unreadable);
        if !self.down.is_empty() {
            out += &format!("Down, and so skipped: {}\n", abridged(&self.down));
        }
        if self.drain != self.failed {
            out += "Too many nodes have failed to drain them unseen; see --drain-limit.\n";
        }
        out + &match (self.status, self.failed.is_empty()) {
            (Status::Pass, _) => format!("{GOOD}PASS{GOOD:#}\n"),
            (_, true) => format!("{BAD}INCOMPLETE{BAD:#}: no node that could be read has failed\n"),
            (_, false) => format!("{BAD}FAIL{BAD:#}: {}\n", abridged(&self.failed)),
        }
    }
}
