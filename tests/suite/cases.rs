//! Placements that sites publish, and cases from public bug reports, on models and recordings.

use job_affinity::Node;
use job_affinity::plan::far_gpus;

use crate::support::{assert_mentions, node, placed, request, versions_of};

const TIOGA_ORDER: [usize; 8] = [4, 5, 2, 3, 6, 7, 0, 1];
const TIOGA_WITHOUT_FIRST_CORES: &str = "1-7,9-15,17-23,25-31,33-39,41-47,49-55,57-63";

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
        let notes = far_gpus(&tioga, &request, &job_affinity::plan(&tioga, &request).unwrap());
        assert_eq!(notes.len(), 2);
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
        let plan = job_affinity::plan(&tioga, &request(&tioga, "all", "all", 3, "")).unwrap();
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
fn case_27_and_the_tables_of_polaris_and_perlmutter() {
    for polaris in nodes("polaris") {
        assert_eq!(placed(&polaris, "all", "all", 4, ""), "0-7:3 8-15:2 16-23:1 24-31:0");
    }
    for perlmutter in nodes("perlmutter") {
        assert_eq!(placed(&perlmutter, "all", "all", 4, ""), "0-15:3 16-31:2 32-47:1 48-63:0");
        assert_eq!(
            placed(&perlmutter, "0-1,16-17,32-33,48-49", "all", 8, ""),
            "0:3 1:3 16:2 17:2 32:1 33:1 48:0 49:0"
        );
    }
}

#[test]
fn the_tables_of_frontier_and_tioga() {
    for tioga in nodes("tioga") {
        let seven_each = table(8, |i| (8 * i + 1, 8 * i + 7, TIOGA_ORDER[i]));
        assert_eq!(placed(&tioga, TIOGA_WITHOUT_FIRST_CORES, "all", 8, ""), seven_each);
        assert_eq!(placed(&tioga, "49-55", "6", 1, ""), "49-55:0");
        assert_eq!(
            placed(&tioga, "1-15,17-31,33-47,49-63", "all", 4, ""),
            "1-15:4,5 17-31:2,3 33-47:6,7 49-63:0,1"
        );
        let mut by_index = tioga.gpus.clone();
        by_index.sort_by_key(|gpu| gpu.index);
        assert!(
            by_index
                .iter()
                .map(|gpu| gpu.pci.unwrap().bus)
                .eq([0xc1, 0xc6, 0xc9, 0xce, 0xd1, 0xd6, 0xd9, 0xde])
        );
    }
}

#[test]
fn the_tables_of_tuolumne() {
    for spx in nodes("tuolumne-spx") {
        assert_eq!(placed(&spx, "all", "all", 4, ""), "0-23:0 24-47:1 48-71:2 72-95:3");
        assert_eq!(placed(&spx, "all", "all", 8, ""), table(8, |i| (12 * i, 12 * i + 11, i / 2)));
    }
}
