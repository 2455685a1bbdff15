//! This machine, for the front ends whose launcher has cached no topology.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Node, Vendor, cache, hwloc};
use crate::environment::ZE_MASK;
use crate::{Context, Result, sys, text};

/// The file that hwloc would read instead of discovering the machine.
pub fn xml_file() -> Option<PathBuf> {
    std::env::var_os("HWLOC_XMLFILE").map(PathBuf::from).filter(|file| file.is_file())
}

/// The whole machine as hwloc has it, whatever this process's cgroup, or else the XML in `file`.
pub fn load(file: Option<&Path>) -> Result<Node> {
    if let Some(file) = file {
        let xml = text::read(file)?;
        return cached("file", Some(xml.as_bytes()), || Node::from_xml(&xml))
            .context(file.display());
    }
    // Only Level Zero knows an Intel card's tiles, and under a mask it misnumbers the cards.
    let is_masked = std::env::var_os(ZE_MASK).is_some();
    let discover = || {
        let node = hwloc::discover(hwloc::Depth::Buses)?;
        match !is_masked && node.all_gpus().any(|gpu| gpu.vendor == Vendor::Intel) {
            true => hwloc::discover(hwloc::Depth::LevelZero),
            false => Ok(node),
        }
    };
    cached(if is_masked { "masked" } else { "live" }, hardware_state().as_deref(), discover)
}

/// Changes with every boot, and every device or CPU that comes, goes or changes.
fn hardware_state() -> Option<Vec<u8>> {
    let mut state = fs::read("/proc/sys/kernel/random/boot_id").ok()?;
    state.extend(fs::read("/sys/kernel/uevent_seqnum").ok()?);
    for (name, value) in std::env::vars_os() {
        if ["HWLOC_", "ZE_FLAT"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        {
            state.extend([name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat());
        }
    }
    Some(state)
}

fn cached(name: &str, source: Option<&[u8]>, make: impl FnOnce() -> Result<Node>) -> Result<Node> {
    match source.zip(folder()) {
        Some((source, folder)) => cache::Entry::new(folder, Some(name), source).read_or(make),
        None => make(),
    }
}

/// This user's cache on this node. `TMPDIR` often lasts for one job, or is shared between nodes.
pub fn folder() -> Option<PathBuf> {
    let folder = PathBuf::from(match sys::user_id() {
        0 => "/run/job-affinity".to_owned(),
        user => format!("/tmp/job-affinity-{user}"),
    });
    let _ = DirBuilder::new().mode(0o700).create(&folder);
    cache::is_private(&folder).then_some(folder)
}
