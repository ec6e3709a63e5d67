//! Calls to other MCP servers: approved, bounded in time and number, and made in sessions that are kept.

mod error;
mod listings;
mod reports;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use agent_locus::mcp::{self, McpSession};
use agent_locus::router::{Route, Router};
use agent_locus::{Agent, Locus, Outcome, Query};
use futures_util::future::{join, join_all};
use rmcp::ServiceError;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use url::Url;

pub(crate) use self::error::CallError;
use self::error::{Failed, is_usable_after};
use self::listings::Listings;
use self::reports::Reports;
use self::sessions::Sessions;
use crate::Error;
use crate::route::mcp_route;

const MAX_AT_ONCE: usize = 256;
/// Long enough for a server to restart, or for a move to be found. A model can do better than wait longer.
const CONNECT_TIME: Duration = Duration::from_secs(4);
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
const CALL_TIME: Duration = Duration::from_secs(120);
const CLOSE_TIME: Duration = Duration::from_secs(2);

/// A server, as a model names it.
#[derive(Clone, Copy)]
pub(crate) enum ServerName<'a> {
    Agent(&'a str),
    Url(&'a str),
}

/// Which session a request is made in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Handshake {
    /// The one that is kept, if there is one.
    Reused,
    /// A new one, for what the server now says of itself. One that is kept stays, and is used
    /// instead if it has state, on which the server's lists may depend.
    Fresh,
}

/// Where a session leads.
#[derive(Clone)]
enum Destination {
    /// To an agent, through the router, which fails over and reports each outcome.
    Route(Arc<Route>),
    /// To one address.
    Url(Url),
}

impl Destination {
    fn key(&self) -> String {
        match self {
            Self::Route(route) => route.to_string(),
            Self::Url(url) => url.to_string(),
        }
    }
}

pub(crate) struct Remotes {
    locus: Locus,
    router: Router,
    room: Semaphore,
    listings: Listings,
    sessions: Sessions<McpSession>,
    reports: Reports,
}

impl Remotes {
    pub(crate) fn new(locus: Locus, router: Router) -> Self {
        Self {
            reports: Reports::start(locus.clone()),
            locus,
            router,
            room: Semaphore::new(MAX_AT_ONCE),
            listings: Listings::default(),
            sessions: Sessions::new(),
        }
    }

    /// Remembers that `query` has found `agents`, so that calls to their URLs can follow them.
    pub(crate) fn remember(&self, query: &Query, agents: &[Arc<Agent>]) {
        self.listings.add(query, agents);
    }

    /// `url`, unless there is an allow-list that does not approve the server there.
    pub(crate) async fn approve(&self, url: &str) -> Result<Url, Error> {
        let url = parse_url(url)?;
        let publisher = self.listings.publisher(&url);
        let approval = mcp::approve(&self.locus, &url, publisher.as_ref()).await;
        approval.map_err(|problem| Error::new(problem.message))?;
        Ok(url)
    }

    /// Makes `request` in a session with `server`. `judge` says how a reply went.
    pub(crate) async fn call<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        server: ServerName<'_>,
        handshake: Handshake,
        request: impl Fn(Arc<McpSession>) -> F,
        judge: impl Fn(&T) -> Outcome,
    ) -> Result<T, CallError> {
        // Waiting for room would let slow servers hold up calls to others.
        let _place = self.room.try_acquire().map_err(|_| {
            CallError::NotSent(format!("{MAX_AT_ONCE} remote calls are in flight; try again later"))
        })?;
        let destinations = self.destinations(server).await;
        let (first, fallback) = destinations.map_err(|it| CallError::NotSent(it.to_string()))?;

        match (self.call_at(&first, handshake, &request, &judge).await, fallback) {
            (Err(CallError::NotSent(_)), Some(fallback)) => {
                self.call_at(&fallback, handshake, &request, &judge).await
            }
            (result, _) => result,
        }
    }

    /// Closes the sessions that no call is using, and reports the outcomes that are waiting.
    pub(crate) async fn close(&self) {
        let closing = join_all(self.sessions.take_unused().into_iter().map(McpSession::close));
        _ = join(timeout(CLOSE_TIME, closing), self.reports.finish()).await;
    }

    /// Where to call `server`, and where else if the call cannot be sent there.
    async fn destinations(
        &self,
        server: ServerName<'_>,
    ) -> Result<(Destination, Option<Destination>), Error> {
        let url = match server {
            ServerName::Url(url) => self.approve(url).await?,
            ServerName::Agent(agent) => {
                return Ok((Destination::Route(mcp_route(&self.locus, agent)?.into()), None));
            }
        };
        let route = self.listings.route(&url).filter(|_| !self.has_configured_origin(&url));
        // The server may keep state in a session that was opened before the URL was listed.
        let has_session = self.sessions.get(url.as_str()).is_some();
        let direct = Destination::Url(url);
        Ok(match route.map(Destination::Route) {
            Some(routed) if !has_session => (routed, Some(direct)),
            routed => (direct, routed),
        })
    }

    /// The router may reach such an origin without an allowance, which a model's URL must not.
    fn has_configured_origin(&self, url: &Url) -> bool {
        let agents = mcp::configured_agents(&self.locus).iter();
        agents.flat_map(|agent| agent.urls()).any(|configured| configured.origin() == url.origin())
    }

    async fn call_at<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        destination: &Destination,
        handshake: Handshake,
        request: &impl Fn(Arc<McpSession>) -> F,
        judge: &impl Fn(&T) -> Outcome,
    ) -> Result<T, CallError> {
        // A tool may take as long as it likes, so running out of our own time is not reported.
        let calling = self.in_session(destination, handshake, request);
        let Ok(result) = timeout(CALL_TIME, calling).await else {
            return Err(CallError::MaybeSent(format!("no reply in {} s", CALL_TIME.as_secs())));
        };
        if let Destination::Url(url) = destination {
            self.reports.send(url, result.as_ref().map_or_else(|it| it.outcome, judge));
        }
        result.map_err(|failed| failed.error)
    }

    async fn in_session<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        destination: &Destination,
        handshake: Handshake,
        request: &impl Fn(Arc<McpSession>) -> F,
    ) -> Result<T, Failed> {
        let key = destination.key();
        let opening = || open(self.locus.clone(), self.router.clone(), destination.clone());
        if let Some(kept) = self.sessions.get(&key) {
            if handshake == Handshake::Fresh && !kept.has_state() {
                return Ok(request(opening().await?.into()).await?);
            }
            if kept.server().is_transport_closed() {
                self.sessions.remove(&key, &kept);
            } else {
                match self.make(request, &key, &kept).await {
                    Err(error) if kept.is_obsolete(&error) => self.sessions.remove(&key, &kept),
                    result => return result.map_err(Failed::from),
                }
            }
        }
        let session = self.sessions.get_or_open(&key, opening()).await?;
        Ok(self.make(request, &key, &session).await?)
    }

    /// After a failure that casts doubt on the session, the next call's handshake finds out what is there.
    async fn make<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        request: &impl Fn(Arc<McpSession>) -> F,
        key: &str,
        session: &Arc<McpSession>,
    ) -> Result<T, ServiceError> {
        let error = match request(Arc::clone(session)).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        if !is_usable_after(session, &error).await {
            self.sessions.remove(key, session);
        }
        Err(error)
    }
}

async fn open(
    locus: Locus,
    router: Router,
    destination: Destination,
) -> Result<McpSession, Failed> {
    let connecting = async {
        match &destination {
            Destination::Route(route) => {
                mcp::connect_routed(&locus, router, route, CONNECT_TIME).await
            }
            Destination::Url(url) => mcp::connect(&locus, url).await,
        }
    };
    let Ok(connected) = timeout(HANDSHAKE_TIME, Box::pin(connecting)).await else {
        let cause = format!("no reply to the MCP handshake in {} s", HANDSHAKE_TIME.as_secs());
        return Err(Failed::not_sent(Outcome::Timeout, cause));
    };
    connected.map_err(|failure| Failed::not_sent(failure.outcome, failure.cause))
}

pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    Url::parse(text.trim()).map_err(|error| Error::new(format_args!("it is not a URL: {error}")))
}
