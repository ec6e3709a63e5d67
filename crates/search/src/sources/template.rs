//! URLs with `{variables}`, which OpenAPI servers and MCP remotes write alike.

use serde_json::Value;

use super::json::scalar;

const MAX_URL_BYTES: usize = 2048;

/// `template` with each variable's default. `None` if one has none, or the result is too long.
pub(super) fn fill(template: &str, variables: &Value) -> Option<String> {
    let mut parts = template.split('{');
    let mut url = parts.next()?.to_owned();
    for part in parts {
        let (name, rest) = part.split_once('}').filter(|_| url.len() <= MAX_URL_BYTES)?;
        url.push_str(&scalar(&variables[name]["default"])?);
        url.push_str(rest);
    }
    (url.len() <= MAX_URL_BYTES).then_some(url)
}
