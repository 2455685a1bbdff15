//! `affinity-check check` on many nodes.

use std::path::Path;

use serde_json::json;

use crate::check::{check, names, outcome};
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::instance::Setup;
use crate::support::model::Model;
use crate::support::{assert_mentions, model_file, repository, scratch, succeed, text};

fn write_fleet(
    folder: &Path,
    nodes: u32,
    change: impl Fn(u32, &mut Model) -> Option<(&'static str, &'static str)>,
) {
    for number in 1..=nodes {
        let mut model = Model { serial: number, ..Model::named("tioga") };
        let (from, to) = change(number, &mut model).unwrap_or(("", ""));
        std::fs::write(
            folder.join(format!("tioga{number}.xml")),
            model.xml().replacen(from, to, 1),
        )
        .unwrap();
    }
}

#[test]
fn a_fleet_names_its_odd_nodes_and_what_differs() {
    let folder = scratch();
    write_fleet(folder.path(), 30, |_, _| None);
    assert_mentions(&succeed(&mut check(folder.path())), &["30 of 30 nodes have 64 cores", "PASS"]);
    write_fleet(folder.path(), 30, |number, model| {
        match number {
            9..=11 => drop(model.gpus.remove(2)),
            14 => model.gpus[0].at = "l3 7".into(),
            20 => return Some(("31.507692", "15.753846")),
            25 => model.serial = 26,
            _ => {}
        }
        None
    });
    let (status, report) = outcome(&mut check(folder.path()));
    assert_eq!((status, &report["failed"]), (1, &json!("tioga[9-11,14,20,25-26]")));
    std::fs::write(folder.path().join("tioga2.xml"), "<topology").unwrap();
    let output = check(folder.path()).output().unwrap();
    let report = text(&output.stdout);
    assert_mentions(
        &report,
        &[
            "odd-node on tioga[9-11]: 7 GPUs, not 8; 0 GPUs at NUMA 1, cores 16-23, not 1",
            "odd-node on tioga14: 0 GPUs at NUMA 0, cores 0-7, not 1; 2 GPUs at NUMA 3, cores 56-63, not 1",
            "odd-node on tioga20: a GPU link of 15.8 GB/s at NUMA 0, cores 0-7, not 31.5",
            "uuid-on-two-nodes on tioga[25-26]",
            "UNREADABLE",
            "tioga2.xml",
        ],
    );
    assert!(
        output.status.code() == Some(2) && report.lines().count() <= 13 && output.stderr.is_empty(),
        "{report}"
    );
}

#[test]
fn a_running_instance_is_checked_rank_by_rank() {
    let folder = scratch();
    write_fleet(folder.path(), 4, |number, model| model.gpus.pop_if(|_| number == 3).and(None));
    let nodes = (1..=4).map(|number| folder.path().join(format!("tioga{number}.xml"))).collect();
    let Some(flux) =
        RealFlux::start_with(&Setup { nodes, ..Setup::default() }, &["--test-exit-mode=leader"])
    else {
        return;
    };
    let check = || {
        let mut command = flux.command(env!("CARGO_BIN_EXE_affinity-check"));
        command.args(["check", "--flux"]);
        command
    };
    assert_eq!(outcome(check().args(["--ranks", "0-1"])).0, 0);
    let offline = "flux resource status -s offline -no {ranks} | grep -q 3";
    assert!(
        !flux
            .script(&format!("flux overlay disconnect 3; until {offline}; do sleep 0.1; done"))
            .has_failed
    );
    let (status, report) = outcome(&mut check());
    assert_eq!(
        (status, &report["nodes"], &report["failed"]),
        (1, &json!(3), &json!("2")),
        "{report:#}"
    );
    assert_eq!(report["down"], crate::sys::hostname());
}

#[test]
fn each_node_is_compared_with_its_own_kind() {
    let lose_gpu: fn(&mut Model) = |model| drop(model.gpus.pop());
    let halve: fn(&mut Model) = |model| model.gpus.truncate(4);
    let keep: fn(&mut Model) = |_| {};
    // Beside tioga[1-40]: the first and last of more nodes, with their model and how it is changed.
    for (case, more, failed) in [
        ("another machine", &[("tioga", 41, 42, "polaris", keep)][..], ""),
        ("a lone node of it", &[("tioga", 41, 41, "polaris", keep)], ""),
        ("a smaller model", &[("tioga", 41, 42, "tioga", halve)], ""),
        ("nodes without GPUs", &[("tioga", 41, 43, "tioga", |model| model.gpus.clear())], ""),
        ("a node that is named apart", &[("login", 41, 41, "tioga", halve)], ""),
        ("a node with half of its GPUs", &[("tioga", 41, 41, "tioga", halve)], "tioga41"),
        ("a lone name that has lost one", &[("other", 41, 41, "tioga", lose_gpu)], "other41"),
        ("two that have lost one", &[("tioga", 41, 42, "tioga", lose_gpu)], "tioga[41-42]"),
        (
            "one of the smaller kind that has",
            &[("tioga", 41, 44, "polaris", keep), ("tioga", 45, 45, "polaris", lose_gpu)],
            "tioga45",
        ),
        (
            "one of the smaller model that has",
            &[
                ("tioga", 41, 44, "tioga", halve),
                ("tioga", 45, 45, "tioga", |it| it.gpus.truncate(3)),
            ],
            "tioga45",
        ),
        ("less memory", &[("tioga", 41, 41, "tioga", |model| model.gib_per_numa /= 2)], "tioga41"),
        (
            "a kind with less memory",
            &[("tioga", 41, 50, "tioga", |model| model.gib_per_numa /= 2)],
            "",
        ),
        (
            "a kind with more memory",
            &[("tioga", 41, 90, "tioga", |model| model.gib_per_numa *= 2)],
            "",
        ),
        (
            "named for its memory",
            &[("small", 41, 41, "tioga", |model| model.gib_per_numa /= 2)],
            "",
        ),
    ] {
        let folder = scratch();
        write_fleet(folder.path(), 40, |_, _| None);
        for &(name, first, last, kind, change) in more {
            for serial in first..=last {
                let mut model = Model { serial, ..Model::named(kind) };
                change(&mut model);
                std::fs::write(folder.path().join(format!("{name}{serial}.xml")), model.xml())
                    .unwrap();
            }
        }
        let (_, report) = outcome(&mut check(folder.path()));
        assert_eq!(report["failed"], failed, "{case}: {report:#}");
    }
}

#[test]
fn no_more_than_a_stated_share_is_to_be_drained() {
    let folder = scratch();
    for (broken, flags, drain) in
        [(2, &[][..], "tioga[1-2]"), (3, &[], ""), (3, &["--drain-limit=10"], "tioga[1-3]")]
    {
        write_fleet(folder.path(), 40, |number, model| {
            model.gpus.pop_if(|_| number <= broken).and(None)
        });
        let (status, report) = outcome(check(folder.path()).args(flags));
        assert_eq!((status, &report["drain"]), (1, &json!(drain)));
    }
}

#[test]
fn the_manuals_snippet_drains_the_node_that_has_lost_a_gpu() {
    let folder = scratch();
    write_fleet(folder.path(), 3, |number, model| model.gpus.pop_if(|_| number == 2).and(None));
    let nodes = (1..=3).map(|number| folder.path().join(format!("tioga{number}.xml"))).collect();
    let Some(flux) = RealFlux::start(&Setup { nodes, ..Setup::default() }) else { return };
    let page = std::fs::read_to_string(repository().join("docs/check.md")).unwrap();
    let snippet = page.split("\n\n").find(|block| block.contains("flux resource drain")).unwrap();
    let snippet = snippet.replace("(affinity-check", "($CHECK");
    let run = flux.script(&format!("{snippet}\nflux resource drain -no drained={{ranks}}"));
    assert_mentions(&run.log, &["drained=1\n"]);
}

#[test]
fn under_flux_each_nodes_drivers_are_asked_as_they_are_now() {
    let (model, polaris) = (Model::named("polaris"), model_file("polaris"));
    let Some(flux) = RealFlux::start(&Setup::on(&polaris)) else { return };
    let tree = Tree::healthy(&model);
    let found = || {
        let mut command = flux.command(env!("CARGO_BIN_EXE_affinity-check"));
        let (status, report) =
            outcome(command.args(["check", "--flux", "--sysroot"]).arg(tree.path()));
        (status, names(&report))
    };
    assert_eq!(found(), (0, String::new()));
    tree.link("0000:46:00.0", "current_link_width", "4");
    assert_eq!(found(), (1, "link-degraded".into()));
    tree.remove("proc");
    assert_eq!(found(), (1, "topology-stale link-degraded".into()));
}
