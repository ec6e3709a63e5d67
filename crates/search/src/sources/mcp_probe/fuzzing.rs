//! The repair of servers' replies, for the targets in `fuzz/`.

use serde_json::Value;

use super::repair::{parse_json, repair};

/// `None` if it is not JSON, even after its broken characters are replaced.
pub fn repaired_mcp_result(method: &str, bytes: &[u8]) -> Option<Value> {
    let mut result = parse_json(bytes).ok()?;
    repair(method, &mut result);
    Some(result)
}
