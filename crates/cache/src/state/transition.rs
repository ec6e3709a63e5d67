//! A target while it handles one input. Each change to its skills and answers goes through here, so
//! that none is made without its effects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_locus_core::{Agent, Endpoint, Problem, Query, QueryExt as _, QueryKey, Timestamp};
use smol_str::SmolStr;

use super::in_flight::{InFlight, Operation};
use super::select::is_blocked_by;
use super::skill::{Followed, SkillSet};
use super::{
    AnswerKey, CachedAnswer, Context, Effect, FreshnessRequirement, Health, LiveSkill, Load, Offer,
    Sequence, SkillRecord, SkillState, StoredSkill, TargetAnswers, ToolChanges, ViewConfig, Write,
};
use crate::Change;

/// The load or walk whose end is being handled.
pub(super) struct Ended {
    pub(super) id: Sequence,
    /// False for a load, and for a walk that another host has made needless.
    pub(super) has_walked: bool,
    /// Why the store could not be read.
    pub(super) problem: Option<Problem>,
}

pub(super) struct Transition<'a> {
    pub(super) config: &'a ViewConfig,
    pub(super) now: Timestamp,
    pub(super) instant: Instant,
    pub(super) walk_capacity: usize,
    pub(super) health: &'a mut Health,
    pub(super) in_flight: &'a mut InFlight,
    pub(super) ended: Option<Ended>,
    skills: &'a mut SkillSet,
    answers: &'a mut TargetAnswers,
    sequence: &'a mut Sequence,
    effects: Vec<Effect>,
}

impl<'a> Transition<'a> {
    pub(super) fn new(
        context: Context<'a>,
        health: &'a mut Health,
        skills: &'a mut SkillSet,
        sequence: &'a mut Sequence,
        answers: &'a mut TargetAnswers,
        in_flight: &'a mut InFlight,
    ) -> Self {
        let Context { config, now, instant, walk_capacity } = context;
        Self {
            config,
            now,
            instant,
            walk_capacity,
            health,
            in_flight,
            ended: None,
            skills,
            answers,
            sequence,
            effects: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub(super) fn into_effects(self) -> Vec<Effect> {
        self.effects
    }

    pub(super) fn skills(&self) -> &SkillSet {
        self.skills
    }

    pub(super) fn answers(&self) -> &TargetAnswers {
        self.answers
    }

    /// An empty answer stands for one that is not known.
    pub(super) fn answer(&self, key: AnswerKey) -> Arc<CachedAnswer> {
        self.answers.get(key).cloned().unwrap_or_default()
    }

    /// What a caller who asks `query` now requires.
    pub(super) fn requirement(&self, query: &Query) -> FreshnessRequirement {
        self.config.requirement(query, self.sequence.next())
    }

    /// How the operation ended, if that is the input being handled.
    pub(super) fn just_ended(&self, id: Sequence) -> Option<&Ended> {
        self.ended.as_ref().filter(|ended| ended.id == id)
    }

    pub(super) fn is_past(&self, deadline: Option<Instant>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.instant)
    }

    pub(super) fn next_sequence(&mut self) -> Sequence {
        *self.sequence = self.sequence.next();
        *self.sequence
    }

    /// Starts a read of the store, or joins the same one in flight.
    pub(super) fn load(&mut self, load: Load) -> Sequence {
        self.start_load(load, false)
    }

    /// The same, where the driver may skip a read that `is_optional`.
    pub(super) fn start_load(&mut self, load: Load, is_optional: bool) -> Sequence {
        if let Some(id) = self.in_flight.find_load(&load, is_optional) {
            return id;
        }
        let id = self.next_sequence();
        self.in_flight.insert(id, Operation::Load { load: load.clone(), is_optional });
        self.push(Effect::Load { id, load, is_optional });
        id
    }

    /// Makes `answer` the cached one, has the skills that rest on it follow it, and withdraws those
    /// that it blocks. Only the items in `changed` are new, or any of them for `None`.
    pub(super) fn set_answer(
        &mut self,
        key: AnswerKey,
        answer: &Arc<CachedAnswer>,
        changed: Option<&[SmolStr]>,
    ) {
        let limits = self.config.policy.stale_limits();
        let earlier = self.answers.get(key);
        let is_renewal =
            earlier.is_some_and(|it| answer.only_renews(it, changed, limits, self.now));
        let tool_changes =
            earlier.filter(|_| !is_renewal).map(|it| ToolChanges::between(it, answer, changed));
        self.cache(key, Arc::clone(answer));
        if !is_renewal {
            self.push(Effect::Reindex);
        }
        for changes in tool_changes.into_iter().flatten() {
            self.push(Effect::EmitToolChanges(changes.into()));
        }
        for skill in self.skills_on(key, changed) {
            self.follow(&skill, answer, skill.state);
        }

        let refused: Vec<_> = answer.items.only(changed).flat_map(|item| item.refused()).collect();
        if !refused.is_empty() {
            let blocked =
                self.skills.with_agents().filter(|it| self.is_blocked(it, key.source, &refused));
            for skill in blocked.cloned().collect::<Vec<_>>() {
                self.update(skill.record, SkillState::Withdrawn, skill.used_at);
            }
        }
    }

    fn cache(&mut self, key: AnswerKey, answer: Arc<CachedAnswer>) {
        self.answers.insert(key, Arc::clone(&answer));
        self.push(Effect::Cache { key, answer });
    }

    /// The skills that rest on `items` of the answer under `key`, or on any of it for `None`.
    pub(super) fn skills_on(&self, key: AnswerKey, items: Option<&[SmolStr]>) -> Vec<LiveSkill> {
        let mut skills = self.skills.on_items(items);
        skills.retain(|skill| {
            skill.state != SkillState::Withdrawn
                && self.config.answer_key_of(&skill.record) == Some(key)
        });
        skills
    }

    /// Whether the source at `rank` outranks that of `skill`, and has refused its agent.
    fn is_blocked(&self, skill: &LiveSkill, rank: usize, refused: &[&Arc<Agent>]) -> bool {
        let record = &skill.record;
        let is_outranked = self.config.rank_of(&record.source).is_some_and(|own| rank < own)
            && self.config.sources_for(&record.query).any(|source| source == rank);
        if !is_outranked {
            return false;
        }
        let agent = record.agent.unpack();
        refused.iter().any(|refused| is_blocked_by(&agent, refused))
    }

    /// Brings one skill into line with `answer`. If it still has its agent, it is left in `state`.
    pub(super) fn follow(&mut self, skill: &LiveSkill, answer: &CachedAnswer, state: SkillState) {
        let before = &skill.record;
        match before.follow(answer, self.config.policy.stale_limits(), self.now) {
            Followed::Unchanged if state.is_confirmed() == skill.state.is_confirmed() => {}
            Followed::Unchanged => self.update(Arc::clone(before), state, skill.used_at),
            Followed::Withdrawn => {
                self.update(Arc::clone(before), SkillState::Withdrawn, skill.used_at);
            }
            Followed::Updated(after) if skill.state.is_confirmed() && after.only_renews(before) => {
                self.renew(after.into(), skill.used_at);
            }
            Followed::Updated(after) => {
                let after = Arc::<SkillRecord>::from(after);
                self.update(Arc::clone(&after), state, skill.used_at);
                if !Endpoint::are_same(&after.agent.endpoints, &before.agent.endpoints) {
                    let from = before.agent.endpoints.to_vec();
                    let to = after.agent.endpoints.to_vec();
                    self.push(Effect::Emit { skill: after, change: Change::Moved { from, to } });
                }
            }
        }
    }

    /// The skill as it stands under the target's present health.
    pub(super) fn assess(
        &self,
        record: Arc<SkillRecord>,
        state: SkillState,
        used_at: Timestamp,
    ) -> LiveSkill {
        let order = &self.config.policy.replica_order;
        LiveSkill::new(record, state, used_at, self.health, order, self.now)
    }

    /// Changes a skill in memory and in the store.
    pub(super) fn update(
        &mut self,
        record: Arc<SkillRecord>,
        state: SkillState,
        used_at: Timestamp,
    ) {
        let skill = self.assess(record, state, used_at);
        self.save_skill(&skill);
        self.publish(skill);
    }

    /// Publishes again the skills that `is_affected` picks, under the target's present health.
    pub(super) fn reassess(&mut self, is_affected: impl Fn(&SkillRecord) -> bool) {
        let affected = self.skills.iter().filter(|skill| is_affected(&skill.record));
        for LiveSkill { record, state, used_at, .. } in affected.cloned().collect::<Vec<_>>() {
            self.publish(self.assess(record, state, used_at));
        }
    }

    fn publish(&mut self, skill: LiveSkill) {
        let limits = self.config.policy.stale_limits();
        let is_renewal = self.skills.get(skill.key()).is_some_and(|former| {
            former.record.agent == skill.record.agent
                && former.state.is_confirmed() == skill.state.is_confirmed()
                && skill.state != SkillState::Withdrawn
                && (self.now..=skill.record.usable_until(limits))
                    .contains(&former.record.usable_until(limits))
        });
        let due = skill.next_due(self.now).at();
        self.skills.insert(skill.clone());
        self.push(Effect::Publish { offer: self.offer(skill), due });
        if !is_renewal {
            self.push(Effect::Reindex);
        }
    }

    pub(super) fn offer(&self, skill: LiveSkill) -> Offer {
        Offer { skill, serial: self.health.latest() }
    }

    /// Takes a skill out of memory, with an event if there is a `change` to tell. The store keeps it.
    pub(super) fn unpublish(&mut self, key: &QueryKey, change: Option<Change>) {
        let Some(skill) = self.skills.remove(key) else { return };
        self.push(Effect::Unpublish(*key));
        self.push(Effect::Reindex);
        if let Some(change) = change {
            self.push(Effect::Emit { skill: skill.record, change });
        }
    }

    pub(super) fn note_use(&mut self, key: &QueryKey, at: Timestamp) {
        let Some(mut skill) = self.skills.get(key).cloned() else { return };
        skill.used_at = skill.used_at.max(at);
        let due = skill.next_due(self.now).at();
        self.push(Effect::Schedule { key: *key, used_at: skill.used_at, due });
        self.skills.insert(skill);
    }

    /// Puts a stored skill in memory, unless one is there already or it is no longer fit to use.
    /// `used_at` is the latest use that this process knows of.
    pub(super) fn install(&mut self, mut stored: StoredSkill, used_at: Timestamp) {
        let is_unfit = stored.is_forgotten(self.now)
            || (stored.is_imported && self.config.is_strict)
            || self.config.rank_of(&stored.skill.source).is_none();
        if is_unfit || self.skills.get(stored.skill.query.key()).is_some() {
            return;
        }
        if let Err(problem) = stored.vet_for(self.config) {
            return tracing::warn!(%problem, "a stored skill was passed over");
        }
        self.publish_stored(stored, used_at);
    }

    /// Starts with what this process knew under its previous settings, less what the present ones refuse.
    pub(super) fn inherit(&mut self, health: Health, skills: Vec<StoredSkill>, are_stored: bool) {
        *self.health = health;
        for mut stored in skills {
            if let Some(rank) = self.config.rank_of(&stored.skill.source)
                && stored.vet(self.config.address_policy_of(rank)).is_ok()
            {
                self.publish_stored(stored, Timestamp::default());
            }
        }
        if !are_stored && self.skills.iter().any(|it| !it.record.validity.memory_only) {
            self.save_health();
            self.save_skills();
        }
    }

    fn publish_stored(&mut self, stored: StoredSkill, used_at: Timestamp) {
        let is_current = stored.revision == Some(self.health.revision);
        let state = if is_current { SkillState::Healthy } else { SkillState::Unconfirmed };
        let used_at = used_at.max(stored.used_at.min(self.now));
        self.publish(self.assess(stored.skill, state, used_at));
    }

    pub(super) fn import(&mut self, stored: StoredSkill) {
        let key = stored.skill.query.key();
        // With a store, it is loaded from there when it is wanted, together with its target's health.
        let is_wanted = self.skills.get(key).is_some() || self.config.store.is_none();
        if is_wanted && !self.config.is_covered_by_operator(&stored.skill.query) {
            self.unpublish(key, None);
            self.install(stored, Timestamp::default());
        }
    }

    fn persist(&mut self, write: Write) {
        self.push(Effect::Persist { write, may_wait: false });
    }

    /// Changes a confirmed skill whose check has found nothing that other processes need to hear of.
    fn renew(&mut self, record: Arc<SkillRecord>, used_at: Timestamp) {
        let skill = self.assess(record, SkillState::Healthy, used_at);
        if self.config.stores_skill(&skill.record.query) && !skill.record.validity.memory_only {
            let write = Write::Skill(StoredSkill::new(&self.config.view, &skill, self.health));
            self.push(Effect::Persist { write, may_wait: true });
        }
        self.publish(skill);
    }

    fn save_skill(&mut self, skill: &LiveSkill) {
        let record = &skill.record;
        if !self.config.stores_skill(&record.query) || skill.state == SkillState::Unconfirmed {
            return;
        }
        let rank = self.config.rank_of(&record.source);
        if skill.state.is_confirmed() && !record.validity.memory_only {
            let stored = StoredSkill::new(&self.config.view, skill, self.health);
            self.persist(Write::Skill(stored));
        // Under an operator's skill, the key may hold that of a process without this configuration.
        } else if !rank.is_some_and(|rank| self.config.is_operators(rank)) {
            self.persist(Write::RemoveSkill(*skill.key()));
        }
    }

    /// Stores every skill under the target's present revision.
    pub(super) fn save_skills(&mut self) {
        if self.config.store.is_some() {
            for skill in self.skills.on_items(None) {
                self.save_skill(&skill);
            }
        }
    }

    pub(super) fn save_health(&mut self) {
        if self.config.store.is_some() {
            self.persist(Write::Health(self.health.storable(self.config.host())));
        }
    }

    pub(super) fn may_save(&self, key: AnswerKey, answer: &CachedAnswer) -> bool {
        self.config.stores_answer(key) && !answer.is_private
    }

    /// Keeps the age of everything after the clock has gone back.
    pub(super) fn rewind(&mut self, by: Duration) {
        for (key, answer) in self.answers.clone().iter() {
            let mut answer = CachedAnswer::clone(answer);
            answer.rewind(by);
            let answer = Arc::new(answer);
            self.cache(key, Arc::clone(&answer));
            if self.may_save(key, &answer) {
                self.persist(Write::Answer { key, answer });
            }
        }
        if *self.health != Health::default() {
            self.health.rewind(by);
            self.save_health();
        }
        for skill in self.skills.on_items(None) {
            let mut record = SkillRecord::clone(&skill.record);
            record.rewind(by);
            self.update(Arc::new(record), skill.state, skill.used_at - by);
        }
    }

    /// The answers stay for the requests in flight, which have read parts of them already.
    pub(super) fn forget(&mut self) {
        *self.health = Health::default();
        self.push(Effect::ClearCache);
        self.push(Effect::Reindex);
        for skill in self.skills.on_items(None).iter().rev() {
            self.unpublish(skill.key(), Some(Change::Forgotten));
        }
    }
}
