//! An agent in a file.

use agent_locus_search::ConfiguredAgent;
use serde::Deserialize;
use serde_json::Value;

use super::credential::CredentialEntry;
use super::{Folder, Invalid};
use crate::{Domain, Protocol};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an agent, with `agent_id` and `agent_card`")]
pub(super) struct AgentEntry {
    agent_id: String,
    /// A card, or the URL of one.
    agent_card: Value,
    target: Option<Domain>,
    endpoint: Option<String>,
    protocol: Option<Protocol>,
    realm: Option<String>,
    jurisdiction: Option<String>,
    credentials: Option<CredentialEntry>,
}

impl AgentEntry {
    pub(super) fn load(self, folder: Folder<'_>) -> Result<ConfiguredAgent, Invalid> {
        let id = &self.agent_id;
        let credentials = match &self.credentials {
            Some(entry) if entry.prefix.is_some() => Err("its credentials take no `prefix`".into()),
            Some(entry) => entry.load(folder),
            None => Ok(Vec::new()),
        };
        let agent = match &self.agent_card {
            Value::String(url) => ConfiguredAgent::at(id, url)?,
            card => ConfiguredAgent::inline(id, card)?,
        };
        let credentials = credentials.map_err(|cause| format!("agent \"{id}\": {cause}"))?;
        let agent = credentials.into_iter().fold(agent, ConfiguredAgent::credential);
        let agent = self.target.into_iter().fold(agent, ConfiguredAgent::target);
        let agent = self.endpoint.into_iter().fold(agent, ConfiguredAgent::endpoint);
        let agent = self.protocol.into_iter().fold(agent, ConfiguredAgent::protocol);
        let agent = self.realm.as_deref().into_iter().fold(agent, ConfiguredAgent::realm);
        let agent =
            self.jurisdiction.as_deref().into_iter().fold(agent, ConfiguredAgent::jurisdiction);
        agent.check()?;
        Ok(agent)
    }
}
