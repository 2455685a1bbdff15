//! Finds Slurm's version, which a SPANK plugin must carry, names and lays out the library, and fingerprints
//! the node model.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Its number rises when a program built with the old job_affinity.h could break.
const SONAME: &str = "libjob_affinity.so.0";

fn main() {
    // The Python module is another library, which nothing links to.
    if env::var_os("CARGO_FEATURE_PYTHON").is_none() {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
        let layout =
            std::path::absolute("packaging/rarely-run.ld").expect("cargo runs this in the package");
        println!("cargo::rerun-if-changed={}", layout.display());
        println!("cargo::rustc-link-arg-cdylib=-T{}", layout.display());
    }
    println!("cargo::rustc-check-cfg=cfg(slurm)");
    if let Some(version) = slurm_version() {
        println!("cargo::rustc-cfg=slurm");
        println!("cargo::rustc-env=SLURM_VERSION_NUMBER={version}");
    }
    let mut hasher = DefaultHasher::new();
    for source in ["src/node", "src/ids.rs", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={source}");
        hash_files(Path::new(source), &mut hasher);
    }
    println!("cargo::rustc-env=NODE_MODEL_HASH={:016x}", hasher.finish());
}

/// The hexadecimal digits of `SLURM_VERSION_NUMBER`, if Slurm's headers are there.
fn slurm_version() -> Option<String> {
    println!("cargo::rerun-if-env-changed=SLURM_PREFIX");
    let prefix = env::var_os("SLURM_PREFIX").map_or(PathBuf::from("/usr"), PathBuf::from);
    let folder = prefix.join("include/slurm");
    // Cargo would rebuild every time for a path that does not exist.
    if let Some(watched) = folder.ancestors().take(2).find(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", watched.display());
    }
    ["slurm_version.h", "slurm.h"].iter().find_map(|name| {
        let header = fs::read_to_string(folder.join(name)).ok()?;
        let value =
            header.lines().find_map(|line| line.strip_prefix("#define SLURM_VERSION_NUMBER"))?;
        Some(value.trim().strip_prefix("0x")?.to_owned())
    })
}

fn hash_files(path: &Path, hasher: &mut DefaultHasher) {
    let Ok(entries) = path.read_dir() else { return fs::read(path).ok().hash(hasher) };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().for_each(|path| hash_files(path, hasher));
}
