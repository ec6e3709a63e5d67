//! `/agents/...`

use crate::stage::{Stage, json};

#[tokio::test]
async fn a_route_to_no_agent_gives_a_problem_document() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    let response = server.get("/agents/shop.test,name=nobody").await;

    assert_eq!(response.status(), 502);
    assert_eq!(json(response).await["kind"], "no-match");
    server.stop().await.unwrap().unwrap();
}
