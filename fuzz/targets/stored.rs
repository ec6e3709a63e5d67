//! The store's records: what is read can be joined, written and read again.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_cache::fuzzing::{REWRITERS, sealed};
use agent_locus_fuzz::assert_printable;

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    // Without a true checksum, no input would get past the envelope.
    let record = sealed(payload);
    for rewrite in REWRITERS {
        match rewrite(&record) {
            Ok(first) => {
                // The first writing may still shorten a long message, and bodies have no order.
                let second = rewrite(&first).unwrap();
                assert_eq!(rewrite(&second).unwrap().len(), second.len());
                assert!(rewrite(&first[..first.len() - 1]).is_err());
            }
            Err(error) => assert_printable(error),
        }
    }
});
