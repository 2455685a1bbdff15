//! The test suite: one binary, so that it links once. A test named `case_N` is row N of
//! cases.md, the list of cases from public reports that is kept beside the recordings.

include!("../library.rs.inc");

mod allocations;
mod bad_input;
mod c_api;
mod cases;
mod check;
mod choices;
mod command_line;
mod drivers;
mod ensembles;
mod environment;
mod exec;
mod field;
mod front_ends;
mod fuzz;
mod grants;
mod install;
mod keys;
mod layers;
mod manual;
mod messages;
mod models;
mod mpibind;
mod node_model;
mod option_grammar;
mod pictures;
mod placement;
mod plugin;
mod real_flux;
mod records;
mod report;
mod scheduling;
mod signatures;
mod site_file;
mod sites;
mod slurm;
mod slurm_sites;
mod stress;
mod subinstances;
mod support;
mod verify;
mod wrappers;
