//! Which tools and agents a request finds.

use std::sync::Arc;

use agent_locus_lab::DnsAidAgent;
use agent_locus_lab::registries::{Kind, Listing, Registry};

use super::*;

const CARD: &str = "https://shop.test/.well-known/agent-card.json";

fn card(name: &str, description: &str, skills: Value) -> Value {
    json!({
        "name": name, "description": description, "url": "https://shop.test/a2a",
        "protocolVersion": "0.3.0", "skills": skills,
    })
}

fn inline(name: &str, description: &str, skills: Value) -> ConfiguredAgent {
    let mut card = card(name, description, skills);
    card["url"] = format!("https://corp.test/{name}").into();
    ConfiguredAgent::inline(name, card).unwrap()
}

#[tokio::test]
async fn an_agent_ranks_by_its_best_tool() {
    let world = with_documents().await;
    let converter = inline("converter", "Converts currencies", json!([{"id": "convert"}]));
    let locus = configured(&world).agent(converter).build().unwrap();
    let request = about("Who can convert an invoice to PDF?");

    let hits = locus.search(&request).await.unwrap().hits;
    assert_eq!(hits[0].agent.name, "documents");
    assert_eq!(hits[0].tool.as_ref().unwrap().name, "render");
    assert!(hits[0].reason.starts_with(r#""convert", "invoice", "pdf" in its tool render"#));
    assert_eq!(hits.iter().map(|hit| hit.is_relevant).collect::<Vec<_>>(), [true, false]);
    assert_eq!(locus.resolve(&request).await.unwrap().url(), DOCUMENTS);
}

#[tokio::test]
async fn a_hit_has_what_a_caller_needs() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    let found = search(&locus, "invoice as a PDF").await;
    let mut json = json!(found);
    assert!(json["tools"][0]["score"].take().as_f64().unwrap() > 0.0);
    let expected = json!({
        "name": "render", "agent": "documents", "protocol": "mcp", "description": RENDER,
        "input_schema": tool("", "")["inputSchema"], "examples": [], "annotations": {},
        "score": null, "relevant": true,
        "reason": r#""invoice", "pdf" in its description; listed by config, config-probe"#,
    });
    assert_eq!(json["tools"], json!([expected]));
    assert!(found.conclusive && !found.stale);
    assert_eq!(tool_names(&search(&locus, "").await), ["render", "archive"]);
    assert_eq!(tool_names(&search(&locus, "number").await).len(), 2);
    assert!(search(&locus, "weather").await.tools.is_empty());
}

#[tokio::test]
async fn no_match_is_better_than_a_wrong_agent() {
    let world = World::new().await;
    let skills = json!([{"id": "invoice", "description": "Issue an invoice to a customer"}]);
    let billing = inline("billing", "Bills each customer", skills);
    let locus = world.builder().agent(billing).build().unwrap();

    let refused = no_match(locus.resolve(&about("delete the customer database")).await);
    assert!(refused.to_string().contains("billing: it is the nearest match"), "{refused}");
    for request in [
        "invoice a customer",
        "billing",
        "could you issue an invoice today?",
        "an invoice for Acme",
        "invoice 42",
    ] {
        assert_eq!(locus.resolve(&about(request)).await.unwrap().agent().name, "billing");
    }
    no_match(locus.resolve(&about("I want to delete a customer")).await);
    let with_capability = about("delete the customer database").capability("invoice");
    assert!(locus.resolve(&with_capability).await.is_ok());
}

#[tokio::test]
async fn discovered_skills_and_operations_are_searched_and_filtered() {
    let world = World::new().await;
    let skill = json!({"id": "s1", "name": "Forecast", "examples": ["Will it rain in Oslo?"]});
    world.lab.publish_document(CARD, Response::json(card("weather", "", json!([skill])))).unwrap();
    let api = json!({
        "openapi": "3.0.3", "info": {"title": "gauges"}, "servers": [{"url": "https://shop.test/v1"}],
        "paths": {"/gauges": {"get": {"operationId": "listGauges", "summary": "Rain so far"}}},
    });
    world.lab.publish_document("https://shop.test/openapi.json", Response::json(api)).unwrap();
    let locus = world.process();
    locus.discover(&query(SHOP)).await.unwrap();

    let locus = world.restart(locus).await;
    world.lab.reset_logs();
    let mut names = tool_names(&search(&locus, "rain").await).join(" ");
    names.make_ascii_lowercase();
    assert!(names == "s1 listgauges" || names == "listgauges s1", "{names}");
    let found = locus.search_tools(&about("rain").transport(Protocol::A2a)).await.unwrap();
    assert_eq!(tool_names(&found), ["s1"]);
    assert_eq!(found.tools[0].route(), "shop.test,name=weather,transport=a2a");
    assert_eq!(world.packets(), 0);
}

#[tokio::test]
async fn a_registrys_tools_are_found_and_called_at_their_owner() {
    let world = World::new().await;
    let agent = DnsAidAgent::new("documents", "mcp").capabilities(["render"]);
    let url = world.lab.publish(SHOP, agent).unwrap();
    server(Era::Legacy, [tool("render", RENDER)]).serve(world.lab.web(), &url).unwrap();
    let registry =
        Registry::start(&world.lab, Kind::DnsAid, "registry.test", Arc::new(world.clock.clone()))
            .unwrap();
    registry
        .publish(Listing::new(SHOP, "documents", "mcp").endpoint(&url).skill("render"))
        .unwrap();
    let builder = || world.builder().registry(registry.to_string().parse().unwrap());

    let locus = builder().build().unwrap();
    let listed = search(&locus, "render").await;
    assert_eq!(listed.tools[0].tool.input_schema, None);
    assert_eq!(requests_for(&world, "tools/list"), 0);
    assert_eq!(field_at_fault(locus.call(&listed.tools[0], json!({})).await), "id");
    assert!(!locus.call(&listed.tools[0], json!({"id": "7"})).await.unwrap().is_error);

    let locus = builder().build().unwrap();
    let probed = locus.search_tools(&about("render").also("mcp-probe")).await.unwrap();
    assert_eq!(tool_names(&probed), ["render"]);
    assert_eq!(probed.tools[0].tool.description.as_deref(), Some(RENDER));
}

#[tokio::test]
async fn a_publishers_text_is_bounded_and_escaped() {
    let world = with_documents().await;
    let mut huge = tool("shout\u{1b}[2J", &"loud ".repeat(100_000));
    huge["inputSchema"]["description"] = "x".repeat(300_000).into();
    server(Era::Modern, [huge]).serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();

    let found = search(&locus, "loud").await;
    assert_eq!(found.tools[0].tool.description.as_ref().unwrap().len(), 4096);
    assert_eq!(found.tools[0].tool.input_schema, None);
    let reason = &locus.search(&about("loud")).await.unwrap().hits[0].reason;
    let error = locus.call(agent_locus::ToolRef::new(query("documents"), "x"), json!({})).await;
    for text in [reason, &error.unwrap_err().to_string()] {
        assert!(text.contains("shout") && !text.contains('\u{1b}'), "{text}");
    }
}
