//! The JSON on its way out.

use std::borrow::Cow;
use std::io;

use agent_locus::{KeyedUrls, Locus};
use agent_locus_core::json;
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt as _};
use http::header::CACHE_CONTROL;
use http::{HeaderValue, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt as _, StreamBody};
use serde::Serialize;
use serde_json::ser::Formatter;

use super::operation::JSON;
use crate::response::{Refusal, RefusalKind, Response, whole};

/// Most answers about one agent fit.
const USUAL_JSON_BYTES: usize = 2048;

/// Writes JSON as the command does, but without the keys in a tenant's configured URLs.
pub(super) struct Encoder {
    /// The tenant, and the origin of the routes to show, if it has any keys.
    hiding: Option<(Locus, String)>,
}

impl Encoder {
    pub(super) fn new(locus: &Locus, origin: impl FnOnce() -> String) -> Self {
        let has_keys = !locus.keyed_urls().is_empty();
        Self { hiding: has_keys.then(|| (locus.clone(), origin())) }
    }

    pub(super) fn response(
        &self,
        status: StatusCode,
        value: &impl Serialize,
    ) -> Result<Response, Refusal> {
        let mut response = whole(JSON, self.encode(value)?);
        *response.status_mut() = status;
        response.headers_mut().insert(CACHE_CONTROL, no_store());
        Ok(response)
    }

    pub(super) fn encode(&self, value: &impl Serialize) -> Result<Bytes, Refusal> {
        let mut bytes = Vec::with_capacity(USUAL_JSON_BYTES);
        let written = match &self.hiding {
            Some((locus, origin)) => {
                let formatter = HidingFormatter { keyed_urls: locus.keyed_urls(), origin };
                value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))
            }
            None => serde_json::to_writer(&mut bytes, value),
        };
        written.map_err(|error| Refusal::new(RefusalKind::Unavailable, error))?;
        Ok(match str::from_utf8(&bytes).map(json::escaped) {
            Ok(Cow::Owned(escaped)) => escaped.into(),
            _ => bytes.into(),
        })
    }
}

/// A 200 whose body is sent as it is made. An error breaks the connection off.
pub(super) fn streamed(
    media_type: &'static str,
    chunks: impl Stream<Item = Result<Bytes, Refusal>> + Send + 'static,
) -> Response {
    let frames = chunks.map_ok(Frame::data).map_err(|refusal| refusal.detail.into());
    let mut response = whole(media_type, "").map(|_| StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(CACHE_CONTROL, no_store());
    response
}

/// An answer depends on its caller, and states its own age.
fn no_store() -> HeaderValue {
    const { HeaderValue::from_static("no-store") }
}

struct HidingFormatter<'a> {
    keyed_urls: KeyedUrls<'a>,
    origin: &'a str,
}

impl Formatter for HidingFormatter<'_> {
    fn write_string_fragment<W: io::Write + ?Sized>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        writer.write_all(self.keyed_urls.hide(fragment, self.origin).as_bytes())
    }
}
