//! What a document declares, read offline.

mod txt_lines;

use agent_locus_core::{Clock, Problem, ProblemKind, SystemClock};
use url::Url;

use crate::Inspection;
use crate::sources::aid::record::{Record, has_aid_keys};
use crate::sources::{a2a, aid, json, mcp_dns};

/// Reads an A2A card or a list of them, an AID record as JSON, or AID and `_mcp` TXT records: one to
/// a line, bare or as `dig` prints them.
///
/// `base` is where the document would be served. It resolves relative URLs, and its host names the
/// agents that are called after their domain. Nothing is fetched, and no address policy applies.
///
/// ```
/// let found = agent_locus_search::inspect(b"v=aid2;u=https://api.example.com/mcp;p=mcp", None);
/// assert_eq!(found.agents[0].endpoints[0].url, "https://api.example.com/mcp");
/// ```
pub fn inspect(bytes: &[u8], base: Option<&Url>) -> Inspection {
    let domain = base.and_then(Url::host_str);
    let text = json::decode(bytes);
    if !json::looks_like_json(&text) {
        return txt_records(&txt_lines::read(&text), domain);
    }
    let read = json::parse(bytes).and_then(|document| match Record::from_json(&document) {
        Some(record) => Ok(aid_agent(record?.in_force(SystemClock.now())?, domain)),
        None => a2a::card::read_all(&document, base),
    });
    read.unwrap_or_else(Into::into)
}

fn txt_records(texts: &[Vec<u8>], domain: Option<&str>) -> Inspection {
    // DNS would pass over a record whose version is broken; here its author wants to know why.
    let attempt = || Some(Record::from_txt(texts.iter().find(|text| has_aid_keys(text))?));
    let mut found = (aid::select(texts, SystemClock.now()).or_else(attempt))
        .map(|record| record.map_or_else(Into::into, |record| aid_agent(record, domain)))
        .unwrap_or_default();

    let servers = mcp_dns::records::read(texts, domain);
    found.agents.extend(servers.agents);
    found.problems.extend(servers.problems);
    if found == Inspection::default() {
        let message = "ERR_NO_RECORD: it is not JSON, and no line is an AID record (v=aid1, v=aid2) \
                       or an MCP record (v=mcp1) with an endpoint";
        return Problem::new(ProblemKind::NotAnAgent, message).into();
    }
    found
}

fn aid_agent(record: Record, domain: Option<&str>) -> Inspection {
    let url = Url::parse(&record.uri).ok();
    let name = domain.or(url.as_ref().and_then(Url::host_str)).unwrap_or(&record.uri);
    Inspection {
        agents: vec![record.agent(name)],
        problems: record.missing_proof().into_iter().chain(record.deprecation()).collect(),
    }
}
