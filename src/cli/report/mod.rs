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
    show(&files_in(&arguments.paths, "json")?, arguments.format, arguments.details)
}

/// For `affinity-check job`. A Slurm job's steps go with it.
pub fn of_ended_job(id: &str, folder: &Path, format: PictureFormat) -> Result<Status> {
    let is_own = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix(&file_prefix(id)).is_some_and(|rest| rest.starts_with(['-', '.']))
    };
    let mut files = files_in(&[folder.to_owned()], "json").unwrap_or_default();
    files.retain(is_own);
    if files.is_empty() {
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
    show(&files, format, true)
}

fn show(files: &[PathBuf], format: Format, in_detail: bool) -> Result<Status> {
    let bar = progress(files.len());
    let read = |file: &PathBuf| {
        bar.inc(1);
        let record =
            crate::text::read(file).and_then(|json| Record::parse(&json).context(file.display()));
        record.map_or_else(|error| Either::Right(error.to_string()), Either::Left)
    };
    let (mut records, skipped): (Vec<Record>, Vec<String>) = files.par_iter().partition_map(read);
    bar.finish_and_clear();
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
    })
}
