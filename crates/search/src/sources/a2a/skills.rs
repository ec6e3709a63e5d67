//! A card's skills as tools.

use std::sync::LazyLock;

use agent_locus_core::{InputSchema, Tool, Tools};
use serde_json::{Value, json};

use crate::sources::common::json::{labels, list, members, one_or_many, string, text};

/// A2A gives a skill no schema: every call is a message.
static MESSAGE: LazyLock<Option<InputSchema>> = LazyLock::new(|| {
    let schema = json!({
        "type": "object",
        "properties": {
            "message": {"type": "string", "description": "The request, in plain words"},
            "data": {"type": "object", "description": "Structured input to send with it"},
            "task_id": {"type": "string", "description": "A task that has asked for more input"},
            "context_id": {"type": "string", "description": "An earlier conversation to continue"},
        },
        "required": ["message"],
        "additionalProperties": false,
    });
    schema.as_object().map(Into::into)
});

/// A skill about which only the id is known.
pub fn named(id: &str) -> Tool {
    let mut tool = Tool::new(id);
    tool.input_schema.clone_from(&MESSAGE);
    tool
}

/// The skills in a list, or in an object that has a member for each.
pub(crate) fn declared_in(card: &Value) -> Tools {
    let listed = list(card, "skills")
        .iter()
        .filter_map(|skill| Some((string(skill).or_else(|| text(skill, &["id", "name"]))?, skill)));
    let by_id = members(&card["skills"]).filter(|(_, skill)| skill.is_object());
    listed.chain(by_id).map(|(id, skill)| described(id, skill)).collect()
}

fn described(id: &str, skill: &Value) -> Tool {
    let mut tool = named(id);
    tool.description = text(skill, &["description"]).map(Into::into);
    tool.examples = labels(one_or_many(&skill["examples"]), &[]).collect();
    tool.tags = labels(one_or_many(&skill["tags"]), &[]).collect();
    tool.annotations.title = text(skill, &["name"]).filter(|name| *name != id).map(Into::into);
    tool
}
