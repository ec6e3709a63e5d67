//! Keeping configured agents ready.

use std::time::Duration;

use agent_locus::{ConfiguredAgent, Credential, Locus, Protocol, Query};
use agent_locus_lab::{HttpFault, Response};
use tokio::time::{Instant, sleep};

use crate::stage::{ROUTE, Replica, SECOND, deploy, post, until};

const MINUTE: Duration = Duration::from_secs(60);
/// It ends between two heartbeats. A call that meets one opens a second connection.
const LULL: Duration = Duration::from_secs(50);

/// Runs `keep_warm` from now on, on a virtual clock.
fn keep_warm(locus: &Locus) {
    tokio::time::pause();
    let locus = locus.clone();
    tokio::spawn(async move { locus.keep_warm().await });
    // A paused clock jumps to the next timer, even while a reply is on its way.
    tokio::spawn(async {
        loop {
            sleep(Duration::from_millis(25)).await;
        }
    });
}

#[tokio::test]
async fn calls_far_apart_share_the_connection_that_was_opened_for_them() {
    let (locus, [used, spare]) = deploy(Protocol::OpenApi).await;
    keep_warm(&locus);

    for _ in 0..2 {
        sleep(LULL).await;
        assert_eq!(used.lab.web().connection_count(), 1);
        assert_eq!(post(&locus, ROUTE).await.unwrap().status, 200);
    }

    assert_eq!(used.lab.web().connection_count(), 1);
    assert_eq!(spare.lab.web().connection_count(), 0);
}

#[tokio::test]
async fn a_heartbeat_carries_no_key_and_keeps_the_connection_of_calls_that_do() {
    let replica = Replica::start().await;
    let agent =
        ConfiguredAgent::new("billing", Protocol::OpenApi, [format!("{}?key=k", replica.url)]);
    let agent = agent.unwrap().credential(Credential::bearer("t"));
    let locus = Locus::builder().dns(replica.lab.dns_addr()).agent(agent).build().unwrap();
    locus.resolve(&Query::new("billing").unwrap()).await.unwrap();
    keep_warm(&locus);

    sleep(10 * SECOND).await;
    let heartbeats = replica.lab.web().requests();
    post(&locus, ROUTE).await.unwrap();

    assert!(!heartbeats.is_empty());
    for heartbeat in &heartbeats {
        assert_eq!((heartbeat.method.as_str(), heartbeat.path.as_str()), ("OPTIONS", "/"));
        assert_eq!(heartbeat.header("authorization"), None);
    }
    assert_eq!(replica.requests()[0].header("authorization"), Some("Bearer t"));
    assert_eq!(replica.lab.web().connection_count(), 1);
}

#[tokio::test]
async fn an_agent_that_nobody_calls_is_left_alone_until_its_next_call() {
    let (locus, [replica]) = deploy(Protocol::OpenApi).await;
    let web = replica.lab.web();
    keep_warm(&locus);

    sleep(10 * MINUTE + 5 * SECOND).await;
    web.reset_log();
    sleep(MINUTE).await;
    assert_eq!(web.request_count(), 0);

    post(&locus, ROUTE).await.unwrap();
    sleep(LULL).await;
    post(&locus, ROUTE).await.unwrap();
    assert_eq!(web.connection_count(), 1);
}

#[tokio::test]
async fn a_busy_connection_needs_no_heartbeat() {
    let (locus, [replica]) = deploy(Protocol::OpenApi).await;
    post(&locus, ROUTE).await.unwrap();
    keep_warm(&locus);

    let end = Instant::now() + MINUTE;
    while Instant::now() < end {
        sleep(SECOND).await;
        post(&locus, ROUTE).await.unwrap();
    }

    assert_eq!(replica.lab.web().request_count(), replica.requests().len() as u64);
}

#[tokio::test]
async fn a_server_that_objects_or_closes_is_asked_once() {
    let closes = Response::new(204).header("connection", "close");
    for reply in [Response::new(429), Response::new(403), Response::new(501), closes] {
        let (locus, [replica]) = deploy(Protocol::OpenApi).await;
        replica.lab.web().serve(replica.url.trim_end_matches("api"), reply).unwrap();
        keep_warm(&locus);

        sleep(2 * MINUTE).await;

        assert_eq!(replica.lab.web().request_count(), 1);
        tokio::time::resume();
    }
}

#[tokio::test]
async fn an_agent_whose_card_was_down_at_the_start_becomes_hot_without_a_call() {
    let replica = Replica::start().await;
    let card = format!(r#"{{"name": "billing", "endpoint": "{}"}}"#, replica.url);
    replica.serve("/card.json", Response::json(card).cache_control("max-age=300"));
    replica.fail(HttpFault::Status(500));
    let agent = ConfiguredAgent::at("billing", &format!("{}/card.json", replica.url)).unwrap();
    let locus = Locus::builder().dns(replica.lab.dns_addr()).agent(agent).build().unwrap();
    let warming = locus.clone();
    tokio::spawn(async move { warming.keep_warm().await });

    until(|| !replica.requests().is_empty()).await;
    replica.lab.clear_faults();
    let query = Query::new("billing").unwrap();
    until(|| locus.hot(&query).is_some()).await;

    assert_eq!(locus.hot(&query).unwrap().url(), replica.url);
}

#[tokio::test]
async fn an_idle_agent_is_not_resolved_again() {
    let replica = Replica::start().await;
    let card = format!(r#"{{"name": "billing", "endpoint": "{}"}}"#, replica.url);
    replica.serve("/card.json", Response::json(card).cache_control("no-cache"));
    let agent = ConfiguredAgent::at("billing", &format!("{}/card.json", replica.url)).unwrap();
    let locus = Locus::builder().dns(replica.lab.dns_addr()).agent(agent).build().unwrap();
    locus.resolve(&Query::new("billing").unwrap()).await.unwrap();
    keep_warm(&locus);

    sleep(11 * MINUTE).await;
    replica.lab.web().reset_log();
    sleep(3 * MINUTE).await;

    assert_eq!(replica.lab.web().request_count(), 0);
}

#[tokio::test]
async fn agents_at_one_origin_share_a_heartbeat() {
    let replica = Replica::start().await;
    let mut builder = Locus::builder().dns(replica.lab.dns_addr());
    for name in ["a", "b", "c"] {
        let url = format!("{}/{name}", replica.url);
        builder = builder.agent(ConfiguredAgent::new(name, Protocol::OpenApi, [url]).unwrap());
    }
    let locus = builder.build().unwrap();
    for name in ["a", "b", "c"] {
        locus.resolve(&Query::new(name).unwrap()).await.unwrap();
    }
    keep_warm(&locus);

    sleep(LULL).await;

    assert_eq!(replica.lab.web().connection_count(), 1);
}
