//! Queries with a hint.

use agent_locus_core::{Hint, IntentClass, MinTrust, Protocol};
use agent_locus_lab::{DnsAidAgent, DnsFault, HintMode, Record, Svcb};
use hickory_resolver::proto::op::ResponseCode;
use hickory_resolver::proto::rr::RecordType;

use crate::stage::*;

#[tokio::test]
async fn the_index_is_narrowed_and_the_echo_names_exactly_what_was_applied() {
    let stage = Stage::new().await;
    stage.lab.publish("shop.test", DnsAidAgent::new("ruled", "mcp").policy("urn:p")).unwrap();
    let cases: [(fn(&mut Hint), _, _); 6] = [
        (|it| it.selectors.realm = Some("staging".into()), "a3 a7", Some("realm")),
        (|it| it.selectors.realm = Some("Staging".into()), "", Some("realm")),
        (|it| it.selectors.policy_required = true, "ruled", Some("policy_required")),
        (
            |it| {
                it.selectors.realm = Some("prod".into());
                it.selectors.transport = Some(Protocol::A2a);
                it.selectors.jurisdiction = Some("eu".into());
                it.metering.deadline_ms = Some(5);
            },
            "a1 a5",
            Some("realm transport"),
        ),
        (
            |it| it.selectors.min_trust = Some(MinTrust::Signed),
            "a0 a1 a2 a3 a4 a5 a6 a7 ruled",
            None,
        ),
        (|_| {}, "a0 a1 a2 a3 a4 a5 a6 a7 ruled", None),
    ];
    for (hint, agents, applied) in cases {
        let reply = stage.ask(&hinted(index(), hint)).await;
        assert_eq!((listed(&reply).as_str(), echo(&reply).as_deref()), (agents, applied));
    }
    assert_eq!(stage.asked(INDEX, RecordType::TXT), 1);
    assert!(stage.lab.dns().queries().iter().all(|query| query.hint.is_none()), "it is stripped");
}

#[tokio::test]
async fn a_narrowed_answer_never_serves_a_query_without_a_valid_hint() {
    let stage = Stage::new().await;
    stage.ask(&in_realm(index(), "staging")).await;
    for query in [index(), with_option(index(), b"\x00\x01\x01\x07stag"), with_option(index(), b"")]
    {
        let reply = stage.ask(&query).await;
        assert_eq!((listed(&reply).as_str(), echo(&reply)), (EVERY_AGENT, None));
    }
}

#[tokio::test]
async fn an_svcb_set_keeps_the_records_that_match_and_those_that_cannot_be_judged() {
    let stage = Stage::new().await;
    let service = |priority, realm| Svcb::new(priority, ".").alpn(["mcp"]).key(Svcb::REALM, realm);
    let pointer = Svcb::new(3, "shop.test").alpn(["h2"]).key(65409, "agents.json");
    let web_site = Svcb::new(4, ".").alpn(["h2"]);
    for (name, records, kept) in [
        ("both.shop.test", vec![service(1, "prod"), service(2, "staging"), web_site], "2 4"),
        (INDEX, vec![service(1, "prod"), service(2, "staging"), pointer], "2 3"),
        ("alias.shop.test", vec![Svcb::new(0, "a0.shop.test")], "0"),
        ("other.shop.test", vec![service(1, "prod")], ""),
    ] {
        stage.lab.dns().set(name, records.into_iter().map(Record::svcb)).unwrap();
        let reply = stage.ask(&in_realm(question(name, RecordType::SVCB), "staging")).await;
        let priorities: Vec<_> =
            reply.answers.iter().map(|it| it.data.to_string()[..1].to_owned()).collect();
        assert_eq!(
            (priorities.join(" ").as_str(), echo(&reply).as_deref()),
            (kept, Some("realm")),
            "{name}"
        );
        assert_eq!(reply.response_code, ResponseCode::NoError);
    }
}

#[tokio::test]
async fn an_agent_stays_unless_its_records_rule_it_out() {
    let stage = Stage::new().await;
    let dns = stage.lab.dns();
    dns.set(
        INDEX,
        [Record::txt("agents=a0:mcp,a3:a2a,failing:mcp,alias:mcp,legacy:mcp,in:mcp,out:mcp")],
    )
    .unwrap();
    dns.fail("failing.shop.test", DnsFault::ServFail).unwrap();
    dns.add("alias.shop.test", Record::svcb(Svcb::new(0, "a3.shop.test"))).unwrap();
    for (name, realm) in [("in.shop.test", "staging"), ("out.shop.test", "prod")] {
        dns.add(name, Record::svcb(Svcb::new(1, ".").alpn(["mcp"]))).unwrap();
        dns.add(name, Record::txt(format!("dnsaid_key65404={realm}"))).unwrap();
    }
    let staging = in_realm(index(), "staging");
    assert_eq!(listed(&stage.ask(&staging).await), "a3 failing alias legacy in");

    dns.clear_faults();
    dns.add("failing.shop.test", Record::svcb(Svcb::new(1, ".").key(Svcb::REALM, "prod"))).unwrap();
    stage.clock.advance(5 * SECOND);
    assert_eq!(listed(&stage.ask(&staging).await), "a3 alias legacy in");

    // Whatever the index says, only an agent's own record tells its protocol.
    let a2a = hinted(index(), |hint| hint.selectors.transport = Some(Protocol::A2a));
    assert_eq!(listed(&stage.ask(&a2a).await), "a3 failing alias legacy");

    dns.set(INDEX, ["agents=a0:mcp", "agents=a1:a2a"].map(Record::txt)).unwrap();
    stage.clock.advance(3600 * SECOND);
    assert_eq!(stage.ask(&staging).await.answers.len(), 1);
}

#[tokio::test]
async fn an_index_is_answered_whole_if_its_agents_are_slow() {
    let stage = Stage::new().await;
    let hold = stage.lab.dns().hold("a0.shop.test").unwrap();
    let staging = in_realm(index(), "staging");
    let reply = stage.ask(&staging).await;
    assert_eq!((listed(&reply).as_str(), echo(&reply)), (EVERY_AGENT, None));
    hold.release();
    assert_eq!(listed(&stage.ask(&staging).await), "a3 a7");
}

#[tokio::test]
async fn a_narrowed_index_lasts_no_longer_than_the_records_that_it_was_judged_by() {
    let stage = Stage::new().await;
    let record = |realm| [Record::svcb(Svcb::new(1, ".").key(Svcb::REALM, realm)).ttl(20)];
    stage.lab.dns().set("a0.shop.test", record("prod")).unwrap();
    let staging = in_realm(index(), "staging");
    assert_eq!(stage.ask(&staging).await.answers[0].ttl, 20);

    stage.lab.dns().set("a0.shop.test", record("staging")).unwrap();
    stage.clock.advance(20 * SECOND);
    assert_eq!(listed(&stage.ask(&staging).await), "a0 a3 a7");
}

#[tokio::test]
async fn metering_shares_an_entry_and_max_age_is_honoured() {
    let stage = Stage::new().await;
    let metered = |deadline_ms, max_age| {
        hinted(index(), |hint| {
            hint.selectors.realm = Some("staging".into());
            hint.metering.deadline_ms = Some(deadline_ms);
            hint.metering.max_age = max_age;
            hint.metering.intent_class =
                Some(IntentClass::Invocation).filter(|_| deadline_ms % 2 == 0);
        })
    };
    let asked =
        || (stage.asked(INDEX, RecordType::TXT), stage.asked("a0.shop.test", RecordType::SVCB));
    stage.ask(&metered(1, None)).await;
    stage.lab.publish("shop.test", DnsAidAgent::new("a0", "mcp").realm("staging")).unwrap();
    stage.clock.advance(10 * SECOND);
    for deadline_ms in 2..10 {
        assert_eq!(listed(&stage.ask(&metered(deadline_ms, Some(11))).await), "a3 a7");
    }
    assert_eq!(asked(), (1, 1));

    assert_eq!(listed(&stage.ask(&metered(1, Some(9))).await), "a0 a3 a7");
    assert_eq!(listed(&stage.ask(&metered(1, None)).await), "a0 a3 a7");
    assert_eq!(asked(), (2, 2));
    stage.ask(&metered(1, Some(0))).await;
    assert_eq!(asked(), (3, 3));
}

#[tokio::test]
async fn an_index_query_prefetches_the_matching_agents() {
    let stage = Stage::new().await;
    let last_step = stage.lab.dns().hold("agents.shop.test").unwrap();
    stage.ask(&in_realm(index(), "staging")).await;
    last_step.reached().await;
    assert_eq!(stage.asked("a0.shop.test", RecordType::TXT), 0);

    stage.lab.dns().fail_all(DnsFault::ServFail);
    for name in ["a3.shop.test", "a7.shop.test"] {
        for (record_type, records) in [(RecordType::SVCB, 1), (RecordType::TXT, 0)] {
            let reply = stage.ask(&in_realm(question(name, record_type), "staging")).await;
            assert_eq!(
                (reply.response_code, reply.answers.len()),
                (ResponseCode::NoError, records)
            );
        }
    }
}

#[tokio::test]
async fn a_signed_answer_is_never_narrowed_for_a_query_with_the_do_bit() {
    let stage = Stage::new().await;
    stage.lab.organisation("plain.test", 4).unwrap();
    stage.lab.dns().sign("shop.test").unwrap();

    let signed = stage.ask(&with_do_bit(in_realm(index(), "staging"))).await;
    assert_eq!(
        (listed(&signed).as_str(), echo(&signed), signed.answers.len()),
        (EVERY_AGENT, None, 2)
    );
    let service = with_do_bit(in_realm(question("a0.shop.test", RecordType::SVCB), "staging"));
    assert_eq!(stage.ask(&service).await.answers.len(), 2);
    let unsigned =
        with_do_bit(in_realm(question("_index._agents.plain.test", RecordType::TXT), "staging"));
    assert_eq!(listed(&stage.ask(&unsigned).await), "a3");

    stage.lab.dns().set_authentic_data(true);
    let mut without_do = in_realm(index(), "staging");
    without_do.metadata.authentic_data = true;
    let narrowed = stage.ask(&without_do).await;
    assert_eq!((listed(&narrowed).as_str(), narrowed.authentic_data), ("a3 a7", false));
}

#[tokio::test]
async fn a_forwarded_hint_keeps_its_answer_to_itself() {
    let stage = Stage::with(|options| options.forwards_hints = true).await;
    stage.lab.dns().set_hint_mode(HintMode::Honour);
    let reply = stage.ask(&in_realm(index(), "staging")).await;
    assert_eq!((listed(&reply).as_str(), echo(&reply).as_deref()), ("a3 a7", Some("realm")));
    assert_eq!(stage.lab.dns().queries()[0].hint.as_deref(), Some(&b"\x00\x01\x01\x07staging"[..]));
    assert_eq!(stage.asked("a0.shop.test", RecordType::SVCB), 0, "the upstream has left it out");
    assert_eq!(listed(&stage.ask(&index()).await), EVERY_AGENT);

    // It claims one selector that was sent, and one that was not.
    stage.lab.dns().set_hint_mode(HintMode::EchoRaw(vec![0x80, 2, 5, 4]));
    let in_region = hinted(index(), |hint| {
        hint.selectors.transport = Some(Protocol::Mcp);
        hint.selectors.jurisdiction = Some("eu".into());
    });
    assert_eq!(echo(&stage.ask(&in_region).await).as_deref(), Some("transport jurisdiction"));
}
