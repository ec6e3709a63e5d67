//! `/v1/resolve`, `/v1/discover` and `/v1/search`

use agent_locus_lab::{DnsAidAgent, DnsFault, OldEndpoint, Response};
use reqwest::Method;
use serde_json::json;

use super::{each, get, post, read, sorted};
use crate::stage::{CONFIG, Stage};

const DRAFT: &str = "/v1/resolve?target=shop.test&capability=draft";

#[tokio::test]
async fn a_second_resolve_is_hot_and_asks_nobody() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    let (status, first) = get(&server, DRAFT).await;
    stage.lab.stop().await;
    let again = server.get(DRAFT).await;

    assert_eq!((status, &first["tier"]), (200, &json!("cold")));
    assert_eq!(each(&first["agents"], "name"), ["a1"]);
    assert!(first["elapsed_ms"].is_f64());
    assert_eq!(again.headers()["content-type"], "application/json");
    assert_eq!(again.headers()["cache-control"], "no-store");
    let (_, again) = read(again).await;
    assert_eq!((&again["tier"], &again["endpoint"]), (&json!("hot"), &first["endpoint"]));
}

#[tokio::test]
async fn get_and_post_take_the_same_filters() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    let path = "/v1/discover?target=shop.test&realm=prod&transport=mcp&deadline-ms=9000";
    let (_, by_get) = get(&server, path).await;
    let body =
        json!({ "target": "shop.test", "realm": "prod", "transport": "mcp", "deadline_ms": 9000 });
    let (_, by_post) = post(&server, "/v1/discover", body).await;

    assert_eq!(sorted(each(&by_get["agents"], "name")), ["a0", "a2"]);
    assert_eq!(by_get["agents"], by_post["agents"]);
}

#[tokio::test]
async fn no_match_differs_from_a_failure() {
    let stage = Stage::new().await;
    let server = stage.serve().await;

    let (status, none) = get(&server, "/v1/resolve?target=shop.test&realm=moon").await;
    assert_eq!((status, &none["conclusive"]), (404, &json!(true)));
    assert_eq!(each(&none["removed"], "filter"), ["realm"]);
    let (status, none) = get(&server, "/v1/discover?target=shop.test&realm=moon").await;
    assert_eq!((status, &none["agents"]), (200, &json!([])));

    stage.lab.dns().fail_all(DnsFault::ServFail);
    for path in ["/v1/resolve?target=other.test", "/v1/discover?target=other.test"] {
        let (status, unknown) = get(&server, path).await;
        assert_eq!((status, &unknown["conclusive"]), (502, &json!(false)));
        assert_ne!(unknown["problems"], json!([]));
    }
}

#[tokio::test]
async fn cache_control_limits_the_age_of_an_answer() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    let resolve = async |more: &str, directives: &str| {
        let request = server.request(Method::GET, &format!("{DRAFT}{more}"));
        read(request.header("cache-control", directives).send().await.unwrap()).await
    };
    get(&server, DRAFT).await;

    let strict = [
        ("", "max-age=0"),
        ("", "No-Cache"),
        ("", "no-transform, max-age=600, max-age=\"0\""),
        ("&max_age=600", "max-age=0"),
        ("&max_age=0", "max-age=600"),
    ];
    for (number, (more, directives)) in strict.into_iter().enumerate() {
        let moved = stage.lab.move_agent(
            "shop.test",
            "a1",
            &format!("h{number}.shop.test"),
            OldEndpoint::NotFound,
        );
        let moved = moved.unwrap();
        for lenient in ["max-age=600", "max-age=99999999999999999999", "no-transform"] {
            assert_ne!(resolve("", lenient).await.1["endpoint"]["url"], moved);
        }
        assert_eq!(resolve(more, directives).await.1["endpoint"]["url"], moved, "{directives}");
    }
    let (status, problem) = resolve("", "max-age=soon").await;
    assert_eq!(status, 400);
    assert!(problem["detail"].as_str().unwrap().contains("Cache-Control"));
}

#[tokio::test]
async fn a_search_ranks_what_is_known_and_resolve_confirms_it() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    assert_eq!(get(&server, "/v1/search?text=review").await.1["agents"], json!([]));
    get(&server, "/v1/discover?target=shop.test").await;

    let (status, hits) = get(&server, "/v1/search?text=review").await;
    let (_, limited) = post(&server, "/v1/search", json!({ "limit": 3 })).await;
    let (_, skill) = get(&server, "/v1/resolve?capability=review").await;

    assert_eq!((status, each(&hits["agents"], "name")), (200, vec!["a2"]));
    assert_eq!(each(&hits["agents"], "owner"), ["shop.test"]);
    assert_eq!(each(&limited["agents"], "name").len(), 3);
    assert_eq!(each(&skill["agents"], "name"), ["a2"]);
}

#[tokio::test]
async fn a_search_gives_tools_on_request() {
    let stage = Stage::new().await;
    let server = stage.serve().await;
    get(&server, "/v1/discover?target=shop.test").await;

    let (status, found) = get(&server, "/v1/search?text=review&tools=true").await;
    let (refused, _) = get(&server, "/v1/search?text=review&probe=true").await;

    assert_eq!((status, each(&found["tools"], "name")), (200, vec!["review"]));
    assert_eq!(each(&found["tools"], "agent"), ["shop.test,name=a2,transport=mcp"]);
    assert_eq!(refused, 400);
}

#[tokio::test]
async fn a_search_that_waits_for_a_registry_holds_up_nothing_and_may_be_inconclusive() {
    let stage = Stage::new().await;
    stage.lab.publish_document("https://find.test/search", Response::new(500)).unwrap();
    stage.write(CONFIG, r#"registries = ["ard=https://find.test"]"#);
    let server = stage.serve().await;
    let hold = stage.lab.web().hold("find.test").unwrap();

    let (search, resolve) = tokio::join!(get(&server, "/v1/search?text=ledger"), async {
        hold.reached().await;
        let resolved = get(&server, DRAFT).await;
        hold.release();
        resolved
    });

    assert_eq!((search.0, resolve.0), (502, 200));
}

#[tokio::test]
async fn a_publishers_control_characters_are_escaped() {
    let stage = Stage::new().await;
    let agent = DnsAidAgent::new("odd", "mcp").descriptor_field("description", "a\u{202e}b");
    stage.lab.publish("shop.test", agent).unwrap();
    let server = stage.serve().await;

    let response = server.get("/v1/resolve?target=shop.test&name=odd").await;

    assert!(response.text().await.unwrap().contains(r"a\u202eb"));
}
