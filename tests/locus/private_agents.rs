//! Agents that the operator names.

use agent_locus::{ConfiguredAgent, Credential, Locus, ProblemKind, Scope};
use agent_locus_lab::{HttpRequest, Response};
use serde_json::{Value, json};

use crate::world::*;

const CARD: &str = "https://corp.test/.well-known/agent-card.json";
const ENDPOINT: &str = "https://corp.test/a2a";

fn thermostat(endpoint: &str) -> ConfiguredAgent {
    let card = json!({"name": "Thermostat", "endpoint": endpoint, "capabilities": ["invoice"]});
    ConfiguredAgent::inline("thermostat-1", card).unwrap()
}

async fn endpoint_of(locus: &Locus, target: &str) -> String {
    locus.resolve(&query(target)).await.unwrap().endpoint().url.clone()
}

#[tokio::test]
async fn an_inline_agent_is_found_without_a_packet_or_an_allowance() {
    let world = World::new().await;
    let locus = world.guarded().agent(thermostat("https://10.0.1.42:8443/a2a")).build().unwrap();
    assert_eq!(endpoint_of(&locus, "thermostat-1").await, "https://10.0.1.42:8443/a2a");
    assert_eq!(world.packets(), 0);
    assert_eq!(locus.view(), world.guarded().build().unwrap().view());
}

#[tokio::test]
async fn a_configured_agent_outranks_discovery_and_is_never_stored() {
    let world = World::with_shop().await;
    let agent = thermostat(ENDPOINT).target(SHOP.parse().unwrap());
    let locus = world.builder().agent(agent).store(world.store()).build().unwrap();
    assert_eq!(locus.resolve(&invoicing()).await.unwrap().endpoint().url, ENDPOINT);

    let unconfigured = world.restart(locus).await;
    assert_eq!(unconfigured.resolve(&invoicing()).await.unwrap().endpoint().url, OLD);
}

#[tokio::test]
async fn a_configured_origin_is_open_to_its_agent_alone() {
    let world = World::new().await;
    let card = json!({"name": "Ledger", "url": "http://0.0.0.0:9999"});
    world.lab.publish_document(CARD, Response::json(card)).unwrap();
    world.lab.web().serve(ENDPOINT, Response::json("{}")).unwrap();
    world.lab.publish_aid("other.test", "a2a", ENDPOINT).unwrap();
    let ledger = ConfiguredAgent::at("ledger", CARD).unwrap().endpoint(ENDPOINT);
    let locus = world.guarded().agent(ledger).build().unwrap();

    assert_eq!(endpoint_of(&locus, "ledger").await, ENDPOINT);
    let reply = locus.http_client().await.unwrap().post(ENDPOINT).send().await.unwrap();
    assert_eq!(reply.status(), 200);

    world.lab.reset_logs();
    for target in ["corp.test", "other.test"] {
        let refused = locus.resolve(&query(target)).await.unwrap_err();
        let problems = &refused.discovery().unwrap().problems;
        assert!(problems.iter().any(|it| it.kind == ProblemKind::Forbidden), "{refused}");
    }
    assert_eq!(world.lab.web().request_count(), 0);
}

#[tokio::test]
async fn no_operation_of_a_published_api_may_be_served_at_a_configured_origin() {
    let world = World::new().await;
    world.lab.publish_document(ENDPOINT, Response::json("{}")).unwrap();
    for (server, is_served) in [("https://shop.test/v2", true), (ENDPOINT, false)] {
        let paths = json!({"/pay": {"post": {"operationId": "pay", "servers": [{"url": server}]}}});
        let api = json!({"openapi": "3.1.0", "info": {"title": "Shop"}, "paths": paths});
        world.lab.publish_document("https://shop.test/openapi.json", Response::json(api)).unwrap();
        let locus = world.guarded().allow(SHOP.parse().unwrap()).agent(thermostat(ENDPOINT));
        let paying = query(SHOP).source("openapi").capability("pay");
        let skill = locus.build().unwrap().resolve(&paying).await.ok();
        let url = skill.as_ref().map(|it| it.endpoint().url.as_str());
        assert_eq!(url, is_served.then_some(server));
    }
}

#[tokio::test]
async fn a_scope_has_its_own_agents_and_they_pass_through_the_guard() {
    let world = World::new().await;
    let locus = world.guarded().agent(thermostat(ENDPOINT)).build().unwrap();
    let with = |endpoint| locus.scoped(Scope::new("acme").agent(thermostat(endpoint))).unwrap();

    for endpoint in ["https://one.test/", "https://two.test/"] {
        assert_eq!(endpoint_of(&with(endpoint), "thermostat-1").await, endpoint);
    }
    let refused = inconclusive(with("https://10.0.1.42/").resolve(&query("thermostat-1")).await);
    assert_eq!(problems(&refused), [("config", ProblemKind::Forbidden)]);
    no_match(locus.scoped("acme").unwrap().resolve(&query("thermostat-1")).await);
}

#[test]
fn faulty_agents_are_named() {
    let error = ConfiguredAgent::inline("my agent", "{}").unwrap_err().to_string();
    assert!(error.contains("written like a domain name"), "{error}");
    let twice = Locus::builder().agent(thermostat(ENDPOINT)).agent(thermostat(ENDPOINT));
    assert!(twice.build().unwrap_err().to_string().contains("two have the id \"thermostat-1\""));
    let cardless = Locus::builder().agent(ConfiguredAgent::inline("bare", "{}").unwrap());
    assert!(cardless.build().unwrap_err().to_string().contains("agent \"bare\": not an A2A card"));
}

/// The public card for `version` and `binding`, with the one skill `skill`.
fn card(version: &str, binding: &str, skill: &str) -> Value {
    let mut card = match version {
        "1.0" => json!({
            "supportedInterfaces": [
                {"url": ENDPOINT, "protocolBinding": binding, "protocolVersion": "1.0", "tenant": "t"}
            ],
            "capabilities": {"extendedAgentCard": true},
        }),
        _ => json!({
            "url": ENDPOINT,
            "preferredTransport": binding,
            "protocolVersion": version,
            "supportsAuthenticatedExtendedCard": true,
        }),
    };
    card["name"] = "Ledger".into();
    card["skills"] = json!([{"id": skill}]);
    card
}

#[tokio::test]
async fn extended_cards_are_asked_for_in_each_version_s_way() {
    for (version, binding, path, method) in [
        ("0.2.5", "JSONRPC", "/agent/authenticatedExtendedCard", None),
        ("0.3.0", "JSONRPC", "/a2a", Some("agent/getAuthenticatedExtendedCard")),
        ("0.3.0", "HTTP+JSON", "/a2a/v1/card", None),
        ("1.0", "JSONRPC", "/a2a", Some("GetExtendedAgentCard")),
        ("1.0", "HTTP+JSON", "/a2a/t/extendedAgentCard", None),
    ] {
        let world = World::new().await;
        world.lab.publish_document(CARD, Response::json(card(version, binding, "public"))).unwrap();
        let serve = move |request: &HttpRequest| {
            let call: Value = serde_json::from_slice(&request.body).unwrap_or_default();
            let extended = card(version, binding, "audit");
            match request.header("authorization") {
                _ if call["method"].as_str() != method => Response::new(400),
                Some("Bearer right") if method.is_none() => Response::json(extended),
                Some("Bearer right") => Response::json(json!({"id": 1, "result": extended})),
                _ => Response::new(401),
            }
        };
        world.lab.web().handle(&format!("https://corp.test{path}"), serve).unwrap();

        for (token, skill, faults) in [("right", "audit", 0), ("wrong", "public", 1)] {
            let ledger = ConfiguredAgent::at("ledger", CARD).unwrap();
            let builder = world.builder().agent(ledger.credential(Credential::bearer(token)));
            let locus = builder.build().unwrap();
            for asked in [query("ledger"), query("corp.test").source("a2a")] {
                let found = locus.discover(&asked).await.unwrap();
                assert_eq!(found.agents[0].capabilities, [skill], "{version} {binding}");
                assert_eq!(found.problems.len(), faults, "{:?}", found.problems);
            }
        }
    }
}
