//! The ways in which a model or a user names an agent.

use agent_locus::router::{HOST, Route};
use agent_locus::{Locus, Protocol, Query, mcp};
use agent_locus_core::QueryExt as _;

use crate::Error;

const PREFIX: &str = "/agents/";

/// The route to the MCP server that `written` names.
///
/// That is a domain, a URL, a configured agent's id or name, `TARGET,FILTER=VALUE...`, or a route as a
/// path or a URL.
pub(crate) fn mcp_route(locus: &Locus, written: &str) -> Result<Route, Error> {
    only_mcp(parse(locus, written.trim())?)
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

/// The path of `url`, if it is the URL of a route.
fn path_of_route(url: &str) -> Option<&str> {
    let path = url.trim().strip_prefix("http://")?.strip_prefix(HOST)?;
    // A fragment numbers one of an agent's keyed endpoints.
    path.split('#').next().filter(|path| path.starts_with(PREFIX))
}

fn parse(locus: &Locus, written: &str) -> Result<Route, Error> {
    let target = locus.target(written);
    let is_configured = target.as_ref().is_ok_and(|target| {
        mcp::configured_agents(locus).iter().any(|agent| agent.is_called(target))
    });
    let path = path_of_route(written).unwrap_or(written);
    if path.starts_with(PREFIX) {
        return path.parse().map_err(Error::new);
    }
    match written.split_once(',') {
        Some((target, filters)) if !is_configured && !target.contains("://") => {
            let route = Route::from(Query::from(locus.target(target).map_err(Error::new)?));
            format!("{route},{filters}").parse().map_err(Error::new)
        }
        _ => Ok(Query::from(target.map_err(Error::new)?).into()),
    }
}
