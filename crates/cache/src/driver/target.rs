//! A target's lock, and what each effect does.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use agent_locus_core::Digest;
use parking_lot::{Mutex, MutexGuard};
use tracing::Instrument as _;

use super::Driver;
use super::callers::Message;
use super::operation::{Operation, WalkSlot};
use crate::skill::Snapshot;
use crate::state::{
    Context, Effect, Input, Load, Lookup, Reply, RequestId, Sequence, TargetAnswers, TargetState,
};
use crate::store::record_of;

/// It lives as long as a skill, a walk or a caller holds it, so idle targets take no memory here.
pub(crate) struct TargetCell {
    pub(crate) digest: Digest,
    pub(crate) driver: Weak<Driver>,
    state: Mutex<TargetState>,
}

impl TargetCell {
    pub(crate) fn read<T>(&self, read: impl FnOnce(&TargetState) -> T) -> T {
        read(&self.state.lock())
    }
}

impl Drop for TargetCell {
    fn drop(&mut self) {
        if let Some(driver) = self.driver.upgrade() {
            driver.targets.remove(self);
        }
    }
}

#[derive(Default)]
pub(super) struct TargetTable(
    Mutex<HashMap<Digest, Weak<TargetCell>, foldhash::fast::RandomState>>,
);

impl TargetTable {
    pub(super) fn get_or_insert(&self, digest: Digest, driver: &Arc<Driver>) -> Arc<TargetCell> {
        let mut cells = self.0.lock();
        if let Some(cell) = cells.get(&digest).and_then(Weak::upgrade) {
            return cell;
        }
        let driver = Arc::downgrade(driver);
        let cell = Arc::new(TargetCell { digest, driver, state: Mutex::default() });
        cells.insert(digest, Arc::downgrade(&cell));
        cell
    }

    fn remove(&self, cell: &TargetCell) {
        let mut cells = self.0.lock();
        // A successor may have taken its place already.
        if cells.get(&cell.digest).is_some_and(|known| std::ptr::eq(known.as_ptr(), cell)) {
            cells.remove(&cell.digest);
        }
    }

    pub(super) fn digests(&self) -> Vec<Digest> {
        self.0.lock().keys().copied().collect()
    }
}

pub(crate) struct LockedTarget<'a> {
    // Fields are dropped in order, so the lock is released before the deferred effects run.
    state: MutexGuard<'a, TargetState>,
    deferred: Deferred<'a>,
}

impl<'a> LockedTarget<'a> {
    pub(super) fn new(driver: &'a Arc<Driver>, cell: &'a Arc<TargetCell>) -> Self {
        let deferred = Deferred {
            driver,
            cell,
            loads: Vec::new(),
            lookups: Vec::new(),
            replies: Vec::new(),
            has_published: false,
        };
        Self { state: cell.state.lock(), deferred }
    }

    pub(crate) fn state(&self) -> &TargetState {
        &self.state
    }

    /// What the warm tier holds for the target.
    pub(crate) fn cached(&self) -> TargetAnswers {
        self.deferred.driver.warm.get(&self.deferred.cell.digest).unwrap_or_default()
    }

    pub(crate) fn handle(&mut self, input: Input<'_>) {
        let Deferred { driver, cell, .. } = self.deferred;
        let context = Context {
            config: &driver.config,
            now: driver.now(),
            instant: tokio::time::Instant::now().into_std(),
            walk_capacity: driver.walks.capacity(),
        };
        for effect in self.state.handle(input, context) {
            self.carry_out(effect, &context);
        }
        if self.state.is_forgotten() {
            driver.targets.remove(cell);
        }
    }

    fn carry_out(&mut self, effect: Effect, context: &Context<'_>) {
        let Deferred { driver, cell, .. } = self.deferred;
        let Context { config, now, .. } = *context;
        let shared = &driver.shared;
        match effect {
            Effect::Load { id, load, is_optional } => {
                self.deferred.loads.push((id, load, is_optional))
            }
            Effect::Lookup(lookup) => self.deferred.lookups.push((*lookup, WalkSlot::take(driver))),
            Effect::Cache { key, answer } => driver.warm.insert(cell.digest, key, answer),
            Effect::ClearCache => driver.warm.remove(&cell.digest),
            Effect::Publish { offer, due } => {
                driver.skills.insert(Snapshot::new(offer, cell), due, &config.policy, now);
                self.deferred.has_published = true;
            }
            Effect::Unpublish(key) => driver.skills.remove(&key),
            Effect::Schedule { key, used_at, due } => driver.skills.schedule(&key, used_at, due),
            Effect::Persist { write, may_wait } => match record_of(config, cell.digest, write, now)
            {
                (key, Some((put, bytes))) => shared.store.put(key, put, bytes, may_wait),
                (key, None) => shared.store.delete(key),
            },
            Effect::Invalidate => shared.store.invalidate(config.view.region(cell.digest)),
            Effect::Reindex => driver.known_agents.note_change(cell.digest),
            Effect::Emit { skill, change } => {
                shared.events.skill_changed(&config.view, &skill, change)
            }
            Effect::EmitToolChanges(changes) => shared.events.tools_changed(&config.view, *changes),
            Effect::CountChecks(count) => shared.counters.checks.add_many(count),
            Effect::Wait { id, until, for_capacity } => {
                driver.callers.send(id, Message::Wait { until, for_capacity });
            }
            Effect::Reply { id, reply } => self.deferred.replies.push((id, reply)),
        }
    }
}

/// What must not happen under the lock. Eviction locks other targets, and a task that cannot be
/// started tells this one so at once.
struct Deferred<'a> {
    driver: &'a Arc<Driver>,
    cell: &'a Arc<TargetCell>,
    loads: Vec<(Sequence, Load, bool)>,
    lookups: Vec<(Lookup, WalkSlot)>,
    replies: Vec<(RequestId, Box<Reply>)>,
    has_published: bool,
}

impl Drop for Deferred<'_> {
    fn drop(&mut self) {
        let driver = self.driver;
        for (id, load, is_optional) in self.loads.drain(..) {
            driver.spawn(
                Operation::new(driver, self.cell, id).load(load, is_optional).in_current_span(),
            );
        }
        for (lookup, slot) in self.lookups.drain(..) {
            driver.spawn(Operation::new(driver, self.cell, lookup.id).walk(lookup, slot));
        }
        if self.has_published {
            driver.evict_surplus();
        }
        for (id, reply) in self.replies.drain(..) {
            driver.callers.send(id, Message::Reply(reply));
        }
    }
}
