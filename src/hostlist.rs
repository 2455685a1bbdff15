//! Lists of hosts such as `tioga[1-4,7]` (Flux RFC 29).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{Error, Result, bail, join, limits, quote};

/// The hosts of one range, or with no `numbers` the one host `prefix`.
struct Run<'a> {
    prefix: &'a str,
    numbers: Option<RangeInclusive<usize>>,
    width: usize,
    suffix: &'a str,
}

impl Run<'_> {
    fn host(&self, number: usize) -> String {
        format!("{}{number:02$}{}", self.prefix, self.suffix, self.width)
    }
}

/// A host's name without its domain.
pub fn short_name(host: &str) -> &str {
    host.split('.').next().unwrap_or_default()
}

/// The hosts of a list, in order.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let mut hosts = Vec::new();
    for run in runs(list)? {
        let Some(numbers) = run.numbers.clone() else {
            hosts.push(run.prefix.to_owned());
            continue;
        };
        if (numbers.end() - numbers.start()).saturating_add(hosts.len()) >= limits::NODES {
            bail!("{} has more hosts than the limit of {}", quote(list), limits::NODES);
        }
        hosts.extend(numbers.map(|number| run.host(number)));
    }
    Ok(hosts)
}

/// Whether a list has a host, without the cost of expanding it.
pub fn contains(list: &str, host: &str) -> bool {
    let has = |run: &Run| {
        let Some(numbers) = &run.numbers else { return run.prefix == host };
        let digits = host.strip_prefix(run.prefix).and_then(|rest| rest.strip_suffix(run.suffix));
        let number = digits.and_then(|digits| digits.parse().ok());
        number.is_some_and(|number| numbers.contains(&number) && run.host(number) == host)
    };
    runs(list).is_ok_and(|runs| runs.iter().any(has))
}

fn runs(list: &str) -> Result<Vec<Run<'_>>> {
    let malformed = || Error::new(format!("{} is not a hostlist such as node[1-4,7]", quote(list)));
    let mut runs = Vec::new();
    let mut is_inside = false;
    let separates = |c| {
        is_inside = c == '[' || is_inside && c != ']';
        c == ',' && !is_inside
    };
    for entry in list.split(separates).map(str::trim).filter(|entry| !entry.is_empty()) {
        let Some((prefix, rest)) = entry.split_once('[') else {
            runs.push(Run { prefix: entry, numbers: None, width: 0, suffix: "" });
            continue;
        };
        let (ranges, suffix) = rest.split_once(']').ok_or_else(malformed)?;
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let number = |digits: &str| digits.trim().parse::<usize>().map_err(|_| malformed());
            let numbers = number(first)?..=number(last)?;
            if numbers.is_empty() {
                return Err(malformed());
            }
            runs.push(Run { prefix, numbers: Some(numbers), width: first.trim().len(), suffix });
        }
    }
    Ok(runs)
}

/// The number in a host's name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{value:0width$}")]
struct Number {
    /// How many digits it is written with.
    width: usize,
    value: u64,
}

impl Number {
    fn precedes(&self, next: &Self) -> bool {
        self.value.checked_add(1) == Some(next.value)
            && Self { value: next.value, ..*self }.to_string() == next.to_string()
    }
}

/// A short list of a set of hosts.
pub fn compress<'a>(hosts: impl IntoIterator<Item = &'a String>) -> String {
    // By prefix and suffix.
    let mut families: BTreeMap<(&str, &str), Vec<Number>> = BTreeMap::new();
    let mut entries = Vec::new();
    for host in hosts {
        let name = short_name(host);
        let end = name.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
        let start = name[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let family = (&host[..start], &host[end..]);
        match host[start..end].parse() {
            Ok(value) => {
                families.entry(family).or_default().push(Number { width: end - start, value })
            }
            Err(_) => entries.push(host.to_owned()),
        }
    }
    entries.sort();
    entries.dedup();
    for ((prefix, suffix), mut numbers) in families {
        numbers.sort_unstable();
        numbers.dedup();
        let ranges = numbers.chunk_by(Number::precedes).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        let (open, close) = if numbers.len() == 1 { ("", "") } else { ("[", "]") };
        entries.push(format!("{prefix}{open}{}{close}{suffix}", join(ranges, ",")));
    }
    entries.join(",")
}

#[cfg(test)]
mod tests {
    use super::{compress, contains, expand};

    #[test]
    fn lists_expand_and_compress_to_themselves() {
        let plain = ["login,node[8-11,20]", "[0-3]", "x7", "c[1-2].site4.org"];
        let padded = ["a[008-010]-ib", "n[9,01-02]"];
        for list in plain.into_iter().chain(padded) {
            assert_eq!(compress(&expand(list).unwrap()), list);
        }
        assert_eq!(expand("a[09-10], b").unwrap(), ["a09", "a10", "b"]);
        let has = |host| contains("a[09-11]-ib,b", host);
        assert_eq!(
            ["a09-ib", "b", "a9-ib", "a12-ib", "a10"].map(has),
            [true, true, false, false, false]
        );
        for wrong in ["a[1", "a[2-1]", "a[x]", "a[0-99999999]"] {
            assert!(expand(wrong).is_err(), "{wrong}");
        }
    }
}
