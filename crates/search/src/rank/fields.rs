//! What is indexed of an agent and of each of its tools.

use std::collections::HashSet;

use agent_locus_core::{Agent, Tool};
use smol_str::{SmolStr, StrExt as _};

use super::entry;
use super::postings::{FieldIndex, FieldIndexBuilder};
use super::words::{Stems, searchable, spelt_out};

#[derive(Clone, Copy)]
pub(super) enum Field {
    /// The few words that say what it is. They are in `Text` too, and so count twice.
    Name,
    Text,
    /// An agent's whole capabilities and tags, in lower case.
    Labels,
}

/// Every field of a segment's documents.
pub(super) struct TextIndex {
    name: FieldIndex,
    text: FieldIndex,
    labels: FieldIndex,
}

impl TextIndex {
    pub(super) fn field(&self, field: Field) -> &FieldIndex {
        match field {
            Field::Name => &self.name,
            Field::Text => &self.text,
            Field::Labels => &self.labels,
        }
    }
}

#[derive(Default)]
pub(super) struct TextIndexBuilder {
    name: FieldIndexBuilder,
    text: FieldIndexBuilder,
    labels: FieldIndexBuilder,
    stems: Stems,
}

impl TextIndexBuilder {
    pub(super) fn push_agent(&mut self, agent: &Agent) {
        let names = || [&agent.name].into_iter().chain(&agent.tags);
        self.name.push(self.stems.of_all(names().map(|name| spelt_out(name))));

        let texts = names().chain(entry::other_capabilities(agent)).chain(&agent.description);
        self.text.push(self.stems.of_all(texts.map(|text| searchable(text))));

        // Repeating a label earns nothing.
        let labels = agent.capabilities.iter().chain(&agent.tags);
        self.labels.push(labels.map(|label| label.to_lowercase_smolstr()).collect::<HashSet<_>>());
    }

    pub(super) fn push_tool(&mut self, agent: &Agent, tool: &Tool) {
        self.name.push(self.stems.of_all([spelt_out(&tool.name)]));

        let parameters = entry::parameters(agent, tool);
        let names = [&tool.name, &agent.name].into_iter().chain(&tool.annotations.title);
        let texts = names.chain(&tool.tags).chain(&tool.examples).map(SmolStr::as_str);
        let texts = texts.chain(entry::description(agent, tool)).chain([parameters.as_str()]);
        self.text.push(self.stems.of_all(texts.map(searchable)));

        self.labels.push([]);
    }

    pub(super) fn finish(self) -> TextIndex {
        TextIndex {
            name: self.name.finish(),
            text: self.text.finish(),
            labels: self.labels.finish(),
        }
    }
}
