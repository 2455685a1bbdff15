//! Jobs inside other jobs get only what the enclosing job was given on their node.

use std::path::Path;

use crate::support::host::TestHost;
use crate::support::instance::{Instance, Job, Nesting, Setup};
use crate::support::model::Model;
use crate::support::{assert_mentions, model_file, node, recording, scratch, site_file, topology};

fn batch(cores: &str, gpus: &str) -> Job {
    Job::new(cores, gpus, 1, "")
}

fn rediscovering(xml: &Path) -> Nesting {
    Nesting { rediscover: Some(xml.to_owned()), ..Nesting::default() }
}

fn with_plugin() -> Nesting {
    Nesting { loads_plugin: true, ..Nesting::default() }
}

#[test]
fn case_10_gpus_that_the_inner_topology_lacks_one_and_two_levels_down() {
    let tioga = topology("tioga");
    Setup::on(&tioga).each(|outer| {
        let inner = outer.nest(&batch("1-4", "6-7"));
        let innermost = inner.nest(&batch("2-3", "6-7").inheriting_nothing());
        for job in
            [Job::per_task("0-1", "6-7", 2), Job::per_task("0-1", "6-7", 2).inheriting_nothing()]
        {
            assert_eq!(inner.run(&job).placement(&tioga), "1:0 2:1");
            assert_eq!(innermost.run(&job).placement(&tioga), "3:0 4:1");
        }
        let run = innermost.run(&Job::per_task("0", "7", 1));
        assert_eq!(
            run.only_task().env["ROCR_VISIBLE_DEVICES"],
            node(&tioga).gpus[7].uuid.describe()
        );
        assert_eq!(innermost.run(&batch("0", "7").loading_plugin()).placement(&tioga), "3:1");
        assert_eq!(
            inner.run(&Job::per_task("0", "", 1)).only_task().env["ROCR_VISIBLE_DEVICES"],
            "-1"
        );
    });
}

#[test]
fn a_reordered_inner_topology_does_not_change_the_gpu() {
    let spx = topology("tuolumne-spx");
    Setup::on(&spx).each(|outer| {
        assert_eq!(
            outer.nest(&batch("72-95", "3")).run(&Job::per_task("0-23", "3", 1)).placement(&spx),
            "72-95:3"
        );
        assert_eq!(
            outer.nest(&batch("72-95", "0-3")).run(&batch("0", "1")).placement(&spx),
            "72:1"
        );
    });
}

#[test]
fn cases_9_and_11_on_sierra_and_corona() {
    let (Some(sierra), Some(corona)) = (recording("sierra-v1"), recording("corona-rsmi-v1")) else {
        return;
    };
    Setup::on(&sierra).each(|outer| {
        assert_eq!(outer.nest(&batch("0-1", "3")).run(&batch("1", "3")).placement(&sierra), "1:3")
    });
    Setup::on(&corona).each(|outer| {
        let inner = outer.nest(&batch("40-47", ""));
        let innermost = inner.nest(&batch("4-7", ""));
        assert_eq!(innermost.run(&Job::per_task("0-3", "", 2)).placement(&corona), "44-45: 46-47:");
    });
}

#[test]
fn each_node_of_a_batch_job_has_its_own_uuids() {
    let folder = scratch();
    let nodes = [1, 2].map(|serial| {
        let file = folder.path().join(format!("{serial}.xml"));
        std::fs::write(&file, Model { serial, ..Model::named("tioga") }.xml()).unwrap();
        file
    });
    Setup { nodes: nodes.to_vec(), ..Setup::default() }.each(|outer| {
        let inner = outer.nest(&Job::per_task("0-15", "0-1", 1));
        let off = Job::new("0", "1", 1, "gpu-affinity=off");
        let both_off = Job::new("0", "", 1, "cpu-affinity=off gpu-affinity=off");
        for (job, indexes) in
            [(Job::per_task("0", "1", 1), &[5][..]), (off, &[4, 5]), (both_off, &[4, 5])]
        {
            let run = inner.run(&job);
            assert_eq!(run.tasks.len(), 2, "{}", run.log);
            for (task, [own, other]) in run.tasks.iter().zip([[1, 2], [2, 1]]) {
                let uuids: Vec<String> =
                    indexes.iter().map(|index| format!("GPU-0de10000000{own}000{index}")).collect();
                assert_eq!(task.env["ROCR_VISIBLE_DEVICES"], uuids.join(","));
                assert!(!format!("{:?}", task.env).contains(&format!("GPU-0de10000000{other}")));
            }
        }
        let own =
            inner.run(&Job::new("0", "1", 1, "gpu-affinity=off").env("ROCR_VISIBLE_DEVICES", "3"));
        assert_eq!(own.tasks[1].variables(), "ROCR_VISIBLE_DEVICES=3", "a user's own value stays");
    });
}

#[test]
fn an_enclosing_job_that_is_not_bound_still_passes_on_its_gpus() {
    let tioga = topology("tioga");
    Setup::on(&tioga).each(|outer| {
        let inner = outer.nest(&Job::new("0-63", "6-7", 1, "cpu-affinity=off gpu-affinity=off"));
        assert_eq!(inner.run(&batch("0", "6")).placement(&tioga), "0:0");
    });
}

#[test]
fn under_fluxs_binder_inner_jobs_stay_on_the_gpus_that_it_granted() {
    let tioga = topology("tioga");
    Setup::on(&tioga).stock().each(|outer| {
        for enclosing in [
            batch("1-4", "6-7"),
            Job::new("1-4", "6-7", 1, "gpu-affinity=off").env("ROCR_VISIBLE_DEVICES", "0,1"),
        ] {
            let inner = outer.nest_with(&enclosing, &with_plugin());
            assert_eq!(inner.run(&Job::per_task("0-1", "6-7", 2)).placement(&tioga), "1:6 2:7");
        }
        let middle = outer.nest(&batch("16-31", "0-3"));
        assert_eq!(middle.run(&batch("0", "0").loading_plugin()).placement(&tioga), "16:0");
        let innermost = middle.nest_with(&batch("0-1", "1"), &with_plugin());
        assert_eq!(
            innermost.run(&Job::per_task("0", "1", 1)).only_task().env["ROCR_VISIBLE_DEVICES"],
            node(&tioga).gpus[7].uuid.describe()
        );
    });
}

#[test]
fn a_job_that_loads_the_plugin_for_itself_passes_it_on() {
    let tioga = topology("tioga");
    Setup::on(&tioga).stock().each(|outer| {
        let inner = outer.nest(&batch("48-63", "0-1").loading_plugin());
        assert_eq!(
            inner.run(&Job::per_task("0-15", "0-1", 2).inheriting_nothing()).placement(&tioga),
            "48-55:0 56-63:1"
        );
    });
}

#[test]
fn a_rediscovered_r_gives_the_lowest_ids_to_the_granted_gpus() {
    let spx = topology("tuolumne-spx");
    for (setup, loads_plugin) in [(Setup::on(&spx), false), (Setup::on(&spx).stock(), true)] {
        setup.each(|outer| {
            let inner = outer
                .nest_with(&batch("0-23", "2"), &Nesting { loads_plugin, ..rediscovering(&spx) });
            assert_eq!(inner.run(&batch("0", "0")).placement(&spx), "0:2");
            inner.run(&batch("0", "2")).assert_refused(&[
                "GPU ids 2",
                "granted only ids 0",
                "resource.rediscover",
            ]);
            let without = outer
                .nest_with(&batch("0-23", ""), &Nesting { loads_plugin, ..rediscovering(&spx) });
            without.run(&batch("0", "0")).assert_refused(&["granted only none"]);
        });
    }
}

#[test]
fn a_subinstance_that_rediscovers_partitions_gets_those_of_its_gpus() {
    let (spx, cpx) = (topology("tuolumne-spx"), topology("tuolumne-cpx"));
    Setup::on(&spx).each(|outer| {
        let part = outer.nest_with(&batch("48-71", "2"), &rediscovering(&cpx));
        assert_eq!(
            part.run(&Job::per_task("0-23", "0-5", 2)).placement(&cpx),
            "48-59:12,13,14 60-71:15,16,17"
        );
        part.run(&batch("0", "6")).assert_refused(&["granted only ids 0-5"]);
        let whole = outer.nest_with(&batch("0-95", "0-3"), &rediscovering(&cpx));
        assert_eq!(whole.run(&Job::per_task("95", "23", 1)).placement(&cpx), "95:23");
    });
}

#[test]
fn a_subinstance_of_whole_nodes_asks_little() {
    let tioga = model_file("tioga");
    let job = Job::per_task("0", "0", 1);
    let top = TestHost::start(&Setup::on(&tioga));
    assert_eq!(top.run(&job).requests, [""; 0]);
    assert_eq!(top.nest(&batch("0-63", "0-7")).run(&job).requests, ["broker.getenv"]);
    let run = TestHost::start(&Setup::on(&tioga).stock())
        .nest_with(&batch("0-63", "0-7"), &with_plugin())
        .run(&job);
    assert_eq!(
        (run.placement(&tioga).as_str(), run.requests.join(" ").as_str()),
        ("0:4", "broker.getenv config.get resource.get")
    );
}

#[test]
fn under_containment_a_subinstance_has_ids_and_indexes_from_0() {
    let tioga = model_file("tioga");
    for setup in [Setup::on(&tioga), Setup::on(&tioga).stock()] {
        let inner = TestHost::start(&setup).subinstance(&batch("1-4", "1,6"), &with_plugin(), true);
        let variables = |id, options| {
            inner.run(&Job::new("0", id, 1, options).inheriting_nothing()).only_task().variables()
        };
        assert_eq!(
            variables("0", "gpu-affinity=per-task"),
            "ROCR_VISIBLE_DEVICES=GPU-0de1000000000005"
        );
        assert_eq!(
            variables("1", "gpu-affinity=per-task"),
            "ROCR_VISIBLE_DEVICES=GPU-0de1000000000000"
        );
        assert_mentions(&variables("0", ""), &["CUDA_VISIBLE_DEVICES=1"]);
    }
}

#[test]
fn flux_started_by_slurm_on_part_of_a_node_keeps_to_the_steps_gpus() {
    let tioga = topology("tioga");
    let bound = |cpus: &str| Setup { mask: Some(cpus.into()), ..Setup::on(&tioga) };
    bound("48-63,112-127").each(|flux| {
        assert_eq!(flux.run(&Job::per_task("0-15", "0-1", 2)).placement(&tioga), "48-55:0 56-63:1")
    });
    let step = |list| {
        let names = ["ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
        names.iter().fold(bound("0-15,64-79").env("SLURM_JOB_ID", "12"), |setup, name| {
            setup.env(name, list)
        })
    };
    step("1,2").each(|flux| {
        assert_eq!(flux.run(&Job::per_task("0-1", "0-1", 2)).placement(&tioga), "0:1 1:2");
        assert_eq!(flux.nest(&batch("0", "1")).run(&batch("0", "1")).placement(&tioga), "0:2");
    });
    step("5").each(|flux| {
        assert_eq!(flux.run(&batch("0", "0")).placement(&tioga), "0:5");
        flux.run(&batch("0", "1")).assert_refused(&["granted only ids 0"]);
    });
}

#[test]
fn mig_instances_that_the_enclosing_job_names_are_never_widened() {
    let names = [
        "MIG-11111111-2222-3333-4444-555555555555",
        "MIG-GPU-0de10000-0000-0000-0000-000000000002/1/0",
    ];
    let setup = Setup::on(&model_file("polaris"));
    setup.each(|outer| {
        let inner = outer.nest(&Job::new("0-15", "0-1", 1, "gpu-affinity=off").env("CUDA_VISIBLE_DEVICES", &names.join(",")));
        for options in ["", "gpu-affinity=per-task", "affinity.gpu-ids=index"] {
            assert_eq!(inner.run(&Job::new("0", "1", 1, options)).only_task().env["CUDA_VISIBLE_DEVICES"], names[1]);
        }
        let innermost = inner.nest(&batch("0", "0"));
        assert_eq!(innermost.run(&batch("0", "0").inheriting_nothing()).only_task().env["CUDA_VISIBLE_DEVICES"], names[0]);
    });
    setup.env("CUDA_VISIBLE_DEVICES", names[0]).each(|flux| {
        assert_eq!(flux.run(&batch("0", "0")).only_task().env["CUDA_VISIBLE_DEVICES"], names[0]);
        flux.run(&batch("0", "1")).assert_refused(&["granted only ids 0"]);
    });
}

#[test]
fn a_grant_too_long_for_a_variable_is_passed_in_a_file() {
    let folder = scratch();
    let file = folder.path().join("many.xml");
    let model = (0..1000).fold(Model::shaped([1, 2, 1, 2, 1]), |model, gpu| {
        model.with_gpu("amd", gpu, &format!("numa {}", gpu % 2))
    });
    std::fs::write(&file, model.xml()).unwrap();
    Setup::on(&file).each(|outer| {
        assert_eq!(outer.nest(&batch("0", "1-999")).run(&batch("0", "500")).placement(&file), "0:1")
    });
}

#[test]
fn the_outermost_instances_name_is_no_job() {
    for (path, ids) in
        [("/", ""), ("/sys", ""), ("/flux-7", ""), ("/test-12/ƒA/ƒB", "ƒA/ƒB"), ("/fA/fB", "fA/fB")]
    {
        assert_eq!(crate::launcher::flux::ids_in(path), ids);
    }
}

#[test]
fn a_flux_that_cannot_pass_the_plugin_on_binds_alone_unless_it_is_in_a_job_of_ours() {
    let tioga = topology("tioga");
    let host = TestHost::start(&Setup::on(&tioga));
    let run = |host: &TestHost, release: u32, options: &str| {
        host.run_edited(&Job::new("0-7", "0", 1, options), |told| told["release"] = release.into())
    };
    assert_eq!(run(&host, 79, "gpu-affinity=per-task").placement(&tioga), "0-7:4");
    for (options, warnings) in [("gpu-affinity=per-task", 1), ("affinity=per-task", 1), ("", 0)] {
        let run = run(&host, 78, options);
        assert_eq!((run.only_task().variables(), run.masks()), ("".into(), vec!["0-127".into()]));
        assert_mentions(&run.log, &["own cpu-affinity runs", "own gpu-affinity runs"]);
        assert_eq!(run.log.matches("Flux 0.78 is older than 0.79").count(), warnings, "{options}");
    }
    let site = site_file("gpu-affinity = 'per-task'");
    let with_site = TestHost::start(&Setup::on(&tioga).conf("config", site.path()));
    assert_mentions(&run(&with_site, 78, "").log, &["Flux 0.78 is older than 0.79"]);
    let inner = host.subinstance(&batch("0-15", "0-1"), &with_plugin(), false);
    assert_eq!(run(&inner, 78, "gpu-affinity=per-task").placement(&tioga), "0-7:4");
}
