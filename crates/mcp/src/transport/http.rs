//! Any number of clients over streamable HTTP.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use agent_locus::Locus;
use agent_locus::router::Router;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt as _, Full};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

use super::frame::{self, Rejection};
use crate::server::Server;

/// Less than on standard input, since other clients wait while a message is parsed.
const MAX_FRAME_BYTES: usize = 4 << 20;

type Reply = Response<BoxBody<Bytes, Infallible>>;

/// The tools over streamable HTTP, for one tenant.
///
/// It keeps no session with its clients, and opens no stream. Its sessions with other servers are shared
/// by all of its clients. Whoever listens has to check `Host` and `Origin`, and to authenticate.
pub struct HttpServer {
    server: Arc<Server>,
    service: StreamableHttpService<Arc<Server>, NeverSessionManager>,
}

impl HttpServer {
    /// Serves the tenant of `locus`, whose agents are called through `router`.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn new(locus: Locus, router: Router) -> Self {
        let server = Arc::new(Server::new(locus, router));
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_FRAME_BYTES)
            .disable_allowed_hosts()
            .disable_allowed_origins();
        let shared = Arc::clone(&server);
        let service =
            StreamableHttpService::new(move || Ok(Arc::clone(&shared)), Arc::default(), config);
        Self { server, service }
    }

    /// Answers one request, unless its body cannot be read. Dropping the future cancels the call.
    pub async fn handle<B: Body<Data = Bytes>>(
        &self,
        request: Request<B>,
    ) -> Result<Reply, B::Error> {
        let (head, body) = request.into_parts();
        let mut body = pin!(body);
        let mut message = Vec::new();
        while let Some(frame) = body.frame().await {
            message.extend_from_slice(&frame?.into_data().unwrap_or_default());
            if message.len() > MAX_FRAME_BYTES {
                let rejection = Rejection::too_long(&message, MAX_FRAME_BYTES);
                return Ok(rejected(StatusCode::PAYLOAD_TOO_LARGE, &rejection));
            }
        }
        if head.method == Method::POST {
            match frame::read(&message) {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(reply(StatusCode::ACCEPTED, String::new())),
                Err(rejection) => return Ok(rejected(StatusCode::BAD_REQUEST, &rejection)),
            }
        }
        Ok(self.service.handle(Request::from_parts(head, Full::<Bytes>::from(message))).await)
    }

    /// Closes its sessions with other servers. One that a call is still using closes after that call.
    pub async fn close(&self) {
        self.server.remotes.close().await;
    }
}

fn rejected(status: StatusCode, rejection: &Rejection) -> Reply {
    let mut response = reply(status, rejection.to_json().to_string());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn reply(status: StatusCode, body: String) -> Reply {
    let mut response = Response::new(Full::<Bytes>::from(body).boxed());
    *response.status_mut() = status;
    response
}
