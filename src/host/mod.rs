//! Front ends that run inside another program. They gather facts and apply a plan.
#![allow(unsafe_code)]

mod capi;
pub mod flux;
mod guard;
#[cfg(slurm)]
mod slurm;
mod symbols;
