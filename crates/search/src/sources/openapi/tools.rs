//! An API's operations as tools.

use agent_locus_core::{HttpOperation, Tool, Tools};
use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::components::Components;
use super::description::Operation;
use super::request::{FORM, JSON, is_json};
use crate::sources::common::json::{labels, list, members, one_or_many, text};

/// References can make the tools larger than their description, but no larger than this.
const BYTES_PER_DESCRIPTION_BYTE: usize = 8;
const MIN_BYTES: usize = 64 << 10;
const MAX_BYTES: usize = 24 << 20;
/// Of the schemas that one operation refers to. A model has to read them.
const MAX_DEFINITION_BYTES: usize = 64 << 10;

/// `api` is the outline of a text of `description_bytes`. `outline_bytes` also counts what other files
/// and YAML's aliases have added to it.
pub(super) fn of(
    api: &Value,
    operations: &[Operation<'_>],
    description_bytes: usize,
    outline_bytes: usize,
) -> Tools {
    let allowance = description_bytes * BYTES_PER_DESCRIPTION_BYTE + outline_bytes;
    let mut components = Components::new(api, allowance.clamp(MIN_BYTES, MAX_BYTES));
    let mut tools = Vec::new();
    for (position, operation) in operations.iter().enumerate() {
        let mut arguments = arguments_of(api, operation, &mut components);
        // The later operations' own parameters matter more than this one's nested schemas.
        let share = components.bytes_left() / (operations.len() - position) / 2;
        let schema = arguments.take_schema(&mut components, share.min(MAX_DEFINITION_BYTES));
        let mut tool = described(operation);
        tool.input_schema = schema.as_object().map(Into::into);
        tool.operation = Some(Box::new(HttpOperation {
            method: operation.method.to_uppercase().into(),
            path: operation.absolute_path().into(),
            parameters: arguments.parameters,
            body: arguments.body,
        }));
        tools.push(tool);
    }
    tools.into_iter().collect()
}

fn described(operation: &Operation<'_>) -> Tool {
    let Operation { id, method, details, .. } = operation;
    let mut tool = Tool::new(id.clone());
    tool.description = Some(match (text(details, &["summary"]), text(details, &["description"])) {
        (Some(summary), Some(rest)) if !rest.starts_with(summary) => {
            format!("{summary}\n\n{rest}").into()
        }
        (_, Some(only)) | (Some(only), None) => only.into(),
        (None, None) => format!("{} {}", method.to_uppercase(), operation.absolute_path()).into(),
    });
    tool.tags = labels(one_or_many(&details["tags"]), &[]).collect();
    // What RFC 9110 says of each method.
    let is_safe = matches!(*method, "get" | "head" | "options" | "trace" | "query");
    tool.annotations.read_only = Some(is_safe);
    tool.annotations.idempotent = Some(is_safe || matches!(*method, "put" | "delete"));
    tool.annotations.destructive = (*method == "delete").then_some(true);
    tool
}

fn arguments_of(
    api: &Value,
    operation: &Operation<'_>,
    components: &mut Components<'_>,
) -> Arguments {
    let is_swagger = !api["swagger"].is_null();
    let mut arguments = Arguments::default();
    let mut in_body = Vec::new();
    // An operation's own parameters outrank those of its path.
    for holder in [operation.details, operation.path_item] {
        let Some(text) = holder.get("parameters") else { continue };
        let Some(Value::Array(parameters)) = components.parse(text) else {
            arguments.is_open = true;
            continue;
        };
        for parameter in parameters {
            match components.followed(parameter).filter(Value::is_object) {
                Some(it) if it["in"] == "body" || it["in"] == "formData" => in_body.push(it),
                Some(parameter) => arguments.add_parameter(parameter, is_swagger),
                None => arguments.is_open = true,
            }
        }
    }
    for (name, _) in operation.path.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
        arguments.add_parameter(json!({"name": name, "in": "path"}), is_swagger);
    }

    let body = match operation.details.get("requestBody") {
        Some(text) => {
            let body = components.parse(text).and_then(|body| components.followed(body));
            Some(body.unwrap_or_else(|| json!({"content": {JSON: {}}})))
        }
        None => swagger_body(api, operation.details, in_body),
    };
    if let Some(body) = body
        && let Some(media_type) = best_media_type(members(&body["content"]).map(|(it, _)| it))
    {
        let schema = body["content"][media_type]["schema"].clone();
        let sent_as =
            if media_type.contains('*') && is_json(media_type) { JSON } else { media_type };
        arguments.add_body(sent_as, schema, body["required"] == true, components);
    }
    arguments
}

/// Swagger's `body` and `formData` parameters, as the `requestBody` of OpenAPI 3.
fn swagger_body(api: &Value, operation: &Value, parameters: Vec<Value>) -> Option<Value> {
    let holder = if operation["consumes"].is_null() { api } else { operation };
    let consumed = || list(holder, "consumes").iter().filter_map(Value::as_str);
    let mut properties = Map::new();
    let mut required = Vec::new();
    for parameter in parameters {
        if parameter["in"] == "body" {
            let media_type = best_media_type(consumed()).unwrap_or(JSON);
            let content = json!({media_type: {"schema": parameter["schema"]}});
            return Some(json!({"content": content, "required": parameter["required"]}));
        }
        let Some(name) = text(&parameter, &["name"]).map(str::to_owned) else { continue };
        if parameter["required"] == true {
            required.push(name.clone());
        }
        properties.entry(name).or_insert(parameter);
    }
    let media_type = best_media_type(consumed().filter(|it| it.contains("form"))).unwrap_or(FORM);
    let has_fields = !properties.is_empty();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    has_fields.then(|| json!({"content": {media_type: {"schema": schema}}}))
}

/// JSON if it is offered, then a form.
fn best_media_type<'a>(offered: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    offered.min_by_key(|it| (*it != JSON, !is_json(it), !it.starts_with(FORM)))
}
