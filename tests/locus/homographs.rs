//! Names that could pass for others.

use agent_locus::{Problem, ProblemKind, Query, Target};
use agent_locus_lab::DnsAidAgent;

use crate::world::*;

const FAKE_SHOP: &str = "sh\u{43e}p.test";

fn warnings(problems: &[Problem]) -> Vec<&str> {
    problems
        .iter()
        .filter(|it| it.kind == ProblemKind::Homograph)
        .map(|it| it.message.as_str())
        .collect()
}

fn in_a_labels(name: &str) -> String {
    name.parse::<Target>().unwrap().to_string()
}

#[test]
fn mixed_scripts_and_look_alikes_are_told_from_ordinary_names() {
    let warning = |name: &str| name.parse::<Target>().unwrap().homograph().map(|it| it.message);
    for (name, fault) in [
        (FAKE_SHOP, "mixes scripts, and looks like \"shop\""),
        ("https://api.g\u{3bf}\u{3bf}gle.test/card", "mixes scripts, and looks like \"google\""),
        ("\u{440}\u{430}\u{443}.test", "looks like \"pay\", which it is not"),
        ("ma\u{131}l.test", "looks like \"mail\", which it is not"),
        ("shop\u{436}.test", "mixes scripts"),
    ] {
        for spelling in [name.to_owned(), in_a_labels(name), in_a_labels(name).to_uppercase()] {
            assert!(
                warning(&spelling).is_some_and(|it| it.ends_with(fault)),
                "{spelling}: {:?}",
                warning(&spelling)
            );
        }
    }
    for name in [
        "shop.test",
        "bücher.test",
        "пример.test",
        "сахар.рф",
        "東京tower.test",
        "한국shop.test",
        "δοκιμή.test",
    ] {
        assert_eq!(warning(name), None, "{name}");
    }
}

#[tokio::test]
async fn every_kind_of_answer_warns_of_a_look_alike_target_and_still_serves_it() {
    let world = World::new().await;
    world.lab.publish(&in_a_labels(FAKE_SHOP), billing().host("agents.shop.test")).unwrap();
    let locus = world.process();

    let found = locus.discover(&query(FAKE_SHOP)).await.unwrap();
    assert_eq!(names(&found), ["billing"]);
    assert_eq!(
        warnings(&found.problems),
        [format!("{FAKE_SHOP} (xn--shp-ted.test) mixes scripts, and looks like \"shop\"")]
    );
    locus.resolve(&query(FAKE_SHOP)).await.unwrap();

    let locus = world.restart(locus).await;
    assert_eq!(
        warnings(&locus.resolve(&query(FAKE_SHOP)).await.unwrap().homographs()),
        warnings(&found.problems)
    );
    let hits = locus.search(&Query::anywhere().capability("invoice")).await.unwrap();
    assert_eq!(warnings(&hits.problems), warnings(&found.problems));
    assert_eq!(
        warnings(&no_match(locus.resolve(&query(FAKE_SHOP).realm("none")).await).problems).len(),
        1
    );
}

#[tokio::test]
async fn a_look_alike_endpoint_or_agent_name_is_warned_of() {
    let world = World::new().await;
    world
        .lab
        .publish(SHOP, DnsAidAgent::new("billing", "mcp").host(&in_a_labels(FAKE_SHOP)))
        .unwrap();
    for (domain, name) in [("fake.test", "P\u{430}y Agent"), ("honest.test", "Агент с API")] {
        let card = serde_json::json!({"name": name, "url": OLD, "skills": []});
        let url = format!("https://{domain}/.well-known/agent-card.json");
        world.lab.publish_document(&url, agent_locus_lab::Response::json(card)).unwrap();
    }
    let locus = world.locus();

    for (domain, expected) in [
        (SHOP, Some("endpoint of billing")),
        ("fake.test", Some("the name P")),
        ("honest.test", None),
    ] {
        let found = locus.discover(&query(domain)).await.unwrap();
        let beginnings: Vec<_> = warnings(&found.problems)
            .iter()
            .map(|it| &it[..expected.map_or(0, str::len)])
            .collect();
        assert_eq!(beginnings, Vec::from_iter(expected), "{found}");
    }
}
