//! Configuration files.

use agent_locus::{Error, Locus};
use agent_locus_lab::Response;

use crate::world::*;

const AGENT: &str = r#"{
  "agent_id": "heat-1",
  "agent_card": {"name": "Küche", "endpoint": "https://10.0.1.42/a2a", "capabilities": ["warm"]}
}"#;

fn configured(world: &World, name: &str, content: impl AsRef<[u8]>) -> Result<Locus, Error> {
    let file = world.folder.path().join(name);
    std::fs::write(&file, content).unwrap();
    let lookup = |variable: &str| (variable == "LOCUS_CONFIG").then(|| file.clone().into());
    world.guarded().with_vars(lookup)?.build()
}

#[tokio::test]
async fn json_holds_an_agent_a_list_or_settings_however_it_was_saved() {
    let world = World::new().await;
    let windows = format!("\u{feff}{}", AGENT.replace('\n', "\r\n"));
    for content in [
        AGENT.into(),
        format!("[{AGENT}]").into_bytes(),
        format!(r#"{{"agents": [{AGENT}]}}"#).into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
    ] {
        let locus = configured(&world, "agents.json", content).unwrap();
        let found = locus.discover(&query("heat-1").capability("warm")).await.unwrap();
        assert_eq!(names(&found), ["Küche"]);
    }
}

#[tokio::test]
async fn toml_gives_an_agent_a_secret_from_beside_the_file() {
    let world = World::new().await;
    let card = Response::json(r#"{"name": "Ledger", "url": "https://corp.test/a2a"}"#);
    world.lab.publish_document("https://corp.test/card.json", card).unwrap();
    std::fs::write(world.folder.path().join("token"), "secret\n").unwrap();
    let toml = r#"
        [[agents]]
        agent_id = "ledger"
        agent_card = "https://corp.test/card.json"
        realm = "prod"
        credentials = { bearer = { file = "token" } }
    "#;
    let locus = configured(&world, "locus.toml", toml).unwrap();
    assert_eq!(names(&locus.discover(&query("ledger").realm("prod")).await.unwrap()), ["Ledger"]);
    assert_eq!(world.lab.web().requests()[0].header("authorization"), Some("Bearer secret"));
}

#[tokio::test]
async fn errors_say_what_and_where_and_quote_no_secret() {
    let world = World::new().await;
    for (name, content, expected) in [
        ("a.toml", "[[credentials]]\nbaerer = 'hunter2'", ["`baerer`", "line 2"]),
        ("a.toml", "[[credentials]]\nbearer = hunter2", ["a.toml", "line 2"]),
        ("a.toml", "\nproxy = 'socks5://me:hunter2@proxy.test'", ["a proxy is", "line 2"]),
        ("a.toml", "[[credentials]]\nbearer = 'hunter2'", ["needs a", "`prefix`"]),
        ("a.toml", "credentials = 'hunter2'", ["invalid type", "line 1"]),
        ("a.json", "{\"agent_id\": \"a\",\n\"credentials\": \"hunter2\"}", ["type", "line 2"]),
        ("a.json", "{\"agent_id\": \"a\",\n\"agent_crad\": {}}", ["`agent_crad`", "line 2"]),
    ] {
        let error = configured(&world, name, content).unwrap_err().to_string();
        assert!(expected.iter().all(|it| error.contains(it)), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}
