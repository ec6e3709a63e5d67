//! What TXT records, descriptors and catalog entries can all say about an agent.

use agent_locus_core::{Agent, OAuthDetails, Protocol, Tools};
use smol_str::SmolStr;

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub(crate) capabilities: Vec<SmolStr>,
    /// The tools that it describes, for each protocol that it can be read in.
    pub(crate) tools: Vec<(Protocol, Tools)>,
    pub(crate) tags: Vec<SmolStr>,
    pub(crate) auth: Vec<SmolStr>,
    pub(crate) oauth: Option<Box<OAuthDetails>>,
    pub(crate) description: Option<SmolStr>,
    pub(crate) version: Option<SmolStr>,
    pub(crate) category: Option<SmolStr>,
    pub(crate) jurisdiction: Option<SmolStr>,
    pub(crate) honored_selectors: Option<Box<[SmolStr]>>,
}

impl Profile {
    /// Sets whatever is not known about `agent` yet.
    pub(crate) fn fill(&self, agent: &mut Agent) {
        for (known, offered) in [
            (&mut agent.capabilities, &self.capabilities),
            (&mut agent.tags, &self.tags),
            (&mut agent.auth, &self.auth),
        ] {
            if known.is_empty() {
                known.clone_from(offered);
            }
        }
        for (known, offered) in [
            (&mut agent.description, &self.description),
            (&mut agent.version, &self.version),
            (&mut agent.category, &self.category),
            (&mut agent.jurisdiction, &self.jurisdiction),
        ] {
            if known.is_none() {
                known.clone_from(offered);
            }
        }
        // An OpenAPI description is that of a plain HTTPS agent too.
        let is_own = |of: &Protocol| {
            *of == agent.protocol || (*of == Protocol::OpenApi && agent.protocol == Protocol::Https)
        };
        if agent.tools.is_empty()
            && let Some((_, tools)) = self.tools.iter().find(|(of, _)| is_own(of))
        {
            agent.tools = tools.clone();
        }
        if agent.oauth.is_none() {
            agent.oauth.clone_from(&self.oauth);
        }
        if agent.honored_selectors.is_none() {
            agent.honored_selectors.clone_from(&self.honored_selectors);
        }
    }
}
