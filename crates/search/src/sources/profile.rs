//! What TXT records, descriptors and catalog entries can all say about an agent.

use agent_locus_core::Agent;
use smol_str::SmolStr;

#[derive(Clone, Default)]
pub(super) struct Profile {
    pub(super) capabilities: Vec<SmolStr>,
    pub(super) tags: Vec<SmolStr>,
    pub(super) auth: Vec<SmolStr>,
    pub(super) description: Option<SmolStr>,
    pub(super) version: Option<SmolStr>,
    pub(super) category: Option<SmolStr>,
    pub(super) jurisdiction: Option<SmolStr>,
    pub(super) honored_selectors: Option<Box<[SmolStr]>>,
}

impl Profile {
    /// Sets whatever is not known about `agent` yet.
    pub(super) fn fill(&self, agent: &mut Agent) {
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
        if agent.honored_selectors.is_none() {
            agent.honored_selectors.clone_from(&self.honored_selectors);
        }
    }
}
