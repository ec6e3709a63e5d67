//! What a search for tools gives.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Agent, InputSchema, Problem, Query, Tool, ToolAnnotations, serialize_as};
use serde::Serialize;

use crate::ToolRef;
use crate::router::written;

/// The result of [`search_tools`](crate::Locus::search_tools).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ToolHits {
    /// The matches, best first.
    pub tools: Vec<ToolHit>,
    /// The registries and configured agents that failed, and what was left out.
    pub problems: Vec<Problem>,
    /// Whether an earlier answer stands in for one that could not be had.
    pub stale: bool,
    /// The age of the oldest registry answer, or stale list of tools, behind it.
    pub age: Duration,
    /// Whether everything answered in full, so that no hits means that there are none.
    pub conclusive: bool,
}

/// A tool that matches a search. Pass it to [`call`](crate::Locus::call).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolHit {
    /// The tool. A registry may give no more than its name.
    pub tool: Arc<Tool>,
    /// Its agent as it is known here, or else as a registry lists it.
    pub agent: Arc<Agent>,
    /// The query that finds the agent at its publisher, with the search's filters.
    pub owner: Query,
    /// Its relevance. Scores compare only within one search.
    pub score: f32,
    /// What matched in which field, and who lists it. It is safe to print.
    pub reason: String,
    /// Whether it is close enough to the request to be used without a second opinion.
    pub is_relevant: bool,
}

impl ToolHit {
    /// Its [`owner`](Self::owner) as text, which [`Locus::route`](crate::Locus::route) reads.
    pub fn route(&self) -> String {
        written(&self.owner)
    }
}

impl From<&ToolHit> for ToolRef {
    fn from(hit: &ToolHit) -> Self {
        Self::new(hit.owner.clone(), hit.tool.name.as_str())
    }
}

serialize_as!(ToolHits, ToolHitsJson);
serialize_as!(ToolHit, ToolHitJson);

/// The result of a search for tools.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct ToolHitsJson<'a> {
    /// The matches, best first.
    tools: &'a [ToolHit],
    problems: &'a [Problem],
    /// Whether an earlier answer stands in for one that could not be had.
    stale: bool,
    age_s: u64,
    /// False if a failure may be hiding a match.
    conclusive: bool,
}

impl<'a> From<&'a ToolHits> for ToolHitsJson<'a> {
    fn from(found: &'a ToolHits) -> Self {
        Self {
            tools: &found.tools,
            problems: &found.problems,
            stale: found.stale,
            age_s: found.age.as_secs(),
            conclusive: found.conclusive,
        }
    }
}

/// A tool that matches a search.
#[derive(Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct ToolHitJson<'a> {
    name: &'a str,
    /// What to call it at: `TARGET[,FILTER=VALUE]...`.
    agent: String,
    protocol: &'a str,
    description: Option<&'a str>,
    /// The JSON Schema of its arguments, if that is known.
    #[cfg_attr(
        feature = "schemars",
        schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")
    )]
    input_schema: Option<&'a InputSchema>,
    /// Requests that it serves.
    examples: Vec<&'a str>,
    annotations: &'a ToolAnnotations,
    /// Its relevance. Scores compare only within one search.
    score: f32,
    /// Whether it is close enough to the request to be used without a second opinion.
    relevant: bool,
    /// What matched in which field, and who lists it.
    reason: &'a str,
}

impl<'a> From<&'a ToolHit> for ToolHitJson<'a> {
    fn from(hit: &'a ToolHit) -> Self {
        let tool = &hit.tool;
        Self {
            name: &tool.name,
            agent: hit.route(),
            protocol: hit.agent.protocol.as_str(),
            description: tool.description.as_deref(),
            input_schema: tool.input_schema.as_ref(),
            examples: tool.examples.iter().map(|example| example.as_str()).collect(),
            annotations: &tool.annotations,
            score: hit.score,
            relevant: hit.is_relevant,
            reason: &hit.reason,
        }
    }
}
