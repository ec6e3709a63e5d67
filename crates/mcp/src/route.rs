//! Routes that can lead only to an MCP server.

use agent_locus::router::Route;
use agent_locus::{Locus, Protocol};
use agent_locus_core::QueryExt as _;

use crate::Error;

/// The route to the MCP server that `written` names.
pub(crate) fn mcp_route(locus: &Locus, written: &str) -> Result<Route, Error> {
    only_mcp(locus.route(written).map_err(Error::new)?)
}

/// Without this filter a publisher could choose another protocol, to which MCP's rules do not apply.
pub(crate) fn only_mcp(route: Route) -> Result<Route, Error> {
    let query = route.query().clone();
    match query.params().iter().find(|(name, _)| *name == "transport") {
        Some((_, protocol)) if protocol == "mcp" => Ok(route),
        Some(_) => Err(Error::new("its route asks for another protocol than MCP")),
        None => Ok(route.with_query(query.transport(Protocol::Mcp))),
    }
}
