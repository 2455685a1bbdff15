//! Carries to slurmstepd what SPANK does not: srun's binding flags, and the job's own options.

use std::ffi::OsStr;

use super::spank::Spank;
use crate::{Result, sys};

/// A list of options for every step.
pub const INHERITED_OPTIONS: &str = "SLURM_AFFINITY";
/// `--export=NONE` keeps the names that start like this one.
const VARIABLE: &str = "SLURM_AFFINITY_FLAGS";
/// Each with the length of its shortest abbreviation, and the variable that srun reads instead.
const FLAGS: [(&str, usize, &str); 5] = [
    ("--cpu-bind", 7, ""),
    ("--gpu-bind", 7, "SLURM_GPU_BIND"),
    ("--tres-bind", 8, ""),
    ("--gpus-per-task", 12, "SLURM_GPUS_PER_TASK"),
    ("--ntasks-per-gpu", 14, "SLURM_NTASKS_PER_GPU"),
];

/// In sbatch or salloc, before they start a thread or copy their environment into the job's.
pub fn send_to_steps(list: &str) {
    // SAFETY: no other thread is running yet.
    unsafe { sys::put_variable(INHERITED_OPTIONS, Some(OsStr::new(list))) };
}

/// In srun, whose own environment is the only way into the job's.
pub fn send(spank: &Spank) -> Result<()> {
    let words: Vec<String> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let own = &words[..words.len().saturating_sub(spank.command_length()?)];
    let mut found = String::new();
    for (position, word) in own.iter().enumerate() {
        let (name, value) =
            word.split_once('=').unwrap_or((word, own.get(position + 1).map_or("", |next| next)));
        let is_meant = |&&(flag, shortest, _): &&(&str, usize, _)| {
            name.len() >= shortest && flag.starts_with(&name.replace('_', "-"))
        };
        if let Some((flag, ..)) = FLAGS.iter().find(is_meant) {
            found += &format!("{flag}={value} ");
        }
    }
    if !found.is_empty() {
        // SAFETY: srun itself changes its environment at this point, and SPANK asks plugins to.
        unsafe { sys::put_variable(VARIABLE, Some(OsStr::new(&found))) };
    }
    Ok(())
}

/// The flags of the srun that started a step.
pub struct Flags(String);

impl Flags {
    /// In slurmstepd. The tasks do not inherit them.
    pub fn receive(spank: &Spank) -> Result<Self> {
        let Some(flags) = spank.variable(VARIABLE) else { return Ok(Self(String::new())) };
        spank.set_variable(VARIABLE, None).map(|()| Self(flags))
    }

    /// The value of a flag, or else of its variable.
    pub fn get(&self, spank: &Spank, flag: &str) -> Option<String> {
        let given = self.0.rsplit(' ').find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        let inherited = || spank.variable(FLAGS.iter().find(|known| known.0 == flag)?.2);
        given.map(str::to_owned).or_else(inherited).filter(|value| !value.is_empty())
    }
}
