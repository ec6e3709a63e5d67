//! A module for each convention. In each, `mod.rs` is the source, and parsing is free of I/O.

pub(crate) mod a2a;
pub(crate) mod aid;
mod auth;
mod dns_aid;
pub(crate) mod json;
pub(crate) mod mcp_dns;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Answer, Problem, ProblemKind, Source};
use url::Url;

use crate::Network;

/// The most capabilities, tags or endpoints that are read for one agent.
const MAX_LIST_ITEMS: usize = 1024;

/// The built-in sources, strongest first: `dns-aid`, `aid`, `mcp-dns`, `aid-web` and `a2a`.
pub fn default_sources(network: &Network) -> Vec<Arc<dyn Source>> {
    vec![
        Arc::new(dns_aid::DnsAid(network.clone())),
        Arc::new(aid::Aid(network.clone())),
        Arc::new(mcp_dns::McpDns(network.clone())),
        Arc::new(aid::AidWeb(network.clone())),
        Arc::new(a2a::A2a(network.clone())),
    ]
}

/// What a document or a set of records declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// Its agents, with their endpoints as written.
    pub agents: Vec<Agent>,
    /// What was skipped or is in doubt; if there are no agents, why not.
    pub problems: Vec<Problem>,
}

impl From<Problem> for Inspection {
    fn from(problem: Problem) -> Self {
        Self { agents: Vec::new(), problems: vec![problem] }
    }
}

fn malformed(message: impl AsRef<str>) -> Problem {
    Problem::new(ProblemKind::Malformed, message)
}

/// The first of each, in order, up to [`MAX_LIST_ITEMS`].
fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).take(MAX_LIST_ITEMS).collect()
}

/// Whether `url` is plainly something to read, and so no place to call.
fn names_a_document(url: &Url) -> bool {
    let path = url.path().to_ascii_lowercase();
    [".json", ".yaml", ".yml", "/agent-card", "/server-card"].iter().any(|end| path.ends_with(end))
}

/// What a source that reads a domain's records says about any other target.
fn not_a_domain() -> Answer {
    Answer::absent(Duration::from_secs(3600))
}
