use agent_locus_core::{ProblemKind, Query};
use agent_locus_lab::registries::Kind;
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn referrals_are_followed_once_each() {
    let world = World::start().await;
    let first = world.registry(Kind::Ard, "first.test", []);
    let second = world.registry(Kind::Ard, "second.test", [billing()]);
    first.refer_to("https://second.test/search");
    second.refer_to(first.url());

    let hits = world.finder([&first]).search(&about("invoice"), 5).await;
    assert!(names(&hits) == ["billing"] && hits.conclusive);
    assert_eq!(world.take_requests(), ["first.test/search", "second.test/search"]);
}

#[tokio::test]
async fn a_chain_of_referrals_is_cut_and_says_so() {
    let world = World::start().await;
    for n in 0..5 {
        world
            .registry(Kind::Ard, &format!("r{n}.test"), [])
            .refer_to(&format!("https://r{}.test", n + 1));
    }
    let hits = world.finder(["ard=https://r0.test"]).search(&about("invoice"), 5).await;
    assert_eq!((hits.conclusive, kinds(&hits)), (false, vec![ProblemKind::TooLarge]));
    assert_eq!(world.take_requests().len(), 3);
}

#[tokio::test]
async fn a_referral_may_not_go_where_only_the_operator_may() {
    let mut world = World::start().await;
    let allowed = ["127.0.0.1", "http://registry.test:*"];
    world.access.operator_policy = allowed.iter().map(|it| it.parse().unwrap()).collect();
    let registry = world.registry(Kind::Ard, HOST, [billing()]);
    registry.refer_to(&format!("http://{HOST}:{}/other", world.lab.http_port()));
    let hits = world.finder([&registry]).search(&about("invoice"), 5).await;
    assert_eq!((names(&hits), kinds(&hits)), (vec!["billing"], vec![ProblemKind::Forbidden]));
    assert_eq!(world.take_requests().len(), 1);
}

#[tokio::test]
async fn a_urn_names_the_owner_only_when_nothing_else_does() {
    let world = World::start().await;
    let registry = world.registry(Kind::Ard, HOST, []);
    let urn = |name| format!("urn:air:bank.test:agent:{name}");
    registry.publish_raw(json!({"identifier": urn("a"), "url": "https://else.test/a.json"}));
    registry.publish_raw(
        json!({"identifier": urn("b"), "data": {"name": "b", "url": "https://inline.test/rpc"}}),
    );
    registry.publish_raw(json!({"identifier": urn("c")}));

    let hits = world.finder([&registry]).search(&about("money"), 5).await;
    assert_eq!(
        owners(&hits),
        ["https://else.test/a.json", "inline.test transport=a2a", "bank.test"]
    );
    assert!(hits.hits[2].reason.starts_with("the registry's own match"));
}

#[tokio::test]
async fn a_query_without_words_reads_the_listing() {
    let world = World::start().await;
    let registry = world.registry(Kind::Ard, HOST, crowd(30));
    let hits = world.finder([&registry]).search(&Query::anywhere(), 100).await;
    assert_eq!((hits.hits.len(), hits.conclusive), (30, true));
}

#[tokio::test]
async fn what_is_no_agent_is_passed_over_and_an_ambiguous_entry_is_skipped() {
    let world = World::start().await;
    let registry = world.registry(Kind::Ard, HOST, [billing()]);
    registry
        .publish_raw(json!({"identifier": "rates", "type": "text/csv", "url": "https://a.test/r"}));
    registry.publish_raw(json!({"identifier": "both", "url": "https://a.test/c", "data": {}}));
    let hits = world.finder([&registry]).search(&about("invoice"), 5).await;
    assert_eq!((names(&hits), kinds(&hits)), (vec!["billing"], vec![ProblemKind::Malformed]));
}

#[tokio::test]
async fn representative_queries_are_ranked() {
    let world = World::start().await;
    let registry = world.registry(Kind::Ard, HOST, []);
    registry.publish_raw(json!({"identifier": "a"}));
    registry.publish_raw(json!({"identifier": "b", "representativeQueries": ["book a flight"]}));
    let hits = world.finder([&registry]).search(&about("flights"), 5).await;
    assert_eq!(names(&hits), ["b", "a"]);
}
