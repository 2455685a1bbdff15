//! Locality for the scheduler of a Flux instance. docs/scheduling.md states the rules.
//!
//! Flux's pool still decides which nodes a job gets and how much of each. Only the ids are ours,
//! so whatever could start before starts now. The Python in `flux/python` asks the questions.
//!
//! | Word | Is |
//! |---|---|
//! | layout | which of one node's core ids are how far from which of its GPU ids |
//! | cell | cores that are alike: one cache of one NUMA domain, beside the same GPUs |
//! | bay | GPUs of one locality |
//! | task | what Flux's jobspec calls a slot, as a slot is here a thread of `gpu-slots` |

mod choice;
pub mod inherited;
mod layout;
mod stock;
mod survey;

pub use self::choice::{Demand, choose};
pub use self::layout::Layout;
pub use self::survey::Member;
