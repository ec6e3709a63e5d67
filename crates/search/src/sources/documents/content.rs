//! What a document is, judged by its bytes: paths and media types are too often wrong.

use agent_locus_core::{Problem, ProblemKind};
use serde_json::Value;
use url::Url;

use super::Format;
use crate::sources::catalog::manifest::Manifest;
use crate::sources::{Inspection, a2a, json, mcp_card, openapi};

pub(super) const MAX_BYTES: usize = 24 << 20;
/// For all but OpenAPI, since they are parsed whole.
pub(super) const MAX_JSON_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) enum Content {
    Agents(Inspection),
    Catalog(Manifest),
}

/// What the reader of a document is after.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    /// The one format that is of use, if not all are.
    pub(crate) only: Option<Format>,
    /// What the publisher says it is. That settles a card with just a name and a URL.
    pub(crate) announced: Option<Format>,
}

impl Wanted {
    pub(crate) const ANYTHING: Self = Self { only: None, announced: None };

    /// At a place that is meant for `format`.
    pub(crate) fn exactly(format: Format) -> Self {
        Self { only: Some(format), announced: Some(format) }
    }

    fn takes(self, format: Format) -> bool {
        self.only.is_none_or(|only| only == format)
    }
}

/// `None` for a document in a format that is not wanted.
pub(crate) fn read(
    bytes: &[u8],
    base: Option<&Url>,
    wanted: Wanted,
) -> Result<Option<Content>, Problem> {
    let too_large = |limit: usize| {
        Problem::new(ProblemKind::TooLarge, format!("it is larger than {} MiB", limit >> 20))
    };
    if bytes.len() > MAX_BYTES {
        return Err(too_large(MAX_BYTES));
    }
    let text = json::decode(bytes);
    if openapi::outline::is_description(&text)? {
        let read = || openapi::description::read(&openapi::outline::parse(&text)?, base);
        return wanted.takes(Format::OpenApi).then(|| read().map(Content::Agents)).transpose();
    }
    if bytes.len() > MAX_JSON_BYTES && json::looks_like_json(&text) {
        return Err(too_large(MAX_JSON_BYTES));
    }
    let document = json::parse(bytes)?;
    let (format, content) = match Manifest::read(&document, base) {
        Some(manifest) => (Format::Catalog, Content::Catalog(manifest)),
        None => {
            let (format, found) = agents_in(&document, base, wanted.announced)?;
            (format, Content::Agents(found))
        }
    };
    Ok(wanted.takes(format).then_some(content))
}

/// The agents of a parsed document that is no catalog.
pub(in crate::sources) fn agents_in(
    document: &Value,
    base: Option<&Url>,
    announced: Option<Format>,
) -> Result<(Format, Inspection), Problem> {
    if openapi::description::version(document).is_some() {
        return Ok((Format::OpenApi, openapi::description::read(document, base)?));
    }
    let is_mcp = announced == Some(Format::Mcp) || mcp_card::card::is_marked(document);
    if is_mcp && !a2a::card::is_marked(document) {
        return Ok((Format::Mcp, mcp_card::card::read_all(document, base)?));
    }
    match (a2a::card::read_all(document, base), announced) {
        (Ok(found), _) => Ok((Format::A2a, found)),
        (Err(problem), None | Some(Format::A2a)) => Err(problem),
        (Err(_), _) => {
            let message = "it is JSON, but no card, catalog or OpenAPI description";
            Err(Problem::new(ProblemKind::NotAnAgent, message))
        }
    }
}
