//! The OpenAPI description of a configured agent.

use agent_locus_core::{Freshness, Problem};
use agent_locus_net::fetch::Page;
use agent_locus_net::walk::Walk;

use crate::Inspection;
use crate::sources::documents::Format;
use crate::sources::documents::content::{Content, Wanted};
use crate::sources::documents::locate;

pub(super) struct Api {
    pub(super) found: Inspection,
    pub(super) freshness: Freshness,
}

/// `None` if `page` is a card, and no description.
pub(super) async fn read(walk: &Walk<'_>, page: &Page) -> Result<Option<Api>, Problem> {
    let Page { body, base, freshness, .. } = page.clone();
    let wanted = Wanted { only: Some(Format::OpenApi), announced: Some(Format::A2a) };
    let parsed = Box::pin(locate::parse(walk, body, base, wanted)).await?;
    let Some((Content::Agents(mut found, _), of_other_files)) = parsed else { return Ok(None) };
    for agent in &mut found.agents {
        // A configured agent's endpoints are replicas, and a description's second server may be a sandbox.
        agent.endpoints.truncate(1);
        for (_, servers) in &mut agent.capability_endpoints {
            servers.truncate(1);
        }
    }
    Ok(Some(Api { found, freshness: freshness.and(of_other_files) }))
}
