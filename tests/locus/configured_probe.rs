//! A configured MCP server is asked for its tools, and is no worse off if that fails.

use std::time::Duration;

use agent_locus::{Builder, ConfiguredAgent, Credential, Locus, Outcome, Protocol, Query};
use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{HttpFault, HttpRequest, Response};
use serde_json::{Value, json};

use crate::world::*;

const FIRST: &str = "https://corp.test/first";
const SECOND_REPLICA: &str = "https://corp.test/second";

fn notes() -> McpServer {
    McpServer::new("notes-server", Era::Legacy).tools(["draft"])
}

fn agent(urls: &[&str]) -> ConfiguredAgent {
    ConfiguredAgent::new("notes", Protocol::Mcp, urls.iter().copied()).unwrap()
}

/// No allowance is given, since the operator has named the origin.
async fn serving(server: fn() -> McpServer) -> (World, Builder) {
    let world = World::new().await;
    world.lab.publish_document("https://corp.test/", Response::new(200)).unwrap();
    for url in [FIRST, SECOND_REPLICA] {
        server().serve(world.lab.web(), url).unwrap();
    }
    let builder = world.guarded().store(world.store());
    (world, builder)
}

fn drafting() -> Query {
    query("notes").capability("draft")
}

#[tokio::test]
async fn its_tools_are_found_by_resolve_discover_and_search() {
    let (_world, builder) = serving(notes).await;
    let locus = builder.agent(agent(&[FIRST])).build().unwrap();

    let hits = locus.search(&Query::anywhere().text("draft")).await.unwrap().hits;
    assert_eq!(hits.iter().map(|hit| hit.agent.name.as_str()).collect::<Vec<_>>(), ["notes"]);
    assert_eq!(locus.resolve(&drafting()).await.unwrap().url(), FIRST);
    assert_eq!(locus.resolve(&Query::anywhere().capability("draft")).await.unwrap().url(), FIRST);
    let found = locus.discover(&query("notes")).await.unwrap();
    assert_eq!(names(&found), ["notes"]);
    assert_eq!(found.agents[0].capabilities, ["draft"]);
    let found = no_match(locus.resolve(&query("notes").capability("print")).await);
    assert_eq!(
        found.removed[0].to_string(),
        "the capability filter removed 1 agent (found: draft)"
    );
}

#[tokio::test]
async fn a_call_that_needs_no_tools_makes_no_handshake() {
    let (world, builder) = serving(notes).await;
    let card = json!({"name": "notes", "endpoint": FIRST, "capabilities": ["print"]});
    let declared = ConfiguredAgent::inline("notes", card).unwrap().protocol(Protocol::Mcp);
    let locus = builder.agent(declared).build().unwrap();

    for asked in [query("notes"), query("notes").capability("print")] {
        let skill = locus.resolve(&asked).await.unwrap();
        locus.report(&skill, Outcome::Unreachable);
        assert_eq!(locus.resolve(&asked).await.unwrap().url(), FIRST);
    }
    no_match(locus.resolve(&query("notes").name("another")).await);
    world.clock.advance(HOUR);
    locus.maintain().await.unwrap();
    locus.shutdown().await.unwrap();
    assert_eq!(world.packets(), 0);
}

#[tokio::test]
async fn another_replica_is_asked_if_one_is_down() {
    for fault in [HttpFault::Status(503), HttpFault::Status(404), HttpFault::Silence] {
        let (world, builder) = serving(notes).await;
        world.lab.web().fail(FIRST, fault).unwrap();
        let locus = builder.agent(agent(&[FIRST, SECOND_REPLICA])).build().unwrap();
        let skill = locus.resolve(&drafting()).await.unwrap();
        assert_eq!(skill.agent().endpoints.len(), 2);
    }
}

/// Replies that do not show that a tool is missing.
fn faults() -> Vec<Response> {
    let mut faults = Vec::from([401, 403, 404, 405, 410, 503].map(Response::new));
    faults.push(Response::new(401).header("www-authenticate", "Bearer"));
    faults.push(Response::ok("text/html", "<p>Back soon</p>"));
    faults
}

async fn assert_is_callable(locus: &Locus) {
    assert_eq!(locus.resolve(&query("notes")).await.unwrap().url(), FIRST);
    let found = locus.discover(&query("notes")).await.unwrap();
    assert_eq!(names(&found), ["notes"]);
    assert!(!found.problems.is_empty());
}

#[tokio::test]
async fn a_failed_probe_is_no_evidence_that_a_tool_is_missing() {
    for fault in faults() {
        let (world, builder) = serving(notes).await;
        world.lab.web().serve(FIRST, fault).unwrap();
        let locus = builder.agent(agent(&[FIRST])).build().unwrap();
        inconclusive(locus.resolve(&drafting()).await);
        inconclusive(locus.search(&Query::anywhere().capability("draft")).await);
        assert_is_callable(&locus).await;

        notes().serve(world.lab.web(), FIRST).unwrap();
        assert!(world.seconds_until(&locus, &drafting(), true).await <= 5);
    }
}

#[tokio::test]
async fn a_failed_probe_keeps_the_last_good_tools() {
    for fault in faults() {
        let (world, builder) = serving(notes).await;
        let locus = builder.agent(agent(&[FIRST])).build().unwrap();
        locus.resolve(&drafting()).await.unwrap();
        world.lab.web().serve(FIRST, fault).unwrap();
        world.live(&locus, 2 * HOUR, 20 * MINUTE, || {}).await;

        locus.report(&locus.resolve(&drafting()).await.unwrap(), Outcome::Unreachable);
        assert_eq!(locus.resolve(&drafting()).await.unwrap().url(), FIRST);
        assert_eq!(
            locus.discover(&query("notes")).await.unwrap().agents[0].capabilities,
            ["draft"]
        );
        assert_is_callable(&locus).await;
    }
}

#[tokio::test]
async fn a_tool_that_the_server_no_longer_lists_is_withdrawn() {
    let (world, builder) = serving(notes).await;
    let locus = builder.agent(agent(&[FIRST])).build().unwrap();
    locus.resolve(&drafting()).await.unwrap();
    let changed = McpServer::new("notes-server", Era::Legacy).tools(["print"]);
    changed.serve(world.lab.web(), FIRST).unwrap();
    no_match(locus.resolve(&drafting().max_age(Duration::ZERO)).await);
}

#[tokio::test]
async fn the_probe_logs_in_and_stores_nothing_that_a_private_credential_fetched() {
    let (world, builder) = serving(|| notes().requiring("sesame")).await;
    let locked = world.guarded().agent(agent(&[FIRST])).build().unwrap();
    let why = inconclusive(locked.resolve(&drafting()).await).to_string();
    assert!(why.contains("wants a login"), "{why}");

    let known = agent(&[FIRST]).credential(Credential::bearer("sesame"));
    let locus = builder.agent(known.clone()).build().unwrap();
    locus.resolve(&drafting()).await.unwrap();
    locus.shutdown().await.unwrap();
    world.lab.web().fail(FIRST, HttpFault::Status(503)).unwrap();
    let restarted = world.guarded().store(world.store()).agent(known).build().unwrap();
    inconclusive(restarted.resolve(&drafting()).await);
}

#[tokio::test]
async fn a_credential_that_the_server_quotes_is_hidden() {
    let (world, builder) = serving(notes).await;
    let refuse = |request: &HttpRequest| {
        let call: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let message = format!("expired: {}", request.header("authorization").unwrap());
        let error = json!({"code": -32001, "message": message});
        Response::json(json!({"jsonrpc": "2.0", "id": call["id"], "error": error}))
    };
    world.lab.web().handle(FIRST, refuse).unwrap();
    let locus = builder.agent(agent(&[FIRST]).credential(Credential::bearer("hunter2")));
    let why = inconclusive(locus.build().unwrap().resolve(&drafting()).await).to_string();
    assert!(why.contains("expired: Bearer [hidden]"), "{why}");
}

#[tokio::test]
async fn a_name_that_is_also_in_the_query_string_is_kept() {
    let (_world, builder) = serving(notes).await;
    let url = format!("{FIRST}?features=database,docs");
    let database = ConfiguredAgent::new("database", Protocol::Mcp, [url]).unwrap();
    let locus = builder.agent(database).build().unwrap();
    locus.resolve(&query("database").name("database").capability("draft")).await.unwrap();
}
