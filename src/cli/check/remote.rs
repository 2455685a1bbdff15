//! Asks each node of a Flux instance what its cached topology cannot tell.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use super::Arguments;
use super::live::Live;
use crate::cli::child;
use crate::{Context, IdSet, Rank, Result};

pub struct Remote {
    pub answers: HashMap<Rank, Live>,
    /// Why others are missing.
    pub trouble: String,
}

/// Runs this program on those ranks, where it must have the same path.
pub fn ask(arguments: &Arguments, ranks: &IdSet<Rank>) -> Result<Remote> {
    let mut command = Command::new("flux");
    command.args(["exec", "--noinput", "--dir=/", &format!("--rank={ranks}")]);
    command.arg(std::env::current_exe().context("this program's path")?);
    command.args(["check", "--as-part", &format!("--timeout={}", arguments.timeout)]);
    command.args(arguments.runtime.then_some("--runtime"));
    command.args(arguments.sources.source.as_flags()?);
    // A node asks up to four runtimes, one after the other.
    let patience =
        Duration::from_secs(u64::from(arguments.timeout) * if arguments.runtime { 5 } else { 1 });
    let answers = child::ask::<(Rank, Live)>(&mut command, patience);
    Ok(Remote { answers: answers.values.into_iter().collect(), trouble: answers.trouble })
}
