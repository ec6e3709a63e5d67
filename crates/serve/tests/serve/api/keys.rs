//! Keys in the operator's URLs.

use agent_locus_lab::Response;
use serde_json::json;

use super::{each, get, next_event, post, subscribe};
use crate::stage::{CONFIG, Running, Stage};

const KEY: &str = "s3cr3t0123456789";

async fn serve() -> (Stage, Running) {
    let stage = Stage::new().await;
    let card = json!({ "name": "Ledger", "url": format!("https://keys.test/{KEY}/a2a") });
    let card_url = format!("https://keys.test/{KEY}/card.json");
    stage.lab.publish_document(&card_url, Response::json(card)).unwrap();
    let settings = format!(
        r#"
        registries = ["ard=https://keys.test/{KEY}", "list=https://keys.test/list?key={KEY}"]

        [[agents]]
        agent_id = "drafts"
        protocol = "mcp"
        endpoints = ["https://keys.test/{KEY}/mcp", "https://keys.test/mcp?key={KEY}"]

        [[agents]]
        agent_id = "ledger"
        agent_card = "{card_url}"
        "#
    );
    stage.write(CONFIG, settings);
    let mut options = Stage::options();
    options.no_auth = true;
    let server = stage.serve_with(options).await.unwrap();
    (stage, server)
}

#[tokio::test]
async fn no_answer_shows_a_key() {
    let (_stage, server) = serve().await;
    let search = |text| json!({ "query": { "text": text }, "federation": "referrals" });

    let answers = [
        get(&server, "/v1/resolve?target=drafts").await,
        get(&server, "/v1/resolve?target=ledger").await,
        get(&server, "/v1/discover?target=drafts").await,
        get(&server, "/v1/discover?target=ledger").await,
        get(&server, "/v1/search").await,
        get(&server, "/v1/skills").await,
        get(&server, "/agents").await,
        post(&server, "/search", search("drafts ledger")).await,
        post(&server, "/search", json!({ "query": { "text": "nothing" } })).await,
        get(&server, "/v1/search?source=gossip").await,
    ];

    let statuses = answers.each_ref().map(|(status, _)| *status);
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 200, 503, 400]);
    for (_, answer) in answers {
        assert!(!answer.to_string().contains(KEY), "{answer}");
    }
}

#[tokio::test]
async fn a_keyed_endpoint_is_shown_and_reported_as_its_route() {
    let (_stage, server) = serve().await;
    let route = format!("{}/agents/drafts", server.url);
    let (_, skill) = get(&server, "/v1/resolve?target=drafts").await;
    // Otherwise the warming of this agent could bring the first event.
    get(&server, "/v1/resolve?target=ledger").await;
    let mut stream = subscribe(&server).await;

    let report = json!({ "endpoint": route, "outcome": "unreachable" });
    let (_, reported) = post(&server, "/v1/report", report).await;

    let mut shown = each(&skill["agents"][0]["endpoints"], "url");
    shown.sort_unstable();
    assert_eq!(shown, [route.clone(), format!("{route}#2")]);
    assert_eq!(reported["skills"], 1);
    assert_eq!(next_event(&mut stream).await["endpoint"], route);
}
