//! Calls to other MCP servers: approved, bounded in time and number, and made in sessions that are kept.

mod listings;
mod reports;

use std::sync::Arc;
use std::time::Duration;

use agent_locus::mcp::{self, Destination, McpClient, McpSession};
pub(crate) use agent_locus::mcp::{CallError, Handshake};
use agent_locus::router::Router;
use agent_locus::{Agent, Locus, Outcome, Query, ToolRef, ToolResult};
use futures_util::future::join;
use rmcp::ServiceError;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use url::Url;

use self::listings::Listings;
use self::reports::Reports;
use crate::Error;
use crate::route::mcp_route;

const MAX_AT_ONCE: usize = 256;
const CALL_TIME: Duration = Duration::from_secs(120);

/// A server, as a model names it.
#[derive(Clone, Copy)]
pub(crate) enum ServerName<'a> {
    Agent(&'a str),
    Url(&'a str),
}

pub(crate) struct Remotes {
    locus: Locus,
    router: Router,
    room: Semaphore,
    listings: Listings,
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
        let _place = self.take_place().map_err(|it| CallError::NotSent(it.to_string()))?;
        let destinations = self.destinations(server).await;
        let (first, fallback) = destinations.map_err(|it| CallError::NotSent(it.to_string()))?;

        match (self.call_at(&first, handshake, &request, &judge).await, fallback) {
            (Err(CallError::NotSent(_)), Some(fallback)) => {
                self.call_at(&fallback, handshake, &request, &judge).await
            }
            (result, _) => result,
        }
    }

    /// Calls a tool of any protocol.
    pub(crate) async fn call_tool(
        &self,
        tool: ToolRef,
        arguments: Value,
    ) -> Result<ToolResult, Error> {
        let _place = self.take_place()?;
        mcp::call_through(&self.router, tool, arguments, CALL_TIME).await.map_err(Error::new)
    }

    /// Waiting for room would let slow servers hold up calls to others.
    fn take_place(&self) -> Result<SemaphorePermit<'_>, Error> {
        let full = |_| {
            Error::new(format_args!("{MAX_AT_ONCE} remote calls are in flight; try again later"))
        };
        self.room.try_acquire().map_err(full)
    }

    /// Closes the sessions that no call is using, and reports the outcomes that are waiting.
    pub(crate) async fn close(&self) {
        join(McpClient(&self.router).close(), self.reports.finish()).await;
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
        let direct = Destination::Url(url);
        // The server may keep state in a session that was opened before the URL was listed.
        let has_session = McpClient(&self.router).has_session(&direct);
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
        let calling = McpClient(&self.router).request(destination, handshake, request);
        let Ok(result) = timeout(CALL_TIME, calling).await else {
            return Err(CallError::MaybeSent(format!("no reply in {} s", CALL_TIME.as_secs())));
        };
        if let Destination::Url(url) = destination {
            self.reports.send(url, result.as_ref().map_or_else(|it| it.outcome, judge));
        }
        result.map_err(|failed| failed.error)
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    Url::parse(text.trim()).map_err(|error| Error::new(format_args!("it is not a URL: {error}")))
}
