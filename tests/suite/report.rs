//! `affinity-check report`, on generated records.

use std::path::Path;

use crate::record::Record;
use serde_json::{Value, json};

use crate::command_line::report;
use crate::support::{affinity_check, assert_mentions, repository, scratch, succeed, text};

const VERSION_1: &str = "tests/data/record-v1.json";

fn version_1() -> Value {
    serde_json::from_str(&std::fs::read_to_string(repository().join(VERSION_1)).unwrap()).unwrap()
}

/// Reports on a folder of records.
fn of(records: &[Value], format: &str) -> String {
    let folder = scratch();
    for (number, record) in records.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}.json")), record.to_string()).unwrap();
    }
    succeed(affinity_check().args(["report", "--format", format]).arg(folder.path()))
}

fn json_of(records: &[Value]) -> Value {
    serde_json::from_str(&of(records, "json")).unwrap()
}

/// 16 nodes of 64 cores and 4 GPUs, for 64 tasks of one core and one GPU.
fn sixteen_nodes() -> Vec<Value> {
    let node = |node: usize| {
        let mut record = version_1();
        let task = |id: usize| {
            json!({ "rank": 4 * node + id, "cores": (16 * id).to_string(), "gpus": [id], "locality": "near",
                "start": 1798000001.0, "end": 1798000011.0, "exit_status": 0 })
        };
        record["job"] = json!({ "launcher": "flux", "id": "f1", "run": "", "name": "ensemble", "nodes": 16, "tasks": 64, "cores_per_task": 1, "gpus_per_task": 1 });
        record["allocation"] = json!({ "cores": "0-63", "cpus": "0-63", "gpus": Vec::from_iter((0..4).map(|index| json!({ "index": index }))) });
        (record["node"], record["node_index"], record["cpu_seconds"]) =
            (json!(format!("n{node}")), json!(node), json!(40));
        record["tasks"] = (0..4).map(task).collect();
        record
    };
    (0..16).map(node).collect()
}

/// Whatever `old` has is in `new` too.
fn assert_holds(new: &Value, old: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, old)| assert_holds(&new[key], old)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old))
        }
        _ => assert_eq!(new, old),
    }
}

#[test]
fn a_version_1_record_opens_whole_and_its_sums_are_right() {
    let file = repository().join(VERSION_1);
    let record = Record::parse(&std::fs::read_to_string(&file).unwrap()).unwrap();
    assert_eq!(Record::parse(&json!(record).to_string()).unwrap(), record);
    assert_holds(&json!(record), &version_1());
    let total = &report(&["report", file.to_str().unwrap()])["total"];
    assert_eq!(total["core_seconds"], json!({ "allocated": 176.0, "held": 144.0, "used": 80.0 }));
    assert_eq!(total["gpu_seconds"], json!({ "allocated": 22.0, "held": 18.0 }));
    assert_eq!(
        ["run_time", "before_first_task", "after_last_task"].map(|key| total[key].as_f64()),
        [11.0, 0.5, 0.5].map(Some)
    );
}

#[test]
fn a_thousand_cores_for_64_tasks_are_explained() {
    let text = of(&sixteen_nodes(), "text");
    assert_mentions(
        &text,
        &[
            "1,024 cores on 16 nodes for 64 one-core tasks: the request of one GPU a task set the node count",
            "11264 core-seconds: 6% held by tasks, 6% used",
            "704 GPU-seconds: 91% held by tasks\n",
        ],
    );
    assert_eq!(json_of(&sixteen_nodes())["jobs"][0]["findings"].as_array().unwrap().len(), 1);
    assert_eq!(json_of(&[version_1()])["jobs"][0]["findings"][0]["name"], "failed");
}

#[test]
fn far_gpus_a_straggler_and_a_missing_node_are_found() {
    let mut records = sixteen_nodes();
    records.remove(5);
    records[0]["tasks"][1]["locality"] = json!("far");
    (records[2]["tasks"][3]["end"], records[2]["end"]) = (json!(1798000031.0), json!(1798000031.5));
    assert_mentions(
        &of(&records, "text"),
        &[
            "1 of 60 tasks had no core",
            "task 11 on n2 ran 30.0 s",
            "1 of 16 nodes left no record (number 5",
        ],
    );
}

#[test]
fn what_tasks_share_and_a_copied_record_count_once() {
    let mut record = version_1();
    (record["tasks"][1]["cores"], record["tasks"][1]["gpus"]) = (json!("4-11"), json!([0]));
    record["tasks"][1]["end"] = json!(1798000011.5);
    let total = &json_of(&[record.clone(), record])["total"];
    assert_eq!(
        [&total["core_seconds"]["held"], &total["gpu_seconds"]["held"]],
        [4.0 * 10.0 + 8.0 * 10.5, 10.5]
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let mut record = version_1();
    record["job"]["name"] = json!("=cmd|\"a\",<b>&\n\u{1b}[2J");
    let [csv, svg, text] =
        ["csv", "svg", "text"].map(|format| of(std::slice::from_ref(&record), format));
    let rows: Vec<csv::StringRecord> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!(
        (rows.len(), &rows[0][1], &rows[1][10]),
        (2, "'=cmd|\"a\",<b>&\\n\\u{1b}[2J", "[8-15]")
    );
    assert_mentions(&svg, &["&lt;b&gt;&amp;"]);
    assert_eq!(svg.matches("<polygon").count(), 6);
    assert!(!(svg + &text).contains('\u{1b}'));
}

#[test]
fn a_damaged_or_newer_record_is_named_and_the_rest_are_reported() {
    let (folder, whole) = (scratch(), version_1().to_string());
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("whole.json", &format!("\u{feff}{:#}", version_1()).replace('\n', "\r\n"));
    write("cut.json", &whole[..200]);
    write("newer.json", r#"{"version": 3, "shape": "other"}"#);
    write("gpu.json", &whole.replace("\"gpus\":[1]", "\"gpus\":[2]"));
    let run = |path: &Path| affinity_check().arg("report").arg(path).output().unwrap();
    let output = run(folder.path());
    assert!(output.status.success());
    assert_mentions(
        &text(&output.stderr),
        &[
            "cut.json: not a whole record",
            "newer.json: a record of version 3",
            "gpu.json: a damaged",
        ],
    );
    assert_mentions(&text(&output.stdout), &["1 job", "solver"]);
    assert_eq!(run(&folder.path().join("cut.json")).status.code(), Some(2));
}

#[test]
fn mutated_records_never_crash_a_report() {
    let folder = scratch();
    for seed in crate::support::rounds(3000) {
        let mut record = version_1();
        record["job"]["id"] = json!(format!("f{}/f{seed}", seed / 3));
        let mutated = crate::fuzz::mutate(&mut fastrand::Rng::with_seed(seed), &record.to_string());
        std::fs::write(folder.path().join(format!("{seed}.json")), mutated).unwrap();
    }
    for format in ["text", "json", "csv", "svg"] {
        let output =
            succeed(affinity_check().args(["report", "--format", format]).arg(folder.path()));
        assert!(!output.contains("NaN"), "{format}");
    }
}

#[test]
fn an_ensemble_reads_in_one_screen_with_its_failures_first() {
    let member = |number: usize| {
        let mut record = version_1();
        (record["job"]["id"], record["job"]["name"]) =
            (json!(format!("f{number}")), json!(format!("md-{number}")));
        record["tasks"][1]["exit_status"] = json!(if number == 7 { 137 } else { 0 });
        record["allocation"]["gpus"][1]["busy_seconds"] =
            json!(if number < 40 { 0.5 } else { 9.0 });
        record
    };
    let records = Vec::from_iter((0..43).map(member));
    let summary = of(&records, "text");
    assert_mentions(
        &summary,
        &[
            "43 jobs on 1 node in 11.00 s; 1 failed",
            "\n\nfailed: 1 job (1 md-7)",
            "task 1 on tioga-model ended with status 137",
            "gpus-idle: 40 jobs (40 md-#)",
            "\nmd-#  43 ",
        ],
    );
    assert!(summary.lines().count() < 16, "{summary}");
    assert_mentions(&of(&records, "svg"), &["tioga-model GPU 5", ">md-42<"]);
}

#[test]
fn the_timeline_draws_what_was_sampled() {
    let mut record = version_1();
    let sample = json!({ "time": 1798000006.0, "cpu_seconds": 80.0, "memory_bytes": 0, "gpu_busy_seconds": [] });
    let heights = |record: &Value| {
        let svg = of(std::slice::from_ref(record), "svg");
        let used =
            svg.lines().filter(|line| line.starts_with("<polygon")).nth(2).unwrap().to_owned();
        let corners = Vec::from_iter(used.split('"').nth(1).unwrap().split(' '));
        let y = |at: usize| corners[at].split(',').nth(1).unwrap().parse::<f64>().unwrap();
        [1, 3].map(|quarter| y(0) - y(corners.len() * quarter / 4))
    };
    let [even, _] = heights(&record);
    record["samples"] = json!([sample]);
    assert_eq!(heights(&record), [2.0 * even, 0.0]);
    assert_eq!(json_of(&[record])["total"]["core_seconds"]["used"], 80.0);
}

#[test]
fn threads_that_were_kept_on_one_cpu_are_found() {
    let mut record = version_1();
    for (threads, cpus, found) in [(16, "0", true), (1, "0", false), (16, "0-7,64-71", false)] {
        let task = &mut record["tasks"][0];
        (task["busy"], task["cpu_seconds"]) =
            (json!({"threads": threads, "cpus": cpus}), json!(9.9));
        let text = of(std::slice::from_ref(&record), "text");
        assert_eq!(text.contains("kept its 16 busy threads on CPU 0"), found, "{text}");
    }
}
