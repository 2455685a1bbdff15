//! The commands, options and links that the manual shows. tutorials.rs has the `console` blocks.

use std::path::PathBuf;

use crate::options::Options;

use crate::support::flux::RealFlux;
use crate::support::instance::Setup;
use crate::support::model::Model;
use crate::support::slurm::Cluster;
use crate::support::{is_installed, model_file, repository, scratch};

fn pages() -> Vec<(PathBuf, String)> {
    let docs = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = docs.chain(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    let files = files.filter(|file| file.extension().unwrap() == "md");
    files.map(|file| (file.clone(), std::fs::read_to_string(file).unwrap())).collect()
}

/// The lists of keys in the second column of a table of docs/options.md.
fn lists_under(heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository().join("docs/options.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| ")).skip(1);
    rows.map(|row| row.split(" | ").nth(1).unwrap().split('`').nth(1).unwrap().to_owned()).collect()
}

/// The indented lines that start with one of these words.
fn commands(starts: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    // The tests of scheduling run that page, each part where it applies.
    for (_, page) in pages().into_iter().filter(|(file, _)| !file.ends_with("scheduling.md")) {
        let lines = page.lines().filter(|line| line.starts_with("    ")).map(str::trim);
        found.extend(
            lines
                .filter(|line| starts.iter().any(|start| line.starts_with(start)))
                .map(str::to_owned),
        );
    }
    assert!(!found.is_empty(), "{starts:?}");
    found
}

/// A script that makes the files which the examples name, and runs each.
fn script(commands: &[String]) -> String {
    let (check, tioga) = (PathBuf::from(env!("CARGO_BIN_EXE_affinity-check")), model_file("tioga"));
    format!(
        "PATH={}:$PATH; ln -s /bin/true app; mkdir FOLDER; cp {tioga:?} node.xml; cp node.xml FOLDER; set -x\n{}",
        check.parent().unwrap().display(),
        commands.join("\n").replace("/etc/flux/system/", "")
    )
}

#[test]
fn the_commands_for_flux_run() {
    let folder = scratch();
    let nodes = [0, 1].map(|serial| {
        let file = folder.path().join(format!("{serial}.xml"));
        std::fs::write(&file, Model { serial, ..Model::named("tioga") }.xml()).unwrap();
        file
    });
    let Some(flux) = RealFlux::start(&Setup { nodes: nodes.into(), ..Setup::default() }) else {
        return;
    };
    let mut lines = commands(&["flux run", "affinity-check", "nodes=", "[ -z"]);
    for list in lists_under("For your program") {
        lines.push(format!("flux run -N1 -n8 -c8 -g1 -o affinity={list} ./app"));
    }
    // That needs GPUs, or the stand-ins of proof.rs.
    lines.retain(|line| !line.contains("--runtime"));
    let job = "$(flux submit --wait-event=exec.shell.start sleep 60)";
    let lines =
        Vec::from_iter(lines.iter().map(|line| line.replace("JOBID", job).replace("PID", "$$")));
    let run = flux.script(&script(&lines));
    assert!(!run.has_failed, "{}", run.log);
}

#[test]
fn the_commands_for_other_launchers_run() {
    let mut lines = Vec::from_iter(
        commands(&["affinity-check"])
            .into_iter()
            .filter(|line| line.contains("tioga") || line.contains(" node.xml")),
    );
    if is_installed("mpirun.openmpi") {
        lines.extend(
            commands(&["mpirun"]).iter().map(|line| line.replace("mpirun", crate::exec::OPEN_MPI)),
        );
    }
    let run = crate::exec::on_tioga(&format!("cd; {}", script(&lines)), "");
    assert!(!run.has_failed, "{}", run.log);
    let Some(slurm) = Cluster::default().start() else { return };
    let run = slurm.script(&script(&commands(&["srun"])));
    assert!(!run.has_failed, "{}", run.log);
}

#[test]
fn every_translation_and_the_example_site_file_are_valid() {
    let read = |name: &str| std::fs::read_to_string(repository().join(name)).unwrap();
    let lists = [lists_under("From srun"), lists_under("From mpibind")].concat();
    assert!(lists.len() > 20);
    lists.iter().for_each(|list| Options::default().apply(list).expect(list));
    let example = read("docs/options.md")
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap()
        .to_owned();
    assert_eq!(
        Options::of_site(Some(crate::support::site_file(&example).path())).unwrap().gpu_slots,
        1
    );
}

#[test]
fn every_link_leads_somewhere() {
    for (file, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let text =
                std::fs::read_to_string(target).unwrap_or_else(|_| panic!("{file:?}: {link}"));
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(['`', ',', '.'], "")
                    .replace(' ', "-")
            };
            assert!(
                anchor.is_empty()
                    || text.lines().any(|line| line.starts_with('#') && slug(line) == anchor),
                "{file:?}: {link}"
            );
        }
    }
}
