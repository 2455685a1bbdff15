//! The Slurm SPANK plugin: its entry points.
//!
//! | Hook | Process | Does |
//! |---|---|---|
//! | `init`, and the option's callback | all | registers `--affinity`, and refuses a wrong one in srun |
//! | `init_post_opt` | sbatch, salloc | passes the option on to the job's steps |
//! | `local_user_init` | srun | passes on the flags with which Slurm itself binds |
//! | `init_post_opt` | slurmstepd, as root | reads the site file and the node |
//! | `user_init` | slurmstepd, as the user | plans, before Slurm narrows each task's GPUs |
//! | `task_init` | forked child | binds the task, or ends it with the error |
//! | `task_post_fork`, `task_exit` | slurmstepd, as root | keep the record, if there is one |
//!
//! A hook that fails in slurmstepd tells the user nothing and can drain the node, so an error
//! waits for `task_init`.
#![allow(non_upper_case_globals)]

mod child;
mod launch;
mod recording;
mod settings;
mod spank;

use std::ffi::{OsStr, c_char, c_int, c_uint};
use std::sync::{Mutex, PoisonError};

use log::{Level, error};

use self::launch::Launch;
use self::settings::Settings;
use self::spank::{Number, Program, Spank, spank_option, spank_t, write_log};
use super::guard::guarded;
use super::logging;
use crate::launcher::slurm::{Flags, INHERITED_OPTIONS};
use crate::options::Options;
use crate::sys::symbols::borrowed;
use crate::{Result, sys};

#[unsafe(no_mangle)]
static plugin_name: [u8; 13] = *b"job-affinity\0";
#[unsafe(no_mangle)]
static plugin_type: [u8; 6] = *b"spank\0";
#[unsafe(no_mangle)]
static spank_plugin_version: c_uint = 1;
#[unsafe(no_mangle)]
static plugin_version: c_uint = match c_uint::from_str_radix(env!("SLURM_VERSION_NUMBER"), 16) {
    Ok(version) => version,
    Err(_) => panic!("Slurm's header has no version"),
};

/// The value of `--affinity`. Slurm passes on only the last one.
static OPTION: Mutex<Option<String>> = Mutex::new(None);
static STATE: Mutex<Result<State>> = Mutex::new(Ok(State::Idle));
/// What was logged in slurmstepd before the fork. Only a task's lines reach the user.
static HELD: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

enum State {
    /// The step is left to Slurm.
    Idle,
    Read(Box<Settings>),
    Planned(Box<Launch>),
}

fn hold(level: Level, _: &str, line: &str) {
    HELD.lock().unwrap_or_else(PoisonError::into_inner).push((level, line.to_owned()));
}

unsafe extern "C" fn on_option(_: c_int, value: *const c_char, is_remote: c_int) -> c_int {
    let outcome = guarded(|| {
        // SAFETY: Slurm passes null or a string.
        let list = unsafe { borrowed(value) }.unwrap_or_default();
        if is_remote == 0 {
            Options::default().apply(&list)?;
        }
        *OPTION.lock().unwrap_or_else(PoisonError::into_inner) = Some(list);
        Ok(())
    });
    if let Err(error) = outcome {
        error!("{error}");
        return -1;
    }
    0
}

/// The words that follow the plugin's path in plugstack.conf.
type Words = *const *const c_char;

/// Defines hooks, whose arguments Slurm guarantees. Each moves the state on, or keeps its error
/// for the tasks.
macro_rules! hooks {
    ($(fn $name:ident($spank:ident, $words:pat, $state:ident) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: spank_t, count: c_int, words: Words) -> c_int {
            // SAFETY: Slurm passes that many strings.
            let $words = (0..count.max(0) as usize).filter_map(|word| unsafe { borrowed(*words.add(word)) });
            let mut state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
            let before = std::mem::replace(&mut *state, Ok(State::Idle));
            *state = before.and_then(|$state| guarded(|| {
                // SAFETY: this is the running hook's handle.
                let $spank = &unsafe { Spank::new(handle) }?;
                $body
            }));
            0
        }
    )*};
}

hooks! {
    fn slurm_spank_init(spank, _, state) {
        logging::start(write_log, None);
        spank.register(spank_option {
            name: c"affinity".as_ptr(),
            arginfo: c"LIST".as_ptr(),
            usage: c"Bind tasks by locality, as in per-task,threads=first. See affinity-check-plan(1).".as_ptr(),
            has_arg: 1,
            val: 0,
            cb: on_option,
        });
        Ok(state)
    }

    fn slurm_spank_init_post_opt(spank, words, state) {
        let given = OPTION.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(list) = &given && spank.is_in(Program::S_CTX_ALLOCATOR) {
            // SAFETY: sbatch and salloc have not started a thread yet.
            unsafe { sys::put_variable(INHERITED_OPTIONS, Some(OsStr::new(list))) };
        }
        if !spank.is_in(Program::S_CTX_REMOTE) {
            return Ok(state);
        }
        Ok(Settings::read(spank, words, given)?.map_or(State::Idle, |read| State::Read(read.into())))
    }

    fn slurm_spank_local_user_init(spank, _, state) {
        let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
        let Flags(flags) = Flags::among(&words[..words.len().saturating_sub(spank.command_length()?)]);
        if !flags.is_empty() {
            // SAFETY: srun itself changes its environment at this point, and SPANK asks plugins
            // to. It is the only way into the job's.
            unsafe { sys::put_variable(Flags::VARIABLE, Some(OsStr::new(&flags))) };
        }
        Ok(state)
    }

    fn slurm_spank_user_init(spank, _, state) {
        match state {
            State::Read(settings) => Ok(State::Planned(Launch::prepare(spank, *settings)?.into())),
            state => Ok(state),
        }
    }

    fn slurm_spank_task_post_fork(spank, _, state) {
        Ok(recording::note(state, |launch| recording::task_forked(spank, launch)))
    }

    fn slurm_spank_task_exit(spank, _, state) {
        Ok(recording::note(state, |launch| recording::task_ended(spank, launch)))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn slurm_spank_task_init(handle: spank_t, _: c_int, _: Words) -> c_int {
    let state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
    let outcome = guarded(|| {
        // SAFETY: this is the running hook's handle.
        let spank = unsafe { Spank::new(handle) }?;
        let local_id = spank.number(Number::S_TASK_ID)? as usize;
        logging::redirect(write_log);
        if local_id == 0 {
            for (level, line) in HELD.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                write_log(*level, "", line);
            }
        }
        match &*state {
            Ok(State::Planned(launch)) => launch.start_task(&spank, local_id),
            Ok(_) => Ok(()),
            Err(error) if local_id == 0 => Err(error.clone()),
            // SAFETY: `_exit` runs none of the parent's exit handlers. The first task says why.
            Err(_) => unsafe { libc::_exit(1) },
        }
    });
    if let Err(error) = outcome {
        error!("{error}");
        // SAFETY: as above. Slurm would run the task anyway if the plugin is listed as optional.
        unsafe { libc::_exit(1) }
    }
    0
}
