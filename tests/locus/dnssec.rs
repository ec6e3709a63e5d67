//! DNSSEC: what is proven, what is refused, and what the proof costs.

use std::collections::BTreeSet;

use agent_locus::{Builder, Discovery, Error, Locus, MinTrust, ProblemKind, Query, Tier};
use agent_locus_lab::{DnsFault, DnssecFault, HintMode, Record, RecordType};

use crate::world::*;

const INDEX: &str = "_index._agents.shop.test";
const AID: &str = "_agent.shop.test";
const ENDPOINT: &str = "https://shop.test/mcp";

/// `shop.test` is signed, and has an AID record besides its two agents.
async fn signed_shop() -> World {
    let world = World::with_shop().await;
    world.lab.publish_aid(SHOP, "mcp", ENDPOINT).unwrap();
    world.lab.dns().sign(SHOP).unwrap();
    world
}

fn anchored(world: &World) -> Builder {
    world.builder().trust_anchor(world.lab.dns().trust_anchor(".").unwrap())
}

fn validating(world: &World) -> Locus {
    anchored(world).build().unwrap()
}

fn strict(domain: &str, source: &'static str) -> Query {
    query(domain).source(source).min_trust(MinTrust::Dnssec)
}

fn aid_record(endpoint: &str) -> Record {
    Record::txt(format!("v=aid1;uri={endpoint};p=mcp"))
}

/// What a query came to, conclusive or not.
async fn outcome(locus: &Locus, query: &Query) -> Discovery {
    match locus.discover(query).await {
        Ok(found) => Discovery::clone(&found),
        failed => inconclusive(failed),
    }
}

async fn aid_of(world: &World, domain: &str) -> Discovery {
    outcome(&validating(world), &strict(domain, "aid")).await
}

#[track_caller]
fn assert_proven(found: &Discovery, agents: usize) {
    assert_eq!((found.agents.len(), problems(found)), (agents, vec![]), "{:?}", found.problems);
    assert!(found.conclusive && found.agents.iter().all(|agent| agent.trust.dnssec));
}

#[track_caller]
fn assert_nothing(found: &Discovery, kind: ProblemKind, words: &str) {
    assert_eq!(names(found), [""; 0]);
    let kinds: Vec<_> = found.problems.iter().map(|problem| problem.kind).collect();
    assert_eq!(kinds, [kind], "{:?}", found.problems);
    let message = &found.problems[0].message;
    assert!(message.contains(words), "{message}");
    assert_eq!(message.contains("bogus"), kind == ProblemKind::Tampered, "{message}");
}

#[track_caller]
fn assert_unsigned(found: &Discovery) {
    assert_nothing(found, ProblemKind::Unverified, "not signed");
}

/// The questions about keys that have been asked, sorted.
fn key_questions(world: &World) -> Vec<String> {
    let queries = world.lab.dns().queries().into_iter();
    let about_keys = |kind| matches!(kind, RecordType::DS | RecordType::DNSKEY | RecordType::NS);
    let queries = queries.filter(|it| about_keys(it.record_type));
    // A busy machine may send a question twice.
    let asked: BTreeSet<_> = queries.map(|it| format!("{} {}.", it.record_type, it.name)).collect();
    asked.into_iter().collect()
}

const SHOPS_CHAIN: [&str; 5] =
    ["DNSKEY .", "DNSKEY shop.test.", "DNSKEY test.", "DS shop.test.", "DS test."];

#[tokio::test]
async fn each_dns_source_is_proven_in_a_signed_zone() {
    let world = signed_shop().await;
    world.lab.publish_mcp(SHOP, "https://shop.test/other", "none").unwrap();
    let locus = validating(&world);
    for (source, agents) in [("dns-aid", 2), ("aid", 1), ("mcp-dns", 1)] {
        assert_proven(&outcome(&locus, &strict(SHOP, source)).await, agents);
    }
    assert_eq!(key_questions(&world), SHOPS_CHAIN);
}

#[tokio::test]
async fn absence_is_proven_for_a_name_and_for_a_whole_domain() {
    let world = signed_shop().await;
    let locus = validating(&world);
    for domain in [SHOP, "nowhere.test", "deep.down.shop.test"] {
        assert_proven(&outcome(&locus, &strict(domain, "mcp-dns")).await, 0);
    }
}

#[tokio::test]
async fn an_unsigned_zone_is_found_but_not_vouched_for() {
    let world = World::with_shop().await;
    world.lab.dns().sign("test").unwrap();
    let locus = anchored(&world).dnssec(true).build().unwrap();
    let found = outcome(&locus, &query(SHOP).source("dns-aid")).await;
    assert_eq!((names(&found), problems(&found)), (vec!["billing", "search"], vec![]));
    assert!(found.agents.iter().all(|agent| !agent.trust.dnssec));
    assert_unsigned(&outcome(&locus, &strict(SHOP, "dns-aid")).await);
    assert_eq!(key_questions(&world), SHOPS_CHAIN, "nothing is probed beneath an unsigned zone");
}

#[tokio::test]
async fn each_kind_of_bogus_data_is_refused_by_name() {
    let no_proof = "nothing proves that there is no";
    for (name, fault, words) in [
        (SHOP, DnssecFault::WrongDs, "no key of shop.test matches its DS record"),
        (AID, DnssecFault::Tampered, "TXT _agent.shop.test does not match its signature"),
        (SHOP, DnssecFault::Tampered, "DS shop.test does not match its signature"),
        (".", DnssecFault::Tampered, "DNSKEY the root does not match its signature"),
        (AID, DnssecFault::StrippedSignatures, "TXT _agent.shop.test has no signature"),
        (SHOP, DnssecFault::StrippedSignatures, "DS shop.test has no signature"),
        (AID, DnssecFault::Expired, "has expired"),
        (".", DnssecFault::Expired, "has expired"),
        (AID, DnssecFault::ForgedDenial(RecordType::TXT), no_proof),
        (SHOP, DnssecFault::ForgedDenial(RecordType::DS), no_proof),
        (SHOP, DnssecFault::ForgedDenial(RecordType::DNSKEY), "no key of shop.test"),
    ] {
        let world = signed_shop().await;
        world.lab.dns().spoil(name, fault).unwrap();
        assert_nothing(&aid_of(&world, SHOP).await, ProblemKind::Tampered, words);
    }
}

#[tokio::test]
async fn one_bogus_agent_spoils_no_other() {
    let world = signed_shop().await;
    world.lab.dns().spoil("billing.shop.test", DnssecFault::Tampered).unwrap();
    let found = outcome(&validating(&world), &strict(SHOP, "dns-aid")).await;
    assert_eq!(
        (names(&found), problems(&found)),
        (vec!["search"], vec![("dns-aid", ProblemKind::Tampered)])
    );
}

#[tokio::test]
async fn evidence_that_does_not_arrive_is_a_failure_and_not_tampering() {
    let world = signed_shop().await;
    world.lab.dns().fail("test", DnsFault::ServFail).unwrap();
    assert_nothing(&aid_of(&world, SHOP).await, ProblemKind::Dns, "without the DS of test");

    world.lab.clear_faults();
    let locus = validating(&world);
    assert_proven(&outcome(&locus, &strict(SHOP, "aid")).await, 1);
    world.lab.dns().set_stripping(true);
    assert_nothing(&aid_of(&world, SHOP).await, ProblemKind::Dns, "stripping");
    let with_keys_at_hand = outcome(&locus, &strict(SHOP, "dns-aid")).await;
    assert_nothing(&with_keys_at_hand, ProblemKind::Dns, "stripping");
}

#[tokio::test]
async fn every_link_of_a_cname_chain_counts() {
    let world = signed_shop().await;
    let dns = world.lab.dns();
    for domain in ["alias.test", "plain.test"] {
        dns.add(&format!("_agent.{domain}"), Record::cname(AID)).unwrap();
    }
    dns.add("_agent.via.alias.test", Record::cname("_agent.plain.test")).unwrap();
    dns.add("_agent.gone.alias.test", Record::cname("gone.shop.test")).unwrap();
    dns.sign("alias.test").unwrap();

    assert_proven(&aid_of(&world, "alias.test").await, 1);
    assert_proven(&aid_of(&world, "gone.alias.test").await, 0);
    assert_unsigned(&aid_of(&world, "plain.test").await);
    assert_unsigned(&aid_of(&world, "via.alias.test").await);
    for name in ["_agent.alias.test", AID] {
        dns.clear_faults();
        dns.spoil(name, DnssecFault::Tampered).unwrap();
        assert_nothing(&aid_of(&world, "alias.test").await, ProblemKind::Tampered, name);
    }
}

#[tokio::test]
async fn a_wildcard_is_proven_only_where_nothing_is_closer() {
    let world = signed_shop().await;
    let dns = world.lab.dns();
    dns.add("*.wild.shop.test", aid_record(ENDPOINT)).unwrap();
    for domain in ["wild.shop.test", "far.wild.shop.test"] {
        assert_proven(&aid_of(&world, domain).await, 1);
    }

    dns.add("_agent.wild.shop.test", aid_record("https://shop.test/own")).unwrap();
    dns.spoil("_agent.wild.shop.test", DnssecFault::ReplayedWildcard).unwrap();
    assert_nothing(&aid_of(&world, "wild.shop.test").await, ProblemKind::Tampered, "wildcard");

    // The name still exists, for having one beneath it.
    dns.remove_name("_agent.wild.shop.test").unwrap();
    dns.add("below._agent.wild.shop.test", Record::loopback()).unwrap();
    assert_nothing(&aid_of(&world, "wild.shop.test").await, ProblemKind::Tampered, "wildcard");
}

#[tokio::test]
async fn a_zone_further_down_has_its_own_keys() {
    let world = signed_shop().await;
    world.lab.publish_aid("eu.teams.shop.test", "mcp", ENDPOINT).unwrap();
    world.lab.dns().sign("eu.teams.shop.test").unwrap();
    assert_proven(&aid_of(&world, "eu.teams.shop.test").await, 1);
}

#[tokio::test]
async fn an_anchor_vouches_only_for_what_is_beneath_it() {
    let world = signed_shop().await;
    world.lab.publish_aid("other.test", "mcp", ENDPOINT).unwrap();
    world.lab.dns().sign("other.test").unwrap();
    let anchor = world.lab.dns().trust_anchor(SHOP).unwrap();
    let locus = world.builder().trust_anchor(anchor).build().unwrap();
    assert_proven(&outcome(&locus, &strict(SHOP, "aid")).await, 1);
    assert_unsigned(&outcome(&locus, &strict("other.test", "aid")).await);
    assert_eq!(key_questions(&world), ["DNSKEY shop.test."]);
}

#[tokio::test]
async fn by_default_only_the_real_root_is_trusted() {
    let world = signed_shop().await;
    let found = outcome(&world.locus(), &strict(SHOP, "aid")).await;
    assert_nothing(&found, ProblemKind::Tampered, "no key of the root matches the trust anchor");
}

#[tokio::test]
async fn anchors_are_read_as_people_save_them() {
    let world = signed_shop().await;
    let line = world.lab.dns().trust_anchor(".").unwrap();
    let (start, end) = line.split_whitespace().last().unwrap().split_at(40);
    let wrapped = format!("; key\r\n. 1d in dnskey 257 3 13 (\r\n\t{start} ; KSK\r\n\t{end} )\r\n");
    let utf16 = format!("\u{feff}{wrapped}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [Vec<u8>; 4] = [
        format!(". DNSKEY 257 3 13 {start} {end}").into(),
        format!("\u{feff}$TTL 300\n.\tIN 60\tRRSIG DNSKEY 13 0\n  DNSKEY 257 3 13 {start}{end}")
            .into(),
        wrapped.into(),
        utf16,
    ];
    for file in files {
        let locus = world.builder().trust_anchor(file).build().unwrap();
        assert_proven(&outcome(&locus, &strict(SHOP, "aid")).await, 1);
    }
}

#[test]
fn a_bad_anchor_is_refused_with_its_cause() {
    let unsupported = format!(". DS 1 16 2 {}", "ab".repeat(32));
    for (file, cause) in [
        ("; nothing\n", "no DS record"),
        ("\n. IN A 192.0.2.1", "line 2: expected a name, then DNSKEY or DS"),
        (". DNSKEY 257 3 13 !!", "not base64"),
        (". DNSKEY 257 3 13 AAAA", "the key is damaged"),
        (". DNSKEY 257 3 13 ( AAAA", "never closed"),
        (". DS 1 13 2 xyz", "not hexadecimal"),
        (". DS 1 13 2 abcd", "2 bytes, not 32"),
        (&unsupported, "no algorithm given for the root is supported"),
    ] {
        let error: Error = Locus::builder().trust_anchor(file).build().unwrap_err();
        let message = error.to_string();
        assert!(message.contains("trust anchor") && message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn the_ad_bit_counts_only_from_a_trusted_resolver() {
    let world = World::with_shop().await;
    world.lab.dns().sign("test").unwrap();
    let shop = strict(SHOP, "dns-aid");
    let trusting = || world.builder().trust_resolver(true).build().unwrap();
    assert_unsigned(&outcome(&trusting(), &shop).await);

    world.lab.dns().set_authentic_data(true);
    assert_proven(&outcome(&trusting(), &shop).await, 2);
    assert_eq!(key_questions(&world), [""; 0]);
    assert!(world.lab.dns().queries().iter().all(|query| !query.checking_disabled));

    assert_unsigned(&outcome(&validating(&world), &shop).await);
    let unasked = outcome(&trusting(), &query(SHOP).source("dns-aid")).await;
    assert!(!unasked.agents[0].trust.dnssec);
}

#[tokio::test]
async fn the_whole_chain_is_asked_for_before_any_reply_has_come() {
    let world = signed_shop().await;
    let (locus, shop) = (validating(&world), strict(SHOP, "dns-aid"));
    let hold = world.lab.dns().hold_all();
    let release = async {
        while key_questions(&world).len() < SHOPS_CHAIN.len() {
            let another = hold.reached_by(hold.caught() + 1);
            tokio::time::timeout(MINUTE, another).await.expect("a key waits for a reply");
        }
        hold.release();
    };
    let (found, ()) = tokio::join!(outcome(&locus, &shop), release);
    assert_proven(&found, 2);
    assert_eq!(key_questions(&world), SHOPS_CHAIN);
}

#[tokio::test]
async fn keys_are_kept_for_their_ttl_and_shared_among_domains() {
    let world = signed_shop().await;
    world.lab.publish_aid("other.test", "mcp", ENDPOINT).unwrap();
    world.lab.dns().sign("other.test").unwrap();
    let locus = validating(&world);
    outcome(&locus, &strict(SHOP, "aid")).await;

    world.clock.advance(30 * MINUTE);
    world.lab.reset_logs();
    assert_proven(&outcome(&locus, &strict("other.test", "aid")).await, 1);
    assert_eq!(key_questions(&world), ["DNSKEY other.test.", "DS other.test."]);

    world.clock.advance(31 * MINUTE);
    world.lab.reset_logs();
    assert_proven(&outcome(&locus, &strict(SHOP, "dns-aid")).await, 2);
    assert_eq!(key_questions(&world), SHOPS_CHAIN);
}

#[tokio::test]
async fn new_keys_are_not_taken_for_tampering() {
    let world = signed_shop().await;
    let locus = validating(&world);
    outcome(&locus, &strict(SHOP, "aid")).await;
    for zone in [SHOP, "test"] {
        world.lab.dns().sign(zone).unwrap();
    }
    assert_proven(&outcome(&locus, &strict(SHOP, "dns-aid")).await, 2);
}

#[tokio::test]
async fn the_hint_goes_with_the_question_and_not_with_its_keys() {
    let world = World::new().await;
    world.lab.organisation("org.test", 8).unwrap();
    world.lab.dns().sign("org.test").unwrap();
    world.lab.dns().set_hint_mode(HintMode::Honour);
    let locus = anchored(&world).send_hints(true).build().unwrap();
    let found = outcome(&locus, &strict("org.test", "dns-aid").realm("staging")).await;
    assert_proven(&found, 2);
    assert!(found.echo.is_some());
    for query in world.lab.dns().queries().iter().filter(|it| !it.record_type.is_ip_addr()) {
        let is_for_keys = matches!(query.record_type, RecordType::DS | RecordType::DNSKEY);
        assert!(query.dnssec_ok && query.checking_disabled, "{query:?}");
        assert_eq!(query.hint.is_none(), is_for_keys, "{query:?}");
    }
}

#[tokio::test]
async fn what_was_learned_without_validation_cost_nothing_and_answers_no_strict_query() {
    let world = signed_shop().await;
    let process = || anchored(&world).store(world.store()).build().unwrap();
    let (locus, lax) = (process(), invoicing().source("dns-aid"));
    let skill = locus.resolve(&lax).await.unwrap();
    assert!(!skill.agent().trust.dnssec);
    assert_eq!(key_questions(&world), [""; 0]);
    assert!(world.lab.dns().queries().iter().all(|it| !it.dnssec_ok && !it.checking_disabled));

    world.lab.dns().spoil(INDEX, DnssecFault::Tampered).unwrap();
    let demanding = lax.clone().min_trust(MinTrust::Dnssec);
    assert!(locus.resolve(&demanding).await.is_err());
    locus.shutdown().await.unwrap();
    let restarted = process();
    assert_ne!(outcome(&restarted, &lax).await.tier, Tier::Cold);
    assert!(restarted.resolve(&demanding).await.is_err());
}

#[tokio::test]
async fn the_first_signature_to_expire_ends_stale_serving() {
    for (zone, trusts_resolver) in [(SHOP, false), ("test", false), (SHOP, true)] {
        let world = signed_shop().await;
        world.lab.dns().set_signature_lifetime(zone, 2 * HOUR).unwrap();
        world.lab.dns().set_authentic_data(true);
        let locus = anchored(&world).trust_resolver(trusts_resolver).build().unwrap();
        let shop = strict(SHOP, "dns-aid");
        assert_proven(&outcome(&locus, &shop).await, 2);

        world.lab.dns().fail_all(DnsFault::ServFail);
        world.clock.advance(2 * HOUR - MINUTE);
        let kept = outcome(&locus, &shop).await;
        assert_eq!((kept.agents.len(), kept.stale), (2, true), "{zone}");
        world.clock.advance(MINUTE);
        assert_eq!(names(&outcome(&locus, &shop).await), [""; 0], "{zone}");
    }
}
