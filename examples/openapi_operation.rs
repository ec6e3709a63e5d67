//! From a domain to the result of an OpenAPI operation that takes no body and answers in JSON.
//!
//! `cargo run --example openapi_operation -- TARGET OPERATION [NAME=VALUE]...` calls a real API, with
//! the `LOCUS_*` settings. With no arguments it calls one in the lab, before and after it moves.

use std::time::Duration;

use agent_locus::http::{self, Operation};
use agent_locus::{Builder, Failure, Locus, Outcome, Protocol, Query};
use agent_locus_lab::{Lab, Response};
use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

/// Without one, a server that never replies would hold the call for ever.
const DEADLINE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 1 << 20;

async fn call(locus: &Locus, target: &str, id: &str, arguments: &[(&str, &str)]) -> Result<Value> {
    // An API's operations are its capabilities. The skill gives the server, and the description the rest.
    let query = Query::new(target)?.transport(Protocol::OpenApi).capability(id).deadline(DEADLINE);
    let found = locus.discover(&query).await?;
    let api = found.agents.first().with_context(|| found.to_string())?;
    let operation = &Operation::find(api, id).await?;

    let client = &locus.http_client().await?;
    let invocation = locus.invoke(&query, |skill| async move {
        let url = (operation.url(skill.url(), arguments))
            .map_err(|problem| Failure::new(Outcome::AppError, problem).not_sent())?;
        let response = http::call(client.request(operation.method.clone(), url)).await?;
        http::json(response, MAX_REPLY_BYTES).await
    });
    Ok(if operation.method.is_idempotent() { invocation.idempotent() } else { invocation }.await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let (target, id, pairs) = match &words[..] {
        [] => return in_the_lab().await,
        [target, id, pairs @ ..] => (target, id, pairs),
        _ => bail!("usage: openapi_operation [TARGET OPERATION [NAME=VALUE]...]"),
    };
    let arguments: Option<Vec<_>> = pairs.iter().map(|pair| pair.split_once('=')).collect();
    let arguments = arguments.context("each argument is written NAME=VALUE")?;
    let locus = Builder::from_env()?.build()?;
    let reply = call(&locus, target, id, &arguments).await;
    // What a failure has taught is stored too.
    locus.shutdown().await?;
    eprintln!("rediscoveries: {}", locus.stats().rediscoveries);
    println!("{}", reply?);
    Ok(())
}

async fn in_the_lab() -> Result<()> {
    let lab = Lab::start().await?;
    let locus = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port())
        .allow("127.0.0.1".parse()?)
        .build()?;

    for server in ["https://old.library.test/v1", "https://new.library.test/v1"] {
        let description = json!({
            "openapi": "3.1.0",
            "info": {"title": "Papers", "version": "1"},
            "servers": [{"url": server}],
            "paths": {"/papers/{id}": {"get": {"operationId": "getPaper"}}},
        });
        let (paper, url) = (json!({"title": "Bees", "from": server}), format!("{server}/papers/7"));
        lab.publish_document("https://library.test/openapi.json", Response::json(description))?;
        lab.publish_document(&url, Response::json(&paper))?;

        let reply = call(&locus, "library.test", "getPaper", &[("id", "7")]).await?;
        println!("{reply}");
        assert_eq!(reply, paper);
        lab.web().serve(&url, Response::new(410))?;
    }
    assert_eq!(locus.stats().rediscoveries, 1);
    Ok(locus.shutdown().await?)
}
