//! What a tool gives back.

use serde::Serialize;
use serde_json::{Value, json};

/// What a tool gave back, in one form for every protocol. All of it is the agent's own text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// Whether the agent says that the call did not work: MCP's `isError`, an HTTP status other than
    /// 2xx, or an A2A task that has ended in any state but completed.
    pub is_error: bool,
    /// The result for a model to read, as MCP's content blocks, such as `{"type": "text", "text": "..."}`.
    pub content: Vec<Value>,
    /// The result for a program: MCP's `structuredContent`, an API's JSON, or the A2A task or message.
    pub structured_content: Option<Value>,
    /// The status of an API's reply.
    pub status: Option<u16>,
}

impl ToolResult {
    /// Its text blocks, each on a line of its own.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| block["text"].as_str());
        texts.collect::<Vec<_>>().join("\n")
    }

    pub(super) fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, content: vec![text_block(text)], ..Self::default() }
    }
}

pub(super) fn text_block(text: impl Into<String>) -> Value {
    json!({"type": "text", "text": text.into()})
}

/// The block for a file, whose bytes are in `base64`.
pub(super) fn file_block(media_type: Option<&str>, base64: &str) -> Value {
    let media_type = media_type.unwrap_or("application/octet-stream");
    match media_type.split('/').next() {
        Some(kind @ ("image" | "audio")) => {
            json!({"type": kind, "mimeType": media_type, "data": base64})
        }
        _ => json!({
            "type": "resource",
            "resource": {"uri": "urn:agent-locus:result", "mimeType": media_type, "blob": base64},
        }),
    }
}
