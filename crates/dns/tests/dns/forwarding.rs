//! Queries without a hint, and the cache.

use agent_locus_dns::{Error, Options, Server};
use agent_locus_lab::{DnsFault, Record};
use hickory_resolver::proto::op::{Message, MessageType, OpCode, ResponseCode};
use hickory_resolver::proto::rr::rdata::opt::EdnsOption;
use hickory_resolver::proto::rr::{self, RData, RecordType};
use tokio::net::{TcpStream, UdpSocket};

use crate::stage::*;

#[tokio::test]
async fn a_query_without_a_hint_gets_the_bytes_that_the_upstream_gave() {
    let stage = Stage::new().await;
    let dns = stage.lab.dns();
    dns.add("www.shop.test", Record::cname("agents.shop.test")).unwrap();
    // Its keys are out of order, so it cannot be parsed and written again.
    let malformed = [0, 1, 0, 0, 3, 0, 2, 1, 187, 0, 1, 0, 2, 1, b'x'];
    dns.add("odd.shop.test", Record::raw(RecordType::SVCB, malformed)).unwrap();
    dns.fail("failing.shop.test", DnsFault::ServFail).unwrap();
    for (name, record_type) in [
        (INDEX, RecordType::TXT),
        ("a0.shop.test", RecordType::SVCB),
        ("a0.shop.test", RecordType::MX),
        ("www.shop.test", RecordType::A),
        ("odd.shop.test", RecordType::SVCB),
        ("missing.shop.test", RecordType::A),
        ("failing.shop.test", RecordType::A),
    ] {
        let mut query = question(name, record_type);
        for _ in ["with EDNS, from upstream", "without, from the cache"] {
            let bytes = query.to_vec().unwrap();
            let direct = exchange(stage.lab.dns_addr(), &bytes).await;
            assert_eq!(exchange(stage.address, &bytes).await, direct, "{query}");
            query.edns = None;
        }
    }
}

#[tokio::test]
async fn answers_and_absence_are_cached_for_their_ttl_and_failures_are_not() {
    let stage = Stage::new().await;
    let present = question("a0.shop.test", RecordType::SVCB);
    let absent = question("missing.shop.test", RecordType::A);
    stage.ask(&present).await;
    stage.ask(&absent).await;

    stage.clock.advance(59 * SECOND);
    let shouted = stage.ask(&question("A0.Shop.TEST", RecordType::SVCB)).await;
    assert_eq!(
        (shouted.queries[0].name.to_ascii(), shouted.answers[0].ttl),
        ("A0.Shop.TEST.".into(), 241)
    );
    assert_eq!(stage.ask(&absent).await.authorities[0].ttl, 1);
    assert_eq!(stage.lab.dns().query_count(), 2);

    stage.clock.advance(SECOND);
    stage.lab.dns().fail_all(DnsFault::ServFail);
    assert_eq!(stage.ask(&absent).await.response_code, ResponseCode::ServFail);
    stage.lab.dns().clear_faults();
    assert_eq!(stage.ask(&absent).await.response_code, ResponseCode::NXDomain);

    stage.clock.advance(240 * SECOND);
    assert_eq!(stage.ask(&present).await.answers[0].ttl, 300);
}

#[tokio::test]
async fn a_refusal_is_passed_on_without_a_retry() {
    let stage = Stage::new().await;
    stage.lab.dns().fail_all(DnsFault::Refused);
    assert_eq!(stage.ask(&index()).await.response_code, ResponseCode::Refused);
    assert_eq!(stage.lab.dns().query_count(), 1);
}

#[tokio::test]
async fn nothing_is_served_from_before_the_clock_went_back() {
    let stage = Stage::new().await;
    stage.ask(&index()).await;
    stage.clock.set(agent_locus_core::Clock::now(&stage.clock) - 3600 * SECOND);
    stage.ask(&index()).await;
    assert_eq!(stage.asked(INDEX, RecordType::TXT), 2);
}

#[tokio::test]
async fn concurrent_queries_share_one_upstream_query_and_a_slow_one_holds_up_no_other() {
    let stage = Stage::new().await;
    let hold = stage.lab.dns().hold(INDEX).unwrap();
    let mut stream = TcpStream::connect(stage.address).await.unwrap();
    for _ in 0..20 {
        send_over_tcp(&mut stream, &index()).await;
    }
    let quick = question("agents.shop.test", RecordType::A);
    send_over_tcp(&mut stream, &quick).await;
    assert_eq!(receive_over_tcp(&mut stream).await.id, quick.id);

    hold.release();
    for _ in 0..20 {
        assert_eq!(listed(&receive_over_tcp(&mut stream).await), EVERY_AGENT);
    }
    let ports: std::collections::HashSet<_> = stage
        .lab
        .dns()
        .queries()
        .iter()
        .filter(|it| it.name == INDEX)
        .map(|it| it.source_port)
        .collect();
    assert_eq!(ports.len(), 1, "only retransmissions may follow the first");
}

#[tokio::test]
async fn a_slow_answer_does_not_overwrite_a_newer_one() {
    let stage = Stage::new().await;
    let name = "moving.shop.test";
    let address = |reply: Message| reply.answers[0].data.to_string();
    stage.lab.dns().set(name, [Record::a([192, 0, 2, 1])]).unwrap();
    let hold = stage.lab.dns().hold(name).unwrap();
    let plain = question(name, RecordType::A);
    let overtake = async {
        hold.reached().await;
        stage.lab.dns().set(name, [Record::a([192, 0, 2, 2])]).unwrap();
        hold.pass_new_requests();
        let fresh = stage.ask(&hinted(plain.clone(), |hint| hint.metering.max_age = Some(0))).await;
        hold.release();
        fresh
    };
    let (_, fresh) = tokio::join!(stage.ask(&plain), overtake);
    assert_eq!([address(fresh), address(stage.ask(&plain).await)], ["192.0.2.2"; 2]);
}

#[tokio::test]
async fn a_reply_that_does_not_fit_is_truncated_and_comes_whole_over_tcp() {
    let stage = Stage::new().await;
    stage.lab.organisation("large.test", 300).unwrap();
    let query = question("_index._agents.large.test", RecordType::TXT);
    let cut = stage.ask(&query).await;
    assert_eq!((cut.truncation, cut.answers.len(), cut.edns.is_some()), (true, 0, true));

    let mut stream = TcpStream::connect(stage.address).await.unwrap();
    send_over_tcp(&mut stream, &query).await;
    assert_eq!(listed(&receive_over_tcp(&mut stream).await).split(' ').count(), 300);
}

#[tokio::test]
async fn the_ad_bit_goes_only_to_clients_that_ask_and_signatures_only_with_do() {
    let stage = Stage::new().await;
    stage.lab.dns().sign("shop.test").unwrap();
    stage.lab.dns().set_authentic_data(true);
    let mut asks_for_ad = index();
    asks_for_ad.metadata.authentic_data = true;
    for (query, expected) in
        [(with_do_bit(index()), (true, 2)), (index(), (false, 1)), (asks_for_ad, (true, 1))]
    {
        let reply = stage.ask(&query).await;
        assert_eq!((reply.authentic_data, reply.answers.len()), expected);
    }
}

#[tokio::test]
async fn an_extended_error_is_passed_on_wherever_the_opt_record_stands() {
    let upstream = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let options = Options::new("127.0.0.1:0".parse().unwrap());
    let server =
        Server::bind(options, &transport_to(upstream.local_addr().unwrap())).await.unwrap();
    let address = server.address();
    let blocked = EdnsOption::Unknown(15, vec![0, 15]);
    let answer = async {
        let mut bytes = [0; 512];
        let (length, client) = upstream.recv_from(&mut bytes).await.unwrap();
        let mut reply = Message::from_vec(&bytes[..length]).unwrap();
        reply.metadata.message_type = MessageType::Response;
        reply.metadata.response_code = ResponseCode::NXDomain;
        let mut edns = reply.edns.take().unwrap();
        edns.options_mut().insert(blocked.clone());
        let name = reply.queries[0].name.clone();
        reply.additionals = vec![
            (&edns).into(),
            rr::Record::from_rdata(name, 5, RData::A("192.0.2.1".parse().unwrap())),
        ];
        upstream.send_to(&reply.to_vec().unwrap(), client).await.unwrap();
        std::future::pending().await
    };
    let query = index();
    let reply = tokio::select! {
        reply = ask(address, &query) => reply,
        () = answer => unreachable!(),
        never = server.run() => match never {},
    };
    assert_eq!((reply.response_code, reply.additionals.len()), (ResponseCode::NXDomain, 1));
    assert_eq!(reply.edns.unwrap().option(15.into()), Some(&blocked));
}

#[tokio::test]
async fn what_is_no_plain_query_is_rejected_and_a_reply_is_ignored() {
    let stage = Stage::new().await;
    let changed = |change: fn(&mut Message)| {
        let mut query = index();
        change(&mut query);
        query.to_vec().unwrap()
    };
    let client = stage.client([127, 0, 0, 1].into()).await;
    client.send(&changed(|it| it.metadata.message_type = MessageType::Response)).await;
    client.send(b"short").await;
    for (query, code) in [
        (changed(|it| it.metadata.op_code = OpCode::Update), ResponseCode::NotImp),
        (changed(|it| it.queries.clear()), ResponseCode::FormErr),
        (changed(|it| it.queries[0].query_type = RecordType::AXFR), ResponseCode::Refused),
        (changed(|it| _ = it.edns.as_mut().unwrap().set_version(1)), ResponseCode::BADVERS),
        (changed(|_| {})[..20].to_vec(), ResponseCode::FormErr),
    ] {
        client.send(&query).await;
        let reply = Message::from_vec(&client.receive().await).unwrap();
        assert_eq!(
            (&reply.id.to_be_bytes()[..], u16::from(reply.response_code)),
            (&query[..2], code.into())
        );
    }
    assert_eq!(stage.lab.dns().query_count(), 0);
}

#[tokio::test]
async fn a_server_that_would_forward_to_itself_does_not_start() {
    let any_port = Options::new("127.0.0.1:0".parse().unwrap());
    let lab = agent_locus_lab::Lab::start().await.unwrap();
    let address = Server::bind(any_port, &transport_to(lab.dns_addr())).await.unwrap().address();
    let error = Server::bind(Options::new(address), &transport_to(address)).await.unwrap_err();
    assert!(matches!(error, Error::Loop(at) if at == address), "{error}");
}
