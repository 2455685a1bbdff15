//! `affinity-check resources`, and what schedulers do with its key.

use std::path::Path;

use serde_json::{Value, json};

use crate::bad_input::assert_refused;
use crate::command_line::report;
use crate::ensembles::{near, verified};
use crate::support::flux::{RealFlux, fluxion, has_pools, install};
use crate::support::instance::{Job, Setup, resource_set};
use crate::support::model::Model;
use crate::support::slurm::Cluster;
use crate::support::{
    affinity_check, assert_mentions, is_installed, repository, scratch, succeed, text, topology,
};

#[test]
fn the_tree_goes_down_to_the_gpus_own_level() {
    let key = report(&["resources", "tioga", "--ranks", "0-99"]);
    assert_eq!(
        (&key["writer"], &key["children"][0]["ranks"]),
        (&json!("TreePool"), &json!("0-99"))
    );
    let last_domain = &key["children"][0]["topo"]["socket"][0]["numa"][3];
    assert_eq!(
        last_domain,
        &json!({ "l3": [{ "cores": "48-55", "gpus": "6" }, { "cores": "56-63", "gpus": "7" }] })
    );
    let cpx = report(&["resources", "--topology", "tuolumne-cpx"]);
    assert_eq!(
        cpx["children"][0]["topo"]["socket"][1],
        json!({ "numa": [{ "cores": "24-47", "gpus": "6-11" }] })
    );
}

#[test]
fn one_nodes_driver_files_are_refused_for_a_fleet() {
    let folder = scratch();
    let fleet = folder.path().to_str().unwrap();
    std::fs::copy(topology("tioga"), folder.path().join("0.xml")).unwrap();
    for command in ["check", "resources"] {
        assert_refused(&[command, fleet, "--sysroot", "/"], &["--sysroot needs a single node"]);
    }
}

#[test]
fn ranks_come_from_r_and_a_missing_node_gets_the_shape_of_its_like() {
    let folder = scratch();
    let nodes = folder.path().join("nodes");
    std::fs::create_dir(&nodes).unwrap();
    for (host, model) in [("b10", "tioga"), ("b9", "tioga"), ("a1", "polaris")] {
        std::fs::write(nodes.join(format!("{host}.xml")), Model::named(model).xml()).unwrap();
    }
    assert_refused(&["resources", nodes.to_str().unwrap()], &["rank is unknown", "--resources"]);
    let entry = |rank, core, gpu| json!({ "rank": rank, "children": { "core": core, "gpu": gpu } });
    let execution = json!({
        "R_lite": [entry("0-2", "1-63", "0-7"), entry("3", "0-31", "0-3"), entry("4", "0-3", "")],
        "nodelist": ["b[9-11],a1", "login"],
    });
    let file = folder.path().join("R");
    std::fs::write(&file, json!({ "version": 1, "execution": execution }).to_string()).unwrap();
    let output = affinity_check()
        .arg("resources")
        .arg(&nodes)
        .arg("--resources")
        .arg(&file)
        .output()
        .unwrap();
    assert_mentions(&text(&output.stderr), &["no topology for ranks [2,4]"]);
    let children = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["children"];
    assert!((0..3).map(|entry| children[entry]["ranks"].as_str().unwrap()).eq(["0-2", "3", "4"]));
    assert_eq!(
        children[0]["topo"]["socket"][0]["numa"][0]["l3"][0],
        json!({ "cores": "1-7", "gpus": "0" })
    );
    assert_eq!(children[2]["topo"], json!({ "cores": "0-3" }));
}

#[test]
fn jgf_needs_a_level_and_says_what_that_costs() {
    assert_eq!(
        affinity_check()
            .args(["resources", "tioga", "--scheduler", "jgf"])
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
    assert_refused(
        &["resources", "tuolumne", "--scheduler", "jgf", "--level", "l3"],
        &["coarser --level"],
    );
    let output = affinity_check()
        .args(["resources", "tioga", "--scheduler", "jgf", "--level", "numa"])
        .output()
        .unwrap();
    assert_mentions(&text(&output.stderr), &["widest slot will be 16 cores and 2 GPUs"]);
    let graph = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["graph"];
    assert_eq!(
        graph["nodes"][78 - 1]["metadata"]["paths"]["containment"],
        "/cluster0/tioga-model/numanode3/gpu7"
    );
    assert_eq!(graph["edges"].as_array().unwrap().len(), 77);
}

#[test]
fn a_treepool_key_leaves_out_the_last_ranks_and_refuses_a_gap() {
    let key = report(&["resources", "tioga", "--ranks", "0-9", "--exclude", "8-9"]);
    assert_eq!(key["children"][0]["ranks"], "0-7");
    for (flags, cause) in [
        (["0-9", "0"], "resource.exclude takes out rank 0"),
        (["1-9", ""], "there is no rank 0"),
        (["0", "0"], "every rank is excluded"),
    ] {
        assert_refused(
            &["resources", "tioga", "--ranks", flags[0], "--exclude", flags[1]],
            &[cause],
        );
    }
}

#[test]
fn slurm_gets_a_line_for_each_kind_of_node() {
    let folder = scratch();
    for (host, model) in [("b10", "tioga"), ("b9", "tioga"), ("a1", "polaris")] {
        std::fs::write(folder.path().join(format!("{host}.xml")), Model::named(model).xml())
            .unwrap();
    }
    let fleet = ["resources", folder.path().to_str().unwrap(), "--scheduler", "slurm"];
    let files = report(&fleet);
    assert_eq!(
        files["slurm.conf"],
        "SlurmdParameters=numa_node_as_socket\nGresTypes=gpu\n\
         NodeName=b[9-10] Sockets=4 CoresPerSocket=16 ThreadsPerCore=2 Gres=gpu:8\n\
         NodeName=a1 Sockets=4 CoresPerSocket=8 ThreadsPerCore=2 Gres=gpu:4\n"
    );
    let gres = Vec::from_iter(files["gres.conf"].as_str().unwrap().lines());
    assert_eq!(
        gres[0],
        "NodeName=b[9-10] Name=gpu File=/dev/dri/by-path/pci-0000:c1:00.0-render Cores=48-63 Flags=amd_gpu_env"
    );
    assert_eq!(gres[8..], ["NodeName=a1 AutoDetect=nvml"]);
    assert_refused(&["resources", "tuolumne-cpx", "--scheduler", "slurm"], &["on the node itself"]);
    std::fs::write(folder.path().join("c1 State=DOWN.xml"), Model::named("tioga").xml()).unwrap();
    assert_refused(&fleet, &["no name for a Slurm node"]);
}

/// The indented lines of docs/scheduling.md, and its blocks of TOML.
fn page() -> ([String; 6], [String; 2]) {
    let page = std::fs::read_to_string(repository().join("docs/scheduling.md")).unwrap();
    let commands = page.lines().filter_map(|line| line.strip_prefix("    ")).map(str::to_owned);
    let blocks =
        page.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
    (Vec::from_iter(commands).try_into().unwrap(), Vec::from_iter(blocks).try_into().unwrap())
}

/// A command of the page, in which `./app` waits for the other seven jobs and then verifies itself.
fn with_app(command: &str, share: &Path) -> String {
    let app = "touch $FLUX_JOB_ID.up; until [ $(ls *.up | wc -l) = 8 ]; do sleep 0.2; done; $CHECK verify --format json >>seen";
    format!(
        "rm -f *.up seen; echo '#!/bin/sh\n{app}' >app; chmod +x app; SHARE={share:?}; {command}; cat seen"
    )
}

#[test]
fn the_pages_commands_for_users_make_every_job_near() {
    if !has_pools() {
        return;
    }
    let ([batch, own, ..], _) = page();
    let tioga = Setup::on(&topology("tioga"));
    let Some(flux) = RealFlux::start(&tioga) else { return };
    assert_eq!(near(&flux.script(&with_app(&batch, &flux.share()))), 8);
    let outermost = format!("unset FLUX_URI; {own}");
    assert_eq!(near(&flux.script(&with_app(&outermost, &flux.share()))), 8);
    let Some(flux) = fluxion(tioga).and_then(|setup| RealFlux::start(&setup)) else { return };
    assert_eq!(near(&flux.script(&with_app(&batch, &flux.share()))), 8);
    let outermost = format!("export JOB_AFFINITY_SCHEDULE=near; {outermost}");
    assert_eq!(near(&flux.script(&with_app(&outermost, &flux.share()))), 8);
}

#[test]
fn the_pages_command_for_flux_under_slurm_makes_every_job_near() {
    if !has_pools() {
        return;
    }
    let ([_, _, under_slurm, ..], _) = page();
    let Some(slurm) = is_installed("flux").then(|| Cluster::default().start()).flatten() else {
        return;
    };
    install(slurm.folder(), &Setup::default());
    let variables = fluxion(Setup::default()).map(|setup| setup.env).unwrap_or_default();
    let variables =
        String::from_iter(variables.iter().map(|(name, value)| format!("{name}={value} ")));
    let start = format!("export {variables} FLUX_LOAD_WITH_DEEPBIND=0; {under_slurm}");
    let run = slurm.script(&with_app(&start, &slurm.folder().join("flux")));
    assert_eq!(near(&run), 8);
    let task = slurm.script("srun --affinity=schedule=near $PROBE");
    assert_eq!(task.only_task().env["JOB_AFFINITY_SCHEDULE"], "near");
}

/// An administrator's instance on two Tioga nodes, configured in a folder.
struct System {
    setup: Setup,
    folder: tempfile::TempDir,
}

impl System {
    fn new(setup: Setup) -> Self {
        // Under other names than its own, `verify` does not take the broker for this node's.
        let setup = setup.env("HWLOC_XMLFILE", topology("tioga").to_str().unwrap());
        let (setup, folder) = (Setup { nodes: vec![topology("tioga"); 2], ..setup }, scratch());
        let mut resources = resource_set(2, "0-63", "0-7");
        resources["execution"]["nodelist"] = json!(["a", "b"]);
        std::fs::write(folder.path().join("R"), resources.to_string()).unwrap();
        Self { setup, folder }
    }

    fn here(&self, text: &str) -> String {
        text.replace("/etc/flux/system", self.folder.path().to_str().unwrap())
    }

    /// `toml` starts with the table `[resource]`, and `more` are further lines of it.
    fn start(&self, toml: &str, more: &str) -> Option<RealFlux> {
        let file = self.folder.path().join("system.toml");
        let toml = toml.replacen("[resource]", &format!("[resource]\nnoverify = true\n{more}"), 1);
        std::fs::write(&file, self.here(&toml)).unwrap();
        RealFlux::start_with(
            &self.setup,
            &["--test-hosts=a,b", &format!("--config-path={}", file.display())],
        )
    }

    /// Runs a command of the page in the instance as it is before it has a key.
    fn prepare(&self, command: &str, more: &str) -> Option<crate::support::instance::Run> {
        let flux = self.start("[resource]\npath = '/etc/flux/system/R'", more)?;
        Some(flux.script(&self.here(&command.replace("affinity-check", "$CHECK"))))
    }
}

#[test]
fn case_48_the_pages_treepool_key_serves_the_instance_and_its_subinstances() {
    if !has_pools() {
        return;
    }
    let (([_, _, _, write, ..], [toml, _]), system) = (page(), System::new(Setup::default()));
    let Some(refused) = system.prepare(&write, "exclude = 'a'") else { return };
    assert_mentions(&refused.log, &["resource.exclude takes out rank 0"]);
    let other =
        system.prepare("affinity-check resources --flux --scheduler jgf --level numa", "").unwrap();
    assert_mentions(&other.log, &["runs sched-simple, which cannot use that key"]);
    for (more, gpus) in [("exclude = 'b'", 8), ("", 16)] {
        assert!(!system.prepare(&write, more).unwrap().has_failed);
        assert_eq!(
            near(&system.start(&toml, more).unwrap().script(&verified(gpus, "-c1 -g1"))),
            gpus
        );
    }
    let flux = system.start(&toml, "").unwrap();
    assert_eq!(flux.script("flux run -c40 -g1 $PROBE").only_task().cpus.len(), 80);
    let part = "flux submit --quiet -N2 -n2 -c16 -g2 sleep 600; flux alloc -n4 -N1 -c8 -g1";
    let run = flux.script(&format!(
        "{part} sh -c \"{}; flux kvs get resource.R\"; flux cancel --all",
        verified(4, "-c8 -g1")
    ));
    assert_eq!(near(&run), 4);
    assert_mentions(&run.log, &[r#"{"cores":"0-7","gpus":"2"}"#, r#""gpu":"2-5","core":"0-31""#]);
    let inner = flux.allocate(&Job::new("0-63", "0-7", 1, ""));
    assert_eq!(near(&inner.script(&verified(16, "-c4 -g1"))), 16);
    let domain = json!({ "type": "numa", "count": 1, "exclusive": true });
    let by_name = json!({
        "version": 1,
        "resources": [{ "type": "slot", "count": 1, "label": "task", "with": [domain] }],
        "tasks": [{ "command": ["true"], "slot": "task", "count": { "per_slot": 1 } }],
        "attributes": { "system": { "duration": 0 } },
    });
    let submit = "import flux, flux.job as job, sys; \
                  print(job.submit_async(flux.Flux(), sys.stdin.read(), novalidate=True).get_id())";
    let run = flux.script(&format!(
        "echo '{by_name}' >job; echo '{submit}' >submit.py
         flux alloc -N1 -x sh -ec 'id=$(flux python submit.py <job); flux job wait-event -q $id alloc; flux job info $id R'"
    ));
    assert_mentions(&run.log, &[r#""core": "0-15""#]);
    let excluding =
        format!("flux alloc -N2 -x --conf='resource.exclude=\"0\"' {}", verified(8, "-c1 -g1"));
    assert_eq!(near(&flux.script(&excluding)), 8);
}

#[test]
fn the_pages_graph_serves_fluxion_and_its_subinstances() {
    let Some(system) = fluxion(Setup::default()).map(System::new) else { return };
    let ([_, _, _, first, write, _], [toml, format]) = page();
    let Some(refused) = system.prepare(&first, "") else { return };
    assert_mentions(&refused.log, &["runs Fluxion", "--level numa"]);
    assert!(!system.folder.path().join("scheduling.json").exists());
    let written = system.prepare(&write, "exclude = 'a'").unwrap();
    assert_mentions(&written.log, &["match-format", "16 cores and 2 GPUs"]);
    let flux = system.start(&(toml + &format), "exclude = 'a'").unwrap();
    assert_eq!(near(&flux.script(&verified(8, "-c1 -g1"))), 8);
    assert_mentions(&flux.script("flux run -c17 true").log, &["nsatisfiable"]);
    assert!(
        !flux
            .script("$CHECK resources --flux --level numa >/dev/null")
            .log
            .contains("match-format")
    );
    assert_eq!(near(&flux.script(&format!("flux alloc -N1 -x {}", verified(8, "-c1 -g1")))), 8);
    let wide = "flux alloc -N1 -x -o affinity.schedule=near flux run -c17 $PROBE";
    assert_eq!(flux.script(wide).only_task().cpus.len(), 34);
}

#[test]
fn a_treepool_key_does_not_stop_the_fluxion_of_a_subinstance() {
    if !has_pools() {
        return;
    }
    let Some(system) = fluxion(Setup::default()).map(System::new) else { return };
    let ([_, _, _, write, ..], [toml, _]) = page();
    let simple = "[modules.sched-fluxion-resource]\ndisabled = true\n[modules.alternatives]\nsched = 'sched-simple'\nfeasibility = 'sched-simple'\n";
    let Some(flux) =
        system.start(&format!("[resource]\npath = '/etc/flux/system/R'\n{simple}"), "")
    else {
        return;
    };
    assert!(!flux.script(&system.here(&write.replace("affinity-check", "$CHECK"))).has_failed);
    let run = system
        .start(&(toml + simple), "")
        .unwrap()
        .script("flux alloc -N1 sh -c 'flux run true; flux module list'");
    assert!(!run.has_failed && run.log.contains("fluxion-qmanager"), "{}", run.log);
}

#[test]
fn the_pages_lines_for_slurm_make_jobs_that_share_a_node_near() {
    let ([.., write], _) = page();
    let words = write.split(' ').skip(1);
    let written = succeed(affinity_check().args(words).arg("--topology=tioga"))
        .replace("tioga-model", "here");
    let count = |cluster: Cluster, flags: &str| {
        let jobs =
            format!("for job in $(seq 8); do srun -Q -c2 --gpus=1 {flags} ./app & done; wait");
        let script = with_app(&jobs, Path::new("")).replace("FLUX_JOB_ID", "SLURM_JOB_ID");
        Some(near(&cluster.start()?.script(&script)))
    };
    let flags = "--affinity=per-task";
    let Some(before) = count(Cluster { binds: true, ..Cluster::default() }, flags) else { return };
    assert!(before <= 2, "{before}");
    for flags in ["", flags] {
        assert_eq!(
            count(Cluster { written: Some(&written), ..Cluster::default() }, flags),
            Some(8)
        );
    }
}
