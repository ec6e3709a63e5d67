//! The base URLs of an API.

use agent_locus_core::{Endpoint, Problem, without_secrets};
use serde_json::Value;
use smol_str::SmolStr;
use url::{Position, Url};

use crate::sources::json::{labels, list, text};
use crate::sources::{MAX_LIST_ITEMS, distinct, malformed, resolved, template};

/// The endpoints, and why any were skipped. Without `base`, a relative one stays relative.
pub(super) fn read(
    api: &Value,
    version: &SmolStr,
    base: Option<&Url>,
) -> (Vec<Endpoint>, Vec<Problem>) {
    let mut problems = Vec::new();
    let addresses = match version.starts_with('2') {
        true => of_swagger(api, base),
        false => of_servers(list(api, "servers"), &mut problems),
    };
    let endpoint = |address: String| {
        let url = resolved(&address, base).map_or(address, Into::into);
        let trimmed = Some(url.trim_end_matches('/')).filter(|it| !it.is_empty());
        let mut endpoint = Endpoint::new(trimmed.unwrap_or("/"));
        endpoint.binding = Some("OPENAPI".into());
        endpoint.protocol_version = Some(version.clone());
        endpoint
    };
    (distinct(addresses.into_iter().map(endpoint)), problems)
}

fn of_servers(servers: &[Value], problems: &mut Vec<Problem>) -> Vec<String> {
    if servers.is_empty() {
        return vec!["/".into()];
    }
    let fill = |server: &Value| {
        let written = text(server, &["url"]).unwrap_or("/");
        template::fill(written, &server["variables"]).or_else(|| {
            let why = "a variable in it has no default, or it is too long";
            let shown = without_secrets(written);
            problems.push(malformed(format!("the server {shown} is skipped: {why}")));
            None
        })
    };
    servers.iter().take(MAX_LIST_ITEMS).filter_map(fill).collect()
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
