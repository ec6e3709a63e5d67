//! Configuration files in TOML and JSON. The files that they name are not opened.

#![no_main]

use agent_locus::fuzzing::config_file;
use agent_locus_fuzz::however_saved;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for is_json in [true, false] {
        if let Err(message) = however_saved(bytes, |bytes| config_file(bytes, is_json)) {
            let is_placed =
                [" at line ", "not UTF-8", "it is empty"].iter().any(|it| message.contains(it));
            assert!(is_placed, "{message}");
        }
    }
});
