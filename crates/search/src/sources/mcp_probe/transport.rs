//! The HTTP side of a session. rmcp's own hides statuses and redirects, and refuses mislabelled replies.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus_core::{Problem, ProblemKind};
use agent_locus_net::parse::budget::Budget;
use agent_locus_net::parse::offload::ParserQueues;
use agent_locus_net::{Network, internal};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt as _};
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::request::Builder;
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use parking_lot::Mutex;
use reqwest::{Client, Response};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::http_header::{HEADER_LAST_EVENT_ID, HEADER_SESSION_ID};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::{Value, json};
use sse_stream::Sse;
use url::Url;

use super::body::{Body, BodyKind, is_labelled, is_sse_greeting};
use super::error::{McpError, REPLY_TOO_LONG};
use super::repair::{parse_json, repair};
use super::sender::Sender;
use crate::sources::malformed;

const EVENT_STREAM: &str = "text/event-stream";
/// Servers have no common code for an unknown session. These are the official SDKs' words.
const ABOUT_SESSION: [&str; 3] = ["session", "not initialized", "unsupported protocol version"];

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type TransportError = StreamableHttpError<McpError>;

/// Clones share their state.
#[derive(Clone)]
pub(super) struct HttpTransport {
    sender: Sender,
    network: Network,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    has_session_id: bool,
    /// The session in which a tool call has been answered with 404.
    expired_session: Option<Arc<str>>,
    /// How `notifications/initialized` failed. rmcp reports only that the transport has closed.
    notification_error: Option<McpError>,
}

impl HttpTransport {
    pub(super) fn new(sender: Sender, network: Network) -> Self {
        Self { sender, network, state: Arc::default() }
    }

    pub(super) fn take_notification_error(&self) -> Option<McpError> {
        self.state.lock().notification_error.take()
    }

    /// Whether a tool call has found its session gone. A router would have restored it.
    pub(super) fn has_lost_session(&self) -> bool {
        matches!(self.sender, Sender::Direct(_)) && self.state.lock().expired_session.is_some()
    }

    pub(super) fn has_session_id(&self) -> bool {
        self.state.lock().has_session_id
    }

    async fn send(&self, request: Builder, body: String) -> Result<Response, McpError> {
        let request = request.body(body).map_err(|error| {
            McpError::Other(malformed(format!("the request cannot be written: {error}")))
        })?;
        self.sender.send(&self.network, request).await
    }

    /// A server that does not know a notification loses nothing by rejecting it.
    async fn notify(&self, request: Builder, body: String) -> Result<(), McpError> {
        let error = match self.send(request, body).await {
            Ok(response) if matches!(response.status().as_u16(), 200..=299 | 400) => return Ok(()),
            Ok(response) => status_error(&response),
            Err(error) => error,
        };
        self.state.lock().notification_error = Some(error.clone());
        Err(error)
    }
}

impl StreamableHttpClient for HttpTransport {
    type Error = McpError;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, TransportError> {
        let json = serde_json::to_value(&message)?;
        self.state.lock().has_session_id = session.is_some();
        let request = begin(Method::POST, &uri, session.as_deref(), headers)
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json");
        let (ClientJsonRpcMessage::Request(_), Some(method)) = (&message, json["method"].as_str())
        else {
            self.notify(request, json.to_string()).await.map_err(TransportError::Client)?;
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        if session.is_some() && session == self.state.lock().expired_session {
            return Err(TransportError::SessionExpired);
        }

        let response =
            self.send(request, json.to_string()).await.map_err(TransportError::Client)?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            // On `SessionExpired` rmcp opens a new session and repeats the request. A tool may have
            // run before the 404, so only the next request is given that.
            if method != "tools/call" {
                return Err(TransportError::SessionExpired);
            }
            self.state.lock().expired_session = session;
        } else if method == "initialize" {
            self.state.lock().expired_session = None;
        }
        let sent = SentRequest {
            id: json["id"].clone(),
            method: method.into(),
            parsers: self.network.parser_queues().clone(),
        };
        sent.read_reply(response).await.map_err(TransportError::Client)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), TransportError> {
        let request = begin(Method::DELETE, &uri, Some(&session), headers);
        self.send(request, String::new()).await.map(drop).map_err(TransportError::Client)
    }

    /// Only resumes a reply. Nothing here listens for a server's own notifications.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, TransportError> {
        let last_event_id = last_event_id.ok_or(TransportError::ServerDoesNotSupportSse)?;
        let request = begin(Method::GET, &uri, session.as_deref(), headers)
            .header(ACCEPT, EVENT_STREAM)
            .header(HEADER_LAST_EVENT_ID, last_event_id);
        let response = self.send(request, String::new()).await.map_err(TransportError::Client)?;
        match response.status().as_u16() {
            200..=299 => {}
            408 | 429 | 500.. => return Err(TransportError::Client(status_error(&response))),
            // This ends rmcp's attempts.
            _ => return Err(TransportError::ServerDoesNotSupportSse),
        }
        let events = stream::unfold(Body::new(response), |mut body| async move {
            let event = body.next_event().await.ok()??;
            Some((Ok(event), body))
        });
        Ok(events.boxed())
    }
}

fn begin(method: Method, uri: &str, session: Option<&str>, headers: Headers) -> Builder {
    let mut request = Request::builder().method(method).uri(uri);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    match session {
        Some(id) => request.header(HEADER_SESSION_ID, id),
        None => request,
    }
}

/// Whether a GET of `url` opens a stream of the old HTTP+SSE transport.
pub(super) async fn speaks_old_sse(
    network: &Network,
    client: &Client,
    url: &Url,
) -> Result<bool, McpError> {
    let response = network.send(client.get(url.clone()).header(ACCEPT, EVENT_STREAM)).await?;
    if !response.status().is_success() {
        return Err(status_error(&response));
    }
    let mut body = Body::new(response);
    if body.sniff().await? != BodyKind::Events {
        return Ok(false);
    }
    while let Some(event) = body.next_event().await? {
        if event.data.is_some() {
            return Ok(is_sse_greeting(&event));
        }
    }
    Ok(false)
}

fn status_error(response: &Response) -> McpError {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    match location.and_then(|location| response.url().join(location).ok()) {
        Some(to) if response.status().is_redirection() => {
            McpError::Redirect(response.status(), to.into())
        }
        _ => McpError::Status(response.status(), response.headers().clone().into()),
    }
}

/// A request that awaits its reply.
#[derive(Clone)]
struct SentRequest {
    id: Value,
    method: Arc<str>,
    parsers: ParserQueues,
}

impl SentRequest {
    async fn read_reply(self, response: Response) -> Result<StreamableHttpPostResponse, McpError> {
        if !response.status().is_success() {
            let message = self.rpc_error_in(response).await?;
            return Ok(StreamableHttpPostResponse::Json(message, None));
        }
        let session = response.headers().get(HEADER_SESSION_ID).and_then(|id| id.to_str().ok());
        let session = session.map(str::to_owned);
        let mut body = Body::new(response);
        match body.sniff().await? {
            BodyKind::Json => {
                Ok(StreamableHttpPostResponse::Json(self.parse(body).await?, session))
            }
            BodyKind::Events => Ok(StreamableHttpPostResponse::Sse(self.events(body), session)),
            BodyKind::WebPage => Err(McpError::WebPage),
            BodyKind::Unknown => Err(McpError::UnexpectedReply),
        }
    }

    /// MCP sends some JSON-RPC errors with these statuses. Any other status says more than its body.
    async fn rpc_error_in(self, response: Response) -> Result<ServerJsonRpcMessage, McpError> {
        let status = response.status();
        let by_status = status_error(&response);
        let is_handshake = matches!(&*self.method, "initialize" | "server/discover");
        let is_about_session = |text: &str| {
            let text = text.to_ascii_lowercase();
            !is_handshake && ABOUT_SESSION.iter().any(|words| text.contains(words))
        };
        if status == StatusCode::BAD_REQUEST && !is_labelled(&response, "json") {
            let text = Body::new(response).read_to_end().await.unwrap_or_default();
            let is_unknown = is_about_session(&String::from_utf8_lossy(&text));
            return Err(if is_unknown { McpError::UnknownSession } else { by_status });
        }
        if !matches!(status.as_u16(), 400 | 404 | 500) || !is_labelled(&response, "json") {
            return Err(by_status);
        }
        let Ok(ServerJsonRpcMessage::Error(reply)) = self.parse(Body::new(response)).await else {
            return Err(by_status);
        };
        let is_about_session = is_about_session(&reply.error.message);
        match status {
            StatusCode::BAD_REQUEST if is_about_session => Err(McpError::UnknownSession),
            StatusCode::NOT_FOUND if is_about_session => Err(by_status),
            _ => Ok(ServerJsonRpcMessage::Error(reply)),
        }
    }

    async fn parse(self, body: Body) -> Result<ServerJsonRpcMessage, McpError> {
        let parsers = self.parsers.clone();
        let read = move |bytes: &[u8], _: &Budget| {
            let mut json = parse_json(bytes)
                .map_err(|error| malformed(format!("the reply is not valid JSON: {error}")))?;
            if !self.adopt(&mut json) {
                return Ok(None);
            }
            serde_json::from_value(json)
                .map_err(|_| malformed("the reply is not a valid JSON-RPC message"))
        };
        let message = parsers.parse(body.read_to_end().await?, read).await;
        message.map_err(McpError::Other)?.ok_or(McpError::UnexpectedReply)
    }

    fn events(self, body: Body) -> Events {
        let events = stream::unfold(Some((self, body)), |state| async move {
            let (sent, mut body) = state?;
            match sent.next_event(&mut body).await {
                Ok(event) => Some((Ok(event?), Some((sent, body)))),
                Err(McpError::Other(problem)) if problem.kind == ProblemKind::TooLarge => {
                    Some((Ok(sent.too_long(&problem)), None))
                }
                Err(error) => Some((Err(SseError::Body(error.into())), None)),
            }
        });
        events.boxed()
    }

    async fn next_event(&self, body: &mut Body) -> Result<Option<Sse>, McpError> {
        // Some servers on the old transport greet a POST too, and will never answer it.
        let event = body.next_event().await?.filter(|event| !is_sse_greeting(event));
        let Some(mut event) = event else { return Ok(None) };
        if let Some(data) = event.data.take() {
            let sent = self.clone();
            let rewrite = move |bytes: &[u8], _: &Budget| {
                let Ok(mut json) = parse_json(bytes) else { return Ok(None) };
                sent.adopt(&mut json);
                serde_json::to_string(&json).map(Some).map_err(internal)
            };
            event.data =
                self.parsers.parse(Bytes::from(data), rewrite).await.map_err(McpError::Other)?;
        }
        Ok(Some(event))
    }

    /// If `json` is a JSON-RPC response, makes it one that rmcp takes for the reply to this request.
    fn adopt(&self, json: &mut Value) -> bool {
        let Some(fields) = json.as_object_mut() else { return false };
        fields.retain(|_, value| !value.is_null());
        let is_response = fields.contains_key("result") || fields.contains_key("error");
        if !is_response || !fields.contains_key("jsonrpc") {
            return false;
        }
        // It has come in answer to this POST, whichever id the server has put on it.
        fields.insert("id".into(), self.id.clone());
        if let Some(result) = fields.get_mut("result") {
            repair(&self.method, result);
        }
        true
    }

    fn too_long(&self, problem: &Problem) -> Sse {
        let error = json!({"code": REPLY_TOO_LONG, "message": problem.message});
        Sse::default().data(json!({"jsonrpc": "2.0", "id": self.id, "error": error}).to_string())
    }
}
