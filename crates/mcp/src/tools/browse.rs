//! `discover_browse` and `browse`: a site's card if it has one, and else the handshake.

use agent_locus::{Target, printable};
use futures_util::future::{join, join_all};
use rmcp::model::CallToolResult;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization as _;
use url::Url;

use super::Tool;
use super::manifest::Manifest;
use crate::published::{Card, Records};
use crate::remote::ServerName;
use crate::server::Server;
use crate::{Error, homograph, reply, stale};

const MAX_SERVERS: usize = 16;
const AFTER_A_CARD: &str = "Next, browse with a server's url lists its tools, call_remote_tool \
    runs one, and install adds the server to the user's client.";
const AFTER_A_LIST: &str =
    "Next, call_remote_tool runs a tool, and install adds a server to the user's client.";

#[derive(Deserialize, JsonSchema)]
pub(super) struct DiscoverBrowse {
    /// A domain, such as example.com
    domain: String,
}

impl Tool for DiscoverBrowse {
    const NAME: &str = "discover_browse";
    const DESCRIPTION: &str = "Find a domain's MCP server and describe it, in one step: its _mcp \
        records, then its server card, or a handshake with its first server if it has no card.";

    async fn run(self, server: &Server) -> CallToolResult {
        let (mut result, warning) = about(&self.domain);
        let records = match server.records(&self.domain).await {
            Ok(records) => records,
            Err(error) => return reply::failure(warning, json!({"domain": self.domain}), error),
        };
        result["dns_records"] = json!(records.fields);
        result["found"] = records.is_found().into();
        let Some(first) = records.servers.first() else {
            if records.is_found() {
                result["server"] = Value::Null;
            }
            result["message"] = records.why_no_server().into();
            let notice = stale::label(records.staleness, &mut result);
            return reply::answer(warning.into_iter().chain(notice), &result, None);
        };
        result["server_url"] = json!(first.url);
        let mut staleness = records.staleness;
        // A card only saves a handshake here, so one that cannot be had counts as none.
        if let Ok(Some(card)) = server.card(records.domain.into()).await {
            result["server_card"] = card.json;
            staleness = staleness.max(card.staleness);
        } else {
            result["server"] =
                or_error(&Manifest::of(&server.remotes, ServerName::Url(&first.url)).await);
        }
        let notice = stale::label(staleness, &mut result);
        reply::answer(warning.into_iter().chain(notice), &result, Some(AFTER_A_CARD))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Browse {
    /// A domain, such as example.com
    domain: Option<String>,
    /// One server's URL, in place of `domain`
    url: Option<String>,
    /// One server as call_remote_tool takes it, in place of `domain` or `url`
    agent: Option<String>,
}

impl Tool for Browse {
    const NAME: &str = "browse";
    const DESCRIPTION: &str = "Show the tools, resources and prompts of the MCP server at a URL, \
        or of each server of a domain. A server card stands in for the handshake.";

    async fn run(self, server: &Server) -> CallToolResult {
        match (self.agent, self.url, self.domain) {
            (Some(agent), ..) => browse_agent(server, &agent).await,
            (None, Some(url), _) => browse_url(server, &url).await,
            (None, None, Some(domain)) => browse_domain(server, &domain).await,
            (None, None, None) => reply::refusal("Give `domain`, `url` or `agent`."),
        }
    }
}

async fn browse_agent(server: &Server, agent: &str) -> CallToolResult {
    let warning = homograph::of_target(agent).map(homograph::block);
    match Manifest::of(&server.remotes, ServerName::Agent(agent)).await {
        Ok(manifest) => {
            let mut result = json!(manifest);
            result["agent"] = agent.into();
            let before = warning.into_iter().chain(instructions(agent, &manifest));
            reply::answer(before, &result, Some(AFTER_A_LIST))
        }
        Err(error) => reply::failure(warning, json!({"agent": agent}), error),
    }
}

async fn browse_domain(server: &Server, domain: &str) -> CallToolResult {
    let (mut result, warning) = about(domain);
    let site = domain.parse::<Target>().ok().filter(|site| site.domain().is_some());
    let card = async {
        let Some(site) = site else { return Ok(None) };
        server.card(site).await
    };
    let (records, card) = match join(server.records(domain), card).await {
        // With records, a card only saves a handshake. Without, it may be all that there is.
        (Ok(records), card) if records.is_found() => (records, card.unwrap_or_default()),
        (Ok(records), Ok(card)) => (records, card),
        (Err(error), _) | (_, Err(error)) => {
            return reply::failure(warning, json!({"domain": domain}), error);
        }
    };
    let mut before = Vec::from_iter(warning);
    result["dns_records"] = json!(records.fields);
    if !records.is_found() {
        result["missing_dns_txt"] = true.into();
        before.push(missing_txt(&records));
    } else if records.servers.is_empty() {
        result["message"] = records.why_no_server().into();
    }
    let staleness = records.staleness.max(card.as_ref().and_then(|card| card.staleness));
    before.extend(stale::label(staleness, &mut result));

    if let Some(card) = card {
        let servers = if records.servers.is_empty() { &card.servers } else { &records.servers };
        result["server_card"] = card.json;
        result["server_urls"] = servers.iter().map(|it| it.url.as_str()).collect();
        return reply::answer(before, &result, Some(AFTER_A_CARD));
    }
    let urls = || records.servers.iter().map(|it| it.url.as_str());
    let mut manifests = join_all(
        urls().take(MAX_SERVERS).map(|url| Manifest::of(&server.remotes, ServerName::Url(url))),
    )
    .await;
    manifests.resize_with(records.servers.len(), || {
        Err(Error::new(format_args!(
            "only {MAX_SERVERS} servers are asked; browse this one by its url"
        )))
    });
    before.extend(
        urls().zip(&manifests).filter_map(|(url, it)| instructions(url, it.as_ref().ok()?)),
    );
    result["server_card"] = Value::Null;
    result["servers"] = urls().zip(&manifests).map(|(url, it)| at(url, or_error(it))).collect();
    reply::answer(before, &result, manifests.iter().any(Result::is_ok).then_some(AFTER_A_LIST))
}

async fn browse_url(server: &Server, url: &str) -> CallToolResult {
    let warning = homograph::of_target(url).map(homograph::block);
    let approved = match server.remotes.approve(url).await {
        Ok(approved) => approved,
        Err(error) => return reply::failure(warning, json!({"url": url}), error),
    };
    let described = async {
        if let Some(card) = card_with_tools(server, &approved).await {
            let mut description = json!({"server_card": card.json});
            let notice = stale::label(card.staleness, &mut description);
            return Ok((description, notice));
        }
        let manifest = Manifest::of(&server.remotes, ServerName::Url(url)).await?;
        Ok::<_, Error>((json!(manifest), instructions(url, &manifest)))
    };
    let records = async { Records::of(&server.locus, approved.domain()?).await.ok() };
    let (described, records) = join(described, records).await;
    let (mut result, remark) = match described {
        Ok((description, remark)) => (at(url, description), remark),
        Err(error) => return reply::failure(warning, json!({"url": url}), error),
    };
    let notice = records.filter(|records| !records.is_found()).map(|records| missing_txt(&records));
    if notice.is_some() {
        result["missing_dns_txt"] = true.into();
    }
    reply::answer([warning, notice, remark].into_iter().flatten(), &result, Some(AFTER_A_LIST))
}

/// A host's card may be for another of its servers, and the current form of card lists no tools.
async fn card_with_tools(server: &Server, url: &Url) -> Option<Card> {
    let site = url.origin().ascii_serialization().parse().ok()?;
    server.card(site).await.ok()?.filter(|card| {
        card.servers.iter().any(|it| it.is_at(url.as_str())) && card.json["tools"][0].is_object()
    })
}

/// The start of a result about `domain`, and any warning block.
fn about(domain: &str) -> (Value, Option<String>) {
    let mut result = json!({"domain": domain.nfc().collect::<String>()});
    let doubt = homograph::of_domain(domain);
    if let Some(doubt) = &doubt {
        result["homograph_warning"] = json!(doubt);
    }
    (result, doubt.map(homograph::block))
}

fn missing_txt(records: &Records) -> String {
    format!("{}, so DNS lists no server there.", records.why_no_server())
}

fn instructions(url: &str, manifest: &Manifest) -> Option<String> {
    let text = manifest.instructions.as_deref().filter(|text| !text.is_empty())?;
    Some(format!("[Server Instructions from {}]\n{text}", printable(url)))
}

fn or_error(manifest: &Result<Manifest, Error>) -> Value {
    manifest.as_ref().map_or_else(|error| json!({"error": error.to_string()}), |it| json!(it))
}

fn at(url: &str, mut description: Value) -> Value {
    if let Some(fields) = description.as_object_mut() {
        fields.shift_insert(0, "url".into(), url.into());
    }
    description
}
