use std::time::{Duration, Instant};

use agent_locus_lab::{HttpFault, Lab, Response};

use crate::clients::{body, https, status};

const A: &str = "https://shop.test/a";
const B: &str = "https://shop.test/b";

async fn lab_with_two_pages() -> Lab {
    let lab = Lab::start().await.unwrap();
    lab.web().serve(A, Response::json("a")).unwrap();
    lab.web().serve(B, Response::json("b")).unwrap();
    lab
}

#[tokio::test]
async fn the_narrowest_fault_applies() {
    let lab = lab_with_two_pages().await;
    let client = https(&lab);
    lab.web().fail(A, HttpFault::Status(429)).unwrap();
    lab.web().fail("Shop.test", HttpFault::Status(503)).unwrap();
    lab.web().fail_all(HttpFault::Status(500)).unwrap();
    assert_eq!(status(&client, A).await, 429);
    assert_eq!(status(&client, B).await, 503);
    assert_eq!(status(&client, "https://other.test/").await, 500);

    lab.web().clear_fault(A).unwrap();
    assert_eq!(status(&client, A).await, 503);
    lab.clear_faults();
    assert_eq!(status(&client, A).await, 200);
    assert_eq!(lab.web().calls(A).unwrap(), 1);
}

#[tokio::test]
async fn a_dropped_connection_fails_the_request_in_either_version() {
    for http1_only in [false, true] {
        let lab = lab_with_two_pages().await;
        lab.web().set_http1_only(http1_only);
        lab.web().fail(A, HttpFault::DropConnection).unwrap();
        let client = https(&lab);
        assert!(client.get(A).send().await.is_err());
        assert_eq!(body(&client, B).await, "b");
        assert_eq!(lab.web().requests()[0].status, None);
        assert_eq!(lab.web().connection_count(), 2);
    }
}

#[tokio::test]
async fn silence_leaves_the_connection_open_for_others() {
    let lab = lab_with_two_pages().await;
    let client = https(&lab);
    lab.web().fail(A, HttpFault::Silence).unwrap();
    let hold = lab.web().hold(A).unwrap();
    let unanswered = tokio::spawn(client.get(A).send());
    hold.reached().await;
    hold.release();

    assert_eq!(body(&client, B).await, "b");
    assert_eq!(lab.web().connection_count(), 1);
    lab.stop().await;
    assert!(unanswered.await.unwrap().is_err());
}

#[tokio::test]
async fn a_delayed_response_is_late_and_right() {
    let lab = lab_with_two_pages().await;
    let client = https(&lab);
    assert_eq!(body(&client, B).await, "b");
    let delay = Duration::from_millis(20);
    lab.web().fail(A, HttpFault::Delay(delay)).unwrap();
    let start = Instant::now();
    assert_eq!(body(&client, A).await, "a");
    assert!(start.elapsed() >= delay);
}

#[tokio::test]
async fn a_held_request_is_overtaken_and_then_answered_from_the_past() {
    let lab = lab_with_two_pages().await;
    let client = https(&lab);
    let hold = lab.web().hold("shop.test").unwrap();
    let held = tokio::spawn(client.get(A).send());
    hold.reached().await;

    lab.web().serve(A, Response::json("changed")).unwrap();
    hold.pass_new_requests();
    assert_eq!(body(&client, A).await, "changed");
    assert!(!held.is_finished());

    hold.release();
    assert_eq!(held.await.unwrap().unwrap().text().await.unwrap(), "a");
}
