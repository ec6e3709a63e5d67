//! Where A2A cards are looked for.

use agent_locus_core::{Listing, ProblemKind};
use agent_locus_lab::Response;

use crate::world::*;

const OLD_CARD_URL: &str = "https://shop.test/.well-known/agent.json";

#[tokio::test]
async fn the_old_path_serves_only_when_the_new_one_has_no_card() {
    let world = World::start().await;
    world.serve(OLD_CARD_URL, card("Old"));
    world.serve(CARD_URL, card("New"));
    let new = world.look_up("a2a").await;
    assert_eq!(only(&new).0.name, "New");

    for miss in [Response::new(404), Response::new(410), home_page(), Response::json("{}")] {
        world.serve(CARD_URL, miss);
        let old = world.refresh("a2a", DOMAIN).await;
        assert_eq!((only(&old).0.name.as_str(), &old.items[0].key), ("Old", &new.items[0].key));
    }
    world.serve(CARD_URL, Response::new(500));
    assert_eq!(failure(&world.refresh("a2a", DOMAIN).await).kind, ProblemKind::Http);
}

#[tokio::test]
async fn something_else_is_not_an_agent_and_a_broken_card_is_malformed() {
    let world = World::start().await;
    world.serve(CARD_URL, home_page());
    assert_eq!(failure(&world.look_up("a2a").await).kind, ProblemKind::NotAnAgent);
    world.serve(OLD_CARD_URL, Response::json(r#"{"name": "Cut sh"#));
    assert_eq!(failure(&world.refresh("a2a", DOMAIN).await).kind, ProblemKind::Malformed);
}

#[tokio::test]
async fn a_url_is_fetched_as_given_and_then_looked_beneath() {
    let world = World::start().await;
    let target = request("https://shop.test/team/");
    world.serve("https://shop.test/team/", card("Exact"));
    world.serve("https://shop.test/team/.well-known/agent.json", card("Beneath"));
    assert_eq!(only(&world.ask("a2a", &target).await).0.name, "Exact");
    assert_eq!(world.web().request_count(), 1);

    for miss in [Response::new(404), Response::new(405), Response::new(401), home_page()] {
        world.serve("https://shop.test/team/", miss);
        assert_eq!(only(&world.ask("a2a", &target).await).0.name, "Beneath");
    }
}

#[tokio::test]
async fn a_locked_url_is_a_failure_and_an_endpoint_without_a_card_is_absence() {
    let world = World::start().await;
    world.serve("https://shop.test/rpc", Response::new(401));
    assert_eq!(failure(&world.ask("a2a", &request("shop.test/rpc")).await).kind, ProblemKind::Http);
    world.serve("https://shop.test/rpc", Response::new(405));
    assert_eq!(world.refresh("a2a", "shop.test/rpc").await.listing, Listing::Absent(secs(3600)));
}

#[tokio::test]
async fn an_allowed_origin_may_be_plain_http_on_localhost() {
    let mut world = World::start().await;
    let origin = format!("http://localhost:{}", world.http_port());
    world.web().serve(&format!("{origin}/.well-known/agent-card.json"), card("Local")).unwrap();
    world.reconnect(&[&origin]);
    assert_eq!(only(&world.ask("a2a", &request(&origin)).await).0.name, "Local");
    assert_eq!(world.dns().query_count(), 0);
}

#[tokio::test]
async fn a_query_string_is_sent_but_never_shown() {
    let world = World::start().await;
    let responses = [
        Response::json(r#"{"name": "Shop", "url": "./rpc"}"#),
        home_page(),
        Response::new(500),
        Response::redirect(302, "/card?key=sesame"),
        Response::redirect(302, "https://127.0.0.9/?key=sesame"),
    ];
    for response in responses {
        world.serve("https://shop.test/card", response);
        let answer = world.ask("a2a", &request("https://shop.test/card?key=sesame")).await;
        let shown = format!("{answer:?}");
        assert!(shown.contains("https://shop.test/card") && !shown.contains("sesame"), "{shown}");
    }
    assert_eq!(world.web().requests()[0].path, "/card?key=sesame");
}
