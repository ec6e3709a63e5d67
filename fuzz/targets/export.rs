//! Exports of skills: parse, write, parse, and the checks on what is imported.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_cache::Export;
use agent_locus_cache::fuzzing::importable;
use agent_locus_core::AddressPolicy;
use agent_locus_fuzz::{assert_explained, assert_mere_claim, assert_printable};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(export) = Export::parse(bytes) else { return };
    // The first writing may still shorten a long message.
    let again = Export::parse(&written(&export)).unwrap();
    assert_eq!(again.len(), export.len());
    assert_eq!(written(&Export::parse(&written(&again)).unwrap()), written(&again));

    let (skills, problems) = importable(export);
    assert_explained(&problems);
    for (query, agent) in skills {
        assert_printable(&query);
        assert_mere_claim(&agent);
        // A target that could not be typed cannot be imported either.
        if let Some(url) = query.target().url() {
            assert!(matches!(url.scheme(), "https" | "http") && !url.authority().contains('@'));
        }
        assert!(!agent.endpoints.is_empty());
        for endpoint in &agent.endpoints {
            assert!(!endpoint.is_local());
            assert_eq!(AddressPolicy::default().check_endpoint(endpoint), Ok(()));
        }
    }
});

fn written(export: &Export) -> Vec<u8> {
    let mut bytes = Vec::new();
    export.write(&mut bytes).unwrap();
    bytes
}
