//! Keeps a node model on disk, so that later launches neither parse XML nor discover hardware.
//!
//! It cannot go stale: a file is used only under the hash of what it was made from, and of the code
//! that made it. It holds nothing from the drivers.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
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

/// A place in the cache, which one process can name to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    folder: PathBuf,
    name: String,
    key: u128,
}

impl Entry {
    /// The place of what is made from `source`, in a private `folder`. A later source of the same
    /// `name` replaces it; with no name, each has a file of its own.
    pub fn new(folder: PathBuf, name: Option<&str>, source: &[u8]) -> Self {
        let key = xxh3_128(source);
        Self { folder, name: name.map_or_else(|| format!("{key:032x}"), str::to_owned), key }
    }

    fn file(&self) -> PathBuf {
        self.folder.join(format!("job-affinity-node-{MODEL}-{}.json", self.name))
    }

    /// The node, if it is there.
    pub fn read(&self) -> Option<Node> {
        let json = is_private(&self.folder).then(|| fs::read_to_string(self.file()))?.ok()?;
        let (key, node): (u128, Node) = serde_json::from_str(&json).ok()?;
        (key == self.key).then_some(node)
    }

    /// The node, which is made and stored if it is not there.
    pub fn read_or(&self, make: impl FnOnce() -> Result<Node>) -> Result<Node> {
        if let Some(node) = self.read() {
            return Ok(node);
        }
        let node = make()?;
        if let Ok(json) = serde_json::to_string(&(self.key, &node)) {
            // A full disk only costs the next job its head start.
            let _ = text::write_whole(&self.file(), &json);
        }
        Ok(node)
    }
}
