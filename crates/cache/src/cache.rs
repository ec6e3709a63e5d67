//! The handle on one view's tiers.

use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{
    AddressPolicy, AgentId, Metering, Outcome, Query, QueryExt as _, Source, SourceId,
};

use crate::driver::{Driver, ask, rechecks};
use crate::skill::Snapshot;
use crate::state::{Findings, Reply, Request, Sequence};
use crate::{Change, Discovery, HotLimit, Skill, Tier, View};

/// How a [`Cache`] is set up.
pub struct CacheSettings {
    /// Whose answers it holds.
    pub view: View,
    /// Ranked by stage, and within a stage in this order.
    pub sources: Vec<Arc<dyn Source>>,
    /// What every endpoint that it returns has to pass.
    pub policy: AddressPolicy,
    /// Takes the place of `policy` for sources at [`Stage::Operator`](agent_locus_core::Stage::Operator).
    pub operator_policy: AddressPolicy,
    /// Whether sources are given each query's hint to send.
    pub sends_hints: bool,
    /// Whether the sources validate DNSSEC for every query.
    pub validates_dnssec: bool,
    /// Whether every query rests on evidence, as one with `min_trust` does.
    pub is_strict: bool,
    /// The memory for warm answers.
    pub warm_bytes: u64,
    /// The memory for skills.
    pub hot_bytes: u64,
}

impl CacheSettings {
    /// A view with no sources and no memory.
    pub(crate) fn empty(view: View) -> Self {
        Self {
            view,
            sources: Vec::new(),
            policy: AddressPolicy::default(),
            operator_policy: AddressPolicy::default(),
            sends_hints: false,
            validates_dnssec: false,
            is_strict: false,
            warm_bytes: 0,
            hot_bytes: 0,
        }
    }
}

/// One view's warm answers and hot skills. Clones share them.
#[derive(Clone)]
pub struct Cache {
    pub(crate) driver: Arc<Driver>,
}

impl Cache {
    /// Whose answers it holds.
    pub fn view(&self) -> &View {
        &self.driver.config.view
    }

    /// Its sources, strongest first.
    pub fn sources(&self) -> impl Iterator<Item = &SourceId> {
        self.driver.config.sources.iter().map(|source| &source.id)
    }

    /// Every match, once every source has answered or the query's deadline has come.
    pub async fn discover(&self, query: &Query) -> Discovery {
        let driver = &self.driver;
        let cached = driver.warm.get(&query.key().target);
        let warm = cached.and_then(|answers| {
            Findings::cached_discovery(&driver.config, query, &answers, driver.now())
        });
        let discovery = match warm {
            Some(discovery) => discovery,
            None => Box::pin(self.discover_slowly(query)).await.discovery(&driver.config, query),
        };
        driver.shared.counters.count_answer(discovery.tier, discovery.stale);
        discovery
    }

    /// Whether each source has a fresh answer for `query` in memory, and none is failing.
    /// Unlike [`discover`](Self::discover), it takes no longer for an agent with many tools.
    pub fn is_fresh(&self, query: &Query) -> bool {
        let Driver { config, warm, .. } = &*self.driver;
        let answers = warm.get(&query.key().target).unwrap_or_default();
        let required = config.requirement(query, Sequence::MAX);
        let now = self.driver.now();
        config.sources_for(query).all(|source| {
            let answer = answers.get(config.answer_key(source, query));
            answer.is_some_and(|it| it.plan(&required, now).is_none() && !it.is_failing())
        })
    }

    #[tracing::instrument(name = "discover", skip_all, fields(%query))]
    async fn discover_slowly(&self, query: &Query) -> Findings {
        let target = self.driver.target(query.key().target);
        ask(&self.driver, &target, Request::Discover(query.clone())).await.findings
    }

    /// The query's skill, which is learned or checked first if need be. The error says what was found instead.
    pub async fn resolve(&self, query: &Query) -> Result<Skill, Box<Discovery>> {
        let Some(skill) = self.hot(query, query.metering()) else {
            return Box::pin(self.resolve_slowly(query)).await;
        };
        if skill.is_stale() {
            rechecks::start_due(&self.driver);
        }
        Ok(skill)
    }

    #[tracing::instrument(name = "resolve", skip_all, fields(%query))]
    async fn resolve_slowly(&self, query: &Query) -> Result<Skill, Box<Discovery>> {
        let skill = self.ask_for_skill(query, Request::Resolve(query.clone())).await?;
        self.driver.shared.counters.count_answer(skill.tier(), skill.is_stale());
        // A short-lived process would end before the next tick.
        if skill.is_stale() || !skill.is_conclusive() {
            rechecks::start_due(&self.driver);
        }
        Ok(skill)
    }

    /// The query's skill if it is in memory and fit to use under `limits`. It never waits or allocates.
    #[inline]
    pub fn hot(&self, query: &Query, limits: &Metering) -> Option<Skill> {
        let Driver { skills, shared, .. } = &*self.driver;
        if self.driver.is_closed() {
            return None;
        }
        let skill = skills.hot(query.key(), limits.max_age, || shared.clock.roughly_now())?;
        shared.counters.count_answer(Tier::Hot, skill.is_stale());
        Some(skill)
    }

    /// The query's skill for a call, if only its document's `Cache-Control` keeps it from being served.
    pub fn last_known(&self, query: &Query) -> Option<Skill> {
        let snapshot = self.driver.skills.get(query.key())?;
        let now = self.driver.now();
        let is_callable = snapshot.state.is_confirmed()
            && snapshot.record.validity.is_callable(now, self.driver.config.policy.stale_limits())
            && query.metering().max_age.is_none();
        is_callable.then(|| Skill::new(snapshot, Tier::Warm, true, now))
    }

    /// The query's skill as it is in memory, fit to use or not. This does not count as a use.
    pub fn peek(&self, query: &Query) -> Option<Skill> {
        let snapshot = self.driver.skills.get(query.key())?;
        Some(Skill::new(snapshot, Tier::Warm, true, self.driver.now()))
    }

    /// Checks the query's skill against the network now, without counting that as a use.
    pub async fn verify(&self, query: &Query) -> Result<Skill, Box<Discovery>> {
        self.ask_for_skill(query, Request::Verify(query.clone())).await
    }

    /// The best healthy match other than the agents in `tried`. It is for one call, and is not learned.
    pub async fn alternative(&self, query: &Query, tried: &[AgentId]) -> Option<Skill> {
        let request = Request::Alternative { query: query.clone(), tried: tried.to_vec() };
        self.ask_for_skill(query, request).await.ok()
    }

    async fn ask_for_skill(
        &self,
        query: &Query,
        request: Request,
    ) -> Result<Skill, Box<Discovery>> {
        let driver = &self.driver;
        let target = driver.target(query.key().target);
        let Reply { resolved, findings } = ask(driver, &target, request).await;
        let resolved = resolved.ok_or_else(|| findings.discovery(&driver.config, query))?;
        let now = driver.now();
        let mut tier = resolved.tier;
        if tier == Tier::Hot {
            // Only the index knows the limit on hot skills.
            match driver.skills.hot(query.key(), query.metering().max_age, || now) {
                Some(skill) => return Ok(skill),
                None => tier = Tier::Warm,
            }
        }
        Ok(Skill::new(Snapshot::new(resolved.offer, &target), tier, resolved.is_stale, now))
    }

    /// Runs `task` on the background thread, until it ends or the runtime is dropped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.driver.shared.executor.spawn_in_background(Box::pin(task));
    }

    /// Runs `task` to its end, even if the caller leaves or its runtime is left idle. `None` if it panicked.
    pub fn run<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        task: F,
    ) -> impl Future<Output = Option<T>> + Send + use<T, F> {
        let (sender, output) = tokio::sync::oneshot::channel();
        self.driver.shared.executor.spawn(Box::pin(async move { _ = sender.send(task.await) }));
        async { output.await.ok() }
    }

    /// Starts no more checks, and waits up to `limit` for the work in flight. No skill is hot after this.
    pub async fn close(&self, limit: Duration) {
        self.driver.close();
        _ = tokio::time::timeout(limit, self.driver.tasks.until_idle()).await;
    }

    /// Whether it, or its runtime, has been shut down.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.driver.is_closed()
    }

    /// Puts every skill, now and later, under `limit` in place of any earlier one. Past its limit a
    /// skill is not hot, and [`resolve`](Self::resolve) gives it as warm. This visits every skill in memory.
    pub fn limit_hot(&self, limit: HotLimit) {
        self.driver.skills.limit_hot(limit, &self.driver.config.policy);
    }

    /// Records how a call to the skill's endpoint went.
    pub fn report(&self, skill: &Skill, outcome: Outcome) {
        skill.report(outcome);
    }

    /// Records that a call failed again at the same endpoint. That is no further strike, but the
    /// agent is looked up again in case it has moved.
    pub fn report_retry(&self, skill: &Skill, outcome: Outcome) {
        skill.report_retry(outcome);
    }

    /// Has the agent looked up again after a failure that has been reported already.
    pub fn question(&self, skill: &Skill, outcome: Outcome) {
        skill.question(outcome);
    }

    /// Tells the readers of events about something that a call has done.
    pub fn announce(&self, skill: &Skill, change: Change) {
        self.driver.shared.events.skill_changed(self.view(), skill.record(), change);
    }

    /// Counts a failure that says nothing about the endpoint.
    pub fn count(&self, outcome: Outcome) {
        self.driver.shared.counters.count_outcome(outcome);
    }

    /// `skill` at the best of its replicas whose address is not in `tried`, for the retry of one call.
    pub fn another_replica(&self, skill: &Skill, tried: &[&str]) -> Option<Skill> {
        skill.at_another_replica(tried, &self.driver.config.policy.replica_order, self.driver.now())
    }

    /// `skill` at its replica with the address `url`, whether that is ejected or not.
    pub fn replica_at(&self, skill: &Skill, url: &str) -> Option<Skill> {
        skill.at_replica(url)
    }

    /// Whether the skill's endpoint is ejected now.
    pub fn is_ejected(&self, skill: &Skill) -> bool {
        skill.is_ejected(self.driver.now())
    }

    /// `skill` at each replica that has the best priority among those that are not ejected, in this
    /// host's order. It is empty if all are ejected.
    pub fn equal_replicas(&self, skill: &Skill) -> Vec<Skill> {
        skill.at_equal_replicas(&self.driver.config.policy.replica_order, self.driver.now())
    }
}
