use agent_locus_edns::OPTION_CODE;
use agent_locus_lab::{DnsAidAgent, HintMode, Lab, Record, RecordType, Svcb};
use hickory_server::proto::op::{Message, ResponseCode};

use crate::clients::{data, exchange, hinted, question};

const INDEX: &str = "_index._agents.shop.test";
const PROD: &[u8] = b"\x00\x01\x01\x04prod";
const PROD_A2A_IN_EU: &[u8] = b"\x00\x03\x01\x04prod\x02\x03a2a\x05\x02eu";
const WITH_POLICY: &[u8] = b"\x00\x01\x03\x011";

async fn lab_in(mode: HintMode) -> Lab {
    let lab = Lab::start().await.unwrap();
    lab.organisation("shop.test", 4).unwrap();
    lab.dns().set_hint_mode(mode);
    lab
}

async fn ask(lab: &Lab, name: &str, hint: &[u8]) -> (Message, Option<Vec<u8>>) {
    let record_type = if name == INDEX { RecordType::TXT } else { RecordType::SVCB };
    let reply = exchange(lab, &hinted(question(name, record_type), hint)).await;
    let echo = reply.edns.as_ref().unwrap().option(OPTION_CODE.into());
    let echo = echo.map(|option| option.try_into().unwrap());
    (reply, echo)
}

#[tokio::test]
async fn a_stock_server_ignores_the_hint() {
    let (reply, echo) = ask(&lab_in(HintMode::default()).await, "a3.shop.test", PROD).await;
    assert_eq!((reply.answers.len(), echo), (1, None));
}

#[tokio::test]
async fn an_unwanted_agent_is_answered_as_no_data() {
    let lab = lab_in(HintMode::Honour).await;
    let (reply, echo) = ask(&lab, "a0.shop.test", PROD).await;
    assert_eq!((reply.answers.len(), echo), (1, Some(vec![0x80, 1, 1])));

    let (reply, echo) = ask(&lab, "a3.shop.test", PROD).await;
    assert_eq!((reply.answers.len(), echo), (0, Some(vec![0x80, 1, 1])));
    assert_eq!((reply.response_code, reply.authorities.len()), (ResponseCode::NoError, 1));
}

#[tokio::test]
async fn the_index_is_narrowed_and_the_echo_lists_only_what_was_applied() {
    let lab = lab_in(HintMode::Honour).await;
    lab.publish("shop.test", DnsAidAgent::new("ruled", "mcp").policy("urn:p")).unwrap();
    lab.dns().set_caching(true);
    for (hint, index, applied) in [
        (PROD_A2A_IN_EU, "agents=a1:a2a", vec![0x80, 2, 1, 2]),
        (PROD, "agents=a0:mcp,a1:a2a,a2:mcp", vec![0x80, 1, 1]),
        (WITH_POLICY, "agents=ruled:mcp", vec![0x80, 1, 3]),
    ] {
        let (reply, echo) = ask(&lab, INDEX, hint).await;
        assert_eq!((data(&reply.answers), echo), (vec![index.to_owned()], Some(applied)));
    }
}

#[tokio::test]
async fn aliases_pointers_and_protocols_named_by_bap_get_through() {
    let lab = lab_in(HintMode::Honour).await;
    let by_bap = Svcb::new(1, ".").alpn(["h2"]).key(Svcb::BAP, "a2a=1.1").key(Svcb::REALM, "prod");
    for (name, binding) in [
        ("a1._agents.shop.test", Svcb::new(0, "a1.shop.test")),
        ("_catalog._agents.shop.test", Svcb::new(1, "shop.test")),
        ("versioned.shop.test", by_bap),
    ] {
        lab.dns().add(name, Record::svcb(binding)).unwrap();
        assert_eq!(ask(&lab, name, PROD_A2A_IN_EU).await.0.answers.len(), 1, "{name}");
    }
}

#[tokio::test]
async fn a_malformed_hint_or_echo_leaves_the_answer_whole() {
    let lab = lab_in(HintMode::Honour).await;
    let (reply, echo) = ask(&lab, "a3.shop.test", &PROD[..5]).await;
    assert_eq!((reply.answers.len(), echo), (1, None));

    lab.dns().set_hint_mode(HintMode::EchoRaw(vec![0x80, 9]));
    let (reply, echo) = ask(&lab, "a3.shop.test", PROD).await;
    assert_eq!((reply.answers.len(), echo), (1, Some(vec![0x80, 9])));
}
