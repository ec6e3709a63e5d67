//! Listings that are slow, cut at a limit, or broken in part.

use std::time::Duration;

use agent_locus_core::ProblemKind;
use agent_locus_lab::Response;
use agent_locus_lab::registries::Kind;
use serde_json::json;
use tokio::runtime::Builder;

use crate::world::*;

#[tokio::test]
async fn the_pages_that_have_come_are_searched_while_the_rest_is_awaited() {
    for (kind, second_page) in [
        (Kind::Mcp, "/v0.1/servers?limit=100&version=latest&cursor=test.org99%2Fw99%3A1.0.0"),
        (Kind::A2a, "/api/agents?limit=100&offset=100"),
    ] {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, crowd(100).chain([billing()]));
        let hold = world.lab.web().hold(&format!("{}{second_page}", registry.url())).unwrap();
        let finder = world.finder([&registry]);
        let query = about("weather invoice");
        let hasty = query.clone().deadline(Duration::from_millis(20));
        let hits = loop {
            let hits = finder.search(&hasty, 500).await;
            if !hits.hits.is_empty() {
                break hits;
            }
        };
        assert_eq!((hits.hits.len(), hits.conclusive, hits.stale), (100, false, false), "{kind:?}");
        assert_eq!(kinds(&hits), [ProblemKind::Timeout, ProblemKind::Missing]);

        hold.release();
        let hits = finder.search(&query, 500).await;
        assert_eq!((hits.hits.len(), hits.conclusive), (101, true));
    }
}

#[tokio::test]
async fn a_search_without_a_deadline_waits_for_a_first_page_that_takes_25_seconds() {
    let world = World::start().await;
    let finder = world.finder([world.registry(Kind::Mcp, HOST, [billing()])]);
    let hold = world.lab.web().hold(HOST).unwrap();
    let search = tokio::spawn(async move { finder.search(&about("invoice"), 5).await });
    hold.reached().await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(25)).await;
    tokio::time::resume();
    hold.release();
    assert_eq!(names(&search.await.unwrap()), ["test.shop/billing"]);
}

#[test]
fn a_sync_that_was_begun_on_an_idle_runtime_holds_up_no_other() {
    let running = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let idle = Builder::new_current_thread().enable_all().build().unwrap();
    let world = running.block_on(World::start());
    let finder = world.finder([world.registry(Kind::Mcp, HOST, [billing()])]);
    let query = about("invoice").deadline(Duration::from_secs(20));
    let hold = world.lab.web().hold(HOST).unwrap();
    idle.block_on(async {
        tokio::select! {
            _ = finder.search(&query, 5) => panic!("the registry was held"),
            () = hold.reached() => {}
        }
    });
    hold.release();
    assert_eq!(names(&running.block_on(finder.search(&query, 5))), ["test.shop/billing"]);
    assert_eq!(world.lab.web().request_count(), 1);
}

#[tokio::test]
async fn a_ranked_answer_that_is_cut_at_the_limit_is_not_conclusive() {
    for (kind, limit) in [(Kind::Ard, 100), (Kind::DnsAid, 500)] {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, crowd(limit + 1));
        let hits = world.finder([&registry]).search(&about("weather"), 1000).await;
        assert_eq!((hits.hits.len(), hits.conclusive), (limit, false), "{kind:?}");
        assert_eq!(kinds(&hits), [ProblemKind::TooLarge]);
    }
}

#[tokio::test]
async fn a_reply_that_only_looks_empty_keeps_the_last_good_listing() {
    let row = json!({"server": {"name": "test.a/other"}});
    for (kind, path, reply) in [
        (Kind::A2a, "/api/agents", json!({"agents": [], "total": 7})),
        (Kind::A2a, "/api/agents", json!({"agents": null, "error": "the database is down"})),
        (Kind::A2a, "/api/agents", json!({"agents": [{"title": "renamed"}], "total": 1})),
        (Kind::Ard, "/search", json!({"results": [], "errorCode": "INTERNAL_ERROR"})),
        (Kind::Ard, "/search", json!({"results": [], "pageToken": 2})),
        (Kind::Ard, "/search", json!({"results": [], "referrals": [{"identifier": "nowhere"}]})),
        (Kind::Mcp, "/v0.1/servers", json!({"servers": [{"name": "of another shape"}]})),
        (Kind::Mcp, "/v0.1/servers", json!({"servers": [row], "metadata": {"nextCursor": 2}})),
    ] {
        let world = World::start().await;
        let registry = world.registry(kind, HOST, [billing()]);
        world.finder([&registry]).search(&about("invoice"), 5).await;
        world.pass(3600);
        world
            .lab
            .web()
            .serve(&format!("{}{path}", registry.url()), Response::json(&reply))
            .unwrap();
        for _process in 0..2 {
            let hits = world.finder([&registry]).search(&about("invoice"), 5).await;
            assert_eq!((hits.hits.len(), hits.stale, hits.conclusive), (1, true, false), "{reply}");
        }
    }
}

#[tokio::test]
async fn a_referral_that_fails_keeps_its_agents_beside_the_new_ones() {
    let world = World::start().await;
    let first = world.registry(Kind::Ard, "first.test", []);
    let second = world.registry(Kind::Ard, "second.test", [billing()]);
    first.refer_to(second.url());
    let query = about("invoice weather");
    world.finder([&first]).search(&query, 5).await;

    world.pass(600);
    second.fail_after(0, 503);
    first.publish(crowd(1).next().unwrap()).unwrap();
    for _process in 0..2 {
        let hits = world.finder([&first]).search(&query, 5).await;
        assert_eq!((hits.hits.len(), hits.stale, hits.conclusive), (2, true, false));
    }
}

#[tokio::test]
async fn rows_that_change_places_between_pages_leave_the_listing_inconclusive() {
    let world = World::start().await;
    let row = |id: &str| json!({"id": id, "name": id, "description": "weather"});
    for (offset, rows) in [(0, [row("x"), row("y")]), (2, [row("y"), row("z")])] {
        let page = Response::json(json!({"agents": rows, "total": 4}));
        let url = format!("https://r.test/api/agents?limit=100&offset={offset}");
        world.lab.publish_document(&url, page).unwrap();
    }
    let hits = world.finder(["a2a=https://r.test"]).search(&about("weather"), 5).await;
    assert_eq!((names(&hits), hits.conclusive), (vec!["x", "y", "z"], false));
}

#[tokio::test]
async fn a_row_with_more_capabilities_than_are_read_is_not_conclusive() {
    let world = World::start().await;
    let many = (0..600).fold(billing(), |listing, n| listing.skill(&format!("tool{n}")));
    let registry = world.registry(Kind::DnsAid, HOST, [many]);
    let hits = world.finder([&registry]).search(&about("").capability("tool599"), 5).await;
    assert_eq!((hits.conclusive, kinds(&hits)), (false, vec![ProblemKind::TooLarge]));
}

#[tokio::test]
async fn forbidden_hits_do_not_hide_a_permitted_one() {
    let world = World::start().await;
    let plain = crowd(40).map(|it| it.skill("invoice").tag("invoice").endpoint("http://a.test/"));
    let permitted = billing().description("Among many other things, it handles an invoice");
    let registry = world.registry(Kind::A2a, HOST, plain.chain([permitted]));
    let hits = world.finder([&registry]).search(&about("invoice"), 1).await;
    assert_eq!(names(&hits), ["billing"]);
}
