//! What a search gives.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, Problem, Query, Target, Tool, json, serialize_as};
use serde::Serialize;

/// The result of a search.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Hits {
    /// The matches, best first, each agent once.
    pub hits: Vec<Hit>,
    /// The registries that failed, and the rows that were skipped.
    pub problems: Vec<Problem>,
    /// Whether a registry was waited for. If not, all of it came from memory or the store.
    pub waited: bool,
    /// Whether a registry's earlier answer stands in for one that could not be had.
    pub stale: bool,
    /// The age of the oldest registry answer behind it.
    pub age: Duration,
    /// Whether every registry answered in full, so that no hits means that there are none.
    pub conclusive: bool,
    /// Whether a model should have ranked them too, and could not.
    #[doc(hidden)]
    pub lacks_meaning: bool,
}

/// An agent that matches a search. It has not been contacted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hit {
    /// The agent as it is known here, or else as a registry lists it: then it has no trust, and
    /// may have no endpoints.
    pub agent: Arc<Agent>,
    /// Its relevance. Scores compare only within one search.
    pub score: f32,
    /// What matched in which field, and who lists it. It is safe to print.
    pub reason: String,
    /// Whether it is close enough to the query's text for `resolve` to choose it.
    pub is_relevant: bool,
    /// The tool that it ranks by, unless its own name, tags and description match better.
    pub tool: Option<Arc<Tool>>,
    /// The query that confirms it with its publisher, if the listing says who that is.
    pub owner: Option<Query>,
}

serialize_as!(Hits, HitsJson);
serialize_as!(Hit, HitJson);

/// The result of a search.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct HitsJson<'a> {
    target: String,
    /// `cold` if a registry was waited for, and otherwise `warm`.
    tier: &'static str,
    /// Whether a registry's earlier answer stands in for one that could not be had.
    stale: bool,
    age_s: u64,
    /// The matches, best first.
    agents: &'a [Hit],
    problems: &'a [Problem],
    /// False if a failure may be hiding a match.
    conclusive: bool,
    removed: [(); 0],
    tried: [(); 0],
}

impl<'a> From<&'a Hits> for HitsJson<'a> {
    fn from(found: &'a Hits) -> Self {
        Self {
            target: Target::Anywhere.to_string(),
            tier: if found.waited { "cold" } else { "warm" },
            stale: found.stale,
            age_s: found.age.as_secs(),
            agents: &found.hits,
            problems: &found.problems,
            conclusive: found.conclusive,
            removed: json::NONE,
            tried: json::NONE,
        }
    }
}

/// An agent that matches a search. It has not been contacted.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct HitJson<'a> {
    #[serde(flatten)]
    agent: Cow<'a, Agent>,
    /// Its relevance. Scores compare only within one search.
    score: f32,
    /// What matched in which field, and who lists it.
    reason: &'a str,
    /// Whether it is close enough to the text for `resolve` to choose it.
    relevant: bool,
    /// The name of the tool that it ranks by.
    tool: Option<&'a str>,
    /// The target that can confirm it.
    owner: Option<String>,
}

impl<'a> From<&'a Hit> for HitJson<'a> {
    fn from(hit: &'a Hit) -> Self {
        Self {
            agent: json::agent(&hit.agent),
            score: hit.score,
            reason: &hit.reason,
            relevant: hit.is_relevant,
            tool: hit.tool.as_ref().map(|tool| tool.name.as_str()),
            owner: hit.owner.as_ref().map(|query| query.target().to_string()),
        }
    }
}
