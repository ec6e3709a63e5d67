//! A2A's extended card: what an agent shows to a caller who has logged in.

use agent_locus_core::{Agent, Binding, Document, Endpoint, Finding, Freshness, Item};
use agent_locus_core::{Problem, ProblemKind, without_secrets};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::Url;

use super::card_in;
use crate::Inspection;
use crate::fetch::Rules;
use crate::sources::a2a::signature::Home;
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

pub(super) struct Extended {
    /// Signed only if both cards are. Its signer is the public card's, so that a pin is the same
    /// with a credential and without.
    pub(super) agent: Agent,
    pub(super) terms: Terms,
}

/// What checking an extended card means for its item.
pub(super) struct Terms {
    freshness: Freshness,
    notes: Vec<Problem>,
    /// Why its keys could not be had.
    failure: Option<Problem>,
}

/// What `read` makes of the extended card, if `public` offers one and we have a credential for it.
pub(super) async fn card(
    walk: &Walk<'_>,
    public: &Agent,
    home: &Home,
    read: impl FnOnce(&Bytes, &Url) -> Result<Inspection, Problem>,
) -> Result<Option<Extended>, Problem> {
    let mut calls = public.endpoints.iter().filter_map(|endpoint| Call::to(endpoint, public));
    let Some(call) =
        calls.find(|call| walk.authenticates(&call.url)).filter(|_| is_flagged(public))
    else {
        return Ok(None);
    };
    let about = |it: Problem| it.about(format_args!("the extended card of {}", public.name));
    let body = call.make(walk).await.map_err(about)?;
    let mut found = read(&body, &call.url).map_err(about)?;
    let checked = found.verify(walk, home).await;
    let Some(mut agent) = found.agents.pop() else { return Ok(None) };

    if public.trust.signed && agent.trust.signature.is_none() {
        found.problems.push(Problem::new(ProblemKind::Unverified, "it has no signature"));
    }
    if !public.trust.signed {
        (agent.trust.signed, agent.trust.signature) = (false, public.trust.signature);
    }
    agent.signer = public.signer.clone();
    agent.document = Some(Document::new(without_secrets(call.url.as_str()), body));
    let notes = found.problems.into_iter().map(about).collect();
    let terms =
        Terms { freshness: checked.freshness, notes, failure: found.checks.failure.map(about) };
    Ok(Some(Extended { agent, terms }))
}

impl Terms {
    pub(super) fn apply(self, item: &mut Item) {
        item.notes.extend(self.notes);
        let is_whole = matches!(item.finding, Finding::Found(..));
        let Some((agents, freshness)) = item.finding.served_mut() else { return };
        *freshness = freshness.and(self.freshness);
        match self.failure {
            Some(problem) if is_whole => {
                let partial = Some((std::mem::take(agents), *freshness));
                item.finding = Finding::Failed { problem, partial };
            }
            failure => item.notes.extend(failure),
        }
    }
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
