//! The headers of AID's key proofs, DCV records, and trust anchor files.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_fuzz::{however_saved, lines};
use agent_locus_search::dcv::{Expected, Verdict};
use agent_locus_search::fuzzing::{NOW, aid_proof, dcv_records, trust_anchors};

/// The key of both is Ed25519's base point.
const RECORDS: [&str; 2] = [
    "v=aid1;p=mcp;u=https://shop.test/;i=g1;k=z6x5SYnLroiN7WYq8NQYU9KHcH4YjpBbwpUfVu3EB7ieH",
    "v=aid2;p=mcp;u=https://shop.test/;k=WGZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmY",
];
const TOKEN: &str = "abcdefghijklmnopqrstuvwxyz234567";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut lines = lines(bytes);
    for record in RECORDS {
        assert!(aid_proof(record, &lines, NOW).unwrap().is_err(), "a made-up proof holds");
    }

    let expected = Expected::new("shop.test".parse().unwrap(), TOKEN.parse().unwrap());
    let verdict = dcv_records(&expected, &lines);
    if let Verdict::Verified { expiry, dnssec, .. } = verdict {
        assert!(expiry > NOW && !dnssec && String::from_utf8_lossy(bytes).contains(TOKEN));
    }
    lines.reverse();
    assert_eq!(dcv_records(&expected, &lines).is_verified(), verdict.is_verified());

    _ = however_saved(bytes, |bytes| trust_anchors(bytes).map_err(|error| error.to_string()));
});
