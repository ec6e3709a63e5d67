//! What a document is, judged by its bytes: paths and media types are too often wrong.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use serde_json::Value;
use url::Url;

use super::Format;
use crate::sources::address::promises_a_document;
use crate::sources::catalog::manifest::Manifest;
use crate::sources::{Inspection, a2a, json, malformed, mcp_card, openapi};

pub(super) const MAX_BYTES: usize = 24 << 20;
/// For all but OpenAPI, since they are parsed whole.
pub(super) const MAX_JSON_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) enum Content {
    /// With the longest that the document itself says it may be kept.
    Agents(Inspection, Duration),
    Catalog(Manifest),
}

impl Content {
    /// What it declares in itself, without a further fetch.
    pub(crate) fn inline_mut(&mut self) -> Vec<&mut Inspection> {
        match self {
            Self::Agents(found, _) => vec![found],
            Self::Catalog(manifest) => manifest.inline_mut().collect(),
        }
    }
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

    /// At a URL that the caller gave, which may serve anything.
    pub(in crate::sources) fn if_there(format: Format) -> Self {
        Self { only: Some(format), announced: None }
    }

    pub(super) fn is_at_a_given_url(self) -> bool {
        self.only.is_some() && self.announced.is_none()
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
        let found = wanted.takes(Format::OpenApi).then(read).transpose()?;
        return Ok(found.map(|found| Content::Agents(found, Duration::MAX)));
    }
    if bytes.len() > MAX_JSON_BYTES && json::looks_like_json(&text) {
        return Err(too_large(MAX_JSON_BYTES));
    }
    let document = json::parse(bytes)?;
    if let Some(manifest) = Manifest::read(&document, base) {
        return Ok(wanted.takes(Format::Catalog).then_some(Content::Catalog(manifest)));
    }
    let is_a2a = a2a::card::is_marked(&document);
    let may_be_any_page = wanted.is_at_a_given_url() && !base.is_some_and(promises_a_document);
    let (format, found) = match agents_in(&document, base, wanted.announced) {
        // A broken card must not pass for a home page.
        Err(problem) if may_be_any_page && is_a2a => {
            return wanted.takes(Format::A2a).then(|| Err(malformed(problem.message))).transpose();
        }
        read => read?,
    };
    // Much JSON has a name and a URL.
    let has_skills = found.agents.iter().any(|agent| !agent.capabilities.is_empty());
    if may_be_any_page && format == Format::A2a && !is_a2a && !has_skills {
        return Err(foreign_json());
    }
    let lifetime = mcp_card::card::lifetime(&document).filter(|_| format == Format::Mcp);
    Ok(wanted.takes(format).then_some(Content::Agents(found, lifetime.unwrap_or(Duration::MAX))))
}

fn foreign_json() -> Problem {
    Problem::new(ProblemKind::NotAnAgent, "it is JSON, but no card, catalog or OpenAPI description")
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
        (Err(_), _) => Err(foreign_json()),
    }
}
