//! A query's filters: what they are, what they let through, and the digest that stands for them.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Agent, Binding, Digest, Endpoint, Protocol, Selectors, SourceId, Target};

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
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub enum Filter {
    /// [`Query::name`](crate::Query::name)
    Name,
    /// [`Query::transport`](crate::Query::transport)
    Transport,
    /// [`Query::binding`](crate::Query::binding)
    Binding,
    /// [`Query::realm`](crate::Query::realm)
    Realm,
    /// [`Query::capability`](crate::Query::capability)
    Capability,
    /// [`Query::intent`](crate::Query::intent)
    Intent,
    /// [`Query::auth`](crate::Query::auth)
    Auth,
    /// [`Query::text`](crate::Query::text)
    Text,
    /// [`Query::jurisdiction`](crate::Query::jurisdiction)
    Jurisdiction,
    /// [`Query::policy_required`](crate::Query::policy_required)
    PolicyRequired,
    /// [`Query::min_trust`](crate::Query::min_trust)
    MinTrust,
}

/// Everything in a query that changes which agents match. Its lists are sorted sets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Selection {
    pub(super) target: Target,
    #[serde(default)]
    pub(super) selectors: Selectors,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) binding: Option<Binding>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) capabilities: Box<[SmolStr]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) sources: Box<[SourceId]>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) extra_sources: Box<[SourceId]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) intent: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) auth: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) text: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) or_anywhere: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) replica_servers: bool,
}

impl Selection {
    pub(super) fn accepts(&self, endpoint: &Endpoint) -> bool {
        let Some(wanted) = &self.binding else { return true };
        let offered = endpoint.binding.as_ref();
        offered.is_some_and(|binding| binding.as_str().eq_ignore_ascii_case(wanted.as_str()))
    }

    pub(super) fn endpoints_of<'a>(&self, agent: &'a Agent) -> &'a [Endpoint] {
        for (id, endpoints) in &agent.capability_endpoints {
            if self.capabilities.iter().any(|wanted| lowers_to(id, wanted)) {
                return endpoints;
            }
        }
        &agent.endpoints
    }

    /// Whether `agent` passes `filter`. Every agent passes a filter that is not set.
    pub(super) fn passes(&self, filter: Filter, agent: &Agent) -> bool {
        let selectors = &self.selectors;
        let labels = || agent.capabilities.iter().chain(&agent.tags);
        match filter {
            Filter::Name => self.name.as_ref().is_none_or(|name| lowers_to(&agent.name, name)),
            Filter::Transport => {
                selectors.transport.as_ref().is_none_or(|protocol| *protocol == agent.protocol)
            }
            Filter::Binding => agent.endpoints.iter().any(|endpoint| self.accepts(endpoint)),
            Filter::Realm => selectors.realm.is_none() || selectors.realm == agent.realm,
            Filter::Capability => {
                self.capabilities.iter().all(|wanted| labels().any(|own| lowers_to(own, wanted)))
            }
            Filter::Intent => self.intent.as_ref().is_none_or(|intent| {
                agent.category.iter().any(|category| lowers_to(category, intent))
                    || agent.capabilities.iter().any(|capability| contains(capability, intent))
            }),
            Filter::Auth => self
                .auth
                .as_ref()
                .is_none_or(|kind| agent.auth.iter().any(|own| lowers_to(own, kind))),
            // A search ranks by the text, and does not filter by it.
            Filter::Text if self.target == Target::Anywhere => true,
            Filter::Text => self.text.as_ref().is_none_or(|text| {
                let mut fields = labels().chain(&agent.description).chain([&agent.name]);
                fields.any(|field| contains(field, text))
            }),
            Filter::Jurisdiction => selectors.jurisdiction.as_ref().is_none_or(|region| {
                agent.jurisdiction.as_ref().is_some_and(|own| lowers_to(own, region))
            }),
            Filter::PolicyRequired => !selectors.policy_required || agent.policy.is_some(),
            Filter::MinTrust => selectors.min_trust.is_none_or(|wanted| agent.trust.meets(wanted)),
        }
    }
}

fn lowers_to(text: &str, lower: &str) -> bool {
    if text.is_ascii() { text.eq_ignore_ascii_case(lower) } else { text.to_lowercase() == lower }
}

/// An empty filter is more likely an unset variable than a wish for everything, so it matches nothing.
fn contains(text: &str, lower: &str) -> bool {
    !lower.is_empty() && text.to_lowercase().contains(lower)
}

impl Selection {
    /// Every filter that is set. Keys are made from this list, so a filter that is added later
    /// leaves the keys of stored skills as they are.
    pub(super) fn filters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self {
            target: _,
            selectors,
            name,
            binding,
            capabilities,
            sources,
            extra_sources,
            intent,
            auth,
            text,
            or_anywhere,
            replica_servers,
        } = self;
        let Selectors { realm, transport, policy_required, min_trust, jurisdiction } = selectors;
        let single = [
            (Filter::Name, name.as_deref()),
            (Filter::Transport, transport.as_ref().map(Protocol::as_str)),
            (Filter::Binding, binding.as_ref().map(Binding::as_str)),
            (Filter::Realm, realm.as_deref()),
            (Filter::Intent, intent.as_deref()),
            (Filter::Auth, auth.as_deref()),
            (Filter::Text, text.as_deref()),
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
            .chain(extra_sources.iter().map(|source| ("also", source.as_str())))
            .chain(or_anywhere.then_some(("or", "anywhere")))
            .chain(replica_servers.then_some(("servers", "replicas")))
    }

    pub(super) fn filters_digest(&self) -> Digest {
        Digest::of(self.filters().flat_map(|(filter, value)| [filter, value]))
    }
}
