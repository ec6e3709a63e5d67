//! Whether the allow-list approves the URL of an MCP server.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind, Protocol, Query, SourceId, Target, without_secrets};
use agent_locus_search::Approval;
use agent_locus_search::support::is_configured_source;
use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;

use crate::Locus;

/// A longer list is not searched through for the publisher of one URL.
const MAX_PUBLISHERS_ASKED: usize = 64;
const TIME_FOR_PUBLISHERS: Duration = Duration::from_secs(10);

impl Locus {
    /// The list approves publishers, whose endpoints may be on other hosts. So a URL that no entry
    /// covers is still approved if discovery, which is under the list, finds an agent there.
    pub(crate) async fn approve_mcp_server(
        &self,
        url: &Url,
        publisher: Option<&Target>,
    ) -> Result<(), Problem> {
        let Some(list) = self.tenant.searcher.finder.allow_list() else { return Ok(()) };
        let refusal = |advice| refusal(url.as_str(), advice);
        let target = url.as_str().parse::<Target>().map_err(|_| refusal(""))?;
        let approval = list.approval(&target, Protocol::Mcp).await;
        let configured = self.tenant.scope.agents.iter().map(|it| Target::from(it.id().clone()));
        if matches!(approval, Ok(Approval::Granted))
            || self.any_lists(configured.collect(), url).await
        {
            return Ok(());
        }
        let Approval::IfPublished(mut approved) = approval? else { return Err(refusal("")) };

        if approved.len() > MAX_PUBLISHERS_ASKED {
            approved.clear();
        }
        approved.extend(host_and_parents(url));
        let is_approved = self.any_lists(Vec::from_iter(publisher.cloned()), url).await
            || self.any_lists(approved, url).await
            || self.is_approved_by_handshake(target).await;
        if is_approved {
            Ok(())
        } else {
            Err(refusal("; if an approved domain publishes it, look that domain up first"))
        }
    }

    /// Fails if the list has revoked an address that a call for `query` may go to. Discovery asks only
    /// whether the publisher is approved.
    pub(crate) async fn approve_mcp_replicas(&self, query: &Query) -> Result<(), Problem> {
        let Some(list) = self.tenant.searcher.finder.allow_list() else { return Ok(()) };
        let Ok(skill) = self.resolve(query).await else { return Ok(()) };
        if skill.agent().sources.iter().any(is_configured_source) {
            return Ok(());
        }
        for replica in skill.replicas() {
            if let Ok(target) = replica.url.parse()
                && matches!(list.approval(&target, Protocol::Mcp).await?, Approval::Withheld)
            {
                return Err(refusal(&replica.url, ""));
            }
        }
        Ok(())
    }

    /// Whether any of `publishers` lists an MCP server at `url`. One that is not approved lists none.
    async fn any_lists(&self, publishers: Vec<Target>, url: &Url) -> bool {
        let mut discoveries = FuturesUnordered::new();
        for publisher in publishers {
            let query = Query::from(publisher).transport(Protocol::Mcp);
            let query = query.deadline(TIME_FOR_PUBLISHERS);
            discoveries.push(async move { self.discover(&query).await });
        }
        while let Some(found) = discoveries.next().await {
            let Ok(found) = found else { continue };
            let mut endpoints = found.agents.iter().flat_map(|agent| &agent.endpoints);
            if endpoints.any(|endpoint| endpoint.is_at(url.as_str())) {
                return true;
            }
        }
        false
    }

    /// An entry may ask for a version that only the server itself states.
    async fn is_approved_by_handshake(&self, target: Target) -> bool {
        if target.domain().is_some() {
            return false;
        }
        let query = Query::from(target).source(SourceId::MCP_PROBE).deadline(TIME_FOR_PUBLISHERS);
        self.discover(&query).await.is_ok_and(|found| !found.agents.is_empty())
    }
}

fn refusal(url: &str, advice: &str) -> Problem {
    let message = format!("the allow-list does not approve {}{advice}", without_secrets(url));
    Problem::new(ProblemKind::Forbidden, message)
}

/// `mcp.example.com`, `example.com` and `com`.
fn host_and_parents(url: &Url) -> Vec<Target> {
    let names = std::iter::successors(url.domain(), |name| Some(name.split_once('.')?.1));
    names.filter_map(|name| name.parse().ok()).collect()
}
