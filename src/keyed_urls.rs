//! Keeps the keys in configured URLs from callers, who can still reach those agents by their routes.

use std::borrow::Cow;
use std::collections::HashMap;

use agent_locus_core::{Endpoint, Query, Target, UrlKeys, without_secrets};
use url::Url;

use crate::Locus;
use crate::router::Route;

const HIDDEN: &str = "[hidden]";

/// A tenant's configured URLs that may hold a key, in their path or their query string.
#[derive(Clone, Copy)]
pub struct KeyedUrls<'a> {
    locus: &'a Locus,
    configured: &'a ConfiguredKeys,
}

/// What the configuration alone tells about them.
#[derive(Default)]
pub(crate) struct ConfiguredKeys {
    keys: UrlKeys,
    routes: Routes,
    /// The agents whose card has a key in its URL, which the card may repeat in its endpoints.
    with_cards: Vec<Query>,
}

/// The routes that are shown in the place of endpoints.
#[derive(Default)]
struct Routes {
    /// Each endpoint as it is written, by its route.
    endpoints: HashMap<String, String>,
    /// The route for each spelling of an endpoint.
    by_spelling: HashMap<String, String>,
}

impl Locus {
    /// For a front end whose callers may not see the operator's keys. It is not stable.
    #[doc(hidden)]
    pub fn keyed_urls(&self) -> KeyedUrls<'_> {
        let configured = self.tenant.configured_keys.get_or_init(|| ConfiguredKeys::of(self));
        KeyedUrls { locus: self, configured }
    }
}

impl ConfiguredKeys {
    fn of(locus: &Locus) -> Self {
        let agents = &locus.scope().agents;
        let mut configured = Self::default();
        for url in agents.iter().flat_map(|it| it.urls()).chain(locus.process.search.urls()) {
            configured.keys.add(&url);
        }
        for agent in agents {
            let query = Query::from(Target::from(agent.id().clone()));
            let endpoints = agent.own_endpoints().unwrap_or_default();
            configured.routes.add(&query, &endpoints, &configured.keys);
            if endpoints.is_empty() && agent.urls().any(|it| configured.keys.are_in(it.as_str())) {
                configured.with_cards.push(query);
            }
        }
        configured
    }
}

impl Routes {
    /// Adds those of an agent's `endpoints` that have one of `keys`.
    fn add(&mut self, agent: &Query, endpoints: &[Endpoint], keys: &UrlKeys) {
        let agents_route = Route::from(agent.clone()).to_string();
        let keyed = endpoints.iter().filter(|it| keys.are_in(&it.url));
        for (position, endpoint) in keyed.enumerate() {
            // An agent's endpoints share a route, but a caller has to tell them apart.
            let route = match position {
                0 => agents_route.clone(),
                _ => format!("{agents_route}#{}", position + 1),
            };
            let as_in_errors = Some(without_secrets(&endpoint.url)).filter(|it| keys.are_in(it));
            let spellings = [Some(endpoint.url.clone()), endpoint.parsed().map(String::from)];
            for spelling in spellings.into_iter().chain([as_in_errors]).flatten() {
                self.by_spelling.entry(spelling).or_insert_with(|| route.clone());
            }
            self.endpoints.insert(route, endpoint.url.clone());
        }
    }
}

impl KeyedUrls<'_> {
    /// Whether there is nothing to hide.
    pub fn is_empty(self) -> bool {
        self.configured.keys.is_empty()
    }

    /// The endpoint that [`hide`](Self::hide) shows as `url`.
    pub fn endpoint_shown_as(self, url: &str, origin: &str) -> Option<String> {
        let route = url.strip_prefix(origin)?;
        let configured = self.configured.routes.endpoints.get(route).cloned();
        configured.or_else(|| self.routes_from_cards().endpoints.remove(route))
    }

    /// Whether `url` has one of the keys, as when a card repeats the key that it was fetched with.
    pub fn has_key(self, url: &Url) -> bool {
        self.configured.keys.are_in(url.as_str())
    }

    /// `text` with each keyed endpoint replaced by its route at `origin`. Of any other URL with a key,
    /// only the origin is left.
    pub fn hide<'t>(self, text: &'t str, origin: &str) -> Cow<'t, str> {
        if self.is_empty() || !text.contains("://") {
            return text.into();
        }
        if let Some(route) = self.configured.routes.by_spelling.get(text) {
            return format!("{origin}{route}").into();
        }
        let mut shown = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, url, after)) = split_at_url(rest) {
            shown.push_str(before);
            shown.push_str(&self.hide_url(url, origin));
            rest = after;
        }
        (shown + rest).into()
    }

    fn hide_url<'u>(self, url: &'u str, origin: &str) -> Cow<'u, str> {
        if !self.configured.keys.are_in(url) {
            return url.into();
        }
        let configured = self.configured.routes.by_spelling.get(url).cloned();
        if let Some(route) = configured.or_else(|| self.routes_from_cards().by_spelling.remove(url))
        {
            return format!("{origin}{route}").into();
        }
        match Url::parse(url) {
            Ok(url) => format!("{}/{HIDDEN}", url.origin().ascii_serialization()).into(),
            Err(_) => HIDDEN.into(),
        }
    }

    /// For the endpoints that are known only from a card, once its agent has been resolved.
    fn routes_from_cards(self) -> Routes {
        let mut routes = Routes::default();
        for agent in &self.configured.with_cards {
            if let Some(skill) = self.locus.tenant.cache.peek(agent) {
                routes.add(agent, &skill.agent().endpoints, &self.configured.keys);
            }
        }
        routes
    }
}

/// What is before the first URL in prose or JSON, the URL, and what follows it.
fn split_at_url(text: &str) -> Option<(&str, &str, &str)> {
    let scheme_end = text.find("://")?;
    let before = text[..scheme_end].trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let rest = &text[before.len()..];
    let word = rest.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\\')).next()?;
    let url = word.trim_end_matches([':', ',', ';', '.', ')', '\'', '`']);
    Some((before, url, &rest[url.len()..]))
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use agent_locus_core::Protocol;

    use super::*;
    use crate::ConfiguredAgent;

    #[test]
    fn a_key_is_hidden_wherever_its_url_stands() {
        let endpoints =
            ["https://a.test/s3cr3t0123456789/mcp", "https://a.test/?key=hunter2hunter2"];
        let agent = ConfiguredAgent::new("drafts", Protocol::Mcp, endpoints).unwrap();
        let locus = Locus::builder().agent(agent).build().unwrap();

        for (text, shown) in [
            ("at https://a.test/s3cr3t0123456789/mcp: down", "at ORIGIN/agents/drafts: down"),
            (r#"["https://a.test/?key=hunter2hunter2"]"#, r#"["ORIGIN/agents/drafts#2"]"#),
            ("https://b.test/s3cr3t0123456789/card", "https://b.test/[hidden]"),
            ("https://b.test/#x,https://a.test/?key=hunter2hunter2", "https://b.test/[hidden]"),
            ("https://b.test:x,https://a.test/?key=hunter2hunter2", "[hidden]"),
            ("see https://b.test/?key=hunter2hunter2).", "see https://b.test/[hidden])."),
            ("https://a.test/?page=2 or ://", "https://a.test/?page=2 or ://"),
        ] {
            assert_eq!(locus.keyed_urls().hide(text, "ORIGIN"), shown);
        }
    }
}
