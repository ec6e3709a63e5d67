//! The wire format, rule by rule.

use agent_locus_core::{Echo, Hint, IntentClass, Metering, MinTrust, Protocol, Selectors};
use agent_locus_edns::{Error, Selector, decode_echo, decode_hint, encode_echo, encode_hint};

fn one_item(selector: Selector, value: &str) -> Result<Hint, Error> {
    decode_hint(&[&[0, 1, selector.code(), value.len() as u8], value.as_bytes()].concat())
}

fn with_text(realm: usize, jurisdiction: usize) -> Hint {
    let mut hint = Hint::default();
    hint.selectors.realm = Some("r".repeat(realm).into());
    hint.selectors.jurisdiction = Some("j".repeat(jurisdiction).into());
    hint
}

#[test]
fn all_nine_fields_are_written_by_rising_code() {
    let hint = Hint {
        selectors: Selectors {
            realm: Some("lab".into()),
            transport: Some(Protocol::A2a),
            policy_required: true,
            min_trust: Some(MinTrust::SignedAndDnssec),
            jurisdiction: Some("ch".into()),
        },
        metering: Metering {
            intent_class: Some(IntentClass::Discovery),
            max_age: Some(0),
            parallelism: Some(12),
            deadline_ms: Some(u32::MAX),
        },
    };
    let bytes = b"\x00\x09\x01\x03lab\x02\x03a2a\x03\x011\x04\x0dsigned+dnssec\x05\x02ch\
        \x10\x09discovery\x11\x010\x12\x0212\x13\x0a4294967295";
    assert_eq!(encode_hint(&hint).unwrap(), bytes);
    assert_eq!(decode_hint(bytes), Ok(hint));
}

#[test]
fn empty_text_is_unset_in_both_directions() {
    assert_eq!(encode_hint(&with_text(0, 0)).unwrap(), [0, 0]);
    for selector in [Selector::Realm, Selector::PolicyRequired, Selector::MinTrust] {
        assert_eq!(one_item(selector, ""), Ok(Hint::default()));
    }
    assert_eq!(one_item(Selector::PolicyRequired, "0"), Ok(Hint::default()));
}

#[test]
fn order_is_free_unknown_codes_are_skipped_and_the_first_repeat_wins() {
    let bytes = b"\x00\x05\x11\x03042\x7e\x01?\x01\x00\x01\x04late\x11\x04soon";
    let metering = Metering { max_age: Some(42), ..Metering::default() };
    assert_eq!(decode_hint(bytes), Ok(Hint { metering, ..Hint::default() }));
}

#[test]
fn values_outside_a_selectors_grammar_are_named() {
    let numbers = ["", "+8", "-0", " 8", "8.0", "٨", "4294967296"].map(|it| (Selector::MaxAge, it));
    let words = [(Selector::PolicyRequired, "yes"), (Selector::MinTrust, "DNSSEC")];
    for (selector, value) in numbers.into_iter().chain(words) {
        let expected = Error::InvalidValue { selector, value: value.into() };
        assert_eq!(one_item(selector, value), Err(expected));
    }
    let message = one_item(Selector::PolicyRequired, "yes").unwrap_err().to_string();
    assert_eq!(message, r#"policy_required is "yes", but must be 0 or 1"#);
}

#[test]
fn broken_framing_is_named() {
    let cases: [(&[u8], Error); 8] = [
        (b"\x00", Error::CutShort),
        (b"\x00\x01\x01\x05four", Error::CutShort),
        (b"\x00\x00..", Error::TrailingBytes(2)),
        (b"\x03\x00", Error::UnknownVersion(3)),
        (b"\x80\x00", Error::NotAHint),
        (b"\x00\x01\x7e\x01\xff", Error::NotUtf8 { code: 0x7e }),
        (b"\x00\x02\x01\x00\x01\x01\xff", Error::NotUtf8 { code: 1 }),
        (&[0; 513], Error::OptionTooLong(513)),
    ];
    for (bytes, error) in cases {
        assert_eq!(decode_hint(bytes), Err(error));
    }
}

#[test]
fn lengths_are_limited_to_255_for_a_value_and_512_in_all() {
    let longest = encode_hint(&with_text(255, 251)).unwrap();
    assert_eq!((longest.len(), decode_hint(&longest)), (512, Ok(with_text(255, 251))));
    assert_eq!(encode_hint(&with_text(255, 252)), Err(Error::OptionTooLong(513)));
    let too_long = Error::ValueTooLong { selector: Selector::Realm, len: 256 };
    assert_eq!(encode_hint(&with_text(256, 0)), Err(too_long));
}

#[test]
fn an_echo_keeps_its_codes_as_sent() {
    let echo = Echo { applied_selectors: vec![3, 0xee, 3] };
    assert_eq!(encode_echo(&echo).unwrap(), [0x80, 3, 3, 0xee, 3]);
    assert_eq!(decode_echo(&[0x80, 3, 3, 0xee, 3]), Ok(echo));
}

#[test]
fn a_broken_echo_is_named() {
    assert_eq!(decode_echo(&[0x80, 2, 1]), Err(Error::CutShort));
    assert_eq!(decode_echo(&[0x80, 0, 1]), Err(Error::TrailingBytes(1)));
    assert_eq!(decode_echo(&[0x82, 0]), Err(Error::UnknownVersion(2)));
    assert_eq!(decode_echo(&[0, 0]), Err(Error::NotAnEcho));
    let crowded = Echo { applied_selectors: vec![1; 256] };
    assert_eq!(encode_echo(&crowded), Err(Error::TooManyItems(256)));
}

#[test]
fn exactly_nine_codes_are_known() {
    let known: Vec<_> = (0..=u8::MAX).filter_map(Selector::from_code).collect();
    assert_eq!((known.len(), &known[..]), (9, Selector::ALL));
    assert_eq!(Selector::from_code(0x10).map(Selector::name), Some("client_intent_class"));
}
