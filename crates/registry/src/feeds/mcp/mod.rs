//! The MCP Registry. It can search only names, so it is mirrored and kept up to date.

mod ledger;
pub(crate) mod row;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_locus_core::{Digest, Problem, ProblemKind, async_trait};
use agent_locus_search::support::off_thread;
use ledger::{Ledger, Log};
use parking_lot::Mutex;
use url::Url;

use super::{Context, CutShort, Feed, Haul, Lifetime};
use crate::client::{Call, beneath};
use crate::json::malformed;

const LIFETIME: Lifetime =
    Lifetime { fresh: Duration::from_secs(3600), stale: Duration::from_secs(30 * 24 * 3600) };
const MAX_PAGES: usize = 5000;

pub(super) struct Mirror {
    servers: Url,
    context: Context,
    /// Locked only off the async threads.
    ledger: Arc<Mutex<Ledger>>,
}

impl Mirror {
    pub(super) fn new(base: &Url, context: Context) -> Self {
        let servers = beneath(base, "/v0.1/servers");
        let is_private = context.client.is_private(&servers);
        let ledger = Arc::new(Mutex::new(Ledger::new(context.clone(), is_private)));
        Self { servers, context, ledger }
    }

    /// Reads pages to the end of the current pass, from wherever the ledger stopped.
    async fn sync(&self) -> Result<(), Problem> {
        let mut cursors = HashSet::new();
        for _ in 0..MAX_PAGES {
            let (since, cursor) = self.with_ledger(|ledger| Ok(ledger.next_page())).await?;
            if !cursors.insert(Digest::of_optional([cursor.as_deref()])) {
                return self.start_over(malformed("it sent the same cursor twice")).await;
            }
            let mut url = self.servers.clone();
            url.query_pairs_mut()
                .extend_pairs([("limit", "100"), ("version", "latest")])
                .extend_pairs(since.map(|since| ("updated_since", since.to_string())))
                .extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
            let page = match self.context.client.json(Call::get(&url)).await {
                Ok(reply) => reply.body,
                Err(failure) if failure.is_bad_request => {
                    return self.start_over(failure.problem).await;
                }
                Err(failure) => return Err(failure.problem),
            };
            if self.with_ledger(move |ledger| ledger.enter(&page)).await?.is_break() {
                return Ok(());
            }
        }
        Err(Problem::new(ProblemKind::TooLarge, format!("it has more than {MAX_PAGES} pages")))
    }

    /// Gives up a cursor that leads nowhere, so that the next attempt does not meet it again.
    async fn start_over(&self, problem: Problem) -> Result<(), Problem> {
        self.with_ledger(Ledger::forget_cursor).await?;
        Err(problem)
    }

    async fn with_ledger<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Ledger) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let ledger = Arc::clone(&self.ledger);
        off_thread(move || work(&mut ledger.lock())).await
    }
}

#[async_trait]
impl Feed for Mirror {
    async fn restore(&self) -> Option<Haul> {
        let log = Log::fetch(&self.context).await?;
        self.with_ledger(move |ledger| Ok(ledger.replay(log).map(|()| ledger.haul()))).await.ok()?
    }

    async fn fetch(&self) -> Result<Haul, CutShort> {
        let synced = self.sync().await;
        let haul = self.with_ledger(|ledger| Ok(ledger.haul())).await?;
        match synced {
            Ok(()) => Ok(haul),
            Err(problem) => {
                Err(CutShort { problem, partial: Some(haul).filter(|it| !it.listings.is_empty()) })
            }
        }
    }

    fn lifetime(&self) -> Lifetime {
        LIFETIME
    }

    fn excuse_for_lateness(&self) -> &'static str {
        "it is still being synced; search again, or give a longer deadline"
    }
}
