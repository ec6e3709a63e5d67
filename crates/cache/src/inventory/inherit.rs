//! Taking over from the cache that a process had before it reloaded its settings.

use std::sync::Arc;

use agent_locus_core::Target;

use crate::driver::rechecks;
use crate::state::{Input, StoredSkill};
use crate::{Cache, CacheRuntime};

impl CacheRuntime {
    /// Starts with the pins that the runtime of `previous` has in memory, unless it has some already.
    pub fn inherit_pins(&self, previous: &Cache) {
        self.shared.pins.inherit_from(&previous.driver.shared.pins);
    }
}

impl Cache {
    /// Copies skills, with their endpoints' health, into this cache, which has not been used yet. Unlike
    /// those of an export they keep their trust. It returns how many were offered.
    ///
    /// `is_wanted` is given each one's target, and whether it has to stay out of a store.
    pub fn inherit_skills(
        &self,
        previous: &Self,
        has_same_store: bool,
        is_wanted: impl Fn(&Target, bool) -> bool,
    ) -> usize {
        // Read before the skills are, so that no change falls between the two.
        let applied = previous.driver.shared.store.applied_generation();
        let are_stored = has_same_store && self.view() == previous.view();
        rechecks::take_in_uses(&previous.driver);
        let mut count = 0;
        for digest in previous.driver.targets() {
            let (health, mut skills) = previous.driver.target(digest).read(|state| {
                let skills = state.skills().with_agents();
                let stored = skills.map(|it| StoredSkill::new(self.view(), it, state.health()));
                (Box::new(state.health().clone()), stored.collect::<Vec<_>>())
            });
            skills.retain(|it| is_wanted(it.skill.query.target(), it.skill.validity.memory_only));
            for stored in &mut skills {
                Arc::make_mut(&mut stored.skill).forget_walks();
            }
            count += skills.len();
            if !skills.is_empty() {
                let input = Input::Inherit { health, skills, are_stored };
                self.driver.handle(&self.driver.target(digest), input);
            }
        }
        if let Some(generation) = applied.filter(|_| has_same_store) {
            self.driver.shared.store.replay_changes_after(generation);
        }
        count
    }
}
