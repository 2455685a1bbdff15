//! One row for each task, which a spreadsheet opens as it was written.

use serde::Serialize;

use super::jobs::Job;
use super::usage::lifetime;
use crate::{Context, IdSet, Result, join, printable};

#[derive(Serialize)]
struct Row<'a> {
    job: &'a str,
    name: &'a str,
    node: &'a str,
    rank: u32,
    start: Option<f64>,
    end: Option<f64>,
    seconds: Option<f64>,
    exit_status: Option<i32>,
    core_count: Option<usize>,
    gpu_count: Option<usize>,
    cores: Option<String>,
    cpus: Option<String>,
    gpus: Option<String>,
    locality: crate::plan::Verdict,
    cpu_seconds: Option<f64>,
    peak_memory_bytes: Option<u64>,
    threads: Option<usize>,
    masks: Option<String>,
    gpu_busy_seconds: Option<f64>,
    gpu_peak_memory_bytes: Option<u64>,
}

/// An apostrophe keeps a spreadsheet from reading a formula, a number or a date.
fn as_text(text: &str) -> String {
    let text = printable(text);
    let is_plain = text.chars().next().is_none_or(|first| first.is_alphabetic() || first == '_');
    if is_plain { text } else { format!("'{text}") }
}

pub fn write(jobs: &[Job]) -> Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    for record in jobs.iter().flat_map(|job| job.records) {
        let [job, name, node] =
            [&record.job.id, &record.job.name, &record.node].map(|text| as_text(text));
        for task in &record.tasks {
            let gpus = task.gpus.iter().flatten().map(|&gpu| &record.allocation.gpus[gpu]);
            let indexes = join(gpus.clone().map(|gpu| gpu.index), ",");
            let row = Row {
                job: &job,
                name: &name,
                node: &node,
                rank: task.rank,
                start: task.start,
                end: task.end,
                seconds: lifetime(task).map(|(start, end)| ((end - start) * 1e6).round() / 1e6),
                exit_status: task.exit_status,
                core_count: task.cores.as_ref().map(IdSet::len),
                gpu_count: task.gpus.as_ref().map(Vec::len),
                // Without its brackets, 1-7 would become a date.
                cores: task.cores.as_ref().map(|cores| format!("{cores:?}")),
                cpus: task.cpus.as_ref().map(|cpus| format!("{cpus:?}")),
                gpus: task.gpus.is_some().then(|| format!("[{indexes}]")),
                locality: task.locality,
                cpu_seconds: task.cpu_seconds,
                peak_memory_bytes: task.peak_memory_bytes,
                threads: task.threads,
                masks: task
                    .masks
                    .as_ref()
                    .map(|masks| join(masks.iter().map(|mask| format!("{mask:?}")), " ")),
                gpu_busy_seconds: gpus
                    .clone()
                    .filter_map(|gpu| gpu.busy_seconds)
                    .reduce(|a, b| a + b),
                gpu_peak_memory_bytes: gpus.filter_map(|gpu| gpu.peak_memory_bytes).max(),
            };
            table.serialize(row).context("CSV")?;
        }
    }
    String::from_utf8(table.into_inner().context("CSV")?).context("CSV")
}
