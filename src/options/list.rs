//! Splits a list such as `threads=first,per-task,gpu-env=rocr,hip` into keys and values.

use super::{CPU, GPU};
use crate::join;

/// The keys whose values can hold commas, besides the two modes.
const LISTS: [&str; 4] = ["gpu-env", "no-gpu", "reserve", "record"];

pub fn is_prefix(word: &str) -> bool {
    matches!(word.trim(), "verbose" | "dry-run")
}

fn is_mode(word: &str) -> bool {
    matches!(word.trim(), "on" | "off" | "per-task") || word.trim_start().starts_with("map:")
}

/// A value of `cpu-affinity` or `gpu-affinity` without its `verbose` and `dry-run`.
pub fn mode_of(value: &str) -> String {
    join(value.split(',').filter(|word| !is_prefix(word)), ",").trim().to_owned()
}

pub fn bare_name(name: &str) -> &str {
    name.trim().strip_prefix("affinity.").unwrap_or(name.trim())
}

/// A word without `=` continues the value before it if it can. Otherwise it is a `gpu-affinity`.
pub fn settings(list: &str) -> Vec<(&str, String)> {
    let mut settings: Vec<(&str, String)> = Vec::new();
    let mut current = 0;
    for word in list.split(',') {
        let (name, value) = match (word.split_once('='), settings.get_mut(current)) {
            (Some((name, value)), _) => (bare_name(name), value),
            // A map's bitmaps can have empty words.
            (None, Some((_, value))) if word.trim().is_empty() && !value.contains("map:") => {
                continue;
            }
            (None, Some((name, value))) if continues(name, value, word) => {
                value.extend([",", word]);
                continue;
            }
            (None, _) => (GPU, word),
        };
        // A mode and its prefixes make one value, wherever they stand.
        let completes = |(other, earlier): &(&str, String)| {
            let lacks_mode = || mode_of(earlier).is_empty() || mode_of(value).is_empty();
            *other == name && [CPU, GPU].contains(&name) && lacks_mode()
        };
        current = settings.iter().rposition(completes).unwrap_or(settings.len());
        match settings.get_mut(current) {
            Some((_, earlier)) => earlier.extend([",", value]),
            None => settings.push((name, value.to_owned())),
        }
    }
    settings
}

fn continues(name: &str, value: &str, word: &str) -> bool {
    if [CPU, GPU].contains(&name) {
        !is_mode(word) || value.split(',').all(is_prefix)
    } else {
        LISTS.contains(&name) && !is_mode(word) && !is_prefix(word)
    }
}
