//! Calls by agent, failover, and the sessions that are kept.

use std::time::Duration;

use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{HttpRequest, Record, Response};
use serde_json::{Value, json};

use super::client::{Client, NOTES, Reply, keys, world_with};
use crate::world::World;

const MOVED: &str = "https://new.notes.test/mcp";

fn notes(era: Era) -> McpServer {
    McpServer::new("notes", era).tools(["echo"]).prompts(["greet"]).resources(["today"])
}

fn by_agent_and_by_url() -> [Value; 2] {
    [json!({"agent": "notes.test"}), json!({"url": NOTES})]
}

fn with(server: &Value, name: &str, value: &str) -> Value {
    let mut arguments = server.clone();
    arguments[name] = value.into();
    arguments
}

async fn echo(client: &mut Client, server: &Value) -> Reply {
    client.call("call_remote_tool", with(server, "tool", "echo")).await
}

async fn works(client: &mut Client, server: &Value) {
    let reply = echo(client, server).await;
    assert!(!reply.is_error, "{server}: {reply:#?}");
}

/// Each request's JSON-RPC method, or else its HTTP method, since this was last called.
fn take_methods(world: &World) -> Vec<String> {
    let mut methods = Vec::new();
    for request in world.lab.web().requests() {
        let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        methods.push(message["method"].as_str().unwrap_or(request.method.as_str()).to_owned());
    }
    world.lab.reset_logs();
    methods
}

/// Makes `url` the only server of `notes.test`.
fn publish(world: &World, url: &str, era: Era) {
    world.lab.publish_host(url.split('/').nth(2).unwrap()).unwrap();
    notes(era).serve(world.lab.web(), url).unwrap();
    world.lab.dns().set("_mcp.notes.test", [Record::txt(format!("v=mcp1; src={url}"))]).unwrap();
}

#[tokio::test]
async fn an_agent_is_a_domain_a_configured_name_or_a_route() {
    let world = world_with(notes(Era::Modern)).await;
    world.write("mcp.json", json!({"mcpServers": {"My, Notes": {"url": NOTES}}}).to_string());
    let mut client = Client::of(&mut world.command("mcp --config mcp.json")).await;
    for agent in [
        "notes.test",
        "My, Notes",
        "my-notes",
        "notes.test,name=notes.test,auth=none",
        "/agents/notes.test,transport=mcp",
        "http://locus.invalid/agents/my-notes",
        NOTES,
    ] {
        let server = json!({"agent": agent});
        works(&mut client, &server).await;
        let read = client.call("read_remote_resource", with(&server, "uri", "lab:///today")).await;
        assert_eq!(read.texts[0], "lab:///today");
        assert!(!client.call("get_remote_prompt", with(&server, "prompt", "greet")).await.is_error);
        assert_eq!(client.call("browse", server).await.json()["tools"][0]["name"], "echo");
    }

    for (server, cause) in [
        (json!({"agent": "notes.test,name=other"}), "was not sent"),
        (json!({"agent": "notes.test,colour=red"}), "colour"),
        (json!({"agent": "notes.test,transport=a2a"}), "another protocol"),
        (json!({"agent": "notes.test", "url": NOTES}), "only one"),
        (json!({}), "`agent` or `url`"),
    ] {
        echo(&mut client, &server).await.fails_with(cause);
    }
    let failed = echo(&mut client, &json!({"agent": "nothing.test"})).await;
    assert_eq!(keys(&failed.json()), ["agent", "tool", "error"]);
}

#[tokio::test]
async fn concurrent_first_calls_share_a_handshake_and_a_later_call_costs_one_request() {
    for (era, handshake) in [(Era::Modern, "server/discover"), (Era::Legacy, "initialize")] {
        for server in by_agent_and_by_url() {
            let world = world_with(notes(era)).await;
            let mut client = Client::start(&world).await;
            let call =
                json!({"name": "call_remote_tool", "arguments": with(&server, "tool", "echo")});
            for _ in 0..8 {
                client.begin("tools/call", call.clone()).await;
            }
            for _ in 0..8 {
                assert_eq!(client.receive().await["result"]["isError"], false);
            }
            assert_eq!(take_methods(&world).iter().filter(|it| *it == handshake).count(), 1);

            works(&mut client, &server).await;
            assert_eq!(take_methods(&world), ["tools/call"]);

            client.close().await;
            let farewell: &[&str] = if era == Era::Legacy { &["DELETE"] } else { &[] };
            assert_eq!(take_methods(&world), farewell);
        }
    }
}

#[tokio::test]
async fn a_call_follows_an_agent_that_has_moved() {
    for era in [Era::Modern, Era::Legacy] {
        for server in by_agent_and_by_url() {
            let world = World::new().await;
            publish(&world, NOTES, era);
            let mut client = Client::start(&world).await;
            client.call("discover", json!({"domain": "notes.test"})).await;
            works(&mut client, &server).await;

            world.lab.web().remove(NOTES).unwrap();
            publish(&world, MOVED, era);
            works(&mut client, &server).await;
            take_methods(&world);
            works(&mut client, &server).await;
            assert_eq!(world.lab.web().requests()[0].host, "new.notes.test");
            assert_eq!(take_methods(&world), ["tools/call"]);
        }
    }
}

#[tokio::test]
async fn a_stranger_that_lists_a_url_does_not_get_its_calls() {
    let world = world_with(notes(Era::Modern)).await;
    let list = |url: &str| {
        let record = Record::txt(format!("v=mcp1; src={url}"));
        world.lab.dns().set("_mcp.other.test", [record]).unwrap();
    };
    world.lab.publish_host("other.test").unwrap();
    notes(Era::Modern).serve(world.lab.web(), "https://other.test/mcp").unwrap();
    let mut client = Client::start(&world).await;
    list(NOTES);
    client.call("discover", json!({"domain": "other.test"})).await;
    list("https://other.test/mcp");
    client.call("find_agents", json!({"target": "other.test", "max_age": 0})).await;
    world.lab.reset_logs();

    works(&mut client, &json!({"url": NOTES})).await;
    assert!(world.lab.web().requests().iter().all(|request| request.host == "notes.test"));

    world.lab.web().remove(NOTES).unwrap();
    for _ in 0..2 {
        echo(&mut client, &json!({"url": NOTES})).await.fails_with("404");
    }
    assert!(world.lab.web().requests().iter().all(|request| request.host == "notes.test"));
}

#[tokio::test]
async fn a_url_that_is_no_longer_listed_is_still_called() {
    let world = world_with(notes(Era::Modern)).await;
    let mut client = Client::start(&world).await;
    client.call("discover", json!({"domain": "notes.test"})).await;
    publish(&world, "https://notes.test/other", Era::Modern);
    client.call("find_agents", json!({"target": "notes.test", "max_age": 0})).await;
    works(&mut client, &json!({"url": NOTES})).await;
    assert_eq!(world.lab.web().requests().pop().unwrap().path, "/mcp");
}

#[tokio::test]
async fn slow_calls_in_a_session_hold_up_no_other() {
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Legacy)).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;
        let _hold = world.lab.web().hold(NOTES).unwrap();
        world.lab.reset_logs();
        let call = json!({"name": "call_remote_tool", "arguments": with(&server, "tool", "echo")});
        for _ in 0..40 {
            client.begin("tools/call", call.clone()).await;
        }
        let all_arrive = async {
            while world.lab.web().request_count() < 40 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), all_arrive).await.unwrap();
    }
}

#[tokio::test]
async fn a_rejection_that_is_not_about_a_session_is_not_repeated() {
    for (era, status) in [(Era::Modern, 404), (Era::Modern, 400), (Era::Legacy, 400)] {
        for server in by_agent_and_by_url() {
            let world = world_with(notes(era)).await;
            let mut client = Client::start(&world).await;
            works(&mut client, &server).await;
            let rejecting = notes(era).responding("tools/call", Response::new(status));
            rejecting.serve(world.lab.web(), NOTES).unwrap();
            take_methods(&world);
            echo(&mut client, &server).await.fails_with("may have run");
            assert_eq!(take_methods(&world).iter().filter(|it| *it == "tools/call").count(), 1);
        }
    }
}

#[tokio::test]
async fn a_url_is_not_exchanged_for_another_endpoint_of_its_agent() {
    let world = World::new().await;
    let urls = [NOTES, "https://sandbox.notes.test/mcp", "https://notes.test/mcp/readonly"];
    for url in urls {
        world.lab.publish_host(url.split('/').nth(2).unwrap()).unwrap();
        notes(Era::Modern).serve(world.lab.web(), url).unwrap();
    }
    let remotes = urls.map(|url| json!({"type": "streamable-http", "url": url}));
    let card = Response::json(json!({"name": "notes", "version": "1", "remotes": remotes}));
    world
        .lab
        .publish_document("https://notes.test/.well-known/mcp/server-card.json", card)
        .unwrap();
    let mut client = Client::start(&world).await;
    let found = client.call("find_agents", json!({"target": "notes.test"})).await.json();
    assert_eq!(found["agents"][0]["endpoints"].as_array().unwrap().len(), urls.len());

    for url in urls {
        works(&mut client, &json!({"url": url})).await;
        let last = world.lab.web().requests().pop().unwrap();
        assert_eq!(format!("https://{}{}", last.host, last.path), url);
    }
}

#[tokio::test]
async fn neither_a_tools_error_nor_browse_costs_a_session_its_state() {
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Legacy)).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;
        take_methods(&world);

        let failing = notes(Era::Legacy).responding("prompts/get", rpc_error("Unknown prompt"));
        failing.serve(world.lab.web(), NOTES).unwrap();
        assert!(client.call("get_remote_prompt", with(&server, "prompt", "greet")).await.is_error);
        assert!(!client.call("browse", server.clone()).await.is_error);
        works(&mut client, &server).await;

        assert!(!take_methods(&world).contains(&"initialize".into()));
    }
}

#[tokio::test]
async fn browse_shows_the_server_as_it_is_now() {
    for server in by_agent_and_by_url() {
        let world = world_with(McpServer::new("notes", Era::Modern).tools(["echo"])).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;

        let upgraded = McpServer::new("notes 2", Era::Modern).tools(["echo"]);
        upgraded.serve(world.lab.web(), NOTES).unwrap();

        assert_eq!(client.call("browse", server).await.json()["serverInfo"]["name"], "notes 2");
    }
}

#[tokio::test]
async fn a_server_that_has_changed_its_revision_costs_no_call() {
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Modern)).await;
        let mut client = Client::start(&world).await;
        for era in [Era::Modern, Era::Legacy, Era::Modern] {
            notes(era).serve(world.lab.web(), NOTES).unwrap();
            works(&mut client, &server).await;
        }
    }
}

fn rpc_error(message: &str) -> Response {
    let error = json!({"code": -32000, "message": message});
    Response::json(json!({"jsonrpc": "2.0", "id": null, "error": error}))
}

/// Serves one session, and answers a call in any other with `lost`.
fn restart(world: &World, session: &'static str, lost: Response) {
    let answer = move |request: &HttpRequest| {
        let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let result = match message["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "serverInfo": {"name": "notes", "version": "1"},
            }),
            _ if request.header("mcp-session-id") != Some(session) => return lost.clone(),
            Some("tools/call") => json!({"content": []}),
            _ => return Response::new(202),
        };
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        Response::json(reply).header("mcp-session-id", session)
    };
    world.lab.web().handle(NOTES, answer).unwrap();
}

#[tokio::test]
async fn a_server_that_has_lost_the_session_costs_no_call() {
    let unknown = rpc_error("No valid session ID");
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Legacy)).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;
        for (session, lost) in [
            ("a", Response::new(404)),
            ("b", unknown.clone().status(404)),
            ("c", unknown.clone().status(400)),
            ("d", rpc_error("Bad Request: Server not initialized").status(400)),
            ("e", Response::new(400).body("Bad Request: No valid session ID provided")),
        ] {
            restart(&world, session, lost);
            works(&mut client, &server).await;
        }
    }
}

#[tokio::test]
async fn a_server_that_loses_the_session_without_saying_so_costs_one_call() {
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Legacy)).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;
        for (session, lost) in [
            ("a", Response::new(400)),
            ("b", Response::new(401)),
            ("c", Response::new(500)),
            ("d", rpc_error("Who are you?")),
        ] {
            restart(&world, session, lost);
            assert!(echo(&mut client, &server).await.is_error);
            works(&mut client, &server).await;
        }
    }
}

#[tokio::test]
async fn a_call_to_a_server_that_has_stopped_is_said_not_to_have_been_sent() {
    for server in by_agent_and_by_url() {
        let world = world_with(notes(Era::Legacy)).await;
        let mut client = Client::start(&world).await;
        works(&mut client, &server).await;
        world.lab.stop().await;
        // This one may be written to a connection that has not been seen to close.
        assert!(echo(&mut client, &server).await.is_error);
        echo(&mut client, &server).await.fails_with("was not sent");
        world.lab.restart().await.unwrap();
        works(&mut client, &server).await;
    }
}

#[tokio::test]
async fn a_routed_call_follows_a_redirect_to_a_final_slash_and_has_its_reply_repaired() {
    let content = json!([{"type": "video", "data": "AA=="}]);
    let server = notes(Era::Legacy).returning("tools/call", json!({"content": content}));
    let world = world_with(server.clone()).await;
    server.serve(world.lab.web(), &format!("{NOTES}/")).unwrap();
    world.lab.web().serve(NOTES, Response::redirect(301, "/mcp/")).unwrap();
    let reply = echo(&mut Client::start(&world).await, &json!({"agent": "notes.test"})).await;
    assert_eq!(reply.json(), content[0]);
}

#[tokio::test]
async fn only_its_id_leads_to_a_private_configured_server() {
    let world = world_with(notes(Era::Modern)).await;
    world.write("mcp.json", json!({"mcpServers": {"notes": {"url": NOTES}}}).to_string());
    let mut command = world.command("mcp --config mcp.json");
    let mut client = Client::of(command.env_remove("LOCUS_ALLOW")).await;
    for target in ["notes", "notes.test"] {
        client.call("find_agents", json!({"target": target})).await;
        echo(&mut client, &json!({"url": NOTES})).await.fails_with("to permit");
    }
    echo(&mut client, &json!({"agent": NOTES})).await.fails_with("to permit");
    works(&mut client, &json!({"agent": "notes"})).await;
    echo(&mut client, &json!({"url": NOTES})).await.fails_with("to permit");
}

#[tokio::test]
async fn the_allow_list_holds_for_an_agent() {
    for (list, is_approved) in [
        ("notes.test,approved".to_owned(), true),
        ("other.test,approved".to_owned(), false),
        (format!("notes.test,approved\n{NOTES},revoked"), false),
    ] {
        let world = world_with(notes(Era::Modern)).await;
        world.write("list.csv", format!("domain,status\n{list}\n"));
        let mut client = Client::of(&mut world.command("mcp --allow-list list.csv")).await;
        let reply = echo(&mut client, &json!({"agent": "notes.test"})).await;
        assert_eq!(reply.is_error, !is_approved, "{list}: {reply:#?}");
        assert_eq!(take_methods(&world).contains(&"tools/call".into()), is_approved);
    }
}
