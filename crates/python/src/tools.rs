//! Tools, and what a search or a call gives, as the dataclasses in `_records.py`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use agent_locus::{Tool, ToolAnnotations, ToolHit, ToolHits, ToolResult};
use pyo3::prelude::*;
use serde_json::Value;

use crate::records::{Each, Object, ToPython, record, texts};

/// JSON text, as the Python objects that it stands for.
struct Json<T>(T);

impl<T: AsRef<str>> ToPython for Json<T> {
    fn to_python(self, py: Python<'_>) -> Object {
        Ok(py.import("json")?.call_method1("loads", (self.0.as_ref(),))?.unbind())
    }
}

fn json(value: &Value) -> Json<String> {
    Json(value.to_string())
}

impl ToPython for &ToolAnnotations {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            ToolAnnotations {
                title: self.title.as_deref(),
                read_only: self.read_only,
                destructive: self.destructive,
                idempotent: self.idempotent,
                open_world: self.open_world,
            }
        )
    }
}

impl ToPython for &Tool {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            Tool {
                name: self.name.as_str(),
                description: self.description.as_deref(),
                examples: texts(&self.examples),
                tags: texts(&self.tags),
                input_schema: self.input_schema.as_ref().map(|schema| Json(schema.as_str())),
                annotations: &self.annotations,
            }
        )
    }
}

impl ToPython for ToolHits {
    fn to_python(self, py: Python<'_>) -> Object {
        // An agent with many capabilities is slow to convert, and its tools are often hits together.
        let mut agents = HashMap::new();
        let mut tools = Vec::new();
        for hit in self.tools {
            let route = hit.route();
            let ToolHit { tool, agent, owner, score, reason, is_relevant, .. } = hit;
            let agent: &Py<PyAny> = match agents.entry(agent.id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(agent.to_python(py)?),
            };
            let hit: Object = record!(
                py,
                ToolHit {
                    tool: tool.as_ref(),
                    agent: agent.clone_ref(py),
                    owner: owner,
                    route: route,
                    score: score,
                    reason: reason,
                    relevant: is_relevant,
                }
            );
            tools.push(hit?);
        }
        record!(
            py,
            ToolHits {
                tools: Each(tools),
                problems: Each(&self.problems),
                stale: self.stale,
                age: self.age,
                conclusive: self.conclusive,
            }
        )
    }
}

impl ToPython for ToolResult {
    fn to_python(self, py: Python<'_>) -> Object {
        record!(
            py,
            ToolResult {
                is_error: self.is_error,
                text: self.text(),
                content: Each(self.content.iter().map(json)),
                structured_content: self.structured_content.as_ref().map(json),
                status: self.status,
            }
        )
    }
}
