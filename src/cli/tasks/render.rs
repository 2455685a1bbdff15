//! A node's tasks as a table.

use super::{Activity, NodeReport, Task};
use crate::cli::output::{Status, size};
use crate::cli::runtime;
use crate::cli::table::{BAD, GOOD, Table, or_empty};
use crate::{join, printable};

/// A report's last line.
pub fn verdict(status: Status, of: &str) -> String {
    let (word, style) = match status {
        Status::Pass => ("PASS", GOOD),
        Status::Fail => ("FAIL", BAD),
        _ => ("INCOMPLETE", BAD),
    };
    format!("{style}{word}{style:#}: {}\n", printable(of))
}

impl Task {
    fn gpu_cell(&self) -> String {
        let (own, all) = (join(&self.own_gpus, ","), join(&self.gpus, ","));
        if own == all { all } else { format!("{own} of {all}") }
    }
}

impl NodeReport {
    /// As `verify` prints it.
    pub fn render(&self) -> String {
        let mut table =
            Table::new(&["TASK", "CORES", "CPUS", "NUMA", "MEMORY", "GPUS", "LOCALITY"]);
        for task @ Task { rank, cores, cpus, numa, memory, locality, .. } in &self.tasks {
            table.row(&[rank, cores, cpus, numa, &or_empty(memory.as_ref()), &task.gpu_cell()]);
            table.locality(*locality);
        }
        let findings = join(self.findings.iter().map(|finding| finding.render(None)), "");
        table.render()
            + &runtime::summary(&self.runtimes)
            + &findings
            + &verdict(self.status, &self.host)
    }

    /// What its first `most` tasks do.
    pub fn activity_table(&self, most: usize) -> String {
        let mut table = Table::new(&[
            "TASK",
            "PID",
            "PROGRAM",
            "BUSY/THREADS",
            "MASK",
            "RAN ON",
            "USE",
            "WAIT",
            "MEMORY@NUMA",
            "GPUS",
            "OPENED",
            "LOCALITY",
        ]);
        for task in self.tasks.iter().take(most) {
            let Some(activity) = &task.activity else { continue };
            let Activity { pid, program, threads, ran_on, cpu_use, waiting, memory_bytes } =
                activity;
            let busy: usize = threads.iter().map(|it| it.busy).sum();
            let all: usize = threads.iter().map(|it| it.count).sum();
            let total: u64 = memory_bytes.values().sum();
            let memory = memory_bytes.iter().filter(|&(_, &bytes)| bytes >= total / 20);
            let memory =
                join(memory.map(|(domain, &bytes)| format!("{}@{domain}", size(bytes))), " ");
            let opened = task.opened_gpus.as_ref().map_or("?".to_owned(), |gpus| join(gpus, ","));
            let short =
                |text: String| if text.len() > 24 { format!("{text:.21}...") } else { text };
            table.row(&[&task.rank, pid, program, &format!("{busy}/{all}")]);
            table.cells(&[&short(activity.working_cpus().to_string()), &short(ran_on.to_string())]);
            table.cells(&[
                &format!("{cpu_use:.2}"),
                &or_empty(waiting.map(|it| format!("{it:.2}"))),
            ]);
            table.cells(&[&memory, &task.gpu_cell(), &opened]);
            table.locality(task.locality);
        }
        let more = (self.tasks.len() > most)
            .then(|| format!("... and {} more; see --format json\n", self.tasks.len() - most));
        table.render() + &or_empty(more)
    }
}
