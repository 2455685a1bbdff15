//! `affinity-check check`, on one node.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::bad_input::assert_refused;
use crate::drivers::{mi300a, tioga_pci};
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::instance::{Setup, resource_set};
use crate::support::model::Model;
use crate::support::{
    affinity_check, assert_mentions, c_compiler, model_file, recorded_nodes, recording, scratch,
    succeed, text, topology,
};

/// The exit status, and the report as JSON.
pub fn outcome(command: &mut Command) -> (i32, Value) {
    let output = command.args(["--format", "json"]).output().unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", text(&output.stderr))),
    )
}

pub fn names(report: &Value) -> String {
    Vec::from_iter(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["name"].as_str().unwrap()),
    )
    .join(" ")
}

pub fn verdict(command: &mut Command) -> (i32, String) {
    let (status, report) = outcome(command);
    (status, names(&report))
}

pub fn check(file: &Path) -> Command {
    let mut command = affinity_check();
    command.arg("check").arg(file);
    command
}

#[test]
fn cases_16_and_26_and_the_verdict_on_every_recording() {
    for (name, _) in recorded_nodes() {
        let expected = match name.as_str() {
            "tioga-no-locality" => Some("gpu-no-locality"),
            "aws-p4d-trimmed" => Some("no-cores"),
            _ => None,
        };
        let (status, found) = verdict(&mut check(&recording(&name).unwrap()));
        assert_eq!(status, i32::from(expected.is_some()), "{name}: {found}");
        assert!(found.contains(expected.unwrap_or_default()), "{name}: {found}");
    }
    let Some(file) = recording("tioga-no-locality") else { return };
    for name in ["h200-turin-drm-only", "conan-mixed"] {
        assert_mentions(&succeed(&mut check(&recording(name).unwrap())), &["WARN gpu-uncounted"]);
    }
    assert_mentions(
        &text(&check(&file).output().unwrap().stdout),
        &["FAIL gpu-no-locality", "GPUs 0-7", "HWLOC_COMPONENTS=x86"],
    );
    assert_eq!(
        verdict(&mut check(&recording("tuolumne-spx").unwrap())),
        (0, "uuid-placeholder".into())
    );
    assert_eq!(verdict(&mut check(&recording("sierra-v1").unwrap())), (0, "uuid-absent".into()));
}

#[test]
fn the_report_says_how_fluxs_binder_would_fare() {
    let report = succeed(&mut check(&topology("tioga")));
    assert_mentions(&report, &["Flux's binder puts 2 of 8", "job-affinity puts 8", "PASS"]);
    let (_, spx) = outcome(&mut check(&topology("tuolumne-spx")));
    assert_eq!(
        spx["shapes"][0]["binders"],
        json!({ "tasks": 4, "near_under_flux": 4, "near_under_job_affinity": 4 })
    );
}

#[test]
fn inherited_variables_that_hide_gpus_are_a_warning() {
    let (_, report) = outcome(
        affinity_check()
            .env("HWLOC_XMLFILE", model_file("tioga"))
            .env("ROCR_VISIBLE_DEVICES", "1")
            .env("CUDA_VISIBLE_DEVICES", "1"),
    );
    let hidden = report["findings"].as_array().unwrap().last().unwrap().to_string();
    assert_mentions(&hidden, &["gpus-hidden", "\"warn\"", "would hide GPUs 0-7"]);
}

#[test]
fn r_and_an_expect_file_are_held_against_the_node() {
    let folder = scratch();
    let with = |flag: &str, contents: &str| {
        std::fs::write(folder.path().join("given"), contents).unwrap();
        let (status, report) =
            outcome(check(&model_file("tioga")).arg(flag).arg(folder.path().join("given")));
        (
            status,
            Vec::from_iter(
                report["findings"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|finding| finding["evidence"].as_str().unwrap()),
            )
            .join("|"),
        )
    };
    assert_eq!(
        with("--resources", &resource_set(2, "1-63", "0-7").to_string()),
        (0, String::new())
    );
    assert_eq!(
        with("--resources", &resource_set(2, "0-64", "0-9").to_string()),
        (1, "R lists GPU ids 8-9, but the node has 8 GPUs|R lists cores 64, but the node has 64 cores".into())
    );
    let met = "\u{feff}cores = 64\r\ncpus = 128\r\nnuma = 4\r\ngpus = 8\r\nnics = 4\r\ngpu-numa = [3,3,1,1,0,0,2,2]\r\ngpu-link = 31\r\n";
    assert_eq!(with("--expect", met), (0, String::new()));
    assert_eq!(
        with("--expect", "gpus = 4\ngpu-link = 63"),
        (
            1,
            "gpus is 8, not 4; the link of a GPU at NUMA 0, cores 0-7 is 31.5 GB/s, below 63"
                .into()
        )
    );
    assert_eq!(with("--expect", &Model::named("tioga").xml()).0, 0);
    assert_mentions(&with("--expect", &Model::named("polaris").xml()).1, &["64 cores, not 32"]);
    std::fs::write(folder.path().join("given"), "cores = 64\ngpu = 8").unwrap();
    assert_refused(
        &["check", "tioga", "--expect", folder.path().join("given").to_str().unwrap()],
        &["line 2", "`gpu`", "`gpus`"],
    );
}

#[test]
fn a_topology_that_the_drivers_no_longer_match_fails() {
    let against =
        |name, tree: &Tree| verdict(check(&model_file(name)).arg("--sysroot").arg(tree.path()));
    let model = Model::named("tuolumne-tpx");
    let (tpx, _) =
        mi300a(3, |board, partition| model.unique_id(3 * board as usize + partition as usize));
    assert_eq!(against("tuolumne-tpx", &tpx), (0, String::new()));
    assert_eq!(against("tuolumne-spx", &tpx), (1, "topology-stale".into()));
    assert_eq!(against("tuolumne-cpx", &tpx), (1, "topology-stale".into()));
    assert_eq!(against("tioga", &Tree::new()), (1, "topology-stale".into()));
    let mut seven = Tree::new();
    (0..7).for_each(|index| drop(seven.amd(&tioga_pci(index), 0, 1 + index as u64)));
    assert_eq!(against("tioga", &seven), (1, "topology-stale uuid-differs".into()));
    seven.denied_amd();
    assert_eq!(against("tioga", &seven), (0, "uuid-differs".into()), "a cgroup hides the eighth");
}

#[test]
fn this_node_passes_unless_the_kernel_ignores_a_bind() {
    let (_, found) = verdict(&mut affinity_check());
    assert!(!found.contains("bind-not-honoured"));
    let folder = scratch();
    let (source, shim) = (folder.path().join("shim.c"), folder.path().join("shim.so"));
    std::fs::write(
        &source,
        "int sched_setaffinity(int pid, unsigned long size, void *mask) { return 0; }",
    )
    .unwrap();
    succeed(c_compiler().args(["-shared", "-fPIC", "-o"]).arg(&shim).arg(source));
    if crate::sys::current_cpus().unwrap().len() < 2 {
        return crate::support::skip("cpus", "this machine has one CPU");
    }
    let (status, found) = verdict(affinity_check().env("LD_PRELOAD", shim));
    assert!(status == 1 && found.contains("bind-not-honoured"), "{found}");
}

#[test]
fn under_flux_the_cached_topology_and_the_instances_r_are_checked() {
    let spx = topology("tuolumne-spx");
    let Some(flux) = RealFlux::start(&Setup::on(&spx)) else { return };
    let run = flux.script("$CHECK; flux alloc -n1 -c4 -g1 $CHECK");
    assert!(!run.has_failed && run.log.matches("96 cores").count() == 2, "{}", run.log);
    let run = flux.script("flux alloc -n1 -c24 -g1 --conf=resource.rediscover=true $CHECK");
    assert!(run.has_failed);
    assert_mentions(
        &run.log,
        &["resources-not-granted: R lists GPU ids 1-3, but the enclosing job was granted 1 GPU"],
    );
}
