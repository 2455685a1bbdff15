//! Reads users' files as text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Context, Result, bail, limits};

/// Reads a file, or standard input for `-`, with or without a byte-order mark.
pub fn read(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(File::open(path).context(path.display())?),
    };
    let mut bytes = Vec::with_capacity(256 << 10);
    source.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes).context(path.display())?;
    if bytes.len() > limits::FILE_BYTES {
        bail!(
            "{}: larger than the limit of {} MiB; check that it is the right file",
            path.display(),
            limits::FILE_BYTES >> 20
        );
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
