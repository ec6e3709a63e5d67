//! Keeps the keys in configured URLs from the model, which can still call those servers.

use std::borrow::Cow;

use agent_locus::Locus;
use agent_locus::router::HOST;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::Value;
use url::Url;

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

/// Whether [`hide`] would hide `url`.
pub(crate) fn include(locus: &Locus, url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| locus.keyed_urls().has_key(&url))
}

fn origin() -> String {
    format!("http://{HOST}")
}
