//! What is ranked: an agent as a whole, or one of its tools.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use agent_locus_core::{Agent, Protocol, Tool};
use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::sources::a2a::skills;

const MAX_PARAMETER_BYTES: usize = 2048;
/// Of an agent's description, for each tool that has none of its own.
const MAX_BORROWED_BYTES: usize = 256;

/// An agent's tools. If none is described, each capability stands for one.
pub(crate) fn tools_of(agent: &Agent) -> Vec<Arc<Tool>> {
    if !agent.tools.is_empty() {
        return agent.tools.to_vec();
    }
    let named = |name: &SmolStr| match agent.protocol {
        Protocol::A2a => skills::named(name),
        _ => Tool::new(name.clone()),
    };
    agent.capabilities.iter().map(|name| Arc::new(named(name))).collect()
}

/// The capabilities that no described tool has the name of.
pub(super) fn other_capabilities(agent: &Agent) -> impl Iterator<Item = &SmolStr> {
    let described: HashSet<_> = agent.tools.iter().map(|tool| &tool.name).collect();
    agent.capabilities.iter().filter(move |name| !described.contains(name))
}

/// A tool's description, or else the start of its agent's.
pub(crate) fn description<'a>(agent: &'a Agent, tool: &'a Tool) -> Option<&'a str> {
    let of_agent = agent.description.as_deref();
    let start = of_agent.map(|text| &text[..text.floor_char_boundary(MAX_BORROWED_BYTES)]);
    tool.description.as_deref().or(start)
}

/// The names and descriptions of a tool's arguments. Those of A2A skills are all alike.
pub(super) fn parameters(agent: &Agent, tool: &Tool) -> String {
    #[derive(Deserialize)]
    struct Schema<'a> {
        #[serde(borrow)]
        properties: BTreeMap<String, &'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Property {
        description: String,
    }

    let schema = tool.input_schema.as_ref().filter(|_| agent.protocol != Protocol::A2a);
    let schema = schema.and_then(|it| serde_json::from_str::<Schema<'_>>(it.as_str()).ok());
    let mut text = String::new();
    for (name, property) in schema.into_iter().flat_map(|schema| schema.properties) {
        let property = serde_json::from_str::<Property>(property.get());
        text.extend([&name, " ", &property.map(|it| it.description).unwrap_or_default(), " "]);
        if text.len() > MAX_PARAMETER_BYTES {
            text.truncate(text.floor_char_boundary(MAX_PARAMETER_BYTES));
            break;
        }
    }
    text
}
