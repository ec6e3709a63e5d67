use std::net::{Ipv4Addr, Ipv6Addr};

use agent_locus_lab::{Error, Lab, Record, RecordType, Svcb, Transport};
use hickory_server::proto::{
    op::{Message, ResponseCode},
    rr::RData,
};

use crate::clients::{DnsConnection, ask, data, datagram, exchange, hinted, question, texts};

#[tokio::test]
async fn records_are_added_replaced_and_removed_by_type() {
    let lab = Lab::start().await.unwrap();
    let dns = lab.dns();
    dns.set("Shop.Test.", [Record::txt("one"), Record::aaaa(Ipv6Addr::LOCALHOST).ttl(7)]).unwrap();
    dns.add("shop.test", Record::txt("two")).unwrap();
    assert_eq!(texts(&lab, "SHOP.test").await, ["one", "two"]);

    dns.set("shop.test", [Record::txt("three")]).unwrap();
    assert_eq!(texts(&lab, "shop.test").await, ["three"]);

    dns.remove("shop.test", RecordType::TXT).unwrap();
    assert!(texts(&lab, "shop.test").await.is_empty());
    assert_eq!(ask(&lab, "shop.test", RecordType::AAAA).await.answers[0].ttl, 7);

    dns.remove_name("shop.test").unwrap();
    let gone = ask(&lab, "shop.test", RecordType::AAAA).await;
    assert_eq!(gone.response_code, ResponseCode::NXDomain);
}

#[tokio::test]
async fn long_text_is_cut_at_255_and_given_strings_are_kept() {
    let lab = Lab::start().await.unwrap();
    let records = [Record::txt([0xff; 600]), Record::txt_strings(["a", "bc"]), Record::txt("")];
    lab.dns().set("shop.test", records).unwrap();

    let reply = ask(&lab, "shop.test", RecordType::TXT).await;
    let lengths = reply.answers.iter().map(|record| match &record.data {
        RData::TXT(text) => text.txt_data.iter().map(|string| string.len()).collect(),
        _ => Vec::new(),
    });
    assert_eq!(lengths.collect::<Vec<_>>(), [vec![255, 255, 90], vec![1, 2], vec![0]]);
}

#[tokio::test]
async fn absence_tells_a_missing_name_from_a_missing_type() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("_index._agents.shop.test", Record::txt("agents=")).unwrap();
    lab.dns().set_negative_ttl(9);

    for (name, code, zone) in [
        ("_index._agents.shop.test", ResponseCode::NoError, "shop.test."),
        ("_agents.shop.test", ResponseCode::NoError, "shop.test."),
        ("_agent.shop.test", ResponseCode::NXDomain, "shop.test."),
        ("sho.test", ResponseCode::NXDomain, "test."),
    ] {
        let reply = ask(&lab, name, RecordType::A).await;
        assert_eq!((reply.response_code, reply.answers.len()), (code, 0), "{name}");
        let [record] = &reply.authorities[..] else { panic!("no SOA for {name}") };
        assert_eq!((record.name.to_string().as_str(), record.ttl), (zone, 9));
        assert!(matches!(&record.data, RData::SOA(soa) if soa.minimum == 9));
    }
}

#[tokio::test]
async fn aliases_are_followed_to_data_absence_or_a_loop() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("a.test", Record::cname("b.test")).unwrap();
    lab.dns().add("b.test", Record::cname("c.test")).unwrap();
    let dangling = ask(&lab, "a.test", RecordType::TXT).await;
    assert_eq!((dangling.response_code, dangling.answers.len()), (ResponseCode::NXDomain, 2));

    lab.dns().add("c.test", Record::txt("end")).unwrap();
    assert_eq!(texts(&lab, "a.test").await, ["b.test.", "c.test.", "end"]);

    lab.dns().set("b.test", [Record::cname("a.test")]).unwrap();
    assert_eq!(ask(&lab, "a.test", RecordType::TXT).await.response_code, ResponseCode::ServFail);
}

#[tokio::test]
async fn svcb_parameters_are_sent_in_key_order() {
    let lab = Lab::start().await.unwrap();
    let binding = Svcb::new(2, ".")
        .key(Svcb::REALM, "prod")
        .ipv4hint([Ipv4Addr::LOCALHOST])
        .port(443)
        .alpn(["mcp"])
        .mandatory([3, 1]);
    lab.dns().set("a.test", [Record::svcb(binding.clone()), Record::https(binding)]).unwrap();

    let rdata = b"\0\x02\0\
        \0\0\0\x04\0\x01\0\x03\
        \0\x01\0\x04\x03mcp\
        \0\x03\0\x02\x01\xbb\
        \0\x04\0\x04\x7f\0\0\x01\
        \xff\x7c\0\x04prod";
    for record_type in [RecordType::SVCB, RecordType::HTTPS] {
        let reply = datagram(&lab, &question("a.test", record_type)).await;
        assert!(reply.windows(rdata.len()).any(|window| window == rdata), "{reply:02x?}");
    }
}

#[tokio::test]
async fn raw_data_is_sent_even_if_malformed() {
    let lab = Lab::start().await.unwrap();
    let cut_short = b"\0\x01\0\0\x01\0\x09mcp";
    lab.dns().add("a.test", Record::raw(RecordType::SVCB, cut_short)).unwrap();

    let reply = datagram(&lab, &question("a.test", RecordType::SVCB)).await;
    assert!(reply.windows(cut_short.len()).any(|window| window == cut_short));
    assert!(Message::from_vec(&reply).is_err());
}

#[tokio::test]
async fn target_addresses_come_along_once_unless_switched_off() {
    let lab = Lab::start().await.unwrap();
    let bindings = [1, 2].map(|priority| Record::svcb(Svcb::new(priority, "host.test")));
    lab.dns().set("a.test", bindings).unwrap();
    lab.dns().set("host.test", [Record::loopback(), Record::aaaa(Ipv6Addr::LOCALHOST)]).unwrap();
    assert_eq!(
        data(&ask(&lab, "a.test", RecordType::SVCB).await.additionals),
        ["127.0.0.1", "::1"]
    );

    lab.dns().set_additionals(false);
    assert!(ask(&lab, "a.test", RecordType::SVCB).await.additionals.is_empty());
}

#[tokio::test]
async fn an_answer_too_big_for_the_client_is_truncated_and_whole_over_tcp() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("big.test", Record::txt("x".repeat(2000))).unwrap();
    lab.dns().add("medium.test", Record::txt("x".repeat(600))).unwrap();

    let mut big = question("big.test", RecordType::TXT);
    assert!(exchange(&lab, &big).await.truncation);
    big.edns.as_mut().unwrap().set_max_payload(4096);
    assert!(!exchange(&lab, &big).await.truncation);

    let mut medium = question("medium.test", RecordType::TXT);
    assert!(!exchange(&lab, &medium).await.truncation);
    medium.edns = None;
    assert!(exchange(&lab, &medium).await.truncation);

    let mut connection = DnsConnection::open(&lab).await;
    connection.send("big.test", RecordType::TXT).await;
    assert_eq!(data(&connection.receive().await.answers), ["x".repeat(2000)]);
}

#[tokio::test]
async fn a_seed_gives_a_repeatable_shuffle_behind_the_aliases() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("alias.test", Record::cname("a.test")).unwrap();
    lab.dns().set("a.test", (0..9).map(|n| Record::txt(n.to_string()))).unwrap();
    let in_order = texts(&lab, "alias.test").await;

    lab.dns().set_shuffle(Some(1));
    let mut shuffled = texts(&lab, "alias.test").await;
    assert_ne!(shuffled, in_order);
    lab.dns().set_shuffle(Some(1));
    assert_eq!(texts(&lab, "alias.test").await, shuffled);
    shuffled[1..].sort();
    assert_eq!(shuffled, in_order);
}

#[tokio::test]
async fn the_log_shows_name_type_transport_and_hint() {
    let lab = Lab::start().await.unwrap();
    exchange(&lab, &hinted(question("A.test", RecordType::SVCB), &[0, 0])).await;
    let mut connection = DnsConnection::open(&lab).await;
    connection.send("b.test", RecordType::TXT).await;
    connection.receive().await;

    let log = lab.dns().queries().into_iter().map(|q| (q.name, q.record_type, q.transport, q.hint));
    assert_eq!(
        log.collect::<Vec<_>>(),
        [
            ("a.test".into(), RecordType::SVCB, Transport::Udp, Some(vec![0, 0])),
            ("b.test".into(), RecordType::TXT, Transport::Tcp, None),
        ]
    );
    assert_eq!(lab.dns().query_count(), 2);
    lab.reset_logs();
    assert_eq!((lab.dns().query_count(), lab.dns().queries()), (0, vec![]));
}

#[tokio::test]
async fn what_cannot_be_sent_is_an_error_and_changes_nothing() {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("a.test", Record::txt("kept")).unwrap();
    assert!(matches!(lab.dns().add("a b.test", Record::loopback()), Err(Error::InvalidName(_))));
    for record in [
        Record::txt_strings(["x".repeat(256)]),
        Record::txt("x".repeat(70_000)),
        Record::raw(RecordType::TXT, vec![0; 70_000]),
        Record::svcb(Svcb::new(1, ".").alpn(["x".repeat(256)])),
    ] {
        let outcome = lab.dns().set("a.test", [Record::txt("new"), record]);
        assert!(matches!(outcome, Err(Error::InvalidRecord(_))));
    }
    assert_eq!(texts(&lab, "a.test").await, ["kept"]);
}
