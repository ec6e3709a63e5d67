//! `/openapi.json`: the table of operations, in OpenAPI 3.1.

use std::sync::LazyLock;

use agent_locus_core::QueryParams;
use bytes::Bytes;
use http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema as _, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::operation::{Access, Dialect, Filters, JSON, Methods, Operation, Reply};
use super::{OPERATIONS, ard};
use crate::response::{ProblemDocument, whole};

const INTRODUCTION: &str =
    "Finds MCP, A2A and OpenAPI agents, remembers the ones in use, and routes calls to them.";
const ABOUT_FILTERS: &str = "A name may have `-` for `_`. The request header `Cache-Control` with \
    `max-age=SECONDS` or `no-cache` works as `max_age`.";
/// serde's aliases, which schemars leaves out.
const SINGULARS: [(&str, &str); 2] = [("capabilities", "capability"), ("sources", "source")];
const REFUSALS: [(StatusCode, &str); 5] = [
    (StatusCode::BAD_REQUEST, "A parameter is unknown, missing or wrong"),
    (StatusCode::UNAUTHORIZED, "The token is missing or wrong"),
    (StatusCode::FORBIDDEN, "The Host, the Origin or the token does not permit it"),
    (StatusCode::PAYLOAD_TOO_LARGE, "The parameters are too long"),
    (StatusCode::SERVICE_UNAVAILABLE, "The server is overloaded, or something it needs has failed"),
];

pub(super) const DESCRIPTION: Operation = Operation {
    replies: &[Reply::json::<Map<String, Value>>(StatusCode::OK, "This document")],
    handler: Some(|_| Box::pin(async { Ok(whole(JSON, DOCUMENT.clone())) })),
    ..Operation::new("/openapi.json", "describe", "Describe this API")
};

static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| document().to_string().into());

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut describer = Describer {
        requests: settings.clone().with(|it| it.inline_subschemas = true).into_generator(),
        responses: settings.for_serialize().into_generator(),
    };
    let paths: Map<_, _> =
        OPERATIONS.iter().map(|it| (it.path.to_owned(), describer.path_item(it))).collect();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "locus serve",
            "version": env!("CARGO_PKG_VERSION"),
            "description": INTRODUCTION,
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "schemas": describer.responses.take_definitions(true),
            "securitySchemes": {
                "token": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "It names the caller's scope. A server without tokens needs none.",
                },
            },
        },
    })
}

struct Describer {
    requests: SchemaGenerator,
    responses: SchemaGenerator,
}

/// One of an operation's own parameters, or a filter.
struct Field {
    name: String,
    is_required: bool,
    schema: Value,
}

impl Describer {
    fn path_item(&mut self, operation: &Operation) -> Value {
        let fields = self.fields(operation);
        let mut common = json!({
            "operationId": operation.id,
            "summary": operation.summary,
            "responses": self.responses(operation),
        });
        if operation.access == Access::Anyone {
            common["security"] = json!([]);
        }
        if operation.filters != Filters::None {
            common["description"] = ABOUT_FILTERS.into();
        }
        let mut get = common.clone();
        get["parameters"] = fields.iter().map(Field::in_query_string).collect();
        let mut post = common.clone();
        post["requestBody"] = request_body(&fields);
        match operation.methods {
            Methods::Get => json!({ "get": get }),
            Methods::Post => json!({ "post": post }),
            Methods::GetOrPost => {
                post["operationId"] = format!("{}_post", operation.id).into();
                json!({ "get": get, "post": post })
            }
            Methods::Named(methods) => {
                let mut item =
                    json!({ "parameters": fields.iter().map(Field::in_path).collect::<Value>() });
                for method in methods {
                    item[method] = common.clone();
                    item[method]["operationId"] = format!("{}_{method}", operation.id).into();
                }
                item
            }
        }
    }

    fn fields(&mut self, operation: &Operation) -> Vec<Field> {
        let mut fields = Vec::new();
        for own in operation.parameters {
            let mut schema = (own.schema)(&mut self.requests);
            schema.insert("description".into(), own.description.into());
            let schema = schema.to_value();
            fields.push(Field { name: own.name.into(), is_required: own.is_required, schema });
        }
        let filters = QueryParams::json_schema(&mut self.requests).to_value();
        for (name, schema) in filters["properties"].as_object().into_iter().flatten() {
            if operation.filters.may_include(name) {
                let singular = SINGULARS.iter().find(|(plural, _)| plural == name);
                for name in [name.as_str()].into_iter().chain(singular.map(|(_, it)| *it)) {
                    let schema = schema.clone();
                    fields.push(Field { name: name.into(), is_required: false, schema });
                }
            }
        }
        for Field { schema, .. } in &mut fields {
            // schemars leaves this bound to the format, which validators do not know.
            if schema["format"] == "uint32" {
                schema["maximum"] = u32::MAX.into();
            }
        }
        fields
    }

    fn responses(&mut self, operation: &Operation) -> Map<String, Value> {
        let refusal = match operation.dialect {
            Dialect::Locus => Reply {
                media_type: "application/problem+json",
                ..Reply::json::<ProblemDocument>(StatusCode::BAD_REQUEST, "")
            },
            Dialect::Ard => Reply::json::<ard::ArdError>(StatusCode::BAD_REQUEST, ""),
            Dialect::Foreign => {
                let description = "The protocol's own response, or a problem document";
                return Map::from_iter([("default".into(), json!({ "description": description }))]);
            }
        };
        let refusals =
            REFUSALS.map(|(status, description)| Reply { status, description, ..refusal });
        let applies = |reply: &&Reply| match reply.status {
            StatusCode::FORBIDDEN => true,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => operation.handler.is_some(),
            _ => operation.access != Access::Anyone,
        };
        let mut responses = Map::new();
        for reply in operation.replies.iter().chain(refusals.iter().filter(applies)) {
            let schema = (reply.schema)(&mut self.responses);
            let response = json!({
                "description": reply.description,
                "content": { (reply.media_type): { "schema": schema } },
            });
            responses.insert(reply.status.as_str().into(), response);
        }
        responses
    }
}

impl Field {
    fn in_path(&self) -> Value {
        let mut parameter = self.in_query_string();
        parameter["in"] = "path".into();
        parameter
    }

    /// A query string has no null.
    fn in_query_string(&self) -> Value {
        let mut schema = self.schema.clone();
        if let Some([kind, _null]) = self.schema["type"].as_array().map(Vec::as_slice) {
            schema["type"] = kind.clone();
        }
        json!({
            "name": self.name,
            "in": "query",
            "required": self.is_required,
            "description": self.schema["description"],
            "schema": schema,
        })
    }

    /// One value may stand for a list of one, and null for any value that is optional and no list.
    fn in_body(&self) -> Value {
        let mut schema = self.schema.clone();
        if schema["type"] == "array" {
            schema["type"] = json!(["array", "string"]);
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum")
            && !self.is_required
            && !values.contains(&Value::Null)
        {
            values.push(Value::Null);
        }
        schema
    }
}

fn request_body(fields: &[Field]) -> Value {
    let properties: Map<_, _> = fields.iter().map(|it| (it.name.clone(), it.in_body())).collect();
    let required: Vec<_> = fields.iter().filter(|it| it.is_required).map(|it| &it.name).collect();
    let schema = json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    });
    json!({ "required": true, "content": { (JSON): { "schema": schema } } })
}
