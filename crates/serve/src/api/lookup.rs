//! `/v1/resolve`, `/v1/discover` and `/v1/search`

use std::num::NonZeroU16;
use std::time::Instant;

use agent_locus::params::InvalidParam;
use agent_locus::{Discovery, Error, Hits, Query, Skill, SourceId, Target, ToolHits};
use agent_locus_core::QueryExt as _;
use agent_locus_core::json::Timed;
use http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::{Call, refusal};
use super::encoder::Encoder;
use super::operation::{Filters, Methods, Operation, Parameter, Reply};
use crate::response::{Refusal, Response};

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 1000;

const TARGET: Parameter =
    Parameter::required::<String>("target", "A domain, a URL or a configured agent's id");
const TARGET_OR_ANYWHERE: Parameter = Parameter::optional::<String>(
    "target",
    "A domain, a URL or a configured agent's id. Without it, a capability or text is searched for",
);
const LIMIT: Parameter = Parameter::optional::<NonZeroU16>(
    "limit",
    "The most hits to give, up to 1,000; the default is 20",
);
const TOOLS: Parameter = Parameter::optional::<bool>("tools", "Give tools in place of agents");
const PROBE: Parameter =
    Parameter::optional::<bool>("probe", "With `tools`, first ask the best MCP servers for theirs");

/// The hits of a search: agents, or with `tools` their tools.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum SearchResult {
    Agents(Hits),
    Tools(ToolHits),
}

const INCONCLUSIVE: Reply = Reply::json::<Timed<Discovery>>(
    StatusCode::BAD_GATEWAY,
    "No agent was found, but a failure or a refusal may be hiding one",
);

pub(super) const RESOLVE: Operation = Operation {
    methods: Methods::GetOrPost,
    parameters: &[TARGET_OR_ANYWHERE],
    filters: Filters::All,
    replies: &[
        Reply::json::<Timed<Skill>>(StatusCode::OK, "The best match"),
        Reply::json::<Timed<Discovery>>(StatusCode::NOT_FOUND, "There is definitely no match"),
        INCONCLUSIVE,
    ],
    handler: Some(|call| Box::pin(resolve(call))),
    ..Operation::new("/v1/resolve", "resolve", "Choose an agent, and keep it as a skill")
};

pub(super) const DISCOVER: Operation = Operation {
    methods: Methods::GetOrPost,
    parameters: &[TARGET],
    filters: Filters::All,
    replies: &[
        Reply::json::<Timed<Discovery>>(StatusCode::OK, "The matches, or definitely none"),
        INCONCLUSIVE,
    ],
    handler: Some(|call| Box::pin(discover(call))),
    ..Operation::new("/v1/discover", "discover", "List a target's agents")
};

pub(super) const SEARCH: Operation = Operation {
    methods: Methods::GetOrPost,
    parameters: &[LIMIT, TOOLS, PROBE],
    filters: Filters::WithoutTarget,
    replies: &[
        Reply::json::<Timed<SearchResult>>(StatusCode::OK, "The best hits, or definitely none"),
        INCONCLUSIVE,
    ],
    handler: Some(|call| Box::pin(search(call))),
    ..Operation::new("/v1/search", "search", "Search the registries and all that is known here")
};

async fn resolve(mut call: Call<'_>) -> Result<Response, Refusal> {
    let begun = Instant::now();
    let target = call.target(&TARGET_OR_ANYWHERE)?;
    let query = call.complete(target.map_or_else(Query::anywhere, Query::from))?;
    let has_text = query.wanted_text().is_some_and(|text| !text.is_empty());
    let has_capability = query.wanted_capabilities().iter().any(|it| !it.is_empty());
    if *query.target() == Target::Anywhere && !has_text && !has_capability {
        let reason = "it is required, unless there is a capability or text to search for";
        return Err(InvalidParam::new(TARGET_OR_ANYWHERE.name, reason).into());
    }
    let locus = &call.tenant.locus;
    let encoder = call.encoder();
    if let Some(skill) = locus.hot(&query) {
        return respond(&encoder, Ok(skill), begun);
    }
    let may_search = query.may_go_to_search();
    let locus = locus.clone();
    // Boxed, so that a hot read does not allocate room for a cold one's state.
    let cold = Box::pin(async move { respond(&encoder, locus.resolve(&query).await, begun) });
    if may_search { call.tenant.searches.run(cold).await } else { cold.await }
}

async fn discover(mut call: Call<'_>) -> Result<Response, Refusal> {
    let begun = Instant::now();
    let target = call.target(&TARGET)?.ok_or_else(|| TARGET.missing())?;
    let query = call.complete(target.into())?;
    let result = call.tenant.locus.discover(&query).await;
    respond(&call.encoder(), result, begun)
}

async fn search(mut call: Call<'_>) -> Result<Response, Refusal> {
    let begun = Instant::now();
    let limit = call.optional::<NonZeroU16>(&LIMIT)?.map_or(DEFAULT_LIMIT, |it| it.get().into());
    let limit = limit.min(MAX_LIMIT);
    let wants_tools = call.optional::<bool>(&TOOLS)? == Some(true);
    let mut query = Query::anywhere();
    if call.optional::<bool>(&PROBE)? == Some(true) {
        if !wants_tools {
            return Err(InvalidParam::new(PROBE.name, "a search takes it only with `tools`").into());
        }
        query = query.also(SourceId::MCP_PROBE);
    }
    let query = call.complete(query)?;
    let locus = call.tenant.locus.clone();
    let encoder = call.encoder();
    call.tenant
        .searches
        .run(async move {
            let result = if wants_tools {
                locus.search_tools_up_to(&query, limit).await.map(SearchResult::Tools)
            } else {
                locus.search_up_to(&query, limit).await.map(SearchResult::Agents)
            };
            respond(&encoder, result, begun)
        })
        .await
}

fn respond(
    encoder: &Encoder,
    result: Result<impl Serialize, Error>,
    begun: Instant,
) -> Result<Response, Refusal> {
    let elapsed = begun.elapsed();
    let (status, nothing) = match result {
        Ok(found) => return encoder.response(StatusCode::OK, &Timed::new(found, elapsed)),
        Err(Error::NoMatch(nothing)) => (StatusCode::NOT_FOUND, nothing),
        Err(Error::Inconclusive(nothing)) => (INCONCLUSIVE.status, nothing),
        Err(error) => return Err(refusal(error)),
    };
    encoder.response(status, &Timed::new(nothing, elapsed))
}
