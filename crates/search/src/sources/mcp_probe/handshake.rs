//! Asking an MCP server what it offers.

use std::time::Duration;

use agent_locus_core::{Freshness, Problem};
use rmcp::model::CacheScope;
use smol_str::SmolStr;
use url::Url;

use super::rebuff::{Rebuff, not_mcp};
use super::session::{MODERN, McpList, McpSession};
use crate::sources::address::suggests_mcp;
use crate::sources::distinct;
use crate::sources::mcp_card::card::tag;
use crate::walk::Walk;

const MAX_TTL: Duration = Duration::from_secs(24 * 3600);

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
    fn take<T>(&mut self, list: McpList<T>) -> Result<Vec<T>, Problem> {
        let list = match list {
            None => return Ok(Vec::new()),
            Some(Ok(list)) => list,
            Some(Err(error)) => {
                self.wants_auth = Some(Rebuff::of_request(&error).into_auth(true)?);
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
    match McpSession::over(walk.client_for(url).await?, url).await {
        Ok(session) => read_offer(&session).await,
        Err(rebuff) => {
            let wants_auth = Some(rebuff.into_auth(is_listed || suggests_mcp(url))?);
            Ok(Offer { wants_auth, ..Offer::default() })
        }
    }
}

async fn read_offer(session: &McpSession) -> Result<Offer, Problem> {
    let info = session.server().peer_info().ok_or_else(not_mcp)?;
    let (tools, prompts, resources) = session.lists().await;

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
