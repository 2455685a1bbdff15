//! The values of Flux's `cpu-affinity` and `gpu-affinity`.

use std::str::FromStr;

use super::keyword::unknown;
use super::list;
use crate::{Cpu, Error, GpuIndex, Id, IdSet, Result, bail, limits, quote};

/// How one kind of resource is given to tasks.
#[derive(Clone, Debug, PartialEq)]
pub enum Mode<T> {
    /// Every task gets all that the job holds.
    On,
    /// Tasks are left alone.
    Off,
    /// Each task gets a share.
    PerTask,
    /// Task i gets entry i; the list repeats if it is short. Never empty.
    Map(Vec<T>),
}

/// The value of one of the two options.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding<T> {
    /// The mode, unless the value holds only prefixes.
    pub mode: Option<Mode<T>>,
    pub verbose: bool,
    /// Log the placement instead of applying it.
    pub dry_run: bool,
}

impl<T> Default for Binding<T> {
    fn default() -> Self {
        Self { mode: None, verbose: false, dry_run: false }
    }
}

impl<T> Binding<T> {
    /// Takes a later value. One that holds only prefixes keeps the mode.
    pub(super) fn replace(&mut self, later: Self) {
        *self = Self { mode: later.mode.or(self.mode.take()), ..later };
    }

    pub fn is_logged(&self) -> bool {
        self.verbose || self.dry_run
    }

    pub(super) fn keep_only_shares(&mut self) {
        self.mode.take_if(|mode| matches!(mode, Mode::Off | Mode::Map(_)));
    }

    pub(super) fn prefixes(&self) -> String {
        let verbose = if self.verbose { "verbose," } else { "" };
        format!("{verbose}{}", if self.dry_run { "dry-run," } else { "" })
    }
}

/// One entry of a `map:` list.
pub trait MapEntry: Sized {
    /// What to write in place of an empty one.
    const FOR_EMPTY: &str;
    /// What may follow the last one.
    const AFTER_LAST: &[char];

    fn parse(text: &str) -> Result<Self>;
}

impl<T: MapEntry> FromStr for Binding<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const VALID: [&str; 6] = ["on", "off", "per-task", "map:LIST", "verbose", "dry-run"];
        let has = |prefix| text.split(',').any(|word| word.trim() == prefix);
        let mut binding = Self { mode: None, verbose: has("verbose"), dry_run: has("dry-run") };
        let mode = list::mode_of(text);
        let mut rest = mode.as_str();
        // Flux needs no comma after a prefix.
        loop {
            if let Some(after) = rest.strip_prefix("verbose") {
                (binding.verbose, rest) = (true, after);
            } else if let Some(after) = rest.strip_prefix("dry-run") {
                (binding.dry_run, rest) = (true, after);
            } else {
                break;
            }
            rest = rest.trim_start_matches([',', ' ']);
        }
        binding.mode = match (rest, rest.strip_prefix("map:")) {
            ("", _) => None,
            ("on", _) => Some(Mode::On),
            ("off", _) => Some(Mode::Off),
            ("per-task", _) => Some(Mode::PerTask),
            (_, Some(list)) => Some(Mode::Map(parse_map(list)?)),
            _ => return Err(unknown("value", &mode, &VALID)),
        };
        Ok(binding)
    }
}

fn parse_map<T: MapEntry>(list: &str) -> Result<Vec<T>> {
    let list = list.trim_end_matches(T::AFTER_LAST);
    if list.trim_matches([';', ' ']).is_empty() {
        bail!("the map is empty; list one set for each task, as in 'map:0-3;4-7'");
    }
    let entry = |(task, text): (usize, &str)| match text.trim() {
        "" => bail!("entry {task} of the map is empty; {}", T::FOR_EMPTY),
        text => T::parse(text),
    };
    // No task can use the entries beyond the limit.
    list.split(';').take(limits::TASKS).enumerate().map(entry).collect()
}

impl MapEntry for IdSet<Cpu> {
    const FOR_EMPTY: &str = "give each task its CPUs";
    const AFTER_LAST: &[char] = &[';', ' '];

    fn parse(text: &str) -> Result<Self> {
        parse_bitmap(text)
    }
}

/// The GPUs that one entry of a map names.
#[derive(Clone, Debug, PartialEq)]
pub enum GpuChoice {
    /// Empty for `none`.
    Indexes(IdSet<GpuIndex>),
    /// Intel cards, each whole or one tile of it.
    Tiles(Vec<(GpuIndex, Option<u32>)>),
    /// By UUID, or by the start of one.
    Uuids(Vec<String>),
    /// By position in the allocation, for the shares that a launcher has made.
    Positions(Vec<usize>),
}

impl MapEntry for GpuChoice {
    const FOR_EMPTY: &str = "for a task without a GPU, write none";
    // An empty last entry could mean none, and would get the first GPU.
    const AFTER_LAST: &[char] = &[];

    fn parse(text: &str) -> Result<Self> {
        let is_uuid = |word: &str| matches!(word.to_uppercase().get(..4), Some("GPU-" | "MIG-"));
        let words: Vec<&str> = text.split([',', ' ']).filter(|word| !word.is_empty()).collect();
        match words.iter().filter(|word| is_uuid(word)).count() {
            0 if text.eq_ignore_ascii_case("none") => Ok(Self::Indexes(IdSet::default())),
            0 if text.contains('.') => {
                words.into_iter().map(parse_tile).collect::<Result<_>>().map(Self::Tiles)
            }
            0 => parse_bitmap(text).map(Self::Indexes),
            count if count == words.len() => {
                Ok(Self::Uuids(words.into_iter().map(str::to_owned).collect()))
            }
            _ => bail!("{} mixes indexes and UUIDs; use one kind in an entry", quote(text)),
        }
    }
}

fn parse_tile(word: &str) -> Result<(GpuIndex, Option<u32>)> {
    let (card, tile) = word.split_once('.').map_or((word, None), |(card, tile)| (card, Some(tile)));
    match (card.parse(), tile.map(str::parse).transpose()) {
        (Ok(card), Ok(tile)) => Ok((GpuIndex::checked(card)?, tile)),
        _ => bail!("{} is no card or tile; write them like 1 and 0.1", quote(word)),
    }
}

/// Reads hwloc's three notations: `0-3,8`, `0x10f` and `0x00000001,0x0000010f`.
fn parse_bitmap<T: Id>(text: &str) -> Result<IdSet<T>> {
    let is_mask = text.starts_with("0x");
    let set = if is_mask { parse_mask(text)? } else { IdSet::parse_with(text, c_number)? };
    if set.is_empty() {
        bail!("the entry {} is empty; give each task at least one {}", quote(text), T::NOUN);
    }
    Ok(set)
}

/// hwloc reads the numbers of a list as C does.
fn c_number(text: &str) -> Option<u64> {
    match (text.strip_prefix("0x"), text.starts_with('0')) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, true) => u64::from_str_radix(text, 8).ok(),
        (None, false) => text.parse().ok(),
    }
}

fn parse_mask<T: Id>(text: &str) -> Result<IdSet<T>> {
    let mut set = IdSet::default();
    for (word_position, word) in text.rsplit(',').map(str::trim).enumerate() {
        let digits = word.strip_prefix("0x").unwrap_or(word);
        for (position, digit) in digits.chars().rev().enumerate() {
            let fits = |&value: &u32| position < 8 || value == 0 || !text.contains(',');
            let Some(value) = digit.to_digit(16).filter(fits) else {
                bail!("{} is not a mask; write it like 0xff00 or 0x1,0x0000ff00", quote(text));
            };
            for bit in (0..4).filter(|bit| value >> bit & 1 == 1) {
                set.insert(T::checked((word_position * 32 + position * 4 + bit) as u64)?);
            }
        }
    }
    Ok(set)
}
