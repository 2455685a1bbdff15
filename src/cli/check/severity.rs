//! A site's own say in which findings count.

use serde::Deserialize;

use super::{Finding, Kind, Severity};
use crate::Result;

/// The names of findings, from flags or from the file given to `--expect`.
#[derive(Clone, Default, PartialEq, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Severities {
    /// Leave these findings out
    #[arg(long, value_name = "FINDING", value_delimiter = ',')]
    skip: Vec<String>,
    /// Make these findings warnings
    #[arg(long, value_name = "FINDING", value_delimiter = ',')]
    warn: Vec<String>,
    /// Make these findings fail the node
    #[arg(long, value_name = "FINDING", value_delimiter = ',')]
    fail: Vec<String>,
}

/// Later entries outrank earlier ones. `None` skips.
#[derive(Default)]
pub struct Rules(Vec<(Kind, Option<Severity>)>);

impl Rules {
    pub fn add(&mut self, Severities { skip, warn, fail }: &Severities) -> Result<()> {
        for (names, severity) in
            [(skip, None), (warn, Some(Severity::Warn)), (fail, Some(Severity::Fail))]
        {
            for name in names {
                self.0.push((name.parse()?, severity));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, finding: Finding) -> Option<Finding> {
        match self.0.iter().rfind(|(kind, _)| *kind == finding.kind) {
            Some(&(_, severity)) => Some(Finding { severity: severity?, ..finding }),
            None => Some(finding),
        }
    }
}
