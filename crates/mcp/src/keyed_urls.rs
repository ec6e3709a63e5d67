//! Keeps the keys in configured URLs from the model, which can still call those servers.

use std::collections::HashMap;

use agent_locus::{Locus, mcp};
use agent_locus_core::{SecretQueries, without_secrets};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use serde_json::Value;
use url::Url;

use crate::install::literal_url;

/// The configured URLs that may hold a key, and the routes that the model sees in their place.
pub(crate) struct KeyedUrls {
    by_route: HashMap<String, String>,
    /// Each text that would show a key, with its route. The longest come first, since one may be
    /// the start of another.
    replacements: Vec<(String, String)>,
}

impl KeyedUrls {
    pub(crate) fn of(locus: &Locus) -> Self {
        let mut by_route = HashMap::new();
        let mut replacements = Vec::new();
        let mut as_in_errors = Vec::new();
        for (url, agents_route) in mcp::keyed_urls(locus) {
            // An agent's endpoints share a route, but the model has to choose among them.
            let mut route = agents_route.clone();
            let mut number = 1;
            while by_route.contains_key(&route) {
                number += 1;
                route = format!("{agents_route}#{number}");
            }
            if has_key_in_path(&url) {
                as_in_errors.push((without_secrets(&url), route.clone()));
            }
            replacements.push((url.clone(), route.clone()));
            by_route.insert(route, url);
        }
        replacements.extend(as_in_errors);
        replacements.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        Self { by_route, replacements }
    }

    /// Puts the real URL back in a tool's `url` argument.
    pub(crate) fn restore(&self, arguments: &mut JsonObject) {
        if let Some(Value::String(given)) = arguments.get_mut("url")
            && let Some(url) = self.by_route.get(given.trim())
        {
            given.clone_from(url);
        }
    }

    pub(crate) fn hide(&self, result: &mut CallToolResult) {
        for block in &mut result.content {
            let ContentBlock::Text(block) = block else { continue };
            for (text, route) in &self.replacements {
                block.text = block.text.replace(text, route);
            }
        }
    }

    /// Whether `literal` is one of these URLs, as an entry for a client would spell it.
    pub(crate) fn include(&self, literal: &str) -> bool {
        let mut urls = self.by_route.values().filter_map(|url| Url::parse(url).ok());
        urls.any(|url| literal_url(&url).is_ok_and(|own| own == literal))
    }
}

pub(crate) fn has_key_in_path(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let mut secrets = SecretQueries::default();
    secrets.add_path_keys(&url);
    secrets.redact(url.path()) != url.path()
}
