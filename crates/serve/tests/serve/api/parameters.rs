//! What every operation refuses.

use reqwest::Method;
use serde_json::json;

use super::{get, post, read};
use crate::stage::Stage;

#[tokio::test]
async fn a_bad_parameter_is_named() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    for (path, name) in [
        ("/v1/resolve", "target"),
        ("/v1/resolve?target=*", "target"),
        ("/v1/resolve?capability=", "target"),
        ("/v1/resolve?target=a%20b", "target"),
        ("/v1/resolve?target=shop.test&target=shop.test", "target"),
        ("/v1/resolve?target=shop.test&capabilty=draft", "capabilty"),
        ("/v1/resolve?target=shop.test&max_age=-1", "max_age"),
        ("/v1/resolve?target=shop.test&min_trust=some", "min_trust"),
        ("/v1/resolve?target=shop.test&probe=perhaps", "probe"),
        ("/v1/resolve?target=shop.test&source=gossip", "gossip"),
        ("/v1/discover?realm=prod", "target"),
        ("/v1/discover?target=*", "target"),
        ("/v1/search?limit=0", "limit"),
        ("/v1/search?target=shop.test", "target"),
        ("/v1/search?probe=true", "probe"),
        ("/v1/skills?realm=prod", "realm"),
        ("/v1/events?scope=other", "scope"),
    ] {
        let response = server.get(path).await;
        assert_eq!(response.headers()["content-type"], "application/problem+json", "{path}");
        let (status, problem) = read(response).await;
        assert_eq!((status, &problem["kind"]), (400, &json!("bad-request")), "{path}");
        assert!(problem["detail"].as_str().unwrap().contains(name), "{path}: {problem}");
    }
    assert_eq!(stage.lab.dns().query_count(), 0);
}

#[tokio::test]
async fn text_is_a_number_or_a_switch_only_where_one_is_wanted() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let status =
        async |filter| get(&server, &format!("/v1/resolve?target=shop.test&{filter}")).await.0;

    assert_eq!(status("name=7").await, 404);
    assert_eq!(status("realm=true").await, 404);
    assert_eq!(status("policy_required=false&max-age=7").await, 200);
    assert_eq!(status("capability=draft&capability=review").await, 404);
    assert_ne!(status("min_trust=signed+dnssec").await, 400);
    let typed = json!({ "target": "shop.test", "max_age": "7" });
    assert_eq!(post(&server, "/v1/resolve", typed).await.0, 400);
}

#[tokio::test]
async fn a_request_of_the_wrong_shape_is_refused() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let long = "x".repeat(16 << 10);

    assert_eq!(get(&server, "/v1/nothing").await.0, 404);
    assert_eq!(post(&server, "/v1/resolve", json!(["shop.test"])).await.0, 400);
    assert_eq!(post(&server, "/v1/search?text=draft", json!({})).await.0, 400);
    assert_eq!(post(&server, "/v1/search", json!({ "text": long })).await.0, 413);
    assert_eq!(get(&server, &format!("/v1/search?text={long}")).await.0, 413);
    for (method, path, allowed) in [
        (Method::GET, "/v1/report", "POST"),
        (Method::POST, "/v1/skills", "GET, HEAD"),
        (Method::DELETE, "/v1/resolve", "GET, HEAD, POST"),
    ] {
        let response = server.request(method, path).send().await.unwrap();
        assert_eq!(response.status(), 405);
        assert_eq!(response.headers()["allow"], allowed);
    }
}
