//! A2A's requests in versions 0.3 and 1.0, over JSON-RPC and over HTTP+JSON.

use agent_locus_core::{Binding, Endpoint};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(in crate::call) fn can_speak_to(endpoint: &Endpoint) -> bool {
    endpoint.binding.as_ref().is_none_or(|it| [Binding::JSON_RPC, Binding::HTTP_JSON].contains(it))
}

pub(super) struct Dialect {
    pub(super) is_version_1: bool,
    pub(super) is_rest: bool,
    tenant: Option<String>,
    url: String,
}

impl Dialect {
    /// For `endpoint`, which the route at `url` leads to. Without a version, it is called as 0.3.
    pub(super) fn of(endpoint: &Endpoint, url: String) -> Self {
        let version = endpoint.protocol_version.as_deref();
        Self {
            is_version_1: version.is_some_and(|it| !it.starts_with("0.")),
            is_rest: endpoint.binding == Some(Binding::HTTP_JSON),
            tenant: endpoint.tenant.as_deref().filter(|it| !it.is_empty()).map(str::to_owned),
            url,
        }
    }

    pub(super) fn send_message(
        &self,
        arguments: &Map<String, Value>,
    ) -> http::Result<Request<String>> {
        let text = arguments.get("message");
        let data = arguments.get("data");
        let id = format!("{:032x}", fastrand::u128(..));
        let mut message = match (self.is_version_1, self.is_rest) {
            (true, _) => {
                let parts = [Some(json!({"text": text})), data.map(|it| json!({"data": it}))];
                json!({"messageId": id, "role": "ROLE_USER", "parts": list(parts)})
            }
            (false, true) => {
                let data = data.map(|it| json!({"data": {"data": it}}));
                let parts = [Some(json!({"text": text})), data];
                json!({"messageId": id, "role": "ROLE_USER", "content": list(parts)})
            }
            (false, false) => {
                let data = data.map(|it| json!({"kind": "data", "data": it}));
                let parts = [Some(json!({"kind": "text", "text": text})), data];
                json!({"kind": "message", "messageId": id, "role": "user", "parts": list(parts)})
            }
        };
        for (argument, field) in [("task_id", "taskId"), ("context_id", "contextId")] {
            if let Some(value) = arguments.get(argument) {
                message[field] = value.clone();
            }
        }
        let params = json!({"message": message});
        if self.is_rest {
            return self.request(Method::POST, &self.rest_url("message:send"), params.to_string());
        }
        self.json_rpc(if self.is_version_1 { "SendMessage" } else { "message/send" }, params)
    }

    pub(super) fn get_task(&self, id: &str) -> http::Result<Request<String>> {
        if self.is_rest {
            let url = self.rest_url(&format!("tasks/{}", utf8_percent_encode(id, ESCAPED)));
            return self.request(Method::GET, &url, String::new());
        }
        self.json_rpc(if self.is_version_1 { "GetTask" } else { "tasks/get" }, json!({"id": id}))
    }

    fn json_rpc(&self, method: &str, mut params: Value) -> http::Result<Request<String>> {
        if let Some(tenant) = self.tenant.as_deref().filter(|_| self.is_version_1) {
            params["tenant"] = tenant.into();
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.request(Method::POST, &self.url, body.to_string())
    }

    fn rest_url(&self, path: &str) -> String {
        let Self { url, tenant, .. } = self;
        match tenant {
            _ if !self.is_version_1 => format!("{url}/v1/{path}"),
            Some(tenant) => format!("{url}/{}/{path}", utf8_percent_encode(tenant, ESCAPED)),
            None => format!("{url}/{path}"),
        }
    }

    fn request(&self, method: Method, url: &str, body: String) -> http::Result<Request<String>> {
        let mut request =
            Request::builder().method(method).uri(url).header(ACCEPT, "application/json");
        if !body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        if self.is_version_1 {
            request = request.header("a2a-version", "1.0");
        }
        request.body(body)
    }
}

fn list(parts: [Option<Value>; 2]) -> Value {
    parts.into_iter().flatten().collect()
}
