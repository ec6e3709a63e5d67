//! `config-probe`: the tools of configured MCP servers.
//!
//! It is a source apart from `config`, so that a call which needs no tools never waits for a handshake.

use std::sync::Arc;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Answer, Finding, Item, Request, Source, SourceId};
use agent_locus_core::{Stage, Target, async_trait};
use agent_locus_net::Network;
use agent_locus_net::walk::Walk;
use futures_util::future::join_all;

use super::by_target::AgentsByTarget;
use super::stored::{StoredAgents, Use};
use super::{CONFIGURED_SOURCE, ConfiguredAgent};
use crate::sources::mcp_probe::replicas;

pub(super) struct Probe {
    network: Network,
    servers: AgentsByTarget,
    stored: StoredAgents,
}

impl Probe {
    /// `None` if none of `agents` is an MCP server.
    pub(super) fn of(
        network: &Network,
        shelf: &Arc<dyn Shelf>,
        agents: &[ConfiguredAgent],
    ) -> Option<Self> {
        let servers: Vec<_> = agents.iter().filter(|it| it.is_mcp_server()).cloned().collect();
        (!servers.is_empty()).then(|| Self {
            network: network.clone(),
            servers: AgentsByTarget::new(servers),
            stored: StoredAgents::new(SourceId::CONFIG_PROBE, Arc::clone(shelf)),
        })
    }
}

#[async_trait]
impl Source for Probe {
    fn id(&self) -> SourceId {
        SourceId::CONFIG_PROBE
    }

    fn stage(&self) -> Stage {
        Stage::Operator
    }

    fn handles(&self, target: &Target) -> bool {
        self.servers.get(target).next().is_some()
    }

    fn completes(&self) -> Option<SourceId> {
        Some(CONFIGURED_SOURCE)
    }

    fn describe(&self, target: &Target) -> String {
        format!("a handshake with the MCP servers configured for {target}")
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let (walk, wanted) = super::begin(&self.network, request, &self.servers);
        let mut items = Vec::new();
        for server in &wanted {
            items.push(self.stored.item(&walk, server, Use::WhileFresh, item(&walk, server)));
        }
        let items = join_all(items).await;
        super::finish(walk, &wanted, items)
    }
}

async fn item(walk: &Walk<'_>, server: &ConfiguredAgent) -> Item {
    let listed = super::item(walk, server).await;
    if let Finding::Found(agents, card_freshness) = &listed.finding
        && let [agent] = &agents[..]
        && let Some(mut probed) = replicas::probe(walk, &listed.key, agent).await
    {
        if let Some((_, freshness)) = probed.finding.served_mut() {
            *freshness = freshness.and(*card_freshness);
        }
        return probed;
    }
    listed
}
