//! The site file: precedence, mistakes, `numbering` and `gpu-slots`.

use crate::options::Options;
use serde_json::json;

use crate::command_line::report;
use crate::support::flux::RealFlux;
use crate::support::host::TestHost;
use crate::support::instance::{Instance, Job, Nesting, Setup};
use crate::support::model::Model;
use crate::support::{
    affinity_check, assert_mentions, model_file, scratch, site_file, text, topology,
};

#[test]
fn a_jobs_option_outranks_the_site_file_and_verbose_says_whose_each_is() {
    let site = site_file("cpu-affinity = 'on'\nthreads = 'first'\nreserve = [0, 8]\n");
    Setup::on(&topology("tioga")).conf("config", site.path()).each(|instance| {
        let run = |options| instance.run(&Job::new("0-15", "0-1", 2, options));
        assert_eq!(run("").masks(), ["1-7,9-15"; 2]);
        assert_eq!(run("affinity.order=gpu affinity.reserve=none").masks(), ["0-7", "8-15"]);
        let own = run("gpu-affinity=verbose,per-task affinity.threads=last");
        assert_eq!(own.masks(), ["65-71", "73-79"]);
        assert_mentions(
            &own.log,
            &["threads=last (job)", &format!("reserve=0,8 ({}, line 3)", site.path().display())],
        );
        run("affinity.gpu-slots=0").assert_refused(&["gpu-slots", "site file"]);
    });
    let config = site.path().to_str().unwrap();
    let plan = report(&["plan", "--topology=tioga", "-n1", "--config", config, "-o", "threads=2"]);
    assert_eq!(plan["options"]["threads"], json!({ "value": "2", "origin": "job" }));
    assert_eq!(plan["options"]["reserve"]["origin"], format!("{config}, line 3"));
}

#[test]
fn a_prefix_alone_keeps_the_sites_mode() {
    let site = site_file("gpu-affinity = 'per-task'");
    let host = TestHost::start(&Setup::on(&model_file("tioga")).conf("config", site.path()));
    let run = host.run(&Job::new("0-15", "0-1", 2, "gpu-affinity=verbose"));
    assert_eq!(run.placement(&model_file("tioga")), "0-7:4 8-15:5");
    assert_mentions(&run.log, &["gpu-affinity=per-task (", "line 1)"]);
}

#[test]
fn every_spelling_of_a_site_file_reads_the_same() {
    let read = |text: &str| {
        let options = Options::of_site(Some(site_file(text).path())).unwrap();
        (options.threads, options.omp, options.reserve, options.gpu_env)
    };
    let clean = read("threads = 1\nomp = 'on'\nreserve = '0,8'\ngpu-env = 'rocr,hip'");
    for text in [
        "\u{feff}threads = \"first\"\r\nomp = true # yes\r\n\r\nreserve = [0, 8]\r\ngpu-env = ['rocr', 'hip']\r\n",
        "affinity.threads\u{a0}= '1'\naffinity.omp = 1\nreserve = ' 0, 8'\n'affinity.gpu-env' = 'rocr, hip'",
        "[affinity]\nthreads = 1\nomp = 'on'\nreserve = '[0,8]'\ngpu-env = 'hip,rocr'",
    ] {
        assert_eq!(read(text), clean, "{text}");
    }
}

#[test]
fn a_mistake_names_its_line_in_a_job_and_in_check() {
    for (mistake, parts) in [
        ("thread = 'first'", &["line 3", "did you mean 'threads'"][..]),
        ("mem = bind", &["line 3"]),
        ("gpu-slots = -1", &["line 3", "gpu-slots"]),
        ("[affinity]\nnumbering = 'vendors'", &["line 4", "did you mean 'vendor'"]),
        ("gpu-slots = 9", &["line 3", "GPU 0 has 8 cores"]),
    ] {
        let site = site_file(&format!("# ours\nomp = 'on'\n{mistake}\n"));
        let host = TestHost::start(&Setup::on(&model_file("tioga")).conf("config", site.path()));
        host.run(&Job::new("0", "", 1, "")).assert_refused(parts);
        let check = affinity_check()
            .args(["check", "tioga", "--config"])
            .arg(site.path())
            .output()
            .unwrap();
        assert_eq!(check.status.code(), Some(1));
        assert_mentions(
            &text(&check.stdout),
            &[parts, &["FAIL site-file", site.path().to_str().unwrap()]].concat(),
        );
    }
}

#[test]
fn vendor_numbering_is_the_same_in_jobs_plans_and_the_scheduling_key() {
    let (site, tioga) = (site_file("numbering = 'vendor'"), topology("tioga"));
    Setup::on(&tioga).conf("config", site.path()).each(|instance| {
        let job = Job::per_task("48-63", "0-1", 2);
        assert_eq!(instance.run(&job).placement(&tioga), "48-55:0 56-63:1");
        let inner = instance.nest(&Job::new("48-63", "0-1", 1, ""));
        assert_eq!(inner.run(&Job::per_task("8", "1", 1)).placement(&tioga), "56:1");
    });
    let run = |words: &[&str]| {
        report(&[words, &["--topology=tioga", "--config", site.path().to_str().unwrap()]].concat())
    };
    assert_eq!(run(&["plan", "-n1", "--gpus=0"])["tasks"][0]["gpus"][0]["index"], 0);
    assert_eq!(run(&["show"])["gpus"][0]["index"], 0);
    assert_mentions(&run(&["resources"]).to_string(), &[r#"{"cores":"48-55","gpus":"0"}"#]);
}

#[test]
fn case_3_each_task_has_a_thread_beside_its_gpu() {
    let site = site_file("gpu-slots = 1");
    Setup::on(&topology("tioga")).conf("config", site.path()).each(|instance| {
        let jobs = [
            Job::per_task("60-63", "4-7", 4),
            Job::per_task("56-59", "0-3", 4),
            Job::new("0-55", "", 1, ""),
        ];
        let runs = instance.run_all(&jobs);
        assert_eq!(runs[0].masks(), ["60,103,124", "61,111,125", "62,119,126", "63,127"]);
        assert_eq!(runs[1].masks(), ["56,71,120", "57,79,121", "58,87,122", "59,95,123"]);
        assert_eq!(runs[2].masks(), ["0-55,64-70,72-78,80-86,88-94,96-102,104-110,112-118"]);
    });
}

#[test]
fn slots_are_refused_without_smt_and_under_cpu_containment() {
    let (site, folder) = (site_file("gpu-slots = 1"), scratch());
    let file = folder.path().join("node.xml");
    std::fs::write(&file, Model::shaped([1, 1, 1, 4, 1]).with_gpu("amd", 0, "l3 0").xml()).unwrap();
    let job = Job::per_task("0", "0", 1);
    TestHost::start(&Setup::on(&file).conf("config", site.path()))
        .run(&job)
        .assert_refused(&["line 1", "SMT"]);

    let host = TestHost::start(&Setup::on(&model_file("tioga")).conf("config", site.path()));
    std::fs::write(host.folder().join("all"), "0,64").unwrap();
    host.run(&job).assert_refused(&["line 1", "CPUs 71", "cgroup"]);
}

#[test]
fn a_job_in_flux_batch_is_bound_as_outside_it() {
    let site = site_file("reserve = 'first-per-l3'\ngpu-slots = 1\nomp = 'on'");
    let setup = Setup::on(&topology("tioga")).conf("config", site.path());
    // The enclosing job starts in the middle of a cache, and its GPUs are elsewhere.
    setup.each(|instance| {
        let outside = instance.run(&Job::per_task("4-19", "6-7", 2));
        assert_eq!(outside.masks(), ["4-7,17-19,68-70,81-83,119", "9-15,73-78,127"]);
    });
    let Some(flux) = RealFlux::start(&setup) else { return };
    flux.script(
        "flux submit -n1 -c4 -g3 sleep 80 >blocker; flux job wait-event $(cat blocker) start",
    );
    let job = "flux run -n2 -c8 -g1 -o gpu-affinity=per-task $PROBE";
    let seen = |script: &str| {
        let run = flux.script(script);
        (
            run.masks(),
            Vec::from_iter(run.tasks.iter().map(|task| {
                ["ROCR_VISIBLE_DEVICES", "OMP_NUM_THREADS"].map(|name| task.env[name].clone())
            })),
        )
    };
    let outside = seen(job);
    assert_eq!(outside.0, ["4-7,17-19,68-70,81-83,95", "9-15,73-78,103"]);
    for script in [
        format!(
            "flux job status $(flux batch -n1 -c16 -g2 --output=out --wrap {job}) >/dev/null; cat out"
        ),
        format!("flux alloc -n1 -c16 -g2 flux alloc -n1 -c16 -g2 {job}"),
        format!("flux run -n1 -c16 -g2 sh -c 'flux start {job}'"),
    ] {
        assert_eq!(seen(&script), outside, "{script}");
    }
    flux.script("flux cancel --all");
}

#[test]
fn the_keys_of_a_batch_job_apply_to_the_jobs_inside_it() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let batch = "flux alloc -n1 -c16 -o affinity.threads=first -o affinity.reserve=first-per-l3";
    let run = flux.script(&format!("{batch} flux run -c16 -o cpu-affinity=verbose $PROBE"));
    assert_eq!(run.masks(), ["1-7,9-15"]);
    assert_mentions(&run.log, &["threads=first (enclosing job)"]);
    let run = flux.script(&format!("{batch} flux run -c16 -o affinity.threads=last $PROBE"));
    assert_eq!(run.masks(), ["65-71,73-79"]);
}

#[test]
fn a_subinstance_asks_for_the_whole_node_only_if_no_enclosing_plugin_has_cached_it() {
    let nesting = Nesting { loads_plugin: true, ..Nesting::default() };
    let tioga = Setup::on(&model_file("tioga"));
    for (setup, asks) in [(tioga.clone(), false), (tioga.stock(), true)] {
        let middle =
            TestHost::start(&setup).subinstance(&Job::new("4-11", "", 1, ""), &nesting, false);
        let inner = middle.subinstance(&Job::new("0-7", "", 1, ""), &nesting, false);
        let run =
            inner.run(&Job::new("0-7", "", 1, "affinity.reserve=first-per-l3 affinity.threads=1"));
        assert_eq!(run.masks(), ["4-7,9-11"]);
        assert_eq!(run.requests.contains(&"resource.topo-get".to_owned()), asks);
    }
}

#[test]
fn a_job_with_the_ids_of_slots_runs_on_them_also_outside_its_instances_cores() {
    let (tioga, site) = (topology("tioga"), site_file("gpu-slots = 2"));
    Setup::on(&tioga).conf("config", site.path()).each(|instance| {
        let job = Job::per_task("10004,10014", "2,7", 2);
        for instance in [instance, &*instance.nest(&Job::new("0-3", "2,7", 1, ""))] {
            assert_eq!(instance.run(&job).masks(), ["86-87", "126-127"]);
        }
    });
}
