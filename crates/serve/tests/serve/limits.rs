//! Limits on connections, heads, bodies and slow clients.

use std::num::NonZeroU32;

use agent_locus_lab::{HttpFault, Response};
use reqwest::Method;
use tokio::io::AsyncWriteExt as _;

use crate::stage::{Stage, json};
use crate::wire::{ROUTE, configure_billing, rest_of, send, status, until};

const GET_ROUTE: &str = "GET /agents/billing HTTP/1.1\r\nhost: localhost\r\n";

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so_but_may_probe() {
    let stage = Stage::new().await;
    configure_billing(&stage);
    let mut options = Stage::options();
    options.max_connections = NonZeroU32::MIN;
    let server = stage.serve_with(options).await.unwrap();
    let mut first = send(&server, format!("{GET_ROUTE}\r\n")).await;
    assert_eq!(status(&mut first).await, 200);

    let refused = server.get(ROUTE).await;

    assert_eq!(refused.status(), 503);
    assert_eq!(refused.headers()["retry-after"], "1");
    assert_eq!(json(refused).await["kind"], "overloaded");
    assert_eq!(server.get("/healthz").await.status(), 200);
    drop(first);
    while server.get(ROUTE).await.status() != 200 {}
}

#[tokio::test]
async fn a_head_may_hold_a_large_token_but_not_a_megabyte() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    for (length, expected) in [(48 << 10, 200), (1 << 20, 431)] {
        let request = server.request(Method::GET, "/readyz").header("x-token", "t".repeat(length));
        assert_eq!(request.send().await.unwrap().status(), expected);
    }
}

#[tokio::test]
async fn a_client_that_never_finishes_its_head_is_cut_off() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let slow = send(&server, GET_ROUTE).await;
    server.get("/healthz").await;

    tokio::time::pause();

    assert_eq!(rest_of(slow).await, "");
}

#[tokio::test]
async fn a_client_that_never_finishes_its_body_gets_a_408() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    let server = stage.serve().await;
    server.get(ROUTE).await;
    let mut slow = send(&server, format!("{GET_ROUTE}content-length: 10\r\n\r\nhalf")).await;
    server.get("/healthz").await;

    tokio::time::pause();

    assert_eq!(status(&mut slow).await, 408);
    assert_eq!(stage.lab.web().calls(&url).unwrap(), 1);
}

#[tokio::test]
async fn a_client_that_stops_reading_loses_its_connection() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    stage.lab.web().serve(&url, Response::json("{}").endless()).unwrap();
    let server = stage.serve().await;
    let mut slow = send(&server, format!("{GET_ROUTE}\r\n")).await;
    assert_eq!(status(&mut slow).await, 200);

    tokio::time::pause();
    tokio::time::sleep(std::time::Duration::from_secs(600)).await;

    // The reply is endless, so this ends only if the server has closed the connection.
    _ = tokio::io::copy(&mut slow, &mut tokio::io::sink()).await;
    tokio::time::resume();
    let metrics = server.get("/metrics").await.text().await.unwrap();
    assert!(metrics.contains("locus_connections 1\n"), "{metrics}");
}

#[tokio::test]
async fn large_bodies_share_a_limit_that_leaves_room_for_small_ones() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    let server = stage.serve().await;
    let body = vec![b' '; 15 << 20];
    let head = format!("{GET_ROUTE}content-length: {}\r\n\r\n", body.len() + 1);
    let mut unfinished = Vec::new();
    for _ in 0..17 {
        let mut stream = send(&server, &head).await;
        stream.write_all(&body).await.unwrap();
        unfinished.push(stream);
    }
    let upload = || server.request(Method::POST, ROUTE).body(body.clone()).send();
    // The last of those bytes may still be on their way.
    for _ in 0..20 {
        assert_eq!(
            server.request(Method::POST, ROUTE).body("{}").send().await.unwrap().status(),
            200
        );
    }

    assert_eq!(upload().await.unwrap().status(), 503);

    drop(unfinished);
    while upload().await.unwrap().status() != 200 {}
    assert_eq!(stage.lab.web().calls(&url).unwrap(), 21);
}

#[tokio::test]
async fn a_call_ends_when_its_client_leaves() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    stage.lab.web().fail(&url, HttpFault::Silence).unwrap();
    let server = stage.serve().await;
    let client = send(&server, format!("{GET_ROUTE}\r\n")).await;
    until(|| stage.lab.web().requests().iter().any(|it| it.method == Method::GET)).await;

    drop(client);

    let cancelled = "locus_calls_total{outcome=\"cancelled\"} 1";
    while !server.get("/metrics").await.text().await.unwrap().contains(cancelled) {}
}
