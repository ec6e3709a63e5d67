//! A publisher's manifest, and then the card after its first zero byte. What is published has to load as a zone.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::fs;
use std::sync::LazyLock;

use agent_locus_dns::fuzzing::Authority;
use agent_locus_net::{NetworkSettings, Transport};
use agent_locus_publish::{Manifest, Publication};
use agent_locus_search::fuzzing::NOW;

static TRANSPORT: LazyLock<Transport> =
    LazyLock::new(|| Transport::new(NetworkSettings::default()).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for name in ["agents.toml", "card"] {
        fs::write(path(name), parts.next().unwrap_or_default()).unwrap();
    }
    let Ok(manifest) = Manifest::read(path("agents.toml")) else { return };
    if Publication::write(&manifest, path("out"), NOW).is_ok() {
        Authority::new(&fs::read(path("out/records.zone")).unwrap(), &TRANSPORT).unwrap();
        let again = Publication::write(&manifest, path("out"), NOW).unwrap();
        assert!(again.changed_files().is_empty());
    }
});
