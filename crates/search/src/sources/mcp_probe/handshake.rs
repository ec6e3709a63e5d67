//! Finding out whether there is an MCP server at a URL.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind};
use agent_locus_net::walk::{Walk, timed_out};
use reqwest::{Client, StatusCode};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::error::{Challenge, McpError};
use super::oauth;
use super::sender::Sender;
use super::server_info::ServerInfo;
use super::session::{MAX_REDIRECTS, MAX_WAIT_FOR_DISCOVER, McpSession};
use super::transport::speaks_old_sse;
use crate::sources::common::address::suggests_mcp;

/// A server on the old transport sends its first event at once.
const MAX_WAIT_FOR_SSE: Duration = Duration::from_secs(5);

/// What a handshake has shown. Anything that is not known to be one of these is a failure.
pub(super) enum Reply {
    Server(Box<ServerInfo>),
    /// A 404, or another reply that says that there is no server. A site that is being redeployed
    /// gives these too.
    NotFound(Problem),
    /// A 410.
    Gone(Problem),
}

pub(super) struct Handshake<'a> {
    pub(super) walk: &'a Walk<'a>,
    pub(super) deadline: Instant,
    /// False if a GET of the URL has just found nothing, so that no event stream is there.
    pub(super) may_be_sse: bool,
}

/// The last request of a handshake, after any redirects.
struct Attempt {
    url: Url,
    client: Client,
    result: Result<McpSession, McpError>,
}

impl Handshake<'_> {
    pub(super) async fn with(&self, given: &Url) -> Result<Reply, Problem> {
        let attempt = timeout_at(self.deadline, self.connect(given)).await;
        let Attempt { url, client, result } = attempt.map_err(|_| timed_out())??;
        let error = match result {
            Ok(session) => {
                let judge = |error: &McpError| self.wanted_auth(&url, error, true);
                let info = ServerInfo::read(&session, url.clone(), self.time_left(), judge).await?;
                return Ok(self.with_oauth(info).await);
            }
            Err(error) => error,
        };

        let has_sign = self.is_listed() || suggests_mcp(&url);
        let problem = match self.wanted_auth(&url, &error, has_sign) {
            Ok(auth) => return Ok(self.with_oauth(ServerInfo::needing_auth(url, auth)).await),
            Err(problem) => problem,
        };
        let is_redirected = url != *given;
        if (self.may_be_sse || is_redirected) && error.may_be_of_an_sse_server() {
            let wait = MAX_WAIT_FOR_SSE.min(self.time_left());
            match timeout(wait, speaks_old_sse(self.walk.network(), &client, &url))
                .await
                .map_err(|_| timed_out())?
            {
                Ok(true) => return Ok(Reply::Server(ServerInfo::over_sse(url).into())),
                Err(of_get) if error.denies_mcp(has_sign) && !of_get.denies_mcp(has_sign) => {
                    return Err(of_get.problem());
                }
                Ok(false) | Err(_) => {}
            }
        }

        // What was redirected to may be a page for maintenance or for signing in.
        if is_redirected && (has_sign || suggests_mcp(given)) {
            return Err(problem.about(format_args!("it redirects to {}", url.path())));
        }
        let denial = format!("it does not answer the MCP handshake: {}", problem.message);
        let is_404 = matches!(error, McpError::Status(StatusCode::NOT_FOUND, _));
        let kind = if is_404 { ProblemKind::Missing } else { ProblemKind::NotAnAgent };
        let denial = Problem::new(kind, denial);
        if matches!(error, McpError::Status(StatusCode::GONE, _)) {
            Ok(Reply::Gone(denial))
        } else if error.denies_mcp(has_sign) {
            Ok(Reply::NotFound(denial))
        } else {
            Err(problem)
        }
    }

    /// Adds the issuer and the scopes of a server that has asked for authentication.
    async fn with_oauth(&self, mut info: ServerInfo) -> Reply {
        if let Some(challenge) = &info.challenge {
            match Box::pin(oauth::details(self.walk, &info.url, &challenge.headers)).await {
                Ok(details) => info.oauth = details,
                Err(problem) => info.notes.push(problem.about("its OAuth metadata")),
            }
        }
        Reply::Server(info.into())
    }

    async fn connect(&self, given: &Url) -> Result<Attempt, Problem> {
        let mut url = given.clone();
        let mut redirects = 0;
        loop {
            // Each URL has its own check against the policy, and its own credentials.
            let client = self.walk.client_for(&url).await?;
            let wait_for_discover = MAX_WAIT_FOR_DISCOVER.min(self.time_left() / 2);
            let sender = Sender::Direct(client.clone());
            let result =
                McpSession::over(&sender, self.walk.network(), &url, wait_for_discover).await;
            match result.as_ref().err().and_then(|error| self.destination(&url, error)) {
                Some(next) if redirects < MAX_REDIRECTS => url = next,
                _ => return Ok(Attempt { url, client, result }),
            }
            redirects += 1;
        }
    }

    /// A listed endpoint keeps its published URL, so only redirects that a caller follows will do.
    fn destination(&self, from: &Url, error: &McpError) -> Option<Url> {
        let elsewhere = || error.permanent_redirect().filter(|_| !self.is_listed());
        error.redirect_within_origin(from).or_else(elsewhere)
    }

    /// The authentication that the server wants, if that is all that `error` says.
    ///
    /// A 401 to a credential says only that the credential is bad, perhaps for a moment.
    fn wanted_auth(
        &self,
        url: &Url,
        error: &McpError,
        has_sign: bool,
    ) -> Result<Challenge, Problem> {
        if let Some((status, headers)) = error.response() {
            self.walk.obey_retry_after(url, status, headers);
        }
        let auth = error.wanted_auth(has_sign).filter(|_| !self.walk.authenticates(url));
        auth.ok_or_else(|| error.problem())
    }

    /// A domain's endpoints are those that a record or a card lists as MCP.
    fn is_listed(&self) -> bool {
        self.walk.request.target.domain().is_some()
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}
