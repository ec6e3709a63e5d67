//! MCP server cards in the shape of each draft, `server.json`, and the registry's pages of it.

use std::time::Duration;

use agent_locus_core::{Agent, Problem, ProblemKind, Protocol};
use serde_json::Value;
use smol_str::SmolStr;
use url::Url;

use super::endpoints;
use crate::sources::json::{field, labels, list, text};
use crate::sources::{Inspection, auth, distinct, read_list, signaling};

/// Whether it has a field that only MCP's documents have.
pub(in crate::sources) fn is_marked(document: &Value) -> bool {
    let marks = ["remotes", "serverInfo", "serverUrl", "serverName", "mcpVersion", "transport"];
    marks.iter().any(|mark| !field(document, mark).is_null())
        || (!document["tools"].is_null() && text(document, &["endpoint", "url"]).is_some())
        || text(document, &["$schema"]).is_some_and(|it| it.contains("modelcontextprotocol"))
        || is_registry_row(document)
        || list(document, "servers").iter().any(is_registry_row)
        || discovered_server(document).is_object()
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
    let found = match list(document, "servers") {
        [] => read(document, base),
        rows => read_list(rows, |row| read(row, base)).or_else(|_| read(document, base)),
    };
    found.map_err(|why| Problem::new(ProblemKind::NotAnAgent, format!("not an MCP card: {why}")))
}

/// A card may well name no endpoint, as for a server that is only installed locally.
fn read(entry: &Value, base: Option<&Url>) -> Result<Inspection, &'static str> {
    if entry["_meta"]["io.modelcontextprotocol.registry/official"]["status"] == "deleted" {
        return Err("the registry has deleted it");
    }
    let card = if is_registry_row(entry) { &entry["server"] } else { entry };
    let info = Some(field(card, "serverInfo")).filter(|it| it.is_object());
    let info = info.unwrap_or_else(|| discovered_server(card));
    let (endpoints, problems) = endpoints::read(card, base);
    if endpoints.is_empty() && !is_marked(entry) {
        return Err("it names no endpoint");
    }
    let host = || Some(endpoints.first()?.parsed()?.host_str()?.into()).filter(|_| is_marked(card));
    let name = text(card, &["name", "serverName"]).or_else(|| text(info, &["name"]));
    let name = name.map(SmolStr::from).or_else(host).ok_or("it has no name")?;

    let mut agent = Agent::new(name, Protocol::Mcp, endpoints);
    agent.capabilities = distinct(listed(card, "tools"));
    let offered = |key, label: &'static str| listed(card, key).map(move |it| tag(label, &it));
    let tags = labels(list(card, "tags"), &[]).chain(labels(list(card, "categories"), &[]));
    let others = offered("prompts", "prompt").chain(offered("resources", "resource"));
    agent.tags = distinct(tags.chain(others));
    let summary = |holder| text(holder, &["description", "title"]);
    agent.description = summary(card).or_else(|| summary(info)).map(Into::into);
    // Beside `serverInfo`, a version at the top is that of the card's format.
    agent.version = text(if info.is_object() { info } else { card }, &["version"]).map(Into::into);
    agent.auth = distinct(auth::declared_in(card).into_iter().chain(secret_headers(card)));
    agent.dialect = Some(dialect(card).into());
    agent.honored_selectors = signaling::honored_selectors(card);
    Ok(Inspection::new(vec![agent], problems))
}

/// The `cache_ttl` of Serra's draft.
pub(in crate::sources) fn lifetime(card: &Value) -> Option<Duration> {
    field(card, "cacheTtl").as_u64().map(Duration::from_secs)
}

/// The tag for something that a server offers beside its tools.
pub(in crate::sources) fn tag(kind: &str, name: &str) -> SmolStr {
    smol_str::format_smolstr!("{kind}:{name}")
}

/// `["dynamic"]` says only that the server has to be asked.
fn listed<'a>(card: &'a Value, key: &str) -> impl Iterator<Item = SmolStr> + use<'a> {
    let items = Some(list(card, key)).filter(|items| *items != ["dynamic"]);
    labels(items.unwrap_or_default(), &["name", "uri"])
}

fn secret_headers(card: &Value) -> impl Iterator<Item = SmolStr> {
    let headers = list(card, "remotes").iter().flat_map(|remote| list(remote, "headers"));
    headers.filter(|header| *field(header, "isSecret") == true).map(|header| {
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
