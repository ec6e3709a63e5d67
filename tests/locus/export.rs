//! Exports, imports and seeds.

use agent_locus::{Export, ExportError, Locus, Outcome, ProblemKind, Tier};
use agent_locus_lab::OldEndpoint;
use serde_json::{Value, json};

use crate::world::*;

async fn exported(locus: &Locus) -> String {
    let mut text = Vec::new();
    locus.skills().export().await.unwrap().write(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

async fn export_of_billing(world: &World) -> String {
    let locus = world.locus();
    locus.resolve(&invoicing()).await.unwrap();
    exported(&locus).await
}

fn parsed(text: &str) -> Export {
    Export::parse(text.as_bytes()).unwrap()
}

#[tokio::test]
async fn an_import_makes_nothing_younger_and_carries_no_trust() {
    let world = World::with_shop().await;
    let text = export_of_billing(&world).await;
    world.lab.stop().await;
    world.clock.advance(HOUR);

    for locus in [world.locus(), world.process()] {
        assert_eq!(locus.skills().import(parsed(&text)).await.unwrap().added, 1);
        let skill = locus.resolve(&invoicing()).await.unwrap();
        assert_eq!(
            (skill.url(), skill.tier(), skill.age(), skill.is_stale()),
            (OLD, Tier::Hot, HOUR, true)
        );
        assert!(text.contains("\"pinned\":true") && !skill.agent().trust.pinned);
    }
}

#[tokio::test]
async fn an_import_never_replaces_a_later_skill() {
    let world = World::with_shop().await;
    let old = export_of_billing(&world).await;
    world.move_billing(OldEndpoint::Gone);
    world.clock.advance(SECOND);
    let new = export_of_billing(&world).await;

    let locus = world.process();
    for (text, added, url) in [(&old, 1, OLD), (&new, 1, NEW), (&old, 0, NEW), (&new, 0, NEW)] {
        let imported = locus.skills().import(parsed(text)).await.unwrap();
        assert_eq!((imported.added, imported.already_known), (added, 1 - added));
        assert_eq!(locus.resolve(&invoicing()).await.unwrap().url(), url);
    }
}

#[tokio::test]
async fn an_import_is_checked_like_network_input_and_a_bad_line_spoils_only_itself() {
    let world = World::with_shop().await;
    let text = export_of_billing(&world).await;
    let (header, good) = text.trim_end().split_once('\n').unwrap();
    let edited = |pointer, value| {
        let mut skill: Value = serde_json::from_str(good).unwrap();
        *skill.pointer_mut(pointer).unwrap() = value;
        skill.to_string()
    };
    for (line, kind) in [
        (
            edited("/skill/agent/endpoints/0/url", json!("https://10.0.0.1/")),
            ProblemKind::Forbidden,
        ),
        (edited("/skill/agent/endpoints/0/url", json!("npx:evil")), ProblemKind::Malformed),
        (edited("/skill/agent/endpoints", json!([])), ProblemKind::Malformed),
        (edited("/skill/agent/capabilities", json!(["other"])), ProblemKind::Malformed),
        (edited("/skill/stamp/checked_at", json!(u64::MAX)), ProblemKind::Malformed),
        (edited("/skill/query/target/domain", json!("not a domain")), ProblemKind::Malformed),
        (good[..good.len() / 2].to_owned(), ProblemKind::Malformed),
    ] {
        let locus = world.locus();
        let imported = locus
            .skills()
            .import(parsed(&format!("\u{feff}{header}\r\n{line}\r\n\r\n{good}")))
            .await
            .unwrap();
        assert_eq!(
            (imported.added, imported.problems.iter().map(|problem| problem.kind).collect()),
            (1, vec![kind]),
            "{line}"
        );
        assert_eq!(locus.hot(&invoicing()).unwrap().url(), OLD);
    }

    let locus = world.locus();
    locus
        .skills()
        .import(parsed(&format!(
            "{header}\n{}",
            edited("/skill/stamp/fresh_until", json!(u64::MAX))
        )))
        .await
        .unwrap();
    let [skill] = &locus.skills().list().await.unwrap()[..] else { panic!() };
    assert_eq!(skill.fresh_until(), skill.checked_at() + DAY);

    let problem = json!({ "source": "\u{1b}[1m", "kind": "dns", "message": "\u{1b}[2J" });
    let locus = world.locus();
    locus
        .skills()
        .import(parsed(&format!(
            "{header}\n{}",
            edited("/skill/choice", json!({ "problems": [problem] }))
        )))
        .await
        .unwrap();
    assert_eq!(
        locus.hot(&invoicing()).unwrap().choice().problems[0].to_string(),
        r"\u{1b}[1m (dns): \u{1b}[2J"
    );

    assert!(
        locus.skills().import(parsed(header)).await.unwrap().problems[0]
            .message
            .contains("only 0 of its 1")
    );
    assert_eq!(Export::parse(good.as_bytes()).unwrap_err(), ExportError::NotAnExport);
    assert_eq!(
        Export::parse(br#"{"agent-locus-export":2,"skills":0}"#).unwrap_err(),
        ExportError::OtherFormat(2)
    );
}

#[tokio::test]
async fn a_suspect_skill_is_not_hot_where_it_is_imported() {
    let world = World::with_shop().await;
    let locus = world.locus();
    locus.report(&locus.resolve(&invoicing()).await.unwrap(), Outcome::Gone);
    world.move_billing(OldEndpoint::Gone);

    let other = world.locus();
    other.skills().import(parsed(&exported(&locus).await)).await.unwrap();
    assert!(other.hot(&invoicing()).is_none());
    assert_eq!(other.resolve(&invoicing()).await.unwrap().url(), NEW);
}

#[tokio::test]
async fn a_seed_is_hot_from_the_start_in_its_own_view_only_and_nothing_is_written() {
    let world = World::with_shop().await;
    let seed = world.folder.path().join("seed.jsonl");
    std::fs::write(&seed, export_of_billing(&world).await).unwrap();
    world.lab.stop().await;

    let locus = world.builder().store(world.store()).seed(&seed).build().unwrap();
    assert_eq!(locus.hot(&invoicing()).unwrap().url(), OLD);
    assert!(locus.scoped("other").unwrap().hot(&invoicing()).is_none());
    locus.shutdown().await.unwrap();
    assert!(!world.store().exists());
}
