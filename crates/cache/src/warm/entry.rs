//! What is known from one source about one target, and how a new answer changes it. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    Agent, Answer, Document, Echo, Finding, Freshness, Listing, Problem, Timestamp,
};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::tracked::{LONGEST_ABSENCE, Tracked, Urge};
use super::{Attempt, Need, STALE_IF_FAILING, Stamp, agent_bytes};

/// Any name can be asked for directly, so what no listing vouches for needs a limit of its own.
const MAX_UNLISTED_ITEMS: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    Found(Vec<Arc<Agent>>),
    /// Found, but something that describes the agents could not be read.
    Partial(Vec<Arc<Agent>>),
    Absent,
    Refused {
        problem: Box<Problem>,
        claimed: Vec<Arc<Agent>>,
    },
}

impl Verdict {
    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        match self {
            Self::Found(agents) | Self::Partial(agents) => agents,
            Self::Absent | Self::Refused { .. } => &[],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KnownItem {
    pub(crate) key: SmolStr,
    /// False for an item that was only ever asked for by name.
    pub(crate) listed: bool,
    pub(crate) state: Tracked<Verdict>,
}

impl KnownItem {
    pub(crate) fn agents(&self) -> &[Arc<Agent>] {
        self.state.good.as_ref().map_or(&[], |(verdict, _)| verdict.agents())
    }

    fn record(&mut self, finding: Finding, notes: Vec<Problem>, attempt: Attempt, now: Timestamp) {
        let stamp = |freshness| Stamp::new(attempt.walk, attempt.at, freshness);
        let remembered = |ttl: Duration| stamp(Freshness::ttl(ttl.min(LONGEST_ABSENCE)));
        let shared = |agents: Vec<Agent>| agents.into_iter().map(Arc::new).collect::<Vec<_>>();
        let state = &mut self.state;
        match finding {
            Finding::Found(agents, freshness) => {
                state.succeed(attempt, Verdict::Found(shared(agents)), stamp(freshness), notes)
            }
            Finding::Absent(ttl) => state.succeed(attempt, Verdict::Absent, remembered(ttl), notes),
            Finding::Refused { problem, claimed, ttl } => {
                let verdict =
                    Verdict::Refused { problem: problem.into(), claimed: shared(claimed) };
                state.succeed(attempt, verdict, remembered(ttl), notes);
            }
            Finding::Failed { problem, partial: Some((agents, freshness)) } => {
                let agents = shared(agents);
                let keeps_last_good = match &state.good {
                    Some((Verdict::Found(known), stamp)) => {
                        stamp.is_usable(now, true) && !has_moved(known, &agents)
                    }
                    // Evidence that cannot be fetched does not clear an agent of tampering.
                    Some((Verdict::Refused { .. }, stamp)) => stamp.is_usable(now, true),
                    _ => false,
                };
                if !keeps_last_good {
                    state.good = Some((Verdict::Partial(agents), stamp(freshness)));
                    state.notes = notes;
                }
                state.fail(attempt, now, problem, freshness.ttl);
            }
            Finding::Failed { problem, partial: None } => {
                state.fail(attempt, now, problem, Duration::MAX);
                if !self.has_usable_agents(now) {
                    self.state.remember_as_absence_if_foreign(now);
                }
            }
        }
    }

    fn has_usable_agents(&self, now: Timestamp) -> bool {
        self.state.good.as_ref().is_some_and(|(verdict, stamp)| {
            !verdict.agents().is_empty() && stamp.is_usable(now, true)
        })
    }
}

/// Whether none of the origins in `known` is still in `current`.
pub(crate) fn has_moved(known: &[Arc<Agent>], current: &[Arc<Agent>]) -> bool {
    let origins = |agents: &[Arc<Agent>]| -> HashSet<_> {
        agents
            .iter()
            .flat_map(|agent| &agent.endpoints)
            .filter_map(|endpoint| Some(endpoint.parsed()?.origin()))
            .collect()
    };
    origins(known).is_disjoint(&origins(current))
}

/// The walk that a caller needs.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) is_awaited: bool,
    /// `None` for the listing and all its items.
    pub(super) items: Option<Vec<SmolStr>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Its value is whether the source has anything at all for the target.
    pub(crate) listing: Tracked<bool>,
    /// Sorted by key.
    pub(super) items: Vec<Arc<KnownItem>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) echo: Option<Echo>,
}

impl Entry {
    pub(crate) fn item(&self, key: &str) -> Option<&KnownItem> {
        let index = self.items.binary_search_by(|item| item.key.as_str().cmp(key)).ok()?;
        self.items.get(index).map(Arc::as_ref)
    }

    /// The items that `need` is about.
    pub(super) fn items_for<'a>(
        &'a self,
        need: &Need,
    ) -> impl Iterator<Item = &'a KnownItem> + use<'a> {
        let (named, all) = match &need.item {
            Some(key) => (self.item(key), &[][..]),
            None => (None, &self.items[..]),
        };
        named.into_iter().chain(all.iter().map(Arc::as_ref).filter(|item| item.listed))
    }

    pub(super) fn plan(&self, need: &Need, now: Timestamp) -> Option<Plan> {
        let plan = |urge, items| {
            (urge != Urge::None).then_some(Plan { is_awaited: urge == Urge::Now, items })
        };
        if let Some(key) = &need.item {
            return plan(
                self.item(key).map_or(Urge::Now, |item| item.state.urge(need, now)),
                Some(vec![key.clone()]),
            );
        }
        let for_listing = self.listing.urge(need, now);
        if for_listing != Urge::None || self.listing.setback.is_some() {
            return plan(for_listing, None);
        }
        // Only the most urgent items are walked, so that nobody waits for one that keeps failing.
        let most = self
            .items_for(need)
            .map(|item| item.state.urge(need, now))
            .max()
            .filter(|urge| *urge != Urge::None)?;
        let due = self.items_for(need).filter(|item| item.state.urge(need, now) == most);
        plan(most, Some(due.map(|item| item.key.clone()).collect()))
    }

    /// This entry after a walk for `asked` brought `answer`. What a later walk brought is left alone.
    pub(super) fn updated(
        &self,
        answer: Answer,
        asked: Option<&[SmolStr]>,
        attempt: Attempt,
        now: Timestamp,
    ) -> Self {
        let mut listing = self.listing.clone();
        let mut items = self.items_by_key();
        let mut record = |key: SmolStr, finding, notes| {
            let known = items
                .entry(key.clone())
                .or_insert_with(|| Arc::new(KnownItem { key, ..KnownItem::default() }));
            if known.state.attempt.walk <= attempt.walk {
                Arc::make_mut(known).record(finding, notes, attempt, now);
            }
        };

        let answered: HashSet<SmolStr> = answer.items.iter().map(|item| item.key.clone()).collect();
        for item in answer.items {
            record(item.key, item.finding, item.notes);
        }
        let listed =
            || self.items.iter().filter(|item| item.listed).map(|item| item.key.clone()).collect();
        for key in asked
            .map_or_else(listed, <[_]>::to_vec)
            .into_iter()
            .filter(|key| !answered.contains(key))
        {
            let finding = match &answer.listing {
                Listing::Complete(ttl) | Listing::Absent(ttl) if asked.is_some() => {
                    Finding::Absent(*ttl)
                }
                // It is no longer listed, but may still be found by name.
                Listing::Complete(_) | Listing::Absent(_) => Finding::Absent(Duration::ZERO),
                Listing::Failed(problem) => problem.clone().into(),
                Listing::Unread => continue,
            };
            record(key, finding, Vec::new());
        }

        let stamp = |ttl| Stamp::new(attempt.walk, attempt.at, Freshness::ttl(ttl));
        match answer.listing {
            _ if listing.attempt.walk > attempt.walk => {}
            Listing::Complete(ttl) => {
                listing.succeed(attempt, true, stamp(ttl), answer.notes);
                relist(&mut items, &answered);
            }
            Listing::Absent(ttl) => {
                listing.succeed(attempt, false, stamp(ttl.min(LONGEST_ABSENCE)), answer.notes);
                relist(&mut items, &answered);
            }
            Listing::Failed(problem) if asked.is_none() => {
                listing.fail(attempt, now, problem, Duration::MAX);
                if !items.values().any(|item| item.has_usable_agents(now)) {
                    listing.remember_as_absence_if_foreign(now);
                }
            }
            Listing::Failed(_) | Listing::Unread => {}
        }
        Self::assemble(listing, items, answer.echo)
    }

    /// The later of each part of this entry and one that another process stored.
    pub(super) fn joined(&self, stored: &Self, now: Timestamp) -> Self {
        let stored_leads = stored.listing.attempt.follows(&self.listing.attempt, now);
        let (leader, other) = if stored_leads { (stored, self) } else { (self, stored) };
        let mut items = leader.items_by_key();
        for item in &other.items {
            let rival = items.get(&item.key);
            let is_later = match rival {
                Some(rival) => item.state.attempt.follows(&rival.state.attempt, now),
                None => !item.listed,
            };
            if is_later {
                let listed = rival.is_some_and(|rival| rival.listed);
                items.insert(
                    item.key.clone(),
                    Arc::new(KnownItem { listed, ..KnownItem::clone(item) }),
                );
            }
        }
        Self::assemble(leader.listing.clone(), items, leader.echo.clone())
    }

    /// Whether an agent that `earlier` held has gone, or changed in a way that can matter to a skill.
    pub(super) fn revises(&self, earlier: &Self) -> bool {
        fn facts(agent: &Agent) -> impl PartialEq {
            let Agent {
                id, endpoints, capabilities, tags, realm, policy, jurisdiction, trust, ..
            } = agent;
            (id, endpoints, capabilities, tags, realm, policy, jurisdiction, trust)
        }
        earlier.items.iter().filter(|before| !before.agents().is_empty()).any(|before| {
            let after = self.item(&before.key).map_or(&[][..], KnownItem::agents);
            !before
                .agents()
                .iter()
                .map(|agent| facts(agent))
                .eq(after.iter().map(|agent| facts(agent)))
        })
    }

    pub(crate) fn documents(&self) -> impl Iterator<Item = &Document> {
        self.items.iter().flat_map(|item| item.agents()).filter_map(|agent| agent.document.as_ref())
    }

    /// The documents that a source may revalidate.
    pub(super) fn previous_documents(
        &self,
        asked: Option<&[SmolStr]>,
    ) -> HashMap<String, Document> {
        let items: Vec<&KnownItem> = match asked {
            Some(keys) => keys.iter().filter_map(|key| self.item(key)).collect(),
            None => self.items.iter().map(Arc::as_ref).collect(),
        };
        let documents = items
            .into_iter()
            .flat_map(KnownItem::agents)
            .filter_map(|agent| agent.document.as_ref());
        documents.map(|document| (document.url.clone(), document.clone())).collect()
    }

    /// When it stops being of use to anyone.
    pub(super) fn keep_until(&self) -> Timestamp {
        let attempts = self.items.iter().map(|item| item.state.attempt.at);
        attempts.fold(self.listing.attempt.at, Timestamp::max) + STALE_IF_FAILING
    }

    /// Roughly the memory that it holds.
    pub(super) fn bytes(&self) -> usize {
        let mut counted = HashSet::new();
        let bodies = self.documents().filter(|document| counted.insert(document.sha256));
        let items = self.items.iter().map(|item| {
            let agents = match &item.state.good {
                Some((Verdict::Refused { claimed, .. }, _)) => claimed,
                _ => item.agents(),
            };
            size_of::<KnownItem>()
                + 64
                + item.state.problem_bytes()
                + agents.iter().map(|agent| agent_bytes(agent)).sum::<usize>()
        });
        size_of::<Self>()
            + self.listing.problem_bytes()
            + items.sum::<usize>()
            + bodies
                .filter_map(|document| document.body.as_ref())
                .map(|body| body.len())
                .sum::<usize>()
    }

    pub(super) fn rewound(&self, by: Duration) -> Self {
        let mut entry = self.clone();
        entry.listing.rewind(by);
        entry.items.iter_mut().for_each(|item| Arc::make_mut(item).state.rewind(by));
        entry
    }

    fn items_by_key(&self) -> BTreeMap<SmolStr, Arc<KnownItem>> {
        self.items.iter().map(|item| (item.key.clone(), Arc::clone(item))).collect()
    }

    fn assemble(
        listing: Tracked<bool>,
        items: BTreeMap<SmolStr, Arc<KnownItem>>,
        echo: Option<Echo>,
    ) -> Self {
        let mut items: Vec<_> = items.into_values().collect();
        if items.iter().filter(|item| !item.listed).count() > MAX_UNLISTED_ITEMS {
            let oldest =
                items.iter().filter(|item| !item.listed).min_by_key(|item| item.state.attempt.at);
            let oldest = oldest.map(|item| item.state.attempt.at);
            items.retain(|item| item.listed || Some(item.state.attempt.at) != oldest);
        }
        Self { listing, items, echo }
    }
}

/// An item that a listing has dropped stays as an absence, which tells its skills that it has gone.
fn relist(items: &mut BTreeMap<SmolStr, Arc<KnownItem>>, listed: &HashSet<SmolStr>) {
    for (key, item) in items {
        if item.listed != listed.contains(key) {
            Arc::make_mut(item).listed = !item.listed;
        }
    }
}
