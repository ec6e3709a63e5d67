//! Entries that lead to routes of `locus serve`, in place of the servers' own addresses.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_locus::router::Route;
use agent_locus::{ConfiguredAgent, Locus, Outcome, Protocol, Query, Skill, Target, mcp};
use agent_locus_core::{QueryExt as _, QueryParams, UrlKeys};
use futures_util::future::join_all;
use serde::Serialize;
use tokio::time::timeout;
use url::Url;

use super::clients::{self, ClientConfig, Entry};
use super::literal::{check_name, literal_url};
use super::{INSTRUCTIONS, Installation, default_name};
use crate::remote::parse_url;
use crate::route::{mcp_route, only_mcp};
use crate::{Error, homograph};

const KEYED: &str = "its URL may hold a key, which its route would show; \
    put it in the server's configuration, and give its id";
const NEEDS_LOGIN: &str = "it asks for a login, which a client cannot make through a route; \
    give `locus serve` a credential for it";
const HANDSHAKE_TIME: Duration = Duration::from_secs(3);

/// A `locus serve` that clients are to call.
#[derive(Clone, Debug)]
pub struct Via {
    /// Without a final slash.
    base: String,
    token_variable: Option<String>,
}

/// How to add every configured MCP server to each client.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Installations {
    /// The URL of each server's route, by the server's name.
    pub servers: BTreeMap<String, String>,
    /// By name, why each of the other configured agents has no entry.
    pub left_out: BTreeMap<String, String>,
    /// `win32`, `darwin` or `linux`: whose paths these are.
    pub platform: &'static str,
    /// By client: `claude_desktop`, `cursor`, `vscode` and `windsurf`.
    pub configs: BTreeMap<&'static str, ClientConfig>,
    /// What to do with them.
    pub instructions: &'static str,
}

impl Via {
    /// The server at `url`. Clients are to read its token from the variable `token_variable`.
    pub fn new(url: &str, token_variable: Option<&str>) -> Result<Self, Error> {
        let url =
            Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Error::new("the server needs an http or https URL, such as http://127.0.0.1:7420")
        })?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(Error::new(
                "the server's URL cannot have a user name, a password or a query",
            ));
        }
        if token_variable.is_some_and(|name| !is_variable_name(name)) {
            return Err(Error::new("the token's variable needs a name such as LOCUS_TOKEN"));
        }
        Ok(Self {
            base: literal_url(&url)?.trim_end_matches('/').to_owned(),
            token_variable: token_variable.map(Into::into),
        })
    }

    /// For the MCP server that `agent` names, among those that match `filters`. `None` if there
    /// definitely is none.
    pub async fn agent(
        &self,
        locus: &Locus,
        agent: &str,
        filters: &QueryParams,
        name: Option<&str>,
    ) -> Result<Option<Installation>, Error> {
        let url = parse_url(agent).ok();
        let own_path = url.as_ref().and_then(|url| self.path_of(url));
        let route = mcp_route(locus, own_path.unwrap_or(agent))?;
        // These two flags are for this look-up, and not for every later call.
        let lasting = QueryParams { max_age: None, deadline_ms: None, ..filters.clone() };
        let mut query = lasting.apply(route.query().clone());
        let configured = configured_for(locus, query.target());
        if let Some(configured) = configured {
            if let Some(reason) = configured.why_unusable() {
                return Err(Error::new(reason));
            }
            query = query.at(configured.id().clone().into());
        } else if let Target::Url(_) = query.target()
            && let Some(url) = query.target().url()
        {
            if url.query().is_some() || !UrlKeys::of(&url).is_empty() {
                return Err(Error::new(KEYED));
            }
            mcp::approve(locus, &url, None).await.map_err(|problem| Error::new(problem.message))?;
        }
        let route = only_mcp(route.with_query(query))?;

        let target = route.query().target();
        let QueryParams { max_age, deadline_ms, .. } = *filters;
        let this_time = QueryParams { max_age, deadline_ms, ..QueryParams::default() };
        let is_sse = match locus.resolve(&this_time.apply(route.query().clone())).await {
            Ok(skill) => {
                let tried = Trial::of(locus, &route, &skill).await;
                if tried.needs_login {
                    tracing::warn!("{NEEDS_LOGIN}");
                }
                tried.is_sse
            }
            Err(error @ agent_locus::Error::NoMatch(_)) if !matches!(target, Target::Url(_)) => {
                tracing::warn!("{error}");
                return Ok(None);
            }
            // The server that the entry leads to may be able to reach what this process cannot.
            Err(error @ (agent_locus::Error::NoMatch(_) | agent_locus::Error::Inconclusive(_))) => {
                tracing::warn!("the route could not be checked from here: {error}");
                target.url().is_some_and(|url| has_sse_path(&url))
            }
            Err(error) => return Err(Error::new(error)),
        };
        let host = target.url().and_then(|url| url.host_str().map(default_name));
        let name = name.map(str::trim).filter(|name| !name.is_empty());
        let name = name.or(configured.map(ConfiguredAgent::name)).or(host.as_deref());
        let entry = self.entry(name.unwrap_or("server"), &route, is_sse)?;
        let homograph = homograph::of_target(&target.to_string());
        Ok(Some(Installation { homograph, ..Installation::of_entry(entry) }))
    }

    /// For every configured agent that is a remote MCP server.
    pub async fn configured(&self, locus: &Locus) -> Installations {
        let mut entries = Vec::new();
        let mut left_out = BTreeMap::new();
        let agents = mcp::configured_agents(locus);
        let results = join_all(agents.iter().map(|it| self.configured_entry(locus, it))).await;
        for (agent, result) in agents.iter().zip(results) {
            match result {
                Ok(entry) => entries.push(entry),
                Err(error) => _ = left_out.insert(agent.name().to_owned(), error.to_string()),
            }
        }
        Installations {
            servers: entries.iter().map(|it| (it.name.clone(), it.url.to_string())).collect(),
            left_out,
            platform: clients::platform(),
            configs: clients::configs(&entries),
            instructions: INSTRUCTIONS,
        }
    }

    async fn configured_entry(
        &self,
        locus: &Locus,
        agent: &ConfiguredAgent,
    ) -> Result<Entry, Error> {
        if let Some(reason) = agent.why_unusable() {
            return Err(Error::new(reason));
        }
        if agent.urls().any(|url| self.path_of(&url).is_some()) {
            return Err(Error::new("it leads to this server already"));
        }
        let route = Route::from(Query::from(Target::from(agent.id().clone())));
        let skill = locus.resolve(route.query()).await.map_err(Error::new)?;
        if skill.agent().protocol != Protocol::Mcp {
            return Err(Error::new("it is not an MCP server"));
        }
        let tried = Trial::of(locus, &route, &skill).await;
        if tried.needs_login {
            return Err(Error::new(NEEDS_LOGIN));
        }
        self.entry(agent.name(), &route, tried.is_sse)
    }

    /// The path of `url`, if it is one of this server's.
    fn path_of<'u>(&self, url: &'u Url) -> Option<&'u str> {
        let base = parse_url(&self.base).ok()?;
        let is_same_host = url.host() == base.host() || (is_loopback(url) && is_loopback(&base));
        let is_here = is_same_host && url.port_or_known_default() == base.port_or_known_default();
        let path = url.path().strip_prefix(base.path().trim_end_matches('/'))?;
        Some(path).filter(|path| is_here && path.starts_with('/'))
    }

    fn entry(&self, name: &str, route: &Route, is_sse: bool) -> Result<Entry, Error> {
        check_name(name)?;
        let url = parse_url(&literal_url(&parse_url(&format!("{}{route}", self.base))?)?)?;
        Ok(Entry { name: name.into(), url, is_sse, token_variable: self.token_variable.clone() })
    }
}

/// The configured agent that is called `target`, or has it as an endpoint.
fn configured_for<'a>(locus: &'a Locus, target: &Target) -> Option<&'a ConfiguredAgent> {
    let url = target.url().filter(|_| matches!(target, Target::Url(_)));
    let mut agents = mcp::configured_agents(locus).iter();
    agents
        .find(|agent| agent.is_called(target) || agent.urls().any(|own| Some(&own) == url.as_ref()))
}

/// What a handshake through a route has shown. One that fails for another reason shows nothing.
struct Trial {
    needs_login: bool,
    is_sse: bool,
}

impl Trial {
    async fn of(locus: &Locus, route: &Route, skill: &Skill) -> Self {
        let router = locus.router();
        let connecting = mcp::connect_routed(&router, route, HANDSHAKE_TIME);
        let (is_streamable, needs_login) = match timeout(HANDSHAKE_TIME, connecting).await {
            Ok(Ok(session)) => {
                _ = timeout(HANDSHAKE_TIME, session.close()).await;
                (true, false)
            }
            Ok(Err(failure)) => (false, failure.outcome == Outcome::Unauthorized),
            Err(_) => (false, false),
        };
        let endpoint = skill.endpoint();
        let is_sse = endpoint.binding == Some("sse".into())
            || (!is_streamable && endpoint.parsed().is_some_and(|url| has_sse_path(&url)));
        Self { needs_login, is_sse }
    }
}

fn is_loopback(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// A route hides the path by which clients guess the transport.
fn has_sse_path(url: &Url) -> bool {
    url.path().trim_end_matches('/').ends_with("/sse")
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
