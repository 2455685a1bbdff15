//! Writes reports, and says how the command ends.

use std::fmt::Display;
use std::io::{BufWriter, ErrorKind, Write};

use clap::ValueEnum;
use env_logger::fmt::Formatter;
use serde::{Deserialize, Serialize};

use crate::variables::log_level;
use crate::{Context, Id, IdSet, Result, join, labelled, printable};

/// The exit status.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass = 0,
    Fail = 1,
    Unreadable = 2,
    BadProgram = 126,
    NoProgram = 127,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PictureFormat {
    #[default]
    Text,
    Json,
    Svg,
}

/// Sends messages to standard error, each in one write so that those of several tasks stay whole.
pub fn start_log(level: Option<&str>) {
    let line = |out: &mut Formatter, record: &log::Record| {
        writeln!(out, "affinity-check: {}", labelled(record.level(), record.args()))
    };
    let _ = env_logger::Builder::new().filter_level(log_level(level)).format(line).try_init();
}

pub fn to_json(report: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report).context("JSON")? + "\n")
}

/// Prints a report, in colour only on a terminal.
pub fn print(report: &str) -> Result<Status> {
    if report.contains('\x1b') {
        status_after(anstream::stdout().write_all(report.as_bytes()))
    } else {
        print_plain(report)
    }
}

/// Prints one that has no colours, without holding all of its text.
pub fn print_plain(report: impl Display) -> Result<Status> {
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    status_after(write!(out, "{report}").and_then(|()| out.flush()))
}

fn status_after(written: std::io::Result<()>) -> Result<Status> {
    match written {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(cause).context("standard output")
        }
        _ => Ok(Status::Pass),
    }
}

/// A number with its noun: "1 GPU", "1,024 cores".
pub fn counted(count: usize, noun: &str) -> String {
    let digits = count.to_string().into_bytes();
    let groups: Vec<_> = digits.rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}

/// Bytes, in a few characters: "12M", "1.5G".
pub fn size(bytes: u64) -> String {
    match bytes as f64 / f64::from(1 << 20) {
        mebibytes @ ..1000.0 => format!("{:.0}M", mebibytes.ceil()),
        mebibytes => format!("{:.1}G", mebibytes / 1024.0),
    }
}

/// Ids with their noun, if there are any: "GPU 1", "tasks 0-3".
pub fn listed<T: Id>(noun: &str, ids: impl Iterator<Item = T>) -> Option<String> {
    let ids: IdSet<T> = ids.collect();
    (!ids.is_empty()).then(|| format!("{noun}{} {ids}", if ids.len() > 1 { "s" } else { "" }))
}

/// Keeps the text short; the JSON has everything.
pub fn first_of<T>(items: &[T], noun: &str, render: impl Fn(&T) -> String) -> String {
    const MOST: usize = 12;
    let rest = items.len().saturating_sub(MOST);
    join(items.iter().take(MOST).map(render), "") + &left_out(rest, noun, "--format json")
}

/// The line that ends a list which lacks `count` items, if it lacks any.
pub fn left_out(count: usize, noun: &str, flag: &str) -> String {
    if count == 0 {
        return String::new();
    }
    format!("... and {}; see {flag}\n", counted(count, noun))
}

/// The start of a long list.
pub fn abridged(list: &str) -> String {
    let list = printable(list);
    list.char_indices().nth(200).map_or(list.clone(), |(end, _)| format!("{}...", &list[..end]))
}
