//! From a domain to an A2A agent's reply, over JSON-RPC, in the version that its card names.
//!
//! `cargo run --example a2a_message -- TARGET TEXT` calls a real agent, with the `LOCUS_*` settings.
//! With no arguments it calls a 1.0 and a 0.3 agent in the lab, each of which has moved.

use std::time::Duration;

use agent_locus::http::{self, HttpClient};
use agent_locus::{Builder, Failure, Locus, Outcome, Protocol, Query, Skill};
use agent_locus_lab::{Lab, RecordType, a2a::A2aServer};
use anyhow::{Result, bail};
use serde_json::{Value, json};

/// Without one, a server that never replies would hold the call for ever.
const DEADLINE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 1 << 20;

fn agent_of(target: &str) -> Result<Query> {
    Ok(Query::new(target)?.transport(Protocol::A2a).binding("JSONRPC").deadline(DEADLINE))
}

/// The agent's message, or the task that it began.
async fn send(locus: &Locus, query: &Query, text: &str) -> Result<Value> {
    let client = locus.http_client().await?;
    let id = format!("{:032x}", fastrand::u128(..));
    // An agent acts on a message, so this is not `idempotent`: it is repeated only if it was not sent.
    Ok(locus.invoke(query, |skill| attempt(&client, skill, &id, text)).await?)
}

/// The version and the tenant belong to the endpoint, so they are read for each attempt.
async fn attempt(
    client: &HttpClient,
    skill: Skill,
    id: &str,
    text: &str,
) -> Result<Value, Failure> {
    let endpoint = skill.endpoint();
    let is_v1 = endpoint.protocol_version.as_ref().is_some_and(|it| it.starts_with('1'));
    let (version, method, mut params) = if is_v1 {
        let message = json!({"messageId": id, "role": "ROLE_USER", "parts": [{"text": text}]});
        ("1.0", "SendMessage", json!({"message": message}))
    } else {
        let parts = json!([{"kind": "text", "text": text}]);
        let message = json!({"kind": "message", "messageId": id, "role": "user", "parts": parts});
        ("0.3", "message/send", json!({"message": message}))
    };
    if let Some(tenant) = endpoint.tenant.as_deref().filter(|_| is_v1) {
        params["tenant"] = tenant.into();
    }
    let request = client
        .post(skill.url())
        .header("A2A-Version", version)
        .header("Content-Type", "application/json")
        .body(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string());

    let reply: Value = http::json(http::call(request).await?, MAX_REPLY_BYTES).await?;
    match (reply.get("result"), reply.get("error")) {
        // 1.0 wraps what 0.3 gives bare.
        (Some(result), _) => {
            Ok(result.get("message").or(result.get("task")).unwrap_or(result).clone())
        }
        (_, Some(error)) => Err(Failure::new(Outcome::AppError, error.to_string())),
        _ => Err(Failure::new(Outcome::WrongProtocol, "the reply is not JSON-RPC")),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let (target, text) = match &words[..] {
        [] => return in_the_lab().await,
        [target, text] => (target, text),
        _ => bail!("usage: a2a_message [TARGET TEXT]"),
    };
    let (query, locus) = (agent_of(target)?, Builder::from_env()?.build()?);
    let reply = send(&locus, &query, text).await;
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

    let agents = [
        ("shop.test", A2aServer::v1_0("helper").tenant("acme")),
        ("library.test", A2aServer::v0_3("helper")),
    ];
    for (domain, agent) in agents {
        let (query, old, new) =
            (agent_of(domain)?, format!("old.{domain}"), format!("new.{domain}"));
        agent.publish(&lab, domain, &old)?;
        println!("learned {}", locus.resolve(&query).await?.url());

        agent.publish(&lab, domain, &new)?;
        lab.dns().remove(&old, RecordType::A)?;
        let reply = send(&locus, &query, "hello").await?;
        println!("{reply}");
        assert_eq!(reply["parts"][0]["text"], format!("{new} heard: hello"));
    }
    assert_eq!(locus.stats().rediscoveries, 2);
    Ok(locus.shutdown().await?)
}
