//! Threads for the requests that would hold up the serving thread.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use crate::response::{Refusal, RefusalKind, Response};

const MAX_WAIT: Duration = Duration::from_secs(2);

/// For all tenants together. It leaves some of Tokio's 512 blocking threads to reloads and metrics.
static THREADS: Semaphore = Semaphore::const_new(384);

/// A limit on how many jobs of one kind run at once.
pub(crate) struct Workers {
    jobs: &'static str,
    permits: Arc<Semaphore>,
}

impl Workers {
    pub(crate) fn new(jobs: &'static str, limit: usize) -> Self {
        Self { jobs, permits: Arc::new(Semaphore::new(limit)) }
    }

    /// Starts `job` on a thread of its own.
    pub(crate) async fn spawn(
        &self,
        job: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Refusal> {
        let permits = async {
            let own = Arc::clone(&self.permits).acquire_owned().await.ok()?;
            Some((own, THREADS.acquire().await.ok()?))
        };
        let Ok(Some(permits)) = timeout(MAX_WAIT, permits).await else {
            let detail = format_args!("too many {} are in progress", self.jobs);
            return Err(Refusal::new(RefusalKind::Overloaded, detail));
        };
        tokio::task::spawn_blocking(move || {
            Handle::current().block_on(job);
            drop(permits);
        });
        Ok(())
    }

    /// Waits for `job`, which stops if its caller goes away.
    pub(crate) async fn run(
        &self,
        job: impl Future<Output = Result<Response, Refusal>> + Send + 'static,
    ) -> Result<Response, Refusal> {
        let (mut sender, receiver) = oneshot::channel();
        self.spawn(async move {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                result = job => drop(sender.send(result)),
            }
        })
        .await?;
        receiver.await.map_err(|_| interrupted())?
    }
}

/// For a job that ended without a result.
pub(crate) fn interrupted() -> Refusal {
    Refusal::new(RefusalKind::Unavailable, "the work on this request was interrupted")
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::future::pending;

    use super::*;
    use crate::response::whole;

    #[tokio::test]
    async fn a_job_that_blocks_holds_up_nothing_else() {
        let workers = Workers::new("jobs", 1);
        let (started, has_started) = oneshot::channel();
        let (release, released) = std::sync::mpsc::channel();
        let job = workers.run(async move {
            started.send(()).unwrap();
            released.recv().unwrap();
            Ok(whole("text/plain", ""))
        });

        let (result, ()) = tokio::join!(job, async {
            has_started.await.unwrap();
            release.send(()).unwrap();
        });

        assert!(result.is_ok());
    }

    #[tokio::test]
    async fn a_job_past_the_limit_is_refused_until_a_caller_goes_away() {
        let workers = Workers::new("jobs", 1);
        let quick = || workers.run(async { Ok(whole("text/plain", "")) });
        let mut endless = Box::pin(workers.run(pending()));
        assert!(futures_util::poll!(&mut endless).is_pending());

        tokio::time::pause();
        let (refused, ()) = tokio::join!(biased; quick(), tokio::time::advance(2 * MAX_WAIT));
        assert_eq!(refused.unwrap_err().kind, RefusalKind::Overloaded);

        drop(endless);
        assert!(quick().await.is_ok());
    }
}
