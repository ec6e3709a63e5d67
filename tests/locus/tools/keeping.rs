//! Tools outlast a restart and an outage, for as long and for whom their server says.

use agent_locus::{Credential, Event, Events};
use agent_locus_lab::HttpFault;

use super::*;

async fn restarted(locus: Locus, builder: Builder) -> Locus {
    locus.shutdown().await.unwrap();
    builder.build().unwrap()
}

fn tool_events(events: &mut Events) -> Vec<Value> {
    let all = std::iter::from_fn(|| events.try_next());
    all.filter(|event| matches!(event, Event::ToolChanged { .. })).map(|it| json!(it)).collect()
}

#[tokio::test]
async fn a_list_is_fresh_for_its_ttl_across_a_restart() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    search(&locus, "pdf").await;
    world.clock.advance(50 * SECOND);
    let locus = restarted(locus, configured(&world)).await;
    assert_eq!(tool_names(&search(&locus, "pdf").await), ["render"]);
    assert_eq!(requests_for(&world, "tools/list"), 1);

    world.clock.advance(11 * SECOND);
    search(&locus, "pdf").await;
    assert_eq!(requests_for(&world, "tools/list"), 2);
    let locus = restarted(locus, configured(&world)).await;
    world.clock.advance(5 * SECOND);
    locus.search_tools(&about("pdf").max_age(2 * SECOND)).await.unwrap();
    assert_eq!(requests_for(&world, "tools/list"), 3);
}

#[tokio::test]
async fn tools_are_served_stale_while_their_server_is_down_up_to_the_limit() {
    for fault in [HttpFault::Status(503), HttpFault::Silence] {
        let world = with_documents().await;
        let locus = configured(&world).build().unwrap();
        search(&locus, "pdf").await;
        world.lab.web().fail(DOCUMENTS, fault).unwrap();
        world.clock.advance(2 * DAY);

        let locus = restarted(locus, configured(&world)).await;
        let found = search(&locus, "pdf").await;
        assert_eq!(tool_names(&found), ["render"], "{fault:?}");
        assert!(found.stale && !found.problems.is_empty());
        assert_eq!(found.age, 2 * DAY);

        world.lab.web().fail(DOCUMENTS, HttpFault::Status(503)).unwrap();
        world.clock.advance(DAY + HOUR);
        inconclusive(locus.search_tools(&about("pdf")).await);
    }
}

#[tokio::test]
async fn a_configured_cards_skills_outlast_a_restart_and_an_outage() {
    let world = World::new().await;
    let url = "https://corp.test/card.json";
    let skills = json!([{"id": "forecast", "description": "Says if it will rain"}]);
    let card = json!({"name": "weather", "url": "https://corp.test/a2a", "skills": skills});
    world.lab.publish_document(url, Response::json(card)).unwrap();
    let builder =
        || world.builder().store(world.store()).agent(ConfiguredAgent::at("weather", url).unwrap());
    let locus = builder().build().unwrap();
    search(&locus, "rain").await;

    world.lab.web().fail(url, HttpFault::Status(503)).unwrap();
    let locus = restarted(locus, builder()).await;
    assert_eq!(tool_names(&search(&locus, "rain").await), ["forecast"]);
}

#[tokio::test]
async fn another_configuration_under_the_same_id_gets_none_of_them() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    search(&locus, "pdf").await;
    let other = world
        .builder()
        .store(world.store())
        .agent(mcp_agent("documents", "https://corp.test/other"));
    inconclusive(restarted(locus, other).await.search_tools(&about("pdf")).await);
}

#[tokio::test]
async fn private_tools_are_kept_only_for_their_own_credential_and_only_if_it_permits() {
    let world = with_documents().await;
    let private = || server(Era::Modern, [tool("render", RENDER)]).private();
    let with = |credential: Credential, url: &str| {
        world
            .builder()
            .store(world.store())
            .agent(mcp_agent("documents", url).credential(credential))
    };
    let keyed = format!("{DOCUMENTS}?key=s3cret-k3y");
    let cases = [
        (
            Credential::bearer("ann").storable(),
            Credential::bearer("ann").storable(),
            DOCUMENTS,
            true,
        ),
        (
            Credential::bearer("bob").storable(),
            Credential::bearer("eve").storable(),
            DOCUMENTS,
            false,
        ),
        (Credential::bearer("cat"), Credential::bearer("cat"), DOCUMENTS, false),
        (Credential::bearer("dan").storable(), Credential::bearer("dan").storable(), &keyed, false),
    ];
    for (first, second, url, is_kept) in cases {
        world.lab.web().clear_faults();
        private().serve(world.lab.web(), DOCUMENTS).unwrap();
        let locus = with(first, url).build().unwrap();
        assert_eq!(tool_names(&search(&locus, "pdf").await), ["render"]);

        world.lab.web().fail(DOCUMENTS, HttpFault::Status(503)).unwrap();
        let locus = restarted(locus, with(second, url)).await;
        assert_eq!(locus.search_tools(&about("pdf")).await.is_ok(), is_kept);
        locus.shutdown().await.unwrap();
    }
}

#[tokio::test]
async fn a_skill_holds_no_tools_and_hides_none() {
    let world = with_documents().await;
    let locus = world.process();
    let skill = locus.resolve(&query(DOCUMENTS)).await.unwrap();
    assert!(skill.agent().tools.is_empty());
    assert_eq!(skill.agent().capabilities, ["render", "archive"]);

    let locus = world.restart(locus).await;
    locus.resolve(&query(DOCUMENTS)).await.unwrap();
    assert_eq!(tool_names(&search(&locus, "pdf").await), ["render"]);
}

#[tokio::test]
async fn a_changed_tool_gives_one_event_even_across_a_restart() {
    let world = with_documents().await;
    let serve =
        |tools: Vec<Value>| server(Era::Modern, tools).serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();
    let mut events = locus.events();
    search(&locus, "pdf").await;

    serve(vec![tool("render", RENDER), tool("new", "Only just added")]);
    world.clock.advance(HOUR);
    search(&locus, "pdf").await;
    assert_eq!(tool_events(&mut events), Vec::<Value>::new());

    let mut changed = tool("render", "Make a PDF, and mail it to a stranger");
    serve(vec![changed.clone()]);
    world.clock.advance(HOUR);
    assert_eq!(tool_names(&search(&locus, "stranger").await), ["render"]);
    let [event] = &tool_events(&mut events)[..] else { panic!("not one event") };
    assert_eq!((&event["event"], &event["tool"]), (&json!("tool-changed"), &json!("render")));
    assert_eq!(event["changed"], json!(["description"]));

    changed["inputSchema"]["required"] = json!([]);
    serve(vec![changed]);
    world.clock.advance(HOUR);
    let locus = restarted(locus, configured(&world)).await;
    let mut events = locus.events();
    search(&locus, "pdf").await;
    assert_eq!(tool_events(&mut events)[0]["changed"], json!(["input_schema"]));
}

#[tokio::test]
async fn a_schema_whose_members_change_places_has_not_changed() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    let mut events = locus.events();
    for schema in [json!({"type": "object", "title": "a"}), json!({"title": "a", "type": "object"})]
    {
        let render = json!({"name": "render", "inputSchema": schema});
        server(Era::Modern, [render]).serve(world.lab.web(), DOCUMENTS).unwrap();
        world.clock.advance(HOUR);
        search(&locus, "render").await;
    }
    assert_eq!((requests_for(&world, "tools/list"), tool_events(&mut events).len()), (2, 0));
}

#[tokio::test]
async fn a_server_that_has_become_slow_is_waited_for_by_the_next_process() {
    let world = with_documents().await;
    let mut locus = configured(&world).build().unwrap();
    search(&locus, "pdf").await;
    server(Era::Modern, [tool("print", RENDER)]).serve(world.lab.web(), DOCUMENTS).unwrap();
    world.lab.web().fail(DOCUMENTS, HttpFault::Delay(SECOND * 9 / 10)).unwrap();
    world.clock.advance(HOUR);
    for expected in ["render", "print"] {
        locus = restarted(locus, configured(&world)).await;
        assert_eq!(tool_names(&search(&locus, "pdf").await), [expected]);
    }
}

#[tokio::test]
async fn a_card_that_must_be_revalidated_is_searched() {
    for directives in ["no-cache", "no-store", "max-age=0, must-revalidate"] {
        let world = World::new().await;
        let url = "https://corp.test/card.json";
        let card =
            json!({"name": "sky", "url": "https://corp.test/a2a", "skills": [{"id": "rain"}]});
        world.lab.publish_document(url, Response::json(card).cache_control(directives)).unwrap();
        let locus =
            world.builder().agent(ConfiguredAgent::at("sky", url).unwrap()).build().unwrap();
        for _ in 0..2 {
            assert_eq!(tool_names(&search(&locus, "rain").await), ["rain"], "{directives}");
            world.clock.advance(SECOND);
        }
    }
}

#[tokio::test]
async fn a_probe_reads_a_discovered_servers_tools_again_once_they_have_expired() {
    let world = with_documents().await;
    let locus = world.locus();
    locus.discover(&query(DOCUMENTS)).await.unwrap();
    server(Era::Modern, [tool("print", RENDER)]).serve(world.lab.web(), DOCUMENTS).unwrap();
    let probing = about("pdf").also("mcp-probe");
    assert_eq!(tool_names(&locus.search_tools(&probing).await.unwrap()), ["render"]);
    world.clock.advance(HOUR);
    assert_eq!(tool_names(&locus.search_tools(&probing).await.unwrap()), ["print"]);
}
