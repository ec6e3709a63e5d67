//! Recognising a request that has come back to its sender (RFC 8586).
//!
//! The header is `CDN-Loop` and not `Via`, since nginx and IIS stop compressing for a request with `Via`.

use http::{HeaderMap, HeaderName, HeaderValue};

const CDN_LOOP: HeaderName = HeaderName::from_static("cdn-loop");

/// A random name, by which a server knows the requests that it has made itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopMarker(HeaderValue);

impl LoopMarker {
    /// A name that no other server has.
    pub fn random() -> Self {
        let name = format!("locus-{:016x}", fastrand::u64(..));
        Self(HeaderValue::try_from(name).unwrap_or(HeaderValue::from_static("locus")))
    }

    /// Whether a request with `headers` was sent under this name, however many proxies it has passed.
    pub fn is_in(&self, headers: &HeaderMap) -> bool {
        let lists = headers.get_all(CDN_LOOP).into_iter();
        let mut names = lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
        names.any(|name| name.trim_ascii() == self.0.as_bytes())
    }

    /// Keeps the names that are there, since a loop may lead through several servers.
    pub(crate) fn add_to(&self, headers: &mut HeaderMap) {
        headers.append(CDN_LOOP, self.0.clone());
    }
}
