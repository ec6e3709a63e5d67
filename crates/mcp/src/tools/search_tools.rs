//! `search_tools`, whose JSON is that of `locus search --tools`.

use std::time::Instant;

use agent_locus::params::Params;
use agent_locus::{Query, ToolHits};
use rmcp::model::{CallToolResult, JsonObject};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::json;

use super::Tool;
use super::agents::{result, staleness};
use crate::server::Server;
use crate::{Error, reply};

const DEFAULT_LIMIT: usize = 5;
const MAX_LIMIT: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// Some models' APIs refuse a schema with `additionalProperties`.
#[schemars(!deny_unknown_fields)]
pub(super) struct SearchTools {
    /// What is to be done, in plain words
    query: Option<String>,
    /// The most tools to return: 5 by default, and at most 200
    limit: Option<usize>,
    /// Filters on the tools' agents, with the names of the arguments of find_agents, such as
    /// {"transport": "mcp"}. With {"probe": true}, the best MCP servers are first asked for their tools
    filters: Option<JsonObject>,
}

impl Tool for SearchTools {
    const NAME: &str = "search_tools";
    const DESCRIPTION: &str = "Find tools for a task, among the configured agents, the agents found so \
        far and the registries. Each hit has its agent and input_schema, and is run with call_tool.";

    async fn run(self, server: &Server) -> CallToolResult {
        let begun = Instant::now();
        match self.search(server).await {
            Ok(found) => {
                let staleness = staleness(found.stale, found.age);
                result(json!(found), "tools", found.tools.len(), &found.problems, staleness, begun)
            }
            Err(error) => reply::failure(None, json!({"query": self.query}), error),
        }
    }
}

impl SearchTools {
    async fn search(&self, server: &Server) -> Result<ToolHits, Error> {
        let mut filters = self.filters.clone().unwrap_or_default();
        filters.retain(|_, value| !value.is_null() && *value != "");
        let mut query = Params::from_json(filters).apply(Query::anywhere()).map_err(Error::new)?;
        if let Some(text) = &self.query {
            query = query.text(text);
        }
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
        server.locus.search_tools_up_to(&query, limit).await.map_err(Error::new)
    }
}
