//! DNS-AID's index, companion TXT, SVCB data with its private keys, and descriptors.

#![no_main]

use agent_locus_core::Endpoint;
use agent_locus_fuzz::{assert_explained, lines, site};
use agent_locus_search::fuzzing::dns_aid::{companion, descriptor, index, service};
use url::Url;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_index(bytes);
    for read in [companion(lines(bytes)), service(bytes)] {
        match read {
            Ok(urls) => assert!(urls.iter().all(|url| url.scheme() == "https"), "{urls:?}"),
            Err(problem) => assert_explained([&problem]),
        }
    }
    // Only DNS can choose the host and port.
    match descriptor(bytes, &site(), &Endpoint::new("https://shop.test")) {
        Ok(endpoints) => {
            for endpoint in endpoints {
                assert_eq!(endpoint.parsed().as_ref().map(Url::origin), Some(site().origin()));
            }
        }
        Err(problem) => assert_explained([&problem]),
    }
});

/// What an index lists, written out and cut into strings, is the same index.
fn check_index(bytes: &[u8]) {
    let Some((entries, notes)) = index(lines(bytes)) else { return };
    assert_explained(&notes);
    let written = format!("agents={}", entries.join(","));
    let strings = written.as_bytes().chunks(7 + bytes.len() % 249).map(Vec::from).collect();
    assert_eq!(index(strings), Some((entries, Vec::new())));
}
