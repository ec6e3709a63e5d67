//! What a tenant's configuration means for the agents that publishers list.

use std::sync::Arc;

use agent_locus_core::{Agent, Answer, Finding, Item, Layer, Problem, Protocol, Request};
use agent_locus_core::{Source, Stage, async_trait};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use url::Url;

use super::{card_in, extended};
use crate::Network;
use crate::sources::a2a::card;
use crate::walk::Walk;

const ITEMS_AT_ONCE: usize = 8;

/// `source`, as a tenant with credentials or configured agents should hear it.
///
/// An agent shows its extended card if there is a credential for it, and is refused if it claims an
/// origin that is open to a configured agent alone.
pub fn vetted_source(network: &Network, source: Arc<dyn Source>) -> Arc<dyn Source> {
    if source.stage() == Stage::Operator || !network.tenant.is_privileged() {
        return source;
    }
    Arc::new(Vetted { network: network.clone(), source })
}

struct Vetted {
    network: Network,
    source: Arc<dyn Source>,
}

#[async_trait]
impl Layer for Vetted {
    async fn intercept(&self, request: &Request) -> Answer {
        let walk = Walk::begin(&self.network, request);
        let mut answer = self.source.look_up(request).await;
        let vetting: Vec<_> = answer.items.iter_mut().map(|item| vet(&walk, item)).collect();
        stream::iter(vetting).for_each_concurrent(ITEMS_AT_ONCE, |it| it).await;
        answer.is_private |= walk.is_private();
        answer
    }

    fn inner(&self) -> &dyn Source {
        self.source.as_ref()
    }
}

async fn vet(walk: &Walk<'_>, item: &mut Item) {
    let (Finding::Found(agents, _) | Finding::Failed { partial: Some((agents, _)), .. }) =
        &mut item.finding
    else {
        return;
    };
    for mut agent in std::mem::take(agents) {
        if let Err(problem) = check_endpoints(walk, &agent).await {
            item.notes.push(problem.about(&agent.name));
            continue;
        }
        item.notes.extend(extend(walk, &mut agent).await.err());
        agents.push(agent);
    }
}

async fn check_endpoints(walk: &Walk<'_>, agent: &Agent) -> Result<(), Problem> {
    for endpoint in &agent.endpoints {
        walk.check_unreserved(endpoint).await?;
    }
    Ok(())
}

/// Where the agent is, and what it is called, stay as they were published.
async fn extend(walk: &Walk<'_>, agent: &mut Agent) -> Result<(), Problem> {
    let read =
        |body: &Bytes, base: &Url| Ok(card::read_all(&card_in(body)?, Some(base))?.agents.pop());
    if agent.protocol == Protocol::A2a
        && let Some(Some(extended)) = extended::card(walk, agent, read).await?
    {
        agent.capabilities = extended.capabilities;
        agent.tags = extended.tags;
        agent.description = extended.description;
        // What vouched for the public card says nothing about this one.
        (agent.trust.pinned, agent.trust.signed) = (false, false);
    }
    Ok(())
}
