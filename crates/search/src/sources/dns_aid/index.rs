//! The TXT index at `_index._agents.{domain}`.

use std::collections::{BTreeMap, BTreeSet};

use agent_locus_core::{Problem, ProblemKind, Protocol};
use smol_str::SmolStr;

use super::names::{is_agent_name, protocol};
use crate::dns::Txt;
use crate::sources::malformed;

pub(super) const MAX_ENTRIES: usize = 2000;
const PREFIX: &[u8] = b"agents=";

#[derive(Default)]
pub(super) struct Index {
    pub(super) agents: BTreeMap<SmolStr, BTreeSet<Protocol>>,
    pub(super) notes: Vec<Problem>,
}

impl Index {
    /// All the records' lists as one, or `None` if there is no list among them.
    pub(super) fn read(records: &[Txt]) -> Option<Self> {
        let lists: Vec<_> = records.iter().flat_map(lists).collect();
        let (mut index, mut skipped) = (Self::default(), Vec::new());
        let entries = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
        for written in entries.filter(|written| !written.is_empty()) {
            match entry(written) {
                Some((name, protocol)) => {
                    _ = index.agents.entry(name).or_default().insert(protocol)
                }
                None => skipped.push(written),
            }
        }

        if let Some(first) = skipped.first() {
            let count = skipped.len();
            let message =
                format!("entries that are not name:protocol are skipped ({count}): {first}");
            index.notes.push(malformed(message));
        }
        if let Some(first_unread) = index.agents.keys().nth(MAX_ENTRIES).cloned() {
            let message = format!("only {MAX_ENTRIES} of {} agents are read", index.agents.len());
            index.notes.push(Problem::new(ProblemKind::TooLarge, message));
            index.agents.split_off(&first_unread);
        }
        (!lists.is_empty()).then_some(index)
    }
}

/// A long list is cut into strings anywhere, even within a name.
fn lists(record: &Txt) -> impl Iterator<Item = String> {
    record.0.chunk_by(|_, next| !next.starts_with(PREFIX)).filter_map(|strings| {
        Some(String::from_utf8_lossy(strings.concat().strip_prefix(PREFIX)?).into_owned())
    })
}

fn entry(written: &str) -> Option<(SmolStr, Protocol)> {
    let (name, token) = written.split_once(':')?;
    let name = name.trim().to_ascii_lowercase();
    is_agent_name(&name).then_some((name.into(), protocol(token.trim())?))
}
