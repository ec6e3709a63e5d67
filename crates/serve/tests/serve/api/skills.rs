//! `/v1/skills` and `/v1/report`

use agent_locus_lab::{DnsAidAgent, OldEndpoint};
use serde_json::json;

use super::{each, get, post};
use crate::stage::Stage;

#[tokio::test]
async fn skills_are_listed_for_all_targets_or_for_one() {
    let stage = Stage::new().await;
    stage.lab.organisation("mill.test", 1).unwrap();
    let server = stage.serve().await;
    assert_eq!(get(&server, "/v1/skills").await, (200, json!({ "skills": [] })));
    get(&server, "/v1/resolve?target=shop.test").await;
    get(&server, "/v1/resolve?target=mill.test").await;

    let (_, all) = get(&server, "/v1/skills").await;
    let (_, one) = get(&server, "/v1/skills?target=Shop.Test.").await;

    assert_eq!(each(&all["skills"], "target"), ["mill.test", "shop.test"]);
    assert_eq!(each(&one["skills"], "target"), ["shop.test"]);
}

#[tokio::test]
async fn a_listing_of_several_chunks_is_one_document() {
    let stage = Stage::new().await;
    let capabilities: Vec<_> = (0..100).map(|number| format!("capability-{number}")).collect();
    let agent = DnsAidAgent::new("wide", "mcp").capabilities(&capabilities);
    stage.lab.publish("mill.test", agent).unwrap();
    let server = stage.serve().await;
    for capability in &capabilities {
        get(&server, &format!("/v1/resolve?target=mill.test&capability={capability}")).await;
    }

    let (_, listing) = get(&server, "/v1/skills").await;

    assert!(listing.to_string().len() > 128 << 10);
    assert_eq!(each(&listing["skills"], "query").len(), 100);
}

#[tokio::test]
async fn a_report_of_a_failure_leads_to_the_new_address() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let endpoint = async || {
        get(&server, "/v1/resolve?target=shop.test&name=a0").await.1["endpoint"]["url"].take()
    };
    let old = endpoint().await;
    let moved =
        stage.lab.move_agent("shop.test", "a0", "new.shop.test", OldEndpoint::NotFound).unwrap();
    assert_eq!(endpoint().await, old);

    let reported =
        post(&server, "/v1/report", json!({ "endpoint": old, "outcome": "unreachable" })).await;

    assert_eq!(reported, (200, json!({ "outcome": "unreachable", "skills": 1 })));
    assert_eq!(endpoint().await, moved);
}

#[tokio::test]
async fn a_report_needs_a_known_endpoint_and_outcome() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let report = |outcome| json!({ "endpoint": "https://shop.test/", "outcome": outcome });

    let unknown = post(&server, "/v1/report", report("ok")).await;
    let (status, problem) = post(&server, "/v1/report", report("fine")).await;

    assert_eq!(unknown, (404, json!({ "outcome": "ok", "skills": 0 })));
    assert_eq!(status, 400);
    assert!(problem["detail"].as_str().unwrap().contains("unreachable"), "{problem}");
}
