//! From a valid record to its agents.

use std::time::Duration;

use agent_locus_core::{Agent, Answer, Finding, Freshness, Item, Listing};
use agent_locus_core::{Problem, ProblemKind, Protocol, without_secrets};
use url::Url;

use super::record::Record;
use crate::sources::a2a::locate::{self, Located};
use crate::sources::names_a_document;
use crate::walk::Walk;

/// The answer for a domain that publishes `record`, which `agent` was made from.
pub(super) async fn answer(
    walk: &Walk<'_>,
    record: &Record,
    agent: Agent,
    freshness: Freshness,
) -> Answer {
    let time_left = record.ends.map_or(Duration::MAX, |ends| ends.since(walk.request.now));
    // AID forbids any use of a record past its TTL.
    let freshness = freshness.and(Freshness::ttl(time_left)).never_stale();
    let ttl = freshness.ttl;

    let mut notes = Vec::from_iter(record.deprecation());
    let finding = match (record.missing_proof(), Url::parse(&record.uri)) {
        (Some(problem), _) => Finding::Refused { problem, claimed: vec![agent], ttl },
        (None, Ok(url)) if agent.protocol == Protocol::A2a => {
            through_card(walk, &url, agent, freshness, &mut notes).await
        }
        (None, _) => Finding::Found(vec![agent], freshness),
    };
    let mut item = Item::new("", finding);
    item.notes = notes;
    Answer::new(Listing::Complete(ttl), vec![item])
}

/// An A2A record's URI is normally a card, but some give a base URL or the endpoint itself.
async fn through_card(
    walk: &Walk<'_>,
    url: &Url,
    declared: Agent,
    freshness: Freshness,
    notes: &mut Vec<Problem>,
) -> Finding {
    match locate::at_or_beneath(walk, url).await {
        Located::Cards(mut cards, of_card) => {
            notes.append(&mut cards.problems);
            for agent in &mut cards.agents {
                agent.dialect = declared.dialect.clone();
                agent.description = agent.description.take().or(declared.description.clone());
                if agent.auth.is_empty() {
                    agent.auth = declared.auth.clone();
                }
            }
            Finding::Found(cards.agents, freshness.and(of_card))
        }
        Located::Failed(failure) => failure.problem.into(),
        Located::Other(problem) if problem.kind == ProblemKind::Malformed => problem.into(),
        _ if !names_a_document(url) => Finding::Found(vec![declared], freshness),
        Located::Other(problem) => problem.into(),
        Located::Nothing(ttl) => {
            let note = Problem::new(ProblemKind::Missing, "the record's card is not there");
            notes.push(note.about(without_secrets(url.as_str())));
            Finding::Absent(ttl.min(freshness.ttl))
        }
    }
}
