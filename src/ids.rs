//! One type for each index space, and sets of them in the notation of Flux RFC 22.

use std::fmt::{self, Debug, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use tinyvec::TinyVec;

use crate::error::quote;
use crate::{Error, Result, bail, limits};

/// A number in one index space.
pub trait Id: Copy + Default + Ord {
    /// What messages call it.
    const NOUN: &str;
    /// The first number that is refused.
    const LIMIT: u32;
    fn new(number: u32) -> Self;
    fn number(self) -> u32;

    /// The number, to index a table.
    fn position(self) -> usize {
        self.number() as usize
    }

    /// Wraps a number that comes from outside.
    fn checked(number: u64) -> Result<Self> {
        if number >= u64::from(Self::LIMIT) {
            let (noun, last) = (Self::NOUN, Self::LIMIT - 1);
            bail!("{noun} {number} is beyond the limit; use 0 to {last}");
        }
        Ok(Self::new(number as u32))
    }
}

macro_rules! id_type {
    ($($(#[$doc:meta])* $name:ident, $noun:literal, $limit:expr);* $(;)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, derive_more::Display)]
        pub struct $name(pub u32);

        impl $crate::ids::Id for $name {
            const NOUN: &str = $noun;
            const LIMIT: u32 = $limit;
            fn new(number: u32) -> Self {
                Self(number)
            }
            fn number(self) -> u32 {
                self.0
            }
        }
    )*};
}
pub(crate) use id_type;

id_type! {
    /// A core as R numbers it: hwloc's logical index.
    CoreId, "core id", limits::CPUS;
    /// A hardware thread as the kernel numbers it.
    Cpu, "CPU", limits::CPUS;
    /// A NUMA domain as the kernel numbers it.
    NumaId, "NUMA domain", limits::NUMA_DOMAINS;
    /// A GPU as R numbers it.
    GpuId, "GPU id", limits::GPUS;
    /// A GPU as its vendor's tools and runtime number it.
    GpuIndex, "GPU index", limits::GPUS;
    /// A broker's or a task's rank.
    Rank, "rank", limits::RANKS;
}

/// The numbers from `start` up to, but without, `end`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Run {
    start: u32,
    end: u32,
}

/// A set of ids, written as `0-3,8`. It takes as little room as that text, however high the ids are.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdSet<T> {
    /// Ascending, with a gap between any two, so that equal sets compare equal.
    runs: TinyVec<[Run; 2]>,
    space: PhantomData<T>,
}

impl<T: Id> IdSet<T> {
    /// The ids from 0 up to, but without, `count`.
    pub fn below(count: usize) -> Self {
        let mut set = Self::default();
        set.insert_run(Run { start: 0, end: count as u32 });
        set
    }

    /// The ids of all the sets.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self
    where
        T: 'a,
    {
        Self::from_runs(sets.into_iter().flat_map(|set| &set.runs).copied().collect())
    }

    fn from_runs(mut runs: TinyVec<[Run; 2]>) -> Self {
        // In ascending order no insertion moves the others.
        runs.sort_unstable();
        let mut set = Self::default();
        for run in runs {
            set.insert_run(run);
        }
        set
    }

    /// From the kernel's form of a mask.
    pub fn from_words(words: &[u64]) -> Self {
        let bits = |(position, word): (u32, &u64)| {
            let (word, first) = (*word, 64 * position);
            (word.trailing_zeros()..64)
                .filter(move |bit| word >> bit & 1 == 1)
                .map(move |bit| first + bit)
        };
        (0..).zip(words).flat_map(bits).map(T::new).collect()
    }

    /// In that form, which has at least one word.
    pub fn to_words(&self) -> Vec<u64> {
        let mut words = vec![0; self.runs.last().map_or(1, |run| run.end.div_ceil(64) as usize)];
        for id in self.iter() {
            words[id.position() / 64] |= 1 << (id.position() % 64);
        }
        words
    }

    pub fn insert(&mut self, id: T) {
        match self.runs.last_mut() {
            Some(last) if last.end == id.number() => last.end += 1,
            _ => self.insert_run(Run { start: id.number(), end: id.number() + 1 }),
        }
    }

    fn insert_run(&mut self, Run { start, end }: Run) {
        let first = self.runs.partition_point(|run| run.end < start);
        let touched = self.runs[first..].iter().take_while(|run| run.start <= end).count();
        if touched > 0 {
            let (low, high) = (self.runs[first], self.runs[first + touched - 1]);
            self.runs[first] = Run { start: start.min(low.start), end: end.max(high.end) };
            if touched > 1 {
                self.runs.drain(first + 1..first + touched);
            }
        } else if start < end {
            self.runs.insert(first, Run { start, end });
        }
    }

    pub fn add(&mut self, other: &Self) {
        for &run in &other.runs {
            self.insert_run(run);
        }
    }

    /// The ids of both sets.
    pub fn with(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }

    /// Its runs that have some of the numbers of another.
    fn overlapping(&self, other: Run) -> impl Iterator<Item = Run> {
        let first = self.runs.partition_point(|run| run.end <= other.start);
        self.runs[first..].iter().copied().take_while(move |run| run.start < other.end)
    }

    pub fn contains(&self, id: T) -> bool {
        let next = self.runs.get(self.runs.partition_point(|run| run.end <= id.number()));
        next.is_some_and(|run| run.start <= id.number())
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.runs.iter().any(|&run| other.overlapping(run).next().is_some())
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.without(other).is_empty()
    }

    /// The ids that `other` has too.
    pub fn within(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// The ids that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for &own @ Run { mut start, end } in &self.runs {
            for hole in other.overlapping(own) {
                rest.runs.extend((start < hole.start).then_some(Run { start, end: hole.start }));
                start = hole.end;
            }
            rest.runs.extend((start < end).then_some(Run { start, end }));
        }
        rest
    }

    pub fn len(&self) -> usize {
        self.runs.iter().map(|run| (run.end - run.start) as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn first(&self) -> Option<T> {
        self.iter().next()
    }

    /// The ids in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + '_ {
        self.runs.iter().flat_map(|run| run.start..run.end).map(T::new)
    }

    /// Parses a list of numbers and ranges, with `number` reading each number.
    pub(crate) fn parse_with(text: &str, number: fn(&str) -> Option<u64>) -> Result<Self> {
        let take_id = |rest: &mut &str| {
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len());
            let Some(id) = number(&rest[..end]) else {
                bail!("{} is not a list of {}s; write it like 0-3,8", quote(text), T::NOUN);
            };
            *rest = rest[end..].trim_start();
            T::checked(id)
        };
        let list = text.trim();
        let bracketed = list.strip_prefix('[').and_then(|list| list.strip_suffix(']'));
        let mut rest = bracketed.unwrap_or(list).trim();
        let mut runs = TinyVec::new();
        while !rest.is_empty() {
            let first = take_id(&mut rest)?;
            let mut last = first;
            if let Some(after) = rest.strip_prefix('-') {
                rest = after.trim_start();
                last = take_id(&mut rest)?;
            }
            if last < first {
                bail!("a range in {} runs backwards; put the lower number first", quote(text));
            }
            runs.push(Run { start: first.number(), end: last.number() + 1 });
            rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        }
        Ok(Self::from_runs(runs))
    }
}

impl<T: Id> FromStr for IdSet<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse_with(text, |digits| digits.parse().ok())
    }
}

impl<T: Id> Extend<T> for IdSet<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, ids: I) {
        for id in ids {
            self.insert(id);
        }
    }
}

impl<T: Id> FromIterator<T> for IdSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}

impl<T: Id> Display for IdSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for &Run { start, end } in &self.runs {
            write!(f, "{separator}{start}")?;
            if end - start > 1 {
                write!(f, "-{}", end - 1)?;
            }
            separator = ",";
        }
        Ok(())
    }
}

impl<T: Id> Debug for IdSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}

/// Gives a type with `Display` and `FromStr` the same form in JSON.
macro_rules! serde_as_text {
    ($type:ty $(, $parameter:ident: $bound:path)?) => {
        impl$(<$parameter: $bound>)? serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de $(, $parameter: $bound)?> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let text: String = serde::Deserialize::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

serde_as_text!(IdSet<T>, T: Id);
