//! `mcp-card`: the MCP server card at a site's well-known path, beside an endpoint, or at a URL.

pub(super) mod card;
mod endpoints;
mod tools;

use url::Url;

use super::names_a_document;

pub(super) const PATHS: &[&str] = &["/.well-known/mcp/server-card.json", "/.well-known/mcp.json"];
pub(super) const PATHS_BENEATH_AN_ENDPOINT: &[&str] = &["/server-card", PATHS[0], PATHS[1]];

/// Whether a record's URL is a card's address. An endpoint is never fetched to find out.
pub(super) fn is_card_address(url: &Url) -> bool {
    let path = url.path();
    names_a_document(url)
        || path.starts_with("/.well-known/mcp/server-card")
        || path.starts_with("/.well-known/mcp-server")
}
