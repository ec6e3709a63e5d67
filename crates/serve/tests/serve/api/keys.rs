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

#[tokio::test]
async fn an_endpoint_that_repeats_its_cards_key_is_shown_and_reported_as_a_route() {
    let (_stage, server) = serve().await;
    let route = format!("{}/agents/ledger", server.url);

    let (_, skill) = get(&server, "/v1/resolve?target=ledger").await;
    let (status, _) =
        post(&server, "/v1/report", json!({ "endpoint": route, "outcome": "ok" })).await;

    assert_eq!((&skill["endpoint"]["url"], status), (&json!(route), 200));
}

#[tokio::test]
async fn a_guess_at_part_of_a_key_is_echoed_like_any_other_text() {
    let (_stage, server) = serve().await;
    let guess = format!("https://x.test/?key={}", &KEY[..12]);

    let (_, problem) = post(&server, "/v1/search", json!({ "source": guess })).await;

    assert!(problem["detail"].as_str().unwrap().contains(&guess), "{problem}");
}

#[tokio::test]
async fn another_agents_url_is_left_alone_if_it_shares_only_an_ordinary_parameter() {
    let stage = Stage::new().await;
    let url = "https://other.test/rpc?api-version=2024-10-21&region=westeurope";
    let card = Response::json(json!({ "name": "Other", "url": url, "skills": [] }));
    stage.lab.publish_document("https://other.test/.well-known/agent-card.json", card).unwrap();
    let endpoint = url.replace("other.test", "keys.test");
    let agent =
        format!("[[agents]]\nagent_id = 'own'\nprotocol = 'https'\nendpoint = '{endpoint}'");
    stage.write(CONFIG, agent);
    let mut options = Stage::options();
    options.no_auth = true;
    let server = stage.serve_with(options).await.unwrap();

    let (_, skill) = get(&server, "/v1/resolve?target=other.test").await;

    assert_eq!(skill["endpoint"]["url"], url);
}
