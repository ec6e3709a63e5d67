use crate::world::World;

const MANIFEST: &str = r#"domain = "new.test"
key = "key.pem"
[[agents]]
name = "billing"
protocol = "mcp"
endpoints = ["https://agents.new.test/mcp"]
capabilities = ["invoice"]
"#;

#[tokio::test]
async fn it_lists_what_it_wrote_and_needs_no_network() {
    let world = World::new().await;
    world.write("agents.toml", MANIFEST);
    world
        .run("publish agents.toml --out site")
        .await
        .exits(2)
        .remarks("agents.toml, line 2: cannot read key.pem");
    world.run("keygen key.pem").await.exits(0).prints("key.pem");
    world.run("keygen key.pem").await.exits(2).remarks("exists");

    world.run("publish agents.toml --out .").await.exits(2).remarks("inside the output folder");
    world.run("publish agents.toml --out site").await.exits(0).prints("records.zone");
    let again = world.run("publish agents.toml --out site --json").await.exits(0).json();
    assert_eq!(again["changed"], serde_json::json!([]));
    assert_eq!(world.take_traffic(), 0);
    assert!(!world.path("store").exists());
}

#[tokio::test]
async fn with_nsupdate_it_prints_only_the_script() {
    let world = World::new().await;
    world.write("agents.toml", MANIFEST.replace("key = \"key.pem\"\n", ""));
    let run = world.run("publish agents.toml --out site --nsupdate").await.exits(0);
    assert!(
        run.stdout.lines().all(|line| line.starts_with("update ") || line == "send"),
        "{run:?}"
    );
    run.prints(
        "update add _agent.new.test. 300 IN TXT \"v=aid2;u=https://agents.new.test/mcp;p=mcp\"",
    );
}
