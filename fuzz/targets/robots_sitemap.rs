//! `robots.txt` and sitemaps.

#![no_main]

use agent_locus_fuzz::{assert_explained, however_saved, site};
use agent_locus_search::fuzzing::{robots, sitemap};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let site = site();
    let (_is_allowed, links) = however_saved(bytes, |bytes| robots(bytes, &site));
    assert!(links.len() <= 32);
    match however_saved(bytes, |bytes| sitemap(bytes, &site)) {
        Ok(links) => assert!(links.iter().all(|url| url.origin() == site.origin())),
        Err(problem) => assert_explained([&problem]),
    }
});
