//! `find_agents` and `search_agents`, whose JSON is that of `locus discover` and `locus search`.

use std::time::{Duration, Instant};

use agent_locus::{Discovery, Hits, Problem, ProblemKind, Query};
use agent_locus_core::{QueryExt as _, QueryParams};
use rmcp::model::{CallToolResult, JsonObject};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Tool;
use crate::server::Server;
use crate::{Error, Staleness, homograph, reply};

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;
const MAX_PROBLEMS: usize = 32;

#[derive(Deserialize, JsonSchema)]
pub(super) struct FindAgents {
    /// A domain, or the URL of a server, a card or an OpenAPI description
    target: String,
    #[serde(flatten)]
    filters: Filters,
}

impl Tool for FindAgents {
    const NAME: &str = "find_agents";
    const DESCRIPTION: &str = "List the MCP, A2A and OpenAPI agents of a domain or URL, from every \
        DNS record and well-known document, with what was verified about each.";

    fn takes(argument: &str) -> bool {
        !QueryParams::RESOLVE_ONLY.contains(&argument)
    }

    async fn run(self, server: &Server) -> CallToolResult {
        let begun = Instant::now();
        match self.discover(server).await {
            Ok(mut found) => {
                let matches = found.agents.len();
                found.agents.truncate(self.filters.limit());
                let staleness = staleness(found.stale, found.age);
                result(json!(found), "agents", matches, &found.problems, staleness, begun)
            }
            Err(error) => reply::failure(None, json!({"target": self.target}), error),
        }
    }
}

impl FindAgents {
    async fn discover(&self, server: &Server) -> Result<Discovery, Error> {
        let query = Query::from(server.locus.target(&self.target).map_err(Error::new)?);
        let query = self.filters.params::<Self>()?.apply(query);
        let found = match server.locus.discover(&query).await {
            Ok(found) => found,
            Err(agent_locus::Error::Inconclusive(found)) => *found,
            Err(error) => return Err(Error::new(error)),
        };
        // The limits on time and age were for this look-up, not for later calls.
        server.remotes.remember(&query.unmetered(), &found.agents);
        Ok(found)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SearchAgents {
    /// What the agent should do, in a few words
    query: Option<String>,
    #[serde(flatten)]
    filters: Filters,
}

impl Tool for SearchAgents {
    const NAME: &str = "search_agents";
    const DESCRIPTION: &str = "Rank agents by what they can do, among the configured registries and \
        the agents found so far. A hit is only a lead: confirm it with find_agents on its owner.";

    /// Its text is called `query`.
    fn takes(argument: &str) -> bool {
        FindAgents::takes(argument)
            && !QueryParams::TARGET_ONLY.contains(&argument)
            && argument != "text"
    }

    async fn run(self, server: &Server) -> CallToolResult {
        let begun = Instant::now();
        match self.search(server).await {
            Ok(found) => {
                let staleness = staleness(found.stale, found.age);
                result(json!(found), "agents", found.hits.len(), &found.problems, staleness, begun)
            }
            Err(error) => reply::failure(None, json!({"query": self.query}), error),
        }
    }
}

impl SearchAgents {
    async fn search(&self, server: &Server) -> Result<Hits, Error> {
        let params = QueryParams { text: self.query.clone(), ..self.filters.params::<Self>()? };
        let query = params.apply(Query::anywhere());
        server.locus.search_up_to(&query, self.filters.limit()).await.map_err(Error::new)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Filters {
    /// Read in a second step, since serde cannot refuse an unknown field of a flattened type, and a
    /// misspelt `min_trust` must not pass for none.
    #[serde(flatten)]
    #[schemars(with = "QueryParams")]
    params: JsonObject,
    /// The most agents to return: 20 by default, and at most 200
    limit: Option<usize>,
}

impl Filters {
    fn params<T: Tool>(&self) -> Result<QueryParams, Error> {
        if let Some(name) = self.params.keys().find(|name| !T::takes(name)) {
            return Err(Error::new(format_args!("{} has no argument called `{name}`", T::NAME)));
        }
        serde_path_to_error::deserialize(&self.params).map_err(Error::new)
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT)
    }
}

pub(super) fn staleness(is_stale: bool, age: Duration) -> Option<Staleness> {
    is_stale.then(|| Staleness::new(age.as_secs()))
}

/// Cuts an answer down to what a model can take in. It is an error if its `list` is empty and a failure
/// may be hiding a match.
pub(super) fn result(
    mut answer: Value,
    list: &str,
    matches: usize,
    problems: &[Problem],
    staleness: Option<Staleness>,
    begun: Instant,
) -> CallToolResult {
    answer["elapsed_ms"] = json!(begun.elapsed().as_micros() as f64 / 1000.0);
    if let Some(problems) = answer["problems"].as_array_mut() {
        problems.truncate(MAX_PROBLEMS);
    }
    if let Some(agents) = answer[list].as_array_mut() {
        reply::cut_list(agents);
        let omitted = matches - agents.len();
        if omitted > 0 {
            answer["omitted"] = omitted.into();
        }
    }

    let homographs: Vec<_> = problems
        .iter()
        .filter(|problem| problem.kind == ProblemKind::Homograph)
        .take(MAX_PROBLEMS)
        .map(|problem| problem.message.as_str())
        .collect();
    let mut warnings = Vec::new();
    if !homographs.is_empty() {
        warnings.push(homograph::block(homographs.join("\n")));
    }
    warnings.extend(staleness.map(Staleness::notice));

    let result = reply::answer(warnings, &answer, None);
    if matches == 0 && answer["conclusive"] == false {
        CallToolResult::error(result.content)
    } else {
        result
    }
}
