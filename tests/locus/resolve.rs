//! Choosing one agent, and keeping it.

use agent_locus::{Binding, Tier};
use agent_locus_lab::{DnsAidAgent, DnsFault, Record, RecordType, Response, Svcb};
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn a_resolved_skill_is_hot_from_then_on() {
    let world = World::with_shop().await;
    let locus = world.locus();
    assert!(locus.hot(&invoicing()).is_none());

    let cold = locus.resolve(&invoicing()).await.unwrap();
    assert_eq!((cold.url(), cold.tier(), cold.choice().removed[0].agents), (OLD, Tier::Cold, 1));
    assert_eq!(locus.resolve(&query(SHOP).capability("find")).await.unwrap().tier(), Tier::Warm);
    assert_eq!(locus.resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
    assert_eq!(
        locus.hot(&query("SHOP.test.").capability("Invoice").deadline(SECOND)).unwrap().url(),
        OLD
    );
    assert!(locus.hot(&invoicing().realm("prod")).is_none());
}

#[tokio::test]
async fn the_web_is_probed_only_when_dns_has_no_match() {
    let world = World::with_shop().await;
    world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    let locus = world.locus();

    locus.resolve(&invoicing()).await.unwrap();
    locus.maintain().await.unwrap();
    assert!(world.lab.web().requests().iter().all(|request| request.path.starts_with("/cap/")));
    assert_eq!(
        locus.resolve(&query(SHOP).capability("chat")).await.unwrap().agent().name,
        "Concierge"
    );
}

#[tokio::test]
async fn a_weaker_source_is_not_waited_for() {
    let world = World::with_shop().await;
    let _never_released = world.lab.dns().hold("_mcp.shop.test").unwrap();
    let skill = world.locus().resolve(&invoicing()).await.unwrap();
    assert_eq!(
        (skill.url(), skill.choice().provisional, skill.choice().problems.len()),
        (OLD, false, 0)
    );
}

#[tokio::test]
async fn a_name_is_looked_up_directly_and_does_not_join_the_listing() {
    let world = World::with_shop().await;
    world
        .lab
        .dns()
        .set("unlisted.shop.test", [Record::svcb(Svcb::new(1, SHOP).alpn(["mcp"]))])
        .unwrap();
    let (locus, by_name) = (world.locus(), query(SHOP).name("unlisted"));

    locus.resolve(&by_name).await.unwrap();
    assert!(world.lab.dns().queries().iter().all(|query| !query.name.starts_with("_index")));
    assert_eq!(names(&locus.discover(&query(SHOP)).await.unwrap()), ["billing", "search"]);
    assert!(locus.hot(&by_name).is_some());
}

#[tokio::test]
async fn a_skill_keeps_its_agent_when_a_better_one_appears() {
    let world = World::with_shop().await;
    let locus = world.locus();
    locus.resolve(&invoicing()).await.unwrap();

    world.lab.publish(SHOP, DnsAidAgent::new("accounts", "mcp").capabilities(["invoice"])).unwrap();
    world.clock.advance(TTL);
    assert_eq!(names(&locus.discover(&invoicing()).await.unwrap()), ["accounts", "billing"]);
    assert_eq!(
        locus.resolve(&invoicing().max_age(std::time::Duration::ZERO)).await.unwrap().agent().name,
        "billing"
    );
}

#[tokio::test]
async fn a_skill_takes_another_agent_after_definite_absence_and_ends_when_there_is_none() {
    let world = World::with_shop().await;
    world.lab.publish(SHOP, DnsAidAgent::new("ledger", "mcp").capabilities(["invoice"])).unwrap();
    let locus = world.locus();
    locus.resolve(&invoicing()).await.unwrap();
    let mut events = locus.events();

    world.lab.withdraw(SHOP, "billing").unwrap();
    world.live(&locus, TTL, TTL, || _ = locus.hot(&invoicing())).await;
    assert_eq!(
        (locus.hot(&invoicing()).unwrap().agent().name.as_str(), changes(&mut events)),
        ("ledger", vec!["replaced"])
    );

    world.lab.withdraw(SHOP, "ledger").unwrap();
    world.live(&locus, TTL, TTL, || _ = locus.hot(&invoicing())).await;
    assert_eq!(changes(&mut events), ["withdrawn"]);
    no_match(locus.resolve(&invoicing()).await);
}

#[tokio::test]
async fn a_skill_keeps_its_agent_while_any_source_lists_it() {
    let world = World::new().await;
    world.lab.publish_aid(SHOP, "mcp", "https://shop.test/zeta").unwrap();
    world.lab.publish_mcp(SHOP, "https://shop.test/alpha", "none").unwrap();
    world.lab.publish_mcp(SHOP, "https://shop.test/zeta", "none").unwrap();
    let locus = world.locus();
    locus.resolve(&query(SHOP)).await.unwrap();
    let mut events = locus.events();

    world.lab.dns().remove("_agent.shop.test", RecordType::TXT).unwrap();
    world.clock.advance(TTL);
    let skill = locus.resolve(&query(SHOP)).await.unwrap();
    assert_eq!(
        (skill.url(), skill.agent().sources[0].as_str()),
        ("https://shop.test/zeta", "mcp-dns")
    );
    assert_eq!(changes(&mut events), [""; 0]);
}

#[tokio::test]
async fn an_agent_that_stops_matching_is_no_longer_the_skill() {
    let world = World::new().await;
    world.lab.publish(SHOP, billing().realm("prod")).unwrap();
    let (locus, prod) = (world.locus(), query(SHOP).realm("prod"));
    locus.resolve(&prod).await.unwrap();

    world.lab.publish(SHOP, billing().realm("staging")).unwrap();
    locus.discover(&query(SHOP).max_age(std::time::Duration::ZERO)).await.unwrap();
    assert!(locus.hot(&prod).is_none());
    no_match(locus.resolve(&prod).await);
}

#[tokio::test]
async fn a_choice_made_while_a_better_source_failed_is_made_again() {
    let world = World::with_shop().await;
    world.lab.publish_mcp(SHOP, "https://shop.test/stand-in", "none").unwrap();
    world.lab.dns().fail("_index._agents.shop.test", DnsFault::ServFail).unwrap();
    let locus = world.locus();
    let stand_in = locus.resolve(&query(SHOP)).await.unwrap();
    assert_eq!(
        (stand_in.url(), stand_in.choice().provisional),
        ("https://shop.test/stand-in", true)
    );
    let mut events = locus.events();

    world.lab.clear_faults();
    world.live(&locus, MINUTE, MINUTE, || {}).await;
    let skill = locus.hot(&query(SHOP)).unwrap();
    assert_eq!(
        (skill.url(), skill.choice().provisional, changes(&mut events)),
        (OLD, false, vec!["replaced"])
    );
}

#[tokio::test]
async fn a_skills_fallbacks_all_have_its_binding() {
    let world = World::new().await;
    let at = |path, binding| json!({ "url": format!("https://shop.test/{path}"), "protocolBinding": binding });
    let card = json!({ "name": "Multi", "supportedInterfaces": [at("a", "JSONRPC"), at("b", "GRPC"), at("c", "json-rpc")] });
    world
        .lab
        .publish_document("https://shop.test/.well-known/agent-card.json", Response::json(card))
        .unwrap();
    let locus = world.locus();

    let skill = locus.resolve(&query(SHOP)).await.unwrap();
    let urls: Vec<_> = skill.agent().endpoints.iter().map(|endpoint| &endpoint.url).collect();
    assert_eq!(urls, ["https://shop.test/a", "https://shop.test/c"]);
    assert!(skill.agent().document.as_ref().is_some_and(|document| document.body.is_none()));
    assert_eq!(
        locus.resolve(&query(SHOP).binding(Binding::GRPC)).await.unwrap().url(),
        "https://shop.test/b"
    );
}

#[tokio::test]
async fn the_least_used_skills_make_room() {
    let world = World::with_shop().await;
    let tags: Vec<_> = (0..200).map(|tag| format!("tag{tag}")).collect();
    world.lab.publish(SHOP, billing().capabilities(tags.clone())).unwrap();
    let locus = world.builder().hot_bytes(200_000).build().unwrap();
    let favourite = query(SHOP);
    locus.resolve(&favourite).await.unwrap();

    for (index, tag) in tags.iter().enumerate() {
        if index % 10 == 0 {
            world.clock.advance(MINUTE);
            assert!(locus.hot(&favourite).is_some());
        }
        locus.resolve(&query(SHOP).capability(tag)).await.unwrap();
    }
    let stats = locus.stats();
    assert!(stats.hot_bytes <= 200_000 && stats.skills + stats.hot_evictions == 201, "{stats:?}");
    assert!(locus.hot(&query(SHOP).capability("tag0")).is_none());
}

#[tokio::test]
async fn a_refusal_ends_a_skill_from_a_weaker_source_in_memory_or_in_the_store() {
    for restarts in [false, true] {
        let world = World::new().await;
        world.lab.publish_mcp(SHOP, OLD, "none").unwrap();
        let mut locus = world.process();
        locus.resolve(&query(SHOP)).await.unwrap();
        if restarts {
            locus = world.restart(locus).await;
        }

        world.lab.publish(SHOP, billing()).unwrap();
        world
            .lab
            .web()
            .serve("https://agents.shop.test/cap/billing.json", Response::json("{}"))
            .unwrap();
        inconclusive(
            locus.discover(&query(SHOP).source("dns-aid").max_age(std::time::Duration::ZERO)).await,
        );
        if restarts {
            locus = world.restart(locus).await;
        }
        assert!(locus.hot(&query(SHOP)).is_none());
        inconclusive(locus.resolve(&query(SHOP)).await);
    }
}

#[tokio::test]
async fn a_skill_stays_with_a_server_that_its_source_has_renamed() {
    let world = World::new().await;
    world.lab.publish_mcp(SHOP, "https://mail.shop.test/mcp", "none").unwrap();
    let locus = world.locus();
    locus.resolve(&query(SHOP)).await.unwrap();

    world.lab.publish_mcp(SHOP, "https://admin.shop.test/mcp", "none").unwrap();
    world.live(&locus, TTL, TTL, || {}).await;
    assert_eq!(locus.hot(&query(SHOP)).unwrap().url(), "https://mail.shop.test/mcp");
}

#[tokio::test]
async fn any_number_of_names_can_be_asked_for() {
    let world = World::with_shop().await;
    let locus = world.locus();
    let by_name = |name: &str| query(SHOP).source("dns-aid").name(name);
    // No record can have these names, so they cost no packet.
    for number in 0..2050 {
        no_match(locus.resolve(&by_name(&format!("z {number}"))).await);
    }
    assert_eq!(locus.resolve(&by_name("billing")).await.unwrap().url(), OLD);
}
