//! Input of any size either fits in little memory or is refused at once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::bad_input::assert_refused;
use crate::support::model::Model;
use crate::support::{affinity_check, assert_mentions, rounds, scratch, succeed};
use crate::{IdSet, Rank};

/// The command, which fails if its data outgrows 256 MiB, behind a `filter` of its output.
fn in_little_memory(arguments: &str, filter: &str) -> String {
    let script = format!(r#"ulimit -d 262144; set -o pipefail; "$0" {arguments} | {filter}"#);
    succeed(Command::new("bash").args(["-c", &script]).arg(affinity_check().get_program()))
}

/// An R with one entry for each of these lists of ranks.
fn write_r(folder: &Path, ranks: impl Iterator<Item = String>, children: Value) -> PathBuf {
    let entries = Vec::from_iter(ranks.map(|rank| json!({ "rank": rank, "children": children })));
    let execution = json!({ "nodelist": [format!("n[1-{}]", entries.len())], "R_lite": entries });
    std::fs::write(folder.join("R"), json!({ "version": 1, "execution": execution }).to_string())
        .unwrap();
    folder.join("R")
}

fn tioga() -> Value {
    json!({ "core": "0-63", "gpu": "0-7" })
}

#[test]
fn an_r_takes_memory_by_its_text_and_not_by_its_ranks() {
    let folder = scratch();
    for (first, count) in [(0, 163_840), (67_000_000, 500)] {
        let r = write_r(
            folder.path(),
            (first..first + count).rev().map(|rank| rank.to_string()),
            tioga(),
        );
        let plan = format!("plan --topology tioga --resources {} -n {}", r.display(), 4 * count);
        assert_mentions(
            &in_little_memory(&plan, "cat"),
            &[&format!("(ranks {first}-{})", first + count - 1)],
        );
    }
    let r = write_r(folder.path(), (0..500).map(|_| "0-67000000".to_owned()), tioga());
    assert_refused(
        &["plan", "--topology=tioga", "-n4", "--resources", r.to_str().unwrap()],
        &["limit"],
    );
}

#[test]
fn a_graph_is_written_without_being_held() {
    let (folder, nodes) = (scratch(), 32_768);
    let r = write_r(folder.path(), (0..nodes).map(|rank| rank.to_string()), tioga());
    let graph = format!("resources tioga --resources {} --scheduler jgf --level numa", r.display());
    // Some 400 MB: a node, 4 domains, 64 cores and 8 GPUs, each a vertex and an edge.
    assert_eq!(in_little_memory(&graph, "wc -l").trim(), (2 * 77 * nodes + 4).to_string());
}

#[test]
fn tasks_that_all_see_everything_are_limited() {
    let file = scratch();
    let file = file.path().join("node.xml");
    let model = (0..64).fold(Model::shaped([2, 4, 8, 16, 1]), |model, gpu| {
        model.with_gpu("amd", gpu, &format!("l3 {gpu}"))
    });
    std::fs::write(&file, model.xml()).unwrap();
    let plan = ["plan", "-n65536", "--topology", file.to_str().unwrap()];
    for (option, seen) in [
        ("visible=all", "64 GPUs"),
        ("gpu-affinity=on", "64 GPUs"),
        ("helper-cores=1", "65536 helper cores"),
        ("cpu-affinity=on", "1024 cores"),
        ("gpu-affinity=map:0;1", "64 GPUs"),
        ("cpu-affinity=map:0;1", "64 GPUs"),
    ] {
        assert_refused(&[&plan[..], &["-o", option]].concat(), &["65536 tasks", seen, "limit"]);
    }
    assert_eq!(in_little_memory(&plan.join(" "), "grep -c near").trim(), "65536");
}

#[test]
fn sets_of_ids_agree_with_sets_of_numbers() {
    let numbers = |set: &IdSet<Rank>| Vec::from_iter(set.iter().map(|rank| rank.0));
    for seed in rounds(2000) {
        let mut rng = Rng::with_seed(seed);
        let span = rng.u32(1..200);
        let lists =
            [(); 2].map(|()| Vec::from_iter((0..rng.u32(..2 * span)).map(|_| rng.u32(..span))));
        let [a, b] = lists.each_ref().map(|list| IdSet::from_iter(list.iter().copied().map(Rank)));
        let [x, y] = lists.map(BTreeSet::from_iter);
        assert_eq!(numbers(&a.without(&b)), Vec::from_iter(&x - &y));
        assert_eq!(numbers(&a.within(&b)), Vec::from_iter(&x & &y));
        assert_eq!(numbers(&a.clone().with(&b)), Vec::from_iter(&x | &y));
        assert_eq!(IdSet::union([&a, &b]), a.clone().with(&b));
        assert_eq!(
            (a.len(), a.intersects(&b), a.is_subset(&b)),
            (x.len(), !x.is_disjoint(&y), x.is_subset(&y))
        );
        assert!((0..=span).all(|number| a.contains(Rank(number)) == x.contains(&number)));
        assert_eq!(IdSet::from_words(&a.to_words()), a);
        assert_eq!(
            format!("{b},{a}").trim_matches(',').parse::<IdSet<Rank>>().unwrap(),
            a.with(&b)
        );
    }
}
