//! System calls, behind safe wrappers.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, OsString, c_ulong};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::ids::{Cpu, Id, IdSet, NumaId};
use crate::limits;
use crate::node::LEAN_LOAD_VARIABLES;
use crate::request::Mem;

const WORD_BITS: usize = c_ulong::BITS as usize;

fn check(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn to_words<T: Id>(set: &IdSet<T>) -> Vec<c_ulong> {
    let mut words = vec![0; set.iter().last().map_or(0, Id::position) / WORD_BITS + 1];
    for id in set.iter() {
        words[id.position() / WORD_BITS] |= 1 << (id.position() % WORD_BITS);
    }
    words
}

fn from_words<T: Id>(words: &[c_ulong]) -> IdSet<T> {
    let used = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
    let is_set = |bit: &usize| words[bit / WORD_BITS] >> (bit % WORD_BITS) & 1 == 1;
    (0..used * WORD_BITS).filter(is_set).map(|bit| T::new(bit as u32)).collect()
}

/// A CPU mask in the kernel's form, so that applying it allocates nothing.
#[derive(Clone, Debug)]
pub struct CpuMask(Vec<c_ulong>);

impl CpuMask {
    /// Prepares a mask.
    pub fn new(cpus: &IdSet<Cpu>) -> Self {
        Self(to_words(cpus))
    }

    /// Binds the calling thread. Safe to call between fork and exec.
    pub fn apply(&self) -> io::Result<()> {
        // SAFETY: the kernel reads exactly the given number of bytes, which the vector holds.
        check(unsafe {
            libc::sched_setaffinity(0, size_of_val(&self.0[..]), self.0.as_ptr().cast())
        })
    }
}

/// A memory policy in the kernel's form, so that applying it allocates nothing.
#[derive(Clone, Debug)]
pub struct MemoryPolicy {
    mode: libc::c_int,
    domains: Vec<c_ulong>,
}

impl MemoryPolicy {
    const PREFERRED_MANY: libc::c_int = 5;

    /// Prepares a policy.
    pub fn new(kind: Mem, domains: &IdSet<NumaId>) -> Self {
        let mode = match kind {
            Mem::None => libc::MPOL_DEFAULT,
            Mem::Prefer if domains.len() > 1 => Self::PREFERRED_MANY,
            Mem::Prefer => libc::MPOL_PREFERRED,
            Mem::Bind => libc::MPOL_BIND,
            Mem::Interleave => libc::MPOL_INTERLEAVE,
        };
        Self { mode, domains: to_words(domains) }
    }

    /// Sets the calling thread's policy. Safe to call between fork and exec.
    pub fn apply(&self) -> io::Result<()> {
        let bits = self.domains.len() * WORD_BITS;
        let set = |mode: libc::c_int| {
            // SAFETY: the kernel reads one bit fewer than it is told, which the vector holds.
            check(unsafe {
                libc::syscall(libc::SYS_set_mempolicy, mode, self.domains.as_ptr(), bits + 1)
            })
        };
        match set(self.mode) {
            // Before Linux 5.15 only one domain can be preferred; the kernel takes the first.
            Err(_) if self.mode == Self::PREFERRED_MANY => set(libc::MPOL_PREFERRED),
            outcome => outcome,
        }
    }
}

/// The CPUs that the calling thread may run on.
pub fn current_cpus() -> io::Result<IdSet<Cpu>> {
    cpus_of_process(0)
}

/// The CPUs that a process may run on.
pub fn cpus_of_process(pid: u32) -> io::Result<IdSet<Cpu>> {
    let mut words = [0 as c_ulong; limits::CPUS as usize / WORD_BITS];
    // SAFETY: the kernel writes at most the given number of bytes, which the array holds.
    check(unsafe {
        libc::sched_getaffinity(pid as libc::pid_t, size_of_val(&words), words.as_mut_ptr().cast())
    })?;
    Ok(from_words(&words))
}

/// The NUMA domains that this process's cgroup lets it take memory from.
pub fn allowed_memory() -> Option<IdSet<NumaId>> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("Mems_allowed_list:"))?.parse().ok()
}

/// The calling process's memory policy as the kernel spells it, such as `bind:0-1`.
pub fn current_memory_policy() -> Option<String> {
    let maps = io::BufReader::new(std::fs::File::open("/proc/self/numa_maps").ok()?);
    let line = io::BufRead::lines(maps).next()?.ok()?;
    let policy = line.split(' ').skip(1).take_while(|word| !word.contains('='));
    Some(policy.collect::<Vec<_>>().join(" "))
}

/// Whether a device file is there and left open by the device cgroup. Opening it to find out
/// would wake the GPU.
pub fn device_access(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a NUL-terminated string that outlives the call.
    check(unsafe { libc::access(path.as_ptr(), libc::R_OK | libc::W_OK) })
}

/// The effective user id.
pub fn user_id() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::geteuid() }
}

/// The size of the largest file that this process may write.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes one such structure.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// The user and system time, in seconds, of the children that this process has waited for.
pub fn children_cpu_seconds() -> f64 {
    // SAFETY: zeros are a valid value of this structure of integers, and the call writes one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &raw mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum()
}

/// This machine's host name.
pub fn hostname() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the given number of bytes, one fewer than the array holds.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// The user at the other end of a socket.
pub fn peer_user(socket: &UnixStream) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes, which the structure holds.
    check(unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &raw mut size,
        )
    })?;
    Ok(peer.uid)
}

/// Changes to this process's environment, which are undone when the value is dropped.
pub struct TemporaryVariables(Vec<(&'static str, Option<OsString>)>);

impl TemporaryVariables {
    /// Makes hwloc read XML quickly and quietly. It then discovers no GPU back ends.
    ///
    /// # Safety
    /// No other thread may use the environment during this call or during the drop.
    pub unsafe fn lean_hwloc() -> Self {
        // SAFETY: by the caller's promise.
        unsafe { Self::set(LEAN_LOAD_VARIABLES.map(|(name, value)| (name, Some(value)))) }
    }

    /// Sets variables, or with no value removes them.
    ///
    /// # Safety
    /// No other thread may use the environment during this call or during the drop.
    pub unsafe fn set<'a>(
        changes: impl IntoIterator<Item = (&'static str, Option<&'a str>)>,
    ) -> Self {
        let change = |(name, value): (&'static str, Option<&str>)| {
            let before = std::env::var_os(name);
            // SAFETY: by the caller's promise.
            unsafe { put_variable(name, value.map(OsStr::new)) };
            (name, before)
        };
        Self(changes.into_iter().map(change).collect())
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
    // SAFETY: by the caller's promise.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// An error number in memory that forked children share with their parent.
pub struct SharedErrno(NonNull<AtomicI32>);

impl SharedErrno {
    /// Maps the memory.
    pub fn new() -> io::Result<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches no existing memory.
        let page = unsafe {
            libc::mmap(std::ptr::null_mut(), size_of::<AtomicI32>(), access, kind, -1, 0)
        };
        let page = NonNull::new(page.cast()).filter(|_| page != libc::MAP_FAILED);
        page.map(Self).ok_or_else(io::Error::last_os_error)
    }

    fn cell(&self) -> &AtomicI32 {
        // SAFETY: the mapping is zero-filled, page-aligned and lives as long as `self`.
        unsafe { self.0.as_ref() }
    }

    /// In a child: leaves the error for the parent, and exits without running the task.
    pub fn exit_with(&self, error: &io::Error) -> ! {
        self.cell().store(error.raw_os_error().unwrap_or(libc::EINVAL), Ordering::SeqCst);
        // SAFETY: `_exit` runs none of the parent's exit handlers.
        unsafe { libc::_exit(126) }
    }

    /// In the parent: the error that a child left.
    pub fn check(&self) -> io::Result<()> {
        match self.cell().load(Ordering::SeqCst) {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }
}

impl Drop for SharedErrno {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no reference to it outlives `self`.
        unsafe { libc::munmap(self.0.as_ptr().cast(), size_of::<AtomicI32>()) };
    }
}
