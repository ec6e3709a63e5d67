//! `a2a`: the agent card at a site's well-known path, or at a URL.

pub(crate) mod card;
pub(super) mod locate;

use agent_locus_core::async_trait;
use agent_locus_core::{Answer, Problem, ProblemKind, Request, Source, SourceId, Target};

use self::locate::{CARD_PATH, Located};
use crate::Network;
use crate::walk::Walk;

pub(super) struct A2a(pub(super) Network);

#[async_trait]
impl Source for A2a {
    fn id(&self) -> SourceId {
        SourceId::new("a2a")
    }

    fn handles(&self, _: &Target) -> bool {
        true
    }

    fn describe(&self, target: &Target) -> String {
        match target.domain() {
            Some(domain) => format!("https://{domain}{CARD_PATH} and agent.json"),
            None => format!("{target} and the well-known paths beneath it"),
        }
    }

    async fn look_up(&self, request: &Request) -> Answer {
        let Some(url) = request.target.url() else {
            let message = "its query string is not stored, so the URL must be given again";
            return Answer::failed(
                Problem::new(ProblemKind::Missing, message).about(&request.target),
            );
        };
        let walk = Walk::begin(&self.0, request);
        let located = match request.target.domain() {
            Some(_) => locate::beneath(&walk, &url).await,
            None => locate::at_or_beneath(&walk, &url).await,
        };
        walk.finish(match located {
            Located::Cards(cards, freshness) => {
                let mut answer = Answer::found(cards.agents, freshness);
                answer.notes = cards.problems;
                answer
            }
            Located::Nothing(ttl) => Answer::absent(ttl),
            Located::Other(problem) => Answer::failed(problem),
            Located::Failed(failure) => Answer::failed(failure.problem),
        })
    }
}
