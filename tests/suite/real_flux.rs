//! What only real Flux can show: its own commands, scheduler and other plugins.

use crate::support::flux::RealFlux;
use crate::support::instance::Setup;
use crate::support::{assert_mentions, topology};

#[test]
fn the_command_that_flux_gets_wrong_on_tioga() {
    let tioga = topology("tioga");
    let Some(flux) = RealFlux::start(&Setup::on(&tioga).stock()) else { return };
    let run = |options: &str| {
        flux.script(&format!("flux run -n4 -c16 -g2 {options} -o gpu-affinity=per-task $PROBE"))
            .placement(&tioga)
    };
    assert_eq!(run("-o cpu-affinity=per-task"), "0-15:0,1 16-31:2,3 32-47:4,5 48-63:6,7");
    for options in [
        format!("-o userrc={} -o cpu-affinity=per-task", flux.job_lua().display()),
        "-o userrc=flux/job.lua".into(),
    ] {
        assert_eq!(run(&options), "0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1");
    }
}

/// A script whose eight jobs of one core and one GPU wait for each other.
pub fn eight_jobs_at_once() -> String {
    let wait = "touch started.{cc}; until [ $(ls started.* | wc -l) = 8 ]; do sleep 0.1; done";
    format!(
        "for id in $(flux submit --cc=0-7 -t60s -c1 -g1 sh -c '{wait}; $PROBE'); do flux job attach $id; done"
    )
}

#[test]
fn the_scheduler_runs_eight_jobs_at_once_on_eight_gpus() {
    let tioga = topology("tioga");
    let Some(flux) = RealFlux::start(&Setup::on(&tioga)) else { return };
    let placement = flux.script(&eight_jobs_at_once()).placement(&tioga);
    let mut gpus: Vec<&str> =
        placement.split(' ').map(|task| task.split_once(':').unwrap().1).collect();
    gpus.sort();
    assert_eq!(gpus.concat(), "01234567", "{placement}");
}

#[test]
fn case_8_seven_tasks_on_two_nodes() {
    let spx = topology("tuolumne-spx");
    let Some(flux) = RealFlux::start(&Setup { nodes: vec![spx.clone(); 2], ..Setup::default() })
    else {
        return;
    };
    let run = flux.script("flux run -N2 -n7 -g1 -c24 -o gpu-affinity=per-task $PROBE");
    assert_eq!(run.placement(&spx), "0-23:0 24-47:1 48-71:2 72-95:3 0-23:0 24-47:1 48-71:2");
    let cyclic = flux.script(
        "flux run -N2 -n3 -g1 -c24 --taskmap=cyclic -o gpu-affinity=verbose,per-task $PROBE",
    );
    assert_eq!(cyclic.placement(&spx), "0-23:0 0-23:0 24-47:1");
    assert_mentions(&cyclic.log, &["task 2: gpus: 1"]);
}

#[test]
fn every_way_to_start_a_subinstance_passes_the_plugin_on() {
    let tioga = topology("tioga");
    let Some(flux) = RealFlux::start(&Setup::on(&tioga)) else { return };
    let inner = "flux run --env=-* -n1 -c1 -g1 -o gpu-affinity=per-task $PROBE";
    for script in [
        format!("flux alloc -n1 -c4 -g2 {inner}"),
        format!(
            "flux job status $(flux batch -n1 -c4 -g2 --output=out --wrap {inner}) >/dev/null; cat out"
        ),
        format!("flux run -n1 -c4 -g2 flux start {inner}"),
        format!("flux run -n1 -c4 -g2 sh -c 'cd /; exec flux start {inner}'"),
        format!("flux run -n1 -c4 -g2 flux start -s1 {inner}"),
    ] {
        assert_eq!(flux.script(&script).placement(&tioga), "0:4", "{script}");
    }
}

#[test]
fn several_brokers_on_one_node_keep_to_their_own_gpus() {
    let spx = topology("tuolumne-spx");
    for setup in [Setup::on(&spx), Setup::on(&spx).stock()] {
        let Some(flux) = RealFlux::start(&setup) else { return };
        let brokers =
            "flux run -n2 -c24 -g1 -o cpu-affinity=per-task -o gpu-affinity=per-task flux start";
        let run = flux.script(&format!(
            "{brokers} flux run -N2 -n2 -g1 -o userrc={} $PROBE",
            flux.job_lua().display()
        ));
        assert_eq!(run.placement(&spx), "0:0 24:1");
    }
}

#[test]
fn fluxs_own_hwloc_plugin_still_restricts_to_the_jobs_cores() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let run = flux.script(
        "flux run -c5 -o hwloc.xmlfile -o hwloc.restrict sh -c 'grep -c type=.Core $HWLOC_XMLFILE'",
    );
    assert_eq!(run.log, "5\n");
}

#[test]
fn a_later_rc_file_can_turn_both_options_off() {
    let tioga = topology("tioga");
    let Some(flux) = RealFlux::start(&Setup::on(&tioga)) else { return };
    let rc = "echo 'shell.options[\"cpu-affinity\"] = \"off\"; shell.options[\"gpu-affinity\"] = \"off\"' >off.lua";
    let run = flux
        .script(&format!("{rc}; flux run -g1 -o userrc=off.lua -o gpu-affinity=per-task $PROBE"));
    assert_eq!(run.placement(&tioga), "0-63:0,1,2,3,4,5,6,7");
}

#[test]
fn a_plain_job_gets_the_variable_that_fluxs_own_binder_would_set() {
    let setup = Setup::on(&topology("tioga"));
    let Some((ours, stock)) = RealFlux::start(&setup).zip(RealFlux::start(&setup.stock())) else {
        return;
    };
    let variables = |flux: &RealFlux, flags: &str| {
        flux.script(&format!("flux run -g2 {flags} $PROBE")).only_task().variables()
    };
    assert_eq!(variables(&ours, ""), variables(&stock, "").replace("0,1", "4,5"));
    assert_mentions(&variables(&ours, "-o gpu-env=amd"), &["ROCR_VISIBLE_DEVICES=4,5"]);
    for mode in ["on", "per-task"] {
        let seen = variables(&ours, &format!("-o gpu-env=nvidia -o gpu-affinity={mode}"));
        assert!(seen.ends_with("CUDA_VISIBLE_DEVICES=4,5"), "{seen}");
    }
    ours.script("flux run -o gpu-env=hip true").assert_refused(&["affinity.gpu-env"]);
}

#[test]
fn check_fails_a_flux_that_is_too_old() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let script = r#"
        echo 'int flux_core_version(int *a, int *b, int *c) { *b = MINOR; return *a = *c = 0; }' >version.c
        for minor in 78 79; do
            cc -shared -fPIC -DMINOR=$minor -o $minor.so version.c
            LD_PRELOAD=$PWD/$minor.so:$LD_PRELOAD $CHECK | grep flux-too-old || echo "$minor will do"
        done
        flux run sh -c 'LD_PRELOAD=$PWD/78.so:$LD_PRELOAD $CHECK' | grep flux-too-old || echo "ours binds inside its job""#;
    assert_mentions(
        &flux.script(script).log,
        &[
            "FAIL flux-too-old: Flux 0.78 is older than 0.79",
            "79 will do",
            "ours binds inside its job",
        ],
    );
}
