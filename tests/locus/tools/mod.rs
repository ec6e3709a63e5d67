//! Finding tools from a plain request, and calling them.

mod a2a;
mod arguments;
mod keeping;
mod mcp;
mod openapi;
mod ranking;

use agent_locus::{Builder, ConfiguredAgent, Error, Locus, Protocol, Query, ToolHits};
use agent_locus_lab::Response;
use agent_locus_lab::mcp::{Era, McpServer};
use serde_json::{Value, json};

use crate::world::*;

const DOCUMENTS: &str = "https://corp.test/documents";
const RENDER: &str = "Convert an invoice, quote or receipt to a PDF file";

fn tool(name: &str, description: &str) -> Value {
    let id = json!({"type": "string", "description": "The number of the document"});
    let schema = json!({"type": "object", "properties": {"id": id}, "required": ["id"]});
    json!({"name": name, "description": description, "inputSchema": schema})
}

fn server(era: Era, tools: impl IntoIterator<Item = Value>) -> McpServer {
    McpServer::new("documents-server", era).described_tools(tools)
}

/// Serves the configured agent `documents`, whose tool `render` makes a PDF file.
async fn with_documents() -> World {
    let world = World::new().await;
    world.lab.publish_document("https://corp.test/", Response::new(200)).unwrap();
    let tools = [tool("render", RENDER), tool("archive", "Keep a file for ten years")];
    server(Era::Modern, tools).serve(world.lab.web(), DOCUMENTS).unwrap();
    world
}

fn mcp_agent(id: &str, url: &str) -> ConfiguredAgent {
    ConfiguredAgent::new(id, Protocol::Mcp, [url]).unwrap()
}

fn configured(world: &World) -> Builder {
    world.builder().store(world.store()).agent(mcp_agent("documents", DOCUMENTS))
}

fn about(text: &str) -> Query {
    Query::anywhere().text(text)
}

async fn search(locus: &Locus, text: &str) -> ToolHits {
    locus.search_tools(&about(text)).await.unwrap()
}

fn tool_names(found: &ToolHits) -> Vec<&str> {
    found.tools.iter().map(|hit| hit.tool.name.as_str()).collect()
}

/// How many requests for the JSON-RPC `method` have arrived.
fn requests_for(world: &World, method: &str) -> usize {
    let is_for =
        |body: &[u8]| serde_json::from_slice::<Value>(body).is_ok_and(|it| it["method"] == method);
    world.lab.web().requests().iter().filter(|request| is_for(&request.body)).count()
}

#[track_caller]
fn field_at_fault<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    match result {
        Err(Error::InvalidArguments { field, .. }) => field,
        other => panic!("expected bad arguments, got {other:?}"),
    }
}
