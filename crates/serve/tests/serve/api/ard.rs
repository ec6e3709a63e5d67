//! `/search` and `/agents`

use std::collections::HashSet;
use std::sync::Arc;

use agent_locus_core::SystemClock;
use agent_locus_lab::HttpFault;
use agent_locus_lab::registries::{Kind, Listing, Registry};
use serde_json::{Value, json};

use super::{each, get, post, sorted};
use crate::stage::{CONFIG, Running, Stage};

async fn knowing(stage: &Stage, domain: &str) -> Running {
    let server = stage.serve().await;
    get(&server, &format!("/v1/discover?target={domain}")).await;
    server
}

#[tokio::test]
async fn an_entry_describes_its_agent() {
    let stage = Stage::new().await;
    let server = knowing(&stage, "shop.test").await;

    let (status, page) = post(&server, "/search", json!({ "query": { "text": "review" } })).await;

    assert_eq!((status, each(&page["results"], "displayName")), (200, vec!["a2"]));
    let entry = &page["results"][0];
    assert!(entry["identifier"].as_str().unwrap().starts_with("urn:air:shop.test:mcp:a2-"));
    assert_eq!(entry["type"], "application/mcp-server-card+json");
    assert_eq!(entry["score"], 100);
    assert_eq!(entry["url"], Value::Null);
    let (_, skill) = get(&server, "/v1/resolve?target=shop.test&name=a2").await;
    assert_eq!(entry["data"]["remotes"][0]["url"], skill["endpoint"]["url"]);
}

#[tokio::test]
async fn a_filter_needs_every_key_and_any_value() {
    let stage = Stage::new().await;
    let server = knowing(&stage, "shop.test").await;

    for (filter, names) in [
        (json!({ "type": "application/a2a-agent-card+json" }), vec!["a1", "a3"]),
        (json!({ "capabilities": ["draft", "review"] }), vec!["a1", "a2"]),
        (json!({ "metadata.protocol": ["a2a"], "metadata.realm": ["prod"] }), vec!["a1"]),
        (json!({ "publisher": ["Shop.Test"] }), vec!["a0", "a1", "a2", "a3"]),
        (json!({ "trustManifest.attestations.type": ["SOC2"] }), vec![]),
    ] {
        let query = json!({ "text": "research draft review format", "filter": filter });
        let (_, page) = post(&server, "/search", json!({ "query": query })).await;
        assert_eq!(sorted(each(&page["results"], "displayName")), names, "{filter}");
    }
}

#[tokio::test]
async fn pages_give_each_entry_once() {
    let stage = Stage::new().await;
    let agent = |number| {
        format!(
            "[[agents]]\nagent_id = 'clerk-{number}'\nprotocol = 'https'\n\
             endpoint = 'https://shop.test/{number}'\n"
        )
    };
    // More than are ranked at first.
    stage.write(CONFIG, (0..300).map(agent).collect::<String>());
    let server = stage.serve().await;

    for field in ["results", "items"] {
        let mut seen = HashSet::new();
        let mut token = Some(String::new());
        while let Some(at) = token {
            let (_, page) = if field == "items" {
                get(&server, &format!("/agents?pageSize=500&pageToken={at}")).await
            } else {
                let body =
                    json!({ "query": { "text": "clerk" }, "pageSize": 500, "pageToken": at });
                post(&server, "/search", body).await
            };
            assert_eq!(each(&page[field], "identifier").len(), 100);
            seen.extend(each(&page[field], "identifier").into_iter().map(String::from));
            token = page["pageToken"].as_str().map(String::from);
        }
        assert_eq!(seen.len(), 300, "{field}");
    }
}

#[tokio::test]
async fn federation_decides_which_registries_are_asked() {
    let stage = Stage::new().await;
    for (kind, host) in [(Kind::Ard, "ard"), (Kind::A2a, "a2a")] {
        let registry =
            Registry::start(&stage.lab, kind, &format!("{host}.test"), Arc::new(SystemClock));
        let listing = Listing::new(&format!("{host}.shop.test"), host, "a2a").skill("invoice");
        registry.unwrap().publish(listing).unwrap();
    }
    stage.write(CONFIG, r#"registries = ["ard=https://ard.test", "a2a=https://a2a.test"]"#);
    let server = stage.serve().await;
    let search = async |federation: Value| {
        let body = json!({ "query": { "text": "invoice" }, "federation": federation });
        post(&server, "/search", body).await.1
    };

    assert_eq!(search(json!("none")).await, json!({ "results": [] }));
    assert_eq!(stage.lab.web().request_count(), 0);

    let referring = search(json!("referrals")).await;
    assert_eq!(each(&referring["results"], "displayName"), ["a2a"]);
    assert_eq!(each(&referring["referrals"], "url"), ["https://ard.test/search"]);
    assert_eq!(stage.lab.web().calls("https://ard.test/search").unwrap(), 0);

    let (_, listed) = get(&server, "/agents?pageToken=p50").await;
    assert_eq!((&listed["referrals"], &listed["total"]), (&referring["referrals"], &json!(1)));

    let merged = search(Value::Null).await;
    assert_eq!(sorted(each(&merged["results"], "displayName")), ["a2a", "ard"]);
}

#[tokio::test]
async fn a_configured_server_that_will_not_list_its_tools_fails_no_search() {
    let stage = Stage::new().await;
    let url = "https://shop.test/locked";
    stage.lab.web().fail(url, HttpFault::Status(401)).unwrap();
    stage.write(
        CONFIG,
        format!("[[agents]]\nagent_id = 'crm'\nprotocol = 'mcp'\nendpoint = '{url}'"),
    );
    let server = stage.serve().await;

    let answer = post(&server, "/search", json!({ "query": { "text": "zebra" } })).await;

    assert_eq!(answer, (200, json!({ "results": [] })));
    assert_eq!(get(&server, "/v1/search?text=zebra").await.0, 502);
}

#[tokio::test]
async fn errors_are_in_ards_form() {
    let stage = Stage::new().await;
    stage.write(CONFIG, r#"registries = ["list=missing.csv"]"#);
    let server = stage.serve().await;
    let query = json!({ "text": "draft" });

    for (body, cause) in [
        (json!({}), "query"),
        (json!({ "query": {} }), "text"),
        (json!({ "query": { "text": "draft", "filter": { "tags": 7 } } }), "filter"),
        (json!({ "query": query, "pageSize": 0 }), "pageSize"),
        (json!({ "query": query, "pageToken": "abc" }), "pageToken"),
        (json!({ "query": query, "federation": "all" }), "federation"),
    ] {
        let (status, error) = post(&server, "/search", body).await;
        assert_eq!((status, &error["errorCode"]), (400, &json!("INVALID_ARGUMENT")));
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    let (status, error) = post(&server, "/search", json!({ "query": query })).await;
    assert_eq!((status, &error["errorCode"]), (503, &json!("UNAVAILABLE")));
    let facets = json!({ "resultType": { "facets": [] } });
    assert_eq!(post(&server, "/explore", facets).await.0, 501);
}
