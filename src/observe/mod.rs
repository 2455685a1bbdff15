//! What the kernel and the drivers tell of running processes. One that has ended, or cannot be read,
//! is left out.

mod drm;
mod family;
mod gpus;
mod process;

pub use self::family::Family;
pub use self::gpus::{GpuWatch, Load};
pub use self::process::{
    Stat, anonymous_memory, idle_seconds, peak_memory, thread_times, threads, uptime,
};
