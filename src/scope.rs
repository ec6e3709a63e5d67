//! A tenant's name, and what it may reach.

use std::collections::HashSet;

use agent_locus_core::{AddressPolicy, Allowance, Digest};
use agent_locus_net::{Credential, Keyring, Prefix};
use agent_locus_search::ConfiguredAgent;

use crate::predecessor::Predecessor;
use crate::{Error, Locus};

/// A tenant, for [`Locus::scoped`](crate::Locus::scoped). A bare name converts to one with no allowances.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scope {
    pub(crate) name: String,
    allowances: Vec<Allowance>,
    pub(crate) agents: Vec<ConfiguredAgent>,
    pub(crate) keyring: Keyring,
    /// The origins of the OAuth issuers that the builder was given. Copies of its scope keep them,
    /// such as the one for a URL that was typed.
    pub(crate) issuers: Vec<Allowance>,
    /// Taken out when the tenant is opened.
    pub(crate) predecessor: Option<Predecessor>,
    /// Only the builder's own scope, and copies of it, may go without a name.
    may_be_unnamed: bool,
}

impl Scope {
    /// The tenant called `name`, which may reach public HTTPS alone.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            allowances: Vec::new(),
            agents: Vec::new(),
            keyring: Keyring::default(),
            issuers: Vec::new(),
            predecessor: None,
            may_be_unnamed: false,
        }
    }

    pub(crate) fn unnamed() -> Self {
        Self { may_be_unnamed: true, ..Self::new("") }
    }

    /// Permits this tenant something that is not public HTTPS.
    pub fn allow(mut self, allowance: Allowance) -> Self {
        self.allowances.push(allowance);
        self
    }

    /// Gives this tenant an agent that needs no discovery. It is allowed nothing for being configured.
    pub fn agent(mut self, agent: ConfiguredAgent) -> Self {
        agent.lend_credentials(&mut self.keyring);
        // An entry of an `mcp.json` that cannot be used gives way to another agent with its id.
        if let Some(namesake) = self.agents.iter_mut().find(|other| other.id() == agent.id())
            && let Some(merged) = agent.merged_with(namesake)
        {
            *namesake = merged;
        } else {
            self.agents.push(agent);
        }
        self
    }

    /// Uses `credential` for this tenant's requests under `prefix`.
    pub fn credential(mut self, prefix: Prefix, credential: Credential) -> Self {
        self.keyring.add(prefix, credential);
        self
    }

    /// Has this tenant carry on from `previous`, as [`Builder::inherit_from`](crate::Builder::inherit_from)
    /// describes. It has no effect on a tenant that is in memory already.
    pub fn inherit_from(self, previous: &Locus) -> Self {
        Self { predecessor: Some(Predecessor::of(previous)), ..self }
    }

    /// The tenant's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn policy(&self) -> AddressPolicy {
        self.allowances.iter().cloned().collect()
    }

    /// The policy, widened to the origins of its agents and of its OAuth issuers.
    pub(crate) fn operator_policy(&self) -> AddressPolicy {
        let origins = self.agents.iter().flat_map(ConfiguredAgent::allowances);
        self.allowances.iter().cloned().chain(origins).chain(self.issuers.clone()).collect()
    }

    /// Agents are no part of a view, since their answers are never stored, but they do set two
    /// tenants apart. So do the issuers that need no allowance.
    pub(crate) fn agents_digest(&self) -> Digest {
        let issuers = self.issuers.iter().map(|origin| Digest::of([origin.to_string()]));
        Digest::of(self.agents.iter().map(ConfiguredAgent::digest).chain(issuers))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        // It would be the operator's own, and is more likely a header that was missing.
        if self.name.is_empty() && !self.may_be_unnamed {
            return Err(Error::setting("scope", "a tenant needs a name"));
        }
        let mut ids = HashSet::new();
        for agent in &self.agents {
            if !ids.insert(agent.id()) {
                return Err(Error::setting(
                    "agents",
                    format!("two have the id \"{}\"; rename or remove one", agent.id()),
                ));
            }
            agent.check()?;
        }
        Ok(())
    }
}

impl From<&str> for Scope {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}
