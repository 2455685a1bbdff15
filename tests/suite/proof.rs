//! `--runtime`, against stand-ins for the vendors' libraries, and against Debian's real ROCr.

use std::process::Command;

use serde_json::json;

use crate::check::{check, names, outcome};
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::instance::Setup;
use crate::support::model::Model;
use crate::support::runtimes::Env;
use crate::support::{assert_mentions, model_file, skip, succeed, tool};
use crate::sys::runtimes::Runtime;

/// The variables under which the stand-ins show a model's GPUs, from a folder in the tree.
fn stand_ins(model: &Model, tree: &Tree) -> Env {
    let library = tool("stand-in-runtime", &["-shared", "-fPIC"]);
    for runtime in [Runtime::Cuda, Runtime::Rocr, Runtime::Hip, Runtime::LevelZero] {
        std::os::unix::fs::symlink(&library, tree.path().join(runtime.libraries()[0])).unwrap();
    }
    let mut gpus = Vec::new();
    for gpu in &model.gpus {
        for index in gpu.index..gpu.index + gpu.partitions.unwrap_or(1) {
            let amd = format!("GPU-{:016x}", model.unique_id(index));
            let uuid = if gpu.vendor == "amd" { amd } else { model.nvidia_uuid(index) };
            gpus.push((index, format!("{}={uuid}", gpu.pci)));
        }
    }
    gpus.sort();
    Env::from([
        ("LD_LIBRARY_PATH".into(), tree.path().display().to_string()),
        ("STAND_IN_GPUS".into(), crate::join(gpus.iter().map(|(_, gpu)| gpu), " ")),
    ])
}

/// The tree must outlast the command.
fn ask(name: &str) -> (Command, Tree, Env) {
    let model = Model::named(name);
    let tree = Tree::healthy(&model);
    let (mut command, env) = (check(&model_file(name)), stand_ins(&model, &tree));
    command.args(["--runtime", "--sysroot"]).arg(tree.path()).envs(&env);
    (command, tree, env)
}

#[test]
fn each_runtime_shows_each_gpu_alone_and_then_none() {
    for (name, runtimes) in [
        ("polaris", json!({ "CUDA": 5 })),
        ("tioga", json!({ "ROCr": 9, "HIP": 9 })),
        ("tuolumne-tpx", json!({ "ROCr": 13, "HIP": 13 })),
        ("aurora", json!({ "Level Zero": 7 })),
    ] {
        let (mut command, _tree, _) = ask(name);
        // What the caller's own variables hide is no matter.
        let (status, report) = outcome(command.env("CUDA_VISIBLE_DEVICES", "1"));
        assert_eq!((status, &report["runtimes"]), (0, &runtimes), "{report:#}");

        let (mut command, _tree, _) = ask(name);
        let (status, report) = outcome(command.env("STAND_IN_FAULT", "ignore"));
        assert_eq!((status, &report["runtimes"]), (1, &json!({})));
        assert_mentions(&report.to_string(), &["runtime-differs", "a task with no GPU"]);
    }
}

#[test]
fn a_runtime_that_has_another_gpu_under_a_name_is_caught() {
    let (mut command, _tree, env) = ask("polaris");
    let swapped =
        env["STAND_IN_GPUS"].replace(":46:", ":x:").replace(":85:", ":46:").replace(":x:", ":85:");
    let (status, report) = outcome(command.env("STAND_IN_GPUS", swapped));
    assert_eq!((status, names(&report)), (1, "runtime-differs runtime-differs".into()));
    assert_mentions(
        &report.to_string(),
        &["CUDA shows a task with GPU 1 0000:85:00.0, not 0000:46:00.0"],
    );
}

#[test]
fn a_runtime_that_hangs_crashes_or_refuses_fails_the_node() {
    for (fault, cause) in [
        ("hang", "no answer in 2 s"),
        ("hang-mute", "no answer in 2 s"),
        ("crash", "SIGABRT"),
        ("refuse", "cuInit failed with status 999"),
    ] {
        let (mut command, _tree, _) = ask("polaris");
        let timeout = if fault.starts_with("hang") { "--timeout=2" } else { "--timeout=60" };
        let (status, report) = outcome(command.arg(timeout).env("STAND_IN_FAULT", fault));
        assert_eq!(status, 1);
        assert_mentions(&report.to_string(), &["runtime-failed", cause]);
    }
}

#[test]
fn real_rocr_without_a_device_shows_none_of_tiogas_gpus() {
    let libraries = succeed(Command::new("/sbin/ldconfig").arg("-p"));
    if !libraries.contains("libhsa-runtime64.so.1") {
        return skip("tools", "ROCr is not installed");
    }
    let (mut command, _tree, _) = ask("tioga");
    let (status, report) = outcome(command.env_remove("LD_LIBRARY_PATH"));
    assert_eq!(
        (status, &report["runtimes"]["ROCr"]),
        (1, &json!(1)),
        "only for no GPU: {report:#}"
    );
    assert_mentions(&report.to_string(), &["ROCr shows a task with GPU 7"]);
    if !libraries.contains("libcuda.so.1") {
        let (mut command, _tree, _) = ask("polaris");
        assert_eq!(names(&outcome(command.env_remove("LD_LIBRARY_PATH")).1), "runtime-absent");
    }
}

#[test]
fn verify_and_a_fleets_check_ask_the_runtime_in_flux() {
    let (_, tree, env) = ask("tioga");
    let Some(flux) = RealFlux::start(&Setup { env, ..Setup::on(&model_file("tioga")) }) else {
        return;
    };
    let job = "flux run -n4 -c8 -g1 -o affinity=per-task $CHECK verify --runtime";
    let run = flux.script(&format!("flux alloc -n1 -c32 -g4 {job}"));
    assert_mentions(&run.log, &["shown by HIP for 4 tasks, and by ROCr for 4 tasks", "PASS"]);
    let run = flux.script(&format!("STAND_IN_FAULT=ignore {job}"));
    assert!(run.has_failed);
    assert_mentions(&run.log, &["FAIL runtime-differs: ROCr shows task 0"]);
    let run =
        flux.script(&format!("$CHECK check --flux --runtime --sysroot {}", tree.path().display()));
    assert_mentions(&run.log, &["ROCr for 9 tasks", "PASS"]);
}
