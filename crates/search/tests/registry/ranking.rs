use std::sync::Arc;

use agent_locus_core::{Agent, MinTrust, Protocol, Query, Target};
use agent_locus_lab::registries::{Kind, Listing};
use agent_locus_search::Finder;

use crate::world::*;

/// All of `agents` are at one target.
fn set_known(finder: &Finder, agents: Vec<(Target, Arc<Agent>)>) {
    finder.update_known([(agents[0].0.digest(), agents)]);
}

fn knowing_a_few(world: &World) -> Finder {
    let finder = world.finder(NO_REGISTRIES);
    let agents = vec![
        known("dotted", |it| it.capabilities = vec!["invoice.convert".into()]),
        known("humped", |it| it.capabilities = vec!["convertInvoice".into()]),
        known("prose", |it| {
            it.description = Some("Who can say? It files an invoice on GitHub".into())
        }),
        known("weather", |it| it.tags = vec!["Météo".into()]),
    ];
    set_known(&finder, agents);
    finder
}

#[tokio::test]
async fn words_are_stemmed_and_skills_outrank_prose() {
    let world = World::start().await;
    let finder = knowing_a_few(&world);
    let hits = finder.search(&about("Who can convert invoices?"), 5).await;
    assert_eq!(names(&hits), ["dotted", "humped", "prose"]);
    assert_eq!(
        hits.hits[0].reason,
        r#""convert", "invoices" in its capabilities; listed by dns-aid"#
    );
    assert_eq!(owners(&hits)[0], "shop.test name=dotted transport=a2a");
    assert!(hits.conclusive && !hits.waited);
    assert_eq!(names(&finder.search(&about("github"), 5).await), ["prose"]);
    for spelling in ["meteo", "me\u{301}te\u{301}o", "ｍｅｔｅｏ"] {
        assert_eq!(names(&finder.search(&about(spelling), 5).await), ["weather"]);
    }
}

#[tokio::test]
async fn a_capability_matches_whole_and_text_then_only_ranks() {
    let world = World::start().await;
    let finder = knowing_a_few(&world);
    let wanting = |capability| Query::anywhere().capability(capability);
    assert_eq!(names(&finder.search(&wanting("CONVERTinvoice"), 5).await), ["humped"]);
    assert_eq!(names(&finder.search(&wanting("météo").text("rain"), 5).await), ["weather"]);
    assert!(finder.search(&wanting("invoice"), 5).await.hits.is_empty());
}

#[tokio::test]
async fn several_capabilities_must_all_match_and_repeating_one_earns_nothing() {
    let world = World::start().await;
    let finder = world.finder(NO_REGISTRIES);
    let tagged = |name, tags: &[&str]| {
        known(name, |it| it.tags = tags.iter().map(|&tag| tag.into()).collect())
    };
    let agents = vec![
        tagged("plain", &["draft", "review"]),
        tagged("loud", &["draft", "Draft", "DRAFT", "review"]),
        tagged("partial", &["draft"]),
    ];
    set_known(&finder, agents);
    let hits = finder.search(&Query::anywhere().capability("draft").capability("review"), 5).await;
    assert_eq!(names(&hits), ["loud", "plain"]);
    assert_eq!(hits.hits[0].score, hits.hits[1].score);
}

#[tokio::test]
async fn text_is_never_syntax() {
    let world = World::start().await;
    let finder = knowing_a_few(&world);
    assert_eq!(names(&finder.search(&about("-name:\"weather (*"), 5).await), ["weather"]);
    assert!(finder.search(&about("*"), 5).await.hits.is_empty());
    assert_eq!(finder.search(&Query::anywhere(), 5).await.hits.len(), 4);
    assert!(finder.search(&Query::anywhere(), 0).await.hits.is_empty());
}

#[tokio::test]
async fn what_is_known_is_replaced() {
    let world = World::start().await;
    let finder = knowing_a_few(&world);
    set_known(&finder, vec![known("invoices", |_| ())]);
    assert_eq!(names(&finder.search(&about("invoice"), 5).await), ["invoices"]);
}

#[tokio::test]
async fn one_agent_in_many_places_is_one_hit_that_keeps_its_trust() {
    let world = World::start().await;
    let kinds = [(Kind::A2a, "a.test"), (Kind::Ard, "b.test"), (Kind::DnsAid, "c.test")];
    let finder = world.finder(kinds.map(|(kind, host)| world.registry(kind, host, [billing()])));
    let query = about("billing invoice");
    assert!(finder.search(&query.clone().min_trust(MinTrust::Dnssec), 5).await.hits.is_empty());

    set_known(&finder, vec![known("billing", |it| it.trust.dnssec = true)]);
    let hits = finder.search(&query, 5).await;
    assert_eq!(names(&hits), ["billing"]);
    assert!(hits.hits[0].agent.trust.dnssec);
    assert_eq!(hits.hits[0].agent.sources.len(), 4);
}

#[tokio::test]
async fn agents_behind_one_gateway_stay_apart() {
    let world = World::start().await;
    let behind =
        |name| Listing::new("shop.test", name, "a2a").endpoint("https://gate.test/").skill("pay");
    let both = || [behind("one"), behind("two")];
    let finder = world.finder([
        world.registry(Kind::DnsAid, "a.test", both()),
        world.registry(Kind::A2a, "b.test", both()),
    ]);
    let hits = finder.search(&about("pay"), 5).await;
    assert_eq!(names(&hits), ["one", "two"]);
    assert!(hits.hits.iter().all(|hit| hit.agent.sources.len() == 2));
}

#[tokio::test]
async fn a_filter_finds_the_one_match_beneath_thousands_that_rank_higher() {
    let world = World::start().await;
    let finder = world.finder(NO_REGISTRIES);
    let crowd = (0..5000).map(|n| known(&format!("w{n}"), |it| it.tags = vec!["weather".into()]));
    let wanted = known("wanted", |it| {
        it.protocol = Protocol::Mcp;
        it.description = Some("Many things, and the weather among them".into());
    });
    set_known(&finder, crowd.chain([wanted]).collect());
    assert_eq!(
        names(&finder.search(&about("weather").transport(Protocol::Mcp), 3).await),
        ["wanted"]
    );
}

#[tokio::test]
async fn a_known_agent_keeps_an_address_that_only_its_operator_may_name() {
    let world = World::start().await;
    let finder = world.finder(NO_REGISTRIES);
    set_known(
        &finder,
        vec![known("local", |it| it.endpoints[0].url = "http://local.test/".into())],
    );
    assert_eq!(names(&finder.search(&about("local"), 5).await), ["local"]);
}
