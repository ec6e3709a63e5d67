//! What `locus mcp` needs beyond the public interface. It shows rmcp's types, so it is not stable.

mod client;
mod error;
mod routed;
mod sessions;

use agent_locus_core::{Endpoint, Problem, Target};
pub use agent_locus_search::support::{McpList, McpListResult, McpSession};
use reqwest::Url;

pub use self::client::{Destination, Handshake, McpClient};
pub use self::error::{CallError, Failed};
pub use self::routed::connect_routed;
pub(crate) use self::sessions::Sessions;
#[cfg(feature = "call")]
pub use crate::call::call_through;
use crate::{ConfiguredAgent, Locus};

/// The agents that the operator has configured for this tenant.
pub fn configured_agents(locus: &Locus) -> &[ConfiguredAgent] {
    &locus.scope().agents
}

/// Checks `endpoint` as a publisher's is checked before it is handed to a caller.
pub fn check(locus: &Locus, endpoint: &Endpoint) -> Result<(), Problem> {
    locus.scope().policy().check_endpoint(endpoint)
}

/// Fails if there is an allow-list, and the MCP server at `url` is no agent that it approves.
/// `publisher` is a target that is thought to list the server.
#[cfg_attr(not(feature = "search"), allow(unused_variables))]
pub async fn approve(locus: &Locus, url: &Url, publisher: Option<&Target>) -> Result<(), Problem> {
    #[cfg(feature = "search")]
    locus.approve_mcp_server(url, publisher).await?;
    Ok(())
}
