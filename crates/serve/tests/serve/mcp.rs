//! `/mcp`

use agent_locus_lab::HttpRequest;
use agent_locus_lab::mcp::{Era, McpServer};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::stage::{CONFIG, Running, Stage, json};
use crate::wire::until;

const NOTES: &str = "https://notes.test/mcp";

async fn stage() -> Stage {
    let stage = Stage::new().await;
    stage.lab.publish_mcp("notes.test", NOTES, "none").unwrap();
    McpServer::new("notes", Era::Legacy).tools(["echo"]).serve(stage.lab.web(), NOTES).unwrap();
    stage
}

fn post(server: &Running, body: String) -> RequestBuilder {
    let request = server.request(Method::POST, "/mcp").body(body);
    request
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
}

fn message(method: &str, params: &Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

fn echo() -> Value {
    let arguments = json!({"agent": "notes.test", "tool": "echo", "arguments": {"a": 1}});
    json!({"name": "call_remote_tool", "arguments": arguments})
}

async fn assert_echoes(request: RequestBuilder) {
    let reply = json(request.send().await.unwrap()).await;
    assert_eq!(reply["result"]["content"][0]["text"], r#"{"a":1}"#, "{reply}");
}

#[tokio::test]
async fn clients_of_either_era_share_one_session_with_a_server_until_the_end() {
    let stage = stage().await;
    let server = stage.serve().await;
    let we = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": we});
    let welcome = post(&server, message("initialize", &hello)).send().await.unwrap();
    assert!(!welcome.headers().contains_key("mcp-session-id"));
    assert_eq!(json(welcome).await["result"]["protocolVersion"], "2025-06-18");
    let call = post(&server, message("tools/call", &echo()));
    assert_echoes(call.header("mcp-protocol-version", "2025-06-18")).await;

    stage.lab.reset_logs();
    let mut params = echo();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": we,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let call = post(&server, message("tools/call", &params))
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "call_remote_tool");
    assert_echoes(call).await;
    assert_eq!(stage.lab.web().request_count(), 1);

    let metrics = server.get("/metrics").await.text().await.unwrap();
    // `initialize`, its notification and the two calls.
    assert!(metrics.contains("locus_calls_total{outcome=\"ok\"} 4"), "{metrics}");
    server.stop().await.unwrap().unwrap();
    assert_eq!(stage.lab.web().requests().pop().unwrap().method, Method::DELETE);
}

#[tokio::test]
async fn each_scope_has_its_own_allowances_and_sessions_until_a_reload() {
    let stage = stage().await;
    let scopes = "[[scopes]]\nname = 'acme'\ntoken = 'acme-token'\nallow = '127.0.0.0/8'\n\
        [[scopes]]\nname = 'guest'\ntoken = 'guest-token'\n";
    stage.write(CONFIG, scopes);
    let mut options = Stage::options();
    options.token = Some("operator-token".into());
    let server = stage.serve_with(options).await.unwrap();
    let call = || post(&server, message("tools/call", &echo()));

    assert_eq!(call().send().await.unwrap().status(), 401);
    assert_echoes(call().bearer_auth("operator-token")).await;
    assert_echoes(call().header("locus-token", "acme-token")).await;
    let refused = json(call().bearer_auth("guest-token").send().await.unwrap()).await;
    assert!(refused["result"]["content"][0]["text"].as_str().unwrap().contains("to permit"));

    stage.write(CONFIG, scopes.replace("guest", "visitor"));
    let is_farewell = |request: &HttpRequest| request.method == Method::DELETE;
    until(|| stage.lab.web().requests().into_iter().filter(is_farewell).count() == 2).await;
    assert_echoes(call().bearer_auth("acme-token")).await;
}

#[tokio::test]
async fn a_call_in_flight_finishes_when_the_server_is_told_to_stop() {
    let stage = stage().await;
    let server = stage.serve().await;
    assert_echoes(post(&server, message("tools/call", &echo()))).await;
    stage.lab.reset_logs();

    let hold = stage.lab.web().hold(NOTES).unwrap();
    let call = tokio::spawn(assert_echoes(post(&server, message("tools/call", &echo()))));
    until(|| stage.lab.web().request_count() > 0).await;
    let address = server.url.trim_start_matches("http://").to_owned();
    let stopped = server.stop();
    while tokio::net::TcpStream::connect(&address).await.is_ok() {
        tokio::task::yield_now().await;
    }
    drop(hold);

    call.await.unwrap();
    stopped.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_bad_request_gets_a_json_rpc_error() {
    let stage = stage().await;
    let server = stage.serve().await;
    for (body, status, code) in [
        ("{".to_owned(), 400, -32700),
        ("[]".to_owned(), 400, -32600),
        (message("tools/call", &json!({"name": 1})), 400, -32602),
        (" ".repeat((4 << 20) + 1), 413, -32600),
    ] {
        let response = post(&server, body).send().await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(json(response).await["error"]["code"], code);
    }
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let removed = post(&server, message("initialize", &json!({"_meta": meta})))
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "initialize");
    let response = removed.send().await.unwrap();
    assert_eq!(response.status(), 404);
    assert_eq!(json(response).await["error"]["code"], -32601);

    let notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 1});
    assert_eq!(post(&server, notification.to_string()).send().await.unwrap().status(), 202);
    assert_eq!(server.get("/mcp").await.status(), 405);
}
