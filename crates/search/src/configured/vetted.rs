//! What a tenant's configuration means for the agents that publishers list.

use std::sync::Arc;

use agent_locus_core::{Agent, Answer, Item, Layer, Problem, Protocol, Request};
use agent_locus_core::{Source, Stage, async_trait};
use agent_locus_net::Network;
use agent_locus_net::walk::Walk;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use url::Url;

use super::card_in;
use super::extended::{self, CardOutcome};
use crate::sources::a2a::card;
use crate::sources::a2a::signature::Publisher;

const ITEMS_AT_ONCE: usize = 8;

/// `source`, as a tenant with credentials or configured agents should hear it.
///
/// An agent shows its extended card if there is a credential for it, and is dropped if it claims an
/// origin that is open to a configured agent alone.
pub fn vetted_source(network: &Network, source: Arc<dyn Source>) -> Arc<dyn Source> {
    if source.stage() == Stage::Operator || !network.is_privileged() {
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
    let Some((agents, _)) = item.finding.served_mut() else { return };
    let mut outcomes = Vec::new();
    for mut agent in std::mem::take(agents) {
        if let Err(problem) = check_endpoints(walk, &agent).await {
            item.notes.push(problem.about(&agent.name));
            continue;
        }
        match extend(walk, &mut agent).await {
            Ok(outcome) => outcomes.extend(outcome),
            Err(outcome) => outcomes.push(outcome),
        }
        agents.push(agent);
    }
    for outcome in outcomes {
        outcome.apply(item);
    }
}

async fn check_endpoints(walk: &Walk<'_>, agent: &Agent) -> Result<(), Problem> {
    for endpoint in agent.all_endpoints() {
        walk.check_unreserved(endpoint).await?;
    }
    Ok(())
}

/// Where the agent is, and what it is called, stay as they were published.
async fn extend(walk: &Walk<'_>, agent: &mut Agent) -> Result<Option<CardOutcome>, CardOutcome> {
    if agent.protocol != Protocol::A2a {
        return Ok(None);
    }
    let read = |body: &Bytes, base: &Url| card::read_all(&card_in(body)?, Some(base));
    let extended = extended::card(walk, agent, &Publisher::of(&walk.request.target), read).await?;
    Ok(extended.map(|extended| {
        let Agent { capabilities, tools, tags, description, trust, .. } = extended.agent;
        agent.capabilities = capabilities;
        agent.tools = tools;
        agent.tags = tags;
        agent.description = description;
        agent.trust.signed = trust.signed;
        agent.trust.signature = trust.signature;
        // The record's digest is that of the public card.
        agent.trust.pinned = false;
        extended.outcome
    }))
}
