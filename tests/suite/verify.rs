//! `affinity-check verify`, as the tasks of a job.

use std::process::{Child, Stdio};

use serde_json::Value;

use crate::check::names;
use crate::support::flux::RealFlux;
use crate::support::host::pretend;
use crate::support::instance::Setup;
use crate::support::{assert_mentions, model_file, node, scratch, text, topology};

/// Runs tasks with these masks and ROCr lists under a launcher of their own, a shell.
fn verify(tasks: &[(&str, &str)], size: usize) -> (String, String) {
    let (tioga, folder) = (model_file("tioga"), scratch());
    let start = |(rank, (cpus, gpus)): (usize, &(&str, &str))| {
        format!(
            "MPI_LOCALRANKID={rank} ROCR_VISIBLE_DEVICES={gpus} taskset -c {cpus} \"$0\" verify --topology tioga --timeout {} --format json & tasks=\"$tasks $!\"\n",
            if size == tasks.len() { 60 } else { 1 }
        )
    };
    let script = String::from_iter(tasks.iter().enumerate().map(start))
        + "for task in $tasks; do wait $task; printf $? >&2; done";
    let mut command = std::process::Command::new("sh");
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .envs(pretend(&node(&tioga), folder.path()))
        .env("MPI_LOCALNRANKS", size.to_string());
    let shell: Child = command
        .args(["-c", &script, env!("CARGO_BIN_EXE_affinity-check")])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let output = shell.wait_with_output().unwrap();
    (
        text(&output.stderr),
        serde_json::from_slice::<Value>(&output.stdout)
            .map(|report| names(&report))
            .unwrap_or_default(),
    )
}

#[test]
fn every_task_ends_with_the_nodes_verdict() {
    for (tasks, statuses, findings) in [
        ([("0-7", "4"), ("48-55", "0")], "00", ""),
        ([("0-7", "0"), ("48-55", "4")], "11", "gpu-far"),
        ([("0-3", "0"), ("4-7", "1")], "11", "allocation-far"),
        ([("0-7", "4"), ("7-15", "5")], "11", "cpus-overlap"),
        ([("0", "4"), ("0", "4")], "00", "cpus-shared gpus-overlap"),
        ([("0-7", "4"), ("8-15", "")], "11", "task-without-gpu"),
        ([("0-7", "-1"), ("8-15", "-1")], "00", ""),
        ([("0-7", "4"), ("8-15", "-1")], "00", ""),
        ([("0-7", "4,0"), ("48-55", "4,0")], "00", ""),
        ([("0-7", "0,4"), ("48-55", "0,4")], "11", "gpu-far"),
        ([("0-15,32", "4"), ("48-63,33", "0")], "00", "partly-far"),
    ] {
        assert_eq!(verify(&tasks, 2), (statuses.into(), findings.into()), "{tasks:?}");
    }
}

#[test]
fn a_task_that_never_appears_is_an_error_and_no_hang() {
    assert_mentions(&verify(&[("0", "4"), ("1", "4")], 3).0, &["only 2 of 3 local tasks appeared"]);
}

#[test]
fn many_tasks_meet_again_and_again_with_few_descriptors() {
    let task = "for round in 1 2 3; do taskset -c $RANK $CHECK verify --timeout 40; done";
    let script = format!(
        "ulimit -n 16; for RANK in $(seq 0 31); do RANK=$RANK LOCAL_RANK=$RANK LOCAL_SIZE=32 sh -ec '{task}' & done; wait"
    );
    let log = crate::exec::on_tioga(&script, "").log;
    assert_eq!(
        (log.matches("PASS").count(), log.matches("affinity-check:").count()),
        (3, 0),
        "{log}"
    );
}

#[test]
fn tasks_meet_through_a_wrapper_that_hides_its_variables() {
    // The wrapper has none, which is how a container's runtime looks from inside.
    let task = "LOCAL_RANK=$0 RANK=$0 LOCAL_SIZE=2 $1 verify --topology tioga --timeout 20; true";
    let script =
        format!("for rank in 0 1; do setsid env -i sh -c '{task}' $rank $CHECK & done; wait");
    assert_mentions(&crate::exec::on_tioga(&script, "").log, &["\n0 ", "\n1 "]);
}

#[test]
fn it_exposes_fluxs_own_mistake_on_tioga() {
    let setup = Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() }.stock();
    let Some(flux) = RealFlux::start(&setup) else { return };
    let run = |more: &str| {
        flux.script(&format!("flux run -c16 -g2 -o cpu-affinity=per-task -o gpu-affinity=per-task {more} $CHECK verify"))
    };
    let stock = run("-N1 -n4");
    assert!(stock.has_failed);
    assert_mentions(&stock.log, &["FAIL gpu-far: no core of tasks 0,2-3", "exit code 1"]);
    let ours = run("-N2 -n8 -o userrc=flux/job.lua");
    assert!(
        !ours.has_failed
            && ours.log.matches("PASS").count() == 2
            && ours.log.matches("near").count() == 8,
        "{}",
        ours.log
    );
}

#[test]
fn it_shows_job_wide_ranks_and_own_entries_and_calls_no_unbound_task_near() {
    let setup = Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() };
    let Some(flux) = RealFlux::start(&setup) else { return };
    let run = flux.script("flux run -N2 -n16 -c8 -g1 -o affinity=visible=all $CHECK verify");
    assert_eq!(
        (run.has_failed, run.log.matches(" near").count(), run.warnings()),
        (false, 16, 0),
        "{}",
        run.log
    );
    assert_mentions(&run.log, &["\n15    56-63", "1 of 4,5,2,3,6,7,0,1"]);
    for tasks in [1, 2] {
        let run = flux.script(&format!("flux run -N1 -x -n{tasks} $CHECK verify"));
        assert_eq!(
            (run.log.matches("unbound").count(), run.log.contains("near")),
            (tasks, false),
            "{}",
            run.log
        );
    }
}
