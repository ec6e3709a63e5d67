//! The trait behind each way of finding agents.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::network::{Network, Offline};
use crate::{Answer, Document, Hint, Problem, ProblemKind, Target, Timestamp};

/// One way of finding a target's agents: a DNS convention, a well-known path, an inventory of your own.
///
/// A source only looks. Caching, coalescing, filters, retries and the endpoint policy are applied
/// to whatever it answers.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Its name in results, filters and cache keys.
    fn id(&self) -> SourceId;

    /// Looks for agents. A failure is part of the answer, and is never reported as absence.
    async fn look_up(&self, request: &Request) -> Answer;

    /// When it is asked, and how it ranks.
    fn stage(&self) -> Stage {
        Stage::Web
    }

    /// Whether it has anything to say about such a target.
    fn handles(&self, target: &Target) -> bool {
        target.domain().is_some()
    }

    /// Whether it is asked about such a target without being named in the query.
    fn is_asked_by_default(&self, _target: &Target) -> bool {
        true
    }

    /// Whether `target` is a name of its own, such as a configured agent's id, which no other source may hear.
    fn owns(&self, _target: &Target) -> bool {
        false
    }

    /// Where it looks, in words, for a result that has to say what was tried.
    fn describe(&self, target: &Target) -> String {
        target.to_string()
    }

    /// Whether an agent's lower-case name is an item's key, which it can look up without the listing.
    fn looks_up_names(&self) -> bool {
        false
    }

    /// Whether it passes [`Request::hint`] on. Its answers are then kept apart by the hint's selectors.
    fn carries_hints(&self) -> bool {
        false
    }

    /// An earlier source that it stands in for: it is asked only if that one has no listing.
    fn fallback_for(&self) -> Option<SourceId> {
        None
    }

    /// An earlier source whose agents it describes more fully. `discover` always asks it, and
    /// `resolve` only if one of those agents fails a filter for want of a description.
    #[doc(hidden)]
    fn completes(&self) -> Option<SourceId> {
        None
    }
}

/// The order of sources. `resolve` asks a stage only when the earlier ones have no match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// What the operator knows. It outranks what publishers say, and skills that were stored before.
    Operator,
    /// DNS records, and the documents that they name.
    Dns,
    /// Well-known paths.
    Web,
}

/// What a source is asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// Whose agents are wanted.
    pub target: Target,
    /// The keys of the only items that are wanted, or `None` for the listing and all its items.
    /// A source may always answer in full.
    pub items: Option<Vec<SmolStr>>,
    /// The hint to put on the wire. `None` unless the user has asked for hints to be sent.
    pub hint: Option<Hint>,
    /// The documents behind the previous answer by [`Document::url`], for conditional requests.
    pub previous: HashMap<String, Document>,
    /// Whether the source must pass any cache of its own.
    pub forced: bool,
    /// Whether a 404 has replaced agents that were known. No remembered 404 may then stand in for a request.
    pub rechecks_not_found: bool,
    /// Whether DNS answers are to be validated, whatever the source's own settings say.
    pub wants_dnssec: bool,
    /// When the walk began.
    pub now: Timestamp,
    /// How long it may take. A source should answer by then with what it has; soon after, it is dropped.
    pub budget: Duration,
    /// For a source whose answers are not stored, and that keeps a copy of its own.
    #[doc(hidden)]
    pub stored_copy: StoredCopyLimits,
    /// A signature that ends within this time gets a note. It is zero except in a publisher's check.
    #[doc(hidden)]
    pub expiry_margin: Duration,
    network: Option<Arc<dyn Network>>,
}

/// Up to what age a source may answer from a copy that it has stored itself. The default is never.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoredCopyLimits {
    /// In place of asking, if the copy is still fresh. It is zero once the cache has had an answer.
    pub unasked: Duration,
    /// When asking has failed.
    pub if_error: Duration,
    /// How long a new copy is worth keeping.
    pub keep_for: Duration,
}

impl Request {
    /// The note for `what`, if it `ends` within the margin.
    #[doc(hidden)]
    pub fn expiry_warning(&self, what: &str, ends: Timestamp) -> Option<Problem> {
        (self.now..self.now + self.expiry_margin)
            .contains(&ends)
            .then(|| Problem::new(ProblemKind::Expiring, format!("{what} expires at {ends}")))
    }

    /// A request for everything about `target`, with nothing known before.
    pub fn new(target: Target, now: Timestamp, budget: Duration) -> Self {
        Self {
            target,
            items: None,
            hint: None,
            previous: HashMap::new(),
            forced: false,
            expiry_margin: Duration::ZERO,
            rechecks_not_found: false,
            wants_dnssec: false,
            now,
            budget,
            stored_copy: StoredCopyLimits::default(),
            network: None,
        }
    }

    /// The guarded network of the scope that is asking. What it gives may be private to that scope,
    /// so do not keep it for another request.
    pub fn network(&self) -> &dyn Network {
        self.network.as_deref().unwrap_or(&Offline)
    }

    /// The same request on `network`, for example a fake one in a source's own tests.
    #[must_use]
    pub fn with_network(self, network: Arc<dyn Network>) -> Self {
        Self { network: Some(network), ..self }
    }
}

/// The name of a [`Source`], such as `dns-aid`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct SourceId(SmolStr);

impl SourceId {
    /// Stands for the library itself in a problem that no source met.
    pub const LOCUS: Self = Self::new("locus");
    /// Asks discovered MCP servers for their tools.
    #[doc(hidden)]
    pub const MCP_PROBE: Self = Self::new("mcp-probe");
    /// Asks configured MCP servers for their tools.
    #[doc(hidden)]
    pub const CONFIG_PROBE: Self = Self::new("config-probe");

    /// The source called `name`.
    pub const fn new(name: &'static str) -> Self {
        Self(SmolStr::new_static(name))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for SourceId {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::printable(self.as_str()))
    }
}
