//! Having configured agents ready before they are called.

use std::convert::Infallible;
use std::time::Duration;

use agent_locus_cache::Skill;
use agent_locus_core::{Query, Target};
use agent_locus_net::http::Heartbeat;
use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, sleep_until};

use super::upstream::endpoint_url;
use crate::Locus;

/// Half of the origins that the pool holds, so that it never evicts a connection which is in use.
const MAX_KEPT_CONNECTIONS: usize = 128;
/// Often enough for the skill to count as in use, and for its connection to follow it when it moves.
const RESOLVE_INTERVAL: Duration = Duration::from_secs(60);
const FIRST_RETRY_AFTER: Duration = Duration::from_secs(2);
/// Soon enough after a call to keep the connection that it has opened.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

impl Locus {
    /// Resolves this tenant's configured agents, and keeps the [router](Self::router)'s connections
    /// to them open. It never ends: drop it to stop it. Run it on the runtime that makes the calls.
    ///
    /// An idle connection carries `OPTIONS /` every three seconds, without credentials. That stops
    /// if the server objects. It also stops ten minutes after the agent's last call, as does
    /// the resolving.
    pub async fn keep_warm(&self) -> Infallible {
        let usable = self.scope().agents.iter().filter(|agent| agent.why_unusable().is_none());
        let heartbeat = Heartbeat::new(self.tenant.network.clone());
        let mut agents = FuturesUnordered::new();
        for (index, agent) in usable.enumerate() {
            let query = Query::from(Target::from(agent.id().clone()));
            agents.push(keep_agent_warm(self, query, &heartbeat, index < MAX_KEPT_CONNECTIONS));
        }
        match agents.next().await {
            Some(never) => never,
            None => std::future::pending().await,
        }
    }
}

async fn keep_agent_warm(
    locus: &Locus,
    query: Query,
    heartbeat: &Heartbeat,
    keeps_connection: bool,
) -> Infallible {
    let url_of = |skill: &Skill| endpoint_url(skill, &locus.tenant.routing).ok();
    let mut retry_after = FIRST_RETRY_AFTER;
    let mut url = None;
    loop {
        // Reading its card would wake it too. A call may since have found it at another address.
        url = locus.tenant.cache.peek(&query).as_ref().and_then(url_of).or(url);
        if heartbeat.is_idle(url.as_deref()) {
            sleep(IDLE_CHECK_INTERVAL).await;
            continue;
        }
        // Whoever calls the agent is told why it cannot be resolved.
        let Ok(skill) = Box::pin(locus.resolve(&query)).await else {
            sleep(retry_after).await;
            retry_after = (2 * retry_after).min(RESOLVE_INTERVAL);
            continue;
        };
        retry_after = FIRST_RETRY_AFTER;
        let next_resolve = Instant::now() + RESOLVE_INTERVAL;
        url = url_of(&skill);
        if let Some(url) = url.as_ref().filter(|_| keeps_connection) {
            while Instant::now() < next_resolve {
                Box::pin(heartbeat.beat(url)).await;
            }
        }
        sleep_until(next_resolve).await;
    }
}
