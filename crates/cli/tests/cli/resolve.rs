use agent_locus_lab::{DnsFault, OldEndpoint, Response};
use serde_json::json;

use crate::world::{World, names};

const DRAFT: &str = "resolve shop.test --capability draft --json";
const DRAFT_URL: &str = "https://agents.shop.test/a1";

#[tokio::test]
async fn a_skill_is_hot_after_a_restart_with_the_servers_stopped() {
    let world = World::new().await;
    assert_eq!(world.run(DRAFT).await.exits(0).json()["tier"], "cold");
    world.lab.stop().await;

    let answer = world.run(DRAFT).await.exits(0).json();
    assert_eq!(names(&answer), ["a1"]);
    assert_eq!((&answer["tier"], &answer["endpoint"]["url"]), (&json!("hot"), &json!(DRAFT_URL)));
    assert_eq!((&answer["standing"], &answer["healthy"]), (&json!("healthy"), &json!(true)));
}

#[tokio::test]
async fn a_report_leads_to_rediscovery() {
    let world = World::new().await;
    world.run(DRAFT).await.exits(0);
    let moved =
        world.lab.move_agent("shop.test", "a1", "new.shop.test", OldEndpoint::Gone).unwrap();

    world.run(&format!("report {DRAFT_URL} throttled")).await.exits(0).prints("to 1 skill");
    assert_eq!(world.run(DRAFT).await.json()["endpoint"]["url"], DRAFT_URL);

    let report = world.run(&format!("report {DRAFT_URL} gone --json")).await.exits(0);
    assert_eq!(report.json(), json!({"outcome": "gone", "skills": 1}));
    assert_eq!(world.run("skills list --json").await.column("standing"), ["suspect"]);
    assert_eq!(world.run(DRAFT).await.exits(0).json()["endpoint"]["url"], moved);
}

#[tokio::test]
async fn the_offered_endpoint_comes_first() {
    let world = World::new().await;
    let [first, second] = ["https://card.test/1", "https://card.test/2"];
    let interfaces = [first, second].map(|url| json!({"url": url, "protocolBinding": "JSONRPC"}));
    let card = json!({"name": "card", "supportedInterfaces": interfaces, "skills": []});
    let url = "https://card.test/.well-known/agent-card.json";
    world.lab.publish_document(url, Response::json(card)).unwrap();
    world.run("resolve card.test").await.exits(0).prints(&format!("card.test: {first}"));
    world.run(&format!("report {first} unreachable")).await.exits(0);

    let answer = world.run("resolve card.test --json").await.exits(0).json();
    let endpoints = &answer["agents"][0]["endpoints"];
    assert_eq!([&endpoints[0]["url"], &endpoints[1]["url"]], [second, first]);
}

#[tokio::test]
async fn a_skill_that_cannot_be_checked_says_so() {
    let world = World::new().await;
    world.run(DRAFT).await.exits(0);
    world.run(&format!("report {DRAFT_URL} unreachable")).await.exits(0);
    world.lab.dns().fail_all(DnsFault::ServFail);

    let answer = world.run(DRAFT).await.exits(0).json();
    assert_eq!(
        (&answer["healthy"], &answer["problems"][0]["kind"]),
        (&json!(false), &json!("dns"))
    );
}

#[tokio::test]
async fn nothing_to_resolve_or_report_on() {
    let world = World::new().await;
    assert_eq!(world.run("resolve empty.test --json").await.exits(1).json()["agents"], json!([]));
    world
        .run("report https://empty.test/ gone")
        .await
        .exits(1)
        .prints("no skill has that endpoint");
    world.run("report https://empty.test/ bad").await.exits(2).remarks("wrong-protocol");
}
