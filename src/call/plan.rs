//! Which agent a tool's name leads to, and what is known about the tool there.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_cache::Discovery;
use agent_locus_core::{
    Agent, Endpoint, Protocol, Query, QueryExt as _, QueryKey, SourceId, Target,
};
use agent_locus_core::{ParameterPlace, Timestamp, Tool, fit_to_print};
use agent_locus_net::off_thread;
use agent_locus_search::support::a2a_skill;
use serde_json::{Map, Value};
use url::Url;

use super::a2a;
use super::arguments::Checker;
use crate::lru::SharedLru;
use crate::router::Route;
use crate::{Error, Locus, ToolRef};

const MAX_PLANS: usize = 1024;
/// A server whose tools are never fresh would otherwise be asked for them before each call.
const REUSED_FOR: Duration = Duration::from_secs(10);
/// A call that could be made already waits no longer than this to learn more.
const WAIT_FOR_NEWS: Duration = Duration::from_millis(500);
/// A name that is missing from a list older than this has the list read again.
const RECENT: Duration = Duration::from_secs(5);
const MAX_NAMES_SHOWN: usize = 20;

pub(super) struct Plan {
    pub(super) route: Arc<Route>,
    pub(super) protocol: Protocol,
    pub(super) tool: Arc<Tool>,
    /// The URL that was given for an MCP server, if it has a query string. A route would lose that.
    pub(super) given_url: Option<Url>,
    /// The arguments for headers that a configured credential fills.
    pub(super) supplied: Vec<String>,
    checker: Option<Arc<Checker>>,
}

/// The plans of recent calls, each with the time when it was made or last stood in for a better one.
pub(crate) struct Plans(SharedLru<(QueryKey, String), (Arc<Plan>, Timestamp)>);

impl Default for Plans {
    fn default() -> Self {
        Self(SharedLru::new(MAX_PLANS))
    }
}

/// The plan for `tool`, if `arguments` pass its schema. They are handed back.
pub(super) async fn for_arguments(
    locus: &Locus,
    tool: &ToolRef,
    arguments: Map<String, Value>,
) -> Result<(Arc<Plan>, Map<String, Value>), Error> {
    let plans = &locus.tenant.plans.0;
    let key = (*tool.agent.key(), tool.name.clone());
    let now = locus.process.clock.now();
    let arguments = Arc::new(Value::Object(arguments));
    let earlier = plans.get(&key).filter(|_| tool.agent.metering().max_age.is_none());

    // Arguments are refused only by a schema that is as fresh as its publisher asks.
    let plan = match earlier {
        Some((plan, made_at))
            if (made_at..made_at + REUSED_FOR).contains(&now)
                && plan.check(&arguments).await.is_ok() =>
        {
            plan
        }
        earlier => {
            let plan = Box::pin(make(locus, tool, earlier.map(|(plan, _)| plan))).await?;
            plans.insert(key, (Arc::clone(&plan), now));
            plan.check(&arguments).await?;
            plan
        }
    };
    let Value::Object(arguments) = Arc::unwrap_or_clone(arguments) else {
        return Ok((plan, Map::new()));
    };
    Ok((plan, arguments))
}

impl Plan {
    async fn check(&self, arguments: &Arc<Value>) -> Result<(), Error> {
        let Some(checker) = self.checker.clone() else { return Ok(()) };
        let arguments = Arc::clone(arguments);
        match off_thread(move || Ok(checker.check(&arguments))).await {
            Ok(Err(it)) => Err(Error::invalid_arguments(&self.tool.name, &it.field, it.reason)),
            Ok(Ok(())) | Err(_) => Ok(()),
        }
    }
}

async fn make(
    locus: &Locus,
    tool: &ToolRef,
    earlier: Option<Arc<Plan>>,
) -> Result<Arc<Plan>, Error> {
    let name = tool.name.as_str();
    let mut query = tool.agent.clone();
    if *query.target() == Target::Anywhere {
        query = match (only_owner(locus, tool).await, &earlier) {
            (Err(Error::UnknownTool { conclusive: false, .. }), Some(earlier)) => {
                return Ok(Arc::clone(earlier));
            }
            (owner, _) => owner?,
        };
    }
    if earlier.is_some() {
        query = query.deadline(WAIT_FOR_NEWS);
    }
    let listed = match Listed::look_up(locus, query, name).await {
        Ok(listed) => listed,
        Err(error) => return earlier.ok_or(error),
    };
    let chosen = listed.with_tool(name);
    if let Some(earlier) = &earlier
        && chosen.is_none()
        && !listed.found.conclusive
    {
        return Ok(Arc::clone(earlier));
    }
    let chosen = chosen.or_else(|| listed.without_list(name));
    let (agent, tool) = chosen.ok_or_else(|| listed.unknown_tool(name))?;

    let supplied = supplied_by_credentials(locus, agent, &tool);
    let checker = match (earlier, tool.input_schema.clone()) {
        (Some(earlier), schema)
            if earlier.tool.input_schema == schema && earlier.supplied == supplied =>
        {
            earlier.checker.clone()
        }
        (_, Some(schema)) => {
            let supplied = supplied.clone();
            let compiled = off_thread(move || Ok(Checker::new(&schema, &supplied))).await;
            compiled.ok().flatten().map(Arc::new)
        }
        (_, None) => None,
    };
    let route = Arc::new(listed.query_for(locus, agent, &tool).into());
    let given_url = listed.query.target().url().filter(|given| {
        let is_endpoint = |url: Url| url.origin() == given.origin() && url.path() == given.path();
        given.query().is_some()
            && agent.endpoints.iter().filter_map(Endpoint::parsed).any(is_endpoint)
    });
    let protocol = agent.protocol.clone();
    Ok(Arc::new(Plan { route, protocol, tool, given_url, supplied, checker }))
}

fn supplied_by_credentials(locus: &Locus, agent: &Agent, tool: &Tool) -> Vec<String> {
    let own = agent.capability_endpoints.iter().find(|(id, _)| *id == tool.name);
    let endpoint = own.map_or(agent.endpoints.first(), |(_, endpoints)| endpoints.first());
    let Some(url) = endpoint.and_then(Endpoint::parsed) else { return Vec::new() };
    let parameters = tool.operation.iter().flat_map(|operation| &operation.parameters);
    parameters
        .filter(|it| it.place == ParameterPlace::Header)
        .filter(|it| locus.tenant.network.has_credential_in_header(&url, &it.name))
        .map(|it| it.argument.to_string())
        .collect()
}

/// A target's agents, with their tools as far as those can be learned.
struct Listed {
    query: Query,
    /// The same, with whatever it took to learn the tools.
    asked: Query,
    found: Discovery,
}

impl Listed {
    async fn look_up(locus: &Locus, query: Query, name: &str) -> Result<Self, Error> {
        let found = locus.discover(&query).await?;
        if found.agents.is_empty() {
            return Err(Error::NoMatch(found.into()));
        }
        let mut listed = Self { asked: query.clone(), query, found };

        // A card is only a hint of what its server has.
        let needs_handshake =
            |agent: &Arc<Agent>| agent.protocol == Protocol::Mcp && !agent.is_from_handshake();
        let chosen = listed.with_tool(name).map(|(agent, _)| agent);
        if chosen.map_or_else(|| listed.found.agents.iter().any(needs_handshake), needs_handshake)
            && !locus.is_configured(listed.query.target())
        {
            let mut probing = listed.query.clone().also(SourceId::MCP_PROBE);
            if chosen.is_some() {
                probing = probing.deadline(WAIT_FOR_NEWS);
            }
            listed.ask(locus, probing).await;
        }
        if listed.with_tool(name).is_none() && listed.found.conclusive && listed.found.age >= RECENT
        {
            listed.ask(locus, listed.asked.clone().max_age(RECENT)).await;
        }
        Ok(listed)
    }

    async fn ask(&mut self, locus: &Locus, query: Query) {
        if let Ok(found) = locus.discover(&query).await
            && !found.agents.is_empty()
        {
            self.found = found;
            self.asked = query;
        }
    }

    /// The best agent that has the tool. Case is ignored only if no name is the same.
    fn with_tool(&self, name: &str) -> Option<(&Arc<Agent>, Arc<Tool>)> {
        let find = |is_wanted: &dyn Fn(&str) -> bool| {
            let mut agents = self.found.agents.iter().filter(|agent| can_be_called(agent));
            agents.find_map(|agent| Some((agent, tool_of(agent, is_wanted)?)))
        };
        find(&|own| own == name).or_else(|| find(&|own| own.eq_ignore_ascii_case(name)))
    }

    /// The one agent that can be called, if it may have tools that it has not listed. A hard-coded
    /// URL would reach it too.
    fn without_list(&self, name: &str) -> Option<(&Arc<Agent>, Arc<Tool>)> {
        let mut agents = self.found.agents.iter().filter(|agent| can_be_called(agent));
        let agent = agents.next().filter(|_| agents.next().is_none())?;
        let tool = match agent.protocol {
            Protocol::Mcp if !self.found.conclusive => Tool::new(name),
            Protocol::A2a if agent.capabilities.is_empty() => a2a_skill(name),
            _ => return None,
        };
        Some((agent, Arc::new(tool)))
    }

    fn unknown_tool(&self, name: &str) -> Error {
        let Discovery { target, agents, conclusive, problems, .. } = &self.found;
        let mut reason = if *conclusive {
            format!("{target} has no tool of that name")
        } else {
            let why = problems.first().map(|it| format!(" ({it})")).unwrap_or_default();
            format!("{target} is not known to have it, but a failure may be hiding it{why}")
        };
        let callable = agents.iter().filter(|agent| can_be_called(agent));
        let mut names: Vec<_> =
            callable.flat_map(|it| &it.capabilities).map(|it| it.as_str()).collect();
        let more = names.len().saturating_sub(MAX_NAMES_SHOWN);
        names.truncate(MAX_NAMES_SHOWN);
        reason += &match (names.len(), more) {
            (0, _) => {
                "; none of its agents lists tools that can be called over MCP, A2A or OpenAPI"
                    .into()
            }
            (_, 0) => format!("; it has {}", names.join(", ")),
            (_, more) => format!("; it has {} and {more} more", names.join(", ")),
        };
        Error::UnknownTool {
            tool: fit_to_print(name),
            reason: fit_to_print(&reason),
            conclusive: *conclusive,
        }
    }

    /// The query that leads to `agent`, and to none of its neighbours.
    fn query_for(&self, locus: &Locus, agent: &Arc<Agent>, tool: &Tool) -> Query {
        let is_elsewhere = |other: &&Arc<Agent>| {
            other.name.eq_ignore_ascii_case(&agent.name)
                && other.protocol == agent.protocol
                && !Endpoint::are_same(&other.endpoints, &agent.endpoints)
        };
        let has_namesake = self.found.agents.iter().any(|other| is_elsewhere(&other));
        let has_own_servers = agent.capability_endpoints.iter().any(|(id, _)| *id == tool.name);
        let mut query = self.query.clone();
        if (has_namesake || has_own_servers) && agent.capabilities.contains(&tool.name) {
            query = self.asked.clone().without_capabilities().capability(&tool.name);
        } else if !agent.capability_endpoints.is_empty() {
            // Another operation's name would choose that one's servers.
            query = query.without_capabilities();
        }
        query = query.unmetered().transport(agent.protocol.clone());
        if !locus.is_configured(query.target()) {
            query = query.name(&agent.name);
        }
        // A skill has the binding of its first endpoint, which may be gRPC.
        if agent.protocol == Protocol::A2a
            && agent.endpoints.first().is_some_and(|first| !a2a::can_speak_to(first))
            && let Some(binding) = agent
                .endpoints
                .iter()
                .find(|it| a2a::can_speak_to(it))
                .and_then(|it| it.binding.clone())
        {
            query = query.binding(binding);
        }
        query
    }
}

fn can_be_called(agent: &Agent) -> bool {
    match agent.protocol {
        Protocol::Mcp => true,
        Protocol::A2a => agent.endpoints.iter().any(a2a::can_speak_to),
        _ => agent.tools.first().is_some_and(|tool| tool.operation.is_some()),
    }
}

/// An MCP server that describes its tools has no others. An A2A agent takes any message.
fn tool_of(agent: &Agent, is_wanted: &dyn Fn(&str) -> bool) -> Option<Arc<Tool>> {
    if let Some(tool) = agent.tools.iter().find(|tool| is_wanted(&tool.name)) {
        return Some(Arc::clone(tool));
    }
    let name = agent.capabilities.iter().find(|name| is_wanted(name))?;
    match agent.protocol {
        Protocol::A2a => Some(Arc::new(a2a_skill(name))),
        Protocol::Mcp if agent.tools.is_empty() => Some(Arc::new(Tool::new(name.clone()))),
        _ => None,
    }
}

/// The query for the one agent that is known here to have `tool`. A registry's word is not enough.
#[cfg(feature = "search")]
async fn only_owner(locus: &Locus, tool: &ToolRef) -> Result<Query, Error> {
    const MAX_CANDIDATES: usize = 100;
    let wanted = tool.agent.clone().capability(&tool.name).text(&tool.name);
    let mut found = locus.search_tools_among(&wanted, MAX_CANDIDATES, |_| false).await?;
    found.tools.retain(|hit| hit.tool.name == tool.name);
    let is_alone = |hit: &crate::ToolHit| {
        locus.scope().agents.len() == 1 && locus.is_configured(hit.owner.target())
    };
    let reason = match &found.tools[..] {
        [only] if found.conclusive || is_alone(only) => return Ok(only.owner.clone()),
        [only] => {
            format!("a failure may be hiding its namesake, so name its agent: {}", only.route())
        }
        [] => "no agent that is known here has it".to_owned(),
        several => {
            let routes: Vec<_> = several.iter().map(crate::ToolHit::route).collect();
            format!("several agents have it, so name one: {}", routes.join(" or "))
        }
    };
    Err(Error::UnknownTool {
        tool: fit_to_print(&tool.name),
        reason: fit_to_print(&reason),
        conclusive: found.conclusive,
    })
}

#[cfg(not(feature = "search"))]
async fn only_owner(_: &Locus, _: &ToolRef) -> Result<Query, Error> {
    Err(Error::NoTarget)
}
