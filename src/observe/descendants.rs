//! Follows the processes of some tasks, as they come and go.

use std::collections::{HashMap, HashSet};

use super::Stat;
use crate::sys;

pub struct Descendants {
    roots: HashMap<u32, usize>,
    /// The task of each process seen so far, so that a stranger is read only once.
    owners: HashMap<u32, Option<usize>>,
}

impl Descendants {
    /// `roots` are the tasks' first processes. Any other belongs to the nearest above it or, as an
    /// orphan may have none, to the one that leads its process group.
    pub fn new(roots: &[u32]) -> Self {
        let roots = roots.iter().copied();
        Self {
            roots: roots.clone().zip(0..).collect(),
            owners: roots.zip((0..).map(Some)).collect(),
        }
    }

    /// Each task's processes as they are now.
    pub fn members(&mut self) -> Vec<Vec<(u32, Stat)>> {
        let pids = sys::numbers_in("/proc");
        let alive: HashSet<&u32> = pids.iter().collect();
        self.owners.retain(|pid, _| alive.contains(pid));
        let mut members = Vec::from_iter((0..self.roots.len()).map(|_| Vec::new()));
        for &pid in &pids {
            if let Some(task) = self.owner(pid) {
                members[task].extend(Stat::of_process(pid).map(|stat| (pid, stat)));
            }
        }
        members
    }

    fn owner(&mut self, mut pid: u32) -> Option<usize> {
        let mut path = Vec::new();
        while !self.owners.contains_key(&pid) {
            self.owners.insert(pid, None);
            let Stat { parent, group, .. } = Stat::of_process(pid).unwrap_or_default();
            path.push((pid, group));
            pid = parent;
        }
        let mut owner = self.owners[&pid];
        for (pid, group) in path.into_iter().rev() {
            owner = owner.or(self.roots.get(&group).copied());
            self.owners.insert(pid, owner);
        }
        owner
    }
}
