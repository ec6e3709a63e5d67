//! `config`: the agents that the operator has named.

mod agent;
mod extended;
mod vetted;

use std::sync::Arc;

use agent_locus_core::{Agent, Answer, Finding, Freshness, Item, Listing, Problem, ProblemKind};
use agent_locus_core::{Request, Source, SourceId, Stage, Target, async_trait, without_secrets};
use futures_util::future::join_all;
use url::Url;

use self::agent::Card;
pub use self::agent::ConfiguredAgent;
pub use self::vetted::vetted_source;
use crate::Network;
use crate::fetch::{Fetched, Rules};
use crate::network::Reach;
use crate::sources::json;
use crate::walk::Walk;

/// The name of the source that [`configured_source`] gives.
pub const CONFIGURED_SOURCE: &str = "config";

/// The source that answers for `agents`, each under its id and its target.
pub fn configured_source(network: &Network, agents: Vec<ConfiguredAgent>) -> Arc<dyn Source> {
    Arc::new(Configured { network: network.clone(), agents })
}

struct Configured {
    network: Network,
    agents: Vec<ConfiguredAgent>,
}

#[async_trait]
impl Source for Configured {
    fn id(&self) -> SourceId {
        SourceId::new(CONFIGURED_SOURCE)
    }

    fn stage(&self) -> Stage {
        Stage::Operator
    }

    fn handles(&self, target: &Target) -> bool {
        self.agents.iter().any(|agent| agent.answers_for(target))
    }

    fn owns(&self, target: &Target) -> bool {
        self.agents.iter().any(|agent| target.domain() == Some(agent.id()))
    }

    fn describe(&self, target: &Target) -> String {
        format!("the agents configured for {target}")
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let walk = Walk::with_reach(&self.network, request, Reach::Configured);
        let wanted = self.agents.iter().filter(|agent| agent.answers_for(&request.target));
        let items = join_all(wanted.map(|agent| item(&walk, agent)).collect::<Vec<_>>()).await;
        let mut answer = Answer::new(Listing::Complete(Freshness::UNSTATED.ttl), items);
        // Another process in the same view may be configured otherwise.
        answer.is_private = true;
        walk.finish(answer)
    }
}

async fn item(walk: &Walk<'_>, configured: &ConfiguredAgent) -> Item {
    let key = configured.id().as_str();
    let read = match &configured.card {
        Card::Inline(body) => configured.read(body, None).map(|it| (it, Freshness::UNSTATED)),
        Card::At(url) => fetch(walk, configured, url).await,
    };
    let (public, freshness) = match read {
        Ok(read) => read,
        Err(problem) => return Item::new(key, problem.about(key)),
    };
    let extended = extended::card(walk, &public, |body, url| configured.read(body, Some(url)));
    let (agent, note) = match extended.await {
        Ok(extended) => (extended.unwrap_or(public), None),
        Err(problem) => (public, Some(problem)),
    };
    let mut item = Item::new(key, Finding::Found(vec![agent], freshness));
    item.notes.extend(note);
    item
}

async fn fetch(
    walk: &Walk<'_>,
    configured: &ConfiguredAgent,
    url: &Url,
) -> Result<(Agent, Freshness), Problem> {
    let shown = without_secrets(url.as_str());
    let fetched = walk.fetch(url, Rules::DOCUMENT).await.map_err(|failure| failure.problem)?;
    let Fetched::Found(page) = fetched else {
        return Err(Problem::new(ProblemKind::Missing, "there is no card there").about(shown));
    };
    let mut agent =
        configured.read(&page.body, Some(&page.base)).map_err(|problem| problem.about(shown))?;
    agent.document = Some(page.document);
    Ok((agent, page.freshness))
}

/// The card itself, out of any wrapper.
fn card_in(body: &[u8]) -> Result<serde_json::Value, Problem> {
    let document = json::parse(body)?;
    let wrapped = ["agent_card", "agentCard"].into_iter().find_map(|key| document.get(key));
    Ok(wrapped.unwrap_or(&document).clone())
}
