//! How a call to an agent went.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a call went, in the terms that decide whether the agent's record is in doubt.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Outcome {
    /// It worked. The endpoint is healthy.
    Ok,
    /// A refused connection or a TLS failure. The skill is suspect at once.
    Unreachable,
    /// 404, 410 or a redirect. It is [ambiguous](Self::is_ambiguous).
    Gone,
    /// Something else answered, such as a web page. It is [ambiguous](Self::is_ambiguous).
    WrongProtocol,
    /// No reply in time. The skill is suspect after three failures in a row.
    Timeout,
    /// 5xx. The skill is suspect after three failures in a row.
    ServerError,
    /// 401 or 403. The record is right.
    Unauthorized,
    /// 429. The record is right.
    Throttled,
    /// The agent's own error. The record is right.
    AppError,
}

impl Outcome {
    /// What an HTTP status says about the endpoint that gave it.
    pub fn from_status(status: u16) -> Self {
        match status {
            200..=299 | 304 => Self::Ok,
            // A redirect that the client would not follow: the agent may not be at this address.
            301..=303 | 307 | 308 | 404 | 410 => Self::Gone,
            405 | 421 => Self::WrongProtocol,
            401 | 403 | 407 => Self::Unauthorized,
            408 | 504 => Self::Timeout,
            429 => Self::Throttled,
            500..=599 => Self::ServerError,
            _ => Self::AppError,
        }
    }

    /// Whether it may be the application's own reply, as a 404 for a missing item is.
    ///
    /// The agent is looked up again, and the endpoint stays in use unless the publisher names another.
    pub fn is_ambiguous(self) -> bool {
        matches!(self, Self::Gone | Self::WrongProtocol)
    }

    /// Whether the fault may lie with the address, so that another one could do better.
    pub fn blames_endpoint(self) -> bool {
        matches!(
            self,
            Self::Unreachable
                | Self::Gone
                | Self::WrongProtocol
                | Self::Timeout
                | Self::ServerError
        )
    }
}

/// Whether any part of a failed call can have reached the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// Nothing did, so the call is safe to repeat.
    NotSent,
    /// It may have been acted on.
    #[default]
    Maybe,
}

/// A failed call: what it says about the endpoint, whether it may have been acted on, and its cause.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// What it says about the endpoint.
    pub outcome: Outcome,
    /// Whether it may have been acted on.
    pub delivery: Delivery,
    /// Whether the caller's own time limit ended the call.
    pub is_own_timeout: bool,
    /// The caller's own error.
    pub cause: Box<dyn std::error::Error + Send + Sync>,
}

impl Failure {
    /// A failure that may have been acted on.
    pub fn new(
        outcome: Outcome,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self { outcome, delivery: Delivery::Maybe, is_own_timeout: false, cause: cause.into() }
    }

    /// The caller's own time limit ended the call. If that was short, it is no strike against the endpoint.
    pub fn own_timeout(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { is_own_timeout: true, ..Self::new(Outcome::Timeout, cause) }
    }

    /// Says that no part of the whole call reached the agent.
    #[must_use]
    pub fn not_sent(self) -> Self {
        Self { delivery: Delivery::NotSent, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.outcome, self.cause)?;
        // HTTP clients say "error sending request", and leave the reason at the end of the chain.
        let root = std::iter::successors(self.cause.source(), |cause| cause.source()).last();
        if let Some(root) = root {
            write!(f, ": {root}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
