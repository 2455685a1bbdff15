//! Aligned tables for the terminal. Colours are dropped when the output is not one.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};

use crate::plan::{Nearness, Verdict};
use crate::printable;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
const HEADING: Style = Style::new().bold();

pub fn or_empty(text: Option<impl Display>) -> String {
    text.map(|text| text.to_string()).unwrap_or_default()
}

pub struct Table {
    rows: Vec<Vec<(String, Style)>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|&heading| (heading.to_owned(), HEADING)).collect()] }
    }

    /// Starts a row. An empty cell is shown as a dash.
    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(Vec::new());
        self.cells(cells);
    }

    /// Continues the row.
    pub fn cells(&mut self, cells: &[&dyn Display]) {
        for text in cells {
            self.styled(text, Style::new());
        }
    }

    pub fn locality(&mut self, nearness: Nearness) {
        let style = match nearness.verdict {
            Verdict::Near => GOOD,
            Verdict::Partial | Verdict::Unknown | Verdict::Unbound => DOUBTFUL,
            Verdict::Far => BAD,
            Verdict::NoGpu => Style::new(),
        };
        self.styled(nearness, style);
    }

    fn styled(&mut self, text: impl Display, style: Style) {
        let text = printable(&text.to_string());
        if let Some(row) = self.rows.last_mut() {
            row.push((if text.is_empty() { "-".to_owned() } else { text }, style));
        }
    }

    pub fn render(&self) -> String {
        let width = |at: usize| {
            self.rows.iter().filter_map(|row| Some(row.get(at)?.0.chars().count())).max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let mut out = String::new();
        for row in &self.rows {
            for (column, (text, style)) in row.iter().enumerate() {
                let _ = write!(out, "{style}{text}{style:#}");
                if column + 1 < row.len() {
                    out.extend(std::iter::repeat_n(' ', widths[column] + 2 - text.chars().count()));
                }
            }
            out.push('\n');
        }
        out
    }
}
