//! The planner against the rules, on seeded nodes and allocations.

use crate::ids::{Cpu, IdSet};
use crate::job::Job;
use crate::node::Node;
use crate::plan::Plan;
use crate::support::{
    model_file, node, oracle, placed, plan, recorded_nodes, request, rounds, summary,
};
use fastrand::Rng;

use crate::support::model::Model;

fn subset(rng: &mut Rng, count: usize, least: usize) -> String {
    let mut all: Vec<u32> = (0..count as u32).collect();
    let size = rng.usize(least.min(count)..=count);
    match rng.u8(..4) {
        0 => {}
        1 => all = all.split_off(rng.usize(..=count - size))[..size].to_vec(),
        _ => all = rng.choose_multiple(all, size),
    }
    all.into_iter().map(Cpu).collect::<IdSet<_>>().to_string()
}

/// Cores, GPUs and tasks: the whole node, a range, or anything.
pub fn random_job(rng: &mut Rng, node: &Node, most_tasks: usize) -> (String, String, usize) {
    let (cores, gpus) = (subset(rng, node.cores.len(), 1), subset(rng, node.gpus.len(), 0));
    let count = crate::support::ids::<IdSet<Cpu>>(&gpus).len();
    let tasks =
        if rng.u8(..3) == 0 { count.clamp(1, most_tasks) } else { rng.usize(1..=most_tasks) };
    (cores, gpus, tasks)
}

/// GPUs hang at any level, several in one place and none in others.
pub fn random_node(rng: &mut Rng, most_cores_per_l3: usize, most_gpus: usize) -> Node {
    let shape = [
        rng.usize(1..=2),
        rng.usize(1..=3),
        rng.usize(1..=2),
        rng.usize(1..=most_cores_per_l3),
        rng.usize(1..=2),
    ];
    let mut model = Model::shaped(shape);
    let mut indexes: Vec<usize> = (0..rng.usize(..=most_gpus)).collect();
    rng.shuffle(&mut indexes);
    let vendor = if rng.bool() { "amd" } else { "nvidia" };
    for index in indexes {
        let at = match rng.u8(..10) {
            0 => "machine".to_owned(),
            1 | 2 => format!("package {}", rng.usize(..model.packages)),
            3..6 => format!("numa {}", rng.usize(..model.domains())),
            _ => format!("l3 {}", rng.usize(..model.domains() * model.l3_per_numa)),
        };
        model = model.with_gpu(vendor, index, &at);
    }
    Node::from_xml(&model.xml()).unwrap()
}

fn fair_plan(node: &Node, request: &Job) -> Plan {
    let plan = plan(node, request).unwrap();
    oracle::assert_fair_cores(node, request, &plan);
    oracle::assert_fair_gpus(request, &plan);
    assert!(
        plan.tasks.is_sorted_by_key(|task| task.cores.first()),
        "tasks ascend with their lowest core"
    );
    plan
}

fn assert_optimal(node: &Node, request: &Job, what: &str) {
    let plan = fair_plan(node, request);
    let (ours, best) = (oracle::score(node, request, &plan), oracle::best_score(node, request, 0));
    assert_eq!(ours, best, "{what}: {}", summary(request, &plan));
}

#[test]
fn the_hard_rules_hold_and_plans_repeat() {
    for seed in rounds(400) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 12, 24);
        let (cores, gpus, tasks) = random_job(rng, &node, if seed % 4 == 0 { 300 } else { 20 });
        println!("seed {seed}");
        let request = request(&node, &cores, &gpus, tasks, "");
        assert_eq!(fair_plan(&node, &request), plan(&node, &request).unwrap());
    }
}

#[test]
fn locality_is_optimal_on_generated_nodes() {
    for seed in rounds(1500) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 4, 8);
        let (cores, gpus, tasks) = random_job(rng, &node, 20);
        assert_optimal(&node, &request(&node, &cores, &gpus, tasks, ""), &format!("seed {seed}"));
    }
}

#[test]
fn locality_is_optimal_with_a_gpu_beside_each_of_twelve_caches() {
    let model = (0..12).fold(Model::shaped([2, 3, 2, 3, 1]), |model, l3| {
        model.with_gpu("amd", l3, &format!("l3 {l3}"))
    });
    let node = Node::from_xml(&model.xml()).unwrap();
    for seed in rounds(20) {
        let rng = &mut Rng::with_seed(seed);
        let (cores, tasks) = (subset(rng, 36, 10), rng.usize(12..30));
        assert_optimal(&node, &request(&node, &cores, "all", tasks, ""), &format!("seed {seed}"));
    }
}

#[test]
fn locality_is_optimal_on_every_recorded_node() {
    for (name, node) in recorded_nodes().iter().filter(|(_, node)| !node.cores.is_empty()) {
        for seed in rounds(if node.gpus.is_empty() { 5 } else { 25 }) {
            let (cores, gpus, mut tasks) =
                random_job(&mut Rng::with_seed(seed), node, 2 * node.gpus.len().max(4));
            // The oracle cannot list the ways to bundle many partitions in reasonable time.
            let held = crate::support::ids::<IdSet<Cpu>>(&gpus).len();
            if held > 12 && (4..held / 2).contains(&tasks) {
                tasks = held;
            }
            assert_optimal(
                node,
                &request(node, &cores, &gpus, tasks, ""),
                &format!("{name}, seed {seed}"),
            );
        }
    }
}

#[test]
fn tasks_span_the_fewest_domains_and_caches_on_nearly_all_small_nodes() {
    let mut misses = Vec::new();
    for seed in rounds(600) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 3, 4);
        let (_, gpus, tasks) = random_job(rng, &node, 4);
        let count = rng.usize(4..=if tasks < 4 { 9 } else { 7 });
        let cores: IdSet<_> =
            rng.choose_multiple(node.core_ids().iter(), count).into_iter().collect();
        let request = request(&node, &cores.to_string(), &gpus, tasks.min(cores.len()), "");
        let plan = fair_plan(&node, &request);
        let each = plan.tasks.iter().map(|task| oracle::spans(&node, task.cores.iter()));
        let ours = (
            oracle::score(&node, &request, &plan),
            each.fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]),
        );
        let best = oracle::best_spans(&node, &request);
        assert_eq!(ours.0, best.0, "seed {seed}");
        if ours != best {
            misses.push(format!(
                "seed {seed}: {:?} for {:?}: {}",
                ours.1,
                best.1,
                summary(&request, &plan)
            ));
        }
    }
    println!("{} misses:\n{}", misses.len(), misses.join("\n"));
    assert!(misses.len() as u64 <= rounds(600).end / 150);
}

#[test]
fn locality_is_optimal_where_a_few_places_have_many_gpus() {
    for seed in rounds(60) {
        let rng = &mut Rng::with_seed(seed);
        let model = (0..12).fold(Model::shaped([2, 2, 1, 5, 1]), |model, gpu| {
            model.with_gpu("amd", gpu, &format!("numa {}", rng.usize(..4)))
        });
        let node = Node::from_xml(&model.xml()).unwrap();
        let (cores, tasks) = (subset(rng, 20, 2), rng.usize(2..12));
        assert_optimal(&node, &request(&node, &cores, "all", tasks, ""), &format!("seed {seed}"));
    }
}

#[test]
fn cores_follow_a_gpu_map_optimally() {
    for seed in rounds(300) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 4, 6);
        if node.gpus.is_empty() {
            continue;
        }
        let (cores, _, tasks) = random_job(rng, &node, 8);
        let entries: Vec<String> =
            (0..rng.usize(1..=tasks)).map(|_| subset(rng, node.gpus.len(), 1)).collect();
        let request = request(
            &node,
            &cores,
            "all",
            tasks,
            &format!("cpu-affinity=per-task map:{}", entries.join(";")),
        );
        let plan = plan(&node, &request).unwrap();
        oracle::assert_fair_cores(&node, &request, &plan);
        for (task, entry) in plan.tasks.iter().zip(entries.iter().cycle()) {
            assert_eq!(
                task.devices(&request)
                    .iter()
                    .map(|gpu| gpu.index)
                    .collect::<IdSet<_>>()
                    .to_string(),
                *entry
            );
        }
        let fixed: Vec<_> =
            plan.tasks.iter().map(|task| oracle::places(&task.devices(&request))).collect();
        let best = oracle::best_for(&node, &request.allocation.cores, &fixed, 0);
        assert_eq!(oracle::score(&node, &request, &plan), best, "seed {seed}");
    }
}

#[test]
fn tasks_with_one_wide_mask_share_the_near_gpus_of_a_partitioned_node() {
    let node = Node::from_xml(&Model::named("tuolumne-cpx").xml()).unwrap();
    // Five, three and one of its cores are beside the first, third and fourth six GPUs.
    let request = request(&node, "all", "all", 9, "cpu-affinity=map:0-4,48-50,72");
    let plan = plan(&node, &request).unwrap();
    oracle::assert_fair_gpus(&request, &plan);
    let near =
        Vec::from_iter(plan.tasks.iter().map(|task| task.nearness(&node, &request).near_cores));
    assert_eq!((near.iter().sum::<usize>(), near.iter().min()), (6 * (5 + 3 + 1), Some(&4)));
}

#[test]
fn gpus_follow_a_cpu_map_optimally() {
    use pathfinding::prelude::{Matrix, kuhn_munkres};
    for seed in rounds(1000) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 4, 6);
        let (_, gpus, tasks) = random_job(rng, &node, 8);
        let entries: Vec<String> =
            (0..rng.usize(1..=tasks)).map(|_| subset(rng, node.cores.len(), 1)).collect();
        let request =
            request(&node, "all", &gpus, tasks, &format!("cpu-affinity=map:{}", entries.join(";")));
        let plan = plan(&node, &request).unwrap();
        oracle::assert_fair_gpus(&request, &plan);
        for (task, entry) in plan.tasks.iter().zip(entries.iter().cycle()) {
            assert_eq!(task.cpus.as_ref().unwrap().to_string(), *entry);
        }
        let best = oracle::gpu_choices(&request).into_iter().map(|choice| {
            let worth = |(task, own): (usize, usize)| {
                plan.tasks[task]
                    .cores
                    .iter()
                    .map(|core| oracle::worth(&node, core, &choice[own]))
                    .sum::<i64>()
            };
            let with_floor = |floor: i64| {
                let allowed = |pair| {
                    Some(worth(pair)).filter(|own| own / 10_000 >= floor).unwrap_or(-(1 << 40))
                };
                let total = kuhn_munkres(&Matrix::from_fn(tasks, tasks, allowed)).0;
                (total >= 0).then(|| oracle::with_worst(total, floor))
            };
            (0..).map_while(with_floor).max().unwrap()
        });
        assert_eq!(Some(oracle::score(&node, &request, &plan)), best.max(), "seed {seed}");
    }
}

#[test]
fn tasks_keep_to_one_domain_or_cache_where_the_counts_allow() {
    let tioga = node(&model_file("tioga"));
    assert_eq!(placed(&tioga, "12-23,32-35", "", 2, ""), "12-15,32-35: 16-23:");
    assert_eq!(placed(&tioga, "6-15,16-27", "", 4, ""), "6-10: 11-15: 16-21: 22-27:");
    assert_eq!(placed(&tioga, "all", "", 3, ""), "0-21: 22-42: 43-63:");
}

#[test]
fn cores_that_cannot_be_near_are_in_the_same_package() {
    let model =
        Model::shaped([2, 2, 1, 4, 1]).with_gpu("amd", 0, "numa 3").with_gpu("amd", 1, "numa 0");
    assert_eq!(placed(&Node::from_xml(&model.xml()).unwrap(), "all", "all", 2, ""), "0-7:1 8-15:0");
}

#[test]
fn several_gpus_of_a_task_are_neighbours() {
    // All four are far, and only ids 2 and 3 are dies of one board.
    let far = placed(&node(&model_file("tioga")), "60-63", "1-4", 2, "");
    assert!(far.contains(":2,3"), "{far}");
    let mut model = (0..4).fold(Model::shaped([1, 1, 1, 4, 1]), |model, index| {
        model.with_gpu("amd", index, "package 0")
    });
    model.gpus.iter_mut().for_each(|gpu| gpu.board = Some(gpu.index % 2));
    let boards = placed(&Node::from_xml(&model.xml()).unwrap(), "all", "all", 2, "");
    assert!(boards.contains(":0,2") && boards.contains(":1,3"), "{boards}");
}

#[test]
fn extra_tasks_on_a_crowded_node_are_spread_over_it() {
    let node = node(&model_file("tioga"));
    let plan = fair_plan(&node, &request(&node, "all", "", 96, ""));
    for numa in 0..4 {
        assert_eq!(
            plan.tasks
                .iter()
                .filter(|task| node.numa_of(task.cores.iter()).first().unwrap().0 == numa)
                .count(),
            24
        );
    }
}

#[test]
fn a_very_large_node_is_placed_fairly() {
    let model = (0..160).fold(Model::shaped([20, 4, 4, 8, 2]), |model, gpu| {
        model.with_gpu("amd", gpu, &format!("l3 {}", 2 * gpu))
    });
    let node = Node::from_xml(&model.xml()).unwrap();
    let scattered = subset(&mut Rng::with_seed(3), 2560, 1200);
    for (cores, tasks) in
        [("all", 7), ("all", 160), ("all", 250), (&scattered, 33), (&scattered, 3000)]
    {
        fair_plan(&node, &request(&node, cores, "all", tasks, ""));
    }
    let whole = request(&node, "all", "all", 160, "");
    assert_eq!(oracle::locality(&node, &whole, &fair_plan(&node, &whole)), 2560 * 10_000 + 1280);
}
