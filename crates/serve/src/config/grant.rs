//! The right of a token's callers to act for a scope, which outlasts reloads that leave it alone.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::token::Token;

/// It is revoked when the last configuration that has it is dropped.
pub(super) struct Grant {
    /// `None` if the scope has no token.
    token: Option<Token>,
    pub(super) revoked: CancellationToken,
}

impl Grant {
    /// The scope's `previous` grant if that is for the same token, and otherwise a new one.
    pub(super) fn of(token: Option<Token>, previous: Option<&Arc<Self>>) -> Arc<Self> {
        match previous {
            Some(previous) if previous.token == token => Arc::clone(previous),
            _ => Arc::new(Self { token, revoked: CancellationToken::new() }),
        }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.revoked.cancel();
    }
}
