use agent_locus_lab::{Record, Response};
use serde_json::json;

use crate::world::{Run, World, names};

const CONTROLS: [char; 5] = ['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\t'];

#[tokio::test]
async fn a_publisher_cannot_steer_the_terminal() {
    let world = World::new().await;
    let name = format!("x{}\nforged", String::from_iter(CONTROLS));
    let card = json!({"name": name, "url": "https://card.test/a2a", "skills": [{"id": name}]});
    let url = "https://card.test/.well-known/agent-card.json";
    world.lab.publish_document(url, Response::json(&card)).unwrap();
    world.write("card", card.to_string());

    let commands = ["discover card.test --raw", "resolve card.test --explain", "inspect card"];
    let on_skills = ["skills list", "skills show card.test", "skills export"];
    for command in commands.into_iter().chain(on_skills) {
        for format in ["", "--json"] {
            let run = world.run(&format!("{command} {format}")).await.exits(0).prints("forged");
            let shown = run.stdout + &run.stderr;
            assert!(
                !shown.contains(CONTROLS) && !shown.contains("\nforged"),
                "{command}: {shown:?}"
            );
        }
    }
    assert_eq!(names(&world.run("inspect card --json").await.json()), [name]);
}

#[tokio::test]
async fn nor_can_a_record_a_registry_or_any_other_field() {
    let world = World::new().await;
    let text = format!("x{}\nforged", String::from_iter(CONTROLS));
    let at =
        |url| json!({"url": url, "protocolBinding": text, "protocolVersion": text, "tenant": text});
    let card = json!({
        "name": "invoices", "description": text, "version": text,
        "supportedInterfaces": [at("https://card.test/a2a"), at(&text)],
        "skills": [{"id": "a", "tags": [text]}],
        "securitySchemes": {"one": {"type": text}},
    });
    let rows = json!({"agents": [card, {"name": format!("invoices {text}")}], "total": 2});
    for (path, body) in [(".well-known/agent-card.json", card), ("api/agents", rows)] {
        let url = format!("https://card.test/{path}");
        world.lab.publish_document(&url, Response::json(body)).unwrap();
    }
    for (name, record) in [
        ("_index._agents.card.test", format!("agents={text}:mcp")),
        ("_agent.card.test", format!("v=aid2;u=https://card.test/;p={text}")),
        ("_mcp.card.test", format!("v=mcp1; src=https://card.test/m; proto={text}; auth={text}")),
    ] {
        world.lab.dns().set(name, [Record::txt(record)]).unwrap();
    }

    for command in [
        "discover card.test --explain",
        "discover card.test --explain --name nobody",
        "resolve card.test --explain --transport a2a",
        "check card.test",
        "search invoices --explain --registry a2a=https://card.test",
        "skills show card.test",
    ] {
        for format in ["", "--json"] {
            let run = world.run(&format!("{command} {format}")).await;
            assert!(format.is_empty() || !run.lines().is_empty(), "{command}: {run:?}");
            let shown = run.stdout + &run.stderr;
            let is_safe = !shown.contains(CONTROLS) && !shown.contains("\nforged");
            assert!(is_safe && shown.contains("forged"), "{command} {format}: {shown:?}");
        }
    }
}

#[tokio::test]
async fn a_targets_query_string_is_never_shown() {
    let world = World::new().await;
    let targets = "https://shop.test/card?key=secret ftp://shop.test/?key=secret";
    for options in ["--json", "--explain"] {
        let run = world.run(&format!("discover {targets} {options}")).await.prints("?[hidden]");
        assert!(!(run.stdout + &run.stderr).contains("secret"));
    }
}

#[tokio::test]
async fn colour_is_for_terminals_and_never_for_json() {
    let world = World::new().await;
    assert!(!world.run("discover shop.test").await.exits(0).stdout.contains('\u{1b}'));
    for (options, no_color, is_coloured) in
        [("", "", true), ("", "1", false), ("--json", "", false)]
    {
        let mut command = world.command(&format!("discover shop.test {options}"));
        let run = Run::of(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color)).await;
        assert_eq!(run.exits(0).stdout.contains('\u{1b}'), is_coloured);
    }
}
