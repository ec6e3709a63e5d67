//! Hints on the wire, and what they do to keys.

use agent_locus::hint::{Hint, IntentClass, decode_hint};
use agent_locus::{Error, Failure, Outcome, Protocol, Tier};
use agent_locus_core::QueryExt as _;
use agent_locus_lab::HintMode;

use crate::world::*;

pub(crate) fn hints_sent(world: &World, name: &str) -> Vec<Hint> {
    let queries = world.lab.dns().queries().into_iter().filter(|query| query.name == name);
    queries.map(|query| decode_hint(&query.hint.unwrap()).unwrap()).collect()
}

#[tokio::test]
async fn no_hint_is_sent_unless_asked_for() {
    let world = World::with_shop().await;
    world.lab.dns().set_hint_mode(HintMode::Honour);
    let found = world
        .locus()
        .discover(&query(SHOP).transport(Protocol::Mcp).deadline(MINUTE))
        .await
        .unwrap();
    assert!(
        found.echo.is_none() && world.lab.dns().queries().iter().all(|query| query.hint.is_none())
    );
}

#[tokio::test]
async fn a_narrowed_answer_serves_only_its_own_selectors() {
    let world = World::new().await;
    world.lab.organisation("org.test", 8).unwrap();
    world.lab.dns().set_hint_mode(HintMode::Honour);
    let locus = world.builder().send_hints(true).build().unwrap();
    let (org, staging) = (query("org.test"), query("org.test").realm("staging"));

    let narrow = locus.discover(&staging).await.unwrap();
    assert_eq!(
        (names(&narrow), &narrow.echo.as_ref().unwrap().applied_selectors),
        (vec!["a3", "a7"], &vec![1])
    );
    assert_eq!(world.lab.dns().queries()[0].hint.as_deref(), Some(&b"\x00\x01\x01\x07staging"[..]));
    assert!(narrow.removed.is_empty(), "the server did the filtering");

    let metered = staging.clone().parallelism(4).deadline(MINUTE).capability("format");
    assert_eq!(locus.discover(&metered).await.unwrap().tier, Tier::Warm);
    let wide = locus.discover(&org).await.unwrap();
    assert_eq!((wide.tier, wide.agents.len()), (Tier::Cold, 8));
}

#[tokio::test]
async fn concurrent_queries_each_send_their_own_hint_and_filters_still_apply() {
    let world = World::new().await;
    world.lab.organisation("org.test", 8).unwrap();
    let locus = world.builder().send_hints(true).build().unwrap();
    let (prod, staging) = (query("org.test").realm("prod"), query("org.test").realm("staging"));

    let (in_prod, in_staging) = tokio::join!(locus.discover(&prod), locus.discover(&staging));
    assert_eq!((in_prod.unwrap().agents.len(), in_staging.unwrap().agents.len()), (6, 2));
    let sent = hints_sent(&world, "a0.org.test");
    assert!(sent.contains(&prod.hint()) && sent.contains(&staging.hint()));
}

#[tokio::test]
async fn once_an_advertisement_is_known_only_the_selectors_in_it_are_sent() {
    let world = World::new().await;
    let advertisement =
        serde_json::json!({ "version": 0, "honored_selectors": ["transport", "capabilities"] });
    world
        .lab
        .publish(SHOP, billing().realm("prod").descriptor_field("edns_signaling", advertisement))
        .unwrap();
    let locus = world.builder().send_hints(true).build().unwrap();
    let wanted = query(SHOP)
        .source("dns-aid")
        .realm("prod")
        .transport(Protocol::Mcp)
        .max_age(std::time::Duration::ZERO);

    let found = locus.discover(&wanted).await.unwrap();
    assert_eq!(
        found.agents[0].honored_selectors.as_deref().unwrap(),
        ["transport", "capabilities"]
    );
    locus.discover(&wanted).await.unwrap();
    let sent = hints_sent(&world, "_index._agents.shop.test");
    let sent: Vec<_> = sent
        .iter()
        .map(|hint| (hint.selectors.realm.is_some(), hint.selectors.transport.is_some()))
        .collect();
    assert_eq!(sent, [(true, true), (false, true)]);
}

#[tokio::test]
async fn invoke_sets_the_intent_class() {
    let world = World::with_shop().await;
    let (locus, wanted) = (world.builder().send_hints(true).build().unwrap(), invoicing());
    locus.invoke(&wanted, |_| async { Ok::<_, Failure>(()) }).await.unwrap();
    assert_eq!(
        hints_sent(&world, "billing.shop.test")[0].metering.intent_class,
        Some(IntentClass::Invocation)
    );
}

#[tokio::test]
async fn a_hint_that_does_not_fit_is_an_error_only_if_hints_are_sent() {
    let world = World::with_shop().await;
    let long = query(SHOP).realm(&"r".repeat(256));
    assert!(world.locus().discover(&long).await.is_ok());
    assert!(matches!(
        world.builder().send_hints(true).build().unwrap().discover(&long).await,
        Err(Error::Hint(_))
    ));
}

#[tokio::test]
async fn a_look_up_after_a_failed_call_passes_a_hint_aware_cache() {
    let world = World::with_shop().await;
    let locus = world.builder().send_hints(true).build().unwrap();
    let skill = locus.resolve(&invoicing()).await.unwrap();
    locus.report(&skill, Outcome::Gone);
    locus.resolve(&invoicing()).await.unwrap();
    let max_ages: Vec<_> =
        hints_sent(&world, "billing.shop.test").iter().map(|it| it.metering.max_age).collect();
    assert_eq!((max_ages.first(), max_ages.last()), (Some(&None), Some(&Some(0))));
}
