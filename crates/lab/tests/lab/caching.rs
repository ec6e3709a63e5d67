use std::{sync::Arc, time::Duration};

use agent_locus_core::{ManualClock, Timestamp};
use agent_locus_lab::{Lab, Record, RecordType};
use hickory_server::proto::op::ResponseCode;

use crate::clients::{ask, https, texts};

async fn caching_lab() -> (Lab, ManualClock) {
    let clock = ManualClock::starting_at(Timestamp::from_millis(0));
    let lab = Lab::start_with_clock(Arc::new(clock.clone())).await.unwrap();
    lab.dns().set_caching(true);
    (lab, clock)
}

#[tokio::test]
async fn a_change_shows_only_when_the_ttl_has_counted_down() {
    let (lab, clock) = caching_lab().await;
    let seen = async || {
        let record = ask(&lab, "a.test", RecordType::TXT).await.answers.remove(0);
        format!("{} {}", record.data, record.ttl)
    };
    lab.dns().set("a.test", [Record::txt("old").ttl(30)]).unwrap();
    assert_eq!(seen().await, "old 30");

    lab.dns().set("a.test", [Record::txt("new")]).unwrap();
    clock.advance(Duration::from_secs(29));
    assert_eq!(seen().await, "old 1");
    clock.advance(Duration::from_secs(1));
    assert_eq!(seen().await, "new 300");

    lab.dns().set("a.test", [Record::txt("newer")]).unwrap();
    lab.dns().set_caching(false);
    assert_eq!(seen().await, "newer 300");
}

#[tokio::test]
async fn absence_is_remembered_for_the_negative_ttl() {
    let (lab, clock) = caching_lab().await;
    assert!(texts(&lab, "a.test").await.is_empty());
    lab.dns().add("a.test", Record::txt("here")).unwrap();

    clock.advance(Duration::from_secs(45));
    let reply = ask(&lab, "a.test", RecordType::TXT).await;
    assert_eq!((reply.response_code, reply.authorities[0].ttl), (ResponseCode::NXDomain, 15));
    clock.advance(Duration::from_secs(15));
    assert_eq!(texts(&lab, "a.test").await, ["here"]);
}

#[tokio::test]
async fn the_date_header_follows_the_clock_as_far_as_dates_go() {
    let (lab, clock) = caching_lab().await;
    let client = https(&lab);
    let headers = async || client.get("https://a.test/").send().await.unwrap().headers().clone();
    assert_eq!(headers().await["date"], "Thu, 01 Jan 1970 00:00:00 GMT");
    clock.set(Timestamp::MAX);
    assert_eq!(headers().await["date"], "Fri, 31 Dec 9999 23:59:59 GMT");
}
