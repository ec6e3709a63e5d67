//! Tokens that are made from a key, and watching many challenges.

use std::time::Duration;

use agent_locus::Locus;
use agent_locus::dcv::{
    BindingRequest, Challenge, ChallengeKey, Expected, InvalidChallenge, WatchList,
};
use agent_locus_lab::{DnsFault, Record};

use crate::world::*;

const SECRET: &str = "0123456789abcdef0123456789abcdef";

fn key() -> ChallengeKey {
    ChallengeKey::new(SECRET).unwrap()
}

fn requester() -> BindingRequest {
    "svc:billing@issuer.test".parse().unwrap()
}

fn expected(domain: &str) -> Expected {
    Expected::with_key(domain.parse().unwrap(), &key(), requester())
}

fn issue(locus: &Locus, domain: &str, lifetime: Duration) -> Challenge {
    locus.issue_challenge_with_key(domain.parse().unwrap(), &key(), requester(), lifetime).unwrap()
}

fn publish(world: &World, domain: &str, text: impl ToString) {
    world
        .lab
        .dns()
        .set(&format!("_agents-challenge.{domain}"), [Record::txt(text.to_string())])
        .unwrap();
}

fn withdraw(world: &World, domain: &str) {
    world.lab.dns().remove_name(&format!("_agents-challenge.{domain}")).unwrap();
}

async fn events(watch: &mut WatchList) -> Vec<String> {
    let mut events = Vec::new();
    while let Some(event) = watch.check_due().await {
        events.push(format!(
            "{} {} {}",
            event.expected.domain(),
            event.change.name(),
            event.verdict.name()
        ));
    }
    events.sort();
    events
}

#[tokio::test]
async fn a_token_holds_only_for_its_key_domain_requester_and_expiry() {
    let world = World::new().await;
    let locus = world.locus();
    let issued = issue(&locus, SHOP, HOUR);
    let verdict = async |expected: &Expected| locus.verify_challenge(expected).await.name();
    publish(&world, SHOP, &issued);
    assert_eq!(verdict(&expected(SHOP)).await, "verified");

    let as_saved = ChallengeKey::new(format!("\u{feff}{SECRET}\r\n")).unwrap();
    let other_key = ChallengeKey::new(SECRET.to_uppercase()).unwrap();
    for (key, name) in [(as_saved, "verified"), (other_key, "wrong-token")] {
        assert_eq!(
            verdict(&Expected::with_key(SHOP.parse().unwrap(), &key, requester())).await,
            name
        );
    }

    let text = issued.to_string();
    publish(&world, "other.test", text.replace(SHOP, "other.test"));
    assert_eq!(verdict(&expected("other.test")).await, "wrong-token");
    publish(&world, SHOP, text.replace("svc:billing", "svc:rival"));
    let rival =
        Expected::with_key(SHOP.parse().unwrap(), &key(), "svc:rival@issuer.test".parse().unwrap());
    assert_eq!(verdict(&rival).await, "wrong-token");
    publish(
        &world,
        SHOP,
        text.replace(&issued.expiry.to_string(), &(issued.expiry + SECOND).to_string()),
    );
    assert_eq!(verdict(&expected(SHOP)).await, "wrong-token");

    publish(&world, SHOP, &issued);
    world.clock.advance(HOUR);
    assert_eq!(verdict(&expected(SHOP)).await, "expired");
    assert_eq!(ChallengeKey::new(" ".repeat(40)), Err(InvalidChallenge::Key));
    assert!(!format!("{:?}", expected(SHOP)).contains(SECRET));
}

#[tokio::test]
async fn a_list_reports_first_verdicts_and_then_only_changes() {
    let world = World::new().await;
    let locus = world.locus();
    let issued = issue(&locus, "a.test", 30 * DAY);
    publish(&world, "a.test", &issued);
    let mut watch = locus.watch_challenges(["a.test", "b.test", "A.test"].map(expected), HOUR);
    assert_eq!(events(&mut watch).await, ["a.test verified verified", "b.test unverified absent"]);

    withdraw(&world, "a.test");
    world.clock.advance(53 * MINUTE);
    assert!(events(&mut watch).await.is_empty() && world.lab.dns().query_count() == 2);
    world.clock.advance(7 * MINUTE);
    assert_eq!(events(&mut watch).await, ["a.test lost absent"]);
    world.clock.advance(HOUR);
    assert!(events(&mut watch).await.is_empty());

    publish(&world, "a.test", &issued);
    publish(&world, "b.test", issue(&locus, "b.test", DAY));
    // A clock that is set back puts nothing off.
    world.clock.set(agent_locus::Clock::now(&world.clock) - DAY);
    assert!(events(&mut watch).await.is_empty());
    world.clock.advance(HOUR);
    assert_eq!(events(&mut watch).await, ["a.test regained verified", "b.test verified verified"]);
    assert_eq!(watch.verified(), (2, 2));
}

#[tokio::test]
async fn a_dns_failure_loses_nothing_until_the_record_has_expired() {
    let world = World::new().await;
    let locus = world.locus();
    publish(&world, SHOP, issue(&locus, SHOP, 3 * HOUR));
    let mut watch = locus.watch_challenges([expected(SHOP)], HOUR);
    events(&mut watch).await;

    world.lab.dns().fail_all(DnsFault::ServFail);
    for expected in [&["shop.test failing failed"][..], &[], &["shop.test lost expired"], &[]] {
        world.clock.advance(HOUR);
        assert_eq!(events(&mut watch).await, expected);
    }
}

#[tokio::test]
async fn a_restart_reports_what_changed_meanwhile_and_what_was_not_delivered() {
    let world = World::new().await;
    let list = || ["a.test", "b.test", "c.test"].map(expected);
    let locus = world.process();
    let issued = issue(&locus, "a.test", 30 * DAY);
    publish(&world, "a.test", &issued);
    publish(&world, "b.test", issue(&locus, "b.test", 30 * DAY));
    assert_eq!(events(&mut locus.watch_challenges(list(), HOUR)).await.len(), 3);

    // No process is shut down, and the first caller never comes back for another event.
    withdraw(&world, "a.test");
    let mut crashed = world.process().watch_challenges(list(), HOUR);
    assert_eq!(crashed.changed().await.change.name(), "lost");
    publish(&world, "a.test", &issued);
    let restarted = || {
        world
            .builder()
            .view("new")
            .store(world.store())
            .build()
            .unwrap()
            .watch_challenges(list(), HOUR)
    };
    assert_eq!(restarted().changed().await.change.name(), "regained");
    assert_eq!(events(&mut restarted()).await, ["a.test regained verified"]);
    assert!(events(&mut restarted()).await.is_empty());

    withdraw(&world, "b.test");
    let mut crashed = restarted();
    assert_eq!(crashed.changed().await.change.name(), "lost");
    assert_eq!(events(&mut restarted()).await, ["b.test lost absent"]);
}

#[tokio::test]
async fn control_is_remembered_from_its_first_event_and_for_as_long_as_it_is_watched() {
    let world = World::new().await;
    let issued = issue(&world.locus(), SHOP, DAY);
    let lasting = Expected::new(issued.domain.clone(), issued.token.clone());
    let started = || world.process().watch_challenges([lasting.clone()], HOUR);
    let publish_until_2100 =
        || publish(&world, SHOP, format!("token={} expiry=2100-01-01T00:00:00Z", issued.token));
    publish_until_2100();
    assert_eq!(started().changed().await.change.name(), "verified");
    withdraw(&world, SHOP);
    assert_eq!(events(&mut started()).await, ["shop.test lost absent"]);

    publish_until_2100();
    for _ in 0..3 {
        events(&mut started()).await;
        world.clock.advance(200 * DAY);
    }
    withdraw(&world, SHOP);
    assert_eq!(events(&mut started()).await, ["shop.test lost absent"]);
}

#[tokio::test]
async fn either_key_shows_control_while_both_are_listed() {
    let world = World::new().await;
    publish(&world, SHOP, issue(&world.locus(), SHOP, DAY));
    let next_key = ChallengeKey::new(SECRET.to_uppercase()).unwrap();
    let next = || Expected::with_key(SHOP.parse().unwrap(), &next_key, requester());
    for (list, changes) in [
        (vec![expected(SHOP)], &["shop.test verified verified"][..]),
        (vec![next(), expected(SHOP)], &[]),
        (vec![expected(SHOP), next()], &[]),
        (vec![next()], &["shop.test lost wrong-token"]),
    ] {
        assert_eq!(events(&mut world.process().watch_challenges(list, HOUR)).await, changes);
    }
}

#[tokio::test]
async fn a_pass_checks_each_challenge_once_however_long_it_takes() {
    let world = World::new().await;
    let mut watch = world.locus().watch_challenges(["a.test", "b.test"].map(expected), HOUR);
    while watch.check_due().await.is_some() {
        world.clock.advance(HOUR);
    }
    assert_eq!(world.lab.dns().query_count(), 2);
}

#[tokio::test]
async fn only_so_many_checks_are_in_flight() {
    let world = World::new().await;
    let hold = world.lab.dns().hold_all();
    let list = (0..500).map(|n| expected(&format!("d{n}.test")));
    let mut watch = world.locus().watch_challenges(list, HOUR);
    let names_asked = async {
        hold.reached_by(129).await;
        let names: std::collections::HashSet<_> =
            world.lab.dns().queries().into_iter().map(|it| it.name).collect();
        hold.release();
        names.len()
    };
    let (events, names_asked) = tokio::join!(events(&mut watch), names_asked);
    assert!(names_asked <= 128, "{names_asked}");
    assert_eq!(events.len(), 500);
}
