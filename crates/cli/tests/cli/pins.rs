//! `locus pins`, and warnings about names.

use agent_locus_lab::Record;

use crate::world::World;

#[tokio::test]
async fn a_downgrade_is_refused_listed_and_accepted() {
    let world = World::new().await;
    let publish = |version: &str| {
        let record = Record::txt(format!("v={version};u=https://api.corp.test/mcp;p=mcp"));
        world.lab.dns().set("_agent.corp.test", [record]).unwrap();
    };
    world.run("pins list").await.exits(0).remarks("no pins");
    publish("aid2");
    world.run("resolve corp.test").await.exits(0);
    world.run("pins accept corp.test").await.exits(1).remarks("no change to accept");

    publish("aid1");
    world.run("resolve corp.test --max-age 0").await.exits(2).prints("locus pins accept corp.test");
    let pin = world.run("pins list --json").await.exits(0).json();
    assert_eq!((&pin["pinned"]["version"], &pin["offered"]["version"]), (&2.into(), &1.into()));

    world.run("pins accept corp.test --no-store").await.exits(2).remarks("no store");
    world.run("pins accept corp.test").await.exits(0).prints("pinned no key, version 1");
    world.run("resolve corp.test").await.exits(0);
}

#[tokio::test]
async fn a_look_alike_name_is_warned_of_once_in_each_tier() {
    let world = World::new().await;
    world.lab.publish_aid("xn--shp-ted.test", "mcp", "https://api.shop.test/mcp").unwrap();
    for command in ["resolve", "resolve", "discover"] {
        let run = world.run(&format!("{command} sh\u{43e}p.test")).await.exits(0);
        assert_eq!(
            format!("{}{}", run.stdout, run.stderr).matches("looks like").count(),
            1,
            "{run:?}"
        );
    }
    world.write("card.json", r#"{"name": "A", "url": "https://xn--shp-ted.test/a2a"}"#);
    world.run("inspect card.json").await.exits(0).prints("looks like");
}
