//! What is known from one source about one target, and how a walk or a stored copy changes it.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Answer, Echo, Finding, Freshness, Item, Listing, Problem, RecordFields, Target,
    Timestamp,
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::admit::drop_document_bytes;
use super::item::take_foreign_reply;
use super::last_good::{LONGEST_ABSENCE, Received, Urgency};
use super::{Arrival, CachedItem, FreshnessRequirement, ItemMap, LastGood, Validity};
use crate::policy::StaleLimits;
use crate::state::Sequence;
use crate::state::pins::Refusals;

/// Any name can be asked for directly, so what no listing vouches for needs a limit of its own.
const MAX_UNLISTED_ITEMS: usize = 2048;
/// From this many items on, an answer is too large to read or write whole for the sake of one.
const LARGE: usize = 16;

/// The walk that a caller needs.
#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) is_awaited: bool,
    /// Sorted. `None` stands for the listing and all its items.
    pub(crate) items: Option<Arc<[SmolStr]>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CachedAnswer {
    /// Keys hold only its digest. `None` until a source has answered.
    pub(crate) target: Option<Target>,
    /// Once a private answer has gone into it, none of it is stored.
    #[serde(skip)]
    pub(crate) is_private: bool,
    /// The latest of this process's walks that has gone into it.
    #[serde(skip)]
    pub(super) latest_walk: Sequence,
    /// Its value is whether the source has anything at all for the target.
    pub(crate) listing: LastGood<bool>,
    pub(crate) items: ItemMap,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) echo: Option<Echo>,
    /// Those of the last listing that was read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) records: Vec<RecordFields>,
}

impl CachedAnswer {
    /// The items that `required` is about.
    pub(crate) fn items_for<'a>(
        &'a self,
        required: &'a FreshnessRequirement,
    ) -> impl Iterator<Item = &'a CachedItem> {
        let keys = required.items.as_deref();
        self.items.only(keys).filter(move |item| keys.is_some() || item.listed)
    }

    /// The walk that `required` calls for, if it calls for one.
    pub(crate) fn plan(&self, required: &FreshnessRequirement, now: Timestamp) -> Option<Plan> {
        let plan = |urgency, items| Plan { is_awaited: urgency == Urgency::Now, items };
        if required.items.is_none() {
            let mut urgency = self.listing.urgency(required, now);
            if urgency != Urgency::None || self.listing.backoff.is_some() {
                // The items of a partial listing may expire long before its backoff ends.
                if self.items_for(required).any(|item| item.state.has_expired(required, now)) {
                    urgency = Urgency::Now;
                }
                return (urgency != Urgency::None).then(|| plan(urgency, None));
            }
        }

        let wanted = required.items.as_deref().unwrap_or_default();
        let unknown = wanted.iter().filter(|key| self.items.get(key).is_none());
        let known = self.items_for(required).map(|item| (&item.key, item.urgency(required, now)));
        let mut due: Vec<_> = known
            .chain(unknown.map(|key| (key, Urgency::Now)))
            .filter(|(_, urgency)| *urgency != Urgency::None)
            .collect();
        // Only the most urgent items are walked, so that nobody waits for one that keeps failing.
        let most = due.iter().map(|(_, urgency)| *urgency).max()?;
        due.retain(|(_, urgency)| *urgency == most);
        due.sort_unstable();
        Some(plan(most, Some(due.into_iter().map(|(key, _)| key.clone()).collect())))
    }

    /// Takes in the `answer` to a walk for the items in `asked`. What a later walk brought is left alone.
    ///
    /// `skill_items` are the keys of the items that skills rest on.
    pub(crate) fn update(
        &mut self,
        mut answer: Answer,
        asked: Option<&[SmolStr]>,
        skill_items: &HashSet<SmolStr>,
        arrival: &Arrival,
    ) {
        let had_agents =
            || !skill_items.is_empty() || self.items.iter().any(|it| it.has_recent_agents(arrival));
        if let Some(problem) = take_foreign_reply(&mut answer.not_found, had_agents) {
            answer.listing = Listing::Failed(problem);
        }
        let is_listing_failure = asked.is_none() && matches!(answer.listing, Listing::Failed(_));
        let hides_agents =
            is_listing_failure && (had_agents() || self.has_recent_not_found(arrival.attempt.at));

        let answered: HashSet<SmolStr> = answer.items.iter().map(|item| item.key.clone()).collect();
        let implied = self.implied_by(&answer, &answered, asked, skill_items);
        let unanswered: Vec<SmolStr> = implied.iter().map(|item| item.key.clone()).collect();
        for item in std::mem::take(&mut answer.items).into_iter().chain(implied) {
            let known = self.items.get(&item.key).cloned();
            let mut known = known.unwrap_or_else(|| CachedItem::unknown(item.key.clone(), false));
            if !known.state.is_newer_than(arrival) {
                known.record(item, skill_items.contains(&known.key), arrival);
                self.items.insert(known);
            }
        }

        self.is_private |= answer.is_private;
        self.latest_walk = self.latest_walk.max(arrival.attempt.walk);
        self.echo = answer.echo.take();
        if !self.listing.is_newer_than(arrival) {
            let renew_within = self.weigh_not_found(&mut answer, &unanswered, arrival.attempt.at);
            if asked.is_none() || !matches!(answer.listing, Listing::Failed(_)) {
                self.update_listing(answer, &answered, renew_within, hides_agents, arrival);
            }
        }
        self.drop_oldest_unlisted(arrival.attempt.walk);
    }

    /// What the listing of `answer` says about the items that were expected in it, and are not.
    fn implied_by(
        &self,
        answer: &Answer,
        answered: &HashSet<SmolStr>,
        asked: Option<&[SmolStr]>,
        skill_items: &HashSet<SmolStr>,
    ) -> Vec<Item> {
        let finding = match &answer.listing {
            Listing::Complete(ttl) | Listing::Absent(ttl) if asked.is_some() => {
                Finding::Absent(*ttl)
            }
            // It is no longer listed, but may still be found by name.
            Listing::Complete(_) | Listing::Absent(_) => Finding::Absent(Duration::ZERO),
            Listing::Failed(problem) => problem.clone().into(),
            Listing::Unread => return Vec::new(),
        };
        let mut expected: Vec<&SmolStr> = match asked {
            Some(keys) => keys.iter().collect(),
            None => self.items.iter().filter(|item| item.listed).map(|item| &item.key).collect(),
        };
        if asked.is_none() && answer.not_found.is_some() {
            let is_expected = |key: &&SmolStr| {
                self.items.get(key).is_none_or(|item| !item.listed && item.grace_left().is_some())
            };
            expected.extend(skill_items.iter().filter(is_expected));
        }
        let implied = expected.into_iter().filter(|key| !answered.contains(*key)).map(|key| {
            let mut item = Item::new(key.clone(), finding.clone());
            item.not_found.clone_from(&answer.not_found);
            item
        });
        implied.collect()
    }

    /// Turns a listing that rests on a 404 into a failure while any of its agents is still being kept.
    /// Returns how soon the listing has to be renewed.
    fn weigh_not_found(
        &self,
        answer: &mut Answer,
        unanswered: &[SmolStr],
        at: Timestamp,
    ) -> Duration {
        let Some(problem) = answer.not_found.take() else { return Duration::MAX };
        let grace_left = self.items.only(Some(unanswered)).filter_map(CachedItem::grace_left).min();
        if grace_left.is_some() {
            answer.listing = Listing::Failed(problem);
        }
        grace_left.or_else(|| self.negative_ttl(at)).unwrap_or(Duration::MAX)
    }

    fn update_listing(
        &mut self,
        answer: Answer,
        answered: &HashSet<SmolStr>,
        renew_within: Duration,
        hides_agents: bool,
        arrival: &Arrival,
    ) {
        let (is_present, ttl) = match answer.listing {
            Listing::Complete(ttl) => (true, ttl),
            Listing::Absent(ttl) => (false, ttl.min(LONGEST_ABSENCE)),
            Listing::Unread => return,
            Listing::Failed(problem) => {
                let received = if answered.is_empty() { Received::Nothing } else { Received::Part };
                self.listing.fail(arrival, problem, renew_within, received);
                if received == Received::Part || !answer.notes.is_empty() {
                    self.listing.notes = answer.notes;
                }
                // The part of the listing that was read counts, but withdraws nothing.
                self.relist(|item| item.listed || answered.contains(&item.key));
                let hides_agents =
                    hides_agents || self.items.iter().any(|item| item.has_recent_agents(arrival));
                return self.listing.judge_foreign_page(hides_agents, arrival.now);
            }
        };
        let attempt = arrival.attempt;
        let freshness = Freshness::ttl(ttl.min(renew_within));
        let validity = Validity::new(attempt.walk, attempt.at, freshness);
        self.listing.succeed(attempt, is_present, validity, answer.notes);
        self.records = answer.records;
        self.relist(|item| answered.contains(&item.key));
    }

    /// An item that a listing has dropped stays as an absence, which tells its skills that it has gone.
    fn relist(&mut self, is_listed: impl Fn(&CachedItem) -> bool) {
        let changed = self.items.iter().filter(|item| item.listed != is_listed(item));
        for item in changed.cloned().collect::<Vec<_>>() {
            self.items.insert(CachedItem { listed: !item.listed, ..item });
        }
    }

    /// What the walk that is `arriving` has brought goes last, since a caller is waiting for it.
    fn drop_oldest_unlisted(&mut self, arriving: Sequence) {
        if self.items.unlisted() <= MAX_UNLISTED_ITEMS {
            return;
        }
        let mut by_age: Vec<_> = (self.items.iter().filter(|item| !item.listed))
            .map(|it| (it.state.attempt.walk == arriving, it.state.attempt.at, it.key.clone()))
            .collect();
        by_age.sort_unstable();
        // Finding them takes a pass over all, so this makes room for many more.
        let excess = by_age.len() - MAX_UNLISTED_ITEMS + MAX_UNLISTED_ITEMS / 16;
        for (.., key) in &by_age[..excess] {
            self.items.remove(key);
        }
    }

    fn negative_ttl(&self, at: Timestamp) -> Option<Duration> {
        self.items.with_not_found().filter_map(|item| item.negative_ttl(at)).min()
    }

    /// Whether a 404 has lately replaced any of its agents.
    pub(crate) fn has_recent_not_found(&self, now: Timestamp) -> bool {
        self.negative_ttl(now).is_some()
    }

    /// The later of each part of this answer and another copy of it. This one wins a tie.
    pub(crate) fn merged_with(&self, other: &Self, now: Timestamp) -> Self {
        // The later listing that was read says which items are listed.
        let listed_at = self.listing.checked_at(now);
        let other_leads = match other.listing.checked_at(now).cmp(&listed_at) {
            Ordering::Equal => other.listing.attempt.is_later_than(&self.listing.attempt, now),
            order => order.is_gt(),
        };
        let (leader, follower) = if other_leads { (other, self) } else { (self, other) };
        let mut merged = leader.clone();
        merged.listing = leader.listing.merged_with(&follower.listing, now);
        merged.is_private |= follower.is_private;
        merged.latest_walk = merged.latest_walk.max(follower.latest_walk);
        for item in follower.items.iter() {
            if !item.listed || leader.items.get(&item.key).is_some() {
                merged.merge_item(item, now);
            } else if item.state.checked_at(now) > leader.listing.checked_at(now) {
                // It has been seen since the listing that lacks it, so that has not dropped it.
                merged.items.insert(item.clone());
            }
        }
        merged.drop_oldest_unlisted(Sequence::MAX);
        merged
    }

    /// Takes in what is later in the items of `other`. The listing stays as it is.
    pub(crate) fn merge_items(&mut self, other: &Self, now: Timestamp) {
        for item in other.items.iter() {
            self.merge_item(item, now);
        }
        self.drop_oldest_unlisted(Sequence::MAX);
    }

    fn merge_item(&mut self, item: &CachedItem, now: Timestamp) {
        let merged = match self.items.get(&item.key) {
            Some(own) => own.merged_with(item, now),
            None => CachedItem { listed: false, ..item.clone() },
        };
        self.items.insert(merged);
    }

    /// Whether any of the items under `keys` has changed since `earlier` in a way that can matter to a skill.
    pub(crate) fn revises(&self, earlier: &Self, keys: Option<&[SmolStr]>) -> bool {
        self.items.only(keys).any(|item| item.revises(earlier.items.get(&item.key)))
    }

    /// Whether `earlier` has any of the items under `keys`, and says something else of it than its times.
    pub(crate) fn contradicts(&self, earlier: &Self, keys: Option<&[SmolStr]>) -> bool {
        self.items.only(keys).any(|item| {
            earlier.items.get(&item.key).is_some_and(|before| {
                (item.agents(), item.refused(), item.state.backoff.is_some())
                    != (before.agents(), before.refused(), before.state.backoff.is_some())
            })
        })
    }

    /// Whether the items under `keys` serve the agents that those of `earlier` still serve, each for at
    /// least as long, and no others.
    pub(crate) fn only_renews(
        &self,
        earlier: &Self,
        keys: Option<&[SmolStr]>,
        limits: StaleLimits,
        now: Timestamp,
    ) -> bool {
        let usable_until = |item: &CachedItem| {
            let (_, validity) = item.state.good.as_ref()?;
            Some(validity.usable_until(item.state.backoff.is_some(), limits))
        };
        let renews = |item: &CachedItem| {
            let Some(before) = earlier.items.get(&item.key) else { return false };
            let lasts =
                Some(now) < usable_until(before) && usable_until(before) <= usable_until(item);
            (item.listed, item.agents(), item.refused())
                == (before.listed, before.agents(), before.refused())
                && (lasts || item.agents().is_empty())
        };
        self.items.len() == earlier.items.len() && self.items.only(keys).all(renews)
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.listing.backoff.is_some() || self.items.iter().any(|item| item.state.backoff.is_some())
    }

    pub(crate) fn is_large(&self) -> bool {
        self.items.len() >= LARGE
    }

    /// An answer that holds only `item`, to be stored by itself.
    pub(crate) fn of_item(&self, item: &CachedItem) -> Self {
        let items = [CachedItem { listed: false, ..item.clone() }].into_iter().collect();
        Self { target: self.target.clone(), items, ..Self::default() }
    }

    /// When the latest walk that has gone into it started.
    pub(crate) fn walked_at(&self) -> Timestamp {
        let attempts = self.items.iter().map(|item| item.state.attempt.at);
        attempts.fold(self.listing.attempt.at, Timestamp::max)
    }

    /// Roughly the memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let fields = self.records.iter().flatten();
        size_of::<Self>()
            + fields.map(|(key, value)| 128 + key.len() + value.len()).sum::<usize>()
            + self.listing.problem_bytes()
            + self.items.bytes()
    }

    pub(crate) fn edit_items(&mut self, mut edit: impl FnMut(&mut CachedItem)) {
        let mut items: Vec<CachedItem> = self.items.iter().cloned().collect();
        // Dropped first, so that agents which nothing else holds are edited without a copy.
        self.items = ItemMap::default();
        for item in &mut items {
            edit(item);
        }
        self.items = items.into_iter().collect();
    }

    /// Edits every agent, and keeps those for which `edit` returns true. That may add notes.
    pub(crate) fn retain_agents(
        &mut self,
        mut edit: impl FnMut(&mut Agent, &mut Vec<Problem>) -> bool,
    ) {
        self.edit_items(|item| item.retain_agents(&mut edit));
    }

    /// Leaves the refused items unknown, so that they are looked up afresh.
    pub(crate) fn forget_items(&mut self, refusals: &Refusals) {
        let items = self.items.clone();
        for (place, item) in items.iter().enumerate() {
            if let Some(problem) = refusals.get(&place) {
                tracing::warn!(%problem, "a stored answer was passed over");
                self.items.insert(CachedItem::unknown(item.key.clone(), item.listed));
            }
        }
    }

    pub(crate) fn without_bodies(&self) -> Self {
        let mut answer = self.clone();
        answer.retain_agents(|agent, _| {
            drop_document_bytes(agent);
            true
        });
        answer
    }

    pub(crate) fn rewind(&mut self, by: Duration) {
        self.listing.rewind(by);
        self.edit_items(|item| item.rewind(by));
    }
}
