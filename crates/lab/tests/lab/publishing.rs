use agent_locus_lab::{DnsAidAgent, Error, Lab, OldEndpoint, Record, RecordType, Svcb};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hickory_server::proto::rr::{RData, rdata::svcb::SvcParamValue};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::clients::{ask, body, data, https, status, texts};

const INDEX: &str = "_index._agents.shop.test";

async fn param(lab: &Lab, name: &str, key: u16) -> String {
    let reply = ask(lab, name, RecordType::SVCB).await;
    let RData::SVCB(binding) = &reply.answers[0].data else { panic!("not SVCB") };
    match binding.svc_params.iter().find(|param| param.0 == key.into()) {
        Some((_, SvcParamValue::Unknown(value))) => String::from_utf8(value.0.clone()).unwrap(),
        other => panic!("key {key} is {other:?}"),
    }
}

async fn document(lab: &Lab, url: &str) -> Value {
    body(&https(lab), url).await.parse().unwrap()
}

async fn addresses(lab: &Lab, host: &str) -> Vec<String> {
    data(&ask(lab, host, RecordType::A).await.answers)
}

#[tokio::test]
async fn an_agent_can_be_walked_from_the_index_to_a_call() {
    let lab = Lab::start().await.unwrap();
    let agent =
        DnsAidAgent::new("billing", "a2a").capabilities(["invoice"]).policy("urn:p").ttl(30);
    let endpoint = lab.publish("shop.test", agent).unwrap();
    let client = https(&lab);

    let index = ask(&lab, INDEX, RecordType::TXT).await;
    assert_eq!(
        (data(&index.answers), index.answers[0].ttl),
        (vec!["agents=billing:a2a".into()], 30)
    );
    assert_eq!(addresses(&lab, "shop.test").await, ["127.0.0.1"]);
    assert_eq!(addresses(&lab, "agents.shop.test").await, ["127.0.0.1"]);
    assert_eq!(param(&lab, "billing.shop.test", Svcb::POLICY).await, "urn:p");

    let descriptor = body(&client, &param(&lab, "billing.shop.test", Svcb::CAP).await).await;
    let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(&descriptor));
    assert_eq!(param(&lab, "billing.shop.test", Svcb::CAP_SHA256).await, digest);
    let descriptor: Value = descriptor.parse().unwrap();
    assert_eq!(descriptor["capabilities"], json!(["invoice"]));
    assert_eq!(descriptor["endpoints"], json!({ "a2a": "/billing" }));

    assert_eq!(endpoint, "https://agents.shop.test/billing");
    assert_eq!(client.post(&endpoint).body("{}").send().await.unwrap().status(), 200);
    assert_eq!(lab.web().calls(&endpoint).unwrap(), 1);
}

#[tokio::test]
async fn an_organisation_varies_protocol_realm_and_capability() {
    let lab = Lab::start().await.unwrap();
    assert_eq!(lab.organisation("shop.test", 4).unwrap().len(), 4);
    assert_eq!(texts(&lab, INDEX).await, ["agents=a0:mcp,a1:a2a,a2:mcp,a3:a2a"]);
    assert_eq!(param(&lab, "a2.shop.test", Svcb::REALM).await, "prod");
    assert_eq!(param(&lab, "a3.shop.test", Svcb::REALM).await, "staging");
    let descriptor = document(&lab, "https://agents.shop.test/cap/a1.json").await;
    assert_eq!(descriptor["capabilities"], json!(["draft"]));
}

#[tokio::test]
async fn a_moved_agent_answers_at_its_new_host_and_leaves_its_neighbour() {
    for (remains, expected) in [
        (OldEndpoint::NotFound, Some(404)),
        (OldEndpoint::Gone, Some(410)),
        (OldEndpoint::DropsConnection, None),
        (OldEndpoint::KeepsServing, Some(200)),
    ] {
        let lab = Lab::start().await.unwrap();
        let old = lab.organisation("shop.test", 2).unwrap();
        let new = lab.move_agent("shop.test", "a0", "new.shop.test", remains).unwrap();

        let response = https(&lab).get(&old[0]).send().await;
        assert_eq!(response.ok().map(|response| response.status().as_u16()), expected);
        assert_eq!(status(&https(&lab), &old[1]).await, 200);
        assert_eq!(document(&lab, &new).await, json!({ "agent": "a0", "host": "new.shop.test" }));
        assert_eq!(
            param(&lab, "a0.shop.test", Svcb::CAP).await,
            "https://new.shop.test/cap/a0.json"
        );
        assert_eq!(texts(&lab, INDEX).await, ["agents=a0:mcp,a1:a2a"]);

        lab.move_agent("shop.test", "a0", "agents.shop.test", remains).unwrap();
        assert_eq!(status(&https(&lab), &old[0]).await, 200);
    }
}

#[tokio::test]
async fn a_withdrawn_agent_leaves_the_index_and_the_last_takes_it_along() {
    let lab = Lab::start().await.unwrap();
    let endpoints = lab.organisation("shop.test", 2).unwrap();
    lab.withdraw("shop.test", "a0").unwrap();
    assert_eq!(texts(&lab, INDEX).await, ["agents=a1:a2a"]);
    assert!(ask(&lab, "a0.shop.test", RecordType::SVCB).await.answers.is_empty());
    assert_eq!(status(&https(&lab), &endpoints[0]).await, 410);
    assert!(matches!(lab.withdraw("shop.test", "a0"), Err(Error::UnknownAgent { .. })));

    lab.withdraw("shop.test", "a1").unwrap();
    assert!(texts(&lab, INDEX).await.is_empty());
}

#[tokio::test]
async fn publishing_keeps_an_address_that_the_test_chose() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("agents.shop.test", Record::a([192, 0, 2, 1])).unwrap();
    lab.organisation("shop.test", 1).unwrap();
    assert_eq!(addresses(&lab, "agents.shop.test").await, ["192.0.2.1"]);
}

#[tokio::test]
async fn the_other_conventions_lead_to_live_endpoints() {
    let lab = Lab::start().await.unwrap();
    lab.publish_aid("aid.test", "mcp", "https://api.aid.test/mcp").unwrap();
    assert_eq!(texts(&lab, "_agent.aid.test").await, ["v=aid1;uri=https://api.aid.test/mcp;p=mcp"]);

    lab.publish_mcp("mcp.test", "https://mcp.test/open", "none").unwrap();
    lab.publish_mcp("mcp.test", "https://mcp.test/shut", "oauth2").unwrap();
    assert_eq!(
        texts(&lab, "_mcp.mcp.test").await,
        [
            "v=mcp1; src=https://mcp.test/open; auth=none",
            "v=mcp1; src=https://mcp.test/shut; auth=oauth2"
        ]
    );

    let endpoint = lab.publish_a2a_card("a2a.test", "Thermostat", &["heat"]).unwrap();
    let card = document(&lab, "https://a2a.test/.well-known/agent-card.json").await;
    assert_eq!((&card["url"], &card["skills"][0]["id"]), (&json!(endpoint), &json!("heat")));

    for url in ["https://api.aid.test/mcp", "https://mcp.test/open", &endpoint] {
        assert_eq!(status(&https(&lab), url).await, 200, "{url}");
    }
    for host in ["aid.test", "api.aid.test", "mcp.test", "a2a.test"] {
        assert_eq!(addresses(&lab, host).await, ["127.0.0.1"], "{host}");
    }
}
