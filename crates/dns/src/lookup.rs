//! What is looked up for a query, and the key that its answer is cached under.

use std::time::Duration;

use agent_locus_core::{Hint, Metering, Selectors, Timestamp};
use agent_locus_net::dns::Flags;
use hickory_resolver::proto::op::Query;

/// Everything that changes an answer, and nothing else. Names compare without regard to case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) query: Query,
    pub(crate) flags: Flags,
    /// Whether the upstream servers may be asked.
    pub(crate) may_forward: bool,
    /// The selectors that the upstream servers are sent.
    pub(crate) forwarded: Option<Box<Selectors>>,
    /// The selectors that are applied here. With `None`, the answer is as its source gave it.
    pub(crate) applied: Option<Selectors>,
}

#[derive(Clone)]
pub(crate) struct Lookup {
    pub(crate) key: Key,
    pub(crate) metering: Metering,
    /// Whether the upstream servers are sent this client's hint.
    pub(crate) forwards_hint: bool,
}

impl Lookup {
    /// The look-up of `query` on the same terms, without narrowing.
    pub(crate) fn related(&self, query: Query) -> Self {
        let mut key = Key { query, applied: None, ..self.key.clone() };
        // Clients send no hint with these.
        if key.query.query_type.is_ip_addr() {
            key.forwarded = None;
        }
        Self { key, metering: self.metering.clone(), forwards_hint: self.forwards_hint }
    }

    /// Whether data that was asked for at `asked_at` is recent enough. `max_age = 0` takes none.
    pub(crate) fn accepts(&self, asked_at: Timestamp, now: Timestamp) -> bool {
        self.metering.max_age.is_none_or(|it| now.since(asked_at) < Duration::from_secs(it.into()))
    }

    pub(crate) fn upstream_hint(&self) -> Option<Hint> {
        let selectors = self.key.forwarded.as_deref().cloned().unwrap_or_default();
        let hint = Hint { selectors, metering: self.metering.clone() };
        (self.forwards_hint && hint != Hint::default()).then_some(hint)
    }
}
