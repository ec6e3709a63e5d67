//! MCP server cards.

use agent_locus_core::{ProblemKind, Protocol};
use agent_locus_lab::{Record, Response};
use agent_locus_search::{Inspection, inspect};
use serde_json::{Value, json};

use crate::world::*;

const URL: &str = "https://shop.test/.well-known/mcp.json";

fn read(card: &Value) -> Inspection {
    inspect(card.to_string().as_bytes(), Some(&URL.parse().unwrap()))
}

#[test]
fn every_shape_names_its_endpoint() {
    let remote = json!({"url": "https://{h}.test/mcp", "variables": {"h": {"default": "shop"}}});
    for card in [
        json!({"name": "till", "remotes": [remote]}),
        json!({"serverInfo": {"name": "till"}, "transport": {"endpoint": "/mcp"}}),
        json!({"name": "till", "serverUrl": "https://shop.test/mcp", "tools": 3}),
        json!({"name": "till", "url": "../mcp", "tools": ["dynamic"]}),
        json!({"name": "till", "mcp_version": "2025-06-18", "endpoint": "https://shop.test/mcp"}),
        json!({"server_name": "till", "endpoints": {"streamable_http": "https://shop.test/mcp"}}),
    ] {
        let [agent] = &read(&card).agents[..] else { panic!("{card}") };
        assert_eq!((agent.name.as_str(), &agent.protocol), ("till", &Protocol::Mcp), "{card}");
        assert_eq!((urls(agent), agent.capabilities.len()), (vec!["https://shop.test/mcp"], 0));
    }
}

#[test]
fn an_address_that_cannot_be_called_is_skipped_with_a_note() {
    for card in [
        json!({"name": "till", "remotes": [{"url": "https://{tenant}.test/mcp"}]}),
        json!({"name": "till", "url": URL, "transport": "http"}),
        json!({"name": "till", "mcp_version": "2025-06-18", "endpoint": "https://notshop.test/"}),
    ] {
        let found = read(&card);
        assert!(found.agents[0].endpoints.is_empty(), "{card}");
        assert_eq!(kinds(&found.problems), [ProblemKind::Malformed]);
    }
}

#[tokio::test]
async fn a_card_is_found_by_path_beside_its_endpoint_and_through_records() {
    let world = World::start().await;
    let card = Response::json(json!({"name": "till", "url": "/mcp", "tools": [{"name": "pay"}]}));
    world.serve(URL, card.clone());
    world.serve("https://shop.test/mcp/server-card", card);
    world.add("_mcp", Record::txt(format!("v=mcp1; url={URL}")));
    world.add("_agent", Record::txt(format!("v=aid1;p=mcp;u={URL}")));

    for (source, target) in
        [("mcp-card", DOMAIN), ("mcp-card", "shop.test/mcp"), ("mcp-dns", DOMAIN), ("aid", DOMAIN)]
    {
        let answer = world.ask(source, &request(target)).await;
        assert_eq!(urls(only(&answer).0), ["https://shop.test/mcp"], "{source}");
        assert_eq!(only(&answer).0.capabilities, ["pay"]);
    }
}

#[tokio::test]
async fn cache_ttl_shortens_a_cards_life_and_cannot_lengthen_it() {
    let world = World::start().await;
    for (stated, fresh_for) in [(20, 20), (u64::MAX, 300)] {
        let card =
            json!({"name": "till", "mcp_version": "1", "endpoint": "/mcp", "cache_ttl": stated});
        world.serve(URL, Response::json(card));
        assert_eq!(only(&world.refresh("mcp-card", DOMAIN).await).1.ttl, secs(fresh_for));
    }
}
