//! The placement rules, checked without the planner's code.

use std::collections::BTreeSet;

use crate::ids::{CoreId, IdSet};
use crate::job::Job;
use crate::node::{Gpu, Locality, Node};
use crate::plan::Plan;
use pathfinding::prelude::{Matrix, kuhn_munkres};

fn assert_even(what: &str, counts: impl Iterator<Item = usize> + Clone) {
    let (least, most) = (counts.clone().min().unwrap(), counts.max().unwrap());
    assert!(least >= 1 && most - least <= 1, "{what} range from {least} to {most}");
}

/// The hard rules on cores.
pub fn assert_fair_cores(node: &Node, request: &Job, plan: &Plan) {
    let cores = &request.allocation.cores;
    assert_eq!(plan.tasks.len(), request.tasks);
    for task in &plan.tasks {
        assert!(task.cores.is_subset(cores));
        assert_eq!(task.cpus, Some(node.cpus_of(task.cores.iter())));
    }
    assert_even("cores a task", plan.tasks.iter().map(|task| task.cores.len()));
    assert_even(
        "tasks a core",
        cores.iter().map(|core| plan.tasks.iter().filter(|task| task.cores.contains(core)).count()),
    );
    assert_eq!(
        plan.tasks.iter().map(|task| task.cores.len()).sum::<usize>(),
        cores.len().max(request.tasks)
    );
}

/// The hard rules on GPUs.
pub fn assert_fair_gpus(request: &Job, plan: &Plan) {
    let gpus = request.allocation.gpus.len();
    let given: usize = plan.tasks.iter().map(|task| task.gpus.len()).sum();
    assert_eq!(given, if gpus == 0 { 0 } else { gpus.max(request.tasks) });
    if gpus > 0 {
        assert_even("GPUs a task", plan.tasks.iter().map(|task| task.gpus.len()));
        assert_even(
            "tasks a GPU",
            (0..gpus).map(|gpu| plan.tasks.iter().filter(|task| task.gpus.contains(&gpu)).count()),
        );
    }
}

/// Orders near cores before close ones.
const NEAR: i64 = 10_000;

pub fn worth(node: &Node, core: CoreId, places: &[&Locality]) -> i64 {
    let core = node.core(core);
    let near = places.iter().filter(|place| place.numa.contains(core.numa));
    near.map(|place| NEAR + i64::from(place.cpus.contains(core.cpus[0]))).max().unwrap_or(0)
}

pub fn places<'a>(gpus: &[&'a Gpu]) -> Vec<&'a Locality> {
    gpus.iter().map(|gpu| &gpu.locality).collect()
}

/// Rules 1 and 3 as one number.
pub fn locality(node: &Node, request: &Job, plan: &Plan) -> i64 {
    let of_task = |task: &crate::plan::TaskPlan| {
        task.cores
            .iter()
            .map(|core| worth(node, core, &places(&task.devices(request))))
            .sum::<i64>()
    };
    plan.tasks.iter().map(of_task).sum()
}

/// Every fair way to give GPUs to tasks, as the sorted localities of each task's GPUs.
pub fn gpu_choices(request: &Job) -> BTreeSet<Vec<Vec<&Locality>>> {
    let gpus: Vec<&Locality> =
        request.allocation.gpus.iter().map(|held| &held.gpu.locality).collect();
    let tasks = request.tasks;
    if gpus.is_empty() {
        return BTreeSet::from([vec![Vec::new(); tasks]]);
    }
    let mut choices =
        BTreeSet::from([if tasks < gpus.len() { vec![Vec::new(); tasks] } else { Vec::new() }]);
    for &gpu in &gpus {
        let mut longer = BTreeSet::new();
        for choice in &choices {
            for option in 0..if tasks < gpus.len() { tasks } else { 2 } {
                let mut choice: Vec<Vec<&Locality>> = choice.clone();
                match tasks < gpus.len() {
                    true => choice[option].push(gpu),
                    false => choice.extend(vec![vec![gpu]; tasks / gpus.len() + option]),
                }
                choice.iter_mut().for_each(|task| task.sort());
                choice.sort();
                if choice.len() <= tasks
                    && choice.iter().all(|task| task.len() <= gpus.len().div_ceil(tasks))
                {
                    longer.insert(choice);
                }
            }
        }
        choices = longer;
    }
    choices.retain(|choice| {
        choice.len() == tasks && choice.iter().all(|task| task.len() >= gpus.len() / tasks)
    });
    choices
}

/// Rules 1 to 3: the near cores, those of the worst task with GPUs, and the close cores.
pub type Score = [i64; 3];

pub fn score(node: &Node, request: &Job, plan: &Plan) -> Score {
    let with_gpus = plan.tasks.iter().filter(|task| !task.gpus.is_empty());
    let worst = with_gpus.map(|task| task.nearness(node, request).near_cores).min();
    with_worst(locality(node, request, plan), worst.unwrap_or(0) as i64)
}

pub fn with_worst(locality: i64, worst: i64) -> Score {
    [locality / NEAR, worst, locality % NEAR]
}

/// The best score of tasks with fixed GPUs, as an assignment of single cores, `aside` of which go to no such task.
pub fn best_for(
    node: &Node,
    cores: &IdSet<CoreId>,
    tasks: &[Vec<&Locality>],
    aside: usize,
) -> Score {
    const MUST_FILL: i64 = 1 << 30;
    const FORBIDDEN: i64 = -(1 << 40);
    let table: Vec<Vec<i64>> = cores
        .iter()
        .map(|core| tasks.iter().map(|task| worth(node, core, task)).collect())
        .collect();
    let shared = table.len() - aside;
    let (many, few) = (shared.max(tasks.len()), shared.min(tasks.len()));
    let (least, slots) =
        (if shared >= tasks.len() { many / few } else { 1 }, few * many.div_ceil(few));
    // With a floor, a task's first so many cores must be near.
    let best_with = |floor: usize| {
        let weight = |(one, slot): (usize, usize)| {
            if slot >= slots {
                return MUST_FILL;
            }
            let (core, task, nth) = if shared >= tasks.len() {
                (one, slot % few, slot / few)
            } else {
                (slot % few, one, 0)
            };
            if nth < floor && table[core][task] == 0 && !tasks[task].is_empty() {
                return FORBIDDEN;
            }
            table[core][task] + if slot / few < many / few { MUST_FILL } else { 0 }
        };
        let total = kuhn_munkres(&Matrix::from_fn(many + aside, slots + aside, weight)).0;
        Some(total - MUST_FILL * (many / few * few + aside) as i64).filter(|&total| total >= 0)
    };
    let floors = 0..=if tasks.iter().all(Vec::is_empty) { 0 } else { least };
    let free = best_with(0).unwrap();
    let reached = |floor| {
        best_with(floor)
            .filter(|total| total / NEAR == free / NEAR)
            .map(|total| with_worst(total, floor as i64))
    };
    floors.rev().find_map(reached).unwrap()
}

/// `request` has only the tasks with GPUs.
pub fn best_score(node: &Node, request: &Job, aside: usize) -> Score {
    let choices = gpu_choices(request);
    choices
        .iter()
        .map(|choice| best_for(node, &request.allocation.cores, choice, aside))
        .max()
        .unwrap()
}

/// The NUMA domains and the L3 caches that a task's cores span.
pub fn spans(node: &Node, cores: impl Iterator<Item = CoreId> + Clone) -> [usize; 2] {
    [
        node.numa_of(cores.clone()).len(),
        cores.map(|core| node.core(core).l3).collect::<BTreeSet<_>>().len(),
    ]
}

/// By trying every owner for every core: the best score, then the fewest domains and caches.
pub fn best_spans(node: &Node, request: &Job) -> (Score, [usize; 2]) {
    let cores: Vec<CoreId> = request.allocation.cores.iter().collect();
    let (tasks, least) = (request.tasks, cores.len() / request.tasks);
    let choices = gpu_choices(request);
    let mut best = ([-1; 3], std::cmp::Reverse([0, 0]));
    for number in 0..tasks.pow(cores.len() as u32) {
        let owner = |position: usize| number / tasks.pow(position as u32) % tasks;
        let own = |task| {
            (0..cores.len())
                .filter(move |&position| owner(position) == task)
                .map(|position| cores[position])
        };
        if !(0..tasks).all(|task| (least..=least + 1).contains(&own(task).count())) {
            continue;
        }
        let total = |choice: &Vec<Vec<&Locality>>| {
            let each = (0..tasks)
                .map(|task| own(task).map(|core| worth(node, core, &choice[task])).sum::<i64>());
            with_worst(each.clone().sum(), each.min().unwrap() / NEAR)
        };
        let locality = choices.iter().map(total).max().unwrap();
        if locality >= best.0 {
            let each = (0..tasks).map(|task| spans(node, own(task)));
            best = best.max((
                locality,
                std::cmp::Reverse(each.fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]])),
            ));
        }
    }
    (best.0, best.1.0)
}
