//! Front ends that run inside another program. They gather facts and apply a plan.
#![allow(unsafe_code)]

mod capi;
mod flux;
mod guard;
mod logging;
#[cfg(feature = "python")]
mod python;
mod scheduler;
#[cfg(slurm)]
mod slurm;
