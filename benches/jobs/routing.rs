//! Routed calls beside a bare reqwest client, and the memory that streamed replies take.

use std::time::{Duration, Instant};

use agent_locus::router::{Body, Request};
use agent_locus::{ConfiguredAgent, Locus, Protocol, Query, ToolRef};
use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt as _, Full};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::memory::megabytes;
use crate::statistics::{median, millis_since};

const ROUNDS: usize = 41;
const ROUND_TIME: Duration = Duration::from_millis(100);
const HEADERS: [(&str, &str); 3] = [
    ("content-type", "application/json"),
    ("accept", "application/json, text/event-stream"),
    ("mcp-protocol-version", "2025-06-18"),
];

#[derive(Clone)]
enum Client {
    Routed(Locus, String),
    Tool(Locus, ToolRef),
    Bare(reqwest::Client, reqwest::Url),
}

impl Client {
    async fn call(&self, body: Bytes) -> Result<()> {
        let reply = match self {
            Self::Routed(locus, url) => {
                let mut request = Request::post(url);
                for (name, value) in HEADERS {
                    request = request.header(name, value);
                }
                let reply = locus.router().send(request.body(Full::new(body))?).await?;
                reply.into_body().collect().await?.to_bytes()
            }
            Self::Tool(locus, tool) => {
                let result = locus.call(tool.clone(), json!({"text": "x"})).await?;
                ensure!(result.text() == "done", "the result is {result:?}");
                return Ok(());
            }
            Self::Bare(client, url) => {
                let mut request = client.post(url.clone());
                for (name, value) in HEADERS {
                    request = request.header(name, value);
                }
                request.body(body).send().await?.bytes().await?
            }
        };
        ensure!(reply.ends_with(br#""done"}]}}"#), "the reply is {reply:?}");
        Ok(())
    }

    /// The milliseconds for each call, while `callers` make one after another.
    async fn time(&self, callers: usize, body: &Bytes) -> Result<f64> {
        let start = Instant::now();
        let mut tasks = JoinSet::new();
        for _ in 0..callers {
            let client = self.clone();
            let body = body.clone();
            tasks.spawn(async move {
                let mut calls = 0;
                while calls == 0 || start.elapsed() < ROUND_TIME {
                    client.call(body.clone()).await?;
                    calls += 1;
                }
                anyhow::Ok(calls)
            });
        }
        let calls: u32 = tasks.join_all().await.into_iter().sum::<Result<_>>()?;
        Ok(millis_since(start) / f64::from(calls))
    }
}

fn configured(protocol: Protocol, urls: &[&str]) -> Result<(Locus, Query)> {
    let agent = ConfiguredAgent::new("upstream", protocol, urls.iter().copied())?;
    Ok((Locus::builder().agent(agent).build()?, Query::new("upstream")?))
}

/// Calls a tool with an argument of `bytes`. The bare client has the URL that the router chooses.
pub(crate) async fn calls(callers: usize, bytes: usize, replicas: &[&str]) -> Result<Value> {
    let (locus, query) = configured(Protocol::Mcp, replicas)?;
    let chosen = locus.resolve(&query).await?.url().parse()?;
    let routed = Client::Routed(locus.clone(), locus.url(&query));
    beside_bare(routed, chosen, callers, bytes).await
}

/// The same through `call`, which checks the arguments and speaks MCP itself.
pub(crate) async fn tool_calls(callers: usize, url: &str) -> Result<Value> {
    let (locus, query) = configured(Protocol::Mcp, &[url])?;
    beside_bare(Client::Tool(locus, ToolRef::new(query, "work")), url.parse()?, callers, 1).await
}

async fn beside_bare(
    routed: Client,
    url: reqwest::Url,
    callers: usize,
    bytes: usize,
) -> Result<Value> {
    let bare = Client::Bare(reqwest::Client::builder().no_proxy().build()?, url);
    let params = json!({"name": "work", "arguments": {"text": "x".repeat(bytes)}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let body = Bytes::from(call.to_string());

    // The first rounds open the connections, and let the server's JIT settle.
    for client in [&routed, &bare].repeat(5) {
        client.time(callers, &body).await?;
    }
    let mut routed_ms = Vec::new();
    let mut bare_ms = Vec::new();
    for _ in 0..ROUNDS {
        routed_ms.push(routed.time(callers, &body).await?);
        bare_ms.push(bare.time(callers, &body).await?);
    }
    Ok(json!({"routed_ms": median(routed_ms), "bare_ms": median(bare_ms)}))
}

async fn get(locus: &Locus, query: &Query, path: &str) -> Result<Body> {
    let request = Request::get(locus.url(query) + path).body(String::new())?;
    let reply = locus.router().send(request).await?;
    ensure!(reply.status().is_success(), "the status is {}", reply.status());
    Ok(reply.into_body())
}

/// Reads a reply of `bytes`. The server has two seconds' start, in which it could fill any buffer.
pub(crate) async fn long_reply(bytes: usize, server: &str) -> Result<Value> {
    let (locus, query) = configured(Protocol::Https, &[server])?;
    let before = megabytes("VmRSS:")?;
    let mut body = get(&locus, &query, &format!("/bytes/{bytes}")).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;

    let start = Instant::now();
    let mut received = 0;
    while let Some(frame) = body.frame().await {
        received += frame?.data_ref().map_or(0, Bytes::len);
    }
    ensure!(received == bytes, "{received} of {bytes} bytes arrived");
    Ok(json!({"ms": millis_since(start), "before_mb": before, "peak_mb": megabytes("VmHWM:")?}))
}

/// Holds `count` event streams open until each has delivered for five seconds.
pub(crate) async fn open_streams(count: usize, server: &str) -> Result<Value> {
    let (locus, query) = configured(Protocol::Https, &[server])?;
    let before = megabytes("VmRSS:")?;
    let mut streams = Vec::new();
    for _ in 0..count {
        streams.push(get(&locus, &query, "/events").await?);
    }
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(5) {
        for stream in &mut streams {
            stream.frame().await.context("a stream has ended")??;
        }
    }
    Ok(json!({"before_mb": before, "peak_mb": megabytes("VmHWM:")?}))
}
