//! The private parsers, for the targets in `fuzz/`.

use agent_locus_core::store::{Generation, Journal};
use agent_locus_core::{AddressPolicy, Agent, Problem, Query, Timestamp};
use bytes::Bytes;

use crate::Export;
use crate::state::pins::PinSet;
use crate::state::{CachedAnswer, Health, StoredSkill};
use crate::store::{FORMAT_VERSION, Record, decode, encode};

const NOW: Timestamp = Timestamp::from_millis(1_800_000_000_000);

/// Reads a record and writes it again.
pub type Rewriter = fn(&[u8]) -> Result<Bytes, String>;

/// One for each kind of record.
pub const REWRITERS: &[Rewriter] =
    &[rewrite::<CachedAnswer>, rewrite::<Health>, rewrite::<StoredSkill>, rewrite_journal];

/// A pin record with `json`. Without a true checksum, no input would be read.
pub fn with_checksum(json: &str) -> Vec<u8> {
    format!("{:08x} {json}", crc32fast::hash(json.as_bytes())).into()
}

/// Reads a pin record and writes it again.
pub fn rewritten_pins(record: &[u8]) -> Option<Bytes> {
    PinSet::read(record)?.record()
}

/// `payload` in a sound envelope.
pub fn sealed(payload: &[u8]) -> Vec<u8> {
    [&[FORMAT_VERSION][..], &crc32fast::hash(payload).to_be_bytes(), payload].concat()
}

/// The skills that an import would take under the default policy, and why not the others.
pub fn importable(export: Export) -> (Vec<(Query, Agent)>, Vec<Problem>) {
    let (skills, imported) = export.validated(&AddressPolicy::default(), NOW);
    let skills = skills.iter().map(|it| (it.skill.query.clone(), it.skill.agent.unpack()));
    (skills.collect(), imported.problems)
}

fn rewrite<T: Record>(bytes: &[u8]) -> Result<Bytes, String> {
    let rewritten = T::from_bytes(bytes).and_then(|record| {
        record.merged_with(T::from_bytes(bytes)?, NOW).to_bytes()?;
        record.to_bytes()
    });
    rewritten.map_err(|error| error.to_string())
}

fn rewrite_journal(bytes: &[u8]) -> Result<Bytes, String> {
    let rewritten = decode(bytes).and_then(|journal: Journal| {
        journal.changes(Some(Generation(1)));
        encode(&journal)
    });
    rewritten.map_err(|error| error.to_string())
}
