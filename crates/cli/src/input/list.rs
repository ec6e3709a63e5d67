//! Lists of targets, as people write, paste and export them.

use std::collections::HashSet;
use std::path::Path;

use agent_locus::{InvalidTarget, Target};
use anyhow::Result;

/// Room for several hundred thousand domains.
const LIMIT_MIB: u64 = 16;

pub(crate) struct Entry {
    /// Counted from 1.
    pub(crate) line: usize,
    pub(crate) target: Result<Target, InvalidTarget>,
}

/// The entries of `file`, without comments, blank lines and repeats.
pub(crate) fn read(file: &Path) -> Result<Vec<Entry>> {
    let text = super::read_text(file, LIMIT_MIB)?;
    let mut seen = HashSet::new();
    let entries = lines(&text)
        .map(|(line, written)| Entry { line, target: written.parse() })
        .filter(|entry| entry.target.as_ref().map_or(true, |target| seen.insert(target.digest())));
    Ok(entries.collect())
}

/// The lines that are neither blank nor comments, each with its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split(['\n', '\r']).map(bare)).filter(|(_, written)| !written.is_empty())
}

/// A URL's fragment is no part of a target, so `#` begins a comment wherever it stands.
fn bare(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_matches(is_wrapping)
}

/// Quotes, a spreadsheet's empty cells, and the invisible marks that editors and pasting leave.
pub(super) fn is_wrapping(c: char) -> bool {
    c.is_whitespace() || "\"'“”‘’,;\u{feff}\u{200b}\u{1a}".contains(c)
}
