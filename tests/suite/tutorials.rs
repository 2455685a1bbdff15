//! The README's first screen and the two tutorials, run as they are written.
//!
//! In a `console` block a line that starts with `$ ` is a command, and the lines below it are all
//! that it prints. `...` stands for any text.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::instance::{Setup, resource_set};
use crate::support::model::Model;
use crate::support::{flux, is_installed, repository, scratch, skip, succeed, text};

const ENDED: &str = "ended with status ";

struct Step {
    command: String,
    shown: String,
}

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join(name)).unwrap()
}

fn steps(name: &str) -> Vec<Step> {
    let mut steps = Vec::<Step>::new();
    for block in page(name).split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command: command.into(), shown: String::new() }),
                None => steps.last_mut().unwrap().shown.extend([line, "\n"]),
            }
        }
    }
    steps
}

/// Columns widen with what is in them, so all spacing counts alike.
fn is_as_shown(printed: &str, shown: &str) -> bool {
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let (printed, shown) = (words(printed), words(shown));
    let Some((first, others)) = shown.split_once("...") else { return printed == shown };
    let (middle, last) = others.rsplit_once("...").unwrap_or(("", others));
    let between = printed.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, part: &str| Some(rest.split_once(part)?.1.to_owned());
    let mut parts = middle.split("...");
    between
        .and_then(|text| parts.try_fold(text.to_owned(), |rest, part| after(&rest, part)))
        .is_some()
}

/// Writes the steps to the file `steps`, for the shell line `start` to run. Holds each to the page,
/// and returns what each printed.
fn follow(steps: &[Step], folder: &Path, start: &str) -> Vec<String> {
    let lines = steps.iter().map(|step| format!("{}\necho {ENDED}$?\n", step.command));
    std::fs::write(folder.join("steps"), format!("exec 2>&1\n{}", String::from_iter(lines)))
        .unwrap();
    let mut shell = Command::new("timeout");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder);
    let output = shell.current_dir(folder).args(["240", "sh", "-ec", start]).output().unwrap();
    let (log, errors) = (text(&output.stdout), text(&output.stderr));
    let (mut rest, mut outputs) = (log.as_str(), Vec::new());
    for Step { command, shown } in steps {
        let (printed, after) =
            rest.split_once(ENDED).unwrap_or_else(|| panic!("{command}:\n{rest}{errors}"));
        let (status, after) = after.split_once('\n').unwrap();
        assert!(is_as_shown(printed, shown), "{command} printed\n{printed}and not\n{shown}");
        assert!(status == "0" || shown.contains("FAIL"), "{command} {ENDED}{status}");
        outputs.push(printed.to_owned());
        rest = after;
    }
    assert!(!outputs.is_empty());
    outputs
}

/// A checkout after `scripts/demo`, but with this build's files.
fn checkout() -> tempfile::TempDir {
    let folder = scratch();
    flux::install(folder.path(), &Setup::default());
    let command = folder.path().join("target/release/affinity-check");
    symlink(env!("CARGO_BIN_EXE_affinity-check"), command).unwrap();
    for name in ["tests", "topologies"] {
        symlink(repository().join(name), folder.path().join(name)).unwrap();
    }
    folder
}

const ON_PATH: &str = "PATH=$PWD/target/release:$PATH";

#[test]
fn output_is_held_to_all_of_the_page_but_its_gaps() {
    for (shown, is_right) in [
        ("0 near\nPASS: a\n", true),
        ("0 ... PASS: ...", true),
        ("0 near", false),
        ("0 far ...", false),
        ("... PASS ... near ...", false),
        ("... FAIL: a", false),
        ("", false),
    ] {
        assert_eq!(is_as_shown("0   near\nPASS: a\n", shown), is_right, "{shown}");
    }
}

#[test]
fn the_readmes_job_is_far_under_fluxs_binder_and_near_under_ours() {
    if is_installed("flux") {
        let start = "tests/tools/as-node topologies/tioga.xml flux start sh steps";
        follow(&steps("README.md"), checkout().path(), &format!("{ON_PATH} {start}"));
    }
}

#[test]
fn the_users_tutorial_shows_what_it_says() {
    let (mut steps, folder) = (steps("docs/tutorial.md"), checkout());
    if !is_installed("flux") {
        steps.retain(|step| {
            ["affinity-check plan", "cc "].iter().any(|it| step.command.starts_with(it))
        });
        follow(&steps, folder.path(), &format!("{ON_PATH} sh steps"));
        return;
    }
    let page = page("docs/tutorial.md");
    let start = page.split("\n\n").find(|block| block.ends_with(" flux start")).unwrap();
    let outputs = follow(&steps, folder.path(), &format!("{start} sh steps"));
    let after = steps.iter().position(|step| step.command.ends_with("report after")).unwrap();
    assert!(!outputs[after].contains("gpu-far"), "{}", outputs[after]);
}

/// `private FOLDER` keeps what this mount namespace writes there in memory.
const PRIVATE: &str = r#"private() {
    layer=$(mktemp -d -p layers) && mkdir $layer/upper $layer/work &&
    mount -t overlay -o lowerdir=$1,upperdir=$PWD/$layer/upper,workdir=$PWD/$layer/work none $1
}"#;

/// Stand-ins for the tools that reach other nodes.
const REMOTE: &str = r#"pdsh() {
    ranks=$(flux hostlist --find "$2" instance | xargs | tr ' ' ,); shift 2; flux exec -r $ranks "$@"
}
pdcp() { pdsh -w "$2" cp "$PWD/$3" "$4"; }"#;

/// The nodes share one /usr/local, and each has its own name and its own /etc.
#[test]
fn the_administrators_tutorial_shows_what_it_says() {
    if crate::sys::user_id() != 0 {
        return skip("slurm", "only root can mount a folder");
    }
    let (mut steps, folder) = (steps("docs/install.md"), scratch());
    let folder = folder.path();
    let write = |name: &str, text: &str| std::fs::write(folder.join(name), text).unwrap();
    crate::install::make(folder, &["all"]);
    for serial in 0..2 {
        write(&format!("{serial}.xml"), &Model { serial, ..Model::named("tioga") }.xml());
    }
    let mut resources = resource_set(2, "0-63", "0-7");
    resources["execution"]["nodelist"] = serde_json::json!(["tioga[1-2]"]);
    write("R", &resources.to_string());
    let node = format!(
        "{PRIVATE}; private /etc; hostname tioga$((PMI_RANK + 1))
         mkdir -p /etc/flux/shell/lua.d; rm -f /etc/job-affinity.*; cp initrc.lua /etc/flux/shell
         FLUX_HWLOC_XMLFILE=$PWD/$PMI_RANK.xml exec \"$@\""
    );
    write("node", &node);
    let make = format!(
        "make() {{ command make -C {:?} SOURCES= BUILT=$PWD/built \"$@\"; }}",
        repository()
    );
    write("root", &format!("{make}\n{REMOTE}\n. ./steps"));
    let as_node = repository().join("tests/tools/as-node");
    let start = if is_installed("flux") {
        let initrc = succeed(Command::new("flux").args(["config", "builtin", "shell_initrc"]));
        std::fs::copy(initrc.trim(), folder.join("initrc.lua")).unwrap();
        "flux start -s2 --wrap=unshare,-mu,sh,-e,node --conf=resource.path=$PWD/R \
         --conf=resource.noverify=true -Sconf.shell_initrc=/etc/flux/shell/initrc.lua"
    } else {
        steps.retain(|step| !["flux", "pd"].iter().any(|it| step.command.starts_with(it)));
        "env HWLOC_XMLFILE=0.xml"
    };
    let machine = format!(
        "{PRIVATE}; mkdir layers; mount -t tmpfs none layers; private /usr/local
         PATH=/usr/local/bin:$PATH {as_node:?} 0.xml {start} sh root
         find /usr/local/bin -name affinity-check >left"
    );
    write("machine", &machine);
    follow(&steps, folder, "unshare -m sh -e machine");
    assert_eq!(std::fs::read_to_string(folder.join("left")).unwrap(), "");
}
