//! The plugin over many loads, and over many jobs at once.

use std::process::Command;

use serde_json::json;

use crate::support::flux::RealFlux;
use crate::support::host::TestHost;
use crate::support::instance::{Job, Setup};
use crate::support::{
    is_installed, library, model_file, rounds, scratch, site_file, succeed, text, topology,
};

/// Loads the plugin twice, runs a job with most keys and unloads it, that often, behind a `checker`.
fn cycle(cycles: u64, checker: impl FnOnce(&TestHost) -> Vec<String>) {
    let (site, folder) = (site_file("gpu-slots = 1\nreserve = 'first-per-l3'"), scratch());
    let host = TestHost::start(&Setup::on(&model_file("tioga")).conf("config", site.path()));
    let options = format!(
        "gpu-affinity=verbose,per-task affinity.omp affinity.nic affinity.record={}",
        folder.path().display()
    );
    let mut scenario = host.scenario(&Job::new("0-23", "0-2", 2, &options).loading_plugin(), 0);
    (scenario["cycles"], scenario["command"]) = (json!(cycles), json!(["/bin/true"]));
    // valgrind would read the symbols again at every load.
    let bare = host.folder().join("bare.so");
    succeed(Command::new("strip").arg("-o").arg(&bare).arg(library()));
    (0..2).for_each(|load| scenario["load"][load]["path"] = json!(bare));
    let checker = checker(&host);
    let output = host
        .command(&scenario, 0, &Vec::from_iter(checker.iter().map(String::as_str)))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_eq!(text(&output.stdout).matches("task 1: gpus").count() as u64, cycles);
}

#[test]
fn loading_planning_and_unloading_is_clean_under_valgrind() {
    if is_installed("valgrind") {
        cycle(20, |_| crate::c_api::valgrind().map(str::to_owned).into());
    }
}

#[test]
fn thousands_of_cycles_leak_nothing() {
    let sanitizer = succeed(Command::new("cc").arg("-print-file-name=liblsan.so"));
    cycle(rounds(2000).end, |host| {
        vec![format!("LD_PRELOAD={}:{}", sanitizer.trim(), host.pretend["LD_PRELOAD"])]
    });
}

#[test]
fn no_gpu_is_given_twice_among_many_jobs_and_subinstances() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    // Making a folder fails if another running task has the same GPU.
    let script = r#"
        cat >task <<'EOF'
test -n "$ROCR_VISIBLE_DEVICES" && gpus=$(echo $ROCR_VISIBLE_DEVICES | tr , ' ') || exit 1
mkdir $gpus && sleep 0.1 && rmdir $gpus && echo $gpus >>held
EOF
        jobs="flux submit --quiet -o gpu-affinity=per-task"
        for gpus in 2 3; do flux batch --quiet -n1 -c5 -g$gpus --wrap "$jobs --cc=1-10 --wait -g1 sh task"; done
        for shape in "-g1" "-g2 -c7" "-n3 -g1"; do $jobs --cc=1-30 $shape sh task; done
        flux queue drain
        echo $(flux jobs -n -f completed | wc -l) $(wc -l <held) $(tr ' ' '\n' <held | sort -u | wc -l)"#;
    assert_eq!(flux.script(script).log, "92 170 8\n");
}
