//! What only Slurm's own files tell.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{IdSet, hostlist};

/// A line of plugstack.conf.
pub struct Plugin {
    pub is_required: bool,
    pub file: PathBuf,
    pub config: Option<PathBuf>,
}

/// The settings of one line, each with its key in lower case.
pub struct Line {
    settings: Vec<(String, String)>,
    /// Its words that are no settings, as plugstack.conf has them.
    words: Vec<String>,
}

impl Line {
    fn parse(text: &str) -> Self {
        let text = Vec::from_iter(text.split('=').map(str::trim)).join("=");
        let pairs = text.split_whitespace().filter_map(|word| word.split_once('='));
        let settings = pairs.map(|(key, value)| (key.to_lowercase(), value.replace('"', "")));
        let words = text.split_whitespace().take_while(|word| !word.contains('='));
        Self { settings: settings.collect(), words: words.map(str::to_owned).collect() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().find(|pair| pair.0 == key).map(|pair| pair.1.as_str())
    }

    /// Whether a setting's value is, or lists, a word.
    pub fn has(&self, key: &str, word: &str) -> bool {
        let mut words = self.get(key).unwrap_or_default().split([',', ':', '/']);
        words.any(|own| own.eq_ignore_ascii_case(word))
    }

    fn is_on(&self, key: &str) -> bool {
        ["yes", "true", "up", "1"].iter().any(|word| self.has(key, word))
    }

    /// Whether it names this node. `None` if it names no nodes.
    pub fn is_about(&self, node: &str) -> Option<bool> {
        Some(hostlist::contains(self.get("nodename")?, node))
    }
}

/// The files of one node.
pub struct Conf {
    main: Option<PathBuf>,
    lines: OnceCell<Option<Vec<Line>>>,
    constrains_devices: OnceCell<bool>,
    pub node: String,
}

impl Conf {
    pub fn new(slurm_conf: Option<&str>, node: String) -> Self {
        let usual = ["/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"].map(PathBuf::from);
        let found = || usual.into_iter().find(|file| file.exists());
        let main = slurm_conf.map(PathBuf::from).or_else(found);
        Self { main, lines: OnceCell::new(), constrains_devices: OnceCell::new(), node }
    }

    /// The lines of a file beside slurm.conf, none if it is absent. `None` if that cannot be told.
    pub fn beside(&self, name: &str) -> Option<Vec<Line>> {
        let file = self.main.as_ref()?.with_file_name(name);
        match file.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(Vec::new()),
            _ => read(&file, 0),
        }
    }

    /// Those with a whole path.
    pub fn plugins(&self) -> Vec<Plugin> {
        let named =
            self.main().unwrap_or_default().iter().find_map(|line| line.get("plugstackconfig"));
        let lines = self.beside(named.unwrap_or("plugstack.conf")).unwrap_or_default();
        let plugin = |line: &Line| match &line.words[..] {
            [need, file, ..] if file.starts_with('/') => Some(Plugin {
                is_required: need == "required",
                file: file.into(),
                config: line.get("config").map(PathBuf::from),
            }),
            _ => None,
        };
        lines.iter().filter_map(plugin).collect()
    }

    fn main(&self) -> Option<&[Line]> {
        self.lines.get_or_init(|| read(self.main.as_ref()?, 0)).as_deref()
    }

    /// SPANK does not say whether tasks get device cgroups, so only cgroup.conf can rule that out.
    pub fn may_constrain_devices(&self) -> bool {
        let constrains = |line: &Line| line.is_on("constraindevices");
        let read = || self.beside("cgroup.conf").is_none_or(|lines| lines.iter().any(constrains));
        *self.constrains_devices.get_or_init(read)
    }

    /// The same, and the plugin that would do so is not known to be left out.
    pub fn may_contain_steps(&self) -> bool {
        let uses_cgroups = |line: &Line| line.has("taskplugin", "cgroup");
        self.may_constrain_devices() && self.main().is_none_or(|all| all.iter().any(uses_cgroups))
    }

    /// Whether this node's GPUs are a GRES, if that can be told.
    pub fn schedules_gpus(&self) -> Option<bool> {
        let lines = self.main()?;
        let has_none = || {
            let is_listed = lines.iter().any(|line| line.is_about(&self.node) == Some(true));
            is_listed && self.of_node("gres").is_none_or(|line| !line.has("gres", "gpu"))
        };
        Some(lines.iter().any(|line| line.has("grestypes", "gpu")) && !has_none())
    }

    /// How many CPUs the node's line gives it, which can be one for each core.
    pub fn cpus(&self) -> Option<usize> {
        self.of_node("cpus")?.get("cpus")?.parse().ok()
    }

    pub fn lets_jobs_specialise(&self) -> bool {
        self.main().unwrap_or_default().iter().any(|line| line.is_on("allowspecresourcesusage"))
    }

    /// How many of the node's cores no job gets, if each has that many `threads`.
    pub fn specialised_cores(&self, threads: usize) -> usize {
        let value = |key| self.of_node(key)?.get(key);
        let listed = || {
            let cpus: IdSet<crate::Cpu> = value("cpuspeclist")?.parse().ok()?;
            Some(cpus.len() / threads.max(1))
        };
        value("corespeccount").and_then(|count| count.parse().ok()).or_else(listed).unwrap_or(0)
    }

    /// The line of slurm.conf that gives this node a setting.
    fn of_node(&self, key: &str) -> Option<&Line> {
        let lines = self.main()?;
        let own = lines.iter().position(|line| line.is_about(&self.node) == Some(true))?;
        let defaults = lines[..own].iter().rev().filter(|line| line.has("nodename", "default"));
        [&lines[own]].into_iter().chain(defaults).find(|line| line.get(key).is_some())
    }
}

fn read(file: &Path, depth: usize) -> Option<Vec<Line>> {
    const DEEPEST: usize = 8;
    if depth >= DEEPEST {
        return None;
    }
    let text = crate::text::read(file).ok()?;
    let code = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    let mut lines = Vec::new();
    for line in Vec::from_iter(code).join("\n").replace("\\\n", " ").lines() {
        match line.split_once(char::is_whitespace) {
            Some((word, name)) if word.eq_ignore_ascii_case("include") => {
                let pattern = file.parent()?.join(name.trim());
                let files = Vec::from_iter(glob::glob(pattern.to_str()?).ok()?.flatten());
                // A name with a placeholder, such as %c, matches nothing.
                if files.is_empty() && !name.contains('*') {
                    return None;
                }
                for included in files {
                    lines.extend(read(&included, depth + 1)?);
                }
            }
            _ => lines.push(Line::parse(line)),
        }
    }
    Some(lines)
}
