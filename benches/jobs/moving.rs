//! A crowd of callers who all hold the address that an agent has just left.

use std::sync::Arc;
use std::time::Instant;

use agent_locus::{Locus, Query, http};
use agent_locus_lab::{DnsQuery, Lab, OldEndpoint, RecordType};
use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use crate::statistics::millis_since;

const CALLERS: usize = 1000;
const DOMAIN: &str = "shop.test";
const NEW_HOST: &str = "new.shop.test";

pub(crate) async fn measure() -> Result<Value> {
    let lab = Lab::start().await?;
    lab.organisation(DOMAIN, 20)?;
    let locus = Locus::builder()
        .dns(lab.dns_addr())
        .root_certificates(lab.ca_pem())
        .https_port(lab.https_port())
        .allow("127.0.0.0/8".parse()?)
        .build()?;
    let client = locus.http_client().await?;
    // No name is given, so nothing but the skill keeps a rediscovery from walking the whole index.
    let query = Query::new(DOMAIN)?.capability("draft");
    let skill = locus.resolve(&query).await?;
    http::call(client.post(skill.url())).await?;
    locus.maintain().await?;

    let name = &skill.agent().name;
    let new_endpoint = lab.move_agent(DOMAIN, name, NEW_HOST, OldEndpoint::Gone)?;
    lab.reset_logs();

    let start = Instant::now();
    let all_have_resolved = Arc::new(Barrier::new(CALLERS));
    let callers: JoinSet<_> = (0..CALLERS)
        .map(|_| call(locus.clone(), query.clone(), client.clone(), all_have_resolved.clone()))
        .collect();
    let failures: Vec<_> = callers.join_all().await.into_iter().filter_map(Result::err).collect();
    let millis = millis_since(start);
    locus.maintain().await?;

    let (owner, asked) = (format!("{name}.{DOMAIN}"), lab.dns().queries());
    let is_rediscovery = |it: &&DnsQuery| it.name == owner && it.record_type == RecordType::SVCB;
    let is_unrelated = |it: &&DnsQuery| it.name != owner && it.name != NEW_HOST;
    Ok(json!({
        "callers": CALLERS,
        "ms": millis,
        "failed": failures.len(),
        "first_failure": failures.first().map(ToString::to_string),
        "met_the_move": lab.web().requests().iter().filter(|it| it.status == Some(410)).count(),
        "arrived": lab.web().calls(&new_endpoint)?,
        "rediscoveries": asked.iter().filter(is_rediscovery).count(),
        "unrelated_queries": asked.iter().filter(is_unrelated).count(),
        "dns_queries": asked.len(),
        "connections": lab.web().connection_count(),
    }))
}

async fn call(
    locus: Locus,
    query: Query,
    client: http::HttpClient,
    gate: Arc<Barrier>,
) -> Result<()> {
    let mut gate = Some(gate);
    let attempt = |skill: agent_locus::Skill| {
        let (first_gate, request) = (gate.take(), client.post(skill.url()));
        async move {
            if let Some(gate) = first_gate {
                gate.wait().await;
            }
            http::call(request).await
        }
    };
    locus.invoke(&query, attempt).idempotent().await?;
    Ok(())
}
