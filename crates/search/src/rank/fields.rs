//! What is indexed of an agent and of each of its tools.

use agent_locus_core::{Agent, Tool};
use smol_str::{SmolStr, StrExt as _};

use super::entry;
use super::postings::FieldIndex;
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
#[derive(Default)]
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

    pub(super) fn push_agent(&mut self, agent: &Agent, stems: &mut Stems) {
        let names = || [&agent.name].into_iter().chain(&agent.tags);
        self.name.push(stems.of_all(names().map(|name| spelt_out(name))));

        let texts = names().chain(entry::other_capabilities(agent)).chain(&agent.description);
        self.text.push(stems.of_all(texts.map(|text| searchable(text))));

        let labels = agent.capabilities.iter().chain(&agent.tags);
        self.labels.push(labels.map(|label| label.to_lowercase_smolstr()));
    }

    pub(super) fn push_tool(&mut self, agent: &Agent, tool: &Tool, stems: &mut Stems) {
        self.name.push(stems.of_all([spelt_out(&tool.name)]));

        let parameters = entry::parameters(agent, tool);
        let names = [&tool.name, &agent.name].into_iter().chain(&tool.annotations.title);
        let texts = names.chain(&tool.tags).chain(&tool.examples).map(SmolStr::as_str);
        let texts = texts.chain(entry::description(agent, tool)).chain([parameters.as_str()]);
        self.text.push(stems.of_all(texts.map(searchable)));

        self.labels.push([]);
    }
}
