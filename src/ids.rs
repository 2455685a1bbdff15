//! One type for each index space, and sets of them in the notation of Flux RFC 22.

use std::fmt::{self, Debug, Display};
use std::marker::PhantomData;
use std::str::FromStr;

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

/// A set of ids, written as `0-3,8`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdSet<T> {
    /// Never ends in a zero word, so that equal sets compare equal.
    words: Vec<u64>,
    space: PhantomData<T>,
}

impl<T: Id> IdSet<T> {
    /// The ids from 0 up to, but without, `count`.
    pub fn below(count: usize) -> Self {
        (0..count as u32).map(T::new).collect()
    }

    /// From the kernel's form of a mask.
    pub fn from_words(mut words: Vec<u64>) -> Self {
        words.truncate(words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
        Self { words, space: PhantomData }
    }

    /// In that form, which has at least one word.
    pub fn to_words(&self) -> Vec<u64> {
        if self.is_empty() { vec![0] } else { self.words.clone() }
    }

    pub fn insert(&mut self, id: T) {
        match self.words.get_mut(id.position() / 64) {
            Some(word) => *word |= 1 << (id.position() % 64),
            None => self.insert_range(id, id),
        }
    }

    fn insert_range(&mut self, first: T, last: T) {
        let (first, last) = (first.position(), last.position());
        if self.words.len() <= last / 64 {
            self.words.resize(last / 64 + 1, 0);
        }
        for (word, bits) in self.words.iter_mut().enumerate().take(last / 64 + 1).skip(first / 64) {
            let low = first.saturating_sub(word * 64);
            let high = (last - word * 64).min(63);
            *bits |= (u64::MAX << low) & (u64::MAX >> (63 - high));
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.words.resize(self.words.len().max(other.words.len()), 0);
        for (mine, theirs) in self.words.iter_mut().zip(&other.words) {
            *mine |= theirs;
        }
    }

    /// The ids of both sets.
    pub fn with(mut self, other: &Self) -> Self {
        self.add(other);
        self
    }

    pub fn contains(&self, id: T) -> bool {
        let word = self.words.get(id.position() / 64);
        word.is_some_and(|word| word >> (id.position() % 64) & 1 == 1)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).any(|(a, b)| a & b != 0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.len() <= other.words.len()
            && self.words.iter().zip(&other.words).all(|(a, b)| a & !b == 0)
    }

    /// The ids that `other` has too.
    pub fn within(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// The ids that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        let mut words = self.words.clone();
        for (mine, theirs) in words.iter_mut().zip(&other.words) {
            *mine &= !theirs;
        }
        Self::from_words(words)
    }

    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn first(&self) -> Option<T> {
        self.iter().next()
    }

    /// The ids in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + '_ {
        self.words.iter().enumerate().flat_map(|(position, &word)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            std::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| T::new(position as u32 * 64 + bits.trailing_zeros()))
        })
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
        let mut set = Self::default();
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
            set.insert_range(first, last);
            rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
        }
        Ok(set)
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
        let mut numbers = self.iter().map(Id::number).peekable();
        let mut separator = "";
        while let Some(first) = numbers.next() {
            let mut last = first;
            while numbers.next_if_eq(&(last + 1)).is_some() {
                last += 1;
            }
            write!(f, "{separator}{first}")?;
            if last > first {
                write!(f, "-{last}")?;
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
