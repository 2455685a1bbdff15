//! This process's children: what they have used, and one of our own that works beside a host.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, fork};

/// With that of the children that a process has waited for.
#[derive(Clone, Copy, Default)]
pub struct Used {
    pub cpu_seconds: f64,
    /// Of the largest process, in bytes.
    pub peak_memory: u64,
}

impl From<libc::rusage> for Used {
    fn from(usage: libc::rusage) -> Self {
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        Self { cpu_seconds, peak_memory: usage.ru_maxrss as u64 * 1024 }
    }
}

fn usage(who: libc::c_int) -> Used {
    // SAFETY: zeros are valid in this structure of numbers, which the kernel fills.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(who, &raw mut usage);
        usage.into()
    }
}

pub fn used_by_self() -> Used {
    usage(libc::RUSAGE_SELF)
}

/// Of all the children that this process has waited for.
pub fn used_by_reaped() -> Used {
    usage(libc::RUSAGE_CHILDREN)
}

pub enum State {
    Running,
    Ended(Used),
    Reaped,
}

/// Looks at a child, or at any, and leaves it for the host to wait for.
pub fn peek(pid: Option<u32>) -> State {
    let (kind, id) = pid.map_or((libc::P_ALL, 0), |pid| (libc::P_PID, pid));
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are valid in both structures, which the kernel fills. Only the raw call has the usage.
    unsafe {
        let (mut info, mut usage): (libc::siginfo_t, libc::rusage) = std::mem::zeroed();
        match libc::syscall(libc::SYS_waitid, kind, id, &raw mut info, flags, &raw mut usage) {
            0 if info.si_pid() == 0 => State::Running,
            0 => State::Ended(usage.into()),
            _ => State::Reaped,
        }
    }
}

/// The program is asked to end when the thread that starts it does.
pub fn end_with_parent(command: &mut Command) {
    // SAFETY: that is one system call.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
}

/// A file that has no name, and lives in memory.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"job-affinity", MFdFlags::MFD_CLOEXEC)?.into())
}

/// Runs `work` in a child that has none of the host's signals, and of its files only `kept`.
pub fn detach(kept: &[RawFd], work: impl FnOnce()) -> io::Result<()> {
    // SAFETY: the child only does our work, and leaves by `_exit`. glibc keeps malloc and dlopen
    // usable in the child of a process with threads.
    if let ForkResult::Parent { .. } = unsafe { fork() }? {
        return Ok(());
    }
    let _ = catch_unwind(AssertUnwindSafe(|| -> io::Result<()> {
        SigSet::all().thread_block()?;
        nix::sys::prctl::set_name(c"job-affinity")?;
        let null = File::options().write(true).open("/dev/null")?;
        for fd in super::numbers_in("/proc/self/fd").into_iter().map(|fd| fd as RawFd) {
            match fd {
                _ if kept.contains(&fd) || fd == null.as_raw_fd() => {}
                // SAFETY: nothing of the host runs in this process again.
                0..=2 => _ = unsafe { libc::dup2(null.as_raw_fd(), fd) },
                // SAFETY: as above.
                _ => _ = unsafe { libc::close(fd) },
            }
        }
        work();
        Ok(())
    }));
    // SAFETY: `_exit` runs none of the host's exit handlers.
    unsafe { libc::_exit(0) }
}
