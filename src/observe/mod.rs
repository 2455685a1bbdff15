//! What the kernel and the drivers tell of running processes. One that has ended, or cannot be read,
//! is left out.

mod descendants;
mod drm;
mod gpus;
mod process;

pub use self::descendants::Descendants;
pub use self::gpus::{GpuWatch, Load};
pub use self::process::{
    Stat, anonymous_memory, idle_seconds, peak_memory, thread_times, threads, uptime,
};
