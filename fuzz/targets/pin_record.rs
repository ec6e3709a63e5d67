//! A target's pins: what is read can be written and read again, and damage is noticed.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_cache::fuzzing::{rewritten_pins, with_checksum};

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Some(written) = rewritten_pins(&with_checksum(json)) else { return };
    assert_eq!(rewritten_pins(&written).unwrap(), written);
    assert!(rewritten_pins(&written[..written.len() - 1]).is_none());
});
