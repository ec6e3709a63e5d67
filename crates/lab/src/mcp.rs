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

use std::collections::HashMap;

use http::Method;
use serde_json::{Value, json};

use crate::{Error, HttpRequest, Response, Web};

const MODERN_VERSION: &str = "2026-07-28";
const LEGACY_VERSION: &str = "2025-11-25";
const SESSION: &str = "lab-session";
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const HEADER_MISMATCH: i32 = -32020;

/// How a server is spoken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2026-07-28: `server/discover`, and requests that each stand alone.
    Modern,
    /// 2025-11-25: `initialize`, and then a session.
    Legacy,
}

/// A server over streamable HTTP.
///
/// Its tools and prompts answer with their arguments, and its resources with their URI. Three tools
/// differ, if it has them: `fail` reports an error, `hang` never answers, and `route` needs its
/// argument `region` in a header too.
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServer {
    name: String,
    era: Era,
    instructions: Option<String>,
    tools: Vec<Value>,
    prompts: Vec<Value>,
    resources: Vec<Value>,
    page_size: usize,
    streams: bool,
    content_type: Option<String>,
    token: Option<String>,
    ttl_ms: u64,
    cache_scope: &'static str,
    /// By method.
    replaced: HashMap<String, Replacement>,
}

/// What a method answers in place of its own reply.
#[derive(Clone, Debug)]
enum Replacement {
    Http(Response),
    Error(i32),
    /// The result for no cursor, and then for each cursor.
    Pages(Value, HashMap<String, Value>),
}

impl McpServer {
    /// An open server that offers nothing, answers in JSON, and may be cached for a minute.
    pub fn new(name: &str, era: Era) -> Self {
        Self {
            name: name.into(),
            era,
            instructions: None,
            tools: Vec::new(),
            prompts: Vec::new(),
            resources: Vec::new(),
            page_size: usize::MAX,
            streams: false,
            content_type: None,
            token: None,
            ttl_ms: 60_000,
            cache_scope: "public",
            replaced: HashMap::new(),
        }
    }

    /// Tells clients how to use it.
    pub fn instructions(self, text: &str) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Offers tools by these names.
    pub fn tools(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let tool = |name: &str| {
            let mut schema = json!({"type": "object"});
            if name == "route" {
                schema["properties"] =
                    json!({"region": {"type": "string", "x-mcp-header": "Region"}});
            }
            json!({"name": name, "inputSchema": schema})
        };
        Self { tools: each(names, tool), ..self }
    }

    /// Offers these tools, each written as in `tools/list`.
    pub fn described_tools(self, tools: impl IntoIterator<Item = Value>) -> Self {
        Self { tools: tools.into_iter().collect(), ..self }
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

    /// Answers `method`, which may be a notification, with `response`.
    pub fn responding(mut self, method: &str, response: Response) -> Self {
        self.replaced.insert(method.into(), Replacement::Http(response));
        self
    }

    /// Answers `method` with a JSON-RPC error.
    pub fn failing(mut self, method: &str, code: i32) -> Self {
        self.replaced.insert(method.into(), Replacement::Error(code));
        self
    }

    /// Answers `method` with `result`, however flawed that is.
    pub fn returning(self, method: &str, result: Value) -> Self {
        self.paging(method, result, [])
    }

    /// Answers `method` with `first`, or with the one of `later` whose cursor it is sent.
    /// Any other cursor is an error.
    pub fn paging<'a>(
        mut self,
        method: &str,
        first: Value,
        later: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Self {
        let later = later.into_iter().map(|(cursor, page)| (cursor.to_owned(), page)).collect();
        self.replaced.insert(method.into(), Replacement::Pages(first, later));
        self
    }

    /// Labels its results with this `Content-Type`, whatever they are.
    pub fn labelled(self, content_type: &str) -> Self {
        Self { content_type: Some(content_type.into()), ..self }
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
        let id = &message["id"];
        let method = message["method"].as_str().unwrap_or_default();
        if let Some(replacement) = self.replaced.get(method) {
            return self.replace(replacement, &message);
        }
        if id.is_null() {
            return Response::new(202);
        }
        let info = json!({"name": self.name, "version": "1.0.0"});
        let capabilities = json!({"tools": {}, "prompts": {}, "resources": {}});
        let params = &message["params"];
        let mut result = match (self.era, method) {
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
            (_, "tools/call") if has(&self.tools, "name", params) => {
                return self.call(id, params, request);
            }
            (_, "prompts/get") if has(&self.prompts, "name", params) => {
                json!({"messages": [{"role": "user", "content": echo(params)}]})
            }
            (_, "resources/read") if has(&self.resources, "uri", params) => {
                let uri = &params["uri"];
                json!({"contents": [{"uri": uri, "text": uri}, {"uri": uri, "blob": "AAEC"}]})
            }
            (_, "tools/call" | "prompts/get" | "resources/read") => {
                return error(id, INVALID_PARAMS, "no such name");
            }
            _ => return error(id, METHOD_NOT_FOUND, "no such method"),
        };
        if let (Some(text), "initialize" | "server/discover") = (&self.instructions, method) {
            result["instructions"] = json!(text);
        }
        self.reply(id, result)
    }

    fn replace(&self, replacement: &Replacement, message: &Value) -> Response {
        let id = &message["id"];
        match (replacement, message["params"]["cursor"].as_str()) {
            (Replacement::Http(response), _) => response.clone(),
            (Replacement::Error(code), _) => error(id, *code, "it has gone wrong"),
            (Replacement::Pages(first, _), None) => self.reply(id, first.clone()),
            (Replacement::Pages(_, later), Some(cursor)) => match later.get(cursor) {
                Some(page) => self.reply(id, page.clone()),
                None => error(id, INVALID_PARAMS, "no such cursor"),
            },
        }
    }

    fn call(&self, id: &Value, params: &Value, request: &HttpRequest) -> Response {
        let is_routed =
            request.header("mcp-param-region") == params["arguments"]["region"].as_str();
        match params["name"].as_str().unwrap_or_default() {
            "hang" => Response::ok("text/event-stream", ": working\n\n").stalled(),
            "route" if self.era == Era::Modern && !is_routed => {
                error(id, HEADER_MISMATCH, "Mcp-Param-Region does not match").status(400)
            }
            name => self.reply(id, json!({"content": [echo(params)], "isError": name == "fail"})),
        }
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
        let mut response = if self.streams {
            Response::ok("text/event-stream", format!("data: {message}\n\n"))
        } else {
            Response::json(message)
        };
        if let Some(content_type) = &self.content_type {
            response = response.header("content-type", content_type);
        }
        match self.era {
            Era::Modern => response,
            Era::Legacy => response.header("mcp-session-id", SESSION),
        }
    }
}

fn each(names: impl IntoIterator<Item: AsRef<str>>, make: impl Fn(&str) -> Value) -> Vec<Value> {
    names.into_iter().map(|name| make(name.as_ref())).collect()
}

fn has(offered: &[Value], key: &str, params: &Value) -> bool {
    offered.iter().any(|item| item[key] == params[key])
}

fn echo(params: &Value) -> Value {
    json!({"type": "text", "text": params["arguments"].to_string()})
}

fn error(id: &Value, code: i32, message: &str) -> Response {
    Response::json(json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
}
