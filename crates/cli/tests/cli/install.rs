//! `locus install`

use serde_json::json;

use crate::world::World;

#[tokio::test]
async fn each_client_gets_its_own_form_and_nothing_is_written() {
    let (world, url) = (World::new().await, "https://mcp.notes.test/v1");
    let found = world.run(&format!("install {url} --json")).await.exits(0).json();
    for (client, file, merge_at, entry) in [
        (
            "claude_desktop",
            "Claude/claude_desktop_config.json",
            "mcpServers",
            json!({"command": "npx", "args": ["-y", "mcp-remote", url]}),
        ),
        ("vscode", ".vscode/mcp.json", "servers", json!({"type": "http", "url": url})),
        ("cursor", ".cursor/mcp.json", "mcpServers", json!({"url": url})),
        ("windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers", json!({"serverUrl": url})),
    ] {
        let config = &found["configs"][client];
        assert!(std::path::Path::new(config["config_path"].as_str().unwrap()).ends_with(file));
        assert_eq!(
            (&config["merge_at"], &config["entry"]),
            (&json!(merge_at), &json!({"notes-test": entry}))
        );
    }
    assert_eq!(
        (std::fs::read_dir(world.home.path()).unwrap().count(), world.take_traffic()),
        (1, 0)
    );
}

#[tokio::test]
async fn a_domain_is_looked_up_in_every_source() {
    let world = World::new().await;
    world
        .run("install shop.test --name shop")
        .await
        .exits(0)
        .prints(r#"{"servers":{"shop":{"type":"http","#);
    world.run("install nothing.test").await.exits(1).prints("no MCP server");
}

#[tokio::test]
async fn a_typed_url_may_be_local_but_has_to_be_http() {
    let world = World::new().await;
    world.run("install http://localhost:9999/mcp").await.exits(0).prints("--allow-http");
    world.run("install file:///etc/hosts").await.exits(2).remarks("only https and http");
    let run = world.run("install https://me:secret@notes.test/").await.exits(2).remarks("password");
    assert!(!run.stderr.contains("secret"));
}
