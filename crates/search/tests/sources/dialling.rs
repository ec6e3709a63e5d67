//! How callers reach agents.

use std::net::SocketAddr;

use agent_locus_core::{Endpoint, Problem, ProblemKind};
use agent_locus_lab::{DnsFault, Record, Response};
use futures_util::future::join_all;

use crate::world::*;

const ENDPOINT: &str = "https://api.shop.test/mcp";
const HOST: &str = "api.shop.test";

async fn with_endpoint() -> World {
    let world = World::start().await;
    world.publish_aid(DOMAIN, "mcp", ENDPOINT).unwrap();
    world
}

async fn addresses(world: &World, url: &str) -> Result<Vec<SocketAddr>, Problem> {
    world.network.checked_addrs(&Endpoint::new(url)).await
}

#[tokio::test]
async fn only_permitted_addresses_are_given() {
    let world = with_endpoint().await;
    world.add("api", Record::a(FORBIDDEN));
    let loopback = |port| Ok(vec![SocketAddr::from(([127, 0, 0, 1], port))]);

    assert_eq!(addresses(&world, ENDPOINT).await, loopback(world.https_port()));
    assert_eq!(addresses(&world, "api.shop.test:50051").await, loopback(50051));
    assert_eq!(addresses(&world, "https://localhost:8443").await, loopback(8443));
    for url in ["https://127.0.0.9/", "http://api.shop.test/", "npx:server"] {
        assert_eq!(addresses(&world, url).await.unwrap_err().kind, ProblemKind::Forbidden, "{url}");
    }
}

#[tokio::test]
async fn callers_share_one_look_up() {
    let world = with_endpoint().await;
    assert!(join_all((0..50).map(|_| addresses(&world, ENDPOINT))).await.iter().all(Result::is_ok));
    addresses(&world, ENDPOINT).await.unwrap();
    assert_eq!(world.dns().query_count(), 2);
}

#[tokio::test]
async fn last_good_addresses_outlast_an_outage_but_not_the_policy_or_the_name() {
    let mut world = with_endpoint().await;
    let good = addresses(&world, ENDPOINT).await.unwrap();
    world.dns().fail_all(DnsFault::ServFail);

    world.reconnect(&["127.0.0.1"]);
    assert_eq!(addresses(&world, ENDPOINT).await, Ok(good));
    let client = world.network.http_client().await.unwrap();
    assert_eq!(client.get(ENDPOINT).send().await.unwrap().status(), 200);

    world.reconnect(&[]);
    assert_eq!(addresses(&world, ENDPOINT).await.unwrap_err().kind, ProblemKind::Forbidden);

    world.reconnect(&["127.0.0.1"]);
    world.clear_faults();
    world.dns().remove_name(HOST).unwrap();
    assert_eq!(addresses(&world, ENDPOINT).await.unwrap_err().kind, ProblemKind::Unreachable);
    world.dns().fail_all(DnsFault::ServFail);
    assert_eq!(addresses(&world, ENDPOINT).await.unwrap_err().kind, ProblemKind::Dns);
}

#[tokio::test]
async fn addresses_are_shelved_only_when_they_change() {
    let world = with_endpoint().await;
    for address in [[127, 0, 0, 1], [127, 0, 0, 1], FORBIDDEN] {
        world.dns().set(HOST, [Record::a(address).ttl(0)]).unwrap();
        assert_eq!(addresses(&world, ENDPOINT).await.is_ok(), address != FORBIDDEN);
    }
    assert_eq!(*world.shelf.writes.lock(), [secs(3 * 24 * 3600); 2]);
}

#[tokio::test]
async fn a_forced_walk_forgets_its_endpoints_addresses() {
    let mut world = with_endpoint().await;
    world.reconnect(&[HOST]);
    let before = addresses(&world, ENDPOINT).await.unwrap();
    world.dns().set(HOST, [Record::a([127, 0, 0, 2])]).unwrap();
    world.look_up("aid").await;
    assert_eq!(addresses(&world, ENDPOINT).await, Ok(before));

    let mut forced = request(DOMAIN);
    forced.forced = true;
    world.ask("aid", &forced).await;
    assert_eq!(addresses(&world, ENDPOINT).await.unwrap()[0].ip().to_string(), "127.0.0.2");
}

#[tokio::test]
async fn the_client_keeps_to_the_policy_and_to_the_origin() {
    let mut world = with_endpoint().await;
    world.reconnect(&[HOST]);
    world.serve("https://api.shop.test/near", Response::redirect(307, "/mcp"));
    world.serve("https://api.shop.test/far", Response::redirect(307, "https://other.test/"));
    world.publish_host("other.test").unwrap();
    let client = world.network.http_client().await.unwrap();

    assert_eq!(client.get("https://api.shop.test/near").send().await.unwrap().status(), 200);
    assert_eq!(client.get("https://api.shop.test/far").send().await.unwrap().status(), 307);
    assert!(client.get("https://other.test/").send().await.is_err());
    assert!(client.get(format!("http://{HOST}:{}/", world.http_port())).send().await.is_err());
    assert_eq!(world.web().connection_count(), 1);
}
