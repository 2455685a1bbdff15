//! A process that finds its own place and plans for itself, as `exec` and Python's `bind` do.

use std::path::Path;

use crate::job::{Job, Slots};
use crate::launcher::flux::{Broker, EnclosingJob};
use crate::launcher::{Caller, Family, Seat, Stated, Told};
use crate::machine::Machine;
use crate::options::{NoGpuCores, Options, Origin};
use crate::variables::Variables;
use crate::{Result, bail};

pub struct Request<'a> {
    pub told: Told,
    /// Core ids and vendor's indexes, in place of those that would be found.
    pub cores: Option<&'a str>,
    pub gpus: Option<&'a str>,
    pub variables: &'a Variables,
}

impl Request<'_> {
    /// The broker of the Flux job that the task runs in, if that has anything to tell.
    pub fn broker(&self) -> Result<Option<Broker>> {
        let is_told = self.cores.is_some() && self.gpus.is_some();
        let launcher = self.told.launcher(self.variables);
        if is_told || launcher.is_some_and(|launcher| launcher.family == Family::Slurm) {
            return Ok(None);
        }
        EnclosingJob::broker(self.variables)
    }

    /// `options` lays the task's own over its defaults, and `load` reads the node outside Flux.
    pub fn job(
        &self,
        broker: Option<Broker>,
        site: Options,
        sysroot: &Path,
        options: impl FnOnce(Options) -> Result<Options>,
        load: impl FnOnce() -> Result<Machine>,
    ) -> Result<(Machine, Job)> {
        let seat = &Seat::find(self.told, self.variables)?;
        let mut flux = EnclosingJob::ask(broker, self.variables)?;
        let options = options(match &flux {
            Some(flux) => flux.defaults(site, seat.is_under(Family::Flux))?,
            None => site,
        })?;
        if *options.origin("record") == Origin::Job {
            bail!(
                "a task that binds itself can keep no record; give record to the Flux or Slurm plugin"
            );
        }
        let machine = flux.as_mut().map_or_else(load, |flux| flux.load(&options, sysroot))?;
        let (node, slots) = (&machine.node, Slots::of(machine.whole(), &options)?.all);
        let stated = Stated::parse(node, self.cores, self.gpus, "--")?;
        let caller = Caller { node, seat, flux: flux.as_ref(), slots };
        let mut job = caller.job(stated, options)?;
        job.caller = Some(seat.rank);
        if job.options.no_gpu.ranks().is_some() {
            job.ranks = seat.job_ranks()?;
        }
        if job.options.no_gpu_cores == NoGpuCores::Rest {
            job.cores_per_task = caller.cores_per_task()?;
        }
        Ok((machine, job))
    }
}
