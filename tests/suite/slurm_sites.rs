//! Slurm as sites configure it, and as their users call it.

use std::process::Command;

use crate::exec::on_node;
use crate::slurm::FOUR_ON_TIOGA;
use crate::support::slurm::Cluster;
use crate::support::{assert_mentions, field, model_file, scratch, succeed};

const ON_PERLMUTTER: &str = "0-15:3 16-31:2 32-47:1 48-63:0";

fn batch(flags: &str, step: &str) -> String {
    format!("sbatch -QW -n4 -c32 {flags} -o out --wrap 'srun -c32 {step} $PROBE'; cat out")
}

#[test]
fn case_39_a_step_inherits_its_jobs_gpus_for_each_task() {
    let perlmutter = model_file("perlmutter");
    for cgroup_conf in [None, Some("ConstrainDevices=yes\n")] {
        let cluster =
            Cluster { binds: true, topology: Some(&perlmutter), cgroup_conf, ..Cluster::default() };
        let Some(slurm) = cluster.start() else { return };
        let mut flags = vec!["--gpus-per-task=1"];
        flags.extend(slurm.is_at_least("23.11").then_some("--tres-per-task=gres/gpu:1"));
        for flag in flags {
            let own = format!("srun -n4 -c32 {flag} --affinity=per-task $PROBE");
            for script in [batch(&format!("{flag} --affinity=per-task"), ""), own] {
                let run = slurm.script(&script);
                let lists = run.tasks.iter().map(|task| &*task.env["CUDA_VISIBLE_DEVICES"]);
                assert_eq!(run.warnings(), 0, "{script}: {}", run.log);
                if cgroup_conf.is_none() {
                    assert_eq!(run.placement(&perlmutter), ON_PERLMUTTER, "{script}");
                } else {
                    // A cgroup holds each task to Slurm's GPU, so the cores go to that.
                    assert_eq!(Vec::from_iter(lists), ["0", "1", "2", "3"], "{script}");
                    assert_eq!(run.masks()[..2], ["48-63,112-127", "32-47,96-111"], "{script}");
                }
            }
        }
    }
}

#[test]
fn a_jobs_explicit_binding_of_gpus_stays_in_its_steps() {
    let perlmutter = model_file("perlmutter");
    let Some(slurm) = (Cluster { topology: Some(&perlmutter), ..Cluster::default() }).start()
    else {
        return;
    };
    let mut flags = vec!["--gpu-bind=per_task:1"];
    flags.extend(slurm.is_at_least("23.11").then_some("--tres-bind=gres/gpu:per_task:1"));
    for flag in flags {
        let run = slurm.script(&batch(&format!("--gpus-per-node=4 {flag}"), "--affinity=per-task"));
        let first = (&*run.masks()[0], &*run.tasks[0].env["CUDA_VISIBLE_DEVICES"]);
        assert_eq!(first, ("48-63,112-127", "0"), "{flag}");
    }
}

#[test]
fn case_40_gpu_bind_none_yields_to_the_users_keys_and_not_to_the_sites() {
    let perlmutter = model_file("perlmutter");
    let site_file = "gpu-affinity = 'per-task'";
    let cluster =
        Cluster { binds: true, topology: Some(&perlmutter), site_file, ..Cluster::default() };
    let Some(slurm) = cluster.start() else { return };
    for job in ["--gpu-bind=none --gpus-per-node=4", "--gpu-bind=none --gpus-per-task=1"] {
        let named = slurm.script(&batch(job, "--cpu-bind=cores --affinity=per-task"));
        assert_eq!(named.placement(&perlmutter), ON_PERLMUTTER, "{job}");
        assert_mentions(&slurm.placement(&batch(job, "")), &[" 16-31:3,2,1,0 "]);
    }
}

/// tests/numa/checks has the same through the plugin, under real cgroups.
#[test]
fn case_41_under_a_device_cgroup_a_gres_number_is_not_the_runtimes_index() {
    let Some((xml, tree)) = field("mi210-model.xml").zip(field("kfd-mi210")) else { return };
    // A device that a user cannot write to is closed, and the original may be read-only.
    let copy = scratch();
    succeed(Command::new("cp").args(["-RT", "--no-preserve=mode"]).arg(tree).arg(copy.path()));
    let tree = copy.path();
    let [bus_03, bus_43, bus_63] =
        [10645161697164847644u64, 5847760019078012339, 1801979520617338022]
            .map(|id| format!("GPU-{id:016x}"));
    let files = "NodeName=other Name=gpu File=/dev/dri/renderD130\r\nInclude more.conf";
    for (plugin, gres_conf, wanted) in [
        ("affinity", "AutoDetect=rsmi", &*bus_63),
        ("cgroup", "AutoDetect=rsmi", &bus_03),
        ("cgroup", "AutoDetect=off\nNodeName=h[1-2],here autodetect = rsmi # AMD", &bus_03),
        ("cgroup", files, &bus_43),
        ("cgroup", "Name=gpu File=/dev/dri/card[0-7]", "0"),
    ] {
        let folder = scratch();
        for (name, text) in [
            ("slurm.conf", &*format!("TaskPlugin=task/{plugin}\nGresTypes=gpu")),
            ("cgroup.conf", "ConstrainDevices=yes"),
            ("gres.conf", gres_conf),
            ("more.conf", "Name=gpu \\\n File=/dev/dri/renderD[129,128]"),
        ] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let step = format!(
            "SLURM_JOB_ID=1 SLURMD_NODENAME=here SLURM_CONF={}/slurm.conf SLURM_GPUS_ON_NODE=1 SLURM_STEP_GPUS=0",
            folder.path().display()
        );
        let exec = format!("$EXEC --sysroot {} $PROBE", tree.display());
        let run = on_node(&xml, &format!("{step} ROCR_VISIBLE_DEVICES=0 {exec}"), "");
        assert_eq!(run.only_task().env["ROCR_VISIBLE_DEVICES"], wanted, "{gres_conf}");
        assert_eq!(run.log.contains("keep Slurm's numbers"), wanted == "0", "{}", run.log);
    }
}

#[test]
fn case_42_gpus_that_are_no_gres_go_with_the_node() {
    let shape = Some("Sockets=1 CoresPerSocket=64 CoreSpecCount=8");
    let Some(slurm) =
        (Cluster { binds: true, lacks_gres: true, shape, ..Cluster::default() }).start()
    else {
        return;
    };
    for binder in ["--affinity=per-task,gpu-ids=index", "$CHECK exec -o gpu-ids=index"] {
        let gpus = |before: &str, flags: &str| {
            let run = slurm.script(&format!("{before} srun {flags} {binder} $PROBE"));
            let lists =
                run.tasks.iter().flat_map(|task| task.env["ROCR_VISIBLE_DEVICES"].split(','));
            assert!(!run.has_failed, "{}", run.log);
            lists.filter(|&index| index != "-1").count()
        };
        assert_eq!(gpus("", "--cpu-bind=none --exclusive -n2 -c56"), 8, "{binder}");
        assert_eq!(gpus("salloc -Q --exclusive", "--cpu-bind=none -n2 -c4"), 8, "{binder}");
        assert_eq!(gpus("salloc -Q --exclusive --hint=nomultithread", "-n1 -c4"), 8, "{binder}");
        assert_eq!(gpus("", "-n1 -c108"), 0, "{binder}");
        assert_eq!(gpus("salloc -Q -n1 -c32 --hint=nomultithread", ""), 0, "{binder}");
    }
    let unclear = slurm.script("srun --exclusive -c8 --threads-per-core=1 $CHECK exec $PROBE");
    assert_mentions(&unclear.log, &["does not show that this job holds the node"]);
}

#[test]
fn a_job_holds_a_node_whose_cpus_are_its_cores() {
    let shape = Some("CPUs=64 Sockets=1 CoresPerSocket=64");
    let Some(slurm) =
        (Cluster { binds: true, lacks_gres: true, shape, ..Cluster::default() }).start()
    else {
        return;
    };
    let list = |flags: &str| {
        let run = slurm.script(&format!("srun {flags} $CHECK exec $PROBE"));
        run.only_task().env["ROCR_VISIBLE_DEVICES"].matches("GPU-").count()
    };
    assert_eq!((list("--exclusive -n1 -c8"), list("-c32")), (8, 0));
    assert_eq!(slurm.placement("srun -n4 -c16 --cpu-bind=none $CHECK exec $PROBE"), FOUR_ON_TIOGA);
}

#[test]
fn a_node_may_call_each_domain_or_cache_a_socket() {
    for (parameter, shape) in [
        ("l3cache_as_socket", "Sockets=8 CoresPerSocket=8"),
        ("numa_node_as_socket", "Sockets=4 CoresPerSocket=16"),
    ] {
        let (shape, slurmd_parameters) = (Some(shape), Some(parameter));
        let Some(slurm) =
            (Cluster { binds: true, shape, slurmd_parameters, ..Cluster::default() }).start()
        else {
            return;
        };
        assert_eq!(
            slurm.placement("srun -n4 -c32 --gres=gpu:8 --affinity=per-task $PROBE"),
            FOUR_ON_TIOGA
        );
        let part = |flags: &str| slurm.script(&format!("srun -n1 -c20 {flags} $PROBE")).masks();
        assert_eq!(part("--affinity=per-task"), part(""), "{parameter}: the cores are Slurm's");
    }
}

#[test]
fn a_share_of_mps_keeps_slurms_number() {
    let folder = scratch();
    let conf = folder.path().join("slurm.conf");
    std::fs::write(&conf, "GresTypes=gpu,mps\n").unwrap();
    let step = format!(
        "SLURM_JOB_ID=1 SLURM_CONF={} CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=25",
        conf.display()
    );
    let run = on_node(
        &model_file("perlmutter"),
        &format!("{step} CUDA_VISIBLE_DEVICES=0 $EXEC $PROBE"),
        "",
    );
    assert_eq!(run.only_task().env["CUDA_VISIBLE_DEVICES"], "0");
}

#[test]
fn a_folder_that_hangs_does_not_hang_the_step() {
    let Some(slurm) = Cluster::default().start() else { return };
    // Making a folder on a FUSE mount whose server never answers blocks, as on a dead NFS server.
    let mount = "mkdir hung; exec 9<>/dev/fuse; mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 none hung";
    let run = slurm.script(&format!("({mount}; trap 'umount -il hung' EXIT; echo mounted; srun --affinity=record=hung/records echo ran)"));
    if !run.log.contains("mounted") {
        return crate::support::skip("fuse", "FUSE cannot be mounted here");
    }
    assert_mentions(&run.log, &["ran\n"]);
    assert_mentions(&slurm.script("cat steps.log").log, &["not done after 5 seconds"]);
}
