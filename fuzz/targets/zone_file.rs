//! Zone files.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::sync::LazyLock;

use agent_locus_dns::fuzzing::Authority;
use agent_locus_fuzz::{assert_printable, however_saved};
use agent_locus_net::{NetworkSettings, Transport};

static TRANSPORT: LazyLock<Transport> =
    LazyLock::new(|| Transport::new(NetworkSettings::default()).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(message) = however_saved(bytes, |bytes| Authority::new(bytes, &TRANSPORT).err()) {
        assert_printable(message);
    }
});
