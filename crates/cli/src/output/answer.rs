//! What a command has to say about one target.

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use agent_locus::{
    Agent, Checkup, Discovery, Error, Hits, Inspection, Problem, ProblemKind, Skill, ToolHits,
};
use agent_locus_core::json::Timed;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Format, json, prose};
use crate::status::Status;

/// A result, with what only the command knows about it.
pub(crate) struct Answer {
    pub(super) found: Found,
    pub(super) elapsed: Duration,
    /// With `--raw`, the document of each agent that still has one to show.
    pub(super) documents: Vec<RawDocument>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Found {
    Discovery(Discovery),
    Skill(Skill),
    Hits(Hits),
    Tools(ToolHits),
    Checkup(Checkup),
    Inspection {
        #[serde(rename = "target")]
        file: String,
        #[serde(flatten)]
        inspection: Inspection,
    },
    /// The target could not even be asked about.
    #[serde(serialize_with = "rejection_json")]
    Rejected(String, Problem),
}

pub(super) struct RawDocument {
    /// Its agent's place in the answer.
    pub(super) agent: usize,
    pub(super) content: Result<Raw, Problem>,
}

/// A document, in a form from which its exact bytes can be had again.
pub(super) enum Raw {
    Text(String),
    Hex(String),
}

impl Found {
    pub(crate) fn rejected(target: impl Display, kind: ProblemKind, why: impl Display) -> Self {
        Self::Rejected(target.to_string(), Problem::new(kind, why.to_string()))
    }

    pub(crate) fn failed(target: impl Display, error: Error) -> Self {
        match error {
            Error::NoMatch(found) | Error::Inconclusive(found) => Self::Discovery(*found),
            Error::TooManyScopes(_) => Self::rejected(target, ProblemKind::TooLarge, error),
            _ => Self::rejected(target, ProblemKind::Malformed, error),
        }
    }

    pub(crate) fn no_tools(inconclusive: Discovery) -> Self {
        let mut found = ToolHits::default();
        found.problems = inconclusive.problems;
        Self::Tools(found)
    }

    pub(super) fn agents(&self) -> Vec<&Agent> {
        match self {
            Self::Discovery(Discovery { agents, .. }) | Self::Checkup(Checkup { agents, .. }) => {
                agents.iter().map(Arc::as_ref).collect()
            }
            Self::Skill(skill) => vec![skill.agent()],
            Self::Hits(found) => found.hits.iter().map(|hit| hit.agent.as_ref()).collect(),
            Self::Tools(found) => {
                let mut seen = HashSet::new();
                let agents = found.tools.iter().map(|hit| hit.agent.as_ref());
                agents.filter(|agent| seen.insert(agent.id)).collect()
            }
            Self::Inspection { inspection, .. } => inspection.agents.iter().collect(),
            Self::Rejected(..) => Vec::new(),
        }
    }
}

impl Answer {
    pub(crate) fn new(found: Found, elapsed: Duration) -> Self {
        Self { found, elapsed, documents: Vec::new() }
    }

    /// Adds each agent's document. Bytes that an agent does not hold are looked for in `holders`.
    pub(crate) fn add_documents(&mut self, holders: &[Arc<Agent>]) {
        for (place, agent) in self.found.agents().into_iter().enumerate() {
            let Some(wanted) = &agent.document else { continue };
            let held = holders.iter().filter_map(|holder| holder.document.as_ref());
            let body = [wanted]
                .into_iter()
                .chain(held)
                .filter(|copy| copy.sha256 == wanted.sha256)
                .find_map(|copy| copy.body.as_ref());
            let content = match body {
                Some(bytes) => Ok(Raw::new(bytes)),
                None => {
                    let why = "its document has changed, or could not be fetched again";
                    Err(Problem::new(ProblemKind::Missing, why).about(&agent.name))
                }
            };
            self.documents.push(RawDocument { agent: place, content });
        }
    }

    pub(crate) fn status(&self) -> Status {
        let (has_match, is_conclusive) = match &self.found {
            Found::Discovery(found) => (!found.agents.is_empty(), found.conclusive),
            Found::Skill(_) => return Status::Success,
            Found::Hits(found) => (!found.hits.is_empty(), found.conclusive),
            Found::Tools(found) => (!found.tools.is_empty(), found.conclusive),
            Found::Checkup(checkup) => return Status::matched(checkup.is_clean()),
            // A catalog of links is a valid file, although its agents are in other files.
            Found::Inspection { inspection: found, .. } => {
                (!found.agents.is_empty() || !found.links.is_empty(), found.is_conclusive())
            }
            Found::Rejected(..) => return Status::Failure,
        };
        if has_match || is_conclusive { Status::matched(has_match) } else { Status::Failure }
    }

    pub(crate) fn print(&self, format: Format) -> io::Result<()> {
        match format {
            Format::Text => prose::print(self),
            Format::Json if self.documents.is_empty() => json::print(&self.json()),
            Format::Json => json::print(&self.json_with_documents()?),
        }
    }

    fn json(&self) -> Timed<&Found> {
        Timed::new(&self.found, self.elapsed)
    }

    fn json_with_documents(&self) -> serde_json::Result<Value> {
        let mut line = serde_json::to_value(self.json())?;
        for RawDocument { agent, content } in &self.documents {
            match content {
                Ok(Raw::Text(text)) => line["agents"][agent]["raw"] = json!(text),
                Ok(Raw::Hex(hex)) => line["agents"][agent]["raw_hex"] = json!(hex),
                Err(problem) => {
                    if let Some(problems) = line["problems"].as_array_mut() {
                        problems.push(json!(problem));
                    }
                }
            }
        }
        Ok(line)
    }
}

impl Raw {
    fn new(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Text(text.into()),
            Err(_) => Self::Hex(hex::encode(bytes)),
        }
    }
}

/// It has the fields of any other line, so that a script needs no special case.
fn rejection_json<S: serde::Serializer>(
    target: &str,
    problem: &Problem,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    json!({
        "target": target, "tier": "cold", "stale": false, "age_s": 0, "agents": [],
        "problems": [problem], "conclusive": false, "removed": [], "tried": [],
    })
    .serialize(serializer)
}
