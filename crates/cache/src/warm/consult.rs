//! Getting one source's answer for one caller: from memory, else the store, else a walk.

use std::sync::Arc;

use agent_locus_core::{Problem, ProblemKind, Query};

use super::walk::{Landing, Walk, is_pending};
use super::{Entry, Need, Slot};
use crate::dossier::{Case, Dossier};
use crate::persist::store_problem;
use crate::tenant::Tenant;

/// One source's answer as one caller got it.
pub(crate) struct Reading {
    pub(crate) slot: Slot,
    pub(crate) entry: Arc<Entry>,
    pub(crate) need: Need,
    /// Whether the caller waited for a walk.
    pub(crate) is_cold: bool,
    /// Whether the caller's deadline came first.
    pub(crate) is_late: bool,
    pub(super) store_problem: Option<Problem>,
    /// A retry of something that failed, which the caller has not waited for.
    pub(super) retry: Option<Walk>,
}

impl Reading {
    pub(super) fn new(slot: Slot, entry: Arc<Entry>, need: Need) -> Self {
        Self { slot, entry, need, is_cold: false, is_late: false, store_problem: None, retry: None }
    }

    pub(super) async fn await_walk(&mut self, walk: Walk) {
        if let Ok(entry) = walk.landing.await {
            self.entry = entry;
            self.need.first_walk = self.need.first_walk.min(walk.id);
            (self.is_cold, self.is_late) = (true, false);
        }
    }
}

enum Step {
    Ready,
    Recall(Landing<Option<Problem>>),
    Await(Walk),
    Queue,
}

impl Tenant {
    pub(crate) async fn consult(
        self: &Arc<Self>,
        dossier: &Arc<Dossier>,
        query: &Query,
        slot: Slot,
        need: Need,
    ) -> Reading {
        let mut reading = Reading::new(slot, Arc::default(), need.clone());
        reading.is_late = true;
        need.in_time(self.read(dossier, query, &mut reading)).await;
        reading
    }

    async fn read(self: &Arc<Self>, dossier: &Arc<Dossier>, query: &Query, reading: &mut Reading) {
        let mut has_recalled = !self.shared.persistence.is_on();
        let mut permit = None;
        loop {
            let step = {
                let mut case = dossier.open();
                reading.entry = self.warm.entry(&dossier.target, reading.slot).unwrap_or_default();
                match reading.entry.plan(&reading.need, self.now()) {
                    None => Step::Ready,
                    // Nothing is begun for a caller who has no time left to wait for it.
                    Some(plan) if reading.need.is_overdue() => {
                        return reading.is_late = plan.is_awaited;
                    }
                    Some(plan) => {
                        let is_awaited = plan.is_awaited;
                        let mut walk = case.flights.joinable(reading.slot, &plan, &reading.need);
                        if walk.is_none() && has_recalled {
                            let known = (reading.slot, Arc::clone(&reading.entry));
                            let permit = permit.take().or_else(|| {
                                Arc::clone(&self.walk_permits).try_acquire_owned().ok()
                            });
                            walk = permit.map(|permit| {
                                self.start_walk(
                                    &mut case,
                                    query,
                                    &reading.need,
                                    plan,
                                    known,
                                    permit,
                                )
                            });
                        }
                        match walk {
                            None if !has_recalled => {
                                Step::Recall(self.recall_entry(&mut case, reading.slot))
                            }
                            None if is_awaited => Step::Queue,
                            Some(walk) if is_awaited => Step::Await(walk),
                            retry => {
                                reading.retry = retry;
                                Step::Ready
                            }
                        }
                    }
                }
            };
            match step {
                Step::Ready => return reading.is_late = false,
                Step::Await(walk) => {
                    drop(permit);
                    return reading.await_walk(walk).await;
                }
                // The caller queues, not a task, so callers that give up leave nothing behind.
                Step::Queue => permit = Arc::clone(&self.walk_permits).acquire_owned().await.ok(),
                Step::Recall(landing) => {
                    reading.store_problem = landing.await.ok().flatten();
                    has_recalled = true;
                }
            }
        }
    }

    /// Brings in what the store has for `slot`, in case this or another process has been there already.
    fn recall_entry(self: &Arc<Self>, case: &mut Case<'_>, slot: Slot) -> Landing<Option<Problem>> {
        case.flights.recalls.retain(|(_, landing)| is_pending(landing));
        if let Some((_, landing)) = case.flights.recalls.iter().find(|(other, _)| *other == slot) {
            return landing.clone();
        }
        let (tenant, dossier, generation) =
            (Arc::clone(self), Arc::clone(case.dossier), case.generation);
        let landing = self.launch(async move {
            let stored =
                tenant.recall_with_health::<Entry>(tenant.answer_key(dossier.target, slot)).await;
            let mut case = dossier.open();
            if case.generation != generation {
                return None;
            }
            case.flights.recalls.retain(|(other, _)| *other != slot);
            case.flights.recalls.shrink_to_fit();
            let (stored, health) = match stored {
                Ok(records) => records,
                Err(error) => return Some(store_problem(&error)),
            };
            tenant.absorb_health(&mut case, health);
            let stored = stored?.vetted(&tenant.policy);
            let entry = match tenant.warm.entry(&dossier.target, slot) {
                Some(known) => known.joined(&stored, tenant.now()),
                None => stored,
            };
            tenant.keep_entry(&mut case, slot, &Arc::new(entry));
            None
        });
        case.flights.recalls.push((slot, landing.clone()));
        landing
    }
}

pub(super) fn lateness() -> Problem {
    Problem::new(ProblemKind::Timeout, "no answer before the caller's deadline")
}
