//! `affinity-check report`: what jobs were given and what they used, from their records.

mod csv;
mod findings;
mod jobs;
mod lanes;
mod text;
mod timeline;
mod usage;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rayon::iter::Either;
use rayon::prelude::*;
use serde::Serialize;

use self::jobs::{Figures, Job};
use super::fleet::{files_in, progress};
use super::output::{PictureFormat, Status, first_of, print};
use crate::record::{Record, file_prefix};
use crate::{Context, Result, bail};

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// One row for each task
    Csv,
    /// A timeline
    Svg,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders that jobs were given as `record`, or single records
    #[arg(required = true, value_name = "FOLDER")]
    paths: Vec<PathBuf>,
    /// List every job and every finding, and of a single job its tasks
    #[arg(long)]
    details: bool,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Report<'a> {
    total: Figures,
    skipped: Vec<String>,
    jobs: Vec<Job<'a>>,
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    if let Some(missing) = arguments.paths.iter().find(|path| !path.exists()) {
        bail!("{}: no such folder; give the one that the jobs had as `record`", missing.display());
    }
    let (records, skipped) = read_all(&files_in(&arguments.paths, "json")?);
    show(records, skipped, arguments.format, arguments.details).map(|_| Status::Pass)
}

/// For `affinity-check job`. `id` may lack some of the ids of the jobs around it. The jobs inside an
/// allocation go with it, as a Slurm job's steps do.
pub fn of_ended_job(id: &str, folder: &Path, format: PictureFormat) -> Result<Status> {
    let (mut records, mut skipped) =
        read_all(&files_in(&[folder.to_owned()], "json").unwrap_or_default());
    records.retain(|record| {
        let mut path = record.job.id.split(['/', '.']);
        if id.contains('.') || record.job.launcher == "slurm" {
            id.split('.').all(|wanted| path.next() == Some(wanted))
        } else {
            id.split('/').all(|wanted| path.any(|own| own == wanted))
        }
    });
    skipped.retain(|cause| cause.contains(&format!("/{}", file_prefix(id))));
    if records.is_empty() && skipped.is_empty() {
        bail!(
            "job {id} is not running, and {} has no record of it; give another folder as --records",
            folder.display()
        );
    }
    let format = match format {
        PictureFormat::Text => Format::Text,
        PictureFormat::Json => Format::Json,
        PictureFormat::Svg => Format::Svg,
    };
    let is_one_job = records
        .iter()
        .all(|record| record.job.id == records[0].job.id || record.job.launcher == "slurm");
    show(records, skipped, format, is_one_job)
}

/// The records, and why the other files are none.
fn read_all(files: &[PathBuf]) -> (Vec<Record>, Vec<String>) {
    let bar = progress(files.len());
    let read = |file: &PathBuf| {
        bar.inc(1);
        let record =
            crate::text::read(file).and_then(|json| Record::parse(&json).context(file.display()));
        record.map_or_else(|error| Either::Right(error.to_string()), Either::Left)
    };
    let outcome = files.par_iter().partition_map(read);
    bar.finish_and_clear();
    outcome
}

/// The status says whether a job has a fault.
fn show(
    mut records: Vec<Record>,
    skipped: Vec<String>,
    format: Format,
    in_detail: bool,
) -> Result<Status> {
    for line in first_of(&skipped, "other", |cause| format!("skipped {cause}\n")).lines() {
        log::info!("{line}");
    }
    if records.is_empty() {
        bail!("no record could be read");
    }
    jobs::sort(&mut records);
    let jobs = jobs::gather(&records);
    let report = Report { total: jobs::total(&jobs), skipped, jobs };
    print(&match format {
        Format::Text => report.render(in_detail),
        Format::Json => serde_json::to_string(&report).context("JSON")? + "\n",
        Format::Csv => csv::write(&report.jobs)?,
        Format::Svg => timeline::draw(&report.jobs, &report.total),
    })?;
    let mut found = report.jobs.iter().flat_map(|job| &job.findings);
    Ok(if found.any(|finding| findings::FAULTS.contains(&finding.name)) {
        Status::Fail
    } else {
        Status::Pass
    })
}
