//! MCP over streamable HTTP: which requests may be repeated, and sessions that outlive their server.

mod call_stream;
mod endpoint_events;
mod error_reply;
mod message;
mod sessions;
mod sse;
mod tools;

use std::sync::{Arc, OnceLock};

use agent_locus_core::{AgentId, Digest, Failure, Outcome};
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::response::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};

pub(super) use self::call_stream::{CallStream, ResumableCalls};
use self::call_stream::{OpenCall, ResumableCall, resume_key};
pub(super) use self::endpoint_events::EndpointGuard;
pub(super) use self::error_reply::ErrorReply;
use self::message::{Message, RpcError};
pub(super) use self::sessions::Sessions;
use self::sessions::{Place, Session, detached};
pub(super) use self::sse::{SseRequest, SseSessions};
pub(super) use self::tools::Tools;
use super::call::Reply;
use super::incoming::{Incoming, is_event_stream, read_ahead};
use super::protocol::check_json_rpc;
use super::request::RoutedRequest;
use super::upstream::{Failed, Upstream, check_status};
use super::{Body, Routing};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// A longer request is no `initialize` or `tools/list`, so it is parsed only if it fails.
const MAX_SMALL_REQUEST_BYTES: usize = 16 << 10;

pub(super) struct McpRequest<'a> {
    request: &'a RoutedRequest,
    agent: AgentId,
    routing: &'a Routing,
    /// `None` if it names no session, or one that has been evicted. It is then passed on as it is.
    session: Option<Arc<Session>>,
    /// The call whose stream it resumes.
    resumed: Option<Arc<ResumableCall>>,
    message: OnceLock<Message>,
}

impl<'a> McpRequest<'a> {
    pub(super) fn new(request: &'a RoutedRequest, agent: AgentId, routing: &'a Routing) -> Self {
        let session =
            request.headers.get(SESSION_ID).and_then(|id| routing.sessions.get(agent, id));
        let resumed = resume_key_of(request).and_then(|key| routing.resumable.get(agent, key));
        Self { request, agent, routing, session, resumed, message: OnceLock::new() }
    }

    /// `None` for a call to a tool that the agent has not listed lately.
    pub(super) fn is_idempotent(&self) -> Option<bool> {
        match self.message().tool() {
            Some(tool) => self.routing.tools.is_idempotent(self.agent, tool),
            None => Some(self.request.is_read() || self.message().only_reads()),
        }
    }

    /// Lists the agent's tools through `call`, if this request is for one that is not known.
    pub(super) async fn learn_about_tool<Listing: Future<Output = Option<Reply>>>(
        &self,
        call: impl Fn(RoutedRequest) -> Listing,
    ) {
        if let Some(tool) = self.message().tool() {
            self.routing.tools.look_up(self.agent, tool, self.request, call).await;
        }
    }

    pub(super) fn pinned_replica(&self) -> Option<String> {
        Some(self.session.as_ref()?.place().url.clone())
    }

    /// Whether it closes a session, or resumes a stream that only that session's server has. A call's
    /// stream is worth further attempts, since the call ends if they fail.
    pub(super) fn ends_with_session(&self) -> bool {
        self.request.method == Method::DELETE || (self.resumes_stream() && self.resumed.is_none())
    }

    pub(super) fn listens(&self) -> bool {
        self.request.method == Method::GET
    }

    /// A stream that is resumed may hold the answer to a call.
    pub(super) fn subscribes(&self) -> bool {
        if self.listens() {
            self.resumed.is_none()
        } else {
            self.is_small() && self.message().method() == "subscriptions/listen"
        }
    }

    fn resumes_stream(&self) -> bool {
        self.session.is_some() && self.request.headers.contains_key(LAST_EVENT_ID)
    }

    /// Follows `reply` if it is the event stream of a call. It may then gain an event.
    pub(super) fn call_stream(&self, reply: &mut Parts) -> Option<CallStream> {
        let place = reply.extensions.remove();
        if reply.status != StatusCode::OK || !is_event_stream(&reply.headers) {
            return None;
        }
        let call = match &self.resumed {
            Some(resumed) => Arc::clone(&resumed.call),
            None => Arc::new(OpenCall {
                agent: self.agent,
                session_id: self.request.headers.get(SESSION_ID).and_then(detached),
                place,
                error_reply: ErrorReply::to(self.request)?,
            }),
        };
        reply.headers.remove(CONTENT_LENGTH);
        Some(CallStream::new(call, resume_key_of(self.request)))
    }

    /// If it resumes a call's stream, the reply that ends that call with an error.
    pub(super) fn end_resumed_call(&self) -> Option<Response<Body>> {
        let resumed = self.resumed.as_ref()?;
        Some(resumed.call.error_reply.stream(&resumed.error))
    }

    pub(super) async fn send(&self, upstream: &Upstream<'_>) -> Result<Response<Incoming>, Failed> {
        let Some(session) = &self.session else {
            let mut response = self.send_as(upstream, None).await?;
            self.open_session(upstream, response.headers_mut());
            return Ok(response);
        };
        let mut result = Box::pin(self.send_in_session(upstream, session)).await;
        let response = match &mut result {
            Ok(response) => Some(response),
            Err(failed) => failed.response.as_deref_mut(),
        };
        if let Some(id) = response.and_then(|it| it.headers_mut().get_mut(SESSION_ID)) {
            id.clone_from(session.id());
        }
        result
    }

    async fn send_in_session(
        &self,
        upstream: &Upstream<'_>,
        session: &Session,
    ) -> Result<Response<Incoming>, Failed> {
        let mut place = session.place();
        if self.request.method == Method::DELETE {
            let result = self.send_as(upstream, Some(&place)).await;
            if result.is_ok() {
                self.routing.sessions.close(self.agent, session);
            }
            return result;
        }
        if self.resumes_stream() {
            // A new session would accept the request, and leave the client waiting for ever.
            let origin = self.resumed.as_ref().and_then(|resumed| resumed.call.place.as_ref());
            let is_same_session = origin.map_or(!place.is_restored, |it| Arc::ptr_eq(it, &place));
            if place.url != upstream.skill.url() || !is_same_session {
                let cause = "the stream cannot be resumed, since its session was lost";
                return Err(Failure::new(Outcome::AppError, cause).into());
            }
            return self.send_as(upstream, Some(&place)).await;
        }
        if place.url == upstream.skill.url() {
            match self.send_as(upstream, Some(&place)).await {
                Err(failed) if has_lost_session(&failed) => {}
                result => return result,
            }
        }
        place = session.restore(&place, upstream, self.request).await?;
        self.send_as(upstream, Some(&place)).await
    }

    /// One exchange, under the id that the session has at `place`.
    async fn send_as(
        &self,
        upstream: &Upstream<'_>,
        place: Option<&Arc<Place>>,
    ) -> Result<Response<Incoming>, Failed> {
        let request = self.request;
        let lists_tools = self.is_small() && self.message().method() == "tools/list";
        let mut changed = None;
        if let Some(place) = place.filter(|it| it.id.as_ref() != request.headers.get(SESSION_ID)) {
            place.name_in(changed.get_or_insert_with(|| request.headers.clone()));
        }
        if lists_tools || self.listens() {
            changed.get_or_insert_with(|| request.headers.clone()).remove(ACCEPT_ENCODING);
        }
        let headers = changed.as_ref().unwrap_or(&request.headers);
        let mut response = upstream.send(request, headers).await?;
        if let Some(place) = place {
            response.extensions_mut().insert(Arc::clone(place));
        }

        if self.resumed.is_some() {
            return check_resumed(response);
        }
        if matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)
            && let Some(error) = read_ahead(&mut response, RpcError::read).await?
        {
            // An MCP server has answered, so the address is right.
            response.extensions_mut().insert(error);
            return Err(Failed::by_reply(Outcome::AppError, response));
        }
        if request.method != Method::POST {
            return check_optional(response);
        }
        let mut response = check_json_rpc(response)?;
        if lists_tools {
            self.routing.tools.read_listing(self.agent, &mut response).await?;
        } else if !(self.is_small() && self.message().is_notification()) {
            return await_first_message(response).await;
        }
        Ok(response)
    }

    fn open_session(&self, upstream: &Upstream<'_>, reply_headers: &mut HeaderMap) {
        if let Some(id) = reply_headers.get_mut(SESSION_ID)
            && self.is_small()
            && self.message().method() == "initialize"
            && let Some(initialize) = self.request.body.bytes()
        {
            *id = self.routing.sessions.open(self.agent, upstream.skill.url(), id, initialize);
        }
    }

    fn is_small(&self) -> bool {
        self.request.body.bytes().is_some_and(|body| body.len() <= MAX_SMALL_REQUEST_BYTES)
    }

    fn message(&self) -> &Message {
        self.message.get_or_init(|| Message::of(self.request))
    }
}

/// A message of the router's own, on behalf of the caller of `request`.
fn post(request: &RoutedRequest, method: &'static str, body: Bytes) -> RoutedRequest {
    let mut post = request.derived(Method::POST, request.rest.clone(), body);
    let headers = &mut post.headers;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // Revision 2026-07-28 repeats the method and the tool's name in headers, and checks them.
    headers.remove("mcp-name");
    if let Some(named) = headers.get_mut("mcp-method") {
        *named = HeaderValue::from_static(method);
    }
    post
}

/// Servers send the head of a reply before the tool has run. Until a message follows it, the reply
/// has not begun for the caller, and the call can still be repeated.
async fn await_first_message(
    mut response: Response<Incoming>,
) -> Result<Response<Incoming>, Failed> {
    let has_message = match read_ahead(&mut response, |_| Some(())).await {
        Ok(message) => message.is_some(),
        // Unless the call is repeated, its client needs the start of the stream to resume it.
        Err(failure) if is_event_stream(response.headers()) && is_resumable(response.body()) => {
            return Err(Failed { failure, response: Some(Box::new(response)) });
        }
        Err(failure) => return Err(failure.into()),
    };
    let body = response.body();
    if !has_message
        && response.status() == StatusCode::OK
        && is_event_stream(response.headers())
        && body.has_arrived()
        && !is_resumable(body)
    {
        return Err(Failure::new(Outcome::ServerError, "the stream ended without an answer").into());
    }
    Ok(response)
}

/// Whether the events of a stream have ids, with which a client resumes it by itself.
fn is_resumable(stream: &Incoming) -> bool {
    stream.held().split(|byte| matches!(byte, b'\n' | b'\r')).any(|line| line.starts_with(b"id:"))
}

fn resume_key_of(request: &RoutedRequest) -> Option<Digest> {
    let event_id = request.headers.get(LAST_EVENT_ID).filter(|_| request.method == Method::GET)?;
    Some(resume_key(request.headers.get(SESSION_ID), event_id.as_bytes()))
}

/// Only a call for credentials reaches the client, which can do nothing about any other refusal.
fn check_resumed(response: Response<Incoming>) -> Result<Response<Incoming>, Failed> {
    check_optional(response).map_err(|failed| match failed.failure.outcome {
        Outcome::Unauthorized => failed,
        _ => failed.failure.into(),
    })
}

/// A server need not offer `GET` or `DELETE`, so turning one down casts no doubt on its address.
fn check_optional(response: Response<Incoming>) -> Result<Response<Incoming>, Failed> {
    if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
        return Err(Failed::by_reply(Outcome::AppError, response));
    }
    check_status(response)
}

/// The specification has a server answer 404 for a session that it does not know. Many answer 400.
fn has_lost_session(failed: &Failed) -> bool {
    let Some(response) = &failed.response else { return false };
    let error = response.extensions().get::<RpcError>();
    match response.status() {
        StatusCode::NOT_FOUND => !error.is_some_and(RpcError::is_unknown_method),
        StatusCode::BAD_REQUEST => error.is_some_and(RpcError::is_about_session),
        _ => false,
    }
}
