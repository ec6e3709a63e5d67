//! A server that is down, frozen, emptied or set back.

use agent_locus::{ProblemKind, Tier};

use crate::world::*;
use crate::{Redis, eventually};

#[tokio::test]
async fn discovery_goes_on_while_the_server_is_down_and_catches_up_later() {
    let (world, mut redis) = (World::with_shop().await, Redis::start().await);
    redis.stop();
    let host = world.host(&redis, "first");
    let found = host.discover(&query(SHOP)).await.unwrap();
    assert_eq!((found.agents.len(), found.problems[0].kind), (2, ProblemKind::Store));
    host.resolve(&invoicing()).await.unwrap();
    assert!(host.hot(&invoicing()).is_some() && host.maintain().await.is_err());

    redis.restart().await;
    eventually(async || host.stats().store.waiting_writes == 0).await;
    assert_eq!(world.host(&redis, "second").resolve(&invoicing()).await.unwrap().tier(), Tier::Hot);
}

#[tokio::test]
async fn a_server_that_answers_nothing_is_given_up_on() {
    let (world, redis) = (World::with_shop().await, Redis::start().await);
    let host = world.host(&redis, "first");
    host.maintain().await.unwrap();
    redis.command("client pause 600000 all");

    assert_eq!(host.resolve(&invoicing()).await.unwrap().url(), OLD);
    assert!(host.shutdown().await.is_err());
}

#[tokio::test]
async fn a_server_that_comes_back_empty_or_older_costs_no_skill_and_is_heard_again() {
    for has_snapshot in [false, true] {
        let (world, mut redis) = (World::with_shop().await, Redis::start().await);
        let host = world.host(&redis, "first");
        host.maintain().await.unwrap();
        if has_snapshot {
            redis.command("save");
        }
        host.skills().forget(&"other.test".parse().unwrap()).await.unwrap();
        host.resolve(&invoicing()).await.unwrap();
        host.maintain().await.unwrap();

        redis.restart().await;
        let searching = query(SHOP).capability("find");
        host.resolve(&searching).await.unwrap();
        eventually(async || host.maintain().await.is_ok()).await;
        assert!(host.hot(&invoicing()).is_some());

        let other = world.host(&redis, "second");
        assert_eq!(other.resolve(&searching).await.unwrap().tier(), Tier::Hot);
        other.skills().forget(&SHOP.parse().unwrap()).await.unwrap();
        eventually(async || host.hot(&invoicing()).is_none()).await;
    }
}

#[tokio::test]
async fn a_server_that_is_set_back_does_not_undo_an_accepted_pin() {
    let (world, mut redis) = (World::new().await, Redis::start().await);
    let (host, afresh) =
        (world.host(&redis, "first"), query(SHOP).max_age(std::time::Duration::ZERO));
    let publish = |version: &str| {
        let record = agent_locus_lab::Record::txt(format!("v={version};u={OLD};p=mcp"));
        world.lab.dns().set("_agent.shop.test", [record]).unwrap();
    };
    publish("aid2");
    host.discover(&afresh).await.unwrap();
    redis.command("save");
    publish("aid1");
    host.pins().accept(afresh.target()).await.unwrap();

    redis.restart().await;
    eventually(async || host.maintain().await.is_ok()).await;
    host.discover(&afresh).await.unwrap();
    world.host(&redis, "second").discover(&afresh).await.unwrap();
}
