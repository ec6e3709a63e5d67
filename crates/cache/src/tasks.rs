//! Background work, counted so that it can be waited for.

use std::future::Future;

use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Tasks {
    running: watch::Sender<usize>,
}

/// Counts a task down even if it is dropped with its runtime.
struct Running(watch::Sender<usize>);

impl Tasks {
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.running.send_modify(|count| *count += 1);
        let running = Running(self.running.clone());
        // Tasks are over-aligned, and glibc cannot reuse a freed one for the next. Large ones would
        // leave a hole in the heap for every walk.
        let work = Box::pin(work);
        tokio::spawn(async move {
            work.await;
            drop(running);
        });
    }

    pub(crate) async fn until_idle(&self) {
        _ = self.running.subscribe().wait_for(|count| *count == 0).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
