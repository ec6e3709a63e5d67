//! A query as a path: `/agents/TARGET[,FILTER=VALUE]...`.

use std::fmt;
use std::str::FromStr;

use agent_locus_core::{Query, QueryExt as _, Target, printable};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Error, HOST};
use crate::params::{InvalidParam, Params};

pub(super) const PREFIX: &str = "/agents/";
/// Stands for the target of a query for [`Query::anywhere`].
const ANYWHERE: &str = "*";
const MAX_BYTES: usize = 16 << 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Names an agent in a way that never changes, wherever the agent is.
///
/// It is written as a path: the target, and then any of a query's parameters under the names that
/// the command gives them.
///
/// ```
/// use agent_locus::Query;
/// use agent_locus::router::{Balance, Route};
///
/// let route = Route::from(Query::new("example.com")?.capability("draft")).balance(Balance::LeastLoaded);
/// assert_eq!(route.to_string(), "/agents/example.com,capability=draft,balance=least-loaded");
/// # Ok::<(), agent_locus::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Route {
    pub(super) query: Query,
    pub(super) balance: Balance,
}

/// How calls are spread over replicas of equal priority.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// Each host picks one replica, and stays with it.
    #[default]
    Sticky,
    /// Each call picks a replica, by latency and by calls in flight. It is for stateless agents.
    LeastLoaded,
}

impl Route {
    /// Sets how calls are spread over replicas.
    pub fn balance(self, balance: Balance) -> Self {
        Self { balance, ..self }
    }

    /// The same route for another query.
    #[doc(hidden)]
    pub fn with_query(self, query: Query) -> Self {
        Self { query, ..self }
    }

    /// The query that it puts.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The URL to give a client that sends through the router.
    pub fn url(&self) -> String {
        format!("http://{HOST}{self}")
    }
}

impl From<Query> for Route {
    fn from(query: Query) -> Self {
        Self { query, balance: Balance::default() }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PREFIX)?;
        match self.query.target() {
            Target::Anywhere => f.write_str(ANYWHERE)?,
            Target::Domain(domain) => f.write_str(domain.as_str())?,
            target => {
                let url = target.url().map_or_else(|| target.to_string(), String::from);
                write!(f, "{}", utf8_percent_encode(&url, ESCAPED))?;
            }
        }
        for (name, value) in self.query.params() {
            write!(f, ",{name}={}", utf8_percent_encode(&value, ESCAPED))?;
        }
        if self.balance == Balance::LeastLoaded {
            f.write_str(",balance=least-loaded")?;
        }
        Ok(())
    }
}

impl FromStr for Route {
    type Err = Error;

    fn from_str(path: &str) -> Result<Self, Error> {
        if path.len() > MAX_BYTES {
            return Err(Error::bad_request(format!("a route has at most {MAX_BYTES} bytes")));
        }
        let Some(written) = path.strip_prefix(PREFIX).filter(|it| !it.is_empty()) else {
            return Err(Error::bad_request("a route is written /agents/TARGET[,FILTER=VALUE]..."));
        };
        let mut parts = written.split(',');
        let target = decoded(parts.next().unwrap_or_default())?;
        let query = if target == ANYWHERE {
            Query::anywhere()
        } else {
            Query::new(&target).map_err(Error::bad_request)?
        };

        let mut balance = Balance::default();
        let mut filters = Vec::new();
        for part in parts {
            let Some((name, value)) = part.split_once('=') else {
                let part = printable(part);
                return Err(Error::bad_request(format!("\"{part}\" is not FILTER=VALUE")));
            };
            let value = decoded(value)?;
            if name == "balance" {
                balance = value.parse()?;
            } else {
                filters.push((name, value));
            }
        }
        let query =
            Params::from_text(filters).apply(query).map_err(|InvalidParam { name, reason }| {
                Error::bad_request(format!("the route's filter \"{name}\": {reason}"))
            })?;
        Ok(Self { query, balance })
    }
}

fn decoded(text: &str) -> Result<String, Error> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| Error::bad_request("the route is not UTF-8 once decoded"))?.into_owned())
}

impl FromStr for Balance {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "sticky" => Ok(Self::Sticky),
            "least-loaded" => Ok(Self::LeastLoaded),
            _ => Err(Error::bad_request(format!(
                "balance is sticky or least-loaded, not \"{name}\""
            ))),
        }
    }
}
