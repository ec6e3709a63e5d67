//! The last good card and tools of each configured agent, for the next process.
//!
//! Their answers stay out of the store, since processes that share a view may be configured
//! differently. These copies are filed under a digest of the agent's own configuration.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Agent, Digest, Finding, Freshness, Item, Problem, SourceId, Timestamp};
use agent_locus_core::{Tools, UrlKeys};
use agent_locus_net::walk::{Walk, timed_out};
use agent_locus_net::{Network, internal, off_thread};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use url::Url;

use super::ConfiguredAgent;

/// How long a new process waits for a server before it makes do with its copy. A search waits longer.
const SHORTEST_WAIT: Duration = Duration::from_millis(1500);
/// A search for tools waits longer than this too.
const LONGEST_WAIT_AFTER_TIMEOUT: Duration = Duration::from_secs(4);
/// A server whose tools are never fresh is asked for each search.
const REWRITE_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
struct StoredAgent {
    agent: Agent,
    tools: Tools,
    read_at: Timestamp,
    ttl: Duration,
    /// When a signature behind it lapses.
    lapses_at: Timestamp,
    /// How long its server took to answer.
    took: Duration,
}

impl StoredAgent {
    /// Whoever can write the store must not choose where a configured agent is called.
    fn is_at_home(&self, configured: &ConfiguredAgent) -> bool {
        let origins: Vec<_> = configured.urls().map(|url| url.origin()).collect();
        let mut endpoints = self.agent.all_endpoints();
        endpoints.all(|it| it.parsed().is_some_and(|url| origins.contains(&url.origin())))
    }
}

/// The copies that one source keeps.
pub(super) struct StoredAgents {
    source: SourceId,
    shelf: Arc<dyn Shelf>,
    /// When each was last written, and the digest of its tools.
    written: Mutex<HashMap<String, (Timestamp, Digest)>>,
}

/// When a copy takes the place of its server's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Only if the server fails. This suits a card, whose signature a copy cannot vouch for.
    IfError,
    /// Also while it is fresh.
    WhileFresh,
}

impl StoredAgents {
    pub(super) fn new(source: SourceId, shelf: Arc<dyn Shelf>) -> Self {
        Self { source, shelf, written: Mutex::default() }
    }

    /// The item that `ask` gives for `configured`, or its stored copy.
    pub(super) async fn item(
        &self,
        walk: &Walk<'_>,
        configured: &ConfiguredAgent,
        usage: Use,
        ask: impl Future<Output = Item>,
    ) -> Item {
        if has_private_url(walk, configured) {
            return ask.await;
        }
        let key = configured.id().as_str();
        let name = format!("configured/{}/{}", self.source, configured.digest());
        let limits = walk.request.stored_copy;
        let now = walk.request.now;
        let is_first = !limits.unasked.is_zero();
        let mut copy = None;
        if is_first || !self.written.lock().contains_key(&name) {
            copy = self.load(&name, configured, now).await;
        }

        let mut wait = Duration::MAX;
        if let Some(copy) = copy.as_ref().filter(|it| is_first && it.is_at_home(configured)) {
            let age = now.since(copy.read_at);
            if usage == Use::WhileFresh && age < copy.ttl.min(limits.unasked) {
                let found = Finding::Found(vec![copy.agent.clone()], Freshness::ttl(copy.ttl));
                let mut item = Item::new(key, found);
                item.copy_age = Some(age);
                return item;
            }
            if age < limits.if_error {
                wait = SHORTEST_WAIT.max(copy.took.saturating_mul(2));
            }
        }
        let begun = Instant::now();
        let asked = timeout(wait, ask).await;
        // A server that has only become slower must get its turn with the next process.
        if asked.is_err()
            && wait < LONGEST_WAIT_AFTER_TIMEOUT
            && let Some(mut copy) = copy.clone()
        {
            copy.took = LONGEST_WAIT_AFTER_TIMEOUT / 2;
            self.save(name.clone(), copy, configured, limits.keep_for).await;
        }
        let mut item = asked.unwrap_or_else(|_| Item::new(key, timed_out().about(key)));

        match &mut item.finding {
            Finding::Found(agents, freshness) => {
                item.earlier_tools = copy.map(|copy| copy.tools).unwrap_or_default();
                if let [agent] = &agents[..]
                    && freshness.may_be_stored
                    && freshness.may_go_stale
                    && !has_private_endpoint(walk, agent)
                {
                    let copy = StoredAgent {
                        agent: agent.clone(),
                        tools: agent.tools.clone(),
                        read_at: now,
                        ttl: freshness.ttl,
                        lapses_at: now + freshness.lapses_in,
                        took: begun.elapsed(),
                    };
                    self.save(name, copy, configured, limits.keep_for).await;
                } else {
                    self.remove(&name);
                }
            }
            Finding::Failed { partial, .. } if !has_tools(partial) => {
                if copy.is_none() {
                    copy = self.load(&name, configured, now).await;
                }
                if let Some(copy) = copy.filter(|it| it.is_at_home(configured))
                    && now.since(copy.read_at) < limits.if_error
                {
                    item.copy_age = Some(now.since(copy.read_at));
                    *partial = Some((vec![copy.agent], Freshness::ttl(Duration::ZERO)));
                }
            }
            Finding::Failed { .. } => {}
            Finding::Absent(_) if item.not_found.is_some() => {}
            Finding::Absent(_) | Finding::Refused { .. } => self.remove(&name),
        }
        item
    }

    async fn load(
        &self,
        name: &str,
        configured: &ConfiguredAgent,
        now: Timestamp,
    ) -> Option<StoredAgent> {
        let bytes = self.shelf.get(name).await?;
        let decode = move || rmp_serde::from_slice::<StoredAgent>(&bytes).map_err(internal);
        let mut copy = off_thread(decode).await.ok()?;
        copy.agent.tools = copy.tools.clone();
        copy.agent.forget_trust();
        for (endpoint, own) in copy.agent.endpoints.iter_mut().zip(configured.own_endpoints().ok()?)
        {
            endpoint.url = own.url;
        }
        (copy.read_at <= now && now < copy.lapses_at).then_some(copy)
    }

    async fn save(
        &self,
        name: String,
        mut copy: StoredAgent,
        configured: &ConfiguredAgent,
        keep_for: Duration,
    ) {
        let (now, digest) = (copy.read_at, copy.tools.digest());
        let written = self.written.lock().get(&name).copied();
        if written.is_some_and(|(at, known)| known == digest && now.since(at) < REWRITE_AFTER) {
            return;
        }
        remove_configured_urls(&mut copy.agent, configured);
        let encode =
            move || -> Result<_, Problem> { rmp_serde::to_vec_named(&copy).map_err(internal) };
        if let Ok(bytes) = off_thread(encode).await {
            self.shelf.put(&name, bytes.into(), keep_for);
            self.written.lock().insert(name, (now, digest));
        }
    }

    fn remove(&self, name: &str) {
        self.shelf.put(name, Bytes::new(), Duration::ZERO);
        self.written.lock().remove(name);
    }
}

/// Any part of them may be a secret, and the configuration gives them again.
fn remove_configured_urls(agent: &mut Agent, configured: &ConfiguredAgent) {
    agent.document = None;
    let own = configured.own_endpoints().unwrap_or_default();
    for endpoint in agent.endpoints.iter_mut().take(own.len()) {
        endpoint.url.clear();
    }
}

fn has_tools(partial: &Option<(Vec<Agent>, Freshness)>) -> bool {
    partial.iter().flat_map(|(agents, _)| agents).any(|agent| !agent.tools.is_empty())
}

fn has_private_url(walk: &Walk<'_>, configured: &ConfiguredAgent) -> bool {
    configured.urls().any(|url| is_private(walk.network(), &url))
}

fn has_private_endpoint(walk: &Walk<'_>, agent: &Agent) -> bool {
    agent.all_endpoints().filter_map(|it| it.parsed()).any(|url| is_private(walk.network(), &url))
}

/// Whether what `url` serves has to stay out of the store. A key in a URL is a credential too.
pub(crate) fn is_private(network: &Network, url: &Url) -> bool {
    network.has_private_credential_for(url) || url.query().is_some() || !UrlKeys::of(url).is_empty()
}
