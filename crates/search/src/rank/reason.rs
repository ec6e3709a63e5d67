//! Why a hit matched, in words.

use agent_locus_core::{Agent, Query, QueryExt as _, SourceId, Tool, printable};

use super::words::{Word, find};
use super::{Unit, entry};

pub(super) struct Explainer<'a> {
    query: &'a Query,
    words: &'a [Word],
    unit: Unit,
    is_semantic: bool,
}

pub(super) struct Explanation {
    pub(super) reason: String,
    /// Whether the hit has each of the query's words.
    pub(super) has_word: Vec<bool>,
}

impl<'a> Explainer<'a> {
    pub(super) fn new(query: &'a Query, words: &'a [Word], unit: Unit, is_semantic: bool) -> Self {
        Self { query, words, unit, is_semantic }
    }

    pub(super) fn explain(
        &self,
        agent: &Agent,
        tool: Option<&Tool>,
        score: f32,
        sources: &[SourceId],
    ) -> Explanation {
        let mut clauses = Vec::new();
        for wanted in self.query.wanted_capabilities() {
            let is_id = agent.capabilities.iter().any(|own| own.to_lowercase() == *wanted);
            let kind = if is_id { "capability" } else { "tag" };
            clauses.push(format!("has the {kind} \"{wanted}\""));
        }
        if self.is_semantic && score > 0.0 {
            clauses.push(match tool.filter(|_| self.unit == Unit::Agent) {
                Some(tool) => format!("its tool {} is similar in meaning", tool.name),
                None => "similar in meaning".to_owned(),
            });
        }
        let mut has_word = vec![false; self.words.len()];
        let parts = match (self.unit, tool) {
            _ if self.words.is_empty() => Vec::new(),
            (Unit::Tool, Some(tool)) => self.in_tool(agent, tool),
            _ => self.in_agent(agent, tool),
        };
        for (part, is_found) in parts {
            let mut found = Vec::new();
            for (at, word) in self.words.iter().enumerate().filter(|(at, _)| is_found[*at]) {
                has_word[at] = true;
                found.push(format!("\"{}\"", word.written));
            }
            if !found.is_empty() {
                clauses.push(format!("{} in its {part}", found.join(", ")));
            }
        }
        if clauses.is_empty() && !self.words.is_empty() && score == 0.0 {
            clauses.push("the registry's own match".into());
        }
        if !sources.is_empty() {
            let sources: Vec<_> = sources.iter().map(SourceId::as_str).collect();
            clauses.push(format!("listed by {}", sources.join(", ")));
        }
        Explanation { reason: printable(&clauses.join("; ")).into_owned(), has_word }
    }

    fn in_agent(&self, agent: &Agent, tool: Option<&Tool>) -> Vec<(String, Vec<bool>)> {
        let words = self.words;
        let first = match tool.filter(|_| !agent.tools.is_empty()) {
            Some(tool) => {
                let parameters = entry::parameters(agent, tool);
                let texts = tool.description.iter().chain(&tool.annotations.title);
                let texts = texts.chain([&tool.name]).chain(&tool.tags).chain(&tool.examples);
                let texts = texts.map(|text| text.as_str()).chain([parameters.as_str()]);
                (format!("tool {}", tool.name), find(words, texts))
            }
            None => ("capabilities".into(), find(words, entry::other_capabilities(agent))),
        };
        vec![
            first,
            ("name".into(), find(words, [&agent.name])),
            ("tags".into(), find(words, &agent.tags)),
            ("description".into(), find(words, &agent.description)),
        ]
    }

    fn in_tool(&self, agent: &Agent, tool: &Tool) -> Vec<(String, Vec<bool>)> {
        let words = self.words;
        let whose = if tool.description.is_some() { "description" } else { "agent's description" };
        vec![
            ("name".into(), find(words, [&tool.name].into_iter().chain(&tool.annotations.title))),
            (whose.into(), find(words, entry::description(agent, tool))),
            ("examples".into(), find(words, &tool.examples)),
            ("tags".into(), find(words, &tool.tags)),
            ("arguments".into(), find(words, [entry::parameters(agent, tool)])),
            ("agent's name".into(), find(words, [&agent.name])),
        ]
    }
}
