//! Why a request to an MCP server got no result, and what that says about the server.

use agent_locus_core::{Failure, Outcome, Problem, ProblemKind, without_secrets};
use agent_locus_net::http::{Failure as HttpError, SendError, explain};
use agent_locus_net::walk::timed_out;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use rmcp::model::{ErrorCode, ErrorData};
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use smol_str::SmolStr;
use url::Url;

use crate::sources::common::address::has_word;
use crate::sources::common::auth;

/// The JSON-RPC error that stands in for a streamed reply which is over the size limit.
/// rmcp would report only that the stream had closed.
pub(super) const REPLY_TOO_LONG: ErrorCode = ErrorCode(-31_413);

/// Its messages never quote a URL's query string, which may be a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.problem().message)]
pub(super) enum McpError {
    /// An error status, with the reply's headers.
    Status(StatusCode, Box<HeaderMap>),
    /// A 400 which says that the server does not know the session or its revision.
    UnknownSession,
    /// A redirect that the HTTP client has not followed.
    Redirect(StatusCode, Box<Url>),
    /// A JSON-RPC error.
    Rpc(ErrorCode, String),
    /// A success status with an HTML page.
    WebPage,
    /// A success status with any other body that is not the reply that was asked for.
    UnexpectedReply,
    /// No connection was made.
    NotConnected(Problem),
    /// A credential could not be had, which says nothing about the server.
    NoCredential(Problem),
    /// The connection broke.
    Dropped(Problem),
    /// The server accepted `initialize`, so it is one, and then refused the notification that follows.
    AfterInitialize(Box<Self>),
    /// Anything else.
    Other(Problem),
}

/// A server's demand for authentication.
pub(super) struct Challenge {
    /// Such as `oauth2` or `bearer`.
    pub(super) kind: SmolStr,
    /// Those of its 401.
    pub(super) headers: HeaderMap,
}

impl McpError {
    /// The error to report when `server/discover` has failed with `self`, and `initialize` with `later`.
    ///
    /// A server that speaks only the newer protocol rejects `initialize` even when it is well.
    pub(super) fn or_later(self, later: Self) -> Self {
        if later.denies_mcp(false) && !self.denies_mcp(false) { self } else { later }
    }

    /// Whether this reply to the handshake says that there is no MCP server at the URL.
    ///
    /// `has_sign_of_mcp` is whether anything else suggests that there is one. Without such a sign,
    /// the usual ways in which sites and APIs reject a POST count too. Nothing else ever does.
    pub(super) fn denies_mcp(&self, has_sign_of_mcp: bool) -> bool {
        match self {
            Self::WebPage | Self::Rpc(ErrorCode::METHOD_NOT_FOUND, _) => true,
            Self::Status(status, _) if matches!(status.as_u16(), 404 | 405 | 410) => true,
            _ if has_sign_of_mcp => false,
            Self::Status(status, _) => matches!(status.as_u16(), 400 | 403 | 406 | 415 | 422 | 501),
            Self::Rpc(code, _) => {
                matches!(*code, ErrorCode::INVALID_REQUEST | ErrorCode::INVALID_PARAMS)
            }
            Self::Redirect(..) | Self::UnexpectedReply => true,
            _ => false,
        }
    }

    /// Whether `initialize` is worth trying after `server/discover` has failed in this way.
    pub(super) fn may_be_of_an_older_server(&self) -> bool {
        match self {
            Self::NotConnected(_) | Self::NoCredential(_) | Self::Redirect(..) => false,
            Self::Status(status, headers) => {
                *status != StatusCode::TOO_MANY_REQUESTS && !headers.contains_key(RETRY_AFTER)
            }
            _ => true,
        }
    }

    /// Whether a server on the old HTTP+SSE transport may answer a POST in this way.
    pub(super) fn may_be_of_an_sse_server(&self) -> bool {
        match self {
            Self::Status(status, _) => matches!(status.as_u16(), 400 | 404 | 405),
            Self::WebPage | Self::Dropped(_) => true,
            _ => false,
        }
    }

    /// The status and headers, if an error status is what went wrong.
    pub(super) fn response(&self) -> Option<(StatusCode, &HeaderMap)> {
        match self {
            Self::Status(status, headers) => Some((*status, headers)),
            Self::AfterInitialize(error) => error.response(),
            _ => None,
        }
    }

    /// The authentication that is wanted, if this is a 401 from an MCP server.
    /// Any site may answer 401, so that takes a sign of MCP, here or in the challenge.
    pub(super) fn wanted_auth(&self, has_sign_of_mcp: bool) -> Option<Challenge> {
        let (StatusCode::UNAUTHORIZED, headers) = self.response()? else { return None };
        let challenge = headers.get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
        let challenge = challenge.unwrap_or_default();
        let of_kind = |kind| Challenge { kind, headers: headers.clone() };
        if challenge.contains("resource_metadata") {
            return Some(of_kind("oauth2".into()));
        }
        let is_mcp = has_sign_of_mcp
            || has_word(challenge, "mcp")
            || matches!(self, Self::AfterInitialize(_));
        is_mcp
            .then(|| of_kind(auth::kind(challenge.split_whitespace().next().unwrap_or("unknown"))))
    }

    /// Where to repeat a handshake that `from` has redirected, if that is on the same origin.
    pub(super) fn redirect_within_origin(&self, from: &Url) -> Option<Url> {
        let Self::Redirect(status, to) = self else { return None };
        // A server behind a TLS proxy takes itself to be on plain HTTP, and redirects there.
        let is_behind_proxy = to.scheme() == "http" && from.scheme() == "https";
        let is_within =
            to.origin() == from.origin() || (is_behind_proxy && to.host() == from.host());
        let mut next = from.clone();
        next.set_path(to.path());
        next.set_query(to.query());
        (is_within && *status != StatusCode::SEE_OTHER && next != *from).then_some(next)
    }

    /// Where the server has moved for good, on whichever origin.
    pub(super) fn permanent_redirect(&self) -> Option<Url> {
        match self {
            Self::Redirect(StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT, to) => {
                Some(Url::clone(to))
            }
            _ => None,
        }
    }

    pub(super) fn problem(&self) -> Problem {
        match self {
            Self::Status(StatusCode::UNAUTHORIZED, _) => {
                let detail = ", so valid credentials are needed";
                HttpError::status(StatusCode::UNAUTHORIZED, detail).problem
            }
            Self::Status(status, _) => HttpError::status(*status, "").problem,
            Self::UnknownSession => {
                HttpError::status(StatusCode::BAD_REQUEST, ", and does not know the session")
                    .problem
            }
            Self::Redirect(status, to) => {
                let detail = format!(", with a redirect to {}", without_secrets(to.as_str()));
                HttpError::status(*status, &detail).problem
            }
            Self::Rpc(REPLY_TOO_LONG, message) => Problem::new(ProblemKind::TooLarge, message),
            Self::Rpc(ErrorCode(code), message) => Problem::new(
                ProblemKind::Malformed,
                format!("the server answered with the JSON-RPC error {code}: {message}"),
            ),
            Self::WebPage => Problem::new(ProblemKind::Malformed, "the reply is a web page"),
            Self::UnexpectedReply => {
                Problem::new(ProblemKind::Malformed, "the reply is not what MCP calls for")
            }
            Self::AfterInitialize(error) => error.problem().about("notifications/initialized"),
            Self::NotConnected(problem)
            | Self::NoCredential(problem)
            | Self::Dropped(problem)
            | Self::Other(problem) => problem.clone(),
        }
    }

    fn outcome(&self) -> Outcome {
        match self {
            Self::Status(status, _) | Self::Redirect(status, _) => {
                Outcome::from_status(status.as_u16())
            }
            Self::Rpc(..) | Self::UnknownSession => Outcome::AppError,
            Self::WebPage | Self::UnexpectedReply => Outcome::WrongProtocol,
            Self::NoCredential(_) => Outcome::Unauthorized,
            Self::Dropped(_) => Outcome::ServerError,
            Self::AfterInitialize(error) => error.outcome(),
            Self::NotConnected(problem) | Self::Other(problem) => match problem.kind {
                ProblemKind::Dns | ProblemKind::Missing | ProblemKind::Unreachable => {
                    Outcome::Unreachable
                }
                ProblemKind::Timeout => Outcome::Timeout,
                // Our own policy and limits are no fault of the address.
                _ => Outcome::AppError,
            },
        }
    }

    /// The failure of a request on a session. The request may have been acted on.
    pub(super) fn into_request_failure(self) -> Failure {
        Failure::new(self.outcome(), self.to_string())
    }

    /// The failure of a handshake, which comes before anything that can be acted on.
    pub(super) fn into_handshake_failure(self) -> Failure {
        let outcome = match self {
            Self::Rpc(ErrorCode::METHOD_NOT_FOUND, _) => Outcome::WrongProtocol,
            // No tool has been asked yet, so a replica may do better.
            Self::Rpc(..) => Outcome::ServerError,
            _ => self.outcome(),
        };
        Failure::new(outcome, format!("the MCP handshake failed: {self}")).not_sent()
    }

    fn closed() -> Self {
        let message = "the connection closed before the reply";
        Self::Dropped(Problem::new(ProblemKind::Unreachable, message))
    }
}

impl From<reqwest::Error> for McpError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let problem = explain("the request failed", &error);
        if error.is_connect() {
            Self::NotConnected(problem)
        } else if error.is_redirect() {
            Self::Other(Problem::new(ProblemKind::Http, problem.message))
        } else {
            Self::Dropped(problem)
        }
    }
}

impl From<SendError> for McpError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Credential(problem) => Self::NoCredential(problem),
            SendError::Request(error) => error.into(),
        }
    }
}

impl From<&ErrorData> for McpError {
    fn from(error: &ErrorData) -> Self {
        Self::Rpc(error.code, error.message.to_string())
    }
}

impl From<&ClientInitializeError> for McpError {
    fn from(error: &ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::closed(),
            ClientInitializeError::ExpectedInitResult(_)
            | ClientInitializeError::ResponseDecode { .. } => Self::UnexpectedReply,
            _ => Self::Other(Problem::new(ProblemKind::Malformed, error.to_string())),
        }
    }
}

impl From<&ServiceError> for McpError {
    fn from(error: &ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::Timeout { .. } => Self::Other(timed_out()),
            _ => Self::Other(Problem::new(ProblemKind::Malformed, error.to_string())),
        }
    }
}

impl From<&DynamicTransportError> for McpError {
    fn from(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(error)) => error.clone(),
            Some(StreamableHttpError::ReinitializationFailed(error)) => error.into(),
            Some(StreamableHttpError::SessionExpired) => {
                Self::Status(StatusCode::NOT_FOUND, Box::default())
            }
            _ => Self::closed(),
        }
    }
}
