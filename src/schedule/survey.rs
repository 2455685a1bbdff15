//! Finds a node's layout from its own broker as that starts. It asks no other rank.

use std::path::Path;

use serde::Serialize;

use super::Layout;
use crate::launcher::flux::handoff::Conf;
use crate::launcher::flux::{Broker, Instance, RankResources};
use crate::machine::DriverFiles;
use crate::options::{Options, Origin, SCHEDULE, Schedule, off_switch};
use crate::variables::SCHEDULE_VARIABLE;
use crate::{Context, CoreId, GpuId, IdSet, Result};

/// This node's broker, and the options of its jobs.
pub struct Member {
    instance: Instance,
    pub options: Options,
    conf: Conf,
}

#[derive(Serialize)]
pub struct Survey {
    /// What R lists for the node.
    cores: Vec<CoreId>,
    gpus: Vec<GpuId>,
    layout: Layout,
}

impl Member {
    pub fn find(conf: Conf) -> Result<Self> {
        let instance = Instance::ask(Broker::connect()?, true)?;
        if off_switch(conf.config.as_deref()).is_some() {
            let mut options = Options::default();
            options.schedule = Schedule::Off;
            return Ok(Self { options, instance, conf });
        }
        let mut options = Options::of_site(conf.config.as_deref())?;
        if let Some(value) = std::env::var(SCHEDULE_VARIABLE).ok().filter(|it| !it.is_empty()) {
            options.set_from(Origin::Enclosing, SCHEDULE, &value).context(SCHEDULE_VARIABLE)?;
        }
        Ok(Self { options: instance.defaults(options)?, instance, conf })
    }

    pub fn survey(&self) -> Result<Survey> {
        let Self { instance, options, conf } = self;
        let sysroot = conf.sysroot.as_deref().unwrap_or(Path::new("/"));
        let drivers = DriverFiles::for_job(Some(sysroot), options, true);
        let machine = instance.machine(&instance.broker.hwloc_xml()?, drivers, options)?;
        let node = &machine.node;
        // An instance that discovers its resources has no R until every broker has started.
        let listed = instance
            .broker
            .own_inventory()?
            .map_or(RankResources::discovered(node), |own| own.resources);
        node.check_cores(&listed.cores)?;
        let mut held = Vec::new();
        if !listed.gpus.is_empty() {
            let table = instance.gpu_table(&machine, options.numbering)?;
            let usable = |id| table.grant(node, &IdSet::from_iter([id])).ok();
            held.extend(listed.gpus.iter().filter_map(usable).flat_map(|grant| grant.gpus));
        }
        let layout = Layout::of(&machine, &held, options);
        Ok(Survey {
            cores: listed.cores.iter().collect(),
            gpus: listed.gpus.iter().collect(),
            layout,
        })
    }
}
