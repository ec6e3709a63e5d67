//! `/metrics` and the log of calls.

use std::fs::{self, File};

use agent_locus_lab::Response;
use reqwest::Method;
use serde_json::{Value, json};

use crate::stage::{CONFIG, Stage};
use crate::wire::{ROUTE, billing_at, configure_billing};

#[tokio::test]
async fn metrics_count_calls_under_labels_that_no_caller_chooses() {
    let stage = Stage::new().await;
    configure_billing(&stage);
    let server = stage.serve().await;
    for path in [ROUTE, ROUTE, "/agents/billing/missing", "/agents/shop.test,name=nobody"] {
        server.get(path).await.bytes().await.unwrap();
    }
    server.request(Method::GET, ROUTE).header("origin", "null").send().await.unwrap();

    let metrics = server.get("/metrics").await.text().await.unwrap();

    for line in [
        "locus_calls_total{outcome=\"ok\"} 2",
        "locus_calls_total{outcome=\"agent-4xx\"} 1",
        "locus_calls_total{outcome=\"no-match\"} 1",
        "locus_call_duration_seconds_count 4",
        "locus_refused_requests_total{kind=\"forbidden\"} 1",
        "locus_skills 1",
        "locus_calls_total{outcome=\"unreachable\"} 0",
        "locus_refused_requests_total{kind=\"overloaded\"} 0",
        "locus_reloads_total{result=\"failed\"} 0",
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in {metrics}");
    }
    assert!(!metrics.contains("billing") && !metrics.contains("shop.test"), "{metrics}");
}

#[tokio::test]
async fn each_call_is_one_line_without_bodies_or_secrets() {
    let stage = Stage::new().await;
    let url = configure_billing(&stage);
    stage.write(CONFIG, billing_at(&format!("{url}?key=secret-key")));
    stage.lab.web().serve(&url, Response::json("\"secret-reply\"")).unwrap();
    let mut options = Stage::options();
    options.no_auth = true;
    options.call_log = Some(Box::new(File::create(stage.path("calls")).unwrap()));
    let server = stage.serve_with(options).await.unwrap();

    let call = server.request(Method::POST, &format!("{ROUTE}?token=secret-query"));
    call.header("x-api-key", "secret-header").body("secret-body").send().await.unwrap();
    server.get("/agents/https%3A%2F%2Fshop.test%2Fmcp%3Fkey%3Dsecret-target").await;
    server.get("/agents/two%0Alines").await;
    server.get("/agents/https%3A%2F%2Fshop.test%2Fsecret0123456789%2Fmcp").await;
    server.stop().await.unwrap().unwrap();

    let log = fs::read_to_string(stage.path("calls")).unwrap();
    assert!(!log.contains("secret"), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let fields = ["scope", "agent", "outcome", "status", "attempts"].map(|name| &lines[0][name]);
    assert_eq!(json!(fields), json!(["", "billing", "ok", 200, 1]));
    assert!(lines[0]["endpoint"].as_str().unwrap().starts_with(&url));
    assert!(lines[0]["elapsed_ms"].is_f64());
    assert_eq!((lines.len(), &lines[2]["outcome"]), (4, &json!("bad-request")));
}
