//! Front ends that run inside another program. They gather facts and apply a plan.
#![allow(unsafe_code)]

pub mod flux;
mod guard;
mod symbols;
