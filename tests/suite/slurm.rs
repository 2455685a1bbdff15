//! The SPANK plugin, and `exec`, in a real Slurm.

use crate::support::assert_mentions;
use crate::support::model::Model;
use crate::support::slurm::Cluster;

pub const FOUR_ON_TIOGA: &str = "0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1";
const WHOLE: &str = "-n4 -c32 --gres=gpu:8";

#[test]
fn srun_sbatch_and_salloc_take_the_option() {
    for binds in [false, true] {
        let Some(slurm) = (Cluster { binds, ..Cluster::default() }).start() else { return };
        for script in [
            format!("srun {WHOLE} --affinity=per-task $PROBE"),
            "srun -n4 -c32 --gpus-per-task=2 --affinity=per-task $PROBE".to_owned(),
            format!("salloc -Q {WHOLE} --affinity=per-task srun -c32 $PROBE"),
            format!(
                "sbatch -QW {WHOLE} --affinity=per-task -o out --wrap 'srun -c32 $PROBE'; cat out"
            ),
            format!("SLURM_AFFINITY=per-task srun {WHOLE} $PROBE"),
        ] {
            assert_eq!(slurm.placement(&script), FOUR_ON_TIOGA, "{script}");
        }
        let batch = slurm.script(&format!(
            "sbatch -QW {WHOLE} --affinity=per-task,threads=first -o out --wrap $PROBE; cat out"
        ));
        assert_eq!(batch.masks(), ["0-127"], "the script itself is left alone");
        assert_eq!(batch.only_task().env["ROCR_VISIBLE_DEVICES"], "0,1,2,3,4,5,6,7");
    }
}

#[test]
fn a_steps_own_keys_outrank_those_of_its_job() {
    let Some(slurm) = Cluster::default().start() else { return };
    let (job, step) = (
        format!("{WHOLE} --affinity=order=gpu,threads=first"),
        "srun -c32 --affinity=threads=last $PROBE",
    );
    for script in [
        format!("salloc -Q {job} {step}"),
        format!("sbatch -QW {job} -o out --wrap '{step}'; cat out"),
    ] {
        assert_eq!(slurm.script(&script).masks()[0], "112-127", "{script}");
    }
}

#[test]
fn a_step_keeps_to_its_own_cores_and_gpus() {
    let Some(slurm) = Cluster::default().start() else { return };
    let steps = "srun --exact -n1 -c16 --gres=gpu:4 sh -c 'touch started; until [ -e done ]; do sleep 0.1; done' &
        until [ -e started ]; do sleep 0.1; done
        srun --exact -n2 -c16 --gres=gpu:2 --affinity=per-task $PROBE
        srun --exact -n1 -c2 --gres=none --affinity=per-task $PROBE; touch done; wait";
    std::fs::write(slurm.folder().join("steps"), steps).unwrap();
    assert_eq!(
        slurm.placement(&format!("salloc -Q {WHOLE} sh steps")),
        "8-11,16-19:4 8: 12-15,20-23:5"
    );
}

#[test]
fn a_wrong_option_is_refused_by_srun_itself() {
    let Some(slurm) = Cluster::default().start() else { return };
    let run = slurm.script("srun --affinity=per-task,thread=first $PROBE");
    assert!(run.has_failed && run.tasks.is_empty());
    assert_mentions(&run.log, &["srun: error", "did you mean 'threads'"]);
    assert_eq!(slurm.script("squeue -h -t all").log, "", "no job was submitted");

    let run = slurm.script("srun -n2 --gres=gpu:1 --affinity=map:7 $PROBE");
    assert!(run.has_failed && run.tasks.is_empty());
    assert_eq!(
        run.log.matches("GPU 7 does not name one GPU of this job").count(),
        1,
        "{}",
        run.log
    );
    assert_eq!(slurm.script("sinfo -h -o %E").log, "none\n", "the node is not drained");
}

#[test]
fn the_site_file_gives_defaults() {
    let site_file = "gpu-affinity = 'per-task'\nreserve = 'first-per-l3'\nthreads = 'first'";
    let Some(slurm) = (Cluster { site_file, ..Cluster::default() }).start() else { return };
    assert_eq!(slurm.script(&format!("srun {WHOLE} $PROBE")).masks()[3], "49-55,57-63");
    let run = slurm.script(&format!("srun {WHOLE} --affinity=verbose,reserve=none $PROBE"));
    assert_eq!(run.masks()[3], "48-63");
    assert_mentions(&run.log, &["reserve=none (job)", "site.toml, line 3", "task 3: gpus: 0,1"]);
}

#[test]
fn what_is_not_asked_for_stays_as_slurm_binds_it() {
    let Some(slurm) = (Cluster { binds: true, ..Cluster::default() }).start() else { return };
    let seen = |flags: &str| {
        let run = slurm.script(&format!("srun {flags} $PROBE"));
        (run.masks(), Vec::from_iter(run.tasks.iter().map(|task| task.variables())))
    };
    let stock = seen(WHOLE);
    assert_eq!(seen(&format!("{WHOLE} --affinity=record=records")), stock);
    let (masks, variables) = seen(&format!("{WHOLE} --affinity=threads=first"));
    assert_eq!((masks[0].as_str(), variables), ("0-15", stock.1));
    assert_eq!(
        seen("-n4 -c16 --gres=gpu:8 --hint=nomultithread --affinity=order=gpu").0[0],
        "48-63"
    );
}

#[test]
fn an_explicit_cpu_bind_or_gpu_bind_wins() {
    let Some(slurm) = (Cluster { binds: true, ..Cluster::default() }).start() else { return };
    let run =
        |flags: &str| slurm.script(&format!("srun {WHOLE} --affinity=per-task {flags} $PROBE"));
    let mapped = run("--cpu-bind=map_cpu:49,17,1,33");
    assert_eq!(mapped.masks(), ["49", "17", "1", "33"]);
    assert_mentions(&mapped.tasks[0].variables(), &["GPU-0de1000000000000,GPU-0de1000000000001"]);
    assert_eq!(run("--cpu-bind=none").masks(), ["0-127"; 4]);
    assert_eq!(run("--gpu-bind=map_gpu:3,2,1,0").tasks[1].env["ROCR_VISIBLE_DEVICES"], "2");
    let in_order = run("--export=LD_PRELOAD,PRETEND_CPUS_DIR --gpu-b per_task:2");
    assert_eq!(
        (&*in_order.masks()[0], &*in_order.tasks[0].env["ROCR_VISIBLE_DEVICES"]),
        ("48-63,112-127", "0,1")
    );
    let threads = slurm.script(
        "srun -n2 --threads-per-core=1 --cpu-bind=threads --affinity=per-task,threads=last $PROBE",
    );
    assert_eq!(threads.masks(), ["0", "1"]);
}

#[test]
fn where_slurm_may_contain_each_tasks_gpus_the_cores_follow_them() {
    let cluster = Cluster { cgroup_conf: Some("ConstrainDevices=yes\n"), ..Cluster::default() };
    let Some(slurm) = cluster.start() else { return };
    let run = slurm.script("srun -n4 -c32 --gpus-per-task=2 --affinity=per-task $PROBE");
    assert_eq!(run.masks(), ["48-63,112-127", "16-31,80-95", "0-15,64-79", "32-47,96-111"]);
    assert_eq!(run.tasks[1].env["ROCR_VISIBLE_DEVICES"], "2,3");
}

#[test]
fn exec_under_srun() {
    let Some(slurm) = (Cluster { binds: true, plugstack: Some(""), ..Cluster::default() }).start()
    else {
        return;
    };
    let exec = |flags: &str| slurm.script(&format!("srun {flags} $CHECK exec -- $PROBE"));
    for flags in ["", "--cpu-bind=none", "--gpu-bind=none"] {
        assert_eq!(
            exec(&format!("{WHOLE} {flags}")).placement(&slurm.topology()),
            FOUR_ON_TIOGA,
            "{flags}"
        );
    }
    let cores = exec(&format!("{WHOLE} --cpu-bind=map_cpu:49,17,1,33"));
    assert_eq!(cores.masks(), ["49", "17", "1", "33"]);
    assert_eq!(
        cores.tasks[2].variables(),
        "ROCR_VISIBLE_DEVICES=GPU-0de1000000000004,GPU-0de1000000000005"
    );
    assert_eq!(exec("-n2 -c4 --gres=gpu:2").placement(&slurm.topology()), "0-1:0 2-3:1");
    assert_eq!(exec("-n2 -c4").placement(&slurm.topology()), "0-1: 2-3:");
    assert_mentions(
        &exec("-n4 -c32 --gpus-per-task=2").log,
        &["task 0 far from its GPUs", "--gpus-per-node"],
    );
    assert_eq!(
        exec("-n4 -c32 --gpus-per-task=2 --cpu-bind=none").placement(&slurm.topology()),
        "48-63:0,1 16-31:2,3 0-15:4,5 32-47:6,7"
    );
    let alone = "sh -c '[ $SLURM_LOCALID = 1 ] || $CHECK exec -- $PROBE'";
    let refused = slurm.script(&format!("srun -n2 -c64 --gpus-per-task=2 --cpu-bind=none {alone}"));
    assert!(refused.has_failed && refused.tasks.is_empty());
    assert_mentions(&refused.log, &["--gpus-per-node"]);
}

#[test]
fn case_30_one_list_that_all_tasks_of_a_step_share() {
    let file = crate::support::site_file("");
    let model = (0..4).fold(Model::shaped([2, 1, 1, 8, 2]), |model, gpu| {
        model.with_gpu("nvidia", gpu, &format!("numa {}", gpu / 2))
    });
    std::fs::write(file.path(), model.xml()).unwrap();
    let Some(slurm) =
        (Cluster { binds: true, topology: Some(file.path()), ..Cluster::default() }).start()
    else {
        return;
    };
    let run = slurm.script(
        "srun -n2 -c16 --gres=gpu:4 --cpu-bind=none env CUDA_VISIBLE_DEVICES=2,3 $CHECK exec -o cores=near,visible=all $PROBE",
    );
    assert_eq!((run.placement(file.path()).as_str(), run.log.as_str()), ("8-11:2,3 12-15:2,3", ""));
}

#[test]
fn exec_does_not_guess_the_cores_of_a_job_that_slurm_does_not_bind() {
    let Some(slurm) = (Cluster { plugstack: Some(""), ..Cluster::default() }).start() else {
        return;
    };
    let run = slurm.script("srun -n2 -c4 --gres=gpu:2 $CHECK exec -- $PROBE");
    assert_eq!(run.placement(&slurm.topology()), "0-63:0 0-63:1");
    assert_eq!(run.log.matches("CPUs are not bound").count(), 1);
    assert_eq!(slurm.placement(&format!("srun {WHOLE} $CHECK exec -- $PROBE")), FOUR_ON_TIOGA);
}
