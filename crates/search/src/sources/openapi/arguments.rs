//! An operation's parameters and body as one object of arguments.

use std::collections::HashSet;

use agent_locus_core::{HttpBody, HttpParameter, ParameterPlace, ParameterStyle};
use serde_json::{Map, Value, json};

use super::components::{Components, MAX_PART_BYTES};
use super::request::{FORM, is_json};
use super::schema::Converter;
use crate::sources::common::json::{list, members, scalar};
use crate::sources::common::prune::REFERENCE_KEY;

/// OpenAPI says to ignore the first three as parameters. The rest are the HTTP client's.
const RESERVED_HEADERS: [&str; 5] =
    ["accept", "content-type", "authorization", "host", "content-length"];
const MAX_FLATTENED_DEPTH: usize = 8;

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) parameters: Vec<HttpParameter>,
    pub(super) body: Option<HttpBody>,
    /// Whether there may be arguments that are not known here.
    pub(super) is_open: bool,
    properties: Map<String, Value>,
    required: Vec<Value>,
    declared: HashSet<(ParameterPlace, String)>,
    converter: Converter,
}

impl Arguments {
    /// Adds a parameter, unless one of that name and place has been added.
    pub(super) fn add_parameter(&mut self, mut declared: Value, is_swagger: bool) {
        let place = declared["in"].as_str().and_then(|place| place.parse().ok());
        let name = scalar(&declared["name"]).map(String::from);
        let Some((place, name)) = place.zip(name) else { return };
        let is_reserved = place == ParameterPlace::Header
            && RESERVED_HEADERS.contains(&name.to_ascii_lowercase().as_str());
        if is_reserved || !self.declared.insert((place, name.clone())) {
            return;
        }
        let style = style_of(&declared, place, is_swagger);
        let is_required = declared["required"] == true || place == ParameterPlace::Path;
        let description = declared["description"].take();
        let in_content = members(&declared["content"]).next().map(|(_, it)| it["schema"].clone());
        let schema = match declared["schema"].take() {
            Value::Null if is_swagger => declared,
            schema => in_content.unwrap_or(schema),
        };
        let mut schema = self.converter.convert(schema);
        if description.is_string() && schema.is_object() {
            schema["description"] = description;
        }
        let argument = self.add(&name, &format!("{place}_"), schema, is_required);
        self.parameters.push(HttpParameter {
            argument: argument.into(),
            name: name.into(),
            place,
            style,
        });
    }

    /// Adds each field of the body as an argument if that is unambiguous, and otherwise the whole as `body`.
    pub(super) fn add_body(
        &mut self,
        media_type: &str,
        schema: Value,
        is_required: bool,
        components: &mut Components<'_>,
    ) {
        let mut object = PlainObject::default();
        let is_flat = (is_json(media_type) || media_type.starts_with(FORM))
            && object.add(schema.clone(), components, MAX_FLATTENED_DEPTH).is_some()
            && !object.properties.is_empty()
            && object.names().all(|name| !self.properties.contains_key(name));
        let mut argument = None;
        if is_flat {
            self.is_open |= object.is_open;
            // A field may say that it is read-only in the schema that it refers to.
            for name in object.required.iter().filter_map(Value::as_str) {
                if let Some(field) = object.properties.get_mut(name)
                    && field[REFERENCE_KEY].is_string()
                    && components.followed(field.clone()).is_some_and(|it| it["readOnly"] == true)
                {
                    field["readOnly"] = true.into();
                }
            }
            let schema = json!({"properties": object.properties, "required": object.required});
            let mut schema = self.converter.convert(schema);
            if let Value::Object(properties) = schema["properties"].take() {
                self.properties.extend(properties);
            }
            for name in list(&schema, "required").iter().filter_map(Value::as_str) {
                self.properties.entry(name).or_insert_with(|| json!({}));
                self.required.push(name.into());
            }
        } else {
            let schema = self.converter.convert(schema);
            argument = Some(self.add("body", "request_", schema, is_required).into());
        }
        self.body = Some(HttpBody { media_type: media_type.into(), argument, is_required });
    }

    /// The schema of them all, with up to `max_bytes` of the schemas that they refer to.
    pub(super) fn take_schema(
        &mut self,
        components: &mut Components<'_>,
        max_bytes: usize,
    ) -> Value {
        let mut schema = json!({"type": "object"});
        schema["properties"] = std::mem::take(&mut self.properties).into();
        let mut seen = HashSet::new();
        self.required.retain(|name| seen.insert(name.to_string()));
        if !self.required.is_empty() {
            schema["required"] = std::mem::take(&mut self.required).into();
        }
        if !self.is_open {
            schema["additionalProperties"] = false.into();
        }
        let definitions = std::mem::take(&mut self.converter).definitions(components, max_bytes);
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }

    /// Returns the argument's name, which has `prefix` if `name` is taken.
    fn add(&mut self, name: &str, prefix: &str, schema: Value, is_required: bool) -> String {
        let mut argument = name.to_owned();
        while self.properties.contains_key(&argument) {
            argument.insert_str(0, prefix);
        }
        self.properties.insert(argument.clone(), schema);
        if is_required {
            self.required.push(argument.as_str().into());
        }
        argument
    }
}

/// The fields of a schema that describes one object, with no alternatives.
#[derive(Default)]
struct PlainObject {
    properties: Map<String, Value>,
    required: Vec<Value>,
    is_open: bool,
}

impl PlainObject {
    fn names(&self) -> impl Iterator<Item = &str> {
        let declared = self.properties.keys().map(String::as_str);
        declared.chain(self.required.iter().filter_map(Value::as_str))
    }

    /// `None` if `schema` is anything else.
    fn add(&mut self, schema: Value, components: &mut Components<'_>, depth: usize) -> Option<()> {
        let Value::Object(schema) = schema else { return None };
        for (key, value) in schema {
            match (key.as_str(), value) {
                ("type", kind) if kind != "object" => return None,
                ("anyOf" | "oneOf", _) => return None,
                (REFERENCE_KEY, written) => {
                    let referent = components.referent(written.as_str()?, MAX_PART_BYTES)?;
                    self.add(referent, components, depth.checked_sub(1)?)?;
                }
                ("properties", Value::Object(properties)) => self.properties.extend(properties),
                ("required", Value::Array(names)) => self.required.extend(names),
                ("additionalProperties" | "patternProperties", more) => {
                    self.is_open |= more != false;
                }
                ("allOf", Value::Array(parts)) => {
                    for part in parts {
                        self.add(part, components, depth.checked_sub(1)?)?;
                    }
                }
                _ => {}
            }
        }
        Some(())
    }
}

fn style_of(parameter: &Value, place: ParameterPlace, is_swagger: bool) -> ParameterStyle {
    if members(&parameter["content"]).any(|(media_type, _)| is_json(media_type)) {
        return ParameterStyle::Json;
    }
    let is_form = place == ParameterPlace::Query && !is_swagger;
    let explodes = place == ParameterPlace::Query && parameter["explode"] == true;
    match parameter["style"].as_str().or(parameter["collectionFormat"].as_str()) {
        Some("deepObject") => ParameterStyle::DeepObject,
        Some("multi") => ParameterStyle::Exploded,
        _ if explodes => ParameterStyle::Exploded,
        Some("spaceDelimited" | "ssv") => ParameterStyle::Joined(' '),
        Some("pipeDelimited" | "pipes") => ParameterStyle::Joined('|'),
        Some("tsv") => ParameterStyle::Joined('\t'),
        _ if is_form && parameter["explode"] != false => ParameterStyle::Exploded,
        _ => ParameterStyle::Joined(','),
    }
}
