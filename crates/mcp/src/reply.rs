//! The blocks of a tool's result, and the limits on other people's text in them.

use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::Value;

const MAX_JSON_BYTES: usize = 4 << 20;
/// For one card, or one list of tools, prompts, resources or agents.
pub(crate) const MAX_PART_BYTES: usize = 256 << 10;

/// `before`, then one block of JSON, then any `hint`.
pub(crate) fn answer(
    before: impl IntoIterator<Item = String>,
    json: &impl Serialize,
    hint: Option<&str>,
) -> CallToolResult {
    let json = match serde_json::to_string_pretty(json) {
        Ok(json) if json.len() <= MAX_JSON_BYTES => json,
        Ok(_) => return refusal(format_args!("the result is over {MAX_JSON_BYTES} bytes")),
        Err(error) => return refusal(error),
    };
    let texts = before.into_iter().chain([json]).chain(hint.map(Into::into));
    CallToolResult::success(texts.map(ContentBlock::text).collect())
}

/// The `target` arguments with `error` beside them, after any warning.
pub(crate) fn failure(
    warning: Option<String>,
    mut target: Value,
    error: impl Display,
) -> CallToolResult {
    target["error"] = error.to_string().into();
    CallToolResult::error(answer(warning, &target, None).content)
}

/// For a call that has no target to name.
pub(crate) fn refusal(why: impl Display) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(why.to_string())])
}

/// Keeps the first items that fit in one part, and says whether any went.
pub(crate) fn cut_list(items: &mut Vec<impl Serialize>) -> bool {
    let mut bytes = 0;
    let excess = items.iter().position(|item| {
        bytes += serde_json::to_vec(item).map_or(0, |json| json.len());
        bytes > MAX_PART_BYTES
    });
    excess.inspect(|&first| items.truncate(first)).is_some()
}

pub(crate) fn cut_text(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
