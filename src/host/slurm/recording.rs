//! Keeps a step's record from slurmstepd, which runs as root and so writes it through a child.

use std::mem::take;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::unistd::{Gid, Uid, setgroups, setresgid, setresuid};

use super::launch::Launch;
use super::spank::{Number, Spank, write_log};
use super::{State, child};
use crate::host::guard::guarded;
use crate::host::logging;
use crate::record::{Heading, Recorder, WholeJob};
use crate::{Cpu, Error, IdSet, Result, sys};

/// How long the user's folder may keep a step waiting.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Recording {
    /// What Slurm has bound the tasks to so far.
    masks: Vec<IdSet<Cpu>>,
    pids: Vec<u32>,
    recorder: Option<Recorder>,
    ended: usize,
}

/// Runs `body` if the step has a record. A failure ends the record with a warning.
pub(super) fn note(mut state: State, body: impl FnOnce(&mut Launch) -> Result<()>) -> State {
    if let State::Planned(launch) = &mut state
        && launch.recording.is_some()
        && let Err(error) = guarded(|| body(launch))
    {
        logging::redirect(write_log);
        log::warn!("{error}");
        launch.recording = None;
    }
    state
}

/// Slurm holds every task back until this has run for all of them.
pub fn task_forked(spank: &Spank, launch: &mut Launch) -> Result<()> {
    let began = Instant::now();
    let Some(mut recording) = launch.recording.take() else { return Ok(()) };
    let tasks = launch.step.ranks.len();
    let pid = spank.number(Number::S_TASK_PID)?;
    let mask =
        if launch.placement.keeps_masks { sys::cpus_of_process(pid)? } else { IdSet::default() };
    recording.masks.push(mask);
    recording.pids.push(pid);
    if recording.masks.len() == tasks {
        let placement = launch.revised(launch.job.clone(), Some(take(&mut recording.masks)))?;
        let heading = heading(spank, launch)?;
        let mut recorder = Recorder::new(heading, &launch.machine, &placement);
        save_as_user(spank, &recorder)?;
        let become_user = user_of(spank)?;
        for (task, &pid) in recording.pids.iter().enumerate() {
            recorder.task_starts(task);
            recorder.task_forked(pid, &become_user);
        }
        recorder.charge(launch.spent + began.elapsed());
        recording.recorder = Some(recorder);
    }
    launch.recording = Some(recording);
    Ok(())
}

pub fn task_ended(spank: &Spank, launch: &mut Launch) -> Result<()> {
    let Some(Recording { recorder: Some(recorder), ended, .. }) = &mut launch.recording else {
        return Ok(());
    };
    let status = ExitStatus::from_raw(spank.number(Number::S_TASK_EXIT_STATUS)? as i32);
    let status = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1);
    recorder.task_ended(spank.number(Number::S_TASK_ID)? as usize, status);
    *ended += 1;
    if *ended < launch.step.ranks.len() {
        return Ok(());
    }
    recorder.finish();
    save_as_user(spank, recorder)
}

fn heading(spank: &Spank, launch: &Launch) -> Result<Heading> {
    let step = &launch.step;
    let (name, run) = step.name_and_run();
    let job = WholeJob {
        launcher: "slurm".into(),
        id: format!("{}.{}", spank.number(Number::S_JOB_ID)?, spank.number(Number::S_JOB_STEPID)?),
        run,
        name,
        nodes: spank.number(Number::S_JOB_NNODES)?,
        tasks: spank.number(Number::S_JOB_TOTAL_TASK_COUNT)?,
        cores_per_task: launch.job.cores_per_task.map(|count| count as u32),
        gpus_per_task: step.gpus_per_task(),
    };
    Ok(Heading { job, node_index: spank.number(Number::S_JOB_NODEID)?, start: launch.began_at })
}

/// What makes a child of slurmstepd the job's user, for good.
fn user_of(spank: &Spank) -> Result<impl Fn() -> std::io::Result<()> + use<>> {
    let user = Uid::from_raw(spank.number(Number::S_JOB_UID)?);
    let (group, groups) = (Gid::from_raw(spank.number(Number::S_JOB_GID)?), spank.groups()?);
    Ok(move || {
        if user != Uid::effective() {
            setgroups(&groups)?;
            setresgid(group, group, group)?;
            setresuid(user, user, user)?;
        }
        Ok(())
    })
}

/// The user names the folder, so root must not touch it.
fn save_as_user(spank: &Spank, recorder: &Recorder) -> Result<()> {
    let become_user = user_of(spank)?;
    let save = || become_user().and_then(|()| recorder.save()).map_err(Error::new);
    child::run(PATIENCE, save).map_err(|cause| recorder.failure(&cause))
}
