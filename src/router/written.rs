//! The ways in which a user or a model names an agent.

use agent_locus_core::{Query, Target};

use super::route::PREFIX;
use super::{Error, HOST, Route};
use crate::Locus;

/// What a target's query string is shown as.
const HIDDEN_QUERY: &str = "?[hidden]";

impl Locus {
    /// The route that `written` stands for.
    ///
    /// That is a [target](Self::target), `TARGET,FILTER=VALUE...`, or a route as a path or a URL.
    pub fn route(&self, written: &str) -> Result<Route, Error> {
        let written = written.trim();
        if written.ends_with(HIDDEN_QUERY) {
            return Err(Error::bad_request("its query string is hidden, so give the whole URL"));
        }
        let path = path_of_route(written).unwrap_or(written);
        if path.starts_with(PREFIX) {
            return path.parse();
        }
        let whole = self.target(written);
        let is_configured = whole.as_ref().is_ok_and(|target| self.is_configured(target));
        match split_filters(written).filter(|_| !is_configured) {
            Some((target, filters)) => {
                let route =
                    Route::from(Query::from(self.target(target).map_err(Error::bad_request)?));
                format!("{route},{filters}").parse()
            }
            None => Ok(Query::from(whole.map_err(Error::bad_request)?).into()),
        }
    }

    /// Whether `target` is the id or the name of a configured agent.
    pub(crate) fn is_configured(&self, target: &Target) -> bool {
        self.scope().agents.iter().any(|agent| agent.is_called(target))
    }
}

/// What [`Locus::route`] reads as `query`. It refuses a URL that has a query string, which may be a key.
#[cfg(feature = "search")]
pub(crate) fn written(query: &Query) -> String {
    let target = query.target().to_string();
    if target.ends_with(HIDDEN_QUERY) {
        return target;
    }
    let route = Route::from(query.clone()).to_string();
    match route.split_once(',') {
        _ if target.contains(',') => route,
        Some((_, filters)) => format!("{target},{filters}"),
        None => target,
    }
}

/// The path of `url`, if it is the URL of a route.
fn path_of_route(url: &str) -> Option<&str> {
    let path = url.strip_prefix("http://")?.strip_prefix(HOST)?;
    // A fragment numbers one of an agent's keyed endpoints.
    path.split('#').next().filter(|path| path.starts_with(PREFIX))
}

/// A URL may have commas of its own, in its query string or before anything that is no filter.
fn split_filters(written: &str) -> Option<(&str, &str)> {
    let (target, filters) = written.split_once(',')?;
    let are_filters = !target.contains('?') && filters.split(',').all(|it| it.contains('='));
    (are_filters || !target.contains("://")).then_some((target, filters))
}
