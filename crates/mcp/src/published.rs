//! What a domain publishes about its MCP servers, from the library's caches.

use std::sync::Arc;
use std::time::Duration;

use agent_locus::{Agent, Discovery, Domain, Endpoint, Locus, Problem, ProblemKind, Query};
use agent_locus::{RecordFields, Target};
use serde_json::Value;

use crate::reply::MAX_PART_BYTES;
use crate::{Error, Staleness};

const CARD_TIME: Duration = Duration::from_secs(10);

/// The `_mcp` records of a domain.
pub(crate) struct Records {
    pub(crate) domain: Domain,
    /// What found `agents`.
    pub(crate) query: Query,
    pub(crate) agents: Vec<Arc<Agent>>,
    pub(crate) fields: Vec<RecordFields>,
    /// The servers that they name and the policy permits, best first.
    pub(crate) servers: Vec<Endpoint>,
    pub(crate) staleness: Option<Staleness>,
    problems: Vec<Problem>,
}

impl Records {
    pub(crate) async fn of(locus: &Locus, written: &str) -> Result<Self, Error> {
        let Target::Domain(domain) = written.parse().map_err(Error::new)? else {
            return Err(Error::new("it is a URL or an address, where a domain is needed"));
        };
        let query = Query::from(Target::from(domain.clone())).source("mcp-dns");
        let mut found = discover(locus, &query).await?;
        // An earlier version stored the servers without their records.
        if found.records.is_empty() && !found.agents.is_empty() {
            found = discover(locus, &query.clone().max_age(Duration::ZERO)).await?;
        }
        if found.records.is_empty() && found.agents.is_empty() && !found.conclusive {
            return Err(Error::new(found));
        }
        let servers = found.agents.iter().filter_map(|agent| callable(agent)).collect();
        let staleness = Staleness::of(&found);
        let Discovery { agents, records: fields, problems, .. } = found;
        Ok(Self { domain, query, agents, fields, servers, staleness, problems })
    }

    pub(crate) fn is_found(&self) -> bool {
        !self.fields.is_empty() || !self.servers.is_empty()
    }

    /// Why there is no server.
    pub(crate) fn why_no_server(&self) -> String {
        let name = format!("_mcp.{}", self.domain);
        if !self.is_found() {
            return format!("{name} has no TXT record that says v=mcp1");
        }
        let causes = self.problems.iter().filter(|it| it.kind != ProblemKind::Homograph).take(3);
        let mut text = format!("the TXT records at {name} name no server that can be called");
        for cause in causes {
            text += &format!("; {}", cause.message);
        }
        text
    }
}

/// An inconclusive discovery still has its records and problems.
async fn discover(locus: &Locus, query: &Query) -> Result<Discovery, Error> {
    match locus.discover(query).await {
        Err(agent_locus::Error::Inconclusive(found)) => Ok(*found),
        found => found.map_err(Error::new),
    }
}

pub(crate) fn callable(agent: &Agent) -> Option<Endpoint> {
    agent.endpoints.iter().find(|endpoint| !endpoint.is_local()).cloned()
}

/// The server card at a site's well-known paths, as it was served.
pub(crate) struct Card {
    pub(crate) json: Value,
    /// What found `agents`.
    pub(crate) query: Query,
    pub(crate) agents: Vec<Arc<Agent>>,
    pub(crate) servers: Vec<Endpoint>,
    pub(crate) staleness: Option<Staleness>,
}

impl Card {
    /// `None` if the site definitely has none that can be shown.
    pub(crate) async fn of(locus: &Locus, site: Target) -> Result<Option<Self>, Error> {
        let query = Query::from(site).source("mcp-card");
        let found = locus.discover(&query.clone().deadline(CARD_TIME)).await.map_err(Error::new)?;
        Ok(Self::first_in(&found, query))
    }

    fn first_in(found: &Discovery, query: Query) -> Option<Self> {
        let body = found.agents.first()?.document.as_ref()?.body.as_ref()?;
        let text = str::from_utf8(body).ok().filter(|text| text.len() <= MAX_PART_BYTES)?;
        let endpoints = found.agents.iter().flat_map(|agent| &agent.endpoints);
        Some(Self {
            json: serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?,
            query,
            agents: found.agents.clone(),
            servers: endpoints.filter(|endpoint| !endpoint.is_local()).cloned().collect(),
            staleness: Staleness::of(found),
        })
    }
}
