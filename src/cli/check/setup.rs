//! The checks of how job-affinity is set up on a node: its site file, its Flux and its Slurm plugin.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Finding, Kind};
use crate::cli::source::Here;
use crate::job::{GpuTable, Job};
use crate::launcher::flux::handoff::why_too_old;
use crate::launcher::slurm::{Plugin, Slurm};
use crate::machine::Machine;
use crate::options::{Options, off_switch};
use crate::plan::place;
use crate::sys::library::number_in;
use crate::variables::Variables;
use crate::{Error, Result, join, sys};

const LIBRARY: &str = "libjob_affinity";

/// The site file must be readable, and let a job of the whole node start.
pub fn site_file(site: &Result<Options>, machine: &Machine) -> Option<Finding> {
    let try_job = || {
        let (node, site) = (&machine.node, site.as_ref().map_err(Error::clone)?);
        let whole = GpuTable::of_node(node, site.numbering).allocate_all(node);
        if let (Some(_), Ok(whole)) = (site.given().next(), whole) {
            place(machine, &Job::new(whole, 1, site.clone()))?;
        }
        Ok(())
    };
    try_job().err().map(|error: Error| Kind::SiteFile.found(error))
}

const READ: u32 = 4;
const WRITE: u32 = 2;
const ENTER: u32 = 1;

/// If not every user has some rights to a file: a finding, which only warns if a group may have them.
fn lacks_rights(path: &Path, rights: u32, kind: Kind, what: &str) -> Option<Finding> {
    let status = path.metadata().ok().filter(|status| status.mode() & rights != rights)?;
    let is_for_group = status.gid() != 0 && status.mode() >> 3 & rights == rights;
    let who = if is_for_group { "only its owner and its group" } else { "only its owner" };
    let finding = kind.found(format!("{who} can {what} {}", path.display()));
    Some(if is_for_group { finding.into_warning() } else { finding })
}

fn closed_folder(path: &Path, kind: Kind) -> Option<Finding> {
    let real = path.canonicalize().ok()?;
    real.ancestors().skip(1).find_map(|folder| lacks_rights(folder, ENTER, kind, "enter"))
}

/// The site files that Slurm's plugstack.conf and the Lua files of Flux's shell name for us.
pub fn site_files_of_plugins(here: &Here) -> BTreeSet<PathBuf> {
    let slurm = Slurm::new(&here.variables);
    let mut files = BTreeSet::from_iter(slurm.plugins(LIBRARY).filter_map(|plugin| plugin.config));
    let initrc =
        here.broker.as_ref().and_then(|broker| broker.attribute(c"conf.shell_initrc").ok());
    let beside =
        initrc.iter().flat_map(|file| Path::new(file).with_file_name("lua.d").read_dir()).flatten();
    for file in beside.flatten().map(|entry| entry.path()).chain(initrc.iter().map(PathBuf::from)) {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let code = join(text.lines().filter_map(|line| line.split("--").next()), " ");
        let value = |rest: &str| {
            rest.trim_start().strip_prefix('=')?.split(['"', '\'']).nth(1).map(PathBuf::from)
        };
        files.extend(
            code.split("config").skip(1).filter_map(value).filter(|_| code.contains(LIBRARY)),
        );
    }
    files
}

/// Whether a site file and what it names serve every user. A draft is not `in_force`.
pub fn files(
    file: &Path,
    site: &Options,
    is_in_force: bool,
) -> impl Iterator<Item = Finding> + use<> {
    let off = off_switch(Some(file))
        .map(|file| Kind::Off.found(format!("{} turns the plugins off", file.display())));
    let folder = record_folder(site).filter(|_| is_for_all(file));
    [rights_to_site_file(file, is_in_force), folder, off].into_iter().flatten()
}

/// A user's own site file serves that user's own instance.
fn is_for_all(file: &Path) -> bool {
    let is_others = |owner| owner == 0 || owner != sys::user_id();
    file.starts_with("/etc") || file.metadata().is_ok_and(|status| is_others(status.uid()))
}

/// Each job reads the site file as its user. A draft may lie anywhere.
pub fn rights_to_site_file(file: &Path, is_in_force: bool) -> Option<Finding> {
    is_for_all(file).then_some(())?;
    let above = || closed_folder(file, Kind::SiteFile).filter(|_| is_in_force);
    lacks_rights(file, READ, Kind::SiteFile, "read").or_else(above)
}

fn record_folder(site: &Options) -> Option<Finding> {
    let folder = site.record.as_ref().filter(|folder| folder.is_absolute())?;
    if !folder.is_dir() {
        let evidence = format!(
            "there is no folder {}, so the first job would make it its own",
            folder.display()
        );
        return Some(Kind::RecordFolder.found(evidence));
    }
    lacks_rights(folder, WRITE | ENTER, Kind::RecordFolder, "write to")
        .or_else(|| closed_folder(folder, Kind::RecordFolder))
}

/// The plugin stands aside in a Flux that is too old.
pub fn flux_release(here: &Here) -> Result<Option<Finding>> {
    let why = if here.broker.is_some() { why_too_old()? } else { None };
    Ok(why.map(|why| Kind::FluxTooOld.found(why)))
}

/// Slurm loads only a plugin that was built for its own release.
pub fn slurm_plugin(variables: &Variables) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Plugin { is_required, file, .. } in Slurm::new(variables).plugins(LIBRARY) {
        let name = file.display().to_string();
        let fault =
            match number_in(file, "plugin_version").map(|version| version.map(u32::to_be_bytes)) {
                None => Some("cannot be loaded".to_owned()),
                Some(None) => Some("was built without Slurm's headers".to_owned()),
                Some(Some([_, year, month, _])) => {
                    let (built, running) = (format!("{year}.{month:02}"), slurm_release());
                    running
                        .filter(|own| *own != built)
                        .map(|own| format!("is for Slurm {built}, and this is {own}"))
                }
            };
        findings.extend(fault.map(|fault| Kind::SlurmPlugin.found(format!("{name} {fault}"))));
        let evidence =
            format!("{name} is required, so slurmd will not start after Slurm is upgraded");
        findings.extend(is_required.then(|| Kind::SlurmPluginRequired.found(evidence)));
    }
    findings
}

/// As in "24.11".
fn slurm_release() -> Option<String> {
    let ask = |program| Command::new(program).arg("-V").output().ok();
    let output = ["slurmd", "/usr/sbin/slurmd", "srun"].into_iter().find_map(ask)?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(join(text.split_whitespace().nth(1)?.split('.').take(2), "."))
}
