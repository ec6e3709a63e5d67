//! Why a routed request has no reply from its agent.

use std::fmt;

use agent_locus_cache::Discovery;
use agent_locus_core::{Delivery, Outcome, ProblemKind, printable};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use serde_json::json;

use super::Body;
use crate::failover::is_forbidden;

/// Why a routed request has no reply from its agent, or only part of one. An agent's own error
/// status is a reply.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Box<crate::Error>>,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The route, or the path after it, cannot be understood.
    BadRequest,
    /// The request's own body ended in an error.
    RequestBody,
    /// There is definitely no such agent.
    NoMatch,
    /// No agent was found, but a failure may be hiding one.
    Inconclusive,
    /// The address policy forbids the agent's endpoint, or the caller's credentials may not go there.
    Refused,
    /// No connection could be made.
    Unreachable,
    /// The agent was not found, or no connection was made, in the time allowed.
    ConnectTimeout,
    /// The request was sent, and the reply did not come in the time allowed.
    Timeout,
    /// The request was sent, and the connection was lost before or during the reply.
    Interrupted,
    /// The reply is longer than the caller allows, or is not the JSON that it expects.
    BadReply,
    /// The handle has been shut down.
    ShutDown,
}

impl ErrorKind {
    /// Every kind, as for the labels of a metric.
    pub const ALL: &[Self] = &[
        Self::BadRequest,
        Self::RequestBody,
        Self::NoMatch,
        Self::Inconclusive,
        Self::Refused,
        Self::Unreachable,
        Self::ConnectTimeout,
        Self::Timeout,
        Self::Interrupted,
        Self::BadReply,
        Self::ShutDown,
    ];

    /// Its name in a problem document, such as `no-match`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRequest => "bad-request",
            Self::RequestBody => "request-body",
            Self::NoMatch => "no-match",
            Self::Inconclusive => "inconclusive",
            Self::Refused => "refused",
            Self::Unreachable => "unreachable",
            Self::ConnectTimeout => "connect-timeout",
            Self::Timeout => "timeout",
            Self::Interrupted => "interrupted",
            Self::BadReply => "bad-reply",
            Self::ShutDown => "shut-down",
        }
    }

    /// Whether the request can have reached its agent.
    #[cfg(feature = "probe")]
    pub(crate) fn delivery(self) -> Delivery {
        match self {
            Self::RequestBody | Self::Timeout | Self::Interrupted | Self::BadReply => {
                Delivery::Maybe
            }
            Self::BadRequest
            | Self::NoMatch
            | Self::Inconclusive
            | Self::Refused
            | Self::Unreachable
            | Self::ConnectTimeout
            | Self::ShutDown => Delivery::NotSent,
        }
    }

    /// No agent is a 502, not a 404: an MCP client would take that for the end of its session.
    fn status(self) -> StatusCode {
        match self {
            Self::BadRequest | Self::RequestBody => StatusCode::BAD_REQUEST,
            Self::NoMatch | Self::Refused | Self::Interrupted | Self::BadReply => {
                StatusCode::BAD_GATEWAY
            }
            Self::Inconclusive | Self::Unreachable | Self::ShutDown => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::ConnectTimeout | Self::Timeout => StatusCode::GATEWAY_TIMEOUT,
        }
    }
}

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What was found in place of an agent, if that is what went wrong.
    pub fn discovery(&self) -> Option<&Discovery> {
        self.cause.as_ref()?.discovery()
    }

    /// The error of the look-up or of the call behind it, if there was one.
    pub fn into_cause(self) -> Option<crate::Error> {
        self.cause.map(|cause| *cause)
    }

    /// The error as a problem document (RFC 9457).
    pub fn into_response(self) -> Response<Body> {
        let status = self.kind.status();
        let problem = json!({
            "title": status.canonical_reason(),
            "status": status.as_u16(),
            "detail": self.message,
            "kind": self.kind.as_str(),
        });
        let mut response = Response::new(Body::about(&self, problem.to_string()));
        *response.status_mut() = status;
        let media_type = HeaderValue::from_static("application/problem+json");
        response.headers_mut().insert(CONTENT_TYPE, media_type);
        response
    }

    pub(super) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: printable(&message.to_string()).into_owned(), cause: None }
    }

    pub(super) fn bad_request(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::BadRequest, message)
    }

    pub(super) fn request_body(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::RequestBody, format!("the request's body could not be read: {cause}"))
    }
}

impl From<crate::Error> for Error {
    fn from(cause: crate::Error) -> Self {
        use crate::Error::{Call, Inconclusive, NoMatch, ShutDown};

        let kind = match &cause {
            NoMatch(found) | Inconclusive(found)
                if found.problems.iter().any(|it| it.kind == ProblemKind::Forbidden) =>
            {
                ErrorKind::Refused
            }
            NoMatch(_) => ErrorKind::NoMatch,
            Inconclusive(_) => ErrorKind::Inconclusive,
            ShutDown => ErrorKind::ShutDown,
            Call { failure, .. } if is_forbidden(failure) => ErrorKind::Refused,
            Call { failure, .. } => {
                let is_timeout = failure.is_own_timeout || failure.outcome == Outcome::Timeout;
                match (failure.delivery, is_timeout) {
                    (Delivery::NotSent, false) => ErrorKind::Unreachable,
                    (Delivery::NotSent, true) => ErrorKind::ConnectTimeout,
                    (Delivery::Maybe, false) => ErrorKind::Interrupted,
                    (Delivery::Maybe, true) => ErrorKind::Timeout,
                }
            }
            _ => ErrorKind::BadRequest,
        };
        let error = Self::new(kind, &cause);
        Self { cause: Some(Box::new(cause)), ..error }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
