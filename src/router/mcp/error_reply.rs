//! The router's errors as JSON-RPC errors.
//!
//! MCP clients shut down for good on a failed `POST`, and some wait for ever on a stream that is cut.
//! A JSON-RPC error is the one thing that they all survive and show.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{PROTOCOL_VERSION, SESSION_ID, sse};
use crate::router::request::RoutedRequest;
use crate::router::{Body, Error};

/// JSON-RPC's "Internal error". The Python SDK takes the codes from -32000 for the end of its connection.
const CODE: i32 = -32603;

/// The way to answer one call with an error.
pub(in crate::router) struct ErrorReply {
    id: Value,
}

impl ErrorReply {
    /// `None` unless `request` is a call by an MCP client whose handshake is over.
    pub(in crate::router) fn to(request: &RoutedRequest) -> Option<Self> {
        #[derive(Deserialize)]
        struct Call {
            id: Value,
            method: String,
        }
        let headers = &request.headers;
        if !headers.contains_key(PROTOCOL_VERSION) && !headers.contains_key(SESSION_ID) {
            return None;
        }
        // Over HTTP+SSE a client reads only the status, and would wait on its stream for an answer.
        if sse::token_in(request).is_some() {
            return None;
        }
        let Call { id, method } = serde_json::from_slice(request.body.bytes()?).ok()?;
        (!matches!(method.as_str(), "initialize" | "server/discover")).then_some(Self { id })
    }

    pub(in crate::router) fn response(&self, error: &Error) -> Response<Body> {
        response("application/json", Body::about(error, self.message(error).to_string()))
    }

    /// The same for a `GET`, whose reply has to be an event stream.
    pub(super) fn stream(&self, error: &Error) -> Response<Body> {
        response("text/event-stream", Body::about(error, self.event(error)))
    }

    pub(super) fn event(&self, error: &Error) -> String {
        format!("event: message\ndata: {}\n\n", self.message(error))
    }

    fn message(&self, error: &Error) -> Value {
        let data = json!({ "kind": error.kind().as_str() });
        let error = json!({ "code": CODE, "message": error.to_string(), "data": data });
        json!({ "jsonrpc": "2.0", "id": self.id, "error": error })
    }
}

fn response(media_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}
