//! Keeps Flux's two binders from running.
//!
//! A plugin has one name, so it can replace only one. The other is told `off` until its
//! `shell.init` has passed. That `off` must be told apart from one that mpibind sets later.

use std::ffi::CStr;

use serde_json::Value;

use super::shell::Shell;
use crate::Result;

/// Replaces the built-in plugin of this name.
pub const PLUGIN_NAME: &CStr = c"gpu-affinity";
const MASKED: &CStr = c"cpu-affinity";
/// Holds our `off` too, so that its address stays taken and identifies it.
const WITNESS: &CStr = c"job-affinity-witness";

pub struct Takeover {
    /// The job's own value of the masked option.
    hidden: Option<Value>,
}

impl Takeover {
    pub fn begin(shell: &Shell) -> Result<Self> {
        let hidden = shell.option(MASKED)?;
        shell.set_option(MASKED, Some(&"off".into()))?;
        shell.alias_option(MASKED, WITNESS)?;
        Ok(Self { hidden })
    }

    /// Puts the job's value back, unless another plugin has set its own.
    pub fn finish(&self, shell: &Shell) -> Result<()> {
        if shell.option_address(MASKED)? == shell.option_address(WITNESS)? {
            shell.set_option(MASKED, self.hidden.as_ref())?;
        }
        shell.set_option(WITNESS, None)
    }
}
