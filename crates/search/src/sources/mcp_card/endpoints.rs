//! Where an MCP card says to call.

use agent_locus_core::{Endpoint, Problem, without_secrets};
use serde_json::Value;
use url::Url;

use super::is_card_address;
use crate::sources::json::{field, labels, list, string, text};
use crate::sources::{MAX_LIST_ITEMS, distinct, is_within, malformed, resolved, template};

/// The endpoints, and why any were skipped.
pub(super) fn read(card: &Value, base: Option<&Url>) -> (Vec<Endpoint>, Vec<Problem>) {
    // Serra's draft lets a card speak only for the host that serves it.
    let is_serra = text(card, &["mcpVersion"]).is_some() && text(card, &["serverName"]).is_none();
    let confined_to = base.and_then(Url::host_str).filter(|_| is_serra);

    let (mut endpoints, mut problems) = (Vec::new(), Vec::new());
    for remote in remotes(card).into_iter().take(MAX_LIST_ITEMS) {
        match remote.endpoint(base, confined_to) {
            Ok(endpoint) => endpoints.push(endpoint),
            Err(why) => {
                let shown = without_secrets(remote.address);
                problems.push(malformed(format!("the endpoint {shown} is skipped: {why}")));
            }
        }
    }
    (distinct(endpoints), problems)
}

struct Remote<'a> {
    address: &'a str,
    transport: Option<&'a str>,
    /// The object with its variables and protocol versions.
    details: &'a Value,
}

/// Those of the first shape that has any.
fn remotes(card: &Value) -> Vec<Remote<'_>> {
    let listed = list(card, "remotes").iter().filter_map(|details| {
        let transport = text(details, &["type", "transportType"]);
        Some(Remote { address: text(details, &["url"])?, transport, details })
    });
    let transport = &card["transport"];
    let single = text(transport, &["endpoint", "url"])
        .or_else(|| text(card, &["endpoint", "serverUrl", "url"]))
        .map(|address| {
            let transport = string(transport).or_else(|| text(transport, &["type"]));
            Remote { address, transport, details: card }
        });
    let by_transport = [("streamableHttp", "streamable-http"), ("sse", "sse")]
        .into_iter()
        .filter_map(|(key, it)| {
            let address = text(&card["endpoints"], &[key])?;
            Some(Remote { address, transport: Some(it), details: card })
        });
    [listed.collect(), Vec::from_iter(single), by_transport.collect()]
        .into_iter()
        .find(|remotes| !remotes.is_empty())
        .unwrap_or_default()
}

impl Remote<'_> {
    fn endpoint(&self, base: Option<&Url>, confined_to: Option<&str>) -> Result<Endpoint, &str> {
        let written = template::fill(self.address, field(self.details, "variables"))
            .ok_or(template::UNFILLED)?;
        let binding = self.transport.map(binding);
        if binding == Some("stdio") {
            return Err("a stdio server is not called at a URL");
        }
        let mut endpoint = Endpoint::new(&written);
        if let Some(url) = resolved(&written, base) {
            if is_card_address(&url) {
                return Err("it is a document");
            }
            if confined_to.is_some_and(|host| !is_within(&url, host)) {
                return Err("it is outside the host that serves the card");
            }
            if Url::parse(&written).is_err() {
                endpoint.url = url.into();
            }
        }
        endpoint.binding = binding.map(Into::into);
        let supported = labels(list(self.details, "supportedProtocolVersions"), &[]);
        let newest = supported.filter(|version| version.parse::<jiff::civil::Date>().is_ok()).max();
        let stated = text(self.details, &["protocolVersion", "mcpVersion"]);
        endpoint.protocol_version = newest.or(stated.map(Into::into));
        Ok(endpoint)
    }
}

fn binding(transport: &str) -> &str {
    match transport.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
        "http" | "https" | "streamable" | "streamablehttp" => "streamable-http",
        "sse" | "http+sse" => "sse",
        "stdio" => "stdio",
        _ => transport,
    }
}
