//! How a token is given and presented.

use reqwest::Method;
use serde_json::json;

use super::{OPERATOR, echo_agent, get_as, nothing, refusal, stage_with, with_token};
use crate::stage::{Running, Stage, json};

async fn call(server: &Running, headers: &[(&str, &str)]) -> reqwest::Response {
    let mut request = server.request(Method::GET, "/agents/echo");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    request.send().await.unwrap()
}

#[tokio::test]
async fn a_request_without_the_token_is_challenged_and_reaches_no_agent() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let wrong: [&[_]; 7] = [
        &[],
        &[("authorization", "Bearer")],
        &[("authorization", "Bearer operator-toke")],
        &[("authorization", "Bearer OPERATOR-TOKEN")],
        &[("authorization", "Basic operator-token")],
        &[("locus-token", "")],
        &[("locus-token", "wrong"), ("authorization", "Bearer operator-token")],
    ];
    for headers in wrong {
        let response = call(&server, headers).await;

        assert_eq!(response.status(), 401, "{headers:?}");
        assert_eq!(response.headers()["www-authenticate"], "Bearer realm=\"locus\"");
        assert!(!response.text().await.unwrap().contains("operator-"));
    }
    for path in ["/metrics", "/mcp", "/search", "/v1/skills", "/v1/events"] {
        assert_eq!(server.get(path).await.status(), 401, "{path}");
    }
    assert_eq!(server.get("/readyz").await.status(), 200);
    let requests = stage.lab.web().requests();
    assert!(!requests.iter().any(|it| it.method == Method::GET && it.path == "/echo"));
}

#[tokio::test]
async fn a_token_is_never_passed_upstream() {
    let stage = stage_with(&echo_agent("echo")).await;
    let server = stage.serve_with(with_token()).await.unwrap();
    let right: [&[_]; 6] = [
        &[("authorization", "Bearer operator-token")],
        &[("authorization", "bearer  operator-token")],
        &[("locus-token", OPERATOR)],
        &[("locus-token", OPERATOR), ("locus-token", OPERATOR)],
        &[("locus-token", OPERATOR), ("authorization", "Bearer operator-token")],
        &[("authorization", "Bearer own"), ("authorization", "Bearer operator-token")],
    ];
    for headers in right {
        assert_eq!(json(call(&server, headers).await).await, nothing(), "{headers:?}");
    }
}

#[tokio::test]
async fn a_caller_can_send_its_own_authorization() {
    let stage = stage_with(&echo_agent("echo")).await;
    let own = ("authorization", "Bearer own");
    let expected = json!({"authorization": "Bearer own"});

    let server = stage.serve_with(with_token()).await.unwrap();
    assert_eq!(json(call(&server, &[("locus-token", OPERATOR), own]).await).await, expected);

    let open = stage.serve().await;
    assert_eq!(json(call(&open, &[own]).await).await, expected);
    // Whoever sends one expects some scope, which the operator's may not be.
    assert_eq!(call(&open, &[("locus-token", OPERATOR)]).await.status(), 401);
}

#[tokio::test]
async fn a_token_file_may_be_saved_by_any_editor() {
    let stage = Stage::new().await;
    let utf_16 = "\u{feff}a/b+c==\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["a/b+c==", "a/b+c==\n", "\u{feff}a/b+c== \r\n", "\n\ta/b+c==\n\n"];
    for content in texts.map(Vec::from).into_iter().chain([utf_16]) {
        stage.write("token", &content);
        let mut options = Stage::options();
        options.token_file = Some(stage.path("token"));
        let server = stage.serve_with(options).await.unwrap();

        assert_eq!(get_as(&server, "a/b+c==", "/metrics").await.status(), 200, "{content:?}");
    }
}

#[tokio::test]
async fn a_token_file_with_anything_else_is_refused_and_not_quoted() {
    let stage = Stage::new().await;
    let long = "s3cret".repeat(20_000);
    let cases = [
        (" \n", "is empty"),
        ("\"s3cret\"", "one token"),
        ("LOCUS_TOKEN=s3cret", "one token"),
        ("# ours\ns3cret", "one token"),
        ("s3cret\ns3cret", "one token"),
        ("Bearer s3cret", "one token"),
        (&long, "too long"),
    ];
    for (content, cause) in cases {
        stage.write("token", content);
        let mut options = Stage::options();
        options.token_file = Some(stage.path("token"));

        let error = refusal(&stage, options).await;

        assert!(error.starts_with("--token-file: ") && error.contains(cause), "{error}");
        assert!(!error.contains("s3cret"), "{error}");
    }
}
