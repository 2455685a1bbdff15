//! The health check on a node whose kernel files are modelled: no false alarm, and no missed fault.

use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use crate::bad_input::assert_refused;
use crate::check::{check, names, outcome, verdict};
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::instance::{Setup, resource_set};
use crate::support::model::Model;
use crate::support::{affinity_check, assert_mentions, model_file, scratch, site_file, skip};

const GPU: &str = "0000:46:00.0";
const INFORMATION: &str = "proc/driver/nvidia/gpus/0000:46:00.0/information";
const NIC: &str = "0000:c8:00.0";
const COUNTS: &str = "gpus = 4\nnics = 2\ngpu-link = 31\nmemory = 120\ngpu-numa = [3, 2, 1, 0]";

/// The same XML from an hwloc without GPU back ends, as distributions ship it.
fn without_back_ends(xml: &str) -> String {
    let mut is_inside = false;
    let is_kept = |line: &&str| {
        let was_inside = is_inside || line.contains("osdev_type=\"1\"");
        is_inside = was_inside && !line.contains("</object>");
        !was_inside
    };
    crate::join(xml.lines().filter(is_kept), "\n")
}

fn set_mode(file: &Path, mode: u32) {
    std::fs::set_permissions(file, PermissionsExt::from_mode(mode)).unwrap();
}

fn cap(tree: &Tree, speed: &str) {
    tree.link(GPU, "max_link_speed", speed);
    tree.link(GPU, "current_link_speed", speed);
}

/// What a case is called, what happens to the node, and the findings that must fail it.
type Case = (&'static str, fn(&Tree), &'static str);

const CASES: [Case; 23] = [
    ("nothing", |_| {}, ""),
    ("an idle GPU slows its link", |tree| tree.link(GPU, "current_link_speed", "2.5 GT/s"), ""),
    ("a GPU of 32 lanes is in a slot of 16", |tree| tree.link(GPU, "max_link_width", "32"), ""),
    ("the kernel keeps a little more memory", |tree| tree.memory(2, 125), ""),
    ("the driver has yet to make its files", |tree| tree.remove("dev"), ""),
    ("half of a domain's memory is gone", |tree| tree.memory(2, 64), "memory-lost"),
    ("a NIC is a virtual function", |tree| tree.link(NIC, "current_link_width", "0"), ""),
    (
        "a GPU is faster than its port claims",
        |tree| tree.link(GPU, "../max_link_speed", "8.0 GT/s"),
        "",
    ),
    ("a GPU can only reach a resting speed", |tree| cap(tree, "5.0 GT/s"), "link-degraded"),
    (
        "a NIC has left the bus",
        |tree| tree.remove(&format!("sys/bus/pci/devices/{NIC}")),
        "port-down",
    ),
    ("the NICs have lost their driver", |tree| tree.remove("sys/class/infiniband"), "port-down"),
    (
        "users can only read a GPU",
        |tree| set_mode(&tree.path().join("dev/nvidia1"), 0o644),
        "gpu-closed",
    ),
    ("all of a domain's memory is gone", |tree| tree.memory(2, 0), "memory-lost"),
    ("a port is down", |tree| tree.port("mlx5_1", "1: DOWN"), "port-down"),
    ("a port has no subnet manager", |tree| tree.port("mlx5_0", "2: INIT"), "port-down"),
    ("a GPU has lost lanes", |tree| tree.link(GPU, "current_link_width", "8"), "link-degraded"),
    ("a GPU's link can no longer be fast", |tree| cap(tree, "8.0 GT/s"), "link-degraded"),
    ("a NIC has slowed", |tree| tree.link(NIC, "current_link_speed", "8.0 GT/s"), "link-degraded"),
    ("a device file is gone", |tree| tree.remove("dev/nvidia1"), "gpu-closed"),
    (
        "only root can open one",
        |tree| set_mode(&tree.path().join("dev/nvidia1"), 0o600),
        "gpu-closed",
    ),
    (
        "the driver cannot identify a GPU",
        |tree| {
            let text = std::fs::read_to_string(tree.path().join(INFORMATION)).unwrap();
            tree.write(INFORMATION, text.replace("NVIDIA H200", "Unknown"));
        },
        "gpu-unknown",
    ),
    (
        "the driver has lost a GPU",
        |tree| tree.remove(INFORMATION.rsplit_once('/').unwrap().0),
        "gone",
    ),
    ("there is no driver", |tree| tree.remove("proc"), "gone"),
];

#[test]
fn each_case_gets_its_verdict_with_and_without_back_ends_and_an_expect_file() {
    let (model, folder) = (Model::named("polaris"), scratch());
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let full = file("full.xml", &model.xml());
    let bare = file("bare.xml", &without_back_ends(&model.xml()));
    let counts = file("counts.toml", COUNTS);
    for (case, happen, wanted) in CASES {
        let tree = Tree::healthy(&model);
        happen(&tree);
        for (node, gone) in [(&full, "topology-stale"), (&bare, "gpu-no-driver")] {
            for expect in [None, Some(&full), Some(&bare), Some(&counts)] {
                let mut command = check(node);
                command.arg("--sysroot").arg(tree.path());
                command.args(expect.map(|file| format!("--expect={}", file.display())));
                let (status, report) = outcome(&mut command);
                let failures = report["findings"].as_array().unwrap().iter();
                let failures = failures.filter(|finding| finding["severity"] == "fail");
                let mut failures =
                    Vec::from_iter(failures.map(|finding| finding["name"].as_str().unwrap()));
                failures.retain(|&name| name != "expectation-not-met");
                failures.dedup();
                assert_eq!(
                    (status, failures.join(" ")),
                    (i32::from(!wanted.is_empty()), wanted.replace("gone", gone)),
                    "{case}: {command:?}\n{report:#}"
                );
            }
        }
    }
}

#[test]
fn amd_intel_and_slingshot_devices_are_missed_too() {
    let aurora = Model::named("aurora");
    let card = format!("sys/bus/pci/devices/{}", aurora.gpus[0].pci);
    for (name, file, text, wanted) in [
        ("tioga", "dev/kfd", None, "gpu-closed"),
        ("tioga", "sys/class/net/hsi0", None, "port-down"),
        ("tioga", "sys/class/net/hsi0/operstate", Some("lowerlayerdown"), "port-down"),
        ("aurora", &card, None, "gpu-no-driver"),
    ] {
        let tree = Tree::healthy(&Model::named(name));
        let found = || verdict(check(&model_file(name)).arg("--sysroot").arg(tree.path()));
        assert_eq!(found().0, 0, "{name}");
        text.map_or_else(|| tree.remove(file), |text| tree.write(file, text));
        assert!(found().0 == 1 && found().1.starts_with(wanted), "{file}: {:?}", found());
    }
}

#[test]
fn the_site_files_that_the_plugins_are_told_of_are_checked() {
    let site = site_file("nonsense = 1");
    let lua = format!(
        "plugin.load {{ file = 'libjob_affinity.so', conf = {{ config = {:?} }} }}",
        site.path()
    );
    let initrc = site_file(&lua);
    let option = format!("-Sconf.shell_initrc={}", initrc.path().display());
    if let Some(flux) = RealFlux::start_with(&Setup::on(&model_file("tioga")).stock(), &[&option]) {
        assert_mentions(&flux.script("$CHECK").log, &["FAIL site-file", "nonsense"]);
    }
    let folder = scratch();
    let line = format!("optional /libjob_affinity.so config={}", site.path().display());
    for (name, text) in [("slurm.conf", ""), ("plugstack.conf", &line)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let (_, report) = outcome(affinity_check().env("SLURM_CONF", folder.path().join("slurm.conf")));
    assert_mentions(&report.to_string(), &["site-file", "nonsense"]);
}

/// The node was read after the damage, as it is by a prolog outside Flux, so only a good node can tell.
#[test]
fn a_fault_that_the_topology_has_too_fails_against_what_is_expected() {
    let (model, folder) = (Model::named("polaris"), scratch());
    let (node, good) = (folder.path().join("node.xml"), site_file(&model.xml()));
    let memory = format!("local_memory=\"{}\"", 128u64 << 30);
    let half = format!("local_memory=\"{}\"", 64u64 << 30);
    let halve: fn(&Tree) = |tree| tree.memory(0, 64);
    for (from, to, happen, evidence) in [
        (&memory[..], &half[..], halve, "64.0 GiB of memory"),
        (&memory, "local_memory=\"0\"", |tree| tree.memory(0, 0), "0.0 GiB of memory"),
        (
            "name=\"mlx5_0\" osdev_type=\"3\"",
            r#"name="mlx5_0" osdev_type="3"><info name="Port1State" value="1"/></object>
               <object type="OSDev" name="ib0" osdev_type="2""#,
            |tree| tree.port("mlx5_0", "1: DOWN"),
            "",
        ),
    ] {
        let tree = Tree::healthy(&model);
        happen(&tree);
        std::fs::write(&node, model.xml().replacen(from, to, 1)).unwrap();
        let (status, alone) = verdict(check(&node).arg("--sysroot").arg(tree.path()));
        assert_eq!((status, alone.is_empty()), (0, false), "alone, {to} is a warning");
        for expect in [&good, &site_file(COUNTS)] {
            let (status, report) = outcome(check(&node).arg("--expect").arg(expect.path()));
            assert_eq!(status, 1, "{to}");
            assert_mentions(&report.to_string(), &["expectation-not-met", evidence]);
        }
    }
}

#[test]
fn what_flux_counts_fails_a_node_only_where_flux_is_in_play() {
    let node = site_file(&without_back_ends(&Model::named("polaris").xml()));
    assert_eq!(verdict(&mut check(node.path())), (0, "gpu-uncounted uuid-absent".into()));
    let resources = site_file(&resource_set(1, "0-31", "").to_string());
    assert_eq!(verdict(check(node.path()).arg("--resources").arg(resources.path())).0, 1);
}

#[test]
fn a_recording_is_not_judged_by_the_environment_of_whoever_checks_it() {
    let mut command = affinity_check();
    command.args(["check", "tioga"]).env("HWLOC_THISSYSTEM_ALLOWED_RESOURCES", "1");
    command.env("ROCR_VISIBLE_DEVICES", "1").env("HWLOC_THISSYSTEM", "1");
    let (status, report) = outcome(&mut command);
    assert_eq!((status, names(&report)), (0, String::new()));
    assert_mentions(&report["shapes"].to_string(), &["64 cores"]);
}

#[test]
fn a_site_skips_a_finding_or_changes_its_severity() {
    let model = Model::named("polaris");
    let (node, tree) = (site_file(&without_back_ends(&model.xml())), Tree::healthy(&model));
    tree.port("mlx5_0", "1: DOWN");
    let rules = site_file("[severity]\nwarn = [\"port-down\"]\nskip = [\"gpu-uncounted\"]");
    let rules = format!("--expect={}", rules.path().display());
    for (flags, status, found) in [
        (&[][..], 1, "port-down gpu-uncounted"),
        (&["--skip=port-down,gpu-uncounted"], 0, ""),
        (&["--warn=port-down"], 0, "gpu-uncounted port-down"),
        (&["--skip=port-down", "--fail=gpu-uncounted"], 1, "gpu-uncounted"),
        (&[&rules], 0, "port-down"),
        (&[&rules, "--fail=port-down"], 1, "port-down"),
    ] {
        let seen = verdict(check(node.path()).arg("--sysroot").arg(tree.path()).args(flags));
        assert_eq!(seen, (status, found.into()), "{flags:?}");
    }
    assert_refused(&["check", "tioga", "--skip=port-dwn"], &["port-dwn", "port-down"]);
}

#[test]
fn an_expect_file_that_cannot_fail_is_refused() {
    for (text, cause) in [
        ("", "expects nothing"),
        ("# gpus = 8\n", "expects nothing"),
        ("[severity]\n", "expects nothing"),
        ("gpu-link = nan", "above 0"),
        ("gpu-link = 0", "above 0"),
        ("memory = -inf", "above 0"),
    ] {
        let file = site_file(text);
        assert_refused(&["check", "tioga", "--expect", file.path().to_str().unwrap()], &[cause]);
    }
}

#[test]
fn a_site_file_and_a_record_folder_must_serve_every_user() {
    if crate::sys::user_id() != 0 {
        return skip("slurm", "only root can own a site's files");
    }
    let folder = scratch();
    set_mode(folder.path(), 0o755);
    let records = folder.path().join("records");
    let site = site_file(&format!("record = {records:?}"));
    let found = || {
        let (_, report) = outcome(affinity_check().args(["check", "--config"]).arg(site.path()));
        let findings = report["findings"].as_array().unwrap().iter();
        let own = findings.filter(|it| it["name"] == "site-file" || it["name"] == "record-folder");
        crate::join(
            own.map(|it| format!("{} {}", it["severity"], it["name"]).replace('"', "")),
            ", ",
        )
    };
    assert_eq!(found(), "fail record-folder");
    std::fs::create_dir(&records).unwrap();
    for (mode, wanted) in [(0o755, "fail record-folder"), (0o1777, "")] {
        set_mode(&records, mode);
        assert_eq!(found(), wanted);
    }
    set_mode(site.path(), 0o640);
    assert_eq!(found(), "fail site-file");
    chown(site.path(), Some(1), None).unwrap();
    assert_eq!(found(), "fail site-file", "as the instance's owner may have written it");
    chown(site.path(), None, Some(100)).unwrap();
    assert_eq!(found(), "warn site-file", "every user may be in that group");
}
