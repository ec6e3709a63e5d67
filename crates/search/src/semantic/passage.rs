//! The text that an agent or a tool is embedded from.

use agent_locus_core::{Agent, Digest, Tool};

use crate::rank::{entry, spelt_out};

/// Beside a description's weight of one. In a single text, a name would be lost in a long description.
const NAME_WEIGHT: f32 = 0.5;
const TAGS_WEIGHT: f32 = 0.5;
const EXAMPLES_WEIGHT: f32 = 1.0;
const MAX_EXAMPLES: usize = 5;
const MAX_TAGS: usize = 32;

/// Texts with their weights. The vector is the weighted sum of theirs.
pub(super) struct Passage(pub(super) Vec<(String, f32)>);

impl Passage {
    /// That of the agent, and then of each tool.
    pub(super) fn all_of(agent: &Agent) -> Vec<Self> {
        let mut passages = vec![Self::of_agent(agent)];
        passages.extend(entry::tools_of(agent).iter().map(|tool| Self::of_tool(agent, tool)));
        passages
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(self.0.iter().map(|(text, weight)| format!("{weight} {text}")))
    }

    fn of_agent(agent: &Agent) -> Self {
        let mut parts = vec![(spelt_out(&agent.name), NAME_WEIGHT)];
        parts.extend(agent.description.as_deref().map(|text| (text.to_owned(), 1.0)));
        if !agent.tags.is_empty() {
            parts.push((agent.tags[..agent.tags.len().min(MAX_TAGS)].join(", "), TAGS_WEIGHT));
        }
        Self(parts)
    }

    fn of_tool(agent: &Agent, tool: &Tool) -> Self {
        let name = tool.annotations.title.as_ref().unwrap_or(&tool.name);
        let mut parts = vec![(spelt_out(name), NAME_WEIGHT)];
        // Its agent's description says less about a tool than its own name does.
        let weight = if tool.description.is_some() { 1.0 } else { NAME_WEIGHT / 2.0 };
        parts.extend(entry::description(agent, tool).map(|text| (text.to_owned(), weight)));
        let examples = &tool.examples[..tool.examples.len().min(MAX_EXAMPLES)];
        for example in examples {
            parts.push((example.to_string(), EXAMPLES_WEIGHT / examples.len() as f32));
        }
        Self(parts)
    }
}
