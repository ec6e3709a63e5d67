//! Why a remote call failed, and whether it can have run.

use agent_locus::mcp::McpSession;
use agent_locus::{Failure, Outcome};
use rmcp::ServiceError;
use rmcp::model::ErrorCode;

const REFUSALS: [ErrorCode; 3] =
    [ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];

/// Whether `error` is about the request alone. After any other, the server may have lost the session,
/// which servers say in many ways.
pub(super) fn leaves_session_usable(error: &ServiceError) -> bool {
    match error {
        ServiceError::McpError(error) => {
            REFUSALS.contains(&error.code) || error.code == ErrorCode::RESOURCE_NOT_FOUND
        }
        _ => McpSession::failure(error).outcome == Outcome::Throttled,
    }
}

/// Why a remote call has no result, and how far it got.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum CallError {
    /// It failed before its request was made.
    #[error("{0}")]
    NotSent(String),
    /// The server has called the request invalid.
    #[error("{0}")]
    Refused(String),
    /// The request may have been acted on.
    #[error("{0}")]
    MaybeSent(String),
}

/// A failed call, and what it says about the server's address.
#[derive(Clone, Debug)]
pub(super) struct Failed {
    pub(super) error: CallError,
    pub(super) outcome: Outcome,
}

impl Failed {
    pub(super) fn not_sent(outcome: Outcome, cause: impl ToString) -> Self {
        Self { error: CallError::NotSent(cause.to_string()), outcome }
    }
}

impl From<ServiceError> for Failed {
    fn from(error: ServiceError) -> Self {
        let Failure { outcome, cause, .. } = McpSession::failure(&error);
        let cause = cause.to_string();
        if McpSession::was_not_sent(&error) {
            return Self::not_sent(outcome, cause);
        }
        // The handshake has shown that the address is right, whatever the application does next.
        let outcome = match outcome {
            Outcome::Unreachable | Outcome::Unauthorized | Outcome::Throttled => outcome,
            _ => Outcome::AppError,
        };
        match error {
            ServiceError::McpError(error) if REFUSALS.contains(&error.code) => {
                Self { error: CallError::Refused(cause), outcome }
            }
            _ => Self { error: CallError::MaybeSent(cause), outcome },
        }
    }
}
