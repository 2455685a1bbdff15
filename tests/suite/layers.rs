//! The shape that docs/architecture.md describes.

use std::path::{Path, PathBuf};

use crate::support::repository;

/// Each uses only those before it.
const LAYERS: [&str; 21] = [
    "limits",
    "error",
    "ids",
    "hostlist",
    "sys",
    "text",
    "variables",
    "node",
    "observe",
    "options",
    "machine",
    "job",
    "launcher",
    "plan",
    "own_task",
    "schedule",
    "apply",
    "record",
    "api",
    "host",
    "cli",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

#[test]
fn no_module_uses_a_later_one() {
    let source = repository().join("src");
    assert_eq!(source.read_dir().unwrap().count(), LAYERS.len() + ["lib.rs", "main.rs"].len());
    for (position, layer) in LAYERS.iter().enumerate() {
        for file in sources(&source.join(layer)) {
            let text = std::fs::read_to_string(&file).unwrap();
            let paths = text.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
                Some(list) => list.split('}').next().unwrap(),
                None => rest.split(|c: char| !c.is_alphanumeric()).next().unwrap(),
            });
            for name in paths.flat_map(|list| list.split(',')).map(str::trim) {
                assert!(!LAYERS[position + 1..].contains(&name), "{file:?} uses {name}");
            }
        }
    }
}
