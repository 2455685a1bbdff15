//! The checks of how job-affinity is set up on a node: its site file, and its Slurm plugin.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use super::{Finding, Kind};
use crate::job::{GpuTable, Job};
use crate::launcher::slurm::Slurm;
use crate::machine::Machine;
use crate::options::{Options, Origin, off_switch};
use crate::plan::place;
use crate::sys::library::number_in;
use crate::variables::Variables;
use crate::{Error, Result};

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

/// Each job reads the site file as its user. One that is not root's serves that user's own instance,
/// and a draft may lie anywhere.
pub fn rights_to_site_file(file: &Path, is_in_force: bool) -> Option<Finding> {
    file.metadata().ok().filter(|status| status.uid() == 0)?;
    let above = || closed_folder(file, Kind::SiteFile).filter(|_| is_in_force);
    lacks_rights(file, READ, Kind::SiteFile, "read").or_else(above)
}

pub fn record_folder(site: &Options) -> Option<Finding> {
    let folder = site.record.as_ref().filter(|folder| folder.is_absolute())?;
    let Origin::Site(file, _) = site.origin("record") else { return None };
    file.metadata().ok().filter(|status| status.uid() == 0)?;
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

pub fn switched_off(config: Option<&Path>) -> Option<Finding> {
    off_switch(config)
        .map(|file| Kind::Off.found(format!("{} turns the plugins off", file.display())))
}

/// Slurm loads only a plugin that was built for its own release.
pub fn slurm_plugin(variables: &Variables) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (is_required, file) in Slurm::new(variables).plugins("libjob_affinity") {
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
    Some(crate::join(text.split_whitespace().nth(1)?.split('.').take(2), "."))
}
