//! The handle to one registry.

use std::fmt;
use std::sync::Arc;

use agent_locus_core::Clock;
use parking_lot::Mutex;
use serde_json::Value;

use super::kind::Operation;
use super::stock::Stock;
use super::{Kind, Listing};
use crate::{Error, HttpRequest, Lab, Response};

/// A registry in a lab. It is displayed as `KIND=URL`, and goes on serving when this is dropped.
pub struct Registry<'lab> {
    lab: &'lab Lab,
    kind: Kind,
    url: String,
    clock: Arc<dyn Clock>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    stock: Stock,
    /// How many more requests are answered, and what the rest get.
    trouble: Option<(usize, Response)>,
}

impl<'lab> Registry<'lab> {
    /// Starts an empty registry at `https://{host}`, which stamps its changes by `clock`.
    pub fn start(
        lab: &'lab Lab,
        kind: Kind,
        host: &str,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, Error> {
        let registry =
            Self { lab, kind, url: format!("https://{host}"), clock, state: Arc::default() };
        lab.publish_host(host)?;
        for &(path, operation) in kind.operations() {
            let state = Arc::clone(&registry.state);
            let handler =
                move |request: &HttpRequest| state.lock().answer(kind, operation, request);
            lab.web().handle(&format!("{}{path}", registry.url), handler)?;
        }
        Ok(registry)
    }

    /// Its base URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Lists an agent, in place of any with the same domain and name.
    pub fn publish(&self, listing: Listing) -> Result<(), Error> {
        if let Some(url) = self.card_url(&listing) {
            self.lab.web().serve(&url, Response::json(listing.card()))?;
        }
        self.state.lock().stock.record(listing, self.clock.now(), false);
        Ok(())
    }

    /// Deletes an agent. The MCP Registry goes on showing it, as deleted, to those who sync.
    pub fn delete(&self, listing: Listing) -> Result<(), Error> {
        if let Some(url) = self.card_url(&listing) {
            self.lab.web().remove(&url)?;
        }
        self.state.lock().stock.record(listing, self.clock.now(), true);
        Ok(())
    }

    /// Puts `row`, exactly as it is, at the start of every answer.
    pub fn publish_raw(&self, row: Value) {
        self.state.lock().stock.raw_rows.push(row);
    }

    /// Has an ARD registry refer its clients to the one at `url`.
    pub fn refer_to(&self, url: &str) {
        self.state.lock().stock.referrals.push(url.into());
    }

    /// Answers `requests` more, and all after those with an error of this status in its own format.
    pub fn fail_after(&self, requests: usize, status: u16) {
        self.state.lock().trouble = Some((requests, self.kind.error(status, "out of order")));
    }

    /// Answers `requests` more, and all after those with 429 and this `Retry-After`.
    pub fn limit_after(&self, requests: usize, retry_after: &str) {
        let response = self.kind.error(429, "too many requests").header("retry-after", retry_after);
        self.state.lock().trouble = Some((requests, response));
    }

    /// Ends its failure or rate limit.
    pub fn recover(&self) {
        self.state.lock().trouble = None;
    }

    fn card_url(&self, Listing { domain, name, .. }: &Listing) -> Option<String> {
        (self.kind == Kind::Apicurio)
            .then(|| format!("{}/.well-known/agents/{domain}/{name}", self.url))
    }
}

impl State {
    fn answer(&mut self, kind: Kind, operation: Operation, request: &HttpRequest) -> Response {
        match &mut self.trouble {
            Some((0, response)) => return response.clone(),
            Some((left, _)) => *left -= 1,
            None => {}
        }
        match operation(&self.stock, request) {
            Ok(page) => Response::ok("application/json", page.to_string()),
            Err(message) => kind.bad_request(&message),
        }
    }
}

impl fmt::Display for Registry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.kind.name(), self.url)
    }
}

impl fmt::Debug for Registry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
