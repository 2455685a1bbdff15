//! The site file: defaults for every job, and the keys that a job cannot set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::{Options, Origin, as_text};
use crate::{Context, ErrorKind, Result, text};

/// Where the site file is, unless a front end is told otherwise.
pub const SITE_FILE: &str = "/etc/job-affinity.toml";

/// The file beside the site file whose presence turns the plugins off, if it is there.
pub fn off_switch(site_file: Option<&Path>) -> Option<PathBuf> {
    Some(site_file.unwrap_or(Path::new(SITE_FILE)).with_extension("off"))
        .filter(|file| file.exists())
}

type Table = BTreeMap<Spanned<String>, Value>;

/// Keys may also be spelled as on Flux's command line, as in `affinity.threads = "first"`.
#[derive(Deserialize)]
struct Prefixed {
    #[serde(default)]
    affinity: Table,
}

impl Options {
    /// The options of a job that asks for nothing, under a site file or else [`SITE_FILE`].
    pub fn of_site(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file.or(Some(Path::new(SITE_FILE)).filter(|file| file.exists())) else {
            return Ok(Self::default());
        };
        let parse = |toml: String| Self::parse_site(file, &toml).context(file.display());
        ErrorKind::SiteFile.of(text::read(file).and_then(parse))
    }

    fn parse_site(file: &Path, toml: &str) -> Result<Self> {
        let mut table: Table = text::parse_toml(toml)?;
        if table.remove("affinity").is_some() {
            table.extend(text::parse_toml::<Prefixed>(toml)?.affinity);
        }
        let mut settings = Vec::from_iter(table);
        settings.sort_by_key(|(name, _)| name.span().start);
        let mut options = Self::default();
        for (name, value) in settings {
            let line = text::line_at(toml, name.span().start);
            let (origin, name) = (Origin::Site(file.to_owned(), line), name.get_ref());
            as_text(name, &value)
                .and_then(|value| options.set_from(origin, name, &value))
                .context(format_args!("line {line}"))?;
        }
        options.site_reserve = options.reserve.clone();
        Ok(options)
    }
}
