//! What publishers are spared.

use std::time::Duration;

use agent_locus::Query;
use agent_locus_lab::{HttpFault, Response};

use crate::world::*;

const CARD: &str = "https://corp.test/.well-known/agent-card.json";
const OLD_CARD: &str = "https://corp.test/.well-known/agent.json";

fn card() -> Response {
    Response::json(r#"{"name": "Ledger", "url": "https://corp.test/a2a"}"#)
}

fn corp() -> Query {
    query("corp.test").source("a2a")
}

fn requests_for(world: &World, url: &str) -> usize {
    world.lab.web().requests().iter().filter(|request| url.ends_with(&request.path)).count()
}

#[tokio::test]
async fn a_missing_path_is_not_guessed_again_for_an_hour() {
    let world = World::new().await;
    world.lab.publish_document(OLD_CARD, card().cache_control("no-cache")).unwrap();
    let locus = world.locus();
    for (wait, guesses) in [(SECOND, 1), (30 * MINUTE, 1), (31 * MINUTE, 2)] {
        world.clock.advance(wait);
        assert_eq!(names(&locus.discover(&corp()).await.unwrap()), ["Ledger"]);
        assert_eq!(requests_for(&world, CARD), guesses);
    }
    assert_eq!(requests_for(&world, OLD_CARD), 3);

    world.clock.advance(MINUTE);
    locus.discover(&corp().max_age(Duration::ZERO)).await.unwrap();
    assert_eq!(requests_for(&world, CARD), 3);
}

#[tokio::test]
async fn retry_after_pauses_the_whole_origin_even_for_a_forced_walk() {
    for (status, retry_after, pause) in [
        (429, "600", 10 * MINUTE),
        (503, "Thu, 01 Jan 2015 00:20:00 GMT", 20 * MINUTE),
        (429, "999999999", HOUR),
    ] {
        let world = World::new().await;
        let busy = Response::new(status).header("retry-after", retry_after);
        let busy = busy.header("date", "Thu, 01 Jan 2015 00:00:00 GMT");
        world.lab.publish_document("https://corp.test/busy", busy).unwrap();
        world.lab.web().serve(CARD, card()).unwrap();
        let (locus, forced) = (world.locus(), corp().max_age(Duration::ZERO));
        inconclusive(locus.discover(&query("https://corp.test/busy").source("a2a")).await);

        world.clock.advance(pause - MINUTE);
        let paused = inconclusive(locus.discover(&forced).await);
        assert!(paused.problems[0].message.contains("Retry-After"), "{:?}", paused.problems);
        assert_eq!(world.lab.web().request_count(), 1);

        world.clock.advance(MINUTE);
        assert_eq!(names(&locus.discover(&forced).await.unwrap()), ["Ledger"]);
    }
}

#[tokio::test]
async fn walks_that_want_one_document_together_share_a_request() {
    const CARD: &str = "https://corp.test/team/.well-known/agent-card.json";
    let world = World::new().await;
    world.lab.publish_document(CARD, card()).unwrap();
    world.lab.web().fail(CARD, HttpFault::Delay(SECOND)).unwrap();
    let locus = world.locus();
    let [one, other] = ["https://corp.test/team", "https://corp.test/team/"].map(query);
    for found in <[_; 2]>::from(tokio::join!(locus.discover(&one), locus.discover(&other))) {
        assert_eq!(names(&found.unwrap()), ["Ledger"]);
    }
    assert_eq!(requests_for(&world, CARD), 1);
}
