//! The responses that the server makes itself.

use std::error::Error;
use std::fmt::Display;

use agent_locus::printable;
use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full};
use serde_json::json;

pub(crate) type Response = http::Response<UnsyncBoxBody<Bytes, Box<dyn Error + Send + Sync>>>;

/// A 200 with all of its body.
pub(crate) fn whole(media_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()).map_err(Into::into).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// Why the server turned a request down.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) kind: RefusalKind,
    pub(crate) detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RefusalKind {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    /// With the methods that are allowed.
    MethodNotAllowed(&'static str),
    TooLarge,
    SlowClient,
    Overloaded,
    Loop,
    NotImplemented,
    /// Something that the answer depends on has failed, such as the store.
    Unavailable,
}

/// Why the server turned a request down (RFC 9457).
#[derive(serde::Serialize, schemars::JsonSchema)]
pub(crate) struct ProblemDocument<'a> {
    title: &'static str,
    status: u16,
    /// The cause, in words.
    detail: &'a str,
    /// The cause, as one of a fixed set of words, such as `bad-request`.
    kind: &'static str,
}

impl RefusalKind {
    pub(crate) const ALL: [Self; 11] = [
        Self::BadRequest,
        Self::Unauthorized,
        Self::Forbidden,
        Self::NotFound,
        Self::MethodNotAllowed(""),
        Self::TooLarge,
        Self::SlowClient,
        Self::Overloaded,
        Self::Loop,
        Self::NotImplemented,
        Self::Unavailable,
    ];

    /// Its name in a problem document and in the metrics.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::BadRequest => "bad-request",
            Self::Unauthorized => "unauthorized",
            Self::Forbidden => "forbidden",
            Self::NotFound => "not-found",
            Self::MethodNotAllowed(_) => "method-not-allowed",
            Self::TooLarge => "too-large",
            Self::NotImplemented => "not-implemented",
            Self::Unavailable => "unavailable",
            Self::SlowClient => "slow-client",
            Self::Overloaded => "overloaded",
            Self::Loop => "loop",
        }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::BadRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NotImplemented => StatusCode::NOT_IMPLEMENTED,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::SlowClient => StatusCode::REQUEST_TIMEOUT,
            Self::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Self::Loop => StatusCode::LOOP_DETECTED,
        }
    }
}

impl Refusal {
    pub(crate) fn new(kind: RefusalKind, detail: impl Display) -> Self {
        Self { kind, detail: printable(&detail.to_string()).into_owned() }
    }

    /// A problem document (RFC 9457), with the same fields as the router's.
    pub(crate) fn response(&self) -> Response {
        let status = self.kind.status();
        let problem = json!(ProblemDocument {
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: &self.detail,
            kind: self.kind.as_str(),
        });
        let mut response = whole("application/problem+json", problem.to_string());
        *response.status_mut() = status;
        let (name, value) = match self.kind {
            RefusalKind::Unauthorized => (WWW_AUTHENTICATE, "Bearer realm=\"locus\""),
            RefusalKind::MethodNotAllowed(allowed) => (ALLOW, allowed),
            RefusalKind::Overloaded => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
