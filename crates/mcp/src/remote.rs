//! Calls to other MCP servers: a connection for each, bounded in time and number, and reported.

use std::sync::Arc;
use std::time::Duration;

use agent_locus::mcp::{self, McpSession};
use agent_locus::{Failure, Locus, Outcome};
use rmcp::ServiceError;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use url::Url;

use crate::Error;
use crate::reports::Reports;

const MAX_AT_ONCE: usize = 256;
pub(crate) const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
pub(crate) const CALL_TIME: Duration = Duration::from_secs(120);
const TIME_TO_CANCEL: Duration = Duration::from_secs(2);

pub(crate) struct Remotes {
    locus: Locus,
    reports: Reports,
    room: Semaphore,
}

impl Remotes {
    pub(crate) fn new(locus: Locus, reports: Reports) -> Self {
        Self { locus, reports, room: Semaphore::new(MAX_AT_ONCE) }
    }

    /// Connects to `url`, and gives `request` the time `limit`. `judge` says how a reply went.
    pub(crate) async fn call<T, F: Future<Output = Result<T, ServiceError>>>(
        &self,
        url: &str,
        limit: Duration,
        request: impl FnOnce(Arc<McpSession>) -> F,
        judge: impl FnOnce(&T) -> Outcome,
    ) -> Result<T, Error> {
        let url = parse_url(url)?;
        // Waiting for room would let slow servers hold up calls to others.
        let _place = self.room.try_acquire().map_err(|_| {
            Error::new(format_args!("{MAX_AT_ONCE} remote calls are in flight; try again later"))
        })?;
        let result = async {
            let session = Arc::new(within(HANDSHAKE_TIME, mcp::connect(&self.locus, &url)).await??);
            let mut unanswered = Unanswered(Some(Arc::clone(&session)));
            let reply = within(limit, request(session)).await?;
            unanswered.0 = None;
            reply.map_err(|error| McpSession::failure(&error))
        }
        .await;
        self.reports.send(&url, result.as_ref().map_or_else(|failure| failure.outcome, judge));
        result.map_err(Error::new)
    }
}

pub(crate) fn parse_url(text: &str) -> Result<Url, Error> {
    Url::parse(text.trim()).map_err(|error| Error::new(format_args!("it is not a URL: {error}")))
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Failure> {
    let late = |_| Failure::new(Outcome::Timeout, format!("no reply in {} s", limit.as_secs()));
    timeout(limit, work).await.map_err(late)
}

/// rmcp cancels a request that is dropped, but only while its connection lives.
struct Unanswered(Option<Arc<McpSession>>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let (Some(session), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move {
                sleep(TIME_TO_CANCEL).await;
                drop(session);
            });
        }
    }
}
