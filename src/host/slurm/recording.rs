//! Keeps a step's record from slurmstepd, which runs as root and so writes it through a child.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Instant;

use super::State;
use super::spank::{Number, Spank, say};
use super::step::Step;
use crate::host::guard::guarded;
use crate::ids::{Cpu, IdSet};
use crate::record::{Job, Recorder};
use crate::request::slurm;
use crate::{Context, Error, Result, sys};

pub struct Recording {
    began_at: f64,
    /// What Slurm has bound the tasks to so far.
    masks: Vec<IdSet<Cpu>>,
    recorder: Option<Recorder>,
    ended: usize,
}

impl Recording {
    pub fn new(began_at: f64) -> Self {
        Self { began_at, masks: Vec::new(), recorder: None, ended: 0 }
    }
}

/// Runs `body` if the step has a record. A failure ends the record with a warning.
pub(super) fn note(mut state: State, body: impl FnOnce(&mut Step) -> Result<()>) -> State {
    if let State::Planned(step) = &mut state
        && step.recording.is_some()
        && let Err(error) = guarded(|| body(step))
    {
        say(false, format_args!("warning: {error}"));
        step.recording = None;
    }
    state
}

/// Slurm holds every task back until this has run for all of them.
pub fn task_forked(spank: &Spank, step: &mut Step) -> Result<()> {
    let began = Instant::now();
    let Some(mut recording) = step.recording.take() else { return Ok(()) };
    let pid = spank.number(Number::S_TASK_PID)?;
    let mask = if step.yielded.cpus { sys::cpus_of_process(pid) } else { Ok(IdSet::default()) };
    recording.masks.push(mask.context("sched_getaffinity")?);
    if recording.masks.len() == step.ranks.len() {
        let decision = step.decide(Some(std::mem::take(&mut recording.masks)))?;
        let placed = (&step.node, &decision.request, &decision.plan);
        let job = (describe(spank, step)?, spank.number(Number::S_JOB_NODEID)?);
        let mut recorder =
            Recorder::new(job, recording.began_at, placed, step.ranks.iter().copied());
        save_as_user(spank, &recorder)?;
        (0..step.ranks.len()).for_each(|task| recorder.task_starts(task));
        recorder.charge(step.spent + began.elapsed());
        recording.recorder = Some(recorder);
    }
    step.recording = Some(recording);
    Ok(())
}

pub fn task_ended(spank: &Spank, step: &mut Step) -> Result<()> {
    let Some(Recording { recorder: Some(recorder), ended, .. }) = &mut step.recording else {
        return Ok(());
    };
    let status = ExitStatus::from_raw(spank.number(Number::S_TASK_EXIT_STATUS)? as i32);
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1);
    recorder.task_ended(spank.number(Number::S_TASK_ID)? as usize, status);
    *ended += 1;
    if *ended < step.ranks.len() {
        return Ok(());
    }
    recorder.finish();
    save_as_user(spank, recorder)
}

fn describe(spank: &Spank, step: &Step) -> Result<Job> {
    let text = |name| spank.variable(name).unwrap_or_default();
    // Slurm counts hardware threads, unless it is told to use fewer of each core.
    let threads = slurm::threads_per_core(&|name| spank.variable(name));
    let threads = threads.or(step.node.cores.iter().map(|core| core.cpus.len()).max());
    Ok(Job {
        launcher: "slurm".into(),
        id: format!("{}.{}", spank.number(Number::S_JOB_ID)?, spank.number(Number::S_JOB_STEPID)?),
        run: format!("{} {}", text("SLURM_CLUSTER_NAME"), text("SLURM_RESTART_COUNT"))
            .trim()
            .to_owned(),
        name: text("SLURM_JOB_NAME"),
        nodes: spank.number(Number::S_JOB_NNODES)?,
        tasks: spank.number(Number::S_JOB_TOTAL_TASK_COUNT)?,
        cores_per_task: Some(
            spank.number(Number::S_STEP_CPUS_PER_TASK)?.div_ceil(threads.unwrap_or(1) as u32),
        ),
        gpus_per_task: step
            .flags
            .get(spank, "--gpus-per-task")
            .and_then(|gpus| gpus.rsplit(':').next()?.parse().ok()),
    })
}

/// The user names the folder, so root must not touch it.
fn save_as_user(spank: &Spank, recorder: &Recorder) -> Result<()> {
    let (user, group, groups) =
        (spank.number(Number::S_JOB_UID)?, spank.number(Number::S_JOB_GID)?, spank.groups()?);
    let saved = match sys::user_id() == user {
        true => recorder.save(),
        // SAFETY: the child changes its ids, writes one file and leaves by `_exit`. glibc keeps
        // malloc usable in the child of a process with threads.
        false => unsafe {
            let child = libc::fork();
            if child == 0 {
                let is_user = libc::setgroups(groups.len(), groups.as_ptr()) == 0
                    && libc::setresgid(group, group, group) == 0
                    && libc::setresuid(user, user, user) == 0;
                let save =
                    || if is_user { recorder.save() } else { Err(io::Error::last_os_error()) };
                let code = guarded(|| {
                    Ok(save()
                        .map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| 0))
                });
                libc::_exit(code.unwrap_or(libc::EIO));
            }
            wait_for(child)
        },
    };
    saved.map_err(|cause| Error::new(recorder.warning(&cause)))
}

/// The child's exit status is its error number.
fn wait_for(child: libc::pid_t) -> io::Result<()> {
    let mut status = 0;
    // SAFETY: the call stores one number. The child is the user's to stop, which must not stall Slurm.
    while child < 0 || unsafe { libc::waitpid(child, &raw mut status, libc::WUNTRACED) } < 0 {
        let error = io::Error::last_os_error();
        if child < 0 || error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    if libc::WIFSTOPPED(status) {
        // SAFETY: the child has not been reaped, so its id is still its own.
        unsafe { libc::kill(child, libc::SIGKILL) };
        return wait_for(child);
    }
    match ExitStatus::from_raw(status).code() {
        Some(0) => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EINTR))),
    }
}
