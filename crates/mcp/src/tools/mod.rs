//! The tools. Each is a type whose fields are its arguments, and whose doc comments the model reads.

mod agents;
mod browse;
mod call;
mod call_tool;
mod discover;
mod install;
mod manifest;
mod search_tools;

use futures_util::future::BoxFuture;
use rmcp::handler::server::common::schema_for_type;
use rmcp::model::{CallToolResult, JsonObject, ToolAnnotations};
use rmcp::schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::reply;
use crate::server::Server;

trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const IS_READ_ONLY: bool = true;

    /// False for a field of a shared type that means nothing to this tool.
    fn takes(_argument: &str) -> bool {
        true
    }

    fn run(self, server: &Server) -> impl Future<Output = CallToolResult> + Send;
}

struct Entry {
    name: &'static str,
    describe: fn() -> rmcp::model::Tool,
    call: fn(&Server, JsonObject) -> BoxFuture<'_, CallToolResult>,
}

const TOOLS: [Entry; 11] = [
    entry::<discover::Discover>(),
    entry::<browse::DiscoverBrowse>(),
    entry::<browse::Browse>(),
    entry::<call::CallRemoteTool>(),
    entry::<call::ReadRemoteResource>(),
    entry::<call::GetRemotePrompt>(),
    entry::<install::Install>(),
    entry::<agents::FindAgents>(),
    entry::<agents::SearchAgents>(),
    entry::<search_tools::SearchTools>(),
    entry::<call_tool::CallTool>(),
];

pub(crate) fn list() -> Vec<rmcp::model::Tool> {
    TOOLS.iter().map(|tool| (tool.describe)()).collect()
}

/// `None` if there is no such tool.
pub(crate) fn call<'a>(
    server: &'a Server,
    name: &str,
    arguments: JsonObject,
) -> Option<BoxFuture<'a, CallToolResult>> {
    TOOLS.iter().find(|tool| tool.name == name).map(|tool| (tool.call)(server, arguments))
}

const fn entry<T: Tool>() -> Entry {
    Entry { name: T::NAME, describe: describe::<T>, call: run::<T> }
}

fn describe<T: Tool>() -> rmcp::model::Tool {
    let mut schema = JsonObject::clone(&schema_for_type::<T>());
    schema.retain(|key, _| !matches!(key.as_str(), "title" | "description"));
    if let Some(arguments) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        arguments.retain(|name, _| T::takes(name));
        for argument in arguments.values_mut() {
            // Some models' APIs refuse a list of types, which is how an optional argument comes out.
            if let Some(kind) = argument["type"].get(0).cloned() {
                argument["type"] = kind;
            }
        }
    }
    rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, schema)
        .with_annotations(ToolAnnotations::new().read_only(T::IS_READ_ONLY))
}

fn run<T: Tool>(server: &Server, mut arguments: JsonObject) -> BoxFuture<'_, CallToolResult> {
    // Models often fill in the arguments that they do not mean to give.
    arguments.retain(|_, value| !value.is_null() && *value != "");
    match serde_path_to_error::deserialize::<_, T>(Value::Object(arguments)) {
        Ok(tool) => Box::pin(tool.run(server)),
        Err(error) => {
            let refusal = reply::refusal(format_args!("bad arguments for {}: {error}", T::NAME));
            Box::pin(std::future::ready(refusal))
        }
    }
}
