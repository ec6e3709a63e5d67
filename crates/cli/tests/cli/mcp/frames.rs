//! Malformed frames.

use serde_json::{Value, json};

use super::client::Client;
use crate::world::World;

/// Each frame, with the id and the code of its error.
fn malformed() -> Vec<(Vec<u8>, Value, i32)> {
    let request = |rest: &str| format!(r#"{{"jsonrpc": "2.0", {rest}}}"#).into_bytes();
    let long =
        format!(r#""id": 7, "method": "ping", "params": {{"a": "{}"}}"#, "x".repeat(16 << 20));
    vec![
        (b"hello".into(), Value::Null, -32700),
        (br#"{"jsonrpc": "2.0", "id": 7, "method":"#.into(), Value::Null, -32700),
        (b"\"\xff\xfe\"".into(), Value::Null, -32700),
        (b"[".repeat(100_000), Value::Null, -32700),
        (b"42".into(), Value::Null, -32600),
        (b"{}".into(), Value::Null, -32600),
        (b"[]".into(), Value::Null, -32600),
        (br#"[{"jsonrpc": "2.0", "id": 7, "method": "ping"}]"#.into(), Value::Null, -32600),
        (br#"{"jsonrpc": "1.0", "id": "a", "method": "ping"}"#.into(), json!("a"), -32600),
        (request(r#""id": 7"#), json!(7), -32600),
        (request(r#""id": 7, "method": 1"#), json!(7), -32600),
        (request(r#""id": null, "method": "ping""#), Value::Null, -32600),
        (request(r#""id": {}, "method": "ping""#), Value::Null, -32600),
        (request(r#""id": 7, "method": "initialize", "params": {}"#), json!(7), -32602),
        (request(r#""id": 7, "method": "tools/call""#), json!(7), -32602),
        (request(r#""id": 7, "method": "tools/call", "params": {"name": 1}"#), json!(7), -32602),
        (request(r#""id": 7, "method": "tools/call", "params": "x""#), json!(7), -32602),
        (request(&long), json!(7), -32600),
    ]
}

async fn answers_each_and_goes_on(client: &mut Client) {
    for (frame, id, code) in malformed() {
        client.write_line(&frame).await;
        let reply = client.receive().await;
        let start = String::from_utf8_lossy(&frame[..frame.len().min(80)]);
        assert_eq!(
            (&reply["id"], &reply["error"]["code"]),
            (&id, &json!(code)),
            "{start}: {reply}"
        );
    }
    // None of these may be answered.
    client.write_line(b" \r").await;
    client.send(json!({"id": 7, "result": {}})).await;
    client.send(json!({"id": null, "error": {"code": -32700, "message": "?"}})).await;
    client.send(json!({"method": "notifications/cancelled", "params": 1})).await;
    assert_eq!(client.ask("ping", json!({})).await["result"], json!({}));
}

#[tokio::test]
async fn a_malformed_frame_gets_its_error_before_and_after_the_handshake() {
    let world = World::new().await;
    let mut client = Client::spawn(&mut world.command("mcp"));
    answers_each_and_goes_on(&mut client).await;
    client.shake_hands().await;
    answers_each_and_goes_on(&mut client).await;
    assert_eq!(client.ask("no/such", json!({})).await["error"]["code"], -32601);
    client.close().await;
}

#[tokio::test]
async fn a_last_frame_without_a_line_end_is_answered() {
    let run = World::new().await.pipe("{", "mcp").await.exits(0);
    assert_eq!(run.json()["error"]["code"], -32700);
}
