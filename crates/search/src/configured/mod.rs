//! `config`: the agents that the operator has named.

mod agent;
mod by_target;
mod description;
mod extended;
#[cfg(feature = "probe")]
mod probe;
pub(crate) mod stored;
mod vetted;

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{Answer, Document, Finding, Freshness, Item, Listing, Problem, ProblemKind};
use agent_locus_core::{Request, Source, SourceId, Stage, Target, async_trait, without_secrets};
use agent_locus_net::fetch::{Absence, FetchOptions, Fetched};
use agent_locus_net::walk::Walk;
use agent_locus_net::{NamedBy, Network};
use bytes::Bytes;
use futures_util::future::join_all;
use url::Url;

use self::agent::Card;
pub use self::agent::ConfiguredAgent;
use self::by_target::AgentsByTarget;
use self::stored::{StoredAgents, Use};
pub use self::vetted::vetted_source;
use crate::Inspection;
use crate::sources::a2a::signature::Publisher;
use crate::sources::common::json;
use crate::sources::documents::ANY_DOCUMENT;

const CONFIGURED_SOURCE: SourceId = SourceId::new("config");

/// The operator has said that there is a card, so its absence is soon checked again.
const ABSENT_FOR: Duration = Duration::from_secs(10);

/// Whether `source` is one of those that answer for configured agents.
pub fn is_configured_source(source: &SourceId) -> bool {
    *source == CONFIGURED_SOURCE || *source == SourceId::CONFIG_PROBE
}

/// The source that asks the MCP servers among `agents` for their tools. `None` if there are none, or
/// without the feature `probe`.
#[cfg_attr(not(feature = "probe"), expect(unused_variables))]
pub fn configured_probe(
    network: &Network,
    shelf: &Arc<dyn Shelf>,
    agents: &[ConfiguredAgent],
) -> Option<Arc<dyn Source>> {
    #[cfg(feature = "probe")]
    if let Some(probe) = probe::Probe::of(network, shelf, agents) {
        return Some(Arc::new(probe));
    }
    None
}

/// The source that answers for `agents`, each under its id and its target. It keeps their cards on `shelf`.
pub fn configured_source(
    network: &Network,
    shelf: &Arc<dyn Shelf>,
    agents: Vec<ConfiguredAgent>,
) -> Arc<dyn Source> {
    let stored = StoredAgents::new(CONFIGURED_SOURCE, Arc::clone(shelf));
    Arc::new(Configured { network: network.clone(), agents: AgentsByTarget::new(agents), stored })
}

struct Configured {
    network: Network,
    agents: AgentsByTarget,
    stored: StoredAgents,
}

impl Configured {
    async fn item(&self, walk: &Walk<'_>, agent: &ConfiguredAgent) -> Item {
        let ask = item(walk, agent);
        if agent.card_url().is_none() {
            return ask.await;
        }
        let usage = if agent.is_api() { Use::WhileFresh } else { Use::IfError };
        Box::pin(self.stored.item(walk, agent, usage, ask)).await
    }
}

#[async_trait]
impl Source for Configured {
    fn id(&self) -> SourceId {
        CONFIGURED_SOURCE
    }

    fn stage(&self) -> Stage {
        Stage::Operator
    }

    fn handles(&self, target: &Target) -> bool {
        self.agents.get(target).next().is_some()
    }

    fn owns(&self, target: &Target) -> bool {
        self.agents.get(target).any(|agent| agent.is_called(target))
    }

    fn describe(&self, target: &Target) -> String {
        format!("the agents configured for {target}")
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let (walk, wanted) = begin(&self.network, request, &self.agents);
        let items: Vec<_> = wanted.iter().map(|agent| self.item(&walk, agent)).collect();
        let items = join_all(items).await;
        finish(walk, &wanted, items)
    }
}

/// A walk for `request`, and those of `agents` that it is about.
fn begin<'a>(
    network: &Network,
    request: &'a Request,
    agents: &'a AgentsByTarget,
) -> (Walk<'a>, Vec<&'a ConfiguredAgent>) {
    let mut walk = Walk::named_by(network, request, NamedBy::Operator);
    let wanted: Vec<_> = agents.get(&request.target).collect();
    for url in wanted.iter().filter_map(|agent| agent.card_url()) {
        walk.keep_secret(url);
    }
    for url in wanted.iter().flat_map(|agent| agent.urls()) {
        walk.hide_path_keys(&url);
    }
    (walk, wanted)
}

fn finish(walk: Walk<'_>, agents: &[&ConfiguredAgent], items: Vec<Item>) -> Answer {
    let mut answer = Answer::new(Listing::Complete(Freshness::UNSTATED.ttl), items);
    // Another process in the same view may be configured otherwise.
    answer.is_private = true;
    let mut answer = walk.finish(answer);
    // These are hidden in problems alone, since no agent gets its name from its endpoint.
    for url in agents.iter().flat_map(|agent| agent.urls()) {
        answer.secrets.add(&url);
        answer.secrets.add_path_keys(&url);
    }
    answer
}

async fn item(walk: &Walk<'_>, configured: &ConfiguredAgent) -> Item {
    let key = configured.id().as_str();
    if let Some(reason) = configured.why_unusable() {
        let mut item = Item::new(key, Finding::Absent(Freshness::UNSTATED.ttl));
        item.notes.push(Problem::new(ProblemKind::Missing, reason));
        return item;
    }
    let publisher = Publisher::at(configured.card_url());
    let (found, freshness) = match public_card(walk, configured, &publisher).await {
        Ok(PublicCard::Read(found, freshness)) => (found, freshness),
        Ok(PublicCard::Absent(problem, absence)) => return without_card(key, problem, &absence),
        Err(problem) => return Item::new(key, problem.about(key)),
    };
    let (finding, notes) = found.into_finding(freshness);
    let mut item = Item::new(key, finding);
    item.notes = notes;

    let Some([agent]) = item.finding.served_mut().map(|(agents, _)| &mut agents[..]) else {
        return item;
    };
    let read = |body: &Bytes, url: &Url| configured.read(body, Some(url));
    match extended::card(walk, agent, &publisher, read).await {
        Ok(Some(mut extended)) => {
            configured.correct(&mut extended.agent);
            *agent = extended.agent;
            extended.outcome.apply(&mut item);
        }
        Ok(None) => {}
        Err(outcome) => outcome.apply(&mut item),
    }
    item
}

/// A card that has gone withdraws its agent. One that was never there is a fault in the configuration.
fn without_card(key: &str, problem: Problem, absence: &Absence) -> Item {
    let problem = problem.about(key);
    if !absence.had_document {
        return Item::new(key, problem);
    }
    let mut item = Item::new(key, Finding::Absent(absence.ttl.min(ABSENT_FOR)));
    item.notes.push(problem);
    item.not_found = absence.not_found();
    item
}

enum PublicCard {
    Read(Inspection, Freshness),
    Absent(Problem, Absence),
}

async fn public_card(
    walk: &Walk<'_>,
    configured: &ConfiguredAgent,
    publisher: &Publisher,
) -> Result<PublicCard, Problem> {
    let url = match &configured.card {
        None => return Ok(PublicCard::Read(configured.without_card().into(), Freshness::UNSTATED)),
        Some(Card::At(url)) => url,
        Some(Card::Inline(body)) => {
            let document = Document::new(format!("config:{}", configured.id()), body.clone());
            let mut found = configured.read(body, None)?;
            let checked = found.verify(walk, publisher).await;
            return Ok(PublicCard::Read(
                corrected(found, configured, &document),
                Freshness::UNSTATED.and(checked.freshness),
            ));
        }
    };
    let shown = without_secrets(url.as_str());
    let options = if configured.is_api() { ANY_DOCUMENT } else { FetchOptions::DOCUMENT };
    let mut fetched = walk.fetch(url, options).await;
    // A fetch afresh is never answered "unchanged", so there are two rounds at most.
    loop {
        let page = match fetched.map_err(|failure| failure.problem)? {
            Fetched::Found(page) => page,
            Fetched::Absent(absence) => {
                let problem = Problem::new(ProblemKind::Missing, "there is no card there");
                return Ok(PublicCard::Absent(problem.about(shown), absence));
            }
        };
        if configured.is_api()
            && let Some(api) =
                description::read(walk, &page).await.map_err(|it| it.about(&shown))?
        {
            return Ok(PublicCard::Read(
                corrected(api.found, configured, &page.document),
                api.freshness,
            ));
        }
        let mut found =
            configured.read(&page.body, Some(&page.base)).map_err(|it| it.about(&shown))?;
        let checked = found.verify(walk, publisher).await;
        if !(checked.has_rejections && page.is_unchanged) {
            return Ok(PublicCard::Read(
                corrected(found, configured, &page.document),
                page.freshness.and(checked.freshness),
            ));
        }
        fetched = walk.fetch_uncached(url, options).await;
    }
}

fn corrected(
    mut found: Inspection,
    configured: &ConfiguredAgent,
    document: &Document,
) -> Inspection {
    for agent in &mut found.agents {
        configured.correct(agent);
        agent.document = Some(document.clone());
    }
    found
}

/// The card itself, out of any wrapper.
fn card_in(body: &[u8]) -> Result<serde_json::Value, Problem> {
    let document = json::parse(body)?;
    let wrapped = ["agent_card", "agentCard"].into_iter().find_map(|key| document.get(key));
    Ok(wrapped.unwrap_or(&document).clone())
}
