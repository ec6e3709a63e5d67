//! What a tenant takes over from the one that it replaces, when a program reloads its settings.

use std::sync::{Arc, Weak};

use agent_locus_cache::View;
use agent_locus_core::{Digest, Target};

use crate::process::{Process, Tenant};
use crate::router::Routing;
use crate::{Locus, Scope};

/// A tenant under the previous settings.
#[derive(Clone, Debug)]
pub(crate) struct Predecessor {
    /// Weak, so that no chain of old tenants stays in memory.
    tenant: Weak<Tenant>,
    bare_view: View,
    store_identity: Option<Digest>,
}

impl Predecessor {
    pub(crate) fn of(locus: &Locus) -> Self {
        let bare_view = bare_view(&locus.process, locus.scope());
        let store_identity = locus.process.store_identity;
        Self { tenant: Arc::downgrade(&locus.tenant), bare_view, store_identity }
    }

    /// Its sessions and tasks, for a tenant of the same name.
    pub(crate) fn routing_for(&self, scope: &Scope) -> Option<Routing> {
        let previous = self.tenant.upgrade().filter(|it| it.scope.name == scope.name)?;
        Some(Routing::after(&previous.routing))
    }

    /// Gives `next` what its own settings would have learned as well.
    pub(crate) fn hand_over(&self, next: &Tenant, process: &Process) {
        let Some(previous) = self.tenant.upgrade() else { return };
        process.runtime.inherit_pins(&previous.cache);
        if self.bare_view != bare_view(process, &next.scope) {
            return;
        }
        next.network.inherit_addresses(&previous.network);

        let keyring = &previous.scope.keyring;
        let has_same_credentials = keyring.identity() == next.scope.keyring.identity();
        // A skill that may be stored does not say whether a credential was needed to find it.
        if !has_same_credentials && keyring.has_storable() {
            return;
        }
        let is_wanted = |target: &Target, is_private: bool| {
            (has_same_credentials || !is_private)
                && agents_for(target, &previous.scope) == agents_for(target, &next.scope)
        };
        let has_same_store = self.store_identity == process.store_identity;
        let count = next.cache.inherit_skills(&previous.cache, has_same_store, is_wanted);
        if count > 0 {
            // A program may read these through `hot` alone, which starts nothing.
            process.runtime.wake();
            next.searcher.wake();
        }
    }
}

/// The view that `scope` would have without its allowances and credentials.
fn bare_view(process: &Process, scope: &Scope) -> View {
    process.view_of(&Scope::new(scope.name()))
}

fn agents_for(target: &Target, scope: &Scope) -> Vec<Digest> {
    scope.agents.iter().filter(|agent| agent.answers_for(target)).map(|it| it.digest()).collect()
}
