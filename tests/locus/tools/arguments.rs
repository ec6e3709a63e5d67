//! Arguments are checked before anything is sent.

use super::*;

async fn with_schema(schema: Value) -> (World, Locus) {
    let world = with_documents().await;
    let tool = json!({"name": "bill", "inputSchema": schema});
    server(Era::Modern, [tool]).serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();
    (world, locus)
}

#[tokio::test]
async fn the_message_names_the_field_and_not_its_value() {
    let line = json!({"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]});
    let (world, locus) = with_schema(json!({
        "type": "object", "required": ["to"], "additionalProperties": false, "$defs": {"line": line},
        "properties": {
            "to": {"type": "string", "format": "email"},
            "unit": {"enum": ["eur", "usd"]},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        },
    }))
    .await;
    let cases = [
        (json!({}), "to", "it is required"),
        (json!({"to": 7}), "to", "string"),
        (json!({"to": "a", "unit": "s3cret"}), "unit", "eur"),
        (
            json!({"to": "a", "lines": [{"amount": 1}, {"amount": "s3cret"}]}),
            "lines[1].amount",
            "number",
        ),
        (json!({"to": "a", "lines": [{}]}), "lines[0].amount", "it is required"),
        (json!({"to": "a", "units": 1}), "units", "there are to, unit, lines"),
        (json!(["a"]), "", "not a JSON object"),
    ];
    for (arguments, field, words) in cases {
        let result = locus.call("bill", arguments).await;
        let message = result.as_ref().unwrap_err().to_string();
        assert!(message.contains(field) && message.contains(words), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
        assert_eq!(field_at_fault(result), field);
    }
    assert_eq!(requests_for(&world, "tools/call"), 0);
    assert!(locus.call("bill", json!({"to": "no address"})).await.is_ok());
}

#[tokio::test]
async fn a_schema_that_cannot_be_used_leaves_the_check_to_the_server() {
    let mut doubling = serde_json::Map::new();
    for level in 0..60 {
        let next = json!({"$ref": format!("#/$defs/d{}", level + 1)});
        doubling.insert(format!("d{level}"), json!({"anyOf": [next, next]}));
    }
    doubling.insert("d60".into(), json!({"type": "string"}));
    let properties = [
        json!({"$ref": "https://corp.test/schema.json"}),
        json!({"type": "no such type"}),
        json!({"$ref": "#/properties/id"}),
        json!({"$ref": "#/$defs/d0"}),
    ];
    for id in properties {
        let schema = json!({"type": "object", "properties": {"id": id}, "$defs": doubling});
        let (world, locus) = with_schema(schema).await;
        assert!(locus.call("bill", json!({"id": 7})).await.is_ok(), "{id}");
        assert!(world.lab.web().requests().iter().all(|request| request.path != "/schema.json"));
    }
}

#[tokio::test]
async fn arguments_are_refused_only_by_a_fresh_schema() {
    let world = with_documents().await;
    let serve =
        |tool| server(Era::Modern, [tool]).ttl_ms(0).serve(world.lab.web(), DOCUMENTS).unwrap();
    serve(tool("render", ""));
    let locus = configured(&world).build().unwrap();
    for _ in 0..3 {
        locus.call("render", json!({"id": "1"})).await.unwrap();
    }
    let listings = requests_for(&world, "tools/list");
    locus.call("render", json!({"id": "1"})).await.unwrap();
    assert_eq!(requests_for(&world, "tools/list"), listings);

    serve(json!({"name": "render", "inputSchema": {"type": "object"}}));
    assert!(locus.call("render", json!({})).await.is_ok());
}

#[tokio::test]
async fn an_optional_value_is_judged_as_the_type_that_was_meant() {
    let optional = |schema: Value| json!({"anyOf": [schema, {"type": "null"}]});
    let line = json!({"properties": {"amount": optional(json!({"type": "number", "minimum": 0}))}});
    let (_world, locus) = with_schema(json!({"properties": {
        "lines": optional(json!({"type": "array", "items": line})),
        "name": optional(json!({"type": "string", "pattern": r"^\w+$"})),
    }}))
    .await;
    for amount in [json!("x"), json!(-1)] {
        let result = locus.call("bill", json!({"lines": [{"amount": amount}]})).await;
        assert_eq!(field_at_fault(result), "lines[0].amount");
    }
    assert_eq!(field_at_fault(locus.call("bill", json!({"name": "a b"})).await), "name");
    assert!(locus.call("bill", json!({"name": "José"})).await.is_ok());
}
