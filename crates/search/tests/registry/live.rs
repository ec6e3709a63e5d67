use std::time::Duration;

use agent_locus_core::{ProblemKind, Trust};
use agent_locus_lab::Response;
use agent_locus_lab::registries::Kind;
use agent_locus_net::Credential;
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn every_kind_finds_the_agent_and_names_its_owner() {
    let card = "https://shop.test/.well-known/agent-card.json transport=a2a";
    for (kind, owner) in [
        (Kind::Ard, card),
        (Kind::A2a, card),
        (Kind::Mcp, "https://agents.shop.test/billing transport=mcp"),
        (Kind::DnsAid, "shop.test name=billing transport=a2a"),
        (
            Kind::Apicurio,
            "https://registry.test/.well-known/agents/shop.test/billing transport=a2a",
        ),
    ] {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, crowd(3).chain([billing()]));
        let hits = world.finder([&registry]).search(&about("who can convert invoices?"), 5).await;

        assert_eq!(owners(&hits), [owner], "{kind:?}: {:?}", hits.problems);
        assert!(hits.conclusive && hits.waited && !hits.stale);
        assert_eq!(hits.hits[0].agent.trust, Trust::default());
        assert!(hits.hits[0].reason.ends_with(&format!("listed by {registry}")));
        assert!(world.take_requests().iter().all(|it| it.starts_with(HOST)));
    }
}

#[tokio::test]
async fn every_page_is_read_and_a_bad_row_spoils_only_itself() {
    for (kind, count) in [
        (Kind::Ard, 45),
        (Kind::Mcp, 250),
        (Kind::A2a, 250),
        (Kind::DnsAid, 250),
        (Kind::Apicurio, 600),
    ] {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, crowd(count));
        registry.publish_raw(json!([7]));
        let hits = world.finder([&registry]).search(&about("weather"), usize::MAX).await;
        assert_eq!(
            (hits.hits.len(), kinds(&hits)),
            (count, vec![ProblemKind::Malformed]),
            "{kind:?}"
        );
        assert!(hits.conclusive);
    }
}

#[tokio::test]
async fn an_answer_is_reused_and_then_stands_in_during_an_outage() {
    for kind in Kind::ALL {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, [billing()]);
        world.finder([&registry]).search(&about("invoice"), 5).await;
        registry.fail_after(0, 500);

        let finder = world.finder([&registry]);
        let hits = finder.search(&about("invoice"), 5).await;
        assert!(hits.hits.len() == 1 && hits.conclusive && !hits.waited, "{kind:?}");

        world.pass(7200);
        let hits = finder.search(&about("invoice"), 5).await;
        assert!(hits.hits.len() == 1 && hits.stale && !hits.conclusive, "{kind:?}");
        assert_eq!(hits.age, Duration::from_secs(7200));
        assert_eq!(hits.problems[0].source.as_str(), registry.to_string());
        assert!(hits.problems[0].message.contains("out of order"));

        let hits = finder.search(&about("invoice").max_age(Duration::from_secs(60)), 5).await;
        assert!(hits.hits.is_empty() && !hits.conclusive, "{kind:?}");
    }
}

#[tokio::test]
async fn a_max_age_of_zero_asks_again() {
    let world = World::start().await;
    let registry = world.registry(Kind::A2a, HOST, []);
    let finder = world.finder([&registry]);
    assert!(finder.search(&about("invoice"), 5).await.conclusive);
    registry.publish(billing()).unwrap();
    assert!(finder.search(&about("invoice"), 5).await.hits.is_empty());
    let hits = finder.search(&about("invoice").max_age(Duration::ZERO), 5).await;
    assert!(names(&hits) == ["billing"] && hits.conclusive && !hits.stale);
}

#[tokio::test]
async fn retry_after_binds_every_question_even_a_forced_one() {
    let world = World::start().await;
    let registry = world.registry(Kind::DnsAid, HOST, [billing()]);
    let finder = world.finder([&registry]);
    registry.limit_after(0, "120");
    let limited = finder.search(&about("invoice"), 5).await;
    assert_eq!((kinds(&limited), limited.problems[0].status), (vec![ProblemKind::Http], Some(429)));
    registry.recover();

    world.pass(119);
    assert!(!finder.search(&about("convert").max_age(Duration::ZERO), 5).await.conclusive);
    assert_eq!(world.take_requests().len(), 1);
    world.pass(1);
    assert_eq!(names(&finder.search(&about("invoice"), 5).await), ["billing"]);
}

#[tokio::test]
async fn a_silent_registry_is_named_and_the_others_answer() {
    let world = World::start().await;
    let slow = world.registry(Kind::Ard, "slow.test", []);
    let quick = world.registry(Kind::A2a, HOST, [billing()]);
    let finder = world.finder([&slow, &quick]);
    finder.search(&about("invoice").source("a2a"), 5).await;
    let _hold = world.lab.web().hold("slow.test").unwrap();

    let hits = finder.search(&about("invoice").deadline(Duration::from_millis(20)), 5).await;
    assert_eq!((names(&hits), kinds(&hits)), (vec!["billing"], vec![ProblemKind::Timeout]));
    assert_eq!(hits.problems[0].source.as_str(), "ard=https://slow.test");
    assert!(!hits.conclusive);
}

#[tokio::test]
async fn another_document_is_a_failure_and_not_an_empty_listing() {
    let world = World::start().await;
    for body in ["<html>", "{}", "[]"] {
        world.lab.publish_document("https://r.test/api/agents", Response::json(body)).unwrap();
        let hits = world.finder(["a2a=https://r.test"]).search(&about("invoice"), 5).await;
        assert_eq!(
            (hits.conclusive, kinds(&hits)),
            (false, vec![ProblemKind::Malformed]),
            "{body}"
        );
    }
}

#[tokio::test]
async fn a_no_store_answer_stays_off_the_shelf() {
    let world = World::start().await;
    let page = Response::json(json!({"agents": [billing().card()], "total": 1}));
    world
        .lab
        .publish_document("https://r.test/api/agents", page.cache_control("no-store"))
        .unwrap();
    assert_eq!(
        names(&world.finder(["a2a=https://r.test"]).search(&about("invoice"), 5).await),
        ["billing"]
    );
    assert!(!world.shelf.0.lock().keys().any(|name| name.starts_with("registry/")));
}

#[tokio::test]
async fn blocked_agents_and_forbidden_endpoints_are_no_hits() {
    let world = World::start().await;
    let registry =
        world.registry(Kind::DnsAid, HOST, [billing().endpoint("http://shop.test/plain")]);
    registry
        .publish_raw(json!({"agent": {"name": "invoices", "domain": "bad.test", "protocol": "mcp",
        "target_host": "bad.test", "safety_status": "blocked"}}));
    let hits = world.finder([&registry]).search(&about("invoice"), 5).await;
    assert_eq!((names(&hits), kinds(&hits)), (vec![], vec![ProblemKind::Forbidden; 2]));
}

#[tokio::test]
async fn what_a_credential_fetched_stays_off_the_shelf() {
    for kind in Kind::ALL {
        let mut world = World::start().await;
        let prefix = format!("https://{HOST}/").parse().unwrap();
        world.access.keyring.add(prefix, Credential::bearer("token"));
        let finder = world.finder([world.registry(kind, HOST, [billing()])]);
        assert_eq!(finder.search(&about("invoice"), 5).await.hits.len(), 1, "{kind:?}");
        assert_eq!(world.lab.web().requests()[0].header("authorization"), Some("Bearer token"));
        assert!(!world.shelf.0.lock().keys().any(|name| name.starts_with("registry/")));
    }
}

#[tokio::test]
async fn a_no_store_answer_takes_an_earlier_one_off_the_shelf() {
    let world = World::start().await;
    let (url, registry) = ("https://r.test/search", "ard=https://r.test");
    let listed = Response::json(json!({"results": [{"identifier": "gone"}]}));
    let emptied = Response::json(json!({"results": []})).cache_control("no-store");
    for (reply, expected) in [(listed, 1), (emptied, 0), (Response::new(503), 0)] {
        world.lab.publish_host("r.test").unwrap();
        world.lab.web().handle(url, move |_| reply.clone()).unwrap();
        assert_eq!(world.finder([registry]).search(&about("any"), 5).await.hits.len(), expected);
        world.pass(600);
    }
}
