//! Calling A2A skills.

use std::sync::atomic::{AtomicUsize, Ordering};

use agent_locus::{Delivery, ToolRef, ToolResult};
use agent_locus_lab::a2a::A2aServer;

use super::*;

const ENDPOINT: &str = "https://shop.test/a2a";

fn echo() -> ToolRef {
    ToolRef::new(query(SHOP), "echo")
}

/// An agent that answers each JSON-RPC request with the next of `results`, and then with the last again.
async fn answering(results: Vec<Value>) -> (World, Locus) {
    let world = World::new().await;
    let card = json!({"name": "worker", "url": ENDPOINT, "protocolVersion": "0.3.0", "skills": [{"id": "echo"}]});
    let card_url = "https://shop.test/.well-known/agent-card.json";
    world.lab.publish_document(card_url, Response::json(card)).unwrap();
    let next = AtomicUsize::new(0);
    let answer = move |_: &_| {
        let result = &results[next.fetch_add(1, Ordering::Relaxed).min(results.len() - 1)];
        Response::json(json!({"jsonrpc": "2.0", "id": 1, "result": result}))
    };
    world.lab.web().handle(ENDPOINT, answer).unwrap();
    let locus = world.locus();
    (world, locus)
}

fn task(state: &str) -> Value {
    json!({"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": state}})
}

async fn say(locus: &Locus) -> ToolResult {
    locus.call(echo(), json!({"message": "hi"})).await.unwrap()
}

#[tokio::test]
async fn each_version_gets_a_message_in_its_own_form() {
    let servers = [A2aServer::v0_3("a"), A2aServer::v1_0("a"), A2aServer::v1_0("a").tenant("acme")];
    for server in servers {
        let world = World::new().await;
        let url = server.publish(&world.lab, SHOP, "agents.shop.test").unwrap();
        let locus = world.locus();
        assert_eq!(say(&locus).await.text(), "agents.shop.test heard: hi");
        assert_eq!(field_at_fault(locus.call(echo(), json!({})).await), "message");

        let bare = ConfiguredAgent::new("bare", Protocol::A2a, [url]).unwrap();
        let locus = world.builder().agent(bare).build().unwrap();
        let result = locus.call(ToolRef::new(query("bare"), "any"), json!({"message": "hi"})).await;
        let result = result.unwrap();
        assert!(!result.is_error || result.text() == "another tenant", "{result:?}");
    }
}

#[tokio::test]
async fn a_task_is_followed_to_its_end() {
    let mut done = task("completed");
    let file = json!({"kind": "file", "file": {"mimeType": "image/png", "bytes": "AAAA"}});
    let parts = json!([{"kind": "text", "text": "here"}, {"kind": "data", "data": {"n": 1}}, file]);
    done["artifacts"] = json!([{"parts": parts}]);
    let (world, locus) = answering(vec![task("submitted"), task("working"), done.clone()]).await;

    let result = say(&locus).await;
    assert_eq!((result.is_error, result.text().as_str()), (false, "here\n{\"n\":1}"));
    assert_eq!(
        result.content[2],
        json!({"type": "image", "mimeType": "image/png", "data": "AAAA"})
    );
    assert_eq!(result.structured_content, Some(done));
    assert_eq!([requests_for(&world, "message/send"), requests_for(&world, "tasks/get")], [1, 2]);
}

#[tokio::test]
async fn a_task_that_fails_or_wants_input_is_an_error_that_says_how_to_go_on() {
    let mut asking = task("input-required");
    asking["status"]["message"] = json!({"role": "agent", "parts": [{"text": "Which year?"}]});
    let (world, locus) = answering(vec![asking, task("failed")]).await;
    let result = say(&locus).await;
    assert!(result.is_error && result.text().contains(r#"task_id "t1""#), "{result:?}");
    assert!(result.text().ends_with("Which year?"));

    let result = locus.call(echo(), json!({"message": "2027", "task_id": "t1"})).await.unwrap();
    assert_eq!((result.is_error, result.text().as_str()), (true, "The task's state is failed."));
    let sent: Value =
        serde_json::from_slice(&world.lab.web().requests().pop().unwrap().body).unwrap();
    assert_eq!(sent["params"]["message"]["taskId"], "t1");
}

#[tokio::test]
async fn a_task_that_outlasts_the_call_is_named() {
    let (_world, locus) = answering(vec![task("completed"), task("working")]).await;
    say(&locus).await;
    let error = locus.call_timeout(echo(), json!({"message": "hi"}), SECOND).await.unwrap_err();
    assert!(matches!(error, Error::ToolCall { delivery: Delivery::Maybe, .. }));
    assert!(error.to_string().contains("task t1"), "{error}");
}
