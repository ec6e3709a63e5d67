//! Every opening of sled writes to the disk, so re-verifications that find no change seldom open it.
//!
//! These tests wait for background work instead of calling `maintain`, which writes everything.

use std::time::Duration;

use agent_locus::{Builder, Clock as _, Locus, Query, Tier};
use agent_locus_lab::OldEndpoint;

use crate::counted_store::{Calls, CountedStore};
use crate::world::*;

/// The limit only ends a test that has failed.
async fn eventually(mut is_so: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(MINUTE, waiting).await.unwrap();
}

/// Moves the clock on, and uses the skill until it has been re-verified.
async fn reverify_after(pause: Duration, world: &World, locus: &Locus, query: &Query) {
    world.clock.advance(pause);
    eventually(async || locus.resolve(query).await.unwrap().age().is_zero()).await;
}

/// Waits until the writer has begun and ended a pass.
async fn await_writer(store: &CountedStore) {
    let before = store.polls();
    eventually(async || store.polls() >= before + 2).await;
}

/// A process that has loaded four skills from the store. They expire 40 s apart. It has
/// re-verified the first, which read the store, so the next read is not for some minutes.
async fn reader(world: &World) -> (Locus, CountedStore, Vec<Query>) {
    reader_from(world.builder(), world).await
}

async fn reader_from(builder: Builder, world: &World) -> (Locus, CountedStore, Vec<Query>) {
    let learner = world.process();
    let mut queries = Vec::new();
    for number in 0..4 {
        let domain = format!("d{number}.test");
        world.lab.publish(&domain, billing()).unwrap();
        queries.push(query(&domain).name("billing").source("dns-aid"));
        learner.resolve(&queries[number]).await.unwrap();
        world.clock.advance(40 * SECOND);
    }
    learner.shutdown().await.unwrap();

    let mut store = CountedStore::new(world);
    // Otherwise a skill's first check restores its trust, which is a change.
    store.keeps_trust = true;
    let locus = builder.store_with(store.clone()).build().unwrap();
    for query in &queries {
        assert_eq!(locus.resolve(query).await.unwrap().tier(), Tier::Hot);
    }
    locus.maintain().await.unwrap();
    reverify_after(TTL - 160 * SECOND, world, &locus, &queries[0]).await;
    locus.maintain().await.unwrap();
    store.take_calls();
    (locus, store, queries)
}

#[tokio::test]
async fn checks_that_find_no_change_leave_the_store_alone_and_are_written_together() {
    let world = World::new().await;
    let (locus, store, queries) = reader(&world).await;
    for query in &queries[1..] {
        reverify_after(40 * SECOND, &world, &locus, query).await;
    }
    await_writer(&store).await;
    assert_eq!(store.take_calls(), Calls::default());
    assert!(locus.stats().store.waiting_writes >= 6);

    locus.shutdown().await.unwrap();
    assert_eq!(store.take_calls().commits, 1);
    assert!(world.process().resolve(&queries[3]).await.unwrap().age().is_zero());
}

#[tokio::test]
async fn they_reach_the_store_by_themselves_within_an_hour() {
    let world = World::new().await;
    let (locus, _, queries) = reader(&world).await;
    reverify_after(40 * SECOND, &world, &locus, &queries[1]).await;
    let checked_at = world.clock.now();

    world.clock.advance(HOUR);
    let operator = world.process();
    eventually(async || {
        operator.skills().show(queries[1].target()).await.unwrap()[0].checked_at() >= checked_at
    })
    .await;
}

#[tokio::test]
async fn they_do_not_pile_up_past_the_memory_limit_for_skills() {
    let world = World::new().await;
    let (locus, store, queries) = reader_from(world.builder().hot_bytes(16 << 10), &world).await;
    for query in &queries[1..] {
        reverify_after(40 * SECOND, &world, &locus, query).await;
    }
    await_writer(&store).await;
    assert!(store.take_calls().commits > 0);
    assert_eq!(locus.stats().hot_evictions, 0);
}

#[tokio::test]
async fn a_check_that_finds_a_move_tells_other_processes_at_once() {
    let world = World::new().await;
    let (locus, _, queries) = reader(&world).await;
    let remains = OldEndpoint::KeepsServing;
    let moved = world.lab.move_agent("d1.test", "billing", "new.d1.test", remains).unwrap();
    reverify_after(40 * SECOND, &world, &locus, &queries[1]).await;

    let operator = world.process();
    eventually(async || {
        operator.skills().show(queries[1].target()).await.unwrap()[0].endpoint().url == moved
    })
    .await;
}

#[tokio::test]
async fn a_write_that_has_waited_undoes_neither_a_forget_nor_what_another_process_has_learned() {
    let world = World::new().await;
    let (locus, _, queries) = reader(&world).await;
    for query in &queries[1..3] {
        reverify_after(40 * SECOND, &world, &locus, query).await;
    }
    let other = world.process();
    other.skills().forget(queries[1].target()).await.unwrap();
    world.lab.publish("d2.test", agent_locus_lab::DnsAidAgent::new("search", "mcp")).unwrap();
    let listing = query("d2.test").source("dns-aid");
    other.discover(&listing).await.unwrap();
    other.shutdown().await.unwrap();
    locus.shutdown().await.unwrap();

    let later = world.process();
    assert!(later.skills().show(queries[1].target()).await.unwrap().is_empty());
    let found = later.discover(&listing).await.unwrap();
    assert_eq!((found.tier, names(&found)), (Tier::Warm, vec!["billing", "search"]));
}
