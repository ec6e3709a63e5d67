//! No web page can use the server.

use reqwest::Method;

use crate::stage::{Running, Stage};
use crate::wire::{ROUTE, configure_billing, send, status};

async fn status_with(server: &Running, name: &str, value: &str) -> u16 {
    let request = server.request(Method::POST, ROUTE).header(name, value);
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_request_that_a_browser_has_marked_reaches_no_agent() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    let server = stage.serve().await;

    for (name, value) in [
        ("host", "rebound.test:7420"),
        ("host", "localhost.rebound.test"),
        ("host", "0.0.0.0:7420"),
        ("host", "192.0.2.1"),
        ("origin", "https://page.test"),
        ("origin", "http://127.0.0.1:3000"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(status_with(&server, name, value).await, 403, "{name}: {value}");
    }
    assert_eq!(stage.lab.web().calls(&url).unwrap(), 0);
}

#[tokio::test]
async fn it_answers_to_loopback_names_and_to_those_that_are_allowed() {
    let stage = Stage::new().await;
    configure_billing(&stage);
    let mut options = Stage::options();
    options.allowed_hosts = vec!["Locus.Internal.".parse().unwrap()];
    let server = stage.serve_with(options).await.unwrap();

    for host in ["localhost:1", "LOCALHOST.", "[::1]:7420", "127.0.0.2", "locus.internal:8080"] {
        assert_eq!(status_with(&server, "host", host).await, 200, "{host}");
    }
    assert_eq!(status_with(&server, "sec-fetch-site", "none").await, 200);
}

#[tokio::test]
async fn a_request_needs_exactly_one_host() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    for hosts in ["", "host: localhost\r\nhost: page.test\r\n", "host: page.test@localhost\r\n"] {
        let mut stream = send(&server, format!("GET /metrics HTTP/1.1\r\n{hosts}\r\n")).await;
        assert_eq!(status(&mut stream).await, 400, "{hosts}");
    }
}
