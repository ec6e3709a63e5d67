//! Calling MCP tools, and choosing the agent that has one.

use agent_locus::source::{Answer, Freshness, Request, Source, async_trait};
use agent_locus::{Agent, Delivery, Endpoint, SourceId, ToolRef};
use agent_locus_lab::{DnsAidAgent, HttpFault};

use super::*;

fn at(target: &str, name: &str) -> ToolRef {
    ToolRef::new(query(target), name)
}

#[tokio::test]
async fn a_hit_is_called_in_one_session_that_ends_with_the_handle() {
    let world = with_documents().await;
    server(Era::Legacy, [tool("render", RENDER)]).serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();
    let hit = search(&locus, "pdf").await.tools.remove(0);
    locus.call(&hit, json!({"id": "1"})).await.unwrap();

    world.lab.reset_logs();
    let result = locus.call(&hit, json!({"id": "2"})).await.unwrap();
    assert!(!result.is_error && result.text().contains(r#""id":"2""#), "{result:?}");
    assert_eq!(requests_for(&world, "tools/call"), 1);
    assert_eq!(requests_for(&world, "initialize") + requests_for(&world, "tools/list"), 0);

    locus.shutdown().await.unwrap();
    assert!(world.lab.web().requests().iter().any(|request| request.method == "DELETE"));
}

#[tokio::test]
async fn a_kept_session_does_not_keep_the_handle_alive() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    locus.call("render", json!({"id": "1"})).await.unwrap();
    assert!(!locus.is_shared());
}

#[tokio::test]
async fn a_call_goes_to_the_domains_agent_that_has_the_tool() {
    let world = World::new().await;
    for (name, own) in [("archive", "keep"), ("documents", "render")] {
        let url = world.lab.publish(SHOP, DnsAidAgent::new(name, "mcp")).unwrap();
        server(Era::Modern, [tool(own, "")]).serve(world.lab.web(), &url).unwrap();
    }
    let locus = world.locus();
    locus.call(at(SHOP, "render"), json!({"id": "1"})).await.unwrap();
    assert_eq!(world.lab.web().requests().last().unwrap().path, "/documents");

    let error = locus.call(at(SHOP, "print"), json!({})).await.unwrap_err();
    assert!(matches!(error, Error::UnknownTool { conclusive: true, .. }));
    assert!(error.to_string().ends_with("it has keep, render"), "{error}");
    no_match(locus.call(at("nothing.test", "print"), json!({})).await);
}

#[tokio::test]
async fn a_source_whose_name_ends_in_probe_does_not_stand_in_for_the_handshake() {
    struct HealthProbe(String);

    #[async_trait]
    impl Source for HealthProbe {
        fn id(&self) -> SourceId {
            SourceId::new("health-probe")
        }

        async fn look_up(&self, _: &Request) -> Answer {
            let agent = Agent::new("documents", Protocol::Mcp, [Endpoint::new(&self.0)]);
            Answer::found(vec![agent], Freshness::ttl(60 * SECOND))
        }
    }

    let world = World::new().await;
    let url = world.lab.publish(SHOP, DnsAidAgent::new("documents", "mcp")).unwrap();
    server(Era::Modern, [tool("render", "")]).serve(world.lab.web(), &url).unwrap();
    let locus = world.builder().source(HealthProbe(url)).build().unwrap();
    let render = ToolRef::new(query(SHOP).source("health-probe"), "render");
    assert!(!locus.call(render, json!({"id": "1"})).await.unwrap().is_error);
}

#[tokio::test]
async fn a_bare_name_is_called_only_if_one_agent_has_it() {
    let world = with_documents().await;
    let other = "https://corp.test/other";
    server(Era::Modern, [tool("render", "")]).serve(world.lab.web(), other).unwrap();
    let locus = configured(&world).agent(mcp_agent("other", other)).build().unwrap();
    assert!(locus.call("archive", json!({"id": "1"})).await.is_ok());
    let error = locus.call("render", json!({"id": "1"})).await.unwrap_err();
    assert!(error.to_string().contains("several agents have it"), "{error}");
    assert_eq!(requests_for(&world, "tools/call"), 1);
}

#[tokio::test]
async fn a_new_tool_is_called_before_the_list_expires() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    search(&locus, "pdf").await;
    server(Era::Modern, [tool("print", "")]).serve(world.lab.web(), DOCUMENTS).unwrap();
    world.clock.advance(6 * SECOND);
    assert!(locus.call(at("documents", "print"), json!({"id": "1"})).await.is_ok());
}

#[tokio::test]
async fn a_server_that_cannot_list_its_tools_is_called_all_the_same() {
    let world = with_documents().await;
    let broken = server(Era::Legacy, [tool("render", "")]).failing("tools/list", -32603);
    broken.serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();
    assert!(!locus.call(at("documents", "render"), json!({})).await.unwrap().is_error);
}

#[tokio::test]
async fn a_call_that_only_reads_fails_over_to_a_replica() {
    let world = with_documents().await;
    let replicas = [DOCUMENTS, "https://corp.test/replica"];
    let mut render = tool("render", "");
    render["annotations"] = json!({"readOnlyHint": true});
    for url in replicas {
        server(Era::Modern, [render.clone()]).serve(world.lab.web(), url).unwrap();
    }
    let agent = ConfiguredAgent::new("documents", Protocol::Mcp, replicas).unwrap();
    let locus = world.builder().agent(agent).build().unwrap();
    locus.call("render", json!({"id": "1"})).await.unwrap();

    let used = world.lab.web().requests().pop().unwrap().path;
    world.lab.web().fail(&format!("https://corp.test{used}"), HttpFault::Status(503)).unwrap();
    assert!(!locus.call("render", json!({"id": "2"})).await.unwrap().is_error);
    assert_ne!(world.lab.web().requests().pop().unwrap().path, used);
}

#[tokio::test]
async fn a_tools_error_is_a_result_and_a_lost_reply_says_that_it_may_have_run() {
    let world = with_documents().await;
    let faulty = McpServer::new("faulty", Era::Modern).tools(["fail", "hang"]);
    faulty.serve(world.lab.web(), DOCUMENTS).unwrap();
    let locus = configured(&world).build().unwrap();
    assert!(locus.call("fail", Value::Null).await.unwrap().is_error);
    let error = locus.call_timeout(at("documents", "hang"), json!({}), SECOND).await.unwrap_err();
    assert!(matches!(error, Error::ToolCall { delivery: Delivery::Maybe, .. }), "{error}");
}

#[tokio::test]
async fn a_bare_name_is_not_called_while_a_failure_may_hide_its_namesake() {
    let world = with_documents().await;
    let sandbox = "https://corp.test/sandbox";
    world.lab.web().fail(sandbox, HttpFault::Status(503)).unwrap();
    let locus = configured(&world).agent(mcp_agent("sandbox", sandbox)).build().unwrap();
    let error = locus.call("render", json!({"id": "1"})).await.unwrap_err();
    assert!(matches!(error, Error::UnknownTool { conclusive: false, .. }), "{error}");
    assert_eq!(requests_for(&world, "tools/call"), 0);
}

#[tokio::test]
async fn a_urls_query_string_goes_with_the_call_and_is_never_shown() {
    let world = with_documents().await;
    let locus = world.locus();
    let url = format!("{DOCUMENTS}?project=staging");
    locus.call(at(&url, "render"), json!({"id": "1"})).await.unwrap();
    assert_eq!(requests_for(&world, "tools/call"), 1);
    let mut posts = world.lab.web().requests().into_iter().filter(|it| it.method == "POST");
    assert!(posts.all(|it| it.path == "/documents?project=staging"));

    let route = search(&locus, "pdf").await.tools[0].route();
    assert!(!route.contains("staging") && locus.route(&route).is_err(), "{route}");
}

#[tokio::test]
async fn a_limit_that_ends_during_the_handshake_says_that_nothing_was_sent() {
    let world = with_documents().await;
    let locus = configured(&world).build().unwrap();
    search(&locus, "pdf").await;
    world.lab.web().fail(DOCUMENTS, HttpFault::Silence).unwrap();
    let result = locus.call_timeout("render", json!({"id": "1"}), SECOND / 5).await;
    assert!(
        matches!(result, Err(Error::ToolCall { delivery: Delivery::NotSent, .. })),
        "{result:?}"
    );
}
