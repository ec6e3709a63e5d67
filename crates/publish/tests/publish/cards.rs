//! Agents that have a card or description of their own, in a file or on their server.

use agent_locus::{Clock as _, MinTrust};
use agent_locus_lab::{Response, SigningKey};
use agent_locus_publish::Publication;
use serde_json::{Value, json};

use crate::site::*;

const OLD_CARD: &str = r#"{
    "protocolVersion": "0.3.0", "name": "Front Desk", "description": "Greets", "version": "2.1",
    "url": "http://0.0.0.0:9000/a2a", "preferredTransport": "HTTP+JSON", "capabilities": {"streaming": true},
    "skills": [{"id": "greet", "name": "Greet", "description": "Says hello", "tags": ["polite"]}]
}"#;
const API: &str = "openapi: 3.1.0
info: {title: Orders, version: 1.0.0}
servers: [{url: 'https://agents.shop.test/v1'}, {url: 'https://sandbox.shop.test/v1'}]
paths:
  /orders:
    get:
      operationId: listOrders
      responses: {200: {description: Found}}
";
const DESK: &str = "[[agents]]\nname = \"desk\"\nprotocol = \"a2a\"\nendpoints = [\"https://agents.shop.test/a2a\"]\n";
const ORDERS: &str = "[[agents]]\nname = \"orders\"\nprotocol = \"openapi\"\n";

#[tokio::test]
async fn a_card_keeps_its_skills_and_binding_and_gets_the_public_endpoint() {
    let mut site = Site::new().await;
    site.write("card.json", OLD_CARD);
    site.deploy(&[SIGNED, DESK, "card = \"card.json\"\n"]).await;
    assert_eq!(site.faults().await, NO_FAULTS);
    assert!(!site.files().values().any(|file| file.contains("0.0.0.0")));
    assert_eq!(site.json("agent-card.json")["capabilities"], json!({"streaming": true}));

    for source in ["dns-aid", "a2a"] {
        let query = shop().source(source).min_trust(MinTrust::Signed).capability("polite");
        let agent = site.locus().discover(&query).await.unwrap().agents[0].clone();
        let endpoint = &agent.endpoints[0];
        assert_eq!(
            (
                endpoint.url.as_str(),
                endpoint.binding.as_ref().unwrap().as_str(),
                endpoint.protocol_version.as_deref()
            ),
            ("https://agents.shop.test/a2a", "HTTP+JSON", Some("0.3"))
        );
    }
}

#[tokio::test]
async fn a_cards_own_signature_stays_unless_the_manifest_changes_the_card() {
    let site = Site::new().await;
    let card: Value =
        OLD_CARD.replace("http://0.0.0.0:9000", "https://agents.shop.test").parse().unwrap();
    let card =
        SigningKey::es256("own").unwrap().sign_card(card, "https://shop.test/own.json").unwrap();
    site.write("card.json", card.to_string());
    let first_signature = || site.json("agent-card.json")["signatures"][0].clone();

    site.publish(&[UNSIGNED, DESK, "card = \"card.json\"\n"]);
    assert_eq!(site.json("agent-card.json"), card);
    site.publish(&[SIGNED, DESK, "card = \"card.json\"\n"]);
    assert_eq!(first_signature(), card["signatures"][0]);

    let changed = site.publish(&[SIGNED, DESK, "card = \"card.json\"\ndescription = \"New\"\n"]);
    assert!(changed.notes()[0].contains("own signatures are left out"));
    assert_ne!(first_signature(), card["signatures"][0]);
}

#[tokio::test]
async fn an_api_is_published_at_its_first_server_and_can_be_called() {
    let mut site = Site::new().await;
    site.write("api.yaml", API);
    site.lab.publish_host("sandbox.shop.test").unwrap();
    site.lab.web().serve("https://agents.shop.test/v1/orders", Response::json("[7]")).unwrap();
    site.deploy(&[SIGNED, ORDERS, "openapi = \"api.yaml\"\n"]).await;
    assert_eq!(site.faults().await, NO_FAULTS);
    assert!(!site.files()["records.zone"].contains("sandbox"));

    let locus = site.locus();
    assert_eq!(
        locus.resolve(&shop().capability("listOrders")).await.unwrap().url(),
        "https://agents.shop.test/v1"
    );
    let tool = agent_locus::ToolRef::new(shop(), "listOrders");
    assert_eq!(locus.call(tool, json!({})).await.unwrap().text(), "[7]");
}

#[tokio::test]
async fn an_mcp_card_keeps_its_headers_at_every_endpoint() {
    let site = Site::new().await;
    let remote =
        json!({"type": "sse", "url": "http://localhost/sse", "headers": [{"name": "X-Key"}]});
    site.write(
        "card.json",
        json!({"name": "test.shop/billing", "version": "3", "remotes": [remote]}).to_string(),
    );
    site.publish(&[UNSIGNED, BILLING, "card = \"card.json\"\n"]);
    let expected = json!([{"type": "sse", "url": "https://agents.shop.test/mcp", "headers": [{"name": "X-Key"}]}]);
    assert_eq!(site.json("mcp/server-card.json")["remotes"], expected);
}

#[tokio::test]
async fn a_cards_private_endpoints_are_not_published() {
    let site = Site::new().await;
    let mut card: Value = OLD_CARD.parse().unwrap();
    card["additionalInterfaces"] = json!([
        {"url": "https://agents.shop.test/a2a", "transport": "JSONRPC"},
        {"url": "https://agents.shop.test/a2a?token=hunter2", "transport": "HTTP+JSON"},
        {"url": "10.0.0.7:50051", "transport": "GRPC"},
        {"url": "grpc.shop.test:443", "transport": "GRPC"},
    ]);
    site.write("card.json", card.to_string());
    site.publish(&[
        SIGNED,
        "[[agents]]\nname = \"desk\"\nprotocol = \"a2a\"\ncard = \"card.json\"\n",
    ]);
    let published: String = site.files().into_values().collect();
    assert!(["0.0.0.0", "hunter2", "10.0.0.7"].iter().all(|it| !published.contains(it)));
    assert!(published.contains("grpc.shop.test"));

    let remote = |url, header| json!({"type": "sse", "url": url, "headers": [{"name": header}]});
    let public = remote("https://agents.shop.test/mcp", "X-Tenant");
    let remotes = json!([remote("http://10.0.0.7/mcp", "X-Internal"), public]);
    site.write("card.json", json!({"name": "test.shop/billing", "remotes": remotes}).to_string());
    site.publish(&[
        SIGNED,
        "[[agents]]\nname = \"billing\"\nprotocol = \"mcp\"\ncard = \"card.json\"\n",
    ]);
    assert_eq!(site.json("mcp/server-card.json")["remotes"], json!([public]));
}

#[tokio::test]
async fn what_the_manifest_says_is_put_in_the_card_or_is_a_mistake() {
    let site = Site::new().await;
    site.write("api.yaml", API.replace("1.0.0", "1.10"));
    site.publish(&[UNSIGNED, ORDERS, "openapi = \"api.yaml\"\ndescription = \"New\"\n"]);
    let info = json!({"title": "Orders", "version": "1.10", "description": "New"});
    assert_eq!(site.json("agents/orders/openapi.json")["info"], info);

    let mut card: Value = OLD_CARD.parse().unwrap();
    card["skills"] = json!([]);
    site.write("card.json", card.to_string());
    site.publish(&[UNSIGNED, CONCIERGE, "card = \"card.json\"\n"]);
    let published = site.json("agent-card.json");
    assert_eq!(published["skills"][0]["id"], "chat");
    assert!(published["securitySchemes"]["bearer"].is_object());

    card["securitySchemes"] = json!({"key": {"type": "apiKey", "in": "header", "name": "X-Key"}});
    card["security"] = json!([{"key": []}]);
    let moved = json!({"name": "billing", "tools": [], "endpoint": "http://localhost/mcp"});
    for (agent, card, cause) in
        [(CONCIERGE, card, "another kind of auth"), (BILLING, moved, "another endpoint")]
    {
        site.write("card.json", card.to_string());
        let error =
            site.try_publish([UNSIGNED, agent, "card = \"card.json\"\n"].concat()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn running_servers_fill_in_the_capabilities() {
    let mut site = Site::new().await;
    let web = site.lab.web();
    web.serve("https://agents.shop.test/.well-known/agent-card.json", Response::json(OLD_CARD))
        .unwrap();
    web.serve("https://agents.shop.test/openapi.json", Response::ok("application/yaml", API))
        .unwrap();
    let billing = BILLING.replace("capabilities = [\"invoice\"]\n", "");
    let text = [SIGNED, &billing, DESK, ORDERS, "endpoints = [\"https://agents.shop.test/v1\"]\n"]
        .concat();

    let mut manifest = site.manifest(&text).unwrap();
    manifest.probe(site.locus().network()).await.unwrap();
    Publication::write(&manifest, site.path("out"), site.clock.now()).unwrap();
    site.serve_files();
    site.serve_records().await;
    assert_eq!(site.faults().await, NO_FAULTS);
    let found = site.locus().discover(&shop().source("dns-aid")).await.unwrap();
    let capabilities: Vec<_> = found.agents.iter().map(|it| it.capabilities.join(",")).collect();
    assert_eq!(capabilities, ["invoice", "greet", "listOrders"]);
}

#[tokio::test]
async fn a_server_that_does_not_say_is_an_error_and_another_agents_card_is_not_taken() {
    let site = Site::new().await;
    let others = OLD_CARD.replace("9000/a2a", "9000/other");
    site.lab
        .web()
        .serve("https://agents.shop.test/.well-known/agent-card.json", Response::json(others))
        .unwrap();
    site.lab.web().serve("https://agents.shop.test/mcp", Response::new(503)).unwrap();
    for agent in [DESK, &BILLING.replace("capabilities = [\"invoice\"]\n", "")] {
        let mut manifest = site.manifest([UNSIGNED, agent].concat()).unwrap();
        let error = manifest.probe(site.locus().network()).await.unwrap_err().to_string();
        assert!(error.contains("line 3: its server did not say"), "{error}");
    }
}
