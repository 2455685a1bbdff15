//! System calls, behind safe wrappers. nix has no memory policies, and its masks end at 1,024 CPUs.
#![allow(unsafe_code)]

pub mod children;
#[cfg(feature = "cli")]
pub mod exec;
pub mod flux;
pub mod library;
pub mod nvml;
#[cfg(feature = "cli")]
pub mod runtimes;
#[cfg(feature = "python")]
pub mod started;
pub mod symbols;

use std::ffi::{OsStr, OsString, c_int, c_ulong};
use std::io;
use std::num::NonZero;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{SYS_set_mempolicy, syscall};
use nix::errno::Errno;
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous};
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{AccessFlags, SysconfVar, access, geteuid, gethostname, sysconf};

use crate::{Cpu, IdSet, NumaId, Result, limits};

const WORD_BITS: usize = c_ulong::BITS as usize;

fn check(status: impl Into<i64>) -> io::Result<()> {
    Ok(Errno::result(status.into()).map(drop)?)
}

/// A CPU mask in the kernel's form, so that applying it allocates nothing.
#[derive(Clone, Debug)]
pub struct CpuMask(Vec<c_ulong>);

impl CpuMask {
    pub fn new(cpus: &IdSet<Cpu>) -> Self {
        Self(cpus.to_words())
    }

    /// Binds the calling thread. Safe to call between fork and exec.
    #[inline(always)]
    pub fn apply(&self) -> io::Result<()> {
        self.apply_to(0)
    }

    /// Binds the process's threads, but for any that end meanwhile.
    #[cfg(feature = "python")]
    pub fn apply_to_all_threads(&self) {
        for thread in numbers_in("/proc/self/task") {
            let _ = self.apply_to(thread as libc::pid_t);
        }
    }

    #[inline(always)]
    fn apply_to(&self, thread: libc::pid_t) -> io::Result<()> {
        let Self(words) = self;
        // SAFETY: the kernel reads exactly the given number of bytes, which the vector holds.
        check(unsafe {
            libc::sched_setaffinity(thread, size_of_val(&words[..]), words.as_ptr().cast())
        })
    }
}

/// A memory policy in the kernel's form, so that applying it allocates nothing.
#[derive(Clone, Debug)]
pub struct MemoryPolicy {
    mode: c_int,
    domains: Vec<c_ulong>,
}

impl MemoryPolicy {
    const PREFERRED_MANY: c_int = 5;

    /// Prepares a policy, with one of the kernel's `MPOL_` modes.
    pub fn new(mode: c_int, domains: &IdSet<NumaId>) -> Self {
        let prefers_many = mode == libc::MPOL_PREFERRED && domains.len() > 1;
        let mode = if prefers_many { Self::PREFERRED_MANY } else { mode };
        Self { mode, domains: domains.to_words() }
    }

    /// Sets the calling thread's policy. Safe to call between fork and exec.
    pub fn apply(&self) -> io::Result<()> {
        let (domains, bits) = (self.domains.as_ptr(), self.domains.len() * WORD_BITS + 1);
        // SAFETY: the kernel reads one bit fewer than it is told, which the vector holds.
        let set = |mode: c_int| check(unsafe { syscall(SYS_set_mempolicy, mode, domains, bits) });
        match set(self.mode) {
            // Before Linux 5.15 only one domain can be preferred; the kernel takes the first.
            Err(_) if self.mode == Self::PREFERRED_MANY => set(libc::MPOL_PREFERRED),
            outcome => outcome,
        }
    }
}

/// The CPUs that the calling thread may run on.
pub fn current_cpus() -> Result<IdSet<Cpu>> {
    cpus_of_process(0)
}

pub fn cpus_of_process(pid: u32) -> Result<IdSet<Cpu>> {
    let mut words = [0 as c_ulong; limits::CPUS as usize / WORD_BITS];
    let (pid, size) = (pid as libc::pid_t, size_of_val(&words));
    // SAFETY: the kernel writes at most the given number of bytes, which the array holds.
    let status = unsafe { libc::sched_getaffinity(pid, size, words.as_mut_ptr().cast()) };
    symbols::check("sched_getaffinity", status).map(|()| IdSet::from_words(&words))
}

/// The CPUs that the kernel has online, whatever this process's cgroup.
pub fn online_cpus() -> Option<IdSet<Cpu>> {
    std::fs::read_to_string("/sys/devices/system/cpu/online").ok()?.parse().ok()
}

/// The NUMA domains that this process's cgroup lets it take memory from.
pub fn allowed_memory() -> Option<IdSet<NumaId>> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("Mems_allowed_list:"))?.parse().ok()
}

/// A process's memory policy as the kernel spells it, such as `bind:0-1`.
pub fn memory_policy_of(pid: u32) -> Option<String> {
    let maps = io::BufReader::new(std::fs::File::open(format!("/proc/{pid}/numa_maps")).ok()?);
    let line = io::BufRead::lines(maps).next()?.ok()?;
    let policy = line.split(' ').skip(1).take_while(|word| !word.contains('='));
    Some(policy.collect::<Vec<_>>().join(" "))
}

/// Whether a device file is there and left open by the device cgroup. Opening it to find out
/// would wake the GPU.
pub fn device_access(path: &Path) -> io::Result<()> {
    Ok(access(path, AccessFlags::R_OK | AccessFlags::W_OK)?)
}

/// The effective user id.
pub fn user_id() -> u32 {
    geteuid().as_raw()
}

/// Refuses a file so large that the kernel would kill this process, which may be a job's shell.
pub fn check_file_size(bytes: u64) -> io::Result<()> {
    let (limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
    if bytes > limit { Err(Errno::EFBIG.into()) } else { Ok(()) }
}

pub fn page_size() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(4096) as u64
}

/// The entries of a folder whose names are numbers, as processes are in /proc.
pub fn numbers_in(folder: impl AsRef<Path>) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map_while(io::Result::ok);
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn hostname() -> String {
    gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Changes to this process's environment, which are undone when the value is dropped.
pub struct TemporaryVariables(Vec<(&'static str, Option<OsString>)>);

impl TemporaryVariables {
    /// Sets variables, or with no value removes them.
    ///
    /// # Safety
    /// No other thread may use the environment during this call or during the drop.
    pub unsafe fn set<'a>(list: impl IntoIterator<Item = (&'static str, Option<&'a str>)>) -> Self {
        let mut before = Vec::new();
        for (name, value) in list {
            before.push((name, std::env::var_os(name)));
            // SAFETY: by the caller's promise.
            unsafe { put_variable(name, value.map(OsStr::new)) };
        }
        Self(before)
    }
}

impl Drop for TemporaryVariables {
    fn drop(&mut self) {
        for (name, before) in &self.0 {
            // SAFETY: the caller of `set` excludes other threads.
            unsafe { put_variable(name, before.as_deref()) };
        }
    }
}

/// Sets or removes a variable of this process.
///
/// # Safety
/// No other thread may use the environment.
pub unsafe fn put_variable(name: &str, value: Option<&OsStr>) {
    match value {
        // SAFETY: by the caller's promise.
        Some(value) => unsafe { std::env::set_var(name, value) },
        // SAFETY: by the caller's promise.
        None => unsafe { std::env::remove_var(name) },
    }
}

/// An error number in memory that forked children share with their parent.
pub struct SharedErrno(&'static AtomicI32);

impl SharedErrno {
    /// Maps a page for the rest of the process's life. A job shell needs only one.
    pub fn new() -> io::Result<Self> {
        const SIZE: NonZero<usize> = NonZero::new(size_of::<AtomicI32>()).unwrap();
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let page = unsafe { mmap_anonymous(None, SIZE, access, MapFlags::MAP_SHARED) }?;
        // SAFETY: the page is zero-filled and aligned, and nothing unmaps it.
        Ok(Self(unsafe { page.cast().as_ref() }))
    }

    /// In a child: leaves the error for the parent, and exits without running the task.
    pub fn exit_with(&self, error: &io::Error) -> ! {
        self.0.store(error.raw_os_error().unwrap_or(libc::EINVAL), Ordering::SeqCst);
        // SAFETY: `_exit` runs none of the parent's exit handlers.
        unsafe { libc::_exit(126) }
    }

    /// In the parent: the error that a child left.
    pub fn check(&self) -> io::Result<()> {
        let errno = self.0.load(Ordering::SeqCst);
        if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
    }
}
