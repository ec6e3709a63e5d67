//! From an OpenAPI operation to a schema, and from arguments to a request.

use agent_locus::http::Operation;
use agent_locus::{Credential, ToolRef, inspect};
use agent_locus_lab::HttpRequest;

use super::*;

const DESCRIPTION: &str = "https://shop.test/openapi.json";

const SHOP_API: &str = r##"
openapi: 3.0.3
info: {title: shop}
servers: [{url: "https://shop.test/v1"}, {url: "https://sandbox.shop.test/v1"}]
paths:
  /orders/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getOrder
      summary: Read an order
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: fields, in: query, explode: false, schema: {type: array}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: id, in: query, schema: {type: integer}}
        - {name: X-Reason, in: header, schema: {type: string}}
        - {name: Authorization, in: header, required: true, schema: {type: string}}
    put:
      operationId: putOrder
      requestBody:
        required: true
        content:
          application/xml: {}
          application/json: {schema: {$ref: "#/components/schemas/Order"}}
  /orders:
    post:
      operationId: addOrders
      requestBody:
        content:
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Order"}}}
components:
  parameters:
    id: {name: id, in: path, required: true, description: Its number, schema: {type: string}}
  schemas:
    Order:
      allOf:
        - type: object
          required: [serial, count]
          properties:
            serial: {type: string, readOnly: true}
            count: {type: integer, minimum: 0, exclusiveMinimum: true, example: 3}
        - properties:
            note: {type: string, nullable: true}
            parent: {$ref: "#/components/schemas/Order"}
"##;

async fn serving(description: &str) -> (World, Locus) {
    let world = World::new().await;
    world.lab.publish_document(DESCRIPTION, Response::json(description)).unwrap();
    for path in ["orders", "orders/7", "orders/a%2Fb%20c"] {
        let url = format!("https://shop.test/v1/{path}");
        world.lab.web().serve(&url, Response::json(json!({"ok": true}))).unwrap();
    }
    let locus = world.locus();
    (world, locus)
}

fn operation(id: &str) -> ToolRef {
    ToolRef::new(query(SHOP), id)
}

async fn request(world: &World, locus: &Locus, id: &str, arguments: Value) -> HttpRequest {
    let result = locus.call(operation(id), arguments).await.unwrap();
    assert_eq!(
        (result.status, &result.structured_content),
        (Some(200), &Some(json!({"ok": true})))
    );
    world.lab.web().requests().pop().unwrap()
}

fn schema_of(description: &str, id: &str) -> Value {
    let found = inspect(description.as_bytes(), None);
    found.agents[0].tools.named(id).unwrap().input_schema.as_ref().unwrap().to_value()
}

#[test]
fn parameters_and_the_fields_of_a_body_are_one_json_schema() {
    let mut schema = schema_of(SHOP_API, "putOrder");
    assert!(schema["$defs"].take()["Order"]["allOf"].is_array());
    let properties = json!({
        "id": {"type": "string", "description": "Its number"},
        "count": {"type": "integer", "exclusiveMinimum": 0},
        "note": {"type": ["string", "null"]},
        "parent": {"$ref": "#/$defs/Order"},
    });
    let expected = json!({
        "type": "object", "properties": properties, "required": ["id", "count"],
        "additionalProperties": false, "$defs": null,
    });
    assert_eq!(schema, expected);
}

#[tokio::test]
async fn arguments_go_to_the_path_the_query_and_the_headers() {
    let (world, locus) = serving(SHOP_API).await;
    let arguments = json!({
        "path_id": "a/b c", "id": 3, "tag": ["x y", "z&"], "fields": ["a", "b"],
        "filter": {"state": "open"}, "X-Reason": "audit",
    });
    let sent = request(&world, &locus, "getOrder", arguments).await;
    let query = "tag=x%20y&tag=z%26&fields=a%2Cb&filter%5Bstate%5D=open&id=3";
    assert_eq!(sent.path, format!("/v1/orders/a%2Fb%20c?{query}"));
    assert_eq!((sent.header("x-reason"), sent.body.len()), (Some("audit"), 0));
}

#[tokio::test]
async fn a_body_is_sent_as_json() {
    let (world, locus) = serving(SHOP_API).await;
    let sent =
        request(&world, &locus, "putOrder", json!({"id": "7", "count": 2, "note": null})).await;
    assert_eq!((sent.method.as_str(), sent.path.as_str()), ("PUT", "/v1/orders/7"));
    assert_eq!(sent.header("content-type"), Some("application/json"));
    assert_eq!(sent.body, r#"{"count":2,"note":null}"#);
    let sent = request(&world, &locus, "addOrders", json!({"body": [{"count": 1}]})).await;
    assert_eq!(sent.body, r#"[{"count":1}]"#);
}

#[tokio::test]
async fn no_argument_can_leave_its_place() {
    let (world, locus) = serving(SHOP_API).await;
    let cases = [
        ("getOrder", json!({"path_id": ".."}), "path_id"),
        ("getOrder", json!({"path_id": "../../admin"}), "path_id"),
        ("getOrder", json!({"path_id": "."}), "path_id"),
        ("getOrder", json!({"path_id": ""}), "path_id"),
        ("getOrder", json!({"path_id": "7", "X-Reason": "a\r\nHost: b"}), "X-Reason"),
        ("getOrder", json!({"path_id": "7", "Authorization": "x"}), "Authorization"),
        ("putOrder", json!({"id": "7", "count": 0}), "count"),
        ("putOrder", json!({"id": "7", "count": 1, "parent": {}}), "parent.count"),
    ];
    for (id, arguments, field) in cases {
        assert_eq!(field_at_fault(locus.call(operation(id), arguments).await), field);
    }
    assert!(world.lab.web().requests().iter().all(|request| !request.path.starts_with("/v1")));
}

#[tokio::test]
async fn an_error_status_and_a_file_are_results() {
    let (world, locus) = serving(SHOP_API).await;
    let reply_with = async |response| {
        world.lab.web().serve("https://shop.test/v1/orders/7", response).unwrap();
        locus.call(operation("getOrder"), json!({"path_id": "7"})).await.unwrap()
    };
    let refused = reply_with(Response::ok("text/plain", "closed").status(409)).await;
    assert_eq!((refused.is_error, refused.text().as_str()), (true, "HTTP 409 Conflict\nclosed"));
    let latin = reply_with(Response::ok("text/plain; charset=latin1", &b"caf\xe9"[..])).await;
    assert_eq!(latin.text(), "café");
    let file = reply_with(Response::ok("application/pdf", &b"%PDF\xff"[..])).await;
    assert_eq!(file.content[0]["resource"]["blob"], "JVBERv8=");
}

#[tokio::test]
async fn swagger_has_its_own_way_to_say_the_same() {
    let note = json!({"name": "note", "in": "formData", "type": "string", "required": true});
    let ids = json!({"name": "ids", "in": "query", "type": "array", "items": {"type": "integer"}});
    let order = json!({"name": "order", "in": "body", "schema": {"$ref": "#/definitions/Order"}});
    let description = json!({
        "swagger": "2.0", "info": {"title": "shop"}, "host": "shop.test", "basePath": "/v1",
        "paths": {"/orders": {"post": {"parameters": [ids, order]}, "put": {"parameters": [note]}}},
        "definitions": {"Order": {"properties": {"count": {"type": "integer"}}}},
    });
    let (world, locus) = serving(&description.to_string()).await;
    let sent = request(&world, &locus, "POST /orders", json!({"ids": [1, 2], "count": 3})).await;
    assert_eq!(
        (sent.path.as_str(), &sent.body[..]),
        ("/v1/orders?ids=1%2C2", &br#"{"count":3}"#[..])
    );
    let sent = request(&world, &locus, "PUT /orders", json!({"note": "a&b"})).await;
    assert_eq!(sent.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(sent.body, "note=a%26b");
}

#[tokio::test]
async fn a_configured_api_is_read_from_its_description_and_never_called_at_its_sandbox() {
    let (world, _) = serving(SHOP_API).await;
    let agent = ConfiguredAgent::at("shop", DESCRIPTION).unwrap().protocol(Protocol::OpenApi);
    let locus = world.builder().agent(agent).build().unwrap();
    let hit = search(&locus, "read an order").await.tools.remove(0);
    assert_eq!((hit.tool.name.as_str(), hit.agent.endpoints.len()), ("getOrder", 1));
    assert_eq!(locus.call(&hit, json!({"path_id": "7"})).await.unwrap().status, Some(200));
}

#[test]
fn references_cannot_make_the_tools_much_larger_than_their_description() {
    let fields = (0..2000).map(|number| (format!("field{number}"), json!({"type": "string"})));
    let big = json!({"type": "object", "properties": fields.collect::<Value>()});
    let body =
        json!({"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Big"}}}});
    let paths = (0..2000)
        .map(|number| (format!("/{number}/{{id}}"), json!({"post": {"requestBody": body}})));
    let description = json!({
        "openapi": "3.1.0", "info": {"title": "big"}, "servers": [{"url": "https://shop.test"}],
        "paths": paths.collect::<Value>(), "components": {"schemas": {"Big": big}},
    })
    .to_string();
    let found = inspect(description.as_bytes(), None);
    let tools = &found.agents[0].tools;
    let bytes: usize =
        tools.iter().map(|it| it.input_schema.as_ref().unwrap().as_str().len()).sum();
    assert_eq!((tools.len(), found.is_partial()), (2000, false));
    assert!(bytes < 20 * description.len(), "{bytes}");
    assert_eq!(tools[1999].input_schema.as_ref().unwrap().to_value()["required"], json!(["id"]));
}

#[test]
fn a_flaw_in_a_schema_costs_no_operation() {
    let description = r##"{"openapi": "3.0.0", "info": {"title": "odd"}, "servers": [{"url": "https://shop.test"}],
        "paths": {"/a": {"get": {"operationId": "a", "parameters": [{"$ref": "other.json#/p"}, 7,
            {"name": "n", "in": "query", "schema": {"$ref": "#/components/schemas/N"}}]}}},
        "components": {"schemas": {"N": {"type": "number", "maximum": 1.79769313486232E+308}}}}"##;
    let schema = schema_of(description, "a");
    assert_eq!(
        (&schema["$defs"]["N"], &schema["additionalProperties"]),
        (&json!({}), &Value::Null)
    );
}

fn api_with(path: &str, operation: Value) -> String {
    let id = json!({"type": "string", "readOnly": true});
    let base =
        json!({"properties": {"id": {"$ref": "#/components/schemas/Id"}}, "required": ["id"]});
    json!({
        "openapi": "3.1.0", "info": {"title": "shop"}, "servers": [{"url": "https://shop.test/v1"}],
        "paths": {path: {"post": operation}}, "components": {"schemas": {"Id": id, "Base": base}},
    })
    .to_string()
}

#[tokio::test]
async fn a_path_is_sent_as_it_is_written_and_its_values_are_encoded() {
    let cases = [
        ("/orders/{id}", json!({"id": "..\n"}), Some("/v1/orders/..%0A")),
        ("/orders/{id}", json!({"id": "\t"}), Some("/v1/orders/%09")),
        ("/orders/{id}", json!({"id": "%2e%2e"}), Some("/v1/orders/%252e%252e")),
        ("/orders/{id}", json!({"id": 1.0}), Some("/v1/orders/1")),
        ("/a%20b", json!({}), Some("/v1/a%20b")),
        ("/orders?kind=new#again", json!({}), Some("/v1/orders?kind=new")),
        ("/b?uploads", json!({}), Some("/v1/b?uploads")),
        ("/find?q={term}", json!({"term": "x&y"}), Some("/v1/find?q=x%26y")),
        ("/%2e%2e/admin", json!({}), None),
        ("/.\t./admin", json!({}), None),
        ("/..\\admin\\x", json!({}), None),
    ];
    for (path, arguments, expected) in cases {
        let (world, locus) = serving(&api_with(path, json!({"operationId": "it"}))).await;
        let result = locus.call(operation("it"), arguments).await;
        let sent = world.lab.web().requests().into_iter().find(|it| it.method == "POST");
        assert_eq!(sent.as_ref().map(|it| it.path.as_str()), expected, "{path}: {result:?}");
        assert!(sent.is_none_or(|it| it.header("content-length") == Some("0")));
    }
}

#[test]
fn a_body_has_the_fields_beside_its_reference_and_those_that_are_only_required() {
    let schema =
        json!({"$ref": "#/components/schemas/Base", "properties": {"a": {}}, "required": ["z"]});
    let body = json!({"content": {"application/json": {"schema": schema}}});
    let schema = schema_of(&api_with("/", json!({"operationId": "it", "requestBody": body})), "it");
    assert_eq!(schema["properties"], json!({"a": {}, "z": {}}));
    assert_eq!(schema["required"], json!(["z"]));

    let clashing = api_with("/{z}", json!({"operationId": "it", "requestBody": body}));
    assert!(schema_of(&clashing, "it")["properties"]["body"].is_object());
}

#[tokio::test]
async fn a_configured_key_fills_its_header_parameter() {
    let key = json!({"name": "X-API-Key", "in": "header", "required": true});
    let description = api_with("/orders", json!({"operationId": "it", "parameters": [key]}));
    let (world, _) = serving(&description).await;
    let agent = ConfiguredAgent::at(SHOP, DESCRIPTION).unwrap().protocol(Protocol::OpenApi);
    let agent = agent.credential(Credential::api_key("x-api-key", "s3cret").unwrap());
    let locus = world.builder().agent(agent).build().unwrap();
    for arguments in [json!({}), json!({"X-API-Key": "a guess"})] {
        let sent = request(&world, &locus, "it", arguments).await;
        assert_eq!(sent.header("x-api-key"), Some("s3cret"));
    }
}

#[tokio::test]
async fn a_filter_does_not_send_an_operation_to_anothers_server() {
    let own = json!({"operationId": "own", "servers": [{"url": "https://shop.test/own"}]});
    let mut description: Value = api_with("/orders", json!({"operationId": "it"})).parse().unwrap();
    description["paths"]["/other"] = json!({"get": own});
    let (world, locus) = serving(&description.to_string()).await;
    locus.call(ToolRef::new(query(SHOP).capability("own"), "it"), json!({})).await.unwrap();
    assert_eq!(world.lab.web().requests().pop().unwrap().path, "/v1/orders");
}

#[tokio::test]
async fn a_reply_without_a_body_gives_its_location() {
    let (world, locus) = serving(SHOP_API).await;
    let created = Response::redirect(201, "/v1/orders/8");
    world.lab.web().serve("https://shop.test/v1/orders", created).unwrap();
    let result = locus.call(operation("addOrders"), json!({"body": []})).await.unwrap();
    assert!(!result.is_error && result.text().ends_with("Location: /orders/8"), "{result:?}");
}

#[tokio::test]
async fn a_new_process_uses_a_configured_apis_fresh_copy() {
    let (world, _) = serving(SHOP_API).await;
    for _ in 0..2 {
        let agent = ConfiguredAgent::at("shop", DESCRIPTION).unwrap().protocol(Protocol::OpenApi);
        let locus = world.builder().store(world.store()).agent(agent).build().unwrap();
        let found = locus.discover(&query("shop")).await.unwrap();
        let operation = Operation::find(&found.agents[0], "getOrder").await.unwrap();
        assert_eq!(operation.path, "/orders/{id}");
        locus.shutdown().await.unwrap();
    }
    assert_eq!(world.lab.web().requests().len(), 1);
}
