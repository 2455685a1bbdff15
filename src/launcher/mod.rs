//! Turns what a launcher tells into a [`crate::job::Job`]. Nothing here decides who binds what.

mod caller;
pub mod flux;
mod known;
mod meeting;
mod process;
mod seat;
pub mod slurm;

pub use self::caller::{Caller, Stated};
pub use self::known::Family;
pub use self::process::Process;
pub use self::seat::{Seat, TaskNumbers, Told};
