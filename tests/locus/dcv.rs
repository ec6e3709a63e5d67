//! Domain control validation.

use std::time::Duration;

use agent_locus::dcv::{Challenge, Expected, InvalidChallenge, Verdict, Watch};
use agent_locus::{Clock as _, Locus, ProblemKind};
use agent_locus_lab::{DnsFault, DnssecFault, Record};
use futures_util::FutureExt;

use crate::world::*;

const NAME: &str = "_agents-challenge.shop.test";
const BINDING: &str = "svc:billing@issuer.test";

fn issue(locus: &Locus, lifetime: Duration) -> Challenge {
    locus.issue_challenge(SHOP.parse().unwrap(), BINDING.parse().ok(), lifetime).unwrap()
}

fn publish(world: &World, texts: impl IntoIterator<Item = impl ToString>) {
    world.lab.dns().set(NAME, texts.into_iter().map(|it| Record::txt(it.to_string()))).unwrap();
}

/// How long the watch waited, and what it found.
async fn step(world: &World, watch: &mut Watch) -> (Duration, &'static str, bool) {
    let wait = watch.due().since(world.clock.now());
    world.clock.advance(wait);
    let check = watch.check().await;
    (wait, check.verdict.name(), check.is_change)
}

#[tokio::test]
async fn a_saved_challenge_verifies_while_it_is_published_and_in_time() {
    let world = World::new().await;
    let locus = world.locus();
    let issued = issue(&locus, HOUR);
    assert_ne!(issued.token, issue(&locus, HOUR).token);
    assert_eq!(issued.name(), NAME);
    let saved: Challenge = format!("\u{feff}{issued}\r\n").parse().unwrap();
    assert_eq!(saved, issued);
    assert_eq!(serde_json::from_value::<Challenge>(serde_json::json!(issued)).unwrap(), issued);

    let (expected, expiry) = (saved.expected(), saved.expiry);
    assert_eq!(locus.verify_challenge(&expected).await, Verdict::Absent);
    publish(&world, [&issued]);
    assert_eq!(
        locus.verify_challenge(&expected).await,
        Verdict::Verified { expiry, dnssec: false }
    );

    // The domain cannot give itself more time.
    publish(&world, [issued.to_string().replace(&expiry.to_string(), "2999-01-01T00:00:00Z")]);
    world.clock.advance(HOUR);
    assert_eq!(locus.verify_challenge(&expected).await, Verdict::Expired { expiry });
}

#[tokio::test]
async fn the_closest_record_says_what_is_wrong() {
    let world = World::new().await;
    let locus = world.locus();
    let token = issue(&locus, HOUR).token;
    let expected = Expected::new(SHOP.parse().unwrap(), token.clone());
    let expected = expected.bnd_req(BINDING.parse().unwrap());
    let (own, later) = (format!("token={token} bnd-req={BINDING}"), "expiry=2999-01-01T00:00:00Z");
    let other = format!("token={} {later}", "a".repeat(32));
    for (text, verdict) in [
        (format!("{own} {later}"), "verified"),
        (format!("\"EXPIRY=2999-01-01T01:00:00+01:00\t{own} Domain=Shop.Test. x\""), "verified"),
        (format!("{own} {later} token=later expiry=never"), "verified"),
        (format!("token=first {own} {later}"), "wrong-token"),
        (format!("token={token}a bnd-req={BINDING} {later}"), "wrong-token"),
        (format!("{own} {later} domain=sub.shop.test"), "wrong-domain"),
        (format!("token={token} {later}"), "wrong-binding"),
        (format!("{own}.else {later}"), "wrong-binding"),
        (format!("{own} expiry=never"), "no-expiry"),
        (format!("{own} expiry=1969-01-01T00:00:00Z"), "expired"),
    ] {
        publish(&world, [&other, &text, "v=spf1 -all"]);
        assert_eq!(locus.verify_challenge(&expected).await.name(), verdict, "{text}");
    }
    for (count, verdict) in [(10, "verified"), (11, "too-many-records")] {
        publish(&world, (0..count).map(|it| format!("{own} {later} n={it}")));
        assert_eq!(locus.verify_challenge(&expected).await.name(), verdict);
    }
    publish(&world, ["v=spf1 -all"]);
    assert_eq!(locus.verify_challenge(&expected).await, Verdict::Absent);
}

#[tokio::test]
async fn a_failure_and_missing_dnssec_are_not_absence() {
    let world = World::new().await;
    let locus = world.builder().trust_resolver(true).build().unwrap();
    let challenge = issue(&locus, HOUR);
    publish(&world, [&challenge]);
    let strict = challenge.expected().require_dnssec(true);
    assert_eq!(locus.verify_challenge(&strict).await, Verdict::Unvalidated);

    world.lab.dns().fail(NAME, DnsFault::ServFail).unwrap();
    let verdict = locus.verify_challenge(&challenge.expected()).await;
    assert!(matches!(verdict, Verdict::Failed(problem) if problem.kind == ProblemKind::Dns));
}

#[tokio::test]
async fn dnssec_vouches_for_a_signed_record_and_not_for_a_bogus_one() {
    let world = World::new().await;
    world.lab.dns().sign(SHOP).unwrap();
    let anchor = world.lab.dns().trust_anchor(".").unwrap();
    let locus = world.builder().trust_anchor(anchor).build().unwrap();
    let challenge = issue(&locus, HOUR);
    publish(&world, [&challenge]);
    let (strict, expiry) = (challenge.expected().require_dnssec(true), challenge.expiry);
    assert_eq!(locus.verify_challenge(&strict).await, Verdict::Verified { expiry, dnssec: true });

    world.lab.dns().spoil(NAME, DnssecFault::Tampered).unwrap();
    let verdict = locus.verify_challenge(&strict).await;
    assert!(matches!(verdict, Verdict::Failed(problem) if problem.kind == ProblemKind::Tampered));
}

#[tokio::test]
async fn what_could_not_be_published_is_not_issued() {
    let locus = World::new().await.locus();
    let issue = |name: &str, lifetime| locus.issue_challenge(name.parse().unwrap(), None, lifetime);
    for lifetime in [Duration::ZERO, Duration::MAX] {
        assert_eq!(issue(SHOP, lifetime), Err(InvalidChallenge::Lifetime));
    }
    let longest = format!("{}tests", "abcdefghi.".repeat(23));
    assert_eq!(issue(&format!("a{longest}"), HOUR), Err(InvalidChallenge::Domain));
    let challenge = issue(&longest, HOUR).unwrap();
    let line = challenge.zone_line();
    let strings: Vec<_> = line.split('"').skip(1).step_by(2).collect();
    assert_eq!((strings[0].len(), strings.concat()), (255, challenge.to_string()));
}

#[tokio::test]
async fn a_watch_tells_of_changes_and_looks_again_when_the_record_ends() {
    let world = World::new().await;
    let locus = world.locus();
    let challenge = issue(&locus, 150 * MINUTE);
    let mut watch = locus.watch_challenge(challenge.expected(), HOUR);
    assert_eq!(watch.changed().await, Verdict::Absent);
    assert!(watch.check().now_or_never().is_none());

    publish(&world, [&challenge]);
    for is_change in [true, false] {
        let (wait, verdict, changed) = step(&world, &mut watch).await;
        assert!((54 * MINUTE..=HOUR).contains(&wait), "{wait:?}");
        assert_eq!((verdict, changed), ("verified", is_change));
    }
    assert_eq!(watch.due(), challenge.expiry);
    assert_eq!(step(&world, &mut watch).await.1, "expired");
    assert_eq!(world.lab.dns().query_count(), 4);

    world.clock.set(world.clock.now() - DAY);
    assert!(watch.changed().await.is_verified());
}

#[tokio::test]
async fn a_watch_backs_off_while_dns_fails() {
    let world = World::new().await;
    let locus = world.locus();
    let mut watch = locus.watch_challenge(issue(&locus, DAY).expected(), MINUTE);
    world.lab.dns().fail(NAME, DnsFault::ServFail).unwrap();
    assert_eq!(watch.changed().await.name(), "failed");
    for seconds in [30, 60, 120, 240, 480, 900, 900] {
        let (wait, verdict, is_change) = step(&world, &mut watch).await;
        assert!((seconds * SECOND * 9 / 10..=seconds * SECOND).contains(&wait), "{wait:?}");
        assert_eq!((verdict, is_change), ("failed", false));
    }
    world.lab.clear_faults();
    assert!(matches!(step(&world, &mut watch).await, (_, "absent", true)));
    assert!(step(&world, &mut watch).await.0 <= MINUTE);
}
