//! Asking an MCP server what it offers, in whichever era of the protocol it speaks.

use std::time::Duration;

use agent_locus_core::{Freshness, Problem};
use futures_util::future::{OptionFuture, join3};
use rmcp::model::{CacheScope, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientCacheConfig, ClientLifecycleMode};
use rmcp::service::{ClientServiceExt, MergedList, Peer, RoleClient, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use smol_str::SmolStr;
use url::Url;

use super::rebuff::{Rebuff, not_mcp};
use crate::sources::address::suggests_mcp;
use crate::sources::distinct;
use crate::sources::mcp_card::card::tag;
use crate::walk::Walk;

const MAX_PAGES: usize = 32;
const MAX_MESSAGE_BYTES: usize = 2 << 20;
const MAX_TTL: Duration = Duration::from_secs(24 * 3600);
const MODERN: ProtocolVersion = ProtocolVersion::V_2026_07_28;

/// What a server said of itself.
#[derive(Default)]
pub(super) struct Offer {
    pub(super) name: Option<SmolStr>,
    pub(super) version: Option<SmolStr>,
    pub(super) instructions: Option<SmolStr>,
    pub(super) protocol_version: Option<SmolStr>,
    pub(super) tools: Vec<SmolStr>,
    pub(super) tags: Vec<SmolStr>,
    /// Set if it would say no more without this kind of authentication.
    pub(super) wants_auth: Option<SmolStr>,
    /// The shortest `ttlMs` of its lists.
    ttl: Option<Duration>,
    pub(super) is_private: bool,
}

impl Offer {
    pub(super) fn freshness(&self) -> Freshness {
        self.ttl.map_or(Freshness::UNSTATED, |ttl| Freshness::ttl(ttl.min(MAX_TTL)))
    }

    /// The items of a list, if the server has that list.
    fn take<T>(
        &mut self,
        list: Option<Result<MergedList<T>, ServiceError>>,
    ) -> Result<Vec<T>, Problem> {
        let list = match list {
            None => return Ok(Vec::new()),
            Some(Ok(list)) => list,
            Some(Err(error)) => {
                self.wants_auth = Some(Rebuff::of_list(&error).into_auth(true)?);
                return Ok(Vec::new());
            }
        };
        // Only the modern era defines a missing `ttlMs` as zero.
        let is_modern = self.protocol_version.as_deref() >= Some(MODERN.as_str());
        let ttl = list.ttl_ms.or(is_modern.then_some(0)).map(Duration::from_millis);
        self.ttl = self.ttl.into_iter().chain(ttl).min();
        self.is_private |= list.cache_scope == Some(CacheScope::Private);
        Ok(list.items)
    }
}

/// What is at `url` is no MCP server if the problem is `NotAnAgent`.
pub(super) async fn shake_hands(walk: &Walk<'_>, url: &Url) -> Result<Offer, Problem> {
    // A domain's endpoints are those that a record or a card lists as MCP.
    let is_listed = walk.request.target.domain().is_some();
    let client = walk.client_for(url).await?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.max_json_response_size = MAX_MESSAGE_BYTES;
    config.max_sse_event_size = MAX_MESSAGE_BYTES;
    let transport = StreamableHttpClientTransport::with_client(client, config);
    let we = Implementation::new("agent-locus", env!("CARGO_PKG_VERSION"));
    let either_era = ClientLifecycleMode::Auto {
        preferred_versions: vec![MODERN],
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    };
    let starting = ClientConfig::new(ClientCapabilities::default(), we)
        .serve_with_lifecycle(transport, either_era);
    match Box::pin(starting).await {
        // Dropping the session ends it in the background.
        Ok(session) => Box::pin(read_offer(session.peer())).await,
        Err(error) => {
            let wants_auth =
                Some(Rebuff::at_start(&error).into_auth(is_listed || suggests_mcp(url))?);
            Ok(Offer { wants_auth, ..Offer::default() })
        }
    }
}

async fn read_offer(server: &Peer<RoleClient>) -> Result<Offer, Problem> {
    server.set_response_cache_config(ClientCacheConfig::disabled()).await;
    let info = server.peer_info().ok_or_else(not_mcp)?;
    let has = &info.capabilities;
    let (tools, prompts, resources) = join3(
        OptionFuture::from(
            has.tools.as_ref().map(|_| server.list_all_tools_with_max_pages(MAX_PAGES)),
        ),
        OptionFuture::from(
            has.prompts.as_ref().map(|_| server.list_all_prompts_with_max_pages(MAX_PAGES)),
        ),
        OptionFuture::from(
            has.resources.as_ref().map(|_| server.list_all_resources_with_max_pages(MAX_PAGES)),
        ),
    )
    .await;

    let mut offer = Offer {
        name: info.server_info.as_ref().map(|it| it.name.as_str().into()),
        version: info.server_info.as_ref().map(|it| it.version.as_str().into()),
        instructions: info.instructions.as_deref().map(Into::into),
        protocol_version: Some(info.protocol_version.as_str().into()),
        ..Offer::default()
    };
    offer.tools = distinct(offer.take(tools)?.iter().map(|tool| tool.name.as_ref().into()));
    let prompts = offer.take(prompts)?.into_iter().map(|it| tag("prompt", &it.name));
    let resources = offer.take(resources)?.into_iter().map(|it| tag("resource", &it.name));
    offer.tags = distinct(prompts.chain(resources));
    Ok(offer)
}
