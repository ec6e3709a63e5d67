//! Sends each request to wherever its agent is now.
//!
//! A client is given one URL, which names an agent and never changes. The [`Router`] resolves it,
//! adds the configured credentials, and fails over to another replica or a new address where that is
//! safe. MCP sessions and A2A tasks stay with their replica, and a lost session is made again.
//!
//! ```no_run
//! use agent_locus::router::Request;
//! use agent_locus::{Locus, Query};
//! use serde_json::Value;
//!
//! # async fn example(locus: Locus) -> Result<(), Box<dyn std::error::Error>> {
//! let url = locus.url(&Query::new("example.com")?.capability("draft"));
//! let request = Request::post(url + "/drafts").body("{}".to_owned())?;
//! let reply: Value = locus.router().send(request).await?.into_body().json(1 << 20).await?;
//! # Ok(())
//! # }
//! ```

mod a2a;
mod balance;
mod body;
mod call;
mod error;
mod headers;
mod incoming;
mod liveness;
mod mcp;
mod protocol;
mod record;
mod request;
mod rest;
#[cfg(feature = "rmcp")]
mod rmcp;
mod route;
mod tables;
mod trusted_hosts;
mod upstream;
mod warm;
#[cfg(feature = "probe")]
mod weak;
mod written;

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use agent_locus_cache::Skill;
use agent_locus_core::{Protocol, Query};
use agent_locus_net::http::Upload;
pub use agent_locus_net::http::{LoopMarker, MAX_BUFFERED_BYTES};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT_ENCODING, SET_COOKIE};
#[doc(no_inline)]
pub use http::{Request, Response};
use tower::BoxError;

pub use self::body::Body;
use self::body::Sender;
use self::call::{Call, Reply, resolve};
pub use self::error::{Error, ErrorKind};
pub use self::headers::{ATTEMPTS_HEADER, ENDPOINT_HEADER};
use self::incoming::is_event_stream;
pub use self::record::{CallOutcome, CallRecord};
use self::record::{Observer, Recorder};
use self::request::RoutedRequest;
pub use self::request::Timeouts;
use self::rest::Rest;
pub use self::route::{Balance, Route};
pub(crate) use self::tables::Routing;
#[cfg(feature = "probe")]
pub(crate) use self::weak::WeakRouter;
#[cfg(feature = "search")]
pub(crate) use self::written::written;
use crate::Locus;

/// The host in a route's URL. It cannot exist, so a client that lacks the router fails instead of
/// calling a stranger.
pub const HOST: &str = "locus.invalid";

/// Takes a request for a [`Route`], and gives the agent's reply as a stream. It is cheap to clone.
///
/// As a [`tower::Service`] it never fails: its own errors are problem documents.
#[derive(Clone)]
pub struct Router {
    locus: Locus,
    observer: Option<Arc<Observer>>,
}

impl Locus {
    /// The router for this handle's tenant. All of a tenant's routers share their sessions and connections.
    pub fn router(&self) -> Router {
        Router { locus: self.clone(), observer: None }
    }

    /// The URL at which the [`router`](Self::router) calls the agent that `query` resolves to.
    pub fn url(&self, query: &Query) -> String {
        Route::from(query.clone()).url()
    }
}

impl Router {
    /// Calls `observer` once for each call through this router, when its reply has been dropped or it
    /// has failed. It runs on the caller's task, so it must not block.
    #[must_use]
    pub fn observe(self, observer: impl Fn(&CallRecord) + Send + Sync + 'static) -> Self {
        let scope = self.locus.scope().name().to_owned();
        Self { observer: Some(Arc::new(Observer { scope, notify: Box::new(observer) })), ..self }
    }

    /// Sends `request` to the agent that its path names, and waits for the head of the reply.
    ///
    /// The agent's own error statuses are replies. So is our error about a call that an MCP client
    /// makes after its handshake: it comes as a JSON-RPC error, since anything else would end that client.
    pub async fn send<B>(&self, request: Request<B>) -> Result<Response<Body>, Error>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut recorder = self.observer.as_ref().map(Recorder::begin);
        let result = self.forward(request, recorder.as_mut().map(|it| &mut it.record)).await;
        let Some(mut recorder) = recorder else { return result };
        match result {
            Ok(mut response) => {
                let status = response.status();
                response.body_mut().record_with(recorder, status);
                Ok(response)
            }
            Err(error) => {
                recorder.record.outcome = CallOutcome::Failed(error.kind());
                Err(error)
            }
        }
    }

    async fn forward<B>(
        &self,
        request: Request<B>,
        mut record: Option<&mut CallRecord>,
    ) -> Result<Response<Body>, Error>
    where
        B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let locus = &self.locus;
        let (mut head, body) = request.into_parts();
        // Otherwise an agent could redirect a client to any route. A server sees its own name in HTTP/2.
        if head.uri.host().is_some_and(|host| host != HOST) && head.version < http::Version::HTTP_2
        {
            return Err(Error::bad_request(format!("a route's URL begins with http://{HOST}/")));
        }
        let (written, rest) = Rest::split(&head.uri)?;
        let known = locus.tenant.routing.route(written, locus)?;
        if let Some(record) = &mut record {
            record.route = Some(Arc::clone(&known));
        }
        let host = head.headers.get(http::header::HOST).cloned();
        headers::remove_hop_by_hop(&mut head.headers);
        let mut request = RoutedRequest {
            known,
            rest,
            method: head.method,
            headers: head.headers,
            body: Upload::read(body).await.map_err(Error::request_body)?,
            timeouts: head.extensions.get().copied().unwrap_or_default(),
        };
        if request.asks_for_events() {
            // The stream has to be read on its way.
            request.headers.remove(ACCEPT_ENCODING);
        }

        let result = match resolve(locus, &request).await {
            Ok((_, skill)) if a2a::asks_for_card(&request, &skill) => {
                let origin = a2a::origin(&head.uri, host.as_ref());
                Ok(Box::pin(a2a::card(locus, &request, &skill, &origin)).await)
            }
            Ok((lookup, skill)) => {
                let call = Call::new(locus, &request, &skill).recorded_in(record.as_deref());
                match call.run(lookup, skill).await {
                    Ok(reply) => Ok(self.response(reply, &call, &request, written)),
                    Err(error) => {
                        call.protocol.mcp().and_then(mcp::McpRequest::end_resumed_call).ok_or(error)
                    }
                }
            }
            Err(error) => Err(error),
        };
        result.or_else(|error| match mcp::ErrorReply::to(&request) {
            Some(reply) => Ok(reply.response(&error)),
            None => Err(error),
        })
    }

    /// The agent's reply as the caller gets it. `route` is as the caller wrote it.
    fn response(
        &self,
        reply: Reply,
        call: &Call<'_>,
        request: &RoutedRequest,
        route: &str,
    ) -> Response<Body> {
        let Reply { response, skill, attempts, in_flight } = reply;
        let (mut head, incoming) = response.into_parts();
        let headers = &mut head.headers;
        headers::remove_hop_by_hop(headers);
        if let Some(endpoint) = self.locus.tenant.routing.url_of(skill.endpoint()) {
            headers::relocate(headers, &endpoint, &request.rest, route);
            // A cookie that could not be sent back would have every later call refused.
            if headers.contains_key(SET_COOKIE) && request.known.trusted_hosts.include(&endpoint) {
                headers::confine_cookies(headers, route);
            } else {
                headers.remove(SET_COOKIE);
            }
            headers::name_endpoint(headers, &endpoint, &request.known.secrets, attempts);
        }
        let call_stream = call.protocol.mcp().and_then(|mcp| mcp.call_stream(&mut head));
        let is_guarded = call.protocol.listens() || may_be_mcp_stream(request, &skill);
        let guard = if is_guarded { mcp::EndpointGuard::of(&mut head) } else { None };
        let is_open = !incoming.has_arrived() || call_stream.is_some() || guard.is_some();
        let sender = is_open.then(|| Sender {
            tenant: Arc::downgrade(&self.locus.tenant),
            route: Arc::clone(&request.known),
            resumable: Arc::clone(&self.locus.tenant.routing.resumable),
            skill,
            _in_flight: in_flight,
            call_stream,
            guard,
        });
        let is_subscription = call.protocol.subscribes()
            && head.status.is_success()
            && is_event_stream(&head.headers);
        Response::from_parts(head, Body::new(incoming, sender, is_subscription))
    }
}

/// A publisher can state any protocol for what the caller takes for an MCP server.
fn may_be_mcp_stream(request: &RoutedRequest, skill: &Skill) -> bool {
    request.asks_for_events()
        && (!request.known.is_configured || skill.agent().protocol == Protocol::Mcp)
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("locus", &self.locus).finish_non_exhaustive()
    }
}

impl<B> tower::Service<Request<B>> for Router
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let router = self.clone();
        Box::pin(async move { Ok(router.send(request).await.unwrap_or_else(Error::into_response)) })
    }
}
