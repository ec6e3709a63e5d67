//! `/v1/events`

use serde_json::json;

use super::{get, next_event, next_message, post, subscribe};
use crate::stage::Stage;

#[tokio::test]
async fn changes_arrive_as_they_happen_until_the_server_stops() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let mut stream = subscribe(&server).await;
    assert_eq!(stream.headers()["content-type"], "text/event-stream");

    let (_, skill) = get(&server, "/v1/resolve?target=shop.test&name=a0").await;
    let learned = next_event(&mut stream).await;
    assert_eq!((&learned["event"], &learned["agent"]["name"]), (&json!("learned"), &json!("a0")));

    let url = &skill["endpoint"]["url"];
    post(&server, "/v1/report", json!({ "endpoint": url, "outcome": "unreachable" })).await;
    let suspect = next_event(&mut stream).await;
    assert_eq!((&suspect["event"], &suspect["endpoint"]), (&json!("suspect"), url));

    server.stop().await.unwrap().unwrap();
    assert_eq!(next_message(&mut stream).await, None);
}
