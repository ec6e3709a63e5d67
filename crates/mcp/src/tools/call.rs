//! `call_remote_tool`, `read_remote_resource` and `get_remote_prompt`

use std::collections::BTreeMap;
use std::sync::Arc;

use agent_locus::Outcome;
use agent_locus::mcp::McpSession;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject};
use rmcp::model::{GetPromptRequestParams, ReadResourceRequestParams, ResourceContents};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Tool;
use crate::remote::{CallError, Handshake, ServerName};
use crate::reply;
use crate::server::Server;

/// The arguments that name a server.
#[derive(Deserialize, JsonSchema)]
struct Remote {
    /// The server, wherever it is now: a domain, a configured agent's id, or a route with filters such
    /// as example.com,name=billing. Calls then fail over between its replicas
    agent: Option<String>,
    /// The server's URL, in place of `agent`
    url: Option<String>,
}

impl Remote {
    async fn call<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        server: &Server,
        request: impl Fn(Arc<McpSession>) -> F,
        judge: impl Fn(&T) -> Outcome,
    ) -> Result<T, CallError> {
        let name = match (&self.agent, &self.url) {
            (Some(agent), None) => ServerName::Agent(agent),
            (None, Some(url)) => ServerName::Url(url),
            (None, None) => return Err(CallError::NotSent("give `agent` or `url`".into())),
            _ => return Err(CallError::NotSent("give only one of `agent` and `url`".into())),
        };
        server.remotes.call(name, Handshake::Reused, request, judge).await
    }

    /// What an error is about: the server, and the argument `name`.
    fn with(&self, name: &str, value: &str) -> Value {
        match &self.agent {
            Some(agent) => json!({"agent": agent, name: value}),
            None => json!({"url": self.url, name: value}),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CallRemoteTool {
    #[serde(flatten)]
    remote: Remote,
    /// The tool's name, as browse lists it
    tool: String,
    /// The tool's own arguments
    arguments: Option<JsonObject>,
}

impl Tool for CallRemoteTool {
    const NAME: &str = "call_remote_tool";
    const DESCRIPTION: &str =
        "Run one tool of an MCP server, named by `agent` or `url`, and return its result.";
    const IS_READ_ONLY: bool = false;

    async fn run(self, server: &Server) -> CallToolResult {
        let Self { remote, tool, arguments } = self;
        let params =
            CallToolRequestParams::new(tool.clone()).with_arguments(arguments.unwrap_or_default());
        let judge = |result: &CallToolResult| match result.is_error {
            Some(true) => Outcome::AppError,
            _ => Outcome::Ok,
        };
        let params = &params;
        let call = |it: Arc<McpSession>| async move { it.call_tool(params.clone()).await };
        match remote.call(server, call, judge).await {
            Ok(result) => relayed(result),
            Err(error) => reply::failure(None, remote.with("tool", &tool), explain(&error)),
        }
    }
}

/// A model decides by this whether to call again, so it is told that a tool has not run only if
/// that is certain.
fn explain(error: &CallError) -> String {
    match error {
        CallError::NotSent(cause) => format!("{cause}. The call was not sent."),
        CallError::Refused(cause) => cause.clone(),
        CallError::MaybeSent(cause) => {
            format!("{cause}. The tool may have run, so check its effects before calling it again.")
        }
    }
}

/// The remote `_meta` is left behind: it speaks of another connection.
fn relayed(remote: CallToolResult) -> CallToolResult {
    let mut result = CallToolResult::success(remote.content);
    if result.content.is_empty() {
        let as_text =
            remote.structured_content.as_ref().map(|it| ContentBlock::text(it.to_string()));
        result.content.extend(as_text);
    }
    result.structured_content = remote.structured_content;
    result.is_error = remote.is_error.or(result.is_error);
    result
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadRemoteResource {
    #[serde(flatten)]
    remote: Remote,
    /// The resource's URI, as browse lists it
    uri: String,
}

impl Tool for ReadRemoteResource {
    const NAME: &str = "read_remote_resource";
    const DESCRIPTION: &str =
        "Return the contents of one resource of an MCP server, named by `agent` or `url`.";

    async fn run(self, server: &Server) -> CallToolResult {
        let Self { remote, uri } = self;
        let params = &ReadResourceRequestParams::new(uri.clone());
        let read =
            |it: Arc<McpSession>| async move { it.server().read_resource(params.clone()).await };
        let block = |item| match item {
            ResourceContents::TextResourceContents { text, .. } => ContentBlock::text(text),
            other => ContentBlock::text(json!(other).to_string()),
        };
        match remote.call(server, read, |_| Outcome::Ok).await {
            Ok(read) => CallToolResult::success(read.contents.into_iter().map(block).collect()),
            Err(error) => reply::failure(None, remote.with("uri", &uri), error),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct GetRemotePrompt {
    #[serde(flatten)]
    remote: Remote,
    /// The prompt's name, as browse lists it
    prompt: String,
    /// The values to fill in
    arguments: Option<BTreeMap<String, String>>,
}

impl Tool for GetRemotePrompt {
    const NAME: &str = "get_remote_prompt";
    const DESCRIPTION: &str =
        "Return the messages of one prompt of an MCP server, named by `agent` or `url`.";

    async fn run(self, server: &Server) -> CallToolResult {
        let Self { remote, prompt, arguments } = self;
        let arguments = arguments.into_iter().flatten().map(|(name, value)| (name, value.into()));
        let params =
            &GetPromptRequestParams::new(prompt.clone()).with_arguments(arguments.collect());
        let get = |it: Arc<McpSession>| async move { it.server().get_prompt(params.clone()).await };
        match remote.call(server, get, |_| Outcome::Ok).await {
            Ok(result) => reply::answer(None, &result, None),
            Err(error) => reply::failure(None, remote.with("prompt", &prompt), error),
        }
    }
}
