//! Installing, upgrading, turning off and removing, while jobs run.

use crate::install::make;
use crate::slurm::FOUR_ON_TIOGA;
use crate::support::flux::RealFlux;
use crate::support::instance::{Job, Setup};
use crate::support::slurm::Cluster;
use crate::support::{
    assert_mentions, c_compiler, library, model_file, repository, scratch, succeed,
};

/// A copy that `make install` has laid out.
struct Installed(tempfile::TempDir);

impl Installed {
    fn new() -> Self {
        let installed = Self(scratch());
        installed.make("install");
        installed
    }

    fn make(&self, target: &str) {
        make(self.0.path(), &[target, &format!("PREFIX={}", self.0.path().display())]);
    }

    /// An instance of Tioga nodes that has enabled it for every job.
    fn flux(&self) -> Option<RealFlux> {
        let initrc = self.0.path().join("share/job-affinity/instance.lua");
        let option = format!("-Sconf.shell_initrc={}", initrc.display());
        RealFlux::start_with(&Setup::on(&model_file("tioga")).stock(), &[&option])
    }
}

#[test]
fn four_hundred_launches_during_repeated_installs_are_all_bound() {
    let installed = Installed::new();
    let Some(flux) = installed.flux() else { return };
    let launch = "flux submit --cc=1-100 --watch -c8 -g1 -o gpu-affinity=per-task printenv ROCR_VISIBLE_DEVICES";
    let (mut log, mut installs) = (String::new(), 0);
    for _ in 0..4 {
        std::thread::scope(|scope| {
            let mut command = flux.command("sh");
            let jobs = scope.spawn(move || succeed(command.args(["-c", launch])));
            while !jobs.is_finished() {
                installed.make("install");
                installs += 1;
            }
            log += &jobs.join().unwrap();
        });
    }
    assert_eq!((log.matches("GPU-").count(), installs > 4), (400, true), "{log}");
}

#[test]
fn a_running_allocation_outlives_a_removal_and_new_jobs_are_left_to_flux() {
    let (installed, tioga) = (Installed::new(), model_file("tioga"));
    let Some(flux) = installed.flux() else { return };
    let batch = flux.allocate(&Job::new("16-31", "2-3", 1, ""));
    let job = "flux run -n2 -c8 -g1 -o gpu-affinity=per-task $PROBE";
    assert_eq!(batch.script(job).placement(&tioga), "16-23:2 24-31:3");
    installed.make("uninstall");
    assert_eq!(batch.script(job).placement(&tioga), "16-23:2 24-31:3");
    let nested = batch.script(&format!("flux alloc -n1 -c16 -g2 {job}"));
    assert_eq!(nested.placement(&tioga), "16-23:2 24-31:3");
    assert_mentions(&flux.script("flux run -g1 $PROBE").only_task().variables(), &["_DEVICES=0"]);
}

#[test]
fn an_allocation_whose_rundir_is_noexec_outlives_a_removal_too() {
    if crate::sys::user_id() != 0 {
        return crate::support::skip("slurm", "only root can mount a folder");
    }
    let (installed, tioga, rundir) = (Installed::new(), model_file("tioga"), scratch());
    let Some(flux) = installed.flux() else { return };
    let (library, rundir) =
        (installed.0.path().join("lib/libjob_affinity.so.0"), rundir.path().display());
    let job = "flux alloc -n1 -c16 -g2 flux run -n2 -c8 -g1 -o gpu-affinity=per-task $PROBE";
    let start = format!(
        "mount -t tmpfs -o noexec none {rundir}; TMPDIR={rundir} flux start sh -c 'rm {}; {job}'",
        library.display()
    );
    let run = flux.script(&format!("flux run -c16 -g2 unshare -m sh -ec \"{start}\""));
    assert_eq!(run.placement(&tioga), "0-7:4 8-15:5");
}

#[test]
fn a_file_turns_the_flux_plugin_off_at_once() {
    let (folder, tioga) = (scratch(), model_file("tioga"));
    let (site, switch) = (folder.path().join("site.toml"), folder.path().join("site.off"));
    std::fs::write(&site, "threads = \"all\"").unwrap();
    let Some(flux) = RealFlux::start(&Setup::on(&tioga).conf("config", &site)) else { return };
    let is_ours = |job: &str| {
        let run = flux.script(&format!("{job} -g1 -o gpu-affinity=per-task $PROBE"));
        (run.only_task().variables().contains("GPU-"), run.warnings())
    };
    assert_eq!(is_ours("flux run"), (true, 0));
    std::fs::write(&switch, "").unwrap();
    std::fs::write(&site, "what is wrong").unwrap();
    assert_eq!(is_ours("flux run"), (false, 0));
    assert_eq!(is_ours("flux alloc -N1 flux run"), (false, 0));
    assert_eq!(is_ours("flux run -o affinity=per-task"), (false, 1));
    std::fs::write(&site, "threads = \"all\"").unwrap();
    std::fs::remove_file(&switch).unwrap();
    assert_eq!(is_ours("flux run"), (true, 0));
}

#[test]
fn a_file_turns_the_slurm_plugin_off_at_once() {
    let Some(slurm) = Cluster::default().start() else { return };
    let step = "srun -n4 -c32 --gres=gpu:8 --affinity=per-task $PROBE";
    let run = slurm.script(&format!("touch site.off; {step}"));
    assert_eq!(run.masks(), ["0-127"; 4]);
    assert_mentions(&run.log, &["site.off turns the plugin off"]);
    assert_eq!(slurm.placement(&format!("rm site.off; {step}")), FOUR_ON_TIOGA);
}

/// The line that `make install` writes, for a library.
fn shipped_line(library: &std::path::Path) -> String {
    let text = std::fs::read_to_string(repository().join("packaging/plugstack.conf")).unwrap();
    text.replace("@LIBDIR@", library.parent().unwrap().to_str().unwrap())
}

#[test]
fn a_library_that_slurm_cannot_use_stops_no_job_and_fails_the_check() {
    let other_release = "const char plugin_name[] = \"job-affinity\", plugin_type[] = \"spank\";\n\
                         const unsigned plugin_version = 0x130500, spank_plugin_version = 1;";
    for (source, evidence) in [
        (Some(other_release), "is for Slurm 19.05"),
        (Some("int flux_plugin_init;"), "without Slurm's headers"),
        (None, "cannot be loaded"),
    ] {
        let folder = scratch();
        let (file, library) = (folder.path().join("c.c"), folder.path().join("libjob_affinity.so"));
        if let Some(source) = source {
            std::fs::write(&file, source).unwrap();
            succeed(c_compiler().args(["-shared", "-fPIC", "-o"]).arg(&library).arg(file));
        }
        let line = shipped_line(&library);
        let Some(slurm) = (Cluster { plugstack: Some(&line), ..Cluster::default() }).start() else {
            return;
        };
        assert_eq!(slurm.script("srun -n2 $PROBE").masks().len(), 2);
        assert_mentions(&slurm.script("$CHECK").log, &["FAIL slurm-plugin", evidence]);
    }
}

#[test]
fn under_the_shipped_line_a_request_that_cannot_be_met_still_fails() {
    let line = shipped_line(&library());
    let Some(slurm) = (Cluster { plugstack: Some(&line), ..Cluster::default() }).start() else {
        return;
    };
    assert!(!slurm.script("$CHECK").log.contains("slurm-plugin"));
    // This machine has no memory in Tioga's last domain, and its tasks no ninth GPU.
    for options in ["per-task,mem=bind", "gpu-affinity=map:8"] {
        let run = slurm.script(&format!("srun -n4 -c32 --gres=gpu:8 --affinity={options} $PROBE"));
        assert!(run.has_failed && run.tasks.len() < 4, "{options}: {}", run.log);
    }
}

#[test]
fn no_job_and_no_prolog_asks_rank_0_for_r_from_each_node() {
    let nodes = vec![model_file("tioga"); 4];
    let discovered = Setup { nodes, ..Setup::default() };
    for setup in [discovered.clone(), discovered.resources("0-63", "0-7")] {
        let Some(flux) = RealFlux::start(&setup) else { return };
        let requests = |work: &str| {
            let run = flux.script(&format!(
                "flux module trace resource >trace & tracer=$!
                 until grep -q resource.ping trace; do flux ping -c1 resource >/dev/null; done
                 {work} >/dev/null
                 until grep -q resource.stats-get trace; do flux module stats resource >/dev/null; done
                 kill $tracer; grep ' rx > ' trace | grep -v 'ping\\|stats-get\\|disconnect' | wc -l"
            ));
            assert!(!run.has_failed, "{}", run.log);
            run.log.trim().parse::<usize>().expect(&run.log)
        };
        assert!(requests("flux exec -r 1-3 flux resource R") >= 3, "the trace sees such requests");
        assert_eq!(requests("flux exec -r 1-3 $CHECK"), 0);
        let batch = |nodes| {
            requests(&format!(
                "flux alloc -N{nodes} -n{nodes} -c8 -g1 flux run -N{nodes} -n{nodes} -g1 $CHECK verify"
            ))
        };
        assert_eq!(batch(4), batch(1));
    }
}
