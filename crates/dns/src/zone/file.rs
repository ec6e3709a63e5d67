//! The text of one zone file.
//!
//! hickory's own reader gives no line numbers, and misreads `\DDD` and quotes within parentheses.

use agent_locus_core::fit_to_print;
use agent_locus_net::parse::decode;
use domain::base::iana::Class;
use domain::zonefile::inplace::{self, ScannedRecord, Zonefile};
use hickory_resolver::proto::rr::{Record, RecordType};
use hickory_resolver::proto::serialize::binary::BinDecodable as _;

use super::time_units::in_seconds;

pub(crate) enum Entry {
    Record(Box<Record>),
    Include { path: String, defaults: Defaults },
}

/// What holds at the start of a file.
#[derive(Default)]
pub(crate) struct Defaults {
    pub(crate) origin: Option<String>,
    /// The `$TTL` line that was in force where it was included.
    pub(crate) ttl_line: String,
}

/// The entries of a file, or what is wrong with it.
pub(crate) fn parse(bytes: &[u8], defaults: &Defaults) -> Result<Vec<Entry>, String> {
    let text = format!("{}\n{}", defaults.ttl_line, in_seconds(&decode(bytes))?);
    let mut ttl_lines = ttl_lines_at_includes(&text).into_iter();
    let mut file = Zonefile::from(text.as_str());
    file.set_default_class(Class::IN);
    if let Some(origin) = &defaults.origin {
        file.set_origin(origin.parse().map_err(|_| format!("{origin} is not a domain name"))?);
    }
    let mut entries = Vec::new();
    while let Some(entry) = file.next_entry().map_err(|error| explain(&error))? {
        entries.push(match entry {
            inplace::Entry::Record(record) => Entry::Record(Box::new(convert(&record)?)),
            inplace::Entry::Include { path, origin } => {
                let origin = origin.or_else(|| file.origin().ok()).map(|it| it.to_string());
                let ttl_line = ttl_lines.next().unwrap_or_default().to_owned();
                Entry::Include { path: path.to_string(), defaults: Defaults { origin, ttl_line } }
            }
        });
    }
    Ok(entries)
}

/// The reader does not tell its default TTL.
fn ttl_lines_at_includes(text: &str) -> Vec<&str> {
    let mut in_force = "";
    let mut all = Vec::new();
    for line in text.lines() {
        let first_word = line.split([' ', '\t']).next().unwrap_or_default();
        if first_word.eq_ignore_ascii_case("$TTL") {
            in_force = line;
        } else if first_word.eq_ignore_ascii_case("$INCLUDE") {
            all.push(in_force);
        }
    }
    all
}

fn convert(scanned: &ScannedRecord) -> Result<Record, String> {
    let fault = |why: &str| {
        fit_to_print(&format!("the {} record of {} {why}", scanned.rtype(), scanned.owner()))
    };
    let mut wire = Vec::new();
    _ = scanned.compose(&mut wire);
    let record =
        Record::from_bytes(&wire).map_err(|error| fault(&format!("is malformed: {error}")))?;
    match record.record_type() {
        RecordType::RRSIG | RecordType::NSEC | RecordType::NSEC3 | RecordType::DNAME => Err(fault(
            "cannot be served from a file: serve a zone with DNSSEC or DNAME from another server, \
             and name that with --dns",
        )),
        _ => Ok(record),
    }
}

fn explain(error: &inplace::Error) -> String {
    // It reads `LINE:COLUMN: REASON`.
    let text = fit_to_print(&error.to_string());
    let (place, reason) = text.split_once(": ").unwrap_or_default();
    let line = match place.split_once(':').map(|(line, column)| (line.parse::<usize>(), column)) {
        // To find that a line's last word is wrong, it has read on to the start of the next.
        Some((Ok(line @ 2..), "1")) => line - 1,
        Some((Ok(line), _)) => line,
        _ => return text,
    };
    // The first line that it read was the inherited one.
    let line = line.saturating_sub(1).max(1);
    let advice = if reason.contains("origin") { "; add $ORIGIN, or write ORIGIN=FILE" } else { "" };
    format!("line {line}: {reason}{advice}")
}
