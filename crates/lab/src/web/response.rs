//! Responses as a test describes them, and as they are sent.

use std::convert::Infallible;

use agent_locus_core::Timestamp;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::body::Frame;

use super::{HttpRequest, conditional};
use crate::Error;

pub(super) type Outgoing = http::Response<BoxBody<Bytes, Infallible>>;

/// The last moment of the year 9999; httpdate panics beyond it.
const LAST_HTTP_DATE: Timestamp = Timestamp::from_millis(253_402_300_799_000);

/// White space, so that an endless body never stops being the start of a JSON document.
static FILLER: [u8; 16_384] = [b' '; 16_384];

/// What a URL answers, to any method. It is checked when it is given to [`Web`](crate::Web).
#[derive(Clone, Debug)]
#[must_use]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Bytes,
    ending: Ending,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Complete,
    Endless,
    Stalled,
}

impl Response {
    /// A status with no headers and no body.
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new(), ending: Ending::Complete }
    }

    /// 200 with a body of the given media type, and no word on caching.
    pub fn ok(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self::new(200).header("content-type", content_type).body(body)
    }

    /// 200 with a JSON body (a `serde_json::Value`, or any text) and `Cache-Control: max-age=300`.
    pub fn json(document: impl ToString) -> Self {
        Self::ok("application/json", document.to_string()).cache_control("max-age=300")
    }

    /// A redirect with the given status.
    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new(status).header("location", location)
    }

    /// Sets the status.
    pub fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self
    }

    /// Sets a header, replacing any of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.without_header(name).append_header(name, value)
    }

    /// Adds a header beside any of that name.
    pub fn append_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Removes a header.
    pub fn without_header(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self
    }

    /// Sets `Cache-Control`.
    pub fn cache_control(self, directives: &str) -> Self {
        self.header("cache-control", directives)
    }

    /// Sets `ETag`, adding the quotes. A matching `If-None-Match` is answered with 304.
    pub fn etag(self, tag: &str) -> Self {
        self.header("etag", &format!("\"{tag}\""))
    }

    /// Sets `Last-Modified` to an HTTP date. An `If-Modified-Since` that is no earlier is answered
    /// with 304.
    pub fn last_modified(self, date: &str) -> Self {
        self.header("last-modified", date)
    }

    /// Follows the body with spaces for as long as the client reads.
    pub fn endless(mut self) -> Self {
        self.ending = Ending::Endless;
        self
    }

    /// Sends the headers and the body, and then neither continues nor ends.
    pub fn stalled(mut self) -> Self {
        self.ending = Ending::Stalled;
        self
    }

    pub(super) fn check(self) -> Result<Page, Error> {
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            header
                .and_then(|(name, value)| headers.try_append(name, value).ok())
                .ok_or(Error::InvalidHeader(name))?;
        }
        Ok(Page {
            status: final_status(self.status)?,
            headers,
            body: self.body,
            ending: self.ending,
        })
    }
}

/// A response that is known to be legal HTTP.
pub(super) struct Page {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
    ending: Ending,
}

impl Page {
    pub(super) fn answer(&self, request: &HttpRequest) -> Outgoing {
        let unchanged =
            self.status == StatusCode::OK && conditional::is_unchanged(request, &self.headers);
        let mut response = bare(if unchanged { StatusCode::NOT_MODIFIED } else { self.status });
        response.headers_mut().clone_from(&self.headers);
        if !unchanged && request.method != Method::HEAD {
            *response.body_mut() = self.body();
        }
        response
    }

    fn body(&self) -> BoxBody<Bytes, Infallible> {
        let start = stream::iter([self.body.clone()]);
        let frame = |bytes| Ok(Frame::data(bytes));
        match self.ending {
            Ending::Complete => Full::new(self.body.clone()).boxed(),
            Ending::Endless => {
                let filler = stream::repeat(Bytes::from_static(&FILLER));
                BoxBody::new(StreamBody::new(start.chain(filler).map(frame)))
            }
            Ending::Stalled => {
                BoxBody::new(StreamBody::new(start.chain(stream::pending()).map(frame)))
            }
        }
    }
}

pub(super) fn bare(status: StatusCode) -> Outgoing {
    let mut response = Outgoing::default();
    *response.status_mut() = status;
    response
}

pub(super) fn final_status(number: u16) -> Result<StatusCode, Error> {
    let status = StatusCode::from_u16(number).ok();
    status.filter(|status| !status.is_informational()).ok_or(Error::InvalidStatus(number))
}

pub(super) fn http_date(time: Timestamp) -> Option<HeaderValue> {
    httpdate::fmt_http_date(time.min(LAST_HTTP_DATE).into()).try_into().ok()
}
