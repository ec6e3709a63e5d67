//! An A2A task or message, in any version and binding.

use serde_json::{Value, json};

use crate::call::ToolResult;
use crate::call::result::{file_block, text_block};

pub(super) enum Reply {
    Message(Value),
    /// With its state, spelt as in version 0.3.
    Task(Value, String),
}

impl Reply {
    pub(super) fn read(mut json: Value) -> Option<Self> {
        // A task has a `status`, whose own `message` is not at this level.
        if let Some(key) = ["task", "message", "msg"].into_iter().find(|key| json[key].is_object())
        {
            json = json[key].take();
        }
        if let Some(state) = json["status"]["state"].as_str() {
            let state = state.trim_start_matches("TASK_STATE_").to_lowercase().replace('_', "-");
            return Some(Self::Task(json, state));
        }
        (json["parts"].is_array() || json["content"].is_array()).then_some(Self::Message(json))
    }

    /// The id of a task that will go on without its caller.
    pub(super) fn unfinished_task(&self) -> Option<&str> {
        match self {
            Self::Task(task, state) if state == "submitted" || state == "working" => {
                task["id"].as_str()
            }
            _ => None,
        }
    }

    pub(super) fn into_result(self) -> ToolResult {
        let mut result = ToolResult::default();
        let json = match self {
            Self::Message(message) => {
                result.content.extend(blocks(&message));
                message
            }
            Self::Task(task, state) => {
                result.is_error = state != "completed";
                if result.is_error {
                    result.content.push(text_block(describe(&task, &state)));
                }
                result.content.extend(items(&task["artifacts"]).flat_map(blocks));
                if result.is_error || result.content.is_empty() {
                    result.content.extend(blocks(last_word(&task)));
                }
                task
            }
        };
        result.structured_content = Some(json);
        result
    }
}

fn describe(task: &Value, state: &str) -> String {
    let Value::String(id) = &task["id"] else { return format!("The task's state is {state}.") };
    match state {
        "input-required" | "auth-required" => format!(
            "The task's state is {state}. To go on, call again with task_id {} and context_id {}.",
            json!(id),
            task["contextId"]
        ),
        _ => format!("The task's state is {state}."),
    }
}

/// The message of its status, or else the last in its history if that is the agent's.
fn last_word(task: &Value) -> &Value {
    let is_agents = |it: &&Value| it["role"] == "agent" || it["role"] == "ROLE_AGENT";
    let of_status = Some(&task["status"]["message"]).filter(|message| message.is_object());
    of_status.or_else(|| items(&task["history"]).last().filter(is_agents)).unwrap_or(&Value::Null)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The parts of a message or an artifact, as MCP's content blocks.
fn blocks(holder: &Value) -> impl Iterator<Item = Value> {
    items(&holder["parts"]).chain(items(&holder["content"])).map(|part| {
        let file = part.get("file").unwrap_or(part);
        let field = |names: &[&str]| names.iter().find_map(|name| file[name].as_str());
        let media_type = field(&["mediaType", "mimeType"]);
        if let Some(text) = part["text"].as_str() {
            text_block(text)
        } else if let Some(bytes) = field(&["raw", "bytes", "fileWithBytes"]) {
            file_block(media_type, bytes)
        } else if let Some(uri) = field(&["url", "uri", "fileWithUri"]) {
            let name = field(&["filename", "name"]).unwrap_or(uri);
            json!({"type": "resource_link", "uri": uri, "name": name})
        } else {
            text_block(part.get("data").unwrap_or(part).to_string())
        }
    })
}
