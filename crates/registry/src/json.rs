//! Tolerant reading of rows: a field of the wrong type is a field that is not there.

use agent_locus_core::{Problem, ProblemKind};
use serde_json::Value;
use smol_str::SmolStr;

const MAX_TEXT_BYTES: usize = 4096;
const MAX_LABELS: usize = 512;

/// A string that is not blank, cut to a size that is safe to keep.
pub(crate) fn text(value: &Value) -> Option<&str> {
    let text = value.as_str()?.trim();
    Some(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]).filter(|text| !text.is_empty())
}

pub(crate) fn label(value: &Value) -> Option<SmolStr> {
    text(value).map(Into::into)
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().take(MAX_LABELS)
}

pub(crate) fn labels(value: &Value) -> Vec<SmolStr> {
    items(value).filter_map(label).collect()
}

pub(crate) fn required<'a>(row: &'a Value, field: &str) -> Result<&'a str, Problem> {
    text(&row[field]).ok_or_else(|| malformed(format!("it has no {field}")))
}

/// A page's rows. A reply without them is some other document, and must not pass for an empty page.
pub(crate) fn rows<'a>(page: &'a Value, field: &str) -> Result<&'a [Value], Problem> {
    match page.get(field) {
        Some(Value::Array(rows)) => Ok(rows),
        Some(Value::Null) => Ok(&[]),
        _ => Err(malformed(format!("the reply has no list of {field}"))),
    }
}

pub(crate) fn malformed(message: impl AsRef<str>) -> Problem {
    Problem::new(ProblemKind::Malformed, message)
}
