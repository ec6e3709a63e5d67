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
    let bytes = super::read(file, LIMIT_MIB)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    let mut seen = HashSet::new();
    let entries = (1..)
        .zip(text.split(['\n', '\r']).map(bare))
        .filter(|(_, written)| !written.is_empty())
        .map(|(line, written)| Entry { line, target: written.parse() })
        .filter(|entry| entry.target.as_ref().map_or(true, |target| seen.insert(target.digest())));
    Ok(entries.collect())
}

/// A URL's fragment is no part of a target, so `#` begins a comment wherever it stands.
fn bare(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_matches(is_wrapping)
}

/// Quotes, a spreadsheet's empty cells, and the invisible marks that editors and pasting leave.
fn is_wrapping(c: char) -> bool {
    c.is_whitespace() || "\"'“”‘’,;\u{feff}\u{200b}\u{1a}".contains(c)
}
