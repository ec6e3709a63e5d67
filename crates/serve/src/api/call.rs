//! One request to the API, and its parameters.

use std::num::IntErrorKind;
use std::time::Duration;

use agent_locus::params::{InvalidParam, Params};
use agent_locus::{Error, Query, Target};
use agent_locus_core::QueryExt as _;
use http::header::{CACHE_CONTROL, HOST};
use http::{HeaderMap, Method, Request};
use http_body_util::{BodyExt as _, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::encoder::Encoder;
use super::operation::{Operation, Parameter};
use crate::config::Tenant;
use crate::response::{Refusal, RefusalKind};
use crate::transport::RequestBody;

/// For a query string or a body. A route has the same limit.
const MAX_PARAMS_BYTES: usize = 16 << 10;

pub(super) struct Call<'a> {
    pub(super) tenant: &'a Tenant,
    headers: HeaderMap,
    params: Params,
}

impl<'a> Call<'a> {
    pub(super) async fn read(
        tenant: &'a Tenant,
        operation: &Operation,
        request: Request<RequestBody>,
    ) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        operation.methods.check(&head.method)?;
        let query_string = head.uri.query().unwrap_or_default();
        let params = if head.method != Method::POST {
            from_query_string(query_string)?
        } else if query_string.is_empty() {
            from_body(body).await?
        } else {
            return Err(bad_request("a POST has its parameters in its body, not in the URL"));
        };
        for name in params.names() {
            let is_own = operation.parameters.iter().any(|own| own.name == name);
            if !is_own && !operation.filters.may_include(name) {
                let reason = format!("{} does not take it", operation.path);
                return Err(InvalidParam::new(name, reason).into());
            }
        }
        Ok(Self { tenant, headers: head.headers, params })
    }

    pub(super) fn optional<T: DeserializeOwned>(
        &mut self,
        parameter: &Parameter,
    ) -> Result<Option<T>, Refusal> {
        Ok(self.params.take(parameter.name)?)
    }

    pub(super) fn required<T: DeserializeOwned>(
        &mut self,
        parameter: &Parameter,
    ) -> Result<T, Refusal> {
        self.optional(parameter)?.ok_or_else(|| parameter.missing())
    }

    /// Unlike an argument of the command, a URL here allows nothing.
    pub(super) fn target(&mut self, parameter: &Parameter) -> Result<Option<Target>, Refusal> {
        let Some(written) = self.optional::<String>(parameter)? else { return Ok(None) };
        // As in a route.
        if written == "*" {
            return Ok(Some(Target::Anywhere));
        }
        let target = self.tenant.locus.target(&written);
        Ok(Some(target.map_err(|error| InvalidParam::new(parameter.name, error))?))
    }

    /// `query` with the parameters that are left, and with `Cache-Control` if that is stricter.
    pub(super) fn complete(&mut self, query: Query) -> Result<Query, Refusal> {
        let query = std::mem::take(&mut self.params).apply(query)?;
        Ok(match max_age(&self.headers)? {
            Some(age) if query.metering().max_age.is_none_or(|own| age < own) => {
                query.max_age(Duration::from_secs(age.into()))
            }
            _ => query,
        })
    }

    /// Where the caller reaches this server. The handler has checked it.
    pub(super) fn origin(&self) -> String {
        let host = self.headers.get(HOST).and_then(|host| host.to_str().ok());
        format!("http://{}", host.unwrap_or("localhost"))
    }

    pub(super) fn encoder(&self) -> Encoder {
        Encoder::new(&self.tenant.locus, || self.origin())
    }
}

/// The strictest limit on age in `Cache-Control`, in seconds (RFC 9111, section 5.2.1).
fn max_age(headers: &HeaderMap) -> Result<Option<u32>, Refusal> {
    let invalid = || bad_request("the header Cache-Control: max-age takes a number of seconds");
    let mut ages = Vec::new();
    for line in headers.get_all(CACHE_CONTROL) {
        for directive in String::from_utf8_lossy(line.as_bytes()).split(',') {
            let (name, value) = directive.split_once('=').unwrap_or((directive, ""));
            if name.trim().eq_ignore_ascii_case("no-cache") {
                ages.push(0);
            } else if name.trim().eq_ignore_ascii_case("max-age") {
                ages.push(match value.trim().trim_matches('"').parse::<u32>() {
                    Ok(age) => age,
                    Err(error) if *error.kind() == IntErrorKind::PosOverflow => u32::MAX,
                    Err(_) => return Err(invalid()),
                });
            }
        }
    }
    Ok(ages.into_iter().min())
}

fn from_query_string(query_string: &str) -> Result<Params, Refusal> {
    if query_string.len() > MAX_PARAMS_BYTES {
        return Err(too_large());
    }
    let pairs = form_urlencoded::parse(query_string.as_bytes()).map(|(name, value)| {
        // Nobody thinks of escaping its plus sign, which is then read as a space.
        let is_both_trusts = value == "signed dnssec" && name.starts_with("min");
        (name, if is_both_trusts { value.replace(' ', "+") } else { value.into_owned() })
    });
    Ok(Params::from_text(pairs))
}

/// The `Content-Type` is not looked at, since `curl -d` sends that of a form.
async fn from_body(body: RequestBody) -> Result<Params, Refusal> {
    let bytes = match Limited::new(body, MAX_PARAMS_BYTES).collect().await {
        Ok(collected) => collected.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(error) => return Err(bad_request(format!("the body cannot be read: {error}"))),
    };
    let fields = serde_json::from_slice(&bytes)
        .map_err(|error| bad_request(format!("the body is not a JSON object: {error}")))?;
    Ok(Params::from_json(fields))
}

fn bad_request(detail: impl std::fmt::Display) -> Refusal {
    Refusal::new(RefusalKind::BadRequest, detail)
}

fn too_large() -> Refusal {
    let detail = format!("a request's parameters take at most {} KiB", MAX_PARAMS_BYTES >> 10);
    Refusal::new(RefusalKind::TooLarge, detail)
}

impl From<InvalidParam> for Refusal {
    fn from(invalid: InvalidParam) -> Self {
        bad_request(invalid)
    }
}

/// For an error that is not an answer.
pub(super) fn refusal(error: Error) -> Refusal {
    match error {
        Error::NoTarget => InvalidParam::new("target", error).into(),
        Error::UnknownSource { .. } | Error::Hint(_) => bad_request(error),
        _ => Refusal::new(RefusalKind::Unavailable, error),
    }
}
