//! The TXT index at `_index._agents.{domain}`.

use std::collections::{BTreeMap, BTreeSet};

use agent_locus_core::{Problem, ProblemKind, Protocol};
use agent_locus_net::dns::Txt;
use smol_str::SmolStr;

use super::names::{any_protocol, is_agent_name};
use crate::sources::malformed;

/// The most agents that are read from an index.
pub const MAX_ENTRIES: usize = 2000;
const MAX_PROTOCOLS_OF_A_NAME: usize = 8;
const PREFIX: &str = "agents=";
const MAX_STRING_BYTES: usize = 255;

#[derive(Default)]
pub(super) struct Index {
    pub(super) agents: BTreeMap<SmolStr, BTreeSet<Protocol>>,
    pub(super) notes: Vec<Problem>,
}

impl Index {
    /// All the records' lists as one, or `None` if there is no list among them.
    pub(super) fn read(records: &[Txt]) -> Option<Self> {
        let lists: Vec<_> = records.iter().flat_map(lists).collect();
        let mut index = Self::default();
        let mut flawed = Vec::new();
        for written in lists.iter().flat_map(|list| split(list)) {
            let (name, protocol) = entry(written);
            if name.is_none() || protocol.is_none() {
                flawed.push(written);
            }
            // Its record may well name the protocol that the entry lacks.
            let Some(name) = name else { continue };
            let protocols = index.agents.entry(name).or_default();
            if protocols.len() < MAX_PROTOCOLS_OF_A_NAME {
                protocols.extend(protocol);
            }
        }

        if let Some(first) = flawed.first() {
            let count = flawed.len();
            let message =
                format!("the index has entries that are not name:protocol ({count}): {first}");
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

/// The entries of one record as they are written, or `None` if it has no list.
pub fn entries(record: &Txt) -> Option<Vec<String>> {
    let lists: Vec<_> = lists(record).collect();
    (!lists.is_empty()).then(|| lists.iter().flat_map(|list| split(list)).map(Into::into).collect())
}

/// The record that lists `entries`.
///
/// Its strings are cut between entries, since the dns-aid SDK reads only the first string.
pub fn write(entries: &[impl AsRef<str>]) -> Txt {
    let mut strings = Vec::new();
    let mut string = PREFIX.as_bytes().to_vec();
    for (position, entry) in entries.iter().enumerate() {
        let separator = if position == 0 { "" } else { "," };
        let piece = format!("{separator}{}", entry.as_ref());
        if string.len() + piece.len() > MAX_STRING_BYTES {
            strings.push(std::mem::take(&mut string));
        }
        string.extend(piece.as_bytes());
    }
    strings.push(string);
    Txt(strings.iter().flat_map(|it| it.chunks(MAX_STRING_BYTES)).map(<[u8]>::to_vec).collect())
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';']).map(str::trim).filter(|written| !written.is_empty())
}

/// Whether TXT data is a list of agents.
pub(in crate::sources) fn is_index(text: &[u8]) -> bool {
    list_in(text).is_some()
}

/// A long list is cut into strings anywhere, even within a name.
fn lists(record: &Txt) -> impl Iterator<Item = String> {
    record.0.chunk_by(|_, next| !is_index(next)).filter_map(|strings| {
        let list = String::from_utf8_lossy(list_in(&strings.concat())?).into_owned();
        Some(list.trim_end_matches('"').to_owned())
    })
}

/// Some DNS hosts publish the quotation marks that were pasted into their form.
fn list_in(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b"\"").unwrap_or(text).trim_ascii_start();
    let (prefix, list) = text.split_at_checked(PREFIX.len())?;
    prefix.eq_ignore_ascii_case(PREFIX.as_bytes()).then_some(list)
}

/// The name and protocol of one entry. A version after the protocol, as in `mcp/1`, is passed over.
pub fn entry(written: &str) -> (Option<SmolStr>, Option<Protocol>) {
    let (name, rest) = written.split_once(':').unwrap_or((written, ""));
    let name = name.trim().to_ascii_lowercase();
    let token = rest.split(['/', '=']).next().unwrap_or_default();
    (is_agent_name(&name).then(|| name.into()), any_protocol(token.trim()))
}
