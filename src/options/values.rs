//! The values of the `affinity.*` keys. The table in `keys.rs` says what each does.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::keyword::{keywords, unknown};
use crate::node::Gpu;
use crate::{Cpu, Error, IdSet, Rank, Result, bail, limits, quote};

keywords! {
    /// `Auto` is by UUID where that is safe, `Uuid` fails where it is not, and `Index` is the
    /// runtime's index.
    GpuIds { Auto = "auto", Uuid = "uuid", Index = "index" }
    /// A variable that selects GPUs, by the first word of its name.
    GpuVariable { Rocr = "rocr", Hip = "hip", Cuda = "cuda", Ze = "ze" }
    Visible { Own = "own", All = "all" }
    /// `Core` numbers tasks by their lowest core.
    Order { Core = "core", Gpu = "gpu", Spread = "spread" }
    /// `Near` cores are those in a NUMA domain of the task's GPUs.
    Cores { All = "all", Near = "near" }
    /// `None` keeps the inherited policy.
    Mem { None = "none", Prefer = "prefer", Bind = "bind", Interleave = "interleave", Hbm = "hbm" }
    /// Whether an instance's scheduler gets locality: `Auto` where nothing else changes for it.
    Schedule { Auto = "auto", Near = "near", Off = "off" }
    /// How the ids of an instance's own R are read: as positions in hwloc's walk, which is how Flux
    /// assigns them, or as the vendor's indexes, which is how Flux's binder reads them.
    Numbering { Topology = "topology", Vendor = "vendor" }
}

impl Numbering {
    /// Puts GPUs that come in the order of hwloc's walk in the order of their ids.
    pub fn order(self, gpus: &mut [Gpu]) {
        if self == Self::Vendor {
            gpus.sort_by_key(Gpu::vendor_order);
        }
    }
}

/// Which hardware threads of a core are used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Threads {
    #[default]
    All,
    /// This many of the lowest.
    First(usize),
    Last,
}

impl Threads {
    pub fn of(self, threads: &[Cpu]) -> &[Cpu] {
        match self {
            Self::All => threads,
            Self::First(count) => &threads[..count.min(threads.len())],
            Self::Last => &threads[threads.len().saturating_sub(1)..],
        }
    }
}

impl FromStr for Threads {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text.trim(), text.trim().parse()) {
            ("all", _) => Self::All,
            ("first", _) => Self::First(1),
            ("last", _) => Self::Last,
            (_, Ok(0)) => bail!("a core needs at least one thread; give 1 or more"),
            (_, Ok(count)) => Self::First(count),
            _ => return Err(unknown("value", text, &["all", "first", "last", "N"])),
        })
    }
}

/// The cores that are left to the system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reserve {
    /// Each reserves its whole core.
    pub cpus: IdSet<Cpu>,
    pub per_l3: bool,
    pub per_numa: bool,
}

impl FromStr for Reserve {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const VALID: [&str; 4] = ["none", "first-per-l3", "first-per-numa", "a CPU list"];
        let is_word = |part: &&str| part.starts_with(char::is_alphabetic);
        let (words, numbers): (Vec<_>, Vec<_>) = text.split(',').map(str::trim).partition(is_word);
        let mut reserve = Self { cpus: numbers.join(",").parse()?, ..Self::default() };
        for word in words {
            match word {
                "none" => {}
                "first-per-l3" => reserve.per_l3 = true,
                "first-per-numa" => reserve.per_numa = true,
                _ => return Err(unknown("value", word, &VALID)),
            }
        }
        Ok(reserve)
    }
}

/// The tasks that get no GPU.
#[derive(Clone, Debug, PartialEq)]
pub enum NoGpu {
    /// By their number in the whole job.
    Ranks(IdSet<Rank>),
    FirstPerNode,
    LastPerNode,
}

impl Default for NoGpu {
    fn default() -> Self {
        Self::Ranks(IdSet::default())
    }
}

impl NoGpu {
    /// The ranks that it names, if any.
    pub fn ranks(&self) -> Option<&IdSet<Rank>> {
        match self {
            Self::Ranks(ranks) if !ranks.is_empty() => Some(ranks),
            _ => None,
        }
    }
}

impl FromStr for NoGpu {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "none" => Ok(Self::default()),
            "first-per-node" => Ok(Self::FirstPerNode),
            "last-per-node" => Ok(Self::LastPerNode),
            list if list.starts_with(|c: char| c.is_ascii_digit() || c == '[') => {
                list.parse().map(Self::Ranks)
            }
            _ => Err(unknown(
                "value",
                text,
                &["none", "first-per-node", "last-per-node", "a list of ranks"],
            )),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoGpuCores {
    Each(usize),
    /// What the other tasks leave of the job's cores, if each keeps those that it asked for.
    Rest,
}

impl Default for NoGpuCores {
    fn default() -> Self {
        Self::Each(1)
    }
}

impl FromStr for NoGpuCores {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.trim(), parse_cores(text)) {
            ("rest", _) => Ok(Self::Rest),
            (_, Ok(0)) => bail!("a task needs at least one core; give 1 or more, or rest"),
            (_, Ok(count)) => Ok(Self::Each(count)),
            _ => Err(unknown("value", text, &["N", "rest"])),
        }
    }
}

pub fn parse_cores(text: &str) -> Result<usize> {
    match text.trim().parse() {
        Ok(count @ 0..=limits::CPUS) => Ok(count as usize),
        _ => bail!("{} is not a number of cores; give one such as 1", quote(text)),
    }
}

/// Flux stores an option that was given no value as 1.
pub fn parse_switch(text: &str) -> Result<bool> {
    match text.trim() {
        "on" | "1" | "true" => Ok(true),
        "off" | "0" | "false" => Ok(false),
        _ => Err(unknown("value", text, &["off", "on"])),
    }
}

pub fn parse_variables(list: &str) -> Result<BTreeSet<GpuVariable>> {
    let parse = |word: &str| {
        word.parse().map_err(|_| unknown("value", word, &["auto", "rocr", "hip", "cuda", "ze"]))
    };
    let mut variables = BTreeSet::new();
    if list.trim() != "auto" {
        for word in list.split(',') {
            variables.insert(parse(word)?);
        }
    }
    Ok(variables)
}
