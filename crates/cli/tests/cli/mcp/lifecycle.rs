//! Starting, settings and bad requests.

use serde_json::json;

use super::client::Client;
use crate::world::{Run, World};

#[tokio::test]
async fn bad_arguments_are_named() {
    let world = World::new().await;
    let mut client = Client::start(&world).await;
    for (tool, arguments, cause) in [
        ("discover", json!({}), "`domain`"),
        ("discover", json!({"domains": "shop.test"}), "domains: invalid type"),
        ("discover_browse", json!({"domain": "https://shop.test/mcp"}), "a domain is needed"),
        ("browse", json!({"url": ""}), "`url`"),
        ("call_remote_tool", json!({"url": "https://shop.test/"}), "missing field `tool`"),
        ("call_remote_tool", json!({"url": "shop.test", "tool": "x"}), "not a URL"),
        ("find_agents", json!({"target": "shop.test", "min_trust": "high"}), "signed+dnssec"),
        ("find_agents", json!({"target": "shop.test", "sources": ["x"]}), "no source called"),
        ("install", json!({"name": "x"}), "`url`"),
    ] {
        client.call(tool, arguments).await.fails_with(cause);
    }
    assert_eq!(client.ask("tools/call", json!({"name": "x"})).await["error"]["code"], -32602);
}

#[tokio::test]
async fn mcp_dns_server_names_the_resolver_unless_our_own_setting_does() {
    let (world, other) = (World::new().await, World::new().await);
    other.lab.publish_mcp("notes.test", "https://notes.test/mcp", "none").unwrap();
    let mut command = world.command("mcp");
    command.env("MCP_DNS_SERVER", other.lab.dns_addr().to_string());
    for is_found in [false, true] {
        let reply =
            Client::of(&mut command).await.call("discover", json!({"domain": "notes.test"})).await;
        assert_eq!(reply.json()["found"], is_found);
        command.env_remove("LOCUS_DNS");
    }
    Run::of(command.env("MCP_DNS_SERVER", "not a server")).await.exits(2).remarks("MCP_DNS_SERVER");
}

#[tokio::test]
async fn a_client_that_leaves_at_once_is_no_error() {
    assert_eq!(World::new().await.pipe("", "mcp").await.exits(0).stdout, "");
}
