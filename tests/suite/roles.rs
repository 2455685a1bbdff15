//! Uneven jobs: the worst task, tasks without a GPU, helper cores, fast memory and tiles.

use fastrand::Rng;

use crate::bad_input::assert_refused;
use crate::command_line::report;
use crate::job::Job;
use crate::placement::{random_job, random_node};
use crate::plan::Plan;
use crate::support::flux::{RealFlux, has_pools};
use crate::support::instance::{Run, Setup};
use crate::support::slurm::Cluster;
use crate::support::{
    affinity_check, assert_mentions, masks, model_file, node, oracle, placed, plan, planned,
    recording, request, rounds, runtimes, succeed, summary, topology, values,
};

fn plan_text(words: &str) -> String {
    succeed(affinity_check().args(["plan", "--topology"]).args(words.split(' ')))
}

#[test]
fn case_49_no_task_is_sacrificed_and_the_nearer_request_is_named() {
    let tioga = node(&topology("tioga"));
    let job = request(&tioga, "0-55", "all", 8, "");
    let tasks = plan(&tioga, &job).unwrap().tasks;
    let mut near = Vec::from_iter(tasks.iter().map(|task| task.nearness(&tioga, &job).near_cores));
    near.sort_unstable();
    assert_eq!(near, [4, 4, 7, 7, 7, 7, 7, 7]);

    let advice =
        "with -N and -x, or with -c8; reserve=first-per-l3 then leaves each task its 7 cores";
    assert_mentions(&plan_text("frontier -n8 -c7 -g1"), &[advice, "frontier is a model"]);
    for near in ["-N1 -n8 -c7 -g1 -x", "-n8 -c8 -g1 -oreserve=first-per-l3"] {
        let text = plan_text(&format!("frontier {near}"));
        assert!(text.matches(" near ").count() == 8 && !text.contains("to be near"), "{text}");
    }
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let run = flux.script("flux run -n8 -c7 -g1 -o affinity=verbose,per-task $CHECK verify");
    assert_eq!((run.has_failed, run.log.matches(advice).count()), (false, 2), "{}", run.log);
}

#[test]
fn case_50_rank_0_has_one_core_and_no_gpu() {
    let tioga = node(&topology("tioga"));
    assert_eq!(
        placed(&tioga, "all", "all", 9, "no-gpu=0"),
        "0: 1-7:4 8-15:5 16-23:2 24-31:3 32-39:6 40-47:7 48-55:0 56-63:1"
    );
    for (cores, gpus, tasks, options, wanted) in [
        ("0-15,40", "0-1", 3, "no-gpu=1", "0-7:4 40: 8-15:5"),
        ("0-19", "0-1", 4, "no-gpu=0,3,no-gpu-cores=2", "16-17: 0-7:4 8-15:5 18-19:"),
        ("0-3", "0", 2, "no-gpu=0-1", "0-1: 2-3:"),
        ("0,16", "0", 3, "no-gpu=last-per-node", "0:4 0:4 16:"),
        ("0-3", "", 2, "no-gpu=0", "0-1: 2-3:"),
        ("all", "0,6", 3, "no-gpu=first-per-node,cpu-affinity=map:20;49;1", "20: 49:0 1:4"),
        (
            "0-7,16",
            "0",
            2,
            "cpu-affinity=per-task,gpu-affinity=map:none;4,no-gpu-cores=1",
            "16: 0-7:4",
        ),
    ] {
        assert_eq!(placed(&tioga, cores, gpus, tasks, options), wanted, "{options}");
    }
    let plan = planned(&tioga, "all", "all", 9, "no-gpu=0,visible=all");
    for (rank, task) in plan.tasks.iter().enumerate() {
        let shown = runtimes::seen(
            &tioga,
            &task.env.set.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
        );
        assert_eq!(shown.get(rank % 8), [4, 5, 2, 3, 6, 7, 0, 1].get(rank.wrapping_sub(1)));
    }
    assert_mentions(
        &planned(&tioga, "0-3", "0", 2, "no-gpu=0,no-gpu-cores=8").warnings[0],
        &["get 3 in all"],
    );
    assert_refused(&["plan", "--topology=tioga", "-n3", "-omap:4;5;"], &["entry 2", "write none"]);
    assert!(!plan_text("tuolumne -N1 -n2 -g2 -ono-gpu=0").contains("-c"));
    assert_refused(&["plan", "--topology=tioga", "-n3", "-omap:4;;5"], &["entry 1", "write none"]);
    assert_refused(
        &["plan", "--topology=tioga", "-n3", "-ono-gpu=0,no-gpu-cores=rest"],
        &["give a number"],
    );
}

#[test]
fn with_one_list_for_all_each_tasks_number_is_its_gpus_or_it_is_warned() {
    let (tioga, aurora) = (node(&model_file("tioga")), node(&model_file("aurora")));
    for (tasks, without) in [(7, 0), (7, 6), (13, 4)] {
        let mut job =
            request(&aurora, "all", "all", tasks, &format!("no-gpu={without},visible=all"));
        job.inherited.insert("ZE_FLAT_DEVICE_HIERARCHY".into(), "COMPOSITE".into());
        let plan = plan(&aurora, &job).unwrap();
        let is_own = |(id, task): (usize, &crate::plan::TaskPlan)| {
            task.devices(&job).iter().all(|gpu| gpu.index.0 as usize == id % 6)
        };
        let is_possible = without % 6 == 0;
        assert_eq!(
            (plan.tasks.iter().enumerate().all(is_own), plan.warnings.is_empty()),
            (is_possible, is_possible)
        );
    }
    assert_mentions(
        &planned(&tioga, "all", "0-3", 6, "no-gpu=1,3,visible=all").warnings[0],
        &["local task 4"],
    );
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let job = "flux run -N1 -n9 -x -o affinity=no-gpu=0,visible=all";
    let [alone, twice] =
        ["", "$CHECK exec -o omp=on --"].map(|exec| flux.script(&format!("{job} {exec} $PROBE")));
    assert_eq!((twice.masks(), sizes(&twice)), (alone.masks(), sizes(&alone)));
}

#[test]
fn plan_inside_an_allocation_chooses_ids_as_its_scheduler_does() {
    if !has_pools() {
        return;
    }
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    for (allocation, job) in [("-N1 -x", "-n4 -c7 -g1"), ("-n1 -c32 -g2", "-n2 -c4 -g1")] {
        let script =
            format!("$CHECK plan {job} >&2; flux run -o gpu-affinity=per-task {job} $PROBE");
        let run = flux.script(&format!("flux alloc {allocation} sh -c '{script}'"));
        assert!(!run.tasks.is_empty() && !run.log.contains("to be near"), "{}", run.log);
        assert!(
            run.masks().iter().all(|mask| run.log.contains(&format!(" {mask} "))),
            "{}",
            run.log
        );
    }
}

#[test]
fn the_oracle_agrees_on_seeded_nodes_with_roles() {
    let mut judged = 0;
    for seed in rounds(1200) {
        let rng = &mut Rng::with_seed(seed);
        let node = random_node(rng, 4, 6);
        let (cores, gpus, tasks) = random_job(rng, &node, 8);
        let (without, each) = (rng.usize(1..=2), rng.usize(1..=3));
        let first = rng.usize(..=tasks);
        let options = format!("no-gpu={first}-{},no-gpu-cores={each}", first + without - 1);
        let job = request(&node, &cores, &gpus, tasks + without, &options);
        let whole = plan(&node, &job).unwrap();
        if gpus.is_empty() || job.allocation.cores.len() < tasks + without * each {
            continue;
        }
        let mut others = Plan { tasks: whole.tasks.clone(), ..Plan::default() };
        let aside = Vec::from_iter(others.tasks.drain(first..first + without));
        assert!(
            aside.iter().all(|task| task.gpus.is_empty() && task.cores.len() == each),
            "seed {seed}"
        );
        let mut theirs = Job { tasks, ..job.clone() };
        let best = oracle::best_score(&node, &theirs, without * each);
        assert_eq!(
            oracle::score(&node, &job, &others),
            best,
            "seed {seed}: {}",
            summary(&job, &whole)
        );
        for task in &aside {
            theirs.allocation.cores = theirs.allocation.cores.without(&task.cores);
        }
        oracle::assert_fair_cores(&node, &theirs, &others);
        oracle::assert_fair_gpus(&theirs, &others);
        judged += 1;
    }
    assert!(judged > 300, "{judged}");
}

fn sizes(run: &Run) -> String {
    sizes_on(&topology("tioga"), run)
}

/// Each task's count of cores and of GPUs.
fn sizes_on(file: &std::path::Path, run: &Run) -> String {
    assert!(!run.has_failed, "{}", run.log);
    let tioga = node(file);
    let size = |task: &crate::support::instance::Task| {
        format!(
            "{}:{}",
            tioga.cores_of(&task.mask()).len(),
            runtimes::seen(&tioga, &task.env).len()
        )
    };
    crate::join(run.tasks.iter().map(size), " ")
}

#[test]
fn roles_go_by_job_wide_ranks_under_flux() {
    let Some(flux) =
        RealFlux::start(&Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() })
    else {
        return;
    };
    for (flags, keys, wanted) in [
        ("-n6", "no-gpu=3", "gpus gpus gpus 1:0 gpus gpus"),
        ("-n6 --taskmap=cyclic", "no-gpu=2,3", "gpus gpus 1:0 1:0 gpus gpus"),
        ("-n4 -c8", "no-gpu=first-per-node,no-gpu-cores=rest", "56:0 gpus 56:0 gpus"),
    ] {
        let job = format!("flux run -N2 -x {flags}");
        let by_plugin = flux.script(&format!("flux alloc -N2 -x {job} -o affinity={keys} $PROBE"));
        let without = |sizes: &str| {
            crate::join(
                sizes.split(' ').map(|it| if it.ends_with(":0") { it } else { "gpus" }),
                " ",
            )
        };
        assert_eq!(without(&sizes(&by_plugin)), wanted, "{flags} {keys}");
        let by_exec = flux.script(&format!("{job} $CHECK exec -o {keys} -- $PROBE"));
        assert_eq!(by_exec.masks(), by_plugin.masks(), "{flags} {keys}");
        assert_eq!(sizes(&by_exec), sizes(&by_plugin), "{flags} {keys}");
        assert!(
            !flux
                .script(&format!("{job} -o affinity={keys} $CHECK verify"))
                .log
                .contains("task-without-gpu")
        );
    }
    let run = flux.script(r#"printf '0 %s\n* %s\n' "$PROBE" "$PROBE" >programs; flux run -N1 -x -n3 -o affinity=no-gpu=0 flux multi-prog programs"#);
    assert!(sizes(&run).starts_with("1:0 3"), "{}", sizes(&run));
}

#[test]
fn roles_work_in_slurms_multi_program_steps() {
    let Some(slurm) = Cluster::default().start() else { return };
    let run = slurm.script(
        r#"printf '0 %s\n1-2 %s\n' $PROBE $PROBE >programs
        srun -n3 -c16 --gres=gpu:2 --affinity=no-gpu=0,no-gpu-cores=rest --multi-prog programs"#,
    );
    assert_eq!(sizes_on(&slurm.topology(), &run), "8:0 8:1 8:1");
    let run = slurm.script("srun -n3 -c16 --gres=gpu:2 --affinity=no-gpu=1 $PROBE");
    assert_eq!(sizes_on(&slurm.topology(), &run), "12:1 1:0 11:1");
}

#[test]
fn helper_cores_stay_in_the_mask_and_are_kept_from_openmp() {
    let tioga = node(&topology("tioga"));
    let plan = planned(&tioga, "0-2,8-10", "0-1", 2, "helper-cores=1,omp=on");
    assert_eq!(masks(&plan), ["0-2,64-66", "8-10,72-74"]);
    for (name, wanted) in [
        ("JOB_AFFINITY_HELPER_CPUS", ["2,66", "10,74"]),
        ("JOB_AFFINITY_NODE_HELPER_CPUS", ["2,10"; 2]),
        ("OMP_NUM_THREADS", ["4"; 2]),
        ("OMP_PLACES", ["{0},{1},{64},{65}", "{8},{9},{72},{73}"]),
    ] {
        assert_eq!(values(&plan, name), wanted);
    }
    let short = planned(&tioga, "0-1,8", "0-1", 2, "helper-cores=1");
    assert_eq!(values(&short, "JOB_AFFINITY_HELPER_CPUS"), ["1,65", "-"]);
    assert_eq!(
        (values(&short, "JOB_AFFINITY_NODE_HELPER_CPUS"), short.warnings.len()),
        (vec!["1,8"; 2], 1)
    );
}

#[test]
fn case_51_mem_hbm_prefers_the_fast_memory_beside_each_task() {
    let domains = |plan: &Plan| {
        Vec::from_iter(plan.tasks.iter().map(|task| task.memory.as_ref().unwrap().1.to_string()))
    };
    let aurora = planned(&node(&model_file("aurora")), "all", "all", 2, "mem=hbm");
    assert_eq!((domains(&aurora), aurora.warnings.len()), (vec!["2".into(), "3".into()], 0));
    let Some((knl, lassen)) = recording("cpu-knl-snc4-flat-v1").zip(recording("lassen")) else {
        return;
    };
    let knl = planned(&node(&knl), "all", "", 4, "mem=hbm");
    assert!(domains(&knl).iter().all(|domain| ("4"..="7").contains(&domain.as_str())), "{knl:?}");
    let lassen = planned(&node(&lassen), "all", "all", 2, "mem=hbm");
    assert_eq!(
        (domains(&lassen), lassen.warnings.len()),
        (vec!["0".into(), "8".into()], 1),
        "a GPU's memory is none"
    );
}

#[test]
fn a_map_names_intel_tiles() {
    let aurora = node(&model_file("aurora"));
    let mut job =
        request(&aurora, "all", "all", 4, "cpu-affinity=per-task map:3.1;0.0,0.1;1,2.1;none");
    for (hierarchy, wanted) in [
        ("COMPOSITE", ["3.1", "0.0,0.1", "1,2.1", "9999"]),
        ("FLAT", ["7", "0,1", "2,3,5", "9999"]),
    ] {
        job.inherited.insert("ZE_FLAT_DEVICE_HIERARCHY".into(), hierarchy.into());
        let plan = plan(&aurora, &job).unwrap();
        assert_eq!(values(&plan, "ZE_AFFINITY_MASK"), wanted);
        assert!(plan.tasks[0].cores.first().unwrap().0 >= 52);
    }
    assert_refused(&["plan", "--topology=aurora", "-n1", "-omap:0.2"], &["no tile 2", "0,1"]);
    assert_refused(&["plan", "--topology=tioga", "-n1", "-omap:0.1"], &["no tile 1", "none"]);
}

#[test]
fn plan_takes_flux_runs_flags_and_agrees_with_it() {
    for name in ["frontier", "lumi", "elcapitan", "perlmutter", "polaris", "aurora"] {
        assert_mentions(
            &plan_text(&format!("{name} -N2 -n8 -g1 -x")),
            &["on each of 2 nodes", &format!("{name} is a model")],
        );
    }
    assert_refused(&["plan", "--topology=polaris", "-N1", "-n5", "-g1"], &["4 GPUs", "5 tasks"]);
    let Some(flux) =
        RealFlux::start(&Setup { nodes: vec![topology("tioga"); 2], ..Setup::default() })
    else {
        return;
    };
    for flags in [
        "-N1 -n8 -c7 -g1",
        "-N2 -n7 -c3 -g2",
        "-N2",
        "-N1 -n3 -x",
        "-n1 -c5",
        "-N2 -n6 -x -o affinity=no-gpu=4",
    ] {
        let run = flux.script(&format!("flux run -o gpu-affinity=per-task {flags} $PROBE"));
        let told = report(
            &[&["plan", "--topology=tioga"][..], &Vec::from_iter(flags.split(' '))].concat(),
        );
        let mut planned = Vec::new();
        for shape in told["shapes"].as_array().map_or(std::slice::from_ref(&told), Vec::as_slice) {
            let nodes = if shape["ranks"] == "0-1" { 2 } else { 1 };
            let cpus = shape["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|task| task["cpus"].as_str().unwrap());
            planned.extend(Vec::from_iter(cpus).repeat(nodes));
        }
        assert_eq!(run.masks(), planned, "{flags}");
    }
}
