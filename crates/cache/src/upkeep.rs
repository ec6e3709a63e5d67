//! The background round: watch the clock, reload what others changed, start the checks that are due.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_locus_core::Timestamp;
use agent_locus_core::store::Region;
use futures_util::StreamExt as _;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::View;
use crate::dossier::Case;
use crate::hot::Snapshot;
use crate::hub::Shared;
use crate::tenant::Tenant;
use crate::warm::is_future;

/// Timers stand still while a machine sleeps, so the wall clock is looked at this often in place of one.
const TICK: Duration = Duration::from_millis(250);
const RELOADS_AT_ONCE: usize = 256;

pub(crate) struct Upkeep {
    is_running: AtomicBool,
    last_tick: Mutex<Timestamp>,
    /// Skills that were taken out of memory because the store has something newer.
    to_reload: Mutex<Vec<Arc<Snapshot>>>,
    prompt: Notify,
}

impl Upkeep {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            is_running: AtomicBool::new(false),
            last_tick: Mutex::new(now),
            to_reload: Mutex::default(),
            prompt: Notify::new(),
        }
    }

    #[inline]
    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Relaxed)
    }
}

/// Lets the next call start the round again if its runtime has gone.
struct Round(Arc<Shared>);

impl Drop for Round {
    fn drop(&mut self) {
        self.0.upkeep.is_running.store(self.0.is_closing(), Ordering::Relaxed);
    }
}

impl Shared {
    pub(crate) fn start_upkeep(self: &Arc<Self>) {
        if self.upkeep.is_running.swap(true, Ordering::Relaxed) {
            return;
        }
        let round = Round(Arc::clone(self));
        tokio::spawn(async move {
            let Round(shared) = &round;
            loop {
                _ = tokio::time::timeout(TICK, shared.upkeep.prompt.notified()).await;
                if shared.is_closing() {
                    return;
                }
                shared.tend();
            }
        });
    }

    pub(crate) fn tend(&self) {
        // Held throughout, so that whoever tends next finds this round's work begun.
        let mut last_tick = self.upkeep.last_tick.lock();
        let now = self.clock.now();
        let before = std::mem::replace(&mut *last_tick, now);
        let tenants = self.tenants();
        if is_future(before, now) {
            tracing::warn!(
                "the clock went back by {:?}; what is known keeps its age",
                before.since(now)
            );
            tenants.iter().for_each(|tenant| tenant.rewind(before.since(now)));
        }

        let to_reload = std::mem::take(&mut *self.upkeep.to_reload.lock());
        if !to_reload.is_empty() {
            self.tasks.spawn(
                futures_util::stream::iter(to_reload).for_each_concurrent(RELOADS_AT_ONCE, reload),
            );
        }
        tenants.iter().for_each(Tenant::start_due_checks);
    }

    /// Drops what memory holds in `regions`, which someone else has changed in the store, and has the
    /// skills that were there read again.
    pub(crate) fn reload(&self, regions: &[Region]) {
        self.persistence.fenced(regions, || {
            let unloaded = self.purge(regions, |_| {});
            self.upkeep.to_reload.lock().extend(unloaded);
        });
        self.upkeep.prompt.notify_one();
    }

    /// Raises the generation of every target in `regions` and empties it. Returns the skills that it had.
    pub(crate) fn purge(
        &self,
        regions: &[Region],
        also: impl Fn(&mut Case<'_>),
    ) -> Vec<Arc<Snapshot>> {
        let mut unloaded = Vec::new();
        for tenant in self.tenants() {
            let scope = View::scope_digest(&tenant.view.scope);
            for region in
                regions.iter().filter(|region| region.scope.is_none_or(|wanted| wanted == scope))
            {
                for target in region.target.map_or_else(|| tenant.targets(), |target| vec![target])
                {
                    let dossier = tenant.dossier(target);
                    let mut case = dossier.open();
                    case.generation += 1;
                    case.flights = Default::default();
                    tenant.warm.remove(&target);
                    tenant.census.note_purge();
                    unloaded.extend(
                        case.skill_keys().iter().filter_map(|key| tenant.unload(&mut case, key)),
                    );
                    also(&mut case);
                }
            }
        }
        unloaded
    }
}

async fn reload(former: Arc<Snapshot>) {
    if let Some(tenant) = former.dossier.tenant.upgrade() {
        tenant.recall_skill(&former.dossier, &former.learned.query, former.used_at()).await;
        tenant.start_due_checks();
    }
}

impl Tenant {
    fn rewind(self: &Arc<Self>, by: Duration) {
        for target in self.targets() {
            let dossier = self.dossier(target);
            let mut case = dossier.open();
            self.rewind_answers(&case, by);
            self.rewind_skills(&mut case, by);
        }
    }
}
