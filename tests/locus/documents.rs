//! Agents that are read from more than one document.

use agent_locus::http::Operation;
use agent_locus::{Credential, Query};
use agent_locus_lab::Response;
use serde_json::json;

use crate::world::*;

fn from(source: &'static str) -> Query {
    Query::new(SHOP).unwrap().source(source)
}

#[tokio::test]
async fn an_operation_in_another_file_can_be_called_after_a_restart() {
    let world = World::new().await;
    let api =
        json!({"openapi": "3.1.0", "info": {"title": "Shop"}, "paths": {"/a": {"$ref": "a"}}});
    let item = json!({"post": {"operationId": "add"}});
    world.lab.publish_document("https://shop.test/openapi.json", Response::json(api)).unwrap();
    world.lab.publish_document("https://shop.test/a", Response::json(item)).unwrap();
    let locus = world.process();
    locus.discover(&from("openapi")).await.unwrap();

    let locus = world.restart(locus).await;
    world.lab.reset_logs();
    let found = locus.discover(&from("openapi")).await.unwrap();
    for id in ["add", "ADD"] {
        let operation = Operation::find(&found.agents[0], id).await.unwrap();
        assert_eq!((operation.method.as_str(), operation.path.as_str()), ("POST", "/a"));
    }
    assert_eq!(world.lab.web().request_count(), 0);
}

#[tokio::test]
async fn an_extended_card_that_is_down_leaves_the_answer_inconclusive() {
    let endpoint = "https://shop.test/a2a";
    let card = json!({
        "name": "Till", "url": endpoint, "protocolVersion": "0.3.0", "skills": [{"id": "pay"}],
        "supportsAuthenticatedExtendedCard": true,
    });
    for (status, is_conclusive) in [(500, false), (403, true)] {
        let world = World::new().await;
        let url = "https://shop.test/.well-known/agent-card.json";
        world.lab.publish_document(url, Response::json(&card)).unwrap();
        world.lab.web().handle(endpoint, move |_| Response::new(status)).unwrap();
        let builder =
            world.builder().credential(endpoint.parse().unwrap(), Credential::bearer("t"));
        let found = builder.build().unwrap().discover(&from("a2a")).await.unwrap();
        assert_eq!(found.agents[0].capabilities, ["pay"]);
        assert_eq!((found.conclusive, found.problems.len()), (is_conclusive, 1));
    }
}
