//! `locus install --via`. The conformance suite connects real clients to what it prints.

use agent_locus_lab::mcp::{Era, McpServer};
use agent_locus_lab::{Record, Response};
use serde_json::json;

use crate::world::World;

const INSTALL: &str = "install --via http://127.0.0.1:7420/";
const AGENTS: &str = "http://127.0.0.1:7420/agents";
const KEY: &str = "Zk81hT0pQw77xYb2";

async fn world() -> World {
    let world = World::new().await;
    world.lab.publish_mcp("notes.test", "https://notes.test/mcp", "none").unwrap();
    let servers = json!({
        "My Notes": {"url": format!("https://notes.test/mcp?key={KEY}")},
        "old": {"type": "sse", "url": "https://notes.test/events", "headers": {"X-Key": KEY}},
        "files": {"command": "npx", "args": ["files"], "env": {"KEY": KEY}},
    });
    world.write("mcp.json", json!({"mcpServers": servers}).to_string());
    world
}

#[tokio::test]
async fn one_agent_gets_a_route_with_its_filters() {
    let world = world().await;
    for (arguments, name, route) in [
        ("notes.test", "notes-test", "notes.test,transport=mcp"),
        ("notes.test --max-age 0 --deadline-ms 9000", "notes-test", "notes.test,transport=mcp"),
        (&format!("{AGENTS}/notes.test"), "notes-test", "notes.test,transport=mcp"),
        ("notes.test --auth none --name n", "n", "notes.test,transport=mcp,auth=none"),
        (
            "notes.test,balance=least-loaded",
            "notes-test",
            "notes.test,transport=mcp,balance=least-loaded",
        ),
        ("https://notes.test/mcp", "notes-test", "https%3A%2F%2Fnotes.test%2Fmcp,transport=mcp"),
        ("my-notes --config mcp.json", "My Notes", "my-notes,transport=mcp"),
        (
            &format!("https://notes.test/mcp?key={KEY} --config mcp.json"),
            "My Notes",
            "my-notes,transport=mcp",
        ),
    ] {
        let found = world.run(&format!("{INSTALL} {arguments} --json")).await.exits(0).json();
        let entry = json!({name: {"type": "http", "url": format!("{AGENTS}/{route}")}});
        assert_eq!(found["configs"]["vscode"]["entry"], entry);
    }
    world.run(&format!("{INSTALL} notes.test --realm none")).await.exits(1).remarks("realm");

    let record = Record::txt("v=mcp1; src=https://notes.test/sse");
    world.lab.dns().add("_mcp.old.test", record).unwrap();
    world.run(&format!("{INSTALL} old.test")).await.exits(0).prints(r#""type":"sse""#);
}

#[tokio::test]
async fn a_whole_file_keeps_its_names_and_shows_no_secret() {
    let world = world().await;
    for file in ["mcp.json", "--config mcp.json"] {
        let run = world.run(&format!("{INSTALL} {file} --json")).await.exits(0);
        assert!(!format!("{}{}", run.stdout, run.stderr).contains(KEY));
        let found = run.json();
        let entries = json!({
            "My Notes": {"type": "http", "url": format!("{AGENTS}/my-notes")},
            "old": {"type": "sse", "url": format!("{AGENTS}/old")},
        });
        assert_eq!(found["configs"]["vscode"]["entry"], entries);
        assert!(found["left_out"]["files"].as_str().unwrap().contains("local program"));
    }
    world.run(&format!("{INSTALL} mcp.json")).await.exits(0).prints("files is left out");
}

#[tokio::test]
async fn an_entry_that_a_route_would_break_is_left_as_it_is() {
    let world = world().await;
    let challenge = r#"Bearer resource_metadata="https://notes.test/resource""#;
    let login = Response::new(401).header("www-authenticate", challenge);
    world.lab.web().serve("https://notes.test/login", login).unwrap();
    McpServer::new("notes", Era::Legacy).serve(world.lab.web(), "https://notes.test/sse").unwrap();
    let servers = json!({
        "login": {"url": "https://notes.test/login"},
        "done": {"url": "http://localhost:7420/agents/done"},
        "misnamed": {"type": "http", "url": "https://notes.test/sse"},
    });
    world.write("mcp.json", json!({"mcpServers": servers}).to_string());

    let found = world.run(&format!("{INSTALL} mcp.json --json")).await.exits(0).json();

    let entries = json!({"misnamed": {"type": "http", "url": format!("{AGENTS}/misnamed")}});
    assert_eq!(found["configs"]["vscode"]["entry"], entries);
    assert!(found["left_out"]["login"].as_str().unwrap().contains("asks for a login"));
    assert!(found["left_out"]["done"].as_str().unwrap().contains("this server already"));
}

#[tokio::test]
async fn the_token_is_a_reference_in_each_clients_syntax() {
    let world = world().await;
    let arguments = format!("{INSTALL} notes.test --name n --token-env MY_TOKEN --json");
    let configs = world.run(&arguments).await.exits(0).json()["configs"].take();
    for client in ["vscode", "cursor", "windsurf"] {
        assert_eq!(
            configs[client]["entry"]["n"]["headers"],
            json!({"Locus-Token": "${env:MY_TOKEN}"})
        );
    }
    let bridge = configs["claude_desktop"]["entry"]["n"]["args"].as_array().unwrap();
    assert_eq!(bridge[3..], ["--allow-http", "--header", "Locus-Token:${MY_TOKEN}"]);
}

#[tokio::test]
async fn bad_usage_is_named_without_its_secret() {
    let world = world().await;
    for (arguments, cause) in [
        ("install --via unix:/run/locus notes.test".to_owned(), "http or https URL"),
        (format!("install --via http://me:{KEY}@localhost notes.test"), "password"),
        (format!("{INSTALL} notes.test --token-env {KEY}-x"), "needs a name"),
        (format!("{INSTALL} https://notes.test/mcp?key={KEY}"), "may hold a key"),
        (format!("{INSTALL} https://notes.test/s/{KEY}/mcp"), "may hold a key"),
        (format!("{INSTALL} files --config mcp.json"), "local program"),
        (format!("{INSTALL} missing.json"), "missing.json"),
        (format!("{INSTALL} mcp.json --name n"), "one agent"),
        (INSTALL.to_owned(), "no agent is configured"),
        ("install notes.test --realm prod".to_owned(), "--via"),
    ] {
        let run = world.run(&arguments).await.exits(2).remarks(cause);
        assert!(!run.stderr.contains(KEY), "{}", run.stderr);
    }
}
