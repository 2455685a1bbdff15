//! The records that the plugins write.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::record::Record;
use serde_json::{Value, json};

use crate::command_line::report;
use crate::support::drivers::Tree;
use crate::support::flux::RealFlux;
use crate::support::host::TestHost;
use crate::support::instance::{Job, Setup};
use crate::support::model::Model;
use crate::support::slurm::Cluster;
use crate::support::{assert_mentions, model_file, scratch, text, topology};

fn records(folder: &Path) -> Vec<Record> {
    let files = folder
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    let mut records: Vec<Record> = files.map(|json| Record::parse(&json).unwrap()).collect();
    records.sort_by(|a, b| a.start.total_cmp(&b.start));
    records
}

fn recorded(folder: &Path) -> Job {
    Job::new(
        "0-15",
        "0-1",
        2,
        &format!("gpu-affinity=per-task affinity.record={}", folder.display()),
    )
}

#[test]
fn each_node_leaves_one_record() {
    let tioga = topology("tioga");
    Setup { nodes: vec![tioga; 2], ..Setup::default() }.each(|instance| {
        let folder = scratch();
        let run = instance.run(&recorded(&folder.path().join("new/folder")));
        assert_eq!((run.tasks.len(), run.warnings()), (4, 0), "{}", run.log);
        let mut records = records(&folder.path().join("new/folder"));
        records.sort_by_key(|record| record.node_index);
        let [first, second] = &records[..] else { panic!("{records:?}") };
        assert_eq!((&first.job, first.job.nodes, first.job.tasks), (&second.job, 2, 4));
        let task = &second.tasks[1];
        let gpu = &second.allocation.gpus[task.gpus.as_ref().unwrap()[0]];
        assert_eq!(
            (task.rank, task.cores.as_ref().unwrap().to_string(), gpu.index.0, task.exit_status),
            (3, "8-15".into(), 5, Some(0))
        );
        assert_eq!(gpu.uuid.as_ref(), Some(&run.tasks[3].env["ROCR_VISIBLE_DEVICES"]));
        assert!(
            [second.start, task.start.unwrap(), task.end.unwrap(), second.end.unwrap()].is_sorted()
        );
        assert!(second.plugin_seconds > 0.0 && second.cpu_seconds.unwrap() > 0.0);
    });
}

#[test]
fn a_folder_that_cannot_be_written_gives_one_warning_and_the_job_runs() {
    Setup::on(&topology("tioga")).each(|instance| {
        let run = instance.run(&recorded(Path::new("/dev/null/records")));
        assert_eq!((run.masks().len(), run.warnings()), (2, 1), "{}", run.log);
        assert_mentions(&run.log, &["cannot write the record /dev/null/records/"]);
    });
    // A limit on file size stands in for a full disk, and would also kill a careless writer.
    let (host, folder) = (TestHost::start(&Setup::on(&model_file("tioga"))), scratch());
    let mut scenario = host.scenario(&recorded(folder.path()), 0);
    scenario["load"][0]["conf"]["hooks"] = json!(folder.path());
    let output = host.command(&scenario, 0, &["prlimit", "--fsize=300"]).output().unwrap();
    assert!(output.status.success());
    assert_mentions(&text(&output.stdout), &["WARN", "File too large"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_job_whose_shell_is_killed_leaves_its_placement() {
    let (host, folder) = (TestHost::start(&Setup::on(&model_file("tioga"))), scratch());
    let mut scenario = host.scenario(&recorded(folder.path()), 0);
    scenario["command"] = json!(["/bin/sh", "-c", "kill -9 $PPID"]);
    assert_eq!(host.command(&scenario, 0, &[]).output().unwrap().status.code(), None);
    let [record] = &records(folder.path())[..] else { panic!() };
    assert_eq!(
        (record.end, record.tasks[1].cores.as_ref().unwrap().to_string()),
        (None, "8-15".into())
    );
    assert_eq!(
        report(&["report", folder.path().to_str().unwrap()])["jobs"][0]["findings"][0]["name"],
        "unfinished"
    );
}

#[test]
fn under_flux_the_sums_agree_with_its_event_log_and_with_time() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let run = flux.script(
        r#"run() { flux run -o affinity.record=records --job-name "$@"; }
        run sleeps -n2 -c2 sleep 1.5
        run spins -n1 -c1 bash -c 'TIMEFORMAT="%U %S"; time timeout 1 sh -c "while :; do :; done"; true'
        flux job eventlog --format=json --path=exec $(flux job last 2 | tail -1) >log
        id=$(flux submit -o affinity.record=records sleep 60); flux job wait-event -qp exec $id shell.start
        flux cancel $id; flux job wait-event -q $id clean
        $CHECK report records --format=json >report; echo "$PWD""#,
    );
    assert!(!run.has_failed, "{}", run.log);
    let read = |name: &str| {
        std::fs::read_to_string(Path::new(run.log.lines().last().unwrap()).join(name)).unwrap()
    };
    let report: Value = serde_json::from_str(&read("report")).unwrap();
    let [sleeps, spins, cancelled] = &report["jobs"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    let number = |value: &Value| value.as_f64().unwrap();
    assert_eq!(
        (&sleeps["name"], &sleeps["findings"][0]["name"]),
        (&json!("sleeps"), &json!("cores-idle"))
    );
    assert!(
        number(&sleeps["core_seconds"]["used"]) < 0.2
            && number(&sleeps["core_seconds"]["held"]) >= 4.0 * 1.5
    );
    let timed: f64 = run
        .log
        .lines()
        .find(|line| line.starts_with(['0', '1']) && line.len() == 11)
        .expect(&run.log)
        .split(' ')
        .map(|time| time.parse::<f64>().unwrap())
        .sum();
    assert!(
        (timed - 0.01..timed + 0.1).contains(&number(&spins["core_seconds"]["used"])),
        "{timed} {spins}"
    );
    assert_eq!(cancelled["records"][0]["tasks"][0]["exit_status"], 128 + 15);

    let events = Vec::from_iter(
        read("log").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let at = |name: &str| {
        number(&events.iter().find(|event| event["name"] == name).unwrap()["timestamp"])
    };
    let (start, length) = (number(&sleeps["start"]), number(&sleeps["run_time"]));
    assert!(
        [
            at("starting") - 0.05,
            start,
            at("shell.init"),
            at("shell.task-exit"),
            start + length,
            at("complete")
        ]
        .is_sorted()
    );
    assert!((number(&sleeps["core_seconds"]["allocated"]) - 4.0 * length).abs() < 1e-6);
}

#[test]
fn the_jobs_inside_a_batch_job_are_recorded_and_counted_once() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let run = flux.script(
        "flux alloc -n1 -c8 -g2 -o affinity.record=records flux run --cwd=/ -c2 -g1 sleep 0.5
        $CHECK report records --format=json",
    );
    let report: Value = serde_json::from_str(&run.log).expect(&run.log);
    let (outer, inner) = (&report["jobs"][0], &report["jobs"][1]);
    assert_eq!(inner["inside"], outer["id"]);
    assert_eq!(
        report["total"]["gpu_seconds"],
        json!({ "allocated": outer["gpu_seconds"]["allocated"], "held": inner["gpu_seconds"]["held"] })
    );
}

#[test]
fn under_slurm_a_record_is_written_as_the_user() {
    let Some(slurm) = Cluster::default().start() else { return };
    let run = slurm.script(
        r#"chmod 1777 .; mkdir roots; unset LD_PRELOAD
        as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
        as_nobody srun -n2 -c16 --gres=gpu:2 -J named --affinity=per-task,record=records sh -c 'exit $SLURM_PROCID' || :
        as_nobody srun --affinity=per-task,record=roots echo ran"#,
    );
    assert!(!run.has_failed, "{}", run.log);
    assert_mentions(&run.log, &["ran\n", "warning: cannot write the record", "Permission denied"]);
    assert_eq!(slurm.folder().join("roots").read_dir().unwrap().count(), 0);
    let folder = slurm.folder().join("records");
    assert!(
        folder.read_dir().unwrap().all(|entry| entry.unwrap().metadata().unwrap().uid() == 65534)
    );
    let [record] = &records(&folder)[..] else { panic!() };
    assert_eq!(
        (&*record.job.id, &*record.job.name, record.job.cores_per_task),
        ("1.0", "named", Some(8))
    );
    let tasks = record
        .tasks
        .iter()
        .map(|task| (task.cores.as_ref().unwrap().to_string(), task.exit_status.unwrap()));
    assert_eq!(Vec::from_iter(tasks), [("0-7".to_owned(), 0), ("8-15".to_owned(), 1)]);
    assert!(record.end.is_some());
}

#[test]
fn a_record_claims_nothing_that_was_left_to_another_binder() {
    Setup::on(&topology("tioga")).each(|instance| {
        for (modes, has_cores, has_gpus) in [
            ("cpu-affinity=off gpu-affinity=off", false, false),
            ("cpu-affinity=off", false, true),
            ("gpu-affinity=off", true, false),
        ] {
            let folder = scratch();
            let options = format!("{modes} affinity.record={}", folder.path().display());
            instance.run(&Job::new("0-15", "0-1", 2, &options));
            let task = &records(folder.path())[0].tasks[0];
            assert_eq!((task.cores.is_some(), task.gpus.is_some()), (has_cores, has_gpus));
            assert_eq!(task.locality, crate::plan::Verdict::Unknown, "{modes}");
        }
    });
}

#[test]
fn the_folder_is_the_one_that_was_typed() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let home = scratch();
    let run = |option: &str| {
        flux.script(&format!("HOME={} flux run -o {option} true", home.path().display()))
    };
    for option in ["affinity.record=~/a", "affinity=record=~/b,verbose"] {
        assert!(!run(option).has_failed);
    }
    assert_eq!(["a", "b"].map(|name| records(&home.path().join(name)).len()), [1, 1]);
    run("affinity.record=1.50").assert_refused(&["number 1.5", "./"]);
}

/// Three tasks that spin for different times and end together, under `time`.
const UNEVEN_TASKS: &str = r#"bash -c 'rank=$FLUX_TASK_RANK$SLURM_PROCID; TIMEFORMAT="timed $rank %U %S"
    time { OMP_NUM_THREADS=1 $WORK $((rank + 1)) $((40 * rank + 40)) >/dev/null
    touch done$rank; exec 3<> <(:); until test -e done2; do read -t 0.005 -u3; done; }; true'"#;

fn assert_tasks_were_measured(record: &Record, log: &str) {
    for task in &record.tasks {
        let line = log.lines().find_map(|line| line.strip_prefix(&format!("timed {} ", task.rank)));
        let timed: f64 = line.expect(log).split(' ').map(|time| time.parse::<f64>().unwrap()).sum();
        // The shell around it takes a little too.
        assert!(
            (timed - 0.002..1.05 * timed + 0.03).contains(&task.cpu_seconds.unwrap()),
            "{timed} {task:?}"
        );
        let filled = u64::from(40 * task.rank + 40) << 20;
        assert!(
            (filled..filled + (30 << 20)).contains(&task.peak_memory_bytes.unwrap()),
            "{task:?}"
        );
        assert_eq!(task.masks, Some([task.cpus.clone().unwrap()].into()));
    }
    let sums =
        Vec::from_iter(record.samples.iter().map(|it| it.cpu_seconds).chain(record.cpu_seconds));
    assert!(sums.len() > 1 && sums[0] > 0.0 && sums.is_sorted(), "{sums:?}");
}

#[test]
fn each_tasks_cpu_time_agrees_with_time_and_its_memory_and_masks_are_kept() {
    let work = format!("export WORK={}", crate::watching::work().display());
    if let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) {
        let folder = scratch();
        let options = format!("-o affinity=per-task,record={}", folder.path().display());
        let run = flux.script(&format!("{work}; flux run -n3 -c2 {options} {UNEVEN_TASKS}"));
        assert_tasks_were_measured(&records(folder.path())[0], &run.log);
    }
    if let Some(slurm) = Cluster::default().start() {
        let run = slurm.script(&format!(
            "{work}; srun -n3 -c4 --affinity=per-task,record=records {UNEVEN_TASKS}"
        ));
        assert_tasks_were_measured(&records(&slurm.folder().join("records"))[0], &run.log);
    }
}

#[test]
fn report_finds_faults_under_wrappers_other_binders_and_a_failed_start() {
    let Some(flux) = RealFlux::start(&Setup::on(&topology("tioga"))) else { return };
    let work = crate::watching::work();
    let narrow = format!("OMP_NUM_THREADS=4 {} 2 0 narrow; true", work.display());
    for (job, wanted) in [
        ("./nosuch".to_owned(), "could not start"),
        ("-N1 --tasks-per-node=1 sleep 1.2".to_owned(), "cores-idle"),
        (format!("-c2 bash -c '{narrow}'"), "4 busy threads on CPU"),
        (format!("-c2 -o cpu-affinity=off bash -c '{narrow}'"), "4 busy threads on CPU"),
    ] {
        let run = flux.script(&format!(
            "rm -rf kept; flux run -o affinity.record=kept {job} || :; $CHECK report kept"
        ));
        assert!(run.log.contains(wanted) && !run.log.contains("unfinished"), "{job}: {}", run.log);
    }
}

#[test]
fn a_sleeping_task_that_holds_a_whole_node_is_found_and_its_gpus_are_measured() {
    let (model, folder) = (Model::named("tioga"), scratch());
    let tree = Tree::healthy(&model);
    tree.link("0000:d1:00.0", "gpu_busy_percent", "50");
    tree.use_amd("1", &[]);
    let setup = Setup::on(&model_file("tioga")).conf("sysroot", tree.path());
    let Some(flux) = RealFlux::start(&setup) else { return };
    let kfd = tree.path().join("sys/class/kfd/kfd/proc/$$");
    let (records_in, kfd) = (folder.path().display(), kfd.display());
    let run = flux.script(&format!(
        "flux run -N1 -x -n1 -o affinity.record={records_in} sh -c 'mkdir {kfd}; echo 4096 >{kfd}/vram_1004; sleep 2'
         $CHECK report {records_in}"
    ));
    assert_mentions(&run.log, &["cores-surplus", "64 cores on 1 node for 1 one-core task"]);
    let [record] = &records(folder.path())[..] else { panic!() };
    assert_eq!((record.job.cores_per_task, record.job.gpus_per_task), (Some(1), Some(0)));
    let [measured, silent, ..] = &record.allocation.gpus[..] else { panic!() };
    let length = record.tasks[0].end.unwrap() - record.start;
    assert!((measured.busy_seconds.unwrap() - length / 2.0).abs() < 1e-3, "{record:?}");
    assert_eq!((measured.peak_memory_bytes, silent.busy_seconds), (Some(4096), None));
}
