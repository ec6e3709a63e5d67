//! What the MCP handshake adds to answers, and what its faults leave of them.

use agent_locus_lab::Response;
use agent_locus_lab::mcp::{Era, McpServer};
use serde_json::json;

use crate::world::World;

const URL: &str = "https://notes.test/mcp";

fn server() -> McpServer {
    McpServer::new("notes", Era::Modern).tools(["read"])
}

async fn world_with(server: McpServer) -> World {
    let world = World::new().await;
    world.lab.publish_host("notes.test").unwrap();
    server.serve(world.lab.web(), URL).unwrap();
    world
}

#[tokio::test]
async fn a_token_that_is_refused_does_not_replace_what_was_known() {
    let world = world_with(server().requiring("good")).await;
    let credential = format!("prefix = \"{URL}\"\nbearer = {{ file = \"token\" }}\nstore = true");
    world.write("locus.toml", format!("[[credentials]]\n{credential}"));
    let discover = format!("discover {URL} --config locus.toml --json");
    world.write("token", "good");
    world.run(&discover).await.exits(0);
    world.write("token", "expired");
    world.run(&format!("{discover} --max-age 0")).await.prints("401");
    let found = world.run(&discover).await.exits(0).json();
    assert_eq!(found["agents"][0]["capabilities"], json!(["read"]));
}

#[tokio::test]
async fn a_private_scope_keeps_a_servers_tools_to_the_credential_that_was_sent() {
    let world = world_with(server().private()).await;
    let credential = format!("prefix = \"{URL}\"\nbearer = \"token\"\nstore = true");
    world.write("locus.toml", format!("[[credentials]]\n{credential}"));
    world.run(&format!("resolve {URL} --config locus.toml")).await.exits(0);
    world.run("search --tools read --config locus.toml").await.prints("notes.test");
    world.run("search --tools read").await.exits(1);
    world.write("locus.toml", format!("[[credentials]]\n{}", credential.replace("token", "other")));
    world.run("search --tools read --config locus.toml").await.exits(1);
}

#[tokio::test]
async fn tools_are_shown_beside_what_a_card_lists() {
    let world = world_with(server()).await;
    let card = json!({"name": "notes", "endpoint": URL, "tools": [{"name": "write"}]});
    let card_url = "https://notes.test/.well-known/mcp.json";
    world.lab.publish_document(card_url, Response::json(card)).unwrap();
    for filter in ["", "--capability read --capability write"] {
        let found = world.run(&format!("discover notes.test --probe --json {filter}")).await.json();
        assert_eq!(found["agents"].as_array().unwrap().len(), 1, "{found}");
        assert_eq!(found["agents"][0]["capabilities"], json!(["write", "read"]));
    }
}

#[tokio::test]
async fn tools_borrow_no_trust_from_a_pinned_descriptor_and_are_still_shown() {
    let world = World::new().await;
    let pinned = world.run("discover shop.test --name a0 --json").await.json()["agents"][0].take();
    assert_eq!(pinned["trust"]["pinned"], true);
    server().serve(world.lab.web(), pinned["endpoints"][0]["url"].as_str().unwrap()).unwrap();

    let found = world.run("discover shop.test --name a0 --probe --json").await.json();
    let [listed, probed] = &found["agents"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!(listed["capabilities"], pinned["capabilities"]);
    assert_eq!(probed["trust"]["pinned"], false);
    assert!(probed["capabilities"].as_array().unwrap().contains(&json!("read")));
}
