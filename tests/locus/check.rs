//! What a publisher is told.

use agent_locus::{Checkup, ConfiguredAgent, ProblemKind};
use agent_locus_lab::{DnsAidAgent, HttpFault, Record, Response};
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

    for path in [".well-known/agent", ".well-known/mcp.json", "openapi.json"] {
        serve_page(path);
    }
    assert!(check(&world).await.is_clean());
}

#[tokio::test]
async fn a_site_may_answer_403_for_missing_files_but_not_for_one_that_it_names() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    let refuse = |path| {
        world.lab.web().serve(&format!("https://shop.test/{path}"), Response::new(403)).unwrap();
    };
    for path in [".well-known/agent", ".well-known/mcp.json", ".well-known/ard.json"] {
        refuse(path);
    }
    for path in ["openapi.json", "sitemap.xml", "robots.txt", "cards/till.json"] {
        refuse(path);
    }
    let checkup = check(&world).await;
    assert!(checkup.is_clean(), "{checkup:#?}");

    let record = Record::txt("v=mcp1; url=https://shop.test/cards/till.json");
    world.lab.dns().add("_mcp.shop.test", record).unwrap();
    assert!(said(&check(&world).await).contains("till.json: the server answered 403"));
}

fn said(checkup: &Checkup) -> String {
    checkup.problems.iter().map(|problem| format!("{problem}\n")).collect()
}

#[tokio::test]
async fn it_names_the_records_that_no_source_reads() {
    let aid = "v=aid2;u=https://shop.test/mcp;p=mcp";
    for (name, text, expected) in [
        ("_agent.shop.test", "v=spf1 -all", "an SPF record"),
        ("_mcp.shop.test", "v=MCPv1; k=ed25519; p=AAAA", "MCP Registry's proof"),
        ("_mcp.shop.test", aid, "an AID record; such a record is read only at _agent.shop.test"),
        ("shop.test", aid, "read only at _agent.shop.test"),
        ("_agents.shop.test", "agents=a:mcp", "read only at _index._agents.shop.test"),
        ("_agent.shop.test", "v=aid2 u=https://shop.test/mcp p=mcp", "; between its parts"),
    ] {
        let world = World::new().await;
        world.lab.dns().add(name, Record::txt(text)).unwrap();
        let said = said(&check(&world).await);
        assert!(said.contains(expected) && said.lines().count() == 1, "{text}: {said}");
    }

    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    world.lab.dns().add("_agent.shop.test", Record::txt("v=spf1 -all")).unwrap();
    assert!(check(&world).await.is_clean());
}

#[tokio::test]
async fn a_card_with_its_servers_own_view_of_itself_points_to_the_endpoint_setting() {
    let advice = "`endpoint` setting";
    for url in ["http://0.0.0.0:9000/", "http://localhost:9000/", "http://shop.test/rpc"] {
        let world = World::new().await;
        let card = json!({"name": "Till", "url": url, "skills": []}).to_string();
        let card_url = "https://shop.test/.well-known/agent-card.json";
        world.lab.publish_document(card_url, Response::json(&card)).unwrap();

        let locus = world.locus();
        for said in [
            format!("{:?}", locus.discover(&query(SHOP)).await),
            format!("{:?}", locus.resolve(&query(SHOP)).await.unwrap_err()),
            format!("{:?}", agent_locus::inspect(card.as_bytes(), None).problems),
            said(&check(&world).await),
        ] {
            assert!(said.contains(advice) && !said.contains("allow http://0.0.0.0"), "{said}");
        }
        let agent = ConfiguredAgent::at("till", card_url).unwrap().endpoint(OLD);
        let locus = world.builder().agent(agent).build().unwrap();
        assert_eq!(locus.resolve(&query("till")).await.unwrap().url(), OLD);
    }
}

#[tokio::test]
async fn it_says_when_an_endpoint_is_dead() {
    let world = World::new().await;
    let endpoint = world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    let api = world.lab.publish(SHOP, DnsAidAgent::new("orders", "https")).unwrap();
    for (url, status, is_dead) in [
        (&endpoint, 401, false),
        (&endpoint, 500, false),
        (&endpoint, 404, true),
        (&endpoint, 502, true),
        (&api, 404, false),
        (&api, 410, true),
    ] {
        world.lab.web().serve(url, Response::new(status)).unwrap();
        let said = said(&check(&world).await);
        let expected = format!("{url}: the server answered {status}");
        assert_eq!(
            (said.contains(&expected), said.lines().count()),
            (is_dead, is_dead.into()),
            "{said}"
        );
        world.lab.web().serve(url, Response::new(200)).unwrap();
    }

    world.lab.web().fail(&api, HttpFault::DropConnection).unwrap();
    assert!(said(&check(&world).await).contains("(unreachable): endpoint of orders"));
}

#[tokio::test]
async fn it_says_when_a_certificate_is_about_to_expire() {
    // The lab's certificates last 90 days.
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Concierge", &["chat"]).unwrap();
    world.clock.advance(75 * DAY);
    assert!(check(&world).await.is_clean());

    world.clock.advance(2 * DAY);
    let said = said(&check(&world).await);
    assert!(
        said.starts_with("a2a (expiring): the certificate of https://shop.test expires at"),
        "{said}"
    );
    let later = world.locus().check_with_margin(query(SHOP).target(), DAY).await.unwrap();
    assert!(later.is_clean());
}
