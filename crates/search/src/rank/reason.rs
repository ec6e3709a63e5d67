//! Why a hit matched, in words.

use agent_locus_core::{Agent, Query, QueryExt as _, SourceId, Tool, printable};

use super::words::{Word, WordFinder};
use super::{Unit, entry};

pub(super) struct Explainer<'a> {
    query: &'a Query,
    words: &'a [Word],
    finder: WordFinder<'a>,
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
        Self { query, words, finder: WordFinder::new(words), unit, is_semantic }
    }

    pub(super) fn explain(
        &mut self,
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

    fn in_agent(&mut self, agent: &Agent, tool: Option<&Tool>) -> Vec<(String, Vec<bool>)> {
        let finder = &mut self.finder;
        let first = match tool.filter(|_| !agent.tools.is_empty()) {
            Some(tool) => {
                let parameters = entry::parameters(agent, tool);
                let texts = tool.description.iter().chain(&tool.annotations.title);
                let texts = texts.chain([&tool.name]).chain(&tool.tags).chain(&tool.examples);
                let texts = texts.map(|text| text.as_str()).chain([parameters.as_str()]);
                (format!("tool {}", tool.name), finder.find(texts))
            }
            None => ("capabilities".into(), finder.find(entry::other_capabilities(agent))),
        };
        vec![
            first,
            ("name".into(), finder.find([&agent.name])),
            ("tags".into(), finder.find(&agent.tags)),
            ("description".into(), finder.find(&agent.description)),
        ]
    }

    fn in_tool(&mut self, agent: &Agent, tool: &Tool) -> Vec<(String, Vec<bool>)> {
        let finder = &mut self.finder;
        let whose = if tool.description.is_some() { "description" } else { "agent's description" };
        vec![
            ("name".into(), finder.find([&tool.name].into_iter().chain(&tool.annotations.title))),
            (whose.into(), finder.find(entry::description(agent, tool))),
            ("examples".into(), finder.find(&tool.examples)),
            ("tags".into(), finder.find(&tool.tags)),
            ("arguments".into(), finder.find([entry::parameters(agent, tool)])),
            ("agent's name".into(), finder.find([&agent.name])),
        ]
    }
}
