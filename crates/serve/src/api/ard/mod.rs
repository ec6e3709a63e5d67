//! `/search` and `/agents`: this server as an ARD registry.

mod entry;
mod filter;
mod page;

use std::num::NonZeroU32;

use agent_locus::{Locus, Query, Registry};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::entry::Entry;
use self::filter::Filter;
use self::page::{Page, PageRequest, PageToken, SearchResult};
use super::call::Call;
use super::operation::{Dialect, JSON, Methods, Operation, Parameter, Reply};
use crate::response::{Refusal, RefusalKind, Response, whole};

const DEFAULT_SEARCH_PAGE: usize = 10;
const DEFAULT_LIST_PAGE: usize = 20;
const MAX_PAGE: usize = 100;

const QUERY: Parameter = Parameter::required::<SearchQuery>("query", "What is wanted");
const FEDERATION: Parameter = Parameter::optional::<Federation>(
    "federation",
    "`auto`, the default, asks this server's own registries too. `referrals` names the ARD ones \
     instead of asking them, and `none` asks only its lists",
);
const PAGE_SIZE: Parameter =
    Parameter::optional::<NonZeroU32>("pageSize", "The most entries to give, up to 100");
const PAGE_TOKEN: Parameter =
    Parameter::optional::<PageToken>("pageToken", "The token from the previous page");

pub(super) const SEARCH: Operation = Operation {
    methods: Methods::Post,
    dialect: Dialect::Ard,
    parameters: &[QUERY, FEDERATION, PAGE_SIZE, PAGE_TOKEN],
    replies: &[Reply::json::<SearchResponse>(StatusCode::OK, "A page of entries, best first")],
    handler: Some(|call| Box::pin(search(call))),
    ..Operation::new("/search", "ard_search", "Search, as Agentic Resource Discovery (ARD) does")
};

pub(super) const LIST: Operation = Operation {
    dialect: Dialect::Ard,
    parameters: &[PAGE_SIZE, PAGE_TOKEN],
    replies: &[Reply::json::<ListResponse>(StatusCode::OK, "A page of entries")],
    handler: Some(|call| Box::pin(list(call))),
    ..Operation::new(
        "/agents",
        "ard_list",
        "List entries, as Agentic Resource Discovery (ARD) does",
    )
};

/// ARD asks a registry without facets to say so with a 501.
pub(super) const EXPLORE: Operation = Operation {
    methods: Methods::Post,
    dialect: Dialect::Ard,
    parameters: &[
        Parameter::optional::<Value>("query", "It is not read"),
        Parameter::optional::<Value>("resultType", "It is not read"),
    ],
    replies: &[Reply::json::<ArdError>(StatusCode::NOT_IMPLEMENTED, "There are no facets")],
    handler: Some(|_| {
        let refusal = Refusal::new(RefusalKind::NotImplemented, "this registry has no facets");
        Box::pin(async { Err(refusal) })
    }),
    ..Operation::new("/explore", "ard_explore", "ARD's optional facets, which are not offered")
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchQuery {
    /// The words to rank by.
    text: String,
    filter: Option<Filter>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Federation {
    #[default]
    Auto,
    Referrals,
    None,
}

impl Federation {
    /// Our own client always asks for referrals, and such a request reaches no further ARD registry.
    /// That is why instances can name each other, or themselves, without a loop.
    fn may_ask(self, registry: &Registry) -> bool {
        match self {
            Self::Auto => true,
            Self::Referrals => registry.ard_search_url().is_none(),
            Self::None => registry.is_list(),
        }
    }

    fn referrals(self, locus: &Locus) -> Vec<Entry> {
        if self != Self::Referrals {
            return Vec::new();
        }
        let urls = locus.registries().filter_map(Registry::ard_search_url);
        urls.filter(|url| !locus.keyed_urls().has_key(url)).map(Entry::registry).collect()
    }
}

/// A page of an ARD search.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SearchResponse {
    results: Vec<SearchResult>,
    /// Other registries that the client may ask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    referrals: Vec<Entry>,
    /// It is absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    page_token: Option<PageToken>,
}

/// A page of an ARD listing.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListResponse {
    items: Vec<Entry>,
    /// Other registries that the client may ask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    referrals: Vec<Entry>,
    /// How many entries there are. It is given on the last page, unless a registry has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    /// It is absent on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    page_token: Option<PageToken>,
}

/// Why a request was turned down, in ARD's form.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ArdError<'a> {
    error_code: &'static str,
    message: &'a str,
}

async fn search(mut call: Call<'_>) -> Result<Response, Refusal> {
    let SearchQuery { text, filter } = call.required(&QUERY)?;
    let federation = call.optional(&FEDERATION)?.unwrap_or_default();
    let request = PageRequest {
        federation,
        filter: filter.unwrap_or_default(),
        ..page_request(&mut call, Query::anywhere().text(&text), DEFAULT_SEARCH_PAGE)?
    };
    let referrals = federation.referrals(&call.tenant.locus);
    let encoder = call.encoder();
    call.tenant
        .searches
        .run(async move {
            let Page { results, next, .. } = request.run().await?;
            encoder
                .response(StatusCode::OK, &SearchResponse { results, referrals, page_token: next })
        })
        .await
}

async fn list(mut call: Call<'_>) -> Result<Response, Refusal> {
    let request = page_request(&mut call, Query::anywhere(), DEFAULT_LIST_PAGE)?;
    let referrals = request.federation.referrals(&call.tenant.locus);
    let encoder = call.encoder();
    call.tenant
        .searches
        .run(async move {
            let Page { results, next, total } = request.run().await?;
            let items = results.into_iter().map(|result| result.entry).collect();
            encoder.response(
                StatusCode::OK,
                &ListResponse { items, referrals, total, page_token: next },
            )
        })
        .await
}

fn page_request(
    call: &mut Call<'_>,
    query: Query,
    default_size: usize,
) -> Result<PageRequest, Refusal> {
    let size = call.optional::<NonZeroU32>(&PAGE_SIZE)?;
    let token = call.optional::<PageToken>(&PAGE_TOKEN)?;
    Ok(PageRequest {
        locus: call.tenant.locus.clone(),
        origin: call.origin(),
        query: call.complete(query)?,
        federation: Federation::Referrals,
        filter: Filter::default(),
        offset: token.map_or(0, PageToken::offset),
        size: size.map_or(default_size, |size| MAX_PAGE.min(size.get() as usize)),
    })
}

/// The refusal's status and headers, with ARD's body.
pub(super) fn error_response(refusal: &Refusal) -> Response {
    let mut response = refusal.response();
    let error_code = match response.status() {
        StatusCode::UNAUTHORIZED => "UNAUTHENTICATED",
        StatusCode::FORBIDDEN => "PERMISSION_DENIED",
        StatusCode::NOT_IMPLEMENTED => "NOT_IMPLEMENTED",
        status if status.is_client_error() => "INVALID_ARGUMENT",
        _ => "UNAVAILABLE",
    };
    let error = json!(ArdError { error_code, message: &refusal.detail });
    *response.body_mut() = whole(JSON, error.to_string()).into_body();
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static(JSON));
    response
}
