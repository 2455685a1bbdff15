//! A job's options: one table of keys, and the grammar that every front end shares.

use std::collections::BTreeSet;

use serde_json::Value;

use super::binding::{Binding, GpuChoice, Mode};
use super::keyword::{keywords, unknown};
use crate::error::join;
use crate::ids::{Cpu, IdSet};
use crate::{Context, Result, bail};

keywords! {
    /// How variables name GPUs.
    GpuIds {
        /// By UUID where that is safe.
        Auto = "auto",
        /// By UUID, or fail.
        Uuid = "uuid",
        /// By the runtime's index.
        Index = "index",
    }
}

keywords! {
    /// A variable that selects GPUs.
    GpuVariable {
        /// `ROCR_VISIBLE_DEVICES`.
        Rocr = "rocr",
        /// `HIP_VISIBLE_DEVICES`.
        Hip = "hip",
        /// `CUDA_VISIBLE_DEVICES`.
        Cuda = "cuda",
        /// `ZE_AFFINITY_MASK`.
        Ze = "ze",
    }
}

/// What a job asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// `cpu-affinity`.
    pub cpu: Binding<IdSet<Cpu>>,
    /// `gpu-affinity`.
    pub gpu: Binding<GpuChoice>,
    /// `gpu-ids`, if given.
    pub gpu_ids: Option<GpuIds>,
    /// `gpu-env`, if given; empty for `auto`.
    pub gpu_env: Option<BTreeSet<GpuVariable>>,
}

/// One option.
pub struct Key {
    /// Its name, without the prefix `affinity.`.
    pub name: &'static str,
    /// Its values, the default first.
    pub values: &'static str,
    /// What it does.
    pub effect: &'static str,
    set: fn(&mut Options, &str) -> Result<()>,
}

/// Every option.
pub static KEYS: &[Key] = &[
    Key {
        name: "cpu-affinity",
        values: "`on`, `off`, `per-task`, `map:LIST`",
        effect: "how tasks get CPUs",
        set: |options, value| value.parse().map(|value| options.cpu = value),
    },
    Key {
        name: "gpu-affinity",
        values: "`on`, `off`, `per-task`, `map:LIST`",
        effect: "how tasks get GPUs",
        set: |options, value| value.parse().map(|value| options.gpu = value),
    },
    Key {
        name: "gpu-ids",
        values: "`auto`, `uuid`, `index`",
        effect: "how variables name GPUs",
        set: |options, value| value.parse().map(|value| options.gpu_ids = Some(value)),
    },
    Key {
        name: "gpu-env",
        values: "`auto`, or a list of `rocr`, `hip`, `cuda`, `ze`",
        effect: "which variables are set, consistently with each other",
        set: |options, value| parse_variables(value).map(|value| options.gpu_env = Some(value)),
    },
];

fn parse_variables(list: &str) -> Result<BTreeSet<GpuVariable>> {
    let parse = |word: &str| {
        word.parse().map_err(|_| unknown("value", word, &["auto", "rocr", "hip", "cuda", "ze"]))
    };
    match list.trim() {
        "auto" => Ok(BTreeSet::new()),
        _ => list.split(',').map(parse).collect(),
    }
}

impl Options {
    /// Sets one option.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let name = name.trim();
        let name = name.strip_prefix("affinity.").unwrap_or(name);
        let Some(key) = KEYS.iter().find(|key| key.name == name) else {
            let names: Vec<&str> = KEYS.iter().map(|key| key.name).collect();
            return Err(unknown("option", name, &names));
        };
        (key.set)(self, value).context(key.name)
    }

    /// Sets the options of a list such as `per-task,gpu-env=rocr,hip,gpu-ids=index`.
    ///
    /// A word without `=` continues the value before it, or at the start is a `gpu-affinity`.
    pub fn apply(&mut self, list: &str) -> Result<()> {
        let mut settings: Vec<(&str, String)> = Vec::new();
        for word in list.split(',') {
            match (word.split_once('='), settings.last_mut()) {
                (Some((name, value)), _) => settings.push((name, value.to_owned())),
                (None, Some((_, value))) => value.extend([",", word]),
                (None, None) => settings.push(("gpu-affinity", word.to_owned())),
            }
        }
        settings.iter().try_for_each(|(name, value)| self.set(name, value))
    }

    /// Sets a shell option as Flux stores it: `cpu-affinity`, `gpu-affinity` or `affinity`.
    pub fn set_json(&mut self, name: &str, value: &Value) -> Result<()> {
        match (name, value) {
            ("affinity", Value::Object(keys)) => {
                keys.iter().try_for_each(|(name, value)| self.set(name, &as_text(value)))
            }
            ("affinity", Value::String(list)) => self.apply(list),
            ("affinity", _) => bail!("affinity needs a key, as in -o affinity.gpu-ids=index"),
            // Flux stores an option that was given no value as 1.
            (_, Value::Number(number)) if number.as_u64() == Some(1) => self.set(name, "on"),
            _ => self.set(name, &as_text(value)),
        }
    }

    /// How tasks get CPUs. Per-task GPUs bring per-task CPUs, unless the job says otherwise.
    pub fn cpu_mode(&self) -> &Mode<IdSet<Cpu>> {
        match (&self.cpu.mode, self.gpu_mode()) {
            (Some(mode), _) => mode,
            (None, Mode::PerTask) => &Mode::PerTask,
            (None, _) => &Mode::On,
        }
    }

    /// How tasks get GPUs.
    pub fn gpu_mode(&self) -> &Mode<GpuChoice> {
        self.gpu.mode.as_ref().unwrap_or(&Mode::On)
    }

    /// What takes effect of a dry run, if this is one: no CPU binding, and all of the job's GPUs.
    pub fn for_dry_run(&self) -> Option<Self> {
        let mut applied = (self.cpu.dry_run || self.gpu.dry_run).then(|| self.clone())?;
        if self.cpu.dry_run {
            applied.cpu.mode = Some(Mode::Off);
        }
        if self.gpu.dry_run && *self.gpu_mode() != Mode::Off {
            applied.gpu.mode = Some(Mode::On);
        }
        Some(applied)
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(is_on) => (if *is_on { "on" } else { "off" }).to_owned(),
        Value::Array(items) => join(items.iter().map(as_text), ","),
        other => other.to_string(),
    }
}
