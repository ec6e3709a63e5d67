//! What counts as the publisher's "no", and which absences rest on a 404.

use agent_locus_core::{Answer, Finding, Listing, ProblemKind, Request};
use agent_locus_lab::{Record, Response};
use agent_locus_search::{ConfiguredAgent, configured_source};
use serde_json::json;

use crate::world::*;

const ARD_URL: &str = "https://shop.test/.well-known/ard.json";
const OTHER_CATALOG_URL: &str = "https://shop.test/.well-known/ai-catalog.json";
const ROBOTS_URL: &str = "https://shop.test/robots.txt";

/// A request for `target` from a cache that holds `answer`.
fn after(target: &str, answer: &Answer) -> Request {
    let documents = agents(answer).into_iter().filter_map(|agent| agent.document.clone());
    let mut request = request(target);
    request.previous = documents.map(|document| (document.url.clone(), document)).collect();
    assert!(!request.previous.is_empty(), "{answer:#?}");
    request
}

/// Serves a card for each of `names`, and gives a catalog of them.
fn catalog(world: &World, names: &[&str]) -> Response {
    let mut entries = Vec::new();
    for name in names {
        let url = format!("https://shop.test/{name}.json");
        world.serve(&url, card(name));
        let identifier = format!("urn:air:shop.test:{name}");
        entries.push(
            json!({"identifier": identifier, "type": "application/a2a-agent-card+json", "url": url}),
        );
    }
    Response::json(json!({"entries": entries}))
}

#[track_caller]
fn assert_rests_on_404(answer: &Answer, url: &str) {
    let of_items = answer.items.iter().filter_map(|item| item.not_found.as_ref());
    let mut problems = answer.not_found.iter().chain(of_items);
    assert!(problems.any(|problem| problem.message.starts_with(url)), "{url}: {answer:#?}");
}

#[tokio::test]
async fn a_404_is_told_from_a_410_and_from_a_dns_denial() {
    let sitemap = "<urlset><url><loc>https://shop.test/a/agent.json</loc></url></urlset>";
    let record = json!({"v": "aid2", "u": "https://shop.test/mcp", "p": "mcp"});
    let server = json!({"name": "shop", "remotes": [{"url": "https://shop.test/mcp"}]});
    for source in ["a2a", "mcp-card", "openapi", "aid-web", "catalog", "sitemap"] {
        let world = World::start().await;
        world.serve("https://shop.test/a/agent.json", card("Till"));
        let (url, document) = match source {
            "a2a" => ("https://shop.test/.well-known/agent.json", card("Shop")),
            "mcp-card" => ("https://shop.test/.well-known/mcp.json", Response::json(&server)),
            "openapi" => ("https://shop.test/openapi.yaml", api("Shop")),
            "aid-web" => ("https://shop.test/.well-known/agent", Response::json(&record)),
            "catalog" => (OTHER_CATALOG_URL, catalog(&world, &["till"])),
            _ => ("https://shop.test/sitemap.xml", Response::ok("application/xml", sitemap)),
        };
        world.serve(url, document);
        let mut again = after(DOMAIN, &world.look_up(source).await);
        again.forced = true;

        world.serve(url, Response::new(404));
        let answer = world.ask(source, &again).await;
        assert!(matches!(answer.listing, Listing::Absent(_)), "{answer:#?}");
        assert_rests_on_404(&answer, url);

        world.serve(url, Response::new(410));
        let answer = world.ask(source, &again).await;
        assert!(matches!(answer.listing, Listing::Absent(_)), "{answer:#?}");
        assert_eq!(answer.not_found, None, "{source}");

        let answer = world.ask(source, &request("nowhere.test")).await;
        assert!(matches!(answer.listing, Listing::Absent(_)), "{answer:#?}");
        assert_eq!(answer.not_found, None, "{source}");
    }
}

#[tokio::test]
async fn a_404_stands_as_long_as_it_says_and_an_hour_at_most() {
    let world = World::start().await;
    for (directives, ttl) in [("max-age=7", 7), ("no-store", 0), ("max-age=9000", 3600), ("", 3600)]
    {
        world.serve(CARD_URL, Response::new(404).cache_control(directives));
        assert_eq!(world.refresh("a2a", CARD_URL).await.listing, Listing::Absent(secs(ttl)));

        world.serve(CARD_URL, card("Shop"));
        let mut later = request(CARD_URL);
        later.now = later.now + secs(8);
        assert_eq!(agents(&world.ask("a2a", &later).await).len(), usize::from(ttl < 8));
    }
}

#[tokio::test]
async fn no_remembered_404_answers_a_recheck_or_stands_where_a_document_did() {
    let world = World::start().await;
    world.serve(CARD_URL, card("Shop"));
    let known = after(DOMAIN, &world.look_up("a2a").await);
    let mut recheck = request(DOMAIN);
    recheck.rechecks_not_found = true;
    for request in [&known, &recheck] {
        world.serve(CARD_URL, Response::new(404));
        assert_eq!(world.ask("a2a", &known).await.listing, Listing::Absent(secs(30)));
        world.serve(CARD_URL, card("Shop"));
        assert_rests_on_404(&world.look_up("a2a").await, CARD_URL);
        assert_eq!(only(&world.ask("a2a", request).await).0.name, "Shop");
    }
}

#[tokio::test]
async fn a_redirect_to_a_host_with_no_address_is_a_failure() {
    let world = World::start().await;
    world.serve(CARD_URL, Response::redirect(302, "https://maintenance.test/"));
    assert!(failure(&world.look_up("a2a").await).message.contains("maintenance.test"));
}

#[tokio::test]
async fn an_unrecognised_reply_at_a_given_url_does_not_withdraw_its_document() {
    let url = "https://shop.test/mcp/about";
    let world = World::start().await;
    for (source, document) in [("a2a", card("Shop")), ("catalog", catalog(&world, &["till"]))] {
        world.serve(url, document);
        let again = after(url, &world.refresh(source, url).await);
        let refusals = [400, 401, 405, 451].map(Response::new);
        for reply in refusals.into_iter().chain([home_page(), Response::json("{}")]) {
            world.serve(url, reply);
            let answer = world.ask(source, &again).await;
            assert!(matches!(answer.listing, Listing::Failed(_)), "{source}: {answer:#?}");
        }
    }
    world.serve("https://shop.test/paid", Response::new(402));
    let answer = world.refresh("a2a", "https://shop.test/paid").await;
    assert_eq!(failure(&answer).kind, ProblemKind::Http);
}

#[tokio::test]
async fn a_record_keeps_its_cards_endpoint_when_the_card_is_replaced() {
    let world = World::start().await;
    world.add("_agent", Record::txt("v=aid2;u=https://shop.test/;p=a2a"));
    world.index("bot:a2a");
    world.svcb("bot", agent_locus_lab::Svcb::new(1, DOMAIN).alpn(["a2a"]));
    for source in ["aid", "dns-aid"] {
        world.serve(CARD_URL, card("Shop"));
        let again = after(DOMAIN, &world.look_up(source).await);
        for reply in [home_page(), Response::new(403), Response::json("{}")] {
            world.serve(CARD_URL, reply);
            let answer = world.ask(source, &again).await;
            assert!(matches!(answer.items[0].finding, Finding::Failed { .. }), "{answer:#?}");
        }
        world.serve(CARD_URL, Response::new(404));
        assert_rests_on_404(&world.ask(source, &again).await, CARD_URL);
    }
}

#[tokio::test]
async fn a_named_card_that_answers_404_says_so() {
    let url = "https://shop.test/till.json";
    let world = World::start().await;
    world.serve(ARD_URL, catalog(&world, &["till"]));
    world.add("_agent", Record::txt(format!("v=aid2;u={url};p=a2a")));
    world.add("_mcp", Record::txt(format!("v=mcp1;url={url}")));
    for status in [404, 410] {
        world.serve(url, Response::new(status));
        for source in ["catalog", "aid", "mcp-dns"] {
            let answer = world.look_up(source).await;
            assert!(matches!(answer.items[0].finding, Finding::Absent(_)), "{answer:#?}");
            assert_eq!(answer.items[0].not_found.is_some(), status == 404, "{source}");
        }
    }
}

#[tokio::test]
async fn a_lost_catalog_is_told_from_an_unused_path_even_after_a_restart() {
    let mut world = World::start().await;
    world.serve(ARD_URL, catalog(&world, &["till", "door"]));
    world.serve(OTHER_CATALOG_URL, catalog(&world, &["safe"]));
    let again = after(DOMAIN, &world.look_up("catalog").await);
    world.reconnect(&["127.0.0.1"]);

    world.serve(ARD_URL, catalog(&world, &["till"]));
    let answer = world.ask("catalog", &again).await;
    assert!(matches!(answer.listing, Listing::Complete(_)));
    assert_eq!(answer.not_found, None);

    for reply in [home_page(), Response::new(403)] {
        world.serve(OTHER_CATALOG_URL, reply);
        assert!(failure(&world.ask("catalog", &again).await).message.contains(OTHER_CATALOG_URL));
    }
    world.serve(OTHER_CATALOG_URL, Response::new(404));
    assert_rests_on_404(&world.ask("catalog", &again).await, OTHER_CATALOG_URL);
}

#[tokio::test]
async fn the_loss_of_what_led_to_a_catalog_is_no_clear_withdrawal() {
    let map_url = "https://shop.test/map.json";
    let robots = Response::ok("text/plain", format!("Agentmap: {map_url}"));
    let world = World::start().await;
    world.serve(ROBOTS_URL, robots.clone());
    world.serve(map_url, catalog(&world, &["till"]));
    let mut again = after(DOMAIN, &world.look_up("catalog").await);

    again.now = again.now + secs(25 * 3600);
    world.serve(ROBOTS_URL, Response::new(404));
    assert_rests_on_404(&world.ask("catalog", &again).await, ROBOTS_URL);
    for reply in [home_page(), Response::new(403)] {
        world.serve(ROBOTS_URL, reply);
        again.rechecks_not_found = true;
        assert!(failure(&world.ask("catalog", &again).await).message.contains(ROBOTS_URL));
    }
    world.serve(ROBOTS_URL, robots);
    world.serve(map_url, Response::new(404));
    assert_rests_on_404(&world.ask("catalog", &again).await, map_url);
}

#[tokio::test]
async fn a_configured_card_that_has_gone_withdraws_its_agent() {
    let world = World::start().await;
    let agent = ConfiguredAgent::at("ledger", CARD_URL).unwrap();
    let source = configured_source(&world.network, &(world.shelf.clone() as _), vec![agent]);
    world.serve(CARD_URL, Response::new(404));
    assert_eq!(failure(&source.look_up(&request("ledger")).await).kind, ProblemKind::Missing);

    world.serve(CARD_URL, card("Shop"));
    let again = after("ledger", &source.look_up(&request("ledger")).await);
    for status in [404, 410] {
        world.serve(CARD_URL, Response::new(status));
        let answer = source.look_up(&again).await;
        assert!(matches!(answer.items[0].finding, Finding::Absent(_)), "{answer:#?}");
        assert_eq!(answer.items[0].not_found.is_some(), status == 404);
    }
}
