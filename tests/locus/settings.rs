//! The builder, and settings from the environment.

use std::ffi::OsString;

use agent_locus::{Builder, Error, Locus};

use crate::world::*;

fn from_vars(vars: &[(&str, &str)]) -> Result<Builder, Error> {
    Locus::builder().with_vars(|name| {
        vars.iter().find(|(own, _)| *own == name).map(|(_, value)| OsString::from(value))
    })
}

#[tokio::test]
async fn variables_give_the_same_view_as_the_builder() {
    let world = World::with_shop().await;
    let ca_file = world.folder.path().join("ca.pem");
    std::fs::write(&ca_file, world.lab.ca_pem()).unwrap();
    let locus = from_vars(&[
        ("LOCUS_STORE", world.store().to_str().unwrap()),
        ("LOCUS_NO_STORE", "0"),
        ("LOCUS_SCOPE", "acme\r"),
        ("LOCUS_ALLOW", "127.1.2.3/8, *.corp.test"),
        ("LOCUS_DNS", &world.lab.dns_addr().to_string()),
        ("LOCUS_CA_FILE", ca_file.to_str().unwrap()),
        ("LOCUS_HTTPS_PORT", &world.lab.https_port().to_string()),
        ("LOCUS_HOT_MB", ""),
    ]);
    let locus = locus.unwrap().build().unwrap();
    assert_eq!(
        locus.view(),
        world
            .builder()
            .scope("acme")
            .allow("*.CORP.test.".parse().unwrap())
            .build()
            .unwrap()
            .view()
    );

    locus.resolve(&invoicing()).await.unwrap();
    locus.shutdown().await.unwrap();
    assert_eq!(world.process().skills().of_all_scopes().list().await.unwrap().len(), 1);
}

#[test]
fn a_bad_setting_is_named() {
    for (name, value, cause) in [
        ("LOCUS_ALLOW", "10.0.0.0/33", "LOCUS_ALLOW: \"10.0.0.0/33\" is not a range"),
        ("LOCUS_DNS", "dns.example", "not an IP address"),
        ("LOCUS_NO_STORE", "maybe", "LOCUS_NO_STORE: \"maybe\" is neither"),
        ("LOCUS_HOT_MB", "-1", "LOCUS_HOT_MB"),
        ("LOCUS_WALK_BUDGET_MS", "0", "walk budget"),
        ("LOCUS_STORE", "postgres://cache", "store: "),
        ("LOCUS_SEED", "no-such-file", "seed: no-such-file"),
        ("LOCUS_CA_FILE", "Cargo.toml", "no PEM certificate"),
    ] {
        let message = from_vars(&[(name, value)]).and_then(Builder::build).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
