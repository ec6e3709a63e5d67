//! Who is served, and how much.

use agent_locus_core::IntentClass;
use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::RecordType;
use tokio::io::AsyncReadExt as _;
use tokio::net::TcpStream;

use crate::stage::*;

#[tokio::test]
async fn it_forwards_and_narrows_only_for_the_clients_that_are_listed() {
    let elsewhere = || vec!["192.0.2.0/24".parse().unwrap()];
    let closed = Stage::with(|options| options.forward_for = elsewhere()).await;
    for query in [index(), in_realm(index(), "staging")] {
        assert_eq!(closed.ask(&query).await.response_code, ResponseCode::Refused);
    }
    assert_eq!(closed.lab.dns().query_count(), 0);

    let unlisted = Stage::with(|options| {
        options.narrow_for = elsewhere();
        options.forwards_hints = true;
    })
    .await;
    let query = hinted(index(), |hint| {
        hint.selectors.realm = Some("staging".into());
        hint.metering.deadline_ms = Some(123);
    });
    let reply = unlisted.ask(&query).await;
    assert_eq!((listed(&reply).as_str(), echo(&reply)), (EVERY_AGENT, None));
    assert_eq!(unlisted.lab.dns().queries()[0].hint, None);
}

/// Sends queries that stay pending, and counts those that are not refused.
async fn admitted(client: &Client, label: &str, class: Option<IntentClass>) -> usize {
    const SENT: usize = 20;
    for number in 0..SENT {
        let mut query = question(&format!("{label}{number}.shop.test"), RecordType::A);
        if class.is_some() {
            query = hinted(query, |hint| hint.metering.intent_class = class.clone());
        }
        client.send(&query.to_vec().unwrap()).await;
    }
    // A cached answer is never shed, and comes after all the refusals.
    client.send(&index().to_vec().unwrap()).await;
    let mut refused = 0;
    while Message::from_vec(&client.receive().await).unwrap().response_code == ResponseCode::Refused
    {
        refused += 1;
    }
    SENT - refused
}

#[tokio::test]
async fn discovery_is_shed_before_invocation_and_no_class_buys_more_than_the_share() {
    let stage = Stage::with(|options| options.max_pending = 24).await;
    stage.ask(&index()).await;
    let _hold = stage.lab.dns().hold_all();
    let client = stage.client([127, 0, 0, 1].into()).await;
    assert_eq!(admitted(&client, "a", Some(IntentClass::Discovery)).await, 9);
    assert_eq!(admitted(&client, "b", Some(IntentClass::Invocation)).await, 3);
    assert_eq!(admitted(&client, "c", None).await, 0);

    // Only Linux has all of 127.0.0.0/8 on loopback.
    if cfg!(target_os = "linux") {
        let newcomer = stage.client([127, 0, 0, 2].into()).await;
        assert_eq!(admitted(&newcomer, "d", Some(IntentClass::Discovery)).await, 6);
        assert_eq!(admitted(&newcomer, "e", None).await, 2);
    }
}

#[tokio::test]
async fn one_address_gets_only_its_share_of_the_connections() {
    let stage = Stage::new().await;
    let mut held = Vec::new();
    for _ in 0..256 {
        held.push(TcpStream::connect(stage.address).await.unwrap());
    }
    let mut one_more = TcpStream::connect(stage.address).await.unwrap();
    send_over_tcp(&mut one_more, &index()).await;
    assert!(one_more.read_u16().await.is_err());
    send_over_tcp(&mut held[255], &index()).await;
    assert_eq!(listed(&receive_over_tcp(&mut held[255]).await), EVERY_AGENT);
}

#[tokio::test]
async fn a_share_is_given_back() {
    let stage = Stage::with(|options| options.max_pending = 2).await;
    for number in 0..5 {
        let reply = stage.ask(&question(&format!("n{number}.shop.test"), RecordType::A)).await;
        assert_eq!(reply.response_code, ResponseCode::NXDomain);
    }
}
