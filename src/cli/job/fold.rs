//! Puts the nodes' parts together, so that equal nodes read as one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::part::Part;
use crate::cli::output::{Status, abridged, counted};
use crate::cli::picture::{self, Holder};
use crate::cli::tasks::{NodeReport, Task, verdict};
use crate::node::Node;
use crate::{Result, bail, hostlist, printable};

/// How many groups of nodes get a table or a picture, and how many tasks those tables have together.
const GROUPS: usize = 3;
const ROWS: usize = 24;

#[derive(Serialize)]
pub struct Job {
    #[serde(skip)]
    title: String,
    pub status: Status,
    /// How many nodes gave no answer, and the last word on why.
    silent: usize,
    trouble: Option<String>,
    nodes: Vec<NodeReport>,
    #[serde(skip)]
    pictures: Vec<Option<(Node, Vec<Holder>)>>,
}

impl Job {
    /// `expected` is the number of the job's nodes.
    pub fn new(
        title: String,
        expected: usize,
        parts: Vec<std::result::Result<Part, String>>,
        trouble: &str,
    ) -> Result<Self> {
        let error = parts.iter().find_map(|part| part.as_ref().err()).cloned();
        let mut parts = Vec::from_iter(parts.into_iter().flatten());
        let silent = expected.saturating_sub(parts.len());
        let trouble = (silent > 0).then(|| printable(error.as_deref().unwrap_or(trouble)));
        parts.retain(|part| !part.report.tasks.is_empty());
        parts.sort_by_key(|part| part.report.tasks[0].rank);
        let (nodes, pictures): (Vec<_>, _) =
            parts.into_iter().map(|part| (part.report, part.picture)).unzip();
        let status = match &trouble {
            Some(why) if nodes.is_empty() => {
                bail!("{}: no node answered: {why}", printable(&title))
            }
            None if nodes.is_empty() => {
                bail!("{} has no running task", printable(&title))
            }
            _ if nodes.iter().any(|node| node.status == Status::Fail) => Status::Fail,
            Some(_) => Status::Unreadable,
            None => Status::Pass,
        };
        Ok(Self { title, status, silent, trouble, nodes, pictures })
    }

    /// The positions of equal nodes: those that fail first, and then the larger groups.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let place =
                |task: &Task| (task.cpus.clone(), task.own_gpus.clone(), task.opened_gpus.clone());
            let findings = node.findings.iter().map(|finding| (finding.kind, finding.severity));
            let key = (Vec::from_iter(findings), Vec::from_iter(node.tasks.iter().map(place)));
            groups.entry(key).or_default().push(position);
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| {
            (self.nodes[group[0]].status == Status::Pass, std::cmp::Reverse(group.len()), group[0])
        });
        groups
    }

    fn hosts(&self, positions: &[usize]) -> String {
        abridged(&hostlist::compress(positions.iter().map(|&at| &self.nodes[at].host)))
    }

    fn heading(&self, group: &[usize]) -> String {
        match group {
            [_] => self.hosts(group),
            _ => format!(
                "{} alike, of which {} is shown: {}",
                counted(group.len(), "node"),
                self.hosts(&group[..1]),
                self.hosts(group)
            ),
        }
    }

    pub fn render(&self) -> String {
        let tasks = counted(self.nodes.iter().map(|node| node.tasks.len()).sum(), "task");
        let mut out = format!(
            "{}: {tasks} on {}\n",
            printable(&self.title),
            counted(self.nodes.len(), "node")
        );
        let groups = self.groups();
        let (shown, others) = groups.split_at(groups.len().min(GROUPS));
        for group in shown {
            out += &format!(
                "\n{}\n{}",
                self.heading(group),
                self.nodes[group[0]].activity_table(ROWS / shown.len())
            );
        }
        if !others.is_empty() {
            out += &format!(
                "\n... and {}; see --format json\n",
                counted(others.concat().len(), "other node")
            );
        }
        let mut findings = BTreeMap::new();
        for (position, node) in self.nodes.iter().enumerate() {
            for finding in &node.findings {
                findings
                    .entry((finding.severity, finding.kind))
                    .or_insert((finding, Vec::new()))
                    .1
                    .push(position);
            }
        }
        out += "\n";
        for (finding, nodes) in findings.values() {
            let mut place = self.hosts(nodes);
            if nodes.len() > 1 {
                place += &format!(", such as {}", self.hosts(&nodes[..1]));
            }
            out += &finding.render((self.nodes.len() > 1).then_some(&place));
        }
        if let Some(why) = &self.trouble {
            out += &format!("{} gave no answer: {why}\n", counted(self.silent, "node"));
        }
        out + &verdict(self.status, &self.title)
    }

    pub fn draw(&self) -> String {
        let one = |group: Vec<usize>| {
            let (node, holders) = self.pictures[group[0]].as_ref()?;
            Some((format!("{} on {}", self.title, self.heading(&group)), node, holders.clone()))
        };
        picture::draw(&Vec::from_iter(self.groups().into_iter().take(GROUPS).filter_map(one)))
    }
}
