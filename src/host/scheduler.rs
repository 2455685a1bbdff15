//! The entry point of the Python that Flux runs for us: `flux/python`, which this library carries
//! so that the two always agree. It is no part of the C API.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Value, json};

use super::guard::guarded;
use crate::launcher::flux::Resources;
use crate::launcher::flux::handoff::Conf;
use crate::schedule::{self, Demand, Layout, Member, inherited};
use crate::sys::symbols::borrowed;
use crate::{Context, Result};

const PACKAGE: [(&str, &str); 4] = [
    ("__init__.py", include_str!("../../flux/python/job_affinity_flux/__init__.py")),
    ("kinds.py", include_str!("../../flux/python/job_affinity_flux/kinds.py")),
    ("pool.py", include_str!("../../flux/python/job_affinity_flux/pool.py")),
    ("start.py", include_str!("../../flux/python/job_affinity_flux/start.py")),
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    Unpack(PathBuf),
    Schedule(Conf),
    Survey(Conf),
    InheritedKey { key: Value, resources: Resources },
    Choose { layout: Layout, demand: Demand },
}

/// Takes a question as JSON, and returns `{"answer": ...}` or `{"error": ...}`, which stays valid
/// until the next call.
///
/// # Safety
/// `question` is null or a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn job_affinity_flux_ask(question: *const c_char) -> *const c_char {
    static REPLY: Mutex<Option<CString>> = Mutex::new(None);
    // SAFETY: by the caller's promise.
    let question = unsafe { borrowed(question) }.unwrap_or_default();
    let reply = match guarded(|| answer(serde_json::from_str(&question).context("the question")?)) {
        Ok(answer) => json!({ "answer": answer }),
        Err(error) => json!({ "error": error.to_string() }),
    };
    // JSON holds no zero byte.
    let reply = CString::new(reply.to_string()).unwrap_or_default();
    REPLY.lock().unwrap_or_else(PoisonError::into_inner).insert(reply).as_ptr()
}

fn answer(question: Question) -> Result<Value> {
    Ok(match question {
        Question::Unpack(folder) => json!(unpack(&folder).context(folder.display())?),
        Question::Schedule(conf) => json!(Member::find(conf)?.options.schedule.to_string()),
        Question::Survey(conf) => json!(Member::find(conf)?.survey()?),
        Question::InheritedKey { key, resources } => {
            json!(inherited::own_key(&key, &resources)?)
        }
        Question::Choose { layout, demand } => json!(schedule::choose(&layout, &demand)),
    })
}

fn unpack(folder: &Path) -> std::io::Result<()> {
    let package = folder.join("job_affinity_flux");
    std::fs::create_dir_all(&package)?;
    PACKAGE.iter().try_for_each(|(name, text)| std::fs::write(package.join(name), text))
}
