//! The `affinity.*` keys, alone and together.

use crate::node::Node;
use crate::node::drivers::nics::repair as repair_nics;
use crate::options::Options;
use crate::plan::Nearness;
use crate::support::{
    assert_mentions, masks, model_file, node, placed, plan, planned, recorded_nodes, recording,
    request, rounds, site_file, topology, values,
};
use fastrand::Rng;

use crate::placement::{random_job, random_node};
use crate::sites::nics;
use crate::support::drivers::Tree;
use crate::support::instance::{Job, Setup};
use crate::support::model::Model;

fn tioga() -> Node {
    node(&topology("tioga"))
}

#[test]
fn orders() {
    let tioga = tioga();
    assert_eq!(
        placed(&tioga, "all", "all", 4, "order=gpu"),
        "48-63:0,1 16-31:2,3 0-15:4,5 32-47:6,7"
    );
    assert_eq!(placed(&tioga, "0-31", "0,2", 4, "order=gpu"), "16-23:2 0-7:4 24-31:2 8-15:4");
    assert_eq!(
        placed(&tioga, "all", "all", 8, "order=spread"),
        "0-7:4 16-23:2 32-39:6 48-55:0 8-15:5 24-31:3 40-47:7 56-63:1"
    );
    assert_eq!(placed(&tioga, "0-1,8-9,16", "", 5, "order=spread"), "0: 16: 8: 1: 9:");
}

#[test]
fn near_cores_are_split_evenly_and_far_ones_stay_idle() {
    let tioga = tioga();
    assert_eq!(placed(&tioga, "all", "0-2", 3, "cores=near"), "0-7:4 8-15:5 16-31:2");
    assert_eq!(placed(&tioga, "all", "6", 2, "cores=near"), "48-55:0 56-63:0");
    assert_eq!(placed(&tioga, "all", "6", 2, "on cores=near"), "48-63:0 48-63:0");
    assert_eq!(placed(&tioga, "all", "", 2, "cores=near"), "0-31: 32-63:");
    // Tasks neither share a core nor go without.
    assert_eq!(placed(&tioga, "15-19", "0", 3, "cores=near"), "15:4 16-17:4 18-19:4");
    assert_mentions(&planned(&tioga, "15-19", "0", 3, "cores=near").warnings[0], &["far ones"]);
}

#[test]
fn threads_of_smt_2_and_smt_4() {
    let smt_4 = Node::from_xml(&Model::shaped([1, 1, 1, 2, 4]).xml()).unwrap();
    for (threads, two, four) in [
        ("all", "1,65", "1,3,5,7"),
        ("first", "1", "1"),
        ("last", "65", "7"),
        ("3", "1,65", "1,3,5"),
    ] {
        for (node, wanted) in [(&tioga(), two), (&smt_4, four)] {
            assert_eq!(
                masks(&planned(node, "0-1", "", 2, &format!("threads={threads}")))[1],
                wanted
            );
        }
    }
}

#[test]
fn threads_of_every_recorded_node_hybrid_and_offline_cpus_included() {
    for (name, node) in recorded_nodes().iter().filter(|(_, node)| !node.cores.is_empty()) {
        for (threads, most) in [("first", 1), ("last", 1), ("2", 2)] {
            for task in planned(node, "all", "", 3, &format!("threads={threads}")).tasks {
                let (cpus, cores) = (task.cpus.unwrap(), task.cores);
                let wanted: usize = cores.iter().map(|id| node.core(id).cpus.len().min(most)).sum();
                assert_eq!((cpus.len(), node.cores_of(&cpus)), (wanted, cores), "{name}");
            }
        }
    }
}

#[test]
fn case_24_only_second_threads_are_allowed() {
    let setup = Setup { mask: Some("64-127".into()), ..Setup::on(&topology("tioga")) };
    setup.each(|instance| {
        for threads in ["all", "first", "last"] {
            let options = format!("gpu-affinity=per-task affinity.threads={threads}");
            assert_eq!(
                instance.run(&Job::new("0-15", "0-1", 2, &options)).masks(),
                ["64-71", "72-79"]
            );
        }
    });
}

#[test]
fn reserved_cores() {
    let tioga = tioga();
    assert_eq!(placed(&tioga, "0-3", "", 1, "reserve=65"), "0,2-3:", "a thread reserves its core");
    assert_eq!(placed(&tioga, "4-11", "", 1, "on reserve=first-per-l3"), "4-7,9-11:");
    let alone = planned(&tioga, "8", "", 1, "reserve=first-per-l3");
    assert_eq!(masks(&alone), ["8,72"]);
    assert_mentions(&alone.warnings[0], &["only reserved cores"]);
    let crowded = planned(&tioga, "0-3", "", 4, "reserve=0");
    assert_mentions(&crowded.warnings[0], &["4 tasks share 3"]);
    let mapped = planned(&tioga, "0-3", "", 1, "cpu-affinity=map:0 reserve=0");
    assert_eq!(
        (masks(&mapped).concat(), &*mapped.warnings[0]),
        ("0".into(), "reserve has no effect with a CPU map")
    );
}

#[test]
fn memory_is_the_ordinary_memory_beside_the_task() {
    let domains = |node: &Node, tasks| {
        let plan = planned(node, "all", "all", tasks, "mem=bind");
        Vec::from_iter(plan.tasks.iter().map(|task| task.memory.as_ref().unwrap().1.to_string()))
    };
    let mut tioga = tioga();
    assert_eq!(domains(&tioga, 2), ["0-1", "2-3"]);
    tioga.domains[1].memory = 0;
    assert_eq!(domains(&tioga, 4), ["0", "0", "2", "3"]);
    let Some(sierra) = recording("sierra-v1") else { return };
    assert_eq!(domains(&node(&sierra), 2), ["0", "8"], "not the GPUs' domains, which have no CPUs");
    let knl = node(&recording("cpu-knl-snc4-flat-v1").unwrap());
    assert_eq!(domains(&knl, 1), ["0-3"], "not MCDRAM");
}

#[test]
fn the_kernel_has_the_memory_policy_before_the_task_starts() {
    Setup::on(&model_file("tioga")).each(|instance| {
        for (mem, wanted) in [
            ("none", "default"),
            ("prefer", "prefer:0"),
            ("bind", "bind:0"),
            ("interleave", "interleave:0"),
        ] {
            let run = instance.run(&Job::new("0-1", "", 1, &format!("affinity.mem={mem}")));
            assert_eq!(run.only_task().memory, wanted);
        }
        if !std::path::Path::new("/sys/devices/system/node/node3").exists() {
            let run = instance.run(&Job::new("63", "", 1, "affinity.mem=bind"));
            run.assert_refused(&["the memory of NUMA 3"]);
            let run = instance.run(&Job::new("63", "", 1, "affinity.mem=prefer"));
            assert_eq!((run.only_task().memory.as_str(), run.warnings()), ("default", 1));
            let run =
                instance.run(&Job::new("63", "", 1, "affinity.mem=prefer gpu-affinity=dry-run"));
            assert_eq!((run.only_task().memory.as_str(), run.warnings()), ("default", 1));
        }
    });
}

#[test]
fn openmp_variables_never_replace_the_users() {
    Setup::on(&topology("tioga")).each(|instance| {
        let openmp = |job: Job| {
            let run = instance.run(&job);
            ["OMP_NUM_THREADS", "OMP_PLACES", "OMP_PROC_BIND"]
                .map(|name| run.tasks[1].env.get(name).map_or("-", String::as_str))
                .join(" ")
        };
        let job = |options| Job::new("0-15", "0-1", 2, &format!("affinity.omp {options}"));
        assert_eq!(openmp(job("gpu-affinity=per-task")), "16 threads spread");
        let first = job("gpu-affinity=per-task affinity.threads=first");
        assert_eq!(openmp(first.clone().env("OMP_PROC_BIND", "close")), "8 threads close");
        assert_eq!(openmp(first.clone().env("OMP_NUM_THREADS", "3")), "3 threads spread");
        assert_eq!(openmp(first.env("KMP_AFFINITY", "compact")), "8 - -");
        assert_eq!(openmp(job("")), "16 - -", "tasks with one mask must not pin to the same CPUs");
    });
}

#[test]
fn slingshot_nics_go_by_their_cxi_names() {
    let tree = Tree::new();
    (0..4)
        .for_each(|n| tree.write(&format!("sys/class/net/hsi{n}/device/cxi/cxi{}/dev", 3 - n), ""));
    Setup::on(&topology("tioga")).conf("sysroot", tree.path()).each(|instance| {
        let names = |job: Job| {
            let run = instance.run(&job);
            assert_eq!(run.warnings(), 0, "{}", run.log);
            Vec::from_iter(
                run.tasks
                    .iter()
                    .map(|task| task.env.get("FI_CXI_DEVICE_NAME").map_or("-", String::as_str)),
            )
            .join(" ")
        };
        let job = |tasks| Job::new("0-63", "0-7", tasks, "gpu-affinity=per-task affinity.nic=on");
        assert_eq!(names(job(4)), "cxi1 cxi2 cxi0 cxi3");
        assert_eq!(names(job(2)), "cxi1,cxi2 cxi0,cxi3");
        assert_eq!(names(job(1).env("FI_CXI_DEVICE_NAME", "cxi9")), "cxi9");
        assert_eq!(names(job(1).env("MPICH_OFI_NIC_POLICY", "GPU")), "-");
        assert_eq!(names(Job::per_task("0-63", "0-7", 1)), "-");
    });
    let guessed = planned(&tioga(), "all", "all", 4, "nic=on");
    assert_eq!(values(&guessed, "FI_CXI_DEVICE_NAME"), ["cxi2", "cxi1", "cxi3", "cxi0"]);
    assert_mentions(&guessed.warnings[0], &["interface's number"]);
}

#[test]
fn infiniband_nics_have_a_port_that_is_up() {
    let mut polaris = node(&model_file("polaris"));
    let plan = planned(&polaris, "all", "all", 2, "nic=on");
    assert_eq!(values(&plan, "UCX_NET_DEVICES"), ["mlx5_0:1", "mlx5_1:1"]);
    let tree = Tree::new();
    for (port, state) in
        [("0/ports/1", "1: DOWN"), ("1/ports/1", "1: DOWN"), ("1/ports/2", "4: ACTIVE")]
    {
        tree.write(&format!("sys/class/infiniband/mlx5_{port}/state"), state);
    }
    repair_nics(tree.path(), &mut polaris);
    assert_eq!(
        values(&planned(&polaris, "all", "all", 2, "nic=on"), "UCX_NET_DEVICES"),
        ["mlx5_1:2"; 2]
    );
}

#[test]
fn every_nic_of_a_socket_is_used() {
    let aurora = node(&model_file("aurora"));
    assert_eq!(nics(&aurora, "all", 6, "")[..3], ["cxi0,cxi3", "cxi1", "cxi2"]);
}

pub fn random_keys(rng: &mut Rng) -> String {
    let choices: [&[&str]; 10] = [
        &["on", "off", "per-task", "per-task"],
        &["cpu-affinity=on", "cpu-affinity=per-task", "cpu-affinity=map:0;1", "cpu-affinity=off"],
        &["visible=all"],
        &["order=gpu", "order=spread"],
        &["cores=near"],
        &["threads=first", "threads=last", "threads=2"],
        &["reserve=first-per-l3", "reserve=first-per-numa,1", "reserve=0-200"],
        &["mem=bind", "mem=prefer"],
        &["omp=on"],
        &["nic=on"],
    ];
    let chosen =
        choices.iter().filter_map(|values| values.get(rng.usize(..2 * values.len())).copied());
    Vec::from_iter(chosen).join(" ")
}

#[test]
fn no_combination_gives_an_empty_mask_a_foreign_gpu_or_a_foreign_cpu() {
    for seed in rounds(1500) {
        let mut rng = Rng::with_seed(seed);
        let node = random_node(&mut rng, 4, 6);
        let ((cores, gpus, tasks), keys) = (random_job(&mut rng, &node, 12), random_keys(&mut rng));
        let request = request(&node, &cores, &gpus, tasks, &keys);
        let is_mapped = keys.contains("map:");
        let plan = match plan(&node, &request) {
            Err(_) if is_mapped && node.cpus_of(node.core_ids().iter()).len() < 2 => continue,
            plan => plan.unwrap(),
        };
        let held =
            Vec::from_iter(request.allocation.gpus.iter().map(|held| held.gpu.index.0 as usize));
        assert_eq!(plan.tasks.len(), tasks);
        for task in &plan.tasks {
            if let Some(cpus) = &task.cpus {
                assert!(
                    !cpus.is_empty() && task.memory.iter().all(|(_, numa)| !numa.is_empty()),
                    "seed {seed}"
                );
                assert!(
                    is_mapped || cpus.is_subset(&node.cpus_of(request.allocation.cores.iter())),
                    "seed {seed}"
                );
            }
            let env = task.env.set.iter().map(|(name, value)| (name.to_string(), value.clone()));
            let seen = crate::support::runtimes::seen(&node, &env.collect());
            let is_own =
                seen.iter().all(|gpu| held.contains(gpu)) && seen.is_empty() == held.is_empty();
            assert!(is_own || keys.starts_with("off"), "seed {seed}: {keys}");
        }
    }
}

#[test]
fn near_cores_overlap_no_more_than_without_the_key_and_are_near() {
    for seed in rounds(600) {
        let mut rng = Rng::with_seed(seed);
        let node = random_node(&mut rng, 4, 6);
        let (cores, gpus, tasks) = random_job(&mut rng, &node, 8);
        let request = request(&node, &cores, &gpus, tasks, "cores=near");
        let plan = plan(&node, &request).unwrap();
        let used: crate::ids::IdSet<_> =
            plan.tasks.iter().flat_map(|task| task.cores.iter()).collect();
        let given: usize = plan.tasks.iter().map(|task| task.cores.len()).sum();
        assert!(given == used.len() || tasks > request.allocation.cores.len(), "seed {seed}");
        for task in
            plan.tasks.iter().filter(|task| !task.gpus.is_empty() && plan.warnings.is_empty())
        {
            let nearness = Nearness::of(&node, &task.cores, &task.devices(&request));
            assert_eq!(nearness.near_cores, nearness.cores, "seed {seed}");
        }
    }
}

#[test]
fn no_two_jobs_hold_one_slot_and_each_gpus_task_holds_its_own() {
    let site = site_file("gpu-slots = 1\nreserve = 'first-per-numa'");
    let mut tested = 0;
    for seed in rounds(1500) {
        let mut rng = Rng::with_seed(seed);
        let node = random_node(&mut rng, 4, 6);
        let options = Options::of_site(Some(site.path())).unwrap();
        let Ok(slots) = crate::job::Slots::of(&node, &options) else { continue };
        let owners =
            |count: usize, rng: &mut Rng| Vec::from_iter((0..count).map(|_| rng.usize(..3)));
        let (cores, gpus) = (owners(node.cores.len(), &mut rng), owners(node.gpus.len(), &mut rng));
        let mut taken = crate::ids::IdSet::default();
        for job in (0..3).filter(|job| cores.contains(job)) {
            let own = |owners: &[usize]| {
                Vec::from_iter(
                    (0..owners.len()).filter(|&id| owners[id] == job).map(|id| id.to_string()),
                )
                .join(",")
            };
            let mut request = request(&node, &own(&cores), &own(&gpus), rng.usize(1..5), "");
            request.options = options.clone();
            let keys = random_keys(&mut rng);
            let kept = keys
                .split_whitespace()
                .filter(|key| !key.contains("map:") && *key != "cpu-affinity=off");
            kept.for_each(|key| request.options.apply(key).unwrap());
            let mut held = crate::ids::IdSet::default();
            for task in plan(&node, &request).unwrap().tasks {
                let cpus = task.cpus.as_ref().unwrap();
                let beside = |gpu: &crate::node::Gpu| {
                    cpus.iter()
                        .any(|cpu| slots.all.contains(cpu) && gpu.locality.cpus.contains(cpu))
                };
                assert!(task.devices(&request).into_iter().all(beside), "seed {seed}");
                assert_eq!(
                    cpus.len() - cpus.without(&slots.all).len(),
                    task.gpus.len(),
                    "seed {seed}"
                );
                held.add(cpus);
                tested += task.gpus.len();
            }
            assert!(!held.intersects(&taken), "seed {seed}");
            taken.add(&held);
        }
    }
    assert!(tested > 300, "{tested}");
}
