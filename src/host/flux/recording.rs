//! What the shell tells of a job for its record.

use serde::Deserialize;
use serde_json::Value;

use super::shell::Shell;
use crate::Result;
use crate::launcher::flux::{asked_per_task, ids_in, in_ascii};
use crate::record::{Heading, WholeJob};

pub fn heading(shell: &Shell, start: f64) -> Result<Heading> {
    #[derive(Deserialize)]
    struct Info {
        rank: u32,
        size: u32,
        ntasks: u32,
        jobspec: Value,
        #[serde(rename = "R")]
        resources: Value,
    }
    let info: Info = shell.info()?;
    let name = info.jobspec["attributes"]["system"]["job"]["name"].as_str();
    let command = info.jobspec["tasks"][0]["command"][0].as_str();
    let program = command.and_then(|path| path.rsplit('/').next());
    let per_task = |kind| asked_per_task(&info.jobspec, kind);
    let path = shell.variable("FLUX_JOB_ID_PATH").or(shell.variable("FLUX_JOB_ID"));
    let job = WholeJob {
        launcher: "flux".into(),
        id: in_ascii(ids_in(&path.unwrap_or_default())),
        run: info.resources["execution"]["starttime"].to_string(),
        name: name.or(program).unwrap_or_default().to_owned(),
        nodes: info.size,
        tasks: info.ntasks,
        cores_per_task: per_task("core").filter(|&count| count > 0),
        gpus_per_task: per_task("gpu"),
    };
    Ok(Heading { job, node_index: info.rank, start })
}
