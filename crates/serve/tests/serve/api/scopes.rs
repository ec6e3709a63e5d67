//! One tenant never sees another's data.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{each, next_event, next_message, read};
use crate::stage::{CONFIG, Running, Stage};

const SETTINGS: &str = "
    store = 'store'

    [[scopes]]
    name = 'acme'
    token = 'acme'
    allow = '127.0.0.0/8'
    agents = [{ agent_id = 'ledger', protocol = 'https', endpoint = 'https://shop.test/ledger' }]

    [[scopes]]
    name = 'guest'
    token = 'guest'
    allow = '127.0.0.0/8'
";
const OTHERS: [&str; 2] = ["guest", "operator"];

async fn serve(stage: &Stage) -> Running {
    stage.write(CONFIG, SETTINGS);
    let mut options = Stage::options();
    options.token = Some("operator".into());
    stage.serve_with(options).await.unwrap()
}

async fn send_as(token: &str, request: RequestBuilder) -> Value {
    read(request.bearer_auth(token).send().await.unwrap()).await.1
}

#[tokio::test]
async fn what_one_scope_knows_is_not_listed_searched_or_reported_by_another() {
    let stage = Stage::new().await;
    let server = serve(&stage).await;
    let get = |path| server.request(Method::GET, path);
    let post = |path, body: Value| server.request(Method::POST, path).body(body.to_string());
    let skill = send_as("acme", get("/v1/resolve?target=shop.test&name=a1")).await;
    send_as("acme", get("/v1/resolve?target=ledger")).await;
    let counts = async |token| {
        let search = post("/search", json!({ "query": { "text": "draft ledger" } }));
        let report = json!({ "endpoint": skill["endpoint"]["url"], "outcome": "ok" });
        [
            each(&send_as(token, get("/v1/skills")).await["skills"], "query").len(),
            each(&send_as(token, get("/v1/search")).await["agents"], "name").len(),
            each(&send_as(token, get("/agents")).await["items"], "identifier").len(),
            each(&send_as(token, search).await["results"], "identifier").len(),
            send_as(token, post("/v1/report", report)).await["skills"].as_u64().unwrap() as usize,
        ]
    };

    assert_eq!(counts("acme").await, [2, 2, 2, 2, 1]);
    for token in OTHERS {
        assert_eq!(counts(token).await, [0; 5], "{token}");
    }
}

#[tokio::test]
async fn a_scope_hears_only_its_own_events_until_a_reload() {
    let stage = Stage::new().await;
    let server = serve(&stage).await;
    let resolve = || server.request(Method::GET, "/v1/resolve?target=shop.test");
    let mut streams = Vec::new();
    for token in OTHERS {
        let request = server.request(Method::GET, "/v1/events").bearer_auth(token);
        let mut stream = request.send().await.unwrap();
        next_message(&mut stream).await.unwrap();
        streams.push(stream);
    }

    for token in ["acme", "guest", "operator"] {
        send_as(token, resolve()).await;
    }

    assert_eq!(next_event(&mut streams[0]).await["scope"], "guest");
    assert_eq!(next_event(&mut streams[1]).await["scope"], "");
    stage.write(CONFIG, "store = 'store'");
    for stream in &mut streams {
        assert_eq!(next_message(stream).await, None);
    }
}
