//! Asking running servers what they offer.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Clock as _, Finding, Listing, Protocol, Request, Source, SystemClock,
};
use agent_locus_net::Network;
use agent_locus_search::default_sources;
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use url::Url;

use crate::manifest::Entry;

const SERVERS_AT_ONCE: usize = 16;
const TIME_FOR_EACH: Duration = Duration::from_secs(15);

/// Completes the entries that have no capabilities. An error has the offset of its entry.
pub(crate) async fn fill_in(
    entries: &mut [Entry],
    network: &Network,
) -> Result<(), (usize, String)> {
    let sources = default_sources(network);
    let lacking = entries.iter_mut().filter(|entry| entry.lacks_capabilities());
    let asking: Vec<_> = lacking.map(|entry| complete(entry, &sources)).collect();
    stream::iter(asking).buffered(SERVERS_AT_ONCE).try_collect().await
}

async fn complete(entry: &mut Entry, sources: &[Arc<dyn Source>]) -> Result<(), (usize, String)> {
    let offset = entry.offset;
    let failed = |why: String| (offset, format!("its server did not say what it offers: {why}"));
    let live = ask_replicas(entry, sources).await.map_err(failed)?;
    match live.document.and_then(|document| document.body) {
        Some(card) if entry.card.is_none() => entry.adopt(&card).map_err(failed)?,
        _ => {
            entry.agent.capabilities = live.capabilities;
            entry.agent.version = entry.agent.version.take().or(live.version);
        }
    }
    Ok(())
}

/// The agent as the first replica that answers describes it, or else the first reason why none does.
async fn ask_replicas(entry: &Entry, sources: &[Arc<dyn Source>]) -> Result<Agent, String> {
    let id = match &entry.agent.protocol {
        Protocol::Mcp => "mcp-probe",
        other => other.as_str(),
    };
    let source =
        sources.iter().find(|it| it.id().as_str() == id).ok_or("there is no way to ask")?;
    let mut first_failure = None;
    for endpoint in entry.urls() {
        let mut places = vec![endpoint.clone()];
        if entry.agent.protocol != Protocol::Mcp {
            places.extend(endpoint.join("/").ok().filter(|root| *root != endpoint));
        }
        for place in places {
            match ask(&**source, &place, &endpoint).await {
                Ok(Some(agent)) => return Ok(agent),
                Ok(None) => {}
                Err(why) => _ = first_failure.get_or_insert(why),
            }
        }
    }
    Err(first_failure
        .unwrap_or_else(|| "no tools, card or description were found for its endpoints".into()))
}

/// The agent at `place`, if it has capabilities and is the one at `endpoint`.
async fn ask(source: &dyn Source, place: &Url, endpoint: &Url) -> Result<Option<Agent>, String> {
    let target = place.as_str().parse().map_err(|error| format!("{error}"))?;
    let answer = source.look_up(&Request::new(target, SystemClock.now(), TIME_FOR_EACH)).await;
    if let Listing::Failed(problem) = answer.listing {
        return Err(problem.message);
    }
    // A host's card may be another agent's. It often names the address that it listens on, so
    // only the paths are compared.
    let path = |url: &Url| url.path().trim_end_matches('/').to_owned();
    let is_it = |agent: &Agent| {
        let mut urls = agent.endpoints.iter().filter_map(|it| it.parsed());
        let is_there =
            agent.protocol == Protocol::Mcp || urls.any(|url| path(&url) == path(endpoint));
        is_there && !agent.capabilities.is_empty()
    };
    match answer.items.into_iter().next().map(|item| item.finding) {
        Some(Finding::Found(agents, _)) => Ok(agents.into_iter().find(is_it)),
        Some(Finding::Failed { problem, .. } | Finding::Refused { problem, .. }) => {
            Err(problem.message)
        }
        Some(Finding::Absent(_)) | None => Ok(None),
    }
}
