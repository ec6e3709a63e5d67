//! Decides whether a client's copy is still current (RFC 9110, section 13).

use http::{HeaderMap, Method};

use super::HttpRequest;

pub(super) fn is_unchanged(request: &HttpRequest, response: &HeaderMap) -> bool {
    if !matches!(request.method, Method::GET | Method::HEAD) {
        return false;
    }
    let validator = |name| response.get(name).and_then(|value| value.to_str().ok());
    if let Some(known) = request.header("if-none-match") {
        let current = validator("etag").map(opaque_tag);
        return known == "*" || known.split(',').any(|tag| Some(opaque_tag(tag)) == current);
    }
    let date = |text: Option<&str>| httpdate::parse_http_date(text?).ok();
    let dates = date(validator("last-modified")).zip(date(request.header("if-modified-since")));
    dates.is_some_and(|(modified, known)| modified <= known)
}

fn opaque_tag(tag: &str) -> &str {
    tag.trim().trim_start_matches("W/")
}
