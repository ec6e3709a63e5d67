//! From a valid record to its agents.

use std::time::Duration;

use agent_locus_core::{Agent, Answer, Finding, Freshness, Item, Listing};
use url::Url;

use super::record::Record;
use crate::sources::documents::named;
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
        (None, Ok(url)) => named::follow(walk, &url, agent, freshness, &mut notes).await,
        (None, _) => Finding::Found(vec![agent], freshness),
    };
    let mut item = Item::new("", finding);
    item.notes = notes;
    Answer::new(Listing::Complete(ttl), vec![item])
}
