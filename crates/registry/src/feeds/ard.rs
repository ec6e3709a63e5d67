//! ARD search, and the registries that it refers to.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use agent_locus_core::{Agent, Domain, Problem, ProblemKind, Protocol, SourceId, Target};
use agent_locus_core::{async_trait, without_secrets};
use serde_json::{Value, json};
use smol_str::SmolStr;
use url::Url;

use super::Question;
use super::a2a::declared_in;
use super::live::Api;
use super::visit::Visit;
use crate::client::{Call, beneath};
use crate::json::{items, label, labels, malformed, required, rows, text};
use crate::listed::{Listed, UNSTATED_PROTOCOL, owner_of_endpoint};

/// The specification permits 100, which some services reject.
const PAGE_SIZE: usize = 20;
const MAX_PAGES: usize = 5;
const MAX_REFERRAL_DEPTH: usize = 2;
const MAX_REFERRALS: usize = 8;
/// Short, so that a silent referral does not cost the caller what the named registry has said.
const REFERRAL_BUDGET: Duration = Duration::from_secs(3);

pub(super) struct Ard {
    pub(super) base: Url,
    pub(super) question: Question,
}

#[async_trait]
impl Api for Ard {
    async fn read(&self, visit: &mut Visit) -> Result<(), Problem> {
        let first = beneath(&self.base, "/search");
        let referrals = self.ask(visit, &first, false).await?;
        let mut asked = HashSet::from([without_secrets(first.as_str())]);
        let mut queue: VecDeque<_> = referrals.into_iter().map(|url| (url, 1)).collect();
        while let Some((url, depth)) = queue.pop_front() {
            let name = without_secrets(url.as_str());
            if !asked.insert(name.clone()) {
                continue;
            }
            if depth > MAX_REFERRAL_DEPTH || asked.len() > 1 + MAX_REFERRALS {
                let message =
                    format!("referrals from {name} on are past the limit, and not followed");
                visit.haul.remarks.gap(Problem::new(ProblemKind::TooLarge, message));
                break;
            }
            let late = Problem::new(ProblemKind::Timeout, "it did not answer in time");
            match tokio::time::timeout(REFERRAL_BUDGET, self.ask(visit, &url, true))
                .await
                .unwrap_or(Err(late))
            {
                Ok(further) => queue.extend(further.into_iter().map(|url| (url, depth + 1))),
                Err(problem) => {
                    visit.haul.remarks.gap(problem.about(format!("its referral {name}")))
                }
            }
        }
        Ok(())
    }
}

impl Ard {
    /// Reads one registry's pages, and gives its referrals.
    async fn ask(
        &self,
        visit: &mut Visit,
        search: &Url,
        is_referred: bool,
    ) -> Result<Vec<Url>, Problem> {
        let Question { words, capabilities, .. } = &self.question;
        let words = words.clone().unwrap_or_else(|| capabilities.join(" "));
        let (mut tokens, mut referrals) = (Vec::<String>::new(), Vec::new());
        while tokens.len() < MAX_PAGES {
            let (url, body, field) = match words.is_empty() {
                true => (browse_url(search, tokens.last()), None, "items"),
                false => (search.clone(), Some(search_body(&words, tokens.last())), "results"),
            };
            let page = visit.page(Call { url: &url, body: body.as_ref(), is_referred }).await?;
            let (pointers, entries): (Vec<_>, Vec<_>) =
                rows(&page, field)?.iter().partition(|row| media_type(row).contains("ai-registry"));
            for row in entries.into_iter().filter(|row| may_be_an_agent(row)) {
                visit.add(read_row(&visit.id, row));
            }
            let pointers = items(&page["referrals"]).chain(pointers);
            let urls = pointers.filter_map(|row| search.join(text(&row["url"])?).ok());
            referrals.extend(urls.map(|base| beneath(&base, "/search")));

            match page["pageToken"].as_str().filter(|token| !token.is_empty()) {
                None => return Ok(referrals),
                Some(token) if tokens.iter().any(|seen| seen == token) => {
                    return Err(malformed("it sent the same page token twice"));
                }
                Some(token) => tokens.push(token.into()),
            }
        }
        if words.is_empty() {
            visit.stop_at_limit(PAGE_SIZE * MAX_PAGES);
        }
        Ok(referrals)
    }
}

/// No filter is sent: media types are spelt in many ways, and an unsupported key is an error.
fn search_body(words: &str, token: Option<&String>) -> Value {
    let mut body =
        json!({"query": {"text": words}, "federation": "referrals", "pageSize": PAGE_SIZE});
    if let Some(token) = token {
        body["pageToken"] = token.as_str().into();
    }
    body
}

/// A search needs words, so a query without any reads the optional listing beside it.
fn browse_url(search: &Url, token: Option<&String>) -> Url {
    let mut url = search.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop().push("agents");
    }
    url.query_pairs_mut()
        .append_pair("pageSize", &PAGE_SIZE.to_string())
        .extend_pairs(token.map(|token| ("pageToken", token)));
    url
}

pub(crate) fn read_row(registry: &SourceId, row: &Value) -> Result<Listed, Problem> {
    let identifier = required(row, "identifier")?;
    if !row["url"].is_null() && !row["data"].is_null() {
        return Err(malformed(format!("{identifier} has both a url and data")));
    }
    let mut agent = row.get("data").and_then(declared_in).unwrap_or_else(|| {
        let last_part = identifier.rsplit(':').next().unwrap_or(identifier);
        Agent::new(text(&row["displayName"]).unwrap_or(last_part), protocol(row), [])
    });
    agent.description = label(&row["description"]).or(agent.description);
    agent.version = label(&row["version"]).or(agent.version);
    add_new(&mut agent.capabilities, &row["capabilities"]);
    add_new(&mut agent.tags, &row["tags"]);
    // As when the same entry is read from its publisher's catalog.
    add_new(&mut agent.tags, &row["representativeQueries"]);
    let owner = match text(&row["url"]) {
        Some(card) => Some(card.parse::<Target>().map_err(|error| malformed(error.to_string()))?),
        None => owner_of_endpoint(&agent).or_else(|| claimed_domain(identifier).map(Into::into)),
    };
    Ok(Listed::claim(registry, agent, owner))
}

fn add_new(own: &mut Vec<SmolStr>, more: &Value) {
    for label in labels(more) {
        if !own.contains(&label) {
            own.push(label);
        }
    }
}

fn media_type(row: &Value) -> String {
    text(&row["type"]).or_else(|| text(&row["mediaType"])).unwrap_or_default().to_ascii_lowercase()
}

/// Registries also list data sets, prompts and catalogs, which nobody can call.
fn may_be_an_agent(row: &Value) -> bool {
    matches!(media_type(row).as_str(), "" | "application/json")
        || protocol(row).as_str() != UNSTATED_PROTOCOL
}

fn protocol(row: &Value) -> Protocol {
    let media_type = media_type(row);
    let named = ["a2a", "mcp", "openapi"].into_iter().find(|name| media_type.contains(name));
    named.unwrap_or(UNSTATED_PROTOCOL).into()
}

fn claimed_domain(identifier: &str) -> Option<Domain> {
    let rest =
        identifier.strip_prefix("urn:air:").or_else(|| identifier.strip_prefix("urn:ai:"))?;
    rest.split(':').next()?.parse().ok()
}
