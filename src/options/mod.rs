//! A job's options, in the grammar that every front end shares, and where each came from.

mod binding;
mod keys;
mod keyword;
mod list;
mod site;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use nix::unistd::{Uid, User};
use serde_json::Value;

pub use self::binding::{Binding, GpuChoice, MapEntry, Mode};
pub use self::keys::{KEYS, SITE_KEYS, help};
pub use self::keyword::unknown;
pub use self::site::{SITE_FILE, off_switch};
pub use self::values::{
    Cores, GpuIds, GpuVariable, Mem, NoGpu, NoGpuCores, Numbering, Order, Reserve, Schedule,
    Threads, Visible,
};
use crate::{Context, Cpu, IdSet, Result, bail, join};

pub const CPU: &str = "cpu-affinity";
pub const GPU: &str = "gpu-affinity";
pub const SCHEDULE: &str = "schedule";

/// What a job asks for. Each public field is the key of that name in [`KEYS`] or [`SITE_KEYS`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub cpu: Binding<IdSet<Cpu>>,
    pub gpu: Binding<GpuChoice>,
    /// `None` unless given.
    pub gpu_ids: Option<GpuIds>,
    /// `None` unless given; empty for `auto`.
    pub gpu_env: Option<BTreeSet<GpuVariable>>,
    pub visible: Visible,
    pub order: Order,
    pub cores: Cores,
    pub no_gpu: NoGpu,
    pub no_gpu_cores: NoGpuCores,
    pub helper_cores: usize,
    pub threads: Threads,
    pub reserve: Reserve,
    pub mem: Mem,
    pub omp: bool,
    pub nic: bool,
    pub record: Option<PathBuf>,
    pub schedule: Schedule,
    pub numbering: Numbering,
    pub gpu_slots: usize,
    /// Empty if any adapter may be named.
    pub nics: Vec<glob::Pattern>,
    /// Slots keep off these cores. A job's own `reserve` must not move them.
    pub site_reserve: Reserve,
    given: BTreeMap<&'static str, (String, Origin)>,
}

/// Who gave an option its value. A later one outranks an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Origin {
    Default,
    #[display("{}, line {_1}", _0.display())]
    Site(PathBuf, usize),
    /// The job that started the instance.
    #[display("enclosing job")]
    Enclosing,
    Job,
}

impl Options {
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.set_from(Origin::Job, name, value)
    }

    /// Sets one option, over any earlier value.
    pub fn set_from(&mut self, origin: Origin, name: &str, value: &str) -> Result<()> {
        let name = list::bare_name(name);
        let site_keys = if matches!(origin, Origin::Site(..)) { SITE_KEYS } else { &[] };
        let keys = KEYS.iter().chain(site_keys);
        let Some(key) = keys.clone().find(|key| key.name == name) else {
            if SITE_KEYS.iter().any(|key| key.name == name) {
                bail!("{name} is the same for every job on a node; set it in the site file");
            }
            return Err(unknown("option", name, &Vec::from_iter(keys.map(|key| key.name))));
        };
        (key.set)(self, value).context(key.name)?;
        let keeps_mode = [CPU, GPU].contains(&name) && list::mode_of(value).is_empty();
        if !keeps_mode {
            self.given.insert(key.name, (value.trim().to_owned(), origin));
        }
        Ok(())
    }

    /// Sets the options of a list such as `per-task,gpu-env=rocr,hip,gpu-ids=index`.
    pub fn apply(&mut self, list: &str) -> Result<()> {
        self.apply_from(&Origin::Job, list)
    }

    /// For an interface in which a blank list means none.
    pub fn apply_if_any(&mut self, list: &str) -> Result<()> {
        if list.trim().is_empty() { Ok(()) } else { self.apply(list) }
    }

    /// Like [`Self::apply`], for a list that is not the job's own.
    pub fn apply_from(&mut self, origin: &Origin, list: &str) -> Result<()> {
        let settings = list::settings(list);
        settings.iter().try_for_each(|(name, value)| self.set_from(origin.clone(), name, value))
    }

    /// Takes a list, or a shell option as it is written after Flux's `-o`.
    pub fn apply_as_flux(&mut self, text: &str) -> Result<()> {
        match text.split_once('=').unwrap_or((text, "1")) {
            ("affinity", value) => {
                self.set_json("affinity", &serde_json::from_str(value).unwrap_or(value.into()))
            }
            (name, _)
                if name == text
                    && (name.starts_with("affinity.") || [CPU, GPU].contains(&name)) =>
            {
                self.set(name, "on")
            }
            (name, value) if name.starts_with("affinity.") && !value.contains('=') => {
                self.set(name, value)
            }
            _ => self.apply(text),
        }
    }

    /// Sets a shell option as Flux stores it: `cpu-affinity`, `gpu-affinity` or `affinity`.
    pub fn set_json(&mut self, name: &str, value: &Value) -> Result<()> {
        match (name, value) {
            ("affinity", Value::Object(keys)) => {
                keys.iter().try_for_each(|(name, value)| self.set(name, &as_text(name, value)?))
            }
            ("affinity", Value::String(list)) => self.apply(list),
            ("affinity", _) => bail!("affinity needs a key, as in -o affinity.gpu-ids=index"),
            // Flux stores an option that was given no value as 1.
            (_, Value::Number(number)) if number.as_u64() == Some(1) => self.set(name, "on"),
            _ => self.set(name, &as_text(name, value)?),
        }
    }

    /// Makes `per-task` the default, for the front ends that are called in order to bind.
    pub fn default_to_per_task(&mut self) {
        self.gpu.mode.get_or_insert(Mode::PerTask);
    }

    /// Makes the folder of `record` absolute, from this process's own and the job's `HOME`. No
    /// shell expands a `~` in the middle of a word.
    pub fn resolve_record(&mut self, home: Option<&str>) -> Result<()> {
        let Some(mut folder) = self.record.clone() else { return Ok(()) };
        let mut parts = folder.iter();
        if let Some(user) = parts.next().and_then(|first| first.to_str()?.strip_prefix('~')) {
            let listed = |user: nix::Result<Option<User>>| Some(user.ok()??.dir);
            let home = match (user, home) {
                ("", Some(home)) => Some(home.into()),
                ("", None) => listed(User::from_uid(Uid::effective())),
                (name, _) => listed(User::from_name(name)),
            };
            let Some(home) = home else { bail!("record: ~{user} has no home; give a whole path") };
            folder = home.join(parts.as_path());
        }
        let folder = std::path::absolute(folder).context("record")?;
        self.set_from(self.origin("record").clone(), "record", &folder.to_string_lossy())
    }

    pub fn origin(&self, name: &str) -> &Origin {
        self.given.get(name).map_or(&Origin::Default, |(_, origin)| origin)
    }

    /// Whether the user, and not the site, set a key.
    pub fn is_users(&self, name: &str) -> bool {
        matches!(self.origin(name), Origin::Job | Origin::Enclosing)
    }

    /// The keys that are not at their default, each with its value as written and its origin.
    pub fn given(&self) -> impl Iterator<Item = (&'static str, &str, &Origin)> {
        self.given.iter().map(|(&name, (value, origin))| (name, value.as_str(), origin))
    }

    pub fn provenance(&self) -> String {
        let given = self.given().map(|(name, value, origin)| format!("{name}={value} ({origin})"));
        let rest =
            if self.given.is_empty() { "all at their defaults" } else { "the rest by default" };
        format!("options: {}", join(given.chain([rest.to_owned()]), "; "))
    }

    /// The user's keys as they stand, for the jobs of an instance that this job starts.
    pub fn for_subinstance(&self) -> BTreeMap<String, String> {
        let own = self.given().filter(|&(name, ..)| self.is_users(name));
        let mut own = BTreeMap::from_iter(own.map(|(name, value, _)| (name.into(), value.into())));
        for (name, prefixes) in [(CPU, self.cpu.prefixes()), (GPU, self.gpu.prefixes())] {
            if !prefixes.is_empty() {
                let value: &mut String = own.entry(name.to_owned()).or_default();
                *value = prefixes + &list::mode_of(value);
            }
        }
        own
    }

    /// How tasks get CPUs. Per-task GPUs bring per-task CPUs, unless the job says otherwise.
    pub fn cpu_mode(&self) -> &Mode<IdSet<Cpu>> {
        let is_outranked = || self.outranks(GPU, CPU) || self.orders_tasks_over(CPU);
        match (&self.cpu.mode, self.gpu_mode()) {
            (None, Mode::PerTask) => &Mode::PerTask,
            (Some(Mode::On), Mode::PerTask) if is_outranked() => &Mode::PerTask,
            (mode, _) => mode.as_ref().unwrap_or(&Mode::On),
        }
    }

    pub fn gpu_mode(&self) -> &Mode<GpuChoice> {
        let tasks_differ = matches!(self.cpu.mode, Some(Mode::PerTask | Mode::Map(_)));
        match self.gpu.mode.as_ref().unwrap_or(&Mode::On) {
            Mode::On if self.orders_tasks_over(GPU) => &Mode::PerTask,
            Mode::On if self.visible == Visible::All && tasks_differ => &Mode::PerTask,
            mode => mode,
        }
    }

    /// Whether the user gave one key, and closer to the job than the other.
    fn outranks(&self, name: &str, other: &str) -> bool {
        self.is_users(name) && self.origin(name) > self.origin(other)
    }

    /// Whether a key that means something only if tasks have shares outranks a mode.
    fn orders_tasks_over(&self, mode: &str) -> bool {
        self.order != Order::Core && self.outranks("order", mode)
            || self.visible == Visible::All && self.outranks("visible", mode)
            || self.no_gpu != NoGpu::default() && self.outranks("no-gpu", mode)
            || self.helper_cores > 0 && self.outranks("helper-cores", mode)
    }

    pub fn asks_for_cpus(&self) -> bool {
        self.cpu.mode.is_some()
            || *self.cpu_mode() != Mode::On
            || (self.cores, self.threads, self.gpu_slots) != Default::default()
            || self.reserve != Reserve::default()
            || self.helper_cores > 0
    }

    pub fn asks_for_gpus(&self) -> bool {
        self.gpu.mode.is_some()
            || *self.gpu_mode() != Mode::On
            || self.gpu_ids.is_some()
            || self.gpu_env.is_some()
            || self.no_gpu != NoGpu::default()
    }

    /// Whether the user, and not only the site, has a say in which GPUs a task sees.
    pub fn user_asks_for_gpus(&self) -> bool {
        let keys = [GPU, "visible", "order", "gpu-ids", "gpu-env", "no-gpu"];
        self.asks_for_gpus() && keys.iter().any(|key| self.is_users(key))
    }

    pub fn is_logged(&self) -> bool {
        self.cpu.is_logged() || self.gpu.is_logged()
    }

    /// Whether both modes are `off`, as when another plugin binds the job.
    pub fn is_off(&self) -> bool {
        *self.cpu_mode() == Mode::Off && *self.gpu_mode() == Mode::Off
    }

    /// Whether the plan depends on parts of the node that a cut-down topology lacks.
    pub fn needs_whole_node(&self) -> bool {
        self.reserve.per_l3 || self.reserve.per_numa || self.gpu_slots > 0 || self.nic
    }

    /// What takes effect of a dry run, if this is one: no CPU binding, and all of the job's GPUs.
    pub fn for_dry_run(&self) -> Option<Self> {
        if !self.cpu.dry_run && !self.gpu.dry_run {
            return None;
        }
        let mut applied = self.clone();
        applied.nic = false;
        if self.cpu.dry_run {
            (applied.cpu.mode, applied.mem, applied.omp) = (Some(Mode::Off), Mem::None, false);
        }
        if self.gpu.dry_run && *self.gpu_mode() != Mode::Off {
            (applied.gpu.mode, applied.visible) = (Some(Mode::On), Visible::Own);
            (applied.order, applied.no_gpu, applied.helper_cores) = Default::default();
        }
        Some(applied)
    }

    /// What a Flux broker gets, if that differs. It counts core ids from its mask, so it keeps
    /// all of its CPUs, and what is meant for an application goes to the jobs inside it.
    pub fn for_broker(&self) -> Option<Self> {
        let mut plain = Self {
            visible: Visible::Own,
            cores: Cores::All,
            no_gpu: NoGpu::default(),
            helper_cores: 0,
            threads: Threads::All,
            reserve: Reserve::default(),
            mem: Mem::None,
            omp: false,
            nic: false,
            gpu_slots: 0,
            ..self.clone()
        };
        if self.is_users(CPU) {
            plain.cpu.keep_only_shares();
        }
        if self.is_users(GPU) {
            plain.gpu.keep_only_shares();
        }
        (plain.cpu.dry_run, plain.gpu.dry_run) = (false, false);
        (plain != *self).then_some(plain)
    }
}

fn as_text(name: &str, value: &Value) -> Result<String> {
    Ok(match value {
        Value::String(text) => text.clone(),
        Value::Bool(is_on) => (if *is_on { "on" } else { "off" }).to_owned(),
        Value::Array(items) => {
            items.iter().map(|item| as_text(name, item)).collect::<Result<Vec<_>>>()?.join(",")
        }
        // Its digits as they were typed are lost.
        Value::Number(number) if number.is_f64() && name == "record" => {
            bail!("record: the folder's name was read as the number {number}; start it with ./")
        }
        other => other.to_string(),
    })
}
