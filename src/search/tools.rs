//! Finding tools by what they do.

use std::time::Duration;

use agent_locus_core::{Problem, Protocol, Query, QueryExt as _, SourceId};
use agent_locus_search::{Hit, Registry, Unit};
use futures_util::future::join_all;

use super::{ToolHit, ToolHits, confirmation};
use crate::budget::Budget;
use crate::{Error, Locus};

const DEFAULT_TOOLS: usize = 10;
/// With `probe`, so many of the best servers are asked for their tools, among so many hits.
const SERVERS_PROBED: usize = 8;
const SERVERS_CONSIDERED: usize = 64;
const WAIT_FOR_PROBES: Duration = Duration::from_secs(5);

impl Locus {
    /// The 10 best tools for the query's text: MCP tools, A2A skills and OpenAPI operations. The
    /// query's filters apply to their agents.
    ///
    /// It covers configured agents, everything that is known here, and the registries. Like
    /// [`search`](Self::search), it contacts no other agent, unless the query has `also("mcp-probe")`:
    /// then the best 8 MCP servers are first asked for their tools, unless those are fresh.
    ///
    /// ```no_run
    /// use agent_locus::{Locus, Query};
    /// use serde_json::json;
    ///
    /// # async fn example(locus: Locus) -> Result<(), agent_locus::Error> {
    /// let found = locus.search_tools(&Query::anywhere().text("convert an invoice to PDF")).await?;
    /// if let Some(best) = found.tools.first().filter(|hit| hit.is_relevant) {
    ///     println!("{:?}", locus.call(best, json!({"invoice": "2027-0042"})).await?.text());
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub async fn search_tools(&self, query: &Query) -> Result<ToolHits, Error> {
        self.search_tools_up_to(query, DEFAULT_TOOLS).await
    }

    /// [`search_tools`](Self::search_tools), for as many as `limit` hits.
    pub async fn search_tools_up_to(&self, query: &Query, limit: usize) -> Result<ToolHits, Error> {
        let budget = Budget::start(query);
        let mut problems = Vec::new();
        if query.extra_sources().contains(&SourceId::MCP_PROBE) {
            problems = Box::pin(self.probe_best_servers(query, &budget)).await;
        }
        let mut found =
            self.search_tools_among(&budget.apply(query.clone()), limit, |_| true).await?;
        found.conclusive &= problems.is_empty();
        found.problems.extend(problems);
        Ok(found)
    }

    pub(crate) async fn search_tools_among(
        &self,
        query: &Query,
        limit: usize,
        may_ask: impl Fn(&Registry) -> bool,
    ) -> Result<ToolHits, Error> {
        let found = self.search_among(query, Unit::Tool, limit, may_ask, super::is_unread).await?;
        let for_owners = self.for_owners(query).unmetered();
        let tools = found.hits.into_iter().filter_map(|hit| {
            let target = hit.owner.as_ref()?.target();
            let owner = if self.is_configured(target) {
                for_owners.clone().at(crate::Target::Anywhere).at(target.clone())
            } else {
                confirmation(&for_owners, &hit)?
            };
            let Hit { agent, score, reason, is_relevant, tool, .. } = hit;
            Some(ToolHit { tool: tool?, agent, owner, score, reason, is_relevant })
        });
        Ok(ToolHits {
            tools: tools.collect(),
            problems: found.problems,
            stale: found.stale,
            age: found.age,
            conclusive: found.conclusive,
        })
    }

    /// Returns why any of them has not listed its tools.
    async fn probe_best_servers(&self, query: &Query, budget: &Budget) -> Vec<Problem> {
        let found = self.search_up_to(&budget.apply(query.clone()), SERVERS_CONSIDERED).await;
        let for_owners = self.for_owners(query);
        let wait = budget.time_left().map_or(WAIT_FOR_PROBES, |left| left / 2);
        let mut owners = Vec::new();
        for hit in found.map(|found| found.hits).unwrap_or_default() {
            if hit.agent.protocol == Protocol::Mcp && !super::is_configured(&hit.agent) {
                owners.extend(confirmation(&for_owners, &hit).map(|owner| owner.deadline(wait)));
            }
        }
        owners.truncate(SERVERS_PROBED);
        let mut problems = Vec::new();
        for result in join_all(owners.iter().map(|owner| self.discover(owner))).await {
            match result {
                Ok(found) if !found.conclusive => problems.extend(found.problems),
                Err(Error::Inconclusive(found)) => problems.extend(found.problems),
                _ => {}
            }
        }
        problems
    }
}
