//! A2A's extended card: what an agent shows to a caller who has logged in.

use agent_locus_core::{Agent, Binding, Endpoint, Problem, ProblemKind};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::Url;

use super::card_in;
use crate::fetch::Rules;
use crate::sources::json;
use crate::walk::Walk;

/// Each version has its own place for the flag.
const FLAGS: [&str; 5] = [
    "/capabilities/extendedAgentCard",
    "/capabilities/extended_agent_card",
    "/supportsAuthenticatedExtendedCard",
    "/supports_authenticated_extended_card",
    "/supportsExtendedAgentCard",
];

/// One way to ask for the card.
struct Call {
    url: Url,
    /// The JSON-RPC request, if it is no plain GET.
    rpc: Option<Value>,
    version_header: Option<&'static str>,
}

/// What `read` makes of the extended card, if `public` offers one and we have a credential for it.
pub(super) async fn card<T>(
    walk: &Walk<'_>,
    public: &Agent,
    read: impl FnOnce(&Bytes, &Url) -> Result<T, Problem>,
) -> Result<Option<T>, Problem> {
    let mut calls = public.endpoints.iter().filter_map(|endpoint| Call::to(endpoint, public));
    let Some(call) =
        calls.find(|call| walk.authenticates(&call.url)).filter(|_| is_flagged(public))
    else {
        return Ok(None);
    };
    let card = call.make(walk).await.and_then(|body| read(&body, &call.url));
    card.map(Some).map_err(|it| it.about(format_args!("the extended card of {}", public.name)))
}

fn is_flagged(agent: &Agent) -> bool {
    let card = agent.document.as_ref().and_then(|it| card_in(it.body.as_ref()?).ok());
    card.is_some_and(|card| FLAGS.iter().any(|flag| card.pointer(flag) == Some(&Value::Bool(true))))
}

impl Call {
    /// `None` for a binding that is not plain HTTP, such as gRPC.
    fn to(endpoint: &Endpoint, agent: &Agent) -> Option<Self> {
        let dialect = agent.dialect.as_deref().and_then(|it| it.strip_prefix("a2a-"));
        let version = endpoint.protocol_version.as_deref().or(dialect)?;
        let (url, binding) = (endpoint.parsed()?, endpoint.binding.as_ref()?);
        let (is_rpc, tenant) = (*binding == Binding::JSON_RPC, endpoint.tenant.as_deref());
        if !is_rpc && *binding != Binding::HTTP_JSON {
            return None;
        }
        let request = |method| json!({"jsonrpc": "2.0", "id": 1, "method": method});
        let beneath = |segments: &[&str]| {
            let mut url = url.clone();
            url.path_segments_mut().ok()?.pop_if_empty().extend(segments);
            Some(url)
        };
        let (url, rpc) = match (version, is_rpc) {
            ("0.1" | "0.2", _) => (url.join("agent/authenticatedExtendedCard").ok()?, None),
            ("0.3", true) => (url, Some(request("agent/getAuthenticatedExtendedCard"))),
            ("0.3", false) => (beneath(&["v1", "card"])?, None),
            (_, true) => {
                let mut request = request("GetExtendedAgentCard");
                request["params"] = tenant.map_or(json!({}), |tenant| json!({"tenant": tenant}));
                (url, Some(request))
            }
            (_, false) => (beneath(&[tenant.as_slice(), &["extendedAgentCard"]].concat())?, None),
        };
        Some(Self { url, rpc, version_header: (!version.starts_with("0.")).then_some("1.0") })
    }

    async fn make(&self, walk: &Walk<'_>) -> Result<Bytes, Problem> {
        let client = walk.client_for(&self.url).await?;
        let mut request = match &self.rpc {
            Some(rpc) => {
                let request = client.post(self.url.clone());
                request.header(CONTENT_TYPE, "application/json").body(rpc.to_string())
            }
            None => client.get(self.url.clone()),
        };
        if let Some(version) = self.version_header {
            request = request.header("A2A-Version", version);
        }
        let body = walk.send(&self.url, request, Rules::DOCUMENT).await?;
        if self.rpc.is_none() {
            return Ok(body);
        }
        // The error's text is left out: a server may quote the credential in it.
        let reply = json::parse(&body)?;
        reply.get("result").map(|card| card.to_string().into()).ok_or_else(|| {
            let code = reply["error"]["code"].as_i64().unwrap_or_default();
            Problem::new(ProblemKind::Http, format!("the agent answered JSON-RPC error {code}"))
        })
    }
}
