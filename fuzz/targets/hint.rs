//! The agent-hint option and its echo: parse, write, parse.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_edns::{MAX_OPTION_LEN, decode_echo, decode_hint, encode_echo, encode_hint};
use agent_locus_fuzz::assert_printable;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match decode_hint(bytes) {
        Ok(hint) => {
            let written = encode_hint(&hint).unwrap();
            assert!(written.len() <= bytes.len() && bytes.len() <= MAX_OPTION_LEN);
            assert_eq!(decode_hint(&written).unwrap(), hint);
            assert!(decode_echo(bytes).is_err());
        }
        Err(error) => assert_printable(error),
    }
    match decode_echo(bytes) {
        Ok(echo) => assert_eq!(encode_echo(&echo).unwrap(), bytes),
        Err(error) => assert_printable(error),
    }
});
