//! Whether published endpoints answer, and whether their certificates will last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use agent_locus_core::{
    Agent, Binding, Endpoint, Problem, ProblemKind, Protocol, SourceId, Timestamp, without_secrets,
};
use agent_locus_net::Network;
use futures_util::future::join_all;
use futures_util::{StreamExt as _, stream};
use http::{Method, StatusCode};
use url::Url;

const AT_ONCE: usize = 32;
const AT_ONCE_PER_ORIGIN: usize = 8;

/// The faults of each host and endpoint, once. An endpoint whose MCP handshake failed is among the `known`.
pub(super) async fn faults(
    network: &Network,
    agents: &[Arc<Agent>],
    known: &[Problem],
) -> Vec<Problem> {
    let handshakes: Vec<_> = known.iter().filter(|it| it.source == SourceId::MCP_PROBE).collect();
    let is_known = |endpoint: &Endpoint| {
        let url = format!("{}: ", without_secrets(&endpoint.url));
        handshakes.iter().any(|problem| problem.message.contains(&url))
    };
    let mut by_origin = BTreeMap::<_, Vec<_>>::new();
    let mut seen = BTreeSet::new();
    for agent in agents {
        for endpoint in agent.endpoints.iter().filter(|endpoint| !endpoint.is_local()) {
            if seen.insert(endpoint.normalised()) && !is_known(endpoint) {
                let origin = endpoint.parsed().map(|url| url.origin().ascii_serialization());
                by_origin.entry(origin).or_default().push((&**agent, endpoint));
            }
        }
    }
    let origins: Vec<_> = by_origin.values().map(|it| faults_at_origin(network, it)).collect();
    stream::iter(origins).buffered(AT_ONCE).concat().await
}

/// It stops at a host that cannot be reached, which would otherwise time out once for each endpoint.
async fn faults_at_origin(network: &Network, endpoints: &[(&Agent, &Endpoint)]) -> Vec<Problem> {
    let Some(&(agent, endpoint)) = endpoints.first() else { return Vec::new() };
    if let Err(problem) = network.checked_addrs(endpoint).await {
        return vec![about_endpoint(problem, agent)];
    }
    let mut problems = Vec::new();
    for batch in endpoints.chunks(AT_ONCE_PER_ORIGIN) {
        let calls: Vec<_> = batch.iter().map(|(agent, it)| call(network, agent, it)).collect();
        let mut unanswered = 0;
        for ((agent, endpoint), result) in batch.iter().zip(join_all(calls).await) {
            let Err(problem) = result else { continue };
            unanswered += usize::from(problem.status.is_none());
            problems.push(about_endpoint(problem.about(without_secrets(&endpoint.url)), agent));
        }
        if unanswered == batch.len() {
            break;
        }
    }
    problems
}

/// Sends what makes no agent act. Any answer shows life, but for those that say that nothing is there.
async fn call(network: &Network, agent: &Agent, endpoint: &Endpoint) -> Result<(), Problem> {
    let is_http = |url: &Url| matches!(url.scheme(), "https" | "http");
    let is_grpc = endpoint.binding == Some(Binding::GRPC) || agent.protocol.as_str() == "grpc";
    let Some(url) = endpoint.parsed().filter(|url| is_http(url) && !is_grpc) else { return Ok(()) };
    // A JSON-RPC server refuses `{}`. Any other base URL may well have nothing at its own path.
    let is_json_rpc =
        agent.protocol == Protocol::A2a && endpoint.binding == Some(Binding::JSON_RPC);
    let status =
        network.status_of(if is_json_rpc { Method::POST } else { Method::HEAD }, &url).await?;
    let is_dead = match status {
        StatusCode::NOT_FOUND => is_json_rpc,
        _ => matches!(status.as_u16(), 410 | 502..=504),
    };
    if is_dead {
        Err(Problem::http(status.as_u16(), format!("the server answered {status}")))
    } else {
        Ok(())
    }
}

/// The certificates of the agents' endpoints, documents and keys that expire by then.
pub(super) async fn expiring_certificates(
    network: &Network,
    agents: &[Arc<Agent>],
    by: Timestamp,
) -> Vec<Problem> {
    let mut origins = BTreeMap::new();
    for agent in agents {
        let endpoints = agent.endpoints.iter().filter_map(Endpoint::parsed);
        let document = agent.document.as_ref().and_then(|document| document.url.parse().ok());
        let keys = agent.signer.as_ref().and_then(|origin| origin.parse().ok());
        for url in endpoints.chain(document).chain(keys).filter(|url| url.scheme() == "https") {
            origins.entry(url.origin().ascii_serialization()).or_insert((url, agent));
        }
    }
    let checks = origins.iter().map(|(origin, (url, agent))| async move {
        let expiry = network.certificate_expiry(url, by).await?;
        let message = format!("the certificate of {origin} expires at {expiry}");
        Some(from_source_of(Problem::new(ProblemKind::Expiring, message), agent))
    });
    let checks = stream::iter(checks.collect::<Vec<_>>()).buffered(AT_ONCE);
    checks.collect::<Vec<_>>().await.into_iter().flatten().collect()
}

fn about_endpoint(problem: Problem, agent: &Agent) -> Problem {
    from_source_of(problem.about(format_args!("endpoint of {}", agent.name)), agent)
}

fn from_source_of(mut problem: Problem, agent: &Agent) -> Problem {
    if let Some(source) = agent.sources.first() {
        problem.source = source.clone();
    }
    problem
}
