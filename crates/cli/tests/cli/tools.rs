//! `locus search --tools`, `locus call`, and the MCP tools that do the same.

use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{HttpFault, Response};
use serde_json::{Value, json};

use crate::mcp::client::Client;
use crate::world::World;

pub(crate) const DOCUMENTS: &str = "https://corp.test/mcp";

pub(crate) fn tool(name: &str, description: &str) -> Value {
    let schema =
        json!({"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]});
    json!({"name": name, "description": description, "inputSchema": schema})
}

/// `mcp.json` names the server `documents`, which has `tools`.
pub(crate) async fn world_with(tools: impl IntoIterator<Item = Value>) -> World {
    let world = World::new().await;
    world.lab.publish_host("corp.test").unwrap();
    let server = McpServer::new("documents", Era::Modern).described_tools(tools);
    server.serve(world.lab.web(), DOCUMENTS).unwrap();
    world.write("mcp.json", json!({"mcpServers": {"documents": {"url": DOCUMENTS}}}).to_string());
    world
}

async fn with_documents() -> World {
    world_with([tool("render", "Convert an invoice to a PDF file\u{1b}[2J"), tool("fail", "")])
        .await
}

#[tokio::test]
async fn a_tool_is_found_and_called_and_is_still_found_while_its_server_is_down() {
    let world = with_documents().await;
    let search = "search --tools invoice as pdf --config mcp.json";
    let table = world.run(search).await.exits(0).prints("1 tool").prints("render  documents  id");
    assert!(!table.stdout.contains('\u{1b}'));
    world
        .run(r#"call documents render {"id":"7"} --config mcp.json"#)
        .await
        .exits(0)
        .prints(r#"{"id":"7"}"#);
    world.run("search --tools weather --config mcp.json").await.exits(1).prints("no matching tool");

    world.lab.web().fail(DOCUMENTS, HttpFault::Status(503)).unwrap();
    let found = world.run(&format!("{search} --json")).await.exits(0).json();
    assert_eq!(found["tools"][0]["input_schema"]["required"], json!(["id"]));
    let unknown = world.run(&format!("{search} --json --no-store")).await.exits(2).json();
    assert_eq!((&unknown["tools"], &unknown["conclusive"]), (&json!([]), &json!(false)));
}

#[tokio::test]
async fn the_exit_code_of_a_call_says_what_happened() {
    let world = with_documents().await;
    let call = async |rest: &str| world.run(&format!("call --config mcp.json {rest}")).await;
    let failed = call(r#"documents fail {"id":"7"} --json"#).await.exits(1).json();
    assert_eq!(failed["is_error"], true);
    call("documents print").await.exits(1).remarks("it has render, fail");
    call("nothing.test print").await.exits(1);
    call("documents render").await.exits(2).remarks(r#"bad argument "id""#);
    call("documents render {id:7}").await.exits(2).remarks("not JSON");
}

#[tokio::test]
async fn arguments_are_read_from_standard_input_as_editors_save_them() {
    let world = with_documents().await;
    let text = "\u{feff}{\r\n  \"id\": \"é\"\r\n}\r\n";
    let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf_16] {
        let run = world.pipe(bytes, "call documents render - --config mcp.json").await;
        run.exits(0).prints(r#"{"id":"é"}"#);
    }
}

#[tokio::test]
async fn the_agent_of_a_hit_at_a_url_is_a_target_for_a_call() {
    let world = with_documents().await;
    world.run(&format!("discover {DOCUMENTS}")).await.exits(0);
    let found = world.run("search --tools pdf --json").await.exits(0).json();
    let agent = found["tools"][0]["agent"].as_str().unwrap();
    assert_eq!(agent, format!("{DOCUMENTS},name=documents,transport=mcp"));
    world.run(&format!(r#"call {agent} render {{"id":"7"}}"#)).await.exits(0);
}

#[tokio::test]
async fn a_result_keeps_its_lines_and_loses_its_control_characters() {
    let world = World::new().await;
    let api =
        json!({"openapi": "3.1.0", "info": {"title": "api"}, "paths": {"/note": {"get": {}}}});
    world.lab.publish_document("https://api.test/openapi.json", Response::json(api)).unwrap();
    let note = Response::ok("text/plain", "one\ttwo\r\n\u{1b}[2Jthree");
    world.lab.web().serve("https://api.test/note", note).unwrap();
    let run = crate::world::Run::of(world.command("call api.test").arg("GET /note")).await.exits(0);
    assert!(run.stdout.starts_with("one\ttwo\n") && !run.stdout.contains('\u{1b}'), "{run:?}");
}

#[tokio::test]
async fn a_model_needs_only_search_tools_and_call_tool() {
    let world = with_documents().await;
    let mut client = Client::of(&mut world.command("mcp --config mcp.json")).await;
    let request = json!({"query": "make a pdf", "limit": 1, "filters": {"transport": "mcp"}});
    let found = client.call("search_tools", request).await.json();
    let [hit] = &found["tools"].as_array().unwrap()[..] else { panic!("{found}") };
    assert!(hit["score"].is_number() && hit["description"].is_string());

    let call =
        |arguments| json!({"agent": hit["agent"], "tool": hit["name"], "arguments": arguments});
    assert_eq!(client.call("call_tool", call(json!({"id": "7"}))).await.json(), json!({"id": "7"}));
    client.call("call_tool", call(json!({"id": 7}))).await.fails_with(r#"bad argument \"id\""#);
    assert!(
        client.call("call_tool", json!({"tool": "fail", "arguments": {"id": "7"}})).await.is_error
    );

    let misspelt = json!({"query": "pdf", "filters": {"min_trusts": "signed"}});
    client.call("search_tools", misspelt).await.fails_with("min_trusts");
    client
        .call("search_tools", json!({"query": "pdf", "min_trust": "signed"}))
        .await
        .fails_with("min_trust");
    let unsigned = json!({"query": "pdf", "filters": {"min_trust": "signed"}});
    assert_eq!(client.call("search_tools", unsigned).await.json()["tools"], json!([]));
    client.close().await;
}
