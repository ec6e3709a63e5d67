//! The server as an authority.

use std::fs;
use std::time::Duration;

use agent_locus_dns::{Error, Options};
use hickory_resolver::proto::op::Message;
use hickory_resolver::proto::rr::RecordType::{self, A, DS, MX, SVCB, TXT};
use tempfile::TempDir;

use crate::stage::*;

const ZONE: &str = r#"$TTL 5m
@       IN SOA ns admin ( 1 ; serial
           1h 10m 1d 60 )
        NS ns
ns      A 192.0.2.1
*.any   A 192.0.2.2
child   NS ns.child
ns.child A 192.0.2.3
www     CNAME ns
away    CNAME agents.shop.test.
dkim    TXT ( "v=1; k=\195\188" "more" )
agents.shop.test. A 192.0.2.4
$INCLUDE agents.zone
"#;
const AGENTS: &str = r#"_index._agents TXT "agents=one:mcp,two:mcp"
one SVCB 1 ns port=443 alpn="mcp" key65404="prod"
two SVCB 1 ns alpn=mcp key65404=staging"#;

async fn serving(
    folder: &TempDir,
    zone: impl AsRef<[u8]>,
    change: fn(&mut Options),
) -> Result<Stage, Error> {
    fs::write(folder.path().join("db"), zone).unwrap();
    fs::write(folder.path().join("agents.zone"), AGENTS).unwrap();
    Stage::try_with(|options| {
        options.zones =
            vec![format!("own.test={}", folder.path().join("db").display()).parse().unwrap()];
        change(options);
    })
    .await
}

/// Its code, its AA bit, and the types in each section.
async fn outline(stage: &Stage, name: &str, record_type: RecordType) -> String {
    let Message { metadata, answers, authorities, additionals, .. } =
        stage.ask(&question(name, record_type)).await;
    let sections = [answers, authorities, additionals].map(|records| {
        records.iter().map(|it| it.record_type().to_string()).collect::<Vec<_>>().join(" ")
    });
    format!(
        "{:?} {} {}",
        metadata.response_code,
        if metadata.authoritative { "aa" } else { "-" },
        sections.join("|")
    )
}

#[tokio::test]
async fn any_client_gets_an_authoritys_answers_and_nothing_else() {
    let folder = TempDir::new().unwrap();
    let stage = serving(&folder, ZONE, |options| options.forward_for.clear()).await.unwrap();
    for (name, record_type, expected) in [
        ("ns.own.test", A, "NoError aa A||"),
        ("ONE.own.test", SVCB, "NoError aa SVCB||A"),
        ("www.own.test", A, "NoError aa CNAME A||"),
        ("x.y.any.own.test", A, "NoError aa A||"),
        ("ns.own.test", MX, "NoError aa |SOA|"),
        ("_agents.own.test", TXT, "NoError aa |SOA|"),
        ("missing.own.test", A, "NXDomain aa |SOA|"),
        ("ns.child.own.test", A, "NoError - |NS|A"),
        ("child.own.test", DS, "NoError aa |SOA|"),
        ("away.own.test", A, "NoError aa CNAME||"),
        ("agents.shop.test", A, "Refused - ||"),
    ] {
        assert_eq!(outline(&stage, name, record_type).await, expected, "{name}");
    }
    assert_eq!(stage.ask(&question("missing.own.test", A)).await.authorities[0].ttl, 60);
    assert_eq!(stage.ask(&question("one.own.test", SVCB)).await.answers[0].ttl, 300);
    assert_eq!(
        stage.ask(&question("dkim.own.test", TXT)).await.answers[0].data.to_string(),
        "v=1; k=ümore"
    );
    assert_eq!(stage.lab.dns().query_count(), 0);
}

#[tokio::test]
async fn its_own_clients_get_narrowed_answers_and_what_lies_beyond_the_zone() {
    let folder = TempDir::new().unwrap();
    let stage = serving(&folder, ZONE, |_| {}).await.unwrap();
    let reply = stage.ask(&in_realm(question("_index._agents.own.test", TXT), "staging")).await;
    assert_eq!((listed(&reply).as_str(), reply.authoritative), ("two", true));
    let emptied = stage.ask(&in_realm(question("one.own.test", SVCB), "staging")).await;
    assert_eq!((emptied.answers.len(), emptied.authorities[0].record_type()), (0, RecordType::SOA));
    assert_eq!(stage.lab.dns().query_count(), 0);

    assert_eq!(outline(&stage, "away.own.test", A).await, "NoError aa CNAME A||");
    stage.lab.publish_host("deep.child.own.test").unwrap();
    assert_eq!(outline(&stage, "deep.child.own.test", A).await, "NoError aa A||");
}

#[tokio::test]
async fn records_without_an_soa_lie_over_the_upstream_servers() {
    let folder = TempDir::new().unwrap();
    let zone = "_index._agents.shop.test. 300 IN TXT \"agents=a0:mcp,a3:a2a\"\nshop.test. 300 IN TXT \"own\"";
    let stage = serving(&folder, zone, |_| {}).await.unwrap();
    assert_eq!(listed(&stage.ask(&index()).await), "a0 a3");
    assert_eq!(listed(&stage.ask(&in_realm(index(), "staging")).await), "a3");
    assert_eq!(outline(&stage, "shop.test", A).await, "NoError aa A||");
}

#[tokio::test]
async fn a_changed_file_is_served_without_a_restart() {
    let folder = TempDir::new().unwrap();
    let stage = serving(&folder, ZONE, |_| {}).await.unwrap();
    let query = in_realm(question("_index._agents.own.test", TXT), "staging");
    assert_eq!(listed(&stage.ask(&query).await), "two");

    fs::write(folder.path().join("agents.zone"), AGENTS.replace("prod", "staging")).unwrap();
    for _ in 0..600 {
        if listed(&stage.ask(&query).await) == "one two" {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the change was not seen");
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved_and_a_mistake_has_its_line() {
    let folder = TempDir::new().unwrap();
    let from_windows = format!("\u{feff}{}", ZONE.replace('\n', "\r\n"));
    let in_utf16: Vec<_> = from_windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [from_windows.into_bytes(), in_utf16] {
        let stage = serving(&folder, saved, |_| {}).await.unwrap();
        assert_eq!(outline(&stage, "www.own.test", A).await, "NoError aa CNAME A||");
    }
    for (zone, cause) in [
        ("a 60 A 192.0.2.1\n\nb 60 A 192.0.2\nc 60 A 192.0.2.3", "line 3"),
        ("a 60 A 192.0.2.1\nb 60 FOO 1\n", "line 2"),
        ("a 60 A 192.0.2.1\nb\n", "line 2"),
        ("a 60 A 192.0.2.1\n$GENERATE 1-2 a$ A 192.0.2.$\n", "line 2"),
        ("$INCLUDE db", "loop"),
        ("$INCLUDE missing", "missing"),
        ("a 60 A 192.0.2\n", "line 1"),
        ("* 60 A 192.0.2.1", "needs an SOA"),
        ("a 60 TXT x\nb 60 TXT \"x\"y\"z", "line 2: a quote"),
        ("a 60 TXT x\nb 60 TXT ( x\nc 60 TXT y", "line 2: a parenthesis"),
        ("; nothing", "no records"),
        ("a 60 NSEC b A", "another server"),
        ("a 60 CNAME b\na 60 TXT x", "a.own.test. has a CNAME"),
    ] {
        let error = serving(&folder, zone, |_| {}).await.err().unwrap().to_string();
        assert!(error.contains(cause), "{zone}: {error}");
    }
}
