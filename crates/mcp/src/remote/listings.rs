//! Which agent each URL belongs to, as far as the model's own look-ups have shown.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus::router::Route;
use agent_locus::{Agent, Protocol, Query, Target};
use parking_lot::Mutex;
use url::Url;

const MAX_LISTINGS: usize = 4096;

struct Listing {
    publisher: Target,
    /// `None` if the URL is outside the publisher's domain. Anyone can list anyone else's, and would
    /// then decide where its calls go. Also if the agent has other endpoints, such as a sandbox, among
    /// which the model has chosen.
    route: Option<Arc<Route>>,
}

#[derive(Default)]
pub(super) struct Listings(Mutex<HashMap<String, Listing>>);

impl Listings {
    /// A target that lists `url`. An allow-list approves a server by its publisher.
    pub(super) fn publisher(&self, url: &Url) -> Option<Target> {
        self.0.lock().get(url.as_str()).map(|listing| listing.publisher.clone())
    }

    /// The route to the agent at `url`, if the URL's own domain lists it as its only endpoint.
    pub(super) fn route(&self, url: &Url) -> Option<Arc<Route>> {
        self.0.lock().get(url.as_str())?.route.clone()
    }

    /// Remembers the MCP servers among `agents`, which `query` has found.
    pub(super) fn add(&self, query: &Query, agents: &[Arc<Agent>]) {
        let servers = agents.iter().filter(|agent| agent.protocol == Protocol::Mcp);
        let mut namesakes = HashMap::<_, usize>::new();
        for agent in servers.clone() {
            *namesakes.entry(agent.name.to_lowercase()).or_default() += 1;
        }

        let publisher = query.target();
        let mut listings = self.0.lock();
        for agent in servers {
            // A route chooses by name, so it could lead to a namesake.
            let has_own_name = namesakes.get(&agent.name.to_lowercase()) == Some(&1);
            let route = (has_own_name && agent.endpoints.len() == 1)
                .then(|| Arc::new(query.clone().name(&agent.name).transport(Protocol::Mcp).into()));
            for endpoint in &agent.endpoints {
                let is_own = endpoint.parsed().is_some_and(|url| is_within(&url, publisher));
                let url = endpoint.normalised();
                if !is_own && listings.get(&url).is_some_and(|earlier| earlier.route.is_some()) {
                    continue;
                }
                if listings.len() >= MAX_LISTINGS {
                    listings.clear();
                }
                let route = route.clone().filter(|_| is_own);
                listings.insert(url, Listing { publisher: publisher.clone(), route });
            }
        }
    }
}

fn is_within(url: &Url, publisher: &Target) -> bool {
    let (Some(host), Some(domain)) = (url.domain(), publisher.domain()) else { return false };
    host.strip_suffix(domain.as_str()).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
