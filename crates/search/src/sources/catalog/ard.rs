//! The manifest of ARD, which was called ai-catalog before.

use agent_locus_core::{Problem, without_secrets};
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::manifest::{Entry, MAX_DEPTH, Manifest, Subject, resolve, too_deep};
use crate::sources::documents::{Format, content};
use crate::sources::json::{labels, list, text};
use crate::sources::profile::Profile;
use crate::sources::{distinct, malformed, signaling};

const MAX_LABEL_BYTES: usize = 63;

pub(super) fn read(document: &Value, base: Option<&Url>) -> Option<Manifest> {
    let entries = document["entries"].as_array()?;
    let is_entry = |entry| text(entry, &["identifier", "mediaType"]).is_some();
    if !(entries.is_empty() || entries.iter().any(is_entry))
        && text(document, &["specVersion"]).is_none()
    {
        return None;
    }
    let mut manifest = Manifest::default();
    read_into(&mut manifest, entries, base, 1);
    Some(manifest)
}

fn read_into(manifest: &mut Manifest, entries: &[Value], base: Option<&Url>, depth: usize) {
    for (position, entry) in (1..).zip(entries) {
        let key = || {
            let address = || text(entry, &["url"]).map(without_secrets);
            let named = |name| text(entry, &[name]).map(str::to_owned);
            let key = named("identifier").or_else(address).or_else(|| named("displayName"));
            key.unwrap_or_else(|| format!("entry {position}"))
        };
        let Some(media_type) = text(entry, &["type", "mediaType"]) else {
            manifest.add(|| described(key(), entry, Err(malformed("it has no type"))));
            continue;
        };
        match (format_of(media_type), place(entry, base)) {
            // Catalogs also list data sets, skills and pages.
            (None, _) => {}
            (Some(Format::Catalog), Ok(Place::Url(url))) => manifest.nested.push(url),
            (Some(Format::Catalog), Ok(Place::Data(_))) if depth == MAX_DEPTH => {
                manifest.notes.push(too_deep().about(key()));
            }
            (Some(Format::Catalog), Ok(Place::Data(inner))) => {
                read_into(manifest, list(inner, "entries"), base, depth + 1);
            }
            (format, place) => manifest.add(|| {
                let subject = place.and_then(|place| match place {
                    Place::Url(url) => Ok(Subject::Linked(url, format)),
                    Place::Data(card) => content::agents_in(card, base, format)
                        .map(|(_, found)| Subject::Inline(found))
                        .map_err(|problem| malformed(problem.message)),
                });
                described(key(), entry, subject)
            }),
        }
    }
}

enum Place<'a> {
    Url(Url),
    Data(&'a Value),
}

fn place<'a>(entry: &'a Value, base: Option<&Url>) -> Result<Place<'a>, Problem> {
    match (text(entry, &["url"]), &entry["data"]) {
        (Some(address), Value::Null) => resolve(address, base).map(Place::Url),
        (None, data @ Value::Object(_)) => Ok(Place::Data(data)),
        _ => Err(malformed("it needs either url or data, and not both")),
    }
}

/// Spellings vary too much for a list of exact types.
fn format_of(media_type: &str) -> Option<Format> {
    let media_type = media_type.to_ascii_lowercase();
    let by_word = [
        ("ai-catalog", Format::Catalog),
        ("/ard+", Format::Catalog),
        ("linkset", Format::Catalog),
        ("a2a", Format::A2a),
        ("agent-card", Format::A2a),
        ("mcp-server", Format::Mcp),
        ("mcp+json", Format::Mcp),
        ("server-card", Format::Mcp),
        ("openapi", Format::OpenApi),
        ("swagger", Format::OpenApi),
    ];
    by_word.into_iter().find(|(word, _)| media_type.contains(word)).map(|(_, format)| format)
}

fn described(key: String, entry: &Value, subject: Result<Subject, Problem>) -> Entry {
    let strings = |name| labels(list(entry, name), &[]);
    let profile = Profile {
        capabilities: distinct(strings("capabilities")),
        tags: distinct(strings("tags").chain(strings("representativeQueries"))),
        description: text(entry, &["description", "displayName"]).map(Into::into),
        version: text(entry, &["version"]).map(Into::into),
        honored_selectors: signaling::honored_selectors(entry),
        ..Profile::default()
    };
    let subject = subject.unwrap_or_else(Subject::Broken);
    Entry { name: name_in(&key), key: key.into(), profile, subject, is_from_index: false }
}

/// A URN's last segment as a DNS-AID name, so that an agent is called the same by both.
fn name_in(identifier: &str) -> Option<SmolStr> {
    let (_, segment) = identifier.strip_prefix("urn:")?.rsplit_once(':')?;
    let label = segment.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let label = label.trim_matches('-');
    (!label.is_empty()).then(|| label[..label.len().min(MAX_LABEL_BYTES)].into())
}
