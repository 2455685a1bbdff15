//! Checks a topology file and rewrites it in the one spelling that hwloc's own parser reads.
//!
//! That parser misreads other spacing and quoting, and trusts the structure enough to crash.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{Context, Error, Result, bail, limits, quote};

const HEADER: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc";

/// Whether the text starts and ends exactly as hwloc writes it.
pub fn is_hwloc_export(text: &str) -> bool {
    text.starts_with(HEADER) && text.ends_with("\n</topology>\n")
}

pub fn normalize(text: &str) -> Result<String> {
    if text.len() > limits::FILE_BYTES {
        bail!("the XML is larger than the limit of {} MiB", limits::FILE_BYTES >> 20);
    }
    let mut reader = Reader::from_str(text);
    reader.config_mut().trim_text(true);
    let mut writer = Writer { out: String::with_capacity(text.len()), ..Writer::default() };
    writer.out.extend([HEADER, "2.dtd\">\n"]);
    if let Err(cause) = writer.copy(&mut reader) {
        let line = crate::text::line_at(text, reader.buffer_position() as usize);
        bail!("XML line {line}: {cause}; record the node again with `lstopo --of xml`");
    }
    Ok(writer.out)
}

#[derive(Default)]
struct Writer {
    out: String,
    /// For each open element, the kind of object it is, if it is one, and whether it was passed on.
    open: Vec<(Option<Family>, bool)>,
    is_complete: bool,
    is_version_1: bool,
    /// Where the value of the open element's `length` attribute belongs.
    length_at: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Processing,
    Memory,
    Other,
}

impl Writer {
    fn copy(&mut self, reader: &mut Reader<&[u8]>) -> Result<()> {
        loop {
            match reader.read_event().map_err(Error::new)? {
                Event::Start(_) if self.open.len() >= limits::XML_DEPTH => {
                    bail!("elements are nested deeper than the limit of {}", limits::XML_DEPTH)
                }
                Event::Start(element) => {
                    let parent = self.open.last().and_then(|parent| parent.0);
                    let is_needed = self.is_needed(&element);
                    let family = if is_needed { self.start(&element, ">")? } else { parent };
                    self.open.push((family, is_needed));
                }
                Event::Empty(element) if self.is_needed(&element) => {
                    self.start(&element, "/>")?;
                }
                Event::End(element) => {
                    self.content("");
                    if let Some((_, true)) = self.open.pop() {
                        self.out.extend(["</", element.name().0, ">\n"]);
                    }
                    self.is_complete = self.open.is_empty();
                }
                Event::Text(_) if self.open.is_empty() => bail!("this is not an hwloc topology"),
                Event::Text(text) => self.content(&text),
                Event::Eof if self.is_complete => return Ok(()),
                Event::Eof if self.open.is_empty() => bail!("there is no topology in it"),
                Event::Eof => bail!("the file is cut short"),
                _ => {}
            }
        }
    }

    /// Half of a topology is small caches and details that the node model does not use.
    fn is_needed(&self, element: &BytesStart) -> bool {
        const UNUSED: [&str; 5] = ["page_type", "memattr", "memattr_value", "support", "userdata"];
        let is_small_cache =
            element.starts_with("object type=\"L1") || element.starts_with("object type=\"L2");
        let is_unused = is_small_cache || UNUSED.contains(&element.name().0);
        // The details of an object that was left out go with it; its child objects do not.
        let is_orphan =
            matches!(self.open.last(), Some((_, false))) && element.name().0 != "object";
        self.open.is_empty() || self.is_version_1 || !(is_unused || is_orphan)
    }

    /// Writes a list of numbers, whose length in bytes hwloc wants to be told.
    fn content(&mut self, text: &str) {
        if let Some(position) = self.length_at.take() {
            let list: String = text.split_whitespace().flat_map(|word| [word, " "]).collect();
            self.out.insert_str(position, &list.len().to_string());
            self.out += &list;
        }
    }

    fn start(&mut self, element: &BytesStart, end: &str) -> Result<Option<Family>> {
        let name = element.name().0;
        if self.is_complete || self.open.is_empty() != (name == "topology") {
            bail!("expected one hwloc topology, but found the element {}", quote(name));
        }
        let mut attributes = Vec::with_capacity(12);
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute.context("bad attribute")?;
            let key = attribute.key.0;
            let value =
                attribute.normalized_value(XmlVersion::Implicit1_0).context("bad attribute")?;
            let is_set = key.ends_with("cpuset") || key.ends_with("nodeset");
            if is_set && !is_bitmap(&value, !matches!(key, "cpuset" | "nodeset")) {
                bail!("{key} is not a set of at most {} bits", limits::CPUS);
            }
            if attributes.iter().any(|&(other, _)| other == key) {
                bail!("the attribute {} is repeated", quote(key));
            }
            attributes.push((key, value));
        }
        // hwloc reads the other attributes according to the type.
        if let Some(position) = attributes.iter().position(|&(key, _)| key == "type") {
            attributes.swap(0, position);
        }
        let find = |wanted: &str| {
            attributes.iter().find(|&&(key, _)| key == wanted).map(|(_, value)| &**value)
        };
        if name == "topology" {
            self.is_version_1 = find("version").is_none();
        }
        let family = (name == "object").then(|| self.check_object(&find)).transpose()?;

        self.content("");
        self.out.extend(["<", name]);
        let is_list = matches!(name, "indexes" | "u64values") && end == ">";
        for (key, value) in attributes.iter().filter(|&&(key, _)| !is_list || key != "length") {
            self.out.extend([" ", key, "=\""]);
            escape(value, &mut self.out);
            self.out.push('"');
        }
        if is_list {
            self.out += " length=\"";
            self.length_at = Some(self.out.len());
            self.out.push('"');
        }
        self.out += end;
        Ok(family)
    }

    fn check_object<'a>(&self, find: &dyn Fn(&str) -> Option<&'a str>) -> Result<Family> {
        let Some(kind) = find("type") else { bail!("an object has no type") };
        let family = match kind {
            "Bridge" | "PCIDev" | "OSDev" | "Misc" => Family::Other,
            "NUMANode" | "MemCache" if !self.is_version_1 => Family::Memory,
            _ => Family::Processing,
        };
        let is_placed_right = match self.open.last().and_then(|parent| parent.0) {
            None => self.open.len() == 1 && matches!(kind, "Machine" | "System"),
            Some(Family::Processing) => true,
            Some(parent) => family == parent || family == Family::Other,
        };
        if !is_placed_right {
            bail!("an object of type {} is out of place", quote(kind));
        }
        if family == Family::Other {
            return Ok(family);
        }
        let sets = ["cpuset", "complete_cpuset", "nodeset", "complete_nodeset"];
        let sets = if self.is_version_1 && find("nodeset").is_none() { &sets[..2] } else { &sets };
        if let Some(name) = sets.iter().find(|name| find(name).is_none()) {
            bail!("an object of type {} has no {name}", quote(kind));
        }
        let limit = match kind {
            "PU" => limits::CPUS,
            "NUMANode" => limits::NUMA_DOMAINS,
            _ => return Ok(family),
        };
        if find("os_index").and_then(|text| text.parse().ok()).is_none_or(|n: u32| n >= limit) {
            bail!("a {kind} needs an os_index below the limit of {limit}");
        }
        Ok(family)
    }
}

/// Whether the text is 32-bit words as in `0x00000001,,0x0`, within the limit on CPUs.
fn is_bitmap(text: &str, may_be_infinite: bool) -> bool {
    let is_word = |word: &[u8]| {
        let digits = word.strip_prefix(b"0x").unwrap_or(word);
        word.is_empty()
            || (1..=8).contains(&digits.len()) && digits.iter().all(u8::is_ascii_hexdigit)
    };
    let finite = if may_be_infinite { text.strip_prefix("0xf...f").unwrap_or(text) } else { text };
    let mut words = finite.as_bytes().split(|&byte| byte == b',');
    text.starts_with("0x")
        && !text.ends_with(',')
        && words.by_ref().take(limits::CPUS as usize / 32).all(is_word)
        && words.next().is_none()
}

/// Escapes with the only entities that hwloc knows.
fn escape(value: &str, out: &mut String) {
    let is_special = |byte| matches!(byte, ..b' ' | b'&' | b'<' | b'>' | b'"');
    if !value.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return out.push_str(value);
    }
    for c in value.chars() {
        match c {
            '&' => *out += "&amp;",
            '<' => *out += "&lt;",
            '>' => *out += "&gt;",
            '"' => *out += "&quot;",
            _ if c.is_control() => out.push(' '),
            _ => out.push(c),
        }
    }
}
