//! A vendor's library, loaded at run time.

use std::ffi::c_void;
use std::path::PathBuf;

use super::symbols::to_c;
use crate::{Result, bail};

/// It stays loaded.
pub struct Library(*mut c_void);

impl Library {
    pub fn open(file: PathBuf) -> Option<Self> {
        Self::open_with(&file.to_string_lossy(), libc::RTLD_LAZY)
    }

    /// Only if this process has it already.
    #[cfg(feature = "python")]
    pub fn loaded(name: &str) -> Option<Self> {
        Self::open_with(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD)
    }

    fn open_with(file: &str, flags: libc::c_int) -> Option<Self> {
        // SAFETY: the path is a valid string.
        let handle = unsafe { libc::dlopen(to_c(file).ok()?.as_ptr(), flags) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub fn symbol(&self, name: &str) -> Result<*mut c_void> {
        // SAFETY: the handle and the name are valid.
        let address = unsafe { libc::dlsym(self.0, to_c(name)?.as_ptr()) };
        if address.is_null() {
            bail!("the library lacks {name}");
        }
        Ok(address)
    }
}

/// The value of a library's 32-bit variable. `None` if the file is no library that loads.
pub fn number_in(file: PathBuf, name: &str) -> Option<Option<u32>> {
    let address = Library::open(file)?.symbol(name).ok();
    // SAFETY: the caller names a variable of that type.
    Some(address.map(|address| unsafe { *address.cast::<u32>() }))
}

/// Calls a function, which returns 0 or an error. The status after `or` means that there is no GPU.
macro_rules! call {
    ($library:ident.$name:ident($($argument:expr => $type:ty),*) $(or $no_device:ident)?) => {{
        let address = $library.symbol(stringify!($name))?;
        // SAFETY: the caller declares the function as the vendor's header does, and each output is large enough.
        let status = unsafe {
            std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> c_uint>(address)($($argument),*)
        };
        match status {
            0 => {}
            $($no_device => return Ok(Vec::new()),)?
            status => $crate::bail!("{} failed with status {status} ({status:#x})", stringify!($name)),
        }
    }};
}
pub(super) use call;
