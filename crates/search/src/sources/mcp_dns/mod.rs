//! `mcp-dns`: the TXT records at `_mcp.{domain}`, one for each server.

pub(crate) mod records;

use agent_locus_core::async_trait;
use agent_locus_core::{Answer, Domain, Freshness, Request, Source, SourceId, Stage, Target};

use super::not_a_domain;
use crate::Network;
use crate::dns::Txt;
use crate::walk::Walk;

pub(super) struct McpDns(pub(super) Network);

#[async_trait]
impl Source for McpDns {
    fn id(&self) -> SourceId {
        SourceId::new("mcp-dns")
    }

    fn stage(&self) -> Stage {
        Stage::Dns
    }

    fn carries_hints(&self) -> bool {
        true
    }

    fn describe(&self, target: &Target) -> String {
        format!("TXT _mcp.{target}")
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let Some(domain) = request.target.domain() else { return not_a_domain() };
        let walk = Walk::begin(&self.0, request);
        let answer = read(&walk, domain).await;
        walk.finish(answer)
    }
}

async fn read(walk: &Walk<'_>, domain: &Domain) -> Answer {
    let name = format!("_mcp.{domain}");
    let (records, ttl) = match walk.txt(&name).await {
        Ok(lookup) => lookup.into_parts(),
        Err(problem) => return Answer::failed(problem),
    };
    let texts: Vec<_> = records.iter().map(Txt::joined).collect();
    let servers = records::read(&texts, Some(domain.as_str()));
    let mut answer = match servers.agents.is_empty() {
        true => Answer::absent(ttl),
        false => Answer::found(servers.agents, Freshness::ttl(ttl)),
    };
    answer.notes = servers.problems.into_iter().map(|problem| problem.about(&name)).collect();
    answer
}
