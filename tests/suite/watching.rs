//! `affinity-check job`, on real programs with real masks, and on modelled GPUs.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::check::{names, outcome};
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::host::pretend;
use crate::support::instance::Setup;
use crate::support::model::Model;
use crate::support::slurm::Cluster;
use crate::support::{
    affinity_check, assert_mentions, model_file, node, scratch, skip, succeed, text, tool,
    torch_python,
};

pub fn work() -> PathBuf {
    tool("openmp-work", &["-fopenmp"])
}

/// A shell script, and all that it starts.
struct Running(Child);

impl Running {
    /// Returns once it has printed that many lines, and gives those.
    fn start(command: &mut Command, lines: usize) -> (Self, Vec<String>) {
        let mut child =
            command.env("WORK", work()).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        let printed = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(lines);
        let printed = Vec::from_iter(printed.map(Result::unwrap));
        assert_eq!(printed.len(), lines, "{command:?}");
        (Self(child), printed)
    }

    fn watch(&self) -> Command {
        let mut command = affinity_check();
        command.args(["job", "--pid", &self.0.id().to_string()]);
        command
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = nix::unistd::Pid::from_raw(self.0.id() as i32);
        let _ = (nix::sys::signal::killpg(group, nix::sys::signal::SIGKILL), self.0.wait());
    }
}

/// A shell that has only two CPUs, $A and $B, and runs the script as its child.
fn on_two_cpus(script: &str) -> Option<Command> {
    let cpus = crate::sys::current_cpus().unwrap();
    let [a, b] = Vec::from_iter(cpus.iter().take(2))[..] else {
        skip("cpus", "this machine has one CPU");
        return None;
    };
    let mut command = Command::new("taskset");
    command.args(["-c", &format!("{a},{b}"), "sh", "-c", "sh -c \"echo \\$\\$; $0\"; :", script]);
    command.env("A", a.to_string()).env("B", b.to_string());
    Some(command)
}

fn judge_on_two_cpus(script: &str, processes: usize) -> Option<(i32, Value)> {
    let (_running, lines) = Running::start(&mut on_two_cpus(script)?, 1 + processes);
    let (status, report) = outcome(affinity_check().args(["job", "--pid", &lines[0]]));
    Some((status, report["nodes"][0].clone()))
}

#[test]
fn case_52_an_openmp_program_is_told_healthy_or_what_its_fault_is() {
    let rank = |rank, cpus| {
        format!(
            "PMI_RANK={rank} MPI_LOCALRANKID={rank} OMP_NUM_THREADS=1 taskset -c {cpus} $WORK 60"
        )
    };
    for (script, processes, wanted) in [
        ("exec $WORK 60".to_owned(), 1, ""),
        ("OMP_PROC_BIND=true exec $WORK 60".into(), 1, ""),
        ("OMP_NUM_THREADS=1 exec $WORK 60 0 narrow".into(), 1, ""),
        ("exec $WORK 60 0 narrow".into(), 1, "threads-collapsed"),
        ("OMP_NUM_THREADS=2 GOMP_CPU_AFFINITY=$B exec $WORK 60".into(), 1, "threads-collapsed"),
        ("OMP_NUM_THREADS=8 exec $WORK 60".into(), 1, "threads-oversubscribed"),
        (format!("{} & {}", rank(0, "$A"), rank(1, "$B")), 2, ""),
        (format!("{} & {}", rank(0, "$A,$B"), rank(1, "$A,$B")), 2, ""),
        (format!("{} & {}", rank(0, "$A"), rank(1, "$A")), 2, "tasks-compete"),
    ] {
        let Some((status, node)) = judge_on_two_cpus(&script, processes) else { return };
        assert_eq!(
            (status, names(&node)),
            (i32::from(!wanted.is_empty()), wanted.into()),
            "{script}: {node:#}"
        );
        let tasks = node["tasks"].as_array().unwrap();
        assert_eq!(
            (tasks.len(), &tasks[0]["activity"]["program"]),
            (processes, &json!("openmp-work"))
        );
    }
}

#[test]
fn short_processes_and_orphans_that_compete_are_found() {
    let short = |workers| {
        format!("echo; seq 9999 | taskset -c $A xargs -P{workers} -n1 sh -c '$WORK 0.4 >/dev/null'")
    };
    let orphan = "(OMP_NUM_THREADS=2 $WORK 60 0 narrow &); sleep 60";
    for (script, wanted) in
        [(short(1), ""), (short(6), "threads-collapsed"), (orphan.into(), "threads-collapsed")]
    {
        let Some(two) = on_two_cpus("") else { return };
        let mut command = Command::new("sh");
        command.args(["-c", &script]).envs(two.get_envs().map(|(name, cpu)| (name, cpu.unwrap())));
        let (running, _) = Running::start(&mut command, 1);
        let node = &outcome(&mut running.watch()).1["nodes"][0];
        assert_eq!(names(node), wanted, "{script}: {node:#}");
    }
}

#[test]
fn a_pytorch_job_is_told_healthy_or_collapsed() {
    let Some(python) = torch_python() else { return };
    let folder = scratch();
    let program = "import os, sys\n\
        if sys.argv[1:]: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n\
        import torch; torch.set_num_threads(2)\n\
        x = torch.ones(1500, 1500); x @ x; print(flush=True)\nwhile True: x @ x";
    std::fs::write(folder.path().join("train.py"), program).unwrap();
    for (flag, wanted) in [("", (0, "")), ("narrow", (1, "threads-collapsed"))] {
        let script =
            format!("exec {} {}/train.py {flag}", python.display(), folder.path().display());
        let Some((status, node)) = judge_on_two_cpus(&script, 1) else { return };
        assert_eq!((status, names(&node).as_str()), wanted, "{node:#}");
    }
}

#[test]
fn processes_that_come_and_go_or_cannot_be_read_are_no_error() {
    let (running, _) = Running::start(
        Command::new("sh").args(["-c", "echo; while :; do sh -c 'sleep 0 | cat'; done"]),
        1,
    );
    for _ in 0..10 {
        assert_ne!(outcome(running.watch().arg("--interval=0.1")).0, 2);
    }
    if crate::sys::user_id() == 0 {
        let folder = scratch();
        let copy = folder.path().join("affinity-check");
        succeed(Command::new("install").arg(env!("CARGO_BIN_EXE_affinity-check")).arg(&copy));
        succeed(Command::new("chmod").arg("755").arg(folder.path()));
        let mut stranger = Command::new(copy);
        stranger.uid(65534).current_dir("/").args(running.watch().get_args());
        assert_eq!(
            outcome(&mut stranger).1["nodes"][0]["tasks"][0]["activity"]["memory_bytes"],
            json!({})
        );
    }
    crate::bad_input::assert_refused(&["job", "--pid=4194305"], &["no process 4194305"]);
    crate::bad_input::assert_refused(&["job", "fNoSuchJob"], &["fNoSuchJob", "--records"]);
}

#[test]
fn the_gpus_that_tasks_have_opened_are_held_against_their_own() {
    let (model, tioga) = (Model::named("tioga"), model_file("tioga"));
    // Two tasks, on cores 0-7 and 48-55: their lists, and the GPUs that they open.
    for (lists, opened, status, wanted) in [
        (["4", "0"], [&[4][..], &[0]], 0, ""),
        (["4,0", "4,0"], [&[4], &[0]], 0, ""),
        (["4", "0"], [&[4], &[]], 0, "gpu-unopened"),
        (["4,0", "4,0"], [&[4], &[4]], 1, "gpu-far gpu-unopened gpus-overlap"),
        (["4", "0"], [&[5], &[0]], 1, "gpu-unplanned gpu-unopened"),
        (["0", "4"], [&[0], &[4]], 1, "gpu-far"),
    ] {
        let (tree, folder) = (Tree::healthy(&model), scratch());
        let env = pretend(&node(&tioga), folder.path());
        let task = |id: usize| {
            let (rank, cpus) = (16 + id, ["0-7", "48-55"][id]);
            format!(
                "PMI_RANK={rank} MPI_LOCALRANKID={id} ROCR_VISIBLE_DEVICES={} taskset -c {cpus} sh -c 'echo {id} $$; exec sleep 60'",
                lists[id]
            )
        };
        let script = format!("{} & {}; :", task(0), task(1));
        let (running, mut lines) =
            Running::start(Command::new("sh").args(["-c", &script]).envs(&env), 2);
        lines.sort();
        for (line, gpus) in lines.iter().zip(opened) {
            tree.use_amd(&line[2..], gpus);
        }
        let watch = || {
            let mut command = running.watch();
            command
                .envs(&env)
                .args(["--interval=0.1", "--topology=tioga", "--sysroot"])
                .arg(tree.path());
            command
        };
        let (seen, report) = outcome(&mut watch());
        let node = &report["nodes"][0];
        assert_eq!((seen, names(node)), (status, wanted.into()), "{lists:?} {opened:?}: {node:#}");
        assert_eq!(
            (&node["tasks"][1]["rank"], &node["tasks"][1]["opened_gpus"]),
            (&json!(17), &json!(opened[1]))
        );
        let picture = text(&watch().arg("--format=svg").output().unwrap().stdout);
        assert_mentions(&picture, &["task 17", "NUMA 3"]);
        assert_eq!(picture.contains("FAR"), wanted.contains("gpu-far"));
    }
}

#[test]
fn a_flux_job_is_watched_on_all_of_its_nodes_and_equal_ones_are_folded() {
    let setup = Setup { nodes: vec![model_file("tioga"); 4], ..Setup::default() };
    let Some(flux) = RealFlux::start(&setup) else { return };
    let run = flux.script(
        "id=$(flux submit -N4 -n16 -c16 -g2 -o affinity=per-task,record=records --job-name=solver sleep 80)
         flux job wait-event -qp exec $id shell.start
         $CHECK job $id; $CHECK job $(flux job id --to=dec $id) --format=json | grep -c '\"rank\"'
         waiting=$(flux submit -N4 true); $CHECK job $waiting || :
         flux cancel $id; flux job wait-event -q $waiting clean; cd /; $CHECK job $id || echo status $?; $CHECK job $waiting"
    );
    assert_mentions(
        &run.log,
        &[
            "(solver): 16 tasks on 4 nodes",
            "4 nodes alike",
            "48-63,112-127",
            "PASS: job",
            "\n16\n",
            "has not started yet",
            "ended with status 143",
            "MASKS IN USE",
            "status 1\n",
            "is not running; give the folder",
        ],
    );
    assert_eq!(run.log.matches(" sleep ").count(), 4, "{}", run.log);
}

#[test]
fn the_jobs_of_an_allocation_are_watched_from_outside_and_inside() {
    let setup = Setup { nodes: vec![model_file("tioga"); 2], ..Setup::default() };
    let Some(flux) = RealFlux::start(&setup) else { return };
    let run = flux.script(
        "export FLUX_URI_RESOLVE_LOCAL=t; outer=$(flux alloc --bg -N2 -n2 -c16 -g2); inside() { FLUX_URI=$(flux uri $outer) sh -ec \"$1\"; }
         start() { inside \"flux submit --wait-event=exec.shell.start $1 -c8 -g1 sleep 80\"; }
         inner=$(start '-N2 -n2'); start -n1 >/dev/null
         count() { grep -c '\"program\"'; }
         for id in $outer $outer/$inner; do $CHECK job $id --format=json | count; done
         for id in $outer $inner; do inside \"$CHECK job $id --format=json || :\" | count; done
         flux cancel $outer"
    );
    assert_eq!(run.log, "3\n2\n3\n2\n");
}

#[test]
fn a_job_that_has_ended_is_shown_by_its_record_wherever_it_ran() {
    let Some(flux) = RealFlux::start(&Setup::on(&model_file("tioga"))) else { return };
    let run = flux.script(
        "export FLUX_URI_RESOLVE_LOCAL=t; outer=$(flux alloc --bg -n1 -c16 -o affinity.record=kept)
         inside() { FLUX_URI=$(flux uri $outer) \"$@\"; }
         inner=$(inside flux submit --wait-event=clean --job-name=first true); inside flux run false || :
         jobs() { \"$@\" --format=json | grep -o '\"is_instance\":[a-z]*' | xargs echo; }
         jobs $CHECK job $outer/$(flux job id --to=dec $inner); jobs inside $CHECK job $inner
         $CHECK job $outer 2>&1 | grep -c 'has no running task'
         $CHECK job fZZZ/$inner --records kept 2>&1 | grep -c 'no record of it'
         flux cancel $outer; flux job wait-event -q $outer clean; jobs $CHECK job $outer
         jobs $CHECK job $(flux submit --wait-event=exec.shell.start -o affinity.record=kept sleep 2) --interval 20"
    );
    let lines = run.log.replace("is_instance:", "");
    assert!(lines.ends_with("false\nfalse\n1\n1\ntrue false false\nfalse\n"), "{lines}");
}

#[test]
fn a_slurm_job_and_its_steps_are_watched() {
    let Some(slurm) = (Cluster { binds: true, ..Cluster::default() }).start() else { return };
    let run = slurm.script(
        r#"printf '#!/bin/sh\nsrun --affinity=per-task,record=records sh -c "touch up\\$SLURM_PROCID; exec sleep 25" &
        until test -e up3; do sleep 0.1; done; $CHECK job $SLURM_JOB_ID >inside; touch done; wait' >script
        sbatch -Q -J solver -n4 -c32 --gres=gpu:8 script; until test -e done; do sleep 0.1; done
        cat inside; $CHECK job 1; $CHECK job 1.0; scancel 1
        while squeue -h | grep -q .; do sleep 0.1; done; $CHECK job 1 --records records"#,
    );
    assert_eq!(run.log.matches("(solver): 4 tasks on 1 node").count(), 3, "{}", run.log);
    assert_mentions(&run.log, &["48-63,112-127", "near", "PASS: job 1.0", "MASKS IN USE"]);
}
