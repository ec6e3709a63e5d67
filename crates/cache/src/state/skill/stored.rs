//! A skill as a store or an export holds it.

use std::sync::Arc;

use agent_locus_core::store::Key;
use agent_locus_core::{AddressPolicy, Filter, Problem, ProblemKind, QueryExt as _, Timestamp};
use serde::{Deserialize, Serialize};

use super::{FORGOTTEN_AFTER, LiveSkill, PackedAgent, SkillRecord};
use crate::View;
use crate::state::answers::vet;
use crate::state::{Health, Serial, ViewConfig, is_future};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSkill {
    pub(crate) view: View,
    /// The target's revision when it was written. With `None`, it is always checked before use.
    pub(crate) revision: Option<Serial>,
    pub(crate) used_at: Timestamp,
    pub(crate) skill: Arc<SkillRecord>,
    /// It came from a file, and no source has been asked since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_imported: bool,
}

impl StoredSkill {
    pub(crate) fn new(view: &View, skill: &LiveSkill, health: &Health) -> Self {
        Self {
            view: view.clone(),
            revision: skill.state.is_confirmed().then_some(health.revision),
            used_at: skill.used_at,
            skill: Arc::clone(&skill.record),
            is_imported: false,
        }
    }

    /// The one whose last good check is later, or else its last attempt. This one wins a tie.
    pub(crate) fn merged_with(&self, other: Self, now: Timestamp) -> Self {
        let rank = |stored: &Self| {
            let SkillRecord { validity, attempt, .. } = &*stored.skill;
            (!is_future(attempt.at, now), validity.checked_at, attempt.at, attempt.known_failure)
        };
        if rank(&other) > rank(self) { other } else { self.clone() }
    }

    pub(crate) fn key(&self) -> Key {
        self.view.skill_key(self.skill.query.key())
    }

    pub(crate) fn is_forgotten(&self, now: Timestamp) -> bool {
        now >= self.used_at + FORGOTTEN_AFTER
    }

    /// Holds it to the rules for an answer from the network, since callers will dial it.
    pub(crate) fn vet(&mut self, policy: &AddressPolicy) -> Result<(), Problem> {
        let skill = Arc::make_mut(&mut self.skill);
        skill.validity = skill.validity.capped();
        let mut agent = skill.agent.unpack();
        let mut refusals = Vec::new();
        agent.endpoints.retain(|endpoint| !endpoint.is_local());
        if !vet(&mut agent, policy, &mut refusals) {
            return Err(refusals
                .pop()
                .unwrap_or_else(|| Problem::new(ProblemKind::Malformed, "it has no endpoint")));
        }
        if skill.query.rejects(&agent) == Some(Filter::MinTrust) {
            let why = "a copy cannot vouch for trust, so it is learned again on first use";
            return Err(Problem::new(ProblemKind::Unverified, why));
        }
        if let Some(filter) = skill.query.rejects(&agent) {
            return Err(Problem::new(
                ProblemKind::Malformed,
                format!("its agent fails its own {filter} filter"),
            ));
        }
        skill.agent = PackedAgent::new(agent);
        Ok(())
    }

    /// The same for a view that has read it from its store.
    pub(crate) fn vet_for(&mut self, config: &ViewConfig) -> Result<(), Problem> {
        if !config.keeps_trust() {
            self.forget_trust();
        }
        self.vet(&config.address_policy)
    }

    fn forget_trust(&mut self) {
        let skill = Arc::make_mut(&mut self.skill);
        let mut agent = skill.agent.unpack();
        agent.forget_trust();
        skill.agent = PackedAgent::new(agent);
    }

    /// A file proves nothing, and failures are the affair of the host that saw them.
    pub(crate) fn forget_evidence(&mut self) {
        self.forget_trust();
        self.is_imported = true;
        let skill = Arc::make_mut(&mut self.skill);
        skill.attempt.known_failure = Serial::NONE;
        skill.forget_walks();
        self.revision = self.revision.map(|_| Serial::default());
    }
}
