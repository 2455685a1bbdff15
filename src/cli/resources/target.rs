//! What a key is written for: which scheduler, and without which ranks.

use clap::ValueEnum;

use crate::launcher::flux::Scheduling;
use crate::{IdSet, Rank, Result, bail};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scheduler {
    /// TreePool, for flux-core's schedulers
    Treepool,
    /// JGF, for Fluxion
    #[value(alias = "fluxion")]
    Jgf,
    /// Lines for slurm.conf and gres.conf
    Slurm,
}

impl Scheduler {
    /// The one that was asked for, unless the instance could not start with its key.
    pub fn of(asked: Option<Self>, running: Option<&Scheduling>) -> Result<Self> {
        if asked == Some(Self::Slurm) {
            return Ok(Self::Slurm);
        }
        let Some(running) = running else {
            return Ok(asked.unwrap_or(Self::Treepool));
        };
        let Some(module) = &running.module else {
            let Some(asked) = asked else {
                bail!("the instance has no scheduler; give --scheduler")
            };
            return Ok(asked);
        };
        let own = match module.as_str() {
            "sched-fluxion-qmanager" => Self::Jgf,
            "sched-simple" | "sched-fifo" | "sched-backfill" if running.release >= (0, 87) => {
                Self::Treepool
            }
            "sched-simple" => bail!("sched-simple reads a key only from Flux 0.87 on; upgrade it"),
            _ => bail!("the instance runs {module}, for which no key is known"),
        };
        if asked.is_some_and(|asked| asked != own) {
            bail!("the instance runs {module}, which cannot use that key; drop --scheduler");
        }
        if own == Self::Jgf && !running.passes_graphs_on {
            log::warn!(
                "the key will not reach batch jobs; set match-format = \"rv1\" in [sched-fluxion-resource]"
            );
        }
        Ok(own)
    }
}

/// TreePool stops the instance from starting unless the ranks that it schedules are 0, 1, 2 and so on.
pub fn check_treepool_ranks(scheduled: &IdSet<Rank>, excluded: &IdSet<Rank>) -> Result<()> {
    let missing = IdSet::below(scheduled.len()).without(scheduled);
    if scheduled.is_empty() {
        bail!("every rank is excluded, so there is nothing to schedule");
    } else if let Some(rank) = missing.first() {
        let cause =
            if excluded.contains(rank) { "resource.exclude takes out" } else { "there is no" };
        bail!(
            "TreePool needs ranks from 0 without a gap, but {cause} rank {rank}, so the instance would \
             not start with a key. Batch jobs get locality without one"
        );
    }
    Ok(())
}
