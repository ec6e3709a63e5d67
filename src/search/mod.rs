//! Finding agents by what they can do, wherever they are.

mod allow_list;
#[cfg(feature = "probe")]
mod approval;
mod indexer;
mod owners;
mod searcher;
mod settings;
mod tool_hits;
mod tools;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_cache::{Discovery, Skill, Tier};
use agent_locus_core::{
    Agent, AgentId, Metering, Problem, ProblemKind, Query, QueryExt as _, Target,
};
use agent_locus_search::support::is_configured_source;
use agent_locus_search::{Hit, Hits, Registry, Unit};
use futures_util::future::join_all;
pub(crate) use searcher::Searcher;
pub(crate) use settings::SearchSettings;
pub use tool_hits::{ToolHit, ToolHits};

use crate::budget::Budget;
use crate::{Error, Locus};

const DEFAULT_HITS: usize = 20;
/// A search never contacts its hits, and `resolve` only as many as this, one at a time.
const HITS_CONFIRMED: usize = 5;
/// A silent configured agent must leave the registries most of a search's time.
const WAIT_FOR_CARDS: Duration = Duration::from_secs(2);
/// Their tools are often all that a search for tools has to give.
const WAIT_FOR_TOOLS: Duration = Duration::from_secs(5);

impl Locus {
    /// The 20 best agents for the query's text and filters, from the registries that the builder
    /// named and from everything that is known here. It works offline, and contacts no hit but to
    /// read the card or the tools of a configured agent.
    ///
    /// No hits means that there are none: if a registry failed, the result is [`Error::Inconclusive`].
    ///
    /// ```no_run
    /// use agent_locus::{Locus, Query};
    ///
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let locus = Locus::builder().registry("ard=https://registry.example.com".parse()?).build()?;
    /// let query = Query::anywhere().text("who can convert invoices?");
    /// for hit in locus.search(&query).await?.hits {
    ///     println!("{:?}: {}", hit.agent.name, hit.reason);
    /// }
    /// let skill = locus.resolve(&query).await?; // the best hit, confirmed with its owner
    /// # Ok(())
    /// # }
    /// ```
    pub async fn search(&self, query: &Query) -> Result<Hits, Error> {
        self.search_up_to(query, DEFAULT_HITS).await
    }

    /// [`search`](Self::search), for as many as `limit` hits.
    pub async fn search_up_to(&self, query: &Query, limit: usize) -> Result<Hits, Error> {
        self.search_among(query, Unit::Agent, limit, |_| true, is_unread).await
    }

    /// The registries that a search asks.
    #[doc(hidden)]
    pub fn registries(&self) -> impl Iterator<Item = &Registry> {
        self.tenant.searcher.finder.registries()
    }

    /// [`search_up_to`](Self::search_up_to), in what is known here and in the registries that `may_ask` picks.
    ///
    /// A registry promises a listing for each agent, and not its tools. So a configured server that
    /// will not list them leaves the result conclusive.
    #[doc(hidden)]
    pub async fn search_as_registry(
        &self,
        query: &Query,
        limit: usize,
        may_ask: impl Fn(&Registry) -> bool,
    ) -> Result<Hits, Error> {
        self.search_among(query, Unit::Agent, limit, may_ask, |it| it.agents.is_empty()).await
    }

    /// `is_unread` picks the answers about configured agents that may be hiding a match.
    #[tracing::instrument(name = "search", skip_all, fields(%query))]
    async fn search_among(
        &self,
        query: &Query,
        unit: Unit,
        limit: usize,
        may_ask: impl Fn(&Registry) -> bool,
        is_unread: fn(&Discovery) -> bool,
    ) -> Result<Hits, Error> {
        self.cache_for(&self.for_owners(query))?;
        let budget = Budget::start(query);
        let configured = self.read_configured(query, unit, &budget).await;
        let finder = &self.tenant.searcher.finder;
        let query = budget.apply(query.clone());
        let mut hits = finder.search_after(self.update_index(), &query, unit, limit, may_ask).await;
        for unread in configured.into_iter().filter(is_unread) {
            hits.conclusive &= unread.conclusive;
            hits.problems.extend(unread.problems);
            if unread.stale {
                hits.stale = true;
                hits.age = hits.age.max(unread.age);
            }
        }
        let mut seen = HashSet::new();
        for Hit { agent, owner, .. } in hits.hits.iter().filter(|hit| seen.insert(hit.agent.id)) {
            hits.problems.extend(owner.as_ref().and_then(|owner| owner.target().homograph()));
            hits.problems.extend(agent.homographs());
        }
        if hits.hits.is_empty() && !hits.conclusive {
            return Err(Error::Inconclusive(unconfirmed(hits).into()));
        }
        Ok(hits)
    }

    async fn update_index(&self) -> Result<(), Problem> {
        let tenant = Arc::downgrade(&self.tenant);
        // The task must not keep the process from writing its store when the last handle is dropped.
        let process = Arc::downgrade(&self.process);
        let view_of_typed_url = move |target: &Target| {
            let scope = tenant.upgrade()?.scope.allowing_origin_of(target)?;
            Some((process.upgrade()?.view_of(&scope), scope.policy()))
        };
        let Searcher { indexer, finder, .. } = &self.tenant.searcher;
        indexer.catch_up(&self.tenant.cache, finder, view_of_typed_url).await
    }

    /// Asks about the configured agents whose cards or tools are not fresh in memory.
    async fn read_configured(&self, query: &Query, unit: Unit, budget: &Budget) -> Vec<Discovery> {
        let wanted = query.wanted_sources();
        if !wanted.is_empty() && !wanted.iter().any(is_configured_source) {
            return Vec::new();
        }
        let usual_wait = if unit == Unit::Tool { WAIT_FOR_TOOLS } else { WAIT_FOR_CARDS };
        let wait = budget.time_left().map_or(usual_wait, |left| left / 2);
        let agents = self.tenant.scope.agents.iter().filter(|it| it.why_unusable().is_none());
        let queries =
            self.tenant.searcher.configured.get_or_init(|| {
                agents.map(|it| Query::from(Target::from(it.id().clone()))).collect()
            });
        let max_age = query.metering().max_age.filter(|_| unit == Unit::Tool);
        let limits = Metering { max_age, ..Metering::default() };
        let queries =
            queries.iter().map(|it| it.clone().with_metering(limits.clone()).deadline(wait));
        let queries: Vec<_> = queries.filter(|it| !self.tenant.cache.is_fresh(it)).collect();
        let readings: Vec<_> = queries.iter().map(|it| self.tenant.cache.discover(it)).collect();
        join_all(readings).await
    }

    /// `query` without the sources that only name registries, which mean nothing to an owner.
    fn for_owners(&self, query: &Query) -> Query {
        let finder = &self.tenant.searcher.finder;
        let cache = &self.tenant.cache;
        query.clone().retain_sources(|name| {
            !finder.has_registry(name) || cache.sources().any(|source| source == name)
        })
    }

    /// The skill that an earlier search for `query` led to.
    #[inline]
    pub(crate) fn hot_by_search(&self, query: &Query) -> Option<Skill> {
        self.tenant
            .searcher
            .owners
            .with(query.key(), |owner| self.tenant.cache.hot(owner, query.metering()))?
    }

    /// For a query that may go to search. The skill is its owner's, and is checked and corrected as any other.
    pub(crate) async fn resolve_by_search(&self, query: &Query) -> Result<Skill, Error> {
        let for_owners = &self.for_owners(query);
        let cache = self.cache_for(for_owners)?;
        let searcher = &self.tenant.searcher;
        let owners = &searcher.owners;
        let budget = Budget::start(query);
        let ask =
            async |wanted: &Query| searcher.resolve(cache, &budget.apply(wanted.clone())).await;
        let mut failure = None;
        if let Some(owner) = owners.load(query).await {
            match ask(&owner).await {
                Err(Error::NoMatch(_)) => owners.remove(query),
                // An owner that is down, or no longer approved, must not hide all the others.
                Err(error) => failure = Some(error),
                skill => return skill,
            }
        }
        if *query.target() != Target::Anywhere {
            match ask(for_owners).await {
                Err(Error::NoMatch(_)) => {}
                result => return result,
            }
        }

        let hits = self.search(&budget.apply(query.clone())).await?;
        let candidates: Vec<_> = hits
            .hits
            .iter()
            .filter(|hit| hit.is_relevant)
            .map(|hit| (hit.agent.name.clone(), confirmation(for_owners, hit)))
            .collect();
        let nearest = hits.hits.first().filter(|_| candidates.is_empty()).map(|hit| {
            let why = format!("it is the nearest match, and not near enough ({})", hit.reason);
            Problem::new(ProblemKind::Missing, why).about(&hit.agent.name)
        });
        // What words alone have chosen in the model's absence must not outlast that.
        let is_final = !hits.lacks_meaning;
        let mut outcome = unconfirmed(hits);
        outcome.problems.splice(..0, nearest);
        let mut has_more = candidates.len() == DEFAULT_HITS;
        let mut asked = 0;
        for (name, owner) in candidates {
            let Some(owner) = owner else {
                let problem =
                    Problem::new(ProblemKind::Unverified, "it has no owner to confirm it");
                outcome.problems.push(problem.about(name));
                continue;
            };
            if asked == HITS_CONFIRMED {
                has_more = true;
                break;
            }
            asked += 1;
            match ask(&owner).await {
                Ok(skill) => {
                    if is_final {
                        let may_be_stored = !is_configured(skill.agent());
                        owners.insert(query, owner.unmetered(), may_be_stored);
                    }
                    return Ok(skill);
                }
                Err(error) => {
                    outcome.conclusive &= matches!(error, Error::NoMatch(_));
                    let problem = Problem::new(
                        ProblemKind::Unverified,
                        format!("its owner does not confirm it: {error}"),
                    );
                    outcome.problems.push(problem.about(name));
                }
            }
        }
        if has_more {
            let message = "only the best hits were put to their owners; narrow the query";
            outcome.problems.push(Problem::new(ProblemKind::TooLarge, message));
            outcome.conclusive = false;
        }
        Err(failure.unwrap_or_else(|| Error::unresolved(outcome.into())))
    }

    /// The queries that may give another match for `query` than `skill` and the agents in `down`, best first.
    pub(crate) async fn alternative_owners(
        &self,
        query: &Query,
        skill: &Skill,
        down: &[AgentId],
    ) -> Vec<Query> {
        let for_owners = self.for_owners(query);
        // A target that has a match of its own is never left for a search.
        if !query.may_go_to_search() || skill.query().key() == for_owners.key() {
            return vec![for_owners];
        }
        let hits = self.search(query).await.map(|found| found.hits).unwrap_or_default();
        let others = hits.iter().filter(|hit| hit.is_relevant && !down.contains(&hit.agent.id));
        others.filter_map(|hit| confirmation(&for_owners, hit)).take(HITS_CONFIRMED).collect()
    }
}

/// Whether an answer about a configured agent may be hiding a match.
fn is_unread(found: &Discovery) -> bool {
    found.agents.is_empty() || !found.conclusive || found.stale
}

fn is_configured(agent: &Agent) -> bool {
    agent.sources.iter().any(is_configured_source)
}

/// The query that asks a hit's owner for it. The caller's filters apply to what the owner says, not the registry.
fn confirmation(query: &Query, hit: &Hit) -> Option<Query> {
    let owner = hit.owner.as_ref()?;
    let mut wanted = query.clone().at(Target::Anywhere).at(owner.target().clone());
    if let Some(name) = owner.wanted_name() {
        wanted = wanted.name(name);
    }
    if let Some(protocol) = &owner.selectors().transport {
        wanted = wanted.transport(protocol.clone());
    }
    Some(wanted)
}

fn unconfirmed(hits: Hits) -> Discovery {
    let tier = if hits.waited { Tier::Cold } else { Tier::Warm };
    let mut discovery = Discovery::empty(Target::Anywhere, tier);
    discovery.age = hits.age;
    discovery.problems = hits.problems;
    discovery.conclusive = hits.conclusive;
    discovery
}
