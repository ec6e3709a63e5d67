//! Properties of the codec, on generated input with a fixed seed.

use agent_locus_core::{Echo, Hint, Metering, MinTrust, Selectors};
use agent_locus_edns::{Selector, decode_echo, decode_hint, encode_echo, encode_hint};
use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};

/// At most 100 bytes, so that four of them fit one option.
const TEXT: &str = "mcp|a2a|discovery|.{1,25}";
const TRUST: &[MinTrust] = &[MinTrust::Signed, MinTrust::Dnssec, MinTrust::SignedAndDnssec];

prop_compose! {
    fn hints()(
        [realm, transport, jurisdiction, intent] in [(); 4].map(|()| option::of(TEXT)),
        [max_age, parallelism, deadline_ms] in any::<[Option<u32>; 3]>(),
        policy_required in any::<bool>(),
        min_trust in option::of(select(TRUST)),
    ) -> Hint {
        let selectors = Selectors {
            realm: realm.map(Into::into),
            transport: transport.as_deref().map(Into::into),
            policy_required,
            min_trust,
            jurisdiction: jurisdiction.map(Into::into),
        };
        let intent_class = intent.as_deref().map(Into::into);
        Hint { selectors, metering: Metering { intent_class, max_age, parallelism, deadline_ms } }
    }
}

/// Noise seldom gets past the header, so most inputs are well framed with doubtful content.
fn options() -> impl Strategy<Value = Vec<u8>> {
    let code = prop_oneof![4 => select(Selector::ALL).prop_map(Selector::code), 1 => any::<u8>()];
    let framed = vec((code, "[01]?|[0-9]{1,11}|signed|.{0,8}"), 0..6).prop_map(|items| {
        let mut bytes = vec![0, items.len() as u8];
        for (code, value) in items {
            bytes.extend([code, value.len() as u8]);
            bytes.extend(value.bytes());
        }
        bytes
    });
    let damaged = (framed.clone(), any::<prop::sample::Index>(), any::<u8>()).prop_map(
        |(mut bytes, place, byte)| {
            *place.get_mut(&mut bytes) = byte;
            bytes
        },
    );
    prop_oneof![framed, damaged, vec(any::<u8>(), 0..600)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4096,
        rng_seed: RngSeed::Fixed(65430),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_hint_survives_the_wire(hint in hints()) {
        prop_assert_eq!(decode_hint(&encode_hint(&hint)?)?, hint);
    }

    #[test]
    fn an_echo_survives_the_wire(applied_selectors in vec(any::<u8>(), 0..=255)) {
        let echo = Echo { applied_selectors };
        prop_assert_eq!(decode_echo(&encode_echo(&echo)?)?, echo);
    }

    #[test]
    fn whatever_decodes_encodes_to_the_same_meaning(bytes in options()) {
        if let Ok(hint) = decode_hint(&bytes) {
            prop_assert_eq!(decode_hint(&encode_hint(&hint)?)?, hint);
        }
        if let Ok(echo) = decode_echo(&bytes) {
            prop_assert_eq!(encode_echo(&echo)?, bytes);
        }
    }
}
