//! What `make install` and the packages lay out, and that it works from there.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::slurm::FOUR_ON_TIOGA;
use crate::support::flux::RealFlux;
use crate::support::instance::Setup;
use crate::support::slurm::Cluster;
use crate::support::{
    assert_mentions, is_installed, library, model_file, repository, scratch, skip, succeed,
};

/// Runs make on this build's files, so that nothing is compiled again.
pub fn make(folder: &Path, words: &[&str]) {
    let built = folder.join("built");
    if std::fs::create_dir(&built).is_ok() {
        for file in [env!("CARGO_BIN_EXE_affinity-check").into(), library()] {
            succeed(
                Command::new("strip")
                    .arg("-o")
                    .arg(built.join(file.file_name().unwrap()))
                    .arg(file),
            );
        }
    }
    succeed(
        Command::new("make")
            .current_dir(repository())
            .arg("SOURCES=")
            .arg(format!("BUILT={}", built.display()))
            .args(words),
    );
}

fn files(folder: &Path) -> String {
    succeed(Command::new("find").arg(folder).args(["!", "-type", "d", "-printf", "%P\n"]))
}

const INSTALLED: [&str; 10] = [
    "bin/affinity-check",
    "/libjob_affinity.so.0",
    "/job-affinity/libjob_affinity.so",
    "include/job_affinity.h",
    "pkgconfig/job-affinity.pc",
    "share/job-affinity/job.lua",
    "share/job-affinity/instance.lua",
    "share/job-affinity/rc1.d/job-affinity.py",
    "man1/affinity-check-exec.1",
    "completions/affinity-check",
];

#[test]
fn install_honours_destdir_and_uninstall_undoes_it() {
    let folder = scratch();
    let root = folder.path().join("a root");
    let place = [&format!("DESTDIR={}", root.display()), "PREFIX=/opt/ja"];
    make(folder.path(), &[&["install"], &place[..]].concat());
    assert_mentions(&files(&root.join("opt/ja")), &INSTALLED);
    let lua = std::fs::read_to_string(root.join("opt/ja/share/job-affinity/instance.lua")).unwrap();
    assert_mentions(&lua, &["\"/opt/ja/lib/libjob_affinity.so\""]);
    make(folder.path(), &[&["uninstall"], &place[..]].concat());
    assert_eq!(files(&root), "opt/ja/share/job-affinity/instance.lua\n", "a site may link to it");
}

#[test]
fn the_library_has_a_soname_and_its_old_paths_are_links_to_it() {
    let folder = scratch();
    let libraries = folder.path().join("lib");
    // As a release without a SONAME left it.
    std::fs::create_dir(&libraries).unwrap();
    std::fs::write(libraries.join("libjob_affinity.so"), "old").unwrap();
    make(folder.path(), &["install", &format!("PREFIX={}", folder.path().display())]);
    let file = libraries.canonicalize().unwrap().join("libjob_affinity.so.0");
    for link in ["libjob_affinity.so", "job-affinity/libjob_affinity.so"] {
        assert_eq!(libraries.join(link).canonicalize().unwrap(), file);
    }
    let build = "cc -I$0/include $0/examples/bind.c -Lbuilt -Wl,-rpath,$PWD/built -ljob_affinity
                 objdump -p a.out; ./a.out $0/topologies/tioga.xml - - 8 cpu-affinity=off 0";
    let mut shell = Command::new("sh");
    shell.current_dir(folder.path()).env_remove("LD_LIBRARY_PATH").args(["-ec", build]);
    assert_mentions(&succeed(shell.arg(repository())), &[" libjob_affinity.so.0\n", "GPU 4"]);
}

#[test]
fn the_source_rpm_holds_every_crate() {
    if !repository().join(".git").exists() {
        return skip("tools", "only a git checkout can make the source archive");
    }
    if !is_installed("rpmbuild") {
        return;
    }
    let folder = scratch();
    make(folder.path(), &["srpm"]);
    let script = "rpm -i --define \"_topdir $PWD\" built/*.src.rpm
                  tar -xf SOURCES/*.tar.gz; cd job-affinity-*
                  CARGO_HOME=$PWD/empty $0 tree --offline --locked --all-features --target all";
    let mut shell = Command::new("sh");
    shell.current_dir(folder.path()).args(["-ec", script, env!("CARGO")]);
    assert_mentions(&succeed(&mut shell), &["hwlocality v", "pyo3 v"]);
}

#[test]
fn the_hook_runs_on_python_3_6_with_an_old_or_a_new_flux() {
    // pyenv has a python3.6 on PATH even where it would refuse to run it.
    if !Command::new("python3.6").arg("-V").output().is_ok_and(|output| output.status.success()) {
        return skip("python36", "no python3.6 on PATH runs");
    }
    for (release, tasks) in [("0.81.0", 0), ("0.92.0", 1)] {
        let folder = scratch();
        crate::support::flux::install(folder.path(), &Setup::default());
        let mut python = Command::new("python3.6");
        python.arg(repository().join("tests/tools/run-hook"));
        python.arg(folder.path().join("flux/rc1.d/job-affinity.py")).arg(folder.path());
        let changed: Value = serde_json::from_str(&succeed(python.arg(release))).unwrap();
        let plugins = format!("{}/job-affinity-1:/flux", folder.path().display());
        assert_eq!(changed, json!({ "plugins": plugins, "tasks": tasks }), "{release}");
    }
}

#[test]
fn an_installed_copy_serves_c_flux_and_slurm() {
    let (folder, tioga) = (scratch(), model_file("tioga"));
    let prefix = folder.path().join("home");
    make(folder.path(), &["install", &format!("PREFIX={}", prefix.display())]);
    let path = |name: &str| prefix.join(name).to_str().unwrap().to_owned();
    let build = "cc share/doc/job-affinity/bind.c $(pkg-config --cflags --libs job-affinity) && ./a.out $0 - - 8 cpu-affinity=off 0";
    let mut shell = Command::new("sh");
    shell
        .current_dir(&prefix)
        .env_remove("LD_LIBRARY_PATH")
        .env("PKG_CONFIG_PATH", path("lib/pkgconfig"));
    assert_mentions(&succeed(shell.args(["-c", build]).arg(&tioga)), &["GPU 4"]);

    let plugstack = format!("include {}\n", path("share/job-affinity/plugstack.conf"));
    if let Some(slurm) = (Cluster { plugstack: Some(&plugstack), ..Cluster::default() }).start() {
        assert_eq!(
            slurm.placement("srun -n4 -c32 --gres=gpu:8 --affinity=per-task $PROBE"),
            FOUR_ON_TIOGA
        );
    }
    // An initrc that ends as Flux's own does, by reading a folder of Lua files.
    let initrc = folder.path().join("initrc.lua");
    std::fs::write(&initrc, format!("source({:?})", path("share/job-affinity/instance.lua")))
        .unwrap();
    for (broker, job, wanted) in [
        (
            "-Slog-stderr-level=3".to_owned(),
            format!("-o userrc={}", path("share/job-affinity/job.lua")),
            "0:0",
        ),
        (format!("-Sconf.shell_pluginpath={}", path("lib/job-affinity")), String::new(), "0:4"),
        (format!("-Sconf.shell_initrc={}", initrc.display()), String::new(), "0:4"),
    ] {
        let Some(flux) = RealFlux::start_with(&Setup::on(&tioga).stock(), &[&broker]) else {
            return;
        };
        let run = flux.script(&format!(
            "flux alloc -n1 -g1 {job} flux run -g1 -o affinity.gpu-ids=uuid $PROBE"
        ));
        assert_eq!(run.placement(&tioga), wanted, "{broker}");
        assert_mentions(&run.only_task().variables(), &["ROCR_VISIBLE_DEVICES=GPU-"]);
    }
}

#[test]
fn the_packages_hold_the_same_files_and_need_hwloc() {
    for (kind, builder, query) in [
        ("deb", "dpkg-shlibdeps", "dpkg-deb -c $0; dpkg-deb -f $0 Depends"),
        ("rpm", "rpmbuild", "rpm -qlp $0; rpm -qRp $0"),
    ] {
        if is_installed(builder) {
            let folder = scratch();
            make(folder.path(), &[kind]);
            let built =
                folder.path().join("built").read_dir().unwrap().map(|entry| entry.unwrap().path());
            let package: Vec<PathBuf> =
                built.filter(|file| file.extension().is_some_and(|own| own == kind)).collect();
            let listing = succeed(Command::new("sh").args(["-ec", query]).args(package));
            assert_mentions(&listing, &[&INSTALLED[..], &["libhwloc"]].concat());
        }
    }
}

#[test]
fn the_spack_recipe_has_the_crates_versions() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let (own, rust) = (env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_RUST_VERSION"));
    assert_mentions(
        &read("packaging/spack_repo/job_affinity/packages/job_affinity/package.py"),
        &[&format!("version(\"{own}\")"), &format!("\"rust@{rust}:\"")],
    );
    assert_mentions(&read("docs/install.md"), &[&format!("dev-build job-affinity@{own} ")]);
}

#[test]
fn the_library_exports_only_its_entry_points_and_needs_only_hwloc() {
    let mut wanted = Vec::from_iter(crate::c_api::functions().into_iter().map(|(name, _)| name));
    wanted.push("flux_plugin_init".into());
    if cfg!(slurm) {
        wanted.extend(
            ["plugin_name", "plugin_type", "plugin_version", "spank_plugin_version"]
                .map(str::to_owned),
        );
        let hooks = [
            "init",
            "init_post_opt",
            "local_user_init",
            "user_init",
            "task_init",
            "task_post_fork",
            "task_exit",
        ];
        wanted.extend(hooks.map(|hook| format!("slurm_spank_{hook}")));
    }
    wanted.push("job_affinity_flux_ask".into());
    wanted.sort();
    let symbols = succeed(
        Command::new("nm").env("LC_ALL", "C").args(["-D", "--defined-only", "-j"]).arg(library()),
    );
    assert_eq!(Vec::from_iter(symbols.lines()), wanted);
    for line in succeed(Command::new("objdump").arg("-p").arg(library()))
        .lines()
        .filter(|line| line.contains("NEEDED"))
    {
        // Before 2.34, glibc is several libraries.
        let glibc = ["libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.", "ld-linux"];
        let mut allowed = ["libhwloc.", "libgcc_s."].iter().chain(&glibc);
        assert!(allowed.any(|name| line.contains(name)), "{line}");
    }
}
