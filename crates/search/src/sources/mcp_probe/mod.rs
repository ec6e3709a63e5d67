//! `mcp-probe`: what MCP servers say of themselves in the handshake.

mod handshake;
mod known;
mod rebuff;
pub(crate) mod session;

use std::sync::Arc;

use agent_locus_core::{Agent, Answer, Endpoint, Finding, Item, Problem, ProblemKind, Protocol};
use agent_locus_core::{Request, Source, SourceId, Target, async_trait, without_secrets};
use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use url::Url;

use self::handshake::{Offer, shake_hands};
use self::known::Known;
use super::address::is_a_leaf;
use super::documents::content::Wanted;
use super::documents::locate::{self, Located};
use super::documents::{Format, target_url};
use super::{distinct, nothing_to_say, wanted_items};
use crate::Network;
use crate::walk::{Walk, out_of_time};

const MAX_SERVERS: usize = 128;
const MAX_HANDSHAKES_AT_ONCE: usize = 8;

pub(super) struct McpProbe {
    pub(super) network: Network,
    /// The sources that say which endpoints a domain has.
    pub(super) informants: Vec<Arc<dyn Source>>,
}

#[async_trait]
impl Source for McpProbe {
    fn id(&self) -> SourceId {
        SourceId::new("mcp-probe")
    }

    fn handles(&self, target: &Target) -> bool {
        *target != Target::Anywhere
    }

    fn is_asked_by_default(&self, target: &Target) -> bool {
        target.domain().is_none()
    }

    fn describe(&self, target: &Target) -> String {
        match target.domain() {
            Some(domain) => format!("a handshake with each MCP endpoint of {domain}"),
            None => format!("an MCP handshake with {target}"),
        }
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let turns = Semaphore::new(MAX_HANDSHAKES_AT_ONCE);
        let walk = Walk::begin(&self.network, request);
        let probe = Probe { walk: &walk, request, begun: Instant::now(), turns };
        let answer = match request.target.domain() {
            Some(_) => {
                probe.each(known::servers(&self.network, &self.informants, request).await).await
            }
            None => probe.bare_server().await.unwrap_or_else(Answer::failed),
        };
        walk.finish(answer)
    }
}

struct Probe<'a> {
    walk: &'a Walk<'a>,
    request: &'a Request,
    begun: Instant,
    turns: Semaphore,
}

impl Probe<'_> {
    async fn each(&self, Known { mut servers, listing, is_private }: Known) -> Answer {
        let excess = (servers.len() > MAX_SERVERS).then(|| {
            let message = format!("only {MAX_SERVERS} of {} servers are probed", servers.len());
            Problem::new(ProblemKind::TooLarge, message)
        });
        servers.truncate(MAX_SERVERS);
        let (listing, servers, unlisted) =
            wanted_items(self.request, listing, servers, |it| &it.key);
        let offers = join_all(servers.iter().map(|server| self.ask(&server.url))).await;

        let mut answer = Answer::new(listing, unlisted);
        answer.notes.extend(excess);
        answer.is_private = is_private;
        for (server, offer) in servers.into_iter().zip(offers) {
            let finding = offer.map_or_else(Finding::from, |offer| {
                answer.is_private |= offer.is_private;
                Finding::Found(vec![live(server.listed, &offer)], offer.freshness())
            });
            answer.items.push(Item::new(server.key, finding));
        }
        answer
    }

    /// Nothing is posted to a URL that serves a document, or is named like one.
    async fn bare_server(&self) -> Result<Answer, Problem> {
        let url = target_url(self.request)?;
        if is_a_leaf(&url) {
            return Ok(nothing_to_say());
        }
        // A server may answer a GET with any status, with a note on itself, or with a stream that
        // never ends, which must leave time for the handshake.
        let served = locate::at(self.walk, &url, Wanted::if_there(Format::Mcp));
        match timeout(self.request.budget / 2, served).await {
            Ok(Located::Agents(found, freshness))
                if found.agents.iter().any(|agent| !agent.endpoints.is_empty()) =>
            {
                return Ok(Answer::absent(freshness.ttl));
            }
            Ok(Located::Sibling(ttl)) => return Ok(Answer::absent(ttl)),
            Ok(Located::Failed(failure))
                if failure.status.is_none() && failure.problem.kind != ProblemKind::Timeout =>
            {
                return Err(failure.problem);
            }
            _ => {}
        }
        let offer = match self.ask(&url).await {
            Err(problem) if problem.kind == ProblemKind::NotAnAgent => return Ok(nothing_to_say()),
            offer => offer?,
        };
        let name = offer.name.as_deref().or(url.host_str()).unwrap_or_default();
        let endpoint = Endpoint::new(without_secrets(url.as_str()));
        let agent = live(Agent::new(name, Protocol::Mcp, [endpoint]), &offer);
        let mut answer = Answer::found(vec![agent], offer.freshness());
        answer.is_private = offer.is_private;
        Ok(answer)
    }

    async fn ask(&self, url: &Url) -> Result<Offer, Problem> {
        let in_turn = async {
            let _turn = self.turns.acquire().await;
            shake_hands(self.walk, url).await
        };
        let time_left = self.request.budget.saturating_sub(self.begun.elapsed());
        let offer = timeout(time_left, in_turn).await.unwrap_or_else(|_| Err(out_of_time()));
        let shown = without_secrets(url.as_str());
        tracing::debug!(is_answered = offer.is_ok(), "MCP handshake with {shown}");
        offer.map_err(|problem| problem.about(shown))
    }
}

/// `agent` as the server itself has it. Its name and realm stay, so that the same filters pass it.
fn live(mut agent: Agent, offer: &Offer) -> Agent {
    match &offer.wants_auth {
        Some(kind) if agent.auth.iter().all(|it| it == "none") => agent.auth = vec![kind.clone()],
        Some(_) => {}
        None => agent.capabilities.clone_from(&offer.tools),
    }
    agent.tags = distinct(agent.tags.drain(..).chain(offer.tags.iter().cloned()));
    agent.description = agent.description.or(offer.instructions.clone());
    agent.version = offer.version.clone().or(agent.version);
    for endpoint in &mut agent.endpoints {
        endpoint.binding = Some("streamable-http".into());
        endpoint.protocol_version =
            offer.protocol_version.clone().or(endpoint.protocol_version.take());
    }
    agent.forget_trust();
    agent.document = None;
    agent.dialect = Some("mcp-handshake".into());
    agent
}
