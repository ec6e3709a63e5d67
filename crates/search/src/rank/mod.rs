//! One ranking over every pool of listings: BM25, with statistics that all pools share,
//! and with any model's cosine added.

mod best;
mod bm25;
pub(crate) mod entry;
mod fields;
mod filter;
mod floor;
mod index;
mod merge;
mod postings;
mod reason;
mod scorer;
mod segment;
mod statistics;
mod words;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use agent_locus_core::{Problem, QueryExt as _};
use best::Best;
pub(crate) use filter::{HitFilter, is_named, is_wanted_source};
use floor::{BACKGROUND_RANK, Floor};
pub(crate) use index::Index;
use merge::{MergedHit, Merger};
use reason::{Explainer, Explanation};
use scorer::Scorer;
use statistics::Statistics;
pub(crate) use words::spelt_out;

use crate::Hit;
use crate::registries::ListingIssues;
use crate::registries::listed::ListedAgent;
use crate::semantic::QueryVector;

type Score = f32;

/// What a search gives one hit for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Each agent, which ranks by its best tool or by its own text.
    Agent,
    /// Each tool that has an owner to call it at.
    Tool,
}

/// The listings of one registry, or those known here.
#[derive(Clone)]
pub(crate) struct Pool {
    pub(crate) index: Index,
    pub(crate) origin: Origin,
    /// Whether it was read with a credential that keeps it out of the store.
    pub(crate) is_private: bool,
}

impl Pool {
    /// The listings that have no vectors yet.
    pub(crate) fn unembedded(&self) -> Vec<&ListedAgent> {
        let mut listings = Vec::new();
        for segment in self.index.segments.iter() {
            let is_embedded = &segment.documents.is_embedded;
            if !is_embedded.load(Ordering::Acquire) {
                let before = listings.len();
                listings.extend(segment.listings().filter(|it| it.vectors.get().is_none()));
                is_embedded.fetch_or(listings.len() == before, Ordering::Release);
            }
        }
        listings
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Admitted here already, each under its own address policy.
    Known,
    /// All that a registry lists.
    Listed,
    /// Chosen by a registry for the query's words, so they match even without sharing one.
    Chosen,
}

pub(crate) struct Ranking {
    pub(crate) pools: Vec<Pool>,
    pub(crate) unit: Unit,
    pub(crate) limit: usize,
    pub(crate) meaning: Option<QueryVector>,
}

/// The best hits, and what was left out. Where pools list the same agent, the earlier pool's account
/// of it is kept.
pub(crate) fn rank(ranking: &Ranking, filter: &HitFilter<'_>) -> (Vec<Hit>, Vec<Problem>) {
    let Ranking { pools, unit, limit, meaning } = ranking;
    let query = filter.query;
    let text = query.wanted_text().unwrap_or_default();
    let words = words::words(text);
    let statistics = Statistics::new(pools);
    if statistics.documents() == 0 {
        return Default::default();
    }
    let scorer = Scorer::new(&statistics, query, &words, meaning.as_ref());

    let mut merger = Merger::new(*unit);
    let mut problems = Vec::new();
    for pool in pools {
        let wanted = BACKGROUND_RANK.max(*limit);
        problems.extend(add_best(&mut merger, pool, &scorer, filter, *unit, wanted));
    }
    problems.extend(filter.unapproved_matches());
    let (agents, merged) = merger.finish();

    let floor = if text.is_empty() || !query.wanted_capabilities().is_empty() {
        Floor::None
    } else if meaning.is_some() {
        Floor::of_meaning(merged.iter().map(|hit| hit.score), statistics.documents())
    } else {
        Floor::of_words(&words, &statistics)
    };
    let explainer = Explainer::new(query, &words, *unit, meaning.is_some());
    let mut hits = Vec::new();
    for MergedHit { agent, score, found_in, tool } in merged.into_iter().take(*limit) {
        let listed = &agents[agent];
        let Explanation { reason, has_word } =
            explainer.explain(&found_in, tool.as_deref(), score, &listed.agent.sources);
        hits.push(Hit {
            agent: Arc::clone(&listed.agent),
            score,
            reason,
            is_relevant: floor.is_cleared_by(score, &has_word),
            tool,
            owner: listed.owner_query(),
        });
    }
    (hits, problems)
}

/// Gives `merger` at least the `wanted` best of one pool. Returns the addresses that were refused.
fn add_best(
    merger: &mut Merger,
    pool: &Pool,
    scorer: &Scorer<'_>,
    filter: &HitFilter<'_>,
    unit: Unit,
    wanted: usize,
) -> Vec<Problem> {
    // Spares make up for those that merge. If too many addresses are forbidden, it looks further.
    let mut count = wanted.saturating_mul(2);
    loop {
        let mut best = Best::new(unit, count, |listed| filter.passes(listed, pool.origin));
        scorer.score(pool, &mut best);
        let mut matches = best.finish();
        let is_exhausted = matches.len() < count;

        let mut refusals = ListingIssues::default();
        let mut shown = HashMap::<*const ListedAgent, Option<ListedAgent>>::new();
        matches.retain(|it| {
            let redact = || filter.redact(it.listed, pool.origin, &mut refusals);
            let listed = shown.entry(it.listed).or_insert_with(redact);
            listed.as_ref().is_some_and(|listed| unit == Unit::Agent || listed.owner.is_some())
        });
        if !is_exhausted && matches.len() < wanted {
            count = count.saturating_mul(8);
            continue;
        }

        let mut positions = HashMap::new();
        for it in matches {
            let address: *const ListedAgent = it.listed;
            if let Some(listed) = shown.remove(&address).flatten() {
                positions.insert(address, merger.add_agent(listed));
            }
            let Some(&agent) = positions.get(&address) else { continue };
            let found_in = Arc::clone(&it.listed.agent);
            merger.add_hit(MergedHit { agent, score: it.score, found_in, tool: it.tool.cloned() });
        }
        return refusals.problems().collect();
    }
}
