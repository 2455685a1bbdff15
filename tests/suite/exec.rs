//! `affinity-check exec` under each launcher but Slurm, which slurm.rs has.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::slurm::FOUR_ON_TIOGA;
use crate::support::flux::RealFlux;
use crate::support::host::pretend;
use crate::support::instance::{Run, Setup};
use crate::support::{
    affinity_check, assert_mentions, is_installed, model_file, node, probe, scratch, text, topology,
};

pub fn on_tioga(script: &str, rank: &str) -> Run {
    on_node(&model_file("tioga"), script, rank)
}

/// Runs a shell script as if on a node, where `$EXEC` is `affinity-check exec`.
pub fn on_node(topology: &std::path::Path, script: &str, rank: &str) -> Run {
    let folder = scratch();
    let mut command = Command::new("timeout");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder.path());
    command
        .envs(pretend(&node(topology), folder.path()))
        .env("HWLOC_XMLFILE", topology)
        .env("HWLOC_THISSYSTEM", "1");
    command
        .env("PROBE", probe())
        .env("CHECK", env!("CARGO_BIN_EXE_affinity-check"))
        .env("EXEC", concat!(env!("CARGO_BIN_EXE_affinity-check"), " exec"));
    // Long enough for an emulated processor.
    Run::of(command.args(["300", "sh", "-ec", script]), rank)
}

fn placement(run: &Run) -> String {
    run.placement(&model_file("tioga"))
}

/// Keeps Open MPI on this host's loopback.
pub const OPEN_MPI: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca plm isolated";

#[test]
fn under_open_mpi() {
    if !is_installed("mpirun.openmpi") {
        return;
    }
    let run = |before: &str, flags: &str| {
        on_tioga(
            // mpirun cuts the tasks' long lines into each other.
            &format!(
                "cd; touch out; trap 'cat out' EXIT; {before} {OPEN_MPI} {flags} $EXEC -- sh -c '$PROBE >>out'"
            ),
            "OMPI_COMM_WORLD_RANK",
        )
    };
    assert_eq!(placement(&run("", "-n 4 --bind-to none")), FOUR_ON_TIOGA);
    let part =
        run("ROCR_VISIBLE_DEVICES=0,2 taskset -c 16-19,48-51,80-83,112-115", "-n 2 --bind-to none");
    assert_eq!(placement(&part), "16-19:2 48-51:0");
    assert_eq!(placement(&run("", "-n 4 --map-by numa --bind-to numa")), FOUR_ON_TIOGA);
    let kept = run("", "-n 8 --map-by l3cache:pe=6 --bind-to core");
    assert_eq!(placement(&kept), "0-5:4 8-13:5 16-21:2 24-29:3 32-37:6 40-45:7 48-53:0 56-61:1");
    for flags in ["-n 2 --bind-to core", "-n 8 --map-by numa --bind-to numa"] {
        let refused = run("", flags);
        assert!(refused.has_failed && refused.tasks.is_empty(), "{flags}");
        assert_mentions(&refused.log, &["--bind-to none"]);
    }
}

#[test]
fn under_mpich() {
    if !is_installed("mpiexec.mpich") {
        return;
    }
    let run = |flags: &str| {
        on_tioga(
            &format!("mpiexec.mpich -localhost 127.0.0.1 -launcher fork {flags} $EXEC -- $PROBE"),
            "PMI_RANK",
        )
    };
    assert_eq!(placement(&run("-n 4")), FOUR_ON_TIOGA);
    assert_eq!(placement(&run("-n 4 -bind-to numa")), FOUR_ON_TIOGA);
    assert_mentions(&run("-n 4 -bind-to core").log, &["-bind-to none"]);
}

#[test]
fn under_pals_and_torchrun_and_with_flags() {
    for launcher in [
        "PALS_LOCAL_RANKID=$RANK PALS_LOCAL_SIZE=4 $EXEC",
        "LOCAL_RANK=$RANK LOCAL_WORLD_SIZE=4 $EXEC",
        "$EXEC --local-rank $RANK --local-size 4",
    ] {
        let run = on_tioga(&format!("for RANK in 0 1 2 3; do {launcher} -- $PROBE; done"), "");
        assert_eq!(placement(&run), FOUR_ON_TIOGA, "{launcher}");
    }
    assert_eq!(placement(&on_tioga("$EXEC --cores 48-55 --gpus 0 $PROBE", "")), "48-55:0");
    assert_eq!(on_tioga("taskset -c 64-71 $EXEC -o threads=first $PROBE", "").masks(), ["64-71"]);
}

#[test]
fn case_28_under_deepspeed() {
    let run = on_node(
        &model_file("polaris"),
        "for RANK in 0 1 2 3; do LOCAL_RANK=$RANK LOCAL_SIZE=4 $EXEC -o visible=all $PROBE; done",
        "",
    );
    assert_eq!(
        run.placement(&model_file("polaris")),
        "0-7:3,2,1,0 8-15:3,2,1,0 16-23:3,2,1,0 24-31:3,2,1,0"
    );
}

#[test]
fn a_launcher_that_is_half_recognised_is_an_error_that_names_the_flag() {
    for variables in [
        "LOCAL_RANK=0",
        "MPI_LOCALRANKID=1",
        "PALS_LOCAL_RANKID=0",
        "SLURM_LOCALID=1",
        "FLUX_TASK_LOCAL_ID=0",
        "PMI_RANK=0",
        "HOROVOD_RANK=0 HOROVOD_LOCAL_RANK=0 HOROVOD_LOCAL_SIZE=2",
        "OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=1 LOCAL_RANK=2",
    ] {
        for command in ["$EXEC $PROBE", "$CHECK verify"] {
            let run = on_tioga(&format!("{variables} {command}"), "");
            assert!(run.has_failed && run.tasks.is_empty(), "{variables}");
            assert_mentions(&run.log, &["--local-size"]);
        }
    }
    for launcher in [
        "LOCAL_RANK=$RANK $EXEC --local-size 4",
        "MPI_LOCALRANKID=$RANK LOCAL_RANK=$RANK PALS_LOCAL_RANKID=$RANK PALS_LOCAL_SIZE=4 $EXEC",
        "SLURM_LOCALID=0 MV2_COMM_WORLD_LOCAL_RANK=$RANK MV2_COMM_WORLD_LOCAL_SIZE=4 $EXEC",
        "RANK=$((RANK + 4)) WORLD_SIZE=8 GROUP_WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=4 $EXEC",
    ] {
        let run = on_tioga(&format!("for RANK in 0 1 2 3; do {launcher} -- $PROBE; done"), "");
        assert_eq!(placement(&run), FOUR_ON_TIOGA, "{launcher}");
    }
}

#[test]
fn tasks_compare_their_lists_of_gpus() {
    if !is_installed("mpiexec.mpich") {
        return;
    }
    let run = |flags: &str, list: &str| {
        let task = format!("sh -c 'ROCR_VISIBLE_DEVICES={list} $EXEC -- $PROBE'");
        on_tioga(
            &format!("mpiexec.mpich -localhost 127.0.0.1 -launcher fork {flags} {task}"),
            "PMI_RANK",
        )
    };
    let own = run("-n 4", "$((2 * MPI_LOCALRANKID))");
    assert_eq!(
        (placement(&own).as_str(), own.log.as_str()),
        ("48-63:0 16-31:2 0-15:4 32-47:6", "")
    );
    let shared = run("-n 4", "0,2,4,6");
    assert_eq!(
        (placement(&shared).as_str(), shared.log.as_str()),
        ("0-15:4 16-31:2 32-47:6 48-63:0", "")
    );
    let bound = run("-n 4 -bind-to numa", "$((2 * MPI_LOCALRANKID))");
    assert_eq!(placement(&bound), "0-15:0 16-31:2 32-47:4 48-63:6");
    assert_eq!(bound.log.matches("far from its GPUs").count(), 3, "{}", bound.log);
}

#[test]
fn a_task_that_cannot_compare_its_list_says_so_and_is_never_far_in_silence() {
    let run =
        on_tioga("LOCAL_RANK=0 LOCAL_WORLD_SIZE=32 ROCR_VISIBLE_DEVICES=0 $EXEC $PROBE; true", "");
    assert_eq!(placement(&run), "0-1:0");
    assert_mentions(&run.log, &["only 1 of 32 local tasks", "--gpus", "task 0 far from its GPUs"]);
}

#[test]
fn case_35_workers_divide_what_their_flux_task_has() {
    let tioga = topology("tioga");
    let Some(flux) = RealFlux::start(&Setup::on(&tioga)) else { return };
    let workers =
        "sh -c 'for I in 0 1 2 3; do $CHECK exec --local-rank $I --local-size 4 $PROBE; done'";
    for allocation in ["", "flux alloc -N1"] {
        let run = flux
            .script(&format!("{allocation} flux run -n2 -c32 -g4 -o affinity=per-task {workers}"));
        assert_eq!(
            run.placement(&tioga),
            "0-7:4 8-15:5 16-23:2 24-31:3 32-39:6 40-47:7 48-55:0 56-63:1"
        );
    }
}

#[test]
fn an_ignored_sigpipe_stays_ignored() {
    let run = on_tioga("trap '' PIPE; $EXEC sh -c 'kill -PIPE $$; echo alive'", "");
    assert_eq!(run.log, "alive\n");
}

#[test]
fn under_flux_with_and_without_the_plugin() {
    let tioga = topology("tioga");
    for (setup, pair) in
        [(Setup::on(&tioga).stock(), "0-7:0 8-15:1"), (Setup::on(&tioga), "0-7:4 8-15:5")]
    {
        let Some(flux) = RealFlux::start(&setup) else { return };
        let run = |flags: &str| flux.script(&format!("flux run {flags} $CHECK exec -- $PROBE"));
        for flags in ["", "-o cpu-affinity=off -o gpu-affinity=off", "-o cpu-affinity=per-task"] {
            assert_eq!(
                run(&format!("-n4 -c16 -g2 {flags}")).placement(&tioga),
                FOUR_ON_TIOGA,
                "{flags}"
            );
            assert_eq!(run(&format!("-n2 -c8 -g1 {flags}")).placement(&tioga), pair, "{flags}");
        }
        assert_eq!(run("-n2 -o gpu-affinity=off").placement(&tioga), "0: 1:");
        assert_eq!(
            run("-n2 -c8 -g1 -o cpu-affinity=per-task -o gpu-affinity=per-task").placement(&tioga),
            pair
        );
        // On one list for each task the cores follow; Flux's binder names the GPUs by index.
        let lists = run("-n2 -c8 -g1 -o cpu-affinity=on -o gpu-affinity=per-task");
        assert_eq!(lists.placement(&tioga), pair);
        let inner =
            flux.script("flux alloc -n2 -c8 -g1 flux run -n2 -c8 -g1 $CHECK exec -- $PROBE");
        assert_eq!(inner.placement(&tioga), pair);
        let torchrun = "sh -c 'for RANK in 0 1; do LOCAL_RANK=$RANK LOCAL_WORLD_SIZE=2 $CHECK exec -- $PROBE; done'";
        assert_eq!(
            flux.script(&format!("flux run -n1 -c16 -g2 -o gpu-affinity=off {torchrun}"))
                .placement(&tioga),
            pair
        );
    }
}

#[test]
fn the_exit_status_and_signals_are_the_commands_own() {
    let run = |words: &[&str]| affinity_check().arg("exec").args(words).output().unwrap();
    assert_eq!(run(&["sh", "-c", "exit 42"]).status.code(), Some(42));
    assert_eq!(run(&["--", "sh", "-c", "kill -PIPE $$"]).status.signal(), Some(13));
    assert_eq!(text(&run(&["echo", "-o", "--help"]).stdout), "-o --help\n");
    assert_eq!(run(&["no-such-program"]).status.code(), Some(127));
    for (option, part) in [("thread=1", "did you mean 'threads'"), ("record=here", "plugin")] {
        let wrong = run(&["-o", option, "echo", "ran"]);
        assert_eq!((wrong.status.code(), text(&wrong.stdout)), (Some(2), String::new()));
        assert_mentions(&text(&wrong.stderr), &[part]);
    }
}

#[test]
fn on_this_machine_the_kernel_has_the_mask() {
    let own = crate::sys::current_cpus().unwrap();
    let masks = [0, 1].map(|rank| {
        let mut command = affinity_check();
        command.args(["exec", "--local-size=2", &format!("--local-rank={rank}")]).arg(probe());
        Run::of(&mut command, "").only_task().mask()
    });
    assert_eq!(masks.iter().flat_map(|mask| mask.iter()).collect::<crate::ids::IdSet<_>>(), own);
    let cores = crate::node::live::read(None, |work| work()).unwrap().cores_of(&own);
    assert_eq!(masks[0].intersects(&masks[1]), cores.len() == 1);
}

#[test]
fn flux_is_asked_for_its_task_map_once() {
    let script = r#"cd; printf '#!/bin/sh\necho >>asked; echo "0,2;1,3"\n' >flux; chmod +x flux
        PATH=$PWD:$PATH FLUX_JOB_ID=f1 FLUX_JOB_NNODES=2 FLUX_JOB_SIZE=4 FLUX_TASK_RANK=3 \
        FLUX_TASK_LOCAL_ID=1 $EXEC --cores 0-15 --gpus 4 -o no-gpu=1 -- $PROBE
        test $(wc -l <asked) = 1"#;
    let run = on_tioga(script, "FLUX_TASK_LOCAL_ID");
    assert!(!run.has_failed && run.tasks.len() == 1, "{}", run.log);
}
