//! Cases from public bug reports, on models and recordings.

use std::path::Path;

use crate::exec::on_node;
use crate::node::Node;
use crate::plan::far_gpus;

use crate::support::{
    assert_mentions, node, placed, planned, recording, request, site_file, values, versions_of,
};

pub const TIOGA_ORDER: [usize; 8] = [4, 5, 2, 3, 6, 7, 0, 1];

pub fn nodes(name: &str) -> impl Iterator<Item = Node> {
    versions_of(name).into_iter().map(|file| node(&file))
}

/// The summary of `count` tasks, where `task` gives each one's first core, last core and GPU.
pub fn table(count: usize, task: impl Fn(usize) -> (usize, usize, usize)) -> String {
    let row = |(first, last, gpu)| {
        if first == last { format!("{first}:{gpu}") } else { format!("{first}-{last}:{gpu}") }
    };
    (0..count).map(task).map(row).collect::<Vec<_>>().join(" ")
}

#[test]
fn case_1_a_whole_tioga_node() {
    for tioga in nodes("tioga") {
        assert_eq!(placed(&tioga, "all", "all", 4, ""), "0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1");
        assert_eq!(
            placed(&tioga, "all", "all", 8, ""),
            table(8, |i| (8 * i, 8 * i + 7, TIOGA_ORDER[i]))
        );
    }
}

#[test]
fn case_2_the_allocation_makes_gpus_far() {
    for tioga in nodes("tioga") {
        assert_eq!(placed(&tioga, "56-59", "0-3", 4, ""), "56:4 57:5 58:2 59:3");
        assert_eq!(placed(&tioga, "60-63", "4-7", 4, ""), "60:6 61:7 62:0 63:1");
        let request = request(&tioga, "60-63", "4-7", 4, "");
        let notes = far_gpus(&tioga, &request, &crate::support::plan(&tioga, &request).unwrap());
        assert_eq!(notes.len(), 3);
        assert_mentions(&notes[2], &["to be near", "-x"]);
        assert_mentions(
            &notes[0],
            &["GPU 6 (id 4) is far", "NUMA 2", "allocation has cores only in NUMA 3"],
        );
    }
}

#[test]
fn case_6_more_and_fewer_tasks_than_gpus() {
    for tioga in nodes("tioga") {
        assert_eq!(
            placed(&tioga, "all", "all", 16, ""),
            table(16, |i| (4 * i, 4 * i + 3, TIOGA_ORDER[i / 2]))
        );
        let plan = crate::support::plan(&tioga, &request(&tioga, "all", "all", 3, "")).unwrap();
        let mut counts: Vec<usize> = plan.tasks.iter().map(|task| task.gpus.len()).collect();
        counts.sort();
        assert_eq!(counts, [2, 3, 3]);
    }
}

#[test]
fn case_7_four_jobs_share_tuolumne() {
    for spx in nodes("tuolumne-spx") {
        for job in 0..4 {
            let (first, gpu) = (24 * job, job.to_string());
            assert_eq!(
                placed(&spx, &format!("{first}-{}", first + 23), &gpu, 24, ""),
                table(24, |i| (first + i, first + i, job))
            );
        }
    }
}

#[test]
fn case_12_each_task_has_a_partition_of_its_socket() {
    for cpx in nodes("tuolumne-cpx") {
        assert_eq!(placed(&cpx, "all", "all", 24, ""), table(24, |i| (4 * i, 4 * i + 3, i)));
    }
    for tpx in nodes("tuolumne-tpx") {
        assert_eq!(placed(&tpx, "all", "all", 12, ""), table(12, |i| (8 * i, 8 * i + 7, i)));
        assert_eq!(
            placed(&tpx, "all", "all", 4, ""),
            "0-23:0,1,2 24-47:3,4,5 48-71:6,7,8 72-95:9,10,11"
        );
    }
}

#[test]
fn case_20_per_task_cpus_with_all_gpus() {
    for tioga in nodes("tioga") {
        assert_eq!(
            placed(&tioga, "0-31", "0-3", 2, "cpu-affinity=per-task on"),
            "0-15:2,3,4,5 16-31:2,3,4,5"
        );
    }
}

#[test]
fn case_15_a_program_that_reads_the_list_as_integers() {
    for polaris in nodes("polaris") {
        let plan = planned(&polaris, "all", "all", 2, "affinity.gpu-ids=index");
        assert_eq!(values(&plan, "CUDA_VISIBLE_DEVICES"), ["2,3", "0,1"]);
    }
}

#[test]
fn case_18_hips_list_counts_within_rocrs() {
    for tioga in nodes("tioga") {
        let plan = planned(&tioga, "all", "all", 2, "gpu-env=rocr,hip");
        assert_eq!(values(&plan, "HIP_VISIBLE_DEVICES"), ["0,1,2,3"; 2]);
    }
}

#[test]
fn case_22_a_program_that_opens_the_device_of_its_local_rank() {
    for tioga in nodes("tioga") {
        for (tasks, order) in [(8, "core"), (4, "core"), (16, "core"), (11, "spread"), (13, "gpu")]
        {
            let request =
                request(&tioga, "all", "all", tasks, &format!("visible=all order={order}"));
            let plan = crate::support::plan(&tioga, &request).unwrap();
            for (rank, task) in plan.tasks.iter().enumerate() {
                let env =
                    task.env.set.iter().map(|(name, value)| (name.to_string(), value.clone()));
                let seen = crate::support::runtimes::seen(&tioga, &env.collect());
                assert_eq!((seen.len(), &task.env), (8, &plan.tasks[0].env));
                assert_eq!(seen[rank % 8], task.devices(&request)[0].index.0 as usize, "{tasks}");
            }
        }
    }
}

#[test]
fn case_23_eighty_four_tasks_off_the_reserved_cores() {
    for spx in nodes("tuolumne-spx") {
        let core = |i: usize| i / 7 * 8 + i % 7 + 1;
        let wanted = table(84, |i| (core(i), core(i), i / 21));
        assert_eq!(placed(&spx, "all", "all", 84, "reserve=first-per-l3"), wanted);
    }
}

#[test]
fn case_25_no_openmp_variable_by_default() {
    for tioga in nodes("tioga") {
        let plan = planned(&tioga, "all", "all", 8, "");
        assert!(plan.tasks.iter().all(|task| task.env.set.keys().eq([&"ROCR_VISIBLE_DEVICES"])));
    }
}

/// Each task's mask and variables by `plan`, and by `exec`.
fn by_plan_and_exec(file: &Path, tasks: usize, flags: &str) -> [Vec<String>; 2] {
    let plan = on_node(
        file,
        &format!("$CHECK plan --topology {} -n{tasks} --format json {flags}", file.display()),
        "",
    );
    let report: serde_json::Value = serde_json::from_str(&plan.log).unwrap();
    let planned = report["tasks"].as_array().unwrap().iter().map(|task| {
        let variables = task["env"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!(" {name}={}", value.as_str().unwrap()));
        task["cpus"].as_str().unwrap().to_owned() + &String::from_iter(variables)
    });
    let exec = format!(
        "for RANK in $(seq 0 {}); do $EXEC --local-rank $RANK --local-size {tasks} {flags} $PROBE; done",
        tasks - 1
    );
    let bound = on_node(file, &exec, "").tasks;
    [
        planned.collect(),
        bound.iter().map(|task| format!("{} {}", task.mask(), task.variables())).collect(),
    ]
}

#[test]
fn case_33_plan_gives_out_gpus_that_only_the_pci_bus_shows() {
    let Some(file) = recording("h200-turin-drm-only") else { return };
    let [planned, bound] = by_plan_and_exec(&file, 4, "");
    assert_eq!(planned, bound);
    let mut gpus = Vec::from_iter(planned.iter().map(|task| task.rsplit('=').next().unwrap()));
    gpus.sort();
    assert_eq!(gpus, ["0", "1", "2", "3"]);
}

#[test]
fn case_34_ties_do_not_depend_on_the_sites_numbering() {
    let (Some(file), site) = (recording("corona-rsmi-opencl"), site_file("numbering = 'vendor'"))
    else {
        return;
    };
    let [planned, bound] =
        by_plan_and_exec(&file, 8, &format!("--config {}", site.path().display()));
    assert_eq!((planned.len(), &planned), (8, &bound));
    assert_eq!(planned, by_plan_and_exec(&file, 8, "")[0]);
}

#[test]
fn plan_heeds_the_variables_that_a_job_would_inherit() {
    let plan = |variables: &str, flags: &str| {
        crate::exec::on_tioga(&format!("{variables} $CHECK plan {flags}"), "").log
    };
    assert!(
        !plan("OMP_NUM_THREADS=3", "--topology tioga -n4 -o omp=on").contains("OMP_NUM_THREADS")
    );
    assert_mentions(
        &plan("ROCR_VISIBLE_DEVICES=0", "--topology tioga --gpus 0 -n1 -o on"),
        &["CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=4"],
    );
    let aurora = format!("--topology {} -n6", crate::support::model_file("aurora").display());
    assert_mentions(&plan("ZE_FLAT_DEVICE_HIERARCHY=FLAT", &aurora), &["ZE_AFFINITY_MASK=10,11"]);
}
