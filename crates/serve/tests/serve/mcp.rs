//! `/mcp`

use agent_locus_lab::mcp::{Era, McpServer};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::stage::{Running, Stage, json};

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
    assert!(
        metrics
            .lines()
            .any(|line| line.contains("call") && line.contains("_count") && !line.ends_with(" 0")),
        "{metrics}"
    );
    server.stop().await.unwrap().unwrap();
    assert_eq!(stage.lab.web().requests().pop().unwrap().method, Method::DELETE);
}

#[tokio::test]
async fn a_call_in_flight_finishes_when_the_server_is_told_to_stop() {
    let stage = stage().await;
    let server = stage.serve().await;
    assert_echoes(post(&server, message("tools/call", &echo()))).await;
    stage.lab.reset_logs();

    let hold = stage.lab.web().hold(NOTES).unwrap();
    let call = tokio::spawn(assert_echoes(post(&server, message("tools/call", &echo()))));
    while stage.lab.web().request_count() == 0 {
        tokio::task::yield_now().await;
    }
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
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": 1});
    assert_eq!(post(&server, notification.to_string()).send().await.unwrap().status(), 202);
    assert_eq!(server.get("/mcp").await.status(), 405);
}
