//! An MCP server that can be asked what it offers, in either era of the protocol.
//!
//! ```
//! use agent_locus_lab::{Lab, mcp::{Era, McpServer}};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), agent_locus_lab::Error> {
//! let lab = Lab::start().await?;
//! let server = McpServer::new("notes", Era::Modern).tools(["read", "write"]).page_size(1);
//! server.serve(lab.web(), "https://shop.test/mcp")?;
//! # Ok(())
//! # }
//! ```

use http::Method;
use serde_json::{Value, json};

use crate::{Error, HttpRequest, Response, Web};

const MODERN_VERSION: &str = "2026-07-28";
const LEGACY_VERSION: &str = "2025-11-25";
const SESSION: &str = "lab-session";
const METHOD_NOT_FOUND: i32 = -32601;
const HEADER_MISMATCH: i32 = -32020;

/// How a server is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2026-07-28: `server/discover`, and requests that each stand alone.
    Modern,
    /// 2025-11-25: `initialize`, and then a session.
    Legacy,
}

/// A server over streamable HTTP. It lists its tools, prompts and resources, and runs none.
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServer {
    name: String,
    era: Era,
    tools: Vec<Value>,
    prompts: Vec<Value>,
    resources: Vec<Value>,
    page_size: usize,
    streams: bool,
    token: Option<String>,
    ttl_ms: u64,
    cache_scope: &'static str,
}

impl McpServer {
    /// An open server that offers nothing, answers in JSON, and may be cached for a minute.
    pub fn new(name: &str, era: Era) -> Self {
        Self {
            name: name.into(),
            era,
            tools: Vec::new(),
            prompts: Vec::new(),
            resources: Vec::new(),
            page_size: usize::MAX,
            streams: false,
            token: None,
            ttl_ms: 60_000,
            cache_scope: "public",
        }
    }

    /// Offers tools by these names.
    pub fn tools(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}});
        Self { tools: each(names, tool), ..self }
    }

    /// Offers prompts by these names.
    pub fn prompts(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { prompts: each(names, |name| json!({"name": name})), ..self }
    }

    /// Offers resources by these names.
    pub fn resources(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let resource = |name: &str| json!({"name": name, "uri": format!("lab:///{name}")});
        Self { resources: each(names, resource), ..self }
    }

    /// Cuts its lists into pages. With a size of zero they never end.
    pub fn page_size(self, page_size: usize) -> Self {
        Self { page_size, ..self }
    }

    /// Answers with server-sent events.
    pub fn streaming(self) -> Self {
        Self { streams: true, ..self }
    }

    /// Answers 401 to any request without this bearer token.
    pub fn requiring(self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets the `ttlMs` of a modern server's results.
    pub fn ttl_ms(self, ttl_ms: u64) -> Self {
        Self { ttl_ms, ..self }
    }

    /// Gives a modern server's results the `cacheScope` `private`.
    pub fn private(self) -> Self {
        Self { cache_scope: "private", ..self }
    }

    /// Answers at `url` from now on.
    pub fn serve(self, web: &Web, url: &str) -> Result<(), Error> {
        web.handle(url, move |request| self.answer(request))
    }

    fn answer(&self, request: &HttpRequest) -> Response {
        let presented = request.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        if self.token.is_some() && presented != self.token.as_deref() {
            let metadata = format!("https://{}/.well-known/oauth-protected-resource", request.host);
            let challenge = format!("Bearer resource_metadata=\"{metadata}\"");
            return Response::new(401).header("www-authenticate", &challenge);
        }
        if request.method != Method::POST {
            return Response::new(405);
        }
        let Ok(message @ Value::Object(_)) = serde_json::from_slice(&request.body) else {
            return Response::new(400);
        };
        let (id, method) = (&message["id"], message["method"].as_str().unwrap_or_default());
        if id.is_null() {
            return Response::new(202);
        }
        let info = json!({"name": self.name, "version": "1.0.0"});
        let capabilities = json!({"tools": {}, "prompts": {}, "resources": {}});
        let result = match (self.era, method) {
            (Era::Modern, _) if request.header("mcp-method") != Some(method) => {
                return error(id, HEADER_MISMATCH, "Mcp-Method does not match").status(400);
            }
            (Era::Modern, "server/discover") => json!({
                "supportedVersions": [MODERN_VERSION],
                "capabilities": capabilities,
                "_meta": {"io.modelcontextprotocol/serverInfo": info},
            }),
            (Era::Legacy, "initialize") => json!({
                "protocolVersion": LEGACY_VERSION,
                "capabilities": capabilities,
                "serverInfo": info,
            }),
            (Era::Legacy, _) if request.header("mcp-session-id") != Some(SESSION) => {
                return Response::ok("text/plain", "no session").status(400);
            }
            (_, "tools/list") => self.page("tools", &self.tools, &message),
            (_, "prompts/list") => self.page("prompts", &self.prompts, &message),
            (_, "resources/list") => self.page("resources", &self.resources, &message),
            _ => return error(id, METHOD_NOT_FOUND, "no such method"),
        };
        self.reply(id, result)
    }

    fn page(&self, key: &str, all: &[Value], message: &Value) -> Value {
        let cursor = message["params"]["cursor"].as_str().and_then(|it| it.parse().ok());
        let start: usize = cursor.unwrap_or_default();
        let mut page =
            json!({key: all.iter().skip(start).take(self.page_size).collect::<Vec<_>>()});
        let end = start.saturating_add(self.page_size);
        if end < all.len() {
            page["nextCursor"] = end.to_string().into();
        }
        page
    }

    fn reply(&self, id: &Value, mut result: Value) -> Response {
        if self.era == Era::Modern {
            result["resultType"] = "complete".into();
            result["ttlMs"] = self.ttl_ms.into();
            result["cacheScope"] = self.cache_scope.into();
        }
        let message = json!({"jsonrpc": "2.0", "id": id, "result": result});
        let response = match self.streams {
            true => Response::ok("text/event-stream", format!("data: {message}\n\n")),
            false => Response::json(message),
        };
        match self.era {
            Era::Modern => response,
            Era::Legacy => response.header("mcp-session-id", SESSION),
        }
    }
}

fn each(names: impl IntoIterator<Item: AsRef<str>>, make: impl Fn(&str) -> Value) -> Vec<Value> {
    names.into_iter().map(|name| make(name.as_ref())).collect()
}

fn error(id: &Value, code: i32, message: &str) -> Response {
    Response::json(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
}
