//! `call_tool`

use agent_locus::{ToolRef, ToolResult};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Tool;
use crate::server::Server;
use crate::{Error, reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// Some models' APIs refuse a schema with `additionalProperties`.
#[schemars(!deny_unknown_fields)]
pub(super) struct CallTool {
    /// The tool's agent, exactly as search_tools gives it, or a domain. It may be left out if only one
    /// known agent has the tool
    agent: Option<String>,
    /// The tool's name
    #[serde(alias = "name")]
    tool: String,
    /// The tool's own arguments, as its input_schema describes them
    arguments: Option<JsonObject>,
}

impl Tool for CallTool {
    const NAME: &str = "call_tool";
    const DESCRIPTION: &str = "Run a tool that search_tools has found, and return its result. It works \
        alike for MCP tools, A2A skills and OpenAPI operations.";
    const IS_READ_ONLY: bool = false;

    async fn run(self, server: &Server) -> CallToolResult {
        let Self { agent, tool, arguments } = self;
        match call(server, agent.as_deref(), &tool, arguments.into()).await {
            Ok(result) => relayed(result),
            Err(error) => reply::failure(None, json!({"agent": agent, "tool": tool}), error),
        }
    }
}

async fn call(
    server: &Server,
    agent: Option<&str>,
    name: &str,
    arguments: Value,
) -> Result<ToolResult, Error> {
    let tool = match agent {
        Some(agent) => {
            ToolRef::new(server.locus.route(agent).map_err(Error::new)?.query().clone(), name)
        }
        None => name.into(),
    };
    server.remotes.call_tool(tool, arguments).await
}

fn relayed(remote: ToolResult) -> CallToolResult {
    let block = |json: Value| {
        ContentBlock::deserialize(&json).unwrap_or_else(|_| ContentBlock::text(json.to_string()))
    };
    let mut result = CallToolResult::success(remote.content.into_iter().map(block).collect());
    result.is_error = Some(remote.is_error);
    // Before revision 2026-07-28, it has to be an object.
    result.structured_content = remote.structured_content.filter(Value::is_object);
    result
}
