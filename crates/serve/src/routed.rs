//! `/agents/...`: a call through the router.

use std::pin::Pin;
use std::task::{Context, Poll};

use agent_locus::router::{Body, Error};
use bytes::Bytes;
use http::header::{CONTENT_LOCATION, CONTENT_SECURITY_POLICY, LOCATION, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Request};
use http_body::Frame;
use http_body_util::BodyExt as _;
use tokio_util::sync::WaitForCancellationFutureOwned;
use url::Url;

use crate::config::Tenant;
use crate::hosts::OwnHosts;
use crate::response::Response;
use crate::transport::RequestBody;

pub(crate) async fn call(
    tenant: &Tenant,
    mut request: Request<RequestBody>,
    hosts: &OwnHosts,
    authority: &Authority,
) -> Response {
    // It names this server, which the agent would take for a stranger.
    request.headers_mut().remove(ORIGIN);
    let mut response = tenant.router.send(request).await.unwrap_or_else(Error::into_response);

    let headers = response.headers_mut();
    remove_redirects_here(headers, hosts, authority);
    // Otherwise an agent's page, opened in a browser, would run in this server's origin.
    headers.append(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response.map(|body| {
        if body.is_subscription() {
            let revoked = Box::pin(tenant.revoked.clone().cancelled_owned());
            Subscription { body, revoked }.map_err(Into::into).boxed_unsync()
        } else {
            body.map_err(Into::into).boxed_unsync()
        }
    })
}

/// A client that followed one would call whichever route the agent chose, with its own token. The
/// router writes a URL within the agent's own route as a path, which stays.
fn remove_redirects_here(headers: &mut HeaderMap, hosts: &OwnHosts, authority: &Authority) {
    for name in [LOCATION, CONTENT_LOCATION] {
        let url = headers.get(&name).and_then(|value| Url::parse(value.to_str().ok()?).ok());
        if url.is_some_and(|url| hosts.lead_here(&url, authority)) {
            headers.remove(name);
        }
    }
}

/// A stream that has no end of its own, and so ends with its caller's token or with the server.
struct Subscription {
    body: Body,
    revoked: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl http_body::Body for Subscription {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if self.revoked.as_mut().poll(context).is_ready() {
            return Poll::Ready(None);
        }
        Pin::new(&mut self.body).poll_frame(context)
    }
}
