//! `a2a`: the agent card at a site's well-known path, or at a URL.

pub(crate) mod card;
pub(crate) mod signature;
pub(crate) mod skills;

const CARD_PATH: &str = "/.well-known/agent-card.json";
/// The second is the path before 0.3.
pub(super) const PATHS: &[&str] = &[CARD_PATH, "/.well-known/agent.json"];
