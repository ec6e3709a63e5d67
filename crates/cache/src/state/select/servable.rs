//! What a search may show of one target.

use std::collections::HashMap;
use std::sync::Arc;

use agent_locus_core::{Agent, Query, Stage, Timestamp};
use smol_str::SmolStr;

use super::merge::merge;
use super::{Candidate, Selection, SourceResult};
use crate::state::answers::{FreshnessRequirement, drop_document_bytes};
use crate::state::{Sequence, TargetAnswers, VerificationLevel, ViewConfig};

/// The agents that a discovery would give if it asked nothing, without their documents' bytes. Each
/// comes with the rank of its source, the key of its item, and the time until which it may be served.
pub(crate) fn servable_agents(
    config: &ViewConfig,
    query: &Query,
    answers: &TargetAnswers,
    now: Timestamp,
) -> Vec<(Arc<Agent>, usize, SmolStr, Timestamp)> {
    // Of one source's answers, the one that was verified most is used.
    let mut answers: Vec<_> = answers.iter().collect();
    answers.sort_by_key(|(key, _)| (key.source, key.verification == VerificationLevel::Usual));
    answers.dedup_by_key(|(key, _)| (key.source, key.hint));
    let required = |source: usize| FreshnessRequirement {
        // A search has just revalidated a configured agent's card, which may never be fresh.
        accepts_callable: config.sources[source].source.stage() == Stage::Operator,
        ..config.requirement(query, Sequence::MAX)
    };
    let results: Vec<_> = answers
        .into_iter()
        .map(|(key, answer)| SourceResult::new(key, Arc::clone(answer), required(key.source)))
        .collect();
    let matches = Selection::new(config, query, &results, now).matches;

    let mut candidates = HashMap::new();
    for candidate in &matches {
        candidates.entry(candidate.agent.id).or_insert(candidate);
    }
    let describe = |mut agent: Arc<Agent>| {
        if agent.document.as_ref().is_some_and(|document| document.body.is_some()) {
            drop_document_bytes(Arc::make_mut(&mut agent));
        }
        let Candidate { validity, item, result, .. } = candidates.get(&agent.id)?;
        let FreshnessRequirement { stale_limits, accepts_callable, .. } = result.required;
        let until = validity.usable_until(item.state.backoff.is_some(), stale_limits);
        let callable_until = validity.callable_until(stale_limits).filter(|_| accepts_callable);
        let until = until.max(callable_until.unwrap_or_default());
        Some((agent, result.key.source, item.key.clone(), until))
    };
    merge(query, &matches).into_iter().filter_map(describe).collect()
}
