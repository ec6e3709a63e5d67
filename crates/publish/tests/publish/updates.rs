//! The changes against what is live.

use agent_locus_lab::{DnsFault, Record};
use agent_locus_publish::{Error, Update};

use crate::site::*;

async fn update(site: &Site, parts: &[&str]) -> Result<Update, Error> {
    site.publish(parts).update(site.locus().network().transport()).await
}

/// Each command without its data.
fn outline(update: &Update) -> Vec<String> {
    let words = |line: &str| {
        let words = line.split(' ').skip_while(|word| *word == "update").take(2);
        words.collect::<Vec<_>>().join(" ")
    };
    update.script.lines().map(words).collect()
}

#[tokio::test]
async fn only_what_differs_is_changed_and_an_agent_is_withdrawn_after_the_index() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, BILLING, CONCIERGE]).await;
    assert_eq!(update(&site, &[SIGNED, BILLING, CONCIERGE]).await.unwrap().script, "");

    let changed = update(&site, &[SIGNED, BILLING, "realm = \"prod\"\n"]).await.unwrap();
    assert_eq!(
        outline(&changed),
        [
            "delete billing.shop.test.",
            "add billing.shop.test.",
            "delete _index._agents.shop.test.",
            "add _index._agents.shop.test.",
            "delete concierge.shop.test.",
            "send",
        ]
    );
    assert!(changed.notes[0].contains("concierge.shop.test"));
}

#[tokio::test]
async fn a_new_folder_that_lacks_the_live_key_gets_a_note() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, BILLING]).await;
    agent_locus_publish::generate_key(site.path("new.pem")).unwrap();
    let rotated = [&SIGNED.replace("key.pem", "new.pem"), BILLING];
    assert!(update(&site, &rotated).await.unwrap().notes.is_empty());
    std::fs::remove_dir_all(site.path("out")).unwrap();
    assert!(update(&site, &rotated).await.unwrap().notes[0].contains("the new key set lacks"));
}

#[tokio::test]
async fn records_of_other_kinds_are_left_alone() {
    let site = Site::new().await;
    let records = ["v=MCPv1; k=ed25519; p=AAAA", "v=mcp1; src=https://old.shop.test/\"\nsend"]
        .map(Record::txt);
    site.lab.dns().set("_mcp.shop.test", records).unwrap();
    let script = update(&site, &[UNSIGNED, BILLING]).await.unwrap().script;
    assert!(script.contains(
        r#"update delete _mcp.shop.test. TXT "v=mcp1; src=https://old.shop.test/\034\010send""#
    ));
    assert!(!script.contains("MCPv1"));
}

#[tokio::test]
async fn a_failure_or_a_downgrade_gives_no_script() {
    let mut site = Site::new().await;
    let key = "ebVWLo_mVPlAeLES6KmLp5AfhTrmlb7X4OORC60ElmQ";
    let keyed = Record::txt(format!("v=aid2;u=https://agents.shop.test/mcp;p=mcp;k={key}"));
    site.lab.dns().set("_agent.shop.test", [keyed]).unwrap();
    assert!(
        update(&site, &[UNSIGNED, BILLING]).await.unwrap_err().to_string().contains("`aid_key`")
    );
    let with_key = [UNSIGNED, &format!("aid_key = \"{key}\"\n"), BILLING];
    assert!(update(&site, &with_key).await.is_ok());

    site.lab.dns().fail("billing.shop.test", DnsFault::ServFail).unwrap();
    assert!(matches!(update(&site, &with_key).await, Err(Error::Failed(_))));

    std::fs::remove_dir_all(site.path("out")).unwrap();
    site.deploy(&[SIGNED, BILLING]).await;
    std::fs::remove_dir_all(site.path("out")).unwrap();
    assert!(
        update(&site, &[UNSIGNED, BILLING])
            .await
            .unwrap_err()
            .to_string()
            .contains("has a signature")
    );
}
