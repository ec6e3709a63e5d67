use agent_locus_lab::{DnsFault, OldEndpoint};
use serde_json::json;

use crate::world::{Run, World};

async fn two_tenants() -> World {
    let world = World::new().await;
    world.run("resolve shop.test --realm prod").await.exits(0);
    world.run("resolve shop.test --realm prod --scope acme").await.exits(0);
    world
}

async fn scopes(world: &World, options: &str) -> Vec<String> {
    world.run(&format!("skills list --json {options}")).await.exits(0).column("scope")
}

#[tokio::test]
async fn every_scope_is_reached_unless_one_is_named() {
    let world = two_tenants().await;
    assert_eq!(scopes(&world, "").await, ["", "acme"]);
    assert_eq!(scopes(&world, "--scope=").await, [""]);
    let run = Run::of(world.command("skills list --json").env("LOCUS_SCOPE", "acme")).await;
    assert_eq!(run.column("scope"), ["acme"]);
    world.run("skills list").await.exits(0).prints("shop.test realm=prod");

    let report = "report https://agents.shop.test/a0 ok";
    world.run(report).await.prints("2 skills");
    world.run(&format!("{report} --scope acme")).await.prints("1 skill");
}

#[tokio::test]
async fn show_says_why_and_until_when() {
    let world = two_tenants().await;
    let skill = world.run("skills show shop.test --scope acme --json").await.exits(0).json();
    assert_eq!(skill["choice"]["runners_up"], json!(["a1", "a2"]));
    assert!(skill["usable_until"].as_str() > skill["fresh_until"].as_str());

    let run = world.run("skills show shop.test --scope acme").await.exits(0);
    let run = run.prints("the first of 3 matches").prints("the realm filter removed 1 agent");
    run.prints(skill["usable_until"].as_str().unwrap());
    world.run("skills show other.test").await.exits(1).remarks("other.test has no skill");
}

#[tokio::test]
async fn forgetting_a_target_makes_it_cold() {
    let world = two_tenants().await;
    world.run("skills forget shop.test").await.exits(0).prints("2 skills");
    world.run("skills list").await.exits(0).remarks("no skills");
    assert_eq!(world.run("discover shop.test --json").await.json()["tier"], "cold");
}

#[tokio::test]
async fn forgetting_everything_needs_a_tenant() {
    let world = two_tenants().await;
    world.run("skills forget --all").await.exits(2).remarks("--scope");
    let run = world.run("skills forget --all --scope acme --json").await.exits(0);
    assert_eq!(run.json(), json!({"scope": "acme", "forgotten": 1}));
    assert_eq!(scopes(&world, "").await, [""]);
}

#[tokio::test]
async fn verify_tells_what_became_of_each() {
    let world = World::new().await;
    for name in ["a0", "a1", "a2"] {
        world.run(&format!("resolve shop.test --name {name}")).await.exits(0);
    }
    let verify = async |code| world.run("skills verify --json").await.exits(code).column("result");
    world.run("skills verify").await.exits(0).prints("confirmed");
    world.run("skills verify --allow 127.0.0.1").await.exits(0).prints("skipped");

    world.lab.move_agent("shop.test", "a1", "new.shop.test", OldEndpoint::Gone).unwrap();
    world.lab.withdraw("shop.test", "a2").unwrap();
    assert_eq!(verify(1).await, ["confirmed", "moved", "withdrawn"]);
    world.lab.dns().fail_all(DnsFault::ServFail);
    assert_eq!(verify(2).await, ["failed", "failed"]);
}

#[tokio::test]
async fn an_export_fills_another_store_or_seeds_a_process() {
    let world = two_tenants().await;
    let export = world.run("skills export").await.exits(0).stdout;
    world.write("export", &export);
    world.lab.stop().await;

    let imported = world.pipe(&export, "skills import - --store other --json").await.exits(0);
    assert_eq!(imported.json()["added"], 2);
    world.run("skills import export --store other").await.exits(0).prints("2 already known");
    for source in ["--store other", "--seed export"] {
        let run = world.run(&format!("resolve shop.test --realm prod --json {source}")).await;
        assert_eq!(run.exits(0).json()["tier"], "hot");
    }
}

#[tokio::test]
async fn an_import_names_what_it_refuses() {
    let world = two_tenants().await;
    let export = world.run("skills export").await.stdout + "garbage\n";
    let run = world.pipe(export, "skills import - --store other").await.exits(2);
    run.prints("imported 2 skills").remarks("line 4");
    world.run("skills import ca.pem").await.exits(2).remarks("ca.pem: this is not an export");
}
