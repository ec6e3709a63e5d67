//! Re-verification: asking a skill's source about its one item, for a caller or on schedule.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use agent_locus_core::{Digest, Query, QueryKey, Timestamp};
use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;

use super::choose::Incumbent;
use super::schedule::{Due, LEAST_INTERVAL};
use super::skill::Footing;
use super::{Snapshot, Standing};
use crate::Change;
use crate::tenant::Tenant;
use crate::warm::Need;

const MAX_TARGETS_AT_ONCE: usize = 32;
const MAX_CHECKS_PER_TARGET: usize = 4;

/// The targets whose skills are being checked, each with the skills that wait their turn.
#[derive(Default)]
pub(crate) struct Checks(HashMap<Digest, VecDeque<QueryKey>>);

/// Gives a target's place back, also if its task is dropped with the runtime.
struct Place {
    tenant: Arc<Tenant>,
    target: Digest,
}

impl Place {
    fn next(&self) -> Option<QueryKey> {
        self.tenant.checks.lock().0.get_mut(&self.target)?.pop_front()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let waiting = self.tenant.checks.lock().0.remove(&self.target);
        for key in waiting.into_iter().flatten() {
            self.tenant.skills.replan(&key, Timestamp::default(), self.tenant.now());
        }
    }
}

impl Tenant {
    /// Consults the skill's own item and brings the skill into line. Returns whether that took a walk.
    ///
    /// With `is_due`, only a look later than the skill's last one will do, though it may be another process's.
    pub(super) async fn check(
        self: &Arc<Self>,
        snapshot: &Snapshot,
        query: &Query,
        need: &mut Need,
        is_due: bool,
    ) -> bool {
        let (skill, dossier) = (&snapshot.learned, &snapshot.dossier);
        let Some(source) = self.rank_of(&skill.source) else { return false };
        let (slot, generation) = (self.slot(source, query), dossier.open().generation);
        let wants_news = is_due || snapshot.assessment.standing == Standing::Unhealthy;
        let own_need = Need {
            item: Some(skill.item.clone()),
            after: wants_news.then_some(skill.attempt.at),
            doubt: snapshot.assessment.doubt,
            ..need.clone()
        };
        let mut reading = self.consult(dossier, query, slot, own_need).await;
        if !need.accepts(&skill.stamp, self.now(), true) {
            self.await_retries(std::slice::from_mut(&mut reading), need).await;
        }
        need.first_walk = reading.need.first_walk;

        let mut case = dossier.open();
        if let Some(current) = self.skills.get(query.key()).filter(|current| {
            current.learned.item == skill.item && current.learned.source == skill.source
        }) && case.generation == generation
        {
            let footing = if reading.is_late { current.footing } else { Footing::Firm };
            self.follow(&mut case, &current, &reading.entry, footing);
        }
        reading.is_cold
    }

    /// Starts the checks that are due, as far as the limits allow.
    pub(crate) fn start_due_checks(self: &Arc<Self>) {
        let now = self.now();
        self.skills.replan_stirred(now);
        let mut begun = Vec::new();
        let mut checks = self.checks.lock();
        while checks.0.len() < MAX_TARGETS_AT_ONCE
            && let Some(key) = self.skills.take_due(now)
        {
            let waiting = checks.0.entry(key.target).or_insert_with(|| {
                begun.push(Place { tenant: Arc::clone(self), target: key.target });
                VecDeque::new()
            });
            waiting.push_back(key);
        }
        drop(checks);
        for place in begun {
            self.shared.tasks.spawn(work_through(place));
        }
    }

    async fn take_turn(self: &Arc<Self>, key: QueryKey) {
        let Some(snapshot) = self.skills.get(&key) else { return };
        let now = self.now();
        match snapshot.next_due(now) {
            due if due.at() > now => self.skills.replan(&key, now, now),
            Due::Forget(_) => {
                self.unload(&mut snapshot.dossier.open(), &key);
                self.emit(&snapshot.learned, Change::Forgotten);
            }
            Due::Check(_) => {
                self.verify(&snapshot, snapshot.footing == Footing::Firm).await;
                let now = self.now();
                // A check that has settled nothing must not come round again at once.
                if self.skills.get(&key).is_some_and(|current| {
                    Arc::ptr_eq(&current, &snapshot) || current.next_due(now).at() <= now
                }) {
                    self.skills.replan(&key, now + LEAST_INTERVAL, now);
                }
            }
        }
    }

    #[tracing::instrument(name = "verify", skip_all, fields(query = %snapshot.learned.query))]
    async fn verify(self: &Arc<Self>, snapshot: &Snapshot, is_due: bool) {
        let (query, dossier) = (&snapshot.learned.query, &snapshot.dossier);
        self.shared.counters.checks.add();
        let mut need = Need { awaits_retries: true, ..self.need(query) };
        if snapshot.footing != Footing::Withdrawn {
            self.check(snapshot, query, &mut need, is_due).await;
        }
        let Some(current) = self.skills.get(query.key()) else { return };
        let incumbent = match current.footing {
            Footing::Withdrawn => Incumbent::Withdrawn(&current),
            Footing::Firm if current.learned.choice.provisional => Incumbent::Provisional(&current),
            Footing::Firm | Footing::Unconfirmed => return,
        };
        _ = self.choose(dossier, query, &need, incumbent).await;
    }
}

async fn work_through(place: Place) {
    let tenant = Arc::clone(&place.tenant);
    let mut running = FuturesUnordered::new();
    loop {
        while running.len() < MAX_CHECKS_PER_TARGET
            && let Some(key) = place.next()
        {
            running.push(tenant.take_turn(key));
        }
        if running.next().await.is_none() {
            break;
        }
    }
    drop(place);
    if !tenant.shared.is_closing() {
        tenant.start_due_checks();
    }
}
