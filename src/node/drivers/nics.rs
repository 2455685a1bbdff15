//! What sysfs knows of network adapters: their CXI names, and which ports are up now.

use std::path::Path;

use super::{entries, sorted_entries};
use crate::node::{Fabric, Nic, Node};

/// Corrects a node's NICs. A topology has their state at the time that it was read.
pub fn repair(root: &Path, node: &mut Node) {
    for nic in &mut node.nics {
        if nic.fabric == Fabric::Slingshot {
            let state =
                nic.interface.as_ref().map(|name| format!("sys/class/net/{name}/operstate"));
            if let Some(Ok(state)) = state.map(|file| std::fs::read_to_string(root.join(file))) {
                nic.port = matches!(state.trim(), "up" | "unknown").then_some(1);
            }
            let folder = root.join(format!("sys/class/net/{}/device/cxi", nic.name));
            if let Some((name, _)) = entries::<String>(&folder, "").into_iter().max() {
                nic.name = name;
            }
            continue;
        }
        let ports =
            sorted_entries(&root.join(format!("sys/class/infiniband/{}/ports", nic.name)), "");
        let is_up = |folder: &Path| {
            std::fs::read_to_string(folder.join("state")).is_ok_and(|state| Nic::is_active(&state))
        };
        if !ports.is_empty() {
            nic.port = ports.into_iter().find(|(_, folder)| is_up(folder)).map(|(port, _)| port);
        }
    }
}
