//! The results that MCP servers send, which are repaired before they are read.

#![no_main]
#![allow(clippy::unwrap_used)]

use agent_locus_search::fuzzing::repaired_mcp_result;

const METHODS: [&str; 8] = [
    "initialize",
    "server/discover",
    "tools/list",
    "tools/call",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/read",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let is_json = serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    for method in METHODS {
        assert!(repaired_mcp_result(method, bytes).is_some() || !is_json);
    }
});
