//! Tools and their results, for people.

use agent_locus::{InputSchema, ToolHit, ToolResult, printable};

use super::Table;

const DESCRIPTION_CHARS: usize = 72;
const ARGUMENTS_SHOWN: usize = 6;

pub(super) fn table(hits: &[ToolHit]) -> Table {
    let mut table = Table::with_headings(&["SCORE", "TOOL", "AGENT", "ARGUMENTS", "DESCRIPTION"]);
    for hit in hits {
        let tool = &hit.tool;
        let arguments = tool.input_schema.as_ref().map_or_else(|| "?".into(), arguments);
        let description = tool.description.as_deref().map_or_else(|| "-".into(), first_line);
        table.row(&[
            &format!("{:.2}", hit.score),
            &tool.name,
            &hit.route(),
            &arguments,
            &description,
        ]);
    }
    table
}

/// Their names, with the required ones first and the others in brackets.
fn arguments(schema: &InputSchema) -> String {
    let schema = schema.to_value();
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let names = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
    let (required, optional): (Vec<_>, Vec<_>) =
        names.partition(|name| required.iter().any(|it| it == *name));
    let mut shown: Vec<_> = required.into_iter().map(|name| super::words::short(name)).collect();
    shown.extend(optional.into_iter().map(|name| format!("[{}]", super::words::short(name))));
    if shown.len() > ARGUMENTS_SHOWN {
        shown.splice(ARGUMENTS_SHOWN - 1.., ["...".to_owned()]);
    }
    if shown.is_empty() { "-".into() } else { shown.join(" ") }
}

fn first_line(description: &str) -> String {
    let line = description.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(DESCRIPTION_CHARS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

/// Its lines and tabs stay as they are, and every other control character is escaped.
pub(crate) fn result_text(result: &ToolResult) -> String {
    let mut lines = Vec::new();
    for block in &result.content {
        let text = block["text"].as_str().or(block["resource"]["text"].as_str());
        let other = || match block["uri"].as_str() {
            Some(uri) => uri.to_owned(),
            None => format!("[{}; --json prints it]", block["type"].as_str().unwrap_or("content")),
        };
        for line in text.map_or_else(other, str::to_owned).lines() {
            lines.push(line.split('\t').map(printable).collect::<Vec<_>>().join("\t"));
        }
    }
    lines.join("\n")
}
