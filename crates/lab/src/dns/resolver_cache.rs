//! Answers remembered as a caching resolver remembers them.

use std::time::Duration;

use agent_locus_core::Timestamp;
use hickory_server::proto::rr::{Name, RecordType};

use super::zone::Answer;

const MAX_ANSWERS: u64 = 100_000;

/// Each answer with the time at which it was learned.
pub(super) struct ResolverCache(moka::sync::Cache<(Name, RecordType), (Answer, Timestamp)>);

impl ResolverCache {
    pub(super) fn new() -> Self {
        Self(moka::sync::Cache::new(MAX_ANSWERS))
    }

    pub(super) fn recall_or(
        &self,
        (name, record_type): (&Name, RecordType),
        now: Timestamp,
        ask: impl FnOnce() -> Answer,
    ) -> Answer {
        let key = (name.clone(), record_type);
        let remembered = self.0.get(&key);
        remembered.and_then(|(answer, at)| aged(answer, now.since(at))).unwrap_or_else(|| {
            let answer = ask();
            self.0.insert(key, (answer.clone(), now));
            answer
        })
    }
}

/// The answer with its TTLs counted down, unless one has run out. A failure has none and never lasts.
fn aged(mut answer: Answer, age: Duration) -> Option<Answer> {
    let age = u32::try_from(age.as_secs()).ok()?;
    let lifetime = answer.records.iter().chain(&answer.soa).map(|record| record.ttl).min()?;
    for record in answer.records.iter_mut().chain(&mut answer.soa) {
        record.decrement_ttl(age);
    }
    (age < lifetime).then_some(answer)
}
