//! The tools that a server card describes.

use std::collections::HashMap;

use agent_locus_core::{Tool, Tools};
use serde_json::Value;
use smol_str::SmolStr;

use crate::sources::common::json::{field, members, text};

/// The tools called `names`. There are none if the card gives nothing but their names.
pub(super) fn declared_in(card: &Value, names: &[SmolStr]) -> Tools {
    let mut details = HashMap::new();
    for holder in [card, &card["capabilities"], &card["mcp"], &card["server"]] {
        let tools = &holder["tools"];
        let groups = members(tools).map(|(_, group)| group).chain([tools]);
        let listed = groups.filter_map(Value::as_array).flatten();
        let listed = listed.filter_map(|tool| Some((text(tool, &["name", "uri", "id"])?, tool)));
        for (name, tool) in listed.chain(members(tools).filter(|(_, tool)| tool.is_object())) {
            details.entry(name).or_insert(tool);
        }
    }
    if details.is_empty() {
        return Tools::default();
    }
    let details_of = |name: &SmolStr| details.get(name.as_str()).copied().unwrap_or(&Value::Null);
    names.iter().map(|name| described(name, details_of(name))).collect()
}

fn described(name: &str, details: &Value) -> Tool {
    let hints = &details["annotations"];
    let mut tool = Tool::new(name);
    tool.description = text(details, &["description"]).map(Into::into);
    tool.input_schema = field(details, "inputSchema").as_object().map(Into::into);
    tool.annotations.title =
        text(details, &["title"]).or_else(|| text(hints, &["title"])).map(Into::into);
    tool.annotations.read_only = field(hints, "readOnlyHint").as_bool();
    tool.annotations.destructive = field(hints, "destructiveHint").as_bool();
    tool.annotations.idempotent = field(hints, "idempotentHint").as_bool();
    tool.annotations.open_world = field(hints, "openWorldHint").as_bool();
    tool
}
