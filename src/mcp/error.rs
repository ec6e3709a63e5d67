//! Why a remote call failed, and whether it can have run.

use std::time::Duration;

use agent_locus_core::{Failure, Outcome};
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, PingRequest};
use tokio::time::timeout;

use super::McpSession;

const PING_TIME: Duration = Duration::from_secs(2);
const REFUSALS: [ErrorCode; 3] =
    [ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];

/// Whether `session` is still good after `error`. Servers have many ways to say that they have lost
/// one, so a JSON-RPC error that may mean it is checked with a ping.
pub(super) async fn is_usable_after(session: &McpSession, error: &ServiceError) -> bool {
    let ServiceError::McpError(reply) = error else {
        return McpSession::failure(error).outcome == Outcome::Throttled;
    };
    if REFUSALS.contains(&reply.code) {
        return true;
    }
    if !session.has_state() {
        return false;
    }
    let ping = session.server().send_request(PingRequest::default().into());
    match timeout(PING_TIME, ping).await {
        Ok(Err(ServiceError::McpError(reply))) => reply.code == ErrorCode::METHOD_NOT_FOUND,
        answered => matches!(answered, Ok(Ok(_))),
    }
}

/// Why a remote call has no result, and how far it got.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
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
pub struct Failed {
    /// Why.
    pub error: CallError,
    /// What to report.
    pub outcome: Outcome,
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
