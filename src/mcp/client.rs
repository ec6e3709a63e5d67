//! Requests to MCP servers, in sessions that a tenant keeps between calls.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::Outcome;
use futures_util::future::join_all;
use rmcp::ServiceError;
use tokio::time::timeout;
use url::Url;

use super::McpSession;
use super::error::{Failed, is_usable_after};
use super::routed::connect_routed;
use crate::Locus;
use crate::router::{Route, Router};

/// Long enough for a server to restart, or for a move to be found. A model can do better than wait longer.
const CONNECT_TIME: Duration = Duration::from_secs(4);
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
const CLOSE_TIME: Duration = Duration::from_secs(2);

/// Which session a request is made in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handshake {
    /// The one that is kept, if there is one.
    Reused,
    /// A new one, for what the server now says of itself. One that is kept stays, and is used
    /// instead if it has state, on which the server's lists may depend.
    Fresh,
}

/// Where a session leads.
#[derive(Clone)]
pub enum Destination {
    /// To an agent, through the router, which fails over and reports each outcome.
    Route(Arc<Route>),
    /// To one address, which may be only where a publisher's could.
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

/// Makes requests in the sessions of a router's tenant.
#[derive(Clone, Copy)]
pub struct McpClient<'a>(pub &'a Router);

impl<'a> McpClient<'a> {
    /// Whether a session with `destination` is open.
    pub fn has_session(self, destination: &Destination) -> bool {
        self.locus().tenant.mcp_sessions.get(&destination.key()).is_some()
    }

    /// Makes `request`, and makes it again in a new session only if the server has lost the old one.
    pub async fn request<T, F: Future<Output = Result<T, ServiceError>>>(
        self,
        destination: &Destination,
        handshake: Handshake,
        request: &impl Fn(Arc<McpSession>) -> F,
    ) -> Result<T, Failed> {
        let tenant = &self.locus().tenant;
        let sessions = &tenant.mcp_sessions;
        let key = destination.key();
        if let Some(kept) = sessions.get(&key) {
            if handshake == Handshake::Fresh && !kept.has_state() {
                return Ok(request(self.open(destination).await?.into()).await?);
            }
            if kept.server().is_transport_closed() {
                sessions.remove(&key, &kept);
            } else {
                match self.make(request, &key, &kept).await {
                    Err(error) if kept.is_obsolete(&error) => sessions.remove(&key, &kept),
                    result => return result.map_err(Failed::from),
                }
            }
        }
        if let Some(sweeping) = sessions.start_sweeping() {
            tenant.cache.spawn(sweeping);
        }
        let session = sessions.get_or_open(&key, || self.open(destination)).await?;
        Ok(self.make(request, &key, &session).await?)
    }

    /// Closes the sessions that no call is using. One that is in use closes after its call.
    pub async fn close(self) {
        let unused = self.locus().tenant.mcp_sessions.take_unused();
        if !unused.is_empty() {
            _ = timeout(CLOSE_TIME, join_all(unused.into_iter().map(McpSession::close))).await;
        }
    }

    /// After a failure that casts doubt on the session, the next call's handshake finds out what is there.
    async fn make<T, F: Future<Output = Result<T, ServiceError>>>(
        self,
        request: &impl Fn(Arc<McpSession>) -> F,
        key: &str,
        session: &Arc<McpSession>,
    ) -> Result<T, ServiceError> {
        let error = match request(Arc::clone(session)).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        if !is_usable_after(session, &error).await {
            self.locus().tenant.mcp_sessions.remove(key, session);
        }
        Err(error)
    }

    /// The handshake starts at once, on a runtime that never stands still. It ends on time even if its
    /// callers have left, and the session's own tasks stay there.
    fn open(
        self,
        destination: &Destination,
    ) -> impl Future<Output = Result<McpSession, Failed>> + Send + use<> {
        let router = self.0.clone();
        let destination = destination.clone();
        let connecting = async move {
            let locus = router.locus();
            locus.process.runtime.wake();
            match &destination {
                Destination::Route(route) => connect_routed(&router, route, CONNECT_TIME).await,
                Destination::Url(url) => McpSession::open(&locus.tenant.network, url).await,
            }
        };
        let running = async { timeout(HANDSHAKE_TIME, Box::pin(connecting)).await };
        let running = self.locus().tenant.cache.run(running);
        async {
            let Some(Ok(connected)) = running.await else {
                let cause =
                    format!("no reply to the MCP handshake in {} s", HANDSHAKE_TIME.as_secs());
                return Err(Failed::not_sent(Outcome::Timeout, cause));
            };
            connected.map_err(|failure| Failed::not_sent(failure.outcome, failure.cause))
        }
    }

    fn locus(self) -> &'a Locus {
        self.0.locus()
    }
}
