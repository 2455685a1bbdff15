//! System calls, behind safe wrappers.
#![allow(unsafe_code)]

use std::ffi::{CString, OsString, c_ulong};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI32, Ordering};

use crate::ids::{Cpu, Id, IdSet};
use crate::limits;
use crate::node::LEAN_LOAD_VARIABLES;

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

/// The CPUs that the calling thread may run on.
pub fn current_cpus() -> io::Result<IdSet<Cpu>> {
    let mut words = [0 as c_ulong; limits::CPUS as usize / WORD_BITS];
    // SAFETY: the kernel writes at most the given number of bytes, which the array holds.
    check(unsafe { libc::sched_getaffinity(0, size_of_val(&words), words.as_mut_ptr().cast()) })?;
    Ok(from_words(&words))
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

/// This machine's host name.
pub fn hostname() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the call writes at most the given number of bytes, one fewer than the array holds.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// While it lives, hwloc reads XML quickly and quietly, and discovers no GPUs.
pub struct LeanHwloc([Option<OsString>; LEAN_LOAD_VARIABLES.len()]);

impl LeanHwloc {
    /// Sets hwloc's variables in this process; dropping the value restores them.
    ///
    /// # Safety
    /// No other thread may use the environment during this call or during the drop.
    pub unsafe fn enable() -> Self {
        Self(LEAN_LOAD_VARIABLES.map(|(name, value)| {
            let before = std::env::var_os(name);
            // SAFETY: the caller excludes other threads.
            unsafe { std::env::set_var(name, value) };
            before
        }))
    }
}

impl Drop for LeanHwloc {
    fn drop(&mut self) {
        for ((name, _), before) in LEAN_LOAD_VARIABLES.iter().zip(&self.0) {
            // SAFETY: the caller of `enable` excludes other threads.
            unsafe {
                match before {
                    Some(value) => std::env::set_var(name, value),
                    None => std::env::remove_var(name),
                }
            }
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
