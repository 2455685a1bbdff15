//! Real sites' driver files and fabrics.

use std::collections::BTreeSet;
use std::path::Path;

use crate::exec::on_node;
use crate::sites::nics;
use crate::support::drivers::Tree;
use crate::support::instance::{Job, Run, Setup};
use crate::support::model::Model;
use crate::support::{
    assert_mentions, field, model_file, node, planned, site_file, succeed, values,
};

/// Runs `exec` for each of some tasks, on a node with these drivers' files.
fn exec(topology: &Path, root: &Path, tasks: usize, variables: &str, flags: &str) -> Run {
    let seat = format!("--local-rank $rank --local-size {tasks}");
    let task = format!("{variables} $EXEC {seat} --sysroot {} {flags} $PROBE", root.display());
    on_node(topology, &format!("for rank in $(seq 0 {}); do {task}; done", tasks - 1), "")
}

fn lists(run: &Run, name: &str) -> Vec<String> {
    assert!(!run.has_failed, "{}", run.log);
    run.tasks.iter().map(|task| task.env[name].clone()).collect()
}

fn assert_refused(run: &Run, cause: &str) {
    assert!(run.has_failed && run.tasks.is_empty() && run.log.contains(cause), "{}", run.log);
}

/// Only root could open a GPU whose device file is read-only, as the recordings may be.
fn copy_of(tree: &Path) -> tempfile::TempDir {
    let copy = crate::support::scratch();
    succeed(
        std::process::Command::new("cp")
            .args(["-rT", "--no-preserve=mode"])
            .arg(tree)
            .arg(copy.path()),
    );
    copy
}

#[test]
fn a_real_kfd_tree_gives_each_gpu_its_id_and_none_once_all_are_denied() {
    let Some((xml, tree)) = field("mi210-model.xml").zip(field("kfd-mi210")) else { return };
    let tree = copy_of(&tree);
    let first = exec(&xml, tree.path(), 1, "", "--gpus 0");
    assert_eq!(
        lists(&first, "ROCR_VISIBLE_DEVICES"),
        [format!("GPU-{:016x}", 1801979520617338022u64)]
    );
    let all = lists(&exec(&xml, tree.path(), 8, "", ""), "ROCR_VISIBLE_DEVICES");
    assert_eq!(BTreeSet::from_iter(all).len(), 8);

    for gpu in 2..10 {
        let file = format!("sys/class/kfd/kfd/topology/nodes/{gpu}/properties");
        std::fs::remove_file(tree.path().join(file)).unwrap();
    }
    assert_eq!(lists(&exec(&xml, tree.path(), 1, "", ""), "ROCR_VISIBLE_DEVICES"), ["-1"]);
}

#[test]
fn real_partitions_that_share_an_id_go_by_their_indexes() {
    let Some(tree) = field("kfd-mi300x-cpx") else { return };
    let bare = site_file(&Model::shaped([1, 1, 1, 63, 1]).xml());
    let mut all =
        lists(&exec(bare.path(), copy_of(&tree).path(), 63, "", ""), "ROCR_VISIBLE_DEVICES");
    all.sort_by_key(|index| index.parse::<u32>().unwrap());
    assert_eq!(all, Vec::from_iter((0..63).map(|index| index.to_string())));
}

#[test]
fn case_43_tiles_are_counted_from_sysfs_or_the_job_is_refused() {
    let Some(xml) = field("pvc-pci-only-model.xml") else { return };
    const FLAT: &str = "ZE_FLAT_DEVICE_HIERARCHY=FLAT";
    for place in ["drm/card1/gt/gt", "tile"] {
        let tree = Tree::new();
        for (minor, bus) in (128..).zip(["18", "42", "6c", "96"]) {
            let card = format!("sys/bus/pci/devices/0000:{bus}:00.0");
            (0..2).for_each(|tile| tree.write(&format!("{card}/{place}{tile}/id"), ""));
            tree.write(&format!("{card}/drm/renderD{minor}/dev"), "");
            tree.write(&format!("dev/dri/renderD{minor}"), "");
        }
        let masks = |tasks, variables: &str| {
            lists(&exec(&xml, tree.path(), tasks, variables, ""), "ZE_AFFINITY_MASK")
        };
        assert_eq!(masks(4, FLAT), ["0,1", "2,3", "4,5", "6,7"]);
        assert_eq!(masks(2, &format!("{FLAT} ZE_AFFINITY_MASK=7")), ["7", "7"]);
        assert_eq!(masks(8, "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE")[..3], ["0.0", "0.1", "1.0"]);
        std::fs::remove_file(tree.path().join("dev/dri/renderD128")).unwrap();
        assert_eq!(masks(1, FLAT), ["0,1,2,3,4,5"], "a cgroup renumbers the cards that it leaves");
    }
    let unknown = Tree::new();
    for variables in [FLAT, &format!("{FLAT} ZE_AFFINITY_MASK=7"), "ZE_AFFINITY_MASK=1"] {
        assert_refused(&exec(&xml, unknown.path(), 1, variables, ""), "how many tiles");
    }
    assert_eq!(
        lists(&exec(&xml, unknown.path(), 4, "", ""), "ZE_AFFINITY_MASK"),
        ["0", "1", "2", "3"]
    );
}

#[test]
fn a_gpu_that_mig_has_divided_is_never_given_whole_by_accident() {
    let (xml, tree) = (model_file("perlmutter"), Tree::new());
    for gpu in &node(&xml).gpus {
        tree.nvidia(&gpu.pci.unwrap().to_string(), gpu.index.0, gpu.uuid.usable().unwrap(), true);
        tree.write(&format!("proc/driver/nvidia/capabilities/gpu{}/mig/config", gpu.index), "");
    }
    tree.write("proc/driver/nvidia/capabilities/gpu0/mig/gi1/access", "");
    let run = |tasks, variables: &str| exec(&xml, tree.path(), tasks, variables, "");
    assert_refused(&run(4, ""), "MIG has divided GPUs 0");
    assert_eq!(run(3, "CUDA_VISIBLE_DEVICES=1,2,3").tasks.len(), 3);
    let named = run(2, "CUDA_VISIBLE_DEVICES=MIG-a,MIG-b");
    assert_eq!(lists(&named, "CUDA_VISIBLE_DEVICES"), ["MIG-a", "MIG-b"]);
    let step =
        "SLURM_JOB_ID=1 SLURM_GPUS_ON_NODE=2 SLURM_STEP_GPUS=0,4 CUDA_VISIBLE_DEVICES=MIG-a,1";
    assert_eq!(lists(&run(1, step), "CUDA_VISIBLE_DEVICES"), ["MIG-a,1"], "Slurm's numbers stay");

    let check =
        succeed(crate::support::affinity_check().arg(&xml).arg("--sysroot").arg(tree.path()));
    assert_mentions(&check, &["WARN gpu-mig: MIG has divided GPU 0"]);

    Setup::on(&xml).conf("sysroot", tree.path()).each(|flux| {
        flux.run(&Job::per_task("0-63", "0-3", 4)).assert_refused(&["MIG has divided"]);
        let plain = flux.run(&Job::new("0-63", "0-3", 1, ""));
        assert_eq!((plain.tasks.len(), plain.warnings()), (1, 1), "{}", plain.log);
    });
}

#[test]
fn case_44_each_task_gets_the_fast_adapter_on_its_gpus_switch() {
    let Some(xml) = field("aws-p6-b200.xml") else { return };
    let aws = node(&xml);
    let each = nics(&aws, "all", 8, "nic=on");
    assert!(each.iter().all(|own| own.starts_with("rdmap") && !own.contains(',')), "{each:?}");
    assert_eq!(
        (BTreeSet::from_iter(&each).len(), &*each[0], &*each[2]),
        (8, "rdmap79s0", "rdmap96s0")
    );
    assert!(!nics(&aws, "all", 1, "nic=on")[0].contains("ibp"), "nor as a spare");
}

#[test]
fn case_45_nccl_has_one_list_for_all_tasks_or_none() {
    let xml = model_file("polaris");
    let plan = planned(&node(&xml), "all", "all", 4, "nic=on");
    assert_eq!(values(&plan, "UCX_NET_DEVICES").len(), 4);
    assert!(plan.tasks.iter().all(|task| !task.env.set.contains_key("NCCL_IB_HCA")));

    let run = |nics: &str| {
        let site = site_file(&format!("nics = {nics}"));
        exec(
            &xml,
            Tree::new().path(),
            2,
            "",
            &format!("-o nic=on --config {}", site.path().display()),
        )
    };
    assert_eq!(lists(&run("'mlx5_*'"), "NCCL_IB_HCA"), ["=mlx5_0:1,mlx5_1:1"; 2]);
    assert_eq!(lists(&run("['mlx5_1', 'ib7']"), "UCX_NET_DEVICES"), ["mlx5_1:1"; 2]);
    assert_mentions(&run("'hsn*'").log, &["no working adapter matches nics"]);
}

#[test]
fn no_spare_adapter_of_another_model_or_network_is_dealt_out() {
    let polaris = node(&model_file("polaris"));
    let own = nics(&polaris, "all", 1, "");
    for differs in [
        |nic: &mut crate::node::Nic| nic.model.1 += 1,
        |nic: &mut crate::node::Nic| nic.network = Some("fec0".into()),
    ] {
        let (mut node, mut spare) = (polaris.clone(), polaris.nics[0].clone());
        spare.name = "mlx5_9".into();
        differs(&mut spare);
        node.nics.push(spare);
        assert_eq!(nics(&node, "all", 1, ""), own);
    }
}
