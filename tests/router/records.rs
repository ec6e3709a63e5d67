//! What an observer learns about each call.

use std::sync::{Arc, Mutex};

use agent_locus::router::{CallOutcome, CallRecord, ErrorKind, Router};
use agent_locus::{Locus, Protocol};
use agent_locus_lab::{HttpFault, Response};
use http::{Request, StatusCode};
use http_body_util::BodyExt as _;

use crate::stage::{ROUTE, deploy, until};

type Seen = Arc<Mutex<Vec<(CallOutcome, Option<String>, u32)>>>;

fn observed(locus: &Locus) -> (Router, Seen) {
    let seen = Seen::default();
    let writer = Arc::clone(&seen);
    let observer = move |call: &CallRecord| {
        writer.lock().unwrap().push((call.outcome(), call.endpoint(), call.attempts()));
    };
    (locus.router().observe(observer), seen)
}

fn request(url: &str) -> Request<String> {
    Request::post(url).body(String::new()).unwrap()
}

#[tokio::test]
async fn a_call_that_fails_over_is_one_record_with_the_endpoint_that_answered() {
    let (locus, [first, second]) = deploy(Protocol::OpenApi).await;
    let (router, seen) = observed(&locus);
    first.stop().await;

    router.send(request(ROUTE)).await.unwrap().collect().await.unwrap();

    let answered = CallOutcome::Answered(StatusCode::OK);
    assert_eq!(*seen.lock().unwrap(), [(answered, Some(second.url), 2)]);
}

#[tokio::test]
async fn a_bad_route_is_recorded_without_an_endpoint() {
    let (locus, [_replica]) = deploy(Protocol::OpenApi).await;
    let (router, seen) = observed(&locus);

    router.send(request(&format!("{ROUTE},colour=red"))).await.unwrap_err();

    assert_eq!(*seen.lock().unwrap(), [(CallOutcome::Failed(ErrorKind::BadRequest), None, 0)]);
}

#[tokio::test]
async fn a_caller_that_leaves_before_the_reply_has_cancelled() {
    let (locus, [replica]) = deploy(Protocol::OpenApi).await;
    let (router, seen) = observed(&locus);
    replica.fail(HttpFault::Silence);

    tokio::select! {
        _ = router.send(request(ROUTE)) => panic!("a silent agent has answered"),
        () = until(|| !replica.requests().is_empty()) => {}
    }

    assert_eq!(*seen.lock().unwrap(), [(CallOutcome::Cancelled, Some(replica.url), 1)]);
}

#[tokio::test]
async fn a_reply_that_breaks_off_is_recorded_as_a_failure_at_its_end() {
    let (locus, [replica]) = deploy(Protocol::OpenApi).await;
    let (router, seen) = observed(&locus);
    replica.serve("", Response::json("{").stalled());

    let response = router.send(request(ROUTE)).await.unwrap();
    assert_eq!(*seen.lock().unwrap(), []);
    replica.stop().await;
    let error = response.collect().await.unwrap_err();

    assert_eq!(*seen.lock().unwrap(), [(CallOutcome::Failed(error.kind()), Some(replica.url), 1)]);
}

#[tokio::test]
async fn a_caller_that_leaves_within_a_reply_of_a_stated_length_has_cancelled() {
    let (locus, [replica]) = deploy(Protocol::OpenApi).await;
    let (router, seen) = observed(&locus);
    replica.serve("", Response::ok("text/plain", "x".repeat(8 << 20)));

    drop(router.send(request(ROUTE)).await.unwrap());

    assert_eq!(*seen.lock().unwrap(), [(CallOutcome::Cancelled, Some(replica.url), 1)]);
}
