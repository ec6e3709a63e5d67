//! Remote calls, their guard and their outcomes.

use std::time::Duration;

use agent_locus_lab::Response;
use agent_locus_lab::mcp::{Era, McpServer};
use serde_json::json;

use super::client::{Client, NOTES, keys, world_with};
use crate::world::World;

fn notes(era: Era) -> McpServer {
    let tools = ["echo", "fail", "hang", "route"];
    McpServer::new("notes", era).tools(tools).prompts(["greet"]).resources(["today"])
}

#[tokio::test]
async fn tools_resources_and_prompts_are_relayed() {
    for era in [Era::Modern, Era::Legacy] {
        let world = world_with(notes(era)).await;
        let mut client = Client::start(&world).await;
        let arguments = json!({"region": "eu", "empty": "", "none": null});
        for (tool, is_error) in [("echo", false), ("fail", true), ("route", false)] {
            let call = json!({"url": NOTES, "tool": tool, "arguments": arguments});
            let reply = client.call("call_remote_tool", call).await;
            assert_eq!(
                (reply.json(), reply.is_error, reply.texts.len()),
                (arguments.clone(), is_error, 1)
            );
        }
        let unknown = client.call("call_remote_tool", json!({"url": NOTES, "tool": "x"})).await;
        unknown.fails_with("no such name");
        assert_eq!(keys(&unknown.json()), ["url", "tool", "error"]);

        let read =
            client.call("read_remote_resource", json!({"url": NOTES, "uri": "lab:///today"})).await;
        assert_eq!(
            (read.texts[0].as_str(), &read.json()["blob"]),
            ("lab:///today", &json!("AAEC"))
        );
        let get = json!({"url": NOTES, "prompt": "greet", "arguments": {"who": "you"}});
        let prompt = client.call("get_remote_prompt", get).await.json();
        assert_eq!(prompt["messages"][0]["content"]["text"], r#"{"who":"you"}"#);
    }
}

#[tokio::test]
async fn a_url_from_the_model_gets_no_allowance() {
    let world = world_with(notes(Era::Modern)).await;
    let mut client = Client::of(world.command("mcp").env_remove("LOCUS_ALLOW")).await;
    let by_address = format!("https://127.0.0.1:{}/mcp", world.lab.https_port());
    let plain = format!("http://localhost:{}/mcp", world.lab.http_port());
    for url in [NOTES, &by_address, &plain] {
        for (tool, arguments) in [
            ("browse", json!({"url": url})),
            ("call_remote_tool", json!({"url": url, "tool": "echo"})),
            ("read_remote_resource", json!({"url": url, "uri": "lab:///today"})),
            ("get_remote_prompt", json!({"url": url, "prompt": "greet"})),
            ("find_agents", json!({"target": url})),
        ] {
            client.call(tool, arguments).await.fails_with("to permit");
        }
    }
    assert_eq!(world.lab.web().connection_count(), 0);
}

async fn standing(world: &World) -> String {
    world.run("skills list --json").await.exits(0).column("standing").concat()
}

#[tokio::test]
async fn outcomes_reach_the_skills_that_another_process_learned() {
    let world = world_with(notes(Era::Modern)).await;
    world.run("resolve notes.test").await.exits(0);
    let call = async |tool: &str| {
        let mut client = Client::start(&world).await;
        client.call("call_remote_tool", json!({"url": NOTES, "tool": tool})).await;
        client.close().await;
        standing(&world).await
    };
    assert_eq!(call("fail").await, "healthy");
    world.lab.web().remove(NOTES).unwrap();
    assert_eq!(call("echo").await, "suspect");
    notes(Era::Modern).serve(world.lab.web(), NOTES).unwrap();
    assert_eq!(call("echo").await, "healthy");
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_writes_what_was_learned() {
    let world = world_with(notes(Era::Modern)).await;
    world.run("resolve notes.test").await.exits(0);
    world.lab.web().remove(NOTES).unwrap();
    let mut client = Client::start(&world).await;
    client.call("call_remote_tool", json!({"url": NOTES, "tool": "echo"})).await.fails_with("404");

    // `wait` would close it.
    let _input = client.child.stdin.take();
    let kill = format!("kill -TERM {}", client.child.id().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(client.child.wait().await.unwrap().success());
    assert_eq!(standing(&world).await, "suspect");
}

/// Waits for a request whose body holds `text`.
async fn arrival(world: &World, text: &str) {
    for _ in 0..3000 {
        let requests = world.lab.web().requests();
        if requests.iter().any(|request| String::from_utf8_lossy(&request.body).contains(text)) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("{text} never arrived");
}

#[tokio::test]
async fn a_slow_call_blocks_no_other_and_its_cancellation_is_passed_on() {
    let world = world_with(notes(Era::Legacy)).await;
    let mut client = Client::start(&world).await;
    let hang = json!({"name": "call_remote_tool", "arguments": {"url": NOTES, "tool": "hang"}});
    let id = client.begin("tools/call", hang).await;
    arrival(&world, "hang").await;
    let echo = json!({"url": NOTES, "tool": "echo"});
    assert!(!client.call("call_remote_tool", echo.clone()).await.is_error);

    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
    arrival(&world, "notifications/cancelled").await;
    // The next message is this reply, and not one to the cancelled call.
    assert!(!client.call("call_remote_tool", echo).await.is_error);
    client.close().await;
}

fn tool_calls(world: &World) -> usize {
    let requests = world.lab.web().requests();
    requests.iter().filter(|it| String::from_utf8_lossy(&it.body).contains("tools/call")).count()
}

#[tokio::test]
async fn a_call_that_may_have_run_is_said_to_and_is_not_repeated_or_held_against_the_address() {
    let world = world_with(notes(Era::Legacy)).await;
    world.run("resolve notes.test").await.exits(0);
    let mut client = Client::start(&world).await;
    let echo = json!({"url": NOTES, "tool": "echo"});
    let odd =
        [Response::ok("text/html", "<p>Done</p>"), Response::ok("text/event-stream", ":\n\n")];
    for reply in
        [404, 202, 400, 405, 429, 500, 502, 503, 504].map(Response::new).into_iter().chain(odd)
    {
        notes(Era::Legacy).responding("tools/call", reply).serve(world.lab.web(), NOTES).unwrap();
        world.lab.reset_logs();
        let reply = client.call("call_remote_tool", echo.clone()).await;
        reply.fails_with("may have run");
        assert!(!reply.texts[0].contains("handshake") && tool_calls(&world) == 1, "{reply:#?}");
    }
    client.close().await;
    assert_eq!(standing(&world).await, "healthy");

    world.lab.web().serve(NOTES, Response::new(503)).unwrap();
    world.lab.reset_logs();
    Client::start(&world).await.call("call_remote_tool", echo).await.fails_with("was not sent");
    assert_eq!(tool_calls(&world), 0);
}

#[tokio::test]
async fn a_block_of_an_unknown_type_is_relayed_as_text() {
    let content = json!([{"type": "text", "text": "done"}, {"type": "video", "data": "AA=="}]);
    let world =
        world_with(notes(Era::Modern).returning("tools/call", json!({"content": content}))).await;
    let mut client = Client::start(&world).await;
    let reply = client.call("call_remote_tool", json!({"url": NOTES, "tool": "echo"})).await;
    assert_eq!(
        (reply.is_error, reply.texts[0].as_str(), &reply.json()),
        (false, "done", &content[1])
    );
}

#[tokio::test]
async fn the_model_can_call_a_configured_server_without_seeing_the_key_in_its_url() {
    const KEY: &str = "Zk81hT0pQw77xYb2";
    for url in [format!("{NOTES}?api_key={KEY}"), format!("https://notes.test/s/{KEY}/mcp")] {
        let world = world_with(notes(Era::Modern)).await;
        notes(Era::Modern).serve(world.lab.web(), &url).unwrap();
        world.write("mcp.json", json!({"mcpServers": {"notes": {"url": url}}}).to_string());
        let mut client = Client::of(&mut world.command("mcp --config mcp.json")).await;

        let found = client.call("find_agents", json!({"target": "notes"})).await;
        let shown = found.json()["agents"][0]["endpoints"][0]["url"].clone();
        let call = |tool| json!({"url": shown, "tool": tool, "arguments": {"a": 1}});
        let reply = client.call("call_remote_tool", call("echo")).await;
        assert_eq!(reply.json(), json!({"a": 1}));
        assert!(world.lab.web().requests().last().unwrap().path.contains(KEY));
        let failed = client.call("call_remote_tool", call("missing")).await;
        assert!(!format!("{found:?} {failed:?}").contains(KEY), "{found:?} {failed:?}");
    }
}

#[tokio::test]
async fn a_key_is_neither_in_an_error_nor_replaced_in_an_entry_for_a_client() {
    const KEY: &str = "Zk81hT0pQw77xYb2";
    let world = world_with(notes(Era::Modern)).await;
    let servers = json!({
        "plain": {"url": format!("http://notes.test/s/{KEY}/mcp?profile=work")},
        "notes": {"url": format!("{NOTES}?api_key={KEY}")},
    });
    world.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let mut client = Client::of(&mut world.command("mcp --config mcp.json")).await;

    let refused = client.call("browse", json!({"url": "http://locus.invalid/agents/plain"})).await;
    refused.fails_with("plain HTTP");
    assert!(!format!("{refused:?}").contains(KEY), "{refused:?}");
    for target in [json!({"url": "http://locus.invalid/agents/notes"}), json!({"domain": "notes"})]
    {
        client.call("install", target).await.fails_with("may hold a key");
    }
}

#[tokio::test]
async fn the_model_can_call_each_replica_whose_url_has_a_key() {
    let world = world_with(notes(Era::Modern)).await;
    let keys = ["Zk81hT0pQw77xYb1", "Zk81hT0pQw77xYb2"];
    let urls = keys.map(|key| format!("https://notes.test/s/{key}/mcp"));
    for url in &urls {
        notes(Era::Modern).serve(world.lab.web(), url).unwrap();
    }
    let agent = json!({"agent_id": "notes", "protocol": "mcp", "endpoints": urls});
    world.write("locus.json", json!({"agents": [agent]}).to_string());
    let mut client = Client::of(&mut world.command("mcp --config locus.json")).await;

    let found = client.call("find_agents", json!({"target": "notes"})).await.json();
    let mut called = Vec::new();
    for endpoint in found["agents"][0]["endpoints"].as_array().unwrap() {
        client.call("call_remote_tool", json!({"url": endpoint["url"], "tool": "echo"})).await;
        called
            .push(format!("https://notes.test{}", world.lab.web().requests().pop().unwrap().path));
    }
    called.sort();
    assert_eq!(called, urls);
}
