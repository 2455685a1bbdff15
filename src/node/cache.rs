//! Keeps a node model on disk, so that later jobs of an instance parse no XML.
//!
//! It cannot go stale: a file's name is a hash of the XML and of the library that read it. It holds
//! nothing from the drivers.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Node;
use crate::Result;

/// Like [`Node::from_exported_xml`], through a cache in a `folder` that only this user can write to.
pub fn load(xml: &str, folder: &Path, library: &Path) -> Result<Node> {
    let Some(file) = file_for(xml, folder, library) else { return Node::from_exported_xml(xml) };
    if let Some(node) =
        fs::read_to_string(&file).ok().and_then(|json| serde_json::from_str(&json).ok())
    {
        return Ok(node);
    }
    let node = Node::from_exported_xml(xml)?;
    if let Ok(json) = serde_json::to_string(&node) {
        // A full disk only costs the next job its head start.
        let _ = crate::text::write_whole(&file, &json);
    }
    Ok(node)
}

fn file_for(xml: &str, folder: &Path, library: &Path) -> Option<PathBuf> {
    let library = fs::metadata(library).ok()?;
    let build = format!(
        "{} {} {} {}",
        library.ino(),
        library.size(),
        library.ctime(),
        library.ctime_nsec()
    );
    let hash = xxh3_128_with_seed(xml.as_bytes(), xxh3_64(build.as_bytes()));
    Some(folder.join(format!("job-affinity-node-{hash:032x}.json")))
}
