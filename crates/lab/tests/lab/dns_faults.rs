use std::time::{Duration, Instant};

use agent_locus_lab::{DnsFault, Lab, Record, RecordType};
use hickory_server::proto::op::ResponseCode;

use crate::clients::{DnsConnection, ask, data, texts};

async fn lab_with_two_names() -> Lab {
    let lab = Lab::start().await.unwrap();
    lab.dns().add("a.test", Record::txt("a")).unwrap();
    lab.dns().add("b.test", Record::txt("b")).unwrap();
    lab
}

#[tokio::test]
async fn a_fault_for_one_name_outranks_the_fault_for_all() {
    let lab = lab_with_two_names().await;
    let code = async |name| ask(&lab, name, RecordType::TXT).await.response_code;
    lab.dns().fail("A.test.", DnsFault::Refused).unwrap();
    lab.dns().fail_all(DnsFault::ServFail);
    assert_eq!(code("a.test").await, ResponseCode::Refused);
    assert_eq!(code("b.test").await, ResponseCode::ServFail);

    lab.dns().clear_fault("a.test").unwrap();
    assert_eq!(code("a.test").await, ResponseCode::ServFail);
    lab.clear_faults();
    assert_eq!(code("a.test").await, ResponseCode::NoError);
}

#[tokio::test]
async fn a_silent_or_slow_name_does_not_stall_its_connection() {
    for fault in [DnsFault::Silence, DnsFault::Delay(Duration::MAX)] {
        let lab = lab_with_two_names().await;
        lab.dns().fail("a.test", fault).unwrap();
        let mut connection = DnsConnection::open(&lab).await;
        connection.send("a.test", RecordType::TXT).await;
        connection.send("b.test", RecordType::TXT).await;
        assert_eq!(data(&connection.receive().await.answers), ["b"]);
        assert_eq!(lab.dns().query_count(), 2);
    }
}

#[tokio::test]
async fn a_delayed_answer_is_late_and_right() {
    let lab = lab_with_two_names().await;
    let delay = Duration::from_millis(20);
    lab.dns().fail_all(DnsFault::Delay(delay));
    let start = Instant::now();
    assert_eq!(texts(&lab, "a.test").await, ["a"]);
    assert!(start.elapsed() >= delay);
}

#[tokio::test]
async fn a_held_query_is_overtaken_and_then_answered_from_the_past() {
    let lab = lab_with_two_names().await;
    let hold = lab.dns().hold("a.test").unwrap();
    let mut connection = DnsConnection::open(&lab).await;
    connection.send("a.test", RecordType::TXT).await;
    hold.reached().await;
    assert_eq!(texts(&lab, "b.test").await, ["b"]);

    lab.dns().set("a.test", [Record::txt("changed")]).unwrap();
    hold.pass_new_requests();
    connection.send("a.test", RecordType::TXT).await;
    assert_eq!(data(&connection.receive().await.answers), ["changed"]);
    assert_eq!(hold.caught(), 1);

    hold.release();
    assert_eq!(data(&connection.receive().await.answers), ["a"]);
}

#[tokio::test]
async fn a_hold_on_everything_releases_a_crowd_at_once() {
    let lab = lab_with_two_names().await;
    let hold = lab.dns().hold_all();
    let crowd = futures_util::future::join_all((0..100).map(|_| texts(&lab, "b.test")));
    let (answers, ()) = tokio::join!(crowd, async move { hold.reached_by(100).await });
    assert_eq!(answers, vec![["b"]; 100]);
}
