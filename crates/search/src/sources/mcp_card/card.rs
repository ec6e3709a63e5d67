//! MCP server cards in the shape of each draft, `server.json`, and the registry's pages of it.

use std::time::Duration;

use agent_locus_core::{Agent, Problem, ProblemKind, Protocol};
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::endpoints;
use crate::sources::common::address::has_word;
use crate::sources::common::inspection::{MAX_CAPABILITIES, unique};
use crate::sources::common::json::{
    field, labels, list, members, named_items, one_or_many, scalar, text,
};
use crate::sources::common::{auth, foreign, oauth, signaling};
use crate::sources::{Inspection, a2a, read_list};

/// Whether it has a field that only MCP's documents have.
pub(in crate::sources) fn is_marked(document: &Value) -> bool {
    let marks = ["remotes", "serverInfo", "serverUrl", "serverName", "mcpVersion", "transport"];
    marks.iter().any(|mark| !field(document, mark).is_null())
        || (!document["tools"].is_null() && text(document, &["endpoint"]).is_some())
        || text(document, &["$schema"]).is_some_and(|it| it.contains("modelcontextprotocol"))
        || is_registry_row(document)
        || list(document, "servers").iter().any(is_registry_row)
        || discovered_server(document).is_object()
}

/// Whether it reads best as an MCP card, if it is a card at all. A site's summary of itself may
/// have the same fields.
pub(in crate::sources) fn is_likely(document: &Value) -> bool {
    let hints = ["tools", "transports", "mcpEndpoint", "mcpUrl", "mcpServer"];
    // Beside these, a `url` is the home page.
    let has_own_place = ["endpoints", "mcp", "server"].iter().any(|key| !document[key].is_null());
    let has_transport = |it: &Value| !it["transport"].is_null();
    hints.iter().any(|hint| !field(document, hint).is_null())
        || list(document, "servers").iter().any(has_transport)
        || (has_own_place && !a2a::card::is_evident(document) && has_endpoints(document))
}

/// Whether it names an endpoint that is plainly MCP's.
fn has_endpoints(document: &Value) -> bool {
    let endpoints = endpoints::read(document, None, &mut Inspection::default());
    (!endpoints.is_empty() && !document["mcp"].is_null())
        || endpoints.iter().any(|it| has_word(&it.url, "mcp") || has_word(&it.url, "sse"))
}

fn is_registry_row(row: &Value) -> bool {
    row["server"]["name"].is_string() && row["server"]["version"].is_string()
}

/// The server as a reply to `server/discover` describes it.
fn discovered_server(reply: &Value) -> &Value {
    &reply["result"]["_meta"]["io.modelcontextprotocol/serverInfo"]
}

/// The servers of a card or a list of cards: at least one.
pub(in crate::sources) fn read_all(
    document: &Value,
    base: Option<&Url>,
) -> Result<Inspection, Problem> {
    let listed = match foreign::client_servers(document) {
        Some(servers) => {
            read_list(members(servers), |(name, server)| read(server, Some(name), base))
        }
        None => {
            let rows = ["servers", "mcpServers"].into_iter().flat_map(|key| list(document, key));
            let rows = rows.chain(list(&document["mcp"], "servers"));
            // A row may have only an address, and leave the name to the document.
            read_list(rows, |row| read(row, text(document, &["name"]), base))
        }
    };
    let found = match (listed, read(document, None, base)) {
        // A card with its own tools that also shows how to configure a client.
        (Ok(_), Ok(own)) if own.agents.iter().any(is_complete) => Ok(own),
        (Ok(listed), _) => Ok(listed),
        (Err(_), own) => own,
    };
    found.map_err(|why| Problem::new(ProblemKind::NotAnAgent, format!("not an MCP card: {why}")))
}

fn is_complete(agent: &Agent) -> bool {
    let has_binding = agent.endpoints.iter().any(|endpoint| endpoint.binding.is_some());
    has_binding && !agent.capabilities.is_empty()
}

/// A card may well name no endpoint, as for a server that is only installed locally.
fn read(
    entry: &Value,
    default_name: Option<&str>,
    base: Option<&Url>,
) -> Result<Inspection, &'static str> {
    if entry["_meta"]["io.modelcontextprotocol.registry/official"]["status"] == "deleted" {
        return Err("the registry has deleted it");
    }
    let is_wrapped = is_registry_row(entry) && !has_own_fields(entry);
    let card = if is_wrapped { &entry["server"] } else { entry };
    let infos = [field(card, "serverInfo"), discovered_server(card), &card["server"]];
    let info = infos.into_iter().find(|it| it.is_object()).unwrap_or(&Value::Null);
    let mut found = Inspection::default();
    let endpoints = endpoints::read(card, base, &mut found);
    if endpoints.is_empty() && found.problems.is_empty() && !is_marked(entry) {
        return Err("it names no endpoint");
    }
    let stated = text(card, &["name", "serverName"])
        .or_else(|| text(info, &["name"]))
        .or_else(|| text(&card["mcp"], &["name"]))
        .or(default_name);
    let host = || {
        let host = endpoints.first()?.parsed()?.host_str()?.into();
        (is_marked(card) || is_likely(card) || has_endpoints(card)).then_some(host)
    };
    let name = stated.map(SmolStr::from).or_else(host).ok_or("it has no name")?;

    let mut agent = Agent::new(name, Protocol::Mcp, endpoints);
    agent.capabilities = found.limited("tools", MAX_CAPABILITIES, offered(card, "tools"));
    agent.tools = super::tools::declared_in(card, &agent.capabilities);
    let tagged = |key, label| offered(card, key).into_iter().map(move |it| tag(label, &it));
    let tags = ["tags", "categories"].map(|key| labels(one_or_many(&card[key]), &[]));
    let others = tagged("prompts", "prompt").chain(tagged("resources", "resource"));
    agent.tags = found.limited("tags", MAX_CAPABILITIES, tags.into_iter().flatten().chain(others));
    let summary = |holder| text(holder, &["description", "title"]);
    agent.description = summary(card).or_else(|| summary(info)).map(Into::into);
    // Beside `serverInfo`, a version at the top is that of the card's format.
    let versioned = if info.is_object() { info } else { card };
    agent.version = scalar(&versioned["version"]).map(Into::into);
    agent.auth = unique(auth::declared_in(card).into_iter().chain(secret_headers(card)));
    agent.oauth = oauth::declared_in(card);
    agent.dialect = Some(dialect(card).into());
    agent.honored_selectors = signaling::honored_selectors(card);
    found.agents.push(agent);
    Ok(found)
}

/// A registry's row has nothing but `server` and `_meta`. Some cards keep only their name there.
fn has_own_fields(entry: &Value) -> bool {
    members(entry).any(|(key, _)| !matches!(key, "server" | "_meta"))
        && entry["server"]["remotes"].is_null()
}

/// The `cache_ttl` of Serra's draft.
pub(in crate::sources) fn lifetime(card: &Value) -> Option<Duration> {
    field(card, "cacheTtl").as_u64().map(Duration::from_secs)
}

/// The tag for something that a server offers beside its tools.
pub(in crate::sources) fn tag(kind: &str, name: &str) -> SmolStr {
    smol_str::format_smolstr!("{kind}:{name}")
}

/// The tools, prompts or resources, from the first place that names any.
fn offered(card: &Value, key: &str) -> Vec<SmolStr> {
    for holder in [card, &card["capabilities"], &card["mcp"], &card["server"]] {
        let names = named_items(&holder[key], &["name", "uri", "id"]);
        // `["dynamic"]` says only that the server has to be asked.
        if !names.is_empty() && names != ["dynamic"] {
            return names;
        }
    }
    Vec::new()
}

fn secret_headers(card: &Value) -> impl Iterator<Item = SmolStr> {
    let headers = list(card, "remotes").iter().flat_map(|remote| list(remote, "headers"));
    let is_secret = |input: &Value| *field(input, "isSecret") == true;
    let has_secret = move |header: &&Value| {
        is_secret(header) || members(&header["variables"]).any(|(_, variable)| is_secret(variable))
    };
    headers.filter(has_secret).map(|header| {
        let name = text(header, &["name"]).unwrap_or_default();
        if name.eq_ignore_ascii_case("authorization") { "bearer" } else { "apikey" }.into()
    })
}

fn dialect(card: &Value) -> &'static str {
    let by_field = [
        ("packages", "mcp-server-json"),
        ("serverInfo", "mcp-sep-1649"),
        ("serverName", "mcp-sep-1960"),
        ("mcpVersion", "mcp-serra"),
        ("remotes", "mcp-sep-2127"),
        ("$schema", "mcp-sep-2127"),
    ];
    let first = by_field.into_iter().find(|(name, _)| !field(card, name).is_null());
    first.map_or("mcp-informal", |(_, dialect)| dialect)
}
