//! What the tests share.

pub mod drivers;
pub mod flux;
pub mod host;
pub mod instance;
pub mod model;
pub mod oracle;
pub mod runtimes;
pub mod slurm;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, Mutex};

use crate::job::{Allocation, GpuTable, Job};
use crate::machine::{Machine, Source, Topology};
use crate::node::Node;
use crate::options::{Numbering, Options};
use crate::plan::Plan;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Says so past the test harness, which hides the output of a test that passes. If `REQUIRE` lists
/// the `need`, or is `all`, the test fails instead.
pub fn skip(need: &str, what: &str) {
    const NEEDS: [&str; 13] = [
        "all",
        "flux",
        "newest-flux",
        "fluxion",
        "mpibind",
        "slurm",
        "recordings",
        "tools",
        "cpus",
        "fuse",
        "torch",
        "python36",
        "hwloc210",
    ];
    let required = std::env::var("REQUIRE").unwrap_or_default();
    for word in required.split(',').filter(|word| !word.is_empty()) {
        assert!(NEEDS.contains(&word), "REQUIRE has {word}, which is none of {NEEDS:?}");
        assert!(word != need && word != "all", "REQUIRE has {word}, but {what}");
    }
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("SKIPPED in {test}: {what}\n").as_bytes()).unwrap();
}

pub fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !found {
        let need = match program {
            "flux" => "flux",
            "srun" => "slurm",
            _ => "tools",
        };
        skip(need, &format!("{program} is not on PATH"));
    }
    found
}

/// A Python that has PyTorch, which is too large to install for every run.
pub fn torch_python() -> Option<PathBuf> {
    let python = std::env::var_os("TORCH_PYTHON").map(PathBuf::from);
    if python.is_none() {
        skip("torch", "TORCH_PYTHON does not name a Python with PyTorch");
    }
    python
}

/// The folder of public recordings, if it is beside the repository.
pub fn recordings() -> Option<PathBuf> {
    let folder = repository().join("../shared/topologies").canonicalize().ok();
    if folder.is_none() {
        skip("recordings", "the recordings in ../shared/topologies are not there");
    }
    folder
}

pub fn recording(name: &str) -> Option<PathBuf> {
    Some(recordings()?.join(format!("{name}.xml")))
}

/// A node or a tree of driver files from a real site.
pub fn field(name: &str) -> Option<PathBuf> {
    Some(recordings()?.with_file_name("field").join(name))
}

/// Every recording that the installed hwloc reads, by name.
pub fn recorded_nodes() -> Vec<(String, Node)> {
    let files = recordings().into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let mut files: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().unwrap() == "xml");
    files.sort();
    let read = |file: &PathBuf| match Node::from_xml(&std::fs::read_to_string(file).unwrap()) {
        Err(error) if error.to_string().contains("XML version 3") => None,
        node => Some((
            file.file_stem()?.to_str()?.to_owned(),
            node.unwrap_or_else(|error| panic!("{file:?}: {error}")),
        )),
    };
    files.iter().filter_map(read).collect()
}

pub fn model_file(name: &str) -> PathBuf {
    repository().join(format!("topologies/{name}.xml"))
}

/// The model of a node, and its recording where there is one.
pub fn versions_of(name: &str) -> Vec<PathBuf> {
    [Some(model_file(name)), recording(name)]
        .into_iter()
        .flatten()
        .filter(|file| file.exists())
        .collect()
}

/// The recording if it is there, otherwise the model.
pub fn topology(name: &str) -> PathBuf {
    versions_of(name).pop().unwrap()
}

pub fn node(file: &Path) -> Node {
    Node::from_xml(&std::fs::read_to_string(file).unwrap()).unwrap()
}

pub fn ids<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

/// A request with `per-task` and then `options`; "all" stands for all cores or GPUs.
pub fn request(node: &Node, cores: &str, gpus: &str, tasks: usize, options: &str) -> Job {
    let cores = if cores == "all" { node.core_ids() } else { ids(cores) };
    let table = GpuTable::of_node(node, Numbering::Topology);
    let gpus = if gpus == "all" { table.ids() } else { ids(gpus) };
    let mut request = Job::new(
        Allocation::new(cores, table.grant(node, &gpus).unwrap()),
        tasks,
        Options::default(),
    );
    for list in ["per-task"].into_iter().chain(options.split_whitespace()) {
        request.options.apply(list).unwrap();
    }
    request
}

pub fn machine(node: &Node) -> Machine {
    Machine::load(Source::of(Topology::Read(node.clone()))).unwrap()
}

pub fn plan(node: &Node, job: &Job) -> crate::Result<Plan> {
    crate::plan::place(&machine(node), job).map(|placement| placement.plan)
}

/// Each task as "cores:GPU indexes", such as `0-15:4,5`, with spaces between.
pub fn summary(request: &Job, plan: &Plan) -> String {
    let tasks = plan.tasks.iter().map(|task| {
        let gpus =
            task.devices(request).iter().map(|gpu| gpu.index.to_string()).collect::<Vec<_>>();
        format!("{}:{}", task.cores, gpus.join(","))
    });
    tasks.collect::<Vec<_>>().join(" ")
}

pub fn placed(node: &Node, cores: &str, gpus: &str, tasks: usize, options: &str) -> String {
    let request = request(node, cores, gpus, tasks, options);
    summary(&request, &plan(node, &request).unwrap())
}

pub fn planned(node: &Node, cores: &str, gpus: &str, tasks: usize, options: &str) -> Plan {
    plan(node, &request(node, cores, gpus, tasks, options)).unwrap()
}

/// Each task's mask.
pub fn masks(plan: &Plan) -> Vec<String> {
    plan.tasks.iter().map(|task| task.cpus.as_ref().unwrap().to_string()).collect()
}

/// Each task's value of a variable, or "-".
pub fn values<'a>(plan: &'a Plan, name: &str) -> Vec<&'a str> {
    plan.tasks.iter().map(|task| task.env.set.get(name).map_or("-", String::as_str)).collect()
}

/// A site file, which lasts as long as the value.
pub fn site_file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(file.path(), text).unwrap();
    file.as_file().set_permissions(PermissionsExt::from_mode(0o644)).unwrap();
    file
}

pub fn scratch() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("affinity-test").tempdir().unwrap()
}

/// The plugin that this build made. Only Cargo knows where it is, and it has nothing left to build.
pub fn library() -> PathBuf {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args([
            "test",
            "--no-run",
            "--test=suite",
            // scripts/test-matrix has an older compiler for aarch64.
            "--ignore-rust-version",
            "--message-format=json",
        ]);
        let messages = succeed(cargo.args((!cfg!(debug_assertions)).then_some("--release")));
        messages.split('"').find(|word| word.ends_with("/libjob_affinity.so")).unwrap().into()
    });
    FILE.clone()
}

/// Compiles a C file of tests/tools, once in a run.
pub fn tool(name: &str, flags: &[&str]) -> PathBuf {
    static BUILT: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut built = BUILT.lock().unwrap();
    if !built.contains(&path) {
        // Another test process may be running the old file.
        let draft = path.with_extension(std::process::id().to_string());
        let source = repository().join(format!("tests/tools/{name}.c"));
        succeed(c_compiler().arg("-o").arg(&draft).arg(source).args(flags));
        std::fs::rename(draft, &path).unwrap();
        built.push(path.clone());
    }
    path
}

pub fn c_compiler() -> Command {
    let mut command = Command::new("cc");
    command.args(["-g", "-O1", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    command
}

pub fn probe() -> PathBuf {
    tool("probe", &["-ljansson"])
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Runs a command that must succeed, and returns its output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}\n{}{}", text(&stdout), text(&stderr));
    text(&stdout)
}

pub fn affinity_check() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_affinity-check"));
    crate::variables::GPU_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command
}

/// Compares a committed file with what it is generated from. UPDATE=1 rewrites it.
pub fn assert_current(path: &Path, wanted: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == wanted,
        "{path:?} is stale; run the tests with UPDATE=1"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// How many rounds a seeded test runs; ROUNDS=N multiplies them for a longer search.
pub fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}
