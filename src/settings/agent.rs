//! An agent in a file.

use std::path::Path;

use agent_locus_search::ConfiguredAgent;
use serde::Deserialize;
use serde_json::Value;

use super::Invalid;
use super::credential::CredentialEntry;
use crate::{Domain, Protocol};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an agent, with an `agent_id`")]
pub(super) struct AgentEntry {
    agent_id: String,
    /// A card, or the URL of one.
    agent_card: Option<Value>,
    target: Option<Domain>,
    endpoint: Option<String>,
    endpoints: Option<Vec<String>>,
    protocol: Option<Protocol>,
    realm: Option<String>,
    jurisdiction: Option<String>,
    credentials: Option<CredentialEntry>,
}

impl AgentEntry {
    pub(super) fn credentials(&self) -> Option<&CredentialEntry> {
        self.credentials.as_ref()
    }

    /// `folder` is what relative paths start from.
    pub(super) fn load(self, folder: &Path) -> Result<ConfiguredAgent, Invalid> {
        let id = &self.agent_id;
        let mut agent = match &self.agent_card {
            Some(Value::String(url)) => ConfiguredAgent::at(id, url)?,
            Some(card) => ConfiguredAgent::inline(id, card)?,
            None => ConfiguredAgent::named(id)?,
        };
        if let Some(entry) = &self.credentials {
            if entry.prefix.is_some() {
                return Err(format!("agent \"{id}\": its credentials take no `prefix`").into());
            }
            let credentials = entry.load(folder).map_err(|it| format!("agent \"{id}\": {it}"))?;
            for credential in credentials {
                agent = agent.credential(credential);
            }
        }
        if let Some(domain) = self.target {
            agent = agent.target(domain);
        }
        if self.endpoint.is_some() || self.endpoints.is_some() {
            agent = agent
                .endpoints(self.endpoint.into_iter().chain(self.endpoints.into_iter().flatten()));
        }
        if let Some(protocol) = self.protocol {
            agent = agent.protocol(protocol);
        }
        if let Some(realm) = &self.realm {
            agent = agent.realm(realm);
        }
        if let Some(jurisdiction) = &self.jurisdiction {
            agent = agent.jurisdiction(jurisdiction);
        }
        agent.check()?;
        Ok(agent)
    }
}
