//! What the web conventions share: telling documents apart, and finding one at or beneath a URL.

pub(crate) mod content;
pub(super) mod fallback;
pub(crate) mod locate;
pub(super) mod named;
mod source;

use std::time::Duration;

use agent_locus_net::fetch::FetchOptions;
pub(super) use source::{WellKnown, target_url};

/// The kinds of document, each of which belongs to one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    A2a,
    Mcp,
    OpenApi,
    Catalog,
}

/// For a URL that may serve anything. Every source asks for it alike, so that one fetch serves all.
pub(crate) const ANY_DOCUMENT: FetchOptions = FetchOptions {
    max_bytes: content::MAX_BYTES,
    timeout: Duration::from_secs(30),
    ..FetchOptions::DOCUMENT
};

impl Format {
    fn rules(self) -> FetchOptions {
        match self {
            Self::A2a => FetchOptions::DOCUMENT,
            Self::Mcp => FetchOptions {
                // A card may have the schemas of hundreds of tools.
                max_bytes: content::MAX_JSON_BYTES,
                accept: "application/mcp-server-card+json, application/json, */*;q=0.5",
                ..FetchOptions::DOCUMENT
            },
            Self::OpenApi => ANY_DOCUMENT,
            Self::Catalog => FetchOptions {
                max_bytes: content::MAX_JSON_BYTES,
                accept: "application/json, application/linkset+json, */*;q=0.5",
                ..FetchOptions::DOCUMENT
            },
        }
    }
}
