//! Registries that are asked when needed. Their recent answers are shelved, for outages.

use std::time::Duration;

use agent_locus_core::{Problem, ProblemKind, async_trait};

use super::visit::Visit;
use super::{Context, CutShort, Feed, Haul, Lifetime};
use crate::offload::{internal, offload};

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
    Box::new(Live { api, context })
}

struct Live<A> {
    api: A,
    context: Context,
}

#[async_trait]
impl<A: Api> Feed for Live<A> {
    async fn restore(&self) -> Option<Haul> {
        let bytes = self.context.shelf.get(&self.context.shelf_name).await?;
        offload(move || serde_json::from_slice(&bytes).map_err(internal)).await.ok()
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
        let shelve = move || {
            let bytes = serde_json::to_vec(&haul).map_err(internal)?;
            if may_be_stored && bytes.len() <= MAX_SHELVED_BYTES {
                shelf.put(&shelf_name, bytes.into(), LIFETIME.stale);
            }
            Ok(haul)
        };
        Ok(offload(shelve).await?)
    }

    fn lifetime(&self) -> Lifetime {
        LIFETIME
    }
}
