//! `mcp-probe`: what MCP servers say of themselves in the handshake.

mod body;
mod error;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod handshake;
mod known;
mod list;
mod oauth;
mod repair;
pub(crate) mod replicas;
pub(crate) mod sender;
mod server_info;
pub(crate) mod session;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Answer, Endpoint, Finding, Item, Listing, Problem, ProblemKind};
use agent_locus_core::{Protocol, Request, Source, SourceId, Target, async_trait, without_secrets};
use agent_locus_net::Network;
use agent_locus_net::fetch::{Absence, Cause};
use agent_locus_net::http::about_url;
use agent_locus_net::walk::{Walk, timed_out};
use futures_util::future::join_all;
use smol_str::SmolStr;
use tokio::sync::Semaphore;
use tokio::time::{timeout, timeout_at};
use url::Url;

use self::handshake::{Handshake, Reply};
use self::known::{KnownServers, Server};
use self::server_info::ServerInfo;
use super::documents::content::Wanted;
use super::documents::locate::{self, Located};
use super::documents::{Format, target_url};
use super::{NOTHING_TO_SAY_FOR, nothing_to_say};
use crate::sources::common::address::is_a_leaf;

const MAX_SERVERS: usize = 128;
const MAX_HANDSHAKES_AT_ONCE: usize = 8;
/// An endpoint that is listed but is not there is likely to come, so it is soon asked again.
const LISTED_ABSENT_FOR: Duration = Duration::from_secs(60);

pub(super) struct McpProbe {
    pub(super) network: Network,
    /// The sources that say which endpoints a domain has.
    pub(super) other_sources: Vec<Arc<dyn Source>>,
}

#[async_trait]
impl Source for McpProbe {
    fn id(&self) -> SourceId {
        SourceId::MCP_PROBE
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
        let probe = Probe { walk: &walk, request, turns };
        let answer = match request.target.domain() {
            Some(_) => {
                probe.each(known::servers(&self.network, &self.other_sources, request).await).await
            }
            None => probe.bare_server().await.unwrap_or_else(Answer::failed),
        };
        walk.finish(answer)
    }
}

struct Probe<'a> {
    walk: &'a Walk<'a>,
    request: &'a Request,
    turns: Semaphore,
}

impl Probe<'_> {
    async fn each(&self, known: KnownServers) -> Answer {
        let KnownServers { mut servers, mut listing, is_private, not_found } = known;
        if servers.len() > MAX_SERVERS {
            let message = format!("only {MAX_SERVERS} of {} servers are probed", servers.len());
            listing = Listing::Failed(Problem::new(ProblemKind::TooLarge, message));
            servers.truncate(MAX_SERVERS);
        }
        // A server that is no longer listed may have moved to a URL that has not been probed yet.
        if let Some(wanted) = &self.request.items
            && wanted.iter().all(|key| servers.iter().any(|server| server.key == *key))
        {
            servers.retain(|server| wanted.contains(&server.key));
            listing = Listing::Unread;
        }
        let replies = join_all(servers.iter().map(|server| self.ask(&server.url, true))).await;

        let mut answer = Answer::new(listing, Vec::new());
        answer.is_private = is_private;
        answer.not_found = not_found;
        for (Server { key, url, listed }, reply) in servers.into_iter().zip(replies) {
            let item = match reply {
                Ok(Reply::Server(info)) => {
                    answer.is_private |= self.is_private(&info);
                    item_of(key, *info, listed, &url)
                }
                Ok(Reply::NotFound(problem)) => {
                    let mut item = absent_item(key, problem.clone());
                    item.not_found = Some(problem);
                    item
                }
                Ok(Reply::Gone(problem)) => absent_item(key, problem),
                Err(problem) => Item::new(key, problem),
            };
            answer.items.push(item);
        }
        answer
    }

    /// Nothing is posted to a URL that serves a document, or is named like one.
    async fn bare_server(&self) -> Result<Answer, Problem> {
        let url = target_url(self.request)?;
        if is_a_leaf(&url) {
            return Ok(nothing_to_say());
        }
        // A server may answer a GET with any status, with a note on itself, with a redirect that
        // the policy forbids, or with a stream that never ends, which must leave time for the handshake.
        let served = locate::at(self.walk, &url, Wanted::if_there(Format::Mcp));
        let missing_for = match timeout(self.request.budget / 2, served).await {
            Ok(Located::Agents(found, freshness))
                if found.agents.iter().any(|agent| !agent.endpoints.is_empty()) =>
            {
                return Ok(Answer::absent(freshness.ttl));
            }
            Ok(Located::Sibling(ttl)) => return Ok(Answer::absent(ttl)),
            Ok(Located::Failed(failure))
                if failure.status.is_none()
                    && !matches!(
                        failure.problem.kind,
                        ProblemKind::Timeout | ProblemKind::Forbidden
                    ) =>
            {
                return Err(failure.problem);
            }
            Ok(Located::Nothing(Absence { cause: Cause::NoAddress, ttl, .. })) => {
                return Ok(Answer::absent(ttl));
            }
            Ok(Located::Nothing(absence)) => Some(absence.ttl),
            _ => None,
        };

        let mut absent = Answer::absent(missing_for.unwrap_or(NOTHING_TO_SAY_FOR));
        let mut info = match self.ask(&url, missing_for.is_none()).await? {
            Reply::Server(info) => *info,
            Reply::NotFound(problem) => {
                absent.not_found = Some(problem);
                return Ok(absent);
            }
            Reply::Gone(_) => return Ok(absent),
        };
        if url.query().is_some() {
            let why =
                "the server answered 401 Unauthorized, so a key in the query string may be bad";
            info.mark_partial_if_locked(Problem::new(ProblemKind::Http, why));
        }
        let name = info.name.as_deref().or(url.host_str()).unwrap_or_default();
        let endpoint = Endpoint::new(without_secrets(info.url.as_str()));
        let agent = Agent::new(name, Protocol::Mcp, [endpoint]);
        let mut answer = Answer::new(Listing::Complete(info.freshness().ttl), Vec::new());
        answer.is_private = self.is_private(&info);
        answer.items.push(item_of("".into(), info, agent, &url));
        Ok(answer)
    }

    async fn ask(&self, url: &Url, may_be_sse: bool) -> Result<Reply, Problem> {
        let deadline = self.walk.deadline();
        let mut reply = match timeout_at(deadline, self.turns.acquire()).await {
            Ok(_turn) => Handshake { walk: self.walk, deadline, may_be_sse }.with(url).await,
            Err(_) => Err(timed_out()),
        };
        self.redact(url, &mut reply).await;
        let is_answered = matches!(reply, Ok(Reply::Server(_)));
        tracing::debug!(is_answered, "MCP handshake with {}", self.walk.loggable(url));
        match reply {
            Ok(Reply::NotFound(problem)) => Ok(Reply::NotFound(about_url(problem, url))),
            Ok(Reply::Gone(problem)) => Ok(Reply::Gone(about_url(problem, url))),
            Err(problem) => Err(about_url(problem, url)),
            server => server,
        }
    }

    /// A server's error may quote the credential that it was sent.
    async fn redact(&self, url: &Url, reply: &mut Result<Reply, Problem>) {
        let problems = match reply {
            Ok(Reply::Server(info)) => info.problems_mut().collect(),
            Ok(Reply::NotFound(problem) | Reply::Gone(problem)) | Err(problem) => vec![problem],
        };
        for problem in problems {
            // Only these kinds quote the server.
            if matches!(problem.kind, ProblemKind::Malformed | ProblemKind::NotAnAgent) {
                self.walk.redact_credentials(url, problem).await;
            }
        }
    }

    /// `cacheScope: private` forbids sharing between credentials, which views already keep apart.
    /// A URL's query string may be a credential too, and nobody has said that its answers may be stored.
    fn is_private(&self, info: &ServerInfo) -> bool {
        let has_secret_query =
            self.request.target.url().is_some_and(|given| given.query().is_some());
        info.has_private_scope && has_secret_query
    }
}

/// The item for `agent`, whose server has made `info` when it was asked at `url`.
fn item_of(key: SmolStr, info: ServerInfo, agent: Agent, url: &Url) -> Item {
    let (mut finding, notes) = info.into_finding(agent);
    if let Finding::Failed { problem, .. } = &mut finding {
        *problem = about_url(problem.clone(), url);
    }
    let mut item = Item::new(key, finding);
    item.notes = notes.into_iter().map(|note| about_url(note, url)).collect();
    item
}

fn absent_item(key: SmolStr, why: Problem) -> Item {
    let mut item = Item::new(key, Finding::Absent(LISTED_ABSENT_FOR));
    item.notes.push(why);
    item
}
