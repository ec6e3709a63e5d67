//! What a publisher is told.

use agent_locus::{Checkup, ProblemKind};
use agent_locus_lab::{DnsAidAgent, Record, Response};
use serde_json::json;

use crate::world::*;

async fn check(world: &World) -> Checkup {
    world.locus().check(query(SHOP).target()).await.unwrap()
}

#[tokio::test]
async fn sources_that_agree_are_clean_and_nothing_published_is_not() {
    let world = World::new().await;
    assert!(!check(&world).await.is_clean());

    let endpoint = world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    let in_dns = DnsAidAgent::new("concierge", "a2a").host(SHOP).capabilities(["Chat"]);
    world
        .lab
        .publish(SHOP, in_dns.descriptor_field("endpoints", json!({ "a2a": "/a2a" })))
        .unwrap();
    let checkup = check(&world).await;
    assert!(checkup.is_clean(), "{checkup:#?}");
    assert_eq!(
        checkup.agents.iter().map(|agent| &agent.endpoints[0].url).collect::<Vec<_>>(),
        [&endpoint; 2]
    );
}

#[tokio::test]
async fn it_says_where_sources_disagree() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Concierge", &["chat", "book"]).unwrap();
    world.lab.publish(SHOP, DnsAidAgent::new("concierge", "a2a").capabilities(["chat"])).unwrap();

    let said: Vec<_> = check(&world).await.disagreements.iter().map(ToString::to_string).collect();
    assert_eq!(
        said,
        [
            "the endpoints of concierge; only dns-aid gives https://agents.shop.test/concierge; only a2a gives https://shop.test/a2a",
            "the capabilities of concierge; only a2a gives book",
        ]
    );
}

#[tokio::test]
async fn it_passes_the_cache_and_names_each_fault() {
    let world = World::new().await;
    world.lab.publish(SHOP, DnsAidAgent::new("concierge", "a2a")).unwrap();
    let locus = world.locus();
    locus.discover(&query(SHOP)).await.unwrap();

    world
        .lab
        .web()
        .serve("https://agents.shop.test/cap/concierge.json", Response::json("{}"))
        .unwrap();
    world
        .lab
        .dns()
        .set("_agent.shop.test", [Record::txt("v=aid1;u=https://typo.shop.test/;p=a2a;p=a2a")])
        .unwrap();
    let card = json!({ "name": "Lost", "url": "https://typo.shop.test/rpc" });
    world
        .lab
        .web()
        .serve("https://shop.test/.well-known/agent-card.json", Response::json(card))
        .unwrap();

    let checkup = locus.check(query(SHOP).target()).await.unwrap();
    let faults: Vec<_> =
        checkup.problems.iter().map(|problem| (problem.source.as_str(), problem.kind)).collect();
    for fault in [
        ("dns-aid", ProblemKind::Tampered),
        ("aid", ProblemKind::Malformed),
        ("a2a", ProblemKind::Unreachable),
    ] {
        assert!(faults.contains(&fault), "{checkup:#?}");
    }
}

#[tokio::test]
async fn a_page_where_a_card_belongs_is_a_fault_unless_every_path_has_one() {
    let world = World::new().await;
    world.lab.publish(SHOP, DnsAidAgent::new("concierge", "a2a")).unwrap();
    let serve_page = |path| {
        let page = Response::ok("text/html", "<html></html>");
        world.lab.web().serve(&format!("https://shop.test/{path}"), page).unwrap();
    };
    serve_page(".well-known/agent-card.json");
    assert!(!check(&world).await.is_clean());

    [".well-known/agent", ".well-known/mcp.json", "openapi.json"].into_iter().for_each(serve_page);
    assert!(check(&world).await.is_clean());
}
