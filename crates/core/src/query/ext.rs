//! The parts of a query that only this workspace's crates use.

use std::sync::Arc;

use smol_str::{SmolStr, StrExt as _};
use strum::VariantArray as _;

use super::{Filter, Query, QueryKey};
use crate::{Agent, Endpoint, Hint, Metering, Selectors, SourceId, Target};

/// Reads, rewrites and applies a [`Query`]. The `agent-locus` crate does not export it.
pub trait QueryExt {
    /// The cache key, which is equal for two queries exactly when they select the same agents.
    fn key(&self) -> &QueryKey;

    /// The limits on the look-up.
    fn metering(&self) -> &Metering;

    /// Its filters and limits, under the names that [`QueryParams`](super::QueryParams) reads.
    fn params(&self) -> Vec<(&'static str, String)>;

    /// The filters that a hint can carry.
    fn selectors(&self) -> &Selectors;

    /// The query as a hint. Names and capabilities are never part of one.
    fn hint(&self) -> Hint;

    /// Whether `resolve` may answer it by a search.
    fn may_go_to_search(&self) -> bool;

    /// Whether [`Query::replica_servers`] is set.
    fn has_replica_servers(&self) -> bool;

    /// The wanted name, in lower case.
    fn wanted_name(&self) -> Option<&SmolStr>;

    /// The wanted capabilities, in lower case.
    fn wanted_capabilities(&self) -> &[SmolStr];

    /// The wanted text, in lower case.
    fn wanted_text(&self) -> Option<&str>;

    /// The sources named by [`Query::source`]. An empty list means the default sources.
    fn wanted_sources(&self) -> &[SourceId];

    /// The sources named by [`Query::also`].
    fn extra_sources(&self) -> &[SourceId];

    /// The first filter that `agent` fails, or `None` if it matches.
    fn rejects(&self, agent: &Agent) -> Option<Filter>;

    /// Whether `endpoint` has the wanted binding.
    fn accepts(&self, endpoint: &Endpoint) -> bool;

    /// Where `agent` serves the wanted capabilities.
    fn endpoints_of<'a>(&self, agent: &'a Agent) -> &'a [Endpoint];

    /// The same filters for another target. Words that ranked a search are dropped, since they are no filter.
    fn at(self, target: Target) -> Query;

    /// Replaces all the filters that a hint can carry.
    fn with_selectors(self, selectors: Selectors) -> Query;

    /// Replaces all the limits on the look-up.
    fn with_metering(self, metering: Metering) -> Query;

    /// The same filters with no limits on the look-up.
    fn unmetered(self) -> Query;

    /// Keeps only the named sources that `is_kept` picks.
    fn retain_sources(self, is_kept: impl Fn(&SourceId) -> bool) -> Query;

    /// The same, whatever an agent's capabilities are.
    fn without_capabilities(self) -> Query;
}

impl QueryExt for Query {
    #[inline]
    fn key(&self) -> &QueryKey {
        &self.key
    }

    #[inline]
    fn metering(&self) -> &Metering {
        &self.metering
    }

    fn params(&self) -> Vec<(&'static str, String)> {
        let filters = self.selection.filters().map(|filter| match filter {
            ("or", _) => ("or-anywhere", "true".to_owned()),
            ("servers", _) => ("replica-servers", "true".to_owned()),
            (name, value) => (name, value.to_owned()),
        });
        let limits =
            [("max-age", self.metering.max_age), ("deadline-ms", self.metering.deadline_ms)];
        let limits = limits.into_iter().filter_map(|(name, it)| Some((name, it?.to_string())));
        filters.chain(limits).collect()
    }

    fn selectors(&self) -> &Selectors {
        &self.selection.selectors
    }

    fn hint(&self) -> Hint {
        Hint { selectors: self.selectors().clone(), metering: self.metering.clone() }
    }

    #[inline]
    fn may_go_to_search(&self) -> bool {
        self.selection.or_anywhere || matches!(self.selection.target, Target::Anywhere)
    }

    fn has_replica_servers(&self) -> bool {
        self.selection.replica_servers
    }

    fn wanted_name(&self) -> Option<&SmolStr> {
        self.selection.name.as_ref()
    }

    fn wanted_capabilities(&self) -> &[SmolStr] {
        &self.selection.capabilities
    }

    fn wanted_text(&self) -> Option<&str> {
        self.selection.text.as_deref()
    }

    fn wanted_sources(&self) -> &[SourceId] {
        &self.selection.sources
    }

    fn extra_sources(&self) -> &[SourceId] {
        &self.selection.extra_sources
    }

    fn rejects(&self, agent: &Agent) -> Option<Filter> {
        Filter::VARIANTS.iter().copied().find(|&filter| !self.selection.passes(filter, agent))
    }

    fn accepts(&self, endpoint: &Endpoint) -> bool {
        self.selection.accepts(endpoint)
    }

    fn endpoints_of<'a>(&self, agent: &'a Agent) -> &'a [Endpoint] {
        self.selection.endpoints_of(agent)
    }

    fn at(self, target: Target) -> Query {
        let mut selection = Arc::unwrap_or_clone(self.selection);
        if selection.target == Target::Anywhere && target != Target::Anywhere {
            selection.text = None;
        }
        selection.target = target;
        selection.or_anywhere = false;
        Query::from(selection).with_metering(self.metering)
    }

    fn without_capabilities(self) -> Query {
        self.select(|selection| selection.capabilities = Box::default())
    }

    fn with_selectors(self, mut selectors: Selectors) -> Query {
        selectors.jurisdiction = selectors.jurisdiction.map(|region| region.to_lowercase_smolstr());
        self.select(|selection| selection.selectors = selectors)
    }

    fn with_metering(self, metering: Metering) -> Query {
        Query { metering, ..self }
    }

    fn unmetered(self) -> Query {
        self.with_metering(Metering::default())
    }

    fn retain_sources(self, is_kept: impl Fn(&SourceId) -> bool) -> Query {
        self.select(|selection| {
            let kept = selection.sources.iter().filter(|source| is_kept(source));
            selection.sources = kept.cloned().collect();
        })
    }
}
