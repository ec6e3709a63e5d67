//! `_mcp` TXT records, in each of the dialects that say `v=mcp1`.

use std::collections::{HashMap, HashSet};

use agent_locus_core::{
    Agent, Endpoint, Problem, ProblemKind, Protocol, RecordFields, without_secrets,
};
use smol_str::{SmolStr, format_smolstr};
use url::{Position, Url};

use crate::sources::common::auth;
use crate::sources::{Inspection, malformed, mcp_card};

const MAX_RECORDS: usize = 256;

/// The servers among `texts`. One at a site's root is named after `domain`, or else its own host.
pub(crate) fn read(texts: &[Vec<u8>], domain: Option<&str>) -> Inspection {
    let texts: Vec<_> = texts.iter().map(|text| String::from_utf8_lossy(text)).collect();
    let mut records = texts.iter().map(|text| Record::split(text)).filter(Record::is_mcp);
    let mut servers = Vec::new();
    let mut problems = Vec::new();
    for record in records.by_ref().take(MAX_RECORDS) {
        match record.server(domain) {
            Ok(server) => servers.extend(server),
            Err(problem) => problems.push(problem),
        }
    }
    if records.next().is_some() {
        let message = format!("only {MAX_RECORDS} records are read");
        problems.push(Problem::new(ProblemKind::TooLarge, message));
    }

    servers.sort_by(|(a, a_url), (b, b_url)| (a.priority, a_url).cmp(&(b.priority, b_url)));
    let mut seen = HashSet::new();
    servers.retain(|(_, url)| seen.insert(url.clone()));
    Inspection::new(with_distinct_names(servers), problems)
}

/// The fields of the records that [`read`] reads. Of a key that is repeated, the first value counts.
pub(super) fn fields(texts: &[Vec<u8>]) -> Vec<RecordFields> {
    let fields = |text: &Vec<u8>| {
        let text = String::from_utf8_lossy(text);
        let Record(pairs) = Some(Record::split(&text)).filter(Record::is_mcp)?;
        Some(pairs.into_iter().rev().map(|(key, value)| (key.into(), value.into())).collect())
    };
    let mut records: Vec<_> = texts.iter().filter_map(fields).take(MAX_RECORDS).collect();
    // Resolvers shuffle them.
    records.sort();
    records
}

/// Whether TXT data claims to be an MCP record, however badly.
pub fn is_mcp(text: &[u8]) -> bool {
    Record::split(&String::from_utf8_lossy(text)).is_mcp()
}

/// The URL of a server's record, if that is a card's address and so no place to call.
pub(crate) fn card_address(server: &Agent) -> Option<Url> {
    server.endpoints.first()?.parsed().filter(mcp_card::is_card_address)
}

/// The host is left out of a name, so that it outlives a move, unless two servers would share it.
fn with_distinct_names(servers: Vec<(Agent, Url)>) -> Vec<Agent> {
    let mut bearers = HashMap::<SmolStr, usize>::new();
    for (agent, _) in &servers {
        *bearers.entry(agent.name.clone()).or_default() += 1;
    }
    let named = |(mut agent, url): (Agent, Url)| {
        if bearers.get(&agent.name).is_some_and(|&count| count > 1) {
            let host = &url[Position::BeforeHost..Position::AfterPort];
            agent.name = format_smolstr!("{}@{host}", agent.name);
        }
        agent
    };
    servers.into_iter().map(named).collect()
}

struct Record<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Record<'a> {
    /// Publishers separate the parts with semicolons, spaces or both, and some paste quotation marks.
    fn split(text: &'a str) -> Self {
        let is_pair = |word: &str| {
            word.split_once('=').is_some_and(|(key, value)| !key.is_empty() && !value.is_empty())
        };
        let mut parts = Vec::new();
        for part in text.split(';') {
            if !text.contains(';') || part.split_whitespace().all(is_pair) {
                parts.extend(part.split_whitespace().map(|word| word.trim_end_matches(',')));
            } else {
                parts.push(part);
            }
        }
        let bare = |text: &'a str| text.trim().trim_matches('"');
        let pairs = parts.into_iter().filter_map(|part| part.split_once('='));
        Self(pairs.map(|(key, value)| (bare(key), bare(value))).collect())
    }

    fn get(&self, wanted: &str) -> Option<&'a str> {
        let mut given = self.0.iter().filter(|(_, value)| !value.is_empty());
        given.find(|(key, _)| key.eq_ignore_ascii_case(wanted)).map(|&(_, value)| value)
    }

    /// A registry's ownership proof says `v=MCPv1`, and so is not one.
    fn is_mcp(&self) -> bool {
        self.get("v").is_some_and(|version| version.eq_ignore_ascii_case("mcp1"))
    }

    /// `None` for a record that only points at a registry.
    fn server(&self, domain: Option<&str>) -> Result<Option<(Agent, Url)>, Problem> {
        let Some(address) =
            ["src", "endpoint", "url", "uri"].into_iter().find_map(|key| self.get(key))
        else {
            return self
                .get("registry")
                .map(|_| None)
                .ok_or_else(|| malformed("a record has no URL: it needs src, endpoint or url"));
        };
        let shown = without_secrets(address);
        let url = Url::parse(address).ok().filter(|url| url.scheme() == "https");
        let url = url.ok_or_else(|| malformed(format!("{shown} is not an https URL")))?;

        let name = match url.path().trim_matches('/') {
            "" | "mcp" => domain.or(url.host_str()).unwrap_or_default(),
            path => path,
        };
        let is_binding = |token: &&str| matches!(*token, "sse" | "streamable-http");
        let mut endpoint = Endpoint::new(address);
        endpoint.binding =
            self.get("proto").or(self.get("transport").filter(is_binding)).map(Into::into);
        let mut agent = Agent::new(name, Protocol::Mcp, [endpoint]);
        agent.auth.extend(self.get("auth").map(auth::kind));
        agent.priority = self.get("priority").and_then(|it| it.parse().ok()).unwrap_or_default();
        agent.dialect = Some("mcp1".into());
        Ok(Some((agent, url)))
    }
}
