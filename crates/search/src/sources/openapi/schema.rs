//! From OpenAPI's schemas to a JSON Schema that stands by itself.

use std::collections::{HashMap, HashSet};

use agent_locus_core::Digest;

use serde_json::{Map, Value, json};

use super::components::Components;
use crate::sources::common::prune::REFERENCE_KEY;

/// Keywords that are copied as they are. Any that is named nowhere in this file is dropped.
const PLAIN_KEYWORDS: [&str; 20] = [
    "type",
    "description",
    "enum",
    "const",
    "default",
    "format",
    "deprecated",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

/// Converts the schemas of one operation, and gathers those that they refer to.
#[derive(Default)]
pub(super) struct Converter {
    /// Each `$ref` as it is written, with its name in `$defs`, in the order in which they were met.
    references: Vec<(String, String)>,
    names: HashMap<String, String>,
}

impl Converter {
    pub(super) fn convert(&mut self, schema: Value) -> Value {
        let Value::Object(given) = schema else {
            return if schema.is_boolean() { schema } else { json!({}) };
        };
        let is_nullable = ["nullable", "x-nullable"].iter().any(|key| is_true(&given, key));
        let mut converted = Map::new();
        for (key, value) in given {
            match (key.as_str(), value) {
                (REFERENCE_KEY, Value::String(written)) => {
                    converted.insert(key, format!("#/$defs/{}", self.name_for(written)).into());
                }
                ("properties" | "patternProperties", Value::Object(fields)) => {
                    let each = fields.into_iter().map(|(name, it)| (name, self.convert(it)));
                    converted.insert(key, each.collect());
                }
                ("items" | "additionalProperties", schema) => {
                    converted.insert(key, self.convert(schema));
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                    // Alternatives often overlap, and all that is dropped here widens them further.
                    let key = if key == "oneOf" { "anyOf".to_owned() } else { key };
                    converted.insert(key, schemas.into_iter().map(|it| self.convert(it)).collect());
                }
                ("required", names @ Value::Array(_)) | ("readOnly", names @ Value::Bool(true)) => {
                    converted.insert(key, names);
                }
                ("type", kind) if kind == "file" => {}
                (keyword, value) if PLAIN_KEYWORDS.contains(&keyword) => {
                    converted.insert(key, value);
                }
                _ => {}
            }
        }
        drop_read_only_properties(&mut converted);
        convert_exclusive_bounds(&mut converted);
        if is_nullable { or_null(converted) } else { converted.into() }
    }

    /// The `$defs` for what has been converted, nearest first. Those beyond `max_bytes`, or in other
    /// files, accept anything.
    pub(super) fn definitions(
        mut self,
        components: &mut Components<'_>,
        max_bytes: usize,
    ) -> Map<String, Value> {
        let must_be_left = components.bytes_left().saturating_sub(max_bytes);
        let mut definitions = Map::new();
        while let Some((written, name)) = self.references.get(definitions.len()).cloned() {
            let room = components.bytes_left().saturating_sub(must_be_left);
            let schema = components.referent(&written, room).unwrap_or_default();
            definitions.insert(name, self.convert(schema));
        }
        definitions
    }

    fn name_for(&mut self, written: String) -> String {
        let last_key = written.rsplit('/').next().unwrap_or_default();
        let mut name = last_key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while let Some(holder) = self.names.get(&name) {
            if *holder == written {
                return name;
            }
            name = format!("{name}_{}", Digest::of([&written]));
        }
        self.names.insert(name.clone(), written.clone());
        self.references.push((written, name.clone()));
        name
    }
}

fn is_true(schema: &Map<String, Value>, key: &str) -> bool {
    schema.get(key).is_some_and(|value| *value == true)
}

/// The server sets them, so a request neither needs nor takes them.
fn drop_read_only_properties(schema: &mut Map<String, Value>) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let mut dropped = HashSet::new();
    properties.retain(|name, it| it["readOnly"] != true || !dropped.insert(name.clone()));
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !dropped.contains(name.as_str().unwrap_or_default()));
    }
}

/// Before OpenAPI 3.1, `exclusiveMinimum` is a flag on `minimum`.
fn convert_exclusive_bounds(schema: &mut Map<String, Value>) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(&Value::Bool(is_exclusive)) = schema.get(exclusive) {
            schema.shift_remove(exclusive);
            if is_exclusive && let Some(limit) = schema.shift_remove(bound) {
                schema.insert(exclusive.to_owned(), limit);
            }
        }
    }
}

fn or_null(mut schema: Map<String, Value>) -> Value {
    if [REFERENCE_KEY, "allOf", "anyOf"].iter().any(|key| schema.contains_key(*key)) {
        return json!({"anyOf": [schema, {"type": "null"}]});
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string()) {
        *kind = json!([kind.take(), "null"]);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
    schema.into()
}
