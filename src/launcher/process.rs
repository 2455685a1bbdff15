//! A process with its variables, and those above this one.

use crate::observe::Stat;
use crate::variables::{self, Variables};

pub struct Process {
    pub id: u32,
    pub name: String,
    /// In clock ticks since the boot. With the id it names one process for good.
    pub started: u64,
    pub parent: u32,
    pub group: u32,
    /// As they were when it started. None, if it is another user's or outside this one's container.
    pub variables: Variables,
}

impl Process {
    pub fn read(id: u32) -> Self {
        let Stat { name, started, parent, group, .. } = Stat::of_process(id).unwrap_or_default();
        let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
        let variables = variables::parse(environment.split(|&byte| byte == 0));
        Self { id, name, started, parent, group, variables }
    }

    pub fn parent() -> Self {
        Self::read(std::os::unix::process::parent_id())
    }

    /// The nearest first. Each is read only when it is asked for.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        let mut next = std::os::unix::process::parent_id();
        std::iter::from_fn(move || {
            if next == 0 {
                return None;
            }
            let process = Self::read(next);
            next = process.parent;
            Some(process)
        })
    }
}
