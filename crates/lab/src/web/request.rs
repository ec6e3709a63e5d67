//! What the log keeps of an HTTP request.

use bytes::Bytes;
use http::{HeaderMap, Method, Version, header::HOST, request::Parts, uri::Authority};

/// A request that reached the lab.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpRequest {
    /// Its method.
    pub method: Method,
    /// The host that it named, in lower case and without a port.
    pub host: String,
    /// Its path, with the query if it had one.
    pub path: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// The first 64 KiB of its body.
    pub body: Bytes,
    /// The version of HTTP that carried it.
    pub version: Version,
    /// The status of its answer; `None` for silence or a dropped connection.
    pub status: Option<u16>,
}

impl HttpRequest {
    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn unanswered(head: Parts, body: Bytes) -> Self {
        let host_header = || Authority::try_from(head.headers.get(HOST)?.as_bytes()).ok();
        let authority = head.uri.authority().cloned().or_else(host_header);
        let host = authority.as_ref().map_or("", Authority::host);
        Self {
            host: host.trim_end_matches('.').to_ascii_lowercase(),
            path: head.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned(),
            method: head.method,
            headers: head.headers,
            body,
            version: head.version,
            status: None,
        }
    }
}
