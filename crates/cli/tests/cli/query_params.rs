//! Every query parameter reaches every front end and its manual, and means the same in each.

use std::collections::HashSet;
use std::time::Duration;

use agent_locus::{MinTrust, Protocol, Query};
use agent_locus_core::{QueryExt as _, QueryParams};
use clap::{Args as _, Command, FromArgMatches as _};
use serde_json::{Value, json};

use crate::mcp::client::{Client, keys};
use crate::world::{World, names};

const PYTHON_TYPES: &str = include_str!("../../../python/python/agent_locus/_query.py");
const PYTHON_MANUAL: &str = include_str!("../../../../docs/python.md");
const COMMAND_MANUAL: &str = include_str!("../../../../docs/command-line.md");
const MCP_MANUAL: &str = include_str!("../../../../docs/mcp-server.md");

fn flags() -> Command {
    QueryParams::augment_args(Command::new("test").no_binary_name(true))
}

fn parameters() -> Vec<String> {
    flags().get_arguments().map(|flag| flag.get_id().to_string()).collect()
}

fn shop() -> Query {
    Query::new("shop.test").unwrap()
}

#[test]
fn each_means_the_same_as_a_flag_in_json_and_in_rust() {
    let cases = [
        ("--name A1", json!({"name": "A1"}), shop().name("a1")),
        ("--transport MCP", json!({"transport": "MCP"}), shop().transport(Protocol::Mcp)),
        ("--binding rest", json!({"binding": "rest"}), shop().binding("HTTP+JSON")),
        ("--realm prod", json!({"realm": "prod"}), shop().realm("prod")),
        ("--capability a,b", json!({"capability": "a,b"}), shop().capability("a,b")),
        (
            "--capability a --capability b",
            json!({"capabilities": ["a", "b"]}),
            shop().capability("a").capability("b"),
        ),
        ("--intent pay", json!({"intent": "pay"}), shop().intent("pay")),
        ("--auth none", json!({"auth": "none"}), shop().auth("none")),
        ("--text pay", json!({"text": "pay"}), shop().text("pay")),
        ("--min-trust signed", json!({"min_trust": "signed"}), shop().min_trust(MinTrust::Signed)),
        ("--jurisdiction EU", json!({"jurisdiction": "EU"}), shop().jurisdiction("eu")),
        ("--policy-required", json!({"policy_required": true}), shop().policy_required()),
        ("--source aid", json!({"sources": ["aid"]}), shop().source("aid")),
        ("--source aid,a2a", json!({"source": "aid, a2a"}), shop().source("aid").source("a2a")),
        ("--also sitemap", json!({"also": ["sitemap"]}), shop().also("sitemap")),
        ("--probe", json!({"probe": true}), shop().also("mcp-probe")),
        ("--or-anywhere", json!({"or_anywhere": true}), shop().or_anywhere()),
        ("--or-search", json!({"or_anywhere": true}), shop().or_anywhere()),
        ("--replica-servers", json!({"replica_servers": true}), shop().replica_servers()),
        ("--max-age 7", json!({"max_age": 7}), shop().max_age(Duration::from_secs(7))),
        ("--deadline-ms 7", json!({"deadline_ms": 7}), shop().deadline(Duration::from_millis(7))),
    ];
    let mut covered = HashSet::new();
    for (arguments, object, expected) in cases {
        let matches = flags().get_matches_from(arguments.split(' '));
        let from_flags = QueryParams::from_arg_matches(&matches).unwrap();
        covered.extend(keys(&object).into_iter().map(String::from));
        for params in [from_flags, serde_json::from_value(object).unwrap()] {
            let query = params.apply(shop());
            assert_eq!(query.key(), expected.key(), "{arguments}");
            assert_eq!(query.metering(), expected.metering(), "{arguments}");
        }
    }
    for name in parameters() {
        assert!(covered.contains(&name), "no case has {name}");
    }
}

#[tokio::test]
async fn the_command_has_them_all() {
    let world = World::new().await;
    let resolve = world.run("resolve --help").await.exits(0).stdout;
    let search = world.run("search --help").await.exits(0).stdout;
    assert!(resolve.starts_with("Choose each target's best agent"), "{resolve}");
    for name in parameters() {
        let flag = format!("--{}", name.replace('_', "-"));
        assert!(resolve.contains(&flag), "resolve lacks {flag}");
        assert!(COMMAND_MANUAL.contains(&format!("`{flag}")), "the manual lacks {flag}");
        // A search for tools takes it too.
        let needs_target = QueryParams::TARGET_ONLY.contains(&name.as_str()) && name != "probe";
        assert_eq!(search.contains(&flag), !needs_target, "{flag} in search");
        if needs_target {
            world.run(&format!("search {flag} sitemap")).await.exits(2).remarks(&flag);
        }
    }
    world.run("search --probe sitemap").await.exits(2).remarks("--tools");
}

#[test]
fn python_declares_them_all() {
    for name in parameters() {
        let keyword = if name == "deadline_ms" { "deadline" } else { &name };
        assert!(PYTHON_TYPES.contains(&format!("\n    {keyword}: ")), "Filters lacks {keyword}");
        assert!(PYTHON_MANUAL.contains(&format!("`{keyword}`")), "the manual lacks {keyword}");
    }
}

#[tokio::test]
async fn the_mcp_tools_describe_all_that_they_take_and_refuse_the_rest() {
    let world = World::new().await;
    let mut client = Client::start(&world).await;
    let listed = client.ask("tools/list", json!({})).await;
    let schema = |tool: &str| -> Value {
        let tools = listed["result"]["tools"].as_array().unwrap();
        tools.iter().find(|it| it["name"] == tool).unwrap()["inputSchema"].clone()
    };
    let find = schema("find_agents");
    let search = schema("search_agents");
    assert_eq!(keys(&find), ["$schema", "type", "properties", "required"]);
    assert_eq!(find["required"], json!(["target"]));

    for name in parameters() {
        let argument = match name.as_str() {
            "capability" => "capabilities",
            "source" => "sources",
            other => other,
        };
        let described = &find["properties"][argument];
        if QueryParams::RESOLVE_ONLY.contains(&argument) {
            assert!(described.is_null(), "{argument}");
            let arguments = json!({"target": "shop.test", argument: true});
            client.call("find_agents", arguments).await.fails_with(argument);
            continue;
        }
        assert!(
            described["type"].is_string() && described["description"].is_string(),
            "{argument}"
        );
        assert!(MCP_MANUAL.contains(&format!("`{argument}`")), "the manual lacks {argument}");
        if QueryParams::TARGET_ONLY.contains(&argument) || argument == "text" {
            client.call("search_agents", json!({argument: true})).await.fails_with(argument);
        } else {
            assert_eq!(&search["properties"][argument], described);
        }
    }

    let arguments = json!({"target": "shop.test", "name": "a1", "deadline_ms": 60_000});
    assert_eq!(names(&client.call("find_agents", arguments).await.json()), ["a1"]);
    let arguments = json!({"target": "shop.test", "realm": 3});
    client.call("find_agents", arguments).await.fails_with("realm: invalid type");
}

#[tokio::test]
async fn hint_encode_prints_what_a_query_sends() {
    let world = World::new().await;
    let filters = "--jurisdiction EU --transport MCP";
    let printed = world.run(&format!("hint encode {filters}")).await.exits(0).stdout;
    world.run(&format!("discover shop.test --send-hints {filters}")).await.exits(1);
    let sent = world.lab.dns().queries().into_iter().find_map(|query| query.hint).unwrap();
    assert_eq!(printed.trim(), hex::encode(sent));
}
