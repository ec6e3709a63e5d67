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

#[tokio::test]
async fn a_key_takes_the_place_of_the_token() {
    let world = World::new().await;
    world.write("secret", "0123456789abcdef0123456789abcdef\n");
    let terms = "shop.test --key secret --bnd-req svc:a0@issuer.test";
    let issued = world.run(&format!("dcv issue {terms} --json")).await.exits(0).json();
    world.lab.dns().add(NAME, Record::txt(issued["text"].as_str().unwrap())).unwrap();
    world.run(&format!("dcv verify {terms}")).await.exits(0);
    world
        .run(&format!("dcv verify {}", terms.replace("a0@", "a1@")))
        .await
        .exits(1)
        .prints("wrong-token");

    let watch = "dcv watch --from - --once --key secret --bnd-req svc:a0@issuer.test";
    world
        .pipe("shop.test", watch)
        .await
        .exits(0)
        .prints("shop.test (svc:a0@issuer.test): verified");
    world.write("secret", "short");
    world.run(&format!("dcv issue {terms}")).await.exits(2).remarks("at least 32");
}

#[tokio::test]
async fn watch_reads_each_form_of_list_and_remembers_between_runs() {
    let world = World::new().await;
    let (text, verify) = issue(&world).await;
    let token = verify.rsplit(' ').next().unwrap();
    world.lab.dns().add(NAME, Record::txt(&text)).unwrap();
    let watch = async |list: &str| world.pipe(list, "dcv watch --from - --once --json").await;
    assert_eq!(watch(&text).await.exits(0).column("event"), ["verified"]);

    let exported =
        format!("\u{feff}Domain,Token,Requester\r\n\"Shop.Test\",{token},svc:a0@issuer.test\r\n");
    assert_eq!(watch(&exported).await.exits(0).stdout, "");
    world.lab.dns().remove_name(NAME).unwrap();
    let typed = format!("# ours\nshop.test  svc:a0@issuer.test\t{token}\n");
    assert_eq!(watch(&typed).await.exits(1).remarks("0 of 1").column("event"), ["lost"]);

    let unbound = text.replace("bnd-req", "other");
    world.lab.dns().add(NAME, Record::txt(&unbound)).unwrap();
    let bound = "dcv watch --from - --once --json --no-store --bnd-req svc:a0@issuer.test";
    assert_eq!(world.pipe(&unbound, bound).await.exits(1).column("event"), ["unverified"]);

    watch("\n\nshop.test").await.exits(2).remarks("line 3: it needs a token");
    watch("shop.test short").await.exits(2).remarks("32 characters");
    watch("").await.exits(2).remarks("no challenge");
}
