//! From a client's bytes to a message, or to the JSON-RPC error that answers them.
//!
//! rmcp ignores some malformed frames, and takes a known method with wrong parameters for an unknown one.

use std::fmt::{self, Display};

use rmcp::model::{CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode};
use rmcp::model::{InitializeRequestParams, JsonObject, PaginatedRequestParams, RequestId};
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize as _, Deserializer as _};
use serde_json::{Value, json};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// An error may quote the value that it is about.
const MAX_REASON_BYTES: usize = 512;

/// The error that answers a malformed frame.
pub(super) struct Rejection {
    /// `None` if it could not be read.
    id: Option<RequestId>,
    code: ErrorCode,
    reason: String,
}

impl Rejection {
    fn new(id: Option<RequestId>, code: ErrorCode, reason: impl Display) -> Self {
        let reason = crate::reply::cut_text(&reason.to_string(), MAX_REASON_BYTES).to_owned();
        Self { id, code, reason }
    }

    /// For a frame that begins with `start`, and is over `max_bytes`.
    pub(super) fn too_long(start: &[u8], max_bytes: usize) -> Self {
        let mut id = None;
        // It fails where the frame was cut, and has found the id if that came first.
        _ = serde_json::Deserializer::from_slice(start).deserialize_map(FindId(&mut id));
        let reason = format!("a message has at most {} MiB", max_bytes >> 20);
        Self::new(id, ErrorCode::INVALID_REQUEST, reason)
    }

    pub(super) fn to_json(&self) -> Value {
        json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": self.code, "message": self.reason}})
    }
}

/// `None` for a frame that needs nothing done, and that JSON-RPC forbids to answer: a notification
/// with wrong parameters, or a response, since this server asks nothing.
pub(super) fn read(frame: &[u8]) -> Result<Option<ClientJsonRpcMessage>, Rejection> {
    let frame = frame.strip_prefix(BYTE_ORDER_MARK).unwrap_or(frame);
    let json: Value = serde_json::from_slice(frame).map_err(|error| {
        Rejection::new(None, ErrorCode::PARSE_ERROR, format_args!("it is not JSON: {error}"))
    })?;
    let id = RequestId::deserialize(&json["id"]).ok();
    let invalid = |reason| Rejection::new(id.clone(), ErrorCode::INVALID_REQUEST, reason);

    let fields = match &json {
        Value::Object(fields) => fields,
        Value::Array(_) => return Err(invalid("batches are not supported")),
        _ => return Err(invalid("a message is a JSON object")),
    };
    let has = |name| fields.contains_key(name);
    if !has("method") && (has("result") || has("error")) {
        return Ok(None);
    }
    if json["jsonrpc"] != "2.0" {
        return Err(invalid("`jsonrpc` has to be \"2.0\""));
    }
    let Some(method) = json["method"].as_str() else {
        return Err(invalid("`method` has to be a string"));
    };
    if id.is_none() && has("id") {
        return Err(invalid("`id` has to be a string or an integer"));
    }

    let message = ClientJsonRpcMessage::deserialize(&json);
    if id.is_none() {
        return Ok(message.ok());
    }
    let wrong_params = |reason: &dyn Display| {
        let reason = format!("the params of {method} are wrong: {reason}");
        Rejection::new(id.clone(), ErrorCode::INVALID_PARAMS, reason)
    };
    match message {
        Ok(ClientJsonRpcMessage::Request(request)) => {
            if matches!(request.request, ClientRequest::CustomRequest(_)) {
                check_params(method, &json["params"]).map_err(|reason| wrong_params(&reason))?;
            }
            Ok(Some(ClientJsonRpcMessage::Request(request)))
        }
        Ok(_) | Err(_) => {
            Err(wrong_params(&"they have to be an object, with an object as `_meta`"))
        }
    }
}

/// Says what is wrong with `params`, if `method` is one of those that are served.
fn check_params(method: &str, params: &Value) -> Result<(), String> {
    fn check<T: DeserializeOwned>(params: &Value) -> Result<(), String> {
        let read = serde_path_to_error::deserialize::<_, T>(params);
        read.map(drop).map_err(|error| error.to_string())
    }
    let is_modern = params["_meta"].get("io.modelcontextprotocol/protocolVersion").is_some();
    match method {
        // Revision 2026-07-28 has no such method.
        "initialize" if !is_modern => check::<InitializeRequestParams>(params),
        "tools/call" => check::<CallToolRequestParams>(params),
        "tools/list" => check::<PaginatedRequestParams>(params),
        "ping" | "server/discover" => check::<JsonObject>(params),
        _ => Ok(()),
    }
}

struct FindId<'a>(&'a mut Option<RequestId>);

impl<'de> Visitor<'de> for FindId<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            if name == "id" {
                *self.0 = Some(fields.next_value()?);
                break;
            }
            fields.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
