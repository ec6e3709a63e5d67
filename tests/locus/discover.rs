//! Every match: sources, filters, rank and merging.

use agent_locus::{Error, Filter, ProblemKind, Protocol, Query, Tier};
use agent_locus_lab::{DnsAidAgent, Record, Response};
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn finds_two_hundred_agents_with_their_capabilities_and_then_asks_nothing() {
    let world = World::new().await;
    world.lab.organisation("org.test", 200).unwrap();
    let locus = world.locus();

    let cold = locus.discover(&query("org.test")).await.unwrap();
    assert_eq!((cold.tier, cold.agents.len(), problems(&cold)), (Tier::Cold, 200, vec![]));
    for agent in &cold.agents {
        let number: usize = agent.name[1..].parse().unwrap();
        assert_eq!(
            agent.capabilities,
            [["research", "draft", "review", "format", "translate"][number % 5]]
        );
        assert!(agent.trust.pinned && !agent.trust.signed);
    }

    world.lab.reset_logs();
    world.clock.advance(10 * SECOND);
    let warm = locus.discover(&query("org.test")).await.unwrap();
    assert_eq!(
        (warm.tier, warm.age, warm.stale, world.packets()),
        (Tier::Warm, 10 * SECOND, false, 0)
    );
    assert_eq!(warm.agents, cold.agents);
}

#[tokio::test]
async fn spellings_filters_and_deadlines_share_one_walk() {
    let world = World::with_shop().await;
    let locus = world.locus();
    locus.discover(&query(SHOP)).await.unwrap();
    world.lab.reset_logs();

    for query in [
        query("Shop.Test."),
        query(" https://SHOP.test:443/#top\r\n"),
        query("ｓｈｏｐ。test"),
        invoicing().transport(Protocol::Mcp),
        query(SHOP).deadline(SECOND).parallelism(7).max_age(MINUTE),
        query(SHOP).name("Billing").source("dns-aid"),
    ] {
        assert_eq!(names(&locus.discover(&query).await.unwrap())[0], "billing", "{query}");
    }
    assert_eq!(world.packets(), 0);
}

#[tokio::test]
async fn filters_fail_closed_and_say_how_many_they_removed() {
    let world = World::new().await;
    let eu = billing()
        .realm("prod")
        .policy("https://shop.test/policy")
        .descriptor_field("jurisdiction", "EU");
    world
        .lab
        .publish(
            SHOP,
            eu.capabilities(["invoice", "Refund"])
                .descriptor_field("auth", json!({ "type": "oauth2" })),
        )
        .unwrap();
    world.lab.publish(SHOP, DnsAidAgent::new("silent", "a2a")).unwrap();
    let locus = world.locus();

    let shop = || query(SHOP);
    for wanted in [
        shop().realm("prod"),
        shop().transport(Protocol::Mcp),
        shop().capability("INVOICE").capability("refund"),
        shop().jurisdiction("eu"),
        shop().policy_required(),
        shop().intent("VOICE"),
        shop().auth("OAuth2"),
        shop().text("refun"),
    ] {
        assert_eq!(names(&locus.discover(&wanted).await.unwrap()), ["billing"], "{wanted}");
    }
    for (unwanted, filter) in [
        (shop().realm("Prod"), Filter::Realm),
        (shop().realm(""), Filter::Realm),
        (shop().capability("invoic"), Filter::Capability),
        (shop().capability("invoice").capability("find"), Filter::Capability),
        (shop().binding("grpc"), Filter::Binding),
        (shop().intent("travel"), Filter::Intent),
        (shop().auth("basic"), Filter::Auth),
        (shop().text(" "), Filter::Text),
        (shop().transport(Protocol::OpenApi), Filter::Transport),
    ] {
        let found = locus.discover(&unwanted).await.unwrap();
        assert_eq!(
            (names(&found), found.removed[0].filter, found.removed[0].agents),
            (vec![], filter, 2),
            "{unwanted}"
        );
    }
}

#[tokio::test]
async fn an_empty_result_says_what_was_tried() {
    let world = World::new().await;
    world.lab.publish_host("nothing.test").unwrap();
    let found = world.locus().discover(&query("nothing.test")).await.unwrap();

    assert!(found.agents.is_empty() && found.conclusive && found.problems.is_empty());
    assert_eq!(found.tried[0].place, "TXT _index._agents.nothing.test");
    assert!(
        found.to_string().starts_with(
            "nothing.test has no matching agent; tried dns-aid, aid, mcp-dns, aid-web"
        )
    );
}

#[tokio::test]
async fn rank_is_by_source_then_priority_then_name() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Aardvark", &["chat"]).unwrap();
    world.lab.publish_mcp(SHOP, "https://shop.test/alpha", "none").unwrap();
    for (name, priority) in [("zebra", 1), ("mole", 2), ("lynx", 2)] {
        world.lab.publish(SHOP, DnsAidAgent::new(name, "mcp").priority(priority)).unwrap();
    }
    for seed in 0..4 {
        world.lab.dns().set_shuffle(Some(seed));
        let found = world.locus().discover(&query(SHOP)).await.unwrap();
        assert_eq!(names(&found), ["zebra", "lynx", "mole", "alpha", "Aardvark"]);
    }
}

#[tokio::test]
async fn claims_from_two_sources_merge_one_to_one() {
    let world = World::new().await;
    world.lab.publish_aid(SHOP, "mcp", "https://shop.test/mcp").unwrap();
    world.lab.publish_mcp(SHOP, "https://SHOP.test:443/mcp", "oauth2").unwrap();

    let found = world.locus().discover(&query(SHOP)).await.unwrap();
    let [agent] = &found.agents[..] else { panic!("{found:?}") };
    assert_eq!(agent.sources, ["aid".into(), "mcp-dns".into()]);
    assert_eq!(agent.auth, ["oauth2"]);
}

#[tokio::test]
async fn agents_that_share_a_url_merge_with_nothing_even_when_a_filter_leaves_one() {
    let world = World::new().await;
    let shared = |name, skill| json!({ "name": name, "url": "https://shop.test/rpc", "skills": [{ "id": skill }] });
    let cards = json!([shared("One", "x"), shared("Two", "y")]);
    world
        .lab
        .publish_document("https://shop.test/.well-known/agent-card.json", Response::json(cards))
        .unwrap();
    let rpc = json!({ "a2a": "/rpc" });
    let by_dns = DnsAidAgent::new("dns", "a2a")
        .host(SHOP)
        .capabilities(["x"])
        .descriptor_field("endpoints", rpc);
    world.lab.publish(SHOP, by_dns).unwrap();

    let found = world.locus().discover(&query(SHOP).capability("x")).await.unwrap();
    assert_eq!(found.agents[0].endpoints[0].url, found.agents[1].endpoints[0].url);
    assert_eq!(names(&found), ["dns", "One"]);
}

#[tokio::test]
async fn a_refused_agent_stays_refused_and_is_blocked_in_weaker_sources() {
    let world = World::with_shop().await;
    world
        .lab
        .web()
        .serve("https://agents.shop.test/cap/billing.json", Response::json("{}"))
        .unwrap();
    world.lab.publish_mcp(SHOP, OLD, "none").unwrap();
    world.lab.publish_mcp(SHOP, "https://shop.test/other", "none").unwrap();
    let locus = world.locus();

    for _ in 0..2 {
        let found = locus.discover(&query(SHOP)).await.unwrap();
        assert_eq!(names(&found), ["search", "other"]);
        assert_eq!(
            problems(&found),
            [("dns-aid", ProblemKind::Tampered), ("mcp-dns", ProblemKind::Unverified)]
        );
    }
    inconclusive(locus.resolve(&query(SHOP).name("billing")).await);
}

#[tokio::test]
async fn the_aid_fallback_is_asked_only_when_dns_has_no_record() {
    let world = World::new().await;
    let fallback = json!({ "v": "aid2", "u": "https://shop.test/fallback", "p": "mcp" });
    world
        .lab
        .publish_document("https://shop.test/.well-known/agent", Response::json(fallback))
        .unwrap();
    let found = world.locus().discover(&query(SHOP)).await.unwrap();
    assert_eq!(found.agents[0].sources, ["aid-web".into()]);

    let key = "ebVWLo_mVPlAeLES6KmLp5AfhTrmlb7X4OORC60ElmQ";
    for (record, kind) in [
        ("v=aid2;u=http://shop.test/;p=mcp".to_owned(), ProblemKind::Malformed),
        (format!("v=aid2;u=https://shop.test/mcp;p=mcp;k={key}"), ProblemKind::Tampered),
    ] {
        world.lab.dns().set("_agent.shop.test", [Record::txt(record)]).unwrap();
        assert_eq!(
            problems(&inconclusive(world.locus().discover(&query(SHOP)).await)),
            [("aid", kind)]
        );
    }
}

#[tokio::test]
async fn endpoints_that_the_policy_forbids_are_never_returned() {
    let world = World::new().await;
    let at = |url| json!({ "url": url, "protocolBinding": "JSONRPC" });
    let useless = [
        "http://0.0.0.0:9000/",
        "https://10.0.0.7/",
        "https://[::ffff:10.0.0.7]/",
        "https://me:pw@shop.test/",
    ];
    let interfaces: Vec<_> = useless.into_iter().chain(["https://shop.test/rpc"]).map(at).collect();
    let card = json!({ "name": "Mixed", "supportedInterfaces": interfaces });
    world
        .lab
        .publish_document("https://shop.test/.well-known/agent-card.json", Response::json(card))
        .unwrap();

    let found = world.locus().discover(&query(SHOP)).await.unwrap();
    assert_eq!(
        found.agents[0].endpoints.iter().map(|endpoint| &endpoint.url).collect::<Vec<_>>(),
        ["https://shop.test/rpc"]
    );
    assert_eq!(problems(&found), [("a2a", ProblemKind::Forbidden); 4]);
    assert!(!format!("{:?}", found.problems).contains("pw@"));
}

#[tokio::test]
async fn loopback_is_not_fetched_without_an_allowance() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Private", &[]).unwrap();
    let found = inconclusive(world.guarded().build().unwrap().discover(&query(SHOP)).await);
    assert!(found.problems[0].message.contains("allow 127.0.0.1"), "{found}");
    assert_eq!(world.lab.web().connection_count(), 0);
}

#[tokio::test]
async fn a_local_locator_is_listed_but_never_chosen() {
    let world = World::new().await;
    world
        .lab
        .dns()
        .set("_agent.shop.test", [Record::txt("v=aid1;u=npx:shop-agent;p=local")])
        .unwrap();
    let locus = world.locus();
    assert_eq!(
        locus.discover(&query(SHOP)).await.unwrap().agents[0].endpoints[0].url,
        "npx:shop-agent"
    );
    no_match(locus.resolve(&query(SHOP)).await);
}

#[tokio::test]
async fn a_query_that_cannot_be_asked_is_an_error() {
    let locus = World::new().await.locus();
    assert!(matches!(
        locus.discover(&query(SHOP).source("dnsaid")).await,
        Err(Error::UnknownSource { .. })
    ));
    for invalid in [
        "",
        "a..b",
        "exa mple.com",
        "ftp://example.com",
        "/etc/hosts",
        "a,b.com",
        "https://me:pw@example.com",
        &"a".repeat(64),
    ] {
        let message = Query::new(invalid).unwrap_err().to_string();
        assert!(message.contains("is not a domain or URL") && !message.contains("pw"), "{message}");
    }
}
