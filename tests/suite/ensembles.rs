//! Jobs that share the nodes of a real Flux instance, whose scheduler the hook gives locality.

use std::path::Path;

use crate::support::flux::{RealFlux, fluxion, has_pools, release};
use crate::support::instance::{Job, Run, Setup};
use crate::support::{assert_mentions, recording, repository, scratch, site_file, topology};

/// A command that starts `count` jobs at once, which then run `task`.
pub fn at_once(count: usize, flags: &str, task: &str) -> String {
    format!("{} {count} '{flags}' {task}", repository().join("tests/tools/at-once").display())
}

/// How many of the jobs are near, by `affinity-check verify`.
pub fn verified(count: usize, flags: &str) -> String {
    at_once(count, flags, "$CHECK verify --format json")
}

#[track_caller]
pub fn near(run: &Run) -> usize {
    assert!(!run.has_failed, "{}", run.log);
    run.log.matches(r#""verdict":"near""#).count()
}

fn tioga() -> Setup {
    Setup::on(&topology("tioga"))
}

fn ensemble(flux: &RealFlux, size: &str, flags: &str) {
    let tool = repository().join("tests/tools/ensemble-locality");
    let run = flux.script(&format!("flux alloc {size} {} {flags}", tool.display()));
    let words = Vec::from_iter(run.log.lines().last().unwrap_or_default().split(' '));
    assert!(!run.has_failed && words[0] == words[2] && words[0] != "0", "{size}: {}", run.log);
}

#[test]
fn case_47_every_gpu_job_of_an_ensemble_is_near() {
    if !has_pools() {
        return;
    }
    let Some(flux) = RealFlux::start(&tioga()) else { return };
    ensemble(&flux, "-N1 -x", "--mixes 4 --seed 7");
    ensemble(&flux, "-n1 -c32 -g4", "--mixes 4 --seed 8");
    let off = flux
        .script(&format!("flux alloc -N1 -x -o affinity.schedule=off {}", verified(8, "-c1 -g1")));
    assert_eq!(off.log.matches(r#""verdict":"near""#).count(), 2, "{}", off.log);
}

#[test]
fn other_recorded_nodes_and_other_schedulers_get_it_too() {
    if !has_pools() {
        return;
    }
    for (name, scheduler) in [("tuolumne-spx", "fifo"), ("lassen", "backfill")] {
        let Some(flux) = recording(name).and_then(|xml| RealFlux::start(&Setup::on(&xml))) else {
            return;
        };
        let [sched, feasibility] = ["sched", "feasibility"]
            .map(|job| format!("--conf=modules.alternatives.{job}=sched-{scheduler}"));
        ensemble(&flux, &format!("-N1 -x {sched} {feasibility}"), "--mixes 4");
    }
}

#[test]
fn nodes_of_different_shapes_at_any_depth_and_after_rediscovery() {
    if !has_pools() {
        return;
    }
    let nodes = ["tioga", "tuolumne-spx", "tioga", "tioga"].map(topology).into();
    let Some(flux) = RealFlux::start(&Setup { nodes, ..Setup::default() }) else { return };
    let alloc = |flags: &str, command: &str| flux.script(&format!("flux alloc {flags} {command}"));
    assert_eq!(near(&alloc("-N4 -x", &verified(28, "-c2 -g1"))), 28);
    let told = alloc("-N4 -x", "flux kvs get job-affinity.layouts").log;
    assert_eq!(told.matches("\"rank\"").count(), 2, "one entry for each kind: {told}");
    assert_eq!(
        near(&alloc("-N4 -x --conf='resource.exclude=\"0\"'", &verified(20, "-c1 -g1"))),
        20
    );
    let drained = format!("sh -c \"flux resource drain 2 && {}\"", verified(20, "-c1 -g1"));
    assert_eq!(near(&alloc("-N4 -x", &drained)), 20);
    assert_eq!(
        near(&alloc(
            "-N4 -x flux alloc -n3 -c24 -g3 flux alloc -n3 -c12 -g2",
            &verified(6, "-c3 -g1")
        )),
        6
    );
    assert_eq!(
        near(&alloc(
            "-N2 -x --requires=rank:2-3 --conf=resource.rediscover=true",
            &verified(16, "-c7 -g1")
        )),
        16
    );
}

#[test]
fn two_nodes_with_equal_ids_keep_their_own_layouts() {
    if !has_pools() {
        return;
    }
    let Some(flux) =
        RealFlux::start(&Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() })
    else {
        return;
    };
    let job = Job {
        other_rank: Some(("0-1,16-29".into(), "0,2".into())),
        ..Job::new("0-13,16-17", "0,2", 1, "")
    };
    let inner = flux.allocate(&job);
    assert_eq!(near(&inner.script(&verified(2, "-c14 -g1"))), 2);
}

#[test]
fn a_job_goes_to_the_node_where_it_can_be_near() {
    if !has_pools() {
        return;
    }
    let Some(flux) =
        RealFlux::start(&Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() })
    else {
        return;
    };
    let job = Job { other_rank: Some(("0-3".into(), "0".into())), ..Job::new("16-47", "0", 1, "") };
    assert_eq!(near(&flux.allocate(&job).script(&verified(1, "-c2 -g1"))), 1);
}

const SHAPES: [&str; 9] = [
    "-c64",
    "-c17 -g1",
    "-n64",
    "-n8 -c8 -g1",
    "-c1 -g8",
    "-N1 -x",
    "-N1 -n3 -c21 -g2",
    "--cores=64",
    "-n5 -c12",
];

fn assert_every_shape_runs(flux: &RealFlux) {
    for shape in SHAPES {
        let run = flux.script(&format!("flux run {shape} true"));
        assert!(!run.has_failed, "{shape}: {}", run.log);
    }
    assert_mentions(&flux.script("flux run -c65 true").log, &["unsatisfiable"]);
}

#[test]
fn every_shape_runs_and_no_job_waits_for_locality() {
    let Some(flux) = RealFlux::start(&tioga()) else { return };
    let inner = flux.allocate(&Job::new("0-63", "0-7", 1, ""));
    assert_every_shape_runs(&inner);
    let run = inner.script(&at_once(7, "-c9 -g1", "true"));
    assert!(!run.has_failed, "{}", run.log);
    let far =
        flux.allocate(&Job::new("0-3", "6-7", 1, "")).script(&at_once(2, "-c2 -g1", "$PROBE"));
    assert_eq!(far.tasks.len(), 2, "{}", far.log);
}

#[test]
fn near_keeps_reserved_cores_from_all_but_the_jobs_that_need_them() {
    if !has_pools() {
        return;
    }
    let Some(flux) = RealFlux::start(&tioga()) else { return };
    let inner =
        flux.allocate(&Job::new("0-63", "0-7", 1, "affinity=schedule=near,reserve=first-per-l3"));
    assert_every_shape_runs(&inner);
    let run = inner.script(
        "flux submit --quiet --cc=1-8 -c7 --wait-event=start sleep 60; id=$(flux submit true)
         flux job wait-event -t 1 $id alloc 2>/dev/null || echo waits; flux cancel --all",
    );
    assert_mentions(&run.log, &["waits"]);
}

#[test]
fn a_drained_node_does_not_keep_a_job_waiting_for_unreserved_cores() {
    if !has_pools() {
        return;
    }
    let Some(flux) =
        RealFlux::start(&Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() })
    else {
        return;
    };
    let inner =
        flux.allocate(&Job::new("0-63", "0-7", 1, "affinity=schedule=near,reserve=first-per-l3"));
    let run = inner
        .script("flux resource drain 1; flux job wait-event -t 20 $(flux submit -n64 true) alloc");
    assert!(!run.has_failed, "{}", run.log);
}

#[test]
fn a_restarted_instance_forgets_its_old_layouts() {
    if !has_pools() {
        return;
    }
    let Some(flux) = RealFlux::start(&tioga().stock()) else { return };
    let start = format!(
        "FLUX_MODPROBE_PATH_APPEND={} flux start -Sstatedir=$PWD flux kvs get job-affinity.layouts",
        flux.share().display()
    );
    let run = flux.script(&format!("{start}; {start}"));
    assert_eq!(run.log.matches("\"rank\"").count(), 2, "one entry each time: {}", run.log);
}

#[test]
fn gpu_jobs_start_on_their_slots_while_cpu_jobs_hold_every_core() {
    if !has_pools() {
        return;
    }
    let site = site_file("gpu-slots = 1");
    let Some(flux) = RealFlux::start(&tioga().conf("config", site.path())) else { return };
    let inner = flux.allocate(&Job::new("0-63", "0-7", 1, ""));
    let filled = inner.script(
        "flux submit --quiet --cc=1-64 --wait-event=start sh -c \"$PROBE >>cpu; exec sleep 300\"",
    );
    assert!(!filled.has_failed, "{}", filled.log);
    let slots = ["71", "79", "87", "95", "103", "111", "119", "127"];
    for task in ["$PROBE", "$CHECK exec -- $PROBE", "flux start flux run $PROBE"] {
        let mut masks = inner.script(&at_once(8, "-c1 -g1", task)).masks();
        masks.sort_by_key(|mask| mask.parse::<u32>().ok());
        assert_eq!(masks, slots, "{task}");
    }
    assert_eq!(near(&inner.script(&verified(8, "-c1 -g1"))), 8);
    let together =
        inner.script("flux run -n8 -g1 -o gpu-affinity=per-task -o affinity.omp=on $PROBE");
    assert_eq!(together.masks(), slots);
    assert_eq!(together.tasks[0].env["OMP_NUM_THREADS"], "1");
    assert_eq!(inner.script("flux alloc -n1 -g1 flux run -g1 $PROBE").only_task().cpus.len(), 1);
    let others = inner.script("cat cpu");
    let is_slot = |cpu: &crate::Cpu| slots.contains(&cpu.to_string().as_str());
    assert!(
        others.tasks.len() == 64 && !others.tasks.iter().any(|task| task.cpus.iter().any(is_slot))
    );

    let run = inner.script(
        "flux submit --quiet -g1 --wait-event=start --job-name=gpu sleep 300; flux resource list -s free -no {ngpus}
         whole=$(flux submit -N1 -x true); flux pkill -f running name:sh 2>/dev/null || flux pkill sh
         until [ $(flux jobs -n | wc -l) = 2 ]; do sleep 0.1; done
         flux job wait-event -t 1 $whole alloc 2>/dev/null || echo waits; flux pkill gpu; flux job attach $whole",
    );
    assert!(!run.has_failed, "{}", run.log);
    assert_mentions(&run.log, &["7\n", "waits"]);
}

#[test]
fn jobs_from_flux_executor_are_near() {
    if !has_pools() {
        return;
    }
    let Some(flux) = RealFlux::start(&tioga()) else { return };
    let script = format!(
        "import os, flux.job as job
spec = job.JobspecV1.from_command(['sh', '-c', 'touch $FLUX_JOB_ID.up; until [ $(ls *.up | wc -l) = 8 ]; do sleep 0.1; done; {} verify --format json >$FLUX_JOB_ID.seen'], cores_per_task=3, gpus_per_task=1)
spec.environment, spec.cwd = dict(os.environ), os.getcwd()
with job.FluxExecutor() as executor:
    assert [future.result() for future in [executor.submit(spec) for _ in range(8)]] == [0] * 8",
        env!("CARGO_BIN_EXE_affinity-check")
    );
    let file = site_file(&script);
    let run = flux
        .script(&format!("flux alloc -N1 -x flux python {}; cat *.seen", file.path().display()));
    assert_eq!(near(&run), 8);
}

#[test]
fn near_replaces_fluxion_and_auto_leaves_it() {
    if !has_pools() {
        return;
    }
    let Some(flux) = fluxion(tioga()).and_then(|setup| RealFlux::start(&setup)) else { return };
    let auto = flux.script("flux alloc -N1 -x flux module list");
    assert!(
        auto.log.contains("fluxion-qmanager") && !auto.log.contains("job-affinity"),
        "{}",
        auto.log
    );
    ensemble(&flux, "-N1 -x -o affinity.schedule=near", "--mixes 4 --seed 9");
    let inner = flux.allocate(&Job::new("0-63", "0-7", 1, "affinity.schedule=near"));
    assert_every_shape_runs(&inner);
    assert_eq!(
        near(&inner.script(&format!("flux alloc -n1 -c32 -g4 {}", verified(4, "-c2 -g1")))),
        4
    );
}

/// The instance runs a job, and has said one thing.
#[track_caller]
fn assert_starts_and_says(flux: &RealFlux, flags: &str, scheduler: &str, cause: &str) {
    let run = flux.script(&format!(
        "flux alloc {flags} sh -c 'flux run -o cpu-affinity=off true; flux module list' 2>&1 | tee said"
    ));
    assert_eq!(run.log.matches("job-affinity: ").count(), 1, "{}", run.log);
    assert_mentions(&run.log, &[scheduler, cause]);
}

#[test]
fn after_a_failure_the_instance_starts_as_without_us_and_says_why_once() {
    if !has_pools() {
        return;
    }
    let setup = Setup { nodes: vec![topology("tioga"); 3], ..Setup::default() };
    let folder = scratch();
    let too_many = |ranks: &str| {
        let file = folder.path().join(ranks);
        let mut resources = crate::support::instance::resource_set(3, "0-63", "");
        let entry = |rank: u32| {
            let core = if ranks.contains(&rank.to_string()) { "0-99" } else { "0-63" };
            serde_json::json!({ "rank": rank.to_string(), "children": { "core": core } })
        };
        resources["execution"]["R_lite"] = (0..3).map(entry).collect();
        std::fs::write(&file, resources.to_string()).unwrap();
        format!(
            "-N3 -x --conf=resource.noverify=true --conf=resource.path={}",
            Path::display(&file)
        )
    };
    let Some(flux) = RealFlux::start(&setup) else { return };
    assert_starts_and_says(&flux, &too_many("012"), "sched-simple", "no locality: cores 64-99");
    assert_starts_and_says(&flux, &too_many("12"), "sched-simple", "is scheduled without locality");
    assert_starts_and_says(
        &flux,
        "-N3 -x --env=JOB_AFFINITY_SCHEDULE=nera",
        "sched-simple",
        "mean 'near'",
    );
    let own_pool = "-N3 -x -o affinity.schedule=near --conf='modules.sched-simple.args=[\"pool-class=ResourcePool:ResourcePool\"]'";
    assert_starts_and_says(
        &flux,
        own_pool,
        "sched-simple",
        "configured as sched-simple pool-class=",
    );
    let Some(flux) = fluxion(setup).and_then(|setup| RealFlux::start(&setup)) else { return };
    let near = too_many("012") + " -o affinity.schedule=near";
    assert_starts_and_says(&flux, &near, "fluxion-qmanager", "no locality: cores 64-99");
}

#[test]
fn a_flux_without_pools_says_so_only_to_a_job_that_demands_locality() {
    let Some(flux) = RealFlux::start_any_release(&tioga(), &[]) else { return };
    let is_old = release() < 87;
    for (mode, complaints) in [("auto", 0), ("near", usize::from(is_old))] {
        let run = flux
            .script(&format!("flux alloc -N1 -x -o affinity.schedule={mode} flux run $PROBE 2>&1"));
        assert!(run.only_task().env.contains_key("JOB_AFFINITY_HANDOFF"), "the plugin has run");
        assert_eq!(run.log.matches("is older than 0.87").count(), complaints, "{}", run.log);
    }
}
