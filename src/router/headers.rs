//! Which headers pass between the caller and the agent, and which have to change on the way.

use agent_locus_core::SecretQueries;
use http::header::{
    ALT_SVC, CONNECTION, CONTENT_LOCATION, EXPECT, HOST, LOCATION, PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION, SET_COOKIE, STRICT_TRANSPORT_SECURITY, TE, TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;

use super::HOST as ROUTE_HOST;
use super::rest::Rest;

/// The header of a reply that names the endpoint which answered, without anything that may be a key.
pub const ENDPOINT_HEADER: HeaderName = HeaderName::from_static("locus-endpoint");
/// The header of a reply that counts the attempts which the call took.
pub const ATTEMPTS_HEADER: HeaderName = HeaderName::from_static("locus-attempts");

/// Headers about one connection (RFC 9110, section 7.6.1), or about the origin at its other end.
static NOT_PASSED_ON: [HeaderName; 12] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION,
    TE,
    TRANSFER_ENCODING,
    UPGRADE,
    EXPECT,
    HOST,
    ALT_SVC,
    STRICT_TRANSPORT_SECURITY,
];

pub(super) fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let lists = headers.get_all(CONNECTION);
    let is_hop_by_hop = |name: &&HeaderName| {
        let mut named = lists.iter().flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
        NOT_PASSED_ON.contains(name)
            || named.any(|it| it.trim_ascii().eq_ignore_ascii_case(name.as_ref()))
    };
    for name in headers.keys().filter(is_hop_by_hop).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// Makes the URLs in a reply's headers mean to the caller what they meant at `requested`. One that
/// is beneath the endpoint goes through `route` again.
///
/// One that is itself a route, or that cannot be parsed, is removed. A caller that followed it would
/// call whichever agent this one chose, with that agent's credentials.
pub(super) fn relocate(headers: &mut HeaderMap, endpoint: &Url, requested: &Rest, route: &str) {
    for name in [LOCATION, CONTENT_LOCATION] {
        let Some(value) = headers.remove(&name) else { continue };
        let written = String::from_utf8_lossy(value.as_bytes());
        let Ok(url) = requested.at(endpoint.clone()).join(&written) else { continue };
        let rest = Rest::between(endpoint, &url).filter(|_| url.origin() == endpoint.origin());
        let location = match rest {
            Some(rest) => {
                let after_path = without_query_of(endpoint, url.clone());
                format!("{route}{rest}{}", &after_path[url::Position::AfterPath..])
            }
            None if url.host_str() == Some(ROUTE_HOST) => continue,
            None => url.into(),
        };
        if let Ok(location) = location.try_into() {
            headers.insert(name, location);
        }
    }
}

/// The router adds the endpoint's own parameters to every call, and they may be the operator's keys.
fn without_query_of(endpoint: &Url, mut url: Url) -> Url {
    if let (Some(own), Some(query)) = (endpoint.query(), url.query()) {
        let is_own = |pair: &&str| own.split('&').any(|it| it == *pair);
        let others: Vec<_> = query.split('&').filter(|pair| !is_own(pair)).collect();
        let others = others.join("&");
        url.set_query(Some(others.as_str()).filter(|it| !it.is_empty()));
    }
    url
}

/// Confines a reply's cookies to `route`. All routes share one origin, so the caller would
/// otherwise send one agent's cookies to every other.
pub(super) fn confine_cookies(headers: &mut HeaderMap, route: &str) {
    let cookies = headers.get_all(SET_COOKIE).iter();
    let confined: Vec<_> = cookies.filter_map(|cookie| confined(cookie, route)).collect();
    headers.remove(SET_COOKIE);
    for cookie in confined {
        headers.append(SET_COOKIE, cookie);
    }
}

fn confined(cookie: &HeaderValue, route: &str) -> Option<HeaderValue> {
    let mut parts = cookie.to_str().ok()?.split(';');
    let mut confined = parts.next()?.to_owned();
    for attribute in parts {
        let name = attribute.split('=').next()?.trim().to_ascii_lowercase();
        if !matches!(name.as_str(), "domain" | "path" | "secure") {
            confined = format!("{confined};{attribute}");
        }
    }
    format!("{confined}; Path={route}").try_into().ok()
}

pub(super) fn name_endpoint(
    headers: &mut HeaderMap,
    endpoint: &Url,
    secrets: &SecretQueries,
    attempts: u32,
) {
    // A parsed URL is escaped, so it always fits in a header.
    if let Ok(shown) = HeaderValue::try_from(secrets.redact(&endpoint[..url::Position::AfterPath]))
    {
        headers.insert(ENDPOINT_HEADER, shown);
    }
    headers.insert(ATTEMPTS_HEADER, attempts.into());
}
