//! Keeps the keys in configured URLs from callers, who can still reach those agents by their routes.

use std::borrow::Cow;
use std::collections::HashMap;

use agent_locus_core::{Endpoint, Query, SecretQueries, Target, without_secrets};
use url::{Origin, Url};

use crate::Locus;
use crate::router::Route;

const HIDDEN: &str = "[hidden]";

/// A tenant's configured URLs that may hold a key, in their path or their query string.
#[derive(Default)]
pub struct KeyedUrls {
    /// Each such endpoint as it is written, by the route that is shown in its place.
    by_route: HashMap<String, String>,
    /// The route for each spelling of such an endpoint.
    routes: HashMap<String, String>,
    origins: Vec<Origin>,
    path_keys: SecretQueries,
    queries: SecretQueries,
}

impl Locus {
    /// For a front end whose callers may not see the operator's keys. It is not stable.
    #[doc(hidden)]
    pub fn keyed_urls(&self) -> &KeyedUrls {
        self.tenant.keyed_urls.get_or_init(|| KeyedUrls::of(self))
    }
}

impl KeyedUrls {
    fn of(locus: &Locus) -> Self {
        let mut keyed = Self::default();
        for agent in &locus.scope().agents {
            for url in agent.urls() {
                keyed.add_keys(&url);
            }
            let route = Route::from(Query::from(Target::from(agent.id().clone()))).to_string();
            for endpoint in agent.own_endpoints().into_iter().flatten() {
                keyed.add_endpoint(endpoint, &route);
            }
        }
        for url in locus.process.search.urls() {
            keyed.add_keys(&url);
        }
        keyed
    }

    fn add_keys(&mut self, url: &Url) {
        self.path_keys.add_path_keys(url);
        self.queries.add(url);
        if self.has_key(url) {
            self.origins.push(url.origin());
        }
    }

    fn add_endpoint(&mut self, endpoint: Endpoint, agents_route: &str) {
        let Some(url) = endpoint.parsed().filter(|url| self.has_key(url)) else { return };
        // An agent's endpoints share a route, but a caller has to tell them apart.
        let mut route = agents_route.to_owned();
        let mut number = 1;
        while self.by_route.contains_key(&route) {
            number += 1;
            route = format!("{agents_route}#{number}");
        }
        let mut spellings = vec![endpoint.url.clone(), url.to_string()];
        if are_in(&self.path_keys, url.path()) {
            // As errors and events give it.
            spellings.push(without_secrets(&endpoint.url));
        }
        for spelling in spellings {
            self.routes.entry(spelling).or_insert_with(|| route.clone());
        }
        self.by_route.insert(route, endpoint.url);
    }

    /// Whether there is nothing to hide.
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }

    /// The endpoints that are hidden, as they are written.
    pub fn endpoints(&self) -> impl Iterator<Item = &str> {
        self.by_route.values().map(String::as_str)
    }

    /// The endpoint that [`hide`](Self::hide) shows as `url`.
    pub fn endpoint_shown_as(&self, url: &str, origin: &str) -> Option<&str> {
        self.by_route.get(url.strip_prefix(origin)?).map(String::as_str)
    }

    /// Whether `url` has one of the keys, as when a card repeats the key that it was fetched with.
    pub fn has_key(&self, url: &Url) -> bool {
        // The value of a parameter may be a common word, which means nothing in a stranger's path.
        let is_own = !self.is_empty() && self.origins.contains(&url.origin());
        self.shows_key(url.as_str()) || (is_own && are_in(&self.queries, url.path()))
    }

    /// `url` need not be well-formed.
    fn shows_key(&self, url: &str) -> bool {
        are_in(&self.path_keys, url)
            || url.split_once('?').is_some_and(|(_, query)| are_in(&self.queries, query))
    }

    /// `text` with each keyed endpoint replaced by its route at `origin`. Of any other URL with a key,
    /// only the origin is left.
    pub fn hide<'t>(&self, text: &'t str, origin: &str) -> Cow<'t, str> {
        if self.is_empty() || !text.contains("://") {
            return text.into();
        }
        if let Some(route) = self.routes.get(text) {
            return format!("{origin}{route}").into();
        }
        let mut shown = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, url, after)) = split_at_url(rest) {
            shown.push_str(before);
            match (self.routes.get(url), Url::parse(url)) {
                (Some(route), _) => shown.extend([origin, route]),
                (None, Ok(keyed)) if self.has_key(&keyed) => {
                    shown.extend([&keyed.origin().ascii_serialization(), "/", HIDDEN]);
                }
                (None, Err(_)) if self.shows_key(url) => shown.push_str(HIDDEN),
                _ => shown.push_str(url),
            }
            rest = after;
        }
        (shown + rest).into()
    }
}

fn are_in(secrets: &SecretQueries, text: &str) -> bool {
    secrets.redact(text) != text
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
            ("https://a.test/?page=2 or ://", "https://a.test/?page=2 or ://"),
        ] {
            assert_eq!(locus.keyed_urls().hide(text, "ORIGIN"), shown);
        }
    }
}
