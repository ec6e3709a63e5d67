//! Publishing over an earlier run, while clients hold what that one published.

use std::time::Duration;

use agent_locus::{Locus, MinTrust};
use agent_locus_publish::generate_key;

use crate::site::*;

/// How many agents each source gives to a client that demands signatures and has no problem.
async fn signed_agents(locus: &Locus) -> [usize; 2] {
    let mut counts = [0; 2];
    for (count, source) in counts.iter_mut().zip(["dns-aid", "a2a"]) {
        let query = shop().source(source).min_trust(MinTrust::Signed).max_age(Duration::ZERO);
        let found = locus.discover(&query).await.unwrap();
        assert_eq!(found.problems, []);
        *count = found.agents.len();
    }
    counts
}

#[tokio::test]
async fn a_run_changes_nothing_until_signatures_are_due_for_renewal() {
    let site = Site::new().await;
    let manifest = [SIGNED, BILLING, CONCIERGE];
    site.publish(&manifest);
    site.clock.advance(29 * DAY);
    assert!(site.publish(&manifest).changed_files().is_empty());
    site.clock.advance(2 * DAY);
    assert_eq!(site.publish(&manifest).changed_files(), [site.path("out/records.zone")]);
}

#[tokio::test]
async fn a_changed_descriptor_gets_a_new_url_and_the_old_records_stay_good() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, BILLING]).await;
    site.publish(&[SIGNED, &BILLING.replace("[\"invoice\"]", "[\"refund\"]")]);
    site.serve_files();
    assert_eq!(site.files().keys().filter(|path| path.contains("descriptor-")).count(), 2);

    for capability in ["invoice", "refund"] {
        let found = site.locus().discover(&shop().source("dns-aid")).await.unwrap();
        assert_eq!(
            (&found.agents[0].capabilities[..], found.agents[0].trust.signed),
            (&[capability.into()][..], true)
        );
        site.serve_records().await;
    }
}

#[tokio::test]
async fn a_client_sees_no_downgrade_at_any_step_of_a_rotation() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, BILLING, CONCIERGE]).await;
    let client = site.locus();
    assert_eq!(signed_agents(&client).await, [2, 1]);

    let new_id = generate_key(site.path("new.pem")).unwrap();
    let announced = site.publish(&[SIGNED, "next_key = \"new.pem\"\n", BILLING, CONCIERGE]);
    assert!(announced.changed_files().iter().all(|path| path.ends_with("dns-aid-jwks.json")));
    assert_eq!(site.json("dns-aid-jwks.json")["keys"][1]["kid"], new_id);

    let rotated = [&SIGNED.replace("key.pem", "new.pem"), BILLING, CONCIERGE];
    assert!(site.publish(&rotated).notes().is_empty());
    site.serve_files();
    assert_eq!(signed_agents(&client).await, [2, 1], "with the old records");
    site.serve_records().await;
    assert_eq!(signed_agents(&client).await, [2, 1]);

    let keys = || site.json("dns-aid-jwks.json")["keys"].as_array().unwrap().len();
    for (days, expected) in [(89, 2), (2, 1)] {
        site.clock.advance(days * DAY);
        site.publish(&rotated);
        assert_eq!(keys(), expected);
    }
}

#[tokio::test]
async fn a_key_that_was_not_announced_gets_a_note_and_the_old_one_stays() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, BILLING, CONCIERGE]).await;
    let client = site.locus();
    signed_agents(&client).await;
    generate_key(site.path("new.pem")).unwrap();
    let sudden = site.publish(&[&SIGNED.replace("key.pem", "new.pem"), BILLING, CONCIERGE]);
    assert!(sudden.notes()[0].contains("next_key"));
    site.serve_files();
    assert_eq!(signed_agents(&client).await, [2, 1]);
}

#[tokio::test]
async fn signed_agents_are_not_published_unsigned_by_accident() {
    let site = Site::new().await;
    site.publish(&[SIGNED, BILLING]);
    let before = site.files();
    let error = site.try_publish([UNSIGNED, BILLING].concat()).unwrap_err();
    assert!(error.to_string().contains("these agents were signed"), "{error}");
    assert_eq!(site.files(), before);
}

#[tokio::test]
async fn a_withdrawn_agent_loses_its_cards_and_other_files_stay() {
    let site = Site::new().await;
    site.publish(&[UNSIGNED, BILLING, CONCIERGE]);
    site.write("out/www/shop.test/.well-known/security.txt", "mine");
    site.publish(&[UNSIGNED, BILLING]);
    let files = site.files();
    assert!(!files.keys().any(|path| path.ends_with("agent-card.json")));
    assert!(files.keys().any(|path| path.contains("concierge/descriptor-")));
    assert_eq!(files["www/shop.test/.well-known/security.txt"], "mine");
}

#[tokio::test]
async fn a_zone_file_that_was_not_published_here_is_not_overwritten() {
    let site = Site::new().await;
    site.publish(&[UNSIGNED, BILLING]);
    let other_domain = site.try_publish(["domain = \"other.test\"\n", BILLING].concat());
    assert!(other_domain.unwrap_err().to_string().contains("would be overwritten"));

    let zone = site.files()["records.zone"].clone();
    let is_refused = || site.try_publish([UNSIGNED, BILLING].concat()).is_err();
    for added in ["A 192.0.2.1", "TXT \"v=spf1 -all\"", "SVCB 1 . alpn=h2"] {
        site.write("out/records.zone", format!("{zone}shop.test. 300 IN {added}\n"));
        assert!(is_refused(), "{added}");
    }
    site.write("out/records.zone", zone);
    assert!(!is_refused());
    site.write(
        "out/www/shop.test/.well-known/ard.json",
        r#"{"entries": [{"displayName": "Mine"}]}"#,
    );
    assert!(is_refused());
}

#[tokio::test]
async fn an_aid_key_is_not_changed_or_dropped_by_accident() {
    let site = Site::new().await;
    // Its record is so long that the key runs on into a second string.
    let billing = BILLING.replace("/mcp", &format!("/{}", "m".repeat(155)));
    let with_key = |key: &str| {
        format!("{UNSIGNED}aid_key = \"{key}WLo_mVPlAeLES6KmLp5AfhTrmlb7X4OORC60ElmQ\"\n{billing}")
    };
    site.publish(&[&with_key("ebV")]);
    site.publish(&[&with_key("ebV")]);
    for manifest in [with_key("AAA"), [UNSIGNED, BILLING].concat()] {
        assert!(site.try_publish(manifest).unwrap_err().to_string().contains("had the key ebVW"));
    }
}

#[tokio::test]
async fn capabilities_are_taken_away_only_by_an_empty_list() {
    let site = Site::new().await;
    site.publish(&[UNSIGNED, BILLING]);
    let silent = BILLING.replace("capabilities = [\"invoice\"]\n", "");
    let error = site.try_publish([UNSIGNED, &silent].concat()).unwrap_err().to_string();
    assert!(error.contains("line 3: this agent would lose"), "{error}");
    site.publish(&[UNSIGNED, &silent, "capabilities = []\n"]);
    site.publish(&[UNSIGNED, &silent]);
}

#[tokio::test]
async fn check_says_when_a_signature_is_about_to_expire() {
    let mut site = Site::new().await;
    site.clock.set(agent_locus::Clock::now(&site.clock) - 80 * DAY);
    site.deploy(&[SIGNED, BILLING]).await;
    site.clock.advance(75 * DAY);
    assert_eq!(site.faults().await, NO_FAULTS);
    site.clock.advance(2 * DAY);
    let [fault] = site.faults().await.try_into().unwrap();
    assert!(
        fault.starts_with("dns-aid (expiring): billing: the record's signature expires at"),
        "{fault}"
    );
}
