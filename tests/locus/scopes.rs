//! Tenants and views.

use agent_locus::{Error, Locus, Outcome, Scope, Tier};

use crate::world::*;

fn tenant(locus: &Locus, name: &str) -> Locus {
    locus.scoped(Scope::new(name).allow("127.0.0.0/8".parse().unwrap())).unwrap()
}

#[tokio::test]
async fn tenants_share_no_answer_skill_health_or_event() {
    let world = World::with_shop().await;
    let locus = world.process();
    let (acme, zenith) = (tenant(&locus, "acme"), tenant(&locus, "zenith"));
    let (mut all_events, mut acme_events) = (locus.events(), acme.events());

    acme.resolve(&invoicing()).await.unwrap();
    assert!(zenith.hot(&invoicing()).is_none() && locus.hot(&invoicing()).is_none());
    let skill = zenith.resolve(&invoicing()).await.unwrap();
    assert_eq!(skill.tier(), Tier::Cold);
    zenith.report(&skill, Outcome::Gone);
    assert!(tenant(&locus, "acme").hot(&invoicing()).is_some());
    assert_eq!(
        (changes(&mut acme_events), changes(&mut all_events)),
        (vec!["learned"], vec!["learned", "learned", "suspect"])
    );

    let locus = world.restart(locus).await;
    assert_eq!(locus.resolve(&invoicing()).await.unwrap().tier(), Tier::Cold);
    let as_acme = world.builder().store(world.store()).scope("acme").build().unwrap();
    assert_eq!(as_acme.resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

#[tokio::test]
async fn tenants_do_not_share_a_walk_in_flight() {
    let world = World::with_shop().await;
    let index = world.lab.dns().hold("_index._agents.shop.test").unwrap();
    let (locus, wanted) = (world.locus(), invoicing());
    let (acme, zenith) = (tenant(&locus, "acme"), tenant(&locus, "zenith"));
    let release = async {
        index.reached_by(2).await;
        index.release();
    };
    let (first, second, ()) = tokio::join!(acme.resolve(&wanted), zenith.resolve(&wanted), release);
    assert!(first.is_ok() && second.is_ok());
    assert_eq!(locus.stats().walks[&("dns-aid".into(), "found")], 2);
}

#[tokio::test]
async fn a_tenant_inherits_no_allowance_and_nothing_fetched_under_one() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Private", &[]).unwrap();
    let locus = world.process();
    locus.resolve(&query(SHOP)).await.unwrap();
    locus.maintain().await.unwrap();

    inconclusive(locus.scoped("guest").unwrap().resolve(&query(SHOP)).await);
    inconclusive(world.guarded().store(world.store()).build().unwrap().resolve(&query(SHOP)).await);
}

#[tokio::test]
async fn other_dns_servers_are_another_view() {
    let (inside, outside) = (World::with_shop().await, World::new().await);
    let locus = inside.process();
    locus.resolve(&invoicing()).await.unwrap();
    locus.shutdown().await.unwrap();
    no_match(outside.builder().store(inside.store()).build().unwrap().resolve(&invoicing()).await);
}

#[tokio::test]
async fn one_tenant_cannot_evict_another() {
    let world = World::with_shop().await;
    let locus = world.builder().scope_bytes(100_000).build().unwrap();
    let (quiet, greedy) = (tenant(&locus, "quiet"), tenant(&locus, "greedy"));
    quiet.resolve(&invoicing()).await.unwrap();

    for number in 0..150 {
        let domain = format!("d{number}.test");
        world.lab.publish_aid(&domain, "mcp", "https://shop.test/mcp").unwrap();
        greedy.resolve(&query(&domain)).await.unwrap();
    }
    let stats = locus.stats();
    assert!(
        stats.hot_evictions > 50
            && stats.warm_evictions > 50
            && stats.hot_bytes + stats.warm_bytes < 120_000,
        "{stats:?}"
    );
    assert!(quiet.hot(&invoicing()).is_some());
    assert_eq!(quiet.discover(&invoicing().source("dns-aid")).await.unwrap().tier, Tier::Warm);
}

#[tokio::test]
async fn one_tenant_cannot_starve_another() {
    let world = World::with_shop().await;
    let locus = world.locus();
    let (quiet, greedy) = (tenant(&locus, "quiet"), tenant(&locus, "greedy"));
    let silence = world.lab.dns().hold_all();
    for number in 0..3000 {
        let greedy = greedy.clone();
        tokio::spawn(async move { greedy.discover(&query(&format!("d{number}.test"))).await });
    }
    silence.reached_by(192).await;

    world.lab.dns().fail_all(agent_locus_lab::DnsFault::Silence);
    let index = world.lab.dns().hold("billing.shop.test").unwrap();
    let wanted = query(SHOP).name("billing");
    tokio::select! {
        result = quiet.resolve(&wanted) => panic!("its question was never sent: {result:?}"),
        () = index.reached() => assert_eq!(locus.stats().walks.values().sum::<u64>(), 0, "it waited for the others to fail"),
    }
}

#[tokio::test]
async fn a_tenant_can_be_forgotten() {
    let world = World::with_shop().await;
    let locus = world.process();
    for name in ["leaving", "staying"] {
        tenant(&locus, name).resolve(&invoicing()).await.unwrap();
    }
    locus.maintain().await.unwrap();

    locus.scoped("leaving").unwrap().skills().forget_all().await.unwrap();
    assert!(tenant(&locus, "leaving").hot(&invoicing()).is_none());
    let locus = world.restart(locus).await;
    assert_eq!(tenant(&locus, "leaving").resolve(&invoicing()).await.unwrap().tier(), Tier::Cold);
    assert_eq!(tenant(&locus, "staying").resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

#[test]
fn an_empty_name_is_not_a_way_to_the_operators_handle() {
    let locus = Locus::builder().build().unwrap();
    assert!(matches!(locus.scoped(""), Err(Error::Setting { .. })));
    assert_eq!(locus.scoped(locus.scope().clone()).unwrap().view(), locus.view());
}

#[test]
fn at_the_limit_only_a_scope_without_a_handle_makes_room() {
    let locus = Locus::builder().max_scopes(2).build().unwrap();
    let (first, _second) = (locus.scoped("first").unwrap(), locus.scoped("second").unwrap());
    assert!(matches!(locus.scoped("third"), Err(Error::TooManyScopes(2))));
    assert!(locus.scoped("first").is_ok());
    drop(first);
    assert!(locus.scoped("third").is_ok());
}
