//! Registries that are asked when needed. Their recent answers are shelved, for outages.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind, async_trait};
use agent_locus_search::support::{internal, off_thread};

use super::visit::Visit;
use super::{Context, CutShort, Feed, Haul, Lifetime};

const LIFETIME: Lifetime =
    Lifetime { fresh: Duration::from_secs(300), stale: Duration::from_secs(3 * 24 * 3600) };
const VISIT_BUDGET: Duration = Duration::from_secs(60);
const MAX_SHELVED_BYTES: usize = 8 << 20;

/// How one kind of registry is read.
#[async_trait]
pub(super) trait Api: Send + Sync + 'static {
    async fn read(&self, visit: &mut Visit) -> Result<(), Problem>;
}

pub(super) fn feed(api: impl Api, context: Context) -> Box<dyn Feed> {
    Box::new(Live { api, context, is_shelved: AtomicBool::new(false) })
}

struct Live<A> {
    api: A,
    context: Context,
    /// Whether the shelf may hold an answer.
    is_shelved: AtomicBool,
}

#[async_trait]
impl<A: Api> Feed for Live<A> {
    async fn restore(&self) -> Option<Haul> {
        let bytes = self.context.shelf.get(&self.context.shelf_name).await?;
        self.is_shelved.store(true, Relaxed);
        off_thread(move || serde_json::from_slice(&bytes).map_err(internal)).await.ok()
    }

    async fn fetch(&self) -> Result<Haul, CutShort> {
        let mut visit = Visit::new(&self.context);
        let late = Problem::new(ProblemKind::Timeout, "its pages took too long in all");
        let read = tokio::time::timeout(VISIT_BUDGET, self.api.read(&mut visit)).await;
        let Visit { mut haul, may_be_stored, .. } = visit;
        if let Err(problem) = read.unwrap_or(Err(late)) {
            haul.remarks = haul.remarks.unfinished();
            return Err(CutShort {
                problem,
                partial: Some(haul).filter(|it| !it.listings.is_empty()),
            });
        }
        let Context { shelf, shelf_name, .. } = self.context.clone();
        let had_one = self.is_shelved.swap(may_be_stored, Relaxed);
        let shelve = move || {
            let bytes = serde_json::to_vec(&haul).map_err(internal)?;
            match may_be_stored && bytes.len() <= MAX_SHELVED_BYTES {
                true => shelf.put(&shelf_name, bytes.into(), LIFETIME.stale),
                // An earlier answer would bring back what has been deleted since.
                false if had_one => shelf.put(&shelf_name, Default::default(), Duration::ZERO),
                false => {}
            }
            Ok(haul)
        };
        Ok(off_thread(shelve).await?)
    }

    fn lifetime(&self) -> Lifetime {
        LIFETIME
    }
}
