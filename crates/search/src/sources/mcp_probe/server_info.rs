//! What an MCP server says of itself, and the agent that this makes.

use std::collections::HashSet;
use std::time::Duration;

use agent_locus_core::{
    Agent, Finding, Freshness, OAuthDetails, Problem, ProblemKind, Tool, Tools,
};
use rmcp::model::{self, CacheScope};
use smol_str::SmolStr;
use url::Url;

use super::error::{Challenge, McpError};
use super::list::ListItem;
use super::session::{MODERN, McpListResult, McpSession};
use crate::sources::mcp_card::card::tag;

const MAX_TTL: Duration = Duration::from_secs(24 * 3600);

pub(super) struct ServerInfo {
    /// Where it answered, after any redirects.
    pub(super) url: Url,
    pub(super) name: Option<SmolStr>,
    pub(super) notes: Vec<Problem>,
    /// Whether a list says that it is only for the caller's credentials.
    pub(super) has_private_scope: bool,
    binding: &'static str,
    version: Option<SmolStr>,
    instructions: Option<SmolStr>,
    protocol_version: Option<SmolStr>,
    tools: Tools,
    tags: Vec<SmolStr>,
    /// Set if it would say no more without authentication.
    pub(super) challenge: Option<Challenge>,
    pub(super) oauth: Option<Box<OAuthDetails>>,
    /// The shortest `ttlMs` of its lists.
    ttl: Option<Duration>,
    /// The lists that failed or were cut short, and why.
    failures: Vec<Problem>,
}

impl ServerInfo {
    fn new(url: Url) -> Self {
        Self {
            url,
            name: None,
            notes: Vec::new(),
            has_private_scope: false,
            binding: "streamable-http",
            version: None,
            instructions: None,
            protocol_version: None,
            tools: Tools::default(),
            tags: Vec::new(),
            challenge: None,
            oauth: None,
            ttl: None,
            failures: Vec::new(),
        }
    }

    /// Of a server that says nothing without authentication.
    pub(super) fn needing_auth(url: Url, challenge: Challenge) -> Self {
        Self { challenge: Some(challenge), ..Self::new(url) }
    }

    /// Of a server on the old HTTP+SSE transport.
    pub(super) fn over_sse(url: Url) -> Self {
        let message = "it uses the old HTTP+SSE transport, so its tools are not listed";
        let notes = vec![Problem::new(ProblemKind::Deprecated, message)];
        Self { binding: "sse", notes, ..Self::new(url) }
    }

    /// Makes it partial if the server has withheld anything for want of authentication.
    pub(super) fn mark_partial_if_locked(&mut self, problem: Problem) {
        if self.challenge.is_some() {
            self.failures.push(problem);
        }
    }

    /// Makes it partial if the server could not be asked for its tools, which is no sign that it has none.
    pub(super) fn mark_partial_without_tools(&mut self) {
        let locked = "it wants a login before it lists its tools, and has no credential";
        self.mark_partial_if_locked(Problem::new(ProblemKind::Http, locked));
        if self.binding == "sse" {
            self.failures.append(&mut self.notes);
        }
    }

    /// Reads the server's lists. `judge` turns the error of a list into the authentication
    /// that the server wants, or else into a problem.
    ///
    /// It fails if the tools could not be read and no other list had anything.
    pub(super) async fn read(
        session: &McpSession,
        url: Url,
        time_limit: Duration,
        judge: impl Fn(&McpError) -> Result<Challenge, Problem>,
    ) -> Result<Self, Problem> {
        let mut info = Self::new(url);
        if let Some(peer) = session.server().peer_info() {
            let stated = |text: &str| (!text.is_empty()).then(|| SmolStr::from(text));
            info.name = peer.server_info.as_ref().and_then(|it| stated(&it.name));
            info.version = peer.server_info.as_ref().and_then(|it| stated(&it.version));
            info.instructions = peer.instructions.as_deref().map(Into::into);
            info.protocol_version = Some(peer.protocol_version.as_str().into());
        }

        let (tools, prompts, resources) = session.lists(time_limit).await;
        let has_no_tool_page = matches!(tools, Some(Err(_)));
        let tools = info.take(tools, &judge);
        info.tools = tools.into_iter().map(tool_of).collect();
        let tools_failure = info.failures.first().filter(|_| has_no_tool_page).cloned();
        for prompt in info.take(prompts, &judge) {
            info.tags.push(tag("prompt", &prompt.name));
        }
        for resource in info.take(resources, &judge) {
            info.tags.push(tag("resource", &resource.name));
        }
        match tools_failure {
            Some(problem) if info.tags.is_empty() => Err(problem),
            _ => Ok(info),
        }
    }

    /// The items of a list. The rest of what it says is recorded.
    fn take<T: ListItem>(
        &mut self,
        list: McpListResult<T>,
        judge: impl Fn(&McpError) -> Result<Challenge, Problem>,
    ) -> Vec<T> {
        let list = match list {
            None => return Vec::new(),
            Some(Ok(list)) => list,
            Some(Err(error)) => {
                match judge(&McpError::from(&error)) {
                    Ok(challenge) => self.challenge = Some(challenge),
                    Err(problem) => self.failures.push(problem.about(T::METHOD)),
                }
                return Vec::new();
            }
        };
        // Only the modern era defines a missing `ttlMs` as zero.
        let is_modern = self.protocol_version.as_deref() >= Some(MODERN.as_str());
        let ttl = list.ttl_ms.or(is_modern.then_some(0)).map(Duration::from_millis);
        self.ttl = self.ttl.into_iter().chain(ttl).min();
        self.has_private_scope |= list.cache_scope == Some(CacheScope::Private);
        self.notes.extend(list.notes);
        self.failures.extend(list.cut_short);
        list.items
    }

    pub(super) fn problems_mut(&mut self) -> impl Iterator<Item = &mut Problem> {
        self.failures.iter_mut().chain(&mut self.notes)
    }

    pub(super) fn freshness(&self) -> Freshness {
        self.ttl.map_or(Freshness::UNSTATED, |ttl| Freshness::ttl(ttl.min(MAX_TTL)))
    }

    /// The finding for `agent` with what the server says added to it, and the notes on that.
    pub(super) fn into_finding(self, agent: Agent) -> (Finding, Vec<Problem>) {
        let agents = vec![self.complete(agent)];
        let freshness = self.freshness();
        let mut failures = self.failures.into_iter();
        let finding = match failures.next() {
            Some(problem) => Finding::Failed { problem, partial: Some((agents, freshness)) },
            None => Finding::Found(agents, freshness),
        };
        (finding, failures.chain(self.notes).collect())
    }

    /// The agent's name and realm stay, so that the same filters pass it.
    fn complete(&self, mut agent: Agent) -> Agent {
        if let Some(challenge) = &self.challenge
            && agent.auth.iter().all(|kind| kind == "none")
        {
            agent.auth = vec![challenge.kind.clone()];
        }
        agent.oauth = self.oauth.clone().or(agent.oauth);
        add_new(&mut agent.capabilities, self.tools.iter().map(|tool| &tool.name));
        add_new(&mut agent.tags, self.tags.iter());
        if !self.tools.is_empty() {
            agent.tools = self.tools.clone();
        }
        agent.description = agent.description.or(self.instructions.clone());
        agent.version = self.version.clone().or(agent.version);
        for endpoint in &mut agent.endpoints {
            endpoint.binding = Some(self.binding.into());
            endpoint.protocol_version =
                self.protocol_version.clone().or(endpoint.protocol_version.take());
        }
        agent.forget_trust();
        // The next walk learns from its URL where the server was listed.
        if let Some(document) = &mut agent.document {
            document.body = None;
        }
        agent.dialect = Some("mcp-handshake".into());
        agent
    }
}

fn tool_of(listed: model::Tool) -> Tool {
    let hints = listed.annotations.unwrap_or_default();
    let mut tool = Tool::new(listed.name);
    tool.description = listed.description.filter(|it| !it.trim().is_empty()).map(Into::into);
    tool.input_schema = Some(listed.input_schema.as_ref().into());
    tool.annotations.title = listed.title.or(hints.title).map(Into::into);
    tool.annotations.read_only = hints.read_only_hint;
    tool.annotations.destructive = hints.destructive_hint;
    tool.annotations.idempotent = hints.idempotent_hint;
    tool.annotations.open_world = hints.open_world_hint;
    tool
}

fn add_new<'a>(names: &mut Vec<SmolStr>, more: impl Iterator<Item = &'a SmolStr>) {
    let mut known: HashSet<_> = names.iter().cloned().collect();
    names.extend(more.filter(|name| known.insert(SmolStr::clone(name))).cloned());
}
