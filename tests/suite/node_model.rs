//! The node model, read from recordings.

use std::process::Command;

use crate::ids::{GpuId, IdSet, Rank};
use crate::launcher::flux::Resources;
use crate::node::{Fabric, Gpu, Node, Uuid, Vendor};

use crate::support::flux::has_feature;
use crate::support::model::Model;
use crate::support::{model_file, node, placed, recorded_nodes, recording, skip, text};

fn indexes(node: &Node) -> Vec<u32> {
    node.gpus.iter().map(|gpu| gpu.index.0).collect()
}

#[test]
fn cores_and_gpus_agree_with_flux() {
    if !has_feature(86, "counting a GPU once for all back ends") {
        return;
    }
    let mut compared = 0;
    for (name, node) in recorded_nodes() {
        let xml = format!("--xml={}", recording(&name).unwrap().display());
        let output = Command::new("flux").args(["R", "encode", &xml]).output().unwrap();
        if output.status.success() {
            let resources = Resources::parse(&text(&output.stdout)).unwrap();
            let flux = resources.of_rank(Rank(0)).unwrap();
            assert_eq!(
                (&flux.cores, &flux.gpus),
                (&node.core_ids(), &IdSet::<GpuId>::below(node.gpus.len())),
                "{name}"
            );
            compared += 1;
        }
    }
    assert!(compared >= 24 || recording("tioga").is_none(), "Flux read only {compared} recordings");
}

#[test]
fn ids_follow_the_walk_and_indexes_the_vendor() {
    let expected: [(&str, Vendor, &[u32]); 10] = [
        ("tioga", Vendor::Amd, &[4, 5, 2, 3, 6, 7, 0, 1]),
        ("corona-rsmi-v1", Vendor::Amd, &[2, 3, 1, 0, 6, 7, 5, 4]),
        ("corona-rsmi-opencl", Vendor::Amd, &[2, 3, 1, 0, 6, 7, 5, 4]),
        ("tuolumne-tpx", Vendor::Amd, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]),
        ("h100-ipa20", Vendor::Nvidia, &[1, 0, 3, 2]),
        ("sierra-v1", Vendor::Nvidia, &[0, 1, 2, 3]),
        ("pascal", Vendor::Nvidia, &[0, 1]),
        ("aws-p4d-trimmed", Vendor::Nvidia, &[0, 1, 2, 3, 4, 5, 6, 7]),
        ("synthetic-intel-pvc-composite", Vendor::Intel, &[0, 1, 2, 3]),
        ("synthetic-intel-pvc-flat", Vendor::Intel, &[0, 1, 2, 3]),
    ];
    for (name, vendor, order) in expected {
        let Some(file) = recording(name) else { return };
        let node = node(&file);
        assert_eq!(indexes(&node), order, "{name}");
        assert!(
            node.gpus.iter().all(|gpu| gpu.vendor == vendor) && node.uncounted_gpus.is_empty(),
            "{name}"
        );
    }
}

#[test]
fn a_bmc_is_no_gpu_and_a_gpu_without_a_back_end_has_no_id() {
    let Some(file) = recording("h200-turin-drm-only") else { return };
    let node = node(&file);
    assert!(node.gpus.is_empty());
    assert!(
        node.uncounted_gpus
            .iter()
            .map(|gpu| (gpu.vendor, gpu.index.0))
            .eq((0..4).map(|index| (Vendor::Nvidia, index)))
    );
}

#[test]
fn domains_caches_distances_and_nics_are_read() {
    let Some(file) = recording("tuolumne-spx") else { return };
    let spx = node(&file);
    assert_eq!((spx.cores[25].numa.0, spx.cores[25].l3), (1, Some(3)));
    assert_eq!(spx.domains[1].distances, [32, 10, 32, 32]);
    let slingshot = spx.nics.iter().filter(|nic| nic.fabric == Fabric::Slingshot);
    assert!(
        slingshot
            .map(|nic| format!("{} {}", nic.name, nic.locality.numa))
            .eq((0..4).map(|i| format!("hsi{i} {i}")))
    );
    let knl = node(&recording("cpu-knl-snc4-flat-v1").unwrap());
    assert_eq!(
        (knl.domains.len(), knl.numa_of(knl.core_ids().iter()).to_string()),
        (8, "0-3".into())
    );
}

fn with_uuids(uuids: [&str; 2]) -> Node {
    let model =
        Model::shaped([1, 1, 1, 2, 1]).with_gpu("amd", 0, "l3 0").with_gpu("amd", 1, "l3 0");
    let replace = |xml: String, index: usize| {
        xml.replace(&format!("{:x}", model.unique_id(index)), uuids[index])
    };
    Node::from_xml(&(0..2).fold(model.xml(), replace)).unwrap()
}

#[test]
fn case_14_both_spellings_of_an_amd_uuid_become_sixteen_digits() {
    for (recorded, token) in [
        ("ce888172edb11f", "GPU-00ce888172edb11f"),
        ("f62596172e6212b", "GPU-0f62596172e6212b"),
        ("67ff740f-0000-1000-80c6-3ac3c3c637f9", "GPU-67c63ac3c3c637f9"),
        ("feff1586-0000-1000-80dc-ba9876543210", "GPU-fedcba9876543210"),
    ] {
        assert_eq!(with_uuids([recorded, "1"]).gpus[0].uuid.usable(), Some(token));
    }
    let Some(file) = recording("corona-rsmi-opencl") else { return };
    assert!(node(&file).gpus.iter().any(|gpu| gpu.uuid.usable() == Some("GPU-00ce888172edb11f")));
}

#[test]
fn case_13_a_uuid_that_could_match_two_devices_is_never_used() {
    for placeholder in ["0", "0000000000000000", "ffffffffffffffff", "", "N/A", "12345678123456789"]
    {
        assert_eq!(with_uuids([placeholder, "1"]).gpus[0].uuid, Uuid::Placeholder, "{placeholder}");
    }
    assert!(with_uuids(["abc", "0abc"]).gpus.iter().all(|gpu| gpu.uuid == Uuid::Repeated));
    // Only the first partition of each board has an id, which the driver may give to all three.
    let model = Model::named("tuolumne-tpx");
    let blank = |xml: String, index| {
        xml.replace(&format!("<info name=\"AMDUUID\" value=\"{:x}\"/>", model.unique_id(index)), "")
    };
    let xml = (0..12).filter(|index| index % 3 > 0).fold(model.xml(), blank);
    assert!(Node::from_xml(&xml).unwrap().gpus.iter().all(|gpu| gpu.uuid.usable().is_none()));
}

#[test]
fn nvidia_indexes_are_in_pci_order_whatever_order_was_recorded() {
    let mut model = Model::shaped([1, 2, 1, 2, 1])
        .with_gpu("nvidia", 0, "numa 0")
        .with_gpu("nvidia", 1, "numa 1");
    (model.gpus[0].index, model.gpus[1].index) = (1, 0);
    assert_eq!(indexes(&Node::from_xml(&model.xml()).unwrap()), [0, 1]);
}

#[test]
fn case_24_only_second_threads_are_allowed() {
    let allowed =
        format!("type=\"Machine\" allowed_cpuset=\"{}\"", crate::support::model::bitmap(64..128));
    let xml =
        std::fs::read_to_string(model_file("tioga")).unwrap().replace("type=\"Machine\"", &allowed);
    let node = Node::from_xml(&xml).unwrap();
    assert_eq!(placed(&node, "all", "all", 4, ""), "0-15:4,5 16-31:2,3 32-47:6,7 48-63:0,1");
    assert_eq!(node.cpus_of(node.core_ids().iter().take(16)).to_string(), "64-79");
}

/// A model's GPUs as hwloc 3 writes them: only the subtype tells their back end.
fn without_backends(name: &str) -> String {
    let xml = std::fs::read_to_string(model_file(name)).unwrap();
    let lines = Vec::from_iter(xml.lines().filter(|line| !line.contains("name=\"Backend\"")));
    assert!(lines.len() < xml.lines().count());
    lines.join("\n")
}

fn by_index(node: &Node) -> Vec<&Gpu> {
    let mut gpus = Vec::from_iter(node.all_gpus());
    gpus.sort_by_key(|gpu| gpu.index);
    gpus
}

#[test]
fn gpus_without_the_backend_info_are_found_but_have_no_ids_as_flux_gives_them_none() {
    for name in ["tioga", "tuolumne-tpx"] {
        let (found, usual) =
            (Node::from_xml(&without_backends(name)).unwrap(), node(&model_file(name)));
        assert_eq!(by_index(&found), by_index(&usual), "{name}");
        assert!(found.gpus.is_empty(), "{name}");
    }
}

#[test]
fn xml_of_hwloc_3_gives_the_same_gpus_and_ids() {
    // There a type is a set of bits, here those of a GPU and of a coprocessor.
    let xml = without_backends("tioga")
        .replace("<topology version=\"2.0\"", "<topology version=\"3.0\"")
        .replace("osdev_type=\"1\"", "osdev_type=\"12\"");
    let found = match Node::from_xml(&xml) {
        Err(error) if error.to_string().contains("install hwloc 2.10") => {
            return skip("hwloc210", "hwloc before 2.10 refuses XML version 3");
        }
        found => found.unwrap(),
    };
    assert_eq!(found.gpus, node(&model_file("tioga")).gpus);
    let Some(file) = recording("power8-p100-v3") else { return };
    let power8 = node(&file);
    assert_eq!(indexes(&power8), [0, 1, 2, 3]);
    assert!(power8.gpus.iter().all(|gpu| gpu.uuid.usable().is_some()));
}
