//! No input makes a parser panic, or leaves it with nothing to say.

use agent_locus_core::Finding;
use agent_locus_lab::{Record, RecordType, Response, Svcb};
use agent_locus_search::inspect;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::Value;

use crate::world::*;

const WORDS: &str = r#"v= aid1 aid2 mcp1 u= p= e= k= i= src= mcp a2a https:// shop.test ; = / . , : " \ \25 é TXT
    2030-01-01T00:00:00Z agents= capabilities= dnsaid_key65409= dnsaid_key65402="#;
const KEYS: &str = "name url endpoint agents agentCard supportedInterfaces protocolVersion skills tags \
    capabilities securitySchemes authentication schemes type endpoints mcp v u p";

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

fn text() -> impl Strategy<Value = String> {
    let words: Vec<_> = WORDS.split_whitespace().chain([" ", "\n"]).collect();
    vec(select(words), 0..10).prop_map(|words| words.concat())
}

fn json() -> impl Strategy<Value = Value> {
    let number = any::<i8>().prop_map(Value::from);
    let leaf = prop_oneof![1 => Just(Value::Null), 1 => number, 6 => text().prop_map(Value::from)];
    leaf.prop_recursive(4, 48, 8, |inner| {
        let key = select(KEYS.split_whitespace().collect::<Vec<_>>());
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((key, inner), 0..10).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(config(2000))]

    #[test]
    fn inspect_always_has_something_to_say(bytes in prop_oneof![
        vec(any::<u8>(), 0..64),
        text().prop_map(String::into_bytes),
        text().prop_map(|rest| format!("v=aid2;p=mcp;u=https://{rest}").into_bytes()),
        json().prop_map(|json| json.to_string().into_bytes()),
    ]) {
        let found = inspect(&bytes, Some(&CARD_URL.parse().unwrap()));
        prop_assert!(!found.agents.is_empty() || !found.problems.is_empty());
        prop_assert!(found.agents.iter().all(|agent| !agent.endpoints.is_empty()));
    }
}

#[test]
fn whatever_a_zone_holds_a_listed_agent_gets_a_verdict() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let world = runtime.block_on(World::start());
    let url = "https://agents.shop.test/bot.json";
    let keys = 65401..=65409_u16;
    let zones = (text(), text(), keys, text(), vec(0..4_u8, 0..12), json());

    let verdict =
        TestRunner::new(config(200)).run(&zones, |(index, txt, key, value, raw, json)| {
            let dns = world.dns();
            dns.set(
                "_index._agents.shop.test",
                [Record::txt(format!("agents=bot:mcp,raw:mcp,{index}"))],
            )?;
            let binding = service(1).key(Svcb::CAP, url).key(key, value);
            dns.set("bot.shop.test", [Record::svcb(binding), Record::txt(txt)])?;
            dns.set("raw.shop.test", [Record::raw(RecordType::SVCB, raw)])?;
            world.serve(url, Response::json(json));

            let answer = runtime.block_on(world.look_up("dns-aid"));
            prop_assert!(!matches!(item(&answer, "bot").finding, Finding::Absent(_)));
            prop_assert_eq!(answer.items.iter().filter(|item| item.key == "raw").count(), 1);
            Ok(())
        });
    verdict.unwrap();
}
