//! All that one view knows about one target, and the one function that changes it.

use std::collections::{BTreeMap, BTreeSet};

use agent_locus_core::{Problem, Timestamp};

use super::in_flight::{InFlight, Operation};
use super::request::{Pending, Wait};
use super::skill::SkillSet;
use super::transition::{Ended, Transition};
use super::{
    AnswerKey, Context, Effect, Health, Input, LiveSkill, RequestId, Sequence, Stored,
    TargetAnswers, ViewConfig,
};

#[derive(Debug, Default)]
pub(crate) struct TargetState {
    health: Health,
    skills: SkillSet,
    /// That of the latest load or walk.
    sequence: Sequence,
    /// Nearly all targets are idle nearly all the time, and then this takes one word.
    work: Option<Box<Work>>,
    is_forgotten: bool,
}

#[derive(Debug, Default)]
struct Work {
    answers: TargetAnswers,
    in_flight: InFlight,
    requests: Requests,
}

impl TargetState {
    pub(crate) fn handle(&mut self, input: Input<'_>, context: Context<'_>) -> Vec<Effect> {
        let was_idle = self.work.is_none();
        let was_forgotten = self.is_forgotten;
        let mut work = self.work.take().map(|work| *work).unwrap_or_default();
        if was_idle
            && let Input::Request { cached, .. }
            | Input::RemoteChanged { cached, .. }
            | Input::ClockWentBack { cached, .. } = &input
        {
            work.answers = cached.clone();
            self.sequence = self.sequence.max(cached.latest_walk());
        }

        let requests = &mut work.requests;
        let mut transition = Transition::new(
            context,
            &mut self.health,
            &mut self.skills,
            &mut self.sequence,
            &mut work.answers,
            &mut work.in_flight,
        );
        let tr = &mut transition;
        match input {
            Input::Request { id, request, .. } => {
                let pending = Box::new(Pending::new(request, tr));
                requests.poll(id, pending, tr);
            }
            Input::Tick(id) => requests.resume(id, tr),
            Input::Cancel(id) => _ = requests.remove(id, tr),
            Input::Loaded { id, result } => {
                if let Some(ended) = finish_load(id, result, tr) {
                    requests.resume_waiters(ended, tr);
                }
            }
            Input::LookupDone { id, answer, jitter } => {
                if let Some(Operation::Walk(walk)) = tr.in_flight.remove(id) {
                    walk.finish(answer, jitter, tr);
                    requests.resume_waiters(Ended { id, has_walked: true, problem: None }, tr);
                }
            }
            Input::Abandoned(id) => {
                // Each caller goes on from its own runtime, since this one can start nothing more.
                tr.in_flight.remove(id);
                for id in tr.in_flight.waiters_of(id) {
                    tr.push(Effect::Wait { id, until: Some(tr.instant), for_capacity: false });
                }
            }
            Input::CallReported(report) => report.apply(tr),
            Input::RemoteChanged { stored, .. } => stored.apply_remote_change(tr),
            Input::Used { key, at } => tr.note_use(&key, at),
            Input::Seed(stored) => tr.install(stored, Timestamp::default()),
            Input::Inherit { health, skills, are_stored } => {
                tr.inherit(*health, skills, are_stored)
            }
            Input::Import(stored) => tr.import(stored),
            Input::Evict(key) => tr.unpublish(&key, None),
            Input::ClockWentBack { by, .. } => tr.rewind(by),
            Input::Forget => {
                tr.forget();
                self.is_forgotten = true;
            }
        }

        let mut effects = transition.into_effects();
        if was_forgotten {
            // This is what keeps work that was in flight from bringing anything back.
            effects.retain(Effect::is_transient);
        }
        if !work.in_flight.is_empty() || !work.requests.0.is_empty() {
            self.work = Some(Box::new(work));
        }
        effects
    }

    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    pub(crate) fn skills(&self) -> &SkillSet {
        &self.skills
    }

    pub(crate) fn is_forgotten(&self) -> bool {
        self.is_forgotten
    }

    pub(crate) fn is_in_flight(&self, id: Sequence) -> bool {
        self.work.as_ref().is_some_and(|work| work.in_flight.contains(id))
    }

    /// The answers that have to be read from the store when another process has changed the target.
    /// `None` if nothing is known about it here, so that not even its health is of interest.
    pub(crate) fn answers_in_use(
        &self,
        config: &ViewConfig,
        cached: &TargetAnswers,
    ) -> Option<BTreeSet<AnswerKey>> {
        let of_skill = |skill: &LiveSkill| config.answer_key_of(&skill.record);
        let mut keys: BTreeSet<_> = self.skills.iter().filter_map(of_skill).collect();
        keys.extend(cached.iter().map(|(key, _)| key));
        if let Some(work) = &self.work {
            keys.extend(work.answers.iter().map(|(key, _)| key));
            keys.extend(work.in_flight.walks().map(|walk| walk.key));
        }
        if keys.is_empty() {
            return None;
        }
        keys.retain(|key| config.stores_answer(*key));
        Some(keys)
    }
}

/// Takes in what the store held. That ends a load, and a walk that another host has made needless.
fn finish_load(
    id: Sequence,
    result: Result<Stored, Problem>,
    tr: &mut Transition<'_>,
) -> Option<Ended> {
    let operation = tr.in_flight.remove(id)?;
    let problem = match result {
        Ok(stored) => {
            stored.apply(&operation, tr);
            None
        }
        Err(problem) => Some(problem),
    };
    if matches!(&operation, Operation::Walk(walk) if walk.is_still_needed(tr)) {
        tr.in_flight.insert(id, operation);
        return None;
    }
    Some(Ended { id, has_walked: false, problem })
}

/// The requests that have no reply yet, each with the operations that it waits for.
#[derive(Debug, Default)]
struct Requests(BTreeMap<RequestId, (Box<Pending>, Vec<Sequence>)>);

impl Requests {
    fn poll(&mut self, id: RequestId, mut pending: Box<Pending>, tr: &mut Transition<'_>) {
        let mut wait = Wait::default();
        if let std::task::Poll::Ready(reply) = pending.poll(tr, &mut wait) {
            return tr.push(Effect::Reply { id, reply: Box::new(reply) });
        }
        let Wait { operations, until, for_capacity } = wait;
        if until.is_some() || for_capacity {
            tr.push(Effect::Wait { id, until, for_capacity });
        }
        tr.in_flight.add_waiter(&operations, id);
        self.0.insert(id, (pending, operations));
    }

    fn remove(&mut self, id: RequestId, tr: &mut Transition<'_>) -> Option<Box<Pending>> {
        let (pending, operations) = self.0.remove(&id)?;
        tr.in_flight.remove_waiter(&operations, id);
        Some(pending)
    }

    fn resume(&mut self, id: RequestId, tr: &mut Transition<'_>) {
        if let Some(pending) = self.remove(id, tr) {
            self.poll(id, pending, tr);
        }
    }

    fn resume_waiters(&mut self, ended: Ended, tr: &mut Transition<'_>) {
        let waiters = tr.in_flight.waiters_of(ended.id);
        tr.ended = Some(ended);
        for id in waiters {
            self.resume(id, tr);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use agent_locus_core::{Answer, Listing};

    use super::*;
    use crate::state::fixtures::*;
    use crate::state::{CachedAnswer, StoredAnswer};
    use crate::state::{Host, Lookup, Request, StoreTraits, Write};

    /// A target whose store is empty.
    struct Target {
        config: ViewConfig,
        state: TargetState,
        cached: TargetAnswers,
    }

    impl Target {
        fn new() -> Self {
            let store = StoreTraits {
                keeps_trust: Box::new(|| true),
                host: Some(Host::MIN),
                is_costly_to_open: false,
            };
            Self {
                config: config(Some(store)),
                state: TargetState::default(),
                cached: TargetAnswers::default(),
            }
        }

        /// Handles `input`, and the loads that follow from it.
        fn handle(&mut self, input: Input<'_>) -> Vec<Effect> {
            let context = Context {
                config: &self.config,
                now: at(0),
                instant: Instant::now(),
                walk_capacity: 8,
            };
            let mut all = Vec::new();
            for effect in self.state.handle(input, context) {
                match &effect {
                    Effect::Load { id, .. } => {
                        all.extend(
                            self.handle(Input::Loaded { id: *id, result: Ok(Stored::default()) }),
                        );
                    }
                    Effect::Cache { key, answer } => self.cached.insert(*key, answer.clone()),
                    _ => {}
                }
                all.push(effect);
            }
            all
        }

        /// Returns the walk that it starts.
        fn resolve(&mut self, name: &str) -> Box<Lookup> {
            let request = Request::Resolve(query().source("strong").name(name));
            let cached = self.cached.clone();
            let effects = self.handle(Input::Request { id: RequestId(0), request, cached });
            let Some(Effect::Lookup(lookup)) = effects.into_iter().next() else {
                panic!("no walk")
            };
            lookup
        }

        fn finish(&mut self, id: Sequence, name: &str) -> Vec<Effect> {
            let item = found(agent(name, &["https://shop.test/mcp"]));
            let answer = admitted(Answer::new(Listing::Unread, vec![item]), 0);
            self.handle(Input::LookupDone { id, answer, jitter: 0.0 })
        }
    }

    #[test]
    fn one_name_among_thousands_changes_and_writes_only_itself() {
        let mut target = Target::new();
        let mut effects = Vec::new();
        for name in (0..2000).map(|number| format!("agent{number}")) {
            let walk = target.resolve(&name).id;
            effects = target.finish(walk, &name);
        }
        let published = effects.iter().filter(|it| matches!(it, Effect::Publish { .. }));
        assert_eq!(published.count(), 1);
        let written = effects.iter().filter_map(|effect| match effect {
            Effect::Persist {
                write: Write::Answer { answer, .. } | Write::Item { answer, .. },
                ..
            } => Some(answer.items.len()),
            _ => None,
        });
        assert_eq!(written.collect::<Vec<_>>(), [1]);
    }

    #[test]
    fn a_walk_does_not_queue_for_the_lease_that_one_for_another_name_has() {
        let mut target = Target::new();
        assert!(target.resolve("a").lease.is_some());
        assert!(target.resolve("b").lease.is_none());
    }

    #[test]
    fn a_walk_that_ends_after_a_forget_serves_its_caller_and_leaves_nothing() {
        let mut target = Target::new();
        let walk = target.resolve("a").id;
        target.handle(Input::Forget);
        let effects = target.finish(walk, "a");
        assert!(matches!(&effects[..], [Effect::Reply { reply, .. }] if reply.resolved.is_some()));
    }

    #[test]
    fn another_host_s_answer_serves_only_the_callers_for_whom_it_is_recent_enough() {
        let mut target = Target::new();
        let lookup = target.resolve("a");
        let picky = query().source("strong").name("a").max_age(TTL / 10);
        let request = Request::Discover(picky.clone());
        target.handle(Input::Request {
            id: RequestId(1),
            request,
            cached: TargetAnswers::default(),
        });

        let mut answer = CachedAnswer::default();
        walk(&mut answer, listing([agent("a", &["https://shop.test/mcp"])]), None, 0);
        answer.rewind(TTL / 2);
        let key = target.config.answer_key(0, &picky);
        let answers = vec![StoredAnswer { key, answer, is_superseded: false }];
        let result = Ok(Stored { answers, ..Stored::default() });
        let effects = target.handle(Input::Loaded { id: lookup.id, result });
        let replied = effects.iter().filter_map(|effect| match effect {
            Effect::Reply { id, .. } => Some(*id),
            _ => None,
        });
        assert_eq!(replied.collect::<Vec<_>>(), [RequestId(0)]);
        assert!(effects.iter().any(|effect| matches!(effect, Effect::Lookup(_))));
    }

    #[test]
    fn the_result_of_a_walk_that_was_given_up_is_dropped() {
        let mut target = Target::new();
        let walk = target.resolve("a").id;
        let effects = target.handle(Input::Abandoned(walk));
        assert!(matches!(effects[..], [Effect::Wait { until: Some(_), .. }]));
        assert!(target.finish(walk, "a").is_empty());
        assert!(matches!(target.handle(Input::Tick(RequestId(0)))[..], [Effect::Lookup(_)]));
    }
}
