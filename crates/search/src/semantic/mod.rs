//! Gives each listing its vectors: from memory, from the store, or else from the model.

mod passage;
mod vectors;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use agent_locus_core::store::Shelf;
use agent_locus_core::{AgentId, Digest, Embedder, Problem, ProblemKind, Target};
use agent_locus_net::task::spawn;
use agent_locus_net::{Network, internal, off_thread};
use futures_util::future::join_all;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, timeout_at};
use url::Url;

use self::passage::Passage;
pub(crate) use self::vectors::{CachedVectors, QueryVector};
use self::vectors::{Row, Vectors};
use crate::configured::stored::is_private;
use crate::rank::Pool;
use crate::registries::listed::ListedAgent;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// How many listings are read from the store together.
const LISTINGS_PER_BATCH: usize = 64;
/// Few enough that a query's own text does not wait long behind them.
const PASSAGES_PER_BATCH: usize = 32;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// The latest vectors of each agent, from which a changed listing takes those of its unchanged tools.
type Latest = HashMap<AgentId, Arc<Vectors>>;

pub(crate) struct Embeddings {
    embedder: Arc<dyn Embedder>,
    shelf: Arc<dyn Shelf>,
    network: Network,
    /// It is locked by the one task that is embedding.
    latest: Arc<Mutex<Latest>>,
}

impl Embeddings {
    pub(crate) fn new(
        embedder: Arc<dyn Embedder>,
        shelf: Arc<dyn Shelf>,
        network: Network,
    ) -> Self {
        Self { embedder, shelf, network, latest: Arc::default() }
    }

    /// The vector of `text`, once all of `pools` have theirs. Past the deadline, that work goes on.
    pub(crate) async fn prepare(
        self: &Arc<Self>,
        pools: &[Pool],
        text: &str,
        deadline: Option<Instant>,
    ) -> Result<QueryVector, Problem> {
        let preparing = async {
            if pools.iter().any(|pool| !pool.unembedded().is_empty()) {
                let latest = Arc::clone(&self.latest).lock_owned().await;
                let work = embed_all(Arc::downgrade(self), pools.to_vec(), latest);
                spawn(work)?.await.map_err(internal)??;
            }
            let vectors = self.embedder.embed(vec![text.to_owned()]).await?;
            Ok(QueryVector::new(&vectors.concat()))
        };
        let Some(deadline) = deadline else { return preparing.await };
        timeout_at(deadline, preparing).await.unwrap_or_else(|_| {
            Err(Problem::new(ProblemKind::Timeout, "the embeddings were not ready in time"))
        })
    }

    /// A vector tells much about its text, so it is stored only if the text may be.
    fn may_store(&self, listed: &ListedAgent) -> bool {
        let agent = &listed.agent;
        let document = agent.document.as_ref().and_then(|it| Url::parse(&it.url).ok());
        let endpoints = agent.endpoints.iter().filter_map(|endpoint| endpoint.parsed());
        let mut urls = endpoints.chain(document).chain(listed.owner.as_ref().and_then(Target::url));
        !urls.any(|url| is_private(&self.network, &url))
    }

    async fn stored(&self, name: &str) -> Option<Arc<Vectors>> {
        rmp_serde::from_slice(&self.shelf.get(name).await?).ok()
    }

    /// The rows of `passages`, in order.
    async fn embed(&self, passages: &[(Digest, Passage)]) -> Result<Vec<Row>, Problem> {
        let mut texts = Vec::new();
        let mut positions = HashMap::new();
        for (text, _) in passages.iter().flat_map(|(_, passage)| &passage.0) {
            positions.entry(text).or_insert_with(|| {
                texts.push(text.clone());
                texts.len() - 1
            });
        }
        let vectors = self.embedder.embed(texts).await?;
        let mut rows = Vec::new();
        for (digest, Passage(parts)) in passages {
            let mut sum = vec![0.0; vectors.first().map_or(0, Vec::len)];
            for (text, weight) in parts {
                let vector = positions.get(text).and_then(|position| vectors.get(*position));
                for (total, value) in sum.iter_mut().zip(vector.into_iter().flatten()) {
                    *total += weight * value;
                }
            }
            rows.push(Row::new(*digest, &sum));
        }
        Ok(rows)
    }
}

/// It ends early if the handle is dropped.
async fn embed_all(
    embeddings: Weak<Embeddings>,
    pools: Vec<Pool>,
    mut latest: OwnedMutexGuard<Latest>,
) -> Result<(), Problem> {
    let handle = || embeddings.upgrade().ok_or_else(|| internal("the handle has been dropped"));
    let model = handle()?.embedder.load().await?;
    let mut progress = Progress { embedded: 0, reported_at: Instant::now() };
    for pool in &pools {
        for listings in pool.unembedded().chunks(LISTINGS_PER_BATCH) {
            let embeddings = handle()?;
            let name_of = |listed: &ListedAgent| format!("vectors/{model}/{}", listed.agent.id);
            let earlier = join_all(listings.iter().map(|listed| async {
                match latest.get(&listed.agent.id) {
                    Some(vectors) => Some(Arc::clone(vectors)),
                    None => embeddings.stored(&name_of(listed)).await,
                }
            }));
            let earlier = earlier.await;
            let agents: Vec<_> = listings.iter().map(|listed| Arc::clone(&listed.agent)).collect();
            let passages = off_thread(move || {
                let with_digests =
                    |agent| Passage::all_of(agent).into_iter().map(|it| (it.digest(), it));
                Ok(agents
                    .iter()
                    .map(|agent| with_digests(agent).collect())
                    .collect::<Vec<Vec<_>>>())
            });

            for ((listed, earlier), passages) in listings.iter().zip(earlier).zip(passages.await?) {
                let digests: Vec<_> = passages.iter().map(|(digest, _)| *digest).collect();
                let known = earlier.iter().flat_map(|vectors| vectors.rows());
                let mut rows: HashMap<_, _> = known.map(|row| (row.text, row)).collect();
                let mut new: Vec<(Digest, Passage)> = passages;
                new.retain(|(digest, _)| !rows.contains_key(digest));
                for batch in new.chunks(PASSAGES_PER_BATCH) {
                    rows.extend(embeddings.embed(batch).await?.into_iter().map(|it| (it.text, it)));
                    progress.add(batch.len());
                }

                let rows: Vec<_> = digests.iter().filter_map(|it| rows.get(it).cloned()).collect();
                let vectors = Arc::new(Vectors::from_rows(&rows));
                if !new.is_empty() && !pool.is_private && embeddings.may_store(listed) {
                    let bytes = rmp_serde::to_vec(&vectors).map_err(internal)?;
                    embeddings.shelf.put(&name_of(listed), bytes.into(), KEPT_FOR);
                }
                listed.vectors.set(Arc::clone(&vectors));
                latest.insert(listed.agent.id, vectors);
            }
        }
    }
    latest.retain(|_, vectors| Arc::strong_count(vectors) > 1);
    tracing::debug!("{} agents and tools were embedded", progress.embedded);
    Ok(())
}

struct Progress {
    embedded: usize,
    reported_at: Instant,
}

impl Progress {
    fn add(&mut self, count: usize) {
        self.embedded += count;
        if self.reported_at.elapsed() >= PROGRESS_INTERVAL {
            self.reported_at = Instant::now();
            tracing::info!(target: "agent_locus::progress", "embedded {} tools so far", self.embedded);
        }
    }
}
