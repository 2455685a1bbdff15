//! The functions of flux-shell and libflux-core that the plugin calls.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::host::symbols::host_functions;

macro_rules! opaque {
    ($($name:ident)*) => {
        $(#[allow(non_camel_case_types)]
        #[repr(C)]
        pub struct $name([u8; 0]);)*
    };
}
opaque!(flux_t flux_future_t flux_cmd_t flux_plugin_t flux_plugin_arg_t flux_shell_t flux_shell_task_t);

#[allow(non_camel_case_types)]
pub type flux_plugin_f = unsafe extern "C" fn(
    *mut flux_plugin_t,
    *const c_char,
    *mut flux_plugin_arg_t,
    *mut c_void,
) -> c_int;
#[allow(non_camel_case_types)]
pub type flux_free_f = unsafe extern "C" fn(*mut c_void);

host_functions!(Api {
    flux_plugin_get_shell: unsafe extern "C" fn(*mut flux_plugin_t) -> *mut flux_shell_t,
    flux_plugin_set_name: unsafe extern "C" fn(*mut flux_plugin_t, *const c_char) -> c_int,
    flux_plugin_get_path: unsafe extern "C" fn(*mut flux_plugin_t) -> *const c_char,
    flux_plugin_get_conf: unsafe extern "C" fn(*mut flux_plugin_t) -> *const c_char,
    flux_plugin_add_handler: unsafe extern "C" fn(*mut flux_plugin_t, *const c_char, flux_plugin_f, *mut c_void) -> c_int,
    flux_plugin_aux_set: unsafe extern "C" fn(*mut flux_plugin_t, *const c_char, *mut c_void, flux_free_f) -> c_int,

    flux_shell_aux_set: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, *mut c_void, flux_free_f) -> c_int,
    flux_shell_aux_get: unsafe extern "C" fn(*mut flux_shell_t, *const c_char) -> *mut c_void,
    flux_shell_getopt: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, *mut *mut c_char) -> c_int,
    flux_shell_getopt_unpack: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, *const c_char, ...) -> c_int,
    flux_shell_setopt: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, *const c_char) -> c_int,
    flux_shell_setopt_pack: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, *const c_char, ...) -> c_int,
    flux_shell_getenv: unsafe extern "C" fn(*mut flux_shell_t, *const c_char) -> *const c_char,
    flux_shell_setenvf: unsafe extern "C" fn(*mut flux_shell_t, c_int, *const c_char, *const c_char, ...) -> c_int,
    flux_shell_unsetenv: unsafe extern "C" fn(*mut flux_shell_t, *const c_char) -> c_int,
    flux_shell_get_hwloc_xml: unsafe extern "C" fn(*mut flux_shell_t, *mut *const c_char) -> c_int,
    flux_shell_get_info: unsafe extern "C" fn(*mut flux_shell_t, *mut *mut c_char) -> c_int,
    flux_shell_info_unpack: unsafe extern "C" fn(*mut flux_shell_t, *const c_char, ...) -> c_int,
    flux_shell_get_rank_info: unsafe extern "C" fn(*mut flux_shell_t, c_int, *mut *mut c_char) -> c_int,
    flux_shell_get_jobspec_info: unsafe extern "C" fn(*mut flux_shell_t, *mut *mut c_char) -> c_int,
    flux_shell_get_flux: unsafe extern "C" fn(*mut flux_shell_t) -> *mut flux_t,
    flux_shell_current_task: unsafe extern "C" fn(*mut flux_shell_t) -> *mut flux_shell_task_t,
    flux_shell_task_first: unsafe extern "C" fn(*mut flux_shell_t) -> *mut flux_shell_task_t,
    flux_shell_task_next: unsafe extern "C" fn(*mut flux_shell_t) -> *mut flux_shell_task_t,
    flux_shell_task_info_unpack: unsafe extern "C" fn(*mut flux_shell_task_t, *const c_char, ...) -> c_int,
    flux_shell_task_cmd: unsafe extern "C" fn(*mut flux_shell_task_t) -> *mut flux_cmd_t,
    flux_shell_log: unsafe extern "C" fn(*const c_char, c_int, *const c_char, c_int, *const c_char, ...),
    flux_shell_fatal: unsafe extern "C" fn(*const c_char, *const c_char, c_int, c_int, c_int, *const c_char, ...),

    flux_cmd_setenvf: unsafe extern "C" fn(*mut flux_cmd_t, c_int, *const c_char, *const c_char, ...) -> c_int,
    flux_cmd_unsetenv: unsafe extern "C" fn(*mut flux_cmd_t, *const c_char),
});

host_functions!(CoreApi {
    flux_open: unsafe extern "C" fn(*const c_char, c_int) -> *mut flux_t,
    flux_close: unsafe extern "C" fn(*mut flux_t),
    flux_attr_get: unsafe extern "C" fn(*mut flux_t, *const c_char) -> *const c_char,
    flux_rpc: unsafe extern "C" fn(*mut flux_t, *const c_char, *const c_char, u32, c_int) -> *mut flux_future_t,
    flux_rpc_get: unsafe extern "C" fn(*mut flux_future_t, *mut *const c_char) -> c_int,
    flux_future_wait_for: unsafe extern "C" fn(*mut flux_future_t, f64) -> c_int,
    flux_get_hostbyrank: unsafe extern "C" fn(*mut flux_t, u32) -> *const c_char,
    flux_future_destroy: unsafe extern "C" fn(*mut flux_future_t),
    flux_job_id_parse: unsafe extern "C" fn(*const c_char, *mut u64) -> c_int,
});

/// The shell's table, or the name of a function that the host lacks.
pub fn api() -> Result<&'static Api, &'static str> {
    static API: OnceLock<Result<Api, &str>> = OnceLock::new();
    API.get_or_init(Api::find).as_ref().map_err(|&name| name)
}

/// The table of libflux-core, which must be loaded by the first call.
pub fn core_api() -> crate::Result<&'static CoreApi> {
    static API: OnceLock<Result<CoreApi, &str>> = OnceLock::new();
    let found = API.get_or_init(CoreApi::find).as_ref();
    found.map_err(|name| crate::Error::new(format_args!("this Flux lacks {name}; upgrade it")))
}
