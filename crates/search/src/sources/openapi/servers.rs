//! The base URLs of an API.

use agent_locus_core::{Endpoint, Problem, without_secrets};
use serde_json::Value;
use smol_str::SmolStr;
use url::{Position, Url};

use crate::sources::json::{labels, list, text};
use crate::sources::{MAX_LIST_ITEMS, distinct, malformed, resolved, template};

const MAX_SHOWN_BYTES: usize = 256;

/// Reads the `servers` of one description. Without a base, a relative URL stays relative.
pub(super) struct Servers<'a> {
    pub(super) version: &'a SmolStr,
    pub(super) base: Option<&'a Url>,
    /// Why any were skipped.
    pub(super) problems: Vec<Problem>,
}

impl Servers<'_> {
    /// Those of the API as a whole.
    pub(super) fn of_api(&mut self, api: &Value) -> Vec<Endpoint> {
        match list(api, "servers") {
            _ if self.version.starts_with('2') => self.endpoints(of_swagger(api, self.base)),
            [] => self.endpoints(vec!["/".into()]),
            servers => self.listed(servers, MAX_LIST_ITEMS),
        }
    }

    pub(super) fn listed(&mut self, servers: &[Value], most: usize) -> Vec<Endpoint> {
        let fill = |server: &Value| {
            let written = text(server, &["url"]).unwrap_or("/");
            template::fill(written, &server["variables"]).or_else(|| {
                let shown =
                    without_secrets(&written[..written.floor_char_boundary(MAX_SHOWN_BYTES)]);
                let message = format!("the server {shown} is skipped: {}", template::UNFILLED);
                self.problems.push(malformed(message));
                None
            })
        };
        let addresses = servers.iter().take(most).filter_map(fill).collect();
        self.endpoints(addresses)
    }

    fn endpoints(&self, addresses: Vec<String>) -> Vec<Endpoint> {
        distinct(addresses.into_iter().map(|address| {
            let url = resolved(&address, self.base).map_or(address, Into::into);
            let trimmed = Some(url.trim_end_matches('/')).filter(|it| !it.is_empty());
            let mut endpoint = Endpoint::new(trimmed.unwrap_or("/"));
            endpoint.binding = Some("OPENAPI".into());
            endpoint.protocol_version = Some(self.version.clone());
            endpoint
        }))
    }
}

/// Whatever 2.0 leaves out is as for the document itself.
fn of_swagger(api: &Value, base: Option<&Url>) -> Vec<String> {
    let path = format!("/{}", text(api, &["basePath"]).unwrap_or("").trim_start_matches('/'));
    let own_host = base.map(|base| &base[Position::BeforeHost..Position::AfterPort]);
    let Some(host) = text(api, &["host"]).or(own_host) else { return vec![path] };

    let stated = distinct(labels(list(api, "schemes"), &[]));
    let mut schemes = vec!["https", "http", "wss", "ws"];
    schemes.retain(|scheme| stated.iter().any(|it| it.eq_ignore_ascii_case(scheme)));
    if schemes.is_empty() {
        schemes.push(base.map_or("https", Url::scheme));
    }
    schemes.iter().map(|scheme| format!("{scheme}://{host}{path}")).collect()
}
