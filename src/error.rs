//! Why an operation gave nothing.

use agent_locus_cache::Discovery;
use agent_locus_core::store::StoreError;
use agent_locus_core::{
    Delivery, Failure, InvalidAllowance, InvalidTarget, Problem, SourceId, printable,
};

/// Why an operation gave nothing. What spoils only part of an answer is a [`Problem`] in that answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is definitely no agent to call. The discovery says what was tried and what filters removed.
    #[error("{0}")]
    NoMatch(Box<Discovery>),
    /// No agent was found, but a failure or a refusal may be hiding one. The discovery says which.
    #[error("{0}")]
    Inconclusive(Box<Discovery>),
    /// The call failed, and was not safe or not worth repeating again.
    #[error("the call to {endpoint} failed on attempt {attempts} ({failure})")]
    #[non_exhaustive]
    Call {
        /// Where the last attempt went, without a query string.
        endpoint: String,
        /// How many attempts were made.
        attempts: u32,
        /// How the last one failed. It counts as not sent only if none was.
        failure: Failure,
    },
    /// No agent of the target is known to have the tool that was called.
    #[error("the tool \"{tool}\" cannot be called: {reason}")]
    #[non_exhaustive]
    UnknownTool {
        /// The name that was called.
        tool: String,
        /// Why not, and which tools there are.
        reason: String,
        /// False if a failure may be hiding the tool.
        conclusive: bool,
    },
    /// A tool's arguments do not fit its schema. Nothing was sent.
    #[error("bad {} for the tool \"{tool}\": {reason}", argument(field))]
    #[non_exhaustive]
    InvalidArguments {
        /// The tool's name.
        tool: String,
        /// The first argument at fault, such as `lines[2].amount`. It is empty if they are as a whole.
        field: String,
        /// What is wrong with it, and with any others.
        reason: String,
    },
    /// The call of a tool has no result.
    #[error("the call of \"{tool}\" failed: {reason}. {}", advice(*delivery))]
    #[non_exhaustive]
    ToolCall {
        /// The tool's name.
        tool: String,
        /// Whether the tool can have run.
        delivery: Delivery,
        /// Why.
        reason: String,
    },
    /// An endpoint may not, or cannot, be dialled.
    #[error(transparent)]
    Dial(Problem),
    /// The target is neither a domain nor a URL.
    #[error(transparent)]
    Target(#[from] InvalidTarget),
    /// An allowance is not a range, a host or an origin.
    #[error(transparent)]
    Allowance(#[from] InvalidAllowance),
    /// `discover` was given a query for anywhere.
    #[error("discovery needs a domain or URL; search for a capability")]
    NoTarget,
    /// The query names a source that does not exist.
    #[error("there is no source called \"{}\"; there are {}", printable(name.as_str()), list(known))]
    UnknownSource {
        /// What it named.
        name: SourceId,
        /// What it could have named.
        known: Vec<SourceId>,
    },
    /// Hints are sent, and the query's does not fit in one.
    #[error("the query cannot be sent as a hint: {0}")]
    Hint(#[from] agent_locus_edns::Error),
    /// The store could not be written, or not be read in full.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A setting cannot be used.
    #[error("{setting}: {reason}")]
    Setting {
        /// Its name.
        setting: String,
        /// What is wrong with it.
        reason: String,
    },
    /// Every scope that there is room for has a handle.
    #[error("all {0} scopes are in use; drop a handle, or raise the limit on scopes")]
    TooManyScopes(usize),
    /// The handle has been shut down.
    #[error("the handle has been shut down")]
    ShutDown,
}

impl Error {
    /// What was found in place of an answer, if that is what went wrong.
    pub fn discovery(&self) -> Option<&Discovery> {
        match self {
            Self::NoMatch(discovery) | Self::Inconclusive(discovery) => Some(discovery),
            _ => None,
        }
    }

    pub(crate) fn unresolved(discovery: Box<Discovery>) -> Self {
        if discovery.conclusive { Self::NoMatch(discovery) } else { Self::Inconclusive(discovery) }
    }

    pub(crate) fn setting(setting: impl Into<String>, reason: impl ToString) -> Self {
        Self::Setting {
            setting: setting.into(),
            reason: printable(&reason.to_string()).into_owned(),
        }
    }
}

fn argument(field: &str) -> String {
    if field.is_empty() { "arguments".into() } else { format!("argument \"{field}\"") }
}

/// A model decides by this whether to call again.
fn advice(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::NotSent => "The call was not sent.",
        Delivery::Maybe => "The tool may have run, so check its effects before calling it again.",
    }
}

fn list(sources: &[SourceId]) -> String {
    sources.iter().map(SourceId::as_str).collect::<Vec<_>>().join(", ")
}
