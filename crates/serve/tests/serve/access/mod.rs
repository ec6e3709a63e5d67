//! Who may call, as which scope, and how that changes while the server runs.

mod defaults;
mod handover;
mod reload;
mod scopes;
mod tokens;

use std::time::Duration;

use agent_locus_lab::Response as Page;
use agent_locus_serve::Options;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::stage::{CONFIG, Running, Stage};

const OPERATOR: &str = "operator-token";

/// The settings for an agent that answers with the credentials that it was sent.
fn echo_agent(id: &str) -> String {
    format!("agent_id = '{id}'\nprotocol = 'openapi'\nendpoint = 'https://shop.test/{id}'\n")
}

/// A stage with these settings, and the endpoints of the echo agents `echo` and `other`.
async fn stage_with(config: &str) -> Stage {
    let stage = Stage::new().await;
    stage.write(CONFIG, config);
    for url in ["https://shop.test/echo", "https://shop.test/other"] {
        let echo = stage.lab.web().handle(url, |request| {
            let names = ["authorization", "locus-token", "x-key"];
            let sent = names.iter().filter_map(|&name| Some((name, request.header(name)?)));
            Page::json(sent.collect::<Value>())
        });
        echo.unwrap();
    }
    stage
}

/// What an echo agent answers to a request without credentials.
fn nothing() -> Value {
    json!({})
}

fn with_token() -> Options {
    let mut options = Stage::options();
    options.token = Some(OPERATOR.into());
    options
}

async fn refusal(stage: &Stage, options: Options) -> String {
    stage.serve_with(options).await.err().unwrap().to_string()
}

async fn get_as(server: &Running, token: &str, path: &str) -> Response {
    server.request(Method::GET, path).bearer_auth(token).send().await.unwrap()
}

async fn metric(server: &Running, token: &str, name: &str) -> u64 {
    let metrics = get_as(server, token, "/metrics").await.text().await.unwrap();
    let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.map_or(0, |value| value.parse().unwrap())
}

async fn reloads(server: &Running, token: &str, result: &str) -> u64 {
    metric(server, token, &format!("locus_reloads_total{{result=\"{result}\"}}")).await
}

/// Waits until `count` reloads have ended with `result`.
async fn until_reloads(server: &Running, token: &str, result: &str, count: u64) {
    eventually(async || reloads(server, token, result).await == count).await;
}

async fn eventually(holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(30), waiting).await.unwrap();
}
