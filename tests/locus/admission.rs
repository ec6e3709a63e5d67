//! What may enter the cache, and whose it is once it has.

use agent_locus::{Credential, Export, Locus, ProblemKind, Scope, Tier};
use agent_locus_lab::{HttpRequest, Response};
use serde_json::{Value, json};

use crate::world::*;

const CARD: &str = "https://shop.test/.well-known/agent-card.json";

#[tokio::test]
async fn a_refused_card_stays_refused_in_memory_on_disk_and_when_it_is_unchanged() {
    for (card, kind) in [
        (json!({"name": "Till", "url": "http://shop.test/a2a"}), ProblemKind::Forbidden),
        (json!({"name": "Till", "supportedInterfaces": [7]}), ProblemKind::NotAnAgent),
    ] {
        let world = World::new().await;
        let served = Response::json(card).etag("\"same\"").cache_control("max-age=60");
        world.lab.publish_document(CARD, served).unwrap();
        let (mut locus, wanted) = (world.process(), query(SHOP).source("a2a"));

        for wait in [SECOND, HOUR, SECOND] {
            for _ in 0..2 {
                let refusal = format!("{:?}", locus.resolve(&wanted).await.unwrap_err());
                assert!(refusal.contains(&format!("{kind:?}")), "{refusal}");
                assert!(locus.hot(&wanted).is_none());
            }
            locus = world.restart(locus).await;
            world.clock.advance(wait);
        }
    }
}

#[tokio::test]
async fn a_digest_is_of_the_bytes_and_not_of_what_they_mean() {
    let world = World::with_shop().await;
    let wanted = query(SHOP).name("billing").source("dns-aid");
    let found = world.locus().discover(&wanted).await.unwrap();
    let document = found.agents[0].document.as_ref().unwrap();
    let meaning: Value = serde_json::from_slice(document.body.as_ref().unwrap()).unwrap();

    world.lab.web().serve(&document.url, Response::json(format!("{meaning:#} "))).unwrap();
    let refused = inconclusive(world.locus().discover(&wanted).await);
    assert_eq!(problems(&refused), [("dns-aid", ProblemKind::Tampered)]);
}

#[tokio::test]
async fn a_stored_private_card_reaches_only_its_tenant_with_its_credential() {
    let world = World::new().await;
    let personal = |request: &HttpRequest| {
        let name = request.header("authorization").unwrap_or("anonymous");
        Response::json(json!({"name": name, "url": OLD})).cache_control("public, max-age=600")
    };
    world.lab.publish_host(SHOP).unwrap();
    world.lab.web().handle(CARD, personal).unwrap();
    let ask = async |locus: &Locus, tenant: &str, token: Option<&str>| {
        let mut scope = Scope::new(tenant).allow(SHOP.parse().unwrap());
        if let Some(token) = token {
            scope = scope.credential(CARD.parse().unwrap(), Credential::bearer(token).storable());
        }
        let skill = locus.scoped(scope).unwrap().resolve(&query(SHOP).source("a2a")).await.unwrap();
        (skill.agent().name.to_string(), skill.tier())
    };
    let locus = world.process();
    ask(&locus, "acme", Some("ann")).await;

    let locus = world.restart(locus).await;
    for (tenant, token, name, tier) in [
        ("zenith", None, "anonymous", Tier::Cold),
        ("zenith", Some("bob"), "Bearer bob", Tier::Cold),
        ("acme", None, "anonymous", Tier::Cold),
        ("acme", Some("bob"), "Bearer bob", Tier::Cold),
        ("acme", Some("ann"), "Bearer ann", Tier::Hot),
    ] {
        assert_eq!(ask(&locus, tenant, token).await, (name.into(), tier), "{tenant} {token:?}");
    }
}

#[tokio::test]
async fn spellings_and_deadlines_share_one_stored_skill() {
    let world = World::with_shop().await;
    let locus = world.process();
    locus.resolve(&query("Shop.Test.").deadline(HOUR)).await.unwrap();

    let locus = world.restart(locus).await;
    world.lab.reset_logs();
    for wanted in [query(SHOP), query("https://SHOP.test:443/").deadline(MINUTE).parallelism(3)] {
        assert_eq!(locus.resolve(&wanted).await.unwrap().tier(), Tier::Hot);
    }
    assert_eq!((locus.skills().list().await.unwrap().len(), world.packets()), (1, 0));
}

#[tokio::test]
async fn a_target_that_cannot_be_typed_cannot_be_imported() {
    let world = World::new().await;
    world.lab.publish_a2a_card(SHOP, "Till", &[]).unwrap();
    let (locus, mut export) = (world.locus(), Vec::new());
    locus.resolve(&query(CARD)).await.unwrap();
    locus.skills().export().await.unwrap().write(&mut export).unwrap();
    let export = String::from_utf8(export).unwrap();

    for (target, taken) in [
        ("https://shop.test/other", 1),
        ("https://me:pw@shop.test/a", 0),
        ("https://shop.test/a?key=pw", 0),
        ("ftp://shop.test/a", 0),
    ] {
        let edited =
            export.replace(&format!(r#""public":"{CARD}"#), &format!(r#""public":"{target}"#));
        assert_eq!(Export::parse(edited.as_bytes()).unwrap().len(), taken, "{target}");
    }
}
