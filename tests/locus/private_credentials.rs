//! Where credentials go, and where they do not.

use agent_locus::{Builder, Credential, Locus, Prefix, Query, Scope, Secret, Tier};
use agent_locus_lab::{HttpRequest, Response};
use serde_json::json;

use crate::world::*;

const CARD: &str = "https://corp.test/.well-known/agent-card.json";

fn prefix(url: &str) -> Prefix {
    url.parse().unwrap()
}

fn card_at(target: &str) -> Query {
    query(target).source("a2a")
}

fn card(name: &str) -> Response {
    Response::json(json!({"name": name, "url": "https://corp.test/a2a"}))
}

/// `corp.test` serves a card that is named after the caller's `Authorization`.
async fn corp() -> World {
    let world = World::new().await;
    world.lab.publish_host("corp.test").unwrap();
    let greet = |it: &HttpRequest| it.header("authorization").map_or(Response::new(401), card);
    world.lab.web().handle(CARD, greet).unwrap();
    world
}

fn holding(world: &World, credential: Credential) -> Builder {
    world.builder().credential(prefix("https://corp.test"), credential)
}

/// What arrives in `header` when `locus` calls `url`.
async fn sent(world: &World, locus: &Locus, url: &str, header: &str) -> Option<String> {
    locus.http_client().await.unwrap().get(url).send().await.unwrap();
    world.lab.web().requests().pop().unwrap().header(header).map(Into::into)
}

#[tokio::test]
async fn a_prefix_matches_by_origin_and_whole_segments_and_the_narrowest_wins() {
    let world = corp().await;
    let plain = format!("http://corp.test:{}", world.lab.http_port());
    let locus = (world.builder().allow(plain.parse().unwrap()))
        .credential(prefix("https://corp.test/team/ops"), Credential::basic("ann", "pw"))
        .credential(prefix("https://corp.test/team/"), Credential::bearer("team"))
        .credential(prefix("https://corp.test/team"), Credential::api_key("X-Key", "k").unwrap())
        .build()
        .unwrap();
    for (url, expected) in [
        ("https://corp.test/team", Some("Bearer team")),
        ("https://corp.test/team/ops/a", Some("Basic YW5uOnB3")),
        ("https://corp.test/teams", None),
        ("https://corp.test/team/..%2Fother", None),
        (&format!("{plain}/team"), None),
    ] {
        assert_eq!(sent(&world, &locus, url, "authorization").await.as_deref(), expected, "{url}");
        assert_eq!(sent(&world, &locus, url, "x-key").await.is_some(), expected.is_some(), "{url}");
    }
}

#[tokio::test]
async fn a_redirect_takes_no_credential_along() {
    let world = corp().await;
    world.lab.web().serve(CARD, Response::redirect(307, "https://cdn.test/card")).unwrap();
    world.lab.publish_document("https://cdn.test/card", card("Ledger")).unwrap();
    let locus = holding(&world, Credential::api_key("X-Key", "k").unwrap()).build().unwrap();

    assert_eq!(names(&locus.discover(&card_at("corp.test")).await.unwrap()), ["Ledger"]);
    assert_eq!(locus.http_client().await.unwrap().get(CARD).send().await.unwrap().status(), 307);
    for request in world.lab.web().requests() {
        assert_eq!(request.header("x-key").is_some(), request.host == "corp.test");
    }
}

#[tokio::test]
async fn identities_share_nothing_and_scopes_inherit_none() {
    let world = corp().await;
    let locus = holding(&world, Credential::bearer("operator")).build().unwrap();
    let acme = Scope::new("acme").allow("corp.test".parse().unwrap());
    for token in ["ann", "bob"] {
        let scope = acme.clone().credential(prefix(CARD), Credential::bearer(token));
        let found = locus.scoped(scope).unwrap().discover(&card_at(CARD)).await.unwrap();
        assert_eq!(names(&found), [format!("Bearer {token}")]);
    }
    assert_eq!(world.lab.web().connection_count(), 2);
    let anonymous = inconclusive(locus.scoped(acme).unwrap().discover(&card_at(CARD)).await);
    assert!(anonymous.problems[0].message.contains("401"), "{:?}", anonymous.problems);
    assert!(!format!("{locus:?}").contains("operator"));
}

#[tokio::test]
async fn what_a_credential_fetched_is_stored_only_on_request() {
    let token = Credential::bearer("token");
    for (credential, is_stored) in [(token.clone(), false), (token.storable(), true)] {
        let world = corp().await;
        let process = || holding(&world, credential.clone()).store(world.store()).build().unwrap();
        let first = process();
        first.resolve(&card_at("corp.test")).await.unwrap();
        first.shutdown().await.unwrap();
        let again = process().discover(&card_at("corp.test")).await.unwrap();
        assert_eq!(again.tier != Tier::Cold, is_stored);
    }
}

#[tokio::test]
async fn files_and_callbacks_are_read_each_time() {
    let world = corp().await;
    let file = world.folder.path().join("token");
    let locus = holding(&world, Credential::bearer(Secret::file(&file))).build().unwrap();
    let unread = inconclusive(locus.discover(&card_at(CARD)).await);
    assert!(unread.problems[0].message.contains("the credential cannot be used"));
    assert_eq!(world.lab.web().request_count(), 0);
    for token in ["first", "second"] {
        std::fs::write(&file, format!("{token}\r\n")).unwrap();
        let header = sent(&world, &locus, CARD, "authorization").await;
        assert_eq!(header, Some(format!("Bearer {token}")));
    }

    let minted = Secret::callback("ann", || async { Ok::<_, ()>("minted".to_owned()) });
    let locus = holding(&world, Credential::bearer(minted)).build().unwrap();
    assert_eq!(names(&locus.discover(&card_at(CARD)).await.unwrap()), ["Bearer minted"]);
}

#[tokio::test]
async fn a_client_certificate_and_a_private_ca_hold_for_their_prefix_alone() {
    let world = World::new().await;
    let front = world.lab.open_mutual_tls().unwrap();
    let url = |path| format!("https://corp.test:{}/{path}/card.json", front.addr().port());
    let pem = world.lab.client_identity("ann").unwrap();
    let identity = Credential::client_certificate(&pem, &pem).unwrap();
    let authority = Credential::private_ca(world.lab.ca_pem()).unwrap();
    let locus = (Locus::builder().dns(world.lab.dns_addr()).allow("corp.test".parse().unwrap()))
        .credential(prefix(&url("both")), identity.clone())
        .credential(prefix(&url("both")), authority.clone())
        .credential(prefix(&url("untrusted")), identity)
        .credential(prefix(&url("anonymous")), authority)
        .build()
        .unwrap();
    for (path, gets_in) in [("both", true), ("untrusted", false), ("anonymous", false)] {
        world.lab.publish_document(&url(path), card("Ledger")).unwrap();
        assert_eq!(locus.discover(&card_at(&url(path))).await.is_ok(), gets_in, "{path}");
        let call = locus.http_client().await.unwrap().get(url(path)).send().await;
        assert_eq!(call.is_ok(), gets_in, "{path}");
    }
}

#[tokio::test]
async fn a_client_that_is_held_sends_a_rotated_secret_at_once() {
    let world = corp().await;
    let file = world.folder.path().join("token");
    let path = file.clone();
    let minted =
        Secret::callback("ann", move || std::future::ready(std::fs::read_to_string(&path)));
    for secret in [Secret::file(&file), minted] {
        let locus = holding(&world, Credential::bearer(secret)).build().unwrap();
        let client = locus.http_client().await.unwrap();
        for token in ["first", "second"] {
            std::fs::write(&file, token).unwrap();
            let reply = client.get(CARD).send().await.unwrap().text().await.unwrap();
            assert!(reply.contains(&format!("Bearer {token}")), "{reply}");
        }
        std::fs::remove_file(&file).unwrap();
        assert!(client.get(CARD).send().await.unwrap_err().is_connect());
    }
}

#[tokio::test]
async fn a_callback_that_has_to_wait_serves_the_requests_after_its_answer() {
    let world = corp().await;
    let (token, tokens) = tokio::sync::watch::channel("first");
    let slow = Secret::callback("ann", move || {
        let tokens = tokens.clone();
        async move {
            tokio::task::yield_now().await;
            Ok::<_, ()>(tokens.borrow().to_string())
        }
    });
    let locus = holding(&world, Credential::bearer(slow)).build().unwrap();
    let client = locus.http_client().await.unwrap();
    token.send("second").unwrap();
    for expected in ["Bearer first", "Bearer second"] {
        let reply = client.get(CARD).send().await.unwrap().text().await.unwrap();
        assert!(reply.contains(expected), "{reply}");
    }
}
