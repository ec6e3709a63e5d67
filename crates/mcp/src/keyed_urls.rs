//! Keeps the keys in configured URLs from the model, which can still call those servers.

use std::borrow::Cow;

use agent_locus::Locus;
use agent_locus::router::HOST;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::Value;
use url::Url;

use crate::install::literal_url;

/// Puts the real URL back in a tool's `url` argument.
pub(crate) fn restore(locus: &Locus, arguments: &mut JsonObject) {
    if let Some(Value::String(given)) = arguments.get_mut("url")
        && let Some(url) = locus.keyed_urls().endpoint_shown_as(given.trim(), &origin())
    {
        *given = url;
    }
}

/// Puts a route in the place of each URL with a key.
pub(crate) fn hide(locus: &Locus, result: &mut CallToolResult) {
    for block in &mut result.content {
        if let ContentBlock::Text(block) = block
            && let Cow::Owned(shown) = locus.keyed_urls().hide(&block.text, &origin())
        {
            block.text = shown;
        }
    }
}

/// Whether `literal` is one of these URLs, as an entry for a client would spell it.
pub(crate) fn include(locus: &Locus, literal: &str) -> bool {
    let mut urls = locus.keyed_urls().endpoints().filter_map(|url| Url::parse(url).ok());
    urls.any(|url| literal_url(&url).is_ok_and(|own| own == literal))
}

fn origin() -> String {
    format!("http://{HOST}")
}
