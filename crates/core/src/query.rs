//! A target, and which of its agents are wanted.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, StrExt as _};

use crate::{
    Agent, Binding, Digest, Endpoint, Hint, IntentClass, InvalidTarget, Metering, MinTrust,
    Protocol, Selectors, SourceId, Target, printable,
};

/// A target, filters on its agents, and limits on the look-up.
///
/// Every filter must match, and an agent that does not say fails it. A query carries its cache key,
/// so build it once and keep it.
///
/// ```
/// use agent_locus_core::{Protocol, Query};
///
/// let query = Query::new("example.com")?.transport(Protocol::Mcp).realm("prod").capability("draft");
/// assert_eq!(query.to_string(), "example.com transport=mcp realm=prod capability=draft");
/// # Ok::<(), agent_locus_core::InvalidTarget>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Selection", into = "Selection")]
#[must_use]
pub struct Query {
    key: QueryKey,
    metering: Metering,
    selection: Arc<Selection>,
}

/// Everything in a query that changes which agents match. Its lists are sorted sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Selection {
    target: Target,
    #[serde(default)]
    selectors: Selectors,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    binding: Option<Binding>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    capabilities: Box<[SmolStr]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    sources: Box<[SourceId]>,
}

impl Query {
    /// A query for every agent of a domain or URL.
    pub fn new(target: &str) -> Result<Self, InvalidTarget> {
        target.parse::<Target>().map(Self::from)
    }

    /// Only the agent with this name, ignoring case. It is looked up directly, even if no index lists it.
    pub fn name(self, name: &str) -> Self {
        self.select(|selection| selection.name = Some(name.to_lowercase_smolstr()))
    }

    /// Only agents that speak `protocol`.
    pub fn transport(self, protocol: Protocol) -> Self {
        self.select(|selection| selection.selectors.transport = Some(protocol))
    }

    /// Only endpoints with this binding.
    pub fn binding(self, binding: impl Into<Binding>) -> Self {
        self.select(|selection| selection.binding = Some(binding.into()))
    }

    /// Only agents in exactly this realm.
    pub fn realm(self, realm: &str) -> Self {
        self.select(|selection| selection.selectors.realm = Some(realm.into()))
    }

    /// Only agents with this capability or tag, ignoring case. Several must all match.
    pub fn capability(self, capability: &str) -> Self {
        self.select(|selection| {
            insert(&mut selection.capabilities, capability.to_lowercase_smolstr())
        })
    }

    /// Only agents with this evidence.
    pub fn min_trust(self, trust: MinTrust) -> Self {
        self.select(|selection| selection.selectors.min_trust = Some(trust))
    }

    /// Only agents in this region, ignoring case.
    pub fn jurisdiction(self, region: &str) -> Self {
        self.select(|selection| {
            selection.selectors.jurisdiction = Some(region.to_lowercase_smolstr())
        })
    }

    /// Only agents that publish a policy.
    pub fn policy_required(self) -> Self {
        self.select(|selection| selection.selectors.policy_required = true)
    }

    /// Replaces all the filters that a hint can carry.
    pub fn with_selectors(self, mut selectors: Selectors) -> Self {
        selectors.jurisdiction = selectors.jurisdiction.map(|region| region.to_lowercase_smolstr());
        self.select(|selection| selection.selectors = selectors)
    }

    /// Asks only this source. Several may be named.
    pub fn source(self, source: impl Into<SourceId>) -> Self {
        self.select(|selection| insert(&mut selection.sources, source.into()))
    }

    /// Accepts nothing checked longer ago than this, counted in whole seconds. Zero forces a refresh.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.metering.max_age = Some(age.as_secs().try_into().unwrap_or(u32::MAX));
        self
    }

    /// Ends the caller's wait after this long. A walk that was begun goes on, for the next caller.
    pub fn deadline(mut self, wait: Duration) -> Self {
        self.metering.deadline_ms = Some(wait.as_millis().try_into().unwrap_or(u32::MAX));
        self
    }

    /// Tells DNS hops why the client asks, if hints are sent.
    pub fn intent_class(mut self, class: IntentClass) -> Self {
        self.metering.intent_class = Some(class);
        self
    }

    /// Tells DNS hops how many sibling queries run beside this one, if hints are sent.
    pub fn parallelism(mut self, siblings: u32) -> Self {
        self.metering.parallelism = Some(siblings);
        self
    }

    /// The same filters with no limits on the look-up.
    pub fn unmetered(self) -> Self {
        Self { metering: Metering::default(), ..self }
    }

    /// Whose agents are wanted.
    pub fn target(&self) -> &Target {
        &self.selection.target
    }

    /// The filters that a hint can carry.
    pub fn selectors(&self) -> &Selectors {
        &self.selection.selectors
    }

    /// The limits on the look-up.
    #[inline]
    pub fn metering(&self) -> &Metering {
        &self.metering
    }

    /// The query as a hint. Names and capabilities are never part of one.
    pub fn hint(&self) -> Hint {
        Hint { selectors: self.selectors().clone(), metering: self.metering.clone() }
    }

    /// The lower-case name that is wanted, if one is.
    pub fn wanted_name(&self) -> Option<&SmolStr> {
        self.selection.name.as_ref()
    }

    /// The sources that were named. None means all.
    pub fn wanted_sources(&self) -> &[SourceId] {
        &self.selection.sources
    }

    /// Equal for two queries exactly when they select the same agents.
    #[inline]
    pub fn key(&self) -> &QueryKey {
        &self.key
    }

    /// Whether `endpoint` has the binding that is wanted.
    pub fn accepts(&self, endpoint: &Endpoint) -> bool {
        self.selection.binding.as_ref().is_none_or(|wanted| {
            endpoint
                .binding
                .as_ref()
                .is_some_and(|binding| binding.as_str().eq_ignore_ascii_case(wanted.as_str()))
        })
    }

    /// The first filter that `agent` fails, or `None` if it matches.
    pub fn rejects(&self, agent: &Agent) -> Option<Filter> {
        let Selection { selectors, name, capabilities, .. } = &*self.selection;
        let offers = |wanted| {
            agent.capabilities.iter().chain(&agent.tags).any(|offered| lowers_to(offered, wanted))
        };
        let lies_in =
            |region| agent.jurisdiction.as_ref().is_some_and(|own| lowers_to(own, region));
        Some(if name.as_ref().is_some_and(|name| !lowers_to(&agent.name, name)) {
            Filter::Name
        } else if selectors.transport.as_ref().is_some_and(|protocol| *protocol != agent.protocol) {
            Filter::Transport
        } else if !agent.endpoints.iter().any(|endpoint| self.accepts(endpoint)) {
            Filter::Binding
        } else if selectors.realm.is_some() && selectors.realm != agent.realm {
            Filter::Realm
        } else if !capabilities.iter().all(offers) {
            Filter::Capability
        } else if !selectors.jurisdiction.iter().all(lies_in) {
            Filter::Jurisdiction
        } else if selectors.policy_required && agent.policy.is_none() {
            Filter::PolicyRequired
        } else if selectors.min_trust.is_some_and(|wanted| !agent.trust.meets(wanted)) {
            Filter::MinTrust
        } else {
            return None;
        })
    }

    fn select(mut self, change: impl FnOnce(&mut Selection)) -> Self {
        change(Arc::make_mut(&mut self.selection));
        self.key.filters = self.selection.filters_digest();
        self
    }
}

fn insert<T: Ord>(set: &mut Box<[T]>, item: T) {
    if let Err(place) = set.binary_search(&item) {
        let mut items = std::mem::take(set).into_vec();
        items.insert(place, item);
        *set = items.into();
    }
}

fn lowers_to(text: &str, lower: &SmolStr) -> bool {
    if text.is_ascii() {
        text.eq_ignore_ascii_case(lower)
    } else {
        text.to_lowercase_smolstr() == *lower
    }
}

impl Selection {
    /// Every filter that is set. Keys are made from this list, so a filter that is added later
    /// leaves the keys of stored skills as they are.
    fn filters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { target: _, selectors, name, binding, capabilities, sources } = self;
        let Selectors { realm, transport, policy_required, min_trust, jurisdiction } = selectors;
        let single = [
            (Filter::Name, name.as_deref()),
            (Filter::Transport, transport.as_ref().map(Protocol::as_str)),
            (Filter::Binding, binding.as_ref().map(Binding::as_str)),
            (Filter::Realm, realm.as_deref()),
            (Filter::Jurisdiction, jurisdiction.as_deref()),
            (Filter::PolicyRequired, policy_required.then_some("true")),
            (Filter::MinTrust, min_trust.map(Into::into)),
        ];
        single
            .into_iter()
            .filter_map(|(filter, value)| Some((filter.into(), value?)))
            .chain(
                capabilities
                    .iter()
                    .map(|capability| (Filter::Capability.into(), capability.as_str())),
            )
            .chain(sources.iter().map(|source| ("source", source.as_str())))
    }

    fn filters_digest(&self) -> Digest {
        Digest::of(self.filters().flat_map(|(filter, value)| [filter, value]))
    }
}

impl From<Selection> for Query {
    fn from(selection: Selection) -> Self {
        let key =
            QueryKey { target: selection.target.digest(), filters: selection.filters_digest() };
        Self { key, metering: Metering::default(), selection: Arc::new(selection) }
    }
}

impl From<Query> for Selection {
    fn from(query: Query) -> Self {
        Arc::unwrap_or_clone(query.selection)
    }
}

impl From<Target> for Query {
    fn from(target: Target) -> Self {
        let (capabilities, sources) = Default::default();
        Selection {
            target,
            selectors: Selectors::default(),
            name: None,
            binding: None,
            capabilities,
            sources,
        }
        .into()
    }
}

/// The target, then each filter as `name=value`.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.target())?;
        self.selection
            .filters()
            .try_for_each(|(filter, value)| write!(f, " {filter}={}", printable(value)))
    }
}

/// What a skill is filed under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueryKey {
    /// See [`Target::digest`].
    pub target: Digest,
    /// A digest of the filters.
    pub filters: Digest,
}

impl Hash for QueryKey {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Both halves are digests already, so one word of their bits tells keys apart.
        state.write_u128(u128::from(self.target) ^ u128::from(self.filters));
    }
}

/// One of a query's filters, named as on the command line.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Filter {
    /// [`Query::name`]
    Name,
    /// [`Query::transport`]
    Transport,
    /// [`Query::binding`]
    Binding,
    /// [`Query::realm`]
    Realm,
    /// [`Query::capability`]
    Capability,
    /// [`Query::jurisdiction`]
    Jurisdiction,
    /// [`Query::policy_required`]
    PolicyRequired,
    /// [`Query::min_trust`]
    MinTrust,
}
