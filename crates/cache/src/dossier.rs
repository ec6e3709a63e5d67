//! One target's lock, and the state that it guards.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use agent_locus_core::{Digest, QueryKey};
use parking_lot::{Mutex, MutexGuard};

use crate::hot::Health;
use crate::tenant::Tenant;
use crate::warm::Flights;

/// Orders every change to what one view knows about one target.
///
/// It lives as long as a skill, a walk or a caller holds it, so there is no table of generations to outgrow.
pub(crate) struct Dossier {
    pub(crate) target: Digest,
    pub(crate) tenant: Weak<Tenant>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(crate) struct State {
    /// Raised by an invalidation. Work that began under an earlier one is not kept.
    pub(crate) generation: u64,
    pub(crate) health: Health,
    /// The filter digests of the target's skills in memory, sorted. Most targets have one.
    skills: Vec<Digest>,
    pub(crate) flights: Flights,
}

impl Dossier {
    pub(crate) fn new(target: Digest, tenant: Weak<Tenant>) -> Self {
        Self { target, tenant, state: Mutex::default() }
    }

    pub(crate) fn open(self: &Arc<Self>) -> Case<'_> {
        Case { dossier: self, state: self.state.lock() }
    }
}

impl Drop for Dossier {
    fn drop(&mut self) {
        if let Some(tenant) = self.tenant.upgrade() {
            tenant.drop_dossier(&self.target);
        }
    }
}

/// An open dossier. A function that takes one runs under the target's lock, and never waits.
pub(crate) struct Case<'a> {
    pub(crate) dossier: &'a Arc<Dossier>,
    state: MutexGuard<'a, State>,
}

impl Case<'_> {
    pub(crate) fn add_skill(&mut self, key: &QueryKey) {
        if let Err(place) = self.skills.binary_search(&key.filters) {
            self.skills.reserve_exact(1);
            self.skills.insert(place, key.filters);
        }
    }

    pub(crate) fn remove_skill(&mut self, key: &QueryKey) {
        if let Ok(place) = self.skills.binary_search(&key.filters) {
            self.skills.remove(place);
        }
    }

    pub(crate) fn skill_keys(&self) -> Vec<QueryKey> {
        self.skills
            .iter()
            .map(|filters| QueryKey { target: self.dossier.target, filters: *filters })
            .collect()
    }
}

impl Deref for Case<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Case<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
