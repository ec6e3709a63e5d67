//! One search over every registry and all that is known.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{
    AddressPolicy, Agent, Clock, Digest, Embedder, Problem, ProblemKind, Query, QueryExt as _,
};
use agent_locus_core::{SourceId, Target};
use agent_locus_net::{Network, off_thread};
use futures_util::future::{OptionFuture, join_all, join3};
use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::rank::{
    HitFilter, Index, Origin, Pool, Ranking, Unit, is_named, is_wanted_source, rank,
};
use crate::registries::client::Client;
use crate::registries::feed_cache::{Deadlines, FeedCache, FeedResult};
use crate::registries::listed::ListedAgent;
use crate::registries::{self, RegistryQuery};
use crate::semantic::Embeddings;
use crate::{AllowList, Hits, ListLocation, Registry};

const BUDGET: Duration = Duration::from_secs(10);
const BUDGET_FOR_FIRST_PAGE: Duration = Duration::from_secs(30);
const QUESTIONS_PER_REGISTRY: usize = 128;

/// Searches one tenant's registries, together with the agents that it knows.
pub struct Finder {
    registries: Vec<RegistryCache>,
    client: Arc<Client>,
    policy: AddressPolicy,
    shelf: Arc<dyn Shelf>,
    allow_list: Option<AllowList>,
    network: Network,
    embeddings: Option<Arc<Embeddings>>,
    known: Mutex<Index>,
    /// Held during an update of `known`, whose own lock searches must find free.
    updating: Mutex<()>,
}

/// A registry, and its answers to the latest questions.
struct RegistryCache {
    registry: Registry,
    feed_caches: Mutex<LruCache<Digest, Arc<FeedCache>>>,
}

impl Finder {
    /// A finder that contacts nothing but `registries` and those that they refer to, and keeps
    /// their answers on `shelf`. It does no I/O until it is asked.
    pub fn new(
        registries: impl IntoIterator<Item = Registry>,
        network: Network,
        policy: AddressPolicy,
        shelf: Arc<dyn Shelf>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let mut caches: Vec<RegistryCache> = Vec::new();
        for registry in registries {
            if caches.iter().all(|other| other.registry != registry) {
                caches.push(RegistryCache {
                    registry,
                    feed_caches: LruCache::new(QUESTIONS_PER_REGISTRY).into(),
                });
            }
        }
        Self {
            registries: caches,
            client: Arc::new(Client::new(network.clone(), clock)),
            network,
            embeddings: None,
            policy,
            shelf,
            allow_list: None,
            known: Mutex::default(),
            updating: Mutex::default(),
        }
    }

    /// Drops every hit whose owner or protocol `allow_list` does not approve, but for configured agents.
    #[must_use]
    pub fn with_allow_list(self, allow_list: AllowList) -> Self {
        Self { allow_list: Some(allow_list), ..self }
    }

    /// Ranks by meaning as well as by words, and keeps the vectors on its shelf.
    #[must_use]
    pub fn with_embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        let embeddings = Embeddings::new(embedder, Arc::clone(&self.shelf), self.network.clone());
        Self { embeddings: Some(Arc::new(embeddings)), ..self }
    }

    /// Its allow-list, if it has one.
    pub fn allow_list(&self) -> Option<&AllowList> {
        self.allow_list.as_ref()
    }

    /// Its registries, each once.
    pub fn registries(&self) -> impl Iterator<Item = &Registry> {
        self.registries.iter().map(|cache| &cache.registry)
    }

    /// Whether `source` is the kind or the whole name of one of its registries.
    pub fn has_registry(&self, source: &SourceId) -> bool {
        self.registries.iter().any(|cache| is_named(&cache.registry.id(), source))
    }

    /// Replaces the known agents of some targets, which are named by their digests. It blocks.
    ///
    /// The agents are taken to have passed the address policy. A target whose agents are as they were
    /// is not indexed again.
    pub fn update_known(
        &self,
        changes: impl IntoIterator<Item = (Digest, Vec<(Target, Arc<Agent>)>)>,
    ) {
        let _updating = self.updating.lock();
        let before = self.known.lock().clone();
        let changes = changes
            .into_iter()
            .map(|(target, agents)| (target, agents.into_iter().map(ListedAgent::known).collect()));
        let after = before.with_owners_replaced(changes);
        *self.known.lock() = after;
    }

    /// The best `limit` agents for the query's text that pass its filters. Its target is ignored.
    ///
    /// It waits for registries until the query's deadline, or for 10 seconds if there is none; then
    /// a registry has up to 30 seconds for the first page that it ever sends. The pages that have come
    /// by then are searched, and work that was begun goes on, for the next caller.
    pub async fn search(&self, query: &Query, limit: usize) -> Hits {
        self.search_after(async { Ok(()) }, query, Unit::Agent, limit, |_| true).await
    }

    /// The same, but ranks only after `indexing` has brought the known agents up to date. It runs
    /// beside the registries, under the same deadline. Only those that `may_ask` picks are searched.
    ///
    /// Without a deadline, it also waits for any model to be fetched and for all text to be embedded.
    pub async fn search_after(
        &self,
        indexing: impl Future<Output = Result<(), Problem>>,
        query: &Query,
        unit: Unit,
        limit: usize,
        may_ask: impl Fn(&Registry) -> bool,
    ) -> Hits {
        let metering = query.metering();
        let wait = metering.deadline_ms.map(|ms| Duration::from_millis(ms.into()));
        let deadlines = Deadlines {
            usual: Instant::now() + wait.unwrap_or(BUDGET),
            first_page: Instant::now() + wait.unwrap_or(BUDGET_FOR_FIRST_PAGE),
        };
        let deadline = wait.map(|_| deadlines.usual);
        let max_age = metering.max_age.map(|seconds| Duration::from_secs(seconds.into()));
        let query =
            &query.clone().at(Target::Anywhere).text(query.wanted_text().unwrap_or_default());

        let mut asked = Vec::from_iter(&self.registries);
        asked.retain(|it| may_ask(&it.registry) && is_wanted_source(query, &it.registry.id()));
        let results = join_all(asked.into_iter().map(|cache| async move {
            (&cache.registry, self.feed_cache(cache, query).get_or_fetch(max_age, deadlines).await)
        }));
        let approvals = self.allow_list.as_ref().map(|list| async move {
            let late = Problem::new(ProblemKind::Timeout, "the allow-list was not read in time");
            timeout_at(deadlines.usual, list.approvals(max_age == Some(Duration::ZERO)))
                .await
                .unwrap_or(Err(late))
        });
        let indexed = timeout_at(deadlines.usual, indexing);
        let (results, approvals, indexed) =
            join3(results, OptionFuture::from(approvals), indexed).await;

        let mut hits = Hits { conclusive: true, ..Hits::default() };
        let late = |_| {
            let message = "the agents that are known here were not indexed in time";
            Err(Problem::new(ProblemKind::Timeout, message))
        };
        if let Err(problem) = indexed.unwrap_or_else(late) {
            hits.problems.push(problem);
            hits.conclusive = false;
        }
        let known = self.known.lock().clone();
        let mut pools = vec![Pool { index: known, origin: Origin::Known, is_private: false }];
        for (registry, result) in results {
            let has_chosen =
                registries::takes_queries(registry) && RegistryQuery::of(query).words.is_some();
            let origin = if has_chosen { Origin::Chosen } else { Origin::Listed };
            let indexes = self.record_outcome(&mut hits, registry, result);
            let is_private = matches!(registry.location(), ListLocation::Url(url) if self.client.is_private(&url));
            pools.extend(indexes.into_iter().map(|index| Pool { index, origin, is_private }));
        }

        let mut meaning = None;
        if let Some(embeddings) = &self.embeddings
            && let Some(text) = query.wanted_text().filter(|text| !text.is_empty())
        {
            match Box::pin(embeddings.prepare(&pools, text, deadline)).await {
                Ok(vector) => meaning = Some(vector),
                Err(problem) => {
                    hits.problems.push(problem.about("the ranking is by words alone"));
                    hits.lacks_meaning = true;
                    hits.conclusive = false;
                }
            }
        }
        let is_slow = meaning.is_some();
        let ranking = Ranking { pools, unit, limit, meaning };
        let query = query.clone();
        let policy = self.policy.clone();
        let ranked = move || {
            let approvals = approvals.transpose()?;
            Ok(rank(&ranking, &HitFilter::new(&query, &policy, approvals.as_deref())))
        };
        match if is_slow { off_thread(ranked).await } else { ranked() } {
            Ok((ranked, problems)) => {
                hits.hits = ranked;
                hits.problems.extend(problems);
            }
            Err(problem) => {
                hits.problems.push(problem);
                hits.conclusive = false;
            }
        }
        hits
    }

    fn feed_cache(&self, cache: &RegistryCache, query: &Query) -> Arc<FeedCache> {
        let registry_query = if registries::takes_queries(&cache.registry) {
            RegistryQuery::of(query)
        } else {
            RegistryQuery::default()
        };
        let key = registry_query.digest();
        let mut feed_caches = cache.feed_caches.lock();
        if let Some(feed_cache) = feed_caches.get(&key) {
            return Arc::clone(feed_cache);
        }
        let feed = registries::open(&cache.registry, registry_query, &self.client, &self.shelf);
        let feed_cache = Arc::new(FeedCache::new(feed, Arc::clone(&self.client.clock)));
        feed_caches.insert(key, Arc::clone(&feed_cache));
        feed_cache
    }

    /// Records how a registry fared, and gives what it has to search.
    fn record_outcome(
        &self,
        hits: &mut Hits,
        registry: &Registry,
        result: FeedResult,
    ) -> Vec<Index> {
        let FeedResult { snapshots, failure, is_stale, waited } = result;
        hits.waited |= waited;
        hits.stale |= is_stale;
        hits.conclusive &= failure.is_none();
        let mut problems = Vec::from_iter(failure);
        if let Some(newest) = snapshots.first() {
            problems.extend(newest.issues.problems());
        }
        for snapshot in &snapshots {
            hits.conclusive &= snapshot.issues.is_whole();
            hits.age = hits.age.max(self.client.clock.now().since(snapshot.checked));
        }
        for mut problem in problems {
            problem.source = registry.id();
            hits.problems.push(problem);
        }
        snapshots.iter().map(|snapshot| snapshot.index.clone()).collect()
    }
}

impl fmt::Debug for Finder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let registries = Vec::from_iter(self.registries());
        f.debug_struct("Finder").field("registries", &registries).finish_non_exhaustive()
    }
}
