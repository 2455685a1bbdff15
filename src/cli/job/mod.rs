//! `affinity-check job`: what the tasks of a running job really do, on each of its nodes.

mod census;
mod fold;
mod locate;
mod measure;
mod part;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use self::locate::{Found, Running};
use super::output::{PictureFormat, Status, print, to_json};
use super::source::{Here, Source};
use super::{child, report};
use crate::{Context, Result, bail};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).args(["job", "pid"]))]
pub struct Arguments {
    /// A Flux job, or OUTER/INNER for one inside an allocation; a Slurm job, or JOB.STEP
    #[arg(value_name = "JOBID")]
    job: Option<String>,
    /// Look at this process and all below it, on this node
    #[arg(long)]
    pid: Option<u32>,
    /// How long to watch
    #[arg(long, value_name = "SECONDS", default_value_t = 1.0, value_parser = interval)]
    interval: f64,
    /// How much longer than that a node may take to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Where the record of a job that has ended is [default: the job's `record`, or the site's]
    #[arg(long, value_name = "FOLDER")]
    records: Option<PathBuf>,
    #[command(flatten)]
    pub source: Source,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: PictureFormat,
    /// Tell the command that started this one of this node's part of the job
    #[arg(long, hide = true, value_enum)]
    as_part: Option<census::Scope>,
}

fn interval(text: &str) -> Result<f64> {
    match text.parse() {
        Ok(seconds @ 0.1..=3600.0) => Ok(seconds),
        _ => bail!("give 0.1 to 3600 seconds"),
    }
}

pub fn run(arguments: &Arguments, here: &Here) -> Result<Status> {
    if let Some(scope) = arguments.as_part {
        return part::tell(arguments, scope, here);
    }
    let show_record = |record: Result<(String, PathBuf)>| {
        record.and_then(|(id, folder)| report::of_ended_job(&id, &folder, arguments.format))
    };
    let Found { running, record } = locate::find(arguments, here)?;
    let Some(Running { title, mut command, scope, nodes }) = running else {
        return show_record(record);
    };
    command.arg(std::env::current_exe().context("this program's path")?).arg("job");
    command.args(arguments.for_part()?).arg(format!("--as-part={scope}")).env(census::MARK, "1");
    let patience = Duration::from_secs_f64(arguments.interval + f64::from(arguments.timeout));
    let answers = child::ask(&mut command, patience);
    let parts = part::assemble(answers.values);
    if parts.iter().flatten().all(|part| part.report.tasks.is_empty()) {
        let is_whole = parts.iter().flatten().count() == nodes;
        let is_inner =
            arguments.job.as_ref().is_none_or(|id| id.trim_matches('/').contains(['/', '.']));
        if is_whole && is_inner || has_ended(arguments, here) {
            return show_record(record);
        }
    }
    let job = fold::Job::new(title, nodes, parts, &answers.trouble)?;
    print(&match arguments.format {
        PictureFormat::Text => job.render(),
        PictureFormat::Json => to_json(&job)?,
        PictureFormat::Svg => job.draw(),
    })?;
    Ok(job.status)
}

/// A job's launcher tells of its end a moment after its tasks have gone.
fn has_ended(arguments: &Arguments, here: &Here) -> bool {
    (0..4).any(|_| {
        std::thread::sleep(Duration::from_millis(400));
        locate::find(arguments, here).is_ok_and(|found| found.running.is_none())
    })
}

impl Arguments {
    fn for_part(&self) -> Result<Vec<OsString>> {
        let which = self.job.clone().or(self.pid.map(|pid| format!("--pid={pid}")));
        let format = (self.format == PictureFormat::Svg).then(|| "--format=svg".to_owned());
        let words =
            which.into_iter().chain(format).chain([format!("--interval={}", self.interval)]);
        Ok(words.map(OsString::from).chain(self.source.as_flags()?).collect())
    }
}
