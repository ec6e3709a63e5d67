//! What rmcp's errors say about a server.

use agent_locus_core::{Outcome, Problem, ProblemKind};
use http::StatusCode;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use smol_str::SmolStr;

use crate::fetch::{Failure, explain};
use crate::sources::address::has_word;
use crate::sources::auth;

pub(super) fn not_mcp() -> Problem {
    Problem::new(ProblemKind::NotAnAgent, "it does not answer the MCP handshake")
}

/// Why a request got no result.
pub(super) enum Rebuff {
    /// A 401, with its challenge.
    Locked(String),
    /// A 403, which many sites give to any POST.
    Barred,
    /// Any other error status.
    Status(StatusCode),
    /// A connection was made, and then broke.
    Dropped(Problem),
    Failed(Problem),
}

impl Rebuff {
    pub(super) fn at_start(error: &ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
                Self::at_start(fallback)
            }
            ClientInitializeError::TransportError { error, .. } => Self::of(error),
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
                Self::Failed(Problem::new(ProblemKind::Malformed, error.to_string()))
            }
            _ => Self::Failed(not_mcp()),
        }
    }

    pub(super) fn of_request(error: &ServiceError) -> Self {
        let kind = match error {
            ServiceError::TransportSend(transport) => return Self::of(transport),
            ServiceError::TransportClosed => {
                let why = "the connection closed before the reply";
                return Self::Dropped(Problem::new(ProblemKind::Unreachable, why));
            }
            ServiceError::ListPaginationExceeded { .. } => ProblemKind::TooLarge,
            _ => ProblemKind::Malformed,
        };
        Self::Failed(Problem::new(kind, error.to_string()))
    }

    /// rmcp's own messages are not passed on: they may quote a URL with its query string.
    fn of(transport: &DynamicTransportError) -> Self {
        let Some(error) = transport.error.downcast_ref::<StreamableHttpError<reqwest::Error>>()
        else {
            return Self::Failed(not_mcp());
        };
        match error {
            StreamableHttpError::AuthRequired(required) => {
                Self::Locked(required.www_authenticate_header.clone())
            }
            StreamableHttpError::InsufficientScope(_) => Self::Barred,
            StreamableHttpError::Client(error) => match error.status() {
                Some(status) => Self::of_status(status),
                None if error.is_decode() => Self::Failed(not_mcp()),
                None if error.is_connect() => Self::Failed(explain("the request failed", error)),
                None => Self::Dropped(explain("the request failed", error)),
            },
            StreamableHttpError::UnexpectedServerResponse(message) => {
                let code = message.strip_prefix("HTTP ").and_then(|it| it.get(..3)?.parse().ok());
                code.map_or_else(|| Self::Failed(not_mcp()), Self::of_status)
            }
            StreamableHttpError::ResponseBodyTooLarge { .. } => {
                Self::Failed(Problem::new(ProblemKind::TooLarge, error.to_string()))
            }
            _ => Self::Failed(not_mcp()),
        }
    }

    fn of_status(status: StatusCode) -> Self {
        match status.as_u16() {
            401 => Self::Locked(String::new()),
            403 => Self::Barred,
            _ => Self::Status(status),
        }
    }

    /// The kind of authentication that an MCP server wants. `is_mcp` says whether anything else
    /// shows that it is one: any site may answer 401.
    pub(super) fn into_auth(self, is_mcp: bool) -> Result<SmolStr, Problem> {
        match self {
            Self::Locked(challenge) if challenge.contains("resource_metadata") => {
                Ok("oauth2".into())
            }
            Self::Locked(challenge) if is_mcp || has_word(&challenge, "mcp") => {
                Ok(auth::kind(challenge.split_whitespace().next().unwrap_or("unknown")))
            }
            Self::Locked(_) => {
                let remark = ", so credentials are needed to tell what it is";
                Err(Failure::status(StatusCode::UNAUTHORIZED, remark).problem)
            }
            Self::Barred if is_mcp => Err(Failure::status(StatusCode::FORBIDDEN, "").problem),
            Self::Barred => Err(not_mcp()),
            Self::Status(status) => Err(match status.as_u16() {
                408 | 429 | 500 | 502.. => Failure::status(status, "").problem,
                _ => not_mcp(),
            }),
            Self::Dropped(problem) | Self::Failed(problem) => Err(problem),
        }
    }
}

impl From<Rebuff> for agent_locus_core::Failure {
    fn from(rebuff: Rebuff) -> Self {
        let of_status = |status: StatusCode, remark| {
            (Outcome::from_status(status.as_u16()), Failure::status(status, remark).problem)
        };
        let (outcome, problem) = match rebuff {
            Rebuff::Locked(_) => of_status(StatusCode::UNAUTHORIZED, ", so it needs credentials"),
            Rebuff::Barred => of_status(StatusCode::FORBIDDEN, ""),
            Rebuff::Status(status) => of_status(status, ""),
            Rebuff::Dropped(problem) => (Outcome::ServerError, problem),
            Rebuff::Failed(problem) => match problem.kind {
                ProblemKind::Dns | ProblemKind::Missing | ProblemKind::Unreachable => {
                    (Outcome::Unreachable, problem)
                }
                ProblemKind::Timeout => (Outcome::Timeout, problem),
                ProblemKind::NotAnAgent => (Outcome::WrongProtocol, problem),
                // Our own policy and limits are no fault of the address.
                _ => (Outcome::AppError, problem),
            },
        };
        Self::new(outcome, problem.message)
    }
}
