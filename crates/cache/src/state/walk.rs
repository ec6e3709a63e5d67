//! A walk: one source being asked about a target, for any number of callers.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_locus_core::{
    Answer, Hint, Listing, Query, QueryExt as _, Request, StoredCopyLimits, Target, Timestamp,
};
use smol_str::SmolStr;

use super::answers::{Arrival, Attempt};
use super::in_flight::Operation;
use super::transition::Transition;
use super::{
    AnswerKey, CachedAnswer, Effect, FreshnessRequirement, Load, Lookup, Sequence, Serial,
    TargetAnswers, ToolChanges, VerificationLevel, Write,
};

/// How long past its budget a source has to hand over what it has.
pub(crate) const WALK_GRACE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Walk {
    pub(super) key: AnswerKey,
    pub(super) attempt: Attempt,
    /// The start of the attempt, on the clock that callers' waits are measured on.
    pub(super) started: Instant,
    target: Target,
    /// Sorted. `None` stands for the listing and all its items.
    items: Option<Arc<[SmolStr]>>,
    /// That of the caller who started it.
    required: FreshnessRequirement,
}

impl Walk {
    pub(super) fn start(
        query: &Query,
        key: AnswerKey,
        items: Option<Arc<[SmolStr]>>,
        required: &FreshnessRequirement,
        tr: &mut Transition<'_>,
    ) -> Sequence {
        let config = tr.config;
        let known = tr.answer(key);
        let id = tr.next_sequence();

        let mut request = Request::new(query.target().clone(), tr.now, config.walk_budget);
        request.items = items.as_deref().map(<[_]>::to_vec);
        let documents = known.items.only(items.as_deref()).flat_map(|item| item.documents());
        request.previous = documents.map(|it| (it.url.clone(), it.clone())).collect();
        request.hint = config.sends_hint_to(key.source).then(|| hint_for(query, tr.answers()));
        // A hint-aware cache would otherwise repeat the address that has just failed.
        if let Some(hint) = request.hint.as_mut().filter(|_| required.is_rediscovery()) {
            hint.metering.max_age = Some(0);
        }
        request.forced = required.is_forced();
        request.rechecks_not_found = known.has_recent_not_found(tr.now);
        request.wants_dnssec = key.verification == VerificationLevel::Dnssec;

        let max_age = required.max_age.unwrap_or(Duration::MAX);
        let is_first = known.target.is_none() && !request.forced;
        request.stored_copy = StoredCopyLimits {
            unasked: if is_first { max_age } else { Duration::ZERO },
            if_error: config.policy.stale_if_error.min(max_age),
            keep_for: config.policy.stale_limits().retention(),
        };

        // A small answer has one lease, for which walks for different names would queue.
        let has_sibling = || tr.in_flight.walks().any(|walk| walk.key == key);
        let would_queue = || items.is_some() && !known.is_large() && has_sibling();
        // Another host's walk is no use if it will not be stored, or if this one has to be newer.
        let is_shared = config.host().is_some()
            && tr.may_save(key, &known)
            && !config.is_operators(key.source)
            && required.max_age != Some(Duration::ZERO)
            && !would_queue();
        let lookup = Lookup {
            id,
            source: key.source,
            request,
            is_rediscovery: required.is_rediscovery(),
            lease: is_shared.then(|| Load::for_walk(key, &known, items.clone())),
        };
        let walk = Self {
            key,
            attempt: Attempt { at: tr.now, known_failure: tr.health.latest(), walk: id },
            started: tr.instant,
            target: query.target().clone(),
            items,
            required: required.clone(),
        };
        tr.walk_capacity -= 1;
        tr.in_flight.insert(id, Operation::Walk(walk));
        tr.push(Effect::Lookup(Box::new(lookup)));
        id
    }

    /// Whether it looks at `items` of the answer under `key`, and started after the call `failure`.
    pub(super) fn covers(
        &self,
        key: AnswerKey,
        items: Option<&[SmolStr]>,
        failure: Serial,
    ) -> bool {
        let has_items = || match (&self.items, items) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(wanted)) => wanted.iter().all(|it| own.binary_search(it).is_ok()),
        };
        self.key == key && self.attempt.known_failure >= failure && has_items()
    }

    pub(super) fn is_for_listing(&self) -> bool {
        self.items.is_none()
    }

    pub(super) fn is_forced(&self) -> bool {
        self.required.is_forced()
    }

    /// Whether what it brings will be recent enough. It is not if the walk started before a forced
    /// refresh was asked for, or before the machine slept.
    pub(super) fn is_recent_for(
        &self,
        required: &FreshnessRequirement,
        budget: Duration,
        now: Timestamp,
    ) -> bool {
        let Attempt { at, walk, .. } = self.attempt;
        walk >= required.first_walk
            || (required.is_young_enough(at, now)
                && now.since(at) <= budget.saturating_add(WALK_GRACE))
    }

    /// False once another host's walk has brought what this one was started for.
    pub(super) fn is_still_needed(&self, tr: &Transition<'_>) -> bool {
        tr.answer(self.key).plan(&self.required, tr.now).is_some()
    }

    pub(super) fn finish(self, answer: Answer, jitter: f64, tr: &mut Transition<'_>) {
        let changed = self.items_changed_by(&answer);
        let changed = changed.as_deref();
        let skills = tr.skills_on(self.key, changed);
        let skill_items: HashSet<_> = skills.iter().map(|it| it.record.item.clone()).collect();
        let stale_limits = tr.config.policy.stale_limits();
        let arrival = Arrival { attempt: self.attempt, now: tr.now, jitter, stale_limits };

        let before = tr.answer(self.key);
        let mut earlier_tools = Vec::new();
        for item in answer.items.iter().filter(|item| !item.earlier_tools.is_empty()) {
            if before.items.get(&item.key).is_none_or(|known| known.agents().is_empty()) {
                earlier_tools.push((item.key.clone(), item.earlier_tools.clone()));
            }
        }
        let mut after = CachedAnswer::clone(&before);
        after.target = Some(self.target.clone());
        after.update(answer, self.items.as_deref(), &skill_items, &arrival);
        let after = Arc::new(after);
        tr.set_answer(self.key, &after, changed);
        for (key, earlier) in earlier_tools {
            let agent = after.items.get(&key).and_then(|item| item.agents().first());
            if let Some(changes) = agent.and_then(|it| ToolChanges::of(&after, it, &earlier)) {
                tr.push(Effect::EmitToolChanges(changes.into()));
            }
        }

        // An item that is new here may have a record of its own, which says something else.
        let may_revise_unread = self.is_for_listing()
            && before.is_large()
            && after.items.iter().any(|item| before.items.get(&item.key).is_none());
        let is_revised = may_revise_unread || after.revises(&before, changed);
        // The whole record is read first, and is all that is read after a change or a failed call.
        let saves_whole = changed.is_none()
            || !before.is_large()
            || is_revised
            || self.required.is_rediscovery()
            || after.contradicts(&before, changed);
        self.save(&after, saves_whole, tr);
        if is_revised {
            // Skills that are only in the store, or in other processes, must not go on as they were.
            tr.health.revise(tr.now);
            tr.save_health();
            tr.save_skills();
            tr.push(Effect::Invalidate);
        }
    }

    /// The sorted keys of the only items that `answer` can change, or `None` if it speaks of all.
    fn items_changed_by(&self, answer: &Answer) -> Option<Vec<SmolStr>> {
        if matches!(answer.listing, Listing::Complete(_) | Listing::Absent(_)) {
            return None;
        }
        let mut keys = self.items.as_deref()?.to_vec();
        keys.extend(answer.items.iter().map(|item| item.key.clone()));
        keys.sort_unstable();
        keys.dedup();
        Some(keys)
    }

    fn save(&self, answer: &Arc<CachedAnswer>, saves_whole: bool, tr: &mut Transition<'_>) {
        let key = self.key;
        if !tr.may_save(key, answer) {
            return;
        }
        let may_wait = self.required.is_routine();
        if saves_whole {
            tr.push(Effect::Persist {
                write: Write::Answer { key, answer: Arc::clone(answer) },
                may_wait,
            });
        }
        if answer.is_large() && self.items.is_some() {
            for item in answer.items.only(self.items.as_deref()) {
                let answer = Arc::new(answer.of_item(item));
                tr.push(Effect::Persist {
                    write: Write::Item { key, item: item.key.clone(), answer },
                    may_wait,
                });
            }
        }
    }
}

/// The query's hint, less the selectors that the target's publisher has said it does not honour:
/// they would tell every hop something, for nothing.
fn hint_for(query: &Query, answers: &TargetAnswers) -> Hint {
    let mut hint = query.hint();
    if hint.selectors == Default::default() {
        return hint;
    }
    let items = answers.iter().flat_map(|(_, answer)| answer.items.iter());
    let agents = items.flat_map(|item| item.agents());
    let advertised: Vec<_> = agents.filter_map(|it| it.honored_selectors.as_deref()).collect();
    if !advertised.is_empty() {
        hint.selectors.retain(|name| advertised.iter().copied().flatten().any(|it| it == name));
    }
    hint
}
