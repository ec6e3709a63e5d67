use agent_locus_lab::{DnsFault, HintMode, Record, RecordType};
use serde_json::json;

use crate::world::{Run, World, names};

const REALM_PROD: &[u8] = b"\x00\x01\x01\x04prod";

#[tokio::test]
async fn hints_go_on_the_wire_only_when_asked() {
    let world = World::new().await;
    world.lab.dns().set_hint_mode(HintMode::Honour);
    let sent =
        || -> Vec<_> { world.lab.dns().queries().into_iter().filter_map(|it| it.hint).collect() };

    let quiet = world.run("discover shop.test --realm prod --json").await.exits(0).json();
    assert_eq!((sent().len(), quiet.get("echo")), (0, None));

    let run = world.run("discover shop.test --realm prod --json --send-hints --no-store").await;
    let answer = run.exits(0).json();
    assert!(!sent().is_empty() && sent().iter().all(|hint| hint == REALM_PROD));
    assert_eq!(answer["echo"], json!({"applied_selectors": [1], "selectors": ["realm"]}));
    assert_eq!(names(&answer), names(&quiet));
}

#[tokio::test]
async fn siblings_are_counted_in_the_hint() {
    let world = World::new().await;
    world.run("discover a.test b.test --send-hints --source dns-aid").await.exits(1);
    assert_eq!(world.lab.dns().queries()[0].hint.as_deref(), Some(&b"\x00\x01\x12\x012"[..]));
}

#[tokio::test]
async fn every_field_survives_the_round_trip() {
    let world = World::new().await;
    world.run("hint encode --realm prod").await.exits(0).prints("0001010470726f64\n");
    let encode = "hint encode --realm prod --transport mcp --policy-required --min-trust signed+dnssec \
        --jurisdiction eu --intent-class invocation --max-age 0 --parallelism 4 --deadline-ms 30";
    let hex = world.run(encode).await.exits(0).stdout;
    let expected = json!({
        "realm": "prod", "transport": "mcp", "policy_required": true, "min_trust": "signed+dnssec",
        "jurisdiction": "eu", "client_intent_class": "invocation", "max_age": 0, "parallelism": 4,
        "deadline_ms": 30,
    });
    assert_eq!(world.run(&format!("hint decode {hex} --json")).await.exits(0).json(), expected);
    world.run(&format!("hint decode {hex}")).await.exits(0).prints("signed+dnssec");
    world.run("hint encode --capability draft").await.prints("0000\n").remarks("never part of");
}

#[tokio::test]
async fn the_first_byte_tells_an_echo_unless_a_kind_is_given() {
    let world = World::new().await;
    let echo = world.run("hint decode 80 02:01:7F --json").await.exits(0);
    assert_eq!(echo.json(), json!({"applied_selectors": [1, 127]}));
    world.run("hint decode 8002017f").await.exits(0).prints("realm, 0x7f");
    world.run("hint decode 8000 --kind request").await.exits(2).remarks("is an echo");
    world.run("hint decode 0000 --kind echo").await.exits(2).remarks("is a hint");
}

#[tokio::test]
async fn what_is_not_a_hint_is_an_error() {
    let world = World::new().await;
    assert_eq!(
        world.run("hint decode 0001 --json").await.exits(2).remarks("cut short").json(),
        "error"
    );
    world.run("hint decode xyz").await.exits(2).remarks("not hex");
    let too_long = format!("hint encode --realm {}", "x".repeat(256));
    world.run(&too_long).await.exits(2).remarks("the limit is 255");
}

#[tokio::test]
async fn probe_says_who_echoes() {
    let world = World::new().await;
    world
        .run("hint probe shop.test")
        .await
        .exits(1)
        .prints("answers without an echo")
        .prints("no NS records");

    world.lab.dns().set_hint_mode(HintMode::Honour);
    let found = world.run("hint probe shop.test --json").await.exits(0).json();
    assert_eq!(found["carried"], true);
    assert_eq!(
        found["resolvers"][0]["selectors"],
        json!(["realm", "transport", "policy_required"])
    );

    world.lab.dns().fail_all(DnsFault::ServFail);
    world.run("hint probe shop.test").await.exits(2).prints("could not be asked");
}

#[tokio::test]
async fn probe_keeps_to_the_address_policy() {
    let world = World::new().await;
    let name_server = Record::raw(RecordType::NS, *b"\x06agents\x04shop\x04test\x00");
    world.lab.dns().add("shop.test", name_server).unwrap();
    let mut guarded = world.command("hint probe a0.shop.test --json");
    let found = Run::of(guarded.env_remove("LOCUS_ALLOW")).await.json();
    assert_eq!(
        (&found["authorities"][0]["server"], &found["authorities"][0]["reaction"]),
        (&json!("agents.shop.test"), &json!("failed"))
    );
}
