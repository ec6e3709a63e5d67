//! `/openapi.json`. The conformance suite checks the server against it.

use reqwest::Method;
use serde_json::Value;

use super::get;
use crate::stage::Stage;

#[tokio::test]
async fn every_operation_that_is_described_is_served() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let (_, document) = get(&server, "/openapi.json").await;

    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 15);
    for (path, item) in paths {
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let method: Method = method.to_uppercase().parse().unwrap();
            let path = path.replace("{route}", "shop.test,name=nobody");
            let status = server.request(method.clone(), &path).send().await.unwrap().status();
            assert!(!matches!(status.as_u16(), 404 | 405), "{method} {path}: {status}");
        }
    }
}

#[tokio::test]
async fn every_reference_leads_to_a_schema() {
    fn references(value: &Value) -> Vec<&str> {
        match value {
            Value::Object(fields) => {
                fields.values().flat_map(references).chain(value["$ref"].as_str()).collect()
            }
            Value::Array(items) => items.iter().flat_map(references).collect(),
            _ => Vec::new(),
        }
    }
    let stage = Stage::new().await;
    let (_, document) = get(&stage.serve().await, "/openapi.json").await;

    let references = references(&document);

    assert!(references.contains(&"#/components/schemas/Agent"));
    for reference in references {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
    }
}
