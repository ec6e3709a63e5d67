//! The agents that a view could serve, as a feed of changes for a search index.
//!
//! [`KnownAgents`] decides which targets have changed, and does no I/O. `read` gets their agents
//! from memory and from the store.

mod read;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    AddressPolicy, Agent, Digest, Endpoint, Problem, ProblemKind, Target, Timestamp,
};
use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::state::TargetAnswers;
use crate::{Cache, View};

/// Other processes add to the store without notice.
const READ_STORE_AFTER: Duration = Duration::from_secs(5 * 60);
const STORE_READ_OUTDATED_AFTER: Duration = Duration::from_secs(10 * 60);
const RETRY_STORE_AFTER: Duration = Duration::from_secs(2);
const MAX_AGENTS: usize = 100_000;
const MAX_TOOL_BYTES: usize = 512 << 20;
/// What the index holds for a capability that has only a name.
const BYTES_PER_CAPABILITY: usize = 256;
/// With more changes waiting than this, they are dropped and everything is read again.
const MAX_CHANGES: usize = 4 * MAX_AGENTS;

/// A target's digest, and all its agents that could be served.
pub type TargetAgents = (Digest, Vec<(Target, Arc<Agent>)>);

/// How recent the last read of the store's agents is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreRead {
    /// Nothing needs doing.
    Current,
    /// It still serves, but should be repeated in the background.
    Due,
    /// There was none, or it no longer serves.
    Outdated,
}

impl Cache {
    /// Whether [`read_stored_agents`](Self::read_stored_agents) should be called.
    pub fn last_store_read(&self) -> StoreRead {
        self.driver.known_agents.last_store_read(self.driver.now())
    }

    /// Reads the agents in the store, and notes the targets that have changed. Calls must not overlap.
    ///
    /// `other_view` names one more of the tenant's views whose stored answers about a target count,
    /// with that view's policy.
    pub async fn read_stored_agents(
        &self,
        other_view: impl Fn(&Target) -> Option<(View, AddressPolicy)> + Sync,
    ) {
        let driver = &self.driver;
        let purges = driver.known_agents.begin_store_read();
        let stored = read::from_store(driver, &other_view).await;
        driver.known_agents.finish_store_read(stored, purges, &driver.targets(), driver.now());
    }

    /// Whether [`take_changed_agents`](Self::take_changed_agents) has anything to give.
    pub fn has_changed_agents(&self) -> bool {
        self.driver.known_agents.has_changes(self.driver.now())
    }

    /// The agents of each target that may have changed since the last call. It blocks, and calls
    /// must not overlap.
    pub fn take_changed_agents(&self) -> Vec<TargetAgents> {
        let driver = &self.driver;
        let mut changes = Vec::new();
        for target in driver.known_agents.take_changes(driver.now()) {
            let in_memory = read::from_memory(driver, target);
            changes.push((target, driver.known_agents.list(target, in_memory, driver.now())));
        }
        changes
    }

    /// Why the changes so far may lack some of the known agents.
    pub fn known_agents_problem(&self) -> Option<Problem> {
        self.driver.known_agents.problem()
    }
}

#[derive(Clone)]
struct KnownAgent {
    target: Target,
    agent: Arc<Agent>,
    /// The rank of the source that it came from.
    source: usize,
    /// The key of its item in that source's answer.
    item: SmolStr,
    usable_until: Timestamp,
}

/// What memory holds about one target, which may be only a part of what the store does.
#[derive(Default)]
struct InMemory {
    agents: Vec<KnownAgent>,
    answers: TargetAnswers,
}

impl InMemory {
    /// Whether memory has the item that `stored` came from, and either lists it or no longer has that agent in it.
    fn supersedes(&self, stored: &KnownAgent) -> bool {
        let is_same = |agent: &Arc<Agent>| {
            agent.id == stored.agent.id
                && Endpoint::are_same(&agent.endpoints, &stored.agent.endpoints)
        };
        let answers = self.answers.iter().filter(|(key, _)| key.source == stored.source);
        let mut items = answers.filter_map(|(_, answer)| answer.items.get(&stored.item));
        items.any(|item| item.listed || !item.agents().iter().any(is_same))
    }
}

/// The agents in the store, by target.
#[derive(Default)]
struct Stored {
    own: HashMap<Digest, Vec<KnownAgent>>,
    /// This view's answers in memory do not supersede these.
    of_other_views: HashMap<Digest, Vec<KnownAgent>>,
    /// Why the store could not be read in full.
    problem: Option<Problem>,
}

impl Stored {
    fn targets(&self) -> impl Iterator<Item = Digest> {
        self.own.keys().chain(self.of_other_views.keys()).copied()
    }

    fn usable_agents(&self, target: &Digest, now: Timestamp) -> impl Iterator<Item = &Arc<Agent>> {
        let all = self.own.get(target).into_iter().chain(self.of_other_views.get(target)).flatten();
        all.filter(move |known| now < known.usable_until).map(|known| &known.agent)
    }
}

/// Tracks which targets' agents a search index has yet to be given.
#[derive(Default)]
pub(crate) struct KnownAgents(Mutex<State>);

#[derive(Default)]
struct State {
    /// False until the first search, so that a process which never searches records nothing.
    is_watched: bool,
    changed: HashSet<Digest>,
    purges: u64,

    stored: Arc<Stored>,
    /// When `stored` was read, and the count of purges before that.
    stored_as_of: Option<(Timestamp, u64)>,

    /// For each target that the index has agents of.
    listed: HashMap<Digest, Listed>,
    expiries: BTreeSet<(Timestamp, Digest)>,
    agent_count: usize,
    tool_bytes: usize,
    is_truncated: bool,
}

struct Listed {
    agents: usize,
    tool_bytes: usize,
    /// When the first of its agents ages out.
    expiry: Timestamp,
}

impl KnownAgents {
    /// Call it when the agents of a target's answers or skills have changed.
    pub(crate) fn note_change(&self, target: Digest) {
        let mut state = self.0.lock();
        if state.is_watched {
            state.changed.insert(target);
        }
        if state.changed.len() > MAX_CHANGES {
            state.changed = HashSet::new();
            state.purges += 1;
        }
    }

    /// Call it when anything may have changed in memory or in the store, as after an import.
    pub(crate) fn note_purge(&self) {
        self.0.lock().purges += 1;
    }

    fn last_store_read(&self, now: Timestamp) -> StoreRead {
        self.0.lock().last_store_read(now)
    }

    /// Returns the count of purges, by which one during the read is noticed.
    fn begin_store_read(&self) -> u64 {
        let mut state = self.0.lock();
        state.is_watched = true;
        state.purges
    }

    /// `in_memory` is sorted.
    fn finish_store_read(&self, stored: Stored, purges: u64, in_memory: &[Digest], now: Timestamp) {
        // The comparison is made without the lock, which every walk needs.
        let state = self.0.lock();
        let starts_over = state.is_truncated || state.last_store_read(now) == StoreRead::Outdated;
        let before = Arc::clone(&state.stored);
        let listed: Vec<Digest> = state.listed.keys().copied().collect();
        drop(state);

        let mut changed: Vec<Digest> = stored.targets().chain(listed).collect();
        if starts_over {
            changed.extend(in_memory);
        } else {
            changed.retain(|target| {
                let is_gone = stored.usable_agents(target, now).next().is_none()
                    && in_memory.binary_search(target).is_err();
                is_gone || !stored.usable_agents(target, now).eq(before.usable_agents(target, now))
            });
        }

        let mut state = self.0.lock();
        state.changed.extend(changed);
        state.stored = Arc::new(stored);
        state.stored_as_of = Some((now, purges));
        state.is_truncated &= !starts_over;
    }

    fn has_changes(&self, now: Timestamp) -> bool {
        let state = self.0.lock();
        !state.changed.is_empty() || state.expired(now).next().is_some()
    }

    /// An expired target may have been verified since, so it counts as changed and not as gone.
    fn take_changes(&self, now: Timestamp) -> HashSet<Digest> {
        let mut state = self.0.lock();
        let mut changed = std::mem::take(&mut state.changed);
        changed.extend(state.expired(now));
        changed
    }

    /// The target's agents, each once, which the index is taken to have from now on.
    fn list(
        &self,
        target: Digest,
        in_memory: InMemory,
        now: Timestamp,
    ) -> Vec<(Target, Arc<Agent>)> {
        let stored = Arc::clone(&self.0.lock().stored);
        let own = stored.own.get(&target).into_iter().flatten();
        let only_stored: Vec<_> = own.filter(|it| !in_memory.supersedes(it)).cloned().collect();
        let mut agents = in_memory.agents;
        agents.extend(only_stored);
        agents.extend(stored.of_other_views.get(&target).into_iter().flatten().cloned());
        agents.retain(|known| now < known.usable_until);
        share_tools(&mut agents);
        let mut ids = HashSet::new();
        agents.retain(|known| ids.insert(known.agent.id));

        self.0.lock().record_listing(target, &mut agents);
        agents.into_iter().map(|known| (known.target, known.agent)).collect()
    }

    fn problem(&self) -> Option<Problem> {
        let state = self.0.lock();
        if state.stored.problem.is_none() && state.is_truncated {
            let message = format!(
                "of the agents that are known here, only {MAX_AGENTS}, or {} MiB of their tools, are searched",
                MAX_TOOL_BYTES >> 20
            );
            return Some(Problem::new(ProblemKind::TooLarge, message));
        }
        state.stored.problem.clone()
    }
}

/// A skill's agent has no tools. It takes those of its namesake in an answer, which is the same agent.
fn share_tools(agents: &mut [KnownAgent]) {
    let identity = |agent: &Agent| {
        (
            agent.name.clone(),
            agent.protocol.clone(),
            agent.endpoints.first().map(|it| it.url.clone()),
        )
    };
    let with_tools = agents.iter().map(|known| &known.agent).filter(|it| !it.tools.is_empty());
    let tools: HashMap<_, _> = with_tools.map(|it| (identity(it), it.tools.clone())).collect();
    for KnownAgent { agent, .. } in agents.iter_mut().filter(|it| it.agent.tools.is_empty()) {
        if let Some(tools) = tools.get(&identity(agent)) {
            Arc::make_mut(agent).tools = tools.clone();
        }
    }
}

impl State {
    fn last_store_read(&self, now: Timestamp) -> StoreRead {
        let Some((read_at, purges)) = self.stored_as_of else { return StoreRead::Outdated };
        let has_failed = self.stored.problem.is_some();
        let serves_for = if has_failed { RETRY_STORE_AFTER } else { STORE_READ_OUTDATED_AFTER };
        if purges != self.purges || !(read_at..read_at + serves_for).contains(&now) {
            StoreRead::Outdated
        } else if now < read_at + READ_STORE_AFTER {
            StoreRead::Current
        } else {
            StoreRead::Due
        }
    }

    fn expired(&self, now: Timestamp) -> impl Iterator<Item = Digest> {
        self.expiries.iter().take_while(move |(at, _)| *at <= now).map(|(_, target)| *target)
    }

    /// Cuts `agents` short if there is no room for them all.
    fn record_listing(&mut self, target: Digest, agents: &mut Vec<KnownAgent>) {
        if let Some(former) = self.listed.remove(&target) {
            self.agent_count -= former.agents;
            self.tool_bytes -= former.tool_bytes;
            self.expiries.remove(&(former.expiry, target));
        }
        let mut room = MAX_AGENTS - self.agent_count;
        let mut tool_bytes = 0;
        for (position, KnownAgent { agent, .. }) in agents.iter().enumerate().take(room) {
            let bytes = agent.tools.bytes() + agent.capabilities.len() * BYTES_PER_CAPABILITY;
            if self.tool_bytes + tool_bytes + bytes > MAX_TOOL_BYTES {
                room = position;
                break;
            }
            tool_bytes += bytes;
        }
        self.is_truncated |= agents.len() > room;
        agents.truncate(room);
        if let Some(expiry) = agents.iter().map(|known| known.usable_until).min() {
            self.agent_count += agents.len();
            self.tool_bytes += tool_bytes;
            self.listed.insert(target, Listed { agents: agents.len(), tool_bytes, expiry });
            self.expiries.insert((expiry, target));
        }
    }
}

#[cfg(test)]
mod tests {
    use agent_locus_core::{AgentId, Protocol, SourceId};

    use super::*;

    const START: Timestamp = Timestamp::from_millis(0);

    fn agent_at(domain: &str, name: &str) -> KnownAgent {
        let target: Target = domain.parse().unwrap();
        let mut agent = Agent::new(name, Protocol::Mcp, []);
        agent.id = AgentId::new(&target, &SourceId::LOCUS, &agent, 0);
        KnownAgent {
            target,
            agent: Arc::new(agent),
            source: 0,
            item: name.into(),
            usable_until: Timestamp::MAX,
        }
    }

    /// Reads a store that holds `agents`, and returns the targets that are then handed out.
    fn read_store(known: &KnownAgents, agents: &[KnownAgent], now: Timestamp) -> HashSet<Digest> {
        let mut stored = Stored::default();
        for agent in agents {
            stored.own.entry(agent.target.digest()).or_default().push(agent.clone());
        }
        known.finish_store_read(stored, known.begin_store_read(), &[], now);
        let changed = known.take_changes(now);
        for target in &changed {
            known.list(*target, InMemory::default(), now);
        }
        changed
    }

    #[test]
    fn a_change_hands_out_its_own_target_alone() {
        let known = KnownAgents::default();
        let agents = [agent_at("a.test", "one"), agent_at("b.test", "one")];
        assert_eq!(read_store(&known, &agents, START).len(), 2);
        assert!(!known.has_changes(START));

        known.note_change(agents[0].target.digest());
        assert_eq!(known.take_changes(START), [agents[0].target.digest()].into());
    }

    #[test]
    fn a_periodic_read_hands_out_only_the_targets_that_differ() {
        let known = KnownAgents::default();
        let before = ["same.test", "changed.test", "gone.test"].map(|it| agent_at(it, "one"));
        read_store(&known, &before, START);

        let later = START + READ_STORE_AFTER;
        assert_eq!(known.last_store_read(later), StoreRead::Due);
        let after =
            [before[0].clone(), agent_at("changed.test", "two"), agent_at("new.test", "one")];
        let expected = [&after[1], &after[2], &before[2]].map(|it| it.target.digest());
        assert_eq!(read_store(&known, &after, later), expected.into());
    }

    #[test]
    fn a_purge_during_a_read_outdates_it() {
        let known = KnownAgents::default();
        let purges = known.begin_store_read();
        known.note_purge();
        known.finish_store_read(Stored::default(), purges, &[], START);
        assert_eq!(known.last_store_read(START), StoreRead::Outdated);
    }

    #[test]
    fn agents_beyond_the_limit_are_reported_until_there_is_room() {
        let known = KnownAgents::default();
        let mut agents = vec![agent_at("a.test", "one"); MAX_AGENTS + 1];
        known.0.lock().record_listing(agents[0].target.digest(), &mut agents);
        assert_eq!(agents.len(), MAX_AGENTS);
        assert_eq!(known.problem().unwrap().kind, ProblemKind::TooLarge);

        read_store(&known, &[], START);
        assert_eq!(known.problem(), None);
    }
}
