//! One process: target states, with plain maps for the tiers and lists for what is in flight.
//!
//! Nothing here happens by itself. The episode says which load, walk or commit ends next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_locus_core::store::{Batch, Bytes, Changes, Generation, Key, Region};
use agent_locus_core::{
    Answer, Digest, ManualClock, Outcome, Problem, ProblemKind, Query, QueryExt as _, QueryKey,
    Timestamp,
};

use super::publisher::sources;
use super::rules;
use super::store::SharedStore;
use crate::state::answers::admit;
use crate::state::{
    CallAttempt, CallReport, Context, Effect, Host, Input, Load, Lookup, Offer, Reply, Request,
    RequestId, Sequence, StoreTraits, Stored, TargetAnswers, TargetState, ViewConfig,
};
use crate::store::{Read, StoreClient, Urgency, WriteQueue, record_of};
use crate::{CachePolicy, CacheSettings, Change, View};

/// Small, so that callers often have to queue.
const MAX_WALKS: usize = 6;

/// Both clocks.
#[derive(Clone, Copy)]
pub(super) struct Time {
    pub(super) now: Timestamp,
    pub(super) instant: Instant,
}

/// Stands for the `Arc` of a target's state. A forgotten state stays until its work has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cell {
    target: Digest,
    number: u64,
}

pub(super) struct Operation {
    cell: Cell,
    id: Sequence,
    stage: Stage,
}

enum Stage {
    Load(Load),
    /// The store has been read, and the target has yet to hear of it.
    Loaded(Read, Result<Stored, Problem>),
    /// The source is asked at the start, so its answer may be out of date by the end.
    Walk(Box<Lookup>, Option<Answer>),
}

struct Caller {
    cell: Cell,
    until: Option<Instant>,
    for_capacity: bool,
}

pub(super) struct Process {
    pub(super) config: Arc<ViewConfig>,
    cells: BTreeMap<Digest, Cell>,
    states: BTreeMap<Cell, TargetState>,
    warm: BTreeMap<Digest, TargetAnswers>,
    /// Each skill, and when it is due unless it is being checked.
    index: BTreeMap<QueryKey, (Offer, Option<Timestamp>)>,
    pub(super) operations: Vec<Operation>,
    callers: BTreeMap<RequestId, Caller>,
    pub(super) replies: Vec<(RequestId, Reply)>,
    queue: WriteQueue,
    seen: Generation,
    decoder: StoreClient,
    next_id: u64,
    /// How many inputs it has handled.
    pub(super) steps: u64,
}

impl Process {
    pub(super) fn start(view: usize, traits: StoreTraits, store: &SharedStore) -> Self {
        let settings = CacheSettings {
            sources: sources(),
            ..CacheSettings::empty(View {
                scope: "".into(),
                settings: Digest::of([view.to_string()]),
            })
        };
        let budget = Duration::from_secs(10);
        let clock = Arc::new(ManualClock::default());
        Self {
            config: Arc::new(ViewConfig::new(
                settings,
                CachePolicy::default(),
                budget,
                Some(traits),
            )),
            cells: BTreeMap::new(),
            states: BTreeMap::new(),
            warm: BTreeMap::new(),
            index: BTreeMap::new(),
            operations: Vec::new(),
            callers: BTreeMap::new(),
            replies: Vec::new(),
            queue: WriteQueue::default(),
            seen: store.journal.changes(None).generation,
            decoder: StoreClient::new(None, clock, Arc::default(), Default::default()),
            next_id: 0,
            steps: 0,
        }
    }

    pub(super) fn traits(is_fleet: bool, number: u32) -> StoreTraits {
        let host = Host::new(number + 1).filter(|_| is_fleet);
        StoreTraits { keeps_trust: Box::new(|| true), host, is_costly_to_open: !is_fleet }
    }

    fn next_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    fn cell(&mut self, target: Digest) -> Cell {
        let number = self.next_id();
        *self.cells.entry(target).or_insert(Cell { target, number })
    }

    fn cached(&self, target: Digest) -> TargetAnswers {
        self.warm.get(&target).cloned().unwrap_or_default()
    }

    fn walk_capacity(&self) -> usize {
        MAX_WALKS - self.operations.iter().filter(|it| matches!(it.stage, Stage::Walk(..))).count()
    }

    fn handle(&mut self, cell: Cell, input: Input<'_>, time: Time) {
        self.steps += 1;
        let config = Arc::clone(&self.config);
        let walk_capacity = self.walk_capacity();
        let context =
            Context { config: &config, now: time.now, instant: time.instant, walk_capacity };
        for effect in self.states.entry(cell).or_default().handle(input, context) {
            self.carry_out(cell, effect, time);
        }

        // As in the driver, a state lives only while a skill, an operation or a caller holds it.
        let state = &self.states[&cell];
        let is_held = (!state.is_forgotten() && state.skills().iter().next().is_some())
            || self.operations.iter().any(|operation| operation.cell == cell)
            || self.callers.values().any(|caller| caller.cell == cell);
        if (state.is_forgotten() || !is_held) && self.cells.get(&cell.target) == Some(&cell) {
            self.cells.remove(&cell.target);
        }
        if !is_held {
            self.states.remove(&cell);
        }
    }

    fn carry_out(&mut self, cell: Cell, effect: Effect, time: Time) {
        let target = cell.target;
        match effect {
            Effect::Load { id, load, is_optional: true } => {
                let stage =
                    Stage::Loaded(Read::of(&self.config, target, &load), Ok(Stored::default()));
                self.operations.push(Operation { cell, id, stage });
            }
            Effect::Load { id, load, .. } => {
                self.operations.push(Operation { cell, id, stage: Stage::Load(load) });
            }
            Effect::Lookup(lookup) => {
                assert!(!self.is_duplicate(cell, &lookup), "a second walk was started: {lookup:?}");
                let id = lookup.id;
                self.operations.push(Operation { cell, id, stage: Stage::Walk(lookup, None) });
            }
            Effect::Cache { key, answer } => {
                let answers = self.warm.entry(target).or_default();
                if let Some(earlier) = answers.get(key) {
                    rules::check_replacement(earlier, &answer);
                }
                answers.insert(key, answer);
            }
            Effect::ClearCache => _ = self.warm.remove(&target),
            Effect::Publish { offer, due } => {
                self.index.insert(*offer.skill.key(), (offer, Some(due)));
            }
            Effect::Unpublish(key) => _ = self.index.remove(&key),
            Effect::Schedule { key, due, .. } => self.index.get_mut(&key).unwrap().1 = Some(due),
            Effect::Persist { write, may_wait } => {
                let is_deferred = may_wait && self.config.host().is_none();
                let urgency = if is_deferred { Urgency::Deferred } else { Urgency::Due };
                match record_of(&self.config, target, write, time.now) {
                    (key, Some((put, bytes))) => assert!(self.queue.put(key, put, bytes, urgency)),
                    (key, None) => self.queue.delete(key),
                }
            }
            Effect::Invalidate => self.queue.invalidate(self.config.view.region(target)),
            Effect::EmitToolChanges(_) => {}
            Effect::Emit { skill, change } => {
                let published =
                    self.index.get(skill.query.key()).map(|(it, _)| &it.skill.record.agent);
                let expected = match change {
                    Change::Learned | Change::Moved { .. } | Change::Replaced { .. } => {
                        Some(&skill.agent)
                    }
                    Change::Withdrawn | Change::Forgotten => None,
                    _ => published,
                };
                assert_eq!(published, expected, "an event came before its change: {change:?}");
            }
            Effect::Wait { id, until, for_capacity } => {
                *self.callers.get_mut(&id).unwrap() = Caller { cell, until, for_capacity };
            }
            Effect::Reply { id, reply } => {
                self.callers.remove(&id).expect("a request got a second reply");
                self.replies.push((id, *reply));
            }
            Effect::Reindex | Effect::CountChecks(_) => {}
        }
    }

    /// Whether a walk in flight would have done as well.
    fn is_duplicate(&self, cell: Cell, lookup: &Lookup) -> bool {
        !lookup.request.forced
            && self.operations.iter().any(|it| {
                matches!(&it.stage, Stage::Walk(other, _) if it.cell == cell
                    && (other.source, &other.request.items) == (lookup.source, &lookup.request.items))
            })
    }

    pub(super) fn ask(&mut self, target: Digest, request: Request, time: Time) -> RequestId {
        let id = RequestId(self.next_id());
        let cell = self.cell(target);
        self.callers.insert(id, Caller { cell, until: None, for_capacity: false });
        self.handle(cell, Input::Request { id, request, cached: self.cached(target) }, time);
        id
    }

    pub(super) fn cancel(&mut self, id: RequestId, time: Time) {
        if let Some(caller) = self.callers.remove(&id) {
            self.handle(caller.cell, Input::Cancel(id), time);
        }
    }

    pub(super) fn has_callers(&self) -> bool {
        !self.callers.is_empty()
    }

    /// Ticks every caller whose wait is over.
    pub(super) fn wake_callers(&mut self, time: Time) {
        loop {
            let has_capacity = self.walk_capacity() > 0;
            let ready = self.callers.iter_mut().find(|(_, caller)| {
                caller.until.is_some_and(|until| until <= time.instant)
                    || (caller.for_capacity && has_capacity)
            });
            let Some((&id, caller)) = ready else { return };
            let cell = caller.cell;
            *caller = Caller { cell, until: None, for_capacity: false };
            self.handle(cell, Input::Tick(id), time);
        }
    }

    /// The hot read.
    pub(super) fn hot(&mut self, query: &Query, time: Time) -> Option<Offer> {
        let key = *query.key();
        let (Offer { skill, serial }, _) = self.index.get(&key)?;
        let offer = Offer { skill: skill.clone(), serial: *serial };
        let cell = self.cell(key.target);
        self.handle(cell, Input::Used { key, at: time.now }, time);
        let until =
            offer.skill.state.hot_until(&offer.skill.record, self.config.policy.stale_limits());
        (time.now < until).then_some(offer)
    }

    pub(super) fn report(&mut self, offer: &Offer, outcome: Outcome, time: Time) {
        let skill = &offer.skill.record;
        let url = &skill.agent.endpoints[0].url;
        let report = CallReport { skill, url, outcome, attempt: CallAttempt::First(offer.serial) };
        let cell = self.cell(offer.skill.key().target);
        self.handle(cell, Input::CallReported(report), time);
    }

    pub(super) fn start_due_checks(&mut self, time: Time) {
        let mut due = BTreeMap::<Digest, Vec<QueryKey>>::new();
        for (key, (_, at)) in &mut self.index {
            if at.take_if(|at| *at <= time.now).is_some() {
                due.entry(key.target).or_default().push(*key);
            }
        }
        for (target, keys) in due {
            self.ask(target, Request::Recheck(keys), time);
        }
    }

    /// Gives each new walk the answer that `ask_source` has for it now.
    pub(super) fn answer_walks(
        &mut self,
        mut ask_source: impl FnMut(&ViewConfig, &Lookup) -> Answer,
    ) {
        for operation in &mut self.operations {
            if let Stage::Walk(lookup, answer @ None) = &mut operation.stage {
                let config = &self.config;
                let source = &config.sources[lookup.source].id;
                let policy = &config.address_policy;
                *answer =
                    Some(admit(ask_source(config, lookup), &lookup.request.target, source, policy));
            }
        }
    }

    /// Takes the operation at `place` one stage further.
    pub(super) fn advance(&mut self, place: usize, store: &SharedStore, jitter: f64, time: Time) {
        let Operation { cell, id, stage } = self.operations.remove(place);
        match stage {
            Stage::Load(load) => {
                let read = Read::of(&self.config, cell.target, &load);
                let result = self.read(&read, store, time);
                let stage = Stage::Loaded(read, result);
                self.operations.push(Operation { cell, id, stage });
            }
            Stage::Loaded(read, mut result) => {
                if let Ok(stored) = &mut result {
                    read.mark_superseded(stored, |key| self.has_waiting_put(key));
                }
                self.handle(cell, Input::Loaded { id, result }, time);
            }
            Stage::Walk(mut lookup, answer) if lookup.lease.is_some() => {
                let load = lookup.lease.take().unwrap();
                let result = self.read(&Read::of(&self.config, cell.target, &load), store, time);
                // While the store is read, the walk counts as a load. Only then is it known to be needed.
                self.operations.push(Operation { cell, id, stage: Stage::Load(load) });
                self.handle(cell, Input::Loaded { id, result }, time);
                self.operations.retain(|it| (it.cell, it.id) != (cell, id));
                if self.states[&cell].is_in_flight(id) {
                    self.operations.push(Operation {
                        cell,
                        id,
                        stage: Stage::Walk(lookup, answer),
                    });
                }
            }
            Stage::Walk(_, answer) => {
                self.handle(cell, Input::LookupDone { id, answer: answer.unwrap(), jitter }, time);
            }
        }
    }

    /// Drops the operation at `place`, as a runtime that shuts down does.
    pub(super) fn abandon(&mut self, place: usize, time: Time) {
        let Operation { cell, id, .. } = self.operations.remove(place);
        self.handle(cell, Input::Abandoned(id), time);
    }

    fn read(&self, read: &Read, store: &SharedStore, time: Time) -> Result<Stored, Problem> {
        if store.is_down {
            return Err(Problem::new(ProblemKind::Store, "it is down"));
        }
        let keys = read.keys();
        let mut records =
            keys.iter().map(|key| self.queue.overlay(key).apply(store.get(key), time.now));
        Ok(read.decode(&self.decoder, &mut records))
    }

    fn has_waiting_put(&self, key: &Key) -> bool {
        self.queue.queued_record(key).is_some()
    }

    pub(super) fn evict(&mut self, query: &Query, time: Time) {
        let key = *query.key();
        self.warm.remove(&key.target);
        let cell = self.cell(key.target);
        self.handle(cell, Input::Evict(key), time);
    }

    /// Forgets the target here, and queues its erasure.
    pub(super) fn forget(&mut self, target: Digest, time: Time) {
        let cell = self.cell(target);
        self.handle(cell, Input::Forget, time);
        self.queue.erase(self.config.view.region(target));
    }

    /// Applies what other processes have changed, and returns the targets that they have erased.
    pub(super) fn poll_store(&mut self, store: &SharedStore, time: Time) -> Vec<Digest> {
        self.apply_changes(store.journal.changes(Some(self.seen)), store, time)
    }

    /// Commits one batch without a look at the journal first, so another process may have overtaken it.
    pub(super) fn commit(
        &mut self,
        store: &mut SharedStore,
        is_flush: bool,
        time: Time,
    ) -> Vec<Digest> {
        if is_flush {
            self.queue.release_deferred();
        }
        let limit = self.queue.begin_pass(usize::MAX);
        let Some(mut batch) = self.queue.next_batch(limit) else { return Vec::new() };
        for key in batch.keys_to_join() {
            if let Some(stored) = store.get(&key) {
                batch.join(&key, &stored, time.now);
            }
        }
        let changes =
            store.commit(Batch { seen: self.seen, now: time.now, writes: batch.writes() });
        self.queue.confirm(&batch, &changes);
        self.apply_changes(changes, store, time)
    }

    fn apply_changes(&mut self, changes: Changes, store: &SharedStore, time: Time) -> Vec<Digest> {
        self.seen = changes.generation;
        let target_of = |region: &Region| region.target.expect("a process fell behind the journal");
        self.queue.block(&changes.erased);
        for target in changes.erased.iter().map(target_of) {
            let cell = self.cell(target);
            self.handle(cell, Input::Forget, time);
        }
        self.queue.unblock(&changes.erased);

        for region in &changes.invalidated {
            self.reload(target_of(region), store, time);
            for key in self.queue.puts_in(*region) {
                let own = self.queue.queued_record(&key).unwrap();
                if let Some(rebased) =
                    self.get(store, &key).and_then(|it| own.rebased(&it, time.now))
                {
                    self.queue.replace(&key, &own, rebased);
                }
            }
        }
        changes.erased.iter().map(target_of).collect()
    }

    /// The writer's read, which sees queued erasures and no other queued write.
    fn get(&self, store: &SharedStore, key: &Key) -> Option<Bytes> {
        store.get(key).filter(|_| !self.queue.is_erased(key))
    }

    fn reload(&mut self, target: Digest, store: &SharedStore, time: Time) {
        let cell = self.cell(target);
        let cached = self.cached(target);
        let state = self.states.entry(cell).or_default();
        let Some(answers) = state.answers_in_use(&self.config, &cached) else { return };
        let read = Read::of_answers(&self.config, target, answers);
        let mut stored =
            read.decode(&self.decoder, &mut read.keys().iter().map(|key| self.get(store, key)));
        read.mark_superseded(&mut stored, |key| self.has_waiting_put(key));
        self.handle(cell, Input::RemoteChanged { stored, cached }, time);
    }
}
