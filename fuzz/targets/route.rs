//! The routes that clients write in their URLs.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus::router::Route;
use agent_locus_fuzz::assert_printable;

/// Percent-encoding can take a longer one past the limits on what is typed.
const SHORT: usize = 512;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match format!("/agents/{text}").parse::<Route>() {
        Ok(route) => {
            let written = route.to_string();
            assert!(written.bytes().all(|byte| byte.is_ascii_graphic()), "{written}");
            if written.len() < SHORT {
                assert_eq!(written.parse::<Route>().unwrap().to_string(), written);
            }
        }
        Err(error) => assert_printable(error),
    }
});
