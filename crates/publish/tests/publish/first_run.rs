//! What clients make of a publication.

use std::fs;

use agent_locus::MinTrust;
use agent_locus_publish::generate_key;

use crate::site::*;

#[tokio::test]
async fn every_convention_finds_the_agents_and_they_agree() {
    for head in [SIGNED, UNSIGNED] {
        let mut site = Site::new().await;
        site.deploy(&[head, BILLING, CONCIERGE]).await;
        assert_eq!(site.faults().await, NO_FAULTS);

        let found = site.locus().discover(&shop()).await.unwrap();
        let outline: Vec<_> = (found.agents.iter())
            .map(|it| {
                let sources: Vec<_> = it.sources.iter().map(|source| source.as_str()).collect();
                format!("{} {} {}", it.name, it.trust.pinned, sources.join(","))
            })
            .collect();
        assert_eq!(
            outline,
            [
                "billing true dns-aid,aid,mcp-dns,catalog,mcp-card",
                "concierge true dns-aid,catalog,a2a"
            ]
        );
        assert!(found.agents.iter().all(|it| it.trust.signed == (head == SIGNED)));
    }
}

#[tokio::test]
async fn every_field_reaches_a_client_that_demands_signatures() {
    let mut site = Site::new().await;
    site.deploy(&[SIGNED, CONCIERGE, BILLING]).await;
    assert_eq!(site.faults().await, NO_FAULTS);
    let strict = shop().min_trust(MinTrust::Signed).capability("chat").auth("bearer");

    let in_dns = strict.clone().realm("prod").jurisdiction("eu").policy_required();
    let queries = [
        in_dns,
        strict.clone().source("aid"),
        strict.clone().source("a2a"),
        strict.source("catalog"),
    ];
    for query in queries {
        let found = site.locus().discover(&query).await.unwrap();
        let endpoints = found.agents[0].endpoints.iter();
        let mut endpoints: Vec<_> =
            endpoints.map(|it| (it.url.as_str(), it.protocol_version.as_deref())).collect();
        endpoints.sort();
        assert_eq!(
            endpoints,
            [
                ("https://agents.shop.test/a2a", Some("1.0")),
                ("https://spare.shop.test/rpc", Some("1.0"))
            ]
        );
    }
}

#[tokio::test]
async fn text_survives_the_zone_file() {
    let mut site = Site::new().await;
    site.deploy(&[UNSIGNED, BILLING]).await;
    let found = site.locus().discover(&shop().source("aid")).await.unwrap();
    assert_eq!(found.agents[0].description.as_deref(), Some("Issues \"invoices\" in Zürich"));
}

#[tokio::test]
async fn a_long_index_is_cut_between_its_entries() {
    let mut site = Site::new().await;
    let agents: String =
        (0..60).map(|n| BILLING.replace("\"billing\"", &format!("\"agent-{n}\""))).collect();
    let publication = site.deploy(&[UNSIGNED, &agents]).await;
    assert_eq!(
        publication.notes(),
        ["the dns-aid SDK reads only the first 19 agents of the index"]
    );
    assert!(site.files()["records.zone"].contains(r#"agent-18:mcp" ",agent-19:mcp"#));
    assert_eq!(site.locus().discover(&shop().source("dns-aid")).await.unwrap().agents.len(), 60);
}

#[tokio::test]
async fn the_private_key_stays_private() {
    let site = Site::new().await;
    let key = fs::read_to_string(site.path("key.pem")).unwrap();
    assert!(generate_key(site.path("key.pem")).is_err());
    assert_eq!(fs::read_to_string(site.path("key.pem")).unwrap(), key);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt as _;
        assert_eq!(fs::metadata(site.path("key.pem")).unwrap().mode() & 0o777, 0o600);
    }

    site.publish(&[SIGNED, BILLING, CONCIERGE]);
    let members: Vec<_> =
        site.json("dns-aid-jwks.json")["keys"][0].as_object().unwrap().keys().cloned().collect();
    assert_eq!(members, ["crv", "kty", "x", "y", "kid", "alg", "use"]);
    assert!(site.files().values().all(|file| key.lines().all(|line| !file.contains(line))));

    let stray = r#"{"keys": [{"kid": "old", "kty": "EC", "d": "c2VjcmV0"}]}"#;
    site.write("out/www/shop.test/.well-known/dns-aid-jwks.json", stray);
    site.publish(&[SIGNED, BILLING, CONCIERGE]);
    assert!(site.files().values().all(|file| !file.contains("\"d\"")));

    site.write("out/www/key.pem", &key);
    let inside = [&SIGNED.replace("key.pem", "out/../out/www/key.pem"), BILLING].concat();
    assert!(site.try_publish(inside).unwrap_err().to_string().contains("inside the output folder"));
}
