//! `inherit_from`: what a handle with new settings takes over from the one that it replaces.

use std::time::Duration;

use agent_locus::{Builder, ConfiguredAgent, Credential, Locus, Outcome, Protocol, Scope};
use agent_locus_lab::OldEndpoint;

use crate::counted_store::CountedStore;
use crate::pins::{afresh, assert_downgrade, forge_billing, sign_billing};
use crate::world::*;

/// A handle that has learned `billing`.
async fn learned(builder: Builder) -> Locus {
    let locus = builder.build().unwrap();
    locus.resolve(&invoicing()).await.unwrap();
    locus
}

fn with_token(world: &World, host: &str, token: Credential) -> Builder {
    world.builder().credential(format!("https://{host}").parse().unwrap(), token)
}

#[tokio::test]
async fn a_skill_keeps_its_trust_and_its_pin() {
    let world = World::new().await;
    sign_billing(&world, "first");
    let previous = learned(world.builder()).await;

    let next = world.builder().strikes(5).inherit_from(&previous).build().unwrap();
    previous.shutdown().await.unwrap();

    assert!(next.hot(&invoicing()).unwrap().agent().trust.signed);
    forge_billing(&world);
    assert_downgrade(&inconclusive(next.discover(&afresh()).await), "has gone");
}

#[tokio::test]
async fn an_inherited_skill_is_still_checked() {
    let world = World::with_shop().await;
    let previous = learned(world.builder()).await;
    let next = world.builder().inherit_from(&previous).build().unwrap();
    drop(previous);

    world.move_billing(OldEndpoint::KeepsServing);
    world.clock.advance(Duration::from_secs(2 * 3600));
    next.maintain().await.unwrap();

    assert_eq!(next.hot(&invoicing()).unwrap().url(), NEW);
}

#[tokio::test]
async fn a_suspect_skill_stays_suspect() {
    let world = World::with_shop().await;
    let previous = learned(world.builder()).await;
    let hold = world.lab.dns().hold_all();
    previous.report(&previous.hot(&invoicing()).unwrap(), Outcome::Unreachable);

    let next = world.builder().inherit_from(&previous).build().unwrap();

    assert!(next.hot(&invoicing()).is_none());
    world.move_billing(OldEndpoint::Gone);
    hold.release();
    assert_eq!(next.resolve(&invoicing()).await.unwrap().url(), NEW);
}

#[tokio::test]
async fn a_skill_is_dropped_if_the_new_settings_might_find_another() {
    let world = World::with_shop().await;
    let previous = learned(world.builder()).await;
    let agent = ConfiguredAgent::new("own", Protocol::Mcp, [NEW]).unwrap();
    let changes = [
        (true, world.builder().agent(agent.clone())),
        (true, world.builder().allow("10.0.0.0/8".parse().unwrap())),
        (false, world.builder().agent(agent.target(SHOP.parse().unwrap()))),
        (false, world.builder().dnssec(true)),
        (false, world.builder().view("inside")),
        (false, world.builder().scope("acme")),
    ];
    for (is_kept, builder) in changes {
        let settings = format!("{builder:?}");

        let next = builder.inherit_from(&previous).build().unwrap();

        assert_eq!(next.hot(&invoicing()).is_some(), is_kept, "{settings}");
    }
    let other_tenant = previous.scoped(Scope::new("acme").inherit_from(&previous)).unwrap();
    assert!(other_tenant.hot(&invoicing()).is_none());
}

#[tokio::test]
async fn what_a_credential_found_goes_with_that_credential() {
    let world = World::with_shop().await;
    let token = Credential::bearer("token");
    let cases = [
        ("agents.shop.test", token.clone(), false),
        ("agents.shop.test", token.clone().storable(), false),
        ("elsewhere.test", token, true),
    ];
    for (host, token, outlasts_it) in cases {
        let previous = learned(with_token(&world, host, token.clone())).await;

        let with = with_token(&world, host, token).inherit_from(&previous).build().unwrap();
        let without = world.builder().inherit_from(&previous).build().unwrap();

        assert!(with.hot(&invoicing()).is_some());
        assert_eq!(without.hot(&invoicing()).is_some(), outlasts_it, "{host}");
    }
}

#[tokio::test]
async fn what_another_process_forgets_during_a_reload_is_forgotten() {
    let world = World::with_shop().await;
    let store = CountedStore::new(&world);
    let previous = learned(world.builder().store_with(store.clone())).await;
    // Its writer has ended, so it cannot hear of the change first.
    previous.shutdown().await.unwrap();
    let other = store.process(&world);
    other.skills().forget(invoicing().target()).await.unwrap();

    let next = world.builder().store_with(store).inherit_from(&previous).build().unwrap();
    next.flush().await.unwrap();

    assert!(next.hot(&invoicing()).is_none());
}

#[tokio::test]
async fn inherited_skills_are_written_to_a_store_or_a_view_that_is_new() {
    let world = World::with_shop().await;
    let stored = || world.builder().store(world.store());
    let wider = || stored().allow("10.0.0.0/8".parse().unwrap());
    let mut previous = learned(world.builder()).await;

    for builder in [&stored as &dyn Fn() -> Builder, &wider] {
        let next = builder().inherit_from(&previous).build().unwrap();
        next.flush().await.unwrap();

        let packets = world.packets();
        builder().build().unwrap().resolve(&invoicing()).await.unwrap();
        assert_eq!(world.packets(), packets);
        previous = next;
    }
}
