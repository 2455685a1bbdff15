//! Keeps a node model on disk, so that later launches neither parse XML nor discover hardware.
//!
//! It cannot go stale: a file is used only under the hash of what it was made from, and of the code
//! that made it. It holds nothing from the drivers.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use super::Node;
use crate::{Result, sys, text};

const MODEL: &str = env!("NODE_MODEL_HASH");

/// Whether a folder is this user's, and nobody else can write to it.
pub fn is_private(folder: &Path) -> bool {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    folder.symlink_metadata().is_ok_and(|status| {
        status.is_dir() && status.uid() == sys::user_id() && status.mode() & WRITABLE_BY_OTHERS == 0
    })
}

/// Like [`Node::from_exported_xml`], with a file for each XML in a private `folder`.
pub fn of_xml(xml: &str, folder: &Path) -> Result<Node> {
    let key = xxh3_128(xml.as_bytes());
    through(folder, &format!("{key:032x}"), key, || Node::from_exported_xml(xml))
}

/// What `make` made the last time, if that was under the same `key`.
pub fn through(
    folder: &Path,
    name: &str,
    key: u128,
    make: impl FnOnce() -> Result<Node>,
) -> Result<Node> {
    let file = folder.join(format!("job-affinity-node-{MODEL}-{name}.json"));
    let stored = fs::read_to_string(&file).ok().and_then(|json| serde_json::from_str(&json).ok());
    if let Some((_, node)) = stored.filter(|(stored, _): &(u128, Node)| *stored == key) {
        return Ok(node);
    }
    let node = make()?;
    if let Ok(json) = serde_json::to_string(&(key, &node)) {
        // A full disk only costs the next job its head start.
        let _ = text::write_whole(&file, &json);
    }
    Ok(node)
}
