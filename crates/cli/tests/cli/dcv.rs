use agent_locus_lab::{DnsFault, Record};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::world::World;

const NAME: &str = "_agents-challenge.shop.test";

/// The record's text, and the command that verifies it.
async fn issue(world: &World) -> (String, String) {
    let run = world.run("dcv issue Shop.Test --bnd-req svc:a0@issuer.test --json").await;
    let issued = run.exits(0).json();
    assert_eq!(issued["name"], NAME);
    let field = |name: &str| issued[name].as_str().unwrap().to_owned();
    (field("text"), format!("dcv verify shop.test --token {}", field("token")))
}

#[tokio::test]
async fn the_exit_code_tells_control_from_its_lack_and_from_a_failure() {
    let world = World::new().await;
    let (text, verify) = issue(&world).await;
    assert_eq!(world.take_traffic(), 0);
    world.run(&verify).await.exits(1).prints("absent");

    world.lab.dns().add(NAME, Record::txt(text)).unwrap();
    let run = world.run(&format!("{verify} --bnd-req svc:a0@issuer.test --json")).await;
    assert_eq!(run.exits(0).json()["verified"], true);
    world.run(&format!("{verify} --bnd-req svc:a1@issuer.test")).await.exits(1).prints("bnd-req");
    let strict = format!("{verify} --require-dnssec --trust-resolver");
    world.run(&strict).await.exits(1).prints("unvalidated");

    world.lab.dns().fail(NAME, DnsFault::ServFail).unwrap();
    let failed = world.run(&format!("{verify} --json")).await.exits(2).json();
    assert_eq!(failed["problem"]["kind"], "dns");
    assert!(!world.path("store").exists());
}

#[tokio::test]
async fn issuing_prints_a_zone_line_and_bad_input_its_cause() {
    let world = World::new().await;
    let run = world.run("dcv issue shop.test").await.exits(0);
    run.prints("_agents-challenge.shop.test. 300 IN TXT \"token=").remarks("locus dcv verify");
    for (arguments, cause) in [
        ("issue https://shop.test", "domain name"),
        ("issue shop.test --ttl 0", "1 second to 366 days"),
        ("issue shop.test --bnd-req svc:a\"@b", "svc:AGENT@ISSUER"),
        ("verify shop.test --token short", "32 characters"),
    ] {
        world.run(&format!("dcv {arguments}")).await.exits(2).remarks(cause);
    }
}

#[tokio::test]
async fn every_prints_each_change() {
    let world = World::new().await;
    let (text, verify) = issue(&world).await;
    let mut child = world.command(&format!("{verify} --every 1")).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.next_line().await.unwrap().unwrap().starts_with("shop.test: absent"));
    world.lab.dns().add(NAME, Record::txt(text)).unwrap();
    assert!(lines.next_line().await.unwrap().unwrap().starts_with("shop.test: verified"));
}
